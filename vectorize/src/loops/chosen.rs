//! Carries the element at a chosen index along with that index, so that the next choice need not wait for a load.
//!
//! ```text
//! %best = load %a + %at                     preheader: %first = load %a + $resume0
//! %x = load %a + i                    =>    loop:      %best = phi %first, (select %wins, %x, %best)
//! %next = select %wins, i, %at
//! ```

use vplan::{Plan, RecipeId, Stage};
use vplan_ir::analysis::Scev;
use vplan_ir::{Flags, InstKind, Op, Value};
use vplan_recipes::{Memory, Operation, Recipe, ValueId, ValueType, Values};

use super::Analyses;
use super::source::Source;

/// How many operations may lie between the index and the address.
const MAX_DEPTH: u32 = 4;
/// A loop with more loads is no search for a best element.
const MAX_LOADS: usize = 16;

/// Rewrites each such load of a flat, predicated stage that runs no spans.
pub(super) fn carry_chosen(source: &mut Source<'_>, plan: &mut Plan, stage: Stage) {
    let accesses = stage.body(plan).into_iter().filter(|&id| plan[id].memory().is_some());
    let (stores, mut loads): (Vec<RecipeId>, Vec<RecipeId>) = accesses.partition(|&id| plan[id].writes());
    loads.retain(|&id| plan[id].mask().is_none());
    for &load in loads.iter().filter(|_| loads.len() <= MAX_LOADS) {
        let Some(memory) = plan[load].memory().cloned().filter(|it| it.affine().is_none() && !it.access.may_trap)
        else {
            continue;
        };
        let may_change = |theirs: &Memory| source.analyses.aliasing.may_conflict(&memory.footprint, &theirs.footprint);
        if !stores.iter().filter_map(|&id| plan[id].memory()).any(|theirs| may_change(theirs)) {
            carry(source, plan, stage, load, &memory, &loads);
        }
    }
}

fn carry(
    source: &mut Source<'_>,
    plan: &mut Plan,
    stage: Stage,
    load: RecipeId,
    memory: &Memory,
    loads: &[RecipeId],
) -> Option<()> {
    let (Analyses { function, cfg, loops, .. }, access) = (source.analyses, source.accesses[memory.id.0 as usize]);
    let pointer = function.inst(access).filter(|_| source.always_runs(access))?.operands[0];
    let varying: Vec<Value> = source.scev.of(pointer).values().into_iter().filter(|&it| source.is_inside(it)).collect();
    let &[index] = varying.as_slice() else { return None };
    let phi = function
        .inst(index)
        .filter(|it| it.kind == InstKind::Phi && function.block_of(index) == Some(source.blocks[0]));
    let choice = function.inst(phi?.incoming(source.latch)?).filter(|it| it.op() == Some(Op::Select))?;
    let new = [1, 2].into_iter().find(|&side| choice.operands[3 - side] == index)?;

    // With the new index in place of the chosen one, it has to be a load that the loop makes anyway.
    let (mut scev, mut assumed) = (Scev::new(function, cfg, loops, source.id), Vec::new());
    scev.assume(index, source.scev.of(choice.operands[new]));
    let expr = scev.of(pointer);
    let address = scev.affine(&expr, &mut assumed)?;
    let is_twin = |it: &Memory| it.affine() == Some(&address) && it.element == memory.element;
    let twin = *loads.iter().find(|&&id| plan.has_recipe(id) && plan[id].memory().is_some_and(|it| is_twin(it)))?;

    let mut carried = None;
    let first = at_start(plan, stage, plan[load].operands()[0], &mut carried, MAX_DEPTH)?;
    let Some((Op::Select, _, &[wins, ..])) = plan.op_of(plan[carried?].next()?) else { return None };
    source.assume(&assumed).then_some(())?;
    let (best, mut options) = (plan[load].results()[0], [wins, plan[load].results()[0], plan[load].results()[0]]);
    options[new] = plan[twin].results()[0];
    let (operation, location) = (Operation::Load(memory.clone().into()), plan.location(load));
    let start = (plan.at_end(stage.preheader).located(location)).define(ValueType::uniform(memory.element), |result| {
        Recipe::replicated(operation, Flags::empty(), &[first], result)
    });
    let next = plan.at_end(stage.header).located(location).op(Op::Select, &options);
    plan.add_header_phi(stage.header, start, next, best);
    plan.remove(load);
    Some(())
}

/// What a value that depends on one phi alone is in the stage's first iteration. `carried` gets that phi.
fn at_start(
    plan: &mut Plan,
    stage: Stage,
    value: ValueId,
    carried: &mut Option<RecipeId>,
    depth: u32,
) -> Option<ValueId> {
    let Some(id) = plan.definer(value).filter(|&id| stage.contains(plan, id)) else { return Some(value) };
    match plan[id].clone() {
        Recipe::WidenPhi { incoming, .. } => (*carried.get_or_insert(id) == id).then_some(incoming[0]),
        Recipe::Replicate { operation, flags, operands, mask: None, .. } if operation.effects().is_empty() => {
            let depth = depth.checked_sub(1)?;
            let operands = operands.into_iter().map(|operand| at_start(plan, stage, operand, carried, depth));
            let (operands, ty): (Values, _) =
                (operands.collect::<Option<_>>()?, ValueType::uniform(plan.element(value)));
            Some(
                plan.at_end(stage.preheader)
                    .define(ty, |result| Recipe::replicated(operation, flags, &operands, result)),
            )
        }
        _ => None,
    }
}

//! Carries the element at a chosen index along with that index, so that the next choice need not wait for a load.
//!
//! ```text
//! %best = load %a + %at                     preheader: %first = load %a + $resume0
//! %x = load %a + i                    =>    loop:      %best = phi %first, (select %wins, %x, %best)
//! %next = select %wins, i, %at
//! ```

use vplan::{Plan, RecipeId, Stage};
use vplan_ir::analysis::{Affine, NoWrap};
use vplan_ir::{Flags, Op, Value};
use vplan_recipes::{Memory, Operation, Recipe, ValueId, ValueType, Values};

use crate::loops::scalar::{Assumptions, ScalarLoop};

/// How many operations may lie between the index and the address.
const MAX_DEPTH: u32 = 4;
/// A loop with more loads is no search for a best element.
const MAX_LOADS: usize = 16;

/// Rewrites each such load of a flat, predicated stage that runs no spans. Gives what that assumes.
pub fn carry_chosen(scalar: &ScalarLoop<'_>, plan: &mut Plan, stage: Stage) -> Assumptions {
    let accesses = stage.body(plan).into_iter().filter(|&id| plan[id].memory().is_some());
    let (stores, mut loads): (Vec<RecipeId>, Vec<RecipeId>) = accesses.partition(|&id| plan[id].writes());
    loads.retain(|&id| plan[id].mask().is_none());
    let mut needed = Assumptions::default();
    for &load in loads.iter().filter(|_| loads.len() <= MAX_LOADS) {
        let can_run_first = |it: &Memory| !it.access.may_trap && !it.may_never_run;
        let Some(memory) = plan[load].memory().cloned().filter(|it| it.affine().is_none() && can_run_first(it)) else {
            continue;
        };
        let may_change = |theirs: &Memory| scalar.analyses.aliasing.may_conflict(&memory.footprint, &theirs.footprint);
        if !stores.iter().filter_map(|&id| plan[id].memory()).any(|theirs| may_change(theirs)) {
            needed.extend(carry(scalar, plan, stage, load, &memory, &loads).unwrap_or_default());
        }
    }
    needed
}

/// A load at an index that a select has chosen.
struct Chosen {
    /// The select's operand that is the new index.
    side: usize,
    /// The address with the new index in place of the chosen one.
    address: Affine,
    no_wraps: Vec<NoWrap>,
}

fn find_choice(scalar: &ScalarLoop<'_>, load: Value) -> Option<Chosen> {
    let function = scalar.analyses.function;
    let pointer = function.inst(load).filter(|_| scalar.always_runs(load))?.operands[0];
    let varying: Vec<Value> = scalar.scev.of(pointer).values().into_iter().filter(|&it| scalar.is_inside(it)).collect();
    let &[index] = varying.as_slice() else { return None };
    let (_, phi) = function.phis(scalar.header()).find(|&(phi, _)| phi == index)?;
    let choice = function.inst(phi.incoming(scalar.latch)?).filter(|it| it.op() == Some(Op::Select))?;
    let side = [1, 2].into_iter().find(|&side| choice.operands[3 - side] == index)?;

    let mut scev = scalar.analyses.scev(scalar.id);
    scev.assume(index, scalar.scev.of(choice.operands[side]));
    let expr = scev.of(pointer);
    let mut no_wraps: Vec<NoWrap> = Vec::new();
    let address = scev.affine(&expr, &mut no_wraps)?;
    Some(Chosen { side, address, no_wraps })
}

fn carry(
    scalar: &ScalarLoop<'_>,
    plan: &mut Plan,
    stage: Stage,
    load: RecipeId,
    memory: &Memory,
    loads: &[RecipeId],
) -> Option<Assumptions> {
    let chosen = find_choice(scalar, scalar.accesses[memory.id.0 as usize].value)?;
    // The element at the new index has to be one that the loop loads anyway.
    let is_twin = |it: &Memory| it.affine() == Some(&chosen.address) && it.element == memory.element;
    let twin = *loads.iter().find(|&&id| plan.has_recipe(id) && plan[id].memory().is_some_and(|it| is_twin(it)))?;
    let mut carried: Option<RecipeId> = None;
    let first = at_start(plan, stage, plan[load].operands()[0], &mut carried, MAX_DEPTH)?;
    let Some((Op::Select, _, &[wins, ..])) = plan.op_of(plan[carried?].next()?) else { return None };
    let needed = scalar.not_wrapping(&chosen.no_wraps).ok()?;

    let best = plan[load].results()[0];
    let mut options = [wins, best, best];
    options[chosen.side] = plan[twin].results()[0];
    let location = plan.location(load);
    let first_load =
        |result: ValueId| Recipe::replicated(Operation::Load(memory.clone().into()), Flags::empty(), &[first], result);
    let start = plan.at_end(stage.preheader).located(location).define(ValueType::uniform(memory.element), first_load);
    let next = plan.at_end(stage.header).located(location).op(Op::Select, &options);
    plan.add_header_phi(stage.header, start, next, best);
    plan.remove(load);
    Some(needed)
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

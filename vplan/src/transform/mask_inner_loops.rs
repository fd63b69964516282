//! Lets all lanes of an outer loop run its inner loops together.
//!
//! What is the same in every lane stays scalar: an inner counter, a load at such a counter, a branch on either. A loop
//! that lanes leave at different times runs until all have left:
//!
//! ```text
//! loop { %y = ...                        loop { %alive = phi true, %stays
//!        branch-on-cond %done }    =>           %kept = widen-select %alive, %y, (phi poison, %kept)
//! store %p, %y                                  %stays = widen-select %done, false, %alive
//!                                               branch-on-cond (not (any-lane %stays)) }
//!                                        store %p, %kept
//! ```

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::target::Target;
use vplan_ir::{IntPredicate, Op, Scalar};
use vplan_recipes::{Opcode, Recipe, ValueId, ValueType};

use super::mask_tail::restrict;
use super::scalarize::replicate;
use crate::{BlockId, Builder, Plan, RecipeId, Stage};

/// Prepares a predicated stage with inner loops for widening.
pub fn mask_inner_loops(plan: &mut Plan, stage: Stage, target: &Target) {
    let varying = find_varying(plan, stage);
    stage.body(plan).into_iter().filter(|id| !varying.contains(id)).for_each(|id| make_uniform(plan, id));
    // With no mask registers, a back end would pack a mask at the end of each round and unpack it at the start.
    let widths = stage.body(plan).into_iter().filter_map(|id| Some(plan[id].memory()?.element.bits()));
    let bits = if target.has_mask_registers { 1 } else { widths.max().unwrap_or(32) };
    mask_within(plan, stage, stage.region, None, Scalar::Int(bits as u8));
}

/// The values of a loop that are read after it.
pub(super) fn live_outs(plan: &Plan, region: BlockId) -> Vec<ValueId> {
    let results = plan.recipes_in(Some(region)).into_iter().flat_map(|id| plan[id].results()).copied();
    results.filter(|&value| plan.users(value).iter().any(|&user| is_outside(plan, user, region))).collect()
}

pub(super) fn is_outside(plan: &Plan, id: RecipeId, region: BlockId) -> bool {
    !plan.is_inside(plan.block_of(id), region)
}

/// The recipes whose lanes may differ. All others are taken not to, even round a cycle.
fn find_varying(plan: &Plan, stage: Stage) -> FxHashSet<RecipeId> {
    let is_source = |&id: &RecipeId| match plan[id] {
        Recipe::CanonicalIvPhi { .. } => false,
        Recipe::Instruction { opcode: Opcode::ActiveLaneMask(_), .. } => true,
        ref recipe => {
            matches!(recipe, Recipe::VectorPointer { .. }) || (recipe.is_phi() && plan.block_of(id) == stage.header)
        }
    };
    let mut pending = stage.body(plan).into_iter().filter(is_source).collect_vec();
    let mut varying = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if !varying.insert(id) {
            continue;
        }
        pending.extend(plan[id].results().iter().flat_map(|&result| plan.users(result)));
        // Lanes that leave a loop at different times take different values out of it.
        let block = plan.block_of(id);
        if let Some(region) =
            plan.parent(block).filter(|_| plan[id].is_terminator() && plan.successors(block).is_empty())
        {
            let users = live_outs(plan, region).into_iter().flat_map(|value| plan.users(value));
            pending.extend(users.filter(|&&user| is_outside(plan, user, region)));
        }
    }
    varying
}

fn make_uniform(plan: &mut Plan, id: RecipeId) {
    if let Recipe::Blend { default, values, masks, result } = plan[id].clone() {
        let mut builder = plan.before(id);
        let choices = values.into_iter().zip(masks);
        let chosen = choices.fold(default, |other, (value, mask)| builder.op(Op::Select, &[mask, value, other]));
        plan.replace_uses(result, chosen);
        return plan.remove(id);
    }
    replicate(plan, id);
    plan[id].results().to_vec().into_iter().for_each(|it| plan.set_type(it, ValueType::uniform(plan.element(it))));
}

/// `active` has the lanes that are in `region`. There always is one, so what runs once for all lanes needs no mask.
/// A mask goes round a loop as the signs of `carrier`.
fn mask_within(plan: &mut Plan, stage: Stage, region: BlockId, active: Option<ValueId>, carrier: Scalar) {
    for block in plan.shallow_order(Some(region)) {
        if plan.region(block).is_some() {
            let entering = guard(plan, block, active);
            let alive = let_lanes_leave(plan, stage, block, entering, carrier).or(entering);
            mask_within(plan, stage, block, alive, carrier);
        }
        for id in plan.recipes(block).collect_vec() {
            let is_readable = !plan[id].writes() && plan[id].memory().is_some_and(|memory| memory.is_readable);
            active.filter(|_| !is_readable).into_iter().for_each(|active| restrict(plan, id, active));
        }
    }
}

/// The lanes that enter a loop. If they are not all that get as far, it is skipped when there are none.
fn guard(plan: &mut Plan, region: BlockId, active: Option<ValueId>) -> Option<ValueId> {
    let above = plan.predecessors(plan.predecessors(region)[0]).first().copied();
    let branch = above.filter(|&above| plan.successors(above).len() == 2).and_then(|above| plan.terminator(above));
    let Some((branch, mask)) = branch.map(|id| (id, plan[id].operands()[0])).filter(|&(_, it)| !plan.is_uniform(it))
    else {
        return active;
    };
    let mut builder = plan.before(branch);
    let entering = builder.restrict(active, mask);
    let any = builder.across_lanes(Opcode::AnyLane, &[entering]);
    plan.edit(branch, |branch| branch.map_operands(&mut |_| any));
    Some(entering)
}

/// Gives the lanes that are still in a loop, unless all leave it at once.
fn let_lanes_leave(
    plan: &mut Plan,
    stage: Stage,
    region: BlockId,
    entering: Option<ValueId>,
    carrier: Scalar,
) -> Option<ValueId> {
    let (header, branch) = plan.region(region).and_then(|it| Some((it.entry, plan.terminator(it.exiting)?)))?;
    let done = Some(plan[branch].operands()[0]).filter(|&done| !plan.is_uniform(done))?;
    let signs = plan.fresh(ValueType::varying(carrier, stage.width));
    let zero = plan.constant(carrier, 0);
    let is_on = |builder: &mut Builder<'_>, signs: ValueId| match carrier {
        Scalar::BOOL => signs,
        _ => builder.op(IntPredicate::Slt, &[signs, zero]),
    };
    let place = plan.after_phis(header);
    let alive = is_on(&mut plan.at(place), signs);
    for value in live_outs(plan, region) {
        let element = plan.element(value);
        let earlier = plan.fresh(ValueType::varying(element, stage.width));
        let nothing = plan.poison(element);
        let kept = plan.before(branch).op(Op::Select, &[alive, value, earlier]);
        plan.replace_uses_if(value, kept, |plan, user| is_outside(plan, user, region));
        plan.add_header_phi(header, nothing, kept, earlier);
    }
    let mut builder = plan.before(branch);
    let done = builder.op(Op::Freeze, &[done]);
    let next = builder.op(Op::Select, &[done, zero, signs]);
    let stays = is_on(&mut builder, next);
    let any = builder.across_lanes(Opcode::AnyLane, &[stays]);
    let all_done = builder.not(any);
    plan.edit(branch, |branch| branch.map_operands(&mut |_| all_done));
    let start = entering.unwrap_or_else(|| plan.constant(Scalar::BOOL, 1));
    let start = plan.at_end(plan.predecessors(region)[0]).resize(start, carrier, true);
    plan.add_header_phi(header, start, next, signs);
    Some(alive)
}

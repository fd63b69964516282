//! Lets a stage run rounds in which not every lane counts.
//!
//! ```text
//!                                     %on = active-lane-mask %index, $end
//! %x = widen-load %p            =>    %x = widen-load %p if %on
//! %next = widen add %sum, %x          %next = widen add %sum, (widen-select %on, %x, 0)
//! ```

use itertools::Itertools;
use vplan_ir::{Flags, IntPredicate, Op, Scalar};
use vplan_recipes::{Opcode, Recipe, ValueId, ValueType};

use crate::accumulator::Accumulator;
use crate::{Coverage, Place, Plan, RecipeId, Stage, Symbol};

/// Masks off the lanes from [`Symbol::End`] on, so that a stage can end anywhere. With `carries_mask`, each round computes the
/// next one's mask.
pub fn mask_tail(plan: &mut Plan, stage: Stage, carries_mask: bool) {
    let Some(&Recipe::CanonicalIvPhi { start, next: next_index, .. }) = plan.recipe_of(stage.index) else {
        unreachable!("a stage's index is its canonical induction")
    };
    plan.specialization.coverage = Some(Coverage::Masked);
    let end = Stage::iteration(plan, Symbol::End);
    let body = stage.body(plan);
    let next_on = carries_mask.then(|| active_lanes(plan, stage, Place::End(stage.latch), next_index, end));
    let on = if let Some(next) = next_on {
        let ty = plan.ty(next);
        plan.at(plan.start_of(stage.header)).define(ty, |result| Recipe::ActiveLaneMaskPhi { start, end, next, result })
    } else {
        active_lanes(plan, stage, plan.after_phis(stage.header), stage.index, end)
    };

    // Lane 0 is always on, so what runs once for all lanes needs no mask.
    body.into_iter().for_each(|id| restrict_to_round(plan, stage, id, on));
    mask_carried(plan, stage, on, |_| true);
    for id in plan.recipes(stage.middle).collect_vec() {
        plan.edit(id, |recipe| {
            if let Recipe::Instruction { opcode: opcode @ Opcode::ExtractLast, operands, .. } = recipe {
                *opcode = Opcode::ExtractLastActive;
                operands.push(on);
            }
        });
    }
    if let Some(branch) = plan.terminator(stage.latch) {
        plan.remove(branch);
        let mut builder = plan.at_end(stage.latch);
        let is_done = match next_on.filter(|_| stage.is_scalable) {
            // The instruction that makes a scalable mask also tells this.
            Some(next_on) => {
                let first = builder.count(0);
                let goes_on = builder.across_lanes(Opcode::ExtractLane, &[next_on, first]);
                builder.not(goes_on)
            }
            None => builder.op(IntPredicate::Uge, &[next_index, end]),
        };
        builder.branch(Opcode::BranchOnCond, &[is_done]);
    }
}

/// Lets a flat stage of one round start before [`Symbol::Fresh`], by keeping the lanes that run a second time out of
/// the reductions that would count them twice. Its stores must be harmless to repeat, and it must carry nothing
/// whose value depends on where the stage starts.
pub fn mask_repeats(plan: &mut Plan, stage: Stage) {
    plan.specialization.coverage = Some(Coverage::Overlapping);
    let fresh = Stage::iteration(plan, Symbol::Fresh);
    let place = plan.after_phis(stage.header);
    let repeated = active_lanes(plan, stage, place, stage.index, fresh);
    let on = plan.at(place).not(repeated);
    mask_carried(plan, stage, on, |phi| matches!(phi, Recipe::ReductionPhi { op, .. } if !op.is_idempotent()));
}

fn active_lanes(plan: &mut Plan, stage: Stage, place: Place, index: ValueId, end: ValueId) -> ValueId {
    let accesses = plan.recipes(stage.header).filter_map(|id| plan[id].memory().map(|memory| memory.element.bits()));
    let bits = accesses.min().unwrap_or(32).clamp(8, 64).next_power_of_two() as u8;
    let ty = ValueType::varying(Scalar::BOOL, stage.width);
    plan.at(place).instruction(Opcode::ActiveLaneMask(bits), Flags::empty(), &[index, end], ty)
}

/// Lets every lane of a stage count.
pub fn mask_nothing(plan: &mut Plan) {
    plan.specialization.coverage = Some(Coverage::Whole);
    let all = plan.constant(Scalar::BOOL, 1);
    set_active(plan, all);
}

fn set_active(plan: &mut Plan, on: ValueId) {
    let active = plan.symbol(Symbol::Active, Scalar::BOOL);
    plan.replace_uses(active, on);
}

/// Keeps the lanes that have no iteration from having an effect, and from holding the others in an inner loop.
pub(super) fn restrict_to_round(plan: &mut Plan, stage: Stage, id: RecipeId, on: ValueId) {
    if let Some((Opcode::AnyLane, &[mask])) = plan[id].as_instruction().filter(|_| !stage.is_flat()) {
        let counted = plan.before(id).restrict(Some(on), mask);
        plan.edit(id, |any| any.map_operands(&mut |_| counted));
    }
    restrict(plan, id, on);
}

/// Keeps a recipe that runs for each lane from having an effect in those that are not `on`.
pub(super) fn restrict(plan: &mut Plan, id: RecipeId, on: ValueId) {
    if !plan[id].effects().is_empty() && plan.width_of(id).is_some() && !plan.is_safe_division(&plan[id]) {
        add_mask(plan, id, on);
    }
}

fn add_mask(plan: &mut Plan, id: RecipeId, on: ValueId) {
    let mask = plan[id].mask().map_or(on, |mask| plan.before(id).restrict(Some(on), mask));
    plan.edit(id, |recipe| recipe.set_mask(Some(mask)));
}

/// Makes the chosen accumulators keep their value in the lanes that are off.
pub(super) fn mask_carried(plan: &mut Plan, stage: Stage, on: ValueId, is_chosen: impl Fn(&Recipe) -> bool) {
    set_active(plan, on);
    let accumulators = Accumulator::all(plan, stage);
    for id in plan.phis(stage.header).filter(|&id| is_chosen(&plan[id])).collect_vec() {
        let phi = match plan[id] {
            // It reads the active lanes itself, or matters only to a next round, which a partial one does not have.
            Recipe::WidenPhi { result, .. } if plan.is_uniform(result) => continue,
            Recipe::ReductionPhi { result, .. } | Recipe::WidenPhi { result, .. } => result,
            // A lane of these never feeds an earlier one.
            Recipe::CanonicalIvPhi { .. }
            | Recipe::ActiveLaneMaskPhi { .. }
            | Recipe::WidenIntOrFpInduction { .. }
            | Recipe::WidenPointerInduction { .. }
            | Recipe::FirstOrderRecurrencePhi { .. } => continue,
            ref other => unreachable!("{:?} cannot be masked", other.kind()),
        };
        let Some((next, step)) = plan[id].next().and_then(|next| Some((next, plan.definer(next)?))) else { continue };
        if let Some(accumulator) = accumulators.iter().find(|accumulator| accumulator.phi() == id) {
            let element = plan.element(phi);
            let term = accumulator.term;
            let identity = plan.constant(element, accumulator.op.identity(element));
            let masked = plan.before(step).op(Op::Select, &[on, term, identity]);
            plan.edit(step, |step| step.map_operands(&mut |operand| if operand == term { masked } else { operand }));
        } else if matches!(plan[step], Recipe::Reduction { .. }) {
            add_mask(plan, step, on);
        } else if next != phi {
            let kept = plan.at_end(stage.latch).op(Op::Select, &[on, next, phi]);
            plan.replace_uses_if(next, kept, |plan, user| user == id || !stage.contains(plan, user));
        }
    }
}

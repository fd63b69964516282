//! Lets each round of a scalable stage take its length anew: from the machine, and from loads that stop short of a fault.
//!
//! ```text
//!                                    %taken = take-lanes %index, $end
//! %x = widen-load %p           =>    %x, %read = first-fault-load %p if %taken
//! %next = add %index, %step          %next = add %index, (length %read)
//! ```
//!
//! Any round may then be short, and not only the last. So nothing may count on the lanes of the round before: inductions come
//! from the index, and what is handed on is in the last lane that has an iteration.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::{BinaryOp, Flags, Op, Scalar};
use vplan_recipes::{Opcode, Pattern, Recipe, ValueId, ValueType};

use super::mask_tail::{mask_carried, restrict_to_round};
use super::scalarize::count_by_lanes;
use crate::{Coverage, Form, NoScalableForm, Place, Plan, RecipeId, Stage, Symbol};

/// Changes a scalable stage of one vector, which has no masks yet.
pub fn vary_length(plan: &mut Plan, stage: Stage) -> Result<(), NoScalableForm> {
    plan.specialization.coverage = Some(Coverage::Variable);
    plan.set_form(Form::Fixed);
    let body = stage.body(plan);
    let end = Stage::iteration(plan, Symbol::End);
    let mask = ValueType::varying(Scalar::BOOL, stage.width);
    let mut on = plan.at(plan.after_phis(stage.header)).instruction(
        Opcode::TakeLanes,
        Flags::empty(),
        &[stage.index, end],
        mask,
    );
    for id in body {
        match load_first_faulting(plan, id, on) {
            Some(read) => on = read,
            None => restrict_to_round(plan, stage, id, on),
        }
    }

    let settled = plan.definer(on).expect("a recipe has made the mask");
    let mut builder = plan.at(plan.after(settled));
    let length = builder.locate(Opcode::Length, on);
    let one = builder.count(1);
    let last_lane = builder.op(BinaryOp::Sub, &[length, one]);
    mask_carried(plan, stage, on, |_| true);
    take_last_from(plan, stage, last_lane);
    for phi in plan.phis(stage.header).collect_vec() {
        carry_over_short_rounds(plan, stage, phi, [length, last_lane])?;
    }

    // What a first-faulting load waits for cannot wait for the length.
    let earlier: FxHashSet<RecipeId> = plan.recipes(stage.header).take_while(|&id| id != settled).collect();
    let mut users = [on, length, last_lane].into_iter().flat_map(|value| plan.users(value));
    if users.any(|user| earlier.contains(user)) { Err(NoScalableForm::Access) } else { Ok(()) }
}

/// Gives the lanes that are left of `on`, if the recipe is a load that has to stop short of a fault.
fn load_first_faulting(plan: &mut Plan, id: RecipeId, on: ValueId) -> Option<ValueId> {
    let Recipe::WidenLoad { memory, pattern: Pattern::Consecutive, address, mask: guard, result } = plan[id].clone()
    else {
        return None;
    };
    if memory.first_faults_after.is_none() || guard.is_some_and(|guard| !plan.is_uniform(guard)) {
        return None;
    }
    let mask = Some(plan.before(id).restrict(guard, on));
    let read = plan.fresh(plan.ty(on));
    plan.replace(id, Recipe::FirstFaultLoad { memory, address, mask, results: [result, read][..].into() });
    // If it has not run, lane 0 is about to leave, and has to stay on for that.
    Some(guard.map_or(read, |guard| plan.at(plan.after(id)).op(Op::Select, &[guard, read, on])))
}

fn take_last_from(plan: &mut Plan, stage: Stage, last_lane: ValueId) {
    for id in stage.body(plan).into_iter().chain(plan.recipes(stage.middle).collect_vec()) {
        let Some((Opcode::ExtractLast, &[value])) = plan[id].as_instruction() else { continue };
        // A recurrence is about to have the same in all lanes.
        if plan.is_uniform(value) || matches!(plan.recipe_of(value), Some(Recipe::FirstOrderRecurrencePhi { .. })) {
            continue;
        }
        plan.edit(id, |recipe| {
            if let Recipe::Instruction { opcode, operands, .. } = recipe {
                *opcode = Opcode::ExtractLane;
                operands.push(last_lane);
            }
        });
    }
}

fn carry_over_short_rounds(
    plan: &mut Plan,
    stage: Stage,
    phi: RecipeId,
    [length, last_lane]: [ValueId; 2],
) -> Result<(), NoScalableForm> {
    match plan[phi] {
        Recipe::CanonicalIvPhi { next, .. } => {
            let increment = plan.increment(phi).ok_or(NoScalableForm::Operation)?;
            let add = plan.definer(next).expect("an increment is a recipe");
            plan.move_to(add, Place::End(stage.latch));
            plan.edit(add, |add| add.map_operands(&mut |it| if it == increment.step { length } else { it }));
        }
        Recipe::WidenIntOrFpInduction { result, .. } if plan.element(result).is_float() => {
            return Err(NoScalableForm::Operation);
        }
        Recipe::WidenIntOrFpInduction { .. } => count_by_lanes(plan, stage, phi),
        Recipe::WidenPointerInduction { start, step, result } => {
            let first = Stage::iteration(plan, Symbol::First);
            plan.move_to(phi, plan.after(phi));
            let index = plan.before(phi).op(BinaryOp::Sub, &[stage.index, first]);
            plan.replace(
                phi,
                Recipe::VectorPointer { flags: Flags::empty(), base: start, index, stride: step, result },
            );
        }
        Recipe::FirstOrderRecurrencePhi { start, next, result } => {
            let last = plan.at_end(stage.latch).across_lanes(Opcode::ExtractLane, &[next, last_lane]);
            let previous = plan.fresh(plan.ty(last));
            plan.add_header_phi(stage.header, start, last, previous);
            let spread = plan.at(plan.after_phis(stage.header)).spread(previous, stage.width);
            plan.replace_uses(result, spread);
            plan.remove(phi);
        }
        _ => {}
    }
    Ok(())
}

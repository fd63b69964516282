//! Tests all the early exits of a round at once, before anything in it has an effect.
//!
//! ```text
//! exit-if %a                      %hit = widen or (freeze %a), (freeze %b)
//! widen-store %p, %x        =>    exit-if %hit
//! exit-if %b                      widen-store %p, %x
//! ```
//!
//! What the test needs now runs for iterations after the one that leaves. Its loads must be safe for those, and what they
//! give may be poison.

use itertools::Itertools;
use vplan_ir::{BinaryOp, Flags, Op};
use vplan_recipes::{Opcode, Recipe, ValueId};

use super::reorder::{conflicts, reorder};
use crate::{Builder, Plan, RecipeId, Stage};

/// How far back from an exit a recurrence is looked for.
const MAX_DEPTH: u32 = 8;

/// Leaves a flat, widened stage with one exit at most. Otherwise gives a recipe that would have to run ahead of it, and
/// cannot.
pub fn hoist_exits(plan: &mut Plan, stage: Stage) -> Result<(), RecipeId> {
    let (exits, masks): (Vec<_>, Vec<_>) =
        stage.body(plan).into_iter().filter_map(|id| Some((id, plan[id].exit_mask()?))).unzip();
    let Some(&last) = exits.last() else { return Ok(()) };
    let location = plan.location(last);
    let mut builder = plan.at_end(stage.header).located(location);
    let none = builder.plan.constant(vplan_ir::Scalar::BOOL, 0);
    // The lanes that leave by none of the exits, by the first, by the first two, and so on.
    let mut hits = vec![none];
    for mask in masks {
        let mask = builder.op(Op::Freeze, &[mask]);
        hits.push(builder.op(BinaryOp::Or, &[hits[hits.len() - 1], mask]));
    }
    let hit = builder.active(hits[hits.len() - 1], stage.width);
    let exit = builder.exit_if(hit);
    let guarded = guard_first_faults(plan, stage, &hits);
    exits.into_iter().for_each(|id| plan.remove(id));
    reorder(plan, stage, &conflicts(plan, stage), Some(exit))?;

    let is_unmasked = |plan: &Plan, id: RecipeId| plan[id].mask().is_none() || guarded.contains(&id);
    for id in plan.recipes(stage.header).take_while(|&id| id != exit).collect_vec() {
        match plan[id].memory() {
            Some(memory) if memory.is_readable_ahead && !plan[id].writes() && is_unmasked(plan, id) => {
                memory.access.is_speculative.then(|| launder(plan, stage, id));
            }
            _ if plan[id].effects().is_empty() || plan.is_safe_division(&plan[id]) => {}
            _ => return Err(id),
        }
    }
    for id in plan.recipes_after(exit).collect_vec() {
        plan.edit(id, |recipe| {
            if let Some(memory) = recipe.memory_mut() {
                (memory.is_readable_ahead, memory.access.is_speculative) = (false, false);
                memory.first_faults_after = None;
            }
        });
    }
    Ok(())
}

/// A first-faulting load may fault in lane 0, so it must not run if that lane leaves before it. Gives the loads that get a mask
/// for that.
fn guard_first_faults(plan: &mut Plan, stage: Stage, hits: &[ValueId]) -> Vec<RecipeId> {
    let mut guarded = Vec::new();
    for id in stage.body(plan) {
        let exits = plan[id].memory().and_then(|memory| memory.first_faults_after);
        let Some(exits) = exits.filter(|&exits| exits > 0 && plan[id].mask().is_none()) else { continue };
        let mut builder = plan.at_end(stage.header);
        let has_left = first_lane(&mut builder, hits[(exits as usize).min(hits.len() - 1)], MAX_DEPTH);
        let goes_on = builder.not(has_left);
        plan.edit(id, |load| load.set_mask(Some(goes_on)));
        guarded.push(id);
    }
    guarded
}

/// Lane 0 of a value. Where that comes from the round before, it does not wait for the load that gives the other lanes.
fn first_lane(builder: &mut Builder<'_>, value: ValueId, depth: u32) -> ValueId {
    let recipe = builder.plan.recipe_of(value).filter(|_| is_from_splice(builder.plan, value, depth)).cloned();
    let mut first_lanes =
        |operands: &[ValueId]| operands.iter().map(|&it| first_lane(builder, it, depth - 1)).collect_vec();
    match recipe.as_ref().map(|recipe| (recipe.as_instruction(), recipe.as_op())) {
        Some((Some((Opcode::Splice, operands)), _)) => builder.across_lanes(Opcode::ExtractLast, &operands[..1]),
        Some((Some((Opcode::Not, operands)), _)) => {
            let operands = first_lanes(operands);
            builder.not(operands[0])
        }
        Some((_, Some((Op::Cast(cast), _, operands)))) => {
            let operands = first_lanes(operands);
            builder.cast(cast, operands[0], builder.plan.element(value))
        }
        Some((_, Some((op, _, operands)))) => {
            let operands = first_lanes(operands);
            builder.op(op, &operands)
        }
        _ => {
            let first = builder.count(0);
            builder.across_lanes(Opcode::ExtractLane, &[value, first])
        }
    }
}

/// Whether a splice leads to the value, by steps that give a scalar the same bits as a lane.
fn is_from_splice(plan: &Plan, value: ValueId, depth: u32) -> bool {
    let Some(recipe) = plan.recipe_of(value).filter(|_| depth > 0 && !plan.is_uniform(value)) else { return false };
    let operands = match (recipe.as_instruction(), recipe.as_op()) {
        (Some((Opcode::Splice, operands)), _) => {
            return matches!(plan.recipe_of(operands[0]), Some(Recipe::FirstOrderRecurrencePhi { .. }));
        }
        (Some((Opcode::Not, operands)), _) => operands,
        (_, Some((Op::Binary(op), ..))) if op.is_division() || op.is_float() => return false,
        (_, Some((Op::Intrinsic(op), ..))) if op.takes_floats() => return false,
        (_, Some((.., operands))) => operands,
        _ => return false,
    };
    operands.iter().any(|&operand| is_from_splice(plan, operand, depth - 1))
}

/// Gives a load an address of its own, of which the back end knows no object.
fn launder(plan: &mut Plan, stage: Stage, load: RecipeId) {
    let old = plan[load].operands()[0];
    let Some(&Recipe::VectorPointer { flags, base, index, stride, .. }) = plan.recipe_of(old) else { return };
    let ty = plan.ty(old);
    let base = plan.at_end(stage.preheader).op_with(Op::Freeze, Flags::LAUNDER, &[base]);
    let new = plan.before(load).define(ty, |result| Recipe::VectorPointer { flags, base, index, stride, result });
    plan.edit(load, |recipe| recipe.map_operands(&mut |operand| if operand == old { new } else { operand }));
}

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
use vplan_recipes::Recipe;

use super::reorder::{conflicts, reorder};
use crate::{Plan, RecipeId, Stage};

/// Leaves a flat, widened stage with one exit at most. Otherwise gives a recipe that would have to run ahead of it, and
/// cannot.
pub fn hoist_exits(plan: &mut Plan, stage: Stage) -> Result<(), RecipeId> {
    let (exits, masks): (Vec<_>, Vec<_>) =
        stage.body(plan).into_iter().filter_map(|id| Some((id, plan[id].exit_mask()?))).unzip();
    let Some(&last) = exits.last() else { return Ok(()) };
    let location = plan.location(last);
    let mut builder = plan.at_end(stage.header).located(location);
    let none = builder.plan.constant(vplan_ir::Scalar::BOOL, 0);
    let hit = masks.into_iter().fold(none, |hit, mask| {
        let mask = builder.op(Op::Freeze, &[mask]);
        builder.op(BinaryOp::Or, &[hit, mask])
    });
    let hit = builder.active(hit, stage.width);
    let exit = builder.exit_if(hit);
    exits.into_iter().for_each(|id| plan.remove(id));
    reorder(plan, stage, &conflicts(plan, stage), Some(exit))?;

    for id in plan.recipes(stage.header).take_while(|&id| id != exit).collect_vec() {
        match plan[id].memory() {
            Some(memory) if memory.is_readable_ahead && !plan[id].writes() && plan[id].mask().is_none() => {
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
            }
        });
    }
    Ok(())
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

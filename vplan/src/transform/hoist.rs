//! Moves what is the same in every round to before the loop.
//!
//! ```text
//! loop: %k = load %gain             preheader: %k = load %gain
//!       %y = widen mul %x, %k  =>   loop:      %y = widen mul %x, %k
//! ```
//!
//! A stage runs at least one round, and its run-time checks come before it, so even a load or a division may move,
//! unless an early exit or an inner loop's branch may keep it from running.

use vplan_recipes::Recipe;

use crate::{Place, Plan, RecipeId, Stage};

/// Moves what is the same in every round to before the loop.
///
/// The stage must be at least in [`Form::Widened`](crate::Form::Widened), and not yet have been through `skip-updates`.
pub fn hoist(plan: &mut Plan, stage: Stage) {
    let body = stage.body(plan);
    let stores: Vec<RecipeId> = body.iter().copied().filter(|&id| plan[id].writes()).collect();
    let has_exits = body.iter().any(|&id| plan[id].exit_mask().is_some());
    for id in body {
        let recipe = &plan[id];
        let is_safe = recipe.effects().is_empty()
            || recipe
                .memory()
                .is_some_and(|memory| memory.is_readable && !memory.may_never_run && memory.stride() == Some(0))
            || (!has_exits && plan.block_of(id) == stage.header);
        if is_safe
            && matches!(recipe, Recipe::Replicate { .. } | Recipe::Instruction { .. })
            && !recipe.is_observable()
            && recipe.results().iter().all(|&result| plan.is_uniform(result))
            && recipe.operands().iter().all(|&operand| stage.is_invariant(plan, operand))
            && !stores.iter().any(|&store| recipe.conflicts_with(&plan[store]))
        {
            plan.move_to(id, Place::End(stage.preheader));
        }
    }
}

//! Moves what is the same in every round to before the loop.
//!
//! ```text
//! loop: %k = load %gain             preheader: %k = load %gain
//!       %y = widen mul %x, %k  =>   loop:      %y = widen mul %x, %k
//! ```
//!
//! A stage runs at least one round, and its run-time checks come before it, so even a load or a division may move.

use vplan_recipes::Recipe;

use crate::{Place, Plan, RecipeId, Stage};

/// Hoists from a flat stage.
pub fn hoist(plan: &mut Plan, stage: Stage) {
    let body = stage.body(plan);
    let stores: Vec<RecipeId> = body.iter().copied().filter(|&id| plan[id].writes()).collect();
    for id in body {
        let recipe = &plan[id];
        if matches!(recipe, Recipe::Replicate { .. } | Recipe::Instruction { .. })
            && !recipe.is_observable()
            && recipe.results().iter().all(|&result| plan.is_uniform(result))
            && recipe.operands().iter().all(|&operand| stage.is_invariant(plan, operand))
            && !stores.iter().any(|&store| recipe.conflicts_with(&plan[store]))
        {
            plan.move_to(id, Place::End(stage.preheader));
        }
    }
}

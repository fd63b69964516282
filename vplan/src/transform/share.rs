//! Lets recipes that compute the same thing in one block share one result.
//!
//! ```text
//! %a = widen add %x, 1          %a = widen add %x, 1
//! %b = widen add %x, 1    =>    %c = widen mul %a, %a
//! %c = widen mul %a, %b
//! ```

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use vplan_recipes::{CloneRecipe, Recipe, RecipeKind, ValueType, Values};

use crate::{BlockId, Plan, RecipeId};

/// Cleans any plan.
pub fn share(plan: &mut Plan) {
    let all = plan.recipes_in(None);
    let mut seen: FxHashMap<(BlockId, RecipeKind, Values, ValueType), SmallVec<[RecipeId; 1]>> =
        FxHashMap::with_capacity_and_hasher(all.len(), FxBuildHasher);
    for id in all {
        let &[result] = plan[id].results() else { continue };
        if plan[id].touches_memory() || plan[id].is_observable() || is_carried(&plan[id]) {
            continue;
        }
        let alike = seen.entry((plan.block_of(id), plan[id].kind(), plan[id].operands(), plan.ty(result))).or_default();
        match alike.iter().find(|&&other| plan[other].clone_recipe(&mut |_| result) == plan[id]) {
            Some(&other) => {
                plan.replace_uses(result, plan[other].results()[0]);
                plan.remove(id);
            }
            None => alike.push(id),
        }
    }
}

fn is_carried(recipe: &Recipe) -> bool {
    recipe.is_header_phi() && recipe.next().is_some()
}

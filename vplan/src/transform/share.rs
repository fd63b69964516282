//! Lets recipes that compute the same thing in one block share one result.
//!
//! ```text
//! %a = widen add %x, 1          %a = widen add %x, 1
//! %b = widen add %x, 1    =>    %c = widen mul %a, %a
//! %c = widen mul %a, %b
//! ```

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vplan_recipes::{CloneRecipe, Recipe, RecipeKind, ValueType, Values};

use crate::{Plan, RecipeId};

/// Cleans any plan.
pub fn share(plan: &mut Plan) {
    for block in plan.deep_order(None) {
        let mut seen: FxHashMap<(RecipeKind, Values, ValueType), SmallVec<[RecipeId; 1]>> = FxHashMap::default();
        for id in plan.recipes(block).collect::<Vec<RecipeId>>() {
            let &[result] = plan[id].results() else { continue };
            if plan[id].memories().next().is_some() || plan[id].is_observable() || is_carried(&plan[id]) {
                continue;
            }
            let alike = seen.entry((plan[id].kind(), plan[id].operands(), plan.ty(result))).or_default();
            match alike.iter().find(|&&other| plan[other].clone_recipe(&mut |_| result) == plan[id]) {
                Some(&other) => {
                    plan.replace_uses(result, plan[other].results()[0]);
                    plan.remove(id);
                }
                None => alike.push(id),
            }
        }
    }
}

fn is_carried(recipe: &Recipe) -> bool {
    recipe.is_header_phi() && recipe.next().is_some()
}

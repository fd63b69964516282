//! Removes the recipes that nothing observable depends on, cycles through phis among them.
//!
//! ```text
//! %i = widen-induction 0, 1
//! %p = widen-gep %base, %i      =>
//! widen-store %q, %x                 widen-store %q, %x
//! ```

use slotmap::SecondaryMap;
use vplan_recipes::Recipe;

use crate::{Plan, RecipeId};

/// Cleans any plan.
pub fn remove_dead(plan: &mut Plan) {
    let all = plan.recipes_in(None);
    let is_root = |id: RecipeId| plan[id].is_observable() || matches!(plan[id], Recipe::CanonicalIvPhi { .. });
    let mut pending: Vec<RecipeId> = Vec::with_capacity(all.len());
    pending.extend(all.iter().copied().filter(|&id| is_root(id)));
    let mut live: SecondaryMap<RecipeId, ()> = SecondaryMap::with_capacity(all.len());
    while let Some(id) = pending.pop() {
        if live.insert(id, ()).is_none() {
            plan[id].for_each_operand(|operand| pending.extend(plan.definer(operand)));
        }
    }
    all.into_iter().rev().filter(|&id| !live.contains_key(id)).for_each(|id| plan.remove(id));
}

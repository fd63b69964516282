//! Gives a dear masked access a plain twin, for the rounds in which every lane is on.
//!
//! ```text
//!                                       branch-on-cond (all-lanes %on)
//! store %p, %x if %on     =>    whole:  widen-store %p, %x
//!                               part:   store %p, %x if %on
//! ```
//!
//! A condition that a branch predictor could learn is mostly true or mostly false, and one that it could not is
//! seldom true in all lanes. So the new branch is predictable either way. Under a uniform mask, the twin is all there is.

use vplan_ir::target::Target;
use vplan_recipes::{CloneRecipe, Opcode, Operation, Pattern, Recipe};

use crate::cost::{self, Pricer};
use crate::{BlockId, Place, Plan, RecipeId, Stage};

/// With fewer, all are on too often by chance for the branch to be predictable.
const FEWEST_LANES: u32 = 4;

/// Splits the loop of a stage whose accesses have their final form.
pub fn bypass_masks(plan: &mut Plan, stage: Stage, target: &Target) {
    for id in stage.body(plan) {
        let Some((mask, twin)) = plan[id].mask().zip(unmasked(plan, id)) else { continue };
        let is_uniform = plan.is_uniform(mask);
        let price = Pricer::new(plan, target).recipe(id).weight();
        if !is_uniform && (stage.width.vf < FEWEST_LANES || price < cost::DEAR_ACCESS * stage.width.uf.into()) {
            continue;
        }
        let head = plan.block_of(id);
        let location = plan.location(id);
        let is_whole = plan.before(id).across_lanes(Opcode::AllLanes, &[mask]);
        let tail = plan.split_block(id, "rejoin");
        plan.at_end(head).branch(Opcode::BranchOnCond, &[is_whole]);
        let [whole, part] = ["all-lanes", "some-lanes"].map(|name| {
            let block = plan.add_block(name, plan.parent(head));
            plan.connect(head, block);
            plan.connect(block, tail);
            block
        });
        let masked = plan[id].clone();
        let result = plan[id].results().first().copied();
        let mut copy = |block: BlockId, recipe: Recipe| {
            let copy = recipe.clone_recipe(&mut |old| plan.fresh(plan.ty(old)));
            let copy = plan.insert(Place::End(block), copy, location);
            plan[copy].results().first().copied()
        };
        let values = [copy(whole, twin), if is_uniform { None } else { copy(part, masked) }];
        match result {
            Some(result) => {
                let incoming = values.map(|value| value.unwrap_or_else(|| plan.poison(plan.element(result))));
                plan.replace(id, Recipe::WidenPhi { incoming: incoming[..].into(), result });
            }
            None => plan.remove(id),
        }
    }
}

/// The same access to consecutive elements, with no mask.
fn unmasked(plan: &Plan, id: RecipeId) -> Option<Recipe> {
    let memory = plan[id].memory()?.clone();
    let operands = plan[id].operands();
    let pattern = memory.pattern();
    let address = operands[0];
    match plan[id] {
        _ if pattern == Pattern::Scattered || plan.is_uniform(address) || !memory.packs_densely() => None,
        Recipe::WidenLoad { result, .. }
        | Recipe::Replicate { operation: Operation::Load(_), result: Some(result), .. } => {
            Some(Recipe::WidenLoad { memory, pattern, address, mask: None, result })
        }
        _ => Some(Recipe::WidenStore { memory, pattern, address, value: operands[1], mask: None }),
    }
}

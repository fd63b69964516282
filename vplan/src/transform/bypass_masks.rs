//! Gives a dear masked access a plain twin, for the rounds in which every lane is on. One that costs more than two
//! mispredicted branches is also skipped in those in which none is.
//!
//! ```text
//!                                       branch-on-cond (all-lanes %on)
//! store %p, %x if %on     =>    whole:  widen-store %p, %x
//!                               part:   branch-on-cond (any-lane %on)
//!                               some:   store %p, %x if %on
//! ```
//!
//! A condition that a branch predictor could learn is mostly true or mostly false, and one that it could not is
//! seldom the same in all lanes. So the new branches are predictable either way. Under a uniform mask, the twin is all there is.

use vplan_ir::target::Target;
use vplan_recipes::{CloneRecipe, Opcode, Operation, Pattern, Recipe, ValueId};

use crate::cost::{self, Pricer};
use crate::{BlockId, Place, Plan, RecipeId, Stage};

/// With fewer, all are on too often by chance for the branch to be predictable.
const FEWEST_LANES: u32 = 4;

/// Splits the loop of a stage whose accesses have their final form.
pub fn bypass_masks(plan: &mut Plan, stage: Stage, target: &Target) {
    for id in stage.body(plan) {
        let Some(mask) = plan[id].mask().filter(|_| plan[id].memory().is_some()) else { continue };
        if matches!(plan[id], Recipe::WidenLoad { pattern: Pattern::Paged, .. }) {
            continue;
        }
        let is_uniform = plan.is_uniform(mask);
        let price = Pricer::new(plan, target).recipe(id).weight();
        let may_skip = !is_uniform && price >= target.mispredict * 2 && !cost::is_by_counters(plan, mask);
        let Some(twin) = unmasked(plan, id) else {
            if may_skip && matches!(plan[id], Recipe::WidenStore { .. }) {
                skip_if_none(plan, id, mask);
            }
            continue;
        };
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
        let masked = plan.recipes(part).next();
        if let Some(masked) = masked.filter(|_| may_skip) {
            skip_if_none(plan, masked, mask);
        }
    }
}

/// Puts an access into a block of its own, which runs only if some lane of its mask is on.
fn skip_if_none(plan: &mut Plan, access: RecipeId, mask: ValueId) {
    let head = plan.block_of(access);
    let is_any = plan.before(access).across_lanes(Opcode::AnyLane, &[mask]);
    let tail = plan.split_block(access, "rejoin");
    let needed = plan.add_block("any-lane", plan.parent(head));
    plan.move_to(access, Place::End(needed));
    plan.at_end(head).branch(Opcode::BranchOnCond, &[is_any]);
    [(head, needed), (head, tail), (needed, tail)].into_iter().for_each(|(from, to)| plan.connect(from, to));
    if let &[loaded] = plan[access].results() {
        // A lane that is off is poison anyway.
        let skipped = plan.poison(plan.element(loaded));
        let result = plan.fresh(plan.ty(loaded));
        plan.replace_uses(loaded, result);
        let phi = Recipe::WidenPhi { incoming: [skipped, loaded][..].into(), result };
        plan.insert(plan.start_of(tail), phi, plan.location(access));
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

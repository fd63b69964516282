//! Branches around the work that only a round with some lane on needs, such as finding a new minimum's lane.
//!
//! ```text
//! %any = any-lane %better                           branch-on-cond (any-lane %better)
//! %least = reduction-result smin %x     =>  update: %least = reduction-result smin %x
//! %next = select %any, %least, %best        rejoin: %next = phi %best, %least
//! ```

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::Op;
use vplan_recipes::{Opcode, Recipe, ValueId};

use crate::{BlockId, Place, Plan, RecipeId, Stage};

/// Splits the loop of a stage whose recipes have their final form.
pub fn skip_updates(plan: &mut Plan, stage: Stage) {
    for id in stage.body(plan) {
        if let Some((Opcode::AnyLane, _)) = plan[id].as_instruction() {
            skip(plan, stage, plan.block_of(id), plan[id].results()[0]);
        }
    }
}

fn skip(plan: &mut Plan, stage: Stage, head: BlockId, any: ValueId) -> Option<()> {
    let is_update = |id: RecipeId| {
        let is_handed_on = |&user: &RecipeId| plan[user].is_phi() || !stage.contains(plan, user);
        matches!(plan[id].as_op(), Some((Op::Select, _, &[condition, ..])) if condition == any)
            && plan[id].results().iter().all(|&next| plan.is_uniform(next) && plan.users(next).iter().all(is_handed_on))
    };
    let recipes = plan.recipes(head).collect_vec();
    let updates = recipes.iter().copied().filter(|&id| is_update(id)).collect_vec();
    let mut inside: FxHashSet<RecipeId> = FxHashSet::default();
    for &id in recipes.iter().rev().filter(|&&id| !plan[id].is_phi() && plan[id].effects().is_empty()) {
        let is_inside = |value: ValueId, user: &RecipeId| {
            inside.contains(user) || (updates.contains(user) && value != any && plan[*user].operands()[2] != value)
        };
        if matches!(*plan[id].results(), [value] if plan.users(value).iter().all(|user| is_inside(value, user))) {
            inside.insert(id);
        }
    }
    let next = plan.recipes_after(*updates.last()?).next().filter(|_| !inside.is_empty())?;
    let tail = plan.split_block(next, "rejoin");
    let update = plan.add_block("update", plan.parent(head));
    recipes.into_iter().filter(|id| inside.contains(id)).for_each(|id| plan.move_to(id, Place::End(update)));
    [(head, update), (head, tail), (update, tail)].into_iter().for_each(|(from, to)| plan.connect(from, to));
    for id in updates {
        let operands = plan[id].operands();
        let result = plan[id].results()[0];
        plan.replace(id, Recipe::WidenPhi { incoming: [operands[2], operands[1]][..].into(), result });
        plan.move_to(id, plan.start_of(tail));
    }
    plan.at_end(head).branch(Opcode::BranchOnCond, &[any]);
    Some(())
}

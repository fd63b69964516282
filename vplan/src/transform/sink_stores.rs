//! Moves a store to an invariant address out of the loop, if nothing else in the loop can see it. So does a store
//! that the next iteration overwrites.
//!
//! ```text
//! loop:   store %cell, %sum     =>    middle: %last = extract-last %sum
//!                                             store %cell, %last
//! ```
//!
//! That leaves a reduction whose running total was stored free to be split across lanes.

use vplan_recipes::{Opcode, Operation, Recipe};

use super::scalarize::replicate;
use crate::{Place, Plan, RecipeId, Stage};

/// Sinks the stores of a flat stage. With an early exit it might run no iteration, so they stay.
pub fn sink_stores(plan: &mut Plan, stage: Stage) {
    let mut accesses: Vec<_> = stage.body(plan).into_iter().filter(|&id| plan[id].touches_memory()).collect();
    if !stage.exits(plan).is_empty() {
        return;
    }
    for id in accesses.clone() {
        let is_invariant = matches!(&plan[id], Recipe::Replicate { operation: Operation::Store(_), operands, mask: None, .. }
            if stage.is_invariant(plan, operands[0]));
        let is_unseen = || accesses.iter().all(|&other| other == id || !plan[id].conflicts_with(&plan[other]));
        if (is_invariant && is_unseen()) || is_overwritten(plan, id, &accesses) {
            accesses.retain(|&other| other != id);
            replicate(plan, id);
            plan.move_to(id, Place::End(stage.middle));
            for operand in plan[id].operands() {
                let last = plan.before(id).across_lanes(Opcode::ExtractLast, &[operand]);
                plan.replace_uses_if(operand, last, |_, user| user == id);
            }
        }
    }
}

/// Whether another store overwrites this one in the next iteration, and no load comes between.
fn is_overwritten(plan: &Plan, id: RecipeId, accesses: &[RecipeId]) -> bool {
    let Recipe::WidenStore { memory: mine, mask: None, .. } = &plan[id] else { return false };
    let mut earlier = accesses.iter().take_while(|&&other| other != id);
    let others = accesses.iter().filter(|&&other| other != id && plan[id].conflicts_with(&plan[other]));
    let mut others = others.filter(|&other| {
        let reads_first = matches!(&plan[*other], Recipe::WidenLoad { memory, .. } if memory.is_same_place(mine));
        !(reads_first && earlier.any(|it| it == other))
    });
    let overwrites = |&other: &RecipeId| {
        matches!(&plan[other], Recipe::WidenStore { memory, mask: None, .. }
            if memory.element == mine.element && memory.lag_behind(mine) == Some(1))
    };
    mine.has_own_bytes() && others.next().is_some_and(overwrites) && others.next().is_none()
}

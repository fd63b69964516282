//! Moves a store to an invariant address out of the loop, if nothing else in the loop can see it.
//!
//! ```text
//! loop:   store %cell, %sum     =>    middle: %last = extract-last %sum
//!                                             store %cell, %last
//! ```
//!
//! That leaves a reduction whose running total was stored free to be split across lanes.

use vplan_recipes::{Opcode, Operation, Recipe};

use crate::{Place, Plan, Stage};

/// Sinks the stores of a flat stage.
pub fn sink_stores(plan: &mut Plan, stage: Stage) {
    let accesses: Vec<_> = stage.body(plan).into_iter().filter(|&id| plan[id].memory().is_some()).collect();
    for &id in &accesses {
        if let Recipe::Replicate { operation: Operation::Store(_), operands, mask: None, .. } = &plan[id]
            && let &[address, value] = operands.as_slice()
            && stage.is_invariant(plan, address)
            && accesses.iter().all(|&other| other == id || !plan[id].conflicts_with(&plan[other]))
        {
            plan.move_to(id, Place::End(stage.middle));
            let last = plan.before(id).across_lanes(Opcode::ExtractLast, &[value]);
            plan.edit(id, |store| {
                if let Recipe::Replicate { operands, .. } = store {
                    operands[1] = last;
                }
            });
        }
    }
}

//! Lets lanes share the values that one iteration hands to the next.
//!
//! ```text
//! loop:   %sum = phi $resume0, %next         loop:   %sum = reduction-phi add 0, %next
//!         %next = widen add nsw %sum, %x  =>         %next = widen add %sum, %x
//! middle: %out = extract-last %next          middle: %part = reduction-result add %next
//!                                                    %out = add $resume0, %part
//! ```
//!
//! Each kind of carried value is a file of its own with one function. That function recognizes the kind, starts its
//! vector state from the resume value, steps it, and turns it back into a resume value; or it changes nothing.

mod any_of;
mod cycle;
mod float_induction;
mod last_value;
mod ordered;
mod recurrence;
mod reduction;

use itertools::Itertools;
use vplan_ir::{BinaryOp, Flags, Intrinsic, Location, Op};
use vplan_recipes::Recipe;

use crate::{Plan, Stage};
use cycle::Cycle;

/// The kinds, in the order that they are tried. Each says whether it took the cycle.
const KINDS: [fn(&mut Plan, &Cycle) -> bool; 5] =
    [reduction::widen, ordered::widen, any_of::widen, last_value::widen, float_induction::widen];

/// A carried value that no kind fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Uncarried {
    /// Where it is updated.
    pub location: Option<Location>,
    /// Whether it might fit if float operations could be reordered.
    pub needs_reassociation: bool,
}

/// Replaces each plain phi in the header of a flat, widened stage. With an error, the plan is of no further use.
pub fn widen_carried(plan: &mut Plan, stage: Stage) -> Result<(), Vec<Uncarried>> {
    let (mut failures, mut delayed) = (Vec::new(), Vec::new());
    for id in plan.phis(stage.header).filter(|&id| matches!(plan[id], Recipe::WidenPhi { .. })).collect_vec() {
        match Cycle::through(plan, stage, id) {
            None => delayed.push(id),
            Some(cycle) if KINDS.iter().any(|kind| kind(plan, &cycle)) => {}
            Some(cycle) => {
                let is_strict_sum = |op: Op, flags: Flags| {
                    use BinaryOp::*;
                    matches!(op, Op::Binary(FAdd | FSub) | Op::Intrinsic(Intrinsic::FMulAdd))
                        && !flags.contains(Flags::REASSOC)
                };
                let mut ops = cycle.steps.iter().filter_map(|&id| plan[id].as_op()).filter(|op| op.0 != Op::Select);
                failures.push(Uncarried {
                    location: cycle.steps.iter().rev().find_map(|&id| plan.location(id)),
                    needs_reassociation: ops.clone().next().is_some()
                        && ops.all(|(op, flags, _)| is_strict_sum(op, flags)),
                });
            }
        }
    }
    if let Err(id) = recurrence::widen(plan, stage, &delayed) {
        failures.push(Uncarried { location: plan.location(id), needs_reassociation: false });
    }
    if failures.is_empty() { Ok(()) } else { Err(failures) }
}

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
use vplan_ir::{BinaryOp, Location, Op};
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
    /// Whether it would fit if its float operations had fast-math flags.
    pub needs_fast_math: bool,
}

/// Replaces each plain phi in the header of a flat, widened stage. With an error, the plan is of no further use.
pub fn widen_carried(plan: &mut Plan, stage: Stage) -> Result<(), Vec<Uncarried>> {
    let (mut failures, mut delayed) = (Vec::new(), Vec::new());
    for id in plan.phis(stage.header).filter(|&id| matches!(plan[id], Recipe::WidenPhi { .. })).collect_vec() {
        match Cycle::through(plan, stage, id) {
            None => delayed.push(id),
            Some(cycle) if KINDS.iter().any(|kind| kind(plan, &cycle)) => {}
            Some(cycle) => failures.push(Uncarried {
                location: cycle.steps.iter().rev().find_map(|&id| plan.location(id)),
                needs_fast_math: needs_fast_math(plan, &cycle),
            }),
        }
    }
    if let Err(id) = recurrence::widen(plan, stage, &delayed) {
        failures.push(Uncarried { location: plan.location(id), needs_fast_math: false });
    }
    if failures.is_empty() { Ok(()) } else { Err(failures) }
}

/// Whether the cycle is a float reduction or induction in all but its flags.
fn needs_fast_math(plan: &Plan, cycle: &Cycle) -> bool {
    if let &[compare, select] = cycle.steps.as_slice()
        && let (Some((Op::FCmp(_), _, &[left, right])), Some((Op::Select, _, &[_, yes, no]))) =
            (plan[compare].as_op(), plan[select].as_op())
    {
        return cycle.is_closed(plan) && [(left, right), (right, left)].contains(&(yes, no));
    }
    let mut ops = cycle
        .steps
        .iter()
        .filter(|&&id| cycle.choice(plan, id).is_none())
        .map(|&id| Some(reduction::step(plan, cycle, id)?.0));
    let is_induction = matches!(plan.op_of(cycle.next), Some((Op::Binary(BinaryOp::FAdd | BinaryOp::FSub), _, operands))
        if operands.iter().all(|&operand| operand == cycle.phi || cycle.stage.is_invariant(plan, operand)));
    matches!(ops.all_equal_value(), Ok(Some(op)) if op.rounds() && (is_induction || cycle.is_closed(plan)))
}

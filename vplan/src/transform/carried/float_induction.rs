//! A float that gains or loses an invariant in each iteration, where reassociation lets steps be multiplied out.

use vplan_ir::{BinaryOp, Flags, Op};
use vplan_recipes::{Recipe, Step};

use super::Cycle;
use crate::Plan;

pub(super) fn widen(plan: &mut Plan, cycle: &Cycle) -> bool {
    let (direction, flags, step) = match plan.op_of(cycle.next) {
        Some((Op::Binary(BinaryOp::FAdd), flags, &[phi, step] | &[step, phi])) if phi == cycle.phi => {
            (Step::Add, flags, step)
        }
        Some((Op::Binary(BinaryOp::FSub), flags, &[phi, step])) if phi == cycle.phi => (Step::Subtract, flags, step),
        _ => return false,
    };
    // The number of steps is converted to the float, and one of 16 bits would soon round it or overflow.
    let holds_counts = !plan.element(cycle.phi).is_half();
    let fits = holds_counts && flags.contains(Flags::REASSOC) && cycle.stage.is_invariant(plan, step);
    if fits {
        let flags = flags.without_poison();
        let start = cycle.start;
        let result = cycle.phi;
        plan.replace(cycle.id, Recipe::WidenIntOrFpInduction { direction, flags, start, step, result });
    }
    fits
}

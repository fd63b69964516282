//! Combines the lanes of each term at once, which needs no vector accumulator. It suits a stage of one round.
//!
//! ```text
//! loop:   %sum: <i32> = reduction-phi add 0, %next         loop: %sum: i32 = reduction-phi add 0, %total
//!         %next = widen add %sum, %x                  =>         %total = reduce add %sum, %x
//! middle: %total = reduction-result add %next
//! ```

use vplan_ir::{Flags, Scalar};
use vplan_recipes::Recipe;

use crate::accumulator::Accumulator;
use crate::{Plan, Stage};

/// Moves the integer reductions of a flat stage of one vector into its loop.
pub fn reduce_in_loop(plan: &mut Plan, stage: Stage) {
    for accumulator in Accumulator::all(plan, stage) {
        let op = accumulator.op;
        let vector = accumulator.term;
        let ty = plan.ty(accumulator.total);
        if plan.is_uniform(vector) || ty.element == Scalar::BOOL {
            continue;
        }
        let start = plan.constant(ty.element, op.identity(ty.element));
        let chain = plan.fresh(ty);
        let flags = Flags::empty();
        let reduce = |result| Recipe::Reduction { op, flags, chain, vector, condition: None, result };
        let next = accumulator.in_loop(plan).define(ty, reduce);
        plan.before(accumulator.phi()).push(Recipe::ReductionPhi { op, start, next, result: chain });
        accumulator.replace(plan, |_| next);
    }
}

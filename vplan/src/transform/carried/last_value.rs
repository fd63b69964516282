//! A value that some iterations overwrite, and that only the code after the loop reads.
//!
//! Each lane keeps its own last value, and a second accumulator keeps the iteration that wrote it. The result comes
//! from the lane with the latest. If none wrote, all still hold the start value.

use vplan_ir::{BinaryOp, IntPredicate, Op, ReduceOp, Scalar};
use vplan_recipes::{Opcode, Recipe};

use super::Cycle;
use crate::{Builder, Place, Plan};

pub(super) fn widen(plan: &mut Plan, cycle: &Cycle) -> bool {
    let Some(choices) = cycle.choices(plan).filter(|_| cycle.is_closed(plan)) else { return false };
    // The stage is still scalar, so its rounds are iterations.
    let rounds = plan.loop_shape(cycle.stage.region).and_then(|shape| shape.max_rounds);
    let element = if rounds.is_some_and(|rounds| rounds <= u32::MAX.into()) { Scalar::I32 } else { Scalar::I64 };
    let (ty, writes) = (plan.ty(cycle.phi).with_element(element), cycle.is_replaced(plan, &choices));

    let mut builder = Builder { place: Place::End(cycle.stage.header), ..cycle.builder(plan) };
    let (never, one) = (builder.plan.int(element, 0), builder.count(1));
    let index = builder.op(BinaryOp::Add, &[cycle.stage.index, one]);
    let iteration = builder.define(ty, |result| Recipe::WidenCanonicalIv { index, result });
    let written = builder.op(Op::Select, &[writes, iteration, never]);
    let times = plan.accumulate(cycle.stage, ReduceOp::UMax, ty, written);
    cycle.finish(plan, |builder| {
        let latest = builder.across_lanes(Opcode::ReductionResult(ReduceOp::UMax), &[times]);
        let is_latest = builder.op(IntPredicate::Eq, &[times, latest]);
        builder.across_lanes(Opcode::ExtractLastActive, &[cycle.next, is_latest])
    });
    true
}

//! Keeps an accumulator at the width that suits its terms.
//!
//! ```text
//! %wide: <i32> = widen-cast sext %word              loop:   %next: <i16> = widen-call smax %peak, %word
//! %next: <i32> = widen-call smax %peak, %wide  =>   middle: %total = sext (reduction-result smax %next)
//! ```
//!
//! Without mask registers, a flag goes the other way: it stays as wide as the comparison that made it.

use vplan_ir::target::Target;
use vplan_ir::{CastOp, Op, ReduceOp, Scalar};
use vplan_recipes::{Opcode, ValueId, ValueType};

use crate::accumulator::Accumulator;
use crate::ranges::Ranges;
use crate::{Plan, Stage};

/// Resizes the integer reductions of a flat stage, each of whose whole rounds has a lane that counts.
pub fn resize_reductions(plan: &mut Plan, stage: Stage, target: &Target) {
    for accumulator in Accumulator::all(plan, stage) {
        let element = plan.element(accumulator.total);
        let term = accumulator.term;
        let resized = match accumulator.op {
            op @ (ReduceOp::And | ReduceOp::Or | ReduceOp::Xor) if element == Scalar::BOOL => {
                (!target.has_mask_registers).then(|| (op, plan.mask_element(term), true))
            }
            // With an early exit no round may run, and a narrow identity is not the wide one.
            op => narrower(plan, op, term).filter(|_| stage.exits(plan).is_empty()),
        };
        let Some((op, lanes, signed)) = resized else { continue };
        let term = accumulator.in_loop(plan).resize(term, lanes, signed);
        let next = plan.accumulate(stage, op, ValueType::varying(lanes, stage.width), term);
        accumulator.replace(plan, |builder| {
            if element == Scalar::BOOL {
                let flags = builder.cast(CastOp::Trunc, next, element);
                return builder.across_lanes(Opcode::ReductionResult(op), &[flags]);
            }
            let total = builder.across_lanes(Opcode::ReductionResult(op), &[next]);
            builder.resize(total, element, signed)
        });
    }
}

/// The operation and the type that give the same total, and the signedness that extends it back.
fn narrower(plan: &Plan, op: ReduceOp, term: ValueId) -> Option<(ReduceOp, Scalar, bool)> {
    use ReduceOp::*;
    let (Op::Cast(CastOp::ZExt | CastOp::SExt), _, &[source]) = plan.op_of(term)? else { return None };
    let lanes = Scalar::Int(plan.element(source).bits().max(8).next_power_of_two() as u8);
    let signed = !Ranges::default().fits(plan, term, lanes.bits(), false);
    let op = match op {
        Add | Mul => return None,
        SMin if !signed => UMin,
        SMax if !signed => UMax,
        _ => op,
    };
    (lanes.bits() < plan.element(term).bits()).then_some((op, lanes, signed))
}

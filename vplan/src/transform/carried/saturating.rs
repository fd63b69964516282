//! A sum that stops at a limit, of terms that all move it one way. Then their order does not matter: each lane adds its
//! own with saturation, and the start and the limit come in after the loop.

use vplan_ir::{BinaryOp, Flags, IntPredicate, Intrinsic, Op, ReduceOp, Scalar, low_bits};
use vplan_recipes::{Opcode, ValueId};

use super::Cycle;
use crate::ranges::Ranges;
use crate::{Builder, Plan};

pub(super) fn widen(plan: &mut Plan, cycle: &Cycle) -> bool {
    let Some(Sum { term, op, signed, cap }) = recognize(plan, cycle) else { return false };
    let ty = plan.ty(cycle.phi);
    let guards = cycle.guards(plan).unwrap_or_default();
    let condition = cycle.takes_step(plan, &guards);
    let zero = plan.int(ty.element, 0);
    let phi = plan.fresh(ty);
    let mut builder = cycle.at_end(plan);
    let term = condition.map_or(term, |condition| builder.op(Op::Select, &[condition, term, zero]));
    let next = builder.op(Intrinsic::UAddSat, &[phi, term]);
    plan.add_header_phi(cycle.stage.header, zero, next, phi);
    cycle.finish(plan, |builder| {
        // With its sign flipped, a signed number saturates where an unsigned one does.
        let bias = builder.plan.constant(ty.element, u64::from(signed) << (ty.element.bits() - 1));
        let operands = [builder.op(BinaryOp::Xor, &[cycle.start, bias]), total(builder, next)];
        let sum = builder.op(op, &operands);
        let sum = builder.op(BinaryOp::Xor, &[sum, bias]);
        cap.map_or(sum, |cap| builder.op(if signed { Intrinsic::SMin } else { Intrinsic::UMin }, &[sum, cap]))
    });
    cycle.remove(plan);
    true
}

struct Sum {
    /// It is never negative.
    term: ValueId,
    /// What moves an unsigned start by the sum of the terms.
    op: Intrinsic,
    signed: bool,
    cap: Option<ValueId>,
}

fn recognize(plan: &Plan, cycle: &Cycle) -> Option<Sum> {
    use Intrinsic::*;
    let (op, flags, &[left, right]) = plan[*cycle.steps.first()?].as_op()? else { return None };
    let term = if left == cycle.phi { right } else { Some(left).filter(|_| op.is_commutative())? };
    let (op, signed, cap) = match (op, plan.op_of(cycle.next)) {
        (Op::Intrinsic(op @ (UAddSat | USubSat)), _) => cycle.guards(plan).map(|_| (op, false, None))?,
        (Op::Intrinsic(SAddSat), _) => cycle.guards(plan).map(|_| (UAddSat, true, None))?,
        (Op::Intrinsic(SSubSat), _) => cycle.guards(plan).map(|_| (USubSat, true, None))?,
        // A stage that ends before its first round gets a start that one iteration has capped already.
        (Op::Binary(BinaryOp::Add), Some((Op::Intrinsic(least @ (SMin | UMin)), _, operands)))
            if cycle.steps.len() == 2 =>
        {
            let cap = operands.iter().copied().find(|&operand| cycle.stage.is_invariant(plan, operand))?;
            flags.contains(if least == SMin { Flags::NSW } else { Flags::NUW }).then_some((
                UAddSat,
                least == SMin,
                Some(cap),
            ))?
        }
        _ => return None,
    };
    let fits =
        term != cycle.phi && cycle.is_closed(plan) && (!signed || Ranges::default().of(plan, term).is_non_negative());
    fits.then_some(Sum { term, op, signed, cap })
}

/// The saturated sum of the lanes. It is taken in wider ones or, for the widest, by halves.
fn total(builder: &mut Builder<'_>, lanes: ValueId) -> ValueId {
    let element = builder.plan.element(lanes);
    let sum = |builder: &mut Builder<'_>, value: ValueId| {
        builder.across_lanes(Opcode::ReductionResult(ReduceOp::Add), &[value])
    };
    let wide = if element.bits() <= 16 { Scalar::I32 } else { Scalar::I64 };
    let lanes = builder.resize(lanes, wide, false);
    let most = builder.plan.constant(wide, low_bits(element.bits()));
    let exact = if element.bits() <= 32 {
        sum(builder, lanes)
    } else {
        let [half, low] = [32, u32::MAX.into()].map(|number| builder.count(number));
        let halves = [builder.op(BinaryOp::LShr, &[lanes, half]), builder.op(BinaryOp::And, &[lanes, low])];
        let [upper, lower] = halves.map(|half| sum(builder, half));
        let overflows = builder.op(IntPredicate::Ugt, &[upper, low]);
        let upper = builder.op(BinaryOp::Shl, &[upper, half]);
        let joined = builder.op(Intrinsic::UAddSat, &[upper, lower]);
        builder.op(Op::Select, &[overflows, most, joined])
    };
    let limited = builder.op(Intrinsic::UMin, &[exact, most]);
    builder.resize(limited, element, false)
}

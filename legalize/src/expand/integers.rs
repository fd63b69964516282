//! Operations on integers, from plain arithmetic, shifts, comparisons, minima and maxima.

use itertools::Itertools;
use vplan_ir::{BinaryOp, Builder, CastOp, IntPredicate, Intrinsic, Op, Scalar, Type, Value, low_bits};

use super::{int, with_constant};

/// One on integers of 8, 16, 32 or 64 bits.
pub(super) fn operation(ir: &mut Builder<'_>, op: Op, operands: &[Value], ty: Type) -> Option<Value> {
    use Intrinsic::*;
    Some(match (op, operands) {
        (Op::Binary(BinaryOp::Mul), &[a, b]) if ty.element() == Scalar::I8 && ty.lanes().is_multiple_of(2) => {
            multiply_bytes(ir, a, b)
        }
        (Op::Intrinsic(BSwap), &[vector]) if ty.is_vector() => swap_bytes(ir, vector),
        (Op::Intrinsic(UAddSat), &[a, b]) => {
            let room = ir.not(a);
            let added = ir.op(UMin, &[b, room]);
            ir.op(BinaryOp::Add, &[a, added])
        }
        (Op::Intrinsic(USubSat), &[a, b]) => {
            let enough = ir.op(UMax, &[a, b]);
            ir.op(BinaryOp::Sub, &[enough, b])
        }
        (Op::Intrinsic(SAddSat), &[a, b]) => saturate_signed(ir, BinaryOp::Add, a, b),
        (Op::Intrinsic(SSubSat), &[a, b]) => saturate_signed(ir, BinaryOp::Sub, a, b),
        (Op::Intrinsic(which @ (FShl | FShr)), &[high, low, amount]) => funnel(ir, which, high, low, amount)?,
        _ => return None,
    })
}

/// An operation on integers of an odd width, done at the next width that machines have.
pub(super) fn promoted(ir: &mut Builder<'_>, op: Op, operands: &[Value], ty: Type) -> Option<Value> {
    use Intrinsic::*;
    let is_signed = match op {
        Op::ICmp(predicate) => predicate.is_signed(),
        Op::Binary(op) => matches!(op, BinaryOp::SDiv | BinaryOp::SRem | BinaryOp::AShr),
        Op::Intrinsic(SMin | SMax | Abs) => true,
        Op::Intrinsic(UMin | UMax | CtPop) => false,
        // The others depend on the width.
        _ => return None,
    };
    let wide = int(ir.ty(operands[0]).element().bits().next_power_of_two().max(8));
    let extended = operands.iter().map(|&operand| ir.resize(operand, wide, is_signed)).collect_vec();
    let result = ir.op(op, &extended);
    Some(if matches!(op, Op::ICmp(_)) { result } else { ir.cast(CastOp::Trunc, result, ty.element()) })
}

/// The low byte of a product of 16-bit words depends on their low bytes alone.
fn multiply_bytes(ir: &mut Builder<'_>, a: Value, b: Value) -> Value {
    let ty = ir.ty(a);
    let [a, b] = [a, b].map(|bytes| {
        // A poison byte would spread to its neighbour in the word.
        let frozen = ir.op(Op::Freeze, &[bytes]);
        ir.bitcast(frozen, Type::vector(Scalar::I16, ty.lanes() / 2))
    });
    let product = ir.op(BinaryOp::Mul, &[a, b]);
    let even = with_constant(ir, BinaryOp::And, product, 0x00ff);
    let odd_of_a = with_constant(ir, BinaryOp::LShr, a, 8);
    let odd_of_b = with_constant(ir, BinaryOp::And, b, 0xff00);
    let odd = ir.op(BinaryOp::Mul, &[odd_of_a, odd_of_b]);
    let both = ir.op(BinaryOp::Or, &[even, odd]);
    ir.bitcast(both, ty)
}

fn swap_bytes(ir: &mut Builder<'_>, vector: Value) -> Value {
    let ty = ir.ty(vector);
    let count = ty.bits() / 8;
    let last_in_lane = ty.element().bits() / 8 - 1;
    let bytes = ir.bitcast(vector, Type::vector(Scalar::I8, count));
    let swapped = ir.permute(bytes, (0..count).map(|byte| byte ^ last_in_lane));
    ir.bitcast(swapped, ty)
}

/// A sum is less than `a` exactly if `b` is negative, unless it has wrapped. It then stops at the limit on the side of `a`.
fn saturate_signed(ir: &mut Builder<'_>, op: BinaryOp, a: Value, b: Value) -> Value {
    let bits = ir.ty(a).element().bits();
    let wrapped = ir.op(op, &[a, b]);
    let has_fallen = ir.op(IntPredicate::Slt, &[wrapped, a]);
    let lowers = if op == BinaryOp::Add { IntPredicate::Slt } else { IntPredicate::Sgt };
    let should_fall = with_constant(ir, lowers, b, 0);
    let overflows = ir.op(BinaryOp::Xor, &[has_fallen, should_fall]);
    let signs = with_constant(ir, BinaryOp::AShr, a, (bits - 1).into());
    let limit = with_constant(ir, BinaryOp::Xor, signs, low_bits(bits - 1));
    ir.op(Op::Select, &[overflows, limit, wrapped])
}

/// One half moves by the amount. The other moves by the width less the amount, in two steps since that may be the whole width.
/// `None` if lanes have amounts of their own.
fn funnel(ir: &mut Builder<'_>, which: Intrinsic, high: Value, low: Value, amount: Value) -> Option<Value> {
    let ty = ir.ty(amount);
    let greatest = u64::from(ty.element().bits() - 1);
    let [near, far] = match ir.function.constant_bits(amount) {
        Some(bits) => [bits, !bits].map(|bits| ir.function.splat_bits(ty, bits & greatest)),
        None => {
            let scalar = if ty.is_vector() { ir.function.splat_source(amount)? } else { amount };
            [scalar, ir.not(scalar)].map(|bits| {
                let masked = with_constant(ir, BinaryOp::And, bits, greatest);
                if ty.is_vector() { ir.splat(masked, ty.lanes()) } else { masked }
            })
        }
    };
    let halves = if which == Intrinsic::FShl {
        let low = with_constant(ir, BinaryOp::LShr, low, 1);
        [ir.op(BinaryOp::Shl, &[high, near]), ir.op(BinaryOp::LShr, &[low, far])]
    } else {
        let high = with_constant(ir, BinaryOp::Shl, high, 1);
        [ir.op(BinaryOp::Shl, &[high, far]), ir.op(BinaryOp::LShr, &[low, near])]
    };
    Some(ir.op(BinaryOp::Or, &halves))
}

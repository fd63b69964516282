//! Operations on `f32` and `f64`, from arithmetic, operations on their bits, and the comparisons `oeq`, `olt` and `ole`.

use vplan_ir::{BinaryOp, Builder, CastOp, FloatPredicate, Intrinsic, Op, Type, Value, low_bits};

use crate::expand::{int, with_constant};

pub(super) fn operation(ir: &mut Builder<'_>, op: Op, operands: &[Value], ty: Type) -> Option<Value> {
    use Intrinsic::*;
    let first = operands[0];
    let sign_bit = 1 << (ir.ty(first).element().bits() - 1);
    Some(match op {
        Op::FCmp(predicate) => comparison(ir, predicate, first, operands[1])?,
        Op::FNeg => on_bits(ir, BinaryOp::Xor, first, sign_bit),
        Op::Intrinsic(FAbs) => on_bits(ir, BinaryOp::And, first, !sign_bit),
        Op::Intrinsic(RoundEven) => round_to_even(ir, first)?,
        Op::Intrinsic(Floor) => floor(ir, first),
        Op::Intrinsic(Ceil) => {
            let negated = ir.op(Op::FNeg, &[first]);
            let rounded = ir.op(Floor, &[negated]);
            ir.op(Op::FNeg, &[rounded])
        }
        Op::Intrinsic(Trunc) => {
            let size = ir.op(FAbs, &[first]);
            let rounded = ir.op(Floor, &[size]);
            ir.op(CopySign, &[rounded, first])
        }
        Op::Intrinsic(Minimum) => extreme(ir, FloatPredicate::Olt, BinaryOp::Or, first, operands[1]),
        Op::Intrinsic(Maximum) => extreme(ir, FloatPredicate::Ogt, BinaryOp::And, first, operands[1]),
        Op::Intrinsic(which @ (FpToSiSat | FpToUiSat)) if matches!(ty.element().bits(), 32 | 64) => {
            saturate(ir, first, ty, which == FpToSiSat)
        }
        _ => return None,
    })
}

fn comparison(ir: &mut Builder<'_>, predicate: FloatPredicate, left: Value, right: Value) -> Option<Value> {
    use FloatPredicate::*;
    Some(match predicate {
        Ogt | Oge => ir.op(predicate.swapped(), &[right, left]),
        Ord if left == right => ir.op(Oeq, &[left, left]),
        Ord => {
            let are_numbers = [left, right].map(|side| ir.op(Oeq, &[side, side]));
            ir.op(BinaryOp::And, &are_numbers)
        }
        Une | Uno => {
            let fails = ir.op(if predicate == Une { Oeq } else { Ord }, &[left, right]);
            ir.not(fails)
        }
        _ => return None,
    })
}

fn bits_of(ir: &mut Builder<'_>, float: Value) -> Value {
    ir.cast(CastOp::Bitcast, float, int(ir.ty(float).element().bits()))
}

fn on_bits(ir: &mut Builder<'_>, op: BinaryOp, float: Value, constant: u64) -> Value {
    let bits = bits_of(ir, float);
    let changed = with_constant(ir, op, bits, constant);
    ir.bitcast(changed, ir.ty(float))
}

/// From some power of two on, the last place is 1. So larger numbers are whole, and adding that power rounds a smaller one.
fn round_to_even(ir: &mut Builder<'_>, value: Value) -> Option<Value> {
    let ty = ir.ty(value);
    let power = ir.float(ty, (1_u64 << ty.element().float_format()?.fraction_bits) as f64);
    let size = ir.op(Intrinsic::FAbs, &[value]);
    let raised = ir.op(BinaryOp::FAdd, &[size, power]);
    let rounded = ir.op(BinaryOp::FSub, &[raised, power]);
    let signed = ir.op(Intrinsic::CopySign, &[rounded, value]);
    let is_small = ir.op(FloatPredicate::Olt, &[size, power]);
    Some(ir.op(Op::Select, &[is_small, signed, value]))
}

fn floor(ir: &mut Builder<'_>, value: Value) -> Value {
    let nearest = ir.op(Intrinsic::RoundEven, &[value]);
    let one = ir.float(ir.ty(value), 1.0);
    let below = ir.op(BinaryOp::FSub, &[nearest, one]);
    let has_risen = ir.op(FloatPredicate::Olt, &[value, nearest]);
    ir.op(Op::Select, &[has_risen, below, nearest])
}

/// Equal numbers differ at most in the sign of a zero, which `tie` chooses. With a NaN, their sum is one too.
fn extreme(ir: &mut Builder<'_>, beats: FloatPredicate, tie: BinaryOp, first: Value, second: Value) -> Value {
    let bits = [first, second].map(|side| bits_of(ir, side));
    let merged = ir.op(tie, &bits);
    let merged = ir.bitcast(merged, ir.ty(first));
    let sum = ir.op(BinaryOp::FAdd, &[first, second]);
    let cases = [(FloatPredicate::Oeq, merged), (beats, first), (beats.swapped(), second)];
    cases.into_iter().fold(sum, |otherwise, (predicate, result)| {
        let holds = ir.op(predicate, &[first, second]);
        ir.op(Op::Select, &[holds, result, otherwise])
    })
}

/// Only a number in range is converted, and zero stands in for any other. Both ends of the range are exact as floats.
fn saturate(ir: &mut Builder<'_>, float: Value, ty: Type, is_signed: bool) -> Value {
    let floats = ir.ty(float);
    let digits = ty.element().bits() - u32::from(is_signed);
    let end = 2_f64.powi(digits as i32);
    let [start, end, zero] = [if is_signed { -end } else { 0.0 }, end, 0.0].map(|number| ir.float(floats, number));
    let is_from_start = ir.op(FloatPredicate::Ole, &[start, float]);
    let is_before_end = ir.op(FloatPredicate::Olt, &[float, end]);
    let is_in_range = ir.op(BinaryOp::And, &[is_from_start, is_before_end]);
    let safe = ir.op(Op::Select, &[is_in_range, float, zero]);
    let converted = ir.cast(if is_signed { CastOp::FpToSi } else { CastOp::FpToUi }, safe, ty.element());

    let greatest = ir.function.splat_bits(ty, low_bits(digits));
    let is_above = ir.op(FloatPredicate::Ole, &[end, float]);
    let capped = ir.op(Op::Select, &[is_above, greatest, converted]);
    if !is_signed {
        return capped;
    }
    let least = ir.function.splat_bits(ty, !low_bits(digits));
    let is_below = ir.op(FloatPredicate::Olt, &[float, start]);
    ir.op(Op::Select, &[is_below, least, capped])
}

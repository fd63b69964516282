//! Operations on floats, from arithmetic, ordered comparisons, `trunc`, `roundeven` and operations on their bits.

use vplan_ir::{BinaryOp, Builder, FloatPredicate, Intrinsic, Op, Scalar, Type, Value};

use super::{int, with_constant};

pub(super) fn operation(ir: &mut Builder<'_>, op: Op, operands: &[Value], ty: Type) -> Option<Value> {
    Some(match (op, operands) {
        (Op::FCmp(predicate), _) => comparison(ir, predicate, operands, ty)?,
        // Nothing changes the mode of rounding.
        (Op::Intrinsic(Intrinsic::Rint | Intrinsic::NearbyInt), _) => ir.op(Intrinsic::RoundEven, operands),
        (Op::Intrinsic(Intrinsic::Round), &[value]) => round(ir, value),
        (Op::Intrinsic(Intrinsic::CopySign), &[size, sign]) => copy_sign(ir, size, sign),
        (Op::Intrinsic(Intrinsic::MinNum), &[a, b]) => extreme(ir, FloatPredicate::Olt, a, b),
        (Op::Intrinsic(Intrinsic::MaxNum), &[a, b]) => extreme(ir, FloatPredicate::Ogt, a, b),
        (Op::Intrinsic(Intrinsic::FMulAdd), &[a, b, addend]) => {
            let product = ir.op(BinaryOp::FMul, &[a, b]);
            ir.op(BinaryOp::FAdd, &[product, addend])
        }
        _ => return None,
    })
}

fn comparison(ir: &mut Builder<'_>, predicate: FloatPredicate, operands: &[Value], ty: Type) -> Option<Value> {
    use FloatPredicate::*;
    let inverse = match predicate {
        True | False => return Some(ir.int(ty, (predicate == True).into())),
        One => {
            let sides = [Olt, Ogt].map(|side| ir.op(side, operands));
            return Some(ir.op(BinaryOp::Or, &sides));
        }
        Ueq => One,
        Ugt => Ole,
        Uge => Olt,
        Ult => Oge,
        Ule => Ogt,
        Oeq | Ogt | Oge | Olt | Ole | Ord | Uno | Une => return None,
    };
    let fails = ir.op(inverse, operands);
    Some(ir.not(fails))
}

/// Halves go away from zero.
fn round(ir: &mut Builder<'_>, value: Value) -> Value {
    let ty = ir.ty(value);
    // Half itself would round the number just below it up.
    let nearly_half = ir.function.splat_bits(ty, ty.element().float_bits(0.5) - 1);
    let away = ir.op(Intrinsic::CopySign, &[nearly_half, value]);
    let moved = ir.op(BinaryOp::FAdd, &[value, away]);
    ir.op(Intrinsic::Trunc, &[moved])
}

fn copy_sign(ir: &mut Builder<'_>, size: Value, sign: Value) -> Value {
    let ty = ir.ty(size);
    let word: Scalar = int(ty.element().bits());
    let sign_bit = 1 << (word.bits() - 1);
    let halves = [(size, !sign_bit), (sign, sign_bit)].map(|(float, kept)| {
        let bits = ir.bitcast(float, ty.with_element(word));
        with_constant(ir, BinaryOp::And, bits, kept)
    });
    let bits = ir.op(BinaryOp::Or, &halves);
    ir.bitcast(bits, ty)
}

/// The second, if it beats the first or the first is a NaN.
fn extreme(ir: &mut Builder<'_>, beats: FloatPredicate, first: Value, second: Value) -> Value {
    let is_beaten = ir.op(beats, &[second, first]);
    let is_nan = ir.op(FloatPredicate::Uno, &[first, first]);
    let takes_second = ir.op(BinaryOp::Or, &[is_beaten, is_nan]);
    ir.op(Op::Select, &[takes_second, second, first])
}

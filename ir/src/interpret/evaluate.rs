//! What each pure operation gives for one lane.

use super::{Lane, Trap, float, integer};
use crate::{BinaryOp, CastOp, Flags, Op, ReduceOp, Scalar, low_bits};

/// What poison becomes when it is frozen. It is not zero, so that code which counts on zero shows up.
const FROZEN: u64 = 0x5a5a_5a5a_5a5a_5a5b;

/// Computes one lane of `op`. `operand` is the type of the last operand, and `result` that of the result.
///
/// Where several results are allowed it gives the strictest: `fmuladd` rounds twice, and fast-math flags only add
/// poison. A NaN may have any payload.
///
/// # Panics
///
/// May panic on operands that the [verifier](crate::verify) would reject.
#[inline]
pub fn evaluate(op: Op, flags: Flags, operand: Scalar, result: Scalar, operands: &[Lane]) -> Result<Lane, Trap> {
    match op {
        Op::Select => {
            let chosen = operands[0].and_then(|condition| operands[if condition != 0 { 1 } else { 2 }]);
            return Ok(chosen.filter(|&bits| float::is_allowed(flags, result, bits)));
        }
        Op::Freeze => return Ok(operands[0].or(Some(FROZEN & low_bits(result.bits())))),
        Op::Binary(op) if op.is_division() => check_division(op, operand.bits(), operands[0], operands[1])?,
        _ => {}
    }
    Ok(evaluate_strict(op, flags, operand, result, operands))
}

fn check_division(op: BinaryOp, bits: u32, dividend: Lane, divisor: Lane) -> Result<(), Trap> {
    let is_signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
    let may_be_least = dividend.is_none_or(|dividend| dividend == 1 << (bits - 1));
    match divisor {
        None | Some(0) => Err(Trap::BadDivisor),
        Some(divisor) if is_signed && divisor == low_bits(bits) && may_be_least => Err(Trap::DivisionOverflow),
        Some(_) => Ok(()),
    }
}

/// An operation that gives poison if any operand is poison.
#[inline]
fn evaluate_strict(op: Op, flags: Flags, operand: Scalar, result: Scalar, operands: &[Lane]) -> Lane {
    let mut words = [0; 3];
    for (word, &lane) in words.iter_mut().zip(operands) {
        *word = lane.filter(|&bits| float::is_allowed(flags, operand, bits))?;
    }
    let [a, b, _] = words;
    let word = match op {
        Op::Binary(op) if op.is_float() => float::binary(op, operand, a, b),
        Op::Binary(op) => integer::binary(op, flags, operand.bits(), a, b)?,
        Op::Cast(op) => cast(op, flags, operand, result, a)?,
        Op::ICmp(predicate) => integer::compare(predicate, flags, operand.bits(), a, b)?.into(),
        Op::FCmp(predicate) => float::compare(predicate, operand, a, b).into(),
        Op::FNeg => a ^ float::sign_bit(operand),
        Op::Intrinsic(intrinsic) if intrinsic.takes_floats() => float::intrinsic(intrinsic, operand, result, words),
        Op::Intrinsic(intrinsic) => integer::intrinsic(intrinsic, flags, operand.bits(), words)?,
        Op::Select | Op::Freeze => unreachable!("{op} may ignore poison"),
    };
    Some(word & low_bits(result.bits())).filter(|&bits| float::is_allowed(flags, result, bits))
}

/// The result may have bits set above its width.
fn cast(op: CastOp, flags: Flags, from: Scalar, to: Scalar, word: u64) -> Lane {
    let signed = || crate::sign_extend(word, from.bits());
    if matches!(op, CastOp::ZExt | CastOp::UiToFp) && flags.contains(Flags::NNEG) && signed() < 0 {
        return None;
    }
    match op {
        CastOp::Trunc => integer::wrap(flags, to.bits(), word.into(), signed().into()),
        CastOp::ZExt | CastOp::PtrToInt | CastOp::IntToPtr | CastOp::Bitcast => Some(word),
        CastOp::SExt => Some(signed() as u64),
        CastOp::FpTrunc | CastOp::FpExt => Some(to.float_bits(from.float_value(word))),
        CastOp::FpToUi | CastOp::FpToSi => {
            let number = from.float_value(word);
            let clamped = float::saturate(number, to.bits(), op == CastOp::FpToSi);
            (!number.is_nan() && clamped == number as i128).then_some(clamped as u64)
        }
        CastOp::UiToFp => Some(float::from_integer(word.into(), to)),
        CastOp::SiToFp => Some(float::from_integer(signed().into(), to)),
    }
}

impl ReduceOp {
    /// The bits that leave every value of type `ty` as it is, when combined with it.
    ///
    /// For [`Self::FMin`] and [`Self::FMax`] that is a NaN, and for [`Self::FMinimum`] and [`Self::FMaximum`] an
    /// infinity, which [`Flags::NNAN`] and [`Flags::NINF`] turn into poison. These four are
    /// [idempotent](Self::is_idempotent), so a reduction's start value can serve instead.
    pub fn identity(self, ty: Scalar) -> u64 {
        let ones = low_bits(ty.bits());
        match self {
            Self::Add | Self::Or | Self::Xor | Self::UMax => 0,
            Self::Mul => 1,
            Self::And | Self::UMin => ones,
            Self::SMin => ones >> 1,
            Self::SMax => ones ^ (ones >> 1),
            Self::FAdd => ty.float_bits(-0.0),
            Self::FMul => ty.float_bits(1.0),
            Self::FMin | Self::FMax => ty.float_format().map_or(0, |format| format.infinity() | format.quiet_bit()),
            Self::FMinimum => ty.float_bits(f64::INFINITY),
            Self::FMaximum => ty.float_bits(f64::NEG_INFINITY),
        }
    }
}

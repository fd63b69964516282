//! Floating-point operations on words that are not poison.
//!
//! A narrower float is computed as an `f64` and rounded again. That is exact for the basic operations and the square root,
//! since `f64` has more than twice the digits, but not for a fused multiply-add or a conversion from an integer.

use std::cmp::{self, Ordering};

use crate::{BinaryOp, Flags, FloatPredicate, Intrinsic, Scalar, low_bits};

/// Whether the flags let an operand or a result have these bits.
#[inline]
pub(super) fn is_allowed(flags: Flags, ty: Scalar, bits: u64) -> bool {
    if !flags.intersects(Flags::NNAN.union(Flags::NINF)) || !ty.is_float() {
        return true;
    }
    let number = ty.float_value(bits);
    !(flags.contains(Flags::NNAN) && number.is_nan() || flags.contains(Flags::NINF) && number.is_infinite())
}

pub(super) fn sign_bit(ty: Scalar) -> u64 {
    1 << (ty.bits() - 1)
}

/// Rounds towards zero, and then to the nearest integer of `bits` bits. A NaN gives zero.
pub(super) fn saturate(number: f64, bits: u32, signed: bool) -> i128 {
    let greatest = i128::from(low_bits(bits - u32::from(signed)));
    (number as i128).clamp(if signed { !greatest } else { 0 }, greatest)
}

pub(super) fn from_integer(number: i128, ty: Scalar) -> u64 {
    let nearest = number as f64;
    if ty == Scalar::F64 { nearest.to_bits() } else { ty.float_bits(to_odd(nearest, number.cmp(&(nearest as i128)))) }
}

/// Of the two `f64` around an exact result, the one whose last bit is set. It is no tie for a narrower type, so rounding
/// it again is as rounding just once. `side` compares the exact result with the `nearest`.
fn to_odd(nearest: f64, side: Ordering) -> f64 {
    match side {
        Ordering::Less if nearest.to_bits() & 1 == 0 => nearest.next_down(),
        Ordering::Greater if nearest.to_bits() & 1 == 0 => nearest.next_up(),
        _ => nearest,
    }
}

/// A fused multiply-add of 16-bit floats, rounded [to odd](to_odd). Their product is exact.
fn fused_halves(x: f64, y: f64, addend: f64) -> f64 {
    let product = x * y;
    let sum = product + addend;
    // Knuth's two-sum. The error is a NaN if the sum is not finite.
    let addend_taken = sum - product;
    let error = (product - (sum - addend_taken)) + (addend - addend_taken);
    to_odd(sum, error.partial_cmp(&0.0).unwrap_or(Ordering::Equal))
}

pub(super) fn binary(op: BinaryOp, ty: Scalar, a: u64, b: u64) -> u64 {
    let x = ty.float_value(a);
    let y = ty.float_value(b);
    ty.float_bits(match op {
        BinaryOp::FAdd => x + y,
        BinaryOp::FSub => x - y,
        BinaryOp::FMul => x * y,
        BinaryOp::FDiv => x / y,
        BinaryOp::FRem => x % y,
        _ => unreachable!("{op} takes integers"),
    })
}

pub(super) fn compare(predicate: FloatPredicate, ty: Scalar, a: u64, b: u64) -> bool {
    use FloatPredicate::*;
    match ty.float_value(a).partial_cmp(&ty.float_value(b)) {
        None => matches!(predicate, Uno | Ueq | Ugt | Uge | Ult | Ule | Une | True),
        Some(Ordering::Less) => matches!(predicate, Olt | Ole | One | Ord | Ult | Ule | Une | True),
        Some(Ordering::Equal) => matches!(predicate, Oeq | Oge | Ole | Ord | Ueq | Uge | Ule | True),
        Some(Ordering::Greater) => matches!(predicate, Ogt | Oge | One | Ord | Ugt | Uge | Une | True),
    }
}

pub(super) fn intrinsic(intrinsic: Intrinsic, ty: Scalar, result: Scalar, words @ [a, b, c]: [u64; 3]) -> u64 {
    let [x, y, z] = words.map(|word| ty.float_value(word));
    ty.float_bits(match intrinsic {
        Intrinsic::FAbs => return a & !sign_bit(ty),
        Intrinsic::CopySign => return a & !sign_bit(ty) | b & sign_bit(ty),
        Intrinsic::FMulAdd => return binary(BinaryOp::FAdd, ty, binary(BinaryOp::FMul, ty, a, b), c),
        Intrinsic::FpToSiSat => return saturate(x, result.bits(), true) as u64,
        Intrinsic::FpToUiSat => return saturate(x, result.bits(), false) as u64,
        Intrinsic::Sqrt => x.sqrt(),
        Intrinsic::Floor => x.floor(),
        Intrinsic::Ceil => x.ceil(),
        Intrinsic::Trunc => x.trunc(),
        Intrinsic::Round => x.round(),
        Intrinsic::RoundEven | Intrinsic::Rint | Intrinsic::NearbyInt => x.round_ties_even(),
        Intrinsic::MinNum | Intrinsic::MaxNum if x.is_nan() => y,
        Intrinsic::MinNum | Intrinsic::MaxNum if y.is_nan() => x,
        Intrinsic::Minimum | Intrinsic::Maximum if x.is_nan() || y.is_nan() => f64::NAN,
        Intrinsic::MinNum | Intrinsic::Minimum => cmp::min_by(x, y, f64::total_cmp),
        Intrinsic::MaxNum | Intrinsic::Maximum => cmp::max_by(x, y, f64::total_cmp),
        Intrinsic::Fma if ty == Scalar::F32 => (x as f32).mul_add(y as f32, z as f32).into(),
        Intrinsic::Fma if ty.is_half() => fused_halves(x, y, z),
        Intrinsic::Fma => x.mul_add(y, z),
        _ => unreachable!("{intrinsic} takes integers"),
    })
}

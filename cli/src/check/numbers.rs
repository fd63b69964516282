//! The numbers in an input.

use fastrand::Rng;
use vplan_ir::{Scalar, low_bits};

/// What the elements of an array are like.
#[derive(Clone, Copy)]
pub enum Style {
    /// Indices, and floats whose sums are exact.
    Small,
    /// The same, with either sign.
    Signed,
    /// Almost all 1 or -1, so that products are exact too.
    Units,
    /// Anything.
    Wide,
    /// Small, among the ends of the range, zeros, infinities and NaNs.
    Extreme,
}

impl Style {
    /// Any style, and most often one that few functions trap on.
    pub fn choose(random: &mut Rng) -> Self {
        [Self::Small, Self::Small, Self::Signed, Self::Signed, Self::Units, Self::Wide, Self::Extreme]
            [random.usize(..7)]
    }

    /// The bits of one element.
    pub fn element(self, ty: Scalar, random: &mut Rng) -> u64 {
        let sign = if random.bool() { 1 } else { -1 };
        let whole = |number: i64| if ty.is_float() { ty.float_bits(number as f64) } else { number as u64 };
        let bits = match self {
            Self::Small if ty.is_float() => whole(random.i64(1..9)),
            Self::Small => random.u64(..16),
            Self::Signed => whole(sign * random.i64(1..9)),
            Self::Units => whole(if random.u8(..32) == 0 { 2 } else { sign }),
            Self::Wide if ty.is_float() => ty.float_bits((random.f64() - 0.5) * 2f64.powi(random.i32(-4..12))),
            Self::Wide => random.u64(..),
            Self::Extreme if random.u8(..4) > 0 => whole(sign * random.i64(1..9)),
            Self::Extreme if ty.is_float() => {
                ty.float_bits([0.0, f64::INFINITY, f64::NAN, 3e38, 1e-40][random.usize(..5)] * sign as f64)
            }
            Self::Extreme => [0, u64::MAX, low_bits(ty.bits() - 1), !low_bits(ty.bits() - 1)][random.usize(..4)],
        };
        bits & low_bits(ty.bits())
    }

    /// The bits of an argument or of a single field. An integer is often `length`, so that lengths agree.
    pub fn single(self, ty: Scalar, length: u64, random: &mut Rng) -> u64 {
        let bits = match random.u8(..16) {
            _ if ty.is_float() || ty.bits() < 16 => self.element(ty, random),
            0..9 => length,
            9..11 => random.u64(..=length),
            11..13 => random.u64(..9),
            13..15 => 1,
            _ => self.element(ty, random),
        };
        bits & low_bits(ty.bits())
    }
}

/// Whether bits lie in a range of [`ValueAttrs`](vplan_ir::ValueAttrs).
pub fn is_within(bits: u64, ty: Scalar, (start, end): (u64, u64)) -> bool {
    bits.wrapping_sub(start) & low_bits(ty.bits()) < end.wrapping_sub(start) & low_bits(ty.bits())
}

/// The bits as they are or, if they lie outside the range, others in it.
pub fn confine(bits: u64, ty: Scalar, range: Option<(u64, u64)>) -> u64 {
    let Some((start, end)) = range.filter(|&range| !is_within(bits, ty, range)) else { return bits };
    let size = end.wrapping_sub(start) & low_bits(ty.bits());
    start.wrapping_add(bits % size.max(1)) & low_bits(ty.bits())
}

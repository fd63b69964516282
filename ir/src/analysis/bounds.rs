//! What is known about one integer: some of its bits, and a range in each signedness.

use crate::{IntPredicate, low_bits, sign_extend};

/// Facts about an integer, which hold whenever it is not poison. The three views keep each other tight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    bits: u32,
    zeros: u64,
    ones: u64,
    unsigned: (u64, u64),
    signed: (i64, i64),
}

/// The least and the greatest number of `bits` bits.
pub(super) fn limits(bits: u32, signed: bool) -> (i128, i128) {
    if signed { (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
}

impl Bounds {
    /// Any integer of `bits` bits, which is 1 to 64.
    pub fn full(bits: u32) -> Self {
        let (low, high) = limits(bits, true);
        Self { bits, zeros: 0, ones: 0, unsigned: (0, low_bits(bits)), signed: (low as i64, high as i64) }
    }

    /// Exactly `value`.
    pub fn exactly(bits: u32, value: u64) -> Self {
        Self::from_known_bits(bits, !value, value)
    }

    /// Any integer that has the bits `zeros` off and the bits `ones` on.
    pub fn from_known_bits(bits: u32, zeros: u64, ones: u64) -> Self {
        Self { zeros: zeros & low_bits(bits), ones: ones & low_bits(bits), ..Self::full(bits) }.tightened()
    }

    /// What the numbers from `low` to `high` become when they wrap to `bits` bits.
    pub fn wrapping(bits: u32, low: i128, high: i128) -> Self {
        let mut bounds = Self::full(bits);
        if high.checked_sub(low).is_some_and(|span| (0..1 << bits).contains(&span)) {
            let low = low as u64 & low_bits(bits);
            let high = high as u64 & low_bits(bits);
            if low <= high {
                bounds.unsigned = (low, high);
            }
            if sign_extend(low, bits) <= sign_extend(high, bits) {
                bounds.signed = (sign_extend(low, bits), sign_extend(high, bits));
            }
        }
        bounds.tightened()
    }

    /// Those of the numbers from `low` to `high` that `bits` bits can hold.
    pub fn clamped(bits: u32, signed: bool, low: i128, high: i128) -> Self {
        let (least, most) = limits(bits, signed);
        Self::wrapping(bits, low.clamp(least, most), high.clamp(least, most))
    }

    fn tightened(mut self) -> Self {
        let bits = self.bits;
        let all = low_bits(self.bits);
        self.unsigned = (self.unsigned.0.max(self.ones), self.unsigned.1.min(!self.zeros & all));
        if (self.signed.0 < 0) == (self.signed.1 < 0) {
            let low = self.signed.0 as u64 & all;
            let high = self.signed.1 as u64 & all;
            self.unsigned = (self.unsigned.0.max(low), self.unsigned.1.min(high));
        }
        let low = sign_extend(self.unsigned.0, bits);
        let high = sign_extend(self.unsigned.1, bits);
        if (low < 0) == (high < 0) {
            self.signed = (self.signed.0.max(low), self.signed.1.min(high));
        }
        let shared = all & !low_bits(64 - (self.unsigned.0 ^ self.unsigned.1).leading_zeros());
        self.zeros |= shared & !self.unsigned.0;
        self.ones |= shared & self.unsigned.0;
        // Facts that contradict each other describe poison, of which anything may be said.
        let is_empty =
            self.zeros & self.ones != 0 || self.unsigned.0 > self.unsigned.1 || self.signed.0 > self.signed.1;
        if is_empty { Self::full(bits) } else { self }
    }

    /// What follows from both.
    pub fn intersect(self, other: Self) -> Self {
        Self {
            bits: self.bits,
            zeros: self.zeros | other.zeros,
            ones: self.ones | other.ones,
            unsigned: (self.unsigned.0.max(other.unsigned.0), self.unsigned.1.min(other.unsigned.1)),
            signed: (self.signed.0.max(other.signed.0), self.signed.1.min(other.signed.1)),
        }
        .tightened()
    }

    /// What holds for an integer that is one or the other.
    pub fn union(self, other: Self) -> Self {
        Self {
            bits: self.bits,
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            unsigned: (self.unsigned.0.min(other.unsigned.0), self.unsigned.1.max(other.unsigned.1)),
            signed: (self.signed.0.min(other.signed.0), self.signed.1.max(other.signed.1)),
        }
    }

    /// The width of the integer.
    pub fn bits(self) -> u32 {
        self.bits
    }

    /// The bits that are known to be off, and those known to be on.
    pub fn known_bits(self) -> (u64, u64) {
        (self.zeros, self.ones)
    }

    /// The least and the greatest value.
    pub fn range(self, signed: bool) -> (i128, i128) {
        if signed {
            (self.signed.0.into(), self.signed.1.into())
        } else {
            (self.unsigned.0.into(), self.unsigned.1.into())
        }
    }

    /// The value, if only one is possible.
    pub fn constant(self) -> Option<u64> {
        (self.unsigned.0 == self.unsigned.1).then_some(self.unsigned.0)
    }

    /// Whether `value` is possible.
    pub fn contains(self, value: u64) -> bool {
        value & self.zeros == 0
            && !value & self.ones == 0
            && (self.unsigned.0..=self.unsigned.1).contains(&value)
            && (self.signed.0..=self.signed.1).contains(&sign_extend(value, self.bits))
    }

    /// How many of the lowest bits are known to be off.
    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// Whether the sign bit is known to be off.
    pub fn is_non_negative(self) -> bool {
        self.signed.0 >= 0
    }

    /// The fewest bits from which an extension of this signedness gives the integer back.
    pub fn needed_bits(self, signed: bool) -> u32 {
        let magnitude = |number: i64| 65 - (number ^ (number >> 63)).leading_zeros();
        if signed {
            magnitude(self.signed.0).max(magnitude(self.signed.1))
        } else {
            64 - self.unsigned.1.leading_zeros()
        }
    }

    /// Whether the comparison is known to hold.
    pub fn always(self, predicate: IntPredicate, right: Self) -> bool {
        use IntPredicate::*;
        let signed = predicate.is_signed();
        match predicate {
            Eq => self.constant().is_some() && self.constant() == right.constant(),
            Ne => {
                (self.zeros & right.ones) | (self.ones & right.zeros) != 0
                    || [Ult, Ugt, Slt, Sgt].into_iter().any(|order| self.always(order, right))
            }
            Ult | Slt => self.range(signed).1 < right.range(signed).0,
            Ule | Sle => self.range(signed).1 <= right.range(signed).0,
            Ugt | Sgt | Uge | Sge => right.always(predicate.swapped(), self),
        }
    }

    /// These bounds, given that the comparison holds.
    pub fn given(self, predicate: IntPredicate, right: Self) -> Self {
        use IntPredicate::*;
        let signed = predicate.is_signed();
        let (least, most) = self.range(signed);
        let (low, high) = right.range(signed);
        let (least, most) = match predicate {
            Eq => return self.intersect(right),
            Ne if low == high => (least + i128::from(least == low), most - i128::from(most == low)),
            Ne => return self,
            Ult | Slt => (least, high - 1),
            Ule | Sle => (least, high),
            Ugt | Sgt => (low + 1, most),
            Uge | Sge => (low, most),
        };
        self.intersect(Self::clamped(self.bits, signed, least, most))
    }
}

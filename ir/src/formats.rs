//! The binary formats of floats, and the encoding of those that Rust has no type for.

use crate::low_bits;

/// The layout of a floating-point type: a sign bit, then the exponent, then the fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FloatFormat {
    /// The width of the exponent.
    pub exponent_bits: u32,
    /// The width of the fraction, without the implied leading 1.
    pub fraction_bits: u32,
}

impl FloatFormat {
    pub(crate) const F16: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    pub(crate) const BF16: Self = Self { exponent_bits: 8, fraction_bits: 7 };
    pub(crate) const F32: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    pub(crate) const F64: Self = Self { exponent_bits: 11, fraction_bits: 52 };

    /// What the exponent of 1.0 is stored as. It is also the greatest exponent of a finite number.
    pub fn bias(self) -> i32 {
        low_bits(self.exponent_bits - 1) as i32
    }

    /// The bits of positive infinity, which are also the mask of the exponent.
    pub fn infinity(self) -> u64 {
        low_bits(self.exponent_bits) << self.fraction_bits
    }

    /// The bit that makes a NaN quiet.
    pub fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits - 1)
    }

    /// The bit that makes a number negative.
    pub fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The nearest number in a format narrower than `f64`, with ties to even. A NaN loses its payload.
    pub(crate) fn encode(self, number: f64) -> u64 {
        let sign = if number.is_sign_negative() { self.sign_bit() } else { 0 };
        if number.is_nan() {
            return sign | self.infinity() | self.quiet_bit();
        }
        // This limit is encoded as infinity.
        let magnitude = number.abs().min(power_of_two(self.bias() + 1));
        let own_exponent = (magnitude.to_bits() >> Self::F64.fraction_bits) as i32 - Self::F64.bias();
        let exponent = own_exponent.max(1 - self.bias());
        let digits = (magnitude * power_of_two(self.fraction_bits as i32 - exponent)).round_ties_even() as u64;
        // The leading digit of a normal number adds 1 to the exponent, as does a carry from rounding.
        sign | ((((exponent + self.bias() - 1) as u64) << self.fraction_bits) + digits)
    }

    /// The number that `bits` stand for in a format narrower than `f64`.
    pub(crate) fn decode(self, bits: u64) -> f64 {
        let fraction = bits & low_bits(self.fraction_bits);
        let stored_exponent = ((bits & self.infinity()) >> self.fraction_bits) as i32;
        let magnitude = if bits & self.infinity() == self.infinity() {
            if fraction == 0 { f64::INFINITY } else { f64::NAN }
        } else {
            let digits = fraction | u64::from(stored_exponent > 0) << self.fraction_bits;
            digits as f64 * power_of_two(stored_exponent.max(1) - self.bias() - self.fraction_bits as i32)
        };
        magnitude.copysign(if bits & self.sign_bit() == 0 { 1.0 } else { -1.0 })
    }
}

/// Exactly, which `powi` does not promise.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + FloatFormat::F64.bias()) as u64) << FloatFormat::F64.fraction_bits)
}

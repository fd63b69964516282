//! Bounds how much the order of its operations can change a sum or a product.
//!
//! Each bound holds for every order, so it needs to know nothing of the vector code. Where no order rounds at all, the
//! bound is zero, and the result must be right to the last bit.

use vplan_ir::Scalar;

use super::spread::{Operand, Unbounded};

/// What the bounds need to know of a float type.
struct Format {
    /// The distance from 1 to the next number, which is twice the relative error of one rounding.
    epsilon: f64,
    least_normal: f64,
    greatest: f64,
}

impl Format {
    fn of(ty: Scalar) -> Self {
        let layout = ty.float_format().expect("only floats are reassociated");
        Self {
            epsilon: ty.float_value(ty.float_bits(1.0) + 1) - 1.0,
            least_normal: ty.float_value(1 << layout.fraction_bits),
            greatest: ty.float_value(layout.infinity() - 1),
        }
    }

    /// Every whole number below this is exact.
    fn exact_limit(&self) -> f64 {
        2.0 / self.epsilon
    }

    /// Whether a number is far enough from overflow that rounding cannot take it there. A NaN is not.
    fn holds(&self, magnitude: f64) -> bool {
        magnitude < self.greatest / 2.0
    }

    /// How far apart two orders of so many roundings can end, relative to the greatest number on the way.
    ///
    /// To the first order, each is within `count * epsilon / 2` of the true result (Higham, "Accuracy and Stability of
    /// Numerical Algorithms"). Twice their sum covers the higher orders, as long as it is small.
    fn error(&self, count: f64) -> Result<f64, Unbounded> {
        let error = 2.0 * count * self.epsilon;
        if error < 0.125 { Ok(error) } else { Err(Unbounded) }
    }
}

/// The greatest power of two that a finite number is a multiple of. Infinite for zero.
fn quantum(number: f64) -> f64 {
    if number == 0.0 {
        return f64::INFINITY;
    }
    let digits = number.to_bits() | 1 << 52;
    let magnitude = number.abs();
    match digits.trailing_zeros() {
        52 => magnitude,
        lowest => magnitude - f64::from_bits(magnitude.to_bits() ^ 1 << lowest),
    }
}

/// The terms of a sum that may be added in any order.
#[derive(Clone, Copy)]
pub struct Sum {
    terms: f64,
    /// The sum of their magnitudes, which no partial sum exceeds.
    magnitude: f64,
    /// What they are all multiples of, and so is each partial sum.
    quantum: f64,
    /// The sum of their slacks.
    slack: f64,
}

impl Sum {
    pub fn of(term: Operand, ty: Scalar) -> Self {
        let number = ty.float_value(term.bits);
        let slack = term.slack(ty);
        Self { terms: 1.0, magnitude: number.abs() + slack, quantum: quantum(number), slack }
    }

    /// The product in a multiply-add. It counts as two terms, since it may be rounded by itself.
    pub fn of_product(factors: [Operand; 2], ty: Scalar) -> Self {
        let [left, right] = factors.map(|factor| Self::of(factor, ty));
        let slack = left.magnitude * right.slack + right.magnitude * left.slack;
        Self { terms: 2.0, magnitude: left.magnitude * right.magnitude, quantum: left.quantum * right.quantum, slack }
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            terms: self.terms + other.terms,
            magnitude: self.magnitude + other.magnitude,
            quantum: self.quantum.min(other.quantum),
            slack: self.slack + other.slack,
        }
    }

    /// How far the result of one order can be from that of another.
    pub fn radius(self, ty: Scalar) -> Result<f64, Unbounded> {
        let format = Format::of(ty);
        if !format.holds(self.magnitude) {
            return Err(Unbounded);
        }
        let never_rounds = self.quantum >= format.least_normal && self.magnitude / self.quantum < format.exact_limit();
        if self.slack == 0.0 && (never_rounds || self.terms <= 2.0) {
            return Ok(0.0);
        }
        // A product that underflows is rounded as if it were the least normal number.
        Ok(self.slack + format.error(self.terms)? * self.magnitude.max(format.least_normal))
    }
}

/// The factors of a product that may be multiplied in any order.
#[derive(Clone, Copy)]
pub struct Product {
    factors: f64,
    /// The product of their magnitudes, as they are and with their slacks.
    magnitude: f64,
    outer_magnitude: f64,
    /// The greatest that a partial product can be, and the least but zero. One lane may get just the large factors.
    greatest: f64,
    least: f64,
    /// The product of their odd parts, which has the digits of the longest partial product.
    odd_part: f64,
    has_slack: bool,
}

impl Product {
    pub fn of(factor: Operand, ty: Scalar) -> Self {
        let magnitude = ty.float_value(factor.bits).abs();
        let slack = factor.slack(ty);
        let outer_magnitude = magnitude + slack;
        let is_zero = outer_magnitude == 0.0;
        Self {
            factors: 1.0,
            magnitude,
            outer_magnitude,
            greatest: if outer_magnitude < 1.0 { 1.0 } else { outer_magnitude },
            least: if is_zero { 1.0 } else { (magnitude - slack).clamp(0.0, 1.0) },
            odd_part: (magnitude / quantum(magnitude)).max(1.0),
            has_slack: slack > 0.0,
        }
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            factors: self.factors + other.factors,
            magnitude: self.magnitude * other.magnitude,
            outer_magnitude: self.outer_magnitude * other.outer_magnitude,
            greatest: self.greatest * other.greatest,
            least: self.least * other.least,
            odd_part: self.odd_part * other.odd_part,
            has_slack: self.has_slack || other.has_slack,
        }
    }

    /// How far the result of one order can be from that of another.
    pub fn radius(self, ty: Scalar) -> Result<f64, Unbounded> {
        let format = Format::of(ty);
        if !format.holds(self.greatest) {
            return Err(Unbounded);
        }
        if self.factors <= 2.0 && !self.has_slack {
            return Ok(0.0);
        }
        if self.factors > 2.0 && self.least < 2.0 * format.least_normal {
            return Err(Unbounded);
        }
        if !self.has_slack && self.odd_part < format.exact_limit() {
            return Ok(0.0);
        }
        let rounding = format.error(self.factors)? * self.outer_magnitude.max(format.least_normal);
        Ok(self.outer_magnitude - self.magnitude + rounding)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn exact(number: &f32) -> Operand {
        Operand { bits: number.to_bits().into(), spread: None }
    }

    fn sum(terms: &[f32]) -> Result<f64, Unbounded> {
        terms.iter().map(|term| Sum::of(exact(term), Scalar::F32)).reduce(Sum::join).unwrap().radius(Scalar::F32)
    }

    fn product(factors: &[f32]) -> Result<f64, Unbounded> {
        let factors = factors.iter().map(|factor| Product::of(exact(factor), Scalar::F32));
        factors.reduce(Product::join).unwrap().radius(Scalar::F32)
    }

    /// The distance between the least and the greatest result of all orders.
    fn width(numbers: &[f32], op: fn(f32, f32) -> f32) -> f64 {
        let orders = numbers.iter().copied().permutations(numbers.len());
        let results = orders.map(|order| f64::from(order.into_iter().reduce(op).unwrap()));
        let (least, greatest) = results.minmax().into_option().unwrap();
        greatest - least
    }

    #[test]
    fn what_no_order_rounds_must_be_exact() {
        assert_eq!(sum(&[1.0, -0.375, 0.0, 100_001.0]), Ok(0.0));
        assert_eq!(sum(&[0.1, 0.7]), Ok(0.0));
        assert_eq!(product(&[3.0, -0.625, 0.0, 4096.0, 77.0]), Ok(0.0));
    }

    #[test]
    fn the_radius_covers_every_order_and_little_more() {
        for terms in [[0.1, 0.7, -0.3, 1.9, 0.013], [16_777_216.0, 1.0, 1.0, -16_777_216.0, 1.0]] {
            let width = width(&terms, |a, b| a + b);
            assert!(width > 0.0 && (width..40.0 * width).contains(&sum(&terms).unwrap()), "{terms:?}");
        }
        let factors = [0.1, 0.7, -0.3, 1.9, 0.013];
        let width = width(&factors, |a, b| a * b);
        assert!(width > 0.0 && (width..40.0 * width).contains(&product(&factors).unwrap()));
    }

    #[test]
    fn what_some_order_takes_out_of_range_is_unbounded() {
        assert_eq!(sum(&[3e38, -3e38, 3e38]), Err(Unbounded));
        assert_eq!(sum(&[1.0, f32::NAN, 1.0]), Err(Unbounded));
        assert_eq!(product(&[0.0, 1e30, 1e30]), Err(Unbounded));
        assert_eq!(product(&[1e-30, 1e30, 1e-30]), Err(Unbounded));
    }
}

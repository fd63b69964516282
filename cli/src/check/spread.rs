//! The values that one float may have, where more than one is right.

use itertools::Itertools;
use vplan_ir::interpret::{Lane, evaluate};
use vplan_ir::{BinaryOp, Flags, Op, Scalar};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spread {
    /// These two finite numbers and all between them, with -0 below +0.
    Between(f64, f64),
    /// A NaN of any sign and payload.
    AnyNan,
}

/// The right results are too far apart to be a spread, or are not floats.
#[derive(Debug, PartialEq)]
pub struct Unbounded;

/// What an operand is in the scalar run, and what else it may be.
#[derive(Clone, Copy)]
pub struct Operand {
    pub bits: u64,
    pub spread: Option<Spread>,
}

impl Spread {
    pub const ANY_ZERO: Self = Self::Between(-0.0, 0.0);

    /// The numbers within `radius` of `center`.
    pub fn around(center: f64, radius: f64) -> Self {
        let low = center - radius;
        Self::Between(if low == 0.0 { -0.0 } else { low }, center + radius)
    }

    pub fn allows(self, lane: Lane, ty: Scalar) -> bool {
        lane.map(|bits| ty.float_value(bits)).is_some_and(|number| match self {
            Self::Between(low, high) => low.total_cmp(&number).is_le() && number.total_cmp(&high).is_le(),
            Self::AnyNan => number.is_nan(),
        })
    }

    /// The spread of an operation's result, or `None` if its operands' spreads make no difference to it.
    ///
    /// On either side of zero, each operation but a remainder and a comparison is monotonic in each operand, and so is
    /// rounding. So its extremes lie where each operand is at an end or at a zero.
    pub fn of_result(op: Op, from: Scalar, to: Scalar, operands: &[Operand]) -> Result<Option<Self>, Unbounded> {
        let is_wide = operands.iter().any(|operand| operand.slack(from) > 0.0);
        match (op, operands) {
            (Op::Binary(BinaryOp::FRem), _) if is_wide => return Err(Unbounded),
            (Op::FCmp(_), [left, right]) if is_wide => {
                let gap = (from.float_value(left.bits) - from.float_value(right.bits)).abs();
                if gap <= left.slack(from) + right.slack(from) {
                    return Err(Unbounded);
                }
            }
            _ => {}
        }
        let corners = operands.iter().map(|operand| operand.corners(from)).multi_cartesian_product();
        let results = corners.map(|corner| evaluate(op, Flags::empty(), from, to, &corner).ok().flatten());
        let results: Vec<u64> = results.collect::<Option<_>>().ok_or(Unbounded)?;
        if results.iter().all_equal() {
            return Ok(None);
        }
        if !to.is_float() {
            return Err(Unbounded);
        }
        let numbers = results.iter().map(|&bits| to.float_value(bits)).sorted_by(f64::total_cmp).collect_vec();
        if numbers.iter().all(|number| number.is_nan()) {
            Ok(Some(Self::AnyNan))
        } else if numbers.iter().all(|number| number.is_finite()) {
            Ok(Some(Self::Between(numbers[0], numbers[numbers.len() - 1])))
        } else {
            Err(Unbounded)
        }
    }
}

impl Operand {
    /// How far it may be from what it is in the scalar run.
    pub fn slack(self, ty: Scalar) -> f64 {
        let Some(Spread::Between(low, high)) = self.spread else { return 0.0 };
        let number = ty.float_value(self.bits);
        (number - low).max(high - number)
    }

    fn corners(self, ty: Scalar) -> Vec<Lane> {
        let numbers = match self.spread {
            None => return vec![Some(self.bits)],
            Some(Spread::Between(low, high)) if low < 0.0 && 0.0 < high => vec![low, -0.0, 0.0, high],
            Some(Spread::Between(low, high)) => vec![low, high],
            Some(Spread::AnyNan) => vec![f64::NAN, -f64::NAN],
        };
        numbers.into_iter().map(|number| Some(ty.float_bits(number))).collect()
    }
}

#[cfg(test)]
mod tests {
    use vplan_ir::{CastOp, FloatPredicate, Intrinsic};

    use super::*;

    /// Each operand is given as the two ends of its spread.
    fn result(op: impl Into<Op>, to: Scalar, ends: &[(f64, f64)]) -> Result<Option<Spread>, Unbounded> {
        let operand =
            |&(low, high): &(f64, f64)| Operand { bits: low.to_bits(), spread: Some(Spread::Between(low, high)) };
        Spread::of_result(op.into(), Scalar::F64, to, &ends.iter().map(operand).collect_vec())
    }

    #[test]
    fn a_spread_goes_through_arithmetic() {
        let between = |low, high| Ok(Some(Spread::Between(low, high)));
        assert_eq!(result(BinaryOp::FMul, Scalar::F64, &[(-1.0, 2.0), (3.0, 4.0)]), between(-4.0, 8.0));
        assert_eq!(result(Intrinsic::FAbs, Scalar::F64, &[(-1.0, 2.0)]), between(0.0, 2.0));
        assert_eq!(result(BinaryOp::FDiv, Scalar::F64, &[(1.0, 1.0), (-1.0, 2.0)]), Err(Unbounded));
    }

    #[test]
    fn an_integer_or_a_condition_is_certain_or_unbounded() {
        assert_eq!(result(CastOp::FpToSi, Scalar::I32, &[(2.1, 2.9)]), Ok(None));
        assert_eq!(result(CastOp::FpToSi, Scalar::I32, &[(2.9, 3.1)]), Err(Unbounded));
        assert_eq!(result(CastOp::Bitcast, Scalar::I64, &[(-0.0, 0.0)]), Err(Unbounded));
        assert_eq!(result(FloatPredicate::Oeq, Scalar::BOOL, &[(-0.0, 0.0), (0.0, 0.0)]), Ok(None));
        assert_eq!(result(FloatPredicate::Oeq, Scalar::BOOL, &[(1.0, 3.0), (2.0, 2.0)]), Err(Unbounded));
        assert_eq!(result(FloatPredicate::Oeq, Scalar::BOOL, &[(1.0, 3.0), (9.0, 9.0)]), Ok(None));
    }
}

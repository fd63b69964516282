//! An instruction that is simpler while a counter stays on one side of a bound.

use vplan_ir::analysis::{Affine, Expr};
use vplan_ir::{BinaryOp, Inst, IntPredicate, Intrinsic, Op, Scalar, Value, low_bits};

use crate::loops::scalar::{ScalarLoop, umin};

/// The iterations between a split point and an end of the loop that is this near are left to the scalar loop.
pub const NEAR: i64 = 16;

/// What the instruction gives on one side.
#[derive(Clone, Copy)]
pub enum Outcome {
    Truth(bool),
    Operand(Value),
    Zero,
    /// The counter less the bound.
    Difference,
}

/// Side 0 is below the bound, and side 1 above it.
pub struct SplitPoint {
    pub counter: Affine,
    pub step: i64,
    pub bound: Expr,
    /// `None` if it only matters that the two differ.
    pub signed: Option<bool>,
    /// By side.
    pub outcomes: [Outcome; 2],
    /// For a minimum or a maximum, the side on which it moves with the counter.
    pub usual: Option<usize>,
    /// The remainder that it is, whose outcome above the bound holds only up to twice that.
    pub remainder: Option<BinaryOp>,
}

impl SplitPoint {
    pub fn of(scalar: &ScalarLoop<'_>, inst: &Inst) -> Option<Self> {
        use {BinaryOp::*, Intrinsic::*, Outcome::*};
        let op = inst.op()?;
        let &[left, right] = inst.operands.as_slice() else { return None };
        let element = scalar.analyses.function.ty(left).element();
        let has_sides =
            matches!(op, Op::ICmp(_) | Op::Binary(URem | SRem) | Op::Intrinsic(SMin | SMax | UMin | UMax | USubSat));
        if !has_sides || !(element.is_int() || element == Scalar::Ptr) || element.bits() < 8 {
            return None;
        }
        let affine = |value: Value| scalar.scev.exact_affine(&scalar.scev.of(value));
        let mut sides = [(affine(left)?, Operand(left)), (affine(right)?, Operand(right))];
        let is_swapped = sides[0].0.step.as_constant() == Some(0);
        if is_swapped {
            sides.reverse();
        }
        let [(counter, moving), (bound, fixed)] = sides;
        let step = counter.step.as_signed().filter(|&step| step != 0 && bound.step.as_constant() == Some(0))?;
        let base = Self {
            counter,
            step,
            bound: bound.start,
            signed: Some(false),
            outcomes: [moving, fixed],
            usual: None,
            remainder: None,
        };
        Some(match op {
            Op::ICmp(predicate) => base.for_comparison(if is_swapped { predicate.swapped() } else { predicate }),
            Op::Intrinsic(which @ (SMin | UMin)) => Self { signed: Some(which == SMin), usual: Some(0), ..base },
            Op::Intrinsic(which @ (SMax | UMax)) => {
                Self { signed: Some(which == SMax), outcomes: [fixed, moving], usual: Some(1), ..base }
            }
            // The others do not commute.
            _ if is_swapped => return None,
            Op::Binary(remainder) => Self { outcomes: [moving, Difference], remainder: Some(remainder), ..base },
            _ => Self { outcomes: [Zero, Difference], usual: Some(1), ..base },
        })
    }

    fn for_comparison(self, predicate: IntPredicate) -> Self {
        use IntPredicate::*;
        let below = matches!(predicate, Ne | Ult | Ule | Slt | Sle);
        let above = matches!(predicate, Ne | Ugt | Uge | Sgt | Sge);
        let signed = (!matches!(predicate, Eq | Ne)).then(|| predicate.is_signed());
        Self { signed, outcomes: [below, above].map(Outcome::Truth), ..self }
    }

    /// The steps of the counter from one value to another, if that is a constant.
    fn steps(&self, from: &Expr, to: &Expr) -> Option<i64> {
        // A count and a bound are often one number that has been extended in two ways.
        (to - from).truncated(from.bits().min(32)).as_signed().map(|distance| distance / self.step)
    }

    /// The side that nearly all iterations are on, if there is a sign of one.
    pub fn likely_side(&self, last: &Expr) -> Option<usize> {
        let start = &self.counter.start;
        let end = self.counter.at(last);
        let past = usize::from(self.step > 0);
        let is_near = |from: &Expr, to: &Expr| self.steps(from, to).is_some_and(|steps| steps <= NEAR);
        // An index is most often clamped to the ends of the very array that the loop walks.
        let is_end_of_array = |&side: &usize| match side == past {
            true => self.bound.as_constant().is_some() && start.as_constant().is_none(),
            false => self.bound.values().iter().any(|value| last.values().contains(value)),
        };
        match (is_near(start, &self.bound), is_near(&self.bound, &end)) {
            _ if self.signed.is_none() => Some(past),
            (_, true) => Some(1 - past),
            (true, _) => Some(past),
            _ => self.usual.filter(is_end_of_array),
        }
    }

    /// Whether the loop takes a remainder round its divisor about once at most.
    pub fn has_one_turn(&self, last: &Expr) -> bool {
        let turn = &self.counter.start + &self.bound.times(self.step.signum());
        self.steps(&turn, &self.counter.at(last)).is_some_and(|steps| steps <= NEAR)
    }

    /// The iterations from `first` on in which the counter neither gets to the bound nor wraps.
    ///
    /// Distances are taken modulo the counter's range, in its direction. So a bound that it has passed is reached only
    /// by wrapping, and the edge of the range comes before that.
    pub fn room(&self, first: &Expr) -> Expr {
        let here = self.counter.at(first);
        let bits = self.bound.bits();
        let distance_to = |end: &Expr| (end - &here).times(self.step.signum());
        let edge = self.signed.map(|signed| {
            let greatest = low_bits(bits - u32::from(signed)) as i64;
            distance_to(&Expr::int(bits, if self.step > 0 { greatest } else { !greatest }))
        });
        let distance = edge.into_iter().fold(distance_to(&self.bound), umin).resized(64, false).frozen();
        match self.step.unsigned_abs() {
            1 => distance,
            step => Expr::op(BinaryOp::UDiv, distance, Expr::int(64, step as i64)),
        }
    }
}

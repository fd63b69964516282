//! The range of a number that is linear in the iterations of some loops.

use vplan_ir::analysis::{Condition, Expr};
use vplan_ir::{IntPredicate, Intrinsic};

/// What one loop does to such a number.
#[derive(Clone, Copy)]
pub struct Travel<'e> {
    pub step: &'e Expr,
    /// The number of the loop's last iteration.
    pub last: &'e Expr,
}

impl Travel<'_> {
    /// A range, as its lowest number and its length, with all that this travel takes it to.
    ///
    /// The ends are in the first and the last iteration. So the length grows by the size of the travel, and the start is
    /// lowered if that goes backward.
    pub fn widen(self, (lowest, length): (Expr, Expr)) -> (Expr, Expr) {
        let travel = self.step * self.last;
        let zero = Expr::int(64, 0);
        let back = match self.step.as_signed() {
            Some(0..) => zero,
            Some(_) => travel.clone(),
            None => Expr::op(Intrinsic::SMin, travel.clone(), zero),
        };
        (&lowest + &back, &length + &(&travel - &back.times(2)))
    }

    /// That its size is at most 2^61. The lengths of two ranges of three loops each then add up to less than 2^64.
    pub fn is_measurable(self) -> Vec<Condition> {
        let at_most = |expr: Expr, limit: u64| Condition::new(expr, IntPredicate::Ule, Expr::int(64, limit as i64));
        match self.step.as_signed() {
            Some(0) => Vec::new(),
            Some(step) => vec![at_most(self.last.clone(), (1 << 61) / step.unsigned_abs())],
            None => vec![at_most(self.last.clone(), 1 << 30), at_most(self.step.plus(1 << 30), 1 << 31)],
        }
    }
}

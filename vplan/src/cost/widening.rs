//! Casts that the back end folds into arithmetic. NEON and RISC-V multiply and add into lanes of twice the width, and shift
//! into lanes of half of it.

use vplan_ir::target::Feature;
use vplan_ir::{BinaryOp, CastOp, Op, sign_extend};
use vplan_recipes::ValueId;

use super::Pricer;
use crate::RecipeId;

impl Pricer<'_> {
    /// Whether a cast of vectors takes no instruction of its own.
    pub(super) fn is_part_of_arithmetic(&self, cast: CastOp, source: ValueId, result: ValueId) -> bool {
        let plan = self.plan;
        let has_instructions =
            self.target.has(Feature::RiscvV) || (self.target.has(Feature::Neon) && !self.is_scalable());
        let [from, to] = [source, result].map(|value| plan.element(value).bits());
        match cast {
            _ if !has_instructions || !matches!(from.min(to), 8 | 16 | 32) => false,
            CastOp::ZExt | CastOp::SExt => {
                to == 2 * from && plan.users(result).iter().all(|&user| self.widens_itself(user, cast, result))
            }
            CastOp::Trunc => {
                let is_short_shift = |amount: ValueId| plan.constant_bits(amount).is_some_and(|bits| bits <= to.into());
                let is_shift = matches!(
                    plan.op_of(source),
                    Some((Op::Binary(BinaryOp::LShr | BinaryOp::AShr), _, &[_, amount])) if is_short_shift(amount)
                );
                from == 2 * to && is_shift && plan.users(source).len() == 1
            }
            _ => false,
        }
    }

    /// Whether `user` has a form that takes `extended` as it was before the cast.
    fn widens_itself(&self, user: RecipeId, cast: CastOp, extended: ValueId) -> bool {
        let Some((Op::Binary(op), _, &[left, right])) = self.plan[user].as_op() else { return false };
        let are_both_narrow = || self.is_extended_half(left, cast) && self.is_extended_half(right, cast);
        match op {
            BinaryOp::Add => true,
            BinaryOp::Sub => right == extended || are_both_narrow(),
            BinaryOp::Mul => are_both_narrow(),
            _ => false,
        }
    }

    /// Whether `cast` makes this value of one of half its bits.
    fn is_extended_half(&self, value: ValueId, cast: CastOp) -> bool {
        let bits = self.plan.element(value).bits();
        match (self.plan.constant_bits(value), self.plan.op_of(value)) {
            (Some(constant), _) if cast == CastOp::ZExt => constant >> (bits / 2) == 0,
            (Some(constant), _) => sign_extend(constant, bits) == sign_extend(constant, bits / 2),
            (_, Some((Op::Cast(own), _, &[source]))) => own == cast && self.plan.element(source).bits() <= bits / 2,
            _ => false,
        }
    }
}

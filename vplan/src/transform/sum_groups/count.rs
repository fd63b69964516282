//! Counts the lanes of a mask in a general register, where a 64-bit sum would have to widen each of them.
//!
//! ```text
//! %wide: <8 i64> = widen-cast zext %is_less         %count: i64 = count-lanes %is_less
//! %next: <8 i64> = widen add %sum, %wide       =>   %next: i64 = add %sum, %count
//! ```

use vplan_ir::target::{Cycles, Target, Work};
use vplan_ir::{BinaryOp, CastOp, Intrinsic, Op, Scalar};
use vplan_recipes::{Opcode, ValueId, Width};

use super::Term;
use crate::{Builder, Plan};

/// A term that is a constant in the lanes where each condition has the given outcome, and 0 in the others.
pub(super) struct Count {
    conditions: Vec<(ValueId, bool)>,
    amount: i64,
}

impl Count {
    /// The term in that form, if counting pays. A mask from bytes has a sum of groups that is faster still.
    pub fn of(plan: &Plan, term: &Term, width: Width, target: &Target) -> Option<Self> {
        let mut conditions = term.conditions.clone();
        let amount = match plan.op_of(term.value) {
            Some((Op::Cast(cast @ (CastOp::ZExt | CastOp::SExt)), _, &[mask]))
                if plan.element(mask) == Scalar::BOOL =>
            {
                conditions.push((mask, true));
                if cast == CastOp::ZExt { 1 } else { -1 }
            }
            _ => plan.constant_bits(term.value)? as i64,
        };
        let &(mask, _) = conditions.iter().rfind(|&&(mask, _)| !plan.is_uniform(mask))?;
        let counting = target.price(Work::Op(Intrinsic::CtPop.into()), Scalar::I64, 1).throughput();
        let is_one_instruction = target.vscale().is_some();
        let pays = plan.element(term.value) == Scalar::I64
            && (matches!(plan.mask_element(mask).bits(), 16 | 32) || is_one_instruction)
            && width.vf * 64 > target.vector_bits
            && (counting <= Cycles::whole(1) || is_one_instruction);
        pays.then_some(Self { conditions, amount })
    }

    /// What a round adds.
    pub fn in_round(&self, builder: &mut Builder<'_>, width: Width) -> ValueId {
        let all = builder.plan.constant(Scalar::BOOL, 1);
        let lanes = self.conditions.iter().fold(all, |within, &(mask, outcome)| {
            let mask = if outcome { mask } else { builder.not(mask) };
            builder.restrict(Some(within), mask)
        });
        let lanes = builder.spread(lanes, width);
        let amount = builder.count(self.amount);
        let count = builder.locate(Opcode::CountLanes, lanes);
        builder.op(BinaryOp::Mul, &[count, amount])
    }
}

//! Moves extensions inside the arithmetic that is known not to wrap.

use super::induction::cannot_wrap;
use super::{Scev, ring_op};
use crate::analysis::bounds::limits;
use crate::analysis::{Atom, Expr};
use crate::{BinaryOp, CastOp, Flags, Inst, InstKind, Op, Value};

impl Scev<'_> {
    /// A value extended to 64 bits. One that is not negative, as `non_negative` may say, takes the simpler extension.
    pub(super) fn extended_either(&mut self, value: Value, signed: bool, non_negative: bool) -> Expr {
        if self.bits(value) == 64 || !(non_negative || self.ranges.of(value).is_non_negative()) {
            return self.extended(value, signed);
        }
        let with_zeros = self.extended(value, false);
        let with_sign = self.extended(value, true);
        let may_wrap = |expr: &Expr| {
            expr.any_atom(&mut |atom| matches!(atom, Atom::Extended(inner, _) if inner.terms().len() > 1 || inner.offset() != 0 || !self.is_invariant(inner)))
        };
        if may_wrap(&with_zeros) && !may_wrap(&with_sign) { with_sign } else { with_zeros }
    }

    /// A value extended to 64 bits.
    pub(super) fn extended(&mut self, value: Value, signed: bool) -> Expr {
        if let Some(known) = self.extensions.get(&(value, signed)) {
            return known.clone();
        }
        let narrow = self.of(value);
        // One atom serves both extensions of what is never negative.
        let mut expr = narrow.resized(64, signed && !self.ranges.of(value).is_non_negative());
        if let Some(inst) = self.function.inst(value).filter(|_| narrow.bits() < 64) {
            self.extensions.insert((value, signed), expr.clone());
            expr = self.deeper(|this| this.extended_inst(value, inst, signed)).unwrap_or(expr);
        }
        self.extensions.insert((value, signed), expr.clone());
        expr
    }

    fn extended_inst(&mut self, value: Value, inst: &Inst, signed: bool) -> Option<Expr> {
        match inst.kind {
            InstKind::Phi => self.of_induction(value, 64, Some(signed)),
            InstKind::Op(Op::Cast(CastOp::ZExt)) => {
                Some(self.extended_either(inst.operands[0], false, inst.flags.contains(Flags::NNEG)))
            }
            InstKind::Op(Op::Cast(CastOp::SExt)) if signed => Some(self.extended(inst.operands[0], true)),
            InstKind::Op(Op::Cast(CastOp::Trunc)) if cannot_wrap(inst, signed) => {
                Some(self.extended(inst.operands[0], signed))
            }
            InstKind::Op(Op::Binary(op)) if cannot_wrap(inst, signed) || self.sum_fits(op, inst, signed) => {
                // A shift's amount is no number of the operands' signedness.
                let right = self.extended(inst.operands[1], signed && op != BinaryOp::Shl);
                ring_op(op.into(), inst.flags, &self.extended(inst.operands[0], signed), &right)
            }
            _ => None,
        }
    }

    /// Whether the ranges of an addition's operands show that it does not wrap.
    fn sum_fits(&mut self, op: BinaryOp, inst: &Inst, signed: bool) -> bool {
        op == BinaryOp::Add && {
            let left = self.ranges.of(inst.operands[0]);
            let right = self.ranges.of(inst.operands[1]);
            let (least, most) = limits(left.bits(), signed);
            let left = left.range(signed);
            let right = right.range(signed);
            least <= left.0 + right.0 && left.1 + right.1 <= most
        }
    }
}

//! Numbers that seem to choose among several polynomials, and always come to the same one.

use vplan_ir::analysis::Expr;
use vplan_ir::{Inst, InstKind, Intrinsic, Op, Value};

use super::numbers::Numbers;
use crate::affine::Affine;
use crate::constraints::implies;

impl Numbers<'_> {
    pub fn of_choice(&mut self, value: Value, domain: &[Affine]) -> Option<Expr> {
        let inst = self.source.function.inst(value)?;
        if inst.kind == InstKind::Phi { self.of_join(value, inst) } else { self.of_extremum(inst, domain) }
    }

    /// A phi after a loop that may be skipped. On the edge that skips it, LLVM has folded what it knew there: `row + j` has
    /// become `row`.
    fn of_join(&mut self, phi: Value, inst: &Inst) -> Option<Expr> {
        let block = self.source.function.block_of(phi).filter(|_| inst.operands.len() == 2)?;
        let mut arms: Vec<(Expr, Vec<Affine>)> = Vec::new();
        for (&operand, &from) in inst.operands.iter().zip(&inst.blocks) {
            let domain = self.edges.get(&[from, block])?.clone();
            arms.push((self.within(&domain, |this| this.polynomial(operand, &domain))?, domain));
        }
        let gap = self.quadratic(&(&arms[0].0 - &arms[1].0))?;
        let is_zero_in = |domain: &[Affine]| {
            let known = self.known(domain);
            gap.0.iter().all(|[_, factor]| implies(&known, factor) && implies(&known, &-factor))
        };
        let special = arms.iter().position(|(_, domain)| is_zero_in(domain))?;
        Some(arms.swap_remove(1 - special).0)
    }

    /// A minimum or a maximum that is always the same one of its operands, as in the trip counts that LLVM writes.
    fn of_extremum(&mut self, inst: &Inst, domain: &[Affine]) -> Option<Expr> {
        let (signed, is_maximum) = match inst.op()? {
            Op::Intrinsic(Intrinsic::SMax) => (true, true),
            Op::Intrinsic(Intrinsic::UMax) => (false, true),
            Op::Intrinsic(Intrinsic::SMin) => (true, false),
            Op::Intrinsic(Intrinsic::UMin) => (false, false),
            _ => return None,
        };
        let left = self.exact(inst.operands[0], signed, domain)?;
        let right = self.exact(inst.operands[1], signed, domain)?;
        let lead = self.affine(&(&left - &right))?.times(if is_maximum { 1 } else { -1 });
        let known = self.known(domain);
        if implies(&known, &lead) { Some(left) } else { implies(&known, &-&lead).then_some(right) }
    }
}

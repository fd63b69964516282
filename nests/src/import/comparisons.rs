//! The conditions of branches, as constraints.

use vplan_ir::analysis::{Atom, Expr};
use vplan_ir::{BinaryOp, IntPredicate, Op, Value};

use super::numbers::{Numbers, coefficient};
use crate::affine::Affine;
use crate::constraints::implies;

/// How deep conjunctions are followed.
const MAX_DEPTH: u32 = 6;

/// A condition has this outcome.
pub type Literal = (Value, bool);

/// What to do where two numbers differ, and nothing tells which is the greater.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unequal {
    /// Take it that sizes are not negative, and give up on counters.
    GuessSizes,
    /// Also take it that a counter stays on the side from which it comes toward the other number.
    GuessCounters,
}

impl Numbers<'_> {
    /// Polynomials that are all at least zero exactly where a literal holds, within `domain`.
    pub fn inequalities(&mut self, literal: Literal, unequal: Unequal, domain: &[Affine]) -> Option<Vec<Expr>> {
        self.of_literal(literal, unequal, domain, MAX_DEPTH)
    }

    fn of_literal(&mut self, literal: Literal, unequal: Unequal, domain: &[Affine], depth: u32) -> Option<Vec<Expr>> {
        let (value, outcome) = literal;
        let function = self.source.function;
        let inst = function.inst(value)?;
        let is = |operand: Value, truth: bool| function.constant_bits(operand) == Some(truth.into());
        let parts: Vec<Literal> = match (inst.op()?, inst.operands.as_slice()) {
            (Op::ICmp(predicate), &[left, right]) => {
                let predicate = if outcome { predicate } else { predicate.inverse() };
                return self.of_comparison(predicate, [left, right], unequal, domain);
            }
            // Where the comparison is poison, any outcome will do.
            (Op::Freeze, &[inner]) => vec![(inner, outcome)],
            (Op::Binary(BinaryOp::Xor), &[inner, one]) if is(one, true) => vec![(inner, !outcome)],
            (Op::Binary(BinaryOp::And), &[first, second]) if outcome => vec![(first, true), (second, true)],
            (Op::Binary(BinaryOp::Or), &[first, second]) if !outcome => vec![(first, false), (second, false)],
            (Op::Select, &[first, second, no]) if is(no, !outcome) => vec![(first, true), (second, outcome)],
            (Op::Select, &[first, no, second]) if is(no, !outcome) => vec![(first, false), (second, outcome)],
            _ => return None,
        };
        let depth = depth.checked_sub(1)?;
        let parts = parts.into_iter().map(|part| self.of_literal(part, unequal, domain, depth));
        Some(parts.collect::<Option<Vec<Vec<Expr>>>>()?.concat())
    }

    fn of_comparison(
        &mut self,
        predicate: IntPredicate,
        [left, right]: [Value; 2],
        unequal: Unequal,
        domain: &[Affine],
    ) -> Option<Vec<Expr>> {
        use IntPredicate::*;
        if !matches!(predicate, Eq | Ne) {
            let signed = predicate.is_signed();
            let lead = &self.exact(left, signed, domain)? - &self.exact(right, signed, domain)?;
            let lead = if matches!(predicate, Ult | Ule | Slt | Sle) { -&lead } else { lead };
            return Some(vec![lead.plus(if matches!(predicate, Ult | Slt | Ugt | Sgt) { -1 } else { 0 })]);
        }
        // Only the difference matters, so two pointers into one array can be compared too.
        let difference = &self.scev.of(left) - &self.scev.of(right);
        let gap = self.widened(&difference, domain)?;
        self.require_to_fit(&gap, difference.bits(), true);
        if predicate == Eq {
            return Some(vec![-&gap, gap]);
        }
        let gap = self.oriented(gap, unequal, domain)?;
        let step = gap.terms().iter().map(|term| coefficient(term).abs()).min().unwrap_or(1);
        let is_whole_steps = gap.offset() % step == 0 && gap.terms().iter().all(|term| coefficient(term) % step == 0);
        Some(vec![gap.plus(if is_whole_steps { -step } else { -1 })])
    }

    /// `gap` or its negation, whichever is never negative.
    fn oriented(&mut self, gap: Expr, unequal: Unequal, domain: &[Affine]) -> Option<Expr> {
        let known = self.known(domain);
        if let Some(form) = self.affine(&gap) {
            if implies(&known, &form) {
                return Some(gap);
            }
            if implies(&known, &-&form) {
                return Some(-&gap);
            }
        }
        let counter_in = |factors: &[Atom]| match factors {
            [Atom::Iteration(id), ..] => self.counter_of(*id),
            _ => None,
        };
        let innermost = gap.terms().iter().max_by_key(|term| counter_in(&term.factors))?;
        let is_counted = counter_in(&innermost.factors).is_some();
        if is_counted && unequal == Unequal::GuessSizes {
            return None;
        }
        let gap = if (coefficient(innermost) > 0) == is_counted { -&gap } else { gap };
        self.require_at_least_zero(gap.clone());
        Some(gap)
    }
}

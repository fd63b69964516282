//! Expressions of the form `start + step * iteration`.

use super::Scev;
use super::short_pointers::{ADDRESS_BITS, sum_behind};
use crate::analysis::bounds::limits;
use crate::analysis::{Atom, Condition, Expr, LoopId, Term};
use crate::{IntPredicate, sign_extend};

/// A wider counter could overflow the 64-bit arithmetic that checks it, unless its step is a constant.
const MAX_CHECKED_BITS: u32 = 32;
/// A narrower counter is a remainder that is meant to wrap, so that its check would only fail.
const MIN_CHECKED_BITS: u32 = 8;
/// A narrower counter is too near its limits to take a constant out of its start.
const MIN_SPLIT_BITS: u32 = 24;
/// A larger constant is no distance to a neighbour.
const MAX_OFFSET: u64 = 1 << 12;

/// `start + step * iteration`, both invariant and of one width.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Affine {
    /// The value in the first iteration.
    pub start: Expr,
    /// What each iteration adds.
    pub step: Expr,
}

impl Affine {
    /// The value in an iteration, whose number has at least this width.
    pub fn at(&self, iteration: &Expr) -> Expr {
        &self.start + &(&self.step * &iteration.truncated(self.step.bits()))
    }
}

/// The assumption that a narrow counter, whose step is read as signed, does not wrap while the loop runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoWrap {
    counter: Affine,
    signed: bool,
    /// For an unsigned one that may be below zero until the iterations that matter, the loop.
    late: Option<LoopId>,
    /// Whether the counter is a 64-bit sum that stands for a short pointer, and has to fit that.
    is_address: bool,
}

impl NoWrap {
    /// What must hold for it to be true up to and including the iteration `last`, a 64-bit number.
    ///
    /// The counter moves one way, so it fits in every iteration if it does in the first and the last. The bound on the
    /// number of steps keeps the 64-bit value of the last from wrapping back into range.
    pub fn conditions(&self, last: &Expr) -> Vec<Condition> {
        if self.is_address {
            return self.conditions_of_address(last);
        }
        let (least, most) = limits(self.counter.start.bits(), self.signed);
        let span = Expr::int(64, (most - least) as i64);
        let counter = self.extended(64);
        let fits = |at: &Expr| Condition::new(counter.at(at).plus(-least as i64), IntPredicate::Ule, span.clone());
        let step = self.counter.step.as_signed().map_or(1, |step| step.unsigned_abs().max(1));
        let most_steps = Expr::int(64, ((most - least) as u64 / step) as i64);
        let first = self.late.map(|id| fits(&Expr::atom(64, Atom::Iteration(id))));
        // An offset in the direction of the steps is on the way from the rest of the start, which fits, to the last.
        let direction = self.counter.step.as_signed().map(i64::signum);
        let is_on_way = self.offset() == 0 || direction == Some(self.offset().signum());
        let first = first.or_else(|| (!is_on_way).then(|| fits(&Expr::int(64, 0))));
        [Condition::new(last.clone(), IntPredicate::Ule, most_steps), fits(last)].into_iter().chain(first).collect()
    }

    /// As for any counter. A step that is no constant has to be short too, so that no product leaves 64 bits.
    fn conditions_of_address(&self, last: &Expr) -> Vec<Condition> {
        let (_, most) = limits(ADDRESS_BITS, false);
        let at_most = |left: Expr, right: u64| Condition::new(left, IntPredicate::Ule, Expr::int(64, right as i64));
        let fits = |address: Expr| at_most(address, most as u64);
        let Affine { start, step } = &self.counter;
        let mut conditions = vec![fits(start.clone())];
        match step.as_signed() {
            Some(0) => return conditions,
            Some(step) => conditions.push(at_most(last.clone(), most as u64 / step.unsigned_abs())),
            None => conditions.extend([fits(last.clone()), fits(step.plus(1 << (ADDRESS_BITS - 1)))]),
        }
        conditions.push(fits(self.counter.at(last)));
        conditions
    }

    /// The constant in the start that is added after the extension, so that `a[i]` and `a[i + 1]` are seen to be neighbours.
    /// That is right only if the rest of the start does not wrap, as that of an unsigned `8 - x` always does.
    fn offset(&self) -> i64 {
        let start = &self.counter.start;
        let is_added = |term: &Term| sign_extend(term.coefficient, start.bits()) > 0;
        let is_below_rest = start.offset() < 0 && start.terms().iter().any(is_added);
        let rest_fits = self.signed || is_below_rest || start.terms().iter().all(is_added);
        let is_small = start.bits() >= MIN_SPLIT_BITS && start.offset().unsigned_abs() <= MAX_OFFSET;
        if rest_fits && is_small && self.late.is_none() && !start.terms().is_empty() { start.offset() } else { 0 }
    }

    fn extended(&self, bits: u32) -> Affine {
        Affine {
            start: self
                .counter
                .start
                .plus(-self.offset())
                .resized(bits, self.signed || self.late.is_some())
                .plus(self.offset()),
            step: self.counter.step.resized(bits, true),
        }
    }
}

impl Scev<'_> {
    /// The affine form of an expression, if it has one under the assumptions that this adds to `assumed`.
    pub fn affine(&self, expr: &Expr, assumed: &mut Vec<NoWrap>) -> Option<Affine> {
        let bits = expr.bits();
        let iteration = Atom::Iteration(self.id);
        let plain = expr.rebuilt(bits, |atom| match atom {
            Atom::Extended(inner, signed) if !self.is_invariant(inner) => {
                let counter = self.affine(inner, assumed).filter(|counter| {
                    inner.bits() >= MIN_CHECKED_BITS
                        && (inner.bits() <= MAX_CHECKED_BITS || counter.step.as_constant().is_some())
                })?;
                let is_late =
                    self.starts_anywhere && !signed && counter.start.as_signed().is_none_or(|start| start < 0);
                let no_wrap = NoWrap { counter, signed: *signed, late: is_late.then_some(self.id), is_address: false };
                let extended = no_wrap.extended(bits).at(&Expr::atom(bits, iteration.clone()));
                assumed.push(no_wrap);
                Some(extended)
            }
            _ if let Some(sum) = sum_behind(atom).filter(|_| self.function.attrs.has_short_pointers && bits == 64) => {
                let counter = self.affine(sum, assumed)?;
                let exact = counter.at(&Expr::atom(bits, iteration.clone()));
                assumed.push(NoWrap { counter, signed: false, late: None, is_address: true });
                Some(exact)
            }
            _ => Some(Expr::atom(bits, atom.clone())),
        })?;
        let degree = |factors: &[Atom]| factors.iter().filter(|&atom| *atom == iteration).count();
        let (moving, start) = plain.partition(|term| degree(&term.factors) == 1);
        let step = moving.rebuilt(bits, |atom| {
            Some(if *atom == iteration { Expr::int(bits, 1) } else { Expr::atom(bits, atom.clone()) })
        })?;
        (self.is_invariant(&start) && self.is_invariant(&step)).then_some(Affine { start, step })
    }

    /// The part of an expression that changes from one iteration to the next, and the invariant rest.
    pub fn split_varying(&self, expr: &Expr) -> (Expr, Expr) {
        expr.partition(|term| {
            term.factors
                .iter()
                .any(|atom| self.varies_itself(atom) || !atom.operands().iter().all(|inner| self.is_invariant(inner)))
        })
    }
}

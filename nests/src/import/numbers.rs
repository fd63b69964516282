//! From the machine's integers, which wrap, to forms over true integers.
//!
//! Each integer of the nest becomes a polynomial that it is *congruent* to. Where its value matters, as in a comparison or an
//! extension, the polynomial is required to fit its type. That is proved from the bounds of the loops, or else it is checked.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::{Atom, Expr, LoopId, Scev, Term};
use vplan_ir::{BinaryOp, Block, Op, Scalar, Value, low_bits, sign_extend};

use super::Source;
use crate::affine::{Affine, Counter, Parameter, Quadratic};
use crate::checks::Checks;
use crate::constraints::{implies, is_empty, is_small, lower_bound, upper_bound};

/// An extension from fewer bits is of data, or of a remainder that is meant to wrap.
const LEAST_INDEX_BITS: u32 = 24;
/// That of the largest element.
const MAX_ELEMENT_SHIFT: u64 = 4;
/// Each level of operands may square the size of a polynomial, and double the work on it.
const MAX_SIZE: usize = 96;
const MAX_ATOMS: u32 = 20_000;
/// More would make the checks dear.
const MAX_PARAMETERS: usize = 24;

/// A polynomial has to lie within these ends. With none, it only must not overflow 64 bits.
struct Requirement {
    polynomial: Expr,
    least: Option<i64>,
    most: Option<i64>,
}

pub struct Numbers<'a> {
    pub source: Source<'a>,
    /// The loops, by [`Counter::source`].
    pub ids: Vec<LoopId>,
    pub scev: Scev<'a>,
    pub checks: Checks,
    /// The constraints on each edge that has been looked at.
    pub edges: FxHashMap<[Block; 2], Vec<Affine>>,
    /// Those that wait for the domain that they have to hold in.
    pending: Vec<Requirement>,
    /// How many more atoms may be looked into.
    budget: u32,
}

impl<'a> Numbers<'a> {
    pub fn new(source: Source<'a>, ids: Vec<LoopId>) -> Self {
        let mut scev = Scev::new(source.function, source.cfg, source.loops, source.root);
        scev.enter_inner_loops();
        source.early.iter().for_each(|&(load, early)| scev.alias(load, early));
        Self {
            source,
            ids,
            scev,
            checks: Checks::new(),
            edges: FxHashMap::default(),
            pending: Vec::new(),
            budget: MAX_ATOMS,
        }
    }

    pub fn counter_of(&self, id: LoopId) -> Option<Counter> {
        self.ids.iter().position(|&it| it == id).map(Counter::of_source)
    }

    pub fn is_inside(&self, value: Value) -> bool {
        self.source.loops.defines(self.source.root, self.source.function, value)
    }

    /// `domain` with what is given.
    pub fn known(&self, domain: &[Affine]) -> Vec<Affine> {
        [&self.checks.given, domain].concat()
    }

    /// Runs `work`, and leaves no assumption of it if it fails.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let Checks { parameters, limit, given, products, .. } = &self.checks;
        let before = [parameters.len(), given.len(), products.len(), self.pending.len()];
        let limit = *limit;
        let outcome = work(self);
        if outcome.is_none() {
            self.checks.parameters.truncate(before[0]);
            self.checks.given.truncate(before[1]);
            self.checks.products.truncate(before[2]);
            self.pending.truncate(before[3]);
            self.checks.limit = limit;
        }
        outcome
    }

    /// A polynomial of 64 bits over the counters and over values from before the nest, which an integer or a pointer is
    /// congruent to within `domain`.
    pub fn polynomial(&mut self, value: Value, domain: &[Affine]) -> Option<Expr> {
        let expr = self.scev.of(value);
        self.widened(&expr, domain)
    }

    /// The same, which the value equals when it is read with this signedness.
    pub fn exact(&mut self, value: Value, signed: bool, domain: &[Affine]) -> Option<Expr> {
        let polynomial = self.polynomial(value, domain)?;
        self.require_to_fit(&polynomial, self.source.function.ty(value).bits(), signed);
        Some(polynomial)
    }

    pub fn widened(&mut self, expr: &Expr, domain: &[Affine]) -> Option<Expr> {
        expr.terms().iter().try_fold(Expr::int(64, expr.offset()), |sum, term| {
            let coefficient = Expr::int(64, sign_extend(term.coefficient, expr.bits()));
            let mut factors = term.factors.iter();
            let product =
                factors.try_fold(coefficient, |product, atom| bounded(&product * &self.of_atom(atom, domain)?))?;
            bounded(&sum + &product)
        })
    }

    fn of_atom(&mut self, atom: &Atom, domain: &[Affine]) -> Option<Expr> {
        self.budget = self.budget.checked_sub(1)?;
        let itself = Expr::atom(64, atom.clone());
        match atom {
            Atom::Iteration(_) => Some(itself),
            Atom::Value(value) if self.is_inside(*value) => {
                self.attempt(|this| this.of_shift(*value, domain)).or_else(|| self.of_choice(*value, domain))
            }
            Atom::Value(value) if let Some(extension) = self.as_extension(*value) => self.widened(&extension, domain),
            Atom::Value(value) => {
                let bits = self.source.function.ty(*value).bits();
                Some(Expr::atom(bits, atom.clone()).resized(64, bits >= LEAST_INDEX_BITS))
            }
            Atom::Extended(inner, signed) if inner.bits() >= LEAST_INDEX_BITS => {
                let polynomial = self.widened(inner, domain)?;
                self.require_to_fit(&polynomial, inner.bits(), *signed);
                Some(polynomial)
            }
            Atom::Extended(..) => self.scev.is_invariant(&itself).then_some(itself),
            Atom::Op(_, operands) => {
                let own = Expr::atom(operands[0].bits(), atom.clone());
                self.scev.is_invariant(&own).then(|| own.resized(64, own.bits() >= LEAST_INDEX_BITS))
            }
            _ => None,
        }
    }

    /// A mask or a pair of shifts from before the nest, which is how LLVM extends the low half of a number. It has to be seen
    /// through, since the same size often comes in several such forms.
    fn as_extension(&mut self, value: Value) -> Option<Expr> {
        let function = self.source.function;
        let inst = function.inst(value).filter(|it| it.operands.len() == 2 && function.ty(value).element().is_int())?;
        let constant = function.constant_bits(inst.operands[1])?;
        let whole = self.scev.of(inst.operands[0]);
        let (narrow, signed) = match inst.op()? {
            Op::Binary(BinaryOp::And) if constant == low_bits(constant.trailing_ones()) => {
                (whole.truncated(constant.trailing_ones().max(1)), false)
            }
            Op::Binary(BinaryOp::AShr) if constant <= whole.trailing_zeros().min(whole.bits() - 1).into() => {
                (whole.high_bits(constant as u32), true)
            }
            _ => return None,
        };
        (narrow.bits() >= LEAST_INDEX_BITS).then(|| narrow.resized(whole.bits(), signed))
    }

    /// `stride * j >> 3`, which is how flang makes elements of the bytes in a descriptor. It is a polynomial if the shift
    /// drops no bit of the stride. The size of a `std::vector` is such a shift of early loads.
    fn of_shift(&mut self, value: Value, domain: &[Affine]) -> Option<Expr> {
        let function = self.source.function;
        let inst = function.inst(value).filter(|it| it.op() == Some(BinaryOp::AShr.into()))?;
        let bits = function.constant_bits(inst.operands[1]).filter(|&bits| bits <= MAX_ELEMENT_SHIFT)?;
        let fixed = self.scev.of(inst.operands[0]);
        if fixed.bits() == 64 && self.scev.is_invariant(&fixed) {
            return Some(Expr::op(BinaryOp::AShr, fixed, Expr::int(64, bits as i64)));
        }
        let bytes = self.exact(inst.operands[0], true, domain)?;
        let stride = bytes.terms().iter().flat_map(|term| &term.factors).find(|&atom| {
            matches!(atom, Atom::Value(_)) && bytes.terms().iter().all(|term| term.factors.contains(atom))
        })?;
        let whole = Expr::atom(64, stride.clone());
        let shifted = Expr::op(BinaryOp::AShr, whole.clone(), Expr::int(64, bits as i64));
        let dropped = &whole - &shifted.times(1 << bits);
        self.require_at_least_zero(-&dropped);
        let is_linear = bytes.terms().iter().all(|term| term.factors.iter().filter(|&it| it == stride).count() == 1);
        (is_linear && bytes.offset() == 0)
            .then(|| bytes.substituted(&mut |atom| (atom == stride).then(|| shifted.clone())))
    }

    /// Runs `work` and settles what it requires, within a domain of its own.
    pub fn within<T>(&mut self, domain: &[Affine], work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let waiting = std::mem::take(&mut self.pending);
        let outcome = work(self).filter(|_| self.settle(domain).is_some());
        self.pending = waiting;
        outcome
    }

    pub fn require_to_fit(&mut self, polynomial: &Expr, bits: u32, signed: bool) {
        let room = bits - u32::from(signed);
        let size = (room < 60).then(|| 1i64 << room);
        let least = if signed { size.map(|size| -size) } else { Some(0) };
        self.pending.push(Requirement { polynomial: polynomial.clone(), least, most: size.map(|size| size - 1) });
    }

    pub fn require_at_least_zero(&mut self, polynomial: Expr) {
        self.pending.push(Requirement { polynomial, least: Some(0), most: None });
    }

    /// Proves or assumes what is required so far, for all of `domain`.
    pub fn settle(&mut self, domain: &[Affine]) -> Option<()> {
        for Requirement { polynomial, least, most } in std::mem::take(&mut self.pending) {
            let form = self.quadratic(&polynomial)?;
            let [low, high] = self.range(&form, domain)?;
            if let Some(least) = least {
                self.assume(Quadratic([low.0, Quadratic::of(Affine::number(-least)).0].concat()))?;
            }
            if let Some(most) = most {
                let negated = high.0.into_iter().map(|[stride, subscript]| [stride, -&subscript]);
                self.assume(Quadratic(negated.chain(Quadratic::of(Affine::number(most)).0).collect()))?;
            }
        }
        Some(())
    }

    /// The least and the greatest value of a form within `domain`, over the parameters.
    pub fn range(&mut self, form: &Quadratic, domain: &[Affine]) -> Option<[Quadratic; 2]> {
        let mut ends = [Quadratic::default(), Quadratic::default()];
        for [stride, subscript] in &form.0 {
            if subscript.has_counter() {
                self.assume(Quadratic::of(stride.clone()))?;
            }
            let bounds = if subscript.has_counter() && is_empty(self.known(domain)) {
                [Affine::default(), Affine::default()]
            } else {
                // What is given would only add bounds that are further off.
                [lower_bound(subscript, domain)?, upper_bound(subscript, domain)?]
            };
            ends.iter_mut().zip(bounds).for_each(|(end, bound)| end.0.push([stride.clone(), bound]));
        }
        ends.iter().try_for_each(|end| self.checks.make_room_for(end))?;
        Some(ends)
    }

    /// Adds a constraint on the parameters to the checks. `None` if it cannot hold.
    pub fn assume(&mut self, constraint: Quadratic) -> Option<()> {
        self.checks.make_room_for(&constraint)?;
        let Some(constraint) = constraint.as_affine().map(Affine::tightened) else {
            let is_new = !self.checks.products.contains(&constraint);
            self.checks.products.extend(is_new.then_some(constraint));
            return Some(());
        };
        if !self.checks.is_within_limit(&constraint) && !implies(&self.checks.given, &constraint) {
            if is_empty(self.known(std::slice::from_ref(&constraint))) {
                return None;
            }
            self.checks.given.push(constraint);
        }
        Some(())
    }

    /// A polynomial in which no two counters are multiplied, by the products of parameters that its counters have.
    pub fn quadratic(&mut self, polynomial: &Expr) -> Option<Quadratic> {
        let constant = Some(Affine::number(polynomial.offset().max(-i64::MAX))).filter(is_small)?;
        let mut form = Quadratic::of(constant);
        for term in polynomial.terms() {
            let (counters, others): (Vec<&Atom>, Vec<&Atom>) =
                term.factors.iter().partition(|atom| matches!(atom, Atom::Iteration(_)));
            let product = self.product(&others)?;
            let [stride, variable] = match counters[..] {
                [] => [Affine::number(1), product],
                [&Atom::Iteration(id)] => [product, Affine::of(self.counter_of(id)?)],
                _ => return None,
            };
            let part = Some(variable.times(coefficient(term))).filter(is_small)?;
            match form.0.iter_mut().find(|[known, _]| *known == stride) {
                Some([_, subscript]) => *subscript = &*subscript + &part,
                None => form.0.push([stride, part]),
            }
        }
        Some(form)
    }

    pub fn affine(&mut self, polynomial: &Expr) -> Option<Affine> {
        self.quadratic(polynomial)?.as_affine()
    }

    /// The parameter for a product. It may wrap, since what it is congruent to serves as well.
    fn product(&mut self, factors: &[&Atom]) -> Option<Affine> {
        let is_pointer = |atom: &&Atom| matches!(atom, Atom::Value(value) if self.source.function.ty(*value).element() == Scalar::Ptr);
        if factors.iter().any(is_pointer) {
            return None;
        }
        let Some(product) = factors.iter().map(|&atom| Expr::atom(64, atom.clone())).reduce(|a, b| &a * &b) else {
            return Some(Affine::number(1));
        };
        let parameters = &mut self.checks.parameters;
        let position = parameters.iter().find_position(|it| **it == product).map_or(parameters.len(), |(it, _)| it);
        parameters.extend((position == parameters.len()).then_some(product));
        (position < MAX_PARAMETERS).then(|| Affine::of(Parameter(position as u16)))
    }
}

fn bounded(polynomial: Expr) -> Option<Expr> {
    (polynomial.size() <= MAX_SIZE).then_some(polynomial)
}

/// That of a term of 64 bits. The least number is far from small, like its neighbour, and has no absolute value.
pub fn coefficient(term: &Term) -> i64 {
    (term.coefficient as i64).max(-i64::MAX)
}

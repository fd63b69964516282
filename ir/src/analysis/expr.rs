//! Integer expressions in a normal form, so that equal ones compare equal and differences cancel.

use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use super::LoopId;
use crate::interpret::{Lane, evaluate};
use crate::{Flags, IntPredicate, Op, Scalar, Value, low_bits, sign_extend};

/// A number that an [`Expr`] does not look into. One that is wider than the expression is truncated to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Atom {
    /// How many iterations of a loop have finished.
    Iteration(LoopId),
    /// An integer, or the address in a pointer.
    Value(Value),
    /// A narrower expression, extended with its sign if the flag is set and otherwise with zeros.
    Extended(Arc<Expr>, bool),
    /// An unsigned division by what is never zero, a minimum or a maximum.
    Op(Op, Arc<[Expr; 2]>),
    /// An expression, or some fixed number if that is poison.
    Frozen(Arc<Expr>),
    /// The machine's `vscale`. Only the run-time checks of scalable stages have it.
    VScale,
}

/// A constant times a product of atoms.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Term {
    /// The atoms, sorted; at least one.
    pub factors: SmallVec<[Atom; 1]>,
    /// The constant; never zero.
    pub coefficient: u64,
}

/// A polynomial over atoms, modulo 2 to the power of its width. Its arithmetic wraps, so it is always exact.
/// Operands of `+`, `-` and `*` have one width.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expr {
    terms: Vec<Term>,
    constant: u64,
    bits: u32,
}

/// A comparison of two expressions of one width.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    /// The left side.
    pub left: Expr,
    /// How it compares with the right side.
    pub predicate: IntPredicate,
    /// The right side.
    pub right: Expr,
}

impl Condition {
    /// The condition `left predicate right`.
    pub fn new(left: Expr, predicate: IntPredicate, right: Expr) -> Self {
        Self { left, predicate, right }
    }
}

impl Atom {
    /// The expressions directly inside it.
    pub fn operands(&self) -> &[Expr] {
        match self {
            Self::Iteration(_) | Self::Value(_) | Self::VScale => &[],
            Self::Extended(inner, _) | Self::Frozen(inner) => std::slice::from_ref(inner),
            Self::Op(_, operands) => &operands[..],
        }
    }
}

impl Expr {
    /// The constant `number`, wrapped to `bits` bits.
    pub fn int(bits: u32, number: i64) -> Self {
        Self { terms: Vec::new(), constant: number as u64 & low_bits(bits), bits }
    }

    /// One atom.
    pub fn atom(bits: u32, atom: Atom) -> Self {
        match atom {
            Atom::Extended(inner, _) if inner.bits >= bits => inner.truncated(bits),
            _ => Self { terms: vec![Term { factors: smallvec![atom], coefficient: 1 }], constant: 0, bits },
        }
    }

    /// The [`Atom::Op`] of two expressions, folded if both are constants.
    pub fn op(op: impl Into<Op>, left: Self, right: Self) -> Self {
        let (bits, op): (u32, Op) = (left.bits, op.into());
        let folded = left.as_constant().zip(right.as_constant()).and_then(|(a, b)| apply(op, bits, Some(a), Some(b)));
        folded.map_or_else(|| Self::atom(bits, Atom::Op(op, Arc::new([left, right]))), |k| Self::int(bits, k as i64))
    }

    /// The same, but never poison.
    pub fn frozen(self) -> Self {
        if self.terms.is_empty() { self } else { Self::atom(self.bits, Atom::Frozen(Arc::new(self))) }
    }

    fn from_terms(bits: u32, constant: u64, mut terms: Vec<Term>) -> Self {
        terms.sort_unstable();
        terms.dedup_by(|later, kept| {
            let is_like = later.factors == kept.factors;
            kept.coefficient = kept.coefficient.wrapping_add(if is_like { later.coefficient } else { 0 });
            is_like
        });
        terms.retain_mut(|term| {
            term.coefficient &= low_bits(bits);
            term.coefficient != 0
        });
        Self { terms, constant: constant & low_bits(bits), bits }
    }

    /// The width.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// The terms, in a fixed order.
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The constant that is added to the terms, read as signed.
    pub fn offset(&self) -> i64 {
        sign_extend(self.constant, self.bits)
    }

    /// The value, if there are no terms.
    pub fn as_constant(&self) -> Option<u64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The same, read as signed.
    pub fn as_signed(&self) -> Option<i64> {
        self.terms.is_empty().then(|| self.offset())
    }

    /// `self - other`, if that is a constant.
    pub fn distance_from(&self, other: &Self) -> Option<i64> {
        let is_constant = self.bits == other.bits && self.terms == other.terms;
        is_constant.then(|| sign_extend(self.constant.wrapping_sub(other.constant), self.bits))
    }

    /// This plus a constant.
    pub fn plus(&self, number: i64) -> Self {
        Self { constant: self.constant.wrapping_add(number as u64) & low_bits(self.bits), ..self.clone() }
    }

    /// This times a constant.
    pub fn times(&self, number: i64) -> Self {
        self.map_coefficients(self.bits, |coefficient| coefficient.wrapping_mul(number as u64))
    }

    fn map_coefficients(&self, bits: u32, map: impl Fn(u64) -> u64) -> Self {
        let terms = self.terms.iter().map(|term| Term { coefficient: map(term.coefficient), ..term.clone() });
        Self::from_terms(bits, map(self.constant), terms.collect())
    }

    /// The greatest power of two that divides every coefficient and the constant, as its exponent.
    pub fn trailing_zeros(&self) -> u32 {
        let all = self.terms.iter().fold(self.constant, |all, term| all | term.coefficient);
        all.trailing_zeros().min(self.bits)
    }

    /// The bits above the lowest `count`, which is less than the width and at most [`Self::trailing_zeros`].
    pub fn high_bits(&self, count: u32) -> Self {
        self.map_coefficients(self.bits, |coefficient| coefficient >> count).truncated(self.bits - count)
    }

    /// The lowest `bits` bits.
    pub fn truncated(&self, bits: u32) -> Self {
        if bits == self.bits {
            self.clone()
        } else {
            self.rebuilt(bits, |atom| Some(Self::atom(bits, atom.clone()))).unwrap_or_else(|| self.clone())
        }
    }

    /// This at any other width: truncated, or extended with this signedness.
    pub fn resized(&self, bits: u32, signed: bool) -> Self {
        let zeros = self.trailing_zeros();
        match self.terms.as_slice() {
            _ if bits <= self.bits => self.truncated(bits),
            [] => Self::int(bits, if signed { self.offset() } else { self.constant as i64 }),
            _ if zeros > 0 => self.high_bits(zeros).resized(bits, signed).times(1 << zeros),
            // Extending twice is extending once, unless zeros would follow a sign.
            [Term { factors, coefficient: 1 }]
                if self.constant == 0 && matches!(factors[..], [Atom::Extended(_, inner)] if signed || !inner) =>
            {
                Self::atom(bits, factors[0].clone())
            }
            _ => Self::atom(bits, Atom::Extended(Arc::new(self.clone()), signed)),
        }
    }

    /// The same polynomial at `bits` bits, over what `replace` gives for each atom.
    pub fn rebuilt(&self, bits: u32, mut replace: impl FnMut(&Atom) -> Option<Self>) -> Option<Self> {
        let mut constant = self.constant;
        let mut terms = Vec::with_capacity(self.terms.len());
        for &Term { ref factors, coefficient } in &self.terms {
            let product = factors[1..].iter().try_fold(replace(&factors[0])?, |all, it| Some(&all * &replace(it)?))?;
            constant = constant.wrapping_add(product.constant.wrapping_mul(coefficient));
            let scaled = |term: Term| Term { coefficient: term.coefficient.wrapping_mul(coefficient), ..term };
            terms.extend(product.terms.into_iter().map(scaled));
        }
        Some(Self::from_terms(bits, constant, terms))
    }

    /// The same with what `replace` gives, at least as wide, for each [`Atom::Value`] and [`Atom::Iteration`] that it
    /// takes, at any depth.
    pub fn substituted(&self, replace: &mut dyn FnMut(&Atom) -> Option<Self>) -> Self {
        let rebuilt = self.rebuilt(self.bits, |atom| {
            let whole = match atom {
                Atom::Value(_) | Atom::Iteration(_) | Atom::VScale => {
                    replace(atom).unwrap_or(Self::atom(self.bits, atom.clone()))
                }
                Atom::Extended(inner, signed) => inner.substituted(replace).resized(self.bits, *signed),
                Atom::Op(op, pair) => Self::op(*op, pair[0].substituted(replace), pair[1].substituted(replace)),
                Atom::Frozen(inner) => inner.substituted(replace).frozen(),
            };
            Some(whole.truncated(self.bits))
        });
        rebuilt.unwrap_or_else(|| self.clone())
    }

    /// Whether it reads the iteration number of any loop.
    pub fn has_iteration(&self) -> bool {
        self.any_atom(&mut |atom| matches!(atom, Atom::Iteration(_)))
    }

    /// The terms that `select` takes, and the others with the constant.
    pub fn partition(&self, select: impl Fn(&Term) -> bool) -> (Self, Self) {
        let (taken, others): (Vec<Term>, Vec<Term>) = self.terms.iter().cloned().partition(select);
        (Self { terms: taken, constant: 0, bits: self.bits }, Self { terms: others, ..*self })
    }

    /// Whether `test` holds for any atom, at any depth.
    pub fn any_atom(&self, test: &mut dyn FnMut(&Atom) -> bool) -> bool {
        let mut atoms = self.terms.iter().flat_map(|term| &term.factors);
        atoms.any(|atom| test(atom) || atom.operands().iter().any(|inner| inner.any_atom(test)))
    }

    /// The number of atoms, at any depth.
    pub fn size(&self) -> usize {
        let atoms = self.terms.iter().flat_map(|term| &term.factors);
        atoms.map(|atom| 1 + atom.operands().iter().map(Self::size).sum::<usize>()).sum()
    }

    /// Each value that it reads, once, in a fixed order.
    pub fn values(&self) -> Vec<Value> {
        let mut values: Vec<Value> = Vec::new();
        self.any_atom(&mut |atom| {
            if let Atom::Value(value) = atom
                && !values.contains(value)
            {
                values.push(*value);
            }
            false
        });
        values
    }

    /// Its value, given that of each [`Atom::Value`], [`Atom::Iteration`] and [`Atom::VScale`].
    pub fn evaluate(&self, leaf: &dyn Fn(&Atom) -> Lane) -> Lane {
        let of_atom = |atom: &Atom| match atom {
            Atom::Iteration(_) | Atom::Value(_) | Atom::VScale => leaf(atom),
            Atom::Extended(inner, true) => Some(sign_extend(inner.evaluate(leaf)?, inner.bits) as u64),
            Atom::Extended(inner, false) => inner.evaluate(leaf),
            Atom::Op(op, pair) => apply(*op, pair[0].bits, pair[0].evaluate(leaf), pair[1].evaluate(leaf)),
            Atom::Frozen(inner) => Some(inner.evaluate(leaf).unwrap_or(low_bits(inner.bits) / 3)),
        };
        let sum = self.terms.iter().try_fold(self.constant, |sum, term| {
            let mut factors = term.factors.iter();
            Some(sum.wrapping_add(factors.try_fold(term.coefficient, |k, atom| Some(k.wrapping_mul(of_atom(atom)?)))?))
        });
        Some(sum? & low_bits(self.bits))
    }

    /// The expression as text, with the name that `name` gives each value.
    pub fn display<'a>(&'a self, name: &'a dyn Fn(Value) -> String) -> impl fmt::Display + 'a {
        let of_atom = move |atom: &Atom| match atom {
            Atom::Iteration(_) => "iteration".to_owned(),
            Atom::VScale => "vscale".to_owned(),
            Atom::Value(value) => name(*value),
            Atom::Extended(inner, true) => format!("sext.i{}({})", inner.bits, inner.display(name)),
            Atom::Extended(inner, false) => format!("zext.i{}({})", inner.bits, inner.display(name)),
            Atom::Op(op, pair) => format!("{op}({}, {})", pair[0].display(name), pair[1].display(name)),
            Atom::Frozen(inner) => format!("freeze({})", inner.display(name)),
        };
        let terms = self.terms.iter().map(|term| {
            let product = term.factors.iter().map(of_atom).join(" * ");
            match sign_extend(term.coefficient, self.bits) {
                1 => product,
                -1 => format!("-{product}"),
                coefficient => format!("{coefficient} * {product}"),
            }
        });
        let constant = (self.constant != 0 || self.terms.is_empty()).then(|| self.offset().to_string());
        terms.chain(constant).join(" + ").replace("+ -", "- ")
    }
}

fn apply(op: Op, bits: u32, left: Lane, right: Lane) -> Lane {
    let ty = Scalar::Int(bits as u8);
    evaluate(op, Flags::empty(), ty, ty, &[left, right]).ok().flatten()
}

impl Add for &Expr {
    type Output = Expr;
    fn add(self, other: Self) -> Expr {
        Expr::from_terms(
            self.bits,
            self.constant.wrapping_add(other.constant),
            [&self.terms[..], &other.terms].concat(),
        )
    }
}

impl Neg for &Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        self.times(-1)
    }
}

impl Sub for &Expr {
    type Output = Expr;
    fn sub(self, other: Self) -> Expr {
        let negated =
            other.terms.iter().map(|term| Term { coefficient: term.coefficient.wrapping_neg(), ..term.clone() });
        let terms = self.terms.iter().cloned().chain(negated).collect();
        Expr::from_terms(self.bits, self.constant.wrapping_sub(other.constant), terms)
    }
}

impl Mul for &Expr {
    type Output = Expr;
    fn mul(self, other: Self) -> Expr {
        if let Some((factor, expr)) = self.as_signed().zip(Some(other)).or(other.as_signed().zip(Some(self))) {
            return expr.map_coefficients(self.bits, |coefficient| coefficient.wrapping_mul(factor as u64));
        }
        let products = self.terms.iter().cartesian_product(&other.terms).map(|(left, right)| Term {
            factors: left.factors.iter().merge(&right.factors).cloned().collect(),
            coefficient: left.coefficient.wrapping_mul(right.coefficient),
        });
        let scaled = [self.times(other.constant as i64).terms, other.times(self.constant as i64).terms];
        let terms = products.chain(scaled.into_iter().flatten()).collect();
        Expr::from_terms(self.bits, self.constant.wrapping_mul(other.constant), terms)
    }
}

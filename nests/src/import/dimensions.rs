//! Recovers the subscripts from offsets such as `i * n + j` (*delinearization*).
//!
//! All of this is guesswork. Any strides and subscripts are right that add up to the offset, and a check in front of the nest
//! tells whether different subscripts are different cells.

use std::cmp::Reverse;

use itertools::Itertools;
use vplan_ir::analysis::{Atom, Expr, Term};

use super::numbers::coefficient;

/// A shorter constant step, in elements, goes along a row.
const LEAST_ROW: i64 = 12;
/// Two constant steps within this factor are taken to have one stride.
const LEAST_RATIO: i64 = 4;
/// Each round of a division takes one term.
const MAX_TERMS: usize = 16;

/// The strides of an array of elements of `size` bytes, from the longest on, for accesses at these offsets. Those of
/// `others` may show what a stride is, where this array is only walked along its diagonals.
pub fn strides(offsets: &[Expr], others: &[Expr], size: i64) -> Vec<Expr> {
    let steps = |offsets: &[Expr]| {
        let steps = offsets.iter().flat_map(steps_of).map(|step| if is_negative(&step) { -&step } else { step });
        steps.unique().collect_vec()
    };
    let (constant, mut variable): (Vec<Expr>, Vec<Expr>) =
        steps(offsets).into_iter().partition(|step| step.terms().is_empty());
    let is_alike = |other: &Expr| variable.iter().any(|own| leading(own) == leading(other));
    variable.extend(steps(others).into_iter().filter(is_alike).collect_vec());

    // A walk along a diagonal has the stride and a little more.
    let plainness = |step: &Expr| (leading(step).map(coefficient), step.terms().len(), step.offset().abs());
    let variable = variable.into_iter().sorted_by_key(plainness);
    let variable = variable.unique_by(|step| leading(step).map(|term| term.factors.clone()));
    // Of two unknown strides, the later one to be defined is the longer. So it is in Fortran's descriptors.
    let rank = |step: &Expr| leading(step).map(|term| (term.factors.len(), term.factors.clone()));
    let variable = variable.sorted_by_key(|step| Reverse(rank(step)));

    let mut rows: Vec<i64> = Vec::new();
    let long = constant.iter().map(Expr::offset).filter(|&step| step >= LEAST_ROW * size && step % size == 0);
    for step in long.sorted_by_key(|step| (Reverse(step.trailing_zeros()), *step)) {
        match rows.iter_mut().find(|row| step / LEAST_RATIO < **row && **row / LEAST_RATIO < step) {
            Some(row) if *row % step == 0 => *row = step,
            Some(_) => {}
            None => rows.push(step),
        }
    }
    variable.chain(rows.into_iter().sorted().rev().chain([size]).map(|row| Expr::int(64, row))).collect()
}

/// What each counter adds to an offset.
fn steps_of(offset: &Expr) -> Vec<Expr> {
    let counters = offset.terms().iter().flat_map(|term| &term.factors).filter(|it| matches!(it, Atom::Iteration(_)));
    let step = |counter: &Atom| {
        let (moving, _) = offset.partition(|term| term.factors.contains(counter));
        moving.substituted(&mut |atom| (atom == counter).then(|| Expr::int(64, 1)))
    };
    counters.unique().map(step).collect()
}

/// The term of the highest degree.
fn leading(polynomial: &Expr) -> Option<&Term> {
    polynomial.terms().iter().max_by_key(|term| term.factors.len())
}

fn is_negative(polynomial: &Expr) -> bool {
    leading(polynomial).map_or(polynomial.offset(), coefficient) < 0
}

/// One polynomial for each stride, unless some bytes are left over.
pub fn subscripts(offset: &Expr, strides: &[Expr]) -> Option<Vec<Expr>> {
    let mut rest = offset.clone();
    let mut found: Vec<Expr> = Vec::new();
    for stride in strides {
        let mut subscript = quotient(&rest, stride);
        if starts_before_row(&(&rest - &(&subscript * stride)), stride) {
            subscript = subscript.plus(-1);
        }
        rest = &rest - &(&subscript * stride);
        found.push(subscript);
    }
    (rest.as_constant() == Some(0)).then_some(found)
}

/// Whether the rest of an offset belongs to the end of the row before, as that of `a[i * n + n - 1 - j]` does.
fn starts_before_row(rest: &Expr, stride: &Expr) -> bool {
    let (moving, start) = rest.partition(|term| matches!(term.factors[0], Atom::Iteration(_)));
    let goes_forward = !moving.terms().is_empty() && moving.terms().iter().all(|term| coefficient(term) > 0);
    // That is `a[i][j - 1]` under a guard.
    let is_neighbour = stride.as_signed().is_none_or(|row| start.offset() >= -row / LEAST_RATIO);
    is_negative(&start) && !(goes_forward && is_neighbour)
}

fn quotient(polynomial: &Expr, divisor: &Expr) -> Expr {
    let Some(lead) = leading(divisor) else {
        let nearest = |number: i64| (number as f64 / divisor.offset() as f64).round() as i64;
        let parts = polynomial.terms().iter().map(|term| product(term.factors.iter(), nearest(coefficient(term))));
        return parts.fold(Expr::int(64, nearest(polynomial.offset())), |sum, part| &sum + &part);
    };
    let divided = |term: &Term| {
        let mut left = term.factors.to_vec();
        for factor in &lead.factors {
            left.remove(left.iter().position(|it| it == factor)?);
        }
        let is_whole = coefficient(term) % coefficient(lead) == 0;
        is_whole.then(|| product(left.iter(), coefficient(term) / coefficient(lead)))
    };
    let mut quotient = Expr::int(64, 0);
    for _ in 0..MAX_TERMS {
        let rest = polynomial - &(&quotient * divisor);
        let mut terms = rest.terms().iter().sorted_by_key(|term| Reverse(term.factors.len()));
        let Some(part) = terms.find_map(divided) else { break };
        quotient = &quotient + &part;
    }
    quotient
}

fn product<'a>(factors: impl Iterator<Item = &'a Atom>, coefficient: i64) -> Expr {
    factors.fold(Expr::int(64, coefficient), |product, atom| &product * &Expr::atom(64, atom.clone()))
}

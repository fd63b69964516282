//! Runs of iterations that are known to be safe only once the scalar loop has got to them.
//!
//! ```text
//! loop {                   loop {
//!     body                     body
//! }                =>          if it is time: run the chain over the next span, and set the time after that span
//!                          }
//! ```
//!
//! The scalar loop is then a stage that is entered again and again. It runs the first iterations, whatever the chain leaves
//! of each span, and the one after it. A span ends where an access would enter a new page, since an access that has just
//! succeeded succeeds anywhere in its page. That lets loads run ahead of an exit, and keeps traps in the scalar loop. A span
//! also ends where two accesses cross, and where the range is split.

use std::ops::RangeInclusive;

use vplan_ir::analysis::{Affine, Expr};
use vplan_ir::{BinaryOp, Intrinsic};

/// What all assumptions together say about the spans of a loop.
pub struct Span<'s> {
    /// The iterations that the scalar loop runs first; at least one.
    pub peeled: u64,
    /// The iterations that a span has at most, each in terms of the number of its first.
    pub rooms: Vec<&'s Expr>,
    /// A bound on those.
    pub most: u64,
    /// Whether a stage may go back over iterations from before its span.
    pub may_go_back: bool,
    /// The array that stages may read only in aligned vectors.
    pub aligned: Option<&'s AlignedStream>,
    /// The counter that has to be in phase. A loop never has both this and such an array.
    pub phase: Option<&'s Phase>,
}

impl Span<'_> {
    /// The first iteration, from `first` on, at which stages of `vf` lanes may start; `None` if they may at any.
    pub fn next_start(&self, first: &Expr, vf: u32) -> Option<Expr> {
        let in_phase =
            |phase: &Phase| first + &remainder(&-&(&phase.start.clone().frozen() + first), phase.period.into());
        self.aligned.map(|stream| stream.next_aligned(first, vf)).or(self.phase.map(in_phase))
    }
}

/// A counter that moves by one, and of which `period` neighbouring values [share](super::shared) an element.
#[derive(Clone, PartialEq)]
pub struct Phase {
    /// What it is in iteration 0.
    pub start: Expr,
    /// A power of two.
    pub period: u32,
}

impl Phase {
    pub fn holds_at_start(&self) -> bool {
        self.start.trailing_zeros() >= self.period.ilog2()
    }
}

/// An array that a search reads [ahead](super::read_ahead), one aligned vector in each round.
#[derive(Clone, PartialEq)]
pub struct AlignedStream {
    pub address: Affine,
    /// The size of an element; negative if the search goes backward.
    pub stride: i64,
    /// The size of the widest vector that may be read.
    pub most_bytes: u64,
}

impl AlignedStream {
    /// Valgrind reports a smaller load that is partly outside its object, even an aligned one.
    const LEAST_BYTES: u64 = 4;

    /// The lanes that a vector of it may have.
    pub fn vfs(&self) -> RangeInclusive<u32> {
        let lanes = |bytes: u64| (bytes / self.stride.unsigned_abs()) as u32;
        lanes(Self::LEAST_BYTES).max(1)..=lanes(self.most_bytes)
    }

    /// The first iteration, from `first` on, at which an aligned vector of `vf` lanes starts.
    fn next_aligned(&self, first: &Expr, vf: u32) -> Expr {
        let size = self.stride.abs();
        let here = self.address.at(first).frozen();
        // Going backward, the first lane is the last element of its vector.
        let ahead = if self.stride > 0 { -&here } else { here.plus(size) };
        let bytes = remainder(&ahead, size.unsigned_abs() * u64::from(vf));
        first + &quotient(&bytes, size.unsigned_abs())
    }
}

pub fn umin(left: Expr, right: Expr) -> Expr {
    Expr::op(Intrinsic::UMin, left, right)
}

pub fn quotient(dividend: &Expr, divisor: u64) -> Expr {
    match divisor {
        1 => dividend.clone(),
        _ => Expr::op(BinaryOp::UDiv, dividend.clone(), Expr::int(64, divisor as i64)),
    }
}

pub fn remainder(dividend: &Expr, divisor: u64) -> Expr {
    dividend - &quotient(dividend, divisor).times(divisor as i64)
}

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
//! also ends where two accesses cross, and at a [cut](super::cuts).

use std::ops::RangeInclusive;

use vplan_ir::analysis::{Affine, Atom, Expr};
use vplan_ir::{Access, BinaryOp, Inst, InstKind, Intrinsic, Value};

use super::source::Source;
use crate::{Blocker, Reason};

/// With longer strides, a page has too few iterations.
const MAX_STRIDE: u64 = 128;

pub(super) struct Span {
    /// The iterations that the scalar loop runs first; at least one.
    pub wait: u64,
    /// The iterations that a span has at most, each in terms of the number of its first.
    pub rooms: Vec<Expr>,
    /// A bound on those.
    pub most: u64,
    /// Whether a stage may go back over iterations from before its span.
    pub may_overlap: bool,
    /// The array that stages may read only in aligned vectors.
    pub aligned: Option<AlignedStream>,
}

/// An array that a search reads [ahead](super::ahead), one aligned vector in each round.
#[derive(Clone, PartialEq)]
pub(super) struct AlignedStream {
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
    pub fn next_aligned(&self, first: &Expr, vf: u32) -> Expr {
        let size = self.stride.abs();
        let here = self.address.at(first).frozen();
        // Going backward, the first lane is the last element of its vector.
        let ahead = if self.stride > 0 { -&here } else { here.plus(size) };
        let bytes = remainder(&ahead, size.unsigned_abs() * u64::from(vf));
        first + &quotient(&bytes, size.unsigned_abs())
    }
}

impl Default for Span {
    fn default() -> Self {
        Self { wait: 1, rooms: Vec::new(), most: u64::MAX, may_overlap: true, aligned: None }
    }
}

impl Source<'_> {
    /// In an expression, the number of the first iteration of a span.
    pub fn first(&self) -> Expr {
        Expr::atom(64, Atom::Iteration(self.id))
    }

    /// The number of the iteration after the last that stages run.
    pub fn end(&self) -> Expr {
        let rooms = self.span.iter().flat_map(|span| span.rooms.iter().cloned());
        let Some(room) = rooms.reduce(umin) else { return self.iterations() };
        &self.first() + &umin(room, &self.iterations() - &self.first())
    }

    /// The array that stages may read only in aligned vectors.
    pub fn aligned_stream(&self) -> Option<&AlignedStream> {
        self.span.as_ref()?.aligned.as_ref()
    }

    /// Keeps each access that may trap within its page.
    pub(super) fn contain_traps(&mut self, blockers: &mut Vec<Blocker>) {
        for (value, inst) in self.instructions() {
            if matches!(inst.kind, InstKind::Load(access) | InstKind::Store(access) if access.may_trap)
                && self.stay_in_page(value, inst).is_none()
            {
                blockers.push(Blocker::new(Reason::MayTrap, inst.location));
            }
        }
    }

    /// If an index wraps after all, a check keeps the span from the chain.
    pub(super) fn affine_address(&mut self, access: &Inst) -> Option<Affine> {
        let expr = self.scev.of(access.operands[0]);
        self.scev.affine(&expr, &mut Vec::new())
    }

    /// Ends each span where an access would leave the page that it touched in the iteration before the span.
    ///
    /// The room is measured from the front of that access: its last byte going up, its first going down. Each later
    /// access of the span has its front in that page too, and the rest of it lies between there and what was touched.
    pub(super) fn stay_in_page(&mut self, value: Value, access: &Inst) -> Option<()> {
        let (address, data) = (self.affine_address(access)?, access.operands.get(1).copied().unwrap_or(value));
        let stride =
            address.step.as_signed().filter(|it| it.unsigned_abs() <= MAX_STRIDE && self.always_runs(value))?;
        let (touched, bytes) = (address.at(&self.first().plus(-1)), self.analyses.function.ty(data).element().bytes());
        let span = self.span.get_or_insert_default();
        if stride != 0 {
            // From the last byte to the end of its page is the offset of the negated end.
            let front = if stride > 0 { -&touched.plus(bytes as i64) } else { touched };
            let room = quotient(&remainder(&front, Access::PAGE_BYTES), stride.unsigned_abs());
            span.most = span.most.min((Access::PAGE_BYTES - 1) / stride.unsigned_abs());
            span.rooms.extend(Some(room).filter(|room| !span.rooms.contains(room)));
        }
        Some(())
    }
}

pub(super) fn umin(left: Expr, right: Expr) -> Expr {
    Expr::op(Intrinsic::UMin, left, right)
}

fn quotient(dividend: &Expr, divisor: u64) -> Expr {
    match divisor {
        1 => dividend.clone(),
        _ => Expr::op(BinaryOp::UDiv, dividend.clone(), Expr::int(64, divisor as i64)),
    }
}

fn remainder(dividend: &Expr, divisor: u64) -> Expr {
    dividend - &quotient(dividend, divisor).times(divisor as i64)
}

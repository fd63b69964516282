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
}

impl Default for Span {
    fn default() -> Self {
        Self { wait: 1, rooms: Vec::new(), most: u64::MAX, may_overlap: true }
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
    pub(super) fn stay_in_page(&mut self, value: Value, access: &Inst) -> Option<()> {
        let (address, data) = (self.affine_address(access)?, access.operands.get(1).copied().unwrap_or(value));
        let stride =
            address.step.as_signed().filter(|it| it.unsigned_abs() <= MAX_STRIDE && self.always_runs(value))?;
        let (touched, bytes) = (address.at(&self.first().plus(-1)), self.analyses.function.ty(data).element().bytes());
        let span = self.span.get_or_insert_default();
        if stride != 0 {
            let quotient =
                |dividend: &Expr, by: u64| Expr::op(BinaryOp::UDiv, dividend.clone(), Expr::int(64, by as i64));
            // From the last byte to the end of its page is the offset of the negated end.
            let front = if stride > 0 { -&touched.plus(bytes as i64) } else { touched };
            let offset = &front - &quotient(&front, Access::PAGE_BYTES).times(Access::PAGE_BYTES as i64);
            let room = if stride.abs() == 1 { offset } else { quotient(&offset, stride.unsigned_abs()) };
            span.most = span.most.min((Access::PAGE_BYTES - 1) / stride.unsigned_abs());
            span.rooms.extend(Some(room).filter(|room| !span.rooms.contains(room)));
        }
        Some(())
    }
}

pub(super) fn umin(left: Expr, right: Expr) -> Expr {
    Expr::op(Intrinsic::UMin, left, right)
}

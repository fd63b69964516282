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
//! also ends where two accesses cross.

use rustc_hash::FxHashSet;
use vplan_ir::analysis::{Affine, Atom, Expr};
use vplan_ir::{Access, BinaryOp, Block, Inst, InstKind, Intrinsic, Value};

use super::access::lies_in_object;
use super::source::Source;
use crate::{Blocker, Reason};

/// Most searches end sooner than this, so they never get to the vector code.
const SEARCH_WAIT: u64 = 16;
/// With longer strides, a page has too few iterations.
const MAX_STRIDE: u64 = 128;
/// The length of a span that nothing else limits.
const LONGEST: i64 = 1 << 20;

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

/// A place that can be read for every iteration of a span.
#[derive(PartialEq)]
pub(super) struct Ahead {
    pub address: Affine,
    pub bytes: u64,
    /// Whether that is thanks to its page, and not to its object.
    pub is_speculative: bool,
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

    /// Makes the loads that the early exits depend on safe to run ahead of them. Tells whether all are.
    pub(super) fn read_ahead(&mut self, may_speculate: bool) -> bool {
        self.span.get_or_insert_default().wait = SEARCH_WAIT;
        let mut unsafe_loads: Vec<(Option<Affine>, u64)> = Vec::new();
        for (value, inst) in self.exit_loads() {
            let (address, bytes) = (self.affine_address(inst), self.analyses.function.ty(value).element().bytes());
            let is_sanitized = self.analyses.function.attrs.sanitized;
            let is_speculative = match &address {
                Some(it) if it.step.as_constant() == Some(0) && self.always_runs(value) => false,
                Some(it) if !is_sanitized && lies_in_object(self, it, bytes) => false,
                Some(_) if !is_sanitized && may_speculate && self.stay_in_page(value, inst).is_some() => true,
                _ => {
                    unsafe_loads.push((address, bytes));
                    continue;
                }
            };
            self.ahead.extend(address.map(|address| Ahead { address, bytes, is_speculative }));
        }
        // The run may end anywhere, so checks look no further than the span.
        let span = self.span.get_or_insert_default();
        let (room, is_counted) = (span.rooms.drain(..).reduce(umin), self.exits.count.is_some());
        if let Some(room) = room.or((!is_counted).then(|| Expr::int(64, LONGEST))) {
            let end = &self.first() + &room;
            self.last = if is_counted { umin(self.last.clone(), end) } else { end };
        }
        let has_twin = |(address, bytes): &(Option<Affine>, u64)| {
            self.ahead.iter().any(|twin| Some(&twin.address) == address.as_ref() && twin.bytes == *bytes)
        };
        unsafe_loads.iter().all(has_twin)
    }

    /// If an index wraps after all, a check keeps the span from the chain.
    fn affine_address(&mut self, access: &Inst) -> Option<Affine> {
        let expr = self.scev.of(access.operands[0]);
        self.scev.affine(&expr, &mut Vec::new())
    }

    /// Ends each span where an access would leave the page that it touched in the iteration before the span.
    fn stay_in_page(&mut self, value: Value, access: &Inst) -> Option<()> {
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

impl<'a> Source<'a> {
    /// The loads that decide whether the loop leaves early, in order.
    fn exit_loads(&self) -> Vec<(Value, &'a Inst)> {
        let (function, cfg, header) = (self.analyses.function, self.analyses.cfg, self.blocks[0]);
        let condition = |block: &Block| function.terminator(*block).and_then(|(_, end)| end.operands.first().copied());
        let is_fork = |block: &&Block| {
            function.successors(**block).iter().filter(|&&to| self.analyses.loops.contains(self.id, to)).count() > 1
        };
        let mut forks = Some(self.blocks.iter().filter(is_fork).filter_map(condition));
        let (mut pending, mut seen): (Vec<Value>, FxHashSet<Value>) =
            (self.exits.early.iter().filter_map(condition).collect(), FxHashSet::default());
        if self.exits.early.iter().any(|&block| !cfg.dominates(block, self.latch)) {
            pending.extend(forks.take().into_iter().flatten());
        }
        while let Some(value) = pending.pop() {
            let Some(inst) = function.inst(value).filter(|_| self.is_inside(value) && seen.insert(value)) else {
                continue;
            };
            if inst.kind == InstKind::Phi && function.block_of(value) != Some(header) {
                pending.extend(forks.take().into_iter().flatten());
            }
            pending.extend(&inst.operands);
        }
        let is_wanted = |(value, inst): &(Value, &Inst)| matches!(inst.kind, InstKind::Load(_)) && seen.contains(value);
        self.instructions().into_iter().filter(is_wanted).collect()
    }
}

fn umin(left: Expr, right: Expr) -> Expr {
    Expr::op(Intrinsic::UMin, left, right)
}

//! Which loads may run ahead of an early exit.

use rustc_hash::FxHashSet;
use vplan_ir::analysis::{Affine, Expr};
use vplan_ir::{Block, Inst, InstKind, Value};

use super::access::lies_in_object;
use super::source::Source;
use super::span::umin;

/// Most searches end sooner than this, so they never get to the vector code.
const SEARCH_WAIT: u64 = 16;
/// The length of a span that nothing else limits.
const LONGEST: i64 = 1 << 20;

/// A place that can be read for every iteration of a span.
#[derive(PartialEq)]
pub(super) struct Ahead {
    pub address: Affine,
    pub bytes: u64,
    /// Whether that is thanks to its page, and not to its object.
    pub is_speculative: bool,
}

impl<'a> Source<'a> {
    /// Makes the loads that the early exits depend on safe to run ahead of them. Tells whether all are. From
    /// then on, the end of the span is the last iteration.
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

//! Whether a fast path would be simpler than its loop. That is asked before one is built, to save the time.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::{Inst, InstKind, Op, Scalar, Value};

use super::{Guess, Source, is_scalar};
use crate::loops::tuning::TUNING;

impl Source<'_> {
    /// The guess, if its fast path is rid of anything that would block the loop or make it gather.
    pub(super) fn if_simpler(&self, guess: Guess) -> Option<Guess> {
        let warm = guess.blocks.iter().flat_map(|&block| self.function.body(block)).collect_vec();
        let has_store = warm.iter().any(|(_, inst)| matches!(inst.kind, InstKind::Store(_)));
        if !guess.has_cold_path {
            return self.has_simpler_form(&warm, has_store).then_some(guess);
        }
        if has_store || self.function.phis(self.header()).any(|(phi, _)| self.sums_loads(phi, &guess)) {
            return Some(guess);
        }
        if self.analyses.counts.is_some() {
            return Some(guess);
        }
        // The loop is there for what its cold path does, and the warm way is a search for the next time. In text, that is long.
        let mut loads = warm.iter().filter(|(_, inst)| matches!(inst.kind, InstKind::Load(_))).peekable();
        let is_text = loads.peek().is_some() && loads.all(|&(load, _)| self.function.ty(load).bits() <= 16);
        is_text.then_some(Guess { likelihood: TUNING.text_is_plain, ..guess })
    }

    fn has_simpler_form(&self, warm: &[(Value, &Inst)], has_store: bool) -> bool {
        let is_cell = |value: Value, inst: &Inst| {
            let element = self.function.ty(value).element();
            let is_load = matches!(inst.kind, InstKind::Load(_)) && (element == Scalar::Ptr || element.is_int());
            is_load && self.has_fixed_address(inst.operands[0], 3)
        };
        let cells = warm.iter().filter(|&&(value, inst)| has_store && is_cell(value, inst)).map(|&(value, _)| value);
        self.feeds_address_or_exit(&cells.collect(), warm)
            || warm.iter().any(|&(value, inst)| self.is_spelled_out(value, inst))
            || self.with_counters(|counters| warm.iter().any(|&(value, _)| counters.choice(value).is_some()))
    }

    /// Whether the next value of a phi of the header is computed from itself and from a value that varies, as a sum is.
    fn sums_loads(&self, phi: Value, guess: &Guess) -> bool {
        let is_own_step = |(value, inst): (Value, &Inst)| {
            let is_arithmetic = matches!(inst.op(), Some(Op::Binary(_) | Op::Intrinsic(_)));
            let has_term = inst.operands.iter().any(|&it| it != phi && !self.is_invariant(it));
            is_arithmetic && has_term && inst.operands.contains(&phi) && is_scalar(self.function, value)
        };
        guess.blocks.iter().flat_map(|&block| self.function.body(block)).any(is_own_step)
    }

    /// Whether any of these values goes into an address or into the test of an exit.
    fn feeds_address_or_exit(&self, sources: &FxHashSet<Value>, warm: &[(Value, &Inst)]) -> bool {
        let leaves = |inst: &Inst| inst.is_terminator() && inst.blocks.iter().any(|to| !self.blocks.contains(to));
        let users =
            warm.iter().filter(|(_, it)| leaves(it) || matches!(it.kind, InstKind::Load(_) | InstKind::Store(_)));
        let mut pending = users.filter_map(|(_, inst)| inst.operands.first().copied()).collect_vec();
        let mut seen: FxHashSet<Value> = FxHashSet::default();
        while let Some(value) = pending.pop().filter(|_| !sources.is_empty()) {
            if sources.contains(&value) {
                return true;
            }
            if !self.is_invariant(value) && seen.insert(value) {
                pending.extend(self.function.inst(value).into_iter().flat_map(|inst| &inst.operands));
            }
        }
        false
    }
}

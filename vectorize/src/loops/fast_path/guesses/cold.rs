//! Which blocks and edges of a loop are taken to be cold.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::{Block, InstKind, IntPredicate, Op, Value};

use super::{Guess, Source};
use crate::loops::fast_path::choices::Counters;
use crate::loops::tuning::TUNING;

impl Source<'_> {
    /// The blocks that are left without the `blocked` ones and without the cold edges, if they get to the latch.
    pub(super) fn warm_blocks(&self, blocked: &[Block]) -> Option<Guess> {
        let mut reached: FxHashSet<Block> = FxHashSet::from_iter([self.header()]);
        let mut guess = Guess {
            blocks: Vec::new(),
            cold_edges: Vec::new(),
            inner: None,
            period: None,
            has_cold_path: false,
            likelihood: 1.0,
        };
        for &block in &self.blocks {
            if !reached.contains(&block) {
                continue;
            }
            if blocked.contains(&block) {
                if self.analyses.cfg.dominates(block, self.latch) {
                    return None;
                }
                match self.analyses.counts {
                    Some(counts) if counts.of_block(block) > counts.of_block(self.header()) * TUNING.rare_share => {
                        return None;
                    }
                    Some(_) => {}
                    // Nothing says that this call is rare, but for its being under a condition.
                    None => guess.likelihood = TUNING.call_is_cold,
                }
                continue;
            }
            guess.blocks.push(block);
            let cold = self.cold_successor(block);
            guess.cold_edges.extend(cold.map(|to| (block, to)));
            reached.extend(self.function.successors(block).iter().filter(|&&to| Some(to) != cold));
        }
        guess.has_cold_path = guess.blocks.len() < self.blocks.len();
        guess.blocks.contains(&self.latch).then_some(guess)
    }

    /// The guess that nothing runs under the outermost condition of any blocked block: not just that a `push` has room,
    /// but that there is none.
    pub(super) fn wider(&self, narrow: &Guess) -> Option<Guess> {
        let cfg = self.analyses.cfg;
        let cold = self.blocks.iter().copied().filter(|block| !narrow.blocks.contains(block)).collect_vec();
        let leads_there =
            |&block: &Block| !cfg.dominates(block, self.latch) && cold.iter().any(|&it| cfg.dominates(block, it));
        let wide = self.warm_blocks(&self.blocks.iter().copied().filter(leads_there).collect_vec())?;
        (wide.blocks != narrow.blocks).then_some(wide)
    }

    /// The way out of a block that its weights call rare, or that is taken when a counter is at its bound.
    fn cold_successor(&self, block: Block) -> Option<Block> {
        let (branch, inst) = self.function.terminator(block).filter(|(_, inst)| inst.kind == InstKind::Branch)?;
        let side = match self.function.branch_weights(branch) {
            Some(&[first, second]) if u64::from(first.min(second)) * TUNING.cold_odds < first.max(second).into() => {
                usize::from(second < first)
            }
            _ => usize::from(!self.with_counters(|counters| outcome_at_bound(counters, inst.operands[0], 2))?),
        };
        let to = inst.blocks[side];
        // The last of some chunks may be empty, and then skips the loop over its items.
        let loops = self.analyses.loops;
        let mut inner = self.blocks.iter().filter_map(|&block| loops.of_block(block));
        let skips_loop = inner.any(|it| loops[it].preheader == Some(inst.blocks[1 - side]));
        let is_detour = self.blocks.contains(&to) && (!self.analyses.cfg.dominates(to, self.latch) || skips_loop);
        let is_own = self.analyses.loops.of_block(block) == Some(self.id);
        (is_detour && is_own).then_some(to)
    }
}

/// What a condition is when a counter has got to a bound, if it tests that for equality.
fn outcome_at_bound(counters: &Counters<'_>, condition: Value, depth: u32) -> Option<bool> {
    let function = counters.function;
    let inst = function.inst(condition)?;
    let either = |parts: [Value; 2], outcome: bool| {
        let is_at_bound = |part: Value| depth > 0 && outcome_at_bound(counters, part, depth - 1) == Some(outcome);
        parts.into_iter().any(is_at_bound).then_some(outcome)
    };
    match (inst.op()?, inst.operands.as_slice()) {
        (Op::ICmp(IntPredicate::Eq), _) => counters.counter_at_bound(condition).map(|_| true),
        (Op::ICmp(IntPredicate::Ne), _) => counters.counter_at_bound(condition).map(|_| false),
        (Op::Select, &[first, always, second]) if function.constant_bits(always) == Some(1) => {
            either([first, second], true)
        }
        (Op::Select, &[first, second, never]) if function.constant_bits(never) == Some(0) => {
            either([first, second], false)
        }
        _ => None,
    }
}

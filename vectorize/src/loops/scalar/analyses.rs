//! What is known about the whole function, which all its loops share.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::analysis::{Aliasing, Cfg, LoopId, Loops, Scev};
use vplan_ir::{Block, Function, InstKind, LoopHints};

use super::premises::Premises;
use crate::profile::{BlockCounts, LoopProfile};

/// For each loop, the blocks after it that read its values other than through phis.
pub type OpenReaders = FxHashMap<LoopId, Vec<Block>>;

/// A function in loop form, with its analyses.
#[derive(Clone, Copy)]
pub struct Analyses<'a> {
    pub function: &'a Function,
    pub cfg: &'a Cfg,
    pub loops: &'a Loops,
    pub aliasing: Aliasing<'a>,
    /// The function's instructions.
    pub size: usize,
    /// The open loops, which are found when they are first needed.
    pub open: &'a OnceLock<OpenReaders>,
    /// If the function has a profile.
    pub counts: Option<&'a BlockCounts>,
    /// If the loop at hand is a fast path, what that rests on.
    pub premises: Option<&'a Premises>,
}

impl<'a> Analyses<'a> {
    /// The scalar evolution of a loop, with nothing assumed.
    pub fn scev(self, id: LoopId) -> Scev<'a> {
        Scev::new(self.function, self.cfg, self.loops, id)
    }

    /// What the host has said about a loop, and where it is.
    pub fn hints(self, id: LoopId) -> LoopHints {
        let the_loop = &self.loops[id];
        let mut branches = the_loop.latches.iter().filter_map(|&latch| self.function.terminator(latch));
        let mut hints = branches.find_map(|(branch, _)| self.function.loop_hints(branch)).cloned().unwrap_or_default();
        let first_located = || self.function.body(the_loop.header).find_map(|(_, inst)| inst.location);
        hints.location = hints.location.or_else(first_located);
        hints
    }

    /// What a profile says of a loop. A fast path has that of its source.
    pub fn profile(self, id: LoopId) -> Option<LoopProfile> {
        self.premises.map_or_else(|| Some(self.counts?.of_loop(self.loops, id)), |premises| premises.profile)
    }

    /// The blocks of a loop and of those inside it, in reverse post-order, unless it is larger than these limits.
    pub fn blocks_of(self, id: LoopId, max_blocks: usize, max_instructions: usize) -> Option<Vec<Block>> {
        let Self { function, cfg, loops, .. } = self;
        let mut found = vec![loops[id].header];
        let mut seen: FxHashSet<Block> = found.iter().copied().collect();
        for position in 0..=max_blocks {
            let Some(&block) = found.get(position) else {
                found.sort_by_key(|&block| cfg.position(block));
                let size: usize = found.iter().map(|&block| function.insts(block).len()).sum();
                return (size <= max_instructions).then_some(found);
            };
            found.extend(function.successors(block).iter().filter(|&&to| loops.contains(id, to) && seen.insert(to)));
        }
        None
    }

    /// Whether a value of the loop is read outside it, other than by a phi on an edge that leaves it. Such a loop is not
    /// in loop-closed form, so it cannot be given a second way out.
    pub fn is_open(self, id: LoopId) -> bool {
        !self.open_readers(id).is_empty()
    }

    /// The blocks that make a loop [open](Self::is_open).
    pub fn open_readers(self, id: LoopId) -> &'a [Block] {
        self.open.get_or_init(|| self.open_loops()).get(&id).map_or(&[], Vec::as_slice)
    }

    fn open_loops(self) -> OpenReaders {
        let Self { function, loops, .. } = self;
        let mut open = OpenReaders::default();
        for home in function.blocks() {
            for (_, inst) in function.body(home) {
                for (index, &value) in inst.operands.iter().enumerate() {
                    // A phi reads its operand at the end of the edge's source.
                    let is_closing = inst.kind == InstKind::Phi && function.ty(value).element().is_element();
                    let reader = if is_closing { inst.blocks[index] } else { home };
                    let own = function.block_of(value).and_then(|block| loops.of_block(block));
                    let around = std::iter::successors(own, |&id| loops[id].parent);
                    around
                        .take_while(|&id| !loops.contains(id, reader))
                        .for_each(|id| open.entry(id).or_default().push(reader));
                }
            }
        }
        open
    }
}

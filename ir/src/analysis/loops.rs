//! Natural loops and how they nest.

use slotmap::{SecondaryMap, SlotMap};

use super::Cfg;
use crate::{Block, Function, InstKind, Value};

slotmap::new_key_type! {
    /// A loop of [`Loops`].
    pub struct LoopId;
}

/// The blocks from which an edge back to one header can be reached without passing that header.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loop {
    /// The block that dominates all others.
    pub header: Block,
    /// The blocks that go back to the header, one for each edge.
    pub latches: Vec<Block>,
    /// The only block that enters the loop, if it does nothing but jump there.
    pub preheader: Option<Block>,
    /// The blocks that are in no inner loop, in reverse post-order.
    pub blocks: Vec<Block>,
    /// The next loop out.
    pub parent: Option<LoopId>,
    /// Whether no loop is inside it.
    pub is_innermost: bool,
    /// This loop and those inside it have the preorder numbers from `first` on, `size` of them.
    first: u32,
    size: u32,
}

impl Loop {
    /// The block that goes back to the header, if only one edge does.
    pub fn latch(&self) -> Option<Block> {
        (self.latches.len() == 1).then(|| self.latches[0])
    }
}

/// The loops of a function. A cycle with several entries is no loop.
#[derive(Clone, Debug, Default)]
pub struct Loops {
    loops: SlotMap<LoopId, Loop>,
    innermost: SecondaryMap<Block, LoopId>,
    order: Vec<LoopId>,
}

impl Loops {
    /// Finds the loops.
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let mut this = Self::default();
        let mut outermost: SecondaryMap<LoopId, LoopId> = SecondaryMap::new();
        // Inner headers come later in reverse post-order, so they are found first.
        for &header in cfg.reverse_post_order().iter().rev() {
            let is_latch = |&block: &Block| cfg.is_reachable(block) && cfg.dominates(header, block);
            if !cfg.predecessors(header).iter().any(is_latch) {
                continue;
            }
            let (latches, entries): (Vec<Block>, Vec<Block>) =
                cfg.predecessors(header).iter().partition(|b| is_latch(b));
            let only_jumps =
                |block: Block| function.terminator(block).is_some_and(|(_, end)| end.kind == InstKind::Jump);
            let preheader = (entries.len() == 1 && only_jumps(entries[0])).then(|| entries[0]);
            let blocks = Vec::new();
            let found =
                Loop { header, latches, preheader, blocks, parent: None, is_innermost: true, first: 0, size: 1 };
            let id = this.loops.insert(found);
            this.claim_blocks(id, cfg, &mut outermost);
        }
        for &block in cfg.reverse_post_order() {
            if let Some(&id) = this.innermost.get(block) {
                this.loops[id].blocks.push(block);
            }
        }
        this.number(function, cfg);
        this
    }

    /// Walks back from the latches, stepping over the inner loops that it meets.
    fn claim_blocks(&mut self, id: LoopId, cfg: &Cfg, outermost: &mut SecondaryMap<LoopId, LoopId>) {
        self.innermost.insert(self.loops[id].header, id);
        let mut pending = self.loops[id].latches.clone();
        while let Some(block) = pending.pop() {
            let entry = match self.innermost.get(block) {
                _ if !cfg.is_reachable(block) => continue,
                None => {
                    self.innermost.insert(block, id);
                    block
                }
                Some(&inner) => {
                    let mut top = inner;
                    // Pointing each loop on the way at `id` keeps the next walk short.
                    while top != id
                        && let Some(next) = outermost.insert(top, id)
                    {
                        top = next;
                    }
                    if top == id {
                        continue;
                    }
                    self.loops[top].parent = Some(id);
                    self.loops[top].first = self.loops[id].size;
                    self.loops[id].size += self.loops[top].size;
                    self.loops[id].is_innermost = false;
                    self.loops[top].header
                }
            };
            pending.extend(cfg.predecessors(entry));
        }
    }

    fn number(&mut self, function: &Function, cfg: &Cfg) {
        let headed_by = |this: &Self, block: Block| this.of_block(block).filter(|&id| this[id].header == block);
        let mut next = 0;
        for &block in cfg.reverse_post_order() {
            let Some(id) = headed_by(self, block) else { continue };
            self.loops[id].first += match self.loops[id].parent {
                Some(parent) => self.loops[parent].first,
                None => {
                    next += self.loops[id].size;
                    next - self.loops[id].size
                }
            };
        }
        self.order = function.blocks().filter_map(|block| headed_by(self, block)).collect();
    }

    /// Every loop, in the layout order of the headers.
    pub fn ids(&self) -> &[LoopId] {
        &self.order
    }

    /// The innermost loop that holds a block.
    pub fn of_block(&self, block: Block) -> Option<LoopId> {
        self.innermost.get(block).copied()
    }

    /// Whether `inner` is `outer` or lies inside it.
    pub fn encloses(&self, outer: LoopId, inner: LoopId) -> bool {
        (self[outer].first..self[outer].first + self[outer].size).contains(&self[inner].first)
    }

    /// Whether a block is in a loop, at any depth.
    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.of_block(block).is_some_and(|inner| self.encloses(id, inner))
    }

    /// Whether a value is computed in a loop, at any depth.
    pub fn defines(&self, id: LoopId, function: &Function, value: Value) -> bool {
        function.block_of(value).is_some_and(|block| self.contains(id, block))
    }
}

impl std::ops::Index<LoopId> for Loops {
    type Output = Loop;
    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id]
    }
}

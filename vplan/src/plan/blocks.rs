//! Basic blocks, regions, and the edges between them.

use std::sync::Arc;

use itertools::Itertools;
use smallvec::SmallVec;
use vplan_recipes::Width;

use super::{Plan, RecipeId};
use crate::Place;

slotmap::new_key_type! {
    /// A basic block or a region of a [`Plan`].
    pub struct BlockId;
}

/// How a loop region runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoopShape {
    /// The iterations of the source loop that one round covers.
    pub width: Width,
    /// The most rounds that it can run, if that is known. With one round, it is lowered to no loop at all.
    pub max_rounds: Option<u64>,
    /// For an inner loop that lanes join or leave one by one, the rounds that each lane after the first may add.
    pub stagger: u8,
    /// For an inner loop that is unrolled, how many iterations a round has in each lane. `max_rounds` counts those.
    pub turns: u8,
}

impl LoopShape {
    /// A loop of any number of rounds.
    pub fn new(width: Width) -> Self {
        Self { width, max_rounds: None, stagger: 0, turns: 1 }
    }
}

/// What a region does with the blocks inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RegionKind {
    /// Repeats them until the branch at the end of its exiting block says to leave. The edge back is implied. An edge
    /// from any other of its blocks to the outside is a side exit.
    Loop(LoopShape),
    /// Runs them once for each lane of this width, or just once for uniform values.
    Replicator(Option<Width>),
}

/// Blocks that are entered at one and left at another. The edges between them make no cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Region {
    /// What it does with them.
    pub kind: RegionKind,
    /// The basic block that runs first; a loop's header.
    pub entry: BlockId,
    /// The basic block that runs last; a loop's latch.
    pub exiting: BlockId,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub name: Arc<str>,
    pub parent: Option<BlockId>,
    pub predecessors: SmallVec<[BlockId; 2]>,
    pub successors: SmallVec<[BlockId; 2]>,
    pub region: Option<Region>,
    pub is_scalable: bool,
    pub first: Option<RecipeId>,
    pub last: Option<RecipeId>,
}

impl Plan {
    /// Makes an empty basic block with no edges, in the region `parent` or at the top.
    pub fn add_block(&mut self, name: &str, parent: Option<BlockId>) -> BlockId {
        let predecessors = SmallVec::new();
        let successors = SmallVec::new();
        let is_scalable = self.blocks.get(parent.unwrap_or(self.entry)).is_some_and(|around| around.is_scalable);
        self.blocks.insert(Block {
            name: name.into(),
            parent,
            predecessors,
            successors,
            region: None,
            is_scalable,
            first: None,
            last: None,
        })
    }

    /// Makes a region with no edges and one empty basic block, which is both its entry and its exiting block.
    pub fn add_region(
        &mut self,
        name: &str,
        entry_name: &str,
        kind: RegionKind,
        parent: Option<BlockId>,
    ) -> (BlockId, BlockId) {
        let region = self.add_block(name, parent);
        let entry = self.add_block(entry_name, Some(region));
        self.blocks[region].region = Some(Region { kind, entry, exiting: entry });
        (region, entry)
    }

    /// Makes another of a region's blocks its exiting block.
    pub fn set_exiting(&mut self, region: BlockId, exiting: BlockId) {
        self.blocks[region].region.iter_mut().for_each(|region| region.exiting = exiting);
    }

    /// Removes a basic block with its recipes and edges. Phis in its successors are the caller's to correct.
    pub fn remove_block(&mut self, block: BlockId) {
        self.recipes(block).collect_vec().into_iter().rev().for_each(|id| self.remove(id));
        self.disconnect(block);
        for from in std::mem::take(&mut self.blocks[block].predecessors) {
            self.blocks[from].successors.retain(|&mut to| to != block);
        }
        self.blocks.remove(block);
    }

    /// Adds an edge, as the last that leaves `from` and the last that enters `to`.
    pub fn connect(&mut self, from: BlockId, to: BlockId) {
        self.blocks[from].successors.push(to);
        self.blocks[to].predecessors.push(from);
    }

    /// Removes every edge that leaves a block. Phis in its successors are the caller's to correct.
    pub fn disconnect(&mut self, from: BlockId) {
        for to in std::mem::take(&mut self.blocks[from].successors) {
            self.blocks[to].predecessors.retain(|&mut source| source != from);
        }
    }

    /// Puts a block into `region`, which has no edges yet and gets the block's.
    pub(crate) fn wrap(&mut self, block: BlockId, region: BlockId) {
        let old = &mut self.blocks[block];
        let predecessors = std::mem::take(&mut old.predecessors);
        let successors = std::mem::take(&mut old.successors);
        old.parent = Some(region);
        for &other in predecessors.iter().chain(&successors) {
            let Block { predecessors, successors, .. } = &mut self.blocks[other];
            predecessors.iter_mut().chain(successors).filter(|end| **end == block).for_each(|end| *end = region);
        }
        (self.blocks[region].predecessors, self.blocks[region].successors) = (predecessors, successors);
    }

    /// Moves the recipes from `first` on, and the edges that leave their block, to a new block. Nothing leads to it yet.
    pub fn split_block(&mut self, first: RecipeId, name: &str) -> BlockId {
        let head = self.block_of(first);
        let tail = self.add_block(name, self.parent(head));
        self.blocks[tail].is_scalable = self.blocks[head].is_scalable;
        for id in std::iter::once(first).chain(self.recipes_after(first)).collect_vec() {
            self.move_to(id, Place::End(tail));
        }
        self.blocks[tail].successors = std::mem::take(&mut self.blocks[head].successors);
        for to in self.blocks[tail].successors.clone() {
            self.blocks[to].predecessors.iter_mut().filter(|from| **from == head).for_each(|from| *from = tail);
        }
        if let Some(parent) = self.parent(head).filter(|&parent| self.region(parent).is_some_and(|r| r.exiting == head))
        {
            self.set_exiting(parent, tail);
        }
        tail
    }

    /// Whether the block is this plan's, and has not been removed.
    pub fn has_block(&self, block: BlockId) -> bool {
        self.blocks.contains_key(block)
    }

    /// The name of a block. It need not be unique.
    pub fn block_name(&self, block: BlockId) -> &str {
        &self.blocks[block].name
    }

    /// The region that a block is directly in.
    pub fn parent(&self, block: BlockId) -> Option<BlockId> {
        self.blocks[block].parent
    }

    /// Whether a block is `region` or lies in it, at any depth.
    pub fn is_inside(&self, block: BlockId, region: BlockId) -> bool {
        std::iter::successors(Some(block), |&block| self.parent(block)).any(|ancestor| ancestor == region)
    }

    /// The blocks with an edge to this one. Phis index by their order.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.blocks[block].predecessors
    }

    /// The blocks that this one has an edge to. Branches index by their order.
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        &self.blocks[block].successors
    }

    /// The region that a block is, unless it is a basic block.
    pub fn region(&self, block: BlockId) -> Option<Region> {
        self.blocks[block].region
    }

    /// How a block runs, if it is a loop.
    pub fn loop_shape(&self, block: BlockId) -> Option<LoopShape> {
        if let RegionKind::Loop(shape) = self.region(block)?.kind { Some(shape) } else { None }
    }

    /// Records the most rounds that a loop can run.
    pub fn set_max_rounds(&mut self, block: BlockId, max_rounds: Option<u64>) {
        if let Some(Region { kind: RegionKind::Loop(shape), .. }) = &mut self.blocks[block].region {
            shape.max_rounds = max_rounds;
        }
    }

    /// Says how many times an inner loop is [unrolled](LoopShape::turns).
    pub(crate) fn set_turns(&mut self, block: BlockId, turns: u8) {
        if let Some(Region { kind: RegionKind::Loop(shape), .. }) = &mut self.blocks[block].region {
            shape.turns = turns;
        }
    }

    /// The loop that a basic block is the header of.
    pub fn loop_headed_by(&self, block: BlockId) -> Option<BlockId> {
        self.parent(block).filter(|&parent| {
            self.loop_shape(parent).is_some() && self.region(parent).is_some_and(|r| r.entry == block)
        })
    }
}

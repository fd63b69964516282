//! Reverse post-orders of a plan's blocks.

use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use crate::{BlockId, Plan, RecipeId};

type Edges = SmallVec<[BlockId; 2]>;
type Line = SmallVec<[BlockId; 8]>;

impl Plan {
    /// The blocks directly in `region`, or at the top, in reverse post-order. A region among them is one node.
    pub fn shallow_order(&self, region: Option<BlockId>) -> Vec<BlockId> {
        self.search(region, &mut Edges::new())
    }

    fn entry_of(&self, region: Option<BlockId>) -> BlockId {
        region.and_then(|region| self.region(region)).map_or(self.entry, |region| region.entry)
    }

    /// The deep order of blocks that do not branch, as most do not. It needs no search.
    fn line(&self, region: Option<BlockId>, order: &mut Line) -> Option<()> {
        let mut block = self.entry_of(region);
        // A plan that does not verify may have a cycle.
        while order.len() < self.blocks.len() {
            order.push(block);
            if self.region(block).is_some() {
                self.line(Some(block), order)?;
            }
            block = match *self.successors(block) {
                [] => return Some(()),
                [next] if self.parent(next) == region => next,
                _ => break,
            };
        }
        None
    }

    /// Gives the shallow order, and adds to `exits` the targets of the edges that leave `region`. Finding both at once
    /// keeps a nest of loops from being searched twice at each level.
    fn search(&self, region: Option<BlockId>, exits: &mut Edges) -> Vec<BlockId> {
        let entry = self.entry_of(region);
        if self.region(entry).is_none() && self.successors(entry).is_empty() {
            return vec![entry];
        }
        let room = self.blocks.len().min(28);
        let mut seen: FxHashSet<BlockId> = FxHashSet::with_capacity_and_hasher(room, FxBuildHasher);
        seen.insert(entry);
        let visit = |block: BlockId| (block, self.shallow_successors(block), 0);
        let mut stack = Vec::with_capacity(room);
        let mut order = Vec::with_capacity(room);
        let known = exits.len();
        stack.push(visit(entry));
        while let Some((block, successors, tried)) = stack.last_mut() {
            *tried += 1;
            // The last successor is visited first, so that the first one comes first in the result.
            match successors.iter().nth_back(*tried - 1) {
                Some(&next) if self.parent(next) == region && seen.insert(next) => stack.push(visit(next)),
                Some(_) => {}
                None => {
                    let leaves = |&to: &BlockId| region.is_some_and(|region| !self.is_inside(to, region));
                    exits.extend(successors.iter().copied().rev().filter(leaves));
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        exits[known..].reverse();
        order.reverse();
        order
    }

    /// A block's successors and, for a loop, the targets of its side exits.
    pub fn shallow_successors(&self, block: BlockId) -> Edges {
        let mut successors = Edges::from_slice(self.successors(block));
        if self.loop_shape(block).is_some() && self.line(Some(block), &mut Line::new()).is_none() {
            self.search(Some(block), &mut successors);
        }
        successors
    }

    /// The blocks in `region`, or in the plan, at any depth and in reverse post-order. A region comes directly
    /// before the blocks in it.
    pub fn deep_order(&self, region: Option<BlockId>) -> Vec<BlockId> {
        self.deep(region).into_vec()
    }

    fn deep(&self, region: Option<BlockId>) -> Line {
        let mut order = Line::new();
        if self.line(region, &mut order).is_none() {
            order.clear();
            for block in self.shallow_order(region) {
                order.push(block);
                if self.region(block).is_some() {
                    order.extend_from_slice(&self.deep(Some(block)));
                }
            }
        }
        order
    }

    /// The recipes in `region`, or in the plan, in deep order: each after its operands, but for a header phi's `next`.
    pub fn recipes_in(&self, region: Option<BlockId>) -> Vec<RecipeId> {
        let mut recipes: Vec<RecipeId> = Vec::with_capacity(self.recipes.len());
        self.deep(region).iter().for_each(|&block| self.recipes(block).for_each(|id| recipes.push(id)));
        recipes
    }
}

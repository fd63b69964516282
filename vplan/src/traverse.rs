//! Reverse post-orders of a plan's blocks.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::{BlockId, Plan, RecipeId};

type Edges = SmallVec<[BlockId; 2]>;

impl Plan {
    /// The blocks directly in `region`, or at the top, in reverse post-order. A region among them is one node.
    pub fn shallow_order(&self, region: Option<BlockId>) -> Vec<BlockId> {
        self.search(region, &mut Edges::new())
    }

    /// Gives the shallow order, and adds to `exits` the targets of the edges that leave `region`. Finding both at once
    /// keeps a nest of loops from being searched twice at each level.
    fn search(&self, region: Option<BlockId>, exits: &mut Edges) -> Vec<BlockId> {
        let entry = region.and_then(|region| self.region(region)).map_or(self.entry, |region| region.entry);
        if self.region(entry).is_none() && self.successors(entry).is_empty() {
            return vec![entry];
        }
        let mut seen: FxHashSet<BlockId> = FxHashSet::from_iter([entry]);
        let visit = |block: BlockId| (block, self.shallow_successors(block), 0);
        let (mut stack, mut order, known) = (vec![visit(entry)], Vec::new(), exits.len());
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
        let mut successors: Edges = self.successors(block).into();
        if self.loop_shape(block).is_some() {
            self.search(Some(block), &mut successors);
        }
        successors
    }

    /// The blocks in `region`, or in the plan, at any depth and in reverse post-order. A region comes directly
    /// before the blocks in it.
    pub fn deep_order(&self, region: Option<BlockId>) -> Vec<BlockId> {
        let mut order: Vec<BlockId> = Vec::new();
        for block in self.shallow_order(region) {
            order.push(block);
            if self.region(block).is_some() {
                order.extend(self.deep_order(Some(block)));
            }
        }
        order
    }

    /// The recipes in `region`, or in the plan, in deep order: each after its operands, but for a header phi's `next`.
    pub fn recipes_in(&self, region: Option<BlockId>) -> Vec<RecipeId> {
        let mut recipes: Vec<RecipeId> = Vec::with_capacity(self.recipes.len());
        recipes.extend(self.deep_order(region).into_iter().flat_map(|block| self.recipes(block)));
        recipes
    }
}

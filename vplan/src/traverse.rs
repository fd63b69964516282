//! Reverse post-orders of a plan's blocks.

use slotmap::SecondaryMap;
use smallvec::SmallVec;

use crate::{BlockId, Plan, RecipeId};

impl Plan {
    /// The blocks directly in `region`, or at the top, in reverse post-order. A region among them is one node.
    pub fn shallow_order(&self, region: Option<BlockId>) -> Vec<BlockId> {
        let entry = region.and_then(|region| self.region(region)).map_or(self.entry, |region| region.entry);
        if self.region(entry).is_none() && self.successors(entry).is_empty() {
            return vec![entry];
        }
        let mut seen: SecondaryMap<BlockId, ()> = SecondaryMap::with_capacity(self.blocks.len());
        let mut stack = vec![(entry, self.shallow_successors(entry))];
        let mut order: Vec<BlockId> = Vec::new();
        while let Some((block, pending)) = stack.last_mut() {
            // The last successor is visited first, so that the first one comes first in the result.
            match pending.pop() {
                Some(next) if next != entry && self.parent(next) == region && seen.insert(next, ()).is_none() => {
                    stack.push((next, self.shallow_successors(next)));
                }
                Some(_) => {}
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        order
    }

    /// A block's successors and, for a loop, the targets of its side exits.
    pub fn shallow_successors(&self, block: BlockId) -> SmallVec<[BlockId; 2]> {
        let mut successors: SmallVec<[BlockId; 2]> = self.successors(block).into();
        if self.loop_shape(block).is_some() {
            let inner = self.shallow_order(Some(block)).into_iter().flat_map(|inner| self.shallow_successors(inner));
            successors.extend(inner.filter(|&target| !self.is_inside(target, block)));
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

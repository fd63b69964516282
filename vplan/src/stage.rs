//! The parts of a plan that is one stage.

use rustc_hash::FxHashSet;
use vplan_ir::Scalar;
use vplan_recipes::{Recipe, ValueId, Width};

use crate::{BlockId, Plan, RecipeId, Symbol};

/// A plan of the shape `preheader -> loop -> middle`, which runs the iterations from [`Symbol::First`] up to
/// [`Symbol::End`], at least one. It starts from the [`Symbol::Resume`] state, and its middle block hands on the next.
///
/// A stage with an early exit may stop sooner. It then hands on the number of the iteration to go on from, after the state.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Stage {
    /// The block before the loop.
    pub preheader: BlockId,
    /// The loop.
    pub region: BlockId,
    /// Its first block. From predication until branches are made again, that is its only one, unless it has
    /// inner loops.
    pub header: BlockId,
    /// Its last block.
    pub latch: BlockId,
    /// The block after the loop.
    pub middle: BlockId,
    /// The iterations in one round.
    pub width: Width,
    /// Whether its vectors are scalable, so that a round has `vscale` times as many.
    pub is_scalable: bool,
    /// The number of the iteration in lane 0.
    pub index: ValueId,
}

impl Stage {
    /// Finds the parts of a plan that has this shape.
    pub fn of(plan: &Plan) -> Option<Self> {
        let preheader = plan.preheader();
        let region = *plan.successors(plan.preheader()).first()?;
        let header = plan.region(region)?.entry;
        let width = plan.loop_shape(region)?.width;
        let index = plan.phis(header).find(|&id| matches!(plan[id], Recipe::CanonicalIvPhi { .. }))?;
        Some(Self {
            preheader,
            region,
            header,
            latch: plan.region(region)?.exiting,
            middle: *plan.successors(region).first()?,
            width,
            is_scalable: plan.is_scalable(region),
            index: plan[index].results()[0],
        })
    }

    /// The recipes of the loop, in order.
    pub fn body(&self, plan: &Plan) -> Vec<RecipeId> {
        plan.recipes_in(Some(self.region))
    }

    /// Whether its loop is one block.
    pub(crate) fn is_flat(&self) -> bool {
        self.header == self.latch
    }

    /// The loops inside its loop, each before those inside it.
    pub fn inner_loops(&self, plan: &Plan) -> Vec<BlockId> {
        let mut blocks = plan.deep_order(Some(self.region));
        blocks.retain(|&block| plan.loop_shape(block).is_some());
        blocks
    }

    /// The recipes that stand for its early exits.
    pub(crate) fn exits(&self, plan: &Plan) -> Vec<RecipeId> {
        self.body(plan).into_iter().filter(|&id| plan[id].exit_mask().is_some()).collect()
    }

    /// Whether a recipe is in the loop.
    pub fn contains(&self, plan: &Plan, id: RecipeId) -> bool {
        plan.is_inside(plan.block_of(id), self.region)
    }

    /// The recipes of the loop that depend on the results of `from` within one round.
    pub(crate) fn dependents(&self, plan: &Plan, from: RecipeId) -> FxHashSet<RecipeId> {
        let mut found = FxHashSet::default();
        let mut pending = vec![from];
        while let Some(id) = pending.pop() {
            for &user in plan[id].results().iter().flat_map(|&result| plan.users(result)) {
                let starts_next_round = plan.block_of(user) == self.header && plan[user].is_phi();
                if !starts_next_round && self.contains(plan, user) && found.insert(user) {
                    pending.push(user);
                }
            }
        }
        found
    }

    /// Whether a value exists before the loop.
    pub fn is_invariant(&self, plan: &Plan, value: ValueId) -> bool {
        plan.definer(value).is_none_or(|id| plan.block_of(id) == self.preheader)
    }

    /// One of the stage's inputs that is the number of an iteration.
    pub(crate) fn iteration(plan: &mut Plan, symbol: Symbol) -> ValueId {
        plan.symbol(symbol, Scalar::I64)
    }
}

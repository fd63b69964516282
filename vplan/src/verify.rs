//! Checks a plan's invariants:
//!
//! - Every block is reached, lies in the region that it names, and each edge is known at both its ends. Only a loop's
//!   side exit leaves a region, nothing enters one but at the region itself, and no edges make a cycle.
//! - Phis come first, and header phis are in headers. A block ends in the terminator that its successors call for.
//! - Each value is defined by the recipe that it names and lists exactly its users. A definition dominates its uses.
//! - The operands and results of each recipe have types that fit it. No vector passes between a scalable block and a fixed one.
//! - A loop whose step is a constant, or one times `vscale`, steps by the lanes of a round. A plan has the width that it was last
//!   asked to have, and is labelled with it.

mod types;

use itertools::Itertools;
use petgraph::algo::dominators::{self, Dominators};
use petgraph::graph::{DiGraph, NodeIndex};
use slotmap::SecondaryMap;
use vplan_recipes::{Opcode, Recipe, ValueId, Width};

use crate::{BlockId, Def, Plan, RecipeId, RegionKind, WidthError};

/// The invariant that is broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// A block is not reached, or names one that does not exist.
    #[error("a block is unreachable or missing")]
    Unreachable,
    /// An edge is known at only one end, goes backwards, or crosses into a region.
    #[error("an edge is one-sided, makes a cycle or crosses a region's border")]
    Edge,
    /// A region's entry or exiting block is not what it must be.
    #[error("a region's entry or exiting block is wrong")]
    Region,
    /// A recipe is where its kind cannot be.
    #[error("the recipe is out of place")]
    Placement,
    /// The terminator and the successors do not agree.
    #[error("the block's end does not fit its successors")]
    Terminator,
    /// A value and the recipes that define or read it do not name each other.
    #[error("the def-use chains are wrong")]
    DefUse,
    /// An operand is not always defined by the time that it is read.
    #[error("an operand does not dominate its use")]
    Dominance,
    /// The number, elements or widths of the operands and results do not fit.
    #[error("the types do not fit the recipe")]
    Type,
    /// The iteration number does not go up by the lanes of a round.
    #[error("the loop's step is not VF times UF")]
    Step,
    /// [`Plan::vfs`] or [`Plan::ufs`] was changed, which changes no recipe.
    #[error("`vfs` and `ufs` lack the plan's width, which only `set_width` changes")]
    Label,
    /// [`Plan::set_width`] was refused.
    #[error("the plan could not be given its width: {0}")]
    Width(WidthError),
}

/// A plan is not valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{fault}, at {place}")]
#[non_exhaustive]
pub struct VerifyError {
    /// What is wrong.
    pub fault: Fault,
    /// The block, and the recipe if the fault is in one.
    pub place: String,
}

impl Plan {
    /// Checks every invariant of a plan.
    pub fn verify(&self) -> Result<(), VerifyError> {
        let in_block = |block: BlockId, fault: Fault| VerifyError { fault, place: self.block_name(block).into() };
        let in_recipe = |id: RecipeId, fault: Fault| {
            let block = self.block_of(id);
            let position = self.recipes(block).position(|other| other == id).unwrap_or_default();
            VerifyError {
                fault,
                place: format!("{}, recipe {position} ({:?})", self.block_name(block), self[id].kind()),
            }
        };
        self.check_label().map_err(|fault| in_block(self.entry, fault))?;
        if let Some(block) = self.blocks.keys().find(|&block| !self.names_only_blocks(block)) {
            return Err(in_block(block, Fault::Unreachable));
        }
        let order = Order::new(self);
        for block in self.blocks.keys() {
            order.check_block(block).map_err(|fault| in_block(block, fault))?;
        }
        for &id in &order.recipes {
            self.check_def_use(id).map_err(|fault| in_recipe(id, fault))?;
        }
        let operands: usize = order.recipes.iter().map(|&id| self[id].operands().len()).sum();
        if operands != self.values.values().map(|value| value.users.len()).sum::<usize>() {
            return Err(in_block(self.entry, Fault::DefUse));
        }
        let tree = order.dominators();
        for &id in &order.recipes {
            let fits = if types::fit(self, id) { Ok(()) } else { Err(Fault::Type) };
            order
                .check_placement(id)
                .and(fits)
                .and_then(|()| order.check_dominance(id, &tree))
                .and_then(|()| self.check_step(id))
                .map_err(|fault| in_recipe(id, fault))?;
        }
        Ok(())
    }

    fn check_label(&self) -> Result<(), Fault> {
        if let Some(refusal) = self.specialization.refusal {
            return Err(Fault::Width(refusal));
        }
        let is_listed = |width: Width| self.vfs.contains(&width.vf) && self.ufs.contains(&width.uf);
        if self.specialization.width.is_none_or(is_listed) { Ok(()) } else { Err(Fault::Label) }
    }

    fn check_step(&self, id: RecipeId) -> Result<(), Fault> {
        let Some(step) = self.increment(id).map(|increment| increment.step) else { return Ok(()) };
        let Some(lanes) = self.constant_bits(step).or(self.multiple_of_vscale(step)) else { return Ok(()) };
        let block = self.block_of(id);
        let shape = self.loop_headed_by(block).and_then(|region| self.loop_shape(region));
        let scales_alike = self.constant_bits(step).is_none() == self.is_scalable(block);
        let fits = scales_alike && shape.is_some_and(|shape| lanes == u64::from(shape.width.lanes()));
        if fits { Ok(()) } else { Err(Fault::Step) }
    }

    fn names_only_blocks(&self, block: BlockId) -> bool {
        let data = &self.blocks[block];
        let inner = data.region.into_iter().flat_map(|region| [region.entry, region.exiting]);
        let named = data.predecessors.iter().chain(&data.successors).copied().chain(data.parent).chain(inner.clone());
        named.into_iter().all(|other| self.blocks.contains_key(other))
            && inner.into_iter().all(|inner| self.region(inner).is_none())
    }

    fn check_def_use(&self, id: RecipeId) -> Result<(), Fault> {
        let defines = |&result: &ValueId| self.values.get(result).is_some_and(|value| value.def == Def::Recipe(id));
        let reads = |&operand: &ValueId| {
            self.values.get(operand).is_some_and(|value| value.users.contains(&id))
                && self
                    .definer(operand)
                    .is_none_or(|definer| self.has_recipe(definer) && self[definer].results().contains(&operand))
        };
        if self[id].results().iter().all(defines) && self[id].operands().iter().all(reads) {
            Ok(())
        } else {
            Err(Fault::DefUse)
        }
    }
}

struct Order<'p> {
    plan: &'p Plan,
    blocks: Vec<BlockId>,
    recipes: Vec<RecipeId>,
    block_position: SecondaryMap<BlockId, usize>,
    recipe_position: SecondaryMap<RecipeId, usize>,
}

impl<'p> Order<'p> {
    fn new(plan: &'p Plan) -> Self {
        let blocks = plan.deep_order(None);
        let recipes = plan.recipes_in(None);
        let block_position = blocks.iter().copied().zip(0..).collect();
        let recipe_position = recipes.iter().copied().zip(0..).collect();
        Self { plan, blocks, recipes, block_position, recipe_position }
    }

    fn check_block(&self, block: BlockId) -> Result<(), Fault> {
        let plan = self.plan;
        let position = *self.block_position.get(block).ok_or(Fault::Unreachable)?;
        let count = |edges: &[BlockId], end: BlockId| edges.iter().filter(|&&other| other == end).count();
        let is_sound = |&to: &BlockId| {
            count(plan.successors(block), to) == count(plan.predecessors(to), block)
                && self.block_position.get(to).is_some_and(|&later| later > position)
                && plan.parent(to).is_none_or(|region| plan.is_inside(block, region))
                && (plan.parent(to) == plan.parent(block)
                    || plan.parent(block).and_then(|r| plan.loop_shape(r)).is_some())
        };
        let is_known = |&from: &BlockId| plan.successors(from).contains(&block);
        if !plan.successors(block).iter().all(is_sound) || !plan.predecessors(block).iter().all(is_known) {
            return Err(Fault::Edge);
        }
        if let Some(region) = plan.region(block) {
            let is_sound = [region.entry, region.exiting].iter().all(|&inner| plan.parent(inner) == Some(block))
                && plan.successors(region.exiting).is_empty()
                && plan.successors(block).len() <= 1
                && matches!(plan.predecessors(block), &[from] if plan.region(from).is_none() && plan.successors(from).len() == 1)
                && plan.recipes(block).next().is_none();
            return if is_sound { Ok(()) } else { Err(Fault::Region) };
        }
        let closes =
            plan.parent(block).filter(|&parent| plan.region(parent).is_some_and(|region| region.exiting == block));
        let leaves_loop =
            closes.is_some_and(|region| plan.loop_shape(region).is_some() && !plan.successors(region).is_empty());
        let fits = match (plan.terminator(block).map(|id| &plan[id]), plan.successors(block).len()) {
            (None, 0) => closes.is_some() && !leaves_loop,
            (None, 1) | (Some(Recipe::BranchOnMask { .. }), 2) => true,
            (Some(Recipe::Leave { .. }), 0) => plan.parent(block).is_none(),
            (Some(Recipe::Instruction { opcode: Opcode::Switch, operands, .. }), count) => count == operands.len(),
            (Some(Recipe::Instruction { opcode, .. }), count) => {
                leaves_loop || (*opcode == Opcode::BranchOnCond && count == 2)
            }
            _ => false,
        };
        if fits { Ok(()) } else { Err(Fault::Terminator) }
    }

    fn check_placement(&self, id: RecipeId) -> Result<(), Fault> {
        let plan = self.plan;
        let recipe = &self.plan[id];
        let block = self.plan.block_of(id);
        let in_header = plan.loop_headed_by(block).is_some();
        let in_replicator = plan
            .parent(block)
            .and_then(|parent| plan.region(parent))
            .is_some_and(|r| matches!(r.kind, RegionKind::Replicator(_)));
        let is_in_order = plan
            .recipes_after(id)
            .next()
            .is_none_or(|next| !recipe.is_terminator() && (recipe.is_phi() || !plan[next].is_phi()));
        let belongs = match recipe {
            Recipe::BranchOnMask { .. } | Recipe::PredInstPhi { .. } => in_replicator,
            Recipe::Replicate { mask, .. } => !in_replicator || mask.is_none(),
            Recipe::WidenPhi { incoming, .. } => {
                !in_replicator && incoming.len() == if in_header { 2 } else { plan.predecessors(block).len() }
            }
            Recipe::ExpandScev { .. } => plan.parent(block).is_none(),
            _ => !in_replicator && (in_header || !recipe.is_header_phi()),
        };
        if is_in_order && belongs { Ok(()) } else { Err(Fault::Placement) }
    }

    /// The block at whose end an edge from `block` starts.
    fn last_of(&self, block: BlockId) -> BlockId {
        self.plan.region(block).map_or(block, |region| region.exiting)
    }

    fn node(&self, block: BlockId) -> NodeIndex {
        NodeIndex::new(self.block_position[block])
    }

    fn dominators(&self) -> Dominators<NodeIndex> {
        let mut graph: DiGraph<(), ()> = DiGraph::new();
        self.blocks.iter().for_each(|_| _ = graph.add_node(()));
        for &block in &self.blocks {
            graph.extend_with_edges(self.plan.region(block).map(|region| (self.node(block), self.node(region.entry))));
            graph.extend_with_edges(
                self.plan.successors(block).iter().map(|&to| (self.node(self.last_of(block)), self.node(to))),
            );
        }
        dominators::simple_fast(&graph, self.node(self.plan.entry))
    }

    fn check_dominance(&self, id: RecipeId, tree: &Dominators<NodeIndex>) -> Result<(), Fault> {
        let plan = self.plan;
        let recipe = &self.plan[id];
        let block = self.plan.block_of(id);
        let operands = recipe.operands();
        // The block at whose end each operand is read, unless the recipe itself reads it.
        let read_at = |index: usize| match (plan.loop_headed_by(block), recipe) {
            (Some(region), _) if recipe.next().is_some() && index + 1 == operands.len() => Some(self.last_of(region)),
            (Some(region), _) if recipe.is_phi() => Some(region),
            (_, Recipe::WidenPhi { .. }) => Some(self.last_of(plan.predecessors(block)[index])),
            (_, Recipe::PredInstPhi { .. }) => {
                plan.predecessors(block).iter().copied().max_by_key(|&from| self.block_position[from])
            }
            _ => None,
        };
        let is_ready = |(index, &operand): (usize, &ValueId)| {
            plan.definer(operand).is_none_or(|definer| match (plan.block_of(definer), read_at(index)) {
                (home, None) if home == block => self.recipe_position[definer] < self.recipe_position[id],
                (home, reader) => tree
                    .dominators(self.node(reader.unwrap_or(block)))
                    .is_some_and(|mut above| above.contains(&self.node(home))),
            })
        };
        if operands.iter().enumerate().all(is_ready) { Ok(()) } else { Err(Fault::Dominance) }
    }
}

//! The plan and its three arenas. Each file below keeps one of them consistent.

mod arena;
mod blocks;
mod chance;
mod names;
mod recipes;
mod values;

use std::sync::atomic::{AtomicU32, Ordering};

use rustc_hash::{FxBuildHasher, FxHashMap};
use vplan_ir::Scalar;
use vplan_recipes::ValueId;

use crate::form::Specialization;
use arena::{Arena, Stamp};
pub(crate) use blocks::Block;
pub use blocks::{BlockId, LoopShape, Region, RegionKind};
pub use chance::Chance;
pub use recipes::RecipeId;
pub use values::{Def, Symbol};

/// The recipes that a new plan has room for.
const USUAL_SIZE: usize = 28;

/// One way to run a loop: recipes in a graph of basic blocks and regions. The [guide](crate::guide) shows how to build,
/// traverse, clone, widen, cost and lower one.
///
/// It is not `Clone`: [`Plan::duplicate`] makes a copy with ids of its own. Methods panic when given an id that the
/// plan does not have, such as one of its source or of another clone. Only plans that [`Plan::new`] has made under one
/// name, and their clones, can mistake each other's ids.
#[derive(Debug)]
pub struct Plan {
    /// What dumps call it.
    pub name: String,
    /// The VFs that it is meant for, ascending. This is a label: [`Plan::set_width`] changes the width. Once that has been
    /// called, the plan verifies only while the label has its VF.
    pub vfs: Vec<u32>,
    /// The same for its UFs.
    pub ufs: Vec<u32>,
    /// How often a lane of one of its masks is on, where a profile tells.
    pub mask_chance: Option<Chance>,
    pub(crate) entry: BlockId,
    pub(crate) blocks: Arena<BlockId, Block>,
    pub(crate) recipes: Arena<RecipeId, recipes::Node>,
    pub(crate) values: Arena<ValueId, values::ValueData>,
    /// The one value for each live-in, constant and symbol.
    leaves: FxHashMap<(Def, Scalar), ValueId>,
    revision: u64,
    pub(crate) names: Option<Box<names::Names>>,
    pub(crate) specialization: Specialization,
    /// How many clones have been made of it. It serves only to give each a stamp of its own.
    clones: AtomicU32,
}

impl Plan {
    /// A plan with just an empty preheader.
    pub fn new(name: &str) -> Self {
        Self::stamped(name, Stamp::of(name))
    }

    /// The same with [scalable](Self::is_scalable) vectors.
    pub fn new_scalable(name: &str) -> Self {
        let mut plan = Self::new(name);
        plan.blocks[plan.entry].is_scalable = true;
        plan
    }

    /// The same, with ids that are neither this plan's nor those of any other that was made from it.
    pub(crate) fn new_relative(&self) -> Self {
        let number = self.clones.fetch_add(1, Ordering::Relaxed);
        Self::stamped(&self.name, Stamp::of((self.blocks.stamp(), number)))
    }

    fn stamped(name: &str, stamp: Stamp) -> Self {
        let mut plan = Self {
            name: name.into(),
            vfs: vec![1],
            ufs: vec![1],
            mask_chance: None,
            entry: BlockId::default(),
            blocks: Arena::new(stamp, USUAL_SIZE / 4),
            recipes: Arena::new(stamp, USUAL_SIZE),
            values: Arena::new(stamp, 2 * USUAL_SIZE),
            leaves: FxHashMap::with_capacity_and_hasher(USUAL_SIZE, FxBuildHasher),
            revision: 0,
            names: None,
            specialization: Specialization::NONE,
            clones: AtomicU32::new(0),
        };
        plan.entry = plan.add_block("preheader", None);
        plan
    }

    /// The basic block that runs first.
    pub fn preheader(&self) -> BlockId {
        self.entry
    }

    /// A number that grows whenever a recipe is added, changed, moved or removed.
    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    /// The first loop that is in no other region.
    pub fn main_loop(&self) -> Option<BlockId> {
        self.shallow_order(None).into_iter().find(|&block| self.loop_shape(block).is_some())
    }
}

//! The plan and its three arenas. Each file below keeps one of them consistent.

mod blocks;
mod recipes;
mod values;

use rustc_hash::{FxBuildHasher, FxHashMap};
use slotmap::SlotMap;
use vplan_ir::Scalar;
use vplan_recipes::{ValueId, Width};

pub(crate) use blocks::Block;
pub use blocks::{BlockId, LoopShape, Region, RegionKind};
pub use recipes::RecipeId;
pub use values::{Def, Symbol};

/// The recipes that a new plan has room for.
const USUAL_SIZE: usize = 28;

/// One way to run a loop: recipes in a graph of basic blocks and regions.
///
/// It is not `Clone`: [`Plan::duplicate`] makes a copy with ids of its own. Methods panic when given an id that the
/// plan does not have.
#[derive(Debug)]
pub struct Plan {
    /// What dumps call it.
    pub name: String,
    /// The VFs that it is meant for, ascending. A specialized plan has one.
    pub vfs: Vec<u32>,
    /// The UFs that it is meant for, ascending. A specialized plan has one.
    pub ufs: Vec<u32>,
    pub(crate) entry: BlockId,
    pub(crate) blocks: SlotMap<BlockId, Block>,
    pub(crate) recipes: SlotMap<RecipeId, recipes::Node>,
    pub(crate) values: SlotMap<ValueId, values::ValueData>,
    /// The one value for each live-in, constant and symbol.
    leaves: FxHashMap<(Def, Scalar), ValueId>,
    revision: u64,
}

impl Plan {
    /// A plan with just an empty preheader.
    pub fn new(name: &str) -> Self {
        let mut plan = Self {
            name: name.into(),
            vfs: vec![1],
            ufs: vec![1],
            entry: BlockId::default(),
            blocks: SlotMap::with_capacity_and_key(USUAL_SIZE / 4),
            recipes: SlotMap::with_capacity_and_key(USUAL_SIZE),
            values: SlotMap::with_capacity_and_key(2 * USUAL_SIZE),
            leaves: FxHashMap::with_capacity_and_hasher(USUAL_SIZE, FxBuildHasher),
            revision: 0,
        };
        plan.entry = plan.add_block("preheader", None);
        plan
    }

    /// The basic block that runs first.
    pub fn preheader(&self) -> BlockId {
        self.entry
    }

    /// A number that grows whenever a recipe is added, changed, moved or removed.
    #[doc(hidden)]
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Makes it a changed copy of itself.
    pub(crate) fn take_over(&mut self, copy: Self) {
        *self = Self { revision: self.revision + 1, ..copy };
    }

    /// The first loop that is in no other region.
    pub fn main_loop(&self) -> Option<BlockId> {
        self.shallow_order(None).into_iter().find(|&block| self.loop_shape(block).is_some())
    }

    /// Makes a plan whose varying values all have one width run at another, and fixes [`Symbol::Step`]. An inner loop
    /// that lanes join one by one may then run more rounds.
    pub fn set_width(&mut self, width: Width) {
        (self.vfs, self.ufs) = (vec![width.vf], vec![width.uf]);
        self.values.values_mut().for_each(|value| value.ty.width = value.ty.width.map(|_| width));
        for region in self.blocks.values_mut().filter_map(|block| block.region.as_mut()) {
            match &mut region.kind {
                RegionKind::Loop(shape) => {
                    let more = u64::from(shape.stagger) * u64::from(width.lanes().saturating_sub(shape.width.lanes()));
                    (shape.width, shape.max_rounds) = (width, shape.max_rounds.and_then(|most| most.checked_add(more)));
                }
                RegionKind::Replicator(lanes) => *lanes = lanes.map(|_| width),
            }
        }
        let (step, lanes) = (self.symbol(Symbol::Step, Scalar::I64), self.int(Scalar::I64, width.lanes().into()));
        self.replace_uses(step, lanes);
    }
}

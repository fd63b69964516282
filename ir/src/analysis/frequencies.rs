//! How often each block runs, by the weights of branches where there are any, and otherwise by guesses.

use rustc_hash::FxHashSet;
use slotmap::SecondaryMap;

use super::{Cfg, LoopId, Loops};
use crate::{Block, Function, InstKind};

/// A loop is taken to run this many times. That is enough for its body to outweigh what is done once around it.
const ROUNDS: f64 = 16.0;
/// The odds of going to a block that can only end in a panic or the like.
const DOOMED: f64 = 1.0 / 1024.0;
/// Frequencies stay within this factor of the function's, so that none is lost beside another.
const RANGE: f64 = 1e9;

/// Runs for each run of the function.
pub struct Frequencies {
    blocks: SecondaryMap<Block, f64>,
    entries: SecondaryMap<LoopId, f64>,
}

impl Frequencies {
    /// Those of a function with these analyses.
    pub fn new(function: &Function, cfg: &Cfg, loops: &Loops) -> Self {
        let doomed = doomed_blocks(function, cfg);
        let mut this = Self { blocks: SecondaryMap::new(), entries: SecondaryMap::new() };
        let mut inflow: SecondaryMap<Block, f64> = function.entry().map(|entry| (entry, 1.0)).into_iter().collect();
        for &block in cfg.reverse_post_order() {
            let home = loops.of_block(block);
            let headed = home.filter(|&id| loops[id].header == block);
            // Each exit of a loop is given all its entries, so their sum can be too large.
            let around = if let Some(id) = headed { loops[id].parent } else { home };
            let most = around.map_or(1.0, |id| this.of_block(loops[id].header));
            let mut runs = inflow.get(block).copied().unwrap_or_default().clamp(1.0 / RANGE, most);
            if let Some(id) = headed {
                this.entries.insert(id, runs);
                runs = (runs * ROUNDS).min(RANGE);
            }
            this.blocks.insert(block, runs);

            let Some((branch, inst)) = function.terminator(block) else { continue };
            let guess = |to: Block| if doomed.contains(&to) && !doomed.contains(&block) { DOOMED } else { 1.0 };
            let weights = function.branch_weights(branch).filter(|weights| weights.len() == inst.blocks.len());
            let weight = |edge: usize| weights.map_or(guess(inst.blocks[edge]), |all| f64::from(all[edge].max(1)));
            let left = |to: Block| {
                let outwards = std::iter::successors(home, |&id| loops[id].parent);
                outwards.take_while(|&id| !loops.contains(id, to)).last()
            };
            let staying = (0..inst.blocks.len()).filter(|&edge| left(inst.blocks[edge]).is_none());
            let total: f64 = staying.map(weight).sum();
            for (edge, &to) in inst.blocks.iter().enumerate() {
                let flow = left(to).map_or(runs * weight(edge) / total, |id| this.of_entry(id) * guess(to));
                inflow.insert(to, inflow.get(to).copied().unwrap_or_default() + flow);
            }
        }
        this
    }

    /// How often a block runs.
    pub fn of_block(&self, block: Block) -> f64 {
        self.blocks.get(block).copied().unwrap_or(1.0 / RANGE)
    }

    /// How often a loop is entered.
    pub fn of_entry(&self, id: LoopId) -> f64 {
        self.entries.get(id).copied().unwrap_or(1.0 / RANGE)
    }
}

/// The blocks that handle an exception, and those from which every path ends in `unreachable`.
fn doomed_blocks(function: &Function, cfg: &Cfg) -> FxHashSet<Block> {
    let mut doomed: FxHashSet<Block> = FxHashSet::default();
    for &block in cfg.reverse_post_order().iter().rev() {
        let first = function.body(block).find(|(_, inst)| inst.kind != InstKind::Phi);
        let is_pad = first.is_some_and(|(_, inst)| matches!(&inst.kind, InstKind::Opaque(it) if it.is_pad));
        let returns = function.terminator(block).is_some_and(|(_, end)| end.kind == InstKind::Return);
        if is_pad || (!returns && function.successors(block).iter().all(|to| doomed.contains(to))) {
            doomed.insert(block);
        }
    }
    doomed
}

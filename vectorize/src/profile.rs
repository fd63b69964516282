//! How often each block ran when the program was profiled, by the calls of its function and the weights of its branches.

use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan_ir::analysis::{Cfg, LoopId, Loops};
use vplan_ir::{Block, Function, Profile};

/// A loop that was never seen to end is taken to have had this many iterations.
const ENDLESS: f64 = 1e9;
/// The instructions that run for each count of a profile.
const INSTRUCTIONS_FOR_A_COUNT: f64 = 10.0;

#[derive(Debug)]
pub struct BlockCounts {
    profile: Profile,
    blocks: SecondaryMap<Block, f64>,
    /// The iterations of each loop in one run, on average.
    trips: SecondaryMap<LoopId, f64>,
    /// The instructions that ran in each loop, with those of its inner loops.
    work: SecondaryMap<LoopId, f64>,
}

/// What a profile says of one loop.
#[derive(Clone, Copy, Debug)]
pub struct LoopProfile {
    /// The iterations of a typical run, at least 1.
    pub trips: u64,
    /// Its part of all the instructions that the program ran.
    pub part_of_program: f64,
    pub is_cold: bool,
}

impl BlockCounts {
    /// `None` if the function has no profile.
    pub fn new(function: &Function, cfg: &Cfg, loops: &Loops) -> Option<Self> {
        let profile = function.attrs.profile?;
        let depth = |&id: &LoopId| std::iter::successors(Some(id), |&id| loops[id].parent).count();
        let mut members: SecondaryMap<LoopId, Vec<Block>> = loops.ids().iter().map(|&id| (id, Vec::new())).collect();
        for &block in cfg.reverse_post_order() {
            std::iter::successors(loops.of_block(block), |&id| loops[id].parent).for_each(|id| members[id].push(block));
        }
        let mut this =
            Self { profile, blocks: SecondaryMap::new(), trips: SecondaryMap::new(), work: SecondaryMap::new() };
        // One iteration of each loop, from the innermost on. The share that comes back tells how many follow.
        for id in loops.ids().iter().copied().sorted_by_key(depth).rev() {
            let back = this.spread(function, cfg, loops, &members[id], 1.0);
            this.trips.insert(id, (1.0 - back).max(1.0 / ENDLESS).recip());
        }
        this.spread(function, cfg, loops, cfg.reverse_post_order(), profile.calls as f64);
        for (id, blocks) in &members {
            let work = blocks.iter().map(|&block| this.of_block(block) * function.insts(block).len() as f64).sum();
            this.work.insert(id, work);
        }
        Some(this)
    }

    /// Counts the runs of `blocks`, of which the first has `runs` from outside. Gives those that go back to it.
    fn spread(&mut self, function: &Function, cfg: &Cfg, loops: &Loops, blocks: &[Block], runs: f64) -> f64 {
        blocks.iter().for_each(|&block| _ = self.blocks.insert(block, 0.0));
        self.blocks[blocks[0]] = runs;
        let mut back = 0.0;
        for &block in blocks {
            let headed = loops.of_block(block).filter(|&id| loops[id].header == block);
            self.blocks[block] *= headed.and_then(|id| self.trips.get(id)).unwrap_or(&1.0);
            for (edge, &to) in function.successors(block).iter().enumerate() {
                let flow = self.blocks[block]
                    * share_of_edge(function, block, edge).unwrap_or(1.0 / function.successors(block).len() as f64);
                if to == blocks[0] {
                    back += flow;
                } else if cfg.position(to) > cfg.position(block) {
                    self.blocks.get_mut(to).into_iter().for_each(|count| *count += flow);
                }
            }
        }
        back
    }

    pub fn of_block(&self, block: Block) -> f64 {
        self.blocks.get(block).copied().unwrap_or(0.0)
    }

    pub fn of_loop(&self, loops: &Loops, id: LoopId) -> LoopProfile {
        // A nest takes the time of its inner loops.
        let inside = loops.ids().iter().filter(|&&inner| loops.encloses(id, inner));
        let iterations = inside.map(|&inner| self.of_block(loops[inner].header)).fold(0.0, f64::max);
        let is_cold = iterations < self.profile.hot as f64 && iterations.round() <= self.profile.cold as f64;
        let part_of_program = self.work[id] / (self.profile.total.max(1) as f64 * INSTRUCTIONS_FOR_A_COUNT);
        LoopProfile { trips: (self.trips[id].round() as u64).max(1), part_of_program, is_cold }
    }

    pub fn has_hot_block(&self) -> bool {
        self.blocks.values().any(|&count| count >= self.profile.hot as f64)
    }
}

/// How often a block goes on by the edge in this position, if the weights of its branch say.
pub fn share_of_edge(function: &Function, block: Block, edge: usize) -> Option<f64> {
    let weights = function.branch_weights(function.terminator(block)?.0)?;
    let all: f64 = weights.iter().copied().map(f64::from).sum();
    (all > 0.0).then_some(f64::from(*weights.get(edge)?) / all)
}

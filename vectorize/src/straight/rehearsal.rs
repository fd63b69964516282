//! Vectorizes some blocks only to learn what that would gain. The function does not change.

use itertools::Itertools;
use vplan_ir::Block;
use vplan_ir::analysis::LoopId;

use super::driver::Driver;
use super::memory::Gap;
use super::seeds;
use super::workshop::{Subject, Workshop};

pub(crate) struct Rehearsal<'f> {
    pub(super) driver: Driver<'static, 'f>,
}

/// The cycles of one iteration of a loop, without those of its inner loops.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Iteration {
    pub before: f64,
    pub after: f64,
}

/// What the patches of a rehearsal did.
pub(super) struct Rehearsed {
    /// The cycles that they saved in each run of the first block.
    pub gain: f64,
    /// What they took for granted: one gap for each pair of bases.
    pub gaps: Vec<Gap>,
}

impl<'f> Rehearsal<'f> {
    pub fn new(subject: Subject<'f>) -> Self {
        Self { driver: Driver::new(Workshop::new(subject, false), None, None) }
    }

    /// The same, in a function in which these blocks have been unrolled.
    pub(super) fn with_unrolled(mut self, blocks: Vec<Block>) -> Self {
        self.driver.unrolled.extend(blocks);
        self
    }

    /// What lanes from within one iteration would do for a loop, if anything.
    pub fn of_loop(&mut self, id: LoopId) -> Option<Iteration> {
        let blocks = &self.driver.shop.subject.loops[id].blocks;
        let Rehearsed { gain, .. } = self.run(blocks, false);
        let before = (gain > 0.0).then(|| self.time(blocks[0]))??;
        Some(Iteration { before, after: (before - gain).max(0.0) })
    }

    /// The cycles for one run of a block, with those of its loop if it is in one.
    pub(super) fn time(&mut self, block: Block) -> Option<f64> {
        let shop = &mut self.driver.shop;
        Some(shop.costs.time_around(&mut shop.memory, block)? / shop.costs.frequency(block))
    }

    /// With `assumes`, accesses that may overlap are taken to be apart wherever a check could show that.
    pub(super) fn run(&mut self, blocks: &[Block], assumes: bool) -> Rehearsed {
        let driver = &mut self.driver;
        let mark = driver.shop.editor.mark();
        let times = driver.shop.costs.snapshot();
        driver.shop.memory.assumed = assumes.then(Vec::new);
        seeds::try_all(driver, blocks);
        driver.shop.editor.undo(mark);
        driver.shop.costs.restore(times);

        let gain = driver.gains.drain().sorted_by_key(|&(block, _)| block).map(|(_, gain)| gain).sum::<f64>();
        let gaps = driver.relied_on.drain(..).sorted_by_key(|gap| (gap.from, gap.to));
        let gaps = gaps.coalesce(|all, gap| all.hull(gap).ok_or((all, gap))).collect();
        Rehearsed { gain: gain / driver.shop.costs.frequency(blocks[0]), gaps }
    }
}

//! Vectorizes some blocks only to learn what that would gain. The function does not change.

use itertools::Itertools;
use vplan_ir::Block;
use vplan_ir::analysis::LoopId;

use super::driver::Driver;
use super::memory::{Aliases, Gap};
use super::seeds;
use super::slp::{Slp, Subject};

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
        Self { driver: Driver::new(Slp::new(subject, false), None, None) }
    }

    /// The same, in a function in which these blocks have been unrolled.
    pub(super) fn with_unrolled(mut self, blocks: Vec<Block>) -> Self {
        self.driver.unrolled.extend(blocks);
        self
    }

    /// What lanes from within one iteration would do for a loop, if anything.
    pub fn of_loop(&mut self, id: LoopId) -> Option<Iteration> {
        let blocks = &self.driver.slp.subject.loops[id].blocks;
        let Rehearsed { gain, .. } = self.run(blocks, Aliases::Proved);
        let before = (gain > 0.0).then(|| self.time(blocks[0]))??;
        Some(Iteration { before, after: (before - gain).max(0.0) })
    }

    /// The cycles for one run of a block, with those of its loop if it is in one.
    pub(super) fn time(&mut self, block: Block) -> Option<f64> {
        let slp = &mut self.driver.slp;
        Some(slp.costs.time_around(&mut slp.memory, block)? / slp.costs.frequency(block))
    }

    /// Tries the seeds of these blocks, and undoes all their patches.
    pub(super) fn run(&mut self, blocks: &[Block], aliases: Aliases) -> Rehearsed {
        let driver = &mut self.driver;
        let mark = driver.slp.editor.mark();
        let times = driver.slp.costs.snapshot();
        driver.slp.memory.aliases = aliases;
        seeds::try_all(driver, blocks);
        driver.slp.editor.undo(mark);
        driver.slp.costs.restore(times);

        let gain = driver.gains.drain().sorted_by_key(|&(block, _)| block).map(|(_, gain)| gain).sum::<f64>();
        let gaps = driver.relied_on.drain(..).sorted_by_key(|gap| (gap.from, gap.to));
        let gaps = gaps.coalesce(|all, gap| all.hull(gap).ok_or((all, gap))).collect();
        Rehearsed { gain: gain / driver.slp.costs.frequency(blocks[0]), gaps }
    }
}

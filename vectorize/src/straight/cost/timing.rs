//! The time of one run of a region: the longer of its work and of its waiting, plus a part of the other.
//!
//! It waits for the longest chain that is carried from run to run, through phis or through memory. It also waits for a part of the
//! longest chain within one run. That part grows with its size, since a core can look only so far ahead into the next run.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vplan_ir::analysis::LoopId;
use vplan_ir::target::{Price, Target, Unit};
use vplan_ir::{Block, Effects, InstKind, Value};

use super::{forwarding, load_constants, registers, serves_hints, work};
use crate::straight::editor::Editor;
use crate::straight::memory::Memory;

/// The issue time of the instructions among which a core finds work while one waits: some 130.
const WINDOW: f64 = 22.0;
/// The part of the shorter of work and waiting that the longer does not hide.
const UNHIDDEN: f64 = 0.25;
/// A link of a chain often finds its unit busy with other work, so chains take this many times their latencies.
const CONTENTION: f64 = 1.25;
/// No chain is followed through a block that has less than this share of the runs.
const RARE: f64 = 1.0 / 8.0;
/// How many runs of a loop are played through. The first half lets the chains settle.
const RUNS: usize = 12;
/// Shares of runs are counted in these parts.
const PARTS: u32 = 256;

/// One instruction of a run.
pub(super) struct Step {
    pub value: Value,
    /// The issue time of the steps before it.
    pub issued: f64,
    latency: f64,
    pub waits: SmallVec<[Wait; 3]>,
}

/// Something that a step cannot start without.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    /// The position of the step that it waits for.
    pub step: usize,
    /// How many runs earlier that step is.
    pub lag: usize,
    /// What is added to the time at which that step is done.
    pub delay: f64,
}

pub(super) struct Timer<'a, 'f> {
    pub editor: &'a Editor<'f>,
    pub target: &'a Target,
    /// In reverse post-order, each with the share of the runs that pass it.
    pub blocks: &'a [(Block, f64)],
    /// The loop that they are, if they are one.
    pub repeats: Option<LoopId>,
}

impl Timer<'_, '_> {
    pub fn time(&self, memory: &mut Memory<'_>) -> f64 {
        let mut steps: Vec<Step> = Vec::new();
        let mut total = Price::FREE;
        let mut issued = 0.0;
        for &(block, share) in self.blocks {
            let mut insts = self.editor.insts(block);
            insts.retain(|&it| self.editor.inst(it).effects() != Effects::HINT && !serves_hints(self.editor, it));
            let mut of_block = registers::spills(self.editor, self.target, &insts, self.repeats.is_some());
            for value in insts {
                let price = self.price(value);
                of_block += price;
                if share >= RARE {
                    steps.push(Step { value, issued, latency: price.latency.as_f64(), waits: SmallVec::new() });
                    issued += price.busy(Unit::Issue).as_f64() * share;
                }
            }
            total += of_block * (share * f64::from(PARTS)).round() as u32;
        }
        self.link_operands(&mut steps);
        let stalls = forwarding::link(self.editor, memory, &mut steps, self.repeats, issued);

        let busy = work(total) / f64::from(PARTS) + stalls;
        let ready = play(&steps, if self.repeats.is_some() { RUNS } else { 1 });
        let within_run = ready[0].iter().copied().fold(0.0, f64::max) * issued / (issued + WINDOW);
        let waiting = CONTENTION * within_run.max(carried(&ready));
        busy.max(waiting) + UNHIDDEN * busy.min(waiting)
    }

    fn price(&self, value: Value) -> Price {
        let function = self.editor.function();
        let mut price = self.target.price_of(function, value);
        // The source may use what the tables call impossible. No edit changes that.
        if price == Price::IMPOSSIBLE {
            return Price::FREE;
        }
        if self.repeats.is_none() {
            let latency = price.latency;
            price += load_constants(self.target, function, self.editor.inst(value));
            price.latency = latency;
        }
        price
    }

    fn link_operands(&self, steps: &mut [Step]) {
        let positions: FxHashMap<Value, usize> = steps.iter().map(|step| step.value).zip(0..).collect();
        let header = self.repeats.map(|_| self.blocks[0].0);
        for (position, step) in steps.iter_mut().enumerate() {
            let inst = self.editor.inst(step.value);
            let is_carried = inst.kind == InstKind::Phi && self.editor.block(step.value) == header;
            let sources = inst.operands.iter().filter_map(|operand| positions.get(operand).copied());
            let earlier = sources.filter(|&source| is_carried || source < position);
            step.waits.extend(earlier.map(|source| Wait { step: source, lag: is_carried.into(), delay: 0.0 }));
        }
    }
}

/// When each step of each run is done, on a core with any number of units.
fn play(steps: &[Step], runs: usize) -> Vec<Vec<f64>> {
    let mut ready = vec![vec![0.0; steps.len()]; runs];
    for run in 0..runs {
        for (position, step) in steps.iter().enumerate() {
            let starts = step.waits.iter().filter_map(|it| Some(ready[run.checked_sub(it.lag)?][it.step] + it.delay));
            ready[run][position] = starts.fold(0.0, f64::max) + step.latency;
        }
    }
    ready
}

/// How much later the slowest step is done in each run than in the one before.
fn carried(ready: &[Vec<f64>]) -> f64 {
    let settled = ready.len() / 2;
    if settled == 0 {
        return 0.0;
    }
    let last = &ready[ready.len() - 1];
    let delays = last.iter().zip(&ready[settled - 1]).map(|(late, early)| late - early);
    delays.fold(0.0, f64::max) / (ready.len() - settled) as f64
}

//! The one cost model. It looks at nothing but the plan that would be lowered and the target's prices.
//!
//! A round of a loop takes as long as the slowest of three things: the busiest unit of the core, with spills counted
//! in; the longest chain from a phi to its next value; and stores that later loads have to wait for. The rounds of its
//! inner loops come on top, and those may also wait for cache lines.

mod accesses;
mod forms;
mod frequencies;
mod lines;
mod operations;
mod prices;
mod registers;
mod waits;

use slotmap::SecondaryMap;
use vplan_ir::target::{Cycles, Price, Target};

use frequencies::{ALWAYS, frequencies, inner_rounds, is_update, tests_any_lane};
pub(crate) use prices::Pricer;
use waits::{Timing, Waits};

use crate::{BlockId, Plan, Stage};

/// A masked access that takes this long for one vector is worth a branch to avoid.
pub(crate) const DEAR_ACCESS: Cycles = Cycles::whole(6);
/// What taking the backedge adds to a round, beyond its instructions.
#[doc(hidden)]
pub const BACKEDGE: Cycles = Cycles(100);
/// Back ends unroll a small scalar loop, so that is charged less.
const SCALAR_BACKEDGE: Cycles = Cycles(60);
/// A core takes one branch in a cycle at most.
const SHORTEST_ROUND: Cycles = Cycles::whole(1);

/// What a stage is expected to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StageCost {
    /// One round of its loop, in a long run.
    pub round: Cycles,
    /// Everything before and after the loop.
    pub overhead: Cycles,
    /// About how many instructions it has.
    pub size: u32,
    /// What a round takes of the core's busiest unit, without its inner loops. The rest of its time it waits.
    pub busy: Cycles,
}

/// Costs a stage at the width that it has. A scalar stage, before predication, stands for the source loop.
pub fn of_stage(plan: &Plan, stage: Stage, target: &Target) -> StageCost {
    let (pricer, frequencies) = (Pricer::new(plan, target), frequencies(plan, stage.region));
    let all = plan.recipes_in(None);
    let (mut outside, mut size, mut timings) = (Price::FREE, 0, SecondaryMap::with_capacity(all.len()));
    let mut work: SecondaryMap<BlockId, Price> = SecondaryMap::new();
    for (position, id) in all.into_iter().enumerate() {
        let (price, block) = (pricer.recipe(id) + pricer.conversions(id), plan.block_of(id));
        let frequency = frequencies.get(block).copied();
        let is_update = frequency.is_some() && is_update(plan, block);
        timings.insert(id, Timing { position, latency: if is_update { Cycles::ZERO } else { price.latency } });
        size += pricer.instructions(id);
        // A run starts with a few rounds that do update.
        if is_update || frequency.is_none() {
            outside += price * (1 + u32::from(is_update));
        }
        if let Some((frequency, region)) = frequency.zip(loop_around(plan, stage, block)) {
            work.insert(region, work.get(region).copied().unwrap_or_default() + price * frequency);
        }
    }
    let mut rounds: SecondaryMap<BlockId, Cycles> = SecondaryMap::new();
    let (mut overhead, mut busy) = (Cycles::ZERO, Cycles::ZERO);
    for region in stage.inner_loops(plan).into_iter().rev().filter(|&it| repeats(plan, it)).chain([stage.region]) {
        let Some((shape, inner)) = plan.loop_shape(region).zip(plan.region(region)) else { continue };
        let own = Stage { region, header: inner.entry, latch: inner.exiting, ..stage };
        let body = &own.body(plan);
        let (pressure, work) = (registers::pressure(&pricer, own, body), work.get(region).copied().unwrap_or_default());
        busy = (work + pressure.spills * ALWAYS).throughput() / ALWAYS.into();
        let waits = Waits { plan, stage: own, body, timings: &timings };
        let backedge = if stage.width.vf == 1 { SCALAR_BACKEDGE } else { BACKEDGE };
        let by_rows = if region == stage.region {
            Cycles::ZERO
        } else {
            waits.forwarding_by_rows().max(lines::fetching(plan, stage, region))
        };
        let round = busy.max(SHORTEST_ROUND).max(waits.carried()).max(waits.forwarding()).max(by_rows)
            + backedge * (shape.max_rounds != Some(1)).into()
            + pressure.delay
            + waits.under_tail_mask()
            + rounds.get(region).copied().unwrap_or_default();
        overhead = (outside + pressure.set_up).weight() + waits.after_tail_mask();
        match plan.parent(region) {
            Some(parent) => {
                // A loop that lanes leave at different times lasts as long as the slowest of them.
                let thirds = if tests_any_lane(plan, own.latch) { 2 + stage.width.lanes().ilog2() } else { 3 };
                let count = inner_rounds(shape) * u64::from(thirds) / 3;
                let time = round * count + target.mispredict / 4;
                rounds.insert(parent, rounds.get(parent).copied().unwrap_or_default() + time);
            }
            None => _ = rounds.insert(region, round),
        }
    }
    StageCost { round: rounds[stage.region], overhead, size, busy }
}

fn repeats(plan: &Plan, block: BlockId) -> bool {
    plan.loop_shape(block).is_some_and(|shape| shape.max_rounds != Some(1))
}

fn loop_around(plan: &Plan, stage: Stage, block: BlockId) -> Option<BlockId> {
    std::iter::successors(plan.parent(block), |&region| plan.parent(region))
        .find(|&it| it == stage.region || repeats(plan, it))
}

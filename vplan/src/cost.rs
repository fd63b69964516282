//! The one cost model. It looks at nothing but the plan that would be lowered and the target's prices.
//!
//! A round of a loop takes as long as the slowest of three things: the busiest unit of the core, with spills counted
//! in; the longest chain from a phi to its next value; and stores that later loads have to wait for.

mod accesses;
mod forms;
mod operations;
mod prices;
mod registers;
mod waits;

use slotmap::SecondaryMap;
use vplan_ir::target::{Cycles, Price, Target};

pub(crate) use prices::Pricer;
use waits::{Timing, Waits};

use crate::{BlockId, Plan, Stage};

/// A masked access that takes this long for one vector is worth a branch to avoid.
pub(crate) const DEAR_ACCESS: Cycles = Cycles::whole(6);
/// What taking the backedge adds to a round, beyond its instructions.
const BACKEDGE: Cycles = Cycles(100);
/// Back ends unroll a small scalar loop, so that is charged less.
const SCALAR_BACKEDGE: Cycles = Cycles(60);
/// A core takes one branch in a cycle at most.
const SHORTEST_ROUND: Cycles = Cycles::whole(1);
/// The frequency of a block that runs in every round.
const ALWAYS: u32 = 64;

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
}

/// Costs a stage at the width that it has. A scalar stage, before predication, stands for the source loop.
pub fn of_stage(plan: &Plan, stage: Stage, target: &Target) -> StageCost {
    let (pricer, frequencies) = (Pricer::new(plan, target), frequencies(plan, stage.region));
    let (mut inside, mut outside, mut size) = (Price::FREE, Price::FREE, 0);
    let mut timings = SecondaryMap::new();
    for (position, id) in plan.recipes_in(None).into_iter().enumerate() {
        let price = pricer.recipe(id) + pricer.conversions(id);
        timings.insert(id, Timing { position, latency: price.latency });
        size += pricer.instructions(id);
        match frequencies.get(plan.block_of(id)) {
            Some(&frequency) => inside += price * frequency,
            None => outside += price,
        }
    }
    let pressure = registers::pressure(&pricer, stage);
    let busy = (inside + pressure.spills * ALWAYS).throughput() / ALWAYS.into();
    let waits = Waits { plan, stage, body: &stage.body(plan), timings: &timings };
    let is_loop = plan.loop_shape(stage.region).is_some_and(|shape| shape.max_rounds != Some(1));
    let round = busy.max(SHORTEST_ROUND).max(waits.carried()).max(waits.forwarding());
    let backedge = if stage.width.vf == 1 { SCALAR_BACKEDGE } else { BACKEDGE };
    StageCost {
        round: round + backedge * is_loop.into() + waits.under_tail_mask(),
        overhead: (outside + pressure.set_up).weight() + waits.after_tail_mask(),
        size,
    }
}

/// How often each block of a loop runs, if every branch goes each of its ways alike.
fn frequencies(plan: &Plan, region: BlockId) -> SecondaryMap<BlockId, u32> {
    let mut frequencies: SecondaryMap<BlockId, u32> = SecondaryMap::new();
    for block in plan.deep_order(Some(region)) {
        let shares =
            plan.predecessors(block).iter().map(|&from| frequencies[from].div_ceil(plan.successors(from).len() as u32));
        let inherited = || plan.parent(block).and_then(|parent| frequencies.get(parent)).copied().unwrap_or(ALWAYS);
        let frequency = shares.reduce(|sum, share| sum + share).unwrap_or_else(inherited);
        frequencies.insert(block, frequency.min(ALWAYS));
    }
    frequencies
}

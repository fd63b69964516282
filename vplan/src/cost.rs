//! The cost model for loops. It looks at nothing but the plan that would be lowered and the target's prices.
//!
//! A round of a loop takes as long as the slowest of three things: the busiest unit of the core, with spills counted
//! in; the longest chain from a phi to its next value; and stores that later loads have to wait for. The rounds of its
//! inner loops come on top, and those may also wait for cache lines. Code that branches on data is costed at several odds.
//!
//! [`of_stage`] gives the time, and a [`Breakdown`] says where it goes: the price of each recipe, and the [`Limit`] of each
//! loop. A [`Listing`](crate::dump::Listing) prints that.

mod accesses;
mod breakdown;
mod forms;
mod frequencies;
mod limits;
mod lines;
mod loops;
mod odds;
mod operations;
mod prices;
mod registers;
mod saturation;
mod scalable;
mod waits;
mod widening;

use slotmap::SecondaryMap;
use vplan_ir::target::{Cycles, Price, Target};

pub use breakdown::{Breakdown, RecipeCost};
pub(crate) use frequencies::is_by_counters;
use frequencies::{frequencies, is_update, tests_any_lane};
pub use limits::{Limit, RoundTime};
use loops::{LoopCost, SCALAR_BACKEDGE};
use odds::Odds;
pub(crate) use prices::Pricer;
use waits::Timing;
// These serve the search of vplan's own driver, and are no part of the stable API.
#[doc(hidden)]
pub use {frequencies::SIZES, frequencies::rounds_at, loops::BACKEDGE, waits::STALLED_ROUND};

use crate::{BlockId, Plan, RecipeId, Stage};

/// A masked access that takes this long for one vector is worth a branch to avoid.
pub(crate) const DEAR_ACCESS: Cycles = Cycles::whole(6);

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
    /// What a round takes if its conditions hold at random.
    pub round_at_random: Cycles,
    /// What it takes if they always hold.
    pub round_if_always: Cycles,
    /// What a round of a scalar loop takes more if the back end may not unroll it.
    unless_unrolled: Cycles,
    /// What `round` is at each of the [`SIZES`].
    sized_rounds: [Cycles; SIZES.len()],
}

impl StageCost {
    /// The cost in a nest of one of the few sizes that nests are compared at, by its position from the smallest on.
    ///
    /// # Panics
    ///
    /// If there is no such position.
    pub fn at_size(self, position: usize) -> Self {
        Self { round: self.sized_rounds[position], ..self }
    }

    /// The cost of a scalar loop that the back end does not unroll.
    pub fn not_unrolled(self) -> Self {
        let rolled = |round: Cycles| round + self.unless_unrolled;
        Self {
            round: rolled(self.round),
            round_at_random: rolled(self.round_at_random),
            round_if_always: rolled(self.round_if_always),
            sized_rounds: self.sized_rounds.map(rolled),
            unless_unrolled: Cycles::ZERO,
            ..self
        }
    }
}

/// Costs a stage at the width that it has. A scalar stage, before predication, stands for the source loop.
pub fn of_stage(plan: &Plan, stage: Stage, target: &Target) -> StageCost {
    let at = |odds: Odds| {
        let pricer = Pricer { odds: Some(odds), ..Pricer::new(plan, target) };
        let totals = Totals::of(&pricer, stage);
        (LoopCost::of(&pricer, stage, stage.region, &totals), totals)
    };
    let (main, totals) = at(plan.mask_chance.map_or(Odds::Even, Odds::measured));
    let is_unknown = totals.depends_on_odds && plan.mask_chance.is_none();
    let others = Odds::ALL.map(|odds| (is_unknown && odds != Odds::Even).then(|| at(odds).0));
    let mean = |time: &dyn Fn(&LoopCost) -> Cycles| match is_unknown {
        true => odds::mean(others.each_ref().map(|other| time(other.as_ref().unwrap_or(&main)))),
        false => time(&main),
    };
    let [.., if_always] = &others;
    StageCost {
        round: mean(&|main| main.round(None, target)),
        round_at_random: main.round(None, target),
        round_if_always: if_always.as_ref().unwrap_or(&main).round(None, target),
        overhead: (totals.outside + main.set_up).weight() + main.after,
        size: totals.size,
        busy: mean(&|main| main.busy),
        unless_unrolled: SCALAR_BACKEDGE * main.is_unrolled.into(),
        sized_rounds: SIZES.map(|size| mean(&|main| main.round(Some(size), target))),
    }
}

/// The prices of a stage's recipes, added up by where they run.
struct Totals {
    /// For each loop, one round without its inner loops, times [`frequencies::ALWAYS`].
    work: SecondaryMap<BlockId, Price>,
    outside: Price,
    size: u32,
    timings: SecondaryMap<RecipeId, Timing>,
    depends_on_odds: bool,
}

impl Totals {
    fn of(pricer: &Pricer<'_>, stage: Stage) -> Self {
        let plan = pricer.plan;
        let frequencies = frequencies(plan, stage.region, pricer.odds.unwrap_or(Odds::Even));
        let all = plan.recipes_in(None);
        let timings = SecondaryMap::with_capacity(all.len());
        let mut totals =
            Self { work: SecondaryMap::new(), outside: Price::FREE, size: 0, timings, depends_on_odds: false };
        for (position, id) in all.into_iter().enumerate() {
            let price = pricer.recipe(id) + pricer.conversions(id);
            let block = plan.block_of(id);
            let frequency = frequencies.get(block).copied();
            let is_update = frequency.is_some() && is_update(plan, block);
            let latency = if is_update { Cycles::ZERO } else { price.latency };
            let busy = if is_update { Cycles::ZERO } else { price.throughput() };
            totals.timings.insert(id, Timing { position, latency, busy });
            totals.depends_on_odds |= frequency.is_some() && frequencies::branches_on_data(plan, id);
            totals.size += pricer.instructions(id);
            totals.outside += pricer.set_up(id);
            // A run starts with a few rounds that do update.
            if is_update || frequency.is_none() {
                totals.outside += price * (1 + u32::from(is_update));
            }
            if let Some((frequency, region)) = frequency.zip(loop_around(plan, stage, block)) {
                totals.work.insert(region, totals.work.get(region).copied().unwrap_or_default() + price * frequency);
            }
        }
        totals
    }
}

fn repeats(plan: &Plan, block: BlockId) -> bool {
    plan.loop_shape(block).is_some_and(|shape| shape.max_rounds != Some(1))
}

fn loop_around(plan: &Plan, stage: Stage, block: BlockId) -> Option<BlockId> {
    std::iter::successors(plan.parent(block), |&region| plan.parent(region))
        .find(|&it| it == stage.region || repeats(plan, it))
}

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

pub use frequencies::rounds_at;
use frequencies::{ALWAYS, INNER_ROUNDS, frequencies, inner_rounds, is_update, tests_any_lane};
use lines::ColumnWalk;
pub(crate) use prices::Pricer;
use waits::{Timing, Waits};

use crate::{BlockId, LoopShape, Plan, RecipeId, Stage};

/// A masked access that takes this long for one vector is worth a branch to avoid.
pub(crate) const DEAR_ACCESS: Cycles = Cycles::whole(6);
/// What taking the backedge adds to a round, beyond its instructions.
pub const BACKEDGE: Cycles = Cycles(100);
/// Back ends unroll a small scalar loop, so that is charged less.
const SCALAR_BACKEDGE: Cycles = Cycles(60);
/// A core takes one branch in a cycle at most.
const SHORTEST_ROUND: Cycles = Cycles::whole(1);

/// The sizes that nests are compared at. Each stands for the iterations of every loop whose count is not known, and for
/// the elements in a row. They range from a matrix in a few lines to one that no core's own caches hold. That one
/// is a power of two, as large matrices often are.
pub const SIZES: [u64; 4] = [14, 45, 140, 512];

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
    /// What `round` is at each of the [`SIZES`].
    sized_rounds: [Cycles; SIZES.len()],
}

impl StageCost {
    /// The cost in a nest that has the size at this position of [`SIZES`].
    ///
    /// # Panics
    ///
    /// If there is no such position.
    pub fn at_size(self, position: usize) -> Self {
        Self { round: self.sized_rounds[position], ..self }
    }
}

/// Costs a stage at the width that it has. A scalar stage, before predication, stands for the source loop.
pub fn of_stage(plan: &Plan, stage: Stage, target: &Target) -> StageCost {
    let pricer = Pricer::new(plan, target);
    let totals = Totals::of(&pricer, stage);
    let main = LoopCost::of(&pricer, stage, stage.region, &totals);
    StageCost {
        round: main.round(None, target),
        overhead: (totals.outside + main.set_up).weight() + main.after,
        size: totals.size,
        busy: main.busy,
        sized_rounds: SIZES.map(|size| main.round(Some(size), target)),
    }
}

/// The prices of a stage's recipes, added up by where they run.
struct Totals {
    /// For each loop, one round without its inner loops, times [`ALWAYS`].
    work: SecondaryMap<BlockId, Price>,
    outside: Price,
    size: u32,
    timings: SecondaryMap<RecipeId, Timing>,
}

impl Totals {
    fn of(pricer: &Pricer<'_>, stage: Stage) -> Self {
        let plan = pricer.plan;
        let frequencies = frequencies(plan, stage.region);
        let all = plan.recipes_in(None);
        let timings = SecondaryMap::with_capacity(all.len());
        let mut totals = Self { work: SecondaryMap::new(), outside: Price::FREE, size: 0, timings };
        for (position, id) in all.into_iter().enumerate() {
            let price = pricer.recipe(id) + pricer.conversions(id);
            let block = plan.block_of(id);
            let frequency = frequencies.get(block).copied();
            let is_update = frequency.is_some() && is_update(plan, block);
            totals
                .timings
                .insert(id, Timing { position, latency: if is_update { Cycles::ZERO } else { price.latency } });
            totals.size += pricer.instructions(id);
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

/// One loop of a stage. Only its lines and its inner loops depend on the size of the nest.
struct LoopCost {
    shape: LoopShape,
    /// Whether its lanes leave at different times.
    is_divergent: bool,
    /// Whether it gives the lanes.
    is_main: bool,
    /// What a round takes of the busiest unit.
    busy: Cycles,
    /// The longest of that and of the waits for the round before. Fetching lines goes on beside it.
    pace: Cycles,
    /// The time of a round that no other work hides.
    exposed: Cycles,
    column_walks: Vec<ColumnWalk>,
    inner: Vec<LoopCost>,
    set_up: Price,
    /// What the code after it has to wait for.
    after: Cycles,
}

impl LoopCost {
    fn of(pricer: &Pricer<'_>, stage: Stage, region: BlockId, totals: &Totals) -> Self {
        let plan = pricer.plan;
        let (shape, blocks) = plan.loop_shape(region).zip(plan.region(region)).expect("the region is a loop");
        let own = Stage { region, header: blocks.entry, latch: blocks.exiting, ..stage };
        let body = &own.body(plan);
        let is_main = region == stage.region;
        let is_child = |&inner: &BlockId| repeats(plan, inner) && loop_around(plan, stage, inner) == Some(region);
        let inner: Vec<Self> =
            own.inner_loops(plan).into_iter().filter(is_child).map(|it| Self::of(pricer, stage, it, totals)).collect();

        let pressure = registers::pressure(pricer, own, body);
        let work = totals.work.get(region).copied().unwrap_or_default();
        let busy = (work + pressure.spills * ALWAYS).throughput() / ALWAYS.into();
        let waits = Waits { plan, stage: own, body, timings: &totals.timings };
        let by_rows = if is_main { Cycles::ZERO } else { waits.forwarding_by_rows() };
        let pace = busy.max(SHORTEST_ROUND).max(waits.carried()).max(waits.forwarding()).max(by_rows);
        let backedge = if stage.width.vf == 1 { SCALAR_BACKEDGE } else { BACKEDGE };
        let exposed = backedge * repeats(plan, region).into() + pressure.delay + waits.under_tail_mask();

        let is_own = |id: &&RecipeId| loop_around(plan, stage, plan.block_of(**id)) == Some(region);
        let accesses = body.iter().filter(is_own).flat_map(|&id| plan[id].memories()).map(|memory| &**memory);
        let caches = &pricer.target.caches;
        let column_walks = if is_main {
            ColumnWalk::in_flat_loop(accesses, stage.width.lanes(), caches)
        } else {
            ColumnWalk::in_inner_loop(accesses, stage.width.lanes(), caches)
        };
        let is_divergent = tests_any_lane(plan, own.latch);
        Self {
            shape,
            is_divergent,
            is_main,
            busy,
            pace,
            exposed,
            column_walks,
            inner,
            set_up: pressure.set_up,
            after: waits.after_tail_mask(),
        }
    }

    /// One round with its inner loops, in a nest of this size or of any.
    fn round(&self, size: Option<u64>, target: &Target) -> Cycles {
        let fetch = |walk: &ColumnWalk| match size {
            Some(size) => walk.time_at(size, &target.caches),
            // By itself, a loop with a long stride may be walking anything.
            None if self.is_main => Cycles::ZERO,
            None => walk.usual_time(&target.caches),
        };
        let fetching: Cycles = self.column_walks.iter().map(fetch).sum();
        let inner: Cycles = self.inner.iter().map(|inner| inner.run(size, target)).sum();
        self.pace.max(fetching) + self.exposed + inner
    }

    /// All rounds of an inner loop.
    fn run(&self, size: Option<u64>, target: &Target) -> Cycles {
        // A loop that lanes leave at different times lasts as long as the slowest of them.
        let thirds = if self.is_divergent { 2 + self.shape.width.lanes().ilog2() } else { 3 };
        let rounds = inner_rounds(self.shape, size.unwrap_or(INNER_ROUNDS)) * u64::from(thirds) / 3;
        self.round(size, target) * rounds + target.mispredict / 4
    }
}

fn repeats(plan: &Plan, block: BlockId) -> bool {
    plan.loop_shape(block).is_some_and(|shape| shape.max_rounds != Some(1))
}

fn loop_around(plan: &Plan, stage: Stage, block: BlockId) -> Option<BlockId> {
    std::iter::successors(plan.parent(block), |&region| plan.parent(region))
        .find(|&it| it == stage.region || repeats(plan, it))
}

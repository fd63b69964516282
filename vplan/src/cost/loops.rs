//! The time of a round of each loop of a stage, from the inner ones out.

use vplan_ir::target::{Cycles, Price, Target, Unit};
use vplan_recipes::Width;

use super::frequencies::{ALWAYS, INNER_ROUNDS, ends_on_data, inner_rounds, tests_any_lane};
use super::lines::ColumnWalk;
use super::waits::Waits;
use super::{Pricer, Totals, loop_around, registers, repeats};
use crate::{BlockId, LoopShape, RecipeId, Stage};

/// What taking the backedge adds to a round, beyond its instructions.
pub const BACKEDGE: Cycles = Cycles(100);
/// What it adds to a scalar loop that is not unrolled. Back ends unroll one that has no early exit and no inner loop.
pub(super) const SCALAR_BACKEDGE: Cycles = Cycles(60);
/// A core issues about this far ahead of the oldest instruction that still waits.
const WINDOW: Cycles = Cycles::whole(16);
/// A core takes one branch in a cycle at most.
pub(super) const SHORTEST_ROUND: Cycles = Cycles::whole(1);

/// One loop of a stage. Only its lines and its inner loops depend on the size of the nest.
pub(super) struct LoopCost {
    pub region: BlockId,
    shape: LoopShape,
    /// Whether its lanes leave at different times.
    is_divergent: bool,
    /// Whether it gives the lanes.
    is_main: bool,
    /// Whether a back end unrolls it.
    pub is_unrolled: bool,
    /// What a round takes of the busiest unit.
    pub busy: Cycles,
    /// The longest of that and of the waits for the round before. Fetching lines goes on beside it.
    pub pace: Cycles,
    /// The same without the chains of its phis.
    unchained: Cycles,
    /// The next run starts chains of its own while this many last rounds of one still wait for theirs.
    overlapped_rounds: u64,
    /// The time of a round that no other work hides.
    exposed: Cycles,
    column_walks: Vec<ColumnWalk>,
    pub inner: Vec<LoopCost>,
    pub set_up: Price,
    /// What the code after it has to wait for.
    pub after: Cycles,
    pub parts: Parts,
}

/// What the pace and the exposed time of a loop were made from.
pub(super) struct Parts {
    /// [`ALWAYS`] times the work of a round, without spills.
    pub work: Price,
    pub issued: Cycles,
    pub carried: Cycles,
    pub forwarding: Cycles,
    pub backedge: Cycles,
    pub spill_delay: Cycles,
    pub masked_stores: Cycles,
    pub latencies: Cycles,
}

impl LoopCost {
    pub fn of(pricer: &Pricer<'_>, stage: Stage, region: BlockId, totals: &Totals) -> Self {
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
        let busy = time_of(work + pressure.spills * ALWAYS);
        let width = Width { vf: own.width.vf * pricer.vscale(), ..own.width };
        let waits = Waits { plan, stage: Stage { width, ..own }, body, timings: &totals.timings };
        let by_rows = if is_main { Cycles::ZERO } else { waits.forwarding_by_rows() };
        let is_unrolled =
            stage.width.vf == 1 && inner.is_empty() && body.iter().all(|&id| plan[id].exit_mask().is_none());
        // A loop that is unrolled twice still has half of its backedges. They take a turn to issue, but hide behind any wait,
        // such as that of a branch on data.
        let has_turn = is_unrolled && !totals.depends_on_odds;
        let issued = work.busy(Unit::Issue) / ALWAYS.into() + SCALAR_BACKEDGE * has_turn.into() / 2;
        let forwarding = waits.forwarding().max(by_rows);
        let carried = waits.carried().max(if is_main { Cycles::ZERO } else { waits.carried_by_rows() });
        let unchained = busy.max(issued).max(SHORTEST_ROUND).max(forwarding);
        let pace = unchained.max(carried);
        let backedge = if stage.width.vf > 1 { BACKEDGE } else { SCALAR_BACKEDGE * (!is_unrolled).into() };
        let backedge = backedge * repeats(plan, region).into();
        let masked_stores = waits.under_tail_mask();
        let is_own = |id: &&RecipeId| loop_around(plan, stage, plan.block_of(**id)) == Some(region);
        let latencies = match pricer.target.in_order_percent {
            0 => Cycles::ZERO,
            percent => {
                waits.longest_chain(body.iter().filter(is_own).copied()).saturating_sub(pace) * percent.into() / 100
            }
        };
        let exposed = backedge + pressure.delay + masked_stores + latencies;

        let accesses = body.iter().filter(is_own).flat_map(|&id| plan[id].memories()).map(|memory| &**memory);
        let caches = &pricer.target.caches;
        let lanes = stage.width.lanes() * pricer.vscale();
        let column_walks = if is_main {
            ColumnWalk::in_flat_loop(accesses, lanes, caches)
        } else {
            ColumnWalk::in_inner_loop(accesses, lanes, caches)
        };
        let is_divergent = tests_any_lane(plan, own.latch);
        let is_end_predicted = !is_main && !is_divergent && !ends_on_data(plan, region, own.latch);
        let rounds_in_window = WINDOW.0 * u64::from(ALWAYS) / work.busy(Unit::Issue).0.max(1);
        let overlapped_rounds = if is_end_predicted { rounds_in_window } else { 0 };
        Self {
            region,
            shape,
            is_divergent,
            is_main,
            is_unrolled,
            busy,
            pace,
            unchained,
            overlapped_rounds,
            exposed,
            column_walks,
            inner,
            set_up: pressure.set_up,
            after: waits.after_tail_mask(),
            parts: Parts {
                work,
                issued,
                carried,
                forwarding,
                backedge,
                spill_delay: pressure.delay,
                masked_stores,
                latencies,
            },
        }
    }

    /// One round with its inner loops, in a nest of this size or of any.
    pub fn round(&self, size: Option<u64>, target: &Target) -> Cycles {
        self.round_at(self.pace, size, target)
    }

    fn round_at(&self, pace: Cycles, size: Option<u64>, target: &Target) -> Cycles {
        let inner: Cycles = self.inner.iter().map(|inner| inner.run(size, target)).sum();
        pace.max(self.fetching(size, target)) + self.exposed + inner
    }

    /// The time for the cache lines of a round.
    pub fn fetching(&self, size: Option<u64>, target: &Target) -> Cycles {
        let fetch = |walk: &ColumnWalk| match size {
            Some(size) => walk.time_at(size, &target.caches),
            // By itself, a loop with a long stride may be walking anything.
            None if self.is_main => Cycles::ZERO,
            None => walk.usual_time(&target.caches),
        };
        self.column_walks.iter().map(fetch).sum()
    }

    /// All rounds of an inner loop.
    pub fn run(&self, size: Option<u64>, target: &Target) -> Cycles {
        // A loop that lanes leave at different times lasts as long as the slowest of them.
        let thirds = if self.is_divergent { 2 + self.shape.width.lanes().ilog2() } else { 3 };
        let rounds = inner_rounds(self.shape, size.unwrap_or(INNER_ROUNDS)) * u64::from(thirds) / 3;
        let chained = self.round(size, target) * rounds.saturating_sub(self.overlapped_rounds);
        chained.max(self.round_at(self.unchained, size, target) * rounds) + inner_exit(target)
    }
}

/// The time of a round that waits for nothing, from [`ALWAYS`] times its work.
///
/// That is the time of its busiest unit, as long as the core sees all of it at once. In a longer round the units stand idle
/// by turns, so the work of the next busiest is partly not hidden.
pub(super) fn time_of(work: Price) -> Cycles {
    let issue = work.busy(Unit::Issue) / ALWAYS.into();
    let units = work.with(Unit::Issue, Cycles::ZERO).throughput() / ALWAYS.into();
    issue.max(units) + issue.saturating_sub(WINDOW * 2).min(units) / 2
}

/// The end of an inner loop is mispredicted now and then.
fn inner_exit(target: &Target) -> Cycles {
    target.mispredict / 5
}

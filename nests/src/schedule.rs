//! The choice between a nest's best schedule and the nest as it is, and the sizes from which on the schedule is taken.

use itertools::Itertools;
use vplan_ir::analysis::{Loop as SourceLoop, LoopId};
use vplan_ir::target::Target;
use vplan_ir::{Function, Location};

use crate::affine::Affine;
use crate::checks::Extent;
use crate::cost::sizes::{Sizes, counts_to_deepest};
use crate::cost::{Costing, Point};
use crate::describe::Description;
use crate::emit::{Emission, Emitted, Slots, emit};
use crate::import::{Imported, Source, import};
use crate::restore::restore;
use crate::search::{Found, Search, Site, random};
use crate::steps::Scheduler;
use crate::tree::{Body, Loop};

/// The two lengths that each loop is costed at, by the depth of the nest: one whose data fits the second cache, and one whose
/// data does not. They leave some of a vector over, as most do.
const LENGTHS: [[i64; 2]; 3] = [[203, 1003], [107, 703], [35, 131]];
/// The lengths from which on a schedule may be taken.
const LEAST_LENGTHS: [i64; 14] = [1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256];
/// A schedule has to take less than this share of the plain nest's time. It is a second copy of the nest, and its model knows
/// less of vectors than the loop vectorizer does.
const WORTHWHILE: f64 = 0.75;
/// Once it is there, it is taken at each size at which it has half of that gain.
const STILL_WORTHWHILE: f64 = 0.866;
/// No cache tells a longer loop from this.
const MAX_LENGTH: u64 = 1 << 20;
/// The cycles of a check.
const CHECK: f64 = 4.0;
/// Those of comparing two rows, in vectors.
const PAIR_OF_ROWS: f64 = 0.6;

/// What is known of a nest from outside.
#[derive(Clone, Copy)]
pub struct Knowledge<'k> {
    /// The machine.
    pub target: &'k Target,
    /// The iterations of a typical run of a loop, if a profile has them.
    pub trips: &'k dyn Fn(LoopId) -> Option<u64>,
    /// The cycles of an iteration of a loop, if the loop vectorizer would take it as it stands.
    pub planned: &'k dyn Fn(LoopId) -> Option<f64>,
}

/// Another way to run a nest.
#[derive(Debug)]
pub struct Schedule {
    nest: Imported,
    body: Body,
    /// Constraints on the parameters, without which it would not pay.
    sizes: Vec<Affine>,
    /// What its checks may cost, as [`Emission::work`].
    work: Vec<Affine>,
    description: Description,
}

impl Schedule {
    /// The best schedule of a nest, if that is clearly faster than what the loop vectorizer can do alone.
    pub fn search(source: Source<'_>, knowledge: Knowledge<'_>) -> Option<Self> {
        let target = knowledge.target;
        let mut nest = prepared(source)?;
        let root = nest.body.loops().exactly_one().ok()?.clone();
        let sizes = likely_sizes(&nest, knowledge);
        let lengths = LENGTHS[root.depth().saturating_sub(2).min(LENGTHS.len() - 1)];
        let site = Site::outermost(&nest.checks.given, lengths.map(|length| sizes.uniform(length)));

        let mut search = Search::new(&mut nest.terms, target);
        let best = search.best(&root, &site);
        // It takes long to ask the loop vectorizer, and most nests gain nothing over the lanes of their innermost loops.
        if best.score() >= WORTHWHILE * search.plain(&root, &site, &Loop::is_innermost).score() {
            return None;
        }
        let best = search.without_idle_lanes(best, &site);
        let rival = Rival::new(&mut search, &root, &site, &nest.loops, source, knowledge);
        let obstacle = search.obstacle;
        if best.score() >= WORTHWHILE * rival.plain.score() {
            return None;
        }

        let share = |point: Point| rival.share_of(&best.body, &nest, target, point);
        if site.points.clone().map(share).iter().product::<f64>().sqrt() >= WORTHWHILE {
            return None;
        }
        let least = least_sizes(&sizes, lengths[1], &|point| share(point) < STILL_WORTHWHILE)?;
        let known = [&nest.checks.given[..], &least].concat();
        if nest.checks.regions.iter().any(|region| region.rows_must_overlap(&nest.terms, &known)) {
            return None;
        }

        let costing = Costing { terms: &nest.terms, target, held: &[], planned: &[] };
        let speedup = (costing.cycles(&nest.body, &site.points)[1] / best.cycles[1]) as f32;
        let mut body = nest.body.clone();
        body.splice(body.nodes.iter().position(|node| node.as_loop().is_some())?, best.body);
        let obstacle = obstacle.map(|it| (it.goal, it.dependence.locations));
        let description = Description::new(&mut nest, &body, &best.steps, target, &site, obstacle, speedup);
        let work = counts_to_deepest(&nest.body, &[]);
        Some(Self { nest, body, sizes: least, work, description })
    }

    /// Any legal schedule, for all sizes. `choose` gives a number below the one that it gets.
    #[doc(hidden)]
    pub fn by_chance(source: Source<'_>, target: &Target, choose: &mut dyn FnMut(usize) -> usize) -> Option<Self> {
        let mut nest = prepared(source)?;
        let sizes = Sizes::of(&nest.body, nest.checks.parameters.len(), &nest.terms);
        let site = Site::outermost(&nest.checks.given, LENGTHS[1].map(|length| sizes.uniform(length)));
        let mut scheduler = Scheduler::new(&mut nest.terms);
        let body = random::schedule(&mut scheduler, nest.body.clone(), &site.given, target, choose);
        let steps = scheduler.steps;
        let description = Description::new(&mut nest, &body, &steps, target, &site, None, 1.0);
        Some(Self { nest, body, sizes: Vec::new(), work: Vec::new(), description })
    }

    /// What it does.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// Adds it to the function that it was made from, beside the nest. `root` is that nest's outermost loop, and `locations` has
    /// the place of each of the [loops](Description::loops).
    pub fn emit(
        &self,
        function: &mut Function,
        root: &SourceLoop,
        locations: &[Option<Location>],
        slots: &mut Slots,
    ) -> Emitted {
        let Self { nest, body, sizes, work, .. } = self;
        emit(function, root, &Emission { nest, body, sizes, work, locations }, slots)
    }
}

fn prepared(source: Source<'_>) -> Option<Imported> {
    let mut nest = import(source)?;
    restore(&mut nest);
    Scheduler::new(&mut nest.terms).allocate_registers(&mut nest.body, &[], &nest.checks.given);
    Some(nest)
}

fn likely_sizes(nest: &Imported, knowledge: Knowledge<'_>) -> Sizes {
    let mut sizes = Sizes::of(&nest.body, nest.checks.parameters.len(), &nest.terms);
    for size in &mut sizes.all {
        let measured = nest.loops.get(usize::from(size.counter.source)).and_then(|&id| (knowledge.trips)(id));
        size.expected = measured.map(|trips| trips.min(MAX_LENGTH) as i64).or(size.expected);
    }
    sizes
}

/// The nest as the loop vectorizer would run it alone.
struct Rival {
    plain: Found,
    /// For each innermost loop of the source, the cycles of an iteration by its plan. Those of an outer loop's plan are for
    /// sizes of its own.
    planned: Vec<Option<f64>>,
}

impl Rival {
    fn new(
        search: &mut Search<'_>,
        root: &Loop,
        site: &Site,
        ids: &[LoopId],
        source: Source<'_>,
        knowledge: Knowledge<'_>,
    ) -> Self {
        let all: Vec<Option<f64>> = ids.iter().map(|&id| (knowledge.planned)(id)).collect();
        let has_plan = |the_loop: &Loop| all.get(usize::from(the_loop.counter.source)).is_none_or(Option::is_some);
        let of_innermost = |(cycles, &id): (&Option<f64>, &LoopId)| cycles.filter(|_| source.loops[id].is_innermost);
        Self { plain: search.plain(root, site, &has_plan), planned: all.iter().zip(ids).map(of_innermost).collect() }
    }

    /// The time of a schedule and its checks, as a share of the rival's.
    fn share_of(&self, schedule: &Body, nest: &Imported, target: &Target, point: Point) -> f64 {
        let costing = Costing { terms: &nest.terms, target, held: &[], planned: &[] };
        let own = costing.cycles(schedule, std::array::from_ref(&point))[0] + cycles_of_checks(nest, &point);
        own / Costing { planned: &self.planned, ..costing }.cycles(&self.plain.body, &[point])[0]
    }
}

fn cycles_of_checks(nest: &Imported, point: &Point) -> f64 {
    let rows = |region: usize| {
        let Some(Extent { lower, upper }) = nest.checks.rows_of(region, &nest.terms) else { return 1.0 };
        let spans = upper.iter().cartesian_product(lower).map(|(high, low)| point.interval(&(high - low))[1]);
        spans.max().unwrap_or(0) as f64 + 1.0
    };
    let pairs = nest.checks.pairs_with_rows(&nest.terms).into_iter().map(|[first, second]| rows(first) * rows(second));
    CHECK * nest.checks.count() as f64 + PAIR_OF_ROWS * pairs.sum::<f64>()
}

/// Each size has to be long enough while the others are `long`, and so do all of them together.
fn least_sizes(sizes: &Sizes, long: i64, pays: &dyn Fn(Point) -> bool) -> Option<Vec<Affine>> {
    let least = |longest: i64, point: &dyn Fn(i64) -> Point| {
        let lengths = LEAST_LENGTHS.into_iter().filter(|&it| it < longest).chain([longest]).rev();
        lengths.take_while(|&length| pays(point(length))).last()
    };
    let mut tests: Vec<Affine> = Vec::new();
    for (position, size) in sizes.all.iter().enumerate() {
        let others = |other: usize| sizes.all[other].expected.unwrap_or(long);
        let with_length = |length: i64| sizes.point(|other| if other == position { length } else { others(other) });
        // One that is expected to be short need not pay where it is long.
        tests.push(size.count.plus(-least(others(position), &with_length)?));
    }
    let free = sizes.all.iter().filter(|size| size.expected.is_none()).collect_vec();
    if free.len() > 1 {
        let each = least(long, &|length| sizes.uniform(length))?;
        tests.push(free.iter().fold(Affine::default(), |sum, size| &sum + &size.count.plus(-each)));
    }
    Some(tests)
}

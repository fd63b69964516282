//! The choice between a nest's best schedule and the nest as it is, and the sizes from which on the schedule is taken.

use itertools::Itertools;
use vplan_ir::analysis::{Loop as SourceLoop, LoopId};
use vplan_ir::target::Target;
use vplan_ir::{Function, Location};

use crate::affine::Affine;
use crate::checks::Extent;
use crate::cost::sizes::{Sizes, counts_to_deepest};
use crate::cost::{Costing, Point};
use crate::describe;
use crate::emit::{Emitted, Order, Slots, emit};
use crate::import::{Imported, Source, import};
use crate::restore::restore;
use crate::search::{Found, Obstacle, Search, Site, random};
use crate::steps::{Scheduler, Step};
use crate::tree::{Body, Loop};

/// The two lengths that each loop is costed at, by the depth of the nest: one whose data fits the second cache, and one whose
/// data does not. They leave some of a vector over, as most do.
const LENGTHS: [[i64; 2]; 3] = [[203, 1003], [107, 703], [35, 131]];
/// The lengths from which on a schedule may be taken.
const LEAST_LENGTHS: [i64; 14] = [1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256];
/// A schedule has to take less than this share of the plain nest's time. It is a second copy of the nest, and its model knows
/// less of vectors than the loop vectorizer does.
const WORTHWHILE: f64 = 0.75;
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

/// A schedule in words.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Description {
    /// The name that each loop of the source has here.
    pub loops: Vec<(String, LoopId)>,
    /// A phrase for each step.
    pub steps: Vec<String>,
    /// The new nest, as a few lines of loops.
    pub outline: Vec<String>,
    /// Whether the loops of the hottest statement have another order.
    pub is_permuted: bool,
    /// The position, among the loops that give lanes, of the one that takes the most time.
    pub hottest_lanes: Option<usize>,
    /// What the search would have tried first, and the two accesses whose dependence forbids it.
    pub obstacle: Option<(&'static str, [Option<Location>; 2])>,
    /// The tests in front of it.
    pub checks: u32,
    /// How many times as fast as the scalar nest it is expected to be, at a large size.
    pub speedup: f32,
}

/// Another way to run a nest.
#[derive(Debug)]
pub struct Schedule {
    nest: Imported,
    body: Body,
    /// Constraints on the parameters, without which it would not pay.
    sizes: Vec<Affine>,
    /// What its checks may cost, as [`Order::work`].
    work: Vec<Affine>,
    description: Description,
}

impl Schedule {
    /// The best schedule of a nest, if that is clearly faster than what the loop vectorizer can do alone.
    pub fn search(source: Source<'_>, knowledge: Knowledge<'_>) -> Option<Self> {
        let Knowledge { target, trips, planned } = knowledge;
        let mut nest = prepared(source)?;
        let root = nest.body.loops().exactly_one().ok()?.clone();
        let mut sizes = Sizes::of(&nest.body, nest.checks.parameters.len(), &nest.terms);
        for size in &mut sizes.all {
            let measured = nest.loops.get(usize::from(size.counter.source)).and_then(|&id| trips(id));
            size.expected = measured.map(|trips| trips.min(1 << 20) as i64).or(size.expected);
        }
        let lengths = LENGTHS[root.depth().saturating_sub(2).min(LENGTHS.len() - 1)];
        let site =
            Site { given: nest.checks.given.clone(), points: lengths.map(|it| sizes.uniform(it)), held: Vec::new() };

        let mut search = Search::new(&mut nest.terms, target);
        let best = search.best(&root, &site);
        // It takes long to ask the loop vectorizer, and most nests gain nothing over the lanes of their innermost loops.
        if best.score() >= WORTHWHILE * search.plain(&root, &site, &Loop::is_innermost).score() {
            return None;
        }
        let best = search.without_idle_lanes(best, &site);
        let mut planned = nest.loops.iter().map(|&id| planned(id)).collect_vec();
        let has_plan = |the_loop: &Loop| planned.get(usize::from(the_loop.counter.source)).is_none_or(Option::is_some);
        let plain = search.plain(&root, &site, &has_plan);
        if best.score() >= WORTHWHILE * plain.score() {
            return None;
        }
        let obstacle = search.obstacle;

        // The cycles of an outer loop's plan are for sizes of its own.
        planned
            .iter_mut()
            .zip(&nest.loops)
            .filter(|(_, id)| !source.loops[**id].is_innermost)
            .for_each(|(it, _)| *it = None);
        let own = Costing { terms: &nest.terms, target, held: &[], planned: &[] };
        let share = |point: Point| {
            let [scheduled] = own.cycles(&best.body, std::array::from_ref(&point));
            (scheduled + cycles_of_checks(&nest, &point))
                / Costing { planned: &planned, ..own }.cycles(&plain.body, &[point])[0]
        };
        if site.points.clone().map(share).iter().product::<f64>().sqrt() >= WORTHWHILE {
            return None;
        }
        let sizes = least_sizes(&sizes, lengths[1], &|point| share(point) < WORTHWHILE.sqrt())?;
        let known = [&nest.checks.given[..], &sizes].concat();
        if nest.checks.regions.iter().any(|region| region.rows_must_overlap(&nest.terms, &known)) {
            return None;
        }
        let speedup = own.cycles(&nest.body, &site.points)[1] / best.cycles[1];

        let Found { body: inner, steps, .. } = best;
        let mut body = nest.body.clone();
        body.splice(body.nodes.iter().position(|node| node.as_loop().is_some())?, inner);
        let mut description = describe(&mut nest, &body, &steps, target, &site, obstacle);
        description.speedup = speedup as f32;
        let work = counts_to_deepest(&nest.body, &[]);
        Some(Self { nest, body, sizes, work, description })
    }

    /// Any legal schedule, for all sizes. `choose` gives a number below the one that it gets.
    #[doc(hidden)]
    pub fn by_chance(source: Source<'_>, target: &Target, choose: &mut dyn FnMut(usize) -> usize) -> Option<Self> {
        let mut nest = prepared(source)?;
        let sizes = Sizes::of(&nest.body, nest.checks.parameters.len(), &nest.terms);
        let site =
            Site { given: nest.checks.given.clone(), points: LENGTHS[1].map(|it| sizes.uniform(it)), held: Vec::new() };
        let mut scheduler = Scheduler::new(&mut nest.terms);
        let body = random::schedule(&mut scheduler, nest.body.clone(), &site.given, choose);
        let steps = scheduler.steps;
        let description = describe(&mut nest, &body, &steps, target, &site, None);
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
        emit(function, root, &Order { nest, body, sizes, work, locations }, slots)
    }
}

fn prepared(source: Source<'_>) -> Option<Imported> {
    let mut nest = import(source)?;
    restore(&mut nest);
    Scheduler::new(&mut nest.terms).allocate_registers(&mut nest.body, &[], &nest.checks.given);
    Some(nest)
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
    let least = |point: &dyn Fn(i64) -> Point| {
        let lengths = LEAST_LENGTHS.into_iter().filter(|&it| it < long).chain([long]).rev();
        lengths.take_while(|&length| pays(point(length))).last()
    };
    let mut tests: Vec<Affine> = Vec::new();
    for (position, size) in sizes.all.iter().enumerate() {
        let others = |other: usize| sizes.all[other].expected.unwrap_or(long);
        let with_length = |length: i64| sizes.point(|other| if other == position { length } else { others(other) });
        // One that is expected to be short need not pay where it is long.
        let own = LEAST_LENGTHS.into_iter().filter(|&it| it < others(position)).chain([others(position)]).rev();
        tests.push(size.count.plus(-own.take_while(|&length| pays(with_length(length))).last()?));
    }
    let free = sizes.all.iter().filter(|size| size.expected.is_none()).collect_vec();
    if free.len() > 1 {
        let each = least(&|length| sizes.uniform(length))?;
        tests.push(free.iter().fold(Affine::default(), |sum, size| &sum + &size.count.plus(-each)));
    }
    Some(tests)
}

fn describe(
    nest: &mut Imported,
    body: &Body,
    steps: &[Step],
    target: &Target,
    site: &Site,
    obstacle: Option<Obstacle>,
) -> Description {
    let search = Search::new(&mut nest.terms, target);
    let hot_path = search.hot_path(body, site);
    let mut lanes = body.all_loops().into_iter().filter(|it| it.lanes.is_some());
    let steps = describe::steps(steps, &hot_path);
    Description {
        loops: nest.loops.iter().enumerate().map(|(position, &id)| (describe::name_of_loop(position), id)).collect(),
        is_permuted: !describe::order(&hot_path).is_sorted(),
        steps,
        outline: describe::outline(body, &hot_path),
        hottest_lanes: lanes.position(|it| hot_path.iter().any(|hot| std::ptr::eq(*hot, it))),
        obstacle: obstacle.map(|it| (it.goal, it.dependence.locations)),
        checks: nest.checks.count() as u32,
        speedup: 1.0,
    }
}

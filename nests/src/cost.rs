//! The cycles of a whole tree, for given sizes.
//!
//! [`rounds`] prices one round of each loop from the target's tables, and [`caches`] the lines that it waits for. This adds those
//! up, from a few iterations of each loop whose counter bounds another.

mod caches;
mod point;
mod rounds;
pub mod sizes;

use std::ops::{Add, Mul};

use itertools::Itertools;
use vplan_ir::target::Target;

pub use self::point::Point;
use self::rounds::{Round, Vectors};
use crate::affine::Role;
use crate::term::{Term, Terms};
use crate::tree::{Body, Loop, Pace};

/// What it takes to enter a loop.
const ENTRY: f64 = 2.0;
/// What each of its bounds adds to that.
const BOUND: f64 = 0.75;
/// What the loop vectorizer's guards between its stages add to that.
const STAGES: f64 = 4.0;
/// The end of a longer run is not foreseen.
const PREDICTED_ROUNDS: f64 = 40.0;
/// A core looks about so many cycles of work ahead, so the chains of shorter runs overlap.
const LOOKAHEAD: f64 = 48.0;
/// Where two samples give the exact sum of a cubic.
const GAUSS_POINTS: [f64; 2] = [0.211, 0.789];

#[derive(Clone, Copy, Debug, Default)]
struct Time {
    core: f64,
    memory: f64,
}

impl Add for Time {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { core: self.core + other.core, memory: self.memory + other.memory }
    }
}

impl Mul<f64> for Time {
    type Output = Self;
    fn mul(self, times: f64) -> Self {
        Self { core: self.core * times, memory: self.memory * times }
    }
}

#[derive(Clone, Copy)]
pub struct Costing<'c> {
    pub terms: &'c Terms,
    pub target: &'c Target,
    /// The cells that loops further out keep in registers.
    pub held: &'c [Term],
    /// For each loop of the source, the cycles of an iteration as the loop vectorizer would leave it, where those are known.
    pub planned: &'c [Option<f64>],
}

/// A loop with the prices of its rounds.
struct Priced<'t> {
    the_loop: &'t Loop,
    /// From the widest on, each with the iterations of its round.
    stages: Vec<(i64, PricedBody<'t>)>,
    /// Whether its counter is in the bounds of a loop inside it.
    steers: bool,
    /// The cycles of an iteration by the loop vectorizer's own plan.
    planned: Option<f64>,
}

struct PricedBody<'t> {
    round: Round,
    /// The cells of memory that its own statements touch, each with whether it is written.
    cells: Vec<(Term, bool)>,
    loops: Vec<Priced<'t>>,
}

impl Costing<'_> {
    /// The cycles of one run of a body, at each of these points.
    pub fn cycles<const N: usize>(&self, body: &Body, points: &[Point; N]) -> [f64; N] {
        let priced = self.price_body(body, None, None, self.held);
        points.clone().map(|mut point| {
            let time = self.of_body(&priced, &mut point) + Time { core: priced.round.busy, memory: 0.0 };
            // Waits for memory overlap with work, but not all of them.
            time.core.hypot(time.memory)
        })
    }

    /// The point in the middle iteration of a loop.
    pub fn inside(&self, the_loop: &Loop, point: &Point) -> Point {
        let mut point = point.clone();
        point.enter_middle(the_loop);
        self.note_what_fits(&self.price_body(&the_loop.body, Some(the_loop), None, self.held), &mut point);
        point
    }

    fn price_body<'t>(
        &self,
        body: &'t Body,
        of: Option<&Loop>,
        vectors: Option<Vectors>,
        held: &[Term],
    ) -> PricedBody<'t> {
        let statements = body.nodes.iter().filter_map(|node| node.as_statement());
        let cells = statements
            .flat_map(|it| [(it.target, true)].into_iter().chain(it.reads(self.terms).map(|read| (read, false))));
        PricedBody {
            round: self.round(body, of, vectors, held),
            cells: cells.filter(|&(cell, _)| !self.terms.array_of(cell).is_scalar()).unique().collect(),
            loops: body.loops().map(|inner| self.price_loop(inner, vectors, held)).collect(),
        }
    }

    fn price_loop<'t>(&self, the_loop: &'t Loop, outer: Option<Vectors>, held: &[Term]) -> Priced<'t> {
        let counter = the_loop.counter;
        let held = [held, &the_loop.registers.kept].concat();
        let stage = |vectors: Option<Vectors>| self.price_body(&the_loop.body, Some(the_loop), vectors, &held);
        let stages = match the_loop.lanes {
            Some(lanes) => {
                let widths = [(lanes.vf, lanes.uf), (lanes.vf, 1), (lanes.vf / 2, 1)].into_iter().dedup();
                let vectors = widths.filter(|&(vf, _)| vf > 1).map(|(vf, uf)| Vectors { counter, vf, uf });
                vectors.map(|it| (i64::from(it.vf * it.uf), stage(Some(it)))).chain([(1, stage(None))]).collect()
            }
            None => vec![(1, stage(outer))],
        };
        let steers = the_loop.body.all_loops().iter().flat_map(|it| &it.bounds).any(|bound| bound.mentions(counter));
        let planned = self.planned.get(usize::from(counter.source)).copied().flatten().filter(|_| outer.is_none());
        Priced { the_loop, stages, steers, planned }
    }

    /// That of the loops in a body.
    fn of_body(&self, body: &PricedBody<'_>, point: &mut Point) -> Time {
        body.loops.iter().map(|inner| self.of_loop(inner, point)).fold(Time::default(), Add::add)
    }

    fn of_loop(&self, priced: &Priced<'_>, point: &mut Point) -> Time {
        let the_loop = priced.the_loop;
        let mut time = Time { core: ENTRY + BOUND * the_loop.bounds.len() as f64, memory: 0.0 };
        let [first, last] = point.range(the_loop);
        if first > last {
            return time;
        }
        let was_cached = point.is_cached;
        point.enter_middle(the_loop);
        self.note_what_fits(&priced.stages[0].1, point);
        time.memory = self.fetching(priced, was_cached, point);

        let mut left = iterations(the_loop.pace, last - first + 1);
        let planned = priced.planned.map(|each| each * left + STAGES);
        let mut own = Time { core: if the_loop.lanes.is_some() { STAGES } else { 0.0 }, memory: 0.0 };
        for (lanes, body) in &priced.stages {
            let rounds = if *lanes == 1 { left } else { (left / *lanes as f64).floor() };
            left -= rounds * *lanes as f64;
            if rounds > 0.0 {
                own.core += self.of_rounds(body.round, rounds);
                own = own + self.of_inner_loops(priced, body, [first, last, *lanes], point) * rounds;
            }
        }
        own.core = planned.map_or(own.core, |planned| planned.min(own.core));
        point.is_cached = was_cached;
        time + own
    }

    fn of_rounds(&self, round: Round, rounds: f64) -> f64 {
        let exposed = (rounds * round.busy / LOOKAHEAD).min(1.0);
        let missed_end = self.target.mispredict.as_f64() * (rounds / PREDICTED_ROUNDS).min(1.0).powi(2);
        // Only so many rounds are in flight, and each has to get through its whole depth.
        let in_flight = (LOOKAHEAD / round.busy).max(1.0);
        rounds * round.busy.max(round.chain * exposed).max(round.depth / in_flight) + round.entry + missed_end
    }

    /// Their mean over the rounds of a loop.
    fn of_inner_loops(
        &self,
        priced: &Priced<'_>,
        body: &PricedBody<'_>,
        [first, last, lanes]: [i64; 3],
        point: &mut Point,
    ) -> Time {
        let counter = priced.the_loop.counter;
        let mut at = |value: i64| {
            point.counters[counter.index()] = [value, value + lanes - 1];
            self.of_body(body, point)
        };
        if !priced.steers || first == last {
            return at(first.midpoint(last));
        }
        // The last strip is shorter than the others.
        let is_last_special = matches!(counter.role, Role::Tile | Role::Strip);
        let count = (last - first + 1 - i64::from(is_last_special)) as f64;
        let samples = GAUSS_POINTS.map(|share| first + (count * share) as i64);
        let usual = if samples[0] == samples[1] { at(samples[0]) } else { (at(samples[0]) + at(samples[1])) * 0.5 };
        if is_last_special { (usual * count + at(last)) * (1.0 / (count + 1.0)) } else { usual }
    }
}

/// What is left over is taken at its mean, so that no choice depends on how a size happens to divide.
fn iterations(pace: Pace, values: i64) -> f64 {
    match pace {
        Pace::Each => values as f64,
        Pace::Every(step) => (values as f64 + (step - 1) as f64 / 2.0) / step as f64,
        Pace::Leftover(group) if values < group => values as f64,
        Pace::Leftover(group) => (group - 1) as f64 / 2.0,
    }
}

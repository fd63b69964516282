//! What a whole route is worth: its time over likely trip counts, beside the scalar loop's, and its size.

use itertools::Itertools;
use vplan::cost::StageCost;
use vplan_ir::analysis::Condition;
use vplan_ir::target::{Target, Work};
use vplan_ir::{BinaryOp, IntPredicate, Scalar};

use super::route::{Count, Route};
use super::source::Source;
use super::stages::Kind;

/// The trip counts to expect of a loop that nothing is known about. Most runs are short, and the long ones take most
/// of the time. They leave all sorts of remainders.
const LIKELY_COUNTS: [u64; 16] = [3, 8, 13, 22, 31, 44, 64, 101, 250, 603, 1024, 2022, 3001, 4096, 10007, 20000];
/// Below this bound, any trip count is taken to be as likely as any other.
const SMALL_BOUND: u64 = 256;
/// How often a branch on the trip count, and the end of a loop, are taken to be mispredicted.
const GUARD_MISPREDICTED: f64 = 1.0 / 16.0;
const EXIT_MISPREDICTED: f64 = 1.0 / 5.0;
/// The cycles around a loop that no vectorizer saves, which keep the shortest runs from deciding everything.
const SURROUNDINGS: f64 = 6.0;
/// This many instructions are taken to cost as much as the whole time of a loop that is all of its function.
const DEAR_SIZE: f64 = 4500.0;
/// A loop is taken to have this many times the share of its function's time that it has of its instructions, or the least.
const WEIGHT: f64 = 2.0;
const LEAST_SHARE: f64 = 1.0 / 16.0;
/// A search has far less, and no least: it seldom gets as far as the vector code.
const SEARCH_WEIGHT: f64 = 1.0 / 6.0;

pub(super) struct Scorer {
    counts: Vec<u64>,
    has_exit: bool,
    /// The spans that a split range has, each of which starts with a scalar iteration.
    spans: Option<u64>,
    /// The instructions that cost as much as the loop's time.
    dear_size: f64,
    scalar: StageCost,
    /// The cycles for a branch that depends on the trip count, and for a loop that ends when it does.
    guard: f64,
    exit: f64,
    check_time: f64,
    check_size: u32,
}

/// The trip counts to score by.
fn likely_counts(count: Count, estimate: Option<u64>) -> Vec<u64> {
    let samples = LIKELY_COUNTS.len() as u64;
    let counts: Vec<u64> = match estimate {
        _ if count.is_known() => vec![count.most],
        // From half of it to one and a half times, odd and even.
        Some(typical) => (4..12).map(|eighths| typical.saturating_mul(eighths) / 8 + eighths % 2).collect(),
        // Evenly spread, but so that they are not all multiples of one power of two.
        None if count.most < SMALL_BOUND => {
            (1..=samples).map(|step| count.least + (count.most - count.least) * step / (samples + 1) + 1).collect()
        }
        None => LIKELY_COUNTS.into(),
    };
    let least = count.least.max(count.multiple);
    counts.into_iter().map(|number| (number / count.multiple * count.multiple).min(count.most).max(least)).collect()
}

impl Scorer {
    pub fn new(
        source: &mut Source<'_>,
        target: &Target,
        scalar: StageCost,
        count: Count,
        checks: &[Condition],
    ) -> Self {
        let spans = source.split.as_ref().map(|split| 1 + u64::from(split.middle.is_some()));
        let count = if spans.is_some() { source.count_bounds() } else { count };
        let time_of = |work: Work| target.price(work, Scalar::I64, 1).throughput().as_f64();
        // An instruction for each atom, one to compare and one to join the checks.
        let check_size = checks.iter().map(|check| check.left.size() + check.right.size() + 2).sum::<usize>() as u32;
        // A span has to be measured, and the scalar loop has to count.
        let check_size = check_size + source.span.as_ref().map_or(0, |_| source.end().size() as u32 + 6);
        let mispredict = if count.is_known() { 0.0 } else { target.mispredict.as_f64() };
        let branch = time_of(Work::Op(IntPredicate::Uge.into())) + time_of(Work::Branch);
        let (has_exit, part) = (!source.exits.early.is_empty(), source.part_of_function());
        let share = if has_exit { part * SEARCH_WEIGHT } else { (part * WEIGHT).clamp(LEAST_SHARE, 1.0) };
        Self {
            counts: likely_counts(count, source.estimate()),
            has_exit,
            spans,
            dear_size: DEAR_SIZE * share,
            scalar,
            guard: branch + mispredict * GUARD_MISPREDICTED,
            exit: branch + mispredict * EXIT_MISPREDICTED,
            check_time: f64::from(check_size) * time_of(Work::Op(BinaryOp::Add.into())),
            check_size,
        }
    }

    fn scalar_time(&self, iterations: u64) -> f64 {
        if iterations == 0 { 0.0 } else { self.scalar.round.as_f64() * iterations as f64 + self.exit }
    }

    fn time(&self, route: &Route, costs: &[StageCost], iterations: u64) -> f64 {
        let Some(spans) = self.spans else { return self.chain_time(route, costs, iterations) };
        spans as f64 * (self.scalar_time(1) + self.chain_time(route, costs, (iterations / spans).saturating_sub(1)))
    }

    fn chain_time(&self, route: &Route, costs: &[StageCost], iterations: u64) -> f64 {
        if iterations < route.threshold {
            return self.guard + self.scalar_time(iterations);
        }
        let (mut time, mut rest) = (self.check_time + if route.threshold > 1 { self.guard } else { 0.0 }, iterations);
        if self.has_exit {
            // The round that finds the exit is lost, and the scalar loop may go through a part of it again.
            time += costs[0].round.as_f64() + self.scalar_time(u64::from(route.main().vf) / 4);
        }
        for (leg, cost) in route.legs.iter().zip(costs) {
            let lanes = u64::from(leg.width.lanes());
            let rounds = match leg.kind {
                Kind::Whole => rest / lanes,
                Kind::Masked => rest.div_ceil(lanes),
                Kind::Overlap => (iterations >= lanes).into(),
            };
            // An overlapping stage's test goes the same way as that of the stage before it.
            time += if leg.is_guarded && leg.kind != Kind::Overlap { self.guard } else { 0.0 };
            if rounds > 0 {
                time += cost.overhead.as_f64()
                    + cost.round.as_f64() * rounds as f64
                    + if leg.max_rounds > 1 { self.exit } else { 0.0 };
                if leg.kind != Kind::Whole {
                    return time;
                }
                rest %= lanes;
            }
        }
        time + if route.rest.is_known() { 0.0 } else { self.guard } + self.scalar_time(rest)
    }

    /// The instructions that a route adds to the function; fewer than none if it replaces a larger scalar loop.
    pub fn growth(&self, route: &Route, costs: &[StageCost]) -> i64 {
        let stages: u32 =
            route.legs.iter().zip_eq(costs).map(|(leg, cost)| cost.size + 3 * u32::from(leg.is_guarded)).sum();
        let stages = stages + if self.has_exit { self.scalar.size } else { 0 };
        let keeps_scalar = route.rest.most > 0 || route.threshold > 1 || self.check_size > 0;
        i64::from(stages + self.check_size) * self.spans.unwrap_or(1) as i64
            - if keeps_scalar { 0 } else { self.scalar.size.into() }
    }

    /// Below 1 for a route that is better than the scalar loop.
    pub fn score(&self, route: &Route, costs: &[StageCost]) -> f64 {
        // A product and square roots round alike everywhere, which logarithms do not.
        let ratios = self
            .counts
            .iter()
            .map(|&count| (SURROUNDINGS + self.time(route, costs, count)) / (SURROUNDINGS + self.scalar_time(count)));
        let product: f64 = ratios.cycle().take(LIKELY_COUNTS.len()).product();
        let mean = (0..LIKELY_COUNTS.len().ilog2()).fold(product, |value, _| value.sqrt());
        mean * (1.0 + self.growth(route, costs).max(0) as f64 / self.dear_size)
    }
}

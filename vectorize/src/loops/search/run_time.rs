//! The cycles of a whole run of a loop, with its checks, guards and tails; and the score that those make.

use itertools::Itertools;
use vplan::cost::{SIZES, StageCost};
use vplan_ir::target::{VScale, Work};
use vplan_ir::{BinaryOp, IntPredicate, Scalar};

use crate::count::Count;
use crate::loops::scalar::{Check, ScalarLoop};
use crate::loops::stages::Version;
use crate::loops::tuning::TUNING;
use crate::sequence::{Sequence, StageKind};

/// The cycles of one run for each of the [`SIZES`] that the loops of a nest may have.
pub type BySize = [f64; SIZES.len()];

/// Where a loop stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    /// No loop around it is vectorized.
    Free,
    /// It is in the scalar remainder of a vectorized nest, which has few iterations.
    Remainder,
}

/// What a version's runs take, apart from its stages.
pub struct RunModel {
    /// The trip counts to score by.
    counts: Vec<u64>,
    /// The trip count for each of the [`SIZES`].
    sized_counts: [u64; SIZES.len()],
    has_exit: bool,
    is_search: bool,
    has_spans: bool,
    has_lengths: bool,
    is_fast_path: bool,
    /// The spans that a split range has, each of which starts with a scalar iteration.
    spans: Option<u64>,
    /// The instructions that cost as much as the loop's time.
    dear_size: f64,
    /// The share of the runs that its guesses are right for, and that do not end as early as most searches.
    likelihood: f64,
    scalar: StageCost,
    mispredict: f64,
    /// The cycles for a branch that depends on the trip count.
    guard: f64,
    /// The cycles for a loop that ends when its count does.
    exit: f64,
    /// The cycles that even the shortest run spends on its trip count.
    count_time: f64,
    check_time: f64,
    check_size: u32,
    /// The share of runs that fail a check, and go through the scalar loop after all.
    failing: f64,
    /// From this trip count on, all do.
    failing_count: u64,
}

/// A sequence with its costs, on a machine with one length of vectors.
#[derive(Clone, Copy)]
struct Run<'r> {
    sequence: &'r Sequence,
    costs: &'r [StageCost],
    scalar: StageCost,
    vscale: u32,
}

/// The share of its function's time that a loop is taken to have, by which it is worth its size.
fn share_of_time(source: &ScalarLoop<'_>) -> f64 {
    let share = match source.analyses.profile(source.id) {
        Some(profile) => (profile.part_of_program / TUNING.hot_part).min(1.0),
        None if source.is_search() => source.part_of_function() * TUNING.search_weight,
        None => (source.part_of_function() * TUNING.loop_weight).clamp(TUNING.least_share, 1.0),
    };
    if source.analyses.function.attrs.is_fallback { share.min(TUNING.least_share) } else { share }
}

impl RunModel {
    /// `scalar` is the cost of the source loop.
    pub fn new(version: &Version<'_>, scalar: StageCost, setting: Setting) -> Self {
        let source = &version.scalar;
        let target = version.stages.target;
        let spans = source.split.as_ref().map(|split| 1 + u64::from(split.middle.is_some()));
        let count = if spans.is_some() { source.count() } else { version.count() };
        let time_of = |work: Work| target.price(work, Scalar::I64, 1).throughput().as_f64();
        let mispredict = if count.is_known() { 0.0 } else { target.mispredict.as_f64() };
        let branch = time_of(Work::Op(IntPredicate::Uge.into())) + time_of(Work::Branch);
        let premises = source.analyses.premises;
        let share = share_of_time(source);
        let share = if setting == Setting::Remainder { share * TUNING.remainder_share } else { share };
        let likelihood = premises.map_or(1.0, |premises| premises.likelihood) * version.assumptions.likelihood();
        let is_short_search = source.is_search() && source.analyses.profile(source.id).is_none();
        let check_size = check_size(version);
        Self {
            counts: likely_counts(count, source.typical_count()),
            sized_counts: SIZES.map(|size| vplan::cost::rounds_at(size, Some(source.count().most))),
            has_exit: source.has_early_exit(),
            is_search: source.is_search(),
            has_spans: version.assumptions.has_spans(),
            has_lengths: target.for_vectors(true).has_lengths(),
            is_fast_path: source.is_fast_path(),
            spans,
            dear_size: TUNING.dear_size * share * likelihood,
            likelihood: if is_short_search { likelihood * TUNING.search_weight } else { likelihood },
            scalar,
            mispredict: target.mispredict.as_f64(),
            guard: branch + mispredict * TUNING.guard_mispredicted,
            exit: branch + mispredict * TUNING.exit_mispredicted,
            count_time: count_time(version),
            check_time: f64::from(check_size) * time_of(Work::Op(BinaryOp::Add.into())),
            check_size,
            failing: failing_share(version),
            failing_count: version.failing_count.unwrap_or(u64::MAX),
        }
    }

    /// The time of a sequence over likely trip counts as a share of the scalar loop's, times the charge for its size.
    /// `costs` are those of its stages.
    pub fn score(&self, sequence: &Sequence, costs: &[StageCost]) -> f64 {
        self.share_of_scalar_time(sequence, costs) * self.size_charge(sequence, costs)
    }

    /// The share of the loop's time that a sequence is expected to save, with the runs that never get far in it.
    pub fn saving(&self, sequence: &Sequence, costs: &[StageCost]) -> f64 {
        (1.0 - self.with_failures(self.share_of_scalar_time(sequence, costs))) * self.likelihood
    }

    fn share_of_scalar_time(&self, sequence: &Sequence, costs: &[StageCost]) -> f64 {
        let ratio = |count: u64| {
            let vector = self.time(sequence, costs, self.scalar, count);
            (TUNING.surroundings + vector) / (TUNING.surroundings + self.scalar_time(self.scalar, count))
        };
        self.mean(ratio)
    }

    /// The fewest iterations that make up for the checks and the set-up of a sequence. Shorter runs are better left to the
    /// scalar loop, though a stage could take them.
    pub fn break_even(&self, sequence: &Sequence, costs: &[StageCost]) -> u64 {
        let vscale = sequence.vscale().map_or(1, VScale::usual);
        let run = Run { sequence, costs, scalar: self.scalar, vscale };
        let loses = |&count: &u64| self.span_time(run, count) > self.guard + self.remainder_time(self.scalar, count);
        // Beyond the first round of a stage, the scalar rest takes as long on both sides.
        let is_counted_singly = sequence.slots.iter().any(|slot| slot.is_scalable() && slot.kind.is_partial());
        let lanes = if is_counted_singly { 1 } else { u64::from(sequence.least_lanes()) };
        let counts = (1..=TUNING.small_bound / lanes).map(|rounds| rounds * lanes);
        counts.take_while(loses).last().map_or(0, |losing| losing + lanes)
    }

    /// The fewest iterations that make up for entering a sequence in the middle of a run, and for leaving it again. Each stage
    /// gives up a round, and both the stop and the end of the wait are mispredicted.
    pub fn shortest_stay(&self, sequence: &Sequence, costs: &[StageCost]) -> u64 {
        let stages: f64 = costs.iter().map(|cost| (cost.overhead + cost.round).as_f64()).sum();
        let lost = self.count_time + self.check_time + stages + 2.0 * self.mispredict;
        let saved = self.scalar.not_unrolled().round.as_f64()
            - costs[0].round.as_f64() / f64::from(sequence.slots[0].usual_lanes());
        (lost / saved.max(f64::MIN_POSITIVE)).min(TUNING.longest_wait as f64) as u64 + 1
    }

    /// The score of the source loop, if each iteration took only this share of its time.
    pub fn score_of_share(&self, share: f64) -> f64 {
        self.mean(|count| {
            let scalar = self.scalar_time(self.scalar, count);
            let saved = (1.0 - share) * self.scalar.round.as_f64() * count as f64;
            (TUNING.surroundings + scalar - saved) / (TUNING.surroundings + scalar)
        })
    }

    /// The geometric mean of something over the likely trip counts.
    pub fn mean(&self, of_count: impl Fn(u64) -> f64) -> f64 {
        let numbers = self.counts.iter().copied().map(of_count).collect_vec();
        geometric_mean(&numbers.into_iter().cycle().take(TUNING.likely_counts.len()).collect_vec())
    }

    /// How many times as fast as the scalar loop a sequence is, at the likely count that is nearest to a long run.
    pub fn speedup(&self, sequence: &Sequence, costs: &[StageCost]) -> f64 {
        let passing = self.counts.iter().copied().filter(|&count| count < self.failing_count);
        let nearest = passing.min_by_key(|count| count.abs_diff(TUNING.reported_count));
        let count = nearest.unwrap_or(TUNING.reported_count);
        self.scalar_time(self.scalar, count) / self.time(sequence, costs, self.scalar, count)
    }

    /// A score with the runs that fail a check counted in. Those take the time of the scalar loop.
    pub fn with_failures(&self, score: f64) -> f64 {
        score + self.failing * (1.0 - score).max(0.0)
    }

    /// The cycles of the source loop.
    pub fn scalar_by_size(&self) -> BySize {
        std::array::from_fn(|size| self.scalar_time(self.scalar.at_size(size), self.sized_counts[size]))
    }

    /// The cycles of a sequence, with the runs that fail a check counted in.
    pub fn by_size(&self, sequence: &Sequence, costs: &[StageCost]) -> BySize {
        let scalar = self.scalar_by_size();
        std::array::from_fn(|size| {
            let costs = costs.iter().map(|cost| cost.at_size(size)).collect_vec();
            let count = self.sized_counts[size];
            let passing = self.time(sequence, &costs, self.scalar.at_size(size), count);
            passing + self.failing * (scalar[size] + self.check_time - passing)
        })
    }

    /// The instructions that a sequence adds to the function; fewer than none if it replaces a larger scalar loop.
    pub fn growth(&self, sequence: &Sequence, costs: &[StageCost]) -> i64 {
        let slots = sequence.slots.iter().zip_eq(costs);
        let stages: u32 = slots.map(|(slot, cost)| cost.size + 3 * u32::from(slot.is_guarded)).sum();
        let has_prologue = !self.is_fast_path && (self.is_search || (self.has_spans && sequence.is_dear_to_enter()));
        let prologue = if has_prologue { self.scalar.size } else { 0 };
        let added = i64::from(stages + prologue + self.check_size) * self.spans.unwrap_or(1) as i64;
        let keeps_scalar = sequence.rest.most > 0 || sequence.threshold > 1 || self.check_size > 0 || self.is_fast_path;
        if keeps_scalar { added } else { added - i64::from(self.scalar.size) }
    }

    /// What that is taken to multiply its time by.
    pub fn size_charge(&self, sequence: &Sequence, costs: &[StageCost]) -> f64 {
        1.0 + self.growth(sequence, costs).max(0) as f64 / self.dear_size
    }

    /// The source loop. If it is unrolled, another loop follows for the iterations that are left over.
    fn scalar_time(&self, scalar: StageCost, iterations: u64) -> f64 {
        let unrolled = scalar.round.as_f64() * iterations as f64 + self.guard + 2.0 * self.exit;
        unrolled.min(self.remainder_time(scalar, iterations))
    }

    /// The same loop beside vector code, where it is not unrolled.
    fn remainder_time(&self, scalar: StageCost, iterations: u64) -> f64 {
        if iterations == 0 { 0.0 } else { scalar.not_unrolled().round.as_f64() * iterations as f64 + self.exit }
    }

    /// With scalable stages, the mean over the likely machines.
    fn time(&self, sequence: &Sequence, costs: &[StageCost], scalar: StageCost, iterations: u64) -> f64 {
        let at = |vscale: u32| self.time_of(Run { sequence, costs, scalar, vscale }, iterations);
        sequence.vscale().map_or_else(|| at(1), |vscale| geometric_mean(&vscale.likely.map(at)))
    }

    fn time_of(&self, run: Run<'_>, iterations: u64) -> f64 {
        let Some(spans) = self.spans else { return self.count_time + self.span_time(run, iterations) };
        let in_span = (iterations / spans).saturating_sub(1);
        self.count_time + spans as f64 * (self.remainder_time(run.scalar, 1) + self.span_time(run, in_span))
    }

    /// One way through the skeleton, and through the scalar loop after it.
    fn span_time(&self, Run { sequence, costs, scalar, vscale }: Run<'_>, iterations: u64) -> f64 {
        if iterations < sequence.threshold {
            return self.guard + self.remainder_time(scalar, iterations);
        }
        let mut time = self.check_time + if sequence.threshold > 1 { self.guard } else { 0.0 };
        if iterations >= self.failing_count {
            return time + self.remainder_time(scalar, iterations);
        }
        if self.has_exit {
            // The round that finds the exit is lost, and the scalar loop may go through a part of it again.
            let vf = sequence.slots[0].lanes_at(vscale) / sequence.main().uf;
            time += costs[0].round.as_f64() + self.remainder_time(scalar, u64::from(vf) / 4);
        }
        let mut rest = iterations;
        for (slot, cost) in sequence.slots.iter().zip(costs) {
            let lanes = u64::from(slot.lanes_at(vscale));
            let rounds = slot.rounds(lanes, rest, iterations);
            // An overlapping stage's test goes the same way as that of the stage before it.
            if slot.is_guarded && slot.kind != StageKind::Overlap {
                time += self.guard;
            }
            if rounds == 0 {
                continue;
            }
            let exit = if slot.max_rounds > 1 { self.exit } else { 0.0 };
            let idle_share = (rounds * lanes).saturating_sub(rest) as f64 / lanes as f64;
            let saved = if slot.kind == StageKind::Variable && self.has_lengths {
                idle_share * TUNING.idle_lanes_saved
            } else {
                0.0
            };
            time += cost.overhead.as_f64() + cost.round.as_f64() * (rounds as f64 - saved) + exit;
            if slot.kind != StageKind::Whole {
                return time;
            }
            rest %= lanes;
        }
        time + if sequence.rest.is_known() { 0.0 } else { self.guard } + self.remainder_time(scalar, rest)
    }
}

/// A count that takes a division keeps the next branch waiting. The scalar loop needs none.
fn count_time(version: &Version<'_>) -> f64 {
    let division = version.stages.target.price(Work::Op(BinaryOp::UDiv.into()), Scalar::I64, 1);
    division.latency.as_f64() * version.scalar.divisions_in_count().len() as f64
}

/// The instructions that test a version's assumptions.
fn check_size(version: &Version<'_>) -> u32 {
    // An instruction for each atom, one to compare and one to join the tests.
    let all = [version.assumptions.version_tests(), version.assumptions.least_tests()].concat();
    let tests: usize = all.iter().map(|test| test.left.size() + test.right.size() + 2).sum();
    // A span has to be measured, and the scalar loop has to count.
    let span = if version.assumptions.has_spans() { version.scalar.end(&version.assumptions).size() + 6 } else { 0 };
    // A fast path has its guards, and the scalar loop may have to count down to the next try.
    let gate = version.scalar.analyses.premises.map_or(0, |it| it.entry_size + if it.is_reentered { 8 } else { 0 });
    (tests + span + gate) as u32
}

fn failing_share(version: &Version<'_>) -> f64 {
    let of_check = |check: Check| match check {
        Check::Apart(_) | Check::InPage => TUNING.overlap_fails,
        Check::TripCount | Check::NoWrap | Check::InBounds => TUNING.count_fails,
        // A span on the other side has a version of its own, or is short.
        Check::Side => 0.0,
    };
    let checks = version.assumptions.checks().map(|(check, _)| of_check(check));
    let windows = version.assumptions.windows().map(|_| TUNING.overlap_fails);
    let strides = version.assumptions.constants().map(|_| TUNING.stride_fails).take(1);
    1.0 - checks.chain(windows).chain(strides).map(|share| 1.0 - share).product::<f64>()
}

/// The mean of a power of two of numbers. A product and square roots round alike everywhere, which logarithms do not.
pub fn geometric_mean(numbers: &[f64]) -> f64 {
    (0..numbers.len().ilog2()).fold(numbers.iter().product(), |mean: f64, _| mean.sqrt())
}

/// The trip counts to score by. `typical` is what branch weights say.
fn likely_counts(count: Count, typical: Option<u64>) -> Vec<u64> {
    let samples = TUNING.likely_counts.len() as u64;
    let counts: Vec<u64> = match typical {
        _ if count.is_known() => vec![count.most],
        // From half of it to one and a half times, odd and even.
        Some(typical) => (4..12).map(|eighths| typical.saturating_mul(eighths) / 8 + eighths % 2).collect(),
        // Evenly spread, but so that they are not all multiples of one power of two.
        None if count.most < TUNING.small_bound => {
            (1..=samples).map(|step| count.least + (count.most - count.least) * step / (samples + 1) + 1).collect()
        }
        None => TUNING.likely_counts.into(),
    };
    let least = count.least.max(count.multiple);
    counts.into_iter().map(|number| (number / count.multiple * count.multiple).min(count.most).max(least)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn likely_counts_are_possible_ones() {
        for count in [Count::up_to(9), Count::exactly(100), Count { least: 64, most: 4096, multiple: 16 }] {
            for typical in [None, Some(1), Some(500)] {
                let is_possible =
                    |number: &u64| (count.least..=count.most).contains(number) && number.is_multiple_of(count.multiple);
                assert!(likely_counts(count, typical).iter().all(is_possible), "{count:?}, {typical:?}");
            }
        }
    }

    #[test]
    fn branch_weights_replace_the_guesses() {
        assert_eq!(likely_counts(Count::up_to(u64::MAX), Some(80)), [40, 51, 60, 71, 80, 91, 100, 111]);
    }

    #[test]
    fn the_mean_of_a_gain_and_as_great_a_loss_is_one() {
        assert_eq!(geometric_mean(&[4.0, 0.25, 1.0, 1.0]), 1.0);
        assert_eq!(geometric_mean(&[2.0, 8.0]), 4.0);
    }
}

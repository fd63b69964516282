//! What would help a loop.
//!
//! A flag, a pragma or a qualifier is a *remedy*: it is applied to a copy of the loop, and is advised only if the
//! vectorizer then does better. What cannot be tried is a *hint*.

mod facts;
mod hints;
mod program;
mod remedy;
mod specimen;
mod trial;

use anyhow::Result;
use itertools::Itertools;
use vplan_vectorize::Reason;

use self::facts::Facts;
pub use self::program::Program;
use self::remedy::Remedy;
use self::specimen::Trial;
use self::trial::Trials;
use crate::passes;
use crate::remarks::{LoopReport, Obstacle};
use crate::source::Language;

/// The most times that a remedy is added to those before it.
const MAX_ROUNDS: usize = 3;
/// The most trials of one loop in one round.
const MAX_TRIALS: usize = 8;
/// A smaller gain is within the error of the estimate.
const LEAST_GAIN: f32 = 1.1;

/// The advice for each of `reports`, which are among the program's loops.
pub fn advise(program: Program<'_>, reports: &[&LoopReport]) -> Result<Vec<Vec<String>>> {
    passes::threads(None)?.install(|| {
        let facts = facts::gather(program, reports)?;
        let case = |(&report, facts)| Case::new(report, facts, program.ir.language);
        let mut cases = reports.iter().zip(facts).map(case).collect_vec();
        let mut trials = Trials::new(program);
        for round in 0..MAX_ROUNDS {
            let mut planned = Vec::new();
            let mut owners = Vec::new();
            for (index, case) in cases.iter().enumerate() {
                for remedies in case.next_trials(round) {
                    planned.push(Trial { report: case.report, remedies });
                    owners.push(index);
                }
            }
            let results = trials.run(&planned);
            for ((trial, result), index) in planned.into_iter().zip(results).zip(owners) {
                cases[index].tried.extend(result.map(|result| Tried { remedies: trial.remedies, result, round }));
            }
        }
        Ok(cases.iter().map(Case::advice).collect())
    })
}

/// One loop, and what has been tried on it.
struct Case<'a> {
    report: &'a LoopReport,
    facts: Facts,
    language: Language,
    tried: Vec<Tried>,
}

struct Tried {
    /// Sorted.
    remedies: Vec<Remedy>,
    result: LoopReport,
    round: usize,
}

impl Tried {
    fn speedup(&self) -> f32 {
        self.result.decision.as_ref().map_or(1.0, |decision| decision.speedup)
    }
}

impl<'a> Case<'a> {
    fn new(report: &'a LoopReport, facts: Facts, language: Language) -> Self {
        Self { report, facts, language, tried: Vec::new() }
    }

    fn next_trials(&self, round: usize) -> Vec<Vec<Remedy>> {
        if self.facts.holds_vectorized_loop && self.report.decision.is_none() {
            return Vec::new();
        }
        if round == 0 {
            return self.first_trials();
        }
        if self.report.decision.is_some() || self.tried.iter().any(|tried| self.succeeds(tried)) {
            return Vec::new();
        }
        // Removing one blocker may uncover the next.
        let promising = self.tried.iter().filter(|tried| tried.round + 1 == round && self.is_promising(&tried.result));
        let extended = promising.flat_map(|tried| {
            let further = self.remedies_for(&tried.result).into_iter().filter(|it| !tried.remedies.contains(it));
            further.map(|remedy| tried.remedies.iter().copied().chain([remedy]).sorted().collect_vec())
        });
        let is_new = |remedies: &Vec<Remedy>| self.tried.iter().all(|tried| tried.remedies != *remedies);
        extended.unique().filter(is_new).take(MAX_TRIALS).collect()
    }

    fn first_trials(&self) -> Vec<Vec<Remedy>> {
        let is_possible = |remedy: Remedy| remedy.is_possible(self.language, &self.facts);
        if let Some(decision) = &self.report.decision {
            let may_help = decision.checks > 0 && is_possible(Remedy::Restrict);
            return if may_help { vec![vec![Remedy::Restrict]] } else { Vec::new() };
        }
        let remedies = self.remedies_for(self.report);
        let mut trials = remedies.iter().map(|&remedy| vec![remedy]).collect_vec();
        // A library does nothing while its functions must set `errno`, and may do much more than that flag alone.
        if remedies.contains(&Remedy::NoErrno) && is_possible(Remedy::VectorLibrary) {
            trials.push(vec![Remedy::NoErrno, Remedy::VectorLibrary]);
        }
        trials
    }

    /// The remedies for a loop that is scalar, or that was forced into vectors which gain nothing.
    fn remedies_for(&self, report: &LoopReport) -> Vec<Remedy> {
        let all = match report.decision {
            Some(_) => vec![Remedy::Avx2, Remedy::VectorLibrary],
            None => report.obstacles.iter().flat_map(Remedy::against).copied().unique().collect(),
        };
        all.into_iter().filter(|remedy| remedy.is_possible(self.language, &self.facts)).collect()
    }

    /// Whether a trial has changed something, and has left nothing that no remedy is for.
    fn is_promising(&self, result: &LoopReport) -> bool {
        let mut left = result.obstacles.iter().filter(|obstacle| obstacle.reason != Reason::OuterLoop);
        let has_changed = result.obstacles != self.report.obstacles;
        result.decision.is_some() || (has_changed && left.all(|obstacle| !Remedy::against(obstacle).is_empty()))
    }

    fn succeeds(&self, tried: &Tried) -> bool {
        match (&self.report.decision, &tried.result.decision) {
            (_, None) => false,
            (None, Some(after)) => self.facts.is_forced || after.speedup >= LEAST_GAIN,
            (Some(before), Some(after)) => after.checks < before.checks,
        }
    }

    fn advice(&self) -> Vec<String> {
        let successes = self.tried.iter().filter(|tried| self.succeeds(tried)).collect_vec();
        let is_needless = |tried: &Tried| {
            let is_part = |other: &Tried| {
                other.remedies.len() < tried.remedies.len()
                    && other.remedies.iter().all(|it| tried.remedies.contains(it))
            };
            successes.iter().any(|other| is_part(other) && other.speedup() * LEAST_GAIN > tried.speedup())
        };
        let worthwhile = successes.iter().filter(|tried| !is_needless(tried));
        let mut advice = worthwhile.map(|tried| self.worded(tried, &self.gain(tried))).collect_vec();

        // What blocks an outer loop matters little: the loops inside it have advice of their own.
        let is_outer = self.report.refusal().is_some_and(|main| main.reason == Reason::OuterLoop);
        if is_outer || (self.report.decision.is_none() && !advice.is_empty()) {
            return advice;
        }
        let steps = self.tried.iter().filter(|tried| tried.remedies.len() == 1 && self.is_step(tried));
        advice.extend(steps.map(|tried| self.worded(tried, "that removes a blocker, but the others must go too")));
        let within_reach = self.report.obstacles.iter().filter(|obstacle| !self.is_in_library(obstacle));
        let hints = within_reach.filter_map(|it| hints::for_obstacle(it, self.language, &self.facts));
        advice.extend(hints.unique().map(String::from));
        advice
    }

    /// Whether a blocker and its loop are both inside one call of a library, which the user cannot rewrite.
    fn is_in_library(&self, obstacle: &Obstacle) -> bool {
        let places = obstacle.place.as_ref().zip(self.report.place.as_ref());
        !self.facts.is_users_own && places.is_some_and(|(own, of_loop)| own.shown == of_loop.shown)
    }

    /// Whether a trial has removed a blocker, and has left one that only rewriting the loop can remove.
    fn is_step(&self, tried: &Tried) -> bool {
        let before = &self.report.obstacles;
        let after = &tried.result.obstacles;
        let has_reason = |reason: Reason| after.iter().any(|obstacle| obstacle.reason == reason);
        let is_removed = before.iter().any(|obstacle| {
            let remains = |it: &Obstacle| it.reason == obstacle.reason && it.place == obstacle.place;
            Remedy::against(obstacle).contains(&tried.remedies[0]) && !after.iter().any(remains)
        });
        let needs_rewriting =
            before.iter().any(|obstacle| Remedy::against(obstacle).is_empty() && has_reason(obstacle.reason));
        tried.result.decision.is_none() && is_removed && needs_rewriting
    }

    fn gain(&self, tried: &Tried) -> String {
        match (&self.report.decision, &tried.result.decision) {
            (Some(_), Some(after)) if after.checks == 0 => "the loop then needs no run-time check".into(),
            (Some(before), Some(after)) => {
                format!("the loop then needs {} of its {} checks", after.checks, before.checks)
            }
            _ => format!("the loop is then vectorized, and expected to run {:.1} times as fast", tried.speedup()),
        }
    }

    fn worded(&self, tried: &Tried, effect: &str) -> String {
        let function = self.report.function_name();
        let steps = tried.remedies.iter().map(|remedy| remedy.wording(self.language, &function)).join(",\nand ");
        match tried.remedies.iter().any(|remedy| remedy.has_stand_in()) {
            true => steps,
            false => format!("{steps}\n(tried: {effect})"),
        }
    }
}

//! What came up in a run of many cases.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use vplan_testing::Failure;
use vplan_vectorize::{Reason, Remark, Reshaping};

use crate::{Census, Verdict};

const STEPS: &str = "steps of schedules";

/// Counts of outcomes. They do not depend on the order in which cases are added.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tally {
    /// All cases.
    pub cases: u64,
    /// The cases whose scalar function traps, or is miscompiled itself.
    pub discarded: u64,
    /// The cases that were interpreted and compiled, but that nothing here could run.
    pub compiled_only: u64,
    /// The innermost loops in the cases that passed.
    pub loops: u64,
    /// Those of them that were vectorized.
    pub vectorized: u64,
    /// The parts of their plans.
    pub census: Census,
    /// For each kind of failure, the numbers of the cases that show it.
    pub failures: BTreeMap<String, Vec<u64>>,
    /// How often each refusal, tail and width came up, by heading and name.
    counts: BTreeMap<(&'static str, String), u64>,
}

impl Tally {
    /// Counts the outcome of case number `index`.
    pub fn add(&mut self, index: u64, outcome: &Result<Verdict, Failure>) {
        self.cases += 1;
        match outcome {
            Ok(verdict @ (Verdict::Passed(remarks, census) | Verdict::CompiledOnly(remarks, census))) => {
                self.compiled_only += u64::from(matches!(verdict, Verdict::CompiledOnly(..)));
                remarks.iter().for_each(|remark| self.add_remark(remark));
                self.census += census.clone();
            }
            Ok(Verdict::Discarded(_) | Verdict::Spoiled) => self.discarded += 1,
            Err(failure) => self.failures.entry(failure.kind.clone()).or_default().push(index),
        }
    }

    fn add_remark(&mut self, remark: &Remark) {
        let mut count = |heading: &'static str, name: String| *self.counts.entry((heading, name)).or_default() += 1;
        if let Some(decision) = &remark.decision {
            count("tail", decision.tail.to_string());
            count("vf", decision.vf.to_string());
            count("uf", decision.uf.to_string());
            count("run-time checks", if decision.checks > 0 { "some" } else { "none" }.into());
            decision.reshaping.into_iter().for_each(|reshaping| count("reshaping", reshaping.to_string()));
            let steps = decision.schedule.iter().flat_map(|schedule| &schedule.steps);
            steps.filter_map(|step| step.split(' ').next()).unique().for_each(|verb| count(STEPS, verb.into()));
            remark.blockers.iter().for_each(|blocker| count("forced choice not taken", blocker.reason.to_string()));
        }
        remark.reason().into_iter().for_each(|reason| count("refused", reason.to_string()));
        self.loops += u64::from(remark.reason() != Some(Reason::OuterLoop));
        self.vectorized += u64::from(remark.decision.is_some());
    }

    /// The ways to reshape a loop that never came up.
    pub fn missing_reshapings(&self) -> Vec<Reshaping> {
        Reshaping::ALL.iter().copied().filter(|it| !self.counts.contains_key(&("reshaping", it.to_string()))).collect()
    }

    /// How many schedules had a step that starts with this word.
    pub fn schedules_with(&self, verb: &str) -> u64 {
        self.counts.get(&(STEPS, verb.into())).copied().unwrap_or(0)
    }

    /// Both runs together.
    pub fn merge(mut self, other: Self) -> Self {
        self.cases += other.cases;
        self.discarded += other.discarded;
        self.compiled_only += other.compiled_only;
        self.loops += other.loops;
        self.vectorized += other.vectorized;
        self.census += other.census;
        for (kind, cases) in other.failures {
            self.failures.entry(kind).or_default().extend(cases);
        }
        self.failures.values_mut().for_each(|cases| cases.sort_unstable());
        other.counts.into_iter().for_each(|(key, count)| *self.counts.entry(key).or_default() += count);
        self
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failed: usize = self.failures.values().map(Vec::len).sum();
        writeln!(f, "{} cases: {failed} failed, {} discarded", self.cases, self.discarded)?;
        if self.compiled_only > 0 {
            writeln!(f, "{} of them compiled only: this machine cannot run their code", self.compiled_only)?;
        }
        let share = 100.0 * self.vectorized as f64 / self.loops.max(1) as f64;
        writeln!(f, "{} of {} innermost loops vectorized ({share:.1}%)", self.vectorized, self.loops)?;
        for (heading, group) in &self.counts.iter().chunk_by(|((heading, _), _)| *heading) {
            let commonest = group.sorted_by_key(|&(_, &count)| std::cmp::Reverse(count));
            writeln!(f, "{heading}: {}", commonest.map(|((_, name), count)| format!("{name} ({count})")).format(", "))?;
        }
        writeln!(f, "{}", self.census)?;
        for (kind, cases) in &self.failures {
            writeln!(f, "FAILED {} times: {kind}; first in cases {}", cases.len(), cases.iter().take(5).format(", "))?;
        }
        Ok(())
    }
}

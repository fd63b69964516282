//! Runs the two programs of a package: compares their outputs, and times them.
//!
//! A shared machine changes its speed by a third and more, for spells that may be long or short. Each side's best
//! time would favour whichever met a fast spell. So a round runs one side right after the other, and the median of
//! the rounds' ratios counts.

use std::fs;

use anyhow::{Context, Result, bail, ensure};

use crate::compilers::{Side, Sides};
use crate::program::Program;
use crate::work::make_empty;

/// How long a driver repeats an operation in one round.
const ROUND_SECONDS: f64 = 0.006;
/// A median is trusted when most rounds are within this fraction of it.
const AGREEMENT: f64 = 0.02;
/// Noise may multiply the number of an operation's rounds by this.
const PATIENCE: usize = 3;

pub struct Race {
    pub programs: Sides<Program>,
    pub operations: Vec<Operation>,
}

pub struct Operation {
    pub name: String,
    /// Why it is not timed.
    pub fault: Option<String>,
    /// The seconds of each round so far, in order of their `speed`.
    rounds: Vec<Sides<f64>>,
}

/// How many times as fast as LLVM's side vplan's is.
pub fn speed(seconds: &Sides<f64>) -> f64 {
    seconds.llvm / seconds.vplan
}

impl Operation {
    pub fn new(name: String) -> Self {
        Self { name, fault: None, rounds: Vec::new() }
    }

    /// The seconds of the round with the median speed, or the geometric means of the two in the middle.
    pub fn median_seconds(&self) -> Option<Sides<f64>> {
        let upper = self.rounds.get(self.rounds.len() / 2)?;
        let lower = self.rounds[(self.rounds.len() - 1) / 2];
        Some(Sides { llvm: (lower.llvm * upper.llvm).sqrt(), vplan: (lower.vplan * upper.vplan).sqrt() })
    }

    pub fn record(&mut self, seconds: Sides<f64>) {
        self.rounds.push(seconds);
        self.rounds.sort_by(|a, b| speed(a).total_cmp(&speed(b)));
    }

    /// Noise earns more rounds. Which side leads has no say, since that would be a bias.
    fn needs_round(&self, rounds: usize) -> bool {
        let wanted = if self.is_settled() { rounds } else { PATIENCE * rounds };
        self.fault.is_none() && self.rounds.len() < wanted
    }

    fn is_settled(&self) -> bool {
        let Some(median) = self.median_seconds() else { return false };
        let agreeing = self.rounds.iter().filter(|round| (speed(round) / speed(&median) - 1.0).abs() <= AGREEMENT);
        2 * agreeing.count() > self.rounds.len()
    }
}

impl Race {
    /// Runs each operation in a process of its own, so that a crash is blamed on the right one.
    pub fn check(&mut self) -> Result<()> {
        for side in Side::BOTH {
            make_empty(&self.programs.get(side).outputs)?;
        }
        for operation in &mut self.operations {
            operation.fault = check(&self.programs, &operation.name).err().map(|error| format!("{error:#}"));
        }
        Ok(())
    }

    /// Runs one more round of the operations that need it.
    fn run_round(&mut self, order: [Side; 2], rounds: usize) {
        for operation in self.operations.iter_mut().filter(|operation| operation.needs_round(rounds)) {
            match time_both(&self.programs, &operation.name, order) {
                Ok(seconds) => operation.record(seconds),
                Err(error) => operation.fault = Some(format!("{error:#}")),
            }
        }
    }
}

/// Each round goes through all the races, so a slow spell of the machine spoils few rounds of any.
pub fn time(races: &mut [&mut Race], rounds: usize) {
    let mut order = Side::BOTH;
    for _ in 0..PATIENCE * rounds {
        races.iter_mut().for_each(|race| race.run_round(order, rounds));
        order.reverse();
    }
}

fn time_both(programs: &Sides<Program>, operation: &str, order: [Side; 2]) -> Result<Sides<f64>> {
    let mut seconds = Sides::default();
    for side in order {
        *seconds.get_mut(side) = programs.get(side).time(operation, ROUND_SECONDS)?;
    }
    Ok(seconds)
}

fn check(programs: &Sides<Program>, operation: &str) -> Result<()> {
    let expected = programs.llvm.output(operation)?;
    let actual = programs.vplan.output(operation)?;
    compare(&fs::read(&expected)?, &fs::read(&actual)?)
        .with_context(|| format!("{} against {}", actual.display(), expected.display()))
}

fn compare(expected: &[u8], actual: &[u8]) -> Result<()> {
    ensure!(!expected.is_empty(), "there is no output to compare");
    if expected != actual {
        let equal = expected.iter().zip(actual).take_while(|(expected, actual)| expected == actual).count();
        bail!("the outputs differ at byte {equal}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outputs_must_exist_and_be_equal() {
        let verdict = |expected: &[u8], actual: &[u8]| compare(expected, actual).map_err(|error| error.to_string());
        assert_eq!(verdict(b"abc", b"abc"), Ok(()));
        assert_eq!(verdict(b"abc", b"aBc"), Err("the outputs differ at byte 1".into()));
        assert_eq!(verdict(b"abc", b"abcd"), Err("the outputs differ at byte 3".into()));
        assert_eq!(verdict(b"", b""), Err("there is no output to compare".into()));
    }

    /// Each round is LLVM's seconds and vplan's.
    fn after(rounds: &[(f64, f64)]) -> Operation {
        let mut operation = Operation::new("decode".into());
        rounds.iter().for_each(|&(llvm, vplan)| operation.record(Sides { llvm, vplan }));
        operation
    }

    #[test]
    fn a_fast_spell_that_one_side_met_does_not_count() {
        let median = |rounds| after(rounds).median_seconds().map(|seconds| speed(&seconds));
        assert_eq!(median(&[(4.0, 4.0), (2.0, 4.0), (3.0, 3.0)]), Some(1.0));
        assert_eq!(median(&[(4.0, 1.0), (1.0, 1.0)]), Some(2.0));
        assert_eq!(median(&[]), None);
    }

    #[test]
    fn noise_earns_more_rounds_up_to_a_limit() {
        let needs_round = |rounds: &[(f64, f64)]| after(rounds).needs_round(2);
        assert!(needs_round(&[(5.0, 9.0)]));
        assert!(!needs_round(&[(5.0, 9.0), (10.0, 18.1)]));
        assert!(needs_round(&[(5.0, 9.0), (5.0, 7.0)]));
        assert!(!needs_round(&[(5.0, 9.0), (5.0, 7.0), (5.0, 7.1)]));
        let scattered = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(|vplan| (5.0, vplan));
        assert!(needs_round(&scattered[..5]));
        assert!(!needs_round(&scattered));
    }
}

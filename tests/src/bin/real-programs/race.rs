//! Runs the two programs of a package: compares their outputs, and times them.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use crate::compilers::{Side, Sides};
use crate::program::Program;
use crate::work::make_empty;

/// How long a driver repeats an operation in one round.
const ROUND_SECONDS: f64 = 0.006;
/// A best time is trusted once another round has come this close to it.
const AGREEMENT: f64 = 1.02;

pub struct Race {
    pub programs: Sides<Program>,
    pub operations: Vec<Operation>,
}

pub struct Operation {
    pub name: String,
    /// Why it is not timed.
    pub fault: Option<String>,
    /// The best seconds of each round so far, the least first.
    rounds: Sides<Vec<f64>>,
}

impl Operation {
    pub fn new(name: String) -> Self {
        Self { name, fault: None, rounds: Sides::default() }
    }

    pub fn best_seconds(&self) -> Option<Sides<f64>> {
        let best = Sides { llvm: *self.rounds.llvm.first()?, vplan: *self.rounds.vplan.first()? };
        self.fault.is_none().then_some(best)
    }

    pub fn record(&mut self, side: Side, seconds: f64) {
        let rounds = self.rounds.get_mut(side);
        rounds.push(seconds);
        rounds.sort_by(f64::total_cmp);
    }

    /// Noise earns an operation up to as many rounds again. Which side leads has no say, since that would be a bias.
    fn needs_round(&self, rounds: usize) -> bool {
        let is_noisy = |side| matches!(self.rounds.get(side)[..], [best, next, ..] if next > best * AGREEMENT);
        let wanted = if Side::BOTH.into_iter().any(is_noisy) { 2 * rounds } else { rounds };
        self.fault.is_none() && self.rounds.llvm.len() < wanted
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
        let mut due = self.operations.iter_mut().filter(|operation| operation.needs_round(rounds)).collect_vec();
        if due.is_empty() {
            return;
        }
        for side in order {
            let names = due.iter().map(|operation| operation.name.as_str()).collect_vec();
            match self.programs.get(side).time(&names, ROUND_SECONDS) {
                Ok(times) => due.iter_mut().zip(times).for_each(|(operation, time)| operation.record(side, time)),
                Err(error) => due.iter_mut().for_each(|operation| operation.fault = Some(format!("{error:#}"))),
            }
        }
    }
}

/// Each round goes through all the races, so a slow spell of the machine spoils few rounds of any.
pub fn time(races: &mut [&mut Race], rounds: usize) {
    let mut order = Side::BOTH;
    for _ in 0..2 * rounds {
        races.iter_mut().for_each(|race| race.run_round(order, rounds));
        order.reverse();
    }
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

    #[test]
    fn noise_earns_more_rounds_up_to_a_limit() {
        let after = |times: &[f64]| {
            let mut operation = Operation::new("decode".into());
            for &time in times {
                operation.record(Side::Llvm, 5.0);
                operation.record(Side::Vplan, time);
            }
            (operation.needs_round(2), operation.best_seconds().unwrap().vplan)
        };
        assert_eq!(after(&[9.0]), (true, 9.0));
        assert_eq!(after(&[9.1, 9.0]), (false, 9.0));
        assert_eq!(after(&[9.0, 7.0]), (true, 7.0));
        assert_eq!(after(&[9.0, 7.0, 7.1]), (false, 7.0));
        assert_eq!(after(&[9.0, 7.0, 8.0, 6.0]), (false, 6.0));
    }
}

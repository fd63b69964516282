//! Where the time goes, for `--time-passes`.

use std::fmt;
use std::time::{Duration, Instant};

/// The time spent on each step, in the order that the steps first ran.
#[derive(Default)]
pub struct Timings(Vec<(String, Duration)>);

impl Timings {
    /// Counts time towards a step.
    pub fn add(&mut self, step: &str, time: Duration) {
        match self.0.iter_mut().find(|(name, _)| name == step) {
            Some((_, total)) => *total += time,
            None => self.0.push((step.into(), time)),
        }
    }

    /// Runs a step and counts its time.
    pub fn measure<T>(&mut self, step: &str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.add(step, start.elapsed());
        result
    }

    /// Counts all of `other` too.
    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(step, time)| self.add(step, *time));
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: Duration = self.0.iter().map(|(_, time)| time).sum();
        for (step, time) in &self.0 {
            writeln!(f, "{:10.3} ms  {step}", time.as_secs_f64() * 1e3)?;
        }
        write!(f, "{:10.3} ms  total, summed over threads", total.as_secs_f64() * 1e3)
    }
}

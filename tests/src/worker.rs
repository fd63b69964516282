//! The child process that runs one kernel, so that a crash takes nothing else with it.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use itertools::Either;
use memmap2::MmapMut;
use serde::{Deserialize, Serialize};

use crate::Estimate;
use crate::case::{Case, Input};
use crate::kernel::{Buffer, Kernel};
use crate::machine::{self, Emulated, Guest, Machine, Native, PREPARE, REFERENCE};
use crate::mca::Model;

const ROUNDS: usize = 25;
const ROUND_TIME: Duration = Duration::from_millis(1);

#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub kernel: Kernel,
    /// The reference, then the builds.
    pub libraries: Vec<PathBuf>,
    /// What runs them, if they are for another machine.
    pub guest: Option<Guest>,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Task {
    /// Answers with each build's first difference. Before each call it notes the library and the case in the file
    /// `progress`, as two `u32`s, to be read if it dies.
    Check { progress: PathBuf },
    /// Answers with each build's nanoseconds a call.
    Time,
    /// Answers with the [`Estimate`] of the one build, in llvm-mca's model of `cpu`.
    Estimate { cpu: String },
}

/// Does a job from a [`crate::Runner`], and returns the answer for standard output.
pub fn work(job: &str) -> Result<String> {
    let job: Job = serde_json::from_str(job)?;
    machine::forbid_core_dumps();
    Ok(match &job.task {
        Task::Check { progress } => {
            let progress = machine::map(&File::options().read(true).write(true).open(progress)?)?;
            serde_json::to_string(&check(&job, progress)?)?
        }
        Task::Time => serde_json::to_string(&time(&job)?)?,
        Task::Estimate { cpu } => serde_json::to_string(&estimate(&job, cpu)?)?,
    })
}

/// A copy of the pages around each buffer.
#[derive(Default)]
struct Snapshot([Vec<u8>; 3]);

impl Snapshot {
    fn take(&mut self, memory: &[u8], input: &Input) {
        self.0.iter_mut().zip(&input.windows).for_each(|(copy, window)| memory[window.clone()].clone_into(copy));
    }

    fn restore(&self, memory: &mut [u8], input: &Input) {
        self.0.iter().zip(&input.windows).for_each(|(copy, window)| memory[window.clone()].copy_from_slice(copy));
    }

    /// The first element that differs, such as `b[-1]`.
    fn difference(&self, memory: &[u8], input: &Input, kernel: &Kernel) -> Option<String> {
        (0..3).find_map(|index| {
            let window = &input.windows[index];
            let buffer = &kernel.buffers[index];
            let element = first_difference(buffer, &self.0[index], &memory[window.clone()])?;
            let first = (input.pointers[index] as isize - window.start as isize) / buffer.size as isize;
            Some(format!("{}[{}]", ["a", "b", "c"][index], element as isize - first))
        })
    }
}

/// Compares bit for bit, but any NaN equals any other.
fn first_difference(buffer: &Buffer, expected: &[u8], actual: &[u8]) -> Option<usize> {
    if expected == actual {
        return None;
    }
    let is_nan = |bytes: &[u8]| {
        let bits = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        buffer.float().is_some_and(|float| float.float_value(bits).is_nan())
    };
    let mut pairs = expected.chunks(buffer.size).zip(actual.chunks(buffer.size));
    pairs.position(|(expected, actual)| expected != actual && !(is_nan(expected) && is_nan(actual)))
}

fn check(job: &Job, mut progress: MmapMut) -> Result<Vec<Option<String>>> {
    let kernel = &job.kernel;
    let cases = Case::all(kernel, job.guest.is_some());
    let file = machine::memory_file(cases.iter().map(|case| case.room(kernel)).max().unwrap_or(0))?;
    let mut memory = machine::map(&file)?;
    let mut machine: Box<dyn Machine> = match &job.guest {
        Some(guest) => Box::new(Emulated::new(guest, &file, &kernel.name, &job.libraries)?),
        None => Box::new(Native::new(&file, &kernel.name, &job.libraries)?),
    };
    let mut differences = vec![None; job.libraries.len() - 1];
    let mut before = Snapshot::default();
    let mut after = Snapshot::default();
    for (number, case) in cases.iter().enumerate() {
        let mut note = |library: usize| {
            progress.copy_from_slice([library as u32, number as u32].map(u32::to_le_bytes).as_flattened());
        };
        note(0);
        let input = case.write(kernel, &mut memory);
        machine.call(PREPARE, &input)?;
        before.take(&memory, &input);
        let expected = machine.call(REFERENCE, &input)?;
        after.take(&memory, &input);
        for (library, difference) in (1..).zip(&mut differences).filter(|(_, difference)| difference.is_none()) {
            note(library);
            before.restore(&mut memory, &input);
            let result = machine.call(REFERENCE + library, &input)?;
            *difference = if result == expected {
                after.difference(&memory, &input, kernel).map(|element| format!("{element} differs at {case}"))
            } else {
                Some(format!("returns {result}, not {expected}, at {case}"))
            };
        }
    }
    Ok(differences)
}

fn estimate(job: &Job, cpu: &str) -> Result<Estimate> {
    let Some(guest @ Guest::Qemu(qemu)) = &job.guest else { bail!("only what runs under qemu is estimated") };
    let kernel = &job.kernel;
    let case = Case::traced(kernel);
    let file = machine::memory_file(case.room(kernel))?;
    let input = case.write(kernel, &mut machine::map(&file)?);
    // Another process shapes the data, so that this stays out of the trace.
    Emulated::new(guest, &file, &kernel.name, &job.libraries)?.call(PREPARE, &input)?;

    let counts = case.counts(kernel);
    let counts = if kernel.short { &counts[..] } else { &counts[..1] };
    let trace = Emulated::trace(qemu, &file, &kernel.name, &job.libraries, &input, counts)?;
    let model = Model { architecture: qemu.architecture, cpu };
    Estimate::new(&trace, &model, &job.libraries[1], &kernel.name, case.n, counts.len())
}

/// The builds take turns, and each keeps its best round.
fn time(job: &Job) -> Result<Vec<f64>> {
    let kernel = &job.kernel;
    let case = Case::timed(&job.kernel);
    let file = machine::memory_file(case.room(kernel))?;
    let mut memory = machine::map(&file)?;
    let mut machine = match &job.guest {
        Some(guest) => Either::Left(Emulated::new(guest, &file, &kernel.name, &job.libraries)?),
        None => Either::Right(Native::new(&file, &kernel.name, &job.libraries)?),
    };
    let input = case.write(kernel, &mut memory);
    machine.as_mut().either(|it| it.call(PREPARE, &input), |it| it.call(PREPARE, &input))?;
    let mut before = Snapshot::default();
    before.take(&memory, &input);

    let counts = case.counts(kernel);
    let mut round = |build: usize, calls| {
        before.restore(&mut memory, &input);
        match &mut machine {
            Either::Left(guest) => guest.time(REFERENCE + 1 + build, &input, &counts, calls),
            Either::Right(native) => Ok(native.time(REFERENCE + 1 + build, &mut memory, &input, &counts, calls)),
        }
    };
    let mut calls = if kernel.short { counts.len() } else { 4 };
    while round(0, calls)?.min(round(0, calls)?) < ROUND_TIME {
        calls *= 2;
    }
    let mut best = vec![Duration::MAX; job.libraries.len() - 1];
    for _ in 0..ROUNDS {
        for (build, best) in best.iter_mut().enumerate() {
            *best = round(build, calls)?.min(*best);
        }
    }
    Ok(best.iter().map(|time| time.as_nanos() as f64 / calls as f64).collect())
}

//! Long runs of the properties on all cores, and the replay of one case.

use std::panic;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, Parser};
use rayon::prelude::*;
use vplan_fuzz::loops::Case;
use vplan_fuzz::{Tally, check_loops, random_case, shrink, vectorize};

/// How many smaller cases are tried for each failure that is shown.
const SHRINK_TRIES: usize = 6000;

/// Compares generated loops before and after vectorization.
#[derive(Parser)]
enum Command {
    /// Run both versions in the interpreter
    Loops(Run),
}

#[derive(Args)]
struct Run {
    /// How many cases to run
    #[arg(long, default_value_t = 10_000)]
    cases: u64,
    /// Selects the cases
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Run only the case with this number, and show it, made smaller if it fails
    #[arg(long, value_name = "NUMBER")]
    case: Option<u64>,
    /// Run only the case with these bytes, as a failure prints them, and show it
    #[arg(long, value_name = "HEX", conflicts_with = "case")]
    replay: Option<String>,
    /// How many kinds of failure to show a small case of
    #[arg(long, default_value_t = 1, value_name = "KINDS")]
    show: usize,
}

fn main() -> anyhow::Result<ExitCode> {
    let passed = match Command::parse() {
        Command::Loops(run) => loops(&run)?,
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn loops(run: &Run) -> anyhow::Result<bool> {
    if let Some(text) = &run.replay {
        return Ok(show(&hex::decode(text).context("--replay takes pairs of hexadecimal digits")?));
    }
    if let Some(index) = run.case {
        return Ok(show(&smallest(&random_case(run.seed, index))));
    }
    let add = |mut tally: Tally, index: u64| {
        tally.add(index, &check_loops(&random_case(run.seed, index)));
        tally
    };
    let tally =
        quietly(|| (0..run.cases).into_par_iter().fold(Tally::default, add).reduce(Tally::default, Tally::merge));
    for cases in tally.failures.values().take(run.show) {
        show(&smallest(&random_case(run.seed, cases[0])));
    }
    print!("{tally}");
    Ok(tally.failures.is_empty())
}

/// Runs `work` with no message for each panic that it catches.
fn quietly<T>(work: impl FnOnce() -> T) -> T {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let result = panic::catch_unwind(panic::AssertUnwindSafe(work));
    panic::set_hook(hook);
    result.unwrap_or_else(|payload| panic!("the fuzzer itself failed: {:?}", payload.downcast_ref::<String>()))
}

/// A small case with the same kind of failure, or the case itself if it passes.
fn smallest(bytes: &[u8]) -> Vec<u8> {
    quietly(|| match check_loops(bytes) {
        Ok(_) => bytes.to_vec(),
        Err(first) => {
            shrink(bytes, SHRINK_TRIES, |bytes| check_loops(bytes).is_err_and(|next| next.kind == first.kind))
        }
    })
}

/// Prints one case, and tells whether it passes.
fn show(bytes: &[u8]) -> bool {
    if let Err(failure) = check_loops(bytes) {
        println!("{failure}\nreplay with: loops --replay '{}'\n", hex::encode(bytes));
        return false;
    }
    match Case::generate(bytes) {
        Ok(case) => {
            println!("passed\noptions: {case}\n\nbefore:\n{}", case.function);
            vectorize(&case).iter().for_each(|(after, remarks)| println!("\nafter:\n{after}\n{remarks:#?}"));
        }
        Err(trap) => println!("discarded: {trap}"),
    }
    true
}

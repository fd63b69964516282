//! `vplan check`: interprets each vectorized function and its original on made-up inputs, and compares them.

mod audit;
mod difference;
mod heap;
mod inputs;
mod leeway;
mod numbers;
mod polls;
mod reassociation;
mod sample;
mod shape;
mod spread;
mod trial;

use std::io::Write;

use anyhow::{Result, bail};
use vplan_vectorize::Observer;

pub use self::audit::Tags;
pub use self::inputs::{Expected, Inputs, RUN_FUEL, drop_lifetime_markers, run as interpret};
pub use self::sample::{Request, Sample};
use self::trial::{Effort, Verdict};
use crate::failure::Failure;
use crate::flags::PassFlags;
use crate::passes::{self, Study, Subject, Versions};
use crate::source::Source;
use crate::symbol;
use crate::text::{count, printable};

/// The exit status when nothing differs, but not all vector code could be run.
const INCOMPLETE: u8 = 3;

/// The arguments of `vplan check`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// How many inputs to compare each function on
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    inputs: u32,
    /// Make other inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    passes: PassFlags,
}

/// Checks one function, if the passes change it.
struct Checker {
    effort: Effort,
    verdict: Option<Verdict>,
}

impl Observer for Checker {
    fn watches_loops(&self) -> bool {
        false
    }
}

impl Study for Checker {
    const IS_SLOW: bool = true;

    fn conclude(&mut self, subject: &Subject<'_>) {
        if subject.is_changed
            && let Versions::Llvm { module, index, after } = subject.versions
            && let Ok(before) = module.read_function(index)
        {
            let written = module.legalized(&before.source, after).into_owned();
            self.verdict = Some(trial::compare(before.function, written, subject, self.effort));
        }
    }
}

/// Runs the command.
pub fn run(mut arguments: Arguments) -> Result<()> {
    // A function that a fault left scalar would agree with itself.
    arguments.passes.verify_each = true;
    let ir = arguments.source.scalar_ir()?;
    let effort = Effort { inputs: arguments.inputs, seed: arguments.seed };
    if ir.input.is_clif {
        bail!(Failure::Usage("`vplan check` takes no .clif file; `vplan run` compares the two versions of one".into()));
    }
    let begin = |_: &str| Checker { effort, verdict: None };
    let (done, checkers) = passes::run_and_study(&ir.input, &arguments.passes, ir.scope, &begin)?;
    done.warn(&ir.input, &arguments.passes);

    let mut text = String::new();
    let [mut passed, mut failed, mut partly, mut not_run, mut unchanged] = [0; 5];
    for (symbol, checker) in done.symbols().zip(checkers) {
        let (tally, word, details) = match checker.verdict {
            None => {
                unchanged += usize::from(arguments.passes.selects(symbol));
                continue;
            }
            Some(Verdict::Passed { inputs }) => (&mut passed, "passed", count(inputs, "input")),
            Some(Verdict::Failed(report)) => (&mut failed, "FAILED", report),
            Some(Verdict::Partly(cause)) => (&mut partly, "partly run", cause),
            Some(Verdict::NotRun(cause)) => (&mut not_run, "not run", cause),
        };
        *tally += 1;
        text += &format!("{word:10}  {}: {details}\n", symbol::demangle(symbol));
    }
    let file = printable(&arguments.source.file.display().to_string());
    let unchanged = count(unchanged, "function");
    text += &format!("{file}: {passed} passed, {failed} failed, {partly} partly run, {not_run} not run; ");
    text += &format!("{unchanged} with nothing vectorized\n");

    let written = std::io::stdout().write_all(text.as_bytes());
    // The status tells the result even to a reader that has stopped reading.
    match (failed, partly + not_run) {
        (0, 0) => Ok(written?),
        (0, _) => bail!(Failure::Reported(INCOMPLETE)),
        _ => bail!(Failure::Reported(1)),
    }
}

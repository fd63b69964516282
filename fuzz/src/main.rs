//! Long runs of the properties on all cores, and the replay of one case.

use std::fmt::Display;
use std::ops::AddAssign;
use std::panic;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, Parser};
use itertools::Itertools;
use rayon::prelude::*;
use vplan_fuzz::flow::{check_normalize, check_structurize};
use vplan_fuzz::{
    Tally, Verdict, check_blocks, check_clones, check_counter_analyses, check_cranelift, check_loop_analyses,
    check_loops, check_lowering, check_native, check_nests, check_text, check_transforms, check_widths, llvm_text,
    native_targets, plant_faults, smallest_failure, sweep, vectorize,
};
use vplan_ir::interpret::Trap;
use vplan_testing::fuzzing::{aim_at, random_case, shrink};
use vplan_testing::{Failure, FunctionCase};

/// Generators and checkers spend much of their time on small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How many smaller cases are tried for each native failure that is shown.
const NATIVE_SHRINK_TRIES: usize = 400;

/// How many cases are compiled into one program.
const BATCH: u64 = 50;

/// Checks vplan on generated loops and plans.
#[derive(Parser)]
enum Command {
    /// Interpret loops before and after vectorization
    Loops(Run),
    /// Interpret nests before and after they get a schedule by chance
    Nests(Run),
    /// Interpret straight-line code before and after vectorization
    Blocks(Run),
    /// Normalize functions, and other spellings of them
    Normalize(Run),
    /// Structure random control flow, interpret it, and have spirv-val check it
    Structurize(Run),
    /// Compile both versions with clang, and run them between guard pages
    Native {
        #[command(flatten)]
        run: Run,
        /// The targets that batches take in turn. Code that neither this processor nor qemu can run is only compiled
        #[arg(long, value_delimiter = ',', default_values = native_targets(), value_parser = target_name)]
        targets: Vec<&'static str>,
    },
    /// Compile vectorized code with Cranelift, run it between guard pages, and compare it with the interpreter
    Cranelift(Run),
    /// Interpret the plans of loops after each transform, and check their clones
    Transforms(Run),
    /// Print vectorized loops as LLVM text, read that, and interpret it
    Text(Run),
    /// Check clones of generated plans and of their regions
    Clones(Run),
    /// Put clones of other widths in the places of stages, and interpret the loops
    Widths(Run),
    /// Interpret generated plans before and after lowering
    Lowering(Run),
    /// Compare scalar evolution and ranges with runs of small loops of narrow counters
    Counters(Run),
    /// Compare scalar evolution and ranges with runs of whole loops
    Analyses(Run),
    /// Plant faults in a scratch copy of the source, and see that the tests catch each
    Faults {
        /// Only those whose name contains this
        #[arg(default_value = "")]
        filter: String,
    },
    /// Print the scalar functions as an LLVM module, to make a file test of one or to give them to other tools
    Print(Run),
}

#[derive(Args)]
struct Run {
    /// How many cases to run
    #[arg(long, default_value_t = 10_000)]
    cases: u64,
    /// Selects the cases
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Make each case for this target, or have a printed module name it
    #[arg(long, value_parser = target_name)]
    target: Option<&'static str>,
    /// Run only the case with this number, and show it, made smaller if it fails
    #[arg(long, value_name = "NUMBER")]
    case: Option<u64>,
    /// Run only the case with these bytes, as a failure prints them, and show it
    #[arg(long, value_name = "HEX", conflicts_with = "case")]
    replay: Option<String>,
    /// How many kinds of failure to show a small case of
    #[arg(long, default_value_t = 1, value_name = "KINDS")]
    show: usize,
    /// For `native` and `print`: make straight-line code instead of loops
    #[arg(long)]
    blocks: bool,
    /// For `native` and `print`: make nests with schedules instead of loops
    #[arg(long, conflicts_with = "blocks")]
    nests: bool,
}

impl Run {
    fn bytes(&self, index: u64) -> Vec<u8> {
        let mut bytes = random_case(self.seed, index);
        self.target.iter().for_each(|target| aim_at(&mut bytes, target));
        bytes
    }

    fn generator(&self) -> fn(&[u8]) -> Result<FunctionCase, Trap> {
        match self {
            Self { blocks: true, .. } => FunctionCase::generate_block,
            Self { nests: true, .. } => FunctionCase::generate_nest,
            _ => FunctionCase::generate,
        }
    }

    fn check(&self, bytes: &[u8]) -> Result<Verdict, Failure> {
        self.property()(bytes)
    }

    fn property(&self) -> fn(&[u8]) -> Result<Verdict, Failure> {
        if self.nests { check_nests } else { check_loops }
    }
}

fn main() -> anyhow::Result<ExitCode> {
    let passed = match Command::parse() {
        Command::Loops(run) => loops(&run)?,
        Command::Nests(run) => loops(&Run { nests: true, ..run })?,
        Command::Blocks(run) => property("blocks", check_blocks, &run)?,
        Command::Normalize(run) => property("normalize", check_normalize, &run)?,
        Command::Structurize(run) => property("structurize", check_structurize, &run)?,
        Command::Native { run, targets } => native(&run, &targets)?,
        Command::Cranelift(run) => property("cranelift", check_cranelift, &run)?,
        Command::Transforms(run) => property("transforms", check_transforms, &run)?,
        Command::Text(run) => property("text", check_text, &run)?,
        Command::Clones(run) => property("clones", check_clones, &run)?,
        Command::Widths(run) => property("widths", check_widths, &run)?,
        Command::Lowering(run) => property("lowering", check_lowering, &run)?,
        Command::Counters(run) => property("counters", check_counter_analyses, &run)?,
        Command::Analyses(run) => property("analyses", check_loop_analyses, &run)?,
        Command::Faults { filter } => faults(&filter)?,
        Command::Print(run) => print(&run, run.target.unwrap_or("x86-64-v3")).map(|()| true)?,
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn property<T>(command: &str, check: fn(&[u8]) -> Result<T, Failure>, run: &Run) -> anyhow::Result<bool>
where
    T: Default + Send + AddAssign + Display,
{
    let show = |bytes: &[u8]| {
        let Some((bytes, failure)) = quietly(|| smallest_failure(check, bytes)) else {
            println!("the case does not fail");
            return true;
        };
        println!("{failure}\nreplay with: {command} --replay '{}'\n", hex::encode(bytes));
        false
    };
    if let Some(text) = &run.replay {
        return Ok(show(&decode(text)?));
    }
    if let Some(index) = run.case {
        return Ok(show(&run.bytes(index)));
    }
    let outcome = quietly(|| sweep(check, |index| run.bytes(index), run.cases));
    outcome.failures.values().take(run.show).for_each(|cases| _ = show(&run.bytes(cases[0])));
    println!("{} cases: {} failed\n{}", run.cases, outcome.failures.values().flatten().count(), outcome.total);
    for (kind, cases) in &outcome.failures {
        println!("FAILED {} times: {kind}; first in case {}", cases.len(), cases[0]);
    }
    Ok(outcome.failures.is_empty())
}

fn loops(run: &Run) -> anyhow::Result<bool> {
    if let Some(text) = &run.replay {
        return Ok(show(run, &decode(text)?));
    }
    if let Some(index) = run.case {
        return Ok(show(run, &smallest(run, &run.bytes(index))));
    }
    let add = |mut tally: Tally, index: u64| {
        tally.add(index, &run.check(&run.bytes(index)));
        tally
    };
    let tally =
        quietly(|| (0..run.cases).into_par_iter().fold(Tally::default, add).reduce(Tally::default, Tally::merge));
    for cases in tally.failures.values().take(run.show) {
        show(run, &smallest(run, &run.bytes(cases[0])));
    }
    print!("{tally}");
    Ok(tally.failures.is_empty())
}

fn faults(filter: &str) -> anyhow::Result<bool> {
    let mut planted = 0;
    let mut caught = 0;
    plant_faults(filter, |name, failure| {
        println!("{name:44} {}", failure.unwrap_or("NOT CAUGHT"));
        (planted, caught) = (planted + 1, caught + usize::from(failure.is_some()));
    })?;
    println!("{caught} of {planted} faults caught");
    Ok(caught == planted)
}

fn target_name(name: &str) -> Result<&'static str, String> {
    let known = native_targets().find(|&known| known == name);
    known.ok_or_else(|| format!("the targets are {}", native_targets().join(", ")))
}

fn native(run: &Run, targets: &[&'static str]) -> anyhow::Result<bool> {
    let target_of = |index: u64| targets[(index / BATCH) as usize % targets.len()];
    if let Some(text) = &run.replay {
        return show_native(run, &decode(text)?, targets[0], 0);
    }
    if let Some(index) = run.case {
        return show_native(run, &run.bytes(index), target_of(index), NATIVE_SHRINK_TRIES);
    }
    let batch = |number: u64| {
        let indices = number * BATCH..run.cases.min((number + 1) * BATCH);
        let cases: Vec<Vec<u8>> = indices.clone().map(|index| run.bytes(index)).collect();
        let mut tally = Tally::default();
        let outcomes = check_native(run.generator(), &cases, target_of(indices.start))?;
        indices.zip(&outcomes).for_each(|(index, outcome)| tally.add(index, outcome));
        anyhow::Ok(tally)
    };
    let batches = (0..run.cases.div_ceil(BATCH)).into_par_iter().map(batch);
    let tally = quietly(|| batches.try_reduce(Tally::default, |first, second| Ok(first.merge(second))))?;
    for cases in tally.failures.values().take(run.show) {
        show_native(run, &run.bytes(cases[0]), target_of(cases[0]), 0)?;
    }
    print!("{tally}");
    Ok(tally.failures.is_empty())
}

/// Runs one case natively and tells whether it passes. If not, prints it after `tries` to make it smaller.
fn show_native(run: &Run, bytes: &[u8], target: &'static str, tries: usize) -> anyhow::Result<bool> {
    let failure = |bytes: &[u8]| anyhow::Ok(check_native(run.generator(), &[bytes.to_vec()], target)?.remove(0).err());
    let Some(first) = failure(bytes)? else {
        println!("the case does not fail");
        return Ok(true);
    };
    let fails_alike = |bytes: &[u8]| matches!(failure(bytes), Ok(Some(next)) if next.kind == first.kind);
    let bytes = quietly(|| shrink(bytes, tries, fails_alike));
    let shown = failure(&bytes)?.unwrap_or(first);
    let kind = [(run.blocks, " --blocks"), (run.nests, " --nests")].iter().find(|it| it.0).map_or("", |it| it.1);
    println!("{shown}\nreplay with: native{kind} --targets {target} --replay '{}'\n", hex::encode(&bytes));
    Ok(false)
}

fn print(run: &Run, target: &str) -> anyhow::Result<()> {
    let cases: Vec<Vec<u8>> = match (&run.replay, run.case) {
        (Some(text), _) => vec![decode(text)?],
        (None, Some(index)) => vec![run.bytes(index)],
        (None, None) => (0..run.cases).map(|index| run.bytes(index)).collect(),
    };
    let functions: Vec<_> = cases.iter().flat_map(|bytes| run.generator()(bytes)).map(|case| case.function).collect();
    print!("{}", llvm_text(&functions.iter().collect::<Vec<_>>(), target)?);
    Ok(())
}

fn decode(text: &str) -> anyhow::Result<Vec<u8>> {
    hex::decode(text).context("--replay takes pairs of hexadecimal digits")
}

/// Runs `work` with no message for each panic that it catches.
fn quietly<T>(work: impl FnOnce() -> T) -> T {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let result = panic::catch_unwind(panic::AssertUnwindSafe(work));
    panic::set_hook(hook);
    result.unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        panic!("the fuzzer itself failed: {message:?}")
    })
}

/// A small case with the same kind of failure, or the case itself if it passes.
fn smallest(run: &Run, bytes: &[u8]) -> Vec<u8> {
    quietly(|| smallest_failure(run.property(), bytes)).map_or_else(|| bytes.to_vec(), |(bytes, _)| bytes)
}

/// Prints one case, and tells whether it passes.
fn show(run: &Run, bytes: &[u8]) -> bool {
    if let Err(failure) = run.check(bytes) {
        let command = if run.nests { "nests" } else { "loops" };
        println!("{failure}\nreplay with: {command} --replay '{}'\n", hex::encode(bytes));
        return false;
    }
    match run.generator()(bytes) {
        Ok(case) => {
            println!("passed\noptions: {case} --passes '{}'\n\nbefore:\n{}", case.passes, case.declared);
            vectorize(&case).iter().for_each(|after| println!("\nafter:\n{}\n{:#?}", after.function, after.remarks));
        }
        Err(trap) => println!("discarded: {trap}"),
    }
    true
}

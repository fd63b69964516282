//! Runs the passes over every function of a module.
//!
//! A thread reads, changes, prints and drops one function at a time, so only text outlives a function. Results are
//! put together in the order of the module, which makes them the same on any number of threads.

mod clif;
mod fault;
#[cfg(debug_assertions)]
mod planted;
mod runner;

use std::io::{self, Write};

use anyhow::{Context as _, Result};
use indicatif::{ProgressBar, ProgressDrawTarget};
use rayon::prelude::*;
use vplan_ir::Function;
use vplan_ir::target::UnknownTarget;
use vplan_llvm::{CountLine, FunctionText, Module};
use vplan_vectorize::{Observer, Skip};

pub use self::fault::contain;
use self::runner::Runner;
pub use self::runner::keep_to_scope;
use crate::failure;
use crate::flags::{PassFlags, RemarkFormat, Scope};
use crate::input::Input;
use crate::remarks::{self, LoopReport, Places, SeedReport};
use crate::symbol::is_named;
use crate::timing::Timings;

/// A module after the passes.
pub struct Done<'t> {
    written: Written<'t>,
    symbols: Vec<String>,
    /// What became of each loop, in the order of the module.
    pub loops: Vec<LoopReport>,
    /// What became of each seed of straight-line code, unless nobody will read that.
    pub seeds: Vec<SeedReport>,
    /// Each function that a pass has left alone, by its symbol.
    pub skips: Vec<(String, Skip)>,
    /// The first target that vplan does not know.
    pub unknown_target: Option<UnknownTarget>,
    /// A warning, if `--count` can do nothing.
    pub uncounted: Option<String>,
    /// What is left of the bisect limit.
    pub budget: Option<u64>,
    pub timings: Timings,
}

enum Written<'t> {
    /// A module, the text of each function that has changed, and the lines of counts that the program is to write.
    Llvm(Box<Module<'t>>, Vec<Option<FunctionText>>, Vec<CountLine>),
    Text(String),
}

impl Done<'_> {
    /// Its remarks. In text, `file` stands in for a place that is not known.
    pub fn render(&self, format: RemarkFormat, file: &str) -> serde_json::Result<String> {
        remarks::render(&self.loops, &self.seeds, &self.skips, format, file)
    }

    /// The symbol of each function that has a body.
    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        self.symbols.iter().map(String::as_str)
    }

    /// Whether it has a function that is not as it was.
    pub fn is_changed(&self) -> bool {
        matches!(&self.written, Written::Llvm(_, texts, _) if texts.iter().any(Option::is_some))
    }

    /// What the user should hear even with no remarks.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.unknown_target.iter().map(describe_unknown).chain(self.uncounted.clone())
    }

    /// Prints the [warnings](Self::warnings), and one for each function that `flags` name and the module lacks.
    pub fn warn(&self, input: &Input, flags: &PassFlags) {
        self.warnings().for_each(failure::warn);
        for name in flags.named_functions().filter(|&name| !self.symbols().any(|symbol| is_named(symbol, name))) {
            failure::warn(format_args!("{} defines no function named `{name}`", input.name));
        }
    }

    /// Writes the module, and gives up the text of its changed functions.
    pub fn write(&mut self, writer: &mut impl Write) -> io::Result<()> {
        match &mut self.written {
            Written::Llvm(module, texts, lines) => module.write_counting(std::mem::take(texts), lines, writer),
            Written::Text(text) => writer.write_all(text.as_bytes()),
        }
    }
}

/// The warning for a target that vplan does not know.
fn describe_unknown(unknown: &UnknownTarget) -> String {
    match unknown {
        UnknownTarget::Triple(triple) if triple.is_empty() => {
            "the module has no target triple, so its code is left as it is; choose a machine with --target".into()
        }
        _ => format!("{unknown}; the code is left as it is"),
    }
}

/// Watches the loops of one function, and then looks at the result, on the thread that has it.
pub trait Study: Observer + Send {
    /// Whether it takes long enough to want a progress bar.
    const IS_SLOW: bool = false;

    /// The passes are through with the function. Not called for one that they skip or fail on.
    fn conclude(&mut self, subject: &Subject<'_>);
}

/// A function that the passes are through with.
pub struct Subject<'a> {
    /// Where its code comes from.
    pub places: &'a dyn Places,
    /// The function as it was, and as it is.
    pub versions: Versions<'a>,
    /// Whether the passes changed it.
    pub is_changed: bool,
    /// What became of its loops.
    pub loops: &'a [LoopReport],
}

/// A function before and after the passes.
#[derive(Clone, Copy)]
pub enum Versions<'a> {
    /// The module still has it as it was, at this index.
    Llvm {
        module: &'a Module<'a>,
        index: usize,
        after: &'a Function,
    },
    Clif([&'a cranelift_codegen::ir::Function; 2]),
}

struct NoStudy;

impl Observer for NoStudy {
    fn watches_loops(&self) -> bool {
        false
    }
}

impl Study for NoStudy {
    fn conclude(&mut self, _subject: &Subject<'_>) {}
}

/// Threads whose stacks are large enough for the reader: so many, or one for each core.
pub fn threads(count: Option<usize>) -> Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(count.unwrap_or(0))
        .stack_size(vplan_llvm::STACK_BYTES)
        .build()
        .context("cannot start threads")
}

/// Reads a module and runs the passes. Prints what `--print-after` and `--time-passes` ask for, and warns of faults.
pub fn run<'t>(input: &'t Input, flags: &PassFlags, scope: Scope) -> Result<Done<'t>> {
    Ok(run_and_study(input, flags, scope, &|_| NoStudy)?.0)
}

/// The same on one of some [`threads`], for a caller with many modules. The timings are the caller's to print.
pub fn run_in_pool<'t>(input: &'t Input, flags: &PassFlags, scope: Scope) -> Result<Done<'t>> {
    Ok(study_llvm(input, flags, scope, &|_| NoStudy)?.0)
}

/// Like [`run`], with the study that `begin` makes for each function's symbol. They come back in the order of the module.
pub fn run_and_study<'t, S: Study>(
    input: &'t Input,
    flags: &PassFlags,
    scope: Scope,
    begin: &(dyn Fn(&str) -> S + Sync),
) -> Result<(Done<'t>, Vec<S>)> {
    threads(None)?.install(|| {
        if input.is_clif {
            return clif::run(input, flags, begin);
        }
        let (done, studies) = study_llvm(input, flags, scope, begin)?;
        if flags.time_passes {
            failure::say(&done.timings);
        }
        Ok((done, studies))
    })
}

fn study_llvm<'t, S: Study>(
    input: &'t Input,
    flags: &PassFlags,
    scope: Scope,
    begin: &(dyn Fn(&str) -> S + Sync),
) -> Result<(Done<'t>, Vec<S>)> {
    let mut timings = Timings::default();
    let mut module = timings.measure("scan", || input.parse())?;
    scope.glibc.into_iter().for_each(|minor| module.assume_glibc(minor));
    let runner = Runner::new(input, &module, flags, scope);
    let mut studies: Vec<S> = (0..module.function_count()).map(|index| begin(module.function_name(index))).collect();
    let terminal = if S::IS_SLOW { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
    let progress = ProgressBar::with_draw_target(Some(studies.len() as u64), terminal);
    let run = |(index, study): (usize, &mut S), budget: &mut Option<u64>| {
        let result = runner.run(index, budget, study);
        progress.inc(1);
        result
    };
    let mut budget = flags.bisect_limit;
    let results: Vec<_> = match budget {
        Some(_) => studies.iter_mut().enumerate().map(|each| run(each, &mut budget)).collect(),
        // Functions differ so much in size that threads should share them out one by one.
        None => studies.par_iter_mut().enumerate().with_max_len(1).map(|each| run(each, &mut None)).collect(),
    };
    progress.finish_and_clear();

    let mut texts = Vec::new();
    let mut count_lines = Vec::new();
    let mut loops = Vec::new();
    let mut seeds = Vec::new();
    let mut skips = Vec::new();
    let mut faults = Vec::new();
    let mut unknown_target = None;
    for result in results {
        let result = result?;
        failure::relay(result.printed.as_bytes());
        timings.merge(&result.timings);
        texts.push(result.text);
        count_lines.extend(result.count_lines);
        loops.extend(result.loops);
        seeds.extend(result.seeds);
        skips.extend(result.skips);
        faults.extend(result.fault);
        unknown_target = unknown_target.or(result.unknown_target);
    }
    fault::report(&faults, input, flags);
    let uncounted = module.can_count().err().filter(|_| flags.counts);
    let uncounted = uncounted.map(|cause| format!("--count does nothing for {}: {cause}", input.name));
    let symbols = (0..module.function_count()).map(|index| module.function_name(index).into()).collect();
    let written = Written::Llvm(module.into(), texts, count_lines);
    Ok((Done { written, symbols, loops, seeds, skips, unknown_target, uncounted, budget, timings }, studies))
}

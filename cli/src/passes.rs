//! Runs the passes over every function of a module.
//!
//! A thread reads, changes, prints and drops one function at a time, so only text outlives a function. Results are
//! put together in the order of the module, which makes them the same on any number of threads.

use std::io::{self, Write};
use std::time::Instant;

use anyhow::{Context as _, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use vplan_ir::Function;
use vplan_ir::analysis::Cfg;
use vplan_ir::target::{Target, UnknownTarget};
use vplan_llvm::{FunctionText, Machine, Module};
use vplan_vectorize::{Context, Observer, Options, Pipeline};

use crate::failure;
use crate::flags::PassFlags;
use crate::input::Input;
use crate::report::LoopReport;
use crate::timing::Timings;

/// Room for input that nests as deep as the reader allows, in a build with no optimization too.
const STACK_BYTES: usize = 64 << 20;

/// Which loops may be vectorized.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Any that the source does not rule out.
    AllLoops,
    /// Those that a pragma asks for, as at `-O1`.
    DemandedLoops,
}

/// A module after the passes.
pub struct Done<'t> {
    module: Module<'t>,
    texts: Vec<Option<FunctionText>>,
    /// What became of each loop, in the order of the module.
    pub loops: Vec<LoopReport>,
    /// What the user should hear even with no remarks.
    pub warnings: Vec<String>,
}

impl Done<'_> {
    /// Whether a function with this symbol has a body.
    pub fn defines(&self, name: &str) -> bool {
        (0..self.module.function_count()).any(|index| self.module.function_name(index) == name)
    }

    /// Writes the module, and gives up the text of its changed functions.
    pub fn write(&mut self, writer: &mut impl Write) -> io::Result<()> {
        self.module.write(std::mem::take(&mut self.texts), writer)
    }
}

/// Reads a module and runs the passes. Prints what `--print-after` and `--time-passes` ask for.
pub fn run<'t>(input: &'t Input, flags: &PassFlags, scope: Scope) -> Result<Done<'t>> {
    let threads = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build().context("cannot start threads")?;
    threads.install(|| run_on_threads(input, flags, scope))
}

fn run_on_threads<'t>(input: &'t Input, flags: &PassFlags, scope: Scope) -> Result<Done<'t>> {
    let mut timings = Timings::default();
    let module = timings.measure("scan", || input.parse())?;
    let (pipeline, options) = (flags.passes.clone().unwrap_or_default(), flags.options());
    let targets = Targets::new(&module, flags.target.as_ref());
    let runner = Runner { input, module: &module, flags, scope, pipeline, options, targets };

    let indices = 0..module.function_count();
    let results: Vec<_> = match flags.bisect_limit {
        mut budget @ Some(_) => indices.map(|index| runner.run(index, &mut budget)).collect(),
        // Functions differ so much in size that threads should share them out one by one.
        None => indices.into_par_iter().with_max_len(1).map(|index| runner.run(index, &mut None)).collect(),
    };

    let (mut texts, mut loops, mut unknown_target) = (Vec::new(), Vec::new(), None);
    for result in results {
        let result = result?;
        failure::relay(result.printed.as_bytes());
        timings.merge(&result.timings);
        texts.push(result.text);
        loops.extend(result.loops);
        unknown_target = unknown_target.or(result.unknown_target);
    }
    if flags.time_passes {
        failure::say(timings);
    }
    let warnings = unknown_target.iter().map(describe_unknown_target).collect();
    Ok(Done { module, texts, loops, warnings })
}

fn describe_unknown_target(unknown: &UnknownTarget) -> String {
    match unknown {
        UnknownTarget::Triple(triple) if triple.is_empty() => {
            "the module has no target triple, so its code is left as it is; choose a machine with --target".into()
        }
        _ => format!("{unknown}; the code is left as it is"),
    }
}

/// The target of each function. Making one is slow, and most modules need only one.
struct Targets {
    distinct: Vec<Result<Target, UnknownTarget>>,
    of_function: Vec<usize>,
}

impl Targets {
    fn new(module: &Module<'_>, chosen: Option<&Target>) -> Self {
        if let Some(target) = chosen {
            return Self { distinct: vec![Ok(target.clone())], of_function: vec![0; module.function_count()] };
        }
        let (mut distinct, mut known) = (Vec::new(), FxHashMap::default());
        let of_function = (0..module.function_count()).map(|index| {
            *known.entry(module.machine(index)).or_insert_with_key(|machine: &Machine| {
                distinct.push(Target::for_machine(
                    &machine.triple,
                    machine.cpu.as_deref(),
                    machine.tune_cpu.as_deref(),
                    machine.features.as_deref(),
                    machine.prefer_vector_width,
                ));
                distinct.len() - 1
            })
        });
        Self { of_function: of_function.collect(), distinct }
    }
}

/// What is left of a function once it is dropped.
#[derive(Default)]
struct FunctionResult {
    text: Option<FunctionText>,
    loops: Vec<LoopReport>,
    printed: String,
    timings: Timings,
    unknown_target: Option<UnknownTarget>,
}

struct Runner<'a> {
    input: &'a Input,
    module: &'a Module<'a>,
    flags: &'a PassFlags,
    scope: Scope,
    pipeline: Pipeline,
    options: Options,
    targets: Targets,
}

impl Runner<'_> {
    fn run(&self, index: usize, budget: &mut Option<u64>) -> Result<FunctionResult> {
        let (module, name) = (self.module, self.module.function_name(index));
        let mut result = FunctionResult::default();
        let read = result.timings.measure("read", || module.read_function(index));
        let mut read = read.map_err(|error| self.input.locate(&error))?;
        let mut is_written = self.flags.reprint;

        if self.flags.selects(name) {
            if self.scope == Scope::DemandedLoops {
                disable_undemanded_loops(&mut read.function);
            }
            let target = self.targets.distinct[self.targets.of_function[index]].as_ref();
            let print = |function: &Function| module.write_function_as(&read.source, function);
            let mut watcher = Watcher { flags: self.flags, print: &print, result: &mut result, pass_start: None };
            let mut context = Context::new(target.ok(), &self.options);
            context.budget = *budget;
            context.observer = Some(&mut watcher);
            let outcome = self.pipeline.run(&mut read.function, &mut context);
            let outcome = outcome.with_context(|| format!("{}: a fault in vplan, in `{name}`", self.input.name))?;
            *budget = context.budget;

            is_written |= outcome.changed;
            result.unknown_target = target.err().filter(|_| watcher.pass_start.is_some()).cloned();
            result.loops = outcome.remarks.into_iter().map(|remark| LoopReport::new(module, name, remark)).collect();
        }
        result.text = is_written.then(|| result.timings.measure("write", || module.write_function(&read)));
        Ok(result)
    }
}

fn disable_undemanded_loops(function: &mut Function) {
    let cfg = Cfg::new(function);
    for &block in cfg.reverse_post_order() {
        if function.successors(block).iter().any(|&header| cfg.dominates(header, block))
            && let Some((branch, _)) = function.terminator(block)
        {
            function.loop_hints_mut(branch).vectorize.get_or_insert(false);
        }
    }
}

/// Times the passes over one function, and prints it after those that the user names.
struct Watcher<'a> {
    flags: &'a PassFlags,
    print: &'a dyn Fn(&Function) -> FunctionText,
    result: &'a mut FunctionResult,
    /// When the latest pass started, if any has.
    pass_start: Option<Instant>,
}

impl Observer for Watcher<'_> {
    fn before_pass(&mut self, _pass: &str) {
        self.pass_start = Some(Instant::now());
    }

    fn after_pass(&mut self, pass: &str, function: &Function) {
        self.result.timings.add(pass, self.pass_start.map(|start| start.elapsed()).unwrap_or_default());
        if self.flags.prints_after(pass) {
            self.result.printed += &format!("; after {pass}\n{}", (self.print)(function));
        }
    }
}

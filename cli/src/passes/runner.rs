//! Takes one function through the passes.

use std::time::Instant;

use anyhow::{Context as _, Result, bail};
use vplan::Plan;
use vplan_ir::analysis::Cfg;
use vplan_ir::target::UnknownTarget;
use vplan_ir::{Function, Location, Value};
use vplan_llvm::{CountLine, FunctionText, Module, ReadFunction, Targets};
use vplan_vectorize::{Candidate, Context, Counters, Observer, Options, Pipeline, Remark, Skip};

use super::fault::{self, Fault};
use super::{Study, Subject, Versions};
use crate::counts;
use crate::flags::{PassFlags, Scope};
use crate::input::Input;
use crate::remarks::{LoopReport, SeedReport, loop_places};
use crate::timing::Timings;

/// What is left of a function once it is dropped.
#[derive(Default)]
pub struct FunctionResult {
    pub text: Option<FunctionText>,
    pub count_lines: Vec<CountLine>,
    pub loops: Vec<LoopReport>,
    pub seeds: Vec<SeedReport>,
    pub skips: Vec<(String, Skip)>,
    pub printed: String,
    pub timings: Timings,
    pub unknown_target: Option<UnknownTarget>,
    /// With this, nothing that the passes did is kept.
    pub fault: Option<Fault>,
}

/// What all the functions of a module share.
pub struct Runner<'a> {
    input: &'a Input,
    module: &'a Module<'a>,
    flags: &'a PassFlags,
    scope: Scope,
    pipeline: Pipeline,
    options: Options,
    targets: Targets,
}

impl<'a> Runner<'a> {
    pub fn new(input: &'a Input, module: &'a Module<'a>, flags: &'a PassFlags, scope: Scope) -> Self {
        let pipeline = flags.pipeline(scope);
        let options = flags.options();
        Self { input, module, flags, scope, pipeline, options, targets: Targets::new(module, flags.target()) }
    }

    pub fn run(&self, index: usize, budget: &mut Option<u64>, study: &mut impl Study) -> Result<FunctionResult> {
        let module = self.module;
        let name = self.module.function_name(index);
        let mut result = FunctionResult::default();
        let read = result.timings.measure("read", || module.read_function(index));
        let mut read = read.map_err(|error| self.input.locate(&error))?;

        if self.flags.selects(name) {
            if self.options.explain_costs {
                module.name_after_variables(&mut read);
            }
            match fault::contain(name, || self.transform(index, &mut read, budget, study, &mut result)) {
                Ok(is_changed) => {
                    let versions = Versions::Llvm { module, index, after: &read.function };
                    study.conclude(&Subject { places: module, versions, is_changed, loops: &result.loops });
                }
                Err(fault) if self.options.verify_each => bail!("{}: {fault}", self.input.name),
                Err(fault) => return Ok(FunctionResult { fault: Some(fault), ..result }),
            }
        }
        if self.flags.reprint && result.text.is_none() {
            result.text = Some(result.timings.measure("write", || module.write_function(&read)));
        }
        Ok(result)
    }

    /// Runs the passes and says whether they changed the function. If this fails or panics, `budget` is as it was and
    /// `result` has no text and no remarks.
    fn transform(
        &self,
        index: usize,
        read: &mut ReadFunction,
        budget: &mut Option<u64>,
        study: &mut dyn Observer,
        result: &mut FunctionResult,
    ) -> Result<bool> {
        let module = self.module;
        let name = self.module.function_name(index);
        let target = self.targets.of(index);
        let assumed_target = self.targets.assumed(index);
        keep_to_scope(&mut read.function, self.scope);
        read.function.attrs.is_fallback = self.flags.is_fallback;
        // The passes may remove a loop, with the instructions that tell where it is.
        let mut places =
            if self.options.brief_refusals { Default::default() } else { loop_places(module, &read.function) };
        let mut counters = Counters::default();
        let counted_on = target.ok().filter(|_| self.flags.counts && module.can_count().is_ok());
        let print = |function: &Function| module.write_function_as(&read.source, function);
        let mut watcher =
            Watcher { flags: self.flags, print: &print, result, pass_start: None, needs_target: false, study };
        let mut context = Context::new(target.ok(), &self.options);
        context.budget = *budget;
        context.observer = Some(&mut watcher);
        context.counters = counted_on.map(|_| &mut counters);
        let outcome = self.pipeline.run(&mut read.function, &mut context)?;
        let budget_left = context.budget;
        result.unknown_target = target.err().filter(|_| watcher.needs_target).cloned();

        let report = |remark: Remark| {
            let place = places.remove(&remark.header);
            let mut report = LoopReport::new(module, name, remark);
            report.place = place.or(report.place);
            report.assumed_target = assumed_target;
            report
        };
        let loops: Vec<LoopReport> = outcome.remarks.into_iter().map(report).collect();
        let counted = counted_on.map(|target| counters.instrument(&mut read.function, target)).unwrap_or_default();
        let lines = loops.iter().zip(&counted).enumerate();
        let lines = lines.map(|(number, (report, counted))| counts::template(module, index, number, report, counted));
        let lines = lines.collect::<Result<Vec<_>>>()?;
        if !lines.is_empty() {
            vplan_ir::verify(&read.function).context("counting made invalid code")?;
        }
        if outcome.changed || !lines.is_empty() {
            #[cfg(debug_assertions)]
            {
                super::planted::plant(&mut read.function);
                vplan_ir::verify(&read.function)
                    .map_err(|error| anyhow::anyhow!("the passes made invalid code: {error}"))?;
            }
            result.text = Some(result.timings.measure("write", || module.write_function(read)));
        }
        let seeds = outcome.seeds.into_iter().filter(|_| !self.options.brief_refusals);
        result.seeds = seeds.map(|seed| SeedReport::new(module, name, seed, assumed_target)).collect();
        result.skips = outcome.skips.into_iter().map(|skip| (name.into(), skip)).collect();
        result.printed += &outcome.printed;
        result.count_lines = lines;
        (result.loops, *budget) = (loops, budget_left);
        Ok(outcome.changed)
    }
}

/// Tells the loops of a function what the compiler's flags rule out.
pub fn keep_to_scope(function: &mut Function, scope: Scope) {
    if !scope.all_loops {
        disable_undemanded_loops(function);
    }
    if !scope.promised_loops {
        forget_promises(function);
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

fn forget_promises(function: &mut Function) {
    let branches: Vec<Value> = function.blocks().filter_map(|block| Some(function.terminator(block)?.0)).collect();
    for branch in branches {
        if function.loop_hints(branch).is_some() {
            function.loop_hints_mut(branch).independent_accesses.clear();
        }
    }
}

/// Times the passes over one function, and prints it after those that the user names.
struct Watcher<'a> {
    flags: &'a PassFlags,
    print: &'a (dyn Fn(&Function) -> FunctionText + Sync),
    result: &'a mut FunctionResult,
    /// When the latest pass started, if any has.
    pass_start: Option<Instant>,
    /// Whether a pass has run that does nothing without a target.
    needs_target: bool,
    study: &'a mut dyn Observer,
}

impl Observer for Watcher<'_> {
    fn before_pass(&mut self, pass: &str) {
        self.needs_target |= ["loop-vectorize", "bottom-up-vec"].contains(&pass);
        self.pass_start = Some(Instant::now());
    }

    fn after_pass(&mut self, pass: &str, function: &Function) {
        self.result.timings.add(pass, self.pass_start.map(|start| start.elapsed()).unwrap_or_default());
        if self.flags.prints_after(pass) {
            self.result.printed += &format!("; after {pass}\n{}", (self.print)(function));
        }
    }

    fn watches_loops(&self) -> bool {
        self.study.watches_loops()
    }

    fn before_loop(&mut self, location: Option<Location>) {
        self.study.before_loop(location);
    }

    fn after_transform(&mut self, stage: &str, transform: &str, plan: &Plan) {
        self.study.after_transform(stage, transform, plan);
    }

    fn after_costing(&mut self, candidates: &[Candidate]) {
        self.study.after_costing(candidates);
    }
}

//! Runs trials of remedies, on the program as each needs it to be compiled.

use std::process::Command;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use vplan_llvm::Targets;

use super::facts::indices;
use super::program::Program;
use super::remedy::Remedy;
use super::specimen::{Specimen, Trial};
use crate::input::Input;
use crate::passes;
use crate::remarks::LoopReport;
use crate::toolchain::{self, Toolchain};

/// What LLVM makes of `restrict` ahead of the vectorizer: bounds, pointers and sums leave memory.
const HOISTING: &str = "-passes=function(loop-mssa(licm),gvn,loop(indvars),loop-simplify,lcssa)";

/// The remedies that only the compiler can apply.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Build {
    flags: Vec<&'static str>,
    is_restricted: bool,
}

/// Runs trials on one program. It is compiled at most once in each way.
pub struct Trials<'a> {
    program: Program<'a>,
    /// With nothing for a way that the compiler refuses.
    built: FxHashMap<Build, Option<Input>>,
}

impl<'a> Trials<'a> {
    pub fn new(program: Program<'a>) -> Self {
        Self { program, built: FxHashMap::default() }
    }

    /// How the loop of each trial fares; nothing if it cannot be tried, or is gone.
    pub fn run(&mut self, trials: &[Trial<'_>]) -> Vec<Option<LoopReport>> {
        let program = self.program;
        let mut results = vec![None; trials.len()];
        for (build, own) in trials.iter().zip(&mut results).into_group_map_by(|(trial, _)| build_for(program, trial)) {
            let is_rebuilt = build != Build::default();
            let Some(module) = self.input(&build).and_then(|input| input.parse().ok()) else { continue };
            let targets = Targets::new(&module, program.flags.target());
            let indices = indices(&module);
            let specimen = Specimen { program, module: &module, targets: &targets, is_rebuilt };
            own.into_par_iter().for_each(|(trial, result)| {
                let symbol = trial.report.function.as_str();
                let Some(&index) = indices.get(symbol) else { return };
                // A fault in code that the user does not have only means that this is no advice.
                *result = passes::contain(symbol, || specimen.run(index, trial)).ok();
            });
        }
        results
    }

    fn input(&mut self, build: &Build) -> Option<&Input> {
        if *build == Build::default() {
            return Some(&self.program.ir.input);
        }
        if !self.built.contains_key(build) {
            let input = match build.is_restricted {
                true => self.input(&Build { is_restricted: false, ..build.clone() }).and_then(|it| restricted(it).ok()),
                false => self.program.source.and_then(|source| source.recompile(&build.flags).ok()),
            };
            self.built.insert(build.clone(), input);
        }
        self.built[build].as_ref()
    }
}

fn build_for(program: Program<'_>, trial: &Trial<'_>) -> Build {
    Build {
        flags: trial.remedies.iter().filter_map(|remedy| remedy.compiler_flag()).collect(),
        // IR reaches the vectorizer as it is.
        is_restricted: trial.remedies.contains(&Remedy::Restrict) && !program.ir.language.is_ir(),
    }
}

/// The module as it would be if all pointer parameters were `restrict`.
fn restricted(input: &Input) -> Result<Input> {
    let scratch = toolchain::scratch_folder()?;
    let path = scratch.path().join("restricted.ll");
    std::fs::write(&path, input.parse()?.with_noalias_arguments())?;
    let mut opt = Command::new(Toolchain::find(&["clang", "opt"])?.program("opt"));
    let hoisted = toolchain::success_of(opt.args([HOISTING, "-S"]).arg(path), "hoist loads")?;
    Ok(Input::compiled_from(&input.name, hoisted.stdout))
}

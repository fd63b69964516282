//! Applies remedies to a copy of one loop, and vectorizes it.

use anyhow::{Context as _, Result};
use itertools::Itertools;
use vplan_ir::analysis::{Cfg, LoopId, Loops};
use vplan_ir::target::Target;
use vplan_ir::{Flags, Function, Goal, InstKind, Scalar, Value};
use vplan_llvm::{Module, Targets, touches_shared_memory};
use vplan_vectorize::Context;

use super::program::Program;
use super::remedy::Remedy;
use crate::flags::Scope;
use crate::passes;
use crate::remarks::{LoopReport, loop_places};

pub struct Trial<'a> {
    /// The loop as it fared without them.
    pub report: &'a LoopReport,
    pub remedies: Vec<Remedy>,
}

/// The operations of a loop that a remedy changes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// A pragma does not reach those that were inlined into the loop.
    OwnCode,
    InlinedToo,
}

/// A module that trials run on.
pub struct Specimen<'a> {
    pub program: Program<'a>,
    pub module: &'a Module<'a>,
    pub targets: &'a Targets,
    /// Whether its blocks are others than those that the reports name.
    pub is_rebuilt: bool,
}

impl Specimen<'_> {
    /// How the loop of a trial fares, in the module's function with this index.
    pub fn run(&self, index: usize, trial: &Trial<'_>) -> Result<LoopReport> {
        let has = |remedy: Remedy| trial.remedies.contains(&remedy);
        let mut function = self.module.read_function(index)?.function;
        let loops = Loops::new(&function, &Cfg::new(&function));
        let id = self.find(&function, &loops, trial.report).context("the loop is gone")?;
        // Only this loop takes time, and none around it can take its place.
        for &other in loops.ids().iter().filter(|&&other| !loops.contains(id, loops[other].header)) {
            for branch in back_branches(&function, &loops, other) {
                function.loop_hints_mut(branch).vectorize = Some(false);
            }
        }
        for &remedy in &trial.remedies {
            self.apply(remedy, &mut function, &loops, id);
        }
        let usual = self.program.ir.scope;
        let scope = Scope { all_loops: usual.all_loops || has(Remedy::AllLoops), straight_line: false, ..usual };
        passes::keep_to_scope(&mut function, scope);

        let mut options = self.program.flags.options();
        options.read_whole_pages |= has(Remedy::ReadWholePages);
        let machine = self.module.machine(index);
        let features = machine.features.as_deref();
        let target = match has(Remedy::Avx2) {
            true => {
                Target::for_machine(&machine.triple, Some("x86-64-v3"), None, features, machine.prefer_vector_width)?
            }
            false => self.targets.of(index).map_err(Clone::clone)?.clone(),
        };
        let pipeline = self.program.flags.pipeline(scope);
        let outcome = pipeline.run(&mut function, &mut Context::new(Some(&target), &options))?;
        let remark = outcome.remarks.into_iter().find(|remark| remark.header == loops[id].header);
        Ok(LoopReport::new(self.module, &trial.report.function, remark.context("the loop has no remark")?))
    }

    fn find(&self, function: &Function, loops: &Loops, report: &LoopReport) -> Option<LoopId> {
        if !self.is_rebuilt {
            return loops.ids().iter().copied().find(|&id| loops[id].header == report.header);
        }
        // Unswitching, and a macro with several loops, give one place to many. They keep their order.
        let is_copy = |other: &&LoopReport| other.function == report.function && other.place == report.place;
        let before = self.program.all_loops.iter().filter(is_copy).collect_vec();
        let places = loop_places(self.module, function);
        let after = loops.ids().iter().filter(|&&id| places.get(&loops[id].header) == report.place.as_ref());
        let after = after.copied().collect_vec();
        let position = before.iter().position(|other| other.header == report.header)?;
        after.get(position).copied().filter(|_| after.len() == before.len() || before.len() == 1)
    }

    fn apply(&self, remedy: Remedy, function: &mut Function, loops: &Loops, id: LoopId) {
        let body = loops[id].blocks.iter().flat_map(|&block| function.insts(block)).copied().collect_vec();
        let is_access = |value: &Value| {
            function.inst(*value).is_some_and(|inst| matches!(inst.kind, InstKind::Load(_) | InstKind::Store(_)))
        };
        match remedy {
            Remedy::Speed => function.attrs.goal = Goal::Speed,
            Remedy::Restrict if !self.is_rebuilt => {
                for argument in function.arguments().to_vec() {
                    let is_pointer = function.ty(argument).element() == Scalar::Ptr;
                    function.value_attrs_mut(argument).no_alias |= is_pointer;
                }
            }
            Remedy::Independent => {
                // The reader believes the pragma for no others.
                let shared = body.into_iter().filter(|&access| touches_shared_memory(function, access)).collect_vec();
                for branch in back_branches(function, loops, id) {
                    let hints = function.loop_hints_mut(branch);
                    hints.independent_accesses.clone_from(&shared);
                    hints.vectorize = Some(true);
                }
            }
            Remedy::OwnSlices => {
                let accesses = body.into_iter().filter(is_access).collect_vec();
                for branch in back_branches(function, loops, id) {
                    function.loop_hints_mut(branch).independent_accesses.clone_from(&accesses);
                }
            }
            Remedy::Insist => {
                for branch in back_branches(function, loops, id) {
                    function.loop_hints_mut(branch).vectorize = Some(true);
                }
            }
            Remedy::Reassociate => self.loosen(function, &body, Flags::REASSOC, Reach::OwnCode),
            Remedy::PartialSums => self.loosen(function, &body, Flags::REASSOC, Reach::InlinedToo),
            Remedy::FastMath => self.loosen(function, &body, Flags::FAST, Reach::InlinedToo),
            // These are in the module, the scope, the options or the target.
            Remedy::Restrict
            | Remedy::NoErrno
            | Remedy::VectorLibrary
            | Remedy::AllLoops
            | Remedy::ReadWholePages
            | Remedy::Avx2 => {}
        }
    }

    /// Gives flags to the float operations of a loop.
    fn loosen(&self, function: &mut Function, body: &[Value], flags: Flags, reach: Reach) {
        let caller = |value: Value| self.module.inlined_at(function.inst(value)?.location?);
        let own_caller = body.iter().rev().find(|&&it| function.loop_hints(it).is_some()).and_then(|&it| caller(it));
        let is_reached = |value: Value| {
            reach == Reach::InlinedToo || self.program.ir.language.is_ir() || caller(value) == own_caller
        };
        let is_float_operation = |value: Value| {
            let Some(inst) = function.inst(value).filter(|inst| matches!(inst.kind, InstKind::Op(_))) else {
                return false;
            };
            inst.operands.last().is_some_and(|&last| function.ty(last).element().is_float())
        };
        let operations = body.iter().copied().filter(|&value| is_float_operation(value) && is_reached(value));
        for value in operations.collect_vec() {
            function.inst_mut(value).into_iter().for_each(|inst| inst.flags |= flags);
        }
    }
}

/// The branches that hold the hints of a loop.
fn back_branches(function: &Function, loops: &Loops, id: LoopId) -> Vec<Value> {
    loops[id].latches.iter().filter_map(|&latch| Some(function.terminator(latch)?.0)).collect()
}

//! Patches, which are sets of instructions, and the passes over them.

use std::sync::Arc;

use vplan_ir::target::Cycles;
use vplan_ir::{Function, Inst, Type, Value};

/// A set of instructions, anywhere in a function. Most often it is the vector code that has just replaced some scalar
/// code, which can still be brought back.
#[derive(Debug)]
pub struct Patch<'a> {
    function: &'a Function,
    instructions: &'a [Value],
    costs: (Cycles, Cycles),
    is_undone: bool,
    printed: &'a mut String,
}

impl<'a> Patch<'a> {
    pub(crate) fn new(
        function: &'a Function,
        insts: &'a [Value],
        costs: (Cycles, Cycles),
        out: &'a mut String,
    ) -> Self {
        Self { function, instructions: insts, costs, is_undone: false, printed: out }
    }

    /// Its instructions, each with its value. There are none once it is undone.
    pub fn instructions(&self) -> impl Iterator<Item = (Value, &'a Inst)> + use<'a> {
        let function = self.function;
        let values = if self.is_undone { &[] } else { self.instructions };
        values.iter().filter_map(move |&value| Some((value, function.inst(value)?)))
    }

    /// The type of one of its instructions, or of an operand of one.
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    /// The time that the code which it replaced is expected to take. A patch that replaced nothing stands for itself.
    pub fn cost_before(&self) -> Cycles {
        self.costs.0
    }

    /// The time that its instructions are expected to take.
    pub fn cost_after(&self) -> Cycles {
        self.costs.1
    }

    /// Has the code that it replaced restored exactly.
    pub fn undo(&mut self) {
        self.is_undone = true;
    }

    /// Whether a pass has undone it.
    pub fn is_undone(&self) -> bool {
        self.is_undone
    }

    /// Adds a line to [`Outcome::printed`](crate::Outcome::printed).
    pub fn print(&mut self, line: &str) {
        self.printed.extend([line, "\n"]);
    }
}

/// A pass over one [`Patch`] at a time.
pub trait PatchPass: Send + Sync {
    /// Looks at a patch, and perhaps undoes it.
    fn run(&self, patch: &mut Patch<'_>);
}

impl<F: Fn(&mut Patch<'_>) + Send + Sync> PatchPass for F {
    fn run(&self, patch: &mut Patch<'_>) {
        self(patch);
    }
}

/// Patch passes, in the order that they run.
#[derive(Clone, Default)]
pub(crate) struct PatchPipeline(pub(crate) Vec<Arc<dyn PatchPass>>);

impl PatchPipeline {
    /// Runs each pass on a patch.
    pub(crate) fn run(&self, patch: &mut Patch<'_>) {
        self.0.iter().for_each(|pass| pass.run(patch));
    }
}

pub(crate) fn keep_if_cheaper(patch: &mut Patch<'_>) {
    if patch.cost_after() >= patch.cost_before() {
        patch.undo();
    }
}

pub(crate) fn print_instruction_count(patch: &mut Patch<'_>) {
    patch.print(&format!("InstructionCount: {}", patch.instructions().count()));
}

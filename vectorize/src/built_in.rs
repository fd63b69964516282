//! The passes that vplan comes with, and the pipeline that runs unless another is asked for.

use vplan_ir::Function;
use vplan_ir::target::Target;

use crate::normalize::Normalize;
use crate::options::Options;
use crate::patch::{self, Patch};
use crate::pipeline::{Context, Outcome, PassError, Pipeline, PipelineError, Registry};
use crate::{loops, reductions, straight, structure};

/// Vectorizes the loops and the straight-line code of a function that [verifies](vplan_ir::verify), by cost alone.
pub fn vectorize(function: &mut Function, target: &Target) -> Result<Outcome, PassError> {
    Pipeline::default().run(function, &mut Context::new(Some(target), &Options::default()))
}

impl Pipeline {
    /// Loops first, then straight-line code.
    pub const DEFAULT: &str = "loop-vectorize,bottom-up-vec";

    /// Reads a pipeline of built-in passes; see [`Registry::parse`].
    pub fn parse(text: &str) -> Result<Self, PipelineError> {
        Registry::default().parse(text)
    }
}

impl Default for Pipeline {
    fn default() -> Self {
        Self::parse(Self::DEFAULT).expect("the default names built-in passes")
    }
}

impl Default for Registry {
    fn default() -> Self {
        let mut this = Self::empty();
        this.add_function_pass(loops::NAME, "Vectorizes loops", |arguments| arguments.options([]).map(|[]| loops::run));
        this.add_function_pass(
            straight::NAME,
            "Vectorizes straight-line code, and hands each patch to <strict-flags;PATCH PASSES>",
            straight::BottomUp::new,
        );
        this.add_function_pass(
            "regions-from-metadata",
            "Hands each set of instructions that metadata marks to <PATCH PASSES>",
            |arguments| arguments.patch_passes().map(straight::MarkedPatches),
        );
        this.add_function_pass(
            "expand-reductions",
            "Spells out the reductions that the target lacks, or <all>",
            |arguments| arguments.options(["all"]).map(|[all]| reductions::Expand { all }),
        );
        this.add_function_pass(
            "normalize",
            "Renames and reorders for diffing; takes <preserve-order;no-rename-all;no-fold-all;no-reorder-operands>",
            Normalize::new,
        );
        this.add_function_pass(
            structure::NAME,
            "Structures control flow, and records that with <markers>",
            |arguments| arguments.options(["markers"]).map(|[markers]| structure::Structurize { markers }),
        );
        let plain: [(_, _, fn(&mut Patch<'_>)); _] = [
            ("keep-if-cheaper", "Restores the scalar code unless the patch costs less", patch::keep_if_cheaper),
            ("print-instruction-count", "Prints how many instructions the patch has", patch::print_instruction_count),
            ("null", "Does nothing", |_| {}),
        ];
        for (name, summary, pass) in plain {
            this.add_patch_pass(name, summary, move |arguments| arguments.options([]).map(|[]| pass));
        }
        this
    }
}

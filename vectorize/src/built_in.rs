//! The passes that vplan comes with, and the pipeline that runs unless another is asked for.

use vplan::Form;
use vplan::transform::Passes;
use vplan_ir::Function;
use vplan_ir::target::Target;

use crate::normalize::Normalize;
use crate::options::Options;
use crate::patch::{self, Patch};
use crate::pipeline::{Context, FunctionPass, Outcome, PassError, Pipeline, PipelineError, Registry, TableEdits};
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
        this.add_function_pass(
            loops::NAME,
            "Vectorizes loops; takes <PLAN PASSES,before<ROW;PLAN PASSES>,after<ROW;PLAN PASSES>,skip<ROWS>>",
            |arguments| TableEdits::read(arguments).map(LoopVectorize),
        );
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
        for (name, form, summary) in PLAN_PASSES {
            let pass = Passes::default().get(name, form).expect("it is a row of the table").clone();
            this.add_plan_pass(name, summary, move |arguments| arguments.options([]).map(|[]| pass.clone()));
        }
        this
    }
}

/// The rows of the table that can run again, each with the last form that it can do so in.
const PLAN_PASSES: [(&str, Form, &str); 8] = [
    ("simplify", Form::Sized, "Rewrites single recipes into simpler ones"),
    ("share", Form::Sized, "Lets recipes that compute the same share one result"),
    ("remove-dead", Form::Sized, "Removes the recipes that nothing needs"),
    ("hoist", Form::Widened, "Moves what is the same in every round to before the loop"),
    ("fold-inductions", Form::Widened, "Makes a truncated or scaled counter an induction of its own"),
    ("clamp-conversions", Form::Widened, "Makes a saturating conversion of floats a clamp and a plain one"),
    ("divide", Form::Sized, "Widens the integer divisions that might trap"),
    ("narrow", Form::Sized, "Does integer arithmetic in the fewest bits"),
];

/// The loop vectorizer, with the changes that its arguments make to the options' table of plan passes.
struct LoopVectorize(TableEdits);

impl FunctionPass for LoopVectorize {
    fn run(&self, function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
        let plan_passes = self.0.applied_to(context.options.plan_passes.clone());
        let plan_passes = plan_passes.map_err(|obstacle| PassError::new(loops::NAME, obstacle))?;
        loops::run(function, context, &Options { plan_passes, ..context.options.clone() })
    }
}

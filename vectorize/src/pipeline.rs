//! A list of passes, read from text and run over one function at a time.

use vplan_ir::{Function, verify};

use crate::{Observer, Options, Remark, loops};

/// What passes are given besides the function.
#[non_exhaustive]
pub struct Context<'a> {
    /// The machine that the function is for. With none, passes that need one leave the code alone and say so.
    pub target: Option<&'a vplan_ir::target::Target>,
    /// The user's choices.
    pub options: &'a Options,
    /// How many more loops may be vectorized, if there is a limit. Passes count it down.
    pub budget: Option<u64>,
    /// Who watches.
    pub observer: Option<&'a mut dyn Observer>,
}

impl<'a> Context<'a> {
    /// A context with no budget and no observer.
    pub fn new(target: Option<&'a vplan_ir::target::Target>, options: &'a Options) -> Self {
        Self { target, options, budget: None, observer: None }
    }
}

/// What a pipeline did to a function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether the function changed.
    pub changed: bool,
    /// One remark for each loop, in the order of their headers.
    pub remarks: Vec<Remark>,
}

/// A pass made something that its verifier rejects. This is a fault in vplan; the function must not be used.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{pass} made invalid code: {cause}")]
#[non_exhaustive]
pub struct PassError {
    /// The name of the pass.
    pub pass: &'static str,
    /// What the verifier said.
    pub cause: String,
}

/// The text of a pipeline is wrong.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PipelineError {
    /// No pass has this name.
    #[error("no pass is named `{name}`; the passes are: {}", Pipeline::PASS_NAMES.join(", "))]
    UnknownPass {
        /// The name as it was written.
        name: String,
    },
}

#[derive(Clone, Copy, Debug)]
enum Pass {
    LoopVectorize,
}

/// Passes, in the order that they run.
#[derive(Clone, Debug)]
pub struct Pipeline {
    passes: Vec<Pass>,
}

impl Default for Pipeline {
    fn default() -> Self {
        Self { passes: vec![Pass::LoopVectorize] }
    }
}

impl Pipeline {
    /// The name of every pass.
    pub const PASS_NAMES: &[&str] = &[loops::NAME];

    /// Reads pass names separated by commas. The empty text runs nothing.
    pub fn parse(text: &str) -> Result<Self, PipelineError> {
        let names = text.split(',').map(str::trim).filter(|_| !text.trim().is_empty());
        let passes = names.map(|name| match name {
            loops::NAME => Ok(Pass::LoopVectorize),
            _ => Err(PipelineError::UnknownPass { name: name.into() }),
        });
        Ok(Self { passes: passes.collect::<Result<_, _>>()? })
    }

    /// Runs the passes over a function that [verifies](vplan_ir::verify).
    pub fn run(&self, function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
        let mut outcome = Outcome::default();
        for pass in &self.passes {
            let (name, run) = match pass {
                Pass::LoopVectorize => (loops::NAME, loops::run),
            };
            context.observer.iter_mut().for_each(|observer| observer.before_pass(name));
            let Outcome { changed, remarks } = run(function, context)?;
            if changed {
                // This is cheap beside the pass, and keeps a fault of ours from reaching the host.
                verify(function).map_err(|error| PassError { pass: name, cause: error.to_string() })?;
            }
            outcome.changed |= changed;
            outcome.remarks.extend(remarks);
            context.observer.iter_mut().for_each(|observer| observer.after_pass(name, function));
        }
        Ok(outcome)
    }
}

//! A list of passes, run over one function at a time.

mod plan_passes;
mod registry;
mod text;

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use vplan_ir::target::Target;
use vplan_ir::{Block, Function, verify};

pub(crate) use plan_passes::TableEdits;
pub use registry::{PassInfo, Registry};
pub use text::{Arguments, PipelineError};

use crate::{Counters, Observer, Options, Remark, Seed, Skip};

/// What passes are given besides the function.
#[non_exhaustive]
pub struct Context<'a> {
    /// The machine that the function is for. With none, passes that need one leave the code alone.
    pub target: Option<&'a Target>,
    /// The user's choices.
    pub options: &'a Options,
    /// How many more loops and seeds may be vectorized, if there is a limit. Passes count it down.
    pub budget: Option<u64>,
    /// Who watches.
    pub observer: Option<&'a mut dyn Observer>,
    /// Where the counters of the function go, if it is to count its loops.
    pub counters: Option<&'a mut Counters>,
    /// Whether the straight-line vectorizer is still to run, in the way that a rehearsal foretells.
    pub(crate) straight_line_follows: bool,
    /// Whether the loop vectorizer has just chosen widths in the function.
    pub(crate) has_planned_loops: bool,
    /// The blocks that schedules have added. Their scalar code computes indices and remainders, so it has no seeds worth trying.
    pub(crate) scheduled_blocks: FxHashSet<Block>,
}

impl<'a> Context<'a> {
    /// A context with no budget and no observer.
    pub fn new(target: Option<&'a Target>, options: &'a Options) -> Self {
        Self {
            target,
            options,
            budget: None,
            observer: None,
            counters: None,
            straight_line_follows: false,
            has_planned_loops: false,
            scheduled_blocks: FxHashSet::default(),
        }
    }
}

/// What a pass or a pipeline did to a function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether the function changed.
    pub changed: bool,
    /// One remark for each loop, in the order of their headers.
    pub remarks: Vec<Remark>,
    /// One remark for each seed of straight-line code that was tried.
    pub seeds: Vec<Seed>,
    /// The passes that could not work on the function.
    pub skips: Vec<Skip>,
    /// Lines that passes have printed for the user.
    pub printed: String,
}

/// A pass made something that its verifier rejects. This is a fault in the pass; the function must not be used.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{pass} made invalid code: {cause}")]
#[non_exhaustive]
pub struct PassError {
    /// The name of the pass.
    pub pass: &'static str,
    /// What the verifier said.
    pub cause: String,
}

impl PassError {
    /// The error of the pass with this name.
    pub fn new(pass: &'static str, cause: impl fmt::Display) -> Self {
        Self { pass, cause: cause.to_string() }
    }
}

/// A pass over one function at a time. Several threads may run it at once.
pub trait FunctionPass: Send + Sync {
    /// Takes a function that [verifies](vplan_ir::verify), and leaves one that does.
    fn run(&self, function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError>;
}

impl<F: Fn(&mut Function, &mut Context<'_>) -> Result<Outcome, PassError> + Send + Sync> FunctionPass for F {
    fn run(&self, function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
        self(function, context)
    }
}

/// Function passes, in the order that they run. The default is [`Self::DEFAULT`].
#[derive(Clone)]
pub struct Pipeline {
    passes: Vec<Named<dyn FunctionPass>>,
}

/// A pass as the text of a pipeline names it.
struct Named<P: ?Sized> {
    name: &'static str,
    has_arguments: bool,
    pass: Arc<P>,
}

impl<P: ?Sized> Clone for Named<P> {
    fn clone(&self) -> Self {
        Self { pass: Arc::clone(&self.pass), ..*self }
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.passes.iter().map(|pass| pass.name)).finish()
    }
}

impl Pipeline {
    /// Runs the passes over a function that [verifies](vplan_ir::verify).
    pub fn run(&self, function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
        let mut outcome = Outcome::default();
        context.has_planned_loops = false;
        context.scheduled_blocks.clear();
        for (position, Named { name, pass, .. }) in self.passes.iter().enumerate() {
            let mut later = self.passes[position + 1..].iter();
            context.straight_line_follows = later.any(|pass| pass.name == crate::seed::PASS && !pass.has_arguments);
            context.observer.iter_mut().for_each(|observer| observer.before_pass(name));
            let Outcome { changed, remarks, seeds, skips, printed } = pass.run(function, context)?;
            if changed {
                // This is cheap beside the pass, and keeps a fault from reaching the host.
                verify(function).map_err(|error| PassError::new(name, error))?;
            }
            outcome.changed |= changed;
            outcome.remarks.extend(remarks);
            outcome.seeds.extend(seeds);
            outcome.skips.extend(skips);
            outcome.printed += &printed;
            context.observer.iter_mut().for_each(|observer| observer.after_pass(name, function));
        }
        Ok(outcome)
    }
}

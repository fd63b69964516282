//! The passes that a pipeline's text can name.

use std::sync::Arc;

use vplan::transform::{Pass, Passes};

use super::{Arguments, FunctionPass, Pipeline, PipelineError, TableEdits};
use crate::patch::PatchPass;

type Maker<P> = Box<dyn Fn(&Arguments<'_>) -> Result<Arc<P>, PipelineError> + Send + Sync>;

/// A pass as a [`Registry`] lists it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PassInfo {
    /// Its name in a pipeline.
    pub name: &'static str,
    /// What it does and takes, in one line.
    pub summary: &'static str,
}

pub(super) struct Entry<P: ?Sized> {
    pub info: PassInfo,
    pub make: Maker<P>,
}

/// Passes by name. The default has those that are built in.
///
/// ```
/// use vplan_vectorize::{Patch, Registry};
///
/// let mut registry = Registry::default();
/// registry.add_patch_pass("at-most", "Undoes patches of more than <N> instructions", |arguments| {
///     let most: usize = arguments.text().and_then(|text| text.parse().ok()).ok_or(arguments.error("expected a number"))?;
///     Ok(move |patch: &mut Patch<'_>| {
///         if patch.instructions().count() > most {
///             patch.undo();
///         }
///     })
/// });
/// assert!(registry.parse("loop-vectorize,bottom-up-vec<at-most<20>,keep-if-cheaper>").is_ok());
/// assert_eq!(registry.parse("bottom-up-vec<at-most<x>>").unwrap_err().span, 22..23);
/// ```
pub struct Registry {
    pub(super) function_passes: Vec<Entry<dyn FunctionPass>>,
    pub(super) patch_passes: Vec<Entry<dyn PatchPass>>,
    pub(super) plan_passes: Vec<Entry<Pass>>,
}

impl Registry {
    pub(crate) fn empty() -> Self {
        Self { function_passes: Vec::new(), patch_passes: Vec::new(), plan_passes: Vec::new() }
    }

    /// Adds a function pass, or replaces the one of that name. `make` is called each time that a pipeline names it.
    pub fn add_function_pass<P: FunctionPass + 'static>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        make: impl Fn(&Arguments<'_>) -> Result<P, PipelineError> + Send + Sync + 'static,
    ) {
        self.function_passes.retain(|entry| entry.info.name != name);
        let make: Maker<dyn FunctionPass> = Box::new(move |arguments| Ok(Arc::new(make(arguments)?)));
        self.function_passes.push(Entry { info: PassInfo { name, summary }, make });
    }

    /// The same for a patch pass.
    pub fn add_patch_pass<P: PatchPass + 'static>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        make: impl Fn(&Arguments<'_>) -> Result<P, PipelineError> + Send + Sync + 'static,
    ) {
        self.patch_passes.retain(|entry| entry.info.name != name);
        let make: Maker<dyn PatchPass> = Box::new(move |arguments| Ok(Arc::new(make(arguments)?)));
        self.patch_passes.push(Entry { info: PassInfo { name, summary }, make });
    }

    /// The same for a plan pass, which `loop-vectorize<...>` can then name. Give the [`Pass`] the same name, since dumps
    /// and errors go by that. `before`, `after` and `skip` are words of the text, and name no pass.
    ///
    /// ```
    /// use vplan::transform::{Pass, share};
    /// use vplan_vectorize::Registry;
    ///
    /// let mut registry = Registry::default();
    /// registry.add_plan_pass("cse", "Shares common subexpressions", |arguments| {
    ///     arguments.options([])?;
    ///     Ok(Pass::on_stage("cse", |plan, _| share(plan)))
    /// });
    /// assert!(registry.parse("loop-vectorize<cse,after<divide;cse>,simplify,skip<interleave>>").is_ok());
    /// // There, a plan has no width yet.
    /// assert_eq!(registry.parse("loop-vectorize<after<widen;cse>>").unwrap_err().span, 27..30);
    /// ```
    pub fn add_plan_pass(
        &mut self,
        name: &'static str,
        summary: &'static str,
        make: impl Fn(&Arguments<'_>) -> Result<Pass, PipelineError> + Send + Sync + 'static,
    ) {
        self.plan_passes.retain(|entry| entry.info.name != name);
        let make: Maker<Pass> = Box::new(move |arguments| make(arguments).map(Arc::new));
        self.plan_passes.push(Entry { info: PassInfo { name, summary }, make });
    }

    /// The plan passes, in the order that they were added.
    pub fn plan_passes(&self) -> impl Iterator<Item = PassInfo> {
        self.plan_passes.iter().map(|entry| entry.info)
    }

    /// Reads what `loop-vectorize` takes in its brackets, and gives vplan's table with those changes. It is for
    /// [`Options::plan_passes`](crate::Options::plan_passes), where a host runs no pipeline of its own.
    pub fn parse_plan_passes(&self, text: &str) -> Result<Passes, PipelineError> {
        let arguments = Arguments::whole(self, text)?;
        let edits = TableEdits::read(&arguments)?;
        edits.applied_to(Passes::default()).map_err(|obstacle| arguments.error(obstacle.to_string()))
    }

    /// The function passes, in the order that they were added.
    pub fn function_passes(&self) -> impl Iterator<Item = PassInfo> {
        self.function_passes.iter().map(|entry| entry.info)
    }

    /// The patch passes, in the order that they were added.
    pub fn patch_passes(&self) -> impl Iterator<Item = PassInfo> {
        self.patch_passes.iter().map(|entry| entry.info)
    }

    /// Reads function passes separated by commas. A name may be followed by arguments in angle brackets: any text
    /// whose angle brackets balance, which the pass reads itself. The empty text runs nothing.
    pub fn parse(&self, text: &str) -> Result<Pipeline, PipelineError> {
        Arguments::whole(self, text)?.function_passes()
    }
}

//! The passes that a pipeline's text can name.

use std::sync::Arc;

use super::{Arguments, FunctionPass, Pipeline, PipelineError};
use crate::patch::{self, MarkedPatches, Patch, PatchPass};
use crate::{Normalize, loops, reductions, straight, structure};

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
}

impl Default for Registry {
    fn default() -> Self {
        let mut this = Self { function_passes: Vec::new(), patch_passes: Vec::new() };
        this.add_function_pass(loops::NAME, "Vectorizes loops", |arguments| arguments.options([]).map(|[]| loops::run));
        this.add_function_pass(
            straight::NAME,
            "Vectorizes straight-line code, and hands each patch to <strict-flags;PATCH PASSES>",
            straight::BottomUp::new,
        );
        this.add_function_pass(
            "regions-from-metadata",
            "Hands each set of instructions that metadata marks to <PATCH PASSES>",
            |arguments| arguments.patch_passes().map(MarkedPatches),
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

impl Registry {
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

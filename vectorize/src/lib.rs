//! The vplan loop vectorizer, for compilers to embed.
//!
//! Build a [`vplan_ir::Function`], choose a [`vplan_ir::target::Target`], and run a [`Pipeline`] over the function.

mod options;
mod pipeline;
mod remark;

pub use options::{Options, Tail};
pub use pipeline::{Context, Observer, Outcome, PassError, Pipeline, PipelineError};
pub use remark::{Blocker, Decision, Reason, Remark};

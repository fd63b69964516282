//! The vplan loop vectorizer, for compilers to embed.
//!
//! Build a [`vplan_ir::Function`], choose a [`vplan_ir::target::Target`], and run a [`Pipeline`] over the function.

mod loops;
mod observer;
mod options;
mod pipeline;
mod remark;

pub use {vplan, vplan_ir};

pub use observer::{Candidate, Observer};
pub use options::{Options, Tail};
pub use pipeline::{Context, Outcome, PassError, Pipeline, PipelineError};
pub use remark::{Blocker, Decision, Reason, Remark};

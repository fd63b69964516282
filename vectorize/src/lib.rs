//! The vplan vectorizers, for compilers to embed.
//!
//! Build a [`vplan_ir::Function`], choose a [`vplan_ir::target::Target`], and call [`vectorize`]. A
//! [`Pipeline`] gives the choice of passes and options, and [`FunctionLoops`] opens each step of the loop vectorizer.

mod built_in;
mod count;
mod counting;
mod exit_counter;
mod loops;
mod normalize;
mod observer;
mod options;
mod patch;
mod pipeline;
mod profile;
mod reductions;
mod registers;
mod remark;
mod seed;
mod sequence;
mod straight;
mod structure;
mod wording;

pub use {vplan, vplan_ir};

pub use built_in::vectorize;
pub use counting::{CheckKind, CountedCheck, CountedLoop, CountedStage, Counter, Counters, Fallback, IterationCost};
pub use loops::{Chain, FunctionLoops, JoinError, LoopPlans};
pub use normalize::Normalize;
pub use observer::{Candidate, Observer};
pub use options::{Options, Tail};
pub use patch::{Patch, PatchPass};
pub use pipeline::{Arguments, Context, FunctionPass, Outcome, PassError, PassInfo, Pipeline, PipelineError, Registry};
pub use remark::{Blocker, Decision, Reason, Remark, Reshaping, Schedule, Skip};
pub use seed::{Bundle, PackReason, Reuse, Seed, SeedKind, Verdict};
pub use structure::{Construct, ConstructKind, Structure, Unstructurable, structurize};

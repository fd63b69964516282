//! Tests a pass on generated plans and functions, with [`proptest`].
//!
//! A strategy gives a *case*: a plan or a function, with inputs on which it is well defined. The case's `check` runs
//! your pass on a copy, interprets both versions, and fails unless the new one *refines* the old. It may then differ
//! only where the old one has poison, or in the payload of a NaN. A case that fails is shrunk.
//!
//! ```
//! use vplan::Plan;
//! use vplan::recipes::Recipe;
//! use vplan_testing::proptest::proptest;
//! use vplan_testing::{config, plans};
//!
//! /// `a + b` becomes `b + a`.
//! fn commute(plan: &mut Plan) {
//!     for id in plan.recipes_in(None) {
//!         plan.edit(id, |recipe| match recipe {
//!             Recipe::Widen { op, operands, .. } if op.is_commutative() => operands.swap(0, 1),
//!             _ => {}
//!         });
//!     }
//! }
//!
//! proptest!(config(), |(case in plans())| {
//!     case.check(commute)?;
//! });
//! ```
//!
//! | To test | Take | Call |
//! |---|---|---|
//! | A transform of plans | [`plans`] | [`PlanCase::check`] |
//! | A transform of functions | [`loops`], [`nests`], [`blocks`] | [`FunctionCase::check`] |
//! | A pipeline, options, a target, or a row in the table of plan passes | The same | [`FunctionCase::check_pipeline`] |
//! | Plans or functions that you have made | Your own inputs | [`check_plan_refines`], [`check_function_refines`], [`check_clone_equals`] |
//!
//! Each check gives a [`Failure`], which `?` hands to proptest and `unwrap` prints.

mod calls;
mod choices;
mod cloning;
mod exceptions;
mod failure;
mod function_refinement;
mod loops;
mod plan_refinement;
mod plans;
mod shrink;
mod strategy;
mod transforms;

pub use proptest;

pub use cloning::check_clone_equals;
pub use failure::Failure;
pub use function_refinement::check_function_refines;
pub use loops::{Argument, Buffer, FunctionCase, Input};
pub use plan_refinement::check_plan_refines;
pub use plans::{PlanCase, State};
pub use strategy::{blocks, config, loops, nests, plans};

/// What vplan's own fuzzers need besides.
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::calls::inlined;
    pub use crate::choices::{CASE_BYTES, Choices, random_case, random_stream};
    pub use crate::cloning::{Reference, check_clone, clone_failure, runs_alike, shares_ids};
    pub use crate::exceptions::is_integer_code;
    pub use crate::failure::{caught, kind_of};
    pub use crate::function_refinement::{check_valid, refines};
    pub use crate::loops::{aim_at, choose_target, without_facts};
    pub use crate::shrink::{SHRINK_TRIES, shrink};
    pub use crate::transforms::Recorder;
}

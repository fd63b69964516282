//! Vectorization plans: a control-flow graph of recipes that can be cloned, transformed, costed and printed.
//!
//! A [`Plan`] is self-contained. It reaches the scalar function only through its live-ins and through the phis that
//! its [`Leave`](vplan_recipes::Recipe::Leave) recipes name.

mod accumulator;
mod builder;
mod clone;
pub mod cost;
pub mod dump;
mod fold;
mod form;
pub mod interpret;
pub mod isomorphism;
mod plan;
mod queries;
mod ranges;
mod stage;
pub mod transform;
mod traverse;
mod verify;
mod width;

pub use builder::{Builder, Place};
pub use clone::{Copied, SideExit};
pub use form::{Coverage, Form};
pub use plan::{BlockId, Chance, Def, LoopShape, Plan, RecipeId, Region, RegionKind, Symbol};
pub use stage::Stage;
pub use verify::{Fault, VerifyError};
pub use vplan_recipes as recipes;
pub use width::WidthError;

//! Vectorization plans: a control-flow graph of recipes that can be cloned, transformed, costed and printed.
//!
//! A [`Plan`] is self-contained. It reaches the scalar function only through its live-ins and through the phis that
//! its [`Leave`](vplan_recipes::Recipe::Leave) recipes name.
//!
//! The [guide] takes a loop through every step. This plan has no loop: it squares the number of each lane, and adds up the squares.
//!
//! ```
//! use vplan::interpret::Interpreter;
//! use vplan::recipes::{Opcode, Recipe, ValueType, Width};
//! use vplan::Plan;
//! use vplan_ir::interpret::Memory;
//! use vplan_ir::{BinaryOp, ReduceOp, Scalar};
//!
//! let mut plan = Plan::new("squares");
//! let mut at = plan.at_end(plan.preheader());
//! let index = at.count(1);
//! let lanes = ValueType::varying(Scalar::I32, Width { vf: 4, uf: 1 });
//! let numbers = at.define(lanes, |result| Recipe::WidenCanonicalIv { index, result });
//! let squares = at.op(BinaryOp::Mul, &[numbers, numbers]);
//! let sum = at.across_lanes(Opcode::ReductionResult(ReduceOp::Add), &[squares]);
//! at.push(Recipe::Leave { to: None, phis: Vec::new(), values: [sum][..].into() });
//! plan.verify()?;
//!
//! // A clone owes its source nothing.
//! let clone = plan.duplicate();
//! drop(plan);
//! let outcome = Interpreter::new(&clone).run(&mut Memory::default())?;
//! assert_eq!(outcome.values, [[Some(1 + 4 + 9 + 16)]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod accumulator;
mod builder;
mod clone;
pub mod cost;
pub mod dump;
mod fold;
mod form;
pub mod guide;
pub mod interpret;
pub mod isomorphism;
mod plan;
mod queries;
mod ranges;
mod scalable;
mod stage;
pub mod transform;
mod traverse;
mod verify;
mod width;

pub use builder::{Builder, Place};
pub use clone::{Copied, SideExit};
pub use form::{Coverage, Form};
pub use plan::{BlockId, Chance, Def, LoopShape, Plan, RecipeId, Region, RegionKind, Symbol};
pub use scalable::NoScalableForm;
pub use stage::Stage;
pub use verify::{Fault, VerifyError};
pub use vplan_recipes as recipes;
pub use width::WidthError;

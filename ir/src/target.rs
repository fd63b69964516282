//! Machines, described as data: their registers, what they can do, and what that costs.

mod price;

pub use price::{Cycles, Price, Unit, Work};

/// A machine to vectorize for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {}

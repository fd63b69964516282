//! The loop vectorizer. Each folder uses only those below it in this table.
//!
//! | Folder | Holds |
//! |---|---|
//! | [`driver`] | The loops of a function, their remarks, and the public steps |
//! | [`search`] | The alternatives for a loop, and the cycles that each is expected to take |
//! | [`skeleton`] | Joining stages with their checks, and installing them in the function |
//! | [`stages`] | The template plan, and its clones for each width |
//! | [`dependence`] | Which accesses may run a round at a time, and the checks that they need |
//! | [`import`] | From the scalar loop to a plan |
//! | [`reshape`] | Steps that restructure a loop first |
//! | [`fast_path`] | Simpler copies of a loop, which hold under guesses |
//! | [`scalar`] | The scalar loop, and the assumptions about it |
//! | [`tuning`] | The guesses that scores rest on |

mod dependence;
mod driver;
mod fast_path;
mod import;
mod reshape;
mod scalar;
mod search;
mod skeleton;
mod stages;
mod tuning;

pub(crate) use driver::run;
pub use driver::{FunctionLoops, LoopPlans};
pub use skeleton::{Chain, JoinError};

pub(crate) const NAME: &str = "loop-vectorize";

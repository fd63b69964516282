//! The search for the fastest way to run a loop.
//!
//! [`nest`] compares lanes from a loop with lanes from the loops inside it. For one loop, [`alternatives`] compares its
//! versions and reshapings. For one version, [`widths`] compares the sequences of stages. All go by [`run_time`].

mod alternatives;
mod guess;
mod limits;
mod nest;
mod request;
mod run_time;
mod sequences;
mod strides;
mod widths;
mod within;

pub(super) use alternatives::{Alternative, Planned};
pub(super) use nest::Search;
pub use request::Request;
pub(super) use run_time::Setting;
pub(super) use within::Within;

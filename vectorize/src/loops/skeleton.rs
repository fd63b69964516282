//! The skeleton: the checks, guards and resume values around the stages of a loop, and its place in the function.

mod chain;
mod edges;
mod fast_paths;
mod fit;
mod install;
mod join;
mod lead;
mod probing;
mod prologue;
mod short_runs;
mod traffic;
mod twin;
mod versions;
mod waiting;

pub use chain::Chain;
pub(super) use fast_paths::install_fast_paths;
pub use fit::JoinError;
pub(super) use fit::fit;
pub(super) use install::install;
pub(super) use join::join;
pub(super) use versions::behind_version_test;

//! Facts that are worked out from a function. Each describes the function as it was when it was made.

mod cfg;

pub use cfg::Cfg;

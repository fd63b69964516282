//! The scalar loop: its blocks, exits, trip count and accesses, and what a vector form of it must assume.
//!
//! [`analyze`] makes a [`ScalarLoop`]. Nothing changes one afterwards: a later step makes a new one of it, and an analysis
//! returns the [`Assumptions`] that its answer rests on.

mod accesses;
mod analyses;
mod analyze;
mod assumptions;
mod bounds_checks;
mod cursor;
mod evolution;
pub(super) mod exits;
pub(super) mod instructions;
mod nest;
mod pages;
mod premises;
mod read_ahead;
mod scalar_loop;
mod shared;
mod span;
mod tables;
mod trailing;
mod travel;
mod window;

pub(super) use accesses::with_accesses;
pub(super) use analyses::{Analyses, OpenReaders};
pub(super) use analyze::analyze;
pub(super) use assumptions::{Assumption, Assumptions, Check, Refuted};
pub(super) use evolution::Evolution;
pub(super) use nest::MAX_DEPTH as MAX_NEST_DEPTH;
pub(super) use premises::{Cell, Premises};
pub(super) use scalar_loop::{BitTest, Fork, Forked, InnerLoop, MemoryAccess, ScalarLoop, Split, Way};
pub(super) use span::umin;
pub(super) use travel::Travel;
pub(super) use window::{Near, Window};

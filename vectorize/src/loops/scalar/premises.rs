//! What the analyses have to know about a loop that is a [fast path](crate::loops::fast_path), and not the source's own.

use rustc_hash::FxHashSet;
use vplan_ir::{Access, Location, Scalar, Value};

#[derive(Default)]
pub struct Premises {
    /// The places that it no longer loads from. No store but their own may touch them.
    pub cells: Vec<Cell>,
    /// The loads that the source loop runs in every iteration up to its count, whichever way it goes in between.
    pub certain_loads: FxHashSet<Value>,
    /// Its copies of the branches that leave the source loop. Those loads are certain only if it counts all of these.
    pub source_exits: FxHashSet<Value>,
    /// The branches that its guards keep from leaving in its first iteration.
    pub guarded_exits: FxHashSet<Value>,
    /// Whether the exit at its latch leads to that of the source loop. Otherwise the source loop runs the last iteration.
    pub may_finish: bool,
    /// Whether it is entered again after the source loop has taken over for a while.
    pub is_reentered: bool,
    /// Whether it has unrolled an inner loop, which is worth its size only if that makes all strides constants.
    pub is_unrolled: bool,
    /// Whether its guards take only the runs with one count or period, and leave the others to the next path.
    pub is_for_some_runs: bool,
    /// The instructions before it, with those of its guards.
    pub entry_size: usize,
    /// The share of the source loop's runs that it is guessed to be right for.
    pub likelihood: f64,
    /// That of the source loop.
    pub profile: Option<crate::profile::LoopProfile>,
}

/// One load of a place whose address is invariant.
pub struct Cell {
    pub address: Value,
    pub element: Scalar,
    pub access: Access,
    pub location: Option<Location>,
    /// The stores to it, whose values have been handed to its loads.
    pub stores: Vec<Value>,
}

//! Lets a host watch passes run and plans take shape.

use std::sync::Arc;

use vplan::Plan;
use vplan::dump::Listing;
use vplan_ir::{Function, Location};

use crate::options::Tail;
use crate::sequence::Sequence;

/// Watches a pipeline run, to time it or to show what it does.
pub trait Observer: Send {
    /// A pass is about to run.
    fn before_pass(&mut self, _pass: &str) {}

    /// A pass has run.
    fn after_pass(&mut self, _pass: &str, _function: &Function) {}

    /// Whether it wants [`before_loop`](Self::before_loop), [`after_transform`](Self::after_transform) and
    /// [`after_costing`](Self::after_costing). The loop vectorizer then makes the same choices, but takes about twice as
    /// long, since it costs every candidate and makes the chosen stages again.
    fn watches_loops(&self) -> bool {
        true
    }

    /// The loop vectorizer turns to a loop. It does so once for each remark, in the order of the remarks.
    fn before_loop(&mut self, _location: Option<Location>) {}

    /// A transform has run on a plan that goes into the result. `stage` names that plan: `loop` for the one that all
    /// stages are cloned from, then one name for each chosen stage, such as `main 8x4`, then `chain`, and
    /// last `versions` if several chains are joined. More names may come.
    fn after_transform(&mut self, _stage: &str, _transform: &str, _plan: &Plan) {}

    /// These ways to run the loop were compared. The first is the scalar loop. The chosen one may not have the lowest score,
    /// since the search passes over those that it guesses to be worse.
    fn after_costing(&mut self, _candidates: &[Candidate]) {}
}

/// One way to run a loop, with what it is expected to cost.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// The lanes of the main loop; 1 for the scalar loop.
    pub vf: u32,
    /// The vectors in flight in the main loop.
    pub uf: u32,
    /// Whether the main loop has scalable vectors, of `vscale` times its VF.
    pub is_scalable: bool,
    /// The lanes of each vector stage after the main loop.
    pub epilogue_vfs: Vec<u32>,
    /// For each of those, whether it is scalable.
    pub scalable_epilogues: Vec<bool>,
    /// What runs the last iterations.
    pub tail: Tail,
    /// The cycles that the main loop takes for one iteration of the source loop.
    pub cycles_per_iteration: f64,
    /// What candidates are compared by: the time of whole runs over likely trip counts, with checks and tails, as a
    /// share of the scalar loop's, plus a charge for code size.
    pub score: f64,
    /// Whether it was taken.
    pub is_chosen: bool,
    /// The main loop and each vector stage after it, or the scalar loop, with the cost of each recipe. Candidates share
    /// the stages that they have in common. Empty without [`explain_costs`](crate::Options::explain_costs).
    pub stages: Vec<Arc<Listing>>,
    /// `None` for the scalar loop.
    pub(crate) sequence: Option<Sequence>,
}

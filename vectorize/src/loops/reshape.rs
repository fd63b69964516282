//! Steps that restructure a loop before it is imported, because its vector form is better that way.
//!
//! Each step makes a new [`ScalarLoop`] of one, so any may follow any other that [`offered`] allows.

mod fork_accesses;
mod skew;
mod split_point;
mod split_range;

use super::scalar::ScalarLoop;
use crate::remark::Reshaping;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Splits the range where a test of the counter changes. If one split point has many iterations on both its sides,
    /// the loop stands for those on this one.
    SplitRange(Side),
    /// Makes an access to one of several places a masked access to each.
    ForkAccesses,
    /// Lets the lanes join and leave a triangular inner loop one by one, so that they stay in one row.
    Skew,
}

pub use split_range::Side;

impl Step {
    /// `None` if it finds nothing to do, or needs an assumption that cannot hold.
    pub fn apply(self, scalar: ScalarLoop<'_>) -> Option<ScalarLoop<'_>> {
        match self {
            Self::SplitRange(side) => split_range::apply(scalar, side),
            Self::ForkAccesses => fork_accesses::apply(scalar),
            Self::Skew => skew::apply(scalar),
        }
    }

    /// What a remark calls it.
    pub fn reshaping(self) -> Reshaping {
        match self {
            Self::SplitRange(_) => Reshaping::SplitRange,
            Self::ForkAccesses => Reshaping::ForkedAccess,
            Self::Skew => Reshaping::Triangle,
        }
    }
}

/// The steps that would change a loop. Following them always comes to an end, since none is offered twice.
pub fn offered(scalar: &ScalarLoop<'_>) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    if scalar.is_nest() {
        steps.extend(skew::applies(scalar).then_some(Step::Skew));
        return steps;
    }
    // Spans for pages and exits rest on which accesses run in every iteration, which these steps change.
    let has_other_spans = scalar.assumptions.has_spans() && scalar.split.is_none();
    if has_other_spans || !scalar.forks.is_empty() {
        return steps;
    }
    if scalar.split.is_none() && split_range::applies(scalar) {
        steps.push(Step::SplitRange(Side::Before));
    }
    steps.extend(fork_accesses::applies(scalar).then_some(Step::ForkAccesses));
    steps
}

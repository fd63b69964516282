//! Plan-to-plan transforms. Each keeps what the plan computes, and each file opens with an example.

// From a scalar stage to one that can run at any width.
mod carried;
mod clamp_conversions;
mod fold_inductions;
mod hoist_exits;
mod mask_inner_loops;
mod merge_accesses;
mod predicate;
mod quiet_nans;
mod schedule;
mod serialize;
mod sink_stores;
mod stagger;
mod widen;
// From that to a stage of one width, for one target.
mod bypass_masks;
mod distribute;
mod divide;
mod form_exit;
mod form_replicators;
mod forward_stores;
mod interchange;
mod interleave;
mod mask_tail;
mod narrow;
mod reduce_in_loop;
mod reroll;
mod resize_reductions;
mod scalarize;
mod skip_updates;
mod solve_linear;
mod sum_groups;
// Clean-up, for any plan.
mod hoist;
mod remove_dead;
mod share;
mod simplify;

pub use hoist::hoist;
pub use remove_dead::remove_dead;
pub use share::share;
pub use simplify::simplify;

/// The steps of vplan's own vectorizer. They expect its order, and are no part of the stable API.
#[doc(hidden)]
pub mod internal {
    pub use super::bypass_masks::bypass_masks;
    pub use super::carried::{Carried, Uncarried, widen_carried};
    pub use super::clamp_conversions::clamp_conversions;
    pub use super::distribute::{Distributed, distribute};
    pub use super::divide::divide;
    pub use super::fold_inductions::fold_inductions;
    pub use super::form_exit::form_exit;
    pub use super::form_replicators::form_replicators;
    pub use super::forward_stores::forward_stores;
    pub use super::hoist_exits::hoist_exits;
    pub use super::interchange::interchange;
    pub use super::interleave::interleave;
    pub use super::mask_inner_loops::mask_inner_loops;
    pub use super::mask_tail::{mask_nothing, mask_repeats, mask_tail};
    pub use super::merge_accesses::merge_accesses;
    pub use super::narrow::narrow;
    pub use super::predicate::predicate;
    pub use super::quiet_nans::quiet_nans;
    pub use super::reduce_in_loop::reduce_in_loop;
    pub use super::reroll::reroll;
    pub use super::resize_reductions::resize_reductions;
    pub use super::scalarize::scalarize;
    pub use super::schedule::{Edge, cycles, reorder};
    pub use super::serialize::serialize;
    pub use super::sink_stores::sink_stores;
    pub use super::skip_updates::skip_updates;
    pub use super::solve_linear::solve_linear;
    pub use super::stagger::{Stretch, stagger};
    pub use super::sum_groups::sum_groups;
    pub use super::widen::widen;
}

//! Plan-to-plan transforms. Each keeps what the plan computes, and each file opens with an example.
//!
//! Most take a [`Stage`](crate::Stage), and expect the order that `docs/plans.md` gives.

// From a scalar stage to one that can run at any width.
mod carried;
mod fold_inductions;
mod merge_accesses;
mod predicate;
mod sink_stores;
mod widen;
// From that to a stage of one width, for one target.
mod bypass_masks;
mod divide;
mod form_replicators;
mod forward_stores;
mod group_sums;
mod interleave;
mod mask_tail;
mod narrow;
mod reduce_in_loop;
mod resize_reductions;
mod scalarize;
// Clean-up, for any plan.
mod hoist;
mod remove_dead;
mod share;
mod simplify;

pub use bypass_masks::bypass_masks;
pub use carried::{Uncarried, widen_carried};
pub use divide::divide;
pub use fold_inductions::fold_inductions;
pub use form_replicators::form_replicators;
pub use forward_stores::forward_stores;
pub use group_sums::sum_groups;
pub use hoist::hoist;
pub use interleave::interleave;
pub use mask_tail::{mask_repeats, mask_tail};
pub use merge_accesses::merge_accesses;
pub use narrow::narrow;
pub use predicate::predicate;
pub use reduce_in_loop::reduce_in_loop;
pub use remove_dead::remove_dead;
pub use resize_reductions::resize_reductions;
pub use scalarize::scalarize;
pub use share::share;
pub use simplify::simplify;
pub use sink_stores::sink_stores;
pub use widen::widen;

//! Plan-to-plan transforms. Each keeps what the plan computes, and each file opens with an example.
//!
//! [`Passes`] is the table of those that every loop goes through, from a scalar plan to a stage that can be lowered. A host
//! adds its own as a [`Pass`].
//!
//! Each of vplan's transforms is a row of that table, which [`Passes::get`] finds by name. Those that can run again on
//! what they have made are also functions here, for a host's pass to call. Each needs a plan that
//! [verifies](crate::Plan::verify), and says what else.

// From a scalar stage to one that can run at any width.
mod carried;
mod clamp_conversions;
mod fold_inductions;
mod hoist_exits;
mod look_up;
mod mask_inner_loops;
mod merge_accesses;
mod predicate;
mod quiet_nans;
mod reorder;
mod serialize;
mod sink_stores;
mod stagger;
mod unroll_rows;
mod widen;
// From that to a stage of one width, for one target.
mod bypass_masks;
mod divide;
mod form_exit;
mod form_replicators;
mod forward_stores;
mod hoist_periodic;
mod interleave;
mod mask_tail;
mod narrow;
mod pack_bits;
mod reduce_in_loop;
mod reroll;
mod reroll_sums;
mod resize_reductions;
mod scalarize;
mod share_elements;
mod skip_updates;
mod solve_linear;
mod sum_groups;
mod vary_length;
// Their order.
mod table;
// Clean-up, for any plan.
mod hoist;
mod remove_dead;
mod share;
mod simplify;

pub use carried::{Carried, Uncarried};
pub use clamp_conversions::clamp_conversions;
pub use divide::divide;
pub use fold_inductions::fold_inductions;
pub use hoist::hoist;
pub use narrow::narrow;
pub use remove_dead::remove_dead;
pub use reorder::{Edge, cycles, reorder};
pub use serialize::serialize;
pub use share::share;
pub use simplify::simplify;
pub use table::{Breach, Context, Obstacle, Pass, Passes, StageShape};
// This restructures a nest for vplan's own driver, and is no part of the stable API.
#[doc(hidden)]
pub use stagger::{Stretch, stagger};

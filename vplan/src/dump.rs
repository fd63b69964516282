//! Plans as text, as DOT and as drawings, with what each transform changed.
//!
//! A [`Plan`](crate::Plan) displays as text. For the rest, take a [`Snapshot`] of it, or a series of them through a
//! [`History`]. A [`Listing`] shows a stage with the cost of each recipe.
//!
//! ```
//! use vplan::Plan;
//! use vplan::dump::History;
//! use vplan_ir::{BinaryOp, Scalar};
//!
//! let (mut plan, mut history) = (Plan::new("example"), History::default());
//! history.record(&plan);
//! let first = plan.symbol(vplan::Symbol::First, Scalar::I64);
//! plan.at_end(plan.preheader()).op(BinaryOp::Add, &[first, first]);
//!
//! let snapshot = history.record(&plan);
//! assert_eq!(snapshot.changes().added, 1);
//! assert!(snapshot.to_string().ends_with("+   %0: i64 = add $first, $first\n"));
//! assert!(snapshot.dot("after adding").starts_with("digraph"));
//! ```

mod dot;
mod history;
mod labels;
mod layout;
mod listing;
mod normal;
mod snapshot;
mod svg;
mod text;

pub use history::History;
pub use listing::{Listing, Row};
pub use normal::normal_form;
pub use snapshot::{Changes, Snapshot};
pub use text::Printer;

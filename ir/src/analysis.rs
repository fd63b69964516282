//! Facts that are worked out from a function. Each describes the function as it was when it was made.

mod alias;
mod bounds;
mod cfg;
mod expr;
mod guards;
mod loop_form;
mod loops;
mod ranges;
mod scev;
mod transfer;
mod trip_count;

pub use alias::{Aliasing, Footprint};
pub use bounds::Bounds;
pub use cfg::Cfg;
pub use expr::{Atom, Condition, Expr, Term};
pub use loop_form::{form_loops, lacks_form};
pub use loops::{Loop, LoopId, Loops};
pub use ranges::Ranges;
pub use scev::{Affine, NoWrap, Scev};
pub use trip_count::ExitCount;

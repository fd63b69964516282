//! Facts that are worked out from a function. Each describes the function as it was when it was made.

mod alias;
mod bounds;
mod cfg;
mod expr;
mod frequencies;
mod guards;
mod loop_form;
mod loops;
mod ranges;
mod scev;
mod transfer;
mod trip_count;

pub use alias::Footprint;
pub use bounds::Bounds;
pub use cfg::Cfg;
pub use expr::{Atom, Expr, Term};
pub use loops::{Loop, LoopId, Loops};
pub use scev::Affine;
// What only vplan's own vectorizer needs is no part of the stable API.
#[doc(hidden)]
pub use {
    alias::Aliasing, alias::Escapes, expr::Condition, frequencies::Frequencies, loop_form::form_loops,
    loop_form::lacks_form, ranges::Ranges, scev::NoWrap, scev::Scev, trip_count::ExitCount,
};

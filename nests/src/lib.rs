//! Schedules whole loop nests, for the crate `vplan-vectorize`. It makes scalar loops of scalar loops, and says which of them
//! are to give the lanes.
//!
//! It has no API of its own: `vplan_vectorize::vectorize` calls it, and reports the schedule in its remarks.
//!
//! | Module | Its job |
//! |---|---|
//! | `affine`, `term`, `tree` | Bounds and subscripts; arrays and what is computed from their cells; loops and statements |
//! | `early` | Loads the sizes and pointers that a nest reloads, in front of it |
//! | `import`, `checks` | From the IR to a tree, and what that assumes |
//! | `restore` | Undoes what an optimizer has done to the nest |
//! | `dependence`, `constraints` | Whether two accesses meet, in iterations of some order |
//! | `steps` | From one tree to another that gives the same results |
//! | `cost`, `search`, `schedule` | The cycles of a tree; the steps that are tried; the sizes at which the best one pays |
//! | `emit`, `describe` | From a tree to the IR, and to words |

mod affine;
mod checks;
mod constraints;
mod cost;
mod dependence;
mod describe;
mod early;
mod emit;
mod import;
mod restore;
mod schedule;
mod search;
mod steps;
mod term;
mod tree;

// Only vplan's own vectorizer needs these, so they are no part of the stable API.
#[doc(hidden)]
pub use {
    describe::Description,
    early::EarlyLoads,
    emit::{Emitted, Slots},
    import::Source,
    schedule::{Knowledge, Schedule},
};

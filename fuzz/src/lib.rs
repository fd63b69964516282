//! Generators and properties that test vplan.
//!
//! A case is a string of bytes. A property takes one, so proptest, libFuzzer and this package's binary can all run it.

mod choices;
mod differential;
mod evolution;
pub mod loops;
mod native;
mod property;
mod tally;

pub use choices::{CASE_BYTES, random_case, shrink};
pub use differential::{Failure, Verdict, check_loops, compare, vectorize};
pub use evolution::{Compared, check_counter_analyses, check_loop_analyses};
pub use native::{check_native, compare_native, llvm_text};
pub use property::{Sweep, assert_holds, caught, smallest_failure, sweep};
pub use tally::Tally;

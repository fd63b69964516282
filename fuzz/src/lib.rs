//! Generators and properties that test vplan.
//!
//! A case is a string of bytes. A property takes one, so proptest, libFuzzer and this package's binary can all run it.

mod choices;
mod differential;
pub mod loops;
mod native;
mod tally;

pub use choices::{CASE_BYTES, random_case, shrink};
pub use differential::{Failure, Verdict, check_loops, compare, vectorize};
pub use native::{check_native, compare_native, llvm_text};
pub use tally::Tally;

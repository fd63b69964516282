//! Generators and properties that test vplan.
//!
//! A case is a string of bytes. A property takes one, so proptest, libFuzzer and this package's binary can all run it.

mod blocks;
mod calls;
mod census;
mod choices;
mod cloning;
mod cranelift;
mod differential;
mod evolution;
mod exceptions;
mod faults;
pub mod flow;
pub mod loops;
mod lowered;
mod native;
pub mod plans;
mod property;
mod tally;
mod text;
mod transforms;
mod widths;

pub use blocks::{Verdicts, check_blocks};
pub use census::Census;
pub use choices::{CASE_BYTES, random_case, shrink};
pub use cloning::check_clones;
pub use cranelift::check_cranelift;
pub use differential::{Failure, Vectorized, Verdict, check_loops, check_nests, compare, native_targets, vectorize};
pub use evolution::{Compared, check_counter_analyses, check_loop_analyses};
pub use faults::{faulty_sources, plant_faults};
pub use lowered::check_lowering;
pub use native::{check_native, compare_native, llvm_text};
pub use property::{Sweep, assert_holds, caught, smallest_failure, sweep};
pub use tally::Tally;
pub use text::{check_reader, check_text};
pub use transforms::check_transforms;
pub use widths::{Resized, check_widths};

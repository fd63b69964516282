//! Properties that test vplan, most of them on the generators of `vplan-testing`.
//!
//! A case is a string of bytes. A property takes one, so proptest, libFuzzer and this package's binary can all run it.

mod blocks;
mod census;
mod clones;
mod cranelift;
mod differential;
mod each_transform;
mod evolution;
mod faults;
pub mod flow;
mod lowered;
mod native;
mod property;
mod tally;
mod text;
mod widths;

pub use blocks::{Verdicts, check_blocks};
pub use census::Census;
pub use clones::check_clones;
pub use cranelift::check_cranelift;
pub use differential::{Vectorized, Verdict, check_loops, check_nests, compare, native_targets, vectorize};
pub use each_transform::check_transforms;
pub use evolution::{Compared, check_counter_analyses, check_loop_analyses};
pub use faults::{faulty_sources, plant_faults};
pub use lowered::check_lowering;
pub use native::{check_native, compare_native, llvm_text};
pub use property::{Sweep, assert_holds, smallest_failure, sweep};
pub use tally::Tally;
pub use text::{check_reader, check_text};
pub use widths::{Resized, check_widths};

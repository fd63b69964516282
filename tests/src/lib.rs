//! What the file tests, the end-to-end tests and the benchmark share. It needs x86-64 Linux.
//!
//! A [`KernelFile`] is compiled by LLVM's `-O3` pipeline with a vectorizer of one's choice in the place of LLVM's.
//! A [`Runner`] checks such builds against the unoptimized one, and times them or gives an [`Estimate`]. [`verify`]
//! compiles and checks for a list of [`Choice`]s. `docs/benchmark.md` describes the method.

/// The code on this page is compiled and run with the tests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Embedding;

/// So is the code on this one.
#[cfg(doctest)]
#[doc = include_str!("../../docs/testing-your-pass.md")]
struct TestingYourPass;

/// And on this one.
#[cfg(doctest)]
#[doc = include_str!("../../docs/extending.md")]
struct Extending;

/// And on this one.
#[cfg(doctest)]
#[doc = include_str!("../../docs/legalization.md")]
struct Legalization;

mod architecture;
mod case;
mod choice;
mod compile;
mod estimate;
mod kernel;
mod machine;
mod mca;
mod qemu;
mod runner;
pub mod tools;
mod trace;
mod verify;
pub mod worker;

pub use architecture::Architecture;
pub use choice::{Choice, Remark};
pub use compile::{Build, Floats, KernelFile};
pub use estimate::{Estimate, ProfileLine};
pub use kernel::{Kernel, kernel_sources};
pub use runner::{Fault, Runner};
pub use verify::{Findings, verify};

/// `None` if there are no ratios.
pub fn geometric_mean(ratios: impl Iterator<Item = f64>) -> Option<f64> {
    let logarithms: Vec<f64> = ratios.map(f64::ln).collect();
    (!logarithms.is_empty()).then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}

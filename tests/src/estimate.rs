//! What a call of a kernel costs on a machine that can only be emulated: its instructions, and their cycles in a model.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::mca::Model;
use crate::qemu::ROUNDING_PRIMER;
use crate::tools::{llvm, run};
use crate::trace::Trace;

/// The cost of one call of one build. For a `short` kernel, it is the mean over its trip counts.
#[derive(Debug, Serialize, Deserialize)]
pub struct Estimate {
    /// The trip count, or the side of the matrices.
    pub n: usize,
    /// The instructions that ran, with those of the C library.
    pub instructions: f64,
    /// Those of the C library alone.
    pub in_library: f64,
    /// llvm-mca's cycles for all of them.
    pub cycles: f64,
    /// Each instruction that ran, in the order of addresses.
    pub profile: Vec<ProfileLine>,
}

/// An instruction, and how often it ran.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProfileLine {
    /// Its function and its offset there, or `None` in the C library.
    pub place: Option<String>,
    /// Its assembly.
    pub text: String,
    /// The times that it ran in a call.
    pub count: f64,
}

impl Estimate {
    /// From a trace of some `calls` of the function `kernel` in `library`.
    pub(crate) fn new(
        trace: &Trace,
        model: &Model,
        library: &Path,
        kernel: &str,
        n: usize,
        calls: usize,
    ) -> Result<Self> {
        let texts = model.disassemble(&trace.instructions)?;
        // These are there for qemu's sake, and in no real build.
        let is_real = texts.iter().map(|text| text != "nop" && text != ROUNDING_PRIMER).collect_vec();
        let executed = || trace.executed().filter(|&index| is_real[index]);
        let mut counts = vec![0; texts.len()];
        executed().for_each(|index| counts[index] += 1);
        let total: usize = counts.iter().sum();
        let cycles = model.cycles(executed().map(|index| &*texts[index]), total)?;

        let entry = trace.instructions.first().context("qemu's log shows no call")?.address;
        let functions = loaded_functions(library, kernel, entry)?;
        let place = |address: u64| {
            let function = functions.iter().find(|function| function.addresses.contains(&address))?;
            Some(format!("{}+{}", function.name, address - function.addresses.start))
        };
        let mut lines = BTreeMap::new();
        for (index, text) in texts.into_iter().enumerate().filter(|&(index, _)| is_real[index]) {
            let address = trace.instructions[index].address;
            let line = lines.entry(address).or_insert_with(|| ProfileLine { place: place(address), text, count: 0.0 });
            line.count += counts[index] as f64 / calls as f64;
        }
        let profile = lines.into_values().collect_vec();
        let in_library = profile.iter().filter(|line| line.place.is_none()).map(|line| line.count).sum();
        Ok(Self { n, instructions: total as f64 / calls as f64, in_library, cycles: cycles / calls as f64, profile })
    }
}

struct Function {
    name: String,
    addresses: Range<u64>,
}

/// The functions of a library that was loaded so that `kernel` starts at `entry`.
fn loaded_functions(library: &Path, kernel: &str, entry: u64) -> Result<Vec<Function>> {
    let symbols = run(llvm("llvm-nm").args(["--defined-only", "--format=posix", "--radix=d"]).arg(library))?;
    let parse = |line: &str| {
        let (name, _kind, start, size) = line.split(' ').collect_tuple()?;
        let start: u64 = start.parse().ok()?;
        Some(Function { name: name.into(), addresses: start..start + size.parse::<u64>().ok()? })
    };
    let mut functions = symbols.lines().filter_map(parse).collect_vec();
    let own = functions.iter().find(|function| function.name == kernel).context("the kernel has no symbol")?;
    let base = entry - own.addresses.start;
    for Function { addresses, .. } in &mut functions {
        *addresses = base + addresses.start..base + addresses.end;
    }
    Ok(functions)
}

//! LLVM's pipeline, cut in two where its loop vectorizer stands.
//!
//! ```text
//! whole    a,function(b,loop-vectorize<...>,c,slp-vectorizer,e),d
//! first    a,function(b,loop-simplify,lcssa)
//! second   function(c,e),d
//! ```

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result};

use super::success_of;
use crate::flags::Scope;

/// LLVM's straight-line vectorizer, as it stands in a pipeline.
const SLP: &str = ",slp-vectorizer,";

/// The two halves of a pipeline, and the `opt` that runs them.
pub struct Optimizer {
    opt: PathBuf,
    options: Vec<String>,
    discards_names: bool,
    cut: Cut,
}

impl Optimizer {
    /// Cuts a pipeline that LLVM printed.
    pub fn new(opt: &Path, pipeline: &str) -> Result<Self> {
        // Printing loses the option that coroutines get at every level of optimization.
        let pipeline = pipeline.trim().replace(",coro-split,", ",coro-split<reuse-storage>,");
        let pipeline = pipeline.replace(",coro-split)", ",coro-split<reuse-storage>)");
        let cut = Cut::new(&pipeline).context("LLVM's pipeline has no loop vectorizer whose place vplan could take")?;
        Ok(Self { opt: opt.into(), options: Vec::new(), discards_names: false, cut })
    }

    /// LLVM's standard pipeline at a level such as `3` or `s`.
    pub fn standard(opt: &Path, level: &str) -> Result<Self> {
        let mut command = Command::new(opt);
        command.arg(format!("-passes=default<O{level}>")).args([
            "-print-pipeline-passes",
            "-disable-output",
            "/dev/null",
        ]);
        let printed = success_of(&mut command, "print its pipeline")?.stdout;
        let mut optimizer = Self::new(opt, &String::from_utf8_lossy(&printed))?;
        if level == "3" {
            optimizer.raise_thresholds_to_o3();
        }
        Ok(optimizer)
    }

    /// In a printed pipeline, `inline` and `loop-unroll-full` have lost their level and act as at `-O2`.
    pub fn raise_thresholds_to_o3(&mut self) {
        self.set("inlinedefault-threshold", "250");
        self.set("locally-hot-callsite-threshold", "525");
        self.set("unroll-threshold-default", "300");
    }

    /// Gives one of LLVM's options a value in both halves.
    pub fn set(&mut self, option: &str, value: &str) {
        self.add_option(&format!("-{option}={value}"));
    }

    /// Passes an argument to opt in both halves.
    pub fn add_option(&mut self, option: &str) {
        self.options.push(option.into());
    }

    /// Leaves values unnamed in the first half, which is faster.
    pub fn discard_value_names(&mut self) {
        self.discards_names = true;
    }

    /// What LLVM's vectorizers would have looked at.
    pub fn scope(&self) -> Scope {
        let is_limited = self.cut.vectorizer.split(['<', ';', '>']).any(|option| option == "vectorize-forced-only");
        Scope { all_loops: !is_limited, straight_line: self.cut.after.contains(SLP), ..Scope::ALL }
    }

    /// Optimizes bitcode up to the cut. The standard output is the scalar IR as text.
    pub fn first_half(&self, bitcode: &Path) -> Result<Output> {
        let Cut { before, adaptor: _, vectorizer: _, after: _ } = &self.cut;
        // LLVM's vectorizer starts by bringing loops into these two forms.
        let mut command = self.command(&format!("{before},loop-simplify,lcssa)"), bitcode)?;
        command.args(["-S", "-disable-verify"]).args(self.discards_names.then_some("-discard-value-names"));
        success_of(&mut command, "run the passes before vplan")
    }

    /// Verifies IR and optimizes it from the cut on, with LLVM's vectorizers if asked to.
    pub fn second_half(&self, text: &Path, bitcode: &Path, with_llvm_vectorizers: bool) -> Result<Output> {
        let Cut { before: _, adaptor, vectorizer, after } = &self.cut;
        let rest = if with_llvm_vectorizers { format!("{vectorizer},{after}") } else { after.replace(SLP, ",") };
        // Function passes use these analyses only if they are there already, as the first half left them.
        let passes = format!("require<globals-aa>,require<profile-summary>,{adaptor}({rest}");
        success_of(self.command(&passes, text)?.arg("-o").arg(bitcode), "run the passes after vplan")
    }

    fn command(&self, passes: &str, input: &Path) -> Result<Command> {
        let mut command = Command::new(&self.opt);
        command.args(&self.options).arg(format!("-passes={passes}"));
        command.stdin(File::open(input).with_context(|| format!("cannot read {}", input.display()))?);
        Ok(command)
    }
}

/// A pipeline as `{before},{vectorizer},{after}`, where the vectorizer is inside the parentheses of `adaptor`.
#[derive(Debug, PartialEq)]
struct Cut {
    before: String,
    adaptor: String,
    vectorizer: String,
    after: String,
}

impl Cut {
    fn new(pipeline: &str) -> Option<Self> {
        let start = pipeline.find(",loop-vectorize<")?;
        let before = &pipeline[..start];
        let (vectorizer, after) = pipeline[start + 1..].split_once(',')?;
        let mut open = Vec::new();
        for (offset, parenthesis) in before.match_indices(['(', ')']) {
            if parenthesis == "(" { open.push(offset) } else { _ = open.pop()? }
        }
        let &[parenthesis] = open.as_slice() else { return None };
        let adaptor = before[..parenthesis].rsplit(',').next()?;
        Some(Self {
            before: before.into(),
            adaptor: adaptor.into(),
            vectorizer: vectorizer.into(),
            after: after.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cut_finds_the_adaptor_that_is_open() {
        let cut = Cut::new("cgscc(function(a)),function<eager-inv>(loop(b),loop-vectorize<x;>,c),d").unwrap();
        assert_eq!(cut.before, "cgscc(function(a)),function<eager-inv>(loop(b)");
        assert_eq!([cut.adaptor, cut.vectorizer, cut.after], ["function<eager-inv>", "loop-vectorize<x;>", "c),d"]);
    }

    #[test]
    fn a_vectorizer_that_is_missing_or_nested_deeper_gives_no_cut() {
        assert_eq!(Cut::new("function(a,b)"), None);
        assert_eq!(Cut::new("cgscc(function(a,loop-vectorize<x>,b))"), None);
    }
}

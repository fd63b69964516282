//! Asks llvm-mca how many cycles a sequence of executed instructions takes.

use std::io::Write;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use tempfile::NamedTempFile;

use crate::Architecture;
use crate::tools::{llvm, run};
use crate::trace::Instruction;

/// A long sequence is sampled, as [`PIECES`] evenly spaced pieces of this many instructions.
const PIECE: usize = 1024;
/// A prime, so that the pieces do not keep step with the rows of a matrix.
const PIECES: usize = 23;
/// The instructions in one run of llvm-mca, whose time grows with the square of the number of `vsetvli`s.
const BATCH: usize = 8 * PIECE;

/// LLVM's scheduling model of a CPU.
pub(crate) struct Model<'a> {
    pub architecture: Architecture,
    pub cpu: &'a str,
}

impl Model<'_> {
    /// The text of each instruction. Branches have distances for targets, so they need no labels.
    pub fn disassemble(&self, instructions: &[Instruction]) -> Result<Vec<String>> {
        let line = |instruction: &Instruction| instruction.bytes.iter().map(|byte| format!("{byte:#x}")).join(" ");
        let input = instructions.iter().map(line).join("\n");
        let output = self.run(llvm("llvm-mc").arg("--disassemble"), "-triple", &input)?;
        let code = output.lines().map(|line| line.split("//").next().unwrap_or_default().split_whitespace().join(" "));
        let texts = code.filter(|text| !text.is_empty() && !text.starts_with('.')).collect_vec();
        ensure!(texts.len() == instructions.len(), "{} lacks an instruction that was executed", self.cpu);
        Ok(texts)
    }

    /// The cycles for a sequence of `length` instructions.
    pub fn cycles<'a>(&self, sequence: impl Iterator<Item = &'a str>, length: usize) -> Result<f64> {
        let stride = (length / PIECES).max(PIECE);
        let is_sampled = |position: usize| position % stride >= stride - PIECE;
        let mut batches: Vec<Vec<&str>> = Vec::new();
        let mut sampled = 0;
        // llvm-mca takes LMUL and SEW from the last `vsetvli`. One that it has not been shown is repeated for it.
        let mut setting = None;
        let mut is_shown = true;
        for (position, text) in sequence.enumerate() {
            if text.starts_with("vset") {
                setting = Some(text);
                is_shown = is_sampled(position);
            }
            if !is_sampled(position) {
                continue;
            }
            if sampled % BATCH == 0 {
                batches.push(Vec::new());
                is_shown = false;
            }
            let batch = &mut batches[sampled / BATCH];
            batch.extend(setting.filter(|_| !is_shown));
            // A `movprfx` does not assemble without the instruction after it.
            let ends_piece = position % stride == stride - 1;
            if !(ends_piece && text.starts_with("movprfx")) {
                batch.push(text);
            }
            is_shown = true;
            sampled += 1;
        }
        let cycles = batches.iter().map(|batch| self.simulate(batch)).sum::<Result<f64>>()?;
        Ok(cycles * length as f64 / sampled as f64)
    }

    fn simulate(&self, batch: &[&str]) -> Result<f64> {
        let assembly = batch.iter().map(|&text| split_writeback(text).unwrap_or_else(|| text.into())).join("\n");
        let mut mca = llvm("llvm-mca");
        // The callee's instructions follow a call, so the call itself is only a jump.
        mca.args(["-iterations=1", "-call-latency=1", "-all-views=false", "-summary-view"]);
        let summary = self.run(&mut mca, "-mtriple", &assembly)?;
        let cycles = summary.lines().find_map(|line| line.strip_prefix("Total Cycles:"));
        Ok(cycles.context("llvm-mca gave no cycles")?.trim().parse()?)
    }

    fn run(&self, tool: &mut Command, triple_option: &str, input: &str) -> Result<String> {
        let mut file = NamedTempFile::new()?;
        writeln!(file, "{input}")?;
        let triple = self.architecture.qemu_name().context("only emulated machines have models")?;
        run(tool.arg(format!("{triple_option}={triple}")).arg(format!("-mcpu={}", self.cpu)).arg(file.path()))
    }
}

/// An AArch64 store that also moves its pointer, as a store and an addition.
///
/// A CPU does the two apart. In llvm-mca the new pointer waits for the stored value, which chains a loop's iterations.
fn split_writeback(text: &str) -> Option<String> {
    if !text.starts_with("st") {
        return None;
    }
    let (store, address) = text.rsplit_once(", [")?;
    if let Some(before) = address.strip_suffix("]!") {
        let (pointer, step) = before.split_once(", ")?;
        return Some(format!("add {pointer}, {pointer}, {step}\n{store}, [{pointer}]"));
    }
    let (pointer, step) = address.split_once("], ")?;
    Some(format!("{store}, [{pointer}]\nadd {pointer}, {pointer}, {step}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cycles(architecture: Architecture, cpu: &str, sequence: &[&str]) -> f64 {
        Model { architecture, cpu }.cycles(sequence.iter().copied(), sequence.len()).unwrap()
    }

    #[test]
    fn a_pointer_does_not_wait_for_the_value_that_is_stored() {
        for store in ["str s1, [x0], #4", "str s1, [x0, #-4]!", "st1 { v1.s }[1], [x0], x2"] {
            let sequence = ["ldr s1, [x0]", "fmul s1, s1, s0", store].repeat(100);
            assert!(cycles(Architecture::Sve, "neoverse-v1", &sequence) < 300.0, "{store}");
        }
    }

    #[test]
    fn samples_may_end_after_a_prefix() {
        let sequence =
            ["movprfx z0, z1", "fadd z0.s, p0/m, z0.s, z2.s", "add x0, x0, #1"].repeat(PIECES * PIECE / 2 + 8);
        assert!(cycles(Architecture::Sve, "neoverse-v1", &sequence) > 0.0);
    }

    #[test]
    fn samples_keep_the_register_group_of_a_vsetvli_that_they_lack() {
        let each = |length: usize| {
            let mut sequence = vec!["vfadd.vv v8, v8, v12"; length];
            sequence[0] = "vsetvli a0, zero, e32, m4, ta, ma";
            cycles(Architecture::RiscV, "spacemit-x60", &sequence) / length as f64
        };
        let ratio = each(3 * PIECES * PIECE) / each(PIECE);
        assert!((0.99..1.01).contains(&ratio), "{ratio}");
    }
}

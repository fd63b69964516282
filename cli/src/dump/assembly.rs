//! The assembly that `llc` makes of a vectorized module, by function and by block.

use std::process::Command;

use anyhow::{Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::flags::PassFlags;
use crate::passes::Done;
use crate::text::printable;
use crate::toolchain::{self, Toolchain};

/// The blocks of each function, by its symbol.
pub type Assembly = FxHashMap<String, Vec<Block>>;

/// A basic block of machine code.
#[derive(Default)]
pub struct Block {
    /// Its label and its instructions, with no directives.
    pub lines: Vec<String>,
    /// The lines of source that it comes from, if the module has debug information.
    pub source_lines: FxHashSet<u32>,
    /// Whether it is in a loop whose header vplan has made.
    pub is_in_vector_loop: bool,
    /// The header of its innermost loop, such as `BB0_3`.
    pub header: Option<String>,
    /// Whether vplan has made it.
    is_new: bool,
    label: String,
}

/// Runs `llc`. The module's text is used up.
pub fn compile(done: &mut Done<'_>, flags: &PassFlags) -> Result<Assembly> {
    let Ok(llvm) = Toolchain::find(&["llc"]) else { bail!("LLVM's llc was not found on the PATH or in LLVM_BIN") };
    let scratch = toolchain::scratch_folder()?;
    let mut module: Vec<u8> = Vec::new();
    done.write(&mut module)?;
    std::fs::write(scratch.path().join("vectorized.ll"), module)?;

    let mut llc = Command::new(std::path::absolute(llvm.program("llc"))?);
    // Inline assembly is to be copied, and not to be run through an assembler.
    llc.args(["-O3", "--no-integrated-as", "--relocation-model=pic", "-o", "-", "vectorized.ll"]);
    match flags.target_name() {
        Some("aarch64") => llc.arg("--march=aarch64"),
        Some("armv9-a") => llc.args(["--march=aarch64", "--mattr=+v9a,+sve2"]),
        Some("rv64gcv") => llc.args(["--march=riscv64", "--mattr=+m,+a,+f,+d,+c,+v"]),
        Some(level) => llc.args(["--march=x86-64", "--mcpu", level]),
        None => &mut llc,
    };
    let output = toolchain::success_of(llc.current_dir(scratch.path()), "compile the result")?;
    Ok(parse(&String::from_utf8_lossy(&output.stdout)))
}

/// Goes by the comments that `llc` writes, which are the same for every machine but for their sign.
fn parse(text: &str) -> Assembly {
    let mut assembly = Assembly::default();
    for function in text.split("-- Begin function ").skip(1) {
        let Some((symbol, rest)) = function.split_once('\n') else { continue };
        let body = rest.split("-- End function").next().unwrap_or_default();
        assembly.insert(symbol.trim().into(), blocks(body));
    }
    assembly
}

fn blocks(body: &str) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for line in body.lines().map(str::trim) {
        let first = line.split_whitespace().next().unwrap_or_default();
        let comment = ["#", "//", ";"].iter().find_map(|sign| line.strip_prefix(sign));
        let label = first.trim_start_matches(['.', 'L']).strip_suffix(':').filter(|label| label.starts_with("BB"));
        if label.is_some() || comment.is_some_and(|comment| comment.starts_with(" %bb.")) {
            let lines = vec![printable(&line.split_whitespace().collect::<Vec<_>>().join(" "))];
            let label = label.unwrap_or_default().into();
            blocks.push(Block { lines, label, is_new: line.contains("%vector."), ..Block::default() });
        }
        let Some(block) = blocks.last_mut() else { continue };
        if line.contains("Loop Header: Depth=") {
            block.header = Some(block.label.clone());
        } else if let Some((_, rest)) = line.split_once("in Loop: Header=") {
            block.header = rest.split(' ').next().map(Into::into);
        } else if first == ".loc" {
            block.source_lines.extend(line.split_whitespace().nth(2).and_then(|number| number.parse::<u32>().ok()));
        } else if comment.is_none() && !first.is_empty() && !first.starts_with('.') && !first.ends_with(':') {
            block.lines.push(instruction(line));
        }
    }
    let new_headers = blocks.iter().filter(|block| block.is_new).map(|block| block.label.clone());
    let new_headers: FxHashSet<String> = new_headers.collect();
    for block in &mut blocks {
        block.is_in_vector_loop = block.header.as_ref().is_some_and(|header| new_headers.contains(header));
    }
    blocks
}

/// Of the comments, only those on spills are kept.
fn instruction(line: &str) -> String {
    let (code, comment) = line.split_once(" # ").or_else(|| line.split_once(" // ")).unwrap_or((line, ""));
    let (mnemonic, operands) = code.trim_end().split_once('\t').unwrap_or((code.trim_end(), ""));
    let spill = ["Spill", "Reload"].into_iter().find(|word| comment.ends_with(word));
    let spill = spill.map(|word| format!("  # {}", word.to_lowercase())).unwrap_or_default();
    printable(format!("  {mnemonic:11} {operands}{spill}").trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_keep_their_instructions_and_know_their_loops() {
        let text = "\t.globl\tf // -- Begin function f\nf:\n// %bb.0: // %entry\n\t.cfi_startproc\n\tmov\tx8, #0 // =0x0\n\
            .LBB0_1:   // %vector.body\n   // =>This Inner Loop Header: Depth=1\n\t.loc\t0 7 3 // k.c:7:3\n.Ltmp1:\n\
            \tldr\tq0, [sp] // 16-byte Folded Reload\n// %bb.2: // %vector.rejoin\n  //   in Loop: Header=BB0_1 Depth=1\n\
            \tb.ne\t.LBB0_1\n.LBB0_3: // %loop\n // =>This Inner Loop Header: Depth=1\n\tret\n.Lfunc_end0:\n // -- End function\n";
        let blocks = &parse(text)["f"];
        assert_eq!(blocks.iter().map(|it| it.is_in_vector_loop).collect::<Vec<_>>(), [false, true, true, false]);
        assert_eq!(blocks[0].lines, ["// %bb.0: // %entry", "  mov         x8, #0"]);
        assert_eq!(blocks[1].lines, [".LBB0_1: // %vector.body", "  ldr         q0, [sp]  # reload"]);
        assert!(blocks[1].source_lines.contains(&7));
    }
}

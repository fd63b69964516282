//! Measures machine code.

use std::path::PathBuf;

use anyhow::Result;
use vplan_tests::tools::{llvm, run};

/// The bytes of the instructions in these objects or executables.
///
/// Padding does not count: the benchmark aligns far more than a user's build does.
pub fn code_bytes(files: &[PathBuf]) -> Result<u64> {
    let listing =
        run(llvm("llvm-objdump").args(["--disassemble", "--no-leading-addr", "--section=.text"]).args(files))?;
    Ok(listing.lines().map(instruction_bytes).sum())
}

/// An instruction's line has its bytes, a tab and its name.
fn instruction_bytes(line: &str) -> u64 {
    let Some((bytes, instruction)) = line.split_once('\t') else { return 0 };
    if instruction.starts_with("nop") || instruction.starts_with("int3") {
        return 0;
    }
    let is_byte = |word: &&str| word.len() == 2 && word.bytes().all(|digit| digit.is_ascii_hexdigit());
    bytes.split_whitespace().filter(is_byte).count() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_does_not_count() {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("code.s");
        let object = source.with_extension("o");
        // Instructions of 2, 5 and 1 bytes.
        std::fs::write(&source, "f: xor %eax, %eax\n.p2align 6\nmov $1, %ecx\nret\n.p2align 6, 0xcc\n").unwrap();
        run(llvm("clang").args(["--target=x86_64-linux-gnu", "-c"]).arg(source).arg("-o").arg(&object)).unwrap();
        assert_eq!(code_bytes(&[object]).unwrap(), 8);
    }
}

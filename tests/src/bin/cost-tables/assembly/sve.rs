//! Reads SVE's instructions, and hands the rest of AArch64's on.

use super::aarch64::{self, registers};
use super::{Instruction, starts_with_any};

/// The instructions that read their target without naming it twice.
const ACCUMULATING: [&str; 10] = ["sdot", "udot", "usdot", "insr", "usra", "ssra", "sli", "sri", "inc", "dec"];

/// An instruction in Arm's syntax, and whether it is a copy.
pub fn read(mnemonic: &str, operands: &str) -> Option<(Instruction, bool)> {
    // A function that takes or passes SVE's registers keeps some of them for its caller.
    let is_saved = operands.starts_with('p') || operands.starts_with("x29");
    if is_saved && operands.contains("[sp") {
        return None;
    }
    if !names_register(operands, 'z') && !names_register(operands, 'p') {
        return aarch64::read(mnemonic, operands);
    }
    let split = if operands.starts_with('{') { operands.split_once("}, ") } else { operands.split_once(", ") };
    let (target, sources) = split.unwrap_or((operands, ""));
    let mut reads = registers(sources);
    let mut writes = registers(target);
    if mnemonic.starts_with("st") || mnemonic == "ptest" {
        reads.append(&mut writes);
    } else if sources.contains("/m") || starts_with_any(mnemonic, &ACCUMULATING) {
        reads.extend(writes.clone());
    }
    if starts_with_any(mnemonic, &["ptest", "rdffrs", "while", "cmp"]) {
        writes.push("flags".into());
    }
    if mnemonic.starts_with("ldff") {
        writes.push("ffr".into());
    } else if mnemonic.starts_with("rdffr") {
        reads.push("ffr".into());
    }
    // A move from a scalar or from one lane is a broadcast, and one under a mask is a choice.
    let moves_all = sources.starts_with(['z', 'p']) && !sources.contains([',', '[']);
    let is_copy = mnemonic == "movprfx" || (mnemonic == "mov" && moves_all);
    Some((Instruction { text: format!("{mnemonic} {operands}"), is_free: false, reads, writes }, is_copy))
}

/// Whether `text` has a register of this letter.
pub fn names_register(text: &str, letter: char) -> bool {
    let mut numbers = text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(|word| word.strip_prefix(letter));
    numbers.any(|number| number.parse::<u8>().is_ok())
}

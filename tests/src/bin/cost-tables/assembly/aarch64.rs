//! Reads AArch64's scalar and NEON instructions.

use itertools::Itertools;

use super::{Instruction, Register, names, starts_with_any};

/// An instruction in Arm's syntax, and whether it is a copy.
pub fn read(mnemonic: &str, operands: &str) -> Option<(Instruction, bool)> {
    let split = if mnemonic.starts_with("ld") { operands.split_once(", [") } else { operands.split_once(", ") };
    let (target, sources) = split.unwrap_or((operands, ""));
    let mut reads = registers(sources);
    let mut writes = registers(target);
    if mnemonic.starts_with("st") {
        reads.append(&mut writes);
    } else if matches!(mnemonic, "cmp" | "cmn" | "fcmp" | "tst") {
        reads.append(&mut writes);
        writes.push("flags".into());
    } else if mnemonic == "bl" {
        (reads, writes) = (names(&["v0", "unknown"]), names(&["v0"]));
    } else if target.contains('[')
        || matches!(mnemonic, "movk" | "bsl" | "bit" | "bif" | "fmla" | "mla" | "mls")
        || (sources.starts_with('#') && !mnemonic.contains("mov") && !mnemonic.contains("mvn"))
    {
        reads.extend(writes.clone());
    } else if starts_with_any(mnemonic, &["cs", "fcsel", "cneg", "cinc", "cinv"]) {
        reads.push("flags".into());
    }
    let in_one_file = reads.iter().chain(&writes).map(|register| register.starts_with('v')).all_equal();
    let is_copy = matches!(mnemonic, "mov" | "fmov") && in_one_file && !operands.contains('[');
    Some((Instruction { text: format!("{mnemonic} {operands}"), is_free: false, reads, writes }, is_copy))
}

pub fn registers(text: &str) -> Vec<Register> {
    let family = |word: &str| match word.split_at_checked(1)? {
        ("s", "p") => Some(word.to_owned()),
        (_, number) if number.parse::<u8>().is_err() => None,
        ("x" | "w", number) => Some(format!("x{number}")),
        ("p", number) => Some(format!("k{number}")),
        ("z" | "v" | "q" | "d" | "s" | "h" | "b", number) => Some(format!("v{number}")),
        _ => None,
    };
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(family).collect()
}

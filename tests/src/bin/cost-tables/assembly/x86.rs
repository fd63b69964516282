//! Reads x86's instructions.

use itertools::Itertools;

use super::{Instruction, Register, names, starts_with_any};

/// An instruction in AT&T syntax, and whether it is a copy.
pub fn read(mnemonic: &str, operands: &str) -> Option<(Instruction, bool)> {
    let (sources, last) = operands.rsplit_once(", ").unwrap_or(("", operands));
    let (target, mask) = last.split_once(' ').unwrap_or((last, ""));
    let mut reads = registers(&format!("{sources} {mask}"));
    let mut writes = registers(target);
    let base = mnemonic.trim_start_matches('v');
    let only_writes = ["v", "k", "mov", "lea", "cvt", "pshufd", "pshufl", "pshufh", "pmov", "pextr", "set", "sqrt"];
    let merges = matches!(mnemonic, "movss" | "movsd" | "movlhps" | "movhlps") && !operands.contains('(');
    let merges = merges || starts_with_any(base, &["fmadd", "pternlog", "permt2", "permi2", "pdp", "pshldv"]);
    if target.contains('(') || starts_with_any(base, &["ucomis", "test", "ptest", "kortest"]) || is_cmp(mnemonic) {
        reads.append(&mut writes);
        writes.extend((!target.contains('(')).then(|| "flags".to_owned()));
    } else if sources.is_empty() && starts_with_any(mnemonic, &["mul", "imul", "div", "idiv", "c"]) {
        let implicit = if mnemonic == "callq" { names(&["v0"]) } else { names(&["a", "d"]) };
        // No register has this name, so the result never counts as a constant.
        reads = [writes, implicit.clone(), names(&["unknown"])].concat();
        writes = implicit;
    } else if merges || !starts_with_any(mnemonic, &only_writes) {
        reads.extend(writes.clone());
    }
    if starts_with_any(mnemonic, &["cmov", "set", "adc", "sbb"]) {
        reads.push("flags".into());
    }
    if mnemonic.starts_with("mulx") {
        reads.push("d".into());
    }
    let only_registers = !operands.contains(['(', '$', '{']);
    let makes_constant = starts_with_any(base, &["xor", "pxor", "pcmpeq", "kxnor"]) && only_registers;
    let sets_all_bits = base.starts_with("pternlog") && operands.starts_with("$255") && mask.is_empty();
    if (makes_constant && reads.iter().all_equal()) || sets_all_bits {
        reads.clear();
    }
    let is_move = starts_with_any(base, &["movap", "movdqa"]) || matches!(base, "movl" | "movq" | "movb" | "movw");
    let in_one_file = operands.matches("mm").count() != 1;
    let text = format!("{mnemonic} {operands}");
    Some((Instruction { text, is_free: false, reads, writes }, is_move && only_registers && in_one_file))
}

fn is_cmp(mnemonic: &str) -> bool {
    matches!(mnemonic, "cmpb" | "cmpw" | "cmpl" | "cmpq")
}

fn registers(text: &str) -> Vec<Register> {
    let words = text.split('%').skip(1).filter_map(|rest| rest.split(|c: char| !c.is_ascii_alphanumeric()).next());
    let family = |word: &str| match word.split_once("mm") {
        Some((_, number)) => format!("v{number}"),
        None if word.contains(|c: char| c.is_ascii_digit()) => word.trim_end_matches(['b', 'w', 'd']).to_owned(),
        None => word.trim_start_matches(['r', 'e']).trim_end_matches(['x', 'l', 'h']).to_owned(),
    };
    words.filter(|&word| word != "rip").map(family).collect()
}

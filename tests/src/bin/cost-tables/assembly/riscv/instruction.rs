//! Which registers one of RISC-V's instructions reads and writes.

use super::Setting;
use crate::assembly::{Instruction, Register, names, starts_with_any};

/// An instruction, and whether it is a copy. `setting` is that of the last `vsetvli`.
pub fn read(mnemonic: &str, operands: &str, setting: Option<Setting>) -> (Instruction, bool) {
    let (target, sources) = operands.split_once(", ").unwrap_or((operands, ""));
    let mut reads = registers(sources);
    let mut writes = registers(target);
    let accumulates =
        mnemonic.starts_with('v') && ["macc", "madd", "msac", "msub"].iter().any(|it| mnemonic.contains(it));
    if is_store(mnemonic, operands) || is_branch(mnemonic) {
        reads.append(&mut writes);
    } else if mnemonic == "call" {
        // No register has this name, so the result never counts as a constant.
        (reads, writes) = (names(&["fa0", "a0", "unknown"]), names(&["fa0", "a0"]));
    } else if accumulates || mnemonic.starts_with("vslideup") {
        reads.extend(writes.clone());
    }
    if let Some(first) = writes.first().and_then(|register| register.strip_prefix('v')?.parse::<u32>().ok()) {
        writes = (first..first + written_registers(mnemonic, setting)).map(|number| format!("v{number}")).collect();
    }
    if mnemonic.ends_with("ff.v") {
        writes.push("length".into());
    } else if sources == "vl" {
        reads.push("length".into());
    }
    let is_copy =
        matches!(mnemonic, "mv" | "fmv.s" | "fmv.d" | "vmv.v.v") || whole_registers(mnemonic, "vmv").is_some();
    let text = match setting {
        Some(setting) if mnemonic.starts_with('v') => format!("{mnemonic} {operands} # {setting}"),
        _ => format!("{mnemonic} {operands}"),
    };
    (Instruction { text, is_free: false, reads, writes }, is_copy)
}

pub fn is_branch(mnemonic: &str) -> bool {
    mnemonic.starts_with('b')
}

fn is_store(mnemonic: &str, operands: &str) -> bool {
    matches!(mnemonic, "sb" | "sh" | "sw" | "sd" | "fsw" | "fsd")
        || (mnemonic.starts_with("vs") && operands.contains('('))
}

fn registers(text: &str) -> Vec<Register> {
    let is_register = |word: &&str| {
        let file = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_numbered = file.len() < word.len() && matches!(file, "a" | "s" | "t" | "fa" | "fs" | "ft" | "v");
        is_numbered || matches!(*word, "sp" | "ra")
    };
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(is_register).map(str::to_owned).collect()
}

/// The size of the group of vector registers that the instruction writes.
fn written_registers(mnemonic: &str, setting: Option<Setting>) -> u32 {
    if let Some(count) = whole_registers(mnemonic, "vmv").or(whole_registers(mnemonic, "vl")) {
        return count;
    }
    let Some(Setting { element_bits, registers }) = setting else { return 1 };
    let compares = starts_with_any(mnemonic, &["vmse", "vmsn", "vmsl", "vmsg", "vmf"]);
    let writes_mask = compares || mnemonic.ends_with(".mm") || mnemonic.ends_with(".m") || mnemonic == "vlm.v";
    if (writes_mask && mnemonic != "viota.m") || mnemonic.ends_with(".vs") || mnemonic.contains(".s.") {
        return 1;
    }
    // A load names the width of its elements, unless it names that of its indices.
    let loaded_bits = mnemonic.strip_prefix("vl").and_then(|rest| number_at(rest.rsplit_once('e')?.1));
    let widening = if starts_with_any(mnemonic, &["vw", "vfw"]) { 2.0 } else { 1.0 };
    let ratio = loaded_bits.map_or(widening, |bits| f64::from(bits) / element_bits);
    let fields = mnemonic.split_once("seg").and_then(|(_, rest)| number_at(rest));
    fields.unwrap_or(1) * (registers * ratio).ceil() as u32
}

/// The number in a mnemonic such as `vmv4r.v` or `vl4re32.v`, which begins with `start`.
fn whole_registers(mnemonic: &str, start: &str) -> Option<u32> {
    number_at(mnemonic.strip_prefix(start)?)
}

fn number_at(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

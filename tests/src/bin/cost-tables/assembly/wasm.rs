//! Reads instructions of WebAssembly.

use itertools::Itertools;

use super::Instruction;

/// An instruction of WebAssembly with its values named, and whether it is a copy. Its text keeps only the lanes that it names.
pub fn read(mnemonic: &str, operands: &str) -> Option<(Instruction, bool)> {
    // Only a call has no type in its name and is work of the probe's.
    if !mnemonic.contains('.') && mnemonic != "call" {
        return None;
    }
    let value = |operand: &str| {
        let name = operand.split_once('$')?.1.split([')', '=', ':']).next()?;
        Some(name.replace("pop", "push"))
    };
    let (results, sources): (Vec<&str>, Vec<&str>) = operands.split(", ").partition(|operand| operand.ends_with('='));
    let writes = results.into_iter().filter_map(value).collect();
    let reads = sources.iter().copied().filter_map(value).collect();
    let names_lanes = mnemonic.ends_with("shuffle") || mnemonic.contains("_lane");
    let lanes = sources.iter().filter(|operand| names_lanes && operand.parse::<u8>().is_ok());
    let text = format!("{mnemonic} {}", lanes.format(", "));
    let is_copy = mnemonic.starts_with("local.") || mnemonic.starts_with("global.");
    Some((Instruction { text, is_free: false, reads, writes }, is_copy))
}

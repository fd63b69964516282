//! Compiles probes, and reads from their assembly which instructions a loop would repeat and what each waits for.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::machines::{Arch, Machine};
use crate::model::Cost;
use crate::probe::Probe;

/// What the text of a division of WebAssembly ends in, if its divisor is a constant.
pub const BY_CONSTANT: &str = "by constant";

/// A register, under one name for all its widths. Those of vector registers start with `v`, and of masks with `k`.
type Register = String;

pub struct Instruction {
    pub text: String,
    /// Whether a loop would not pay for it: a copy between registers, or the making of a constant.
    pub is_free: bool,
    reads: Vec<Register>,
    writes: Vec<Register>,
}

impl Instruction {
    pub fn mnemonic(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }

    pub fn uses_vectors(&self) -> bool {
        self.reads.iter().chain(&self.writes).any(|register| register.starts_with(['v', 'k']))
    }

    pub fn is_call(&self) -> bool {
        matches!(self.mnemonic(), "callq" | "bl" | "call")
    }

    pub fn operand_count(&self) -> usize {
        self.reads.len()
    }
}

/// The instructions of each probe.
pub fn compile(probes: &[Probe], machine: &Machine, llvm_bin: &Path) -> Result<Vec<Vec<Instruction>>> {
    let functions = probes.iter().enumerate().map(|(index, probe)| probe.function(&format!("probe{index}"), machine));
    let module = format!("declare void @sink()\n{}", functions.format(""));
    let mut llc = Command::new(llvm_bin.join("llc"));
    llc.args(["-O3", "-asm-verbose=false", "-mtriple", machine.triple()]);
    if machine.arch == Arch::Wasm {
        // Values then have names, as they have on the other machines.
        llc.args(["-wasm-keep-registers", "-wasm-disable-explicit-locals", "-no-integrated-as"]);
    }
    let assembly = crate::run(&mut llc, &module)?;
    let listings = assembly.split("\nprobe").skip(1).map(|function| read(function, machine.arch)).collect_vec();
    ensure!(listings.len() == probes.len(), "llc wrote {} functions for {} probes", listings.len(), probes.len());
    Ok(listings)
}

/// The cost of all of `code`, with the latency of its longest chain.
pub fn total(code: &[Instruction], costs: &HashMap<&str, Cost>) -> Cost {
    let mut ready: HashMap<&str, f64> = HashMap::new();
    let mut total = Cost::default();
    for inst in code {
        let cost = if inst.is_free { Cost::default() } else { costs[inst.text.as_str()] };
        let start = inst.reads.iter().filter_map(|register| ready.get(register.as_str())).fold(0.0, |a, &b| b.max(a));
        ready.extend(inst.writes.iter().map(|register| (register.as_str(), start + cost.latency)));
        total.busy = std::array::from_fn(|unit| total.busy[unit] + cost.busy[unit]);
        total.instructions += u32::from(!inst.is_free);
        total.latency = total.latency.max(start + cost.latency);
    }
    total
}

fn read(function: &str, arch: Arch) -> Vec<Instruction> {
    let mut constants = HashSet::new();
    let mut code = vec![];
    for line in function.lines().filter(|line| line.starts_with('\t')) {
        let text = line.split_whitespace().join(" ");
        let (mnemonic, operands) = text.split_once(' ').unwrap_or((&text, ""));
        // Jumps to labels only hold the probe together. The probe of a branch jumps to itself.
        let is_jump = operands.contains(".LBB") || operands.starts_with("sink");
        if is_jump || text.is_empty() || text.starts_with(['.', '#', '/']) || is_frame(mnemonic, operands) {
            continue;
        }
        let (mut inst, is_copy) = match arch {
            Arch::X86 => x86(mnemonic, operands),
            Arch::Aarch64 => aarch64(mnemonic, operands),
            // Only a call has no type in its name and is work of the probe's.
            Arch::Wasm if !mnemonic.contains('.') && mnemonic != "call" => continue,
            Arch::Wasm => wasm(mnemonic, operands),
        };
        // An engine multiplies in the place of a division by a constant, which LLVM leaves to it.
        let divides = mnemonic.starts_with('i') && (mnemonic.contains(".div") || mnemonic.contains(".rem"));
        if divides && inst.reads.last().is_some_and(|divisor| constants.contains(divisor)) {
            inst.text += BY_CONSTANT;
        }
        let is_constant = !inst.writes.is_empty() && inst.reads.iter().all(|register| constants.contains(register));
        for register in &inst.writes {
            if is_constant {
                constants.insert(register.clone());
            } else {
                constants.remove(register);
            }
        }
        inst.is_free = is_copy || is_constant;
        code.push(inst);
    }
    code
}

fn is_frame(mnemonic: &str, operands: &str) -> bool {
    matches!(mnemonic, "ret" | "retq" | "vzeroupper" | "pushq" | "popq")
        || operands.ends_with("%rsp")
        || operands.starts_with("sp,")
}

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

fn names(list: &[&str]) -> Vec<Register> {
    list.iter().map(|&name| name.to_owned()).collect()
}

/// An instruction in AT&T syntax, and whether it is a copy.
fn x86(mnemonic: &str, operands: &str) -> (Instruction, bool) {
    let (sources, last) = operands.rsplit_once(", ").unwrap_or(("", operands));
    let (target, mask) = last.split_once(' ').unwrap_or((last, ""));
    let mut reads = x86_registers(&format!("{sources} {mask}"));
    let mut writes = x86_registers(target);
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
    (Instruction { text, is_free: false, reads, writes }, is_move && only_registers && in_one_file)
}

fn is_cmp(mnemonic: &str) -> bool {
    matches!(mnemonic, "cmpb" | "cmpw" | "cmpl" | "cmpq")
}

fn x86_registers(text: &str) -> Vec<Register> {
    let words = text.split('%').skip(1).filter_map(|rest| rest.split(|c: char| !c.is_ascii_alphanumeric()).next());
    let family = |word: &str| match word.split_once("mm") {
        Some((_, number)) => format!("v{number}"),
        None if word.contains(|c: char| c.is_ascii_digit()) => word.trim_end_matches(['b', 'w', 'd']).to_owned(),
        None => word.trim_start_matches(['r', 'e']).trim_end_matches(['x', 'l', 'h']).to_owned(),
    };
    words.filter(|&word| word != "rip").map(family).collect()
}

/// An instruction in Arm's syntax, and whether it is a copy.
fn aarch64(mnemonic: &str, operands: &str) -> (Instruction, bool) {
    let split = if mnemonic.starts_with("ld") { operands.split_once(", [") } else { operands.split_once(", ") };
    let (target, sources) = split.unwrap_or((operands, ""));
    let mut reads = aarch64_registers(sources);
    let mut writes = aarch64_registers(target);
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
    (Instruction { text: format!("{mnemonic} {operands}"), is_free: false, reads, writes }, is_copy)
}

fn aarch64_registers(text: &str) -> Vec<Register> {
    let family = |word: &str| match word.split_at_checked(1)? {
        ("s", "p") => Some(word.to_owned()),
        (_, number) if number.parse::<u8>().is_err() => None,
        ("x" | "w", number) => Some(format!("x{number}")),
        ("v" | "q" | "d" | "s" | "h" | "b", number) => Some(format!("v{number}")),
        _ => None,
    };
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(family).collect()
}

/// An instruction of WebAssembly with its values named, and whether it is a copy. Its text keeps only the lanes that it names.
fn wasm(mnemonic: &str, operands: &str) -> (Instruction, bool) {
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
    (
        Instruction { text, is_free: false, reads, writes },
        mnemonic.starts_with("local.") || mnemonic.starts_with("global."),
    )
}

//! Compiles probes, and reads from their assembly which instructions a loop would repeat and what each waits for.

mod aarch64;
mod riscv;
mod sve;
mod wasm;
mod x86;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use itertools::Itertools;

pub use self::riscv::Setting;
use crate::machines::{Arch, Machine};
use crate::model::Cost;
use crate::probe::Probe;

/// What the text of a division of WebAssembly ends in, if its divisor is a constant.
pub const BY_CONSTANT: &str = "by constant";

/// A register, under one name for all its widths. Those of vector registers start with `v`, and of masks with `k`.
type Register = String;

pub struct Instruction {
    /// On RISC-V it ends in the [`Setting`] that the instruction runs under, if there is one.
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

    /// Whether it names a register of SVE's vectors.
    pub fn uses_sve_vectors(&self) -> bool {
        sve::names_register(&self.text, 'z')
    }

    /// Whether it names masks of SVE, but none of its vectors.
    pub fn uses_only_sve_masks(&self) -> bool {
        sve::names_register(&self.text, 'p') && !self.uses_sve_vectors()
    }

    /// Whether it is a gather or a scatter of SVE, which has a vector inside the brackets of its address.
    pub fn has_sve_indices(&self) -> bool {
        self.text.split_once(", [").is_some_and(|(_, address)| sve::names_register(address, 'z'))
    }

    pub fn uses_stack(&self) -> bool {
        self.reads.iter().any(|register| register == "sp")
    }

    pub fn is_call(&self) -> bool {
        matches!(self.mnemonic(), "callq" | "bl" | "call")
    }

    pub fn operand_count(&self) -> usize {
        self.reads.len()
    }

    /// Whether it has a result, and reads only `known` registers.
    fn follows_from(&self, known: &HashSet<Register>) -> bool {
        !self.writes.is_empty() && self.reads.iter().all(|register| known.contains(register))
    }

    /// Puts the registers that it writes into `set`, or takes them out.
    fn mark_results(&self, set: &mut HashSet<Register>, are_members: bool) {
        for register in &self.writes {
            if are_members {
                set.insert(register.clone());
            } else {
                set.remove(register);
            }
        }
    }
}

/// The instructions of each probe.
pub fn compile(probes: &[Probe], machine: &Machine, llvm_bin: &Path) -> Result<Vec<Vec<Instruction>>> {
    let functions = probes.iter().enumerate().map(|(index, probe)| probe.function(&format!("probe{index}"), machine));
    let functions = functions.collect_vec();
    let module = format!("declare void @sink()\n{}", functions.iter().map(|function| &function.text).format(""));
    let mut llc = Command::new(llvm_bin.join("llc"));
    llc.args(["-O3", "-asm-verbose=false", "-mtriple", machine.triple()]);
    if machine.arch == Arch::Wasm {
        // Values then have names, as they have on the other machines.
        llc.args(["-wasm-keep-registers", "-wasm-disable-explicit-locals", "-no-integrated-as"]);
    }
    if machine.arch == Arch::RiscV {
        llc.arg("-target-abi=lp64d");
    }
    let assembly = crate::run(&mut llc, &module)?;
    let listings = assembly.split("\nprobe").skip(1).collect_vec();
    ensure!(listings.len() == probes.len(), "llc wrote {} functions for {} probes", listings.len(), probes.len());
    let code = itertools::izip!(listings, probes, functions).map(|(listing, probe, function)| match machine.arch {
        Arch::X86 => read(listing, x86::read),
        Arch::Aarch64 if machine.is_scalable() => read(listing, sve::read),
        Arch::Aarch64 => read(listing, aarch64::read),
        Arch::RiscV => riscv::read(listing, probe.work, function.integer_parameters),
        Arch::Wasm => read(listing, wasm::read),
    });
    Ok(code.collect())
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

/// The instructions of a listing, with single spaces.
fn lines(listing: &str) -> impl Iterator<Item = String> {
    let lines = listing.lines().filter(|line| line.starts_with('\t')).map(|line| line.split_whitespace().join(" "));
    lines.filter(|text| !text.is_empty() && !text.starts_with(['.', '#', '/']))
}

/// Reads a mnemonic and its operands, and says whether they are a copy. `None` for what is no work of the probe's.
type Reader = fn(&str, &str) -> Option<(Instruction, bool)>;

fn read(listing: &str, reader: Reader) -> Vec<Instruction> {
    let mut constants = HashSet::new();
    let mut code = vec![];
    for text in lines(listing) {
        let (mnemonic, operands) = text.split_once(' ').unwrap_or((&text, ""));
        // Jumps to labels only hold the probe together. The probe of a branch jumps to itself.
        let is_jump = operands.contains(".LBB") || operands.starts_with("sink");
        if is_jump || is_frame(mnemonic, operands) {
            continue;
        }
        let Some((mut inst, is_copy)) = reader(mnemonic, operands) else { continue };
        // An engine multiplies in the place of a division by a constant, which LLVM leaves to it.
        let divides = mnemonic.starts_with('i') && (mnemonic.contains(".div") || mnemonic.contains(".rem"));
        if divides && inst.reads.last().is_some_and(|divisor| constants.contains(divisor)) {
            inst.text += BY_CONSTANT;
        }
        let is_constant = inst.follows_from(&constants);
        inst.mark_results(&mut constants, is_constant);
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

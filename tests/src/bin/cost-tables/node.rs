//! Times instructions of WebAssembly under Node, for which no model exists.
//!
//! An instruction's result goes back into its first operand. One such chain gives its latency, and several side by side how long
//! it keeps its unit busy. If the two differ in type, the chain has conversions, whose own time is taken off.

mod signature;

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use itertools::Itertools;
use vplan_ir::target::Unit;
use vplan_tests::tools::run;

use self::signature::{Kind, Signature};
use crate::assembly::{BY_CONSTANT, Instruction};
use crate::model::{CALL_CYCLES, Cost};

/// The instructions that the core under the engine issues in a cycle.
pub const WIDTH: f64 = 6.0;
/// The instructions in a round of a timed loop.
const COPIES: usize = 24;
/// The chains of a loop whose units set its pace. More would not fit the registers.
const CHAINS: usize = 8;
/// A chain cannot go through memory, so these are the usual latencies of loads into the two kinds of register.
const LOAD_LATENCIES: [f64; 2] = [5.0, 8.0];

/// The cost of each instruction, by its text.
pub fn measure<'a>(code: &[&'a Instruction], llvm_bin: &Path) -> Result<HashMap<&'a str, Cost>> {
    let (calls, code): (Vec<&Instruction>, Vec<&Instruction>) = code.iter().partition(|inst| inst.is_call());
    let timed = code.iter().map(|inst| Timed::of(inst)).collect_vec();
    let clock = Timed::new("i32.add", 2);
    let ways_back = timed.iter().filter_map(Timed::way_back).unique().map(Timed::round_trip).collect_vec();
    let all = [&clock].into_iter().chain(&timed).chain(&ways_back).collect_vec();
    let nanoseconds: HashMap<&Timed, [f64; 2]> = all.iter().copied().zip(time(&all, llvm_bin)?).collect();
    let cycles = |timed: &Timed| nanoseconds[timed].map(|time| time / nanoseconds[&clock][0]);

    let mut costs: HashMap<&str, Cost> = HashMap::new();
    for (inst, timed) in code.iter().zip(&timed) {
        // Half of a round trip is the way back.
        let back = timed.way_back().map_or([0.0; 2], |kinds| cycles(&Timed::round_trip(kinds)).map(|time| time / 2.0));
        let [latency, busy] = [0, 1].map(|way| cycles(timed)[way] - back[way]);
        costs.insert(&inst.text, timed.cost(latency, busy));
    }
    let mut call = Cost { latency: 2.0 * CALL_CYCLES, ..Cost::default() };
    call.at_least(Unit::Issue, CALL_CYCLES);
    costs.extend(calls.into_iter().map(|inst| (inst.text.as_str(), call)));
    Ok(costs)
}

#[derive(PartialEq, Eq, Hash)]
struct Timed {
    /// As the assembler takes it.
    text: String,
    signature: Signature,
}

impl Timed {
    fn of(inst: &Instruction) -> Self {
        let own = Self::new(&inst.text, inst.operand_count());
        // The engine joins a comparison of integers with the branch that reads it, which a chain would not let it do.
        let is_test = own.signature.is_comparison && own.text.starts_with('i');
        if is_test { Self::new("i32.add", 2) } else { own }
    }

    fn new(text: &str, operands: usize) -> Self {
        let mnemonic = text.split(' ').next().unwrap_or_default();
        Self { text: text.trim_end().into(), signature: Signature::of(mnemonic, operands) }
    }

    /// The conversions from the first kind to the second, and then back.
    fn round_trip([from, to]: [Kind; 2]) -> Self {
        let signature = Signature { operands: vec![to], result: Some(from), is_comparison: false };
        Self { text: to.conversion_to(from).into(), signature }
    }

    fn accesses_memory(&self) -> bool {
        self.text.contains(".load") || self.text.contains(".store")
    }

    /// The kinds of its result and of its first operand, if they differ.
    fn way_back(&self) -> Option<[Kind; 2]> {
        let kinds = [self.signature.result?, self.signature.operands[0]];
        (kinds[0] != kinds[1] && !self.accesses_memory()).then_some(kinds)
    }

    fn cost(&self, latency: f64, busy: f64) -> Cost {
        let uses_vectors = self.signature.operands.iter().chain(&self.signature.result).any(|kind| !kind.is_integer());
        let has = |part: &str| self.text.contains(part);
        let (unit, latency) = match () {
            () if has(".load") => (Unit::Load, LOAD_LATENCIES[usize::from(uses_vectors)]),
            () if has(".store") => (Unit::Store, 1.0),
            () if has(BY_CONSTANT) => (Unit::Integer, latency),
            () if has("div") || has("rem") || has("sqrt") => (Unit::Divide, latency),
            () if uses_vectors => (Unit::Vector, latency),
            () => (Unit::Integer, latency),
        };
        let mut cost = Cost { latency: latency.max(1.0), ..Cost::default() };
        // Where the latency set the pace of all chains, the unit had time to spare.
        let is_waiting = unit != Unit::Divide && !self.accesses_memory() && busy < 1.1 * latency / CHAINS as f64;
        cost.at_least(unit, if is_waiting { busy.min(0.5) } else { busy }.max(1.0 / WIDTH));
        cost.at_least(
            Unit::Issue,
            if matches!(unit, Unit::Vector | Unit::Integer) { busy.min(latency) / 2.0 } else { 0.0 }.max(1.0 / WIDTH),
        );
        cost
    }

    /// A function that takes a number of rounds. Its first locals are the chains, and the others the further operands.
    fn function(&self, name: &str, chains: usize) -> String {
        let operands = &self.signature.operands;
        let kinds = std::iter::repeat_n(operands[0], chains).chain(operands[1..].iter().copied()).collect_vec();
        let mut lines =
            vec![format!(".globl {name}\n.export_name {name}, {name}\n{name}:\n.functype {name} (i32) -> ()")];
        lines.push(format!(".local {}", kinds.iter().map(|kind| kind.name()).format(", ")));
        for (local, kind) in (1..).zip(&kinds) {
            let address = kind.address_of_one(&self.text, local <= chains);
            // The engine must not see that the chains start alike.
            lines.push(format!(
                "i32.const {address}\n{0}.load 0\nlocal.set {local}\ni32.const 128\nlocal.get {local}\n{0}.store 0",
                kind.name()
            ));
        }
        lines.push("loop".into());
        lines.extend((0..COPIES).map(|copy| self.step(copy, chains)));
        lines.push("local.get 0\ni32.const 1\ni32.sub\nlocal.tee 0\nbr_if 0\nend_loop".into());
        lines.extend(
            (1..=chains).map(|local| format!("i32.const 128\nlocal.get {local}\n{}.store 0", operands[0].name())),
        );
        lines.push("end_function\n".into());
        lines.join("\n")
    }

    fn step(&self, copy: usize, chains: usize) -> String {
        let Signature { operands, result, .. } = &self.signature;
        let chain = 1 + copy % chains;
        let is_shift = self.text.contains(".sh") && !self.text.contains("shuffle");
        // Nearly all shifts are by a constant, or by an invariant that the engine prepares before the loop.
        let constant = if self.text.ends_with(BY_CONSTANT) { Some(10) } else { is_shift.then_some(1) };
        let further = |position: usize| match constant {
            Some(constant) => format!("{}.const {constant}", operands[position].name()),
            None => format!("local.get {}", chains + position),
        };
        let further = (1..operands.len()).map(further).join("\n");
        if self.accesses_memory() {
            let (mnemonic, lane) =
                self.text.split_once(' ').map_or((&*self.text, String::new()), |(it, lane)| (it, format!(", {lane}")));
            let end = if result.is_some() { "drop" } else { "" };
            return format!(
                "local.get 0\ni32.const 64\ni32.and\n{further}\n{mnemonic} {}{lane}\n{end}",
                256 + 16 * copy
            );
        }
        let back = self.way_back().map_or("", |[from, to]| from.conversion_to(to));
        format!("local.get {chain}\n{further}\n{}\n{back}\nlocal.set {chain}", self.text.trim_end_matches(BY_CONSTANT))
    }
}

/// For each, the nanoseconds of one instruction in one chain, and in several.
fn time(all: &[&Timed], llvm_bin: &Path) -> Result<Vec<[f64; 2]>> {
    let loops = all.iter().cartesian_product([1, CHAINS]).enumerate();
    let assembly = loops.map(|(index, (timed, chains))| timed.function(&format!("timed{index}"), chains)).join("");
    let folder = tempfile::tempdir()?;
    let [source, object, module, script] =
        ["timed.s", "timed.o", "timed.wasm", "node.js"].map(|name| folder.path().join(name));
    std::fs::write(&source, assembly)?;
    std::fs::write(&script, include_str!("node.js"))?;
    let mut assembler = Command::new(llvm_bin.join("llvm-mc"));
    assembler.args(["-triple=wasm32", "-mattr=+simd128,+sign-ext,+nontrapping-fptoint", "-filetype=obj"]);
    run(assembler.arg(source).arg("-o").arg(&object))?;
    run(Command::new(llvm_bin.join("wasm-ld")).arg("--no-entry").arg(object).arg("-o").arg(&module))?;
    // Without its first tier, the engine optimizes each function before it runs.
    let printed =
        run(Command::new("node").arg("--no-liftoff").arg(script).arg(module).arg((2 * all.len()).to_string()))?;
    let rounds: Vec<f64> = serde_json::from_str(&printed)?;
    Ok(rounds.into_iter().map(|round| round / COPIES as f64).tuples().map(|(one, several)| [one, several]).collect())
}

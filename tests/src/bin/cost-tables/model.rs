//! Asks llvm-mca what each instruction takes, and folds the ports of its model of a core into vplan's units.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;
use vplan_ir::target::{Cycles, Price, Unit};

use crate::assembly::{Instruction, Setting};
use crate::machines::Machine;

/// A [`Price`] before rounding, in cycles.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub busy: [f64; Unit::ALL.len()],
    pub latency: f64,
    pub instructions: u32,
}

impl Cost {
    /// Keeps `unit` busy for at least `time`.
    pub fn at_least(&mut self, unit: Unit, time: f64) {
        self.busy[unit as usize] = self.busy[unit as usize].max(time);
    }

    /// What is left without `copies` of a part that run side by side.
    pub fn without(self, part: &Self, copies: u32, width: f64) -> Self {
        let busy = std::array::from_fn(|unit| (self.busy[unit] - part.busy[unit] * f64::from(copies)).max(0.0));
        let instructions = self.instructions.saturating_sub(part.instructions * copies);
        let mut rest = Self { busy, latency: (self.latency - part.latency).max(0.0), instructions };
        // The part may take a dearer instruction when it stands alone.
        rest.at_least(Unit::Issue, f64::from(instructions) / width);
        rest
    }

    pub fn price(self) -> Price {
        let busy = |unit| Cycles((self.busy[unit as usize] * 100.0).round() as u64);
        let mut price = Unit::ALL.iter().copied().fold(Price::FREE, |price, unit| price.with(unit, busy(unit)));
        // However wide the work is, its last result cannot be there before the units are done with it.
        price.latency = Cycles::whole((self.latency.round() as u64).max(price.throughput().0.div_ceil(100)));
        price
    }
}

/// Ports that share a kind of work evenly, by the ends of their names.
type Ports = &'static [&'static str];

/// One of llvm-mca's models, and the meaning of its ports.
pub struct Model {
    cpu: &'static str,
    /// Micro-operations issued in a cycle.
    pub width: f64,
    /// The cycles that a vector load adds to an instruction.
    load_latency: f64,
    /// A memory access passes through each of these groups.
    load: &'static [Ports],
    store: &'static [Ports],
    integer: Ports,
    vector: Ports,
    /// Those that take AVX-512's or SVE's registers, where they are fewer.
    wide_vector: Ports,
    /// Those for scalar floats, where they are not the vector ports.
    float: Ports,
    /// An instruction that favours some vector ports counts against the unit of the first one that is busiest.
    favoured: &'static [(&'static str, Unit)],
}

pub const ICE_LAKE: Model = Model {
    cpu: "icelake-server",
    width: 6.0,
    load_latency: 7.0,
    load: &[&["Port2", "Port3"]],
    store: &[&["Port4", "Port9"]],
    integer: &["Port0", "Port1", "Port5", "Port6"],
    vector: &["Port0", "Port1", "Port5"],
    wide_vector: &["Port0", "Port5"],
    float: &[],
    favoured: &[("Port5", Unit::Shuffle), ("Port0", Unit::Multiply), ("Port1", Unit::Multiply)],
};

pub const ZEN_3: Model = Model {
    cpu: "znver3",
    width: 6.0,
    load_latency: 7.0,
    load: &[&["Load"], &["FP45"]],
    store: &[&["Store"], &["FPSt"]],
    integer: &["ALU0", "ALU1", "ALU2", "ALU3"],
    vector: &["FP0", "FP1", "FP2", "FP3"],
    wide_vector: &["FP0", "FP1", "FP2", "FP3"],
    float: &[],
    favoured: &[("FP0", Unit::Multiply), ("FP3", Unit::FloatAdd), ("FP1", Unit::Shuffle), ("FP2", Unit::Shuffle)],
};

pub const ZEN_4: Model = Model { cpu: "znver4", ..ZEN_3 };

pub const NEOVERSE_N2: Model = Model {
    cpu: "neoverse-n2",
    width: 5.0,
    load_latency: 6.0,
    load: &[&["L01", "L2"]],
    store: &[&["L01"]],
    integer: &["UnitS", "M0", "M1"],
    vector: &["V0", "V1"],
    wide_vector: &[],
    float: &[],
    favoured: &[("V0", Unit::Multiply), ("V1", Unit::Shuffle)],
};

pub const NEOVERSE_V1: Model = Model {
    cpu: "neoverse-v1",
    width: 8.0,
    vector: &["V0", "V1", "V2", "V3"],
    wide_vector: &["V0", "V1"],
    ..NEOVERSE_N2
};

pub const NEOVERSE_V2: Model =
    Model { cpu: "neoverse-v2", integer: &["S0", "S1", "S2", "S3", "M0", "M1"], wide_vector: &[], ..NEOVERSE_V1 };

/// LLVM has one model for all of Apple's cores: that of the A7.
pub const APPLE: Model = Model {
    cpu: "apple-m2",
    width: 6.0,
    load_latency: 4.0,
    load: &[&["UnitLS"]],
    store: &[&["UnitLS"]],
    integer: &["UnitI"],
    vector: &["UnitV"],
    wide_vector: &[],
    float: &[],
    favoured: &[],
};

/// An in-order core with 256-bit registers. One vector pipe takes integers and moves lanes, and the other takes floats.
pub const SPACEMIT_X60: Model = Model {
    cpu: "spacemit-x60",
    width: 2.0,
    load_latency: 3.0,
    load: &[&["_LS"], &["VLS"]],
    store: &[&["_LS"], &["VLS"]],
    integer: &["IEUA", "IEUB"],
    vector: &["VIEU", "VFP"],
    wide_vector: &[],
    float: &["_FP"],
    favoured: &[("VIEU", Unit::Shuffle), ("VFP", Unit::Multiply)],
};

/// An estimate for a function of the maths library, which no model sees into.
pub const CALL_CYCLES: f64 = 15.0;

/// The cost of each instruction, by its text.
pub fn measure<'a>(
    code: Vec<&'a Instruction>,
    machine: &Machine,
    model: &Model,
    llvm_bin: &Path,
) -> Result<HashMap<&'a str, Cost>> {
    if code.is_empty() {
        return Ok(HashMap::new());
    }
    let mut mca = Command::new(llvm_bin.join("llvm-mca"));
    mca.args(["-json", "-instruction-tables", "-mtriple", machine.triple(), "-mcpu", model.cpu]);
    let source = code.iter().map(|inst| source(inst)).join("\n");
    let report: Report = serde_json::from_str(&crate::run(&mut mca, &source)?).context("llvm-mca's report")?;
    let [region] = &report.code_regions;
    let timings = &region.instruction_info_view.instruction_list;
    ensure!(timings.len() == code.len(), "llvm-mca read {} of {} instructions", timings.len(), code.len());

    // A port that exists several times is listed as often, with a dot and a number.
    let ports = report.target_info.resources.iter().map(|name| (name.split('.').next().unwrap_or(name), 0.0));
    let mut pressures = vec![ports.collect_vec(); code.len()];
    for entry in &region.resource_pressure_view.resource_pressure_info {
        // One more row has the totals.
        if let Some(pressure) = pressures.get_mut(entry.instruction_index) {
            pressure[entry.resource_index].1 = entry.resource_usage;
        }
    }
    let costs = itertools::izip!(code, timings, pressures).map(|(inst, timing, pressure)| {
        let mut cost = model.fold(inst, timing, &pressure);
        machine.timed.iter().for_each(|timed| timed.correct(inst, &mut cost));
        (inst.text.as_str(), cost)
    });
    Ok(costs.collect())
}

/// The instruction as llvm-mca takes it.
fn source(inst: &Instruction) -> String {
    // Ice Lake's model has the dot product only in its AVX-512 encoding.
    let text = inst.text.trim_start_matches("{vex} ");
    Setting::of(inst).map_or(String::new(), Setting::instruments) + text
}

impl Model {
    fn fold(&self, inst: &Instruction, timing: &Timing, pressure: &[(&str, f64)]) -> Cost {
        let on = |ports: &[&str]| {
            let chosen = pressure.iter().filter(|(name, _)| ports.iter().any(|port| name.ends_with(port)));
            chosen.map(|&(_, time)| time).collect_vec()
        };
        let mean = |ports: &[&str]| on(ports).iter().sum::<f64>() / on(ports).len() as f64;
        let mut cost = Cost { latency: timing.latency, ..Cost::default() };
        if inst.is_call() {
            cost.at_least(Unit::Issue, CALL_CYCLES);
            return Cost { latency: 2.0 * CALL_CYCLES, ..cost };
        }

        let mut operations = timing.num_micro_opcodes;
        if inst.text.contains("(%rip)") {
            // A loop keeps the constant in a register.
            operations = (operations - 1.0).max(1.0);
            cost.latency = (cost.latency - self.load_latency).max(1.0);
        } else if timing.may_store {
            self.store.iter().for_each(|ports| cost.at_least(Unit::Store, mean(ports)));
        } else {
            self.load.iter().for_each(|ports| cost.at_least(Unit::Load, mean(ports)));
        }
        cost.at_least(Unit::Issue, operations / self.width);

        let is = |parts: &[&str]| parts.iter().any(|part| inst.mnemonic().contains(part));
        if is(&["div", "rem", "sqrt"]) {
            cost.at_least(Unit::Divide, timing.r_throughput);
        } else if inst.uses_only_sve_masks() && !timing.may_store && mean(self.vector) == 0.0 {
            // Only one or two of the integer ports work on masks, so their mean would be too little.
            cost.at_least(Unit::Integer, timing.r_throughput);
        } else if inst.uses_vectors() {
            let is_wide = inst.text.contains("zmm") || inst.uses_sve_vectors();
            let ports =
                if is_wide && mean(self.wide_vector) >= mean(self.vector) { self.wide_vector } else { self.vector };
            cost.at_least(Unit::Vector, mean(ports));
            if mean(ports) == 0.0 {
                // Some cores move a general register into a vector on an integer port.
                cost.at_least(Unit::Integer, mean(self.integer));
            }
            let most = on(ports).into_iter().fold(0.0, f64::max);
            let favoured = self.favoured.iter().find(|(port, _)| mean(&[port]) == most);
            if let Some(&(_, unit)) = favoured.filter(|_| most > mean(ports) + 0.01) {
                cost.at_least(unit, most.min(timing.r_throughput));
            }
        } else {
            cost.at_least(Unit::Integer, mean(self.integer));
            cost.at_least(Unit::FloatAdd, on(self.float).iter().sum());
            if is(&["mul", "madd", "msub"]) {
                cost.at_least(Unit::Multiply, timing.r_throughput);
            }
        }
        cost
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Report {
    code_regions: [Region; 1],
    target_info: TargetInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TargetInfo {
    resources: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Region {
    instruction_info_view: Timings,
    resource_pressure_view: Pressures,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Timings {
    instruction_list: Vec<Timing>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Timing {
    latency: f64,
    num_micro_opcodes: f64,
    r_throughput: f64,
    #[serde(rename = "mayStore")]
    may_store: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Pressures {
    resource_pressure_info: Vec<Pressure>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Pressure {
    instruction_index: usize,
    resource_index: usize,
    resource_usage: f64,
}

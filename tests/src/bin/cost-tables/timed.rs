//! Timings from a Zen 4 core, for what llvm-mca has badly wrong in every model that could stand in for it.
//!
//! Each is the time of one instruction in a loop of independent copies, on data in the first-level cache. The
//! corrections for Arm and RISC-V are no timings: they make a model agree with itself.

use vplan_ir::target::Unit;

use crate::assembly::{Instruction, Setting};
use crate::model::Cost;

pub enum Timed {
    /// Ice Lake's model has 102 cycles of latency at any width, and Zen's does not overlap divisions.
    Division,
    /// The models move 512 bits as fast as 256, and Zen's stores only one general register in a cycle.
    MemoryPorts,
    /// AVX's masked store is microcode on Zen, which stops all other issue for two cycles a lane.
    MaskedStore,
    /// These are microcode too, which Zen's model takes for one plain load or store.
    GatherAndScatter,
    /// Zen 4 takes two turns for 512 bits, which its model forgets for shifts and comparisons.
    TwoHalves,
    /// Zen's models have a few common instructions two to four times too slow.
    SlowInModel,
    /// No timing: Apple's model takes each operation on two general registers for one that shifts an operand first.
    Unshifted,
    /// No timing: the X60's model takes a cycle for each element of a strided or segmented access. This holds indexed
    /// ones to the same.
    ByElement,
    /// No timing: some gathers and scatters of SVE cost hardly more than a plain access in the models. This holds all
    /// of them to the half cycle for each lane that V2's model has for most.
    SveByLane { register_bits: f64 },
    /// No timing: N2's model starts a division of SVE in every cycle, though NEON's keep that divider until they end.
    SveDivision,
}

const ARITHMETIC: [Unit; 5] = [Unit::Integer, Unit::Vector, Unit::Multiply, Unit::FloatAdd, Unit::Shuffle];

/// The time of those instructions, at up to 256 bits.
const QUICKER: [(&str, f64); 5] =
    [("vfmadd", 0.5), ("vpdpbusd", 0.5), ("vcvttss2si", 1.0), ("vcvttsd2si", 1.0), ("mulb", 1.0)];

const UNSHIFTED: [&str; 10] = ["add", "adds", "sub", "subs", "neg", "cmp", "and", "orr", "eor", "bic"];

fn scale(cost: &mut Cost, factor: f64) {
    ARITHMETIC.iter().for_each(|&unit| cost.busy[unit as usize] *= factor);
}

const X60_REGISTER_BITS: f64 = 256.0;
/// That of its quickest load of a vector.
const X60_LOAD_LATENCY: f64 = 3.0;

/// For an access of RISC-V that goes element by element, how many of them each lane takes.
fn elements_in_lane(mnemonic: &str) -> Option<f64> {
    let kind = mnemonic.strip_prefix("vl").or(mnemonic.strip_prefix("vs"))?;
    if let Some((_, rest)) = kind.split_once("seg") {
        return rest.get(..1)?.parse().ok();
    }
    let is_strided = kind.strip_prefix("se").is_some_and(|bits| bits.starts_with(|c: char| c.is_ascii_digit()));
    (is_strided || kind.contains("xei")).then_some(1.0)
}

impl Timed {
    pub fn correct(&self, inst: &Instruction, cost: &mut Cost) {
        let mnemonic = inst.mnemonic();
        let bits = [("zmm", 512.0), ("ymm", 256.0)].into_iter().find(|(name, _)| inst.text.contains(name));
        let bits = bits.map_or(128.0, |(_, bits)| bits);
        let lanes = bits / if mnemonic.ends_with('q') || mnemonic.ends_with("pd") { 64.0 } else { 32.0 };
        let is_store = cost.busy[Unit::Store as usize] > 0.0;
        let access = if is_store { Unit::Store } else { Unit::Load };
        match self {
            Self::Division if mnemonic.contains("div") && !inst.uses_vectors() => {
                let (time, latency) = if mnemonic.ends_with('q') { (8.0, 18.0) } else { (6.0, 12.0) };
                *cost = Cost { latency, ..Cost::default() };
                cost.at_least(Unit::Issue, 0.5);
                cost.at_least(Unit::Divide, time);
            }
            Self::MemoryPorts if is_store => {
                let time = if inst.uses_vectors() { f64::max(1.0, bits / 256.0) } else { 0.5 };
                cost.busy[Unit::Store as usize] = time;
            }
            Self::MemoryPorts if bits == 512.0 && inst.text.contains("(%rdi") => cost.at_least(Unit::Load, 1.0),
            Self::MaskedStore if mnemonic.contains("maskmov") && is_store => cost.at_least(Unit::Issue, 2.0 * lanes),
            Self::GatherAndScatter if mnemonic.contains("gather") => {
                cost.at_least(Unit::Issue, 1.5 + 1.5 * lanes);
                cost.latency = cost.latency.max(20.0);
            }
            Self::GatherAndScatter if mnemonic.contains("scatter") => cost.at_least(Unit::Issue, 1.5 + 1.7 * lanes),
            Self::TwoHalves if bits == 512.0 && cost.busy[Unit::Vector as usize] == 0.25 => scale(cost, 2.0),
            Self::SlowInModel => {
                if let Some((_, time)) = QUICKER.iter().find(|(start, _)| mnemonic.starts_with(start)) {
                    let modelled = ARITHMETIC.iter().map(|&unit| cost.busy[unit as usize]).fold(0.0, f64::max);
                    scale(cost, f64::min(1.0, time * f64::max(1.0, bits / 256.0) / modelled));
                }
            }
            Self::Unshifted
                if UNSHIFTED.contains(&mnemonic) && !inst.uses_vectors() && inst.text.matches(',').count() < 3 =>
            {
                cost.latency = 1.0;
                cost.busy[Unit::Integer as usize] = 0.25;
            }
            Self::ByElement => {
                if let Some((setting, fields)) = Setting::of(inst).zip(elements_in_lane(mnemonic)) {
                    let time = setting.lanes(X60_REGISTER_BITS) * fields;
                    cost.busy[access as usize] = time;
                    cost.latency = time.max(X60_LOAD_LATENCY);
                }
            }
            Self::SveByLane { register_bits } if inst.has_sve_indices() => {
                let lane_bits = if inst.text.contains(".d }") { 64.0 } else { 32.0 };
                cost.at_least(access, 0.5 * register_bits / lane_bits);
            }
            Self::SveDivision if inst.uses_sve_vectors() && cost.busy[Unit::Divide as usize] > 0.0 => {
                cost.at_least(Unit::Divide, cost.latency);
            }
            _ => {}
        }
    }
}

//! Timings from a Zen 4 core, for what llvm-mca has badly wrong in every model that could stand in for it.
//!
//! Each is the time of one instruction in a loop of independent copies, on data in the first-level cache.

use vplan_ir::target::Unit;

use crate::assembly::Instruction;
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
}

const ARITHMETIC: [Unit; 5] = [Unit::Integer, Unit::Vector, Unit::Multiply, Unit::FloatAdd, Unit::Shuffle];

/// The time of those instructions, at up to 256 bits.
const QUICKER: [(&str, f64); 5] =
    [("vfmadd", 0.5), ("vpdpbusd", 0.5), ("vcvttss2si", 1.0), ("vcvttsd2si", 1.0), ("mulb", 1.0)];

const UNSHIFTED: [&str; 10] = ["add", "adds", "sub", "subs", "neg", "cmp", "and", "orr", "eor", "bic"];

fn scale(cost: &mut Cost, factor: f64) {
    ARITHMETIC.iter().for_each(|&unit| cost.busy[unit as usize] *= factor);
}

impl Timed {
    pub fn correct(&self, inst: &Instruction, cost: &mut Cost) {
        let mnemonic = inst.mnemonic();
        let bits = [("zmm", 512.0), ("ymm", 256.0)].into_iter().find(|(name, _)| inst.text.contains(name));
        let bits = bits.map_or(128.0, |(_, bits)| bits);
        let lanes = bits / if mnemonic.ends_with('q') || mnemonic.ends_with("pd") { 64.0 } else { 32.0 };
        let is_store = cost.busy[Unit::Store as usize] > 0.0;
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
            _ => {}
        }
    }
}

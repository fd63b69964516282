//! `--dispatch`: which levels of x86-64 a function gains enough from to be compiled for them too. `shim/dispatch.h` makes the clones.

use anyhow::Result;
use itertools::Itertools;
use vplan_ir::target::{Feature, Target};
use vplan_llvm::Machine;
use vplan_vectorize::Reason;

use super::channel::Channel;
use crate::flags::{Level, PassFlags, Scope};
use crate::input::Input;
use crate::passes::{self, Done};
use crate::remarks::{LoopReport, SeedReport};

/// The loops of a clone have to save this share of the time of one of them. That makes up for the choice and for the model's errors.
const LEAST_SAVING: f64 = 0.2;
/// They have to save the whole time of one more for each so many instructions of the function, since all of it is cloned.
const INSTRUCTIONS_FOR_A_LOOP: f64 = 800.0;
/// Straight-line code has to save so many cycles, and so many more for each instruction of the function.
const LEAST_CYCLES: [f64; 2] = [4.0, 0.05];

/// Orders clones of the one function in `input`, which gave `own` for its own machine.
pub fn order_clones(
    channel: &mut Channel,
    input: &Input,
    own: &Done<'_>,
    levels: &[Level],
    flags: &PassFlags,
    scope: Scope,
) -> Result<()> {
    let has_hope = |report: &LoopReport| {
        report.refusal().is_none_or(|main| matches!(main.reason, Reason::NotProfitable | Reason::WithinIteration))
    };
    if !own.loops.iter().any(has_hope) && own.seeds.is_empty() {
        return Ok(());
    }
    let module = input.parse()?;
    let machine = module.machine(0);
    if !machine.triple.starts_with("x86_64") || !machine.triple.contains("linux") {
        return Ok(());
    }
    let function = module.read_function(0).map_err(|error| input.locate(&error))?.function;
    let size = function.blocks().map(|block| function.insts(block).len()).sum::<usize>() as f64;

    let processor = machine.processor();
    let fusing = if processor.has(Feature::Fma) { "fused" } else { "unfused" };
    let mut clones: Vec<String> = Vec::new();
    let mut best = Speeds::of(own);
    let mut flags = flags.for_trial();
    let is_open = |level: &Level| !processor.has(level.hallmark()) && may_rise_to(&machine, *level);
    for level in levels.iter().copied().sorted().dedup().filter(is_open) {
        let features = machine.features.iter().cloned().chain([level.features()]).join(",");
        let Machine { triple, cpu, tune_cpu, prefer_vector_width, .. } = &machine;
        flags.use_target(Target::for_machine(
            triple,
            cpu.as_deref(),
            tune_cpu.as_deref(),
            Some(&features),
            *prefer_vector_width,
        )?);
        let speeds = Speeds::of(&passes::run_in_pool(input, &flags, scope)?);
        if speeds.pay_for_clone(&best, size) {
            clones.extend([level.number().to_string(), level.suffix(), level.features()]);
            best = speeds;
        }
    }
    if !clones.is_empty() {
        channel.push(&[["clone", include_str!("level.ll"), fusing].map(String::from).to_vec(), clones].concat());
    }
    Ok(())
}

/// Code that has turned a feature off, as a kernel's does with vector registers, means that.
fn may_rise_to(machine: &Machine, level: Level) -> bool {
    let needed = format!("+sse,+sse2,{}", level.features());
    let forbids = |feature: &str| match feature.strip_prefix('-') {
        Some(name) => needed.split(',').any(|it| it.strip_prefix('+') == Some(name)),
        None => feature == "+soft-float",
    };
    !machine.features.as_deref().unwrap_or_default().split(',').any(forbids)
}

/// What the passes expect of a function on one machine.
struct Speeds {
    /// The speed-up of each loop.
    loops: Vec<f64>,
    /// The cycles that straight-line code saves.
    cycles: f64,
}

impl Speeds {
    fn of(done: &Done<'_>) -> Self {
        let speedup = |report: &LoopReport| report.decision.as_ref().map_or(1.0, |decision| decision.speedup.into());
        Self {
            loops: done.loops.iter().map(speedup).collect(),
            cycles: done.seeds.iter().map(SeedReport::saved_cycles).sum(),
        }
    }

    fn pay_for_clone(&self, lower: &Self, size: f64) -> bool {
        // A loop that is vectorized with the one around it has no speed-up of its own, so a loss here is none.
        let savings = self.loops.iter().zip(&lower.loops).map(|(own, lower)| (1.0 - lower / own).max(0.0));
        savings.sum::<f64>() >= LEAST_SAVING + size / INSTRUCTIONS_FOR_A_LOOP
            || self.cycles - lower.cycles >= LEAST_CYCLES[0] + LEAST_CYCLES[1] * size
    }
}

//! `--dispatch`: which levels of x86-64 a function gains enough from to be compiled for them too. `shim/dispatch.h` makes the clones.

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::{Cfg, Frequencies, Loops};
use vplan_ir::target::{Feature, Target};
use vplan_ir::{Block, Effects, Function, Inst, InstKind};
use vplan_llvm::Machine;
use vplan_vectorize::Reason;

use super::channel::Channel;
use crate::flags::{Level, PassFlags, Scope};
use crate::input::Input;
use crate::passes::{self, Done};
use crate::remarks::{LoopReport, SeedReport};

/// The loops of a clone have to save this share of the function's time. That makes up for the choice and for the model's errors.
const LEAST_SAVING: f64 = 0.06;
/// All of the function is cloned, and this many instructions of it cost as much as its whole time.
const DEAR_SIZE: f64 = 1200.0;
/// A call is taken to last as long as this many instructions.
const CALL_SIZE: f64 = 30.0;
/// Straight-line code has to save so many cycles, and so many more for each instruction of the function.
const LEAST_CYCLES: [f64; 2] = [4.0, 0.05];

/// The clones that one function gets.
#[derive(Default)]
pub struct Clones {
    /// From the lowest on.
    levels: Vec<Level>,
    /// Whether the function's own machine may fuse a product and a sum.
    is_fused: bool,
}

impl Clones {
    /// Whether few machines are left to run the function's own code.
    pub fn take_most_machines(&self) -> bool {
        self.levels.first().is_some_and(|&lowest| lowest <= Level::V3)
    }

    /// Has the shim make them.
    pub fn order(&self, channel: &mut Channel) {
        if self.levels.is_empty() {
            return;
        }
        let fusing = if self.is_fused { "fused" } else { "unfused" };
        let start = ["clone", include_str!("level.ll"), fusing].map(String::from);
        let levels =
            self.levels.iter().flat_map(|level| [level.number().to_string(), level.suffix(), level.features()]);
        channel.push(&start.into_iter().chain(levels).collect_vec());
    }
}

/// The clones that pay for the one function in `input`, which gave `own` for its own machine.
pub fn choose(input: &Input, own: &Done<'_>, levels: &[Level], flags: &PassFlags, scope: Scope) -> Result<Clones> {
    let has_hope = |report: &LoopReport| {
        report.refusal().is_none_or(|main| matches!(main.reason, Reason::NotProfitable | Reason::WithinIteration))
    };
    if !own.loops.iter().any(has_hope) && own.seeds.is_empty() {
        return Ok(Clones::default());
    }
    let module = input.parse()?;
    let machine = module.machine(0);
    if !machine.triple.starts_with("x86_64") || !machine.triple.contains("linux") {
        return Ok(Clones::default());
    }
    let function = module.read_function(0).map_err(|error| input.locate(&error))?.function;
    let work = Work::of(&function);

    let processor = machine.processor();
    let mut clones = Clones { levels: Vec::new(), is_fused: processor.has(Feature::Fma) };
    let mut best = work.speed_after(own);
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
        let speed = work.speed_after(&passes::run_in_pool(input, &flags, scope)?);
        if speed.pays_for_clone(&best, work.size) {
            clones.levels.push(level);
            best = speed;
        }
    }
    Ok(clones)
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

/// Where a scalar function is likely to spend its time.
struct Work {
    loops: Loops,
    /// For each block, the instructions that it runs in one call.
    blocks: Vec<(Block, f64)>,
    /// The instructions that it has.
    size: f64,
}

/// What the passes expect of a function on one machine.
struct Speed {
    /// The time of a call, in scalar instructions, with what its loops save.
    time: f64,
    /// The cycles that straight-line code saves.
    saved_cycles: f64,
}

impl Work {
    fn of(function: &Function) -> Self {
        let cfg = Cfg::new(function);
        let loops = Loops::new(function, &cfg);
        let frequencies = Frequencies::new(function, &cfg, &loops);
        let length = |inst: &Inst| match inst.kind {
            _ if inst.effects() == Effects::HINT => 0.0,
            InstKind::Opaque(_) if inst.effects().contains(Effects::WRITES) => CALL_SIZE,
            _ => 1.0,
        };
        let of_block = |&block: &Block| {
            let own: f64 = function.body(block).map(|(_, inst)| length(inst)).sum();
            (block, own * frequencies.of_block(block))
        };
        let blocks = cfg.reverse_post_order().iter().map(of_block).collect();
        let size = function.blocks().map(|block| function.insts(block).len()).sum::<usize>() as f64;
        Self { loops, blocks, size }
    }

    fn speed_after(&self, done: &Done<'_>) -> Speed {
        let saving = |report: &LoopReport| Some((report.header, f64::from(report.decision.as_ref()?.saving)));
        let savings: FxHashMap<Block, f64> = done.loops.iter().filter_map(saving).collect();
        let time_of = |&(block, work): &(Block, f64)| {
            let around = std::iter::successors(self.loops.of_block(block), |&id| self.loops[id].parent);
            let best = around.filter_map(|id| savings.get(&self.loops[id].header).copied()).fold(0.0, f64::max);
            work * (1.0 - best)
        };
        Speed {
            time: self.blocks.iter().map(time_of).sum(),
            saved_cycles: done.seeds.iter().map(SeedReport::saved_cycles).sum(),
        }
    }
}

impl Speed {
    fn pays_for_clone(&self, lower: &Self, size: f64) -> bool {
        1.0 - self.time / lower.time >= LEAST_SAVING + size / DEAR_SIZE
            || self.saved_cycles - lower.saved_cycles >= LEAST_CYCLES[0] + LEAST_CYCLES[1] * size
    }
}

//! The one cost model. It looks at nothing but the plan that would be lowered and the target's prices.
//!
//! A round of a loop takes as long as the slowest of three things: the busiest unit of the core, with spills counted
//! in; the longest chain from a phi to its next value; and stores that later loads have to wait for. The rounds of its
//! inner loops come on top, and those may also wait for cache lines.

mod accesses;
mod forms;
mod lines;
mod operations;
mod prices;
mod registers;
mod waits;

use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan_ir::Op;
use vplan_ir::target::{Cycles, Price, Target};
use vplan_recipes::{Opcode, Recipe, ValueId};

pub(crate) use prices::Pricer;
use waits::{Timing, Waits};

use crate::{BlockId, LoopShape, Plan, Stage};

/// A masked access that takes this long for one vector is worth a branch to avoid.
pub(crate) const DEAR_ACCESS: Cycles = Cycles::whole(6);
/// What taking the backedge adds to a round, beyond its instructions.
#[doc(hidden)]
pub const BACKEDGE: Cycles = Cycles(100);
/// Back ends unroll a small scalar loop, so that is charged less.
const SCALAR_BACKEDGE: Cycles = Cycles(60);
/// A core takes one branch in a cycle at most.
const SHORTEST_ROUND: Cycles = Cycles::whole(1);
/// The frequency of a block that runs in every round.
const ALWAYS: u32 = 64;
/// That of one that finds a new minimum.
const SELDOM: u32 = 6;
/// The rounds to expect of an inner loop, unless it is known to have at most [`LONGEST_GUESS`].
const INNER_ROUNDS: u64 = 32;
const LONGEST_GUESS: u64 = 1024;

/// What a stage is expected to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StageCost {
    /// One round of its loop, in a long run.
    pub round: Cycles,
    /// Everything before and after the loop.
    pub overhead: Cycles,
    /// About how many instructions it has.
    pub size: u32,
    /// What a round takes of the core's busiest unit, without its inner loops. The rest of its time it waits.
    pub busy: Cycles,
}

/// Costs a stage at the width that it has. A scalar stage, before predication, stands for the source loop.
pub fn of_stage(plan: &Plan, stage: Stage, target: &Target) -> StageCost {
    let (pricer, frequencies) = (Pricer::new(plan, target), frequencies(plan, stage.region));
    let all = plan.recipes_in(None);
    let (mut outside, mut size, mut timings) = (Price::FREE, 0, SecondaryMap::with_capacity(all.len()));
    let mut work: SecondaryMap<BlockId, Price> = SecondaryMap::new();
    for (position, id) in all.into_iter().enumerate() {
        let (price, block) = (pricer.recipe(id) + pricer.conversions(id), plan.block_of(id));
        let frequency = frequencies.get(block).copied();
        let is_update = frequency.is_some() && is_update(plan, block);
        timings.insert(id, Timing { position, latency: if is_update { Cycles::ZERO } else { price.latency } });
        size += pricer.instructions(id);
        // A run starts with a few rounds that do update.
        if is_update || frequency.is_none() {
            outside += price * (1 + u32::from(is_update));
        }
        if let Some((frequency, region)) = frequency.zip(loop_around(plan, stage, block)) {
            work.insert(region, work.get(region).copied().unwrap_or_default() + price * frequency);
        }
    }
    let fetching = |region: BlockId| {
        let own = plan
            .recipes_in(Some(region))
            .into_iter()
            .filter(|&id| loop_around(plan, stage, plan.block_of(id)) == Some(region));
        let accesses = own.flat_map(|id| plan[id].memories()).unique_by(|memory| memory.id);
        accesses.fold(Cycles::ZERO, |time, memory| time + lines::fetching(memory, stage.width.lanes()))
    };
    let mut rounds: SecondaryMap<BlockId, Cycles> = SecondaryMap::new();
    let (mut overhead, mut busy) = (Cycles::ZERO, Cycles::ZERO);
    for region in stage.inner_loops(plan).into_iter().rev().filter(|&it| repeats(plan, it)).chain([stage.region]) {
        let Some((shape, inner)) = plan.loop_shape(region).zip(plan.region(region)) else { continue };
        let own = Stage { region, header: inner.entry, latch: inner.exiting, ..stage };
        let body = &own.body(plan);
        let (pressure, work) = (registers::pressure(&pricer, own, body), work.get(region).copied().unwrap_or_default());
        busy = (work + pressure.spills * ALWAYS).throughput() / ALWAYS.into();
        let waits = Waits { plan, stage: own, body, timings: &timings };
        let backedge = if stage.width.vf == 1 { SCALAR_BACKEDGE } else { BACKEDGE };
        let by_rows =
            if region == stage.region { Cycles::ZERO } else { waits.forwarding_by_rows().max(fetching(region)) };
        let round = busy.max(SHORTEST_ROUND).max(waits.carried()).max(waits.forwarding()).max(by_rows)
            + backedge * (shape.max_rounds != Some(1)).into()
            + waits.under_tail_mask()
            + rounds.get(region).copied().unwrap_or_default();
        overhead = (outside + pressure.set_up).weight() + waits.after_tail_mask();
        match plan.parent(region) {
            Some(parent) => {
                // A loop that lanes leave at different times lasts as long as the slowest of them.
                let thirds = if tests_any_lane(plan, own.latch) { 2 + stage.width.lanes().ilog2() } else { 3 };
                let count = inner_rounds(shape) * u64::from(thirds) / 3;
                let time = round * count + target.mispredict / 4;
                rounds.insert(parent, rounds.get(parent).copied().unwrap_or_default() + time);
            }
            None => _ = rounds.insert(region, round),
        }
    }
    StageCost { round: rounds[stage.region], overhead, size, busy }
}

fn repeats(plan: &Plan, block: BlockId) -> bool {
    plan.loop_shape(block).is_some_and(|shape| shape.max_rounds != Some(1))
}

fn loop_around(plan: &Plan, stage: Stage, block: BlockId) -> Option<BlockId> {
    std::iter::successors(plan.parent(block), |&region| plan.parent(region))
        .find(|&it| it == stage.region || repeats(plan, it))
}

fn enters_loop(plan: &Plan, block: BlockId) -> bool {
    plan.successors(block).iter().any(|&to| plan.loop_shape(to).is_some())
}

/// Whether a block branches on whether any lane of a mask is on, or none.
fn tests_any_lane(plan: &Plan, block: BlockId) -> bool {
    let source = |recipe: &Recipe| plan.recipe_of(*recipe.operands().first()?);
    let conditions = std::iter::successors(plan.terminator(block).and_then(|id| source(&plan[id])), |&it| source(it));
    let mut opcodes = conditions.map(|recipe| recipe.as_instruction().map(|(opcode, _)| opcode));
    opcodes.find(|&opcode| opcode != Some(Opcode::Not)) == Some(Some(Opcode::AnyLane))
}

/// Whether a block does work that is skipped unless some lane needs it.
fn is_update(plan: &Plan, block: BlockId) -> bool {
    let &[from] = plan.predecessors(block) else { return false };
    matches!(*plan.successors(from), [first, second] if first == block && plan.parent(second) == plan.parent(block))
        && tests_any_lane(plan, from)
        && !enters_loop(plan, block)
}

/// If a block tests whether all lanes are in their stretches of a staggered loop, how often they are not.
fn edge_share(plan: &Plan, block: BlockId) -> Option<u32> {
    let (Opcode::AllLanes, &[mask]) =
        plan.recipe_of(*plan[plan.terminator(block)?].operands().first()?)?.as_instruction()?
    else {
        return None;
    };
    let mut around = std::iter::successors(plan.parent(block), |&region| plan.parent(region));
    let shape = around.find_map(|region| plan.loop_shape(region).filter(|shape| shape.stagger > 0))?;
    let edge = u64::from(shape.stagger) * u64::from(shape.width.lanes() - 1);
    is_by_counters(plan, mask).then(|| (u64::from(ALWAYS) * edge / inner_rounds(shape)).min(ALWAYS.into()) as u32)
}

/// Whether a mask depends on no data.
fn is_by_counters(plan: &Plan, value: ValueId) -> bool {
    plan.recipe_of(value).is_none_or(|recipe| match recipe {
        Recipe::Instruction { opcode: Opcode::ActiveLaneMask(_), .. } | Recipe::WidenIntOrFpInduction { .. } => true,
        _ if plan.is_uniform(value) => true,
        Recipe::Instruction { opcode: Opcode::Not | Opcode::LogicalAnd, .. }
        | Recipe::Widen { op: Op::ICmp(_), .. } => {
            recipe.operands().iter().all(|&operand| is_by_counters(plan, operand))
        }
        _ => false,
    })
}

/// The rounds to expect of an inner loop.
fn inner_rounds(shape: LoopShape) -> u64 {
    let guess = INNER_ROUNDS + u64::from(shape.stagger) * u64::from(shape.width.lanes() - 1) / 2;
    shape.max_rounds.filter(|&most| most <= LONGEST_GUESS).unwrap_or(guess)
}

/// How often each block of a loop runs in a round of the loop around it. A branch goes each of its ways alike, unless one
/// is a side exit, enters a loop or is an update that needs some lane on.
fn frequencies(plan: &Plan, region: BlockId) -> SecondaryMap<BlockId, u32> {
    let mut frequencies: SecondaryMap<BlockId, u32> = SecondaryMap::new();
    for block in plan.deep_order(Some(region)) {
        let share = |&from: &BlockId| {
            let ways = plan.successors(from).iter().filter(|&&to| plan.parent(to) == plan.parent(from)).count() as u32;
            let is_likely = enters_loop(plan, block) || tests_any_lane(plan, from);
            if let Some(edge) = edge_share(plan, from) {
                return frequencies[from] * if plan.successors(from)[0] == block { ALWAYS - edge } else { edge }
                    / ALWAYS;
            }
            if is_update(plan, block) { SELDOM } else { frequencies[from].div_ceil(if is_likely { 1 } else { ways }) }
        };
        let in_replicator = plan.parent(block).filter(|&parent| plan.loop_shape(parent).is_none());
        let inherited = || in_replicator.map_or(ALWAYS, |parent| frequencies[parent]);
        let frequency = plan.predecessors(block).iter().map(share).reduce(|sum, it| sum + it).unwrap_or_else(inherited);
        frequencies.insert(block, frequency.min(ALWAYS));
    }
    frequencies
}

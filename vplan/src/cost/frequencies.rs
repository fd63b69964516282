//! How often the blocks of a stage are expected to run.

use rustc_hash::FxHashSet;
use slotmap::SecondaryMap;
use vplan_recipes::{Opcode, Recipe, ValueId};

use super::odds::Odds;
use crate::{BlockId, LoopShape, Plan, RecipeId};

/// The frequency of a block that runs in every round.
pub(super) const ALWAYS: u32 = 64;
/// That of one that finds a new minimum.
const SELDOM: u32 = 6;
/// The rounds to expect of an inner loop, unless it is known to have at most [`LONGEST_GUESS`].
pub(super) const INNER_ROUNDS: u64 = 32;
const LONGEST_GUESS: u64 = 1024;

/// The sizes that nests are compared at. Each stands for the iterations of every loop whose count is not known, and for
/// the elements in a row. They range from a matrix in a few lines to one that no core's own caches hold. That one
/// is a power of two, as large matrices often are.
pub const SIZES: [u64; 4] = [14, 45, 140, 512];

fn enters_loop(plan: &Plan, block: BlockId) -> bool {
    plan.successors(block).iter().any(|&to| plan.loop_shape(to).is_some())
}

/// Whether a block branches on whether any lane of a mask is on, or none.
pub(super) fn tests_any_lane(plan: &Plan, block: BlockId) -> bool {
    let source = |recipe: &Recipe| plan.recipe_of(*recipe.operands().first()?);
    let conditions = std::iter::successors(plan.terminator(block).and_then(|id| source(&plan[id])), |&it| source(it));
    let mut opcodes = conditions.map(|recipe| recipe.as_instruction().map(|(opcode, _)| opcode));
    opcodes.find(|&opcode| opcode != Some(Opcode::Not)) == Some(Some(Opcode::AnyLane))
}

/// Whether the branch at the end of a loop waits for what the loop loads or computes in floats, and not only for counters.
pub(super) fn ends_on_data(plan: &Plan, region: BlockId, latch: BlockId) -> bool {
    let mut pending: Vec<RecipeId> = plan.terminator(latch).into_iter().collect();
    let mut seen: FxHashSet<RecipeId> = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if !plan.is_inside(plan.block_of(id), region) || !seen.insert(id) {
            continue;
        }
        let operands = plan[id].operands();
        if plan[id].touches_memory() || operands.iter().any(|&operand| plan.element(operand).is_float()) {
            return true;
        }
        pending.extend(operands.iter().filter_map(|&operand| plan.definer(operand)));
    }
    false
}

/// Whether a block updates carried values, and is skipped unless some lane needs it.
pub(super) fn is_update(plan: &Plan, block: BlockId) -> bool {
    let &[from] = plan.predecessors(block) else { return false };
    matches!(*plan.successors(from), [first, second] if first == block && plan.successors(block) == [second])
        && tests_any_lane(plan, from)
        && plan.region(block).is_none()
        && plan.recipes(block).all(|id| !plan[id].touches_memory())
}

/// Whether a recipe is or has a branch that goes by data.
pub(super) fn branches_on_data(plan: &Plan, id: RecipeId) -> bool {
    match &plan[id] {
        Recipe::Serial { .. } => true,
        Recipe::Instruction { opcode: Opcode::Switch, .. } => true,
        _ => plan.terminator(plan.block_of(id)) == Some(id) && first_way(plan, plan.block_of(id), Odds::Even).is_some(),
    }
}

/// If a block goes one of two ways within its loop by data, how often it goes the first.
pub(super) fn first_way(plan: &Plan, block: BlockId, odds: Odds) -> Option<u32> {
    let &[first, second] = plan.successors(block) else { return None };
    let stays = |to: BlockId| plan.parent(to) == plan.parent(block) && !enters_loop(plan, to);
    if !stays(first) || !stays(second) || is_update(plan, first) {
        return None;
    }
    let condition = *plan[plan.terminator(block)?].operands().first()?;
    let lanes = |mask: ValueId| plan.ty(mask).width.map_or(1, |width| width.lanes());
    let (mask, share) = match plan.recipe_of(condition).and_then(Recipe::as_instruction) {
        Some((Opcode::AllLanes, &[mask])) => (mask, odds.all_lanes(lanes(mask))),
        Some((Opcode::AnyLane, &[mask])) => (mask, odds.any_lane(lanes(mask))),
        _ if let Some(chance) = plan.chance(plan.terminator(block)?) => (condition, Odds::measured(chance).one_lane()),
        // The odds are those of doing the work, so they are of the second way if the first skips that.
        _ if plan.predecessors(first).len() > 1 => (condition, ALWAYS - odds.one_lane()),
        _ => (condition, odds.one_lane()),
    };
    (!is_by_counters(plan, mask)).then_some(share)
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
    is_by_counters(plan, mask)
        .then(|| (u64::from(ALWAYS) * edge / inner_rounds(shape, INNER_ROUNDS)).min(ALWAYS.into()) as u32)
}

/// Whether a value is made of counters and invariants in a few steps, so that a branch on it is predicted.
pub(crate) fn is_by_counters(plan: &Plan, value: ValueId) -> bool {
    fn within(plan: &Plan, value: ValueId, steps: u32) -> bool {
        plan.recipe_of(value).is_none_or(|recipe| match recipe {
            Recipe::Instruction { opcode: Opcode::ActiveLaneMask(_), .. }
            | Recipe::ActiveLaneMaskPhi { .. }
            | Recipe::WidenCanonicalIv { .. }
            | Recipe::WidenIntOrFpInduction { .. }
            | Recipe::ScalarIvSteps { .. } => true,
            _ if plan.is_uniform(value) => true,
            _ => {
                let is_logic = matches!(recipe.as_instruction(), Some((Opcode::Not | Opcode::LogicalAnd, _)));
                let is_pure = is_logic || recipe.as_op().is_some();
                is_pure && steps > 0 && recipe.operands().iter().all(|&operand| within(plan, operand, steps - 1))
            }
        })
    }
    within(plan, value, 5)
}

/// The iterations to expect of a loop in a nest of this size, if it has at most `most`. A low bound is most often the count.
pub fn rounds_at(size: u64, most: Option<u64>) -> u64 {
    most.filter(|&most| most <= LONGEST_GUESS).unwrap_or(size)
}

/// The rounds to expect of an inner loop, which are more if lanes join it one by one.
pub(super) fn inner_rounds(shape: LoopShape, size: u64) -> u64 {
    let staggered = size + u64::from(shape.stagger) * u64::from(shape.width.lanes() - 1) / 2;
    rounds_at(staggered, shape.max_rounds) / u64::from(shape.turns)
}

/// How often each block of a loop runs in a round of the loop around it. A branch on data goes by the odds. Any
/// other goes each of its ways alike, unless one is a side exit, enters a loop, is an update, or is for the edge of a triangle.
pub(super) fn frequencies(plan: &Plan, region: BlockId, odds: Odds) -> SecondaryMap<BlockId, u32> {
    let mut frequencies: SecondaryMap<BlockId, u32> = SecondaryMap::new();
    for block in plan.deep_order(Some(region)) {
        let share = |&from: &BlockId| {
            let ways = plan.successors(from).iter().filter(|&&to| plan.parent(to) == plan.parent(from)).count() as u32;
            let is_likely = enters_loop(plan, block) || tests_any_lane(plan, from);
            if let Some(first) =
                edge_share(plan, from).map(|edge| ALWAYS - edge).or_else(|| first_way(plan, from, odds))
            {
                let share = if plan.successors(from)[0] == block { first } else { ALWAYS - first };
                return (frequencies[from] * share).div_ceil(ALWAYS);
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

//! How many registers a loop needs, and what it costs if the target has fewer.

use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan_ir::Scalar;
use vplan_ir::target::{Cycles, Price, Work};
use vplan_recipes::{Operation, Recipe, ValueId};

use super::Pricer;
use super::forms::{has_steps, is_by_lanes};
use crate::{RecipeId, Stage};

/// What a value that goes through the stack adds to a round, even if the units that load and store have time to spare.
const SPILL_DELAY: Cycles = Cycles(50);

pub(super) struct Pressure {
    /// The extra work in each round.
    pub spills: Price,
    /// The time that no other work hides.
    pub delay: Cycles,
    /// Filling the registers that hold invariants.
    pub set_up: Price,
}

pub(super) fn pressure(pricer: &Pricer<'_>, stage: Stage, body: &[RecipeId]) -> Pressure {
    let plan = pricer.plan;
    let target = pricer.target;
    let is_vector = |recipe: &Recipe| !is_by_lanes(recipe) && !has_steps(recipe) && !recipe.is_phi();
    let readers =
        body.iter().filter(|&&id| is_vector(&plan[id]) && plan.width_of(id).is_some_and(|width| width.vf > 1));
    let is_given = |value: &ValueId| plan.definer(*value).is_none_or(|id| !stage.contains(plan, id));
    let (invariants, vectors): (Vec<ValueId>, Vec<ValueId>) = (readers.flat_map(|&id| plan[id].operands()))
        .filter(|operand| plan.is_uniform(*operand) || (is_given(operand) && plan.element(*operand) != Scalar::Ptr))
        .sorted_unstable()
        .dedup()
        .partition(|&operand| plan.is_uniform(operand));
    let given = invariants.len() as u32 + vectors.into_iter().map(|vector| pricer.registers(vector)).sum::<u32>();

    let mut positions: SecondaryMap<_, usize> = SecondaryMap::with_capacity(plan.recipes.len());
    positions.extend(body.iter().copied().zip(0..));
    // Where all parts feed one test at the end of an inner loop, the back end works on them side by side, and
    // that test waits for every spill.
    let is_divergent = super::tests_any_lane(plan, stage.latch);
    let mut changes = vec![0i64; body.len() + 1];
    for (position, &id) in body.iter().enumerate().filter(|&(_, &id)| !is_by_lanes(&plan[id]) && !has_steps(&plan[id]))
    {
        for &result in plan[id].results().iter().filter(|&&result| pricer.held_as(result) != Scalar::BOOL) {
            // A user that is a phi, or is after the loop, keeps the value to the end.
            let read_at = |user| positions.get(user).copied().filter(|&at| at > position).unwrap_or(body.len());
            let is_induction = plan[id].is_header_phi() && plan[id].next().is_none();
            let last = plan.users(result).iter().map(|&user| read_at(user)).max().filter(|_| !is_induction);
            let is_carried = plan[id].next().is_some() || last == Some(body.len());
            let registers = i64::from(held(pricer, result, is_carried || is_divergent));
            changes[position] += registers;
            changes[last.unwrap_or(body.len())] -= registers;
        }
    }
    let live = changes.iter().scan(0, |live, change| {
        *live += change;
        Some(*live as u32)
    });
    let peak = live.max().filter(|_| stage.width.vf > 1).unwrap_or(0);
    let lanes = (target.vector_bits / 32).max(1);
    let price = |work: Work| target.price(work, Scalar::I32, lanes);
    // Invariants are the first to go, since they need no store.
    let reloaded = (peak + given).saturating_sub(target.vector_registers);
    let set_up = invariants.iter().fold(Price::FREE, |sum, &value| match plan.constant_bits(value) {
        Some(_) => sum + price(Work::Load),
        None => sum + price(Work::Broadcast),
    });
    let spilled = peak.saturating_sub(target.vector_registers);
    let general = general(pricer, stage, body);
    let spilled_lanes = waiting_lanes(pricer, body).saturating_sub(target.integer_registers.saturating_sub(general));
    let scalar = |work: Work| target.price(work, Scalar::I64, 1);
    Pressure {
        delay: SPILL_DELAY * spilled.into(),
        spills: scalar(Work::Load) * general.saturating_sub(target.integer_registers)
            + (scalar(Work::Store) + scalar(Work::Load)) * spilled_lanes
            + price(Work::Load) * reloaded
            + (price(Work::Store) + price(Work::Load)) * spills_in_replicators(pricer, body)
            + (price(Work::Store) + price(Work::Load)) * (spilled * if is_divergent { 3 } else { 1 }),
        set_up,
    }
}

/// The registers that a value ties up. The back end can finish with some parts of a temporary before it starts on
/// the others, but not so with a value that is carried.
fn held(pricer: &Pricer<'_>, value: ValueId, is_carried: bool) -> u32 {
    let uf = pricer.plan.ty(value).width.map_or(1, |width| width.uf);
    if is_carried { pricer.registers(value) } else { pricer.registers(value) / uf * uf.min(2) }
}

/// A replicator puts one lane into each of its results in every turn. Those that find no register go to memory and back each time.
fn spills_in_replicators(pricer: &Pricer<'_>, body: &[RecipeId]) -> u32 {
    let plan = pricer.plan;
    let results = body.iter().copied().filter(|&id| matches!(plan[id], Recipe::PredInstPhi { .. }));
    let by_replicator = results.chunk_by(|&id| plan.block_of(id));
    let spills = by_replicator.into_iter().map(|(_, phis)| {
        let excess = phis.skip(pricer.target.vector_registers as usize);
        excess.map(|id| pricer.width(id).lanes()).sum::<u32>()
    });
    spills.sum()
}

/// The most lanes that wait in registers of their own, since all are loaded before the first is stored.
fn waiting_lanes(pricer: &Pricer<'_>, body: &[RecipeId]) -> u32 {
    let plan = pricer.plan;
    let stored = body.iter().filter_map(|&id| match &plan[id] {
        Recipe::Replicate { operation: Operation::Store(_), operands, .. } => Some((id, operands[1])),
        _ => None,
    });
    let lanes = |(store, value): (RecipeId, ValueId)| {
        // In a replicator, each lane has its own turn.
        let is_in_turn = plan.parent(plan.block_of(store)).is_some_and(|region| plan.loop_shape(region).is_none());
        plan.recipe_of(value).filter(|&source| is_by_lanes(source) && !is_in_turn)?;
        Some(plan.ty(value).width?.lanes())
    };
    stored.filter_map(lanes).filter(|&lanes| lanes > 1).max().unwrap_or(0)
}

/// The general registers that stay live through the loop: its scalar phis, and the invariants that scalar work reads.
/// Addresses a constant apart share one.
fn general(pricer: &Pricer<'_>, stage: Stage, body: &[RecipeId]) -> u32 {
    let plan = pricer.plan;
    let is_scalar = |id: RecipeId| has_steps(&plan[id]) || is_by_lanes(&plan[id]);
    let bare = |value: ValueId| match plan.recipe_of(value) {
        Some(Recipe::Replicate { operation: Operation::Gep(_), operands, .. })
            if plan.constant_bits(operands[1]).is_some() =>
        {
            operands[0]
        }
        _ => value,
    };
    let read = body.iter().filter(|&&id| is_scalar(id)).flat_map(|&id| plan[id].operands());
    let invariants =
        read.filter(|&value| stage.is_invariant(plan, value) && plan.constant_bits(value).is_none()).map(bare);
    let phis = plan
        .phis(stage.header)
        .map(|id| plan[id].results()[0])
        .filter(|&phi| plan.is_uniform(phi) || stage.width.vf == 1);
    invariants.chain(phis).filter(|&value| !plan.element(value).is_float()).sorted_unstable().dedup().count() as u32
}

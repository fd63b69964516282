//! Why a stage costs what it does. The search never asks, so none of this is on its way.

use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::target::{Cycles, Price, Target, Unit};
use vplan_ir::{Flags, Op};
use vplan_recipes::Recipe;

use super::frequencies::{ALWAYS, frequencies};
use super::limits::{Limit, RoundTime};
use super::loops::LoopCost;
use super::odds::Odds;
use super::waits::Waits;
use super::{Pricer, StageCost, Totals, of_stage};
use crate::{Plan, RecipeId, Stage};

/// The cost of a stage, taken apart. Where it depends on data, the parts are those of
/// [`round_at_random`](StageCost::round_at_random).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Breakdown {
    /// What [`of_stage`] gives.
    pub cost: StageCost,
    /// A round of its loop.
    pub round: RoundTime,
    /// If the stage is scalable, the `vscale` that it was costed at.
    pub vscale: Option<u32>,
    recipes: FxHashMap<RecipeId, RecipeCost>,
}

/// What one recipe of a stage costs, for all its lanes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RecipeCost {
    /// The price of running it once, with its `moves`.
    pub price: Price,
    /// The price of packing its results into vectors, or of taking them apart, for their users.
    pub moves: Price,
    /// The share of its loop's rounds in which it runs. It is 1 outside the loop.
    pub frequency: f64,
    /// Whether it does scalar work for each lane of a vector stage.
    pub is_lane_by_lane: bool,
    /// Whether it is on a carried chain that takes longer than anything beside it.
    pub is_on_chain: bool,
}

impl RecipeCost {
    /// The unit that it keeps busy the longest; `None` if it is free.
    pub fn unit(&self) -> Option<Unit> {
        let busiest = Unit::ALL.iter().copied().max_by_key(|&unit| self.price.busy(unit));
        busiest.filter(|&unit| self.price.busy(unit) > Cycles::ZERO)
    }

    /// The cycles for which it does so in an average round.
    pub fn cycles(&self) -> f64 {
        if self.frequency == 0.0 { 0.0 } else { self.price.throughput().as_f64() * self.frequency }
    }
}

impl Breakdown {
    /// Costs a stage at the width that it has. That takes several times as long as [`of_stage`].
    pub fn new(plan: &Plan, stage: Stage, target: &Target) -> Self {
        let odds = plan.mask_chance.map_or(Odds::Even, Odds::measured);
        let pricer = Pricer { odds: Some(odds), ..Pricer::new(plan, target) };
        let totals = Totals::of(&pricer, stage);
        let real = LoopCost::of(&pricer, stage, stage.region, &totals);

        // Prices count a wrong prediction as time to issue. A core that loses nothing by one tells the two apart.
        let mut flawless = pricer.target.clone();
        flawless.mispredict = Cycles::ZERO;
        let flawless = Pricer { target: &flawless, ..pricer };
        let predicted = LoopCost::of(&flawless, stage, stage.region, &Totals::of(&flawless, stage));
        let round = RoundTime::of(&real, &predicted, target);

        let chained = round.with_inner().into_iter().filter(|time| time.bounds[0].0 == Limit::CarriedChain);
        let on_chains: FxHashSet<RecipeId> = chained.flat_map(|time| chain_of(plan, stage, time, &totals)).collect();
        let frequencies = frequencies(plan, stage.region, odds);
        let cost = |id: RecipeId| {
            let moves = pricer.conversions(id);
            let price = pricer.recipe(id) + moves;
            let frequency = frequencies.get(plan.block_of(id)).copied().unwrap_or(ALWAYS);
            RecipeCost {
                price,
                moves,
                frequency: f64::from(frequency) / f64::from(ALWAYS),
                is_lane_by_lane: stage.width.vf > 1 && price != Price::FREE && is_lane_by_lane(&pricer, id),
                is_on_chain: on_chains.contains(&id),
            }
        };
        let recipes = plan.recipes_in(None).into_iter().map(|id| (id, cost(id))).collect();
        Self {
            cost: of_stage(plan, stage, target),
            round,
            vscale: pricer.is_scalable().then(|| pricer.vscale()),
            recipes,
        }
    }

    /// What limits the stage: the largest part of the time of its [hottest](RoundTime::hottest) loop.
    pub fn limit(&self) -> Limit {
        self.round.hottest().limit()
    }

    /// The cost of a recipe; `None` if the plan did not have it.
    pub fn recipe(&self, id: RecipeId) -> Option<RecipeCost> {
        self.recipes.get(&id).copied()
    }

    /// The same for a scalar loop that the back end does not unroll.
    pub fn not_unrolled(mut self) -> Self {
        self.round.add_backedge(self.cost.unless_unrolled);
        Self { cost: self.cost.not_unrolled(), ..self }
    }
}

fn chain_of(plan: &Plan, stage: Stage, time: &RoundTime, totals: &Totals) -> Vec<RecipeId> {
    let Some(blocks) = plan.region(time.region) else { return Vec::new() };
    let own = Stage { region: time.region, header: blocks.entry, latch: blocks.exiting, ..stage };
    Waits { plan, stage: own, body: &own.body(plan), timings: &totals.timings }.longest_carried()
}

fn is_lane_by_lane(pricer: &Pricer<'_>, id: RecipeId) -> bool {
    let recipe = &pricer.plan[id];
    let lanes = pricer.width(id).lanes();
    match recipe {
        _ if lanes == 1 => false,
        Recipe::Replicate { .. } | Recipe::Serial { .. } | Recipe::BranchOnMask { .. } => true,
        Recipe::Reduction { op, flags, .. } => op.rounds() && !flags.contains(Flags::REASSOC),
        Recipe::Interleave { group, .. } => group.is_scattered,
        // Few targets divide vectors of integers. The others take about as long as for each lane by itself.
        &Recipe::Widen { result, .. } => match recipe.as_op() {
            Some((op @ Op::Binary(binary), _, &[dividend, divisor])) if binary.is_division() => {
                let one = pricer.op(op, &[dividend, divisor], result, 1);
                let is_by_variable = pricer.plan.constant_bits(divisor).is_none();
                let is_slow = pricer.recipe(id).throughput() * 2 > (one * lanes).throughput();
                is_by_variable && is_slow && !pricer.plan.element(result).is_float()
            }
            _ => false,
        },
        _ => false,
    }
}

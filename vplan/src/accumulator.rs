//! Integer reductions in their normal form, which several transforms make or take apart.

use vplan_ir::{Flags, ReduceOp};
use vplan_recipes::{Opcode, Recipe, ValueId, ValueType};

use crate::{Builder, Place, Plan, RecipeId, Stage};

/// Lanes that start from the identity, take one term in each round, and are combined after the loop. Nothing else
/// reads them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Accumulator {
    pub op: ReduceOp,
    pub term: ValueId,
    /// The combined lanes.
    pub total: ValueId,
    /// The phi, the step and the combination.
    recipes: [RecipeId; 3],
}

impl Accumulator {
    /// Those of a flat stage.
    pub fn all(plan: &Plan, stage: Stage) -> Vec<Self> {
        let accumulator = |id: RecipeId| {
            let Recipe::ReductionPhi { op, start, next, result: phi } = plan[id] else { return None };
            let (step, _, &[left, term]) = plan.op_of(next)? else { return None };
            let &[first, second] = plan.users(next) else { return None };
            let end = if first == id { second } else { first };
            let fits = (step, left, plan.users(phi).len()) == (op.op(), phi, 1)
                && plan.element(phi).is_int()
                && plan.constant_bits(start) == Some(op.identity(plan.element(phi)))
                && plan[end].as_instruction()?.0 == Opcode::ReductionResult(op);
            fits.then_some(Self { op, term, total: plan[end].results()[0], recipes: [id, plan.definer(next)?, end] })
        };
        plan.phis(stage.header).filter_map(accumulator).collect()
    }

    pub fn phi(&self) -> RecipeId {
        self.recipes[0]
    }

    /// The recipe that takes in the term.
    pub fn step(&self) -> RecipeId {
        self.recipes[1]
    }

    /// A builder in the loop, after the term.
    pub fn in_loop<'p>(&self, plan: &'p mut Plan) -> Builder<'p> {
        plan.before(self.recipes[1])
    }

    /// Removes it. `total` computes what stands for the combined lanes.
    pub fn replace(self, plan: &mut Plan, total: impl FnOnce(&mut Builder<'_>) -> ValueId) {
        let total = total(&mut plan.before(self.recipes[2]));
        plan.hand_on_name_to_accumulator(plan[self.phi()].results()[0], total);
        plan.replace_uses(self.total, total);
        self.recipes.into_iter().rev().for_each(|id| plan.remove(id));
    }
}

impl Plan {
    /// Adds an accumulator of type `ty` to a flat stage. Gives its lanes after the step, which are not yet combined.
    pub(crate) fn accumulate(&mut self, stage: Stage, op: ReduceOp, ty: ValueType, term: ValueId) -> ValueId {
        let start = self.constant(ty.element, op.identity(ty.element));
        let phi = self.fresh(ty);
        let next = self.fresh(ty);
        let location = self.definer(term).and_then(|id| self.location(id));
        let step = Recipe::widened(op.op(), Flags::empty(), &[phi, term], next);
        self.insert(Place::End(stage.latch), step, location);
        self.insert(self.after_phis(stage.header), Recipe::ReductionPhi { op, start, next, result: phi }, location);
        next
    }
}

//! The recipes on the way from a header phi to its own next value.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::{Op, Scalar};
use vplan_recipes::{Opcode, Recipe, ValueId, Values};

use crate::{Builder, Place, Plan, RecipeId, Stage};

pub(super) struct Cycle {
    pub stage: Stage,
    pub id: RecipeId,
    pub phi: ValueId,
    pub start: ValueId,
    pub next: ValueId,
    /// The recipes that depend on the phi and that `next` depends on, in order.
    pub steps: Vec<RecipeId>,
    /// The phi, and their results.
    pub values: FxHashSet<ValueId>,
}

/// A select or a blend: each lane takes the last of `values` whose mask is on, or else `default`.
pub(super) struct Choice {
    pub default: ValueId,
    pub values: Values,
    pub masks: Values,
}

impl Choice {
    pub fn of(recipe: &Recipe) -> Option<Self> {
        match (recipe, recipe.as_op()) {
            (Recipe::Blend { default, values, masks, .. }, _) => {
                Some(Self { default: *default, values: values.clone(), masks: masks.clone() })
            }
            (_, Some((Op::Select, _, &[mask, value, default]))) => {
                Some(Self { default, values: [value].as_slice().into(), masks: [mask].as_slice().into() })
            }
            _ => None,
        }
    }

    pub fn options(&self) -> impl Iterator<Item = ValueId> + '_ {
        self.values.iter().copied().chain([self.default])
    }

    /// The same choice among what `map` gives for each option.
    pub fn among(&self, builder: &mut Builder<'_>, map: impl Fn(ValueId) -> ValueId) -> ValueId {
        let choices = self.values.iter().zip(&self.masks);
        choices.fold(map(self.default), |other, (&value, &mask)| builder.op(Op::Select, &[mask, map(value), other]))
    }
}

impl Cycle {
    /// `None` if the phi's next value does not depend on it.
    pub fn through(plan: &Plan, stage: Stage, id: RecipeId) -> Option<Self> {
        let phi = plan[id].results()[0];
        let start = plan[id].operands()[0];
        let next = plan[id].next()?;
        let reached = stage.dependents(plan, id);
        let is_reached =
            |value: ValueId| plan.definer(value).is_some_and(|definer| definer == id || reached.contains(&definer));
        // Back from the next value, each recipe after its operands.
        let mut values = FxHashSet::default();
        let mut steps = Vec::new();
        let mut pending = vec![(Some(next).filter(|&next| is_reached(next))?, false)];
        while let Some((value, is_ready)) = pending.pop() {
            let step = plan.definer(value)?;
            if is_ready {
                steps.push(step);
            } else if values.insert(value) && step != id {
                pending.push((value, true));
                pending.extend(
                    plan[step]
                        .operands()
                        .into_iter()
                        .filter(|&operand| is_reached(operand))
                        .map(|operand| (operand, false)),
                );
            }
        }
        Some(Self { stage, id, phi, start, next, steps, values })
    }

    /// Whether nothing but the cycle reads its values, apart from the final one after the loop.
    pub fn is_closed(&self, plan: &Plan) -> bool {
        self.values.iter().all(|&value| {
            plan.users(value).iter().all(|&user| {
                plan[user].results().iter().any(|result| self.values.contains(result))
                    || (value == self.next && matches!(plan[user].as_instruction(), Some((Opcode::ExtractLast, _))))
            })
        })
    }

    /// Whether none of its steps is in an inner loop, or joins the way around one.
    pub fn is_in_own_loop(&self, plan: &Plan) -> bool {
        self.steps.iter().all(|&id| !plan[id].is_phi() && plan.parent(plan.block_of(id)) == Some(self.stage.region))
    }

    /// The step as a choice whose masks owe nothing to the cycle.
    pub fn choice(&self, plan: &Plan, id: RecipeId) -> Option<Choice> {
        Choice::of(&plan[id]).filter(|choice| !choice.masks.iter().any(|mask| self.values.contains(mask)))
    }

    /// Every step as such a choice.
    pub fn choices(&self, plan: &Plan) -> Option<Vec<Choice>> {
        self.steps.iter().map(|&id| self.choice(plan, id)).collect()
    }

    /// A mask of the lanes in which `choices` take anything but the phi. It is never poison.
    pub fn is_replaced(&self, plan: &mut Plan, choices: &[Choice]) -> ValueId {
        let [no, yes] = [0, 1].map(|bit| plan.constant(Scalar::BOOL, bit));
        let mut flags: FxHashMap<ValueId, ValueId> = [(self.phi, no)].into_iter().collect();
        let mut builder = self.builder(plan);
        for (&id, choice) in self.steps.iter().zip(choices) {
            let flag = choice.among(&mut builder, |option| flags.get(&option).copied().unwrap_or(yes));
            flags.insert(builder.plan[id].results()[0], flag);
        }
        builder.op(Op::Freeze, &[flags[&self.next]])
    }

    /// What `choices` take in the lanes where that is not the phi.
    pub fn replacement(&self, plan: &mut Plan, choices: &[Choice]) -> ValueId {
        let mut taken: FxHashMap<ValueId, ValueId> =
            [(self.phi, plan.poison(plan.element(self.phi)))].into_iter().collect();
        let mut builder = self.builder(plan);
        for (&id, choice) in self.steps.iter().zip(choices) {
            let value = choice.among(&mut builder, |option| taken.get(&option).copied().unwrap_or(option));
            taken.insert(builder.plan[id].results()[0], value);
        }
        taken[&self.next]
    }

    /// For a cycle of one step with an operation, and then only choices between its result and the phi: those choices.
    pub fn guards(&self, plan: &Plan) -> Option<Vec<Choice>> {
        let choices: Vec<Choice> =
            self.steps.get(1..)?.iter().map(|&id| self.choice(plan, id)).collect::<Option<_>>()?;
        let are_own = choices.iter().flat_map(Choice::options).all(|option| self.values.contains(&option));
        are_own.then_some(choices)
    }

    /// A mask of the lanes in which those take that step; `None` if all do.
    pub fn takes_step(&self, plan: &mut Plan, guards: &[Choice]) -> Option<ValueId> {
        let choosing = Self { steps: self.steps[1..].to_vec(), values: self.values.clone(), ..*self };
        (!guards.is_empty()).then(|| choosing.is_replaced(plan, guards))
    }

    /// Carries one scalar from round to round. From that, `lanes` computes the phi's lanes and those of its next value.
    /// The stage then has to be reordered.
    pub fn carry_scalar(&self, plan: &mut Plan, lanes: impl FnOnce(&mut Builder<'_>, ValueId) -> [ValueId; 2]) {
        let state = plan.fresh(plan.ty(self.start));
        let mut builder = self.at_end(plan);
        let [before, after] = lanes(&mut builder, state);
        let last = builder.across_lanes(Opcode::ExtractLast, &[after]);
        plan.replace_uses(self.next, after);
        plan.replace_uses(self.phi, before);
        plan.add_header_phi(self.stage.header, self.start, last, state);
        plan.remove(self.id);
    }

    /// A builder at the end of the loop.
    pub fn at_end<'p>(&self, plan: &'p mut Plan) -> Builder<'p> {
        Builder { place: Place::End(self.stage.latch), ..self.builder(plan) }
    }

    /// A builder for the place where every operand of the cycle exists.
    pub fn builder<'p>(&self, plan: &'p mut Plan) -> Builder<'p> {
        let last = self.steps.last().copied().unwrap_or(self.id);
        Builder { location: plan.location(last), place: plan.after(last), plan }
    }

    /// Makes the users of the final value, after the loop, read what `result` computes there.
    pub fn finish(&self, plan: &mut Plan, result: impl FnOnce(&mut Builder<'_>) -> ValueId) {
        let extracts =
            plan.users(self.next).iter().copied().filter(|&user| !self.stage.contains(plan, user)).collect_vec();
        let result = result(&mut plan.at(plan.start_of(self.stage.middle)));
        for id in extracts {
            plan.replace_uses(plan[id].results()[0], result);
            plan.remove(id);
        }
    }

    /// Removes the phi and its steps, once the loop has another way to compute the final value.
    pub fn remove(&self, plan: &mut Plan) {
        self.steps.iter().rev().chain([&self.id]).for_each(|&id| plan.remove(id));
    }
}

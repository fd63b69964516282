//! Keeps what some values were in the lane that has won a round, until a lane of a later round wins.
//!
//! Where a value can be computed again from the iteration number, the loop keeps only that number. The value's loads and
//! counters then leave the loop.

use rustc_hash::FxHashMap;
use vplan_ir::{BinaryOp, Flags, IntPredicate, Op, Scalar};
use vplan_recipes::{Opcode, Operation, Recipe, Step, ValueId, ValueType, Values};

use super::Cycle;
use crate::{Builder, Plan, Stage, Symbol};

/// How far up its operands a value is computed again.
const MAX_DEPTH: u32 = 6;

pub(super) struct Winner {
    /// Whether the round has a winner, and its lane.
    any: ValueId,
    lane: ValueId,
    /// The latest winner's iteration, or -1.
    iteration: Option<ValueId>,
}

/// Whether a value can be computed after the loop, for an iteration in which the masks `holds` are on.
pub(super) fn can_replay(plan: &Plan, stage: Stage, value: ValueId, holds: &[ValueId]) -> bool {
    let mut pending = vec![(value, MAX_DEPTH)];
    while let Some((value, depth)) = pending.pop() {
        let is_known = stage.is_invariant(plan, value) || holds.contains(&value);
        let Some(recipe) = plan.recipe_of(value).filter(|_| !is_known) else { continue };
        let is_repeatable = match recipe {
            Recipe::VectorPointer { .. } | Recipe::WidenPointerInduction { .. } => continue,
            Recipe::WidenIntOrFpInduction { .. } if plan.element(value).is_int() => continue,
            // In a nest, only a promise that no check backs may say that it is unchanged.
            Recipe::WidenLoad { memory, pattern, .. } => {
                stage.is_flat() && memory.is_unchanged && *pattern == memory.pattern()
            }
            Recipe::Instruction { opcode: Opcode::Not | Opcode::LogicalAnd, .. } | Recipe::WidenGep { .. } => true,
            // A second freeze may give another number.
            _ => recipe.as_op().is_some_and(|(op, ..)| op != Op::Freeze && !op.is_division()),
        };
        if !is_repeatable || depth == 0 {
            return false;
        }
        pending.extend(recipe.operands().into_iter().map(|operand| (operand, depth - 1)));
    }
    true
}

impl Winner {
    pub fn new(any: ValueId, lane: ValueId) -> Self {
        Self { any, lane, iteration: None }
    }

    /// Gives the users of a cycle's final value what `value` was for the last winner, or else the cycle's start.
    pub fn keep(&mut self, plan: &mut Plan, cycle: &Cycle, value: ValueId, holds: &[ValueId]) {
        if !can_replay(plan, cycle.stage, value, holds) {
            let taken = cycle.at_end(plan).across_lanes(Opcode::ExtractLane, &[value, self.lane]);
            let next = self.carry(plan, cycle, cycle.start, taken);
            return cycle.finish(plan, |_| next);
        }
        let never = plan.int(Scalar::I64, -1);
        let iteration = self.iteration.unwrap_or_else(|| {
            let own = cycle.at_end(plan).op(BinaryOp::Add, &[cycle.stage.index, self.lane]);
            self.carry(plan, cycle, never, own)
        });
        self.iteration = Some(iteration);
        cycle.finish(plan, |builder| {
            let exists = builder.op(IntPredicate::Ne, &[iteration, never]);
            let known = holds.iter().map(|&mask| (mask, builder.plan.constant(Scalar::BOOL, 1))).collect();
            let again = Replay { builder, stage: cycle.stage, iteration, exists, known }.value(value);
            builder.op(Op::Select, &[exists, again, cycle.start])
        });
    }

    /// The next value of a new uniform phi, which takes `taken` in a round with a winner.
    fn carry(&self, plan: &mut Plan, cycle: &Cycle, start: ValueId, taken: ValueId) -> ValueId {
        let phi = plan.fresh(plan.ty(start));
        let next = cycle.at_end(plan).op(Op::Select, &[self.any, taken, phi]);
        plan.add_header_phi(cycle.stage.header, start, next, phi);
        next
    }
}

/// Computes the values of one iteration as scalars.
struct Replay<'b, 'p> {
    builder: &'b mut Builder<'p>,
    stage: Stage,
    iteration: ValueId,
    /// Whether there is such an iteration.
    exists: ValueId,
    known: FxHashMap<ValueId, ValueId>,
}

impl Replay<'_, '_> {
    fn value(&mut self, value: ValueId) -> ValueId {
        let recipe = self.builder.plan.recipe_of(value).filter(|_| !self.stage.is_invariant(self.builder.plan, value));
        let Some(recipe) = recipe.filter(|_| !self.known.contains_key(&value)).cloned() else {
            return self.known.get(&value).copied().unwrap_or(value);
        };
        let again = self.compute(&recipe, ValueType::uniform(self.builder.plan.element(value)));
        self.known.insert(value, again);
        again
    }

    fn compute(&mut self, recipe: &Recipe, ty: ValueType) -> ValueId {
        let direction = Step::Add;
        let flags = Flags::empty();
        let counter = match *recipe {
            Recipe::VectorPointer { base, stride, .. } => Some((base, stride, self.iteration)),
            Recipe::WidenIntOrFpInduction { start, step, .. } | Recipe::WidenPointerInduction { start, step, .. } => {
                let first = Stage::iteration(self.builder.plan, Symbol::First);
                Some((start, step, self.builder.op(BinaryOp::Sub, &[self.iteration, first])))
            }
            _ => None,
        };
        if let Some((start, step, index)) = counter {
            return self.builder.define(ty, |result| Recipe::DerivedIv {
                direction,
                flags,
                start,
                step,
                index,
                result,
            });
        }
        let mut operands: Values = recipe.operands().into_iter().map(|operand| self.value(operand)).collect();
        match (recipe, recipe.as_op()) {
            (Recipe::WidenLoad { memory, mask, .. }, _) => {
                let own = mask.and_then(|_| operands.pop());
                let mask = Some(own.map_or(self.exists, |own| self.builder.restrict(Some(self.exists), own)));
                let mut memory = (**memory).clone();
                memory.access.is_speculative = false;
                let operation = Operation::Load(memory.into());
                self.builder.define(ty, |it| Recipe::Replicate { operation, flags, operands, mask, result: Some(it) })
            }
            (&Recipe::WidenGep { scale, .. }, _) => self.builder.gep(operands[0], operands[1], scale),
            (&Recipe::Instruction { opcode, .. }, _) => self.builder.instruction(opcode, flags, &operands, ty),
            (_, op) => self.builder.typed_op(op.expect("nothing else is replayed").0, flags, &operands, ty.element),
        }
    }
}

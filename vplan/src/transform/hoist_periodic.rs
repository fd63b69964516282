//! Computes before the loop what is the same in every round, because it repeats after a number of iterations that divides the lanes.
//!
//! ```text
//!                                               preheader: %key = lanes (load %keys + ($first & 3)), (load ...), ...
//! loop: %key = gather %keys + (%i & 3)    =>    loop:      %y = widen xor %x, %key
//!       %y = widen xor %x, %key
//! ```
//!
//! The low bits of a counter repeat, and so does whatever is computed from those alone. The stage may start at any phase.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{BinaryOp, CastOp, Flags, Op};
use vplan_recipes::{Operation, Recipe, Step, ValueId, ValueType, Values};

use crate::{Form, Plan, Stage};

/// How far up its operands a value is followed.
const MAX_DEPTH: u32 = 8;

/// Hoists from a flat stage that has its width and its masks. A stage of one round gains only by loading less.
pub fn hoist_periodic(plan: &mut Plan, stage: Stage, is_one_round: bool) {
    let body = stage.body(plan);
    let is_induction = |&id: &crate::RecipeId| matches!(plan[id], Recipe::WidenIntOrFpInduction { .. });
    if !body.iter().any(is_induction) {
        return;
    }
    // The first round is sure to run each load that has no mask, unless it leaves first.
    let may_load = stage.exits(plan).is_empty();
    let mut hoister = Hoister { plan, stage, may_load, vectors: FxHashMap::default() };
    for id in body.into_iter().rev() {
        let plan = &*hoister.plan;
        let is_load = matches!(plan[id], Recipe::WidenLoad { .. });
        let &[result] = plan[id].results() else { continue };
        if plan.is_uniform(result) || !(is_load || (plan[id].as_op().is_some() && !is_one_round)) {
            continue;
        }
        if plan.users(result).is_empty() {
            hoister.plan.remove(id);
        } else if hoister.period(result, u32::MAX, MAX_DEPTH).is_some_and(|period| hoister.pays(period)) {
            let hoisted = hoister.vector(result);
            hoister.plan.replace_uses(result, hoisted);
            hoister.plan.remove(id);
            hoister.plan.set_form(Form::Fixed);
        }
    }
}

struct Hoister<'p> {
    plan: &'p mut Plan,
    stage: Stage,
    may_load: bool,
    /// The values that have been computed for the first round.
    vectors: FxHashMap<ValueId, ValueId>,
}

impl Hoister<'_> {
    fn pays(&self, period: u64) -> bool {
        u64::from(self.stage.width.lanes()).is_multiple_of(period)
    }

    /// After how many iterations the lowest `bits` of a value repeat, if they do. It is a power of two.
    fn period(&self, value: ValueId, bits: u32, depth: u32) -> Option<u64> {
        use BinaryOp::*;
        let plan = &*self.plan;
        if self.stage.is_invariant(plan, value) {
            return plan.is_uniform(value).then_some(1);
        }
        let bits = bits.min(plan.element(value).bits());
        let depth = depth.checked_sub(1)?;
        let of_all = |operands: &[ValueId], bits: u32| {
            operands.iter().try_fold(1, |longest: u64, &operand| Some(longest.max(self.period(operand, bits, depth)?)))
        };
        let (op, operands) = match plan.recipe_of(value)? {
            &Recipe::WidenIntOrFpInduction { direction: Step::Add, step, .. } if plan.element(value).is_int() => {
                let still_bits = plan.constant_bits(step).map_or(0, u64::trailing_zeros);
                return 1_u64.checked_shl(bits.saturating_sub(still_bits));
            }
            &Recipe::WidenLoad { ref memory, address, mask: None, .. } if memory.is_unchanged && self.may_load => {
                return of_all(&[address], u32::MAX);
            }
            &Recipe::WidenGep { base, index, .. } => return of_all(&[base, index], u32::MAX),
            recipe => recipe.as_op().filter(|_| recipe.effects().is_empty()).map(|(op, _, operands)| (op, operands))?,
        };
        match (op, operands.get(1).and_then(|&right| plan.constant_bits(right))) {
            (Op::Freeze, _) => None,
            (Op::Binary(And), Some(mask)) => of_all(operands, bits.min(64 - mask.leading_zeros())),
            (Op::Binary(LShr | AShr), Some(by)) => of_all(operands, bits.saturating_add(by.min(64) as u32)),
            (Op::Binary(Add | Sub | Mul | And | Or | Xor), _)
            | (Op::Binary(Shl), Some(_))
            | (Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt), _) => of_all(operands, bits),
            _ => of_all(operands, u32::MAX),
        }
    }

    /// A value as it is in the first round. A later round may use a lane that this one does not, so no flag makes poison.
    fn vector(&mut self, value: ValueId) -> ValueId {
        let Some(recipe) = self.plan.recipe_of(value).filter(|_| !self.stage.is_invariant(self.plan, value)).cloned()
        else {
            return value;
        };
        if let Some(&known) = self.vectors.get(&value) {
            return known;
        }
        let ty = ValueType::varying(self.plan.element(value), self.stage.width);
        let vector = match (&recipe, recipe.as_op()) {
            (&Recipe::WidenIntOrFpInduction { start, step, .. }, _) => self
                .plan
                .at_end(self.stage.preheader)
                .define(ty, |result| Recipe::ScalarIvSteps { base: start, step, result }),
            (_, Some((op, flags, operands))) => {
                let operands: Values = operands.iter().map(|&operand| self.vector(operand)).collect();
                self.plan.at_end(self.stage.preheader).typed_op(op, flags.without_poison(), &operands, ty.element)
            }
            _ => {
                let period =
                    self.period(value, u32::MAX, MAX_DEPTH).map_or(u32::MAX, |it| it.try_into().unwrap_or(u32::MAX));
                let lanes = self.stage.width.lanes();
                let distinct = (0..period.min(lanes)).map(|lane| self.lane(value, lane)).collect_vec();
                let all = distinct.into_iter().cycle().take(lanes as usize).collect_vec();
                self.plan.at_end(self.stage.preheader).lanes(&all, self.stage.width)
            }
        };
        let vector = self.plan.at_end(self.stage.preheader).spread(vector, self.stage.width);
        self.vectors.insert(value, vector);
        vector
    }

    /// One lane of it, as a scalar.
    fn lane(&mut self, value: ValueId, lane: u32) -> ValueId {
        let Some(recipe) = self.plan.recipe_of(value).filter(|_| !self.stage.is_invariant(self.plan, value)).cloned()
        else {
            return value;
        };
        let ty = ValueType::uniform(self.plan.element(value));
        let operands: Values = recipe.operands().into_iter().map(|operand| self.lane(operand, lane)).collect();
        let mut builder = self.plan.at_end(self.stage.preheader);
        let flags = Flags::empty();
        match (&recipe, recipe.as_op()) {
            (_, Some((op, flags, _))) => builder.typed_op(op, flags.without_poison(), &operands, ty.element),
            (&Recipe::WidenGep { scale, .. }, _) => builder.gep(operands[0], operands[1], scale),
            (Recipe::WidenLoad { memory, .. }, _) => builder
                .define(ty, |result| Recipe::replicated(Operation::Load(memory.clone()), flags, &operands, result)),
            _ => {
                let index = builder.count(lane.into());
                let [start, step] = [operands[0], operands[1]];
                builder.define(ty, |result| Recipe::DerivedIv {
                    direction: Step::Add,
                    flags,
                    start,
                    step,
                    index,
                    result,
                })
            }
        }
    }
}

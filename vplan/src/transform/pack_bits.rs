//! Collects comparisons into a word by the target's own move from a mask to an integer.
//!
//! ```text
//! %word: <i64> = reduction-phi or 0, %next           %word: i64 = phi 0, %next
//! %next = widen or %word, ((zext %is) << %k)    =>   %next = or %word, ((pack-bits %is) << lane 0 of %k)
//! ```

use vplan_ir::{BinaryOp, CastOp, Flags, IntPredicate, Op, ReduceOp, Scalar};
use vplan_recipes::{Opcode, Recipe, Step, ValueId, ValueType};

use crate::accumulator::Accumulator;
use crate::{Builder, Form, Plan, Stage, Symbol};

/// A term that is one bit, at the place that a counter names, in the lanes that a mask has on.
struct Bit {
    mask: ValueId,
    /// An induction that moves by one.
    place: ValueId,
    /// Whether a lane that is off may have any place. Otherwise one outside the word makes the whole poison.
    may_stray: bool,
}

/// Rewrites the accumulators of a flat stage that has its width.
pub fn pack_bits(plan: &mut Plan, stage: Stage) {
    for accumulator in Accumulator::all(plan, stage) {
        // No two lanes have the same bit, so these are all alike within a round.
        let joins_bits = matches!(accumulator.op, ReduceOp::Or | ReduceOp::Xor | ReduceOp::Add);
        let Some(bit) = Bit::of(plan, accumulator.term).filter(|_| joins_bits && stage.width.lanes() <= 64) else {
            continue;
        };
        let element = plan.element(accumulator.total);
        let word = plan.fresh(ValueType::uniform(element));
        let mut builder = accumulator.in_loop(plan);
        let term = bit.of_round(&mut builder, stage, element);
        let next = builder.op(accumulator.op.op(), &[word, term]);
        let none = plan.int(element, 0);
        plan.add_header_phi(stage.header, none, next, word);
        accumulator.replace(plan, |_| next);
        plan.set_form(Form::Fixed);
    }
}

impl Bit {
    fn of(plan: &Plan, term: ValueId) -> Option<Self> {
        let (mask, amount, may_stray) = match plan.op_of(term)? {
            (Op::Binary(BinaryOp::Shl), _, &[bit, amount]) => {
                let (Op::Cast(CastOp::ZExt), _, &[mask]) = plan.op_of(bit)? else { return None };
                (mask, amount, false)
            }
            (Op::Select, _, &[mask, bit, none]) if plan.constant_bits(none) == Some(0) => {
                let (Op::Binary(BinaryOp::Shl), _, &[one, amount]) = plan.op_of(bit)? else { return None };
                (plan.constant_bits(one).filter(|&one| one == 1).map(|_| mask)?, amount, true)
            }
            _ => return None,
        };
        let place = if let Some((Op::Cast(CastOp::ZExt), _, &[narrow])) = plan.op_of(amount) { narrow } else { amount };
        let &Recipe::WidenIntOrFpInduction { direction: Step::Add, step, .. } = plan.recipe_of(place)? else {
            return None;
        };
        let is_mask = plan.element(mask) == Scalar::BOOL && !plan.is_uniform(mask);
        (is_mask && plan.constant_bits(step) == Some(1) && plan.element(place).bits() >= 8).then_some(Self {
            mask,
            place,
            may_stray,
        })
    }

    /// The terms of all lanes together.
    fn of_round(&self, builder: &mut Builder<'_>, stage: Stage, element: Scalar) -> ValueId {
        let Some(&Recipe::WidenIntOrFpInduction { direction, flags, start, step, .. }) =
            builder.plan.recipe_of(self.place)
        else {
            unreachable!("the place is an induction");
        };
        let first = Stage::iteration(builder.plan, Symbol::First);
        let index = builder.op(BinaryOp::Sub, &[stage.index, first]);
        let ty = ValueType::uniform(builder.plan.element(self.place));
        let place = builder.define(ty, |result| Recipe::DerivedIv { direction, flags, start, step, index, result });
        let place = builder.resize(place, Scalar::I64, true);
        let bits = builder.instruction(Opcode::PackBits, Flags::empty(), &[self.mask], ValueType::uniform(Scalar::I64));
        let mut placed = builder.op(BinaryOp::Shl, &[bits, place]);
        if self.may_stray {
            // A round may lie past the end of the word, or start before it.
            let [none, length] = [0, 64].map(|number| builder.count(number));
            let lead = builder.op(BinaryOp::Sub, &[none, place]);
            let early = builder.op(BinaryOp::LShr, &[bits, lead]);
            placed = [(lead, early), (place, placed)].into_iter().fold(none, |other, (amount, shifted)| {
                let fits = builder.op(IntPredicate::Ult, &[amount, length]);
                builder.op(Op::Select, &[fits, shifted, other])
            });
        }
        builder.resize(placed, element, false)
    }
}

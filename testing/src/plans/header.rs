//! Loops, and the phis of their headers.

use vplan::{LoopShape, RegionKind, Symbol};
use vplan_ir::{BinaryOp, Flags, IntPredicate, Scalar};
use vplan_recipes::{Opcode, Pattern, Recipe, ValueId, ValueType};

use super::maker::{Known, Maker, Shape};

const MAX_DEPTH: usize = 3;

/// The loop's count: where it starts and ends, and what it is in the next round.
#[derive(Clone, Copy)]
struct Count {
    start: ValueId,
    end: ValueId,
    next: ValueId,
}

/// Runs in the latch, and gives a phi that is then complete.
type Close = Box<dyn FnOnce(&mut Maker<'_>, Count) -> Recipe>;

/// Each runs before the loop, and offers the phi's result if the body may use it.
const PHIS: &[fn(&mut Maker<'_>) -> Close] = &[plain, induction, pointer, recurrence, reduction, reduction, lane_mask];

/// A loop of one to three rounds.
pub(super) fn repeat(maker: &mut Maker<'_>) {
    if maker.exits.len() == MAX_DEPTH {
        return;
    }
    if maker.choices.chance(40) {
        maker.choose_width();
    }
    let width = maker.width;
    let rounds = maker.choices.between(1, 3);
    let first = maker.choices.between(0, 5);
    let start = maker.input(Scalar::I64, first);
    let step = step(maker);
    let end = maker.input(Scalar::I64, first + rounds * i64::from(maker.lanes()));
    let closers: Vec<Close> = (0..maker.choices.between(0, 4)).map(|_| maker.choices.pick(PHIS)(maker)).collect();
    let mut shape = LoopShape::new(width);
    shape.stagger = if maker.is_scalable() { 0 } else { maker.choices.pick(&[0, 0, 1, 2]) };
    let (region, header) = maker.new_region("loop", RegionKind::Loop(shape));
    maker.plan.set_max_rounds(region, maker.choices.pick(&[None, Some(rounds as u64), Some(3)]));
    let after = maker.new_block("after");
    maker.exits.push((after, Vec::new()));
    maker.block = header;
    let index = maker.plan.fresh(ValueType::uniform(Scalar::I64));
    maker.pool.append(&mut maker.opened);
    maker.offer(index, Flags::empty(), &[]);
    let next = maker.build().op(BinaryOp::Add, &[index, step]);
    maker.sequence(75);

    maker.width = width;
    let phis: Vec<Recipe> = closers.into_iter().map(|close| close(maker, Count { start, end, next })).collect();
    for phi in phis.into_iter().chain([Recipe::CanonicalIvPhi { start, next, result: index }]) {
        maker.plan.insert(maker.plan.start_of(header), phi, None);
    }
    let is_done = maker.build().op(IntPredicate::Uge, &[next, end]);
    let edge = maker.edge();
    let ending = maker.choices.below(5);
    match ending {
        0..3 => _ = maker.build().branch(Opcode::BranchOnCount, &[next, end]),
        3 => _ = maker.build().branch(Opcode::BranchOnCond, &[is_done]),
        _ => maker.block = maker.branch_to(after, is_done, true),
    }
    if ending < 4 {
        maker.plan.connect(region, after);
    }
    maker.plan.set_exiting(region, maker.block);
    let edges: Vec<_> = maker.exits.pop().into_iter().flat_map(|(_, edges)| edges).chain([edge]).collect();
    maker.join(after, &edges);
}

/// The lanes of a round.
fn step(maker: &mut Maker<'_>) -> ValueId {
    let lanes = maker.width.lanes().into();
    if !maker.is_scalable() {
        return maker.input(Scalar::I64, lanes);
    }
    let factors = [maker.plan.symbol(Symbol::VScale, Scalar::I64), maker.plan.int(Scalar::I64, lanes)];
    maker.build().op(BinaryOp::Mul, &factors)
}

/// The result of a phi, which the body may use.
fn open(maker: &mut Maker<'_>, ty: ValueType, is_defined: bool) -> ValueId {
    let value = maker.plan.fresh(ty);
    maker.opened.push(Known { value, is_defined });
    value
}

fn plain(maker: &mut Maker<'_>) -> Close {
    let element = maker.number_type();
    let shape = maker.choices.pick(&[Shape::Either, Shape::Uniform]);
    let start = maker.defined(element, shape);
    let result = open(maker, ValueType { element, width: (shape == Shape::Either).then_some(maker.width) }, true);
    Box::new(move |maker, _| Recipe::WidenPhi { incoming: [start, maker.defined(element, shape)][..].into(), result })
}

fn induction(maker: &mut Maker<'_>) -> Close {
    let ty = maker.number_type();
    let [start, step] = maker.start_and_step(ty);
    let (direction, flags) = maker.direction(ty);
    let result = open(maker, ValueType::varying(ty, maker.width), true);
    Box::new(move |_, _| Recipe::WidenIntOrFpInduction { direction, flags, start, step, result })
}

fn pointer(maker: &mut Maker<'_>) -> Close {
    let ty = maker.number_type();
    let (pattern, elements) =
        maker.choices.pick(&[(Pattern::Consecutive, 1), (Pattern::Reverse, -1), (Pattern::Scattered, 1)]);
    let start = maker.buffers[0];
    let step = maker.input(Scalar::I64, elements * ty.bytes() as i64);
    Box::new(move |maker, _| {
        let result = maker.plan.fresh(ValueType::varying(Scalar::Ptr, maker.width));
        let loaded = maker.load_at(ty, pattern, result, None);
        maker.record(loaded);
        Recipe::WidenPointerInduction { start, step, result }
    })
}

fn recurrence(maker: &mut Maker<'_>) -> Close {
    let element = maker.number_type();
    let start = maker.any(element, Shape::Uniform);
    let ty = ValueType::varying(element, maker.width);
    let result = open(maker, ty, false);
    Box::new(move |maker, _| {
        let next = maker.any(element, Shape::Either);
        let previous = Known { value: result, is_defined: false };
        let spliced = maker.instruction(Opcode::Splice, Flags::empty(), &[previous, next], ty);
        maker.record(spliced.value);
        Recipe::FirstOrderRecurrencePhi { start: start.value, next: next.value, result }
    })
}

fn reduction(maker: &mut Maker<'_>) -> Close {
    let (op, element, flags) = maker.reduction();
    let is_in_loop = maker.choices.chance(30);
    let start = maker.exact(op.op(), element, Shape::Uniform).value;
    let total = ValueType::uniform(element);
    Box::new(move |maker, _| {
        let result = maker.plan.fresh(if is_in_loop { total } else { ValueType::varying(element, maker.width) });
        let vector = maker.exact(op.op(), element, Shape::Varying).value;
        let (next, combined) = if is_in_loop {
            let condition = maker.mask(Shape::Either);
            let next = maker.build().define(total, |next| Recipe::Reduction {
                op,
                flags,
                chain: result,
                vector,
                condition,
                result: next,
            });
            (next, next)
        } else {
            let next = maker.build().op_with(op.op(), flags, &[result, vector]);
            (next, maker.build().instruction(Opcode::ReductionResult(op), flags, &[next], total))
        };
        maker.offer_unsure(combined);
        Recipe::ReductionPhi { op, start, next, result }
    })
}

fn lane_mask(maker: &mut Maker<'_>) -> Close {
    let ty = ValueType::varying(Scalar::BOOL, maker.width);
    let result = open(maker, ty, true);
    let limit = maker.input_between(Scalar::I64, 0, 30);
    Box::new(move |maker, count| {
        let end = maker.choices.pick(&[limit, count.end]);
        let next = maker.build().instruction(Opcode::ActiveLaneMask(32), Flags::empty(), &[count.next, end], ty);
        Recipe::ActiveLaneMaskPhi { start: count.start, end, next, result }
    })
}

//! Turns the rounds that each vector of columns runs of a [staggered](crate::transform::stagger) loop into the vectors of columns that
//! each round has, so that the two loops can change places.
//!
//! ```text
//! for %j from $first to $end {          for %j from $first to (the vector that has %row) {
//!     for %row from %j to %n {    =>        for %row from $first to %n {
//! ```
//!
//! The masks stay, and keep each lane to its stretch. The plan is valid again once the loops have changed places.

use itertools::Itertools;
use vplan_ir::{BinaryOp, IntPredicate, Intrinsic, Op, Scalar};
use vplan_recipes::{Recipe, Step, ValueId, ValueType};

use crate::transform::stagger::Stretch;
use crate::{BlockId, Builder, Place, Plan, RecipeId, Stage, Symbol};

pub(super) fn trim_rows(plan: &mut Plan, stage: Stage, inner: BlockId, stretch: Stretch<ValueId>) -> Option<()> {
    let row = count_all_rows(plan, stage, inner, stretch)?;
    let [first, end] = [Symbol::First, Symbol::End].map(|symbol| Stage::iteration(plan, symbol));
    // Only these counters can be given their exact values for a later column.
    let is_movable = |id: RecipeId| match plan[id] {
        Recipe::WidenIntOrFpInduction { direction, result, .. } => {
            direction == Step::Add && plan.element(result).is_int()
        }
        ref other => other.results() == [stage.index],
    };
    let may_start_late = plan.phis(stage.header).all(is_movable);

    let place = plan.after_phis(plan.region(inner)?.entry);
    let mut builder = plan.at(place);
    let [zero, lanes] = [0, stage.width.lanes().into()].map(|number| builder.count(number));
    let all = builder.op(BinaryOp::Sub, &[end, first]);
    // Both count from the first column, and are for the start of a vector.
    let mut lowest = zero;
    let mut highest = builder.op(BinaryOp::Sub, &[all, lanes]);
    let last_vector = highest;
    for side in (0..2).filter(|&side| stretch.slopes[side] != 0) {
        let edge = stretch.edge(&mut builder, side, row);
        let vector = vector_of(&mut builder, edge, first, lanes, last_vector);
        match stretch.reaches_out_last(side) {
            false => highest = builder.op(Intrinsic::UMin, &[highest, vector]),
            true if may_start_late => lowest = builder.op(Intrinsic::UMax, &[lowest, vector]),
            true => {}
        }
    }
    let highest = builder.op(Intrinsic::UMax, &[highest, lowest]);
    let beyond = builder.op(BinaryOp::Add, &[highest, lanes]);
    let [from, to] = [lowest, beyond].map(|offset| builder.op(BinaryOp::Add, &[first, offset]));

    for id in plan.phis(stage.header).filter(|_| lowest != zero).collect_vec() {
        let moved = match plan[id] {
            Recipe::WidenIntOrFpInduction { direction, flags, start, step, .. } => {
                let ty = plan.ty(start);
                plan.at(place).define(ty, |result| Recipe::DerivedIv {
                    direction,
                    flags,
                    start,
                    step,
                    index: lowest,
                    result,
                })
            }
            _ => from,
        };
        plan.edit(id, |phi| {
            if let Recipe::WidenIntOrFpInduction { start, .. } | Recipe::CanonicalIvPhi { start, .. } = phi {
                *start = moved;
            }
        });
    }
    let branch = plan.terminator(stage.latch).filter(|&branch| plan[branch].operands().contains(&end))?;
    plan.edit(branch, |branch| branch.map_operands(&mut |operand| if operand == end { to } else { operand }));
    Some(())
}

/// How far after `first` the vector starts that has `column`, or that is nearest to it.
fn vector_of(builder: &mut Builder<'_>, column: ValueId, first: ValueId, lanes: ValueId, most: ValueId) -> ValueId {
    let offset = builder.op(BinaryOp::Sub, &[column, first]);
    let zero = builder.count(0);
    let offset = builder.op(Intrinsic::SMax, &[offset, zero]);
    let offset = builder.op(Intrinsic::UMin, &[offset, most]);
    let lane = builder.op(BinaryOp::URem, &[offset, lanes]);
    builder.op(BinaryOp::Sub, &[offset, lane])
}

/// Makes the inner loop run the rounds of all the stage's iterations, and gives the number of its round.
fn count_all_rows(plan: &mut Plan, stage: Stage, inner: BlockId, stretch: Stretch<ValueId>) -> Option<ValueId> {
    let region = plan.region(inner)?;
    let [first, end] = [Symbol::First, Symbol::End].map(|symbol| Stage::iteration(plan, symbol));
    let mut builder = plan.at_end(stage.preheader);
    let one = builder.count(1);
    let last = builder.op(BinaryOp::Sub, &[end, one]);
    let [top, bottom] = stretch.extremes(&mut builder, [first, last]);

    // Each uniform phi is a step times the number of the round.
    for id in plan.phis(region.entry).filter(|&id| plan.is_uniform(plan[id].results()[0])).collect_vec() {
        let (Recipe::WidenPhi { incoming, result }, true) = (plan[id].clone(), stretch.slopes[0] != 0) else {
            continue;
        };
        let (Op::Binary(BinaryOp::Add), _, operands) = plan.op_of(incoming[1])? else { return None };
        let step = operands.iter().copied().filter(|&operand| operand != result).exactly_one().ok()?;
        if !(stage.is_invariant(plan, step) && plan.element(step) == Scalar::I64) {
            return None;
        }
        let start = plan.at_end(stage.preheader).op(BinaryOp::Mul, &[step, top]);
        plan.replace(id, Recipe::WidenPhi { incoming: [start, incoming[1]][..].into(), result });
    }
    let row = plan.fresh(ValueType::uniform(Scalar::I64));
    let branch = plan.terminator(region.exiting)?;
    let mut builder = plan.at(Place::Before(branch));
    let next = builder.op(BinaryOp::Add, &[row, one]);
    let is_last = builder.op(IntPredicate::Sge, &[row, bottom]);
    plan.add_header_phi(region.entry, top, next, row);
    plan.edit(branch, |branch| branch.map_operands(&mut |_| is_last));
    plan.set_max_rounds(inner, None);
    Some(row)
}

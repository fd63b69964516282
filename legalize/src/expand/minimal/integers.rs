//! Operations on integers, from sums, logic, shifts by constants, `icmp eq` and `icmp slt`.

use vplan_ir::{BinaryOp, Builder, CastOp, IntPredicate, Intrinsic, Op, Type, Value, low_bits};

use crate::expand::{int, integers, with_constant};

pub(super) fn operation(ir: &mut Builder<'_>, op: Op, operands: &[Value], ty: Type) -> Option<Value> {
    use Intrinsic::*;
    let first = operands[0];
    let element = ir.ty(first).element();
    Some(match op {
        // These rules hold for any width.
        Op::Intrinsic(Cttz) => trailing_zeros(ir, first),
        Op::Intrinsic(Ctlz) => leading_zeros(ir, first),
        Op::Intrinsic(SAddSat | UAddSat | SSubSat | USubSat) => integers::operation(ir, op, operands, ty)?,
        Op::Intrinsic(BSwap | BitReverse) if !element.is_regular() => reverse_odd(ir, op, first),
        _ if !element.is_regular() => integers::promoted(ir, op, operands, ty)?,
        Op::ICmp(predicate) => comparison(ir, predicate, first, operands[1])?,
        Op::Binary(op) => by_power_of_two(ir, op, first, operands[1])?,
        Op::Intrinsic(SMin) => extreme(ir, IntPredicate::Slt, operands),
        Op::Intrinsic(SMax) => extreme(ir, IntPredicate::Sgt, operands),
        Op::Intrinsic(UMin) => extreme(ir, IntPredicate::Ult, operands),
        Op::Intrinsic(UMax) => extreme(ir, IntPredicate::Ugt, operands),
        Op::Intrinsic(Abs) => {
            let signs = with_constant(ir, BinaryOp::AShr, first, (element.bits() - 1).into());
            let flipped = ir.op(BinaryOp::Xor, &[first, signs]);
            ir.op(BinaryOp::Sub, &[flipped, signs])
        }
        Op::Intrinsic(CtPop) => count_ones(ir, first),
        // A vector's bytes take one shuffle.
        Op::Intrinsic(BSwap) if !ty.is_vector() => swap_neighbours(ir, first, 8..element.bits()),
        Op::Intrinsic(BitReverse) => {
            let bytes = if element.bits() > 8 { ir.op(BSwap, &[first]) } else { first };
            swap_neighbours(ir, bytes, 1..8)
        }
        _ => return None,
    })
}

fn comparison(ir: &mut Builder<'_>, predicate: IntPredicate, left: Value, right: Value) -> Option<Value> {
    use IntPredicate::*;
    Some(match predicate {
        Eq | Slt => return None,
        Sgt | Ugt => ir.op(predicate.swapped(), &[right, left]),
        Ne | Sle | Sge | Ule | Uge => {
            let fails = ir.op(predicate.inverse(), &[left, right]);
            ir.not(fails)
        }
        Ult => {
            let sign_bit = 1 << (ir.ty(left).element().bits() - 1);
            let sides = [left, right].map(|side| match ir.function.constant_bits(side) {
                Some(bits) => ir.function.splat_bits(ir.ty(side), bits ^ sign_bit),
                None => with_constant(ir, BinaryOp::Xor, side, sign_bit),
            });
            ir.op(Slt, &sides)
        }
    })
}

/// The cost model takes these for granted.
fn by_power_of_two(ir: &mut Builder<'_>, op: BinaryOp, left: Value, right: Value) -> Option<Value> {
    use BinaryOp::*;
    let bits = ir.ty(left).element().bits();
    let power = ir.function.constant_bits(right).filter(|power| power.is_power_of_two())?;
    let log = power.ilog2();
    Some(match op {
        Mul => with_constant(ir, Shl, left, log.into()),
        UDiv => with_constant(ir, LShr, left, log.into()),
        URem => with_constant(ir, And, left, power - 1),
        // With the highest bit, the divisor is negative.
        SDiv | SRem if log < bits - 1 => {
            // A shift rounds down, so a negative number is first moved up by all but one step.
            let signs = with_constant(ir, AShr, left, (bits - 1).into());
            let bias = with_constant(ir, And, signs, power - 1);
            let biased = ir.op(Add, &[left, bias]);
            if op == SDiv {
                return Some(with_constant(ir, AShr, biased, log.into()));
            }
            let multiple = with_constant(ir, And, biased, !(power - 1));
            ir.op(Sub, &[left, multiple])
        }
        _ => return None,
    })
}

fn extreme(ir: &mut Builder<'_>, beats: IntPredicate, operands: &[Value]) -> Value {
    let first_wins = ir.op(beats, operands);
    ir.op(Op::Select, &[first_wins, operands[0], operands[1]])
}

/// The lower of each two neighbouring runs of so many bits.
fn lower_runs(run: u32) -> u64 {
    u64::MAX / ((1 << run) + 1)
}

/// The powers of two in a range that starts with one.
fn doubling(range: std::ops::Range<u32>) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(range.start), |run| Some(2 * run)).take_while(move |run| *run < range.end)
}

/// Each step adds the counts of two neighbouring runs.
fn count_ones(ir: &mut Builder<'_>, value: Value) -> Value {
    doubling(1..ir.ty(value).element().bits()).fold(value, |counts, run| {
        let moved = with_constant(ir, BinaryOp::LShr, counts, run.into());
        let halves = [counts, moved].map(|half| with_constant(ir, BinaryOp::And, half, lower_runs(run)));
        ir.op(BinaryOp::Add, &halves)
    })
}

/// Subtracting one turns on just the bits below the lowest one.
fn trailing_zeros(ir: &mut Builder<'_>, value: Value) -> Value {
    let less = with_constant(ir, BinaryOp::Sub, value, 1);
    let zeros = ir.not(value);
    let below = ir.op(BinaryOp::And, &[less, zeros]);
    ir.op(Intrinsic::CtPop, &[below])
}

/// The highest one is copied to all bits below it.
fn leading_zeros(ir: &mut Builder<'_>, value: Value) -> Value {
    let smeared = doubling(1..ir.ty(value).element().bits()).fold(value, |smeared, run| {
        let moved = with_constant(ir, BinaryOp::LShr, smeared, run.into());
        ir.op(BinaryOp::Or, &[smeared, moved])
    });
    let above = ir.not(smeared);
    ir.op(Intrinsic::CtPop, &[above])
}

/// For each of these lengths, swaps each two neighbouring runs of so many bits.
fn swap_neighbours(ir: &mut Builder<'_>, value: Value, runs: std::ops::Range<u32>) -> Value {
    let all = low_bits(ir.ty(value).element().bits());
    doubling(runs).fold(value, |value, run| {
        let lower = with_constant(ir, BinaryOp::And, value, lower_runs(run));
        let upper = with_constant(ir, BinaryOp::And, value, all & !lower_runs(run));
        let raised = with_constant(ir, BinaryOp::Shl, lower, run.into());
        let lowered = with_constant(ir, BinaryOp::LShr, upper, run.into());
        ir.op(BinaryOp::Or, &[raised, lowered])
    })
}

/// At the next width that machines have, the result comes out in the highest bits.
fn reverse_odd(ir: &mut Builder<'_>, op: Op, value: Value) -> Value {
    let odd = ir.ty(value).element();
    let wide = int(odd.bits().next_power_of_two().max(8));
    let extended = ir.cast(CastOp::ZExt, value, wide);
    let reversed = ir.op(op, &[extended]);
    let lowered = with_constant(ir, BinaryOp::LShr, reversed, (wide.bits() - odd.bits()).into());
    ir.cast(CastOp::Trunc, lowered, odd)
}

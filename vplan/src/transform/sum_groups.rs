//! Adds up narrow terms without widening each lane: by instructions that sum groups of lanes, or by [counting](count).
//!
//! ```text
//! %wide: <32 i32> = widen-cast zext %bytes         %sums: <4 i64> = group-sum abs-diff-bytes %bytes, 0
//! %next: <32 i32> = widen add %sum, %wide     =>   %next: <4 i64> = widen add %sum, %sums
//! ```

mod count;

use itertools::{iproduct, izip};
use vplan_ir::target::{Price, Target, Work};
use vplan_ir::{BinaryOp, CastOp, Flags, GroupSum, IntPredicate, Intrinsic, Op, ReduceOp, Scalar};
use vplan_recipes::{Opcode, ValueId, ValueType, Width};

use self::count::Count;
use crate::accumulator::Accumulator;
use crate::ranges::Ranges;
use crate::{Builder, Plan, Stage};

/// A sum with more terms keeps the others whole.
const MAX_TERMS: usize = 16;

/// One summand, which counts only in the lanes where each condition has the given outcome.
#[derive(Clone)]
struct Term {
    value: ValueId,
    conditions: Vec<(ValueId, bool)>,
    is_negated: bool,
}

/// A term as a sum of groups.
struct Grouping {
    sum: GroupSum,
    operands: Operands,
}

#[derive(Clone, Copy)]
enum Operands {
    /// Those of the instruction.
    Pair(ValueId, ValueId),
    /// One that is summed as it is.
    Alone(ValueId),
    /// The same for a signed byte, and an instruction that takes unsigned ones.
    Biased(ValueId),
    /// Two bytes whose distance is summed, by an instruction that cannot take it itself.
    Distance(ValueId, ValueId),
}

/// Groups the integer sums of a flat stage that has its width.
pub fn sum_groups(plan: &mut Plan, stage: Stage, target: &Target) {
    for accumulator in Accumulator::all(plan, stage).into_iter().filter(|found| found.op == ReduceOp::Add) {
        let element = plan.element(accumulator.total);
        let mut ranges = Ranges::default();
        let exists = |sum: GroupSum| {
            u32::from(sum.operand_bits()) < element.bits()
                && stage.width.vf > sum.group()
                && target.price(Work::GroupSum(sum), Scalar::Int(sum.operand_bits()), stage.width.vf)
                    != Price::IMPOSSIBLE
        };
        let terms = terms(plan, accumulator.term);
        let groupings: Vec<_> = terms.iter().map(|term| grouping(plan, &mut ranges, term.value, &exists)).collect();
        let counts: Vec<_> = terms.iter().map(|term| Count::of(plan, term, stage.width, target)).collect();
        if groupings.iter().all(Option::is_none) && counts.iter().all(Option::is_none) {
            continue;
        }
        let mut sums: Vec<ValueId> = Vec::new();
        let mut builder = accumulator.in_loop(plan);
        for (term, count, grouping) in izip!(&terms, counts, groupings) {
            let value = match (count, grouping) {
                (Some(count), _) => count.in_round(&mut builder, stage.width),
                (_, Some(grouping)) => grouped(&mut builder, stage.width, term, &grouping, element),
                _ => {
                    let value = masked(&mut builder, term, term.value);
                    builder.spread(value, stage.width)
                }
            };
            let op = if term.is_negated { BinaryOp::Sub } else { BinaryOp::Add };
            let zero = builder.plan.int(builder.plan.element(value), 0);
            match sums.iter_mut().find(|sum| builder.plan.ty(**sum) == builder.plan.ty(value)) {
                Some(sum) => *sum = builder.op(op, &[*sum, value]),
                None => sums.push(builder.op(op, &[zero, value])),
            }
        }
        let lanes: Vec<ValueId> = sums.into_iter().map(|sum| over_rounds(plan, stage, sum)).collect();
        accumulator.replace(plan, |builder| {
            lanes.into_iter().fold(builder.plan.int(element, 0), |total, lanes| {
                let part = match builder.plan.is_uniform(lanes) {
                    true => lanes,
                    false => builder.across_lanes(Opcode::ReductionResult(ReduceOp::Add), &[lanes]),
                };
                let part = builder.resize(part, element, true);
                builder.op(BinaryOp::Add, &[total, part])
            })
        });
    }
}

/// Adds up a value over the rounds: lane by lane, or as a scalar if it is uniform.
fn over_rounds(plan: &mut Plan, stage: Stage, value: ValueId) -> ValueId {
    let ty = plan.ty(value);
    if !ty.is_uniform() {
        return plan.accumulate(stage, ReduceOp::Add, ty, value);
    }
    let zero = plan.int(ty.element, 0);
    let sum = plan.fresh(ty);
    let next = plan.at_end(stage.latch).op(BinaryOp::Add, &[sum, value]);
    plan.add_header_phi(stage.header, zero, next, sum);
    next
}

fn terms(plan: &Plan, value: ValueId) -> Vec<Term> {
    let mut pending = vec![Term { value, conditions: Vec::new(), is_negated: false }];
    let mut terms = Vec::new();
    while let Some(term) = pending.pop() {
        let is_zero = |value: ValueId| plan.constant_bits(value) == Some(0);
        let under = |value: ValueId, condition: (ValueId, bool)| Term {
            value,
            conditions: [&term.conditions[..], &[condition]].concat(),
            ..term
        };
        let is_own = plan.users(term.value).len() == 1 && pending.len() + terms.len() < MAX_TERMS;
        match plan.op_of(term.value).filter(|_| is_own) {
            Some((Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)), _, &[left, right])) => {
                let is_negated = term.is_negated != (op == BinaryOp::Sub);
                pending.extend([Term { value: right, is_negated, ..term.clone() }, Term { value: left, ..term }]);
            }
            Some((Op::Select, _, &[condition, value, zero])) if is_zero(zero) => {
                pending.push(under(value, (condition, true)))
            }
            Some((Op::Select, _, &[condition, zero, value])) if is_zero(zero) => {
                pending.push(under(value, (condition, false)))
            }
            _ if is_zero(term.value) => {}
            _ => terms.push(term),
        }
    }
    terms
}

/// The value that an extension widens, if it has the same numeric value read as signed.
fn unextended(plan: &Plan, ranges: &mut Ranges, value: ValueId) -> ValueId {
    match plan.op_of(value) {
        Some((Op::Cast(CastOp::SExt), _, &[source])) => source,
        Some((Op::Cast(CastOp::ZExt), _, &[source])) if ranges.of(plan, source).is_non_negative() => source,
        _ => value,
    }
}

fn grouping(plan: &Plan, ranges: &mut Ranges, term: ValueId, exists: &dyn Fn(GroupSum) -> bool) -> Option<Grouping> {
    use GroupSum::*;
    let inner = unextended(plan, ranges, term);
    let mut fits = |value: ValueId, bits: u32, signed: bool| ranges.fits(plan, value, bits, signed);
    let pair = |sum: GroupSum, left: ValueId, right: ValueId| Grouping { sum, operands: Operands::Pair(left, right) };
    let alone = |sum: GroupSum| Grouping { sum, operands: Operands::Alone(term) };
    let mut options: Vec<Grouping> = Vec::new();
    if let Some((left, right)) = absolute_difference(plan, inner)
        && plan.element(left).bits() > 8
        && fits(left, 8, false)
        && fits(right, 8, false)
    {
        options.push(pair(AbsDiffBytes, left, right));
        options.push(Grouping { sum: DotUnsignedBytes, operands: Operands::Distance(left, right) });
    }
    if let Some((Op::Binary(BinaryOp::Mul), _, &[left, right])) =
        plan.op_of(inner).filter(|_| plan.element(inner).bits() >= 32)
    {
        let kinds = [DotSignedBytes, DotUnsignedBytes, DotMixedBytes];
        for (sum, (left, right)) in iproduct!(kinds, [(left, right), (right, left)]) {
            let [left_signed, right_signed] = sum.signed_operands()?;
            options
                .extend((fits(left, 8, left_signed) && fits(right, 8, right_signed)).then(|| pair(sum, left, right)));
        }
        // Two products of the least words overflow 32 bits, which only a wider sum would see.
        if fits(left, 16, true) && fits(right, 16, true) && (plan.element(term).bits() <= 32 || fits(inner, 31, true)) {
            options.push(pair(DotWords, left, right));
        }
    }
    if fits(term, 8, false) {
        options.extend([alone(AbsDiffBytes), alone(DotUnsignedBytes)]);
    } else if fits(term, 8, true) {
        options.extend([alone(DotSignedBytes), Grouping { sum: AbsDiffBytes, operands: Operands::Biased(term) }]);
    }
    options.extend(fits(term, 16, true).then(|| alone(DotWords)));
    // Lanes that come in wide would have to be packed first, which costs what grouping saves.
    let bits = plan.widest_source(term);
    options.into_iter().find(|option| bits <= option.sum.operand_bits().into() && exists(option.sum))
}

/// The two values whose distance this is.
fn absolute_difference(plan: &Plan, value: ValueId) -> Option<(ValueId, ValueId)> {
    let difference = |value: ValueId| match plan.op_of(value)? {
        (Op::Binary(BinaryOp::Sub), _, &[left, right]) => Some((left, right)),
        _ => None,
    };
    match plan.op_of(value)? {
        (Op::Intrinsic(Intrinsic::Abs), _, &[inner]) => difference(inner),
        (Op::Select, _, &[condition, if_true, if_false]) => {
            let (larger, smaller) = difference(if_true).filter(|&(a, b)| difference(if_false) == Some((b, a)))?;
            let (Op::ICmp(predicate), _, &[left, right]) = plan.op_of(condition)? else { return None };
            let is = |wide: ValueId, compared: ValueId| {
                wide == compared
                    || matches!(plan.op_of(wide), Some((Op::Cast(CastOp::ZExt), _, &[source])) if source == compared && !predicate.is_signed())
            };
            let is_greater = |predicate: IntPredicate| {
                matches!(predicate, IntPredicate::Ugt | IntPredicate::Uge | IntPredicate::Sgt | IntPredicate::Sge)
            };
            let holds = (is_greater(predicate) && is(larger, left) && is(smaller, right))
                || (is_greater(predicate.swapped()) && is(larger, right) && is(smaller, left));
            holds.then_some((larger, smaller))
        }
        _ => None,
    }
}

/// `value` where the term counts, and zero elsewhere.
fn masked(builder: &mut Builder<'_>, term: &Term, value: ValueId) -> ValueId {
    let zero = builder.plan.int(builder.plan.element(value), 0);
    term.conditions.iter().rev().fold(value, |value, &(condition, outcome)| {
        builder.op(Op::Select, &if outcome { [condition, value, zero] } else { [condition, zero, value] })
    })
}

fn grouped(builder: &mut Builder<'_>, width: Width, term: &Term, grouping: &Grouping, total: Scalar) -> ValueId {
    let &Grouping { sum, operands } = grouping;
    let narrow = Scalar::Int(sum.operand_bits());
    let wide = Scalar::Int(sum.result_bits());
    let neutral = builder.plan.int(narrow, (sum != GroupSum::AbsDiffBytes).into());
    let mut operand = |value: ValueId| {
        let value = builder.resize(value, narrow, false);
        masked(builder, term, value)
    };
    let [left, right] = match operands {
        Operands::Pair(left, right) => [left, right].map(operand),
        Operands::Alone(value) => [operand(value), neutral],
        Operands::Biased(value) => {
            let terms = [operand(value), builder.plan.int(narrow, 128)];
            [builder.op(BinaryOp::Xor, &terms), neutral]
        }
        Operands::Distance(left, right) => {
            let bytes = [left, right].map(operand);
            let ends = [Intrinsic::UMax, Intrinsic::UMin].map(|end| builder.op(end, &bytes));
            [builder.op(BinaryOp::Sub, &ends), neutral]
        }
    };
    let is_biased = matches!(operands, Operands::Biased(_));
    let left = builder.spread(left, width);
    let ty = ValueType::varying(wide, Width { vf: width.vf / sum.group(), ..width });
    let sums = builder.instruction(Opcode::GroupSum(sum), Flags::empty(), &[left, right], ty);
    let bias = builder.plan.int(wide, if is_biased { 128 * i64::from(sum.group()) } else { 0 });
    let sums = builder.op(BinaryOp::Sub, &[sums, bias]);
    if total.bits() > wide.bits() { builder.resize(sums, total, true) } else { sums }
}

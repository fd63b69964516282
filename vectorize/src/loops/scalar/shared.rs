//! Loads whose element several neighbouring iterations share, as in `scale[i / 4]`; and among those, the tests of a bitmap.

use itertools::Itertools;
use vplan_ir::analysis::{Atom, Condition, Expr};
use vplan_ir::interpret::evaluate;
use vplan_ir::{BinaryOp, CastOp, Flags, Inst, IntPredicate, Op, Scalar, Value};
use vplan_recipes::{BitOrder, Shared};

use super::assumptions::{Assumption, Assumptions, Check};
use super::scalar_loop::{BitTest, ScalarLoop};
use super::span::{Phase, quotient};

/// The scalar loop runs up to this many iterations to get in phase.
const MAX_PERIOD: u32 = 1024;
/// A counter that starts and steps within these would take years to wrap.
const MAX_START: i64 = 1 << 62;
const MAX_STEP: u64 = 16;
/// How many operations are followed from the place of a bit to the counter.
const MAX_DEPTH: u32 = 4;

/// The address of a load, if it is shared, and what must hold for that. `known` is what the loop assumes so far.
pub fn address(scalar: &ScalarLoop<'_>, pointer: Value, known: &Assumptions) -> Option<(Shared, Assumptions)> {
    if scalar.is_nest() || known.span().is_some_and(|span| span.aligned.is_some()) {
        return None;
    }
    let (varying, start) = scalar.scev.split_varying(&scalar.scev.of(pointer));
    let [term] = varying.terms() else { return None };
    let [index] = &term.factors[..] else { return None };
    let (dividend, shift) = as_quotient(scalar, index)?;
    let (counter, no_wraps) = scalar.scev.affine(&dividend)?;
    // A counter that moves by 2 has the same quotient by 8 as half of it has by 4.
    let step = counter.step.as_constant().filter(|&step| step.is_power_of_two() && step <= MAX_STEP)?;
    let period = 1_u32.checked_shl(shift.checked_sub(step.ilog2())?).filter(|it| (2..=MAX_PERIOD).contains(it))?;
    let phase = Phase { start: divided(&counter.start, step), period };
    if known.phase().is_some_and(|other| other.start != phase.start) || term.coefficient > u32::MAX.into() {
        return None;
    }
    let is_small = Condition::new(counter.start, IntPredicate::Ule, Expr::int(64, MAX_START));
    let mut needed = Assumptions::checking(&scalar.scev, Check::NoWrap, [is_small]).ok()?;
    needed.extend(scalar.not_wrapping(&no_wraps).ok()?);
    let shared = Shared::new(start, term.coefficient, phase.start.clone(), period);
    needed.push(Assumption::InPhase(phase));
    Some((shared, needed))
}

fn divided(dividend: &Expr, divisor: u64) -> Expr {
    if divisor == 1 { dividend.clone() } else { quotient(&dividend.clone().frozen(), divisor) }
}

/// A 64-bit number and the bits to shift it right by, which give `index` wherever the number is not negative.
fn as_quotient(scalar: &ScalarLoop<'_>, index: &Atom) -> Option<(Expr, u32)> {
    let function = scalar.analyses.function;
    let (value, kept_bits, is_signed) = match index {
        &Atom::Value(value) => (value, 64, false),
        Atom::Extended(inner, signed) => {
            let [value] = inner.values()[..] else { return None };
            (**inner == Expr::atom(inner.bits(), Atom::Value(value))).then_some((value, inner.bits(), *signed))?
        }
        _ => return None,
    };
    let inst = function.inst(value)?;
    let Some(Op::Binary(op)) = inst.op() else { return None };
    let constant = function.constant_bits(inst.operands[1])?;
    let whole = scalar.scev.of(inst.operands[0]);
    let shift = match op {
        BinaryOp::LShr | BinaryOp::AShr => u32::try_from(constant).ok()?,
        BinaryOp::UDiv | BinaryOp::SDiv if constant.is_power_of_two() => constant.ilog2(),
        _ => return None,
    };
    if shift == 0 || shift >= whole.bits() - 1 {
        return None;
    }
    // Only the bits that the index keeps matter, and a shift left on the way to a sign extension is undone.
    let is_cut = kept_bits + shift <= whole.bits();
    let zeros = whole.trailing_zeros().min(shift - 1);
    let dividend = whole.truncated(whole.bits().min(kept_bits + shift)).high_bits(zeros);
    let divides_signed = matches!(op, BinaryOp::AShr | BinaryOp::SDiv);
    if is_cut && op == BinaryOp::SDiv {
        return None;
    }
    Some((dividend.resized(64, if is_cut { is_signed } else { divides_signed }), shift - zeros))
}

/// The order of the bits and the tests, if all that is made of a load is the test of each iteration's own bit.
pub fn bit_tests(scalar: &ScalarLoop<'_>, load: Value, shared: &Shared) -> Option<(BitOrder, Vec<BitTest>)> {
    let element = scalar.analyses.function.ty(load).element();
    let is_bitmap = element.is_int() && element.bits() == shared.period && element.bytes() == shared.stride;
    if !is_bitmap || element.bits() < 8 {
        return None;
    }
    let orders = [BitOrder::LowestFirst].into_iter().chain((element == Scalar::I8).then_some(BitOrder::HighestFirst));
    orders.into_iter().find_map(|order| Some((order, Tester { scalar, shared, order }.of_word(load)?)))
}

struct Tester<'s, 'a> {
    scalar: &'s ScalarLoop<'a>,
    shared: &'s Shared,
    order: BitOrder,
}

impl Tester<'_, '_> {
    /// The tests that `of_user` finds for the users of a value; `None` if it fails for any. A use after the loop has a
    /// value of its own, which is computed as before.
    fn of_users(&self, value: Value, of_user: impl Fn(Value, &Inst) -> Option<Vec<BitTest>>) -> Option<Vec<BitTest>> {
        let users = self.scalar.instructions().filter(|(_, inst)| inst.operands.contains(&value));
        users.map(|(user, inst)| of_user(user, inst)).collect::<Option<Vec<_>>>().map(|all| all.concat())
    }

    fn constant(&self, value: Value) -> Option<u64> {
        self.scalar.analyses.function.constant_bits(value)
    }

    fn of_word(&self, word: Value) -> Option<Vec<BitTest>> {
        self.of_users(word, |user, inst| match (inst.op()?, inst.operands.as_slice()) {
            (Op::Cast(CastOp::ZExt | CastOp::SExt), _) => self.of_word(user),
            (Op::Binary(BinaryOp::LShr | BinaryOp::AShr), &[_, amount]) if self.gives(amount, |place| place) => {
                self.of_lowest_bit(user)
            }
            (Op::Binary(BinaryOp::And), sides) if sides.iter().any(|&side| self.gives(side, |place| 1 << place)) => {
                self.of_users(user, |value, inst| {
                    let Op::ICmp(predicate @ (IntPredicate::Eq | IntPredicate::Ne)) = inst.op()? else { return None };
                    let test = BitTest { value, is_inverse: predicate == IntPredicate::Eq };
                    (self.constant(inst.operands[1]) == Some(0)).then(|| vec![test])
                })
            }
            _ => None,
        })
    }

    fn of_lowest_bit(&self, shifted: Value) -> Option<Vec<BitTest>> {
        self.of_users(shifted, |value, inst| {
            let is_bit = match inst.op()? {
                Op::Cast(CastOp::Trunc) if self.scalar.analyses.function.ty(value) != Scalar::BOOL.into() => {
                    return self.of_lowest_bit(value);
                }
                Op::Cast(CastOp::Trunc) => true,
                op => op == BinaryOp::And.into() && self.constant(inst.operands[1]) == Some(1),
            };
            is_bit.then(|| vec![BitTest { value, is_inverse: false }])
        })
    }

    /// Whether a value is what `expected` makes of the place of the iteration's own bit, in every iteration.
    fn gives(&self, value: Value, expected: fn(u64) -> u64) -> bool {
        (0..u64::from(self.shared.period)).all(|phase| {
            let place = if self.order == BitOrder::HighestFirst { phase ^ 7 } else { phase };
            self.at_phase(value, phase, MAX_DEPTH) == Some(expected(place))
        })
    }

    /// What a value is in all iterations whose counter leaves the remainder `phase`, if that is one constant.
    fn at_phase(&self, value: Value, phase: u64, depth: u32) -> Option<u64> {
        let function = self.scalar.analyses.function;
        let element = Some(function.ty(value).element()).filter(|element| element.is_int())?;
        let own = Atom::Iteration(self.scalar.id);
        let any_such = &self.scalar.first().times(self.shared.period.into()).plus(phase as i64) - &self.shared.counter;
        let expr = self.scalar.scev.of(value).substituted(&mut |atom| (*atom == own).then(|| any_such.clone()));
        expr.as_constant().or_else(|| {
            let inst = function.inst(value).filter(|_| depth > 0)?;
            let operands = inst.operands.iter().map(|&operand| self.at_phase(operand, phase, depth - 1)).collect_vec();
            let from = function.ty(*inst.operands.last()?).element();
            let op = inst.op().filter(|_| operands.iter().all(Option::is_some))?;
            evaluate(op, Flags::empty(), from, element, &operands).ok()?
        })
    }
}

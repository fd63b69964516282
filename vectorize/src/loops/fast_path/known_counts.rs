//! Puts a number in the place of the value that has said how often an unrolled inner loop turns.
//!
//! ```text
//! guard 1 < channels, 2 < channels, !(3 < channels)    =>    guard channels == 3
//! loop { p += 4 * channels }                                 loop { p += 12 }
//! ```

use itertools::Itertools;
use vplan_ir::interpret::evaluate;
use vplan_ir::{Flags, Function, InstKind, IntPredicate, Op, Scalar, Value};

use super::body::{Body, Replacements};
use super::simplify::folded;
use crate::loops::scalar::instructions::original;

/// The greatest number that is tried.
const MOST: u64 = 32;
/// How far up its operands an invariant is followed to that value.
const MAX_DEPTH: u32 = 6;

/// Gives whether the guards have settled any value.
pub fn substitute(body: &mut Body<'_>) -> bool {
    let tests = body.guards().into_iter().filter_map(|(condition, holds)| Test::of(body.function, condition, holds));
    let tests = tests.collect_vec();
    let mut known = Replacements::default();
    for value in tests.iter().map(|test| test.value).unique() {
        let passes = |number: &u64| tests.iter().filter(|test| test.value == value).all(|test| test.passes(*number));
        let Some(number) = (1..=MOST).rev().find(passes).filter(|&number| number < MOST) else { continue };
        let mut ir = body.at_entry();
        let constant = ir.int(ir.ty(value), number as i64);
        let is_number = ir.op(IntPredicate::Eq, &[value, constant]);
        body.has_unchecked_guard |= body.unchecked.contains(&value);
        body.guard(is_number, true);
        known.insert(value, constant);
    }
    if known.is_empty() {
        return false;
    }
    let operands = body.values().into_iter().flat_map(|user| body.inst(user).operands.clone());
    for invariant in operands.filter(|&operand| body.is_invariant(operand)).unique().collect_vec() {
        recompute(body, invariant, &mut known, MAX_DEPTH);
    }
    body.replace(&known);
    true
}

/// A guard that compares a copy of a value with a constant.
struct Test {
    value: Value,
    predicate: IntPredicate,
    element: Scalar,
    constant: u64,
}

impl Test {
    fn of(function: &Function, condition: Value, holds: bool) -> Option<Self> {
        let inst = function.inst(condition)?;
        let (Some(Op::ICmp(predicate)), &[left, right]) = (inst.op(), inst.operands.as_slice()) else { return None };
        let predicate = if holds { predicate } else { predicate.inverse() };
        let (tested, predicate, constant) = match function.constant_bits(right) {
            Some(constant) => (left, predicate, constant),
            None => (right, predicate.swapped(), function.constant_bits(left)?),
        };
        let value = original(function, tested);
        let has_room = |value: Value| function.ty(value).element().is_int() && function.ty(value).bits() >= 8;
        let element = function.ty(tested).element();
        (has_room(value) && has_room(tested)).then_some(Self { value, predicate, element, constant })
    }

    fn passes(&self, number: u64) -> bool {
        let sides = [Some(number), Some(self.constant)];
        evaluate(self.predicate.into(), Flags::empty(), self.element, Scalar::BOOL, &sides) == Ok(Some(1))
    }
}

/// An invariant, computed again in the entry if it depends on what is `known`.
fn recompute(body: &mut Body<'_>, value: Value, known: &mut Replacements, depth: u32) -> Value {
    if let Some(&new) = known.get(&value) {
        return new;
    }
    let is_pure = |kind: &InstKind| {
        matches!(kind, InstKind::Gep(_)) || matches!(kind, InstKind::Op(op) if !op.is_division() && *op != Op::Freeze)
    };
    let ty = body.function.ty(value);
    let Some(old) = body.function.inst(value).filter(|it| depth > 0 && !ty.is_vector() && is_pure(&it.kind)).cloned()
    else {
        return value;
    };
    let mut inst = old.clone();
    inst.operands.iter_mut().for_each(|operand| *operand = recompute(body, *operand, known, depth - 1));
    if inst == old {
        return value;
    }
    let new = folded(body.function, &inst, ty.element()).unwrap_or_else(|| body.at_entry().push(inst, ty));
    if body.unchecked.contains(&value) {
        body.unchecked.insert(new);
    }
    known.insert(value, new);
    new
}

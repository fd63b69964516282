//! A value that is only ever combined with others by one operation, in an order that does not matter.
//!
//! Each lane has an accumulator of its own. For integers, the terms of an iteration are combined first, so that the
//! carried chain is the single step `next = op phi, term`, which later transforms rely on.

use rustc_hash::FxHashMap;
use vplan_ir::{BinaryOp, Flags, Intrinsic, Op, ReduceOp};
use vplan_recipes::{Opcode, Recipe, ValueId, ValueType};

use super::Cycle;
use crate::{Plan, RecipeId};

pub(super) fn widen(plan: &mut Plan, cycle: &Cycle) -> bool {
    let Some((op, flags)) = recognize(plan, cycle).filter(|_| cycle.is_closed(plan)) else { return false };
    let element = plan.element(cycle.phi);
    let ty = plan.ty(cycle.phi);
    let identity = plan.constant(element, op.identity(element));
    let total = |plan: &mut Plan, next: ValueId, includes_start: bool| {
        cycle.finish(plan, |builder| {
            let lanes = builder.instruction(Opcode::ReductionResult(op), flags, &[next], ValueType::uniform(element));
            if includes_start { lanes } else { builder.op_with(op.op(), flags, &[cycle.start, lanes]) }
        });
    };
    if element.is_float() {
        // Partial sums may overflow where the scalar one does not.
        for &id in cycle.steps.iter().filter(|_| op.rounds()) {
            plan.edit(id, |step| step.flags_mut().into_iter().for_each(|flags| *flags = flags.without_poison()));
        }
        let start = if op.rounds() { identity } else { cycle.start };
        plan.replace(cycle.id, Recipe::ReductionPhi { op, start, next: cycle.next, result: cycle.phi });
        total(plan, cycle.next, !op.rounds());
        return true;
    }

    let term = term(plan, cycle, op);
    let next = plan.accumulate(cycle.stage, op, ty, term);
    plan.hand_on_name_to_accumulator(cycle.phi, next);
    total(plan, next, false);
    cycle.remove(plan);
    true
}

/// All that an iteration combines with an integer phi.
pub(super) fn term(plan: &mut Plan, cycle: &Cycle, op: ReduceOp) -> ValueId {
    let identity = plan.constant(plan.element(cycle.phi), op.identity(plan.element(cycle.phi)));
    let mut terms: FxHashMap<ValueId, ValueId> = [(cycle.phi, identity)].into_iter().collect();
    let mut builder = cycle.builder(plan);
    for &id in &cycle.steps {
        let step = builder.plan[id].clone();
        let term_of = |value: ValueId| terms.get(&value).copied().unwrap_or(value);
        let term = match (cycle.choice(builder.plan, id), step.as_op()) {
            (Some(choice), _) => choice.among(&mut builder, term_of),
            (_, Some((Op::Binary(BinaryOp::Sub), _, &[left, right]))) => {
                builder.op(BinaryOp::Sub, &[term_of(left), right])
            }
            _ => match [0, 1].map(|side| term_of(step.operands()[side])) {
                [term, other] | [other, term] if other == identity => term,
                pair => builder.op(op.op(), &pair),
            },
        };
        terms.insert(step.results()[0], term);
    }
    terms[&cycle.next]
}

/// The operation, and the flags that all its steps have.
pub(super) fn recognize(plan: &Plan, cycle: &Cycle) -> Option<(ReduceOp, Flags)> {
    let mut found = None;
    let mut shared = Flags::FAST;
    for &id in &cycle.steps {
        if let Some(choice) = cycle.choice(plan, id) {
            if !choice.options().all(|option| cycle.values.contains(&option)) {
                return None;
            }
            continue;
        }
        let (op, flags) = step(plan, cycle, id)?;
        if !(*found.get_or_insert(op) == op && (!op.rounds() || flags.contains(Flags::REASSOC))) {
            return None;
        }
        shared &= flags;
    }
    let op = found?;
    // A lane that never took a step still holds the start value, which the flags say nothing about.
    let always_steps = cycle.steps.iter().all(|&id| cycle.choice(plan, id).is_none());
    let shared = if always_steps { shared } else { shared.without_poison() - Flags::NSZ };
    Some((op, if op.rounds() { shared.without_poison() } else { shared }))
}

/// How a recipe combines exactly one of the cycle's values with something else.
pub(super) fn step(plan: &Plan, cycle: &Cycle, id: RecipeId) -> Option<(ReduceOp, Flags)> {
    let (op, flags, operands) = plan[id].as_op()?;
    let mut carried = (0..operands.len()).filter(|&position| cycle.values.contains(&operands[position]));
    let reduce = match (op, carried.next()?) {
        (Op::Binary(BinaryOp::Sub), 0) => ReduceOp::Add,
        (Op::Binary(BinaryOp::FSub), 0) | (Op::Intrinsic(Intrinsic::FMulAdd), 2) => ReduceOp::FAdd,
        (Op::Intrinsic(Intrinsic::Fma), 2) if flags.contains(Flags::REASSOC) => ReduceOp::FAdd,
        _ => ReduceOp::ALL.iter().copied().find(|reduce| reduce.op() == op)?,
    };
    carried.next().is_none().then_some((reduce, flags))
}

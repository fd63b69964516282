//! A minimum or a maximum that a comparison decides, with the values that are set when it is: its companions.
//!
//! The state is scalar. A round compares all its lanes with the best so far, and most rounds of most data find none that
//! is better. Otherwise one lane wins, which gives the value too, so the signs of zeros come out as in the scalar loop.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::{BinaryOp, Flags, FloatPredicate, IntPredicate, Intrinsic, Op, ReduceOp, Scalar};
use vplan_recipes::{Opcode, ValueId, ValueType, Width};

use super::cycle::{Choice, Cycle};
use super::is_open;
use super::truth::{Table, Truth, choose};
use super::winner::{Winner, can_replay};
use crate::{Builder, Plan, RecipeId};

/// When a candidate takes the place of the best so far.
#[derive(Clone, Copy)]
struct Rule {
    /// The comparison of the two, in that order, and whether it has to fail.
    compare: Op,
    is_inverted: bool,
    is_less: bool,
    /// Whether the first of equals wins, and not the last.
    is_strict: bool,
    /// Whether a NaN on either side lets the candidate win.
    takes_nan: bool,
}

struct Found {
    rule: Rule,
    candidate: ValueId,
    /// The lanes that have a candidate at all.
    guard: Table,
    truth: Truth,
    companions: Vec<(Cycle, ValueId)>,
    /// The masks of loads that are on whenever a candidate wins.
    holds: Vec<ValueId>,
    /// All that reads the best so far.
    dependents: FxHashSet<RecipeId>,
}

pub(super) fn widen(plan: &mut Plan, cycle: &Cycle) -> bool {
    let Some(Found { rule, candidate, guard, truth, companions, holds, dependents }) = recognize(plan, cycle) else {
        return false;
    };
    let stage = cycle.stage;
    let best = plan.fresh(plan.ty(cycle.start));
    let start = plan.at_end(stage.preheader).op(Op::Freeze, &[cycle.start]);
    let mut builder = cycle.at_end(plan);
    let candidate = builder.op(Op::Freeze, &[candidate]);
    let candidate = builder.spread(candidate, stage.width);
    let guard = truth.build(&mut builder, guard);
    let present = builder.active(guard, stage.width);
    let compared = builder.op(rule.compare, &[candidate, best]);
    let better = if rule.is_inverted { builder.not(compared) } else { compared };
    let better = builder.restrict(Some(present), better);
    let any = builder.across_lanes(Opcode::AnyLane, &[better]);
    let (value, lane) = match rule.takes_nan {
        true => rule.after_last_nan(&mut builder, candidate, present, stage.width),
        false => rule.best_of(&mut builder, candidate, better),
    };
    let next = builder.op(Op::Select, &[any, value, best]);
    plan.add_header_phi(stage.header, start, next, best);
    cycle.finish(plan, |_| next);

    let mut winner = Winner::new(any, lane);
    companions.iter().for_each(|(companion, value)| winner.keep(plan, companion, *value, &holds));
    let others = companions.iter().flat_map(|(companion, _)| companion.steps.iter().chain([&companion.id]));
    let gone: FxHashSet<RecipeId> = dependents.into_iter().chain(others.copied()).chain([cycle.id]).collect();
    stage.body(plan).into_iter().rev().filter(|id| gone.contains(id)).for_each(|id| plan.remove(id));
    true
}

impl Rule {
    fn new(compare: Op) -> Option<Self> {
        use {FloatPredicate as F, IntPredicate::*};
        let (is_less, is_strict) = match compare {
            Op::ICmp(Slt | Ult) | Op::FCmp(F::Olt | F::Ult) => (true, true),
            Op::ICmp(Sle | Ule) | Op::FCmp(F::Ole | F::Ule) => (true, false),
            Op::ICmp(Sgt | Ugt) | Op::FCmp(F::Ogt | F::Ugt) => (false, true),
            Op::ICmp(Sge | Uge) | Op::FCmp(F::Oge | F::Uge) => (false, false),
            _ => return None,
        };
        let takes_nan = matches!(compare, Op::FCmp(F::Ult | F::Ule | F::Ugt | F::Uge));
        Some(Self { compare, is_inverted: false, is_less, is_strict, takes_nan })
    }

    fn inverse(self) -> Self {
        let takes_nan = !self.takes_nan && matches!(self.compare, Op::FCmp(_));
        Self { is_inverted: true, is_less: !self.is_less, is_strict: !self.is_strict, takes_nan, ..self }
    }

    fn reduction(self) -> ReduceOp {
        let [least, most] = match self.compare {
            Op::ICmp(predicate) if predicate.is_signed() => [ReduceOp::SMin, ReduceOp::SMax],
            Op::ICmp(_) => [ReduceOp::UMin, ReduceOp::UMax],
            _ => [ReduceOp::FMin, ReduceOp::FMax],
        };
        if self.is_less { least } else { most }
    }

    /// The value and the lane that win among those that `running` has on, none of which is NaN.
    fn best_of(self, builder: &mut Builder<'_>, candidate: ValueId, running: ValueId) -> (ValueId, ValueId) {
        let element = builder.plan.element(candidate);
        let op = self.reduction();
        let (worst, flags, equal): (u64, Flags, Op) = match element.is_float() {
            true => {
                let worst = element.float_bits(if self.is_less { f64::INFINITY } else { f64::NEG_INFINITY });
                (worst, Flags::NNAN | Flags::NSZ, FloatPredicate::Oeq.into())
            }
            false => (op.identity(element), Flags::empty(), IntPredicate::Eq.into()),
        };
        let worst = builder.plan.constant(element, worst);
        let lanes = builder.op(Op::Select, &[running, candidate, worst]);
        let best = builder.instruction(Opcode::ReductionResult(op), flags, &[lanes], ValueType::uniform(element));
        let is_best = builder.op(equal, &[candidate, best]);
        let is_best = builder.restrict(Some(running), is_best);
        let lane = builder.locate(if self.is_strict { Opcode::FirstLane } else { Opcode::LastLane }, is_best);
        (if element.is_float() { builder.across_lanes(Opcode::ExtractLane, &[candidate, lane]) } else { best }, lane)
    }

    /// A NaN wins, and then loses to the next candidate. So only the lanes after the last NaN count, if there are any.
    fn after_last_nan(
        self,
        builder: &mut Builder<'_>,
        candidate: ValueId,
        present: ValueId,
        width: Width,
    ) -> (ValueId, ValueId) {
        let is_nan = builder.op(FloatPredicate::Uno, &[candidate, candidate]);
        let is_nan = builder.restrict(Some(present), is_nan);
        let zero = builder.count(0);
        let last_nan = builder.locate(Opcode::LastLane, is_nan);
        let operands = [builder.numbers(zero, Scalar::I32, width), builder.resize(last_nan, Scalar::I32, true)];
        let is_later = builder.op(IntPredicate::Sgt, &operands);
        let running = builder.op(BinaryOp::And, &[present, is_later]);
        let any = builder.across_lanes(Opcode::AnyLane, &[running]);
        let (_, lane) = self.best_of(builder, candidate, running);
        let lane = builder.op(Op::Select, &[any, lane, last_nan]);
        (builder.across_lanes(Opcode::ExtractLane, &[candidate, lane]), lane)
    }
}

fn recognize(plan: &Plan, cycle: &Cycle) -> Option<Found> {
    let stage = cycle.stage;
    let phi = cycle.phi;
    let comparison = |&id: &RecipeId| match plan[id].as_op()? {
        (op @ (Op::ICmp(_) | Op::FCmp(_)), _, &[candidate, best]) if best == phi => Some((id, op, candidate)),
        (Op::ICmp(predicate), _, &[_, candidate]) => Some((id, predicate.swapped().into(), candidate)),
        (Op::FCmp(predicate), _, &[_, candidate]) => Some((id, predicate.swapped().into(), candidate)),
        _ => None,
    };
    let (id, compare, candidate) = plan.users(phi).iter().filter_map(comparison).exactly_one().ok()?;
    let rule = Rule::new(compare)?;
    let dependents = stage.dependents(plan, cycle.id);
    let mut truth = Truth::default();
    let depends = |value: ValueId| value == phi || plan.definer(value).is_some_and(|id| dependents.contains(&id));
    let holds = truth.of(plan, plan[id].results()[0])?;

    // An integer's select has often become a minimum, and left the comparison to the companions.
    let as_select = |value: ValueId| match plan.op_of(value)? {
        (op @ Op::Intrinsic(Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax), _, operands)
            if operands.contains(&phi) && operands.contains(&candidate) =>
        {
            [(rule, holds), (rule.inverse(), !holds)].into_iter().find(|(rule, _)| rule.reduction().op() == op)
        }
        _ => None,
    };
    let wins = updates(plan, cycle, cycle.next, &mut truth, &mut |value| match as_select(value) {
        Some((_, table)) => Some(table),
        None => (value == candidate).then_some(Table::MAX),
    })?;
    let (rule, guard) = match Truth::split_first(wins) {
        [0, guard] => (rule, guard),
        [guard, 0] => (rule.inverse(), guard),
        _ => return None,
    };
    if plan.element(phi) == Scalar::Ptr || depends(candidate) || truth.atoms_of(guard).into_iter().any(depends) {
        return None;
    }

    let masks = stage.body(plan).into_iter().filter(|id| dependents.contains(id)).filter_map(|id| plan[id].mask());
    let holds = masks.filter(|&mask| truth.of(plan, mask).is_some_and(|table| wins & !table == 0)).collect_vec();
    let mut companions = Vec::new();
    let mut phis = vec![cycle.id];
    for other in plan.phis(stage.header).filter(|&other| other != cycle.id && plan[other].next().is_some_and(depends)) {
        let companion = Cycle::through(plan, stage, other).filter(|it| is_open(plan, other) && it.is_closed(plan))?;
        let mut taken = None;
        let is_one = &mut |value: ValueId| (*taken.get_or_insert(value) == value).then_some(Table::MAX);
        if companion.choices(plan).and(updates(plan, &companion, companion.next, &mut truth, is_one))? != wins {
            return None;
        }
        let value = taken.filter(|&value| !depends(value) || can_replay(plan, stage, value, &holds))?;
        phis.push(other);
        companions.push((companion, value));
    }
    let is_final = |value: ValueId| phis.iter().any(|&id| plan[id].next() == Some(value));
    let stays_within = |value: ValueId| {
        let is_own = |user: &RecipeId| dependents.contains(user) || phis.contains(user);
        plan.users(value).iter().all(|user| is_own(user) || (is_final(value) && !stage.contains(plan, *user)))
    };
    let is_closed = dependents
        .iter()
        .chain([&cycle.id])
        .all(|&id| !plan[id].is_observable() && plan[id].results().iter().all(|&result| stays_within(result)));
    is_closed.then_some(Found { rule, candidate, guard, truth, companions, holds, dependents })
}

/// When `value`, which is a tree of choices, is not the cycle's phi. `leaf` says that for what is no choice of the cycle.
fn updates(
    plan: &Plan,
    cycle: &Cycle,
    value: ValueId,
    truth: &mut Truth,
    leaf: &mut dyn FnMut(ValueId) -> Option<Table>,
) -> Option<Table> {
    let choice = plan.recipe_of(value).and_then(Choice::of).filter(|_| cycle.values.contains(&value));
    let Some(choice) = choice else { return if value == cycle.phi { Some(0) } else { leaf(value) } };
    let default = updates(plan, cycle, choice.default, truth, leaf)?;
    choice.values.iter().zip(&choice.masks).try_fold(default, |other, (&option, &mask)| {
        Some(choose(truth.of(plan, mask)?, updates(plan, cycle, option, truth, leaf)?, other))
    })
}

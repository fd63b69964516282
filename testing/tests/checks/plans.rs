//! The checks of plans.

use proptest::prelude::*;
use vplan::recipes::{Opcode, Operation, Recipe, ValueId, ValueType, Width};
use vplan::{Builder, Plan, Symbol};
use vplan_ir::{BinaryOp, Effects, Flags, HostId, Op, Opaque, Scalar};
use vplan_testing::{State, check_clone_equals, check_plan_refines, config, plans};

use crate::{assert_has, first_report, swap_operands};

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_transform_may_commute_and_take_poison_away(case in plans()) {
        case.check(|plan| {
            for id in plan.recipes_in(None) {
                plan.edit(id, |recipe| {
                    if let Recipe::Widen { op, flags, operands, .. } = recipe && op.is_commutative() {
                        operands.swap(0, 1);
                        *flags = flags.without_poison();
                    }
                });
            }
        })?;
    }

    #[test]
    fn a_duplicate_equals_its_source(case in plans()) {
        check_clone_equals(&case.plan.duplicate(), &case.plan, &case.state)?;
    }
}

fn edit_each(plan: &mut Plan, change: fn(&mut Recipe)) {
    plan.recipes_in(None).into_iter().for_each(|id| plan.edit(id, change));
}

fn promise_no_wrap(plan: &mut Plan) {
    edit_each(plan, |recipe| {
        if let Recipe::Widen { op: Op::Binary(BinaryOp::Add | BinaryOp::Mul), flags, .. } = recipe {
            *flags |= Flags::NUW;
        }
    });
}

fn unmask_stores(plan: &mut Plan) {
    edit_each(plan, |recipe| {
        if let Recipe::WidenStore { mask, .. } = recipe {
            *mask = None;
        }
    });
}

fn scale_addresses(plan: &mut Plan) {
    edit_each(plan, |recipe| {
        if let Recipe::WidenGep { scale, .. } = recipe {
            *scale *= 1024;
        }
    });
}

fn drop_an_operand(plan: &mut Plan) {
    edit_each(plan, |recipe| {
        if let Recipe::Widen { operands, .. } = recipe {
            operands.pop();
        }
    });
}

#[test]
fn each_kind_of_wrong_transform_is_caught() {
    let wrong = [
        (swap_operands as fn(&mut Plan), "wrong result"),
        (scale_addresses, "trap (access"),
        (promise_no_wrap, "poison result"),
        (unmask_stores, "extra write"),
        (drop_an_operand, "invalid plan"),
    ];
    for (transform, kind) in wrong {
        let report = first_report(plans(), |case| match case.check(transform) {
            Err(failure) if failure.kind.starts_with(kind) => Err(failure),
            _ => Ok(()),
        });
        assert!(report.starts_with(kind), "{report}");
        assert_has(&report, &["\ninput: ", "\nbefore:\n", "\nafter:\n"]);
    }
}

#[test]
fn a_panic_is_a_failure_that_shows_the_plan() {
    let report = first_report(plans(), |case| case.check(|_| panic!("no such recipe")));
    assert_has(&report, &["panic (no such recipe): no such recipe\n\nbefore:\n", "leave"]);
}

#[test]
fn a_changed_clone_does_not_equal_its_source() {
    let report = first_report(plans(), |case| {
        let mut clone = case.plan.duplicate();
        promise_no_wrap(&mut clone);
        check_clone_equals(&clone, &case.plan, &case.state)
    });
    assert_has(&report, &["the clone is not isomorphic", "\nsource:\n", "\nclone:\n"]);
    let report = first_report(plans(), |case| check_clone_equals(&case.plan, &case.plan, &case.state));
    assert_has(&report, &["the clone has an id of its source"]);
}

/// A stage that hands on what `result` makes of the numbers of its four lanes, and a state in which those are 10 to 13.
fn stage(result: impl FnOnce(&mut Builder<'_>, ValueId) -> ValueId) -> (Plan, State) {
    let mut plan = Plan::new("stage");
    let index = plan.symbol(Symbol::First, Scalar::I64);
    let mut builder = plan.at_end(plan.preheader());
    let ty = ValueType::varying(Scalar::I64, Width { vf: 4, uf: 1 });
    let numbers = builder.define(ty, |result| Recipe::WidenCanonicalIv { index, result });
    let value = result(&mut builder, numbers);
    builder.push(Recipe::Leave { to: None, phis: Vec::new(), values: [value][..].into() });
    let mut state = State::default();
    state.symbols.push((Symbol::First, Some(10)));
    (plan, state)
}

#[test]
fn every_lane_of_a_live_out_is_compared() {
    let (before, state) = stage(|_, numbers| numbers);
    let masked = |mask: i64| {
        let (plan, _) = stage(|builder, numbers| {
            let mask = builder.plan.int(Scalar::I64, mask);
            builder.op(BinaryOp::And, &[numbers, mask])
        });
        check_plan_refines(&plan, &before, &state)
    };
    masked(15).unwrap();
    let report = masked(11).unwrap_err().report;
    assert_has(&report, &["wrong result: live-out 0 is <10, 11, 8, 9>, not <10, 11, 12, 13>\ninput: $first = 10\n"]);

    let (last, _) = stage(|builder, numbers| builder.across_lanes(Opcode::ExtractLast, &[numbers]));
    assert_has(&check_plan_refines(&last, &before, &state).unwrap_err().report, &["live-out 0 is 13, not <10,"]);
}

#[test]
fn a_state_that_lacks_an_input_is_not_blamed_on_the_transform() {
    let (plan, _) = stage(|_, numbers| numbers);
    let failure = check_plan_refines(&plan, &plan, &State::default()).unwrap_err();
    assert_eq!(failure.kind, "the plan before stops");
    assert_has(&failure.report, &["First", "has no value"]);
}

/// The generator's own calls subtract.
#[test]
fn a_foreign_operation_is_left_to_the_interpreter() {
    let (before, state) = stage(|builder, numbers| builder.op(BinaryOp::Sub, &[numbers, numbers]));
    let (after, _) = stage(|builder, numbers| {
        let operation = Operation::Opaque(Opaque::new(HostId(0), "call mine", Effects::empty()).into());
        let operands = [numbers, numbers][..].into();
        builder.define(builder.plan.ty(numbers), |result| Recipe::Replicate {
            operation,
            flags: Flags::empty(),
            operands,
            mask: None,
            result: Some(result),
        })
    });
    let failure = check_plan_refines(&after, &before, &state).unwrap_err();
    assert!(failure.kind.starts_with("trap"), "{failure}");
    assert_has(failure.report.lines().next().unwrap(), &["mine"]);
}

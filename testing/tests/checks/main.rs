//! The checks and the strategies, as the author of a pass uses them: right passes pass, and wrong ones are caught.

mod functions;
mod plans;
mod shrinking;

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::test_runner::{TestError, TestRunner};
use vplan::Plan;
use vplan::recipes::Recipe;
use vplan_ir::Op;
use vplan_testing::{Failure, config};

/// Swaps the operands of each widened operation on two, which is wrong unless it commutes.
fn swap_operands(plan: &mut Plan) {
    for id in plan.recipes_in(None) {
        plan.edit(id, |recipe| {
            if let Recipe::Widen { op: Op::Binary(_), operands, .. } = recipe {
                operands.swap(0, 1);
            }
        });
    }
}

/// The case that proptest ends with, if any fails.
fn failing_case<T: Debug>(
    config: ProptestConfig,
    cases: impl Strategy<Value = T>,
    check: impl Fn(T) -> Result<(), Failure>,
) -> Option<(T, String)> {
    match TestRunner::new(config).run(&cases, |case| Ok(check(case)?)) {
        Ok(()) => None,
        Err(TestError::Fail(report, case)) => Some((case, report.to_string())),
        Err(TestError::Abort(reason)) => panic!("{reason}"),
    }
}

/// The report on the first case that fails, as it was generated.
fn first_report<T: Debug>(cases: impl Strategy<Value = T>, check: impl Fn(T) -> Result<(), Failure>) -> String {
    failing_case(ProptestConfig { max_shrink_iters: 0, ..config() }, cases, check).expect("no case fails").1
}

#[track_caller]
fn assert_has(report: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(report.contains(part), "no {part:?} in:\n{report}"));
}

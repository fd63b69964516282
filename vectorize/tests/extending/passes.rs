//! A pass runs wherever a loop is planned.

use vplan::Form;
use vplan::transform::{Obstacle, Pass, Passes};
use vplan_ir::{BinaryOp, Op};
use vplan_vectorize::{Options, Pipeline, Reshaping, Tail};

use crate::support::*;

const FORMS: [Form; 5] = [Form::Scalar, Form::Predicated, Form::Widened, Form::Open, Form::Sized];

fn fusing(form: Form) -> Options {
    let mut options = verifying();
    let mac = cheap_mac();
    options.plan_passes.add(Pass::new("fuse", form, move |plan, _| fuse(plan, &mac))).unwrap();
    options
}

#[test]
fn it_reaches_fast_paths_reshaped_loops_and_scheduled_nests() {
    let cases = [
        ("plain", None),
        ("guarded", None),
        ("recurrence", None),
        ("cold_call", Some(Reshaping::FastPath)),
        ("split", Some(Reshaping::SplitRange)),
        ("columns", Some(Reshaping::Interchange)),
    ];
    for (name, reshaping) in cases {
        for form in FORMS {
            let mut options = fusing(form);
            options.force_vf = (name == "recurrence").then_some(4);
            let (function, outcome) = vectorized(&kernel(name), &options);
            let decision = outcome.remarks[0].decision.as_ref().unwrap_or_else(|| panic!("{name}: {outcome:?}"));
            assert_eq!(decision.reshaping, reshaping, "{name} in {form:?}");
            assert_eq!(decision.schedule.is_some(), name == "columns");
            assert!(widest_host_op(&function) >= 4, "{name} in {form:?}:\n{function}");
        }
    }
}

#[test]
fn the_step_of_a_sum_may_be_fused_under_any_tail() {
    for form in [Form::Widened, Form::Sized] {
        for &tail in Tail::ALL {
            let mut options = fusing(form);
            (options.force_vf, options.force_uf, options.tail) = (Some(8), Some(2), Some(tail));
            let (function, _) = vectorized(&kernel("sum"), &options);
            // Under a mask, a stage has a select between the product and the sum.
            let can_fuse = form == Form::Widened || tail != Tail::Fold;
            assert_eq!(widest_host_op(&function), if can_fuse { 8 } else { 0 }, "{tail} in {form:?}");
        }
    }
}

#[test]
fn it_shows_in_dumps_with_what_it_made() {
    for (form, stage, made) in [
        (Form::Scalar, "loop", "= host `mac`"),
        (Form::Widened, "loop", "= widen-host `mac`"),
        (Form::Sized, "main", "= widen-host `mac`"),
    ] {
        let dumps = dumps(&Pipeline::default(), &fusing(form));
        let position = dumps.iter().position(|[_, transform, _]| transform == "fuse").unwrap();
        let [name, _, plan] = &dumps[position];
        assert!(name.starts_with(stage) && plan.contains(made) && !plan.contains(" mul "), "{name}:\n{plan}");
        assert!(dumps[position - 1][2].contains(" mul "));
    }
}

#[test]
fn a_division_that_is_built_in_a_scalar_plan_gets_the_mask_of_its_block() {
    let mut options = verifying();
    // x * y = x * y * d / d in 64 bits. Under the guard, d = y - x is not 0.
    let divide = Pass::on_scalar_plan("divide-again", |plan, _| {
        for id in plan.recipes_in(plan.main_loop()) {
            let Some((Op::Binary(BinaryOp::Mul), _, &[left, right])) = plan[id].as_op() else { continue };
            let product = plan[id].results()[0];
            let users = plan.users(product).to_vec();
            let mut builder = plan.at(plan.after(id));
            let distance = builder.op(BinaryOp::Sub, &[right, left]);
            let [wide, divisor] = [product, distance].map(|it| builder.resize(it, vplan_ir::Scalar::I64, false));
            let scaled = builder.op(BinaryOp::Mul, &[wide, divisor]);
            let quotient = builder.op(BinaryOp::UDiv, &[scaled, divisor]);
            let same = builder.resize(quotient, vplan_ir::Scalar::I32, false);
            plan.replace_uses_if(product, same, |_, user| users.contains(&user));
        }
    });
    options.plan_passes.add(divide).unwrap();
    options.force_vf = Some(4);
    let (function, _) = vectorized(&kernel("guarded"), &options);
    assert!(function.to_string().contains("udiv"));
}

#[test]
fn a_built_in_pass_runs_again_only_where_its_precondition_holds() {
    let mut passes = Passes::default();
    let row = |name: &str, form: Form| Passes::default().get(name, form).unwrap().clone();
    assert_eq!(passes.insert_before("reroll", row("narrow", Form::Sized)), Ok(()));
    assert_eq!(passes.insert_after("reroll", row("narrow", Form::Sized)), Err(Obstacle::OutOfReach("narrow")));
    assert_eq!(passes.insert_after("set-width", row("divide", Form::Sized)), Err(Obstacle::OutOfReach("divide")));
    assert_eq!(passes.add(row("mask-tail", Form::Sized)), Err(Obstacle::NotRepeatable("mask-tail")));
    assert_eq!(passes.iter().count(), Passes::default().iter().count() + 1);
    assert!(passes.get("narrow", Form::Scalar).is_none());
}

//! A pass that leaves an invalid plan is named in an error.

use vplan::recipes::{AccessId, Recipe, Width};
use vplan::transform::Pass;
use vplan::{Form, Plan, RecipeId, Stage, Symbol};
use vplan_ir::target::Target;
use vplan_ir::{BinaryOp, Op, Scalar};
use vplan_vectorize::{FunctionLoops, Options, Pipeline};

use crate::support::*;

type Work = fn(&mut Plan);

fn product(plan: &Plan) -> Option<RecipeId> {
    let is_product = |&id: &RecipeId| {
        matches!(plan[id].as_op(), Some((Op::Binary(BinaryOp::Mul), ..)))
            && plan.element(plan[id].results()[0]) == Scalar::I32
    };
    plan.recipes_in(plan.main_loop()).into_iter().find(is_product)
}

fn remove_what_is_used(plan: &mut Plan) {
    product(plan).into_iter().for_each(|id| plan.remove(id));
}

fn options(form: Form, work: Work) -> Options {
    let mut options = Options::default();
    options.plan_passes.add(Pass::new("faulty", form, move |plan, _| work(plan))).unwrap();
    options
}

/// The cause of the error.
fn failure(name: &str, form: Form, work: Work) -> String {
    let mut function = kernel(name);
    let error = run(&Pipeline::default(), &mut function, &options(form, work)).unwrap_err();
    assert_eq!(error.pass, "faulty", "{error}");
    assert_eq!(function.to_string(), kernel(name).to_string());
    error.cause
}

#[test]
fn in_every_form_and_kind_of_loop() {
    for name in ["plain", "cold_call", "split", "columns"] {
        for form in [Form::Scalar, Form::Predicated, Form::Widened, Form::Open, Form::Sized] {
            assert!(failure(name, form, remove_what_is_used).contains("def-use"), "{name} in {form:?}");
        }
    }
}

#[test]
fn each_breach_has_its_cause() {
    let wrong_type: Work = |plan| {
        let long = plan.int(Scalar::I64, 1);
        let id = product(plan).unwrap();
        let operand = plan[id].operands()[0];
        plan.replace_uses(operand, long);
    };
    let other_width: Work = |plan| plan.set_width(Width { vf: 64, uf: 3 });
    let other_increment: Work = |plan| {
        let phi = plan.definer(Stage::of(plan).unwrap().index).unwrap();
        let next = plan[phi].next().unwrap();
        let (id, operands) = (plan.definer(next).unwrap(), plan.recipe_of(next).unwrap().operands());
        let sum = plan.before(id).op(BinaryOp::Or, &operands);
        plan.replace_uses(next, sum);
    };
    let other_form: Work = |plan| plan.set_form(Form::Open);
    let no_state: Work = |plan| {
        let leave = plan.recipes_in(None).into_iter().find(|&id| matches!(plan[id], Recipe::Leave { .. })).unwrap();
        plan.replace(leave, Recipe::Leave { to: None, phis: Vec::new(), values: Default::default() });
    };
    let unknown_symbol: Work = |plan| {
        let unknown = plan.symbol(Symbol::Resume(9), Scalar::I32);
        plan.edit(product(plan).unwrap(), |recipe| recipe.map_operands(&mut |_| unknown));
    };
    let new_access: Work = |plan| {
        let access = plan.recipes_in(None).into_iter().find(|&id| plan[id].memory().is_some()).unwrap();
        plan.edit(access, |recipe| recipe.memory_mut().unwrap().id = AccessId(99));
    };
    let unguarded_division: Work = |plan| {
        let id = product(plan).unwrap();
        let operands = plan[id].operands();
        plan.before(id).op(BinaryOp::UDiv, &operands);
    };
    let cases = [
        (Form::Widened, wrong_type, "the types do not fit"),
        (Form::Sized, other_width, "its width"),
        (Form::Widened, other_increment, "the increment"),
        (Form::Scalar, other_form, "from the form Scalar to Open"),
        (Form::Widened, no_state, "the state"),
        (Form::Sized, unknown_symbol, "Resume(9)"),
        (Form::Scalar, new_access, "an access"),
        (Form::Widened, unguarded_division, "a division"),
    ];
    for (form, work, expected) in cases {
        let cause = failure("sum", form, work);
        assert!(cause.contains(expected), "{cause}");
    }
}

#[test]
fn the_single_steps_give_a_blocker() {
    let (function, target) = (kernel("plain"), Target::named("x86-64-v3").unwrap());
    let loops = FunctionLoops::new(&function);
    for form in [Form::Widened, Form::Sized] {
        let blockers = loops.analyze(loops.ids()[0], &target, &options(form, remove_what_is_used)).err().unwrap();
        assert!(format!("{blockers:?}").contains("faulty made invalid code"), "{blockers:?}");
    }
}

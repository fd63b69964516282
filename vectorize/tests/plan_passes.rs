//! A host's own rows in the table of plan passes.

#[path = "../examples/common/mod.rs"]
mod common;

use std::sync::{Arc, Mutex};

use vplan::transform::{Context as PassContext, Obstacle, Pass, Passes};
use vplan::{Form, Stage};
use vplan_ir::target::Target;
use vplan_vectorize::{Context, FunctionLoops, Options, Pipeline};

#[test]
fn a_pass_sees_the_template_once_and_each_stage_at_its_width() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let mut options = Options::default();
    (options.force_vf, options.force_uf, options.force_epilogue_vf) = (Some(8), Some(1), Some(4));
    for (after, form) in [("fold-inductions", Form::Widened), ("narrow", Form::Sized)] {
        let seen = seen.clone();
        let note = Pass::new("note", form, move |plan, _| seen.lock().unwrap().push(Stage::of(plan).unwrap().width.vf));
        options.plan_passes.insert_after(after, note).unwrap();
    }
    let (mut function, target) = (common::triple(), Target::named("x86-64-v3").unwrap());
    Pipeline::default().run(&mut function, &mut Context::new(Some(&target), &options)).unwrap();
    assert_eq!(seen.lock().unwrap()[..3], [1, 8, 4]);
    common::check(&function, 29).unwrap();
}

#[test]
fn a_pass_refuses_a_plan_in_another_form() {
    let (function, target) = (common::triple(), Target::named("x86-64-v3").unwrap());
    let loops = FunctionLoops::new(&function);
    let mut template = loops.analyze(loops.ids()[0], &target, &Options::default()).unwrap().template().duplicate();
    let passes = Passes::default();
    let narrow = passes.iter().find(|pass| pass.name() == "narrow").unwrap();
    let outcome = narrow.run(&mut template, &mut PassContext::new(&target, &function.attrs));
    assert_eq!(outcome, Err(Obstacle::Form { pass: "narrow", needs: Form::Sized, found: Form::Open }));
}

#[test]
fn each_row_needs_the_form_that_the_one_before_it_leaves() {
    let form = Passes::default().iter().fold(Form::Scalar, |form, pass| {
        assert_eq!(pass.needs(), form, "{pass:?}");
        pass.leaves()
    });
    assert_eq!(form, Form::Sized);
}

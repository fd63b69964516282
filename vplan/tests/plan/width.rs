//! Giving a plan a width, and then another.

use vplan::recipes::Width;
use vplan::{Fault, Form, Plan, Symbol, WidthError};
use vplan_ir::{BinaryOp, Scalar};

use crate::sample::Sample;

const WIDE: Width = Width { vf: 8, uf: 2 };
const NARROW: Width = Width { vf: 4, uf: 1 };

fn fault(plan: &Plan) -> Option<Fault> {
    plan.verify().err().map(|error| error.fault)
}

/// Changes a sample before it gets its first width, and expects it to be refused a second.
#[track_caller]
fn refuses<T>(error: WidthError, width: Width, change: impl FnOnce(&mut Sample) -> T) {
    let mut sample = Sample::new();
    change(&mut sample);
    let plan = &mut sample.plan;
    assert_eq!(plan.try_set_width(WIDE), Ok(()));
    let text = plan.to_string();
    assert_eq!(plan.try_set_width(width), Err(error));
    assert_eq!((plan.to_string(), fault(plan)), (text, None));
    plan.set_width(width);
    assert_eq!(fault(&plan.duplicate()), Some(Fault::Width(error)));
    plan.set_width(WIDE);
    assert_eq!(fault(plan), None);
}

#[test]
fn a_second_width_gives_the_plan_that_it_would_as_the_first() {
    let (mut twice, mut once) = (Sample::new().plan, Sample::new().plan);
    assert_eq!(twice.form(), Form::Open);
    twice.set_width(WIDE);
    let mut twice = twice.duplicate();
    twice.set_width(NARROW);
    once.set_width(NARROW);
    assert_eq!((twice.to_string(), twice.form(), fault(&twice)), (once.to_string(), Form::Sized, None));
}

#[test]
fn a_constant_that_equals_the_step_stays() {
    let Sample { mut plan, header, index, .. } = Sample::new();
    plan.set_width(WIDE);
    let sixteen = plan.int(Scalar::I64, 16);
    let ahead = plan.at_end(header).op(BinaryOp::Add, &[index, sixteen]);
    assert_eq!(plan.try_set_width(NARROW), Ok(()));
    assert_eq!(plan.op_of(ahead).unwrap().2, [index, sixteen]);
}

#[test]
fn fewer_lanes_get_more_rounds() {
    let Sample { mut plan, region, .. } = Sample::new();
    plan.set_width(WIDE);
    plan.set_max_rounds(region, Some(1));
    plan.set_width(NARROW);
    assert_eq!(plan.loop_shape(region).unwrap().max_rounds, Some(8));
}

#[test]
fn widths_that_a_plan_cannot_have() {
    refuses(WidthError::Lanes, Width { vf: 0, uf: 1 }, |_| ());
    refuses(WidthError::Lanes, Width { vf: 1 << 16, uf: 1 << 16 }, |_| ());
    refuses(WidthError::TooWide(16), Width { vf: 8, uf: 4 }, |s| s.plan.limit_lanes(16));
    refuses(WidthError::Fixed, NARROW, |s| {
        let step = s.plan.symbol(Symbol::Step, Scalar::I64);
        s.plan.at_end(s.header).op(BinaryOp::Mul, &[s.index, step])
    });
    refuses(WidthError::Fixed, NARROW, |s| {
        let next = s.plan.recipe_of(s.index).unwrap().next().unwrap();
        s.plan.at_end(s.latch).op(BinaryOp::Mul, &[next, next])
    });
    let mut plan = Sample::new().plan;
    plan.set_form(Form::Scalar);
    assert_eq!(plan.try_set_width(WIDE), Err(WidthError::Scalar));
}

#[test]
fn the_step_must_be_the_lanes_of_a_round() {
    let mut plan = Sample::new().plan;
    let step = plan.symbol(Symbol::Step, Scalar::I64);
    let sixteen = plan.int(Scalar::I64, 16);
    plan.replace_uses(step, sixteen);
    assert_eq!(fault(&plan), Some(Fault::Step));
}

#[test]
fn a_label_changes_no_width() {
    for relabel in [|plan: &mut Plan| plan.vfs = vec![4], |plan: &mut Plan| plan.ufs = vec![1]] {
        let mut plan = Sample::new().plan;
        plan.set_width(WIDE);
        relabel(&mut plan);
        assert_eq!(fault(&plan), Some(Fault::Label));
    }
}

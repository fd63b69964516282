//! Clones in the places of stages: those that fit, and those that `join` must refuse.

use vplan::{Plan, Stage};
use vplan_fuzz::{assert_holds, check_widths};
use vplan_ir::target::Target;
use vplan_ir::{Access, BinaryOp, Builder, Flags, Function, IntPredicate, Scalar};
use vplan_vectorize::{Candidate, FunctionLoops, JoinError, LoopPlans, Options, Tail};

#[test]
fn clones_of_another_width_keep_the_results() {
    let resized = assert_holds("widths", check_widths, 200);
    assert!(resized.templates >= 50 && resized.stages >= 50 && resized.refused > 0 && resized.misfits > 0, "{resized}");
}

/// `do { sum += a[i] * factor; } while (++i != n); return sum;`
fn sum(factor: i64) -> Function {
    let mut function = Function::new("sum", &[Scalar::Ptr.into(), Scalar::I64.into()], Scalar::I32.into());
    let (array, count) = (function.arguments()[0], function.arguments()[1]);
    let [entry, body, exit] = [(); 3].map(|()| function.add_block());
    let mut ir = Builder::new(&mut function, entry);
    let [zero, one] = [0, 1].map(|number| ir.int(Scalar::I64, number));
    let [nothing, factor] = [0, factor].map(|number| ir.int(Scalar::I32, number));
    ir.jump(body);
    ir.block = body;
    let index = ir.phi(Scalar::I64, &[(entry, zero)]);
    let before = ir.phi(Scalar::I32, &[(entry, nothing)]);
    let address = ir.ptr_add(array, index, 4, Flags::empty());
    let element = ir.load(Scalar::I32, address, Access::aligned(4));
    let term = ir.op(BinaryOp::Mul, &[element, factor]);
    let after = ir.op(BinaryOp::Add, &[before, term]);
    let next = ir.op(BinaryOp::Add, &[index, one]);
    ir.add_incoming(index, body, next);
    ir.add_incoming(before, body, after);
    let is_done = ir.op(IntPredicate::Eq, &[next, count]);
    ir.branch(is_done, exit, body);
    ir.block = exit;
    ir.ret(Some(after));
    function
}

fn with_plans<T>(factor: i64, tail: Tail, work: impl FnOnce(&mut LoopPlans<'_>, &Candidate) -> T) -> T {
    let function = sum(factor);
    let target = Target::named("x86-64-v3").unwrap();
    let mut options = Options::default();
    (options.force_vf, options.force_uf, options.tail) = (Some(8), Some(2), Some(tail));
    let loops = FunctionLoops::new(&function);
    let mut plans = loops.analyze(loops.ids()[0], &target, &options).unwrap();
    let chosen = plans.candidates().iter().find(|candidate| candidate.is_chosen).unwrap().clone();
    work(&mut plans, &chosen)
}

fn join_changed(tail: Tail, change: impl FnOnce(&mut [Plan])) -> Result<(), JoinError> {
    with_plans(3, tail, |plans, chosen| {
        let mut stages = plans.stages(chosen);
        change(&mut stages);
        plans.join(chosen, &stages).map(drop)
    })
}

fn main_as_last(stages: &mut [Plan]) {
    let mut clone = stages[0].duplicate();
    let last = stages.last_mut().unwrap();
    clone.set_width(Stage::of(last).unwrap().width);
    *last = clone;
}

#[test]
fn a_stage_needs_the_lanes_of_its_place() {
    assert!(join_changed(Tail::Epilogue, main_as_last).is_ok());
    assert!(matches!(join_changed(Tail::Epilogue, |stages| stages[1] = stages[0].duplicate()), Err(JoinError::Stages)));
}

#[test]
fn a_stage_needs_the_mask_of_its_place() {
    for tail in [Tail::Masked, Tail::Overlap] {
        assert!(matches!(join_changed(tail, main_as_last), Err(JoinError::Coverage { .. })));
    }
}

#[test]
fn a_stage_needs_the_rounds_of_its_place() {
    let joined = join_changed(Tail::Epilogue, |stages| {
        let mut clone = stages[1].duplicate();
        clone.set_width(Stage::of(&stages[0]).unwrap().width);
        stages[0] = clone;
    });
    assert!(matches!(joined, Err(JoinError::Rounds { position: 0, .. })));
}

#[test]
fn a_stage_must_be_of_the_same_loop() {
    let main_of = |factor: i64| with_plans(factor, Tail::Epilogue, |plans, chosen| plans.stages(chosen).remove(0));
    assert!(join_changed(Tail::Epilogue, |stages| stages[0] = main_of(3)).is_ok());
    let joined = join_changed(Tail::Epilogue, |stages| stages[0] = main_of(5));
    assert!(matches!(joined, Err(JoinError::Checks { position: 0 })));
}

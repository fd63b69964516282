//! The checks of functions and pipelines.

use std::cell::Cell;

use proptest::prelude::*;
use vplan::Form;
use vplan::transform::Pass;
use vplan_ir::target::Target;
use vplan_ir::{Access, BinaryOp, Builder, Effects, Function, HostId, Inst, InstKind, Opaque, Scalar, Type, Value};
use vplan_testing::{Argument, Buffer, FunctionCase, Input, blocks, check_function_refines, config, loops, nests};
use vplan_vectorize::{Outcome, Pipeline};

use crate::{assert_has, failing_case, first_report, swap_operands};

/// Runs the default pipeline on a few cases, which must pass, and counts those whose outcome is as wanted.
fn count_outcomes(cases: impl Strategy<Value = FunctionCase>, is_wanted: fn(&Outcome) -> bool) -> u32 {
    let count = Cell::new(0);
    let failure = failing_case(ProptestConfig { cases: 12, ..config() }, cases, |case| {
        let outcome = case.check_pipeline(&Pipeline::default())?;
        count.set(count.get() + u32::from(is_wanted(&outcome)));
        Ok(())
    });
    failure.inspect(|(_, report)| panic!("{report}"));
    count.get()
}

#[test]
fn each_strategy_gives_work_to_its_part_of_the_pipeline() {
    assert!(count_outcomes(loops(), |it| it.remarks.iter().any(|remark| remark.decision.is_some())) >= 4);
    let is_scheduled = |it: &Outcome| it.remarks.iter().flat_map(|it| &it.decision).any(|it| it.schedule.is_some());
    assert!(count_outcomes(nests(), is_scheduled) >= 4);
    assert!(count_outcomes(blocks(), |it| it.seeds.iter().any(|seed| seed.is_vectorized)) >= 4);
}

#[test]
fn a_pipeline_runs_with_the_target_and_the_options_that_the_case_is_given() {
    let with_three_vectors = loops().prop_map(|mut case| {
        case.options = Default::default();
        case.options.force_vf = Some(2);
        case.options.force_uf = Some(3);
        case
    });
    let has_three = |it: &Outcome| it.remarks.iter().flat_map(|it| &it.decision).any(|it| (it.vf, it.uf) == (2, 3));
    assert!(count_outcomes(with_three_vectors, has_three) >= 3);

    let without_vectors = loops().prop_map(|mut case| {
        case.target = Target::for_machine("x86_64-linux-gnu", None, None, Some("+soft-float"), None).unwrap();
        case
    });
    assert_eq!(count_outcomes(without_vectors, |it| it.remarks.iter().any(|remark| remark.decision.is_some())), 0);
}

#[test]
fn a_wrong_plan_pass_is_named() {
    for (after, form) in [("fold-inductions", Form::Widened), ("narrow", Form::Sized)] {
        let report = first_report(loops(), |mut case| {
            let pass = Pass::new("swap", form, |plan, _| swap_operands(plan));
            case.options.plan_passes.insert_after(after, pass).unwrap();
            case.check_pipeline(&Pipeline::default()).map(drop)
        });
        assert_has(&report, &["\nswap changes the result: ", "\noptions: --target ", "\nbefore:\n", "\nafter:\n"]);
    }
}

#[test]
fn a_plan_pass_that_panics_is_a_failure() {
    let report = first_report(loops(), |mut case| {
        let pass = Pass::new("give-up", Form::Sized, |_, _| panic!("not yet written"));
        case.options.plan_passes.insert_after("narrow", pass).unwrap();
        case.check_pipeline(&Pipeline::default()).map(drop)
    });
    assert_has(&report, &["panic (not yet written)", "\noptions: --target ", "\nbefore:\n"]);
}

pub fn edit_each(function: &mut Function, op: BinaryOp, change: impl Fn(&mut Inst)) {
    let values: Vec<Value> = function.blocks().flat_map(|block| function.insts(block)).copied().collect();
    for value in values {
        function.inst_mut(value).filter(|inst| inst.op() == Some(op.into())).map(&change);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..config() })]

    #[test]
    fn a_transform_of_functions_may_commute(case in prop_oneof![loops(), blocks()]) {
        case.check(|function| edit_each(function, BinaryOp::Add, |inst| inst.operands.swap(0, 1)))?;
    }
}

#[test]
fn a_wrong_transform_of_functions_is_caught() {
    let report = |change: fn(&mut Inst)| {
        first_report(loops(), |case| case.check(|function| edit_each(function, BinaryOp::FSub, change)))
    };
    let swapped = report(|inst| inst.operands.swap(0, 1));
    assert_has(
        &swapped,
        &["wrong result: the byte at", "\ninput: %0 = ", "\nbuffer0 at ", "\nbefore:\n", "\nafter:\n"],
    );
    assert_has(&report(|inst| inst.operands.truncate(1)), &["invalid code: ", "fsub"]);

    // The generator's own calls subtract, and this one must not be taken for such.
    let foreign =
        report(|inst| inst.kind = InstKind::Opaque(Opaque::new(HostId(0), "call mine", Effects::empty()).into()));
    assert_has(foreign.lines().next().unwrap(), &["trap", "mine"]);
}

/// `*p = *p OP x`
fn update(op: BinaryOp) -> Function {
    let mut function = Function::new("update", &[Scalar::Ptr.into(), Scalar::I8.into()], Type::VOID);
    let [pointer, operand] = [0, 1].map(|position| function.arguments()[position]);
    let entry = function.add_block();
    let mut ir = Builder::new(&mut function, entry);
    let old = ir.load(Scalar::I8, pointer, Access::aligned(1));
    let new = ir.op(op, &[old, operand]);
    ir.store(pointer, new, Access::aligned(1));
    ir.ret(None);
    function
}

fn input(arguments: &[Argument]) -> Input {
    Input::new(vec![Buffer::new(Scalar::I8, vec![6])], arguments.to_vec())
}

const POINTER: Argument = Argument::Pointer(0, 0);

#[test]
fn functions_of_ones_own_are_compared_on_each_input() {
    let inputs = [1, 8, 2].map(|bits| input(&[POINTER, Argument::Number(Scalar::I8, bits)]));
    let (or, add) = (update(BinaryOp::Or), update(BinaryOp::Add));
    check_function_refines(&or, &add, &inputs[..2]).unwrap();
    let report = check_function_refines(&or, &add, &inputs).unwrap_err().report;
    assert_has(&report, &["is 0x06, not 0x08\ninput: %0 = buffer0+0, %1 = 2\n"]);

    let mut other = add.clone();
    other.add_argument(Scalar::I8.into());
    assert_eq!(check_function_refines(&other, &add, &inputs).unwrap_err().kind, "wrong signature");
}

#[test]
fn an_input_that_does_not_fit_is_refused_with_its_cause() {
    let function = update(BinaryOp::UDiv);
    let report = |inputs: &[Input]| check_function_refines(&function, &function, inputs).unwrap_err().report;
    let byte = |bits: u64| Argument::Number(Scalar::I8, bits);
    let bad: [(&[Argument], &str); 6] = [
        (&[POINTER], "bad input: input 0 has 1 arguments, and the function takes 2"),
        (&[POINTER, POINTER], "has ptr as argument 1, and the function takes i8"),
        (&[Argument::Pointer(1, 0), byte(1)], "has no buffer 1"),
        (&[POINTER, byte(256)], "0x100 as argument 1, which does not fit i8"),
        (&[POINTER, byte(0)], "the function before traps: division"),
        (&[Argument::Pointer(0, 1), byte(1)], "the function before traps: access"),
    ];
    bad.into_iter().for_each(|(arguments, cause)| assert_has(&report(&[input(arguments)]), &[cause]));
    assert_has(&report(&[]), &["there are no inputs"]);
}

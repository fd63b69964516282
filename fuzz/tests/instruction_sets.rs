//! Generated code, vectorized for an instruction set and legalized: the result has nothing else, and refines the original.

use itertools::Itertools;
use rayon::prelude::*;
use vplan_ir::interpret::{Interpreter, Trap};
use vplan_ir::target::Target;
use vplan_ir::{BinaryOp, CastOp, Function, Intrinsic, ReduceOp, Scalar, verify};
use vplan_legalize::{Contract, InstructionSet, Operation, legalize};
use vplan_testing::FunctionCase;
use vplan_testing::fuzzing::random_case;
use vplan_vectorize::{Context, Pipeline};

/// It has more of some things than the smallest, and lacks others.
fn uneven() -> InstructionSet {
    let words = [Scalar::I32, Scalar::F32];
    InstructionSet::smallest(256)
        .with_width(64)
        .without_element(Scalar::I64)
        .with(Operation::MaskedLoad, &words)
        .with(Operation::MaskedStore, &words)
        .with(BinaryOp::SDiv, &[Scalar::I32])
        .with(Intrinsic::UMin, &[Scalar::I8, Scalar::I16])
        .with(Operation::Convert(CastOp::ZExt.into(), Scalar::I32), &[Scalar::I8])
        .with(Operation::Reduce(ReduceOp::Add), &[Scalar::I16, Scalar::I32])
        .with(Operation::Reduce(ReduceOp::SMax), &[Scalar::I32])
        .with(Operation::Reduce(ReduceOp::Or), &[Scalar::BOOL])
}

fn check(set: &InstructionSet, target: &Target, case: &FunctionCase) -> Result<Function, String> {
    // A few functions have 16-bit floats as arguments, whose type cannot change.
    let arguments = case.function.arguments().iter().map(|&argument| case.function.ty(argument).element());
    let contract =
        Contract::from(arguments.filter(|it| it.is_half()).fold(set.clone(), InstructionSet::with_scalar_type));
    let mut after = case.function.clone();
    let pipeline = Pipeline::parse(Pipeline::DEFAULT).expect("it is built in");
    pipeline.run(&mut after, &mut Context::new(Some(target), &case.options)).map_err(|error| error.to_string())?;
    let vectorized = after.clone();
    let outcome = legalize(&mut after, &contract, |_| false);
    let fail = |cause: String| format!("{cause}\noptions: {case}\n{vectorized}\n{after}");
    outcome.map_err(|illegal| fail(illegal.to_string()))?;
    verify(&after).map_err(|error| fail(error.to_string()))?;
    if let Some(illegal) = contract.check(&after, |_| false).first() {
        return Err(fail(illegal.to_string()));
    }
    let scalar = Interpreter::new(&case.function);
    let legal = Interpreter::new(&after);
    for input in &case.inputs {
        let (mut expected, arguments) = input.instantiate();
        let mut found = expected.clone();
        scalar.run(&mut expected, &arguments).expect("the generator has run it");
        legal
            .run(&mut found, &arguments)
            .map_err(|stop| fail(format!("{stop}, in `{}`", after.show_inst(stop.value))))?;
        found.refines(&expected).map_err(|mismatch| fail(mismatch.to_string()))?;
    }
    Ok(after)
}

/// Gives the number of cases that have ended up with vectors.
fn assert_holds(set: &InstructionSet, generate: fn(&[u8]) -> Result<FunctionCase, Trap>, cases: u64) -> usize {
    let target = set.target();
    let has_vectors =
        |after: Function| after.blocks().flat_map(|it| after.insts(it)).any(|&it| after.ty(it).is_vector());
    let outcome = |index: u64| {
        let case = generate(&random_case(7, index)).ok()?;
        Some(check(set, &target, &case).map(has_vectors).map_err(|report| format!("case {index}: {report}")))
    };
    let outcomes: Vec<Result<bool, String>> = (0..cases).into_par_iter().filter_map(outcome).collect();
    let (passed, failures): (Vec<bool>, Vec<String>) = outcomes.into_iter().partition_result();
    if let Some(shortest) = failures.iter().min_by_key(|report| report.len()) {
        panic!("{}\n\n{shortest}", failures.iter().filter_map(|report| report.lines().next()).join("\n"));
    }
    passed.into_iter().filter(|&has_vectors| has_vectors).count()
}

#[test]
fn loops_come_down_to_the_smallest_set() {
    let with_vectors = assert_holds(&InstructionSet::smallest(128), FunctionCase::generate, 300);
    assert!(with_vectors > 150, "{with_vectors}");
}

#[test]
fn straight_line_code_comes_down_to_the_smallest_set() {
    let with_vectors = assert_holds(&InstructionSet::smallest(128), FunctionCase::generate_block, 150);
    assert!(with_vectors > 15, "{with_vectors}");
}

#[test]
fn loops_keep_to_a_set_that_a_host_has_changed() {
    let with_vectors = assert_holds(&uneven(), FunctionCase::generate, 100);
    assert!(with_vectors > 50, "{with_vectors}");
}

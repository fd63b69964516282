//! Generated loops, vectorized for an instruction set and legalized: the result has nothing else, and refines the original.

use std::ops::AddAssign;
use std::sync::LazyLock;

use vplan_fuzz::loops::Case;
use vplan_fuzz::random_case;
use vplan_ir::interpret::Interpreter;
use vplan_ir::target::Target;
use vplan_ir::{BinaryOp, CastOp, Function, Intrinsic, ReduceOp, Scalar, verify};
use vplan_legalize::{Contract, InstructionSet, Operation, legalize};
use vplan_vectorize::{Context, Pipeline};

use rayon::prelude::*;

struct Host {
    contract: Contract,
    target: Target,
}

impl Host {
    fn new(set: InstructionSet) -> Self {
        Self { target: set.target(), contract: set.into() }
    }
}

static SMALLEST: LazyLock<Host> = LazyLock::new(|| Host::new(InstructionSet::smallest(128)));

/// It has more of some things, and lacks others.
static UNEVEN: LazyLock<Host> = LazyLock::new(|| {
    let words = [Scalar::I32, Scalar::F32];
    let set = InstructionSet::smallest(256)
        .with_width(64)
        .without_element(Scalar::I64)
        .with(Operation::MaskedLoad, &words)
        .with(Operation::MaskedStore, &words)
        .with(BinaryOp::SDiv, &[Scalar::I32])
        .with(Intrinsic::UMin, &[Scalar::I8, Scalar::I16])
        .with(Operation::Convert(CastOp::ZExt.into(), Scalar::I32), &[Scalar::I8])
        .with(Operation::Reduce(ReduceOp::Add), &[Scalar::I16, Scalar::I32])
        .with(Operation::Reduce(ReduceOp::SMax), &[Scalar::I32])
        .with(Operation::Reduce(ReduceOp::Or), &[Scalar::BOOL]);
    Host::new(set)
});

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    checked: u64,
    with_vectors: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.checked += other.checked;
        self.with_vectors += other.with_vectors;
    }
}

fn check(host: &Host, case: &Case) -> Result<Function, String> {
    let mut after = case.function.clone();
    let pipeline = Pipeline::parse(Pipeline::DEFAULT).expect("it is built in");
    pipeline.run(&mut after, &mut Context::new(Some(&host.target), &case.options)).map_err(|error| error.to_string())?;
    let vectorized = after.clone();
    let outcome = legalize(&mut after, &host.contract, |_| false);
    let fail = |cause: String| format!("{cause}\noptions: {case}\n{vectorized}\n{after}");
    outcome.map_err(|illegal| fail(illegal.to_string()))?;
    verify(&after).map_err(|error| fail(error.to_string()))?;
    if let Some(illegal) = host.contract.check(&after, |_| false).first() {
        return Err(fail(illegal.to_string()));
    }
    let scalar = Interpreter::new(&case.function);
    let legal = Interpreter::new(&after);
    for input in &case.inputs {
        let (mut expected, arguments) = input.instantiate();
        let mut found = expected.clone();
        scalar.run(&mut expected, &arguments).expect("the generator has run it");
        legal.run(&mut found, &arguments).map_err(|stop| fail(format!("{stop}, in `{}`", after.show_inst(stop.value))))?;
        found.refines(&expected).map_err(|mismatch| fail(mismatch.to_string()))?;
    }
    Ok(after)
}

fn assert_holds(host: &Host, cases: u64) {
    let outcome = |index: u64| {
        let case = Case::generate(&random_case(7, index)).ok()?;
        let has_vectors = |after: Function| after.blocks().flat_map(|it| after.insts(it)).any(|&it| after.ty(it).is_vector());
        Some((index, check(host, &case).map(has_vectors)))
    };
    let mut counts = Counts::default();
    let mut failures = Vec::new();
    for (index, outcome) in (0..cases).into_par_iter().filter_map(outcome).collect::<Vec<_>>() {
        match outcome {
            Ok(has_vectors) => counts += Counts { checked: 1, with_vectors: has_vectors.into() },
            Err(report) => failures.push(format!("case {index}: {report}")),
        }
    }
    if let Some(shortest) = failures.iter().min_by_key(|report| report.len()) {
        let causes: Vec<&str> = failures.iter().filter_map(|report| report.lines().next()).collect();
        panic!("{}\n\n{shortest}", causes.join("\n"));
    }
    assert!(counts.checked * 10 > cases * 9 && counts.with_vectors * 2 > cases, "{counts:?}");
}

#[test]
fn loops_come_down_to_the_smallest_set() {
    assert_holds(&SMALLEST, 300);
}

#[test]
fn loops_keep_to_a_set_that_a_host_has_changed() {
    assert_holds(&UNEVEN, 150);
}

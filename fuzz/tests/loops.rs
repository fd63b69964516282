//! Generated loops, before and after vectorization; and faults that the comparison must notice.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rayon::prelude::*;
use vplan_fuzz::{
    Tally, Verdict, assert_holds, check_cranelift, check_loops, check_native, check_text, check_transforms, compare,
    compare_native,
};
use vplan_ir::{Access, BinaryOp, Builder, Flags, Function, Inst, InstKind, IntPredicate, Op, Scalar, Value};
use vplan_recipes::RecipeKind;
use vplan_testing::FunctionCase;
use vplan_testing::fuzzing::{CASE_BYTES, random_case, shrink};
use vplan_vectorize::Reshaping;

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Short strings give the small loops that random cases seldom are.
    #[test]
    fn loops_of_any_size_keep_their_results(bytes in prop::collection::vec(any::<u8>(), 0..CASE_BYTES / 4)) {
        check_loops(&bytes).map_err(|failure| TestCaseError::fail(failure.report))?;
    }
}

#[test]
fn seeded_loops_keep_their_results() {
    let mut tally = Tally::default();
    let outcomes: Vec<_> = (0..1500_u64).into_par_iter().map(|index| check_loops(&random_case(0, index))).collect();
    (0..).zip(&outcomes).for_each(|(index, outcome)| tally.add(index, outcome));
    assert!(tally.failures.is_empty(), "{tally}see one with `cargo run -p vplan-fuzz -- loops --case NUMBER`");
    assert!(tally.discarded * 100 < tally.cases, "{tally}");
    assert!(tally.vectorized * 2 >= tally.loops, "too few loops reach vector code:\n{tally}");
    assert_eq!(tally.census.missing_recipes(), [], "{tally}");
    // Schedules have a generator of their own.
    let of_schedules = [Reshaping::Interchange, Reshaping::Schedule];
    assert!(tally.missing_reshapings().iter().all(|it| of_schedules.contains(it)), "{tally}");
}

#[test]
fn records_with_a_gap_at_their_end_are_not_read_ahead_under_a_mask() {
    let mut bytes = [0; 48];
    (bytes[0], bytes[1], bytes[6], bytes[45], bytes[47]) = (0xb7, 0x3c, 0xf3, 0xf6, 0xcb);
    let Verdict::Passed(remarks, _) = check_loops(&bytes).unwrap() else { panic!("the case shows nothing") };
    assert_eq!(remarks[0].decision.as_ref().map(|decision| decision.is_scalable), Some(false));
}

#[test]
fn each_transform_keeps_the_result_and_each_plan_clones() {
    let census = assert_holds("transforms", check_transforms, 300);
    // Such a load is only in stages that may stop early, which are run as a part of their function.
    assert_eq!(census.missing_recipes(), [RecipeKind::FirstFaultLoad], "{census}");
}

#[test]
fn printed_loops_read_as_the_same_code() {
    let census = assert_holds("text", check_text, 200);
    assert_eq!(census.missing_recipes(), [], "{census}");
}

#[test]
fn compiled_loops_keep_their_results() {
    for (seed, target, count) in [(1, "x86-64", 30), (2, "aarch64", 30), (3, "armv9-a", 15), (4, "rv64gcv", 15)] {
        let cases: Vec<Vec<u8>> = (0..count).map(|index| random_case(seed, index)).collect();
        for outcome in check_native(FunctionCase::generate, &cases, target).unwrap() {
            outcome.unwrap_or_else(|failure| panic!("{failure}"));
        }
    }
}

#[test]
fn loops_compile_for_named_cpus_and_run_where_they_can() {
    let has_avx512 = std::fs::read_to_string("/proc/cpuinfo").unwrap().contains("avx512f");
    for (seed, target) in (10..).zip(["znver3", "znver4", "icelake-server", "sapphirerapids", "skylake", "neoverse-v2"])
    {
        let cases: Vec<Vec<u8>> = (0..3).map(|index| random_case(seed, index)).collect();
        let mut tally = Tally::default();
        (0..)
            .zip(check_native(FunctionCase::generate, &cases, target).unwrap())
            .for_each(|(index, it)| tally.add(index, &it));
        assert!(tally.failures.is_empty() && tally.discarded < tally.cases, "{target}: {tally}");
        if ["znver3", "skylake", "neoverse-v2"].contains(&target) {
            assert_eq!(tally.compiled_only, 0, "{target}");
        } else if !has_avx512 {
            assert_eq!(tally.compiled_only, tally.cases - tally.discarded, "{target}");
            assert!(tally.to_string().contains("compiled only"), "{tally}");
        }
    }
}

#[test]
fn loops_keep_their_results_through_cranelift() {
    let outcomes = assert_holds("cranelift", check_cranelift, 60);
    for name in ["vectorized in place", "vectorized and translated", "vectorized with traps"] {
        assert!(outcomes.0.contains_key(name), "none {name}: {outcomes}");
    }
}

/// Changes one instruction, or tells that it is not of the right kind.
type Fault = fn(&mut Function, Value) -> Option<()>;

fn bound_off_by_one(function: &mut Function, value: Value) -> Option<()> {
    let inst = function.inst_mut(value).filter(|inst| inst.op() == Some(IntPredicate::Slt.into()))?;
    inst.kind = InstKind::Op(IntPredicate::Sle.into());
    Some(())
}

fn false_nsw(function: &mut Function, value: Value) -> Option<()> {
    let inst = function.inst_mut(value).filter(|inst| inst.op() == Some(BinaryOp::Mul.into()))?;
    inst.flags |= Flags::NSW;
    Some(())
}

fn dropped_guard(function: &mut Function, value: Value) -> Option<()> {
    let target = *function.inst(value).filter(|inst| inst.kind == InstKind::Branch)?.blocks.first()?;
    function.block_name(target).filter(|&name| name == "then")?;
    function.inst_mut(value)?.operands[0] = function.splat_bits(Scalar::BOOL, 1);
    Some(())
}

fn swapped_operands(function: &mut Function, value: Value) -> Option<()> {
    function.inst_mut(value).filter(|inst| inst.op() == Some(Op::Binary(BinaryOp::FSub)))?.operands.swap(0, 1);
    Some(())
}

/// Stores what was loaded, which changes no byte.
fn write_back(function: &mut Function, value: Value) -> Option<()> {
    let address = function.inst(value).filter(|inst| matches!(inst.kind, InstKind::Load(_)))?.operands[0];
    let block = function.block_of(value)?;
    let position = function.insts(block).iter().position(|&other| other == value)?;
    function.insert(
        block,
        position + 1,
        Inst::new(InstKind::Store(Access::aligned(1)), &[address, value]),
        Scalar::Void.into(),
    );
    Some(())
}

/// Loads the element after one that is loaded, and does nothing with it.
fn read_ahead(function: &mut Function, value: Value) -> Option<()> {
    let address = function.inst(value).filter(|inst| matches!(inst.kind, InstKind::Load(_)))?.operands[0];
    let (block, ty) = (function.block_of(value)?, function.ty(value).element());
    let mut builder = Builder::new(function, block);
    let one = builder.int(Scalar::I64, 1);
    let next = builder.ptr_add(address, one, ty.bytes(), Flags::empty());
    builder.load(ty, next, Access::aligned(1));
    Some(())
}

fn over_aligned(function: &mut Function, value: Value) -> Option<()> {
    let InstKind::Store(access) = &mut function.inst_mut(value)?.kind else { return None };
    access.align *= 2;
    Some(())
}

/// The case, and its function with the fault in the first place where it fits.
fn plant(bytes: &[u8], fault: Fault) -> Option<(FunctionCase, Function)> {
    let case = FunctionCase::generate(bytes).ok()?;
    let mut faulty = case.function.clone();
    case.function.blocks().flat_map(|block| case.function.insts(block)).find_map(|&value| fault(&mut faulty, value))?;
    Some((case, faulty))
}

fn planted(fault: Fault) -> impl Iterator<Item = (FunctionCase, Function)> {
    (0..200).filter_map(move |index| plant(&random_case(3, index), fault))
}

#[test]
fn planted_faults_are_caught() {
    let faults: [(Fault, &str); 8] = [
        (bound_off_by_one, "trap (access"),
        (false_nsw, "poison result"),
        (dropped_guard, "trap (division"),
        (dropped_guard, "trap (access"),
        (swapped_operands, "wrong result"),
        (write_back, "extra write"),
        (read_ahead, "trap (access outside"),
        (over_aligned, "trap (misaligned"),
    ];
    for (fault, wanted) in faults {
        let mut seen: BTreeSet<String> = BTreeSet::new();
        let mut failures = planted(fault).filter_map(|(case, faulty)| compare(&case, &faulty).err());
        let is_caught = failures.any(|failure| seen.insert(failure.kind.clone()) && failure.kind.starts_with(wanted));
        assert!(is_caught, "no `{wanted}` among {seen:?}");
    }
}

#[test]
fn planted_faults_are_caught_natively() {
    for (fault, wanted) in [(swapped_operands as Fault, "of buffer"), (bound_off_by_one, "signal 11")] {
        let cases: Vec<(FunctionCase, Function)> = planted(fault).take(10).collect();
        let pairs: Vec<(&FunctionCase, &Function)> = cases.iter().map(|(case, faulty)| (case, faulty)).collect();
        let mut failures = compare_native(&pairs, "x86-64").unwrap().into_iter().filter_map(Result::err);
        assert!(failures.any(|failure| failure.kind.contains("-O2") && failure.report.contains(wanted)), "{wanted}");
    }
}

#[test]
fn a_failure_shrinks_to_a_small_function() {
    let failure =
        |bytes: &[u8]| plant(bytes, swapped_operands).and_then(|(case, faulty)| compare(&case, &faulty).err());
    let size = |bytes: &[u8]| FunctionCase::generate(bytes).map_or(0, |case| case.function.to_string().lines().count());
    let large = (0..200).map(|index| random_case(3, index)).find(|bytes| size(bytes) > 80 && failure(bytes).is_some());
    let small = shrink(&large.unwrap(), 3000, |bytes| failure(bytes).is_some());
    assert!(size(&small) < 40, "{}", failure(&small).unwrap());
}

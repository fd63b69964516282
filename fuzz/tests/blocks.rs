//! Generated straight-line code, before and after vectorization; and reductions, before and after expansion.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use vplan_fuzz::{assert_holds, check_blocks, check_native};
use vplan_ir::interpret::{Interpreter, Memory, lane_refines};
use vplan_ir::{Builder, Flags, Function, InstKind, ReduceOp, Scalar, Type, low_bits};
use vplan_testing::FunctionCase;
use vplan_testing::fuzzing::{CASE_BYTES, random_case};
use vplan_vectorize::{Context, Options, Pipeline};

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn blocks_of_any_size_keep_their_results(bytes in prop::collection::vec(any::<u8>(), 0..CASE_BYTES / 2)) {
        check_blocks(&bytes).map_err(|failure| TestCaseError::fail(failure.report))?;
    }
}

proptest! {
    #![proptest_config(Config { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_reduction_of_up_to_33_lanes_expands_to_the_same(
        words in prop::array::uniform32(any::<u64>()), kind in 0..4_usize, is_free in any::<bool>()
    ) {
        for (&op, lanes) in itertools::iproduct!(ReduceOp::ALL, 1..=33) {
            let is_float = op.name().starts_with('f');
            let ty = if is_float { [Scalar::F32, Scalar::F64][kind % 2] } else { Scalar::Int([1, 8, 32, 64][kind]) };
            let draw = |word: u64| match (is_float, op.rounds() && is_free) {
                (false, _) => word & low_bits(ty.bits()) | u64::from(op == ReduceOp::Mul),
                // These add up and multiply exactly, in any order.
                (_, true) => ty.float_bits([1.0, -1.0, 2.0, 0.5][word as usize % 4]),
                _ if word.is_multiple_of(16) && !op.rounds() => ty.float_bits(f64::NAN),
                _ => ty.float_bits((word >> 11) as f64 / 1e15 - 4.0),
            };
            let arguments: Vec<_> = (0..=lanes).map(|lane| Some(draw(words[lane % 32].rotate_left(lane as u32)))).collect();
            let flags = if op.rounds() && is_free { Flags::REASSOC | Flags::ARCP } else { Flags::empty() };
            let before = reduction(op, flags, ty, lanes as u32);
            let mut after = before.clone();
            let pipeline = Pipeline::parse("expand-reductions<all>").unwrap();
            pipeline.run(&mut after, &mut Context::new(None, &Options::default())).unwrap();
            for (_, inst) in after.body(after.entry().unwrap()) {
                prop_assert!(!matches!(inst.kind, InstKind::Reduce(_)) && (inst.op().is_none() || inst.flags == flags));
            }
            let [expected, found] =
                [&before, &after].map(|it| Interpreter::new(it).run(&mut Memory::default(), &arguments).unwrap()[0]);
            prop_assert!(expected.is_some() && lane_refines(found, expected, ty), "{}", after);
        }
    }
}

/// Takes a start value, then each lane.
fn reduction(op: ReduceOp, flags: Flags, ty: Scalar, lanes: u32) -> Function {
    let mut function = Function::new("reduce", &vec![ty.into(); lanes as usize + 1], ty.into());
    let (arguments, entry) = (function.arguments().to_vec(), function.add_block());
    let mut ir = Builder::new(&mut function, entry);
    let empty = ir.poison(Type::vector(ty, lanes));
    let vector = (0..).zip(&arguments[1..]).fold(empty, |vector, (lane, &value)| ir.insert(vector, value, lane));
    let result = ir.reduce(op, flags, &[arguments[0], vector][usize::from(!op.rounds())..]);
    ir.ret(Some(result));
    function
}

#[test]
fn seeded_blocks_keep_their_results() {
    let verdicts = assert_holds("blocks", check_blocks, 2000);
    let wanted = "kept stores,kept reduction,kept inserts,kept phis,kept results,checked,unrolled,group sum,\
        pack: costly,widen,reuse,reuse-shuffled,reuse-collected,\
        pack: not-instructions,pack: different-blocks,pack: repeated-instructions,pack: different-opcodes,\
        pack: different-types,pack: different-math-flags,pack: different-wrap-flags,pack: not-consecutive,\
        pack: cannot-schedule,pack: unimplemented";
    wanted.split(',').for_each(|name| assert!(verdicts.0.contains_key(name), "no {name} in {verdicts}"));
    assert!(verdicts.0["changed"] > 1000, "{verdicts}");
}

#[test]
fn compiled_blocks_keep_their_results() {
    let cases: Vec<Vec<u8>> = (0..30).map(|index| random_case(3, index)).collect();
    for outcome in check_native(FunctionCase::generate_block, &cases, "x86-64").unwrap() {
        outcome.unwrap_or_else(|failure| panic!("{failure}"));
    }
}

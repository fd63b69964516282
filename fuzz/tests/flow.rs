//! `normalize` and `structurize`, on functions with any control flow.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use vplan_fuzz::assert_holds;
use vplan_fuzz::flow::{check_normalize, check_structurize, generate};
use vplan_ir::Function;
use vplan_testing::fuzzing::{CASE_BYTES, random_case};
use vplan_vectorize::structurize;

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn functions_of_any_size_keep_their_results(bytes in prop::collection::vec(any::<u8>(), 0..CASE_BYTES / 2)) {
        check_normalize(&bytes).map_err(|failure| TestCaseError::fail(failure.report))?;
        check_structurize(&bytes).map_err(|failure| TestCaseError::fail(failure.report))?;
    }
}

#[test]
fn all_spellings_have_one_normal_form() {
    let seen = assert_holds("normalize", check_normalize, 150);
    assert!(seen.0["changed meaning"] > 30 && seen.0["loop"] > 100, "{seen}");
}

#[test]
fn structured_flow_is_valid_spirv() {
    let seen = assert_holds("structurize", check_structurize, 300);
    assert!(["structured", "reducible", "irreducible"].iter().all(|&kind| seen.0[kind] > 15), "{seen}");
}

#[test]
fn ten_times_the_blocks_give_about_ten_times_the_output() {
    let size = |function: &Function| {
        function.blocks().flat_map(|it| function.body(it)).map(|it| 1 + it.1.blocks.len()).sum::<usize>()
    };
    for seed in 0..6 {
        let bytes: Vec<u8> = (0..80).flat_map(|index| random_case(seed, index)).collect();
        let [small, large] = [150, 1500].map(|blocks| {
            let mut function = generate(&bytes, Some(blocks));
            structurize(&mut function).unwrap();
            size(&function)
        });
        assert!(large < 15 * small, "seed {seed}: {small} and {large}");
    }
}

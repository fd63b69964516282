//! Failures get as small under proptest as under vplan's own runner.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use vplan_ir::BinaryOp;
use vplan_testing::fuzzing::{SHRINK_TRIES, random_case, shrink};
use vplan_testing::{FunctionCase, PlanCase, config, loops, plans};

use crate::functions::edit_each;
use crate::{failing_case, swap_operands};

fn recipes(case: &PlanCase) -> usize {
    case.plan.recipes_in(None).len()
}

/// The operation, what makes its operands, what stores its result, and the exit.
const FEW_RECIPES: usize = 10;

#[test]
fn both_runners_get_a_plan_down_to_a_few_recipes() {
    let fails = |bytes: &[u8]| PlanCase::generate(bytes).check(swap_operands).is_err();
    let mut largest = [0, 0];
    for seed in 0..8 {
        let first = (0..).map(|index| random_case(seed, index)).find(|bytes| fails(bytes)).unwrap();
        let own = [first.clone(), shrink(&first, SHRINK_TRIES, fails)].map(|it| recipes(&PlanCase::generate(&it)));
        // Not at all, and then within proptest's default limit.
        let theirs = [0, 1024].map(|max_shrink_iters| {
            let config = ProptestConfig { rng_seed: RngSeed::Fixed(seed), max_shrink_iters, ..config() };
            recipes(&failing_case(config, plans(), |case| case.check(swap_operands)).unwrap().0)
        });
        println!(
            "seed {seed}: vplan-fuzz gets {} recipes to {}, and proptest {} to {}",
            own[0], own[1], theirs[0], theirs[1]
        );
        assert!(own[1] <= FEW_RECIPES && theirs[1] <= FEW_RECIPES);
        largest = [largest[0].max(own[0]), largest[1].max(theirs[0])];
    }
    assert!(largest.iter().all(|&count| count > 100), "the plans were small to begin with: {largest:?}");
}

#[test]
fn a_function_shrinks_to_one_short_loop() {
    let lines = |case: &FunctionCase| case.function.to_string().lines().count();
    let check = |case: FunctionCase| {
        case.check(|function| edit_each(function, BinaryOp::FSub, |inst| inst.operands.swap(0, 1)))
    };
    let (large, _) = failing_case(ProptestConfig { max_shrink_iters: 0, ..config() }, loops(), check).unwrap();
    let (small, report) = failing_case(config(), loops(), check).unwrap();
    println!("{} lines to {}", lines(&large), lines(&small));
    assert!(lines(&large) > 50 && lines(&small) < 30, "{report}");
    assert_eq!(report, check(small).unwrap_err().report);
}

//! Failures get as small under proptest as under vplan's own runner.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use vplan_testing::fuzzing::{SHRINK_TRIES, random_case, shrink};
use vplan_testing::{PlanCase, config, loops, plans};

use crate::{failing_case, swap_operands};

fn recipes(case: &PlanCase) -> usize {
    case.plan.recipes_in(None).len()
}

#[test]
fn measure() {
    use std::cell::Cell;
    for seed in 0..12 {
        let n = Cell::new(0);
        let fails = |bytes: &[u8]| { n.set(n.get() + 1); PlanCase::generate(bytes).check(swap_operands).is_err() };
        let first = (0..).map(|index| random_case(seed, index)).find(|bytes| fails(bytes)).unwrap();
        let own = recipes(&PlanCase::generate(&shrink(&first, SHRINK_TRIES, fails)));
        let c = |iters| ProptestConfig { rng_seed: RngSeed::Fixed(seed), max_shrink_iters: iters, ..config() };
        let m = Cell::new(0);
        let [start, default, full] = [0, 1024, 6000].map(|iters| { m.set(0); recipes(&failing_case(c(iters), plans(), |case| { m.set(m.get() + 1); case.check(swap_operands)}).unwrap().0)});
        let vec = recipes(&PlanCase::generate(&failing_case(c(1024), prop::collection::vec(any::<u8>(), 0..768), |b| PlanCase::generate(&b).check(swap_operands)).unwrap().0));
        println!("seed {seed}: own {} -> {own} in {}; proptest {start} -> {default} / {full} in {}; vec {vec}", recipes(&PlanCase::generate(&first)), n.get(), m.get());
    }
}

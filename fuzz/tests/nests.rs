//! Generated nests, before and after they get a schedule by chance.

use rayon::prelude::*;
use vplan_fuzz::{Tally, check_native, check_nests};
use vplan_testing::FunctionCase;
use vplan_testing::fuzzing::random_case;

#[test]
fn seeded_nests_keep_their_results() {
    let mut tally = Tally::default();
    let outcomes: Vec<_> = (0..1500_u64).into_par_iter().map(|index| check_nests(&random_case(0, index))).collect();
    (0..).zip(&outcomes).for_each(|(index, outcome)| tally.add(index, outcome));
    assert!(tally.failures.is_empty(), "{tally}see one with `cargo run -p vplan-fuzz -- nests --case NUMBER`");
    assert!(tally.discarded * 20 < tally.cases, "{tally}");
    for step in ["distribute", "fuse", "permute", "tile", "split", "skew", "unroll", "copy", "keep", "lanes"] {
        assert!(tally.schedules_with(step) >= 3, "too few schedules with `{step}`:\n{tally}");
    }
}

#[test]
fn compiled_nests_keep_their_results() {
    let cases: Vec<Vec<u8>> = (0..20).map(|index| random_case(1, index)).collect();
    for outcome in check_native(FunctionCase::generate_nest, &cases, "x86-64-v3").unwrap() {
        outcome.unwrap_or_else(|failure| panic!("{failure}"));
    }
}

/// A loop that never runs loses a bound; and an inner loop's chain removes blocks that its outer loop still lists.
#[test]
fn rare_nests_keep_their_results() {
    for (seed, index) in [(31122021, 23849), (31122021, 26746), (31122022, 9473), (31122022, 34906), (31122023, 31525)]
    {
        check_nests(&random_case(seed, index)).unwrap();
    }
}

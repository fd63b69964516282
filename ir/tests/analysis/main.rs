//! The analyses, against execution and against their definitions. Scalar evolution is tested in `fuzz/`.

mod aliasing;
mod bounds;
mod exits;
mod expr;
mod graphs;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

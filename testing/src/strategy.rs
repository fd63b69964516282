//! The generators as strategies of proptest, which shrink as vplan's own fuzzers do.

use std::cell::RefCell;
use std::fmt::Debug;

use proptest::prelude::Rng;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::choices::CASE_BYTES;
use crate::shrink::{SHRINK_TRIES, Shrinker};
use crate::{FunctionCase, PlanCase};

/// Plans with every kind of recipe, at several widths, with loops, branches, replicators and side exits.
///
/// They verify, but need not have the shape of the vectorizer's own. For a pass that needs that shape, use [`loops`]
/// and [`FunctionCase::check_pipeline`].
pub fn plans() -> impl Strategy<Value = PlanCase> + Clone {
    Cases { generate: |bytes| Some(PlanCase::generate(bytes)) }
}

/// Functions with loops: branches, strides, overlapping arrays, reductions, early exits and more. Each comes with a
/// target, and with options that force a width and a tail by chance.
pub fn loops() -> impl Strategy<Value = FunctionCase> + Clone {
    Cases { generate: |bytes| FunctionCase::generate(bytes).ok() }
}

/// Functions with nests of up to six loops. Their options give most of them a legal schedule by chance.
pub fn nests() -> impl Strategy<Value = FunctionCase> + Clone {
    Cases { generate: |bytes| FunctionCase::generate_nest(bytes).ok() }
}

/// Functions with straight-line code, in groups of like statements.
pub fn blocks() -> impl Strategy<Value = FunctionCase> + Clone {
    Cases { generate: |bytes| FunctionCase::generate_block(bytes).ok() }
}

/// Settings that let a failure shrink to the end, and that run the same cases each time.
///
/// By itself, proptest stops shrinking after four times as many tries as there are cases: 1,024 by default. These
/// settings allow 6,000. They also fix the seed, and so need no file of failures. `PROPTEST_RNG_SEED`,
/// `PROPTEST_CASES` and `PROPTEST_MAX_SHRINK_ITERS` override them in `proptest!`.
pub fn config() -> Config {
    Config {
        max_shrink_iters: SHRINK_TRIES as u32,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    }
}

/// The case that some bytes describe. A few describe none, as their function traps.
type Generator<T> = fn(&[u8]) -> Option<T>;

#[derive(Debug)]
struct Cases<T> {
    generate: Generator<T>,
}

impl<T> Clone for Cases<T> {
    fn clone(&self) -> Self {
        Self { generate: self.generate }
    }
}

impl<T: Debug> Strategy for Cases<T> {
    type Tree = Tree<T>;
    type Value = T;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        loop {
            let mut rng = fastrand::Rng::with_seed(runner.rng().next_u64());
            // Short strings give the small cases that random ones seldom are.
            let length = if rng.u8(..4) == 0 { rng.usize(..CASE_BYTES / 4) } else { CASE_BYTES };
            let mut bytes = vec![0; length];
            rng.fill(&mut bytes);
            if let Some(case) = (self.generate)(&bytes) {
                let shrinker = RefCell::new(Shrinker::new(bytes));
                return Ok(Tree { generate: self.generate, shrinker, unseen: RefCell::new(Some(case)) });
            }
            runner.reject_local("the generated function traps")?;
        }
    }
}

/// proptest calls `simplify` after a value has failed, and `complicate` after one has passed.
struct Tree<T> {
    generate: Generator<T>,
    /// `current` moves it past bytes that describe no case. `complicate` cannot afford to: when proptest gives up, it
    /// calls that for each candidate that is left.
    shrinker: RefCell<Shrinker>,
    /// The first case, until it is asked for or left behind. Most are asked for once, and pass.
    unseen: RefCell<Option<T>>,
}

impl<T: Debug> ValueTree for Tree<T> {
    type Value = T;

    fn current(&self) -> T {
        if let Some(case) = self.unseen.take() {
            return case;
        }
        let mut shrinker = self.shrinker.borrow_mut();
        loop {
            if let Some(case) = (self.generate)(shrinker.current()) {
                return case;
            }
            assert!(shrinker.has_candidate(), "only bytes that describe a case are accepted");
            shrinker.reject();
        }
    }

    fn simplify(&mut self) -> bool {
        // What is accepted must describe a case, even if nobody has looked at it.
        self.current();
        let shrinker = self.shrinker.get_mut();
        shrinker.accept();
        shrinker.has_candidate()
    }

    fn complicate(&mut self) -> bool {
        let shrinker = self.shrinker.get_mut();
        if !shrinker.has_candidate() {
            return false;
        }
        // To go back to the best after the last candidate is a step too. A tuple then goes on with its next member.
        shrinker.reject();
        true
    }
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::{TestCaseError, TestError};

    use super::*;
    use crate::shrink::shrink;

    /// Bytes that stand for themselves, unless they start with an odd one.
    const EVEN: Cases<Vec<u8>> =
        Cases { generate: |bytes| bytes.first().is_none_or(|first| first % 2 == 0).then(|| bytes.to_vec()) };

    fn fails(bytes: &[u8]) -> bool {
        bytes.windows(2).filter(|pair| pair[0] > 100 && pair[1] > pair[0]).count() >= 3
    }

    fn smallest<S: Strategy>(strategy: S, config: Config, fails: impl Fn(S::Value) -> bool) -> S::Value {
        let test = |value| if fails(value) { Err(TestCaseError::fail("it fails")) } else { Ok(()) };
        match TestRunner::new(config).run(&strategy, test) {
            Err(TestError::Fail(_, value)) => value,
            other => panic!("{other:?}"),
        }
    }

    fn with_tries(max_shrink_iters: u32) -> Config {
        Config { max_shrink_iters, ..config() }
    }

    #[test]
    fn proptest_ends_where_our_own_runner_does() {
        let first = smallest(EVEN, with_tries(0), |bytes| fails(&bytes));
        let ours = shrink(&first, SHRINK_TRIES, |bytes| (EVEN.generate)(bytes).is_some() && fails(bytes));
        assert!(ours.len() <= 6, "{ours:?}");
        assert_eq!(smallest(EVEN, config(), |bytes| fails(&bytes)), ours);
    }

    #[test]
    fn a_case_still_fails_when_proptest_gives_up() {
        for tries in 1..40 {
            assert!(fails(&smallest(EVEN, with_tries(tries), |bytes| fails(&bytes))), "after {tries} tries");
        }
    }

    #[test]
    fn each_member_of_a_tuple_shrinks() {
        let (left, right) = smallest((EVEN, EVEN), config(), |(left, right)| fails(&left) && fails(&right));
        assert!(left.len() <= 6 && right.len() <= 6, "{left:?} {right:?}");
    }
}

//! The properties that need nothing but a case, and what is common to running any of them.

use std::collections::BTreeMap;

use rayon::prelude::*;
use vplan_testing::Failure;
use vplan_testing::fuzzing::{SHRINK_TRIES, caught, random_case, shrink};

/// The outcome of many cases of one property.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Sweep<T> {
    /// The sum of what the cases that passed have counted.
    pub total: T,
    /// For each kind of failure, the numbers of the cases that show it, ascending.
    pub failures: BTreeMap<String, Vec<u64>>,
}

/// Runs the first so many `cases`, on all cores. `bytes_of` gives the one with a number.
pub fn sweep<T>(
    check: fn(&[u8]) -> Result<T, Failure>,
    bytes_of: impl Fn(u64) -> Vec<u8> + Sync,
    cases: u64,
) -> Sweep<T>
where
    T: Default + Send + std::ops::AddAssign,
{
    let one = |index: u64| match caught(|| check(&bytes_of(index))) {
        Ok(total) => Sweep { total, failures: BTreeMap::new() },
        Err(failure) => Sweep { total: T::default(), failures: [(failure.kind, vec![index])].into() },
    };
    (0..cases).into_par_iter().map(one).reduce(Sweep::default, |mut first, second| {
        first.total += second.total;
        second.failures.into_iter().for_each(|(kind, cases)| first.failures.entry(kind).or_default().extend(cases));
        first
    })
}

/// If a case fails, the smallest that is found to fail in the same way, with its failure.
pub fn smallest_failure<T>(check: fn(&[u8]) -> Result<T, Failure>, bytes: &[u8]) -> Option<(Vec<u8>, Failure)> {
    let failure = |bytes: &[u8]| caught(|| check(bytes)).err();
    let first = failure(bytes)?;
    let bytes = shrink(bytes, SHRINK_TRIES, |bytes| failure(bytes).is_some_and(|next| next.kind == first.kind));
    Some((bytes.clone(), failure(&bytes)?))
}

/// For a test: runs `cases` cases and gives their total.
///
/// # Panics
///
/// If any fails, with a small case and the arguments that make this package's binary replay it as `command`.
pub fn assert_holds<T>(command: &str, check: fn(&[u8]) -> Result<T, Failure>, cases: u64) -> T
where
    T: Default + Send + std::ops::AddAssign,
{
    let Sweep { total, failures } = sweep(check, |index| random_case(0, index), cases);
    if let Some(&index) = failures.values().flatten().min() {
        let (bytes, failure) = smallest_failure(check, &random_case(0, index)).expect("cases are deterministic");
        panic!("case {index} of {cases} fails\n{failure}\nreplay with: {command} --replay '{}'", hex::encode(bytes));
    }
    total
}

//! What the user is told about the seeds that were tried.

use rustc_hash::FxHashSet;
use vplan_ir::target::Cycles;
use vplan_ir::{Scalar, Type, Value};

use super::NAME;
use super::driver::{Attempt, Trial};
use crate::{Seed, SeedKind};

/// The values that have been part of a seed with a refusal in the remarks.
#[derive(Default)]
pub(super) struct Remarked(FxHashSet<Value>);

impl Remarked {
    /// Whether an attempt deserves a remark. `ty` is that of the values in its seed.
    pub fn is_news(&mut self, kind: SeedKind, seed: &[Value], ty: Type, attempt: Attempt) -> bool {
        if attempt == Attempt::Kept {
            return true;
        }
        // Nobody expects a vector of values that merely look alike, or of the parts of a condition.
        let is_guess = match kind {
            SeedKind::Results => true,
            SeedKind::Phis => attempt == Attempt::NoTree,
            SeedKind::Reduction => ty == Scalar::BOOL.into(),
            _ => false,
        };
        // A seed that fails is tried again in narrower slices. One refusal says enough.
        if is_guess || seed.iter().any(|value| self.0.contains(value)) {
            return false;
        }
        self.0.extend(seed);
        true
    }
}

/// `checks` are the run-time checks in front of the seed's block.
pub(super) fn remark(kind: SeedKind, seed: &[Value], trial: Trial, attempt: Attempt, checks: usize) -> Seed {
    let rounded = |cycles: f64| (trial.widened() > 0).then(|| Cycles::from_f64(cycles).as_f64());
    let [cycles_before, cycles_after] = trial.estimate.per_run().map(rounded);
    Seed {
        pass: NAME,
        kind,
        location: trial.bundles.iter().find_map(|bundle| bundle.location),
        values: seed.len() as u32,
        is_vectorized: attempt == Attempt::Kept,
        cycles_before,
        cycles_after,
        checks: checks as u32,
        bundles: trial.bundles,
    }
}

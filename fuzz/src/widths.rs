//! The property of widths: a clone that is given the width of a stage either does that stage's work, or is refused.

use std::fmt;
use std::ops::AddAssign;

use vplan::{Plan, Stage};
use vplan_testing::fuzzing::{kind_of, random_stream, without_facts};
use vplan_testing::{Failure, FunctionCase};
use vplan_vectorize::{Candidate, FunctionLoops, JoinError, LoopPlans};

use crate::differential::compare;

/// What became of the clones that were given another width.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Resized {
    /// Clones of a template that took the place of a stage.
    pub templates: u64,
    /// Clones of a stage of another width that did.
    pub stages: u64,
    /// Those that could not have the width.
    pub refused: u64,
    /// Those that had it, but did not fit the place.
    pub misfits: u64,
}

impl AddAssign for Resized {
    fn add_assign(&mut self, other: Self) {
        self.templates += other.templates;
        self.stages += other.stages;
        self.refused += other.refused;
        self.misfits += other.misfits;
    }
}

impl fmt::Display for Resized {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { templates, stages, refused, misfits } = self;
        writeln!(f, "{templates} templates and {stages} stages ran at a new width")?;
        writeln!(f, "{refused} were refused the width, and {misfits} their place")
    }
}

/// Puts clones of other widths into the chain of the first loop that `bytes` describe, and interprets the result.
pub fn check_widths(bytes: &[u8]) -> Result<Resized, Failure> {
    let mut resized = Resized::default();
    let Ok(case) = FunctionCase::generate(bytes) else { return Ok(resized) };
    let invalid = |cause: String| Failure::new(&kind_of("invalid", &cause), &cause, &case, None, None);
    let target = &case.target;
    let loops = FunctionLoops::new(&case.declared);
    let mut analyzed = loops.ids().into_iter().filter_map(|id| loops.analyze(id, target, &case.options).ok());
    let Some(mut plans) = analyzed.find(|plans| plans.candidates().len() > 1) else { return Ok(resized) };

    let mut rng = random_stream(bytes.iter().map(|&byte| u64::from(byte)).sum(), 0);
    let candidates = plans.candidates()[1..].to_vec();
    let candidate = &candidates[rng.usize(..candidates.len())];
    let mut donors = plans.stages(candidate);
    donors.extend(plans.stages(&candidates[rng.usize(..candidates.len())]));
    let mut stages = plans.stages(candidate);
    for position in 0..stages.len() {
        let Stage { width, is_scalable, .. } = Stage::of(&stages[position]).expect("it is a stage");
        let others: Vec<&Plan> = donors
            .iter()
            .filter(|plan| Stage::of(plan).is_some_and(|it| (it.width, it.is_scalable) != (width, is_scalable)))
            .collect();
        let donor = rng.choice(others).filter(|_| rng.u8(..4) > 0);
        let mut clone = donor.unwrap_or(plans.template()).duplicate();
        let outcome =
            if is_scalable && rng.bool() { clone.try_set_scalable_width(width) } else { clone.try_set_width(width) };
        if outcome.is_err() {
            resized.refused += 1;
            continue;
        }
        match replace(&mut plans, candidate, &mut stages, position, clone) {
            Ok(()) if donor.is_some() => resized.stages += 1,
            Ok(()) => resized.templates += 1,
            Err(JoinError::Coverage { .. } | JoinError::Rounds { .. }) if donor.is_some() => resized.misfits += 1,
            Err(JoinError::Scalable { .. }) => resized.misfits += 1,
            Err(error) => return Err(invalid(error.to_string())),
        }
    }
    let chain = plans.join(candidate, &stages).map_err(|error| invalid(error.to_string()))?;
    drop(plans);
    let text = chain.plan().to_string();
    let function = loops.lower(&[chain], target).map_err(|error| invalid(error.to_string()))?;
    compare(&case, &without_facts(&function)).map_err(|mut failure| {
        failure.report += &text;
        failure
    })?;
    Ok(resized)
}

/// Puts `plan` among the stages, unless they can then not be joined.
fn replace(
    plans: &mut LoopPlans<'_>,
    candidate: &Candidate,
    stages: &mut [Plan],
    position: usize,
    plan: Plan,
) -> Result<(), JoinError> {
    let old = std::mem::replace(&mut stages[position], plan);
    plans.join(candidate, stages).map(drop).inspect_err(|_| stages[position] = old)
}

//! The properties of plans that the vectorizer makes: each transform keeps what the plan does, and each plan clones.

use vplan_testing::fuzzing::{Recorder, Reference, check_clone};
use vplan_testing::{Failure, FunctionCase};

use crate::Census;
use crate::differential::run_pipeline;

/// Vectorizes the loops that `bytes` describe and checks each plan on the way. Counts those that were interpreted.
pub fn check_transforms(bytes: &[u8]) -> Result<Census, Failure> {
    let mut census = Census::default();
    let Ok(case) = FunctionCase::generate(bytes) else { return Ok(census) };
    let mut recorder = Recorder::default();
    let (_, outcome) = run_pipeline(&case, &mut recorder)?;
    recorder.check(&case, &outcome, |plan, state| {
        let reference = state.map(|state| Reference::new(plan, state)).transpose()?;
        check_clone(plan, reference.as_ref(), None)?;
        if state.is_some() {
            census += Census::of(plan);
        }
        Ok(())
    })?;
    Ok(census)
}

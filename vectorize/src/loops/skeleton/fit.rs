//! Checks that a host's plan fits a place in a chain, and gives it what every stage needs there.
//!
//! The guards and the run-time checks around a place are made for its lanes and its rounds, whatever plan is put there.

use vplan::transform::{Obstacle, Pass};
use vplan::{Coverage, Def, Form, NoScalableForm, Plan, RecipeId, Stage, Symbol, VerifyError};
use vplan_ir::Scalar;
use vplan_recipes::Recipe;

use crate::loops::stages::Version;
use crate::sequence::{Slot, StageKind};

/// Why stages cannot be joined.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JoinError {
    /// The candidate is the scalar loop, or is not one of this loop's.
    #[error("the candidate is no vector form of this loop")]
    Candidate,
    /// The plans are not as many as the candidate has stages, or one has another width or state, or is no stage.
    #[error("the plans are not the stages of the candidate")]
    Stages,
    /// A plan does not verify.
    #[error("a stage is invalid: {0}")]
    Invalid(#[from] VerifyError),
    /// A plan is a clone of another loop's, or of another analysis that came out differently.
    #[error("stage {position} was made for another loop, or relies on other run-time checks")]
    Checks {
        /// Which of the stages, from 0.
        position: usize,
    },
    /// A plan says that it runs fewer rounds than its place may give it.
    #[error("stage {position} is limited to fewer rounds than the {needed} that it may have to run")]
    Rounds {
        /// Which of the stages, from 0.
        position: usize,
        /// The most rounds that its place may give it.
        needed: u64,
    },
    /// A plan's [coverage](Plan::coverage) is not what a masked or an overlapping place needs.
    #[error("stage {position} lacks the mask that its place needs; a clone of the template would get it")]
    Coverage {
        /// Which of the stages, from 0.
        position: usize,
    },
    /// A plan for a scalable place has a recipe that takes fixed vectors only.
    #[error("stage {position} cannot be scalable, since {cause}")]
    Scalable {
        /// Which of the stages, from 0.
        position: usize,
        /// What is in the way.
        cause: NoScalableForm,
    },
}

/// A copy of `plan` that can run as the stage at `position`, which has this slot.
pub fn fit(version: &Version<'_>, plan: &Plan, position: usize, slot: &Slot) -> Result<Plan, JoinError> {
    plan.verify()?;
    let mut plan = plan.duplicate();
    // A host that knows only of fixed vectors gives a clone the width of its place in the plain way.
    if slot.is_scalable() && Stage::of(&plan).is_some_and(|stage| stage.width == slot.width && !stage.is_scalable) {
        let counts_lanes = JoinError::Scalable { position, cause: NoScalableForm::HostPass };
        plan.try_set_scalable_width(slot.width).map_err(|_| counts_lanes)?;
    }
    let stage = Stage::of(&plan)
        .filter(|stage| (stage.width, stage.is_scalable) == (slot.width, slot.is_scalable()))
        .ok_or(JoinError::Stages)?;
    if !plan.recipes_in(None).into_iter().all(|id| keeps_to_state(version, &plan, id)) {
        return Err(JoinError::Stages);
    }
    if plan.origin().is_some_and(|origin| Some(origin) != version.stages.template.plan.origin()) {
        return Err(JoinError::Checks { position });
    }
    // A template can stand for a stage of one lane, and its step is still open.
    let step = plan.symbol(Symbol::Step, Scalar::I64);
    let lanes = plan.int(Scalar::I64, slot.width.lanes().into());
    plan.replace_uses(step, lanes);
    plan.set_form(Form::Fixed);
    let limit = plan.loop_shape(stage.region).and_then(|shape| shape.max_rounds);
    // Each of its whole rounds may become a round for each lane.
    let becomes_variable = slot.kind == StageKind::Variable && plan.coverage().is_none();
    let limit =
        limit.map(|limit| if becomes_variable { limit.saturating_mul(slot.width.lanes().into()) } else { limit });
    if limit.is_some_and(|limit| limit < slot.max_rounds) {
        return Err(JoinError::Rounds { position, needed: slot.max_rounds });
    }
    if becomes_variable {
        plan.set_max_rounds(stage.region, Some(slot.max_rounds));
    }
    let covers = match (plan.coverage(), slot.kind) {
        (None, StageKind::Masked) => stage.is_scalable || stage.inner_loops(&plan).is_empty(),
        // Its rounds may be shorter than the place counts on.
        (Some(Coverage::Variable), kind) => kind == StageKind::Variable,
        (None, _) | (_, StageKind::Whole) => true,
        (Some(coverage), StageKind::Masked | StageKind::Variable) => coverage == Coverage::Masked,
        (Some(Coverage::Overlapping), StageKind::Overlap) => true,
        (Some(_), StageKind::Overlap) => !version.scalar.has_early_exit() && may_repeat(&plan, stage),
    };
    if !covers {
        return Err(JoinError::Coverage { position });
    }

    // A finished stage has been through them all, unless it has been given an exit since.
    let is_finished = plan.coverage().is_some();
    let is_due = |pass: &&Pass| {
        if is_finished { matches!(pass.name(), "form-exit" | "check-scalable") } else { pass.is_required() }
    };
    let mut context = version.stages.context(slot);
    for pass in version.stages.passes.iter().filter(is_due) {
        pass.run(&mut plan, &mut context).map_err(|obstacle| match obstacle {
            Obstacle::Scalable(cause) => JoinError::Scalable { position, cause },
            _ => JoinError::Stages,
        })?;
    }
    Ok(plan)
}

/// Whether a recipe reads and hands on only the state that the loop has.
fn keeps_to_state(version: &Version<'_>, plan: &Plan, id: RecipeId) -> bool {
    let state = version.boundary.state.len();
    let operands = plan[id].operands();
    let is_missing = |def: Def| matches!(def, Def::Symbol(Symbol::Resume(part)) if part as usize >= state);
    if operands.iter().any(|&operand| is_missing(plan.def(operand))) {
        return false;
    }
    let Recipe::Leave { to, .. } = plan[id] else { return true };
    to.is_none() && (operands.len() == state || (version.scalar.has_early_exit() && operands.len() == state + 1))
}

/// Whether all that a stage carries comes out the same if some iterations run twice. The checks of an overlapping place
/// see to its stores.
fn may_repeat(plan: &Plan, stage: Stage) -> bool {
    plan.phis(stage.header).all(|id| match plan[id] {
        Recipe::ReductionPhi { op, .. } => op.is_idempotent(),
        Recipe::CanonicalIvPhi { .. } | Recipe::WidenIntOrFpInduction { .. } | Recipe::WidenPointerInduction { .. } => {
            true
        }
        _ => false,
    })
}

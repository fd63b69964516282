//! Checks that a host's plan fits a place in a chain, and gives it what every stage needs there.
//!
//! The guards and the run-time checks around a place are made for its lanes and its rounds, whatever plan is put there.

use vplan::transform::internal::{form_exit, mask_nothing, mask_repeats, mask_tail, scalarize};
use vplan::{Coverage, Def, Plan, RecipeId, Stage, Symbol};
use vplan_ir::Scalar;
use vplan_ir::target::Target;
use vplan_recipes::Recipe;

use super::JoinError;
use super::route::Leg;
use super::stages::Kind;

/// What all stages of one loop have in common.
pub(super) struct Contract<'t> {
    pub target: &'t Target,
    /// The [origin](Plan::origin) of the loop's own plans.
    pub origin: Option<u64>,
    /// The number of values in the state.
    pub state: usize,
    pub has_exit: bool,
}

impl Contract<'_> {
    /// A copy of `plan` that can run as the stage at `position`.
    pub fn fit(&self, plan: &Plan, position: usize, leg: &Leg) -> Result<Plan, JoinError> {
        plan.verify()?;
        let mut plan = plan.duplicate();
        let stage = Stage::of(&plan).filter(|stage| stage.width == leg.width).ok_or(JoinError::Stages)?;
        if !plan.recipes_in(None).into_iter().all(|id| self.keeps_to_state(&plan, id)) {
            return Err(JoinError::Stages);
        }
        if plan.origin().is_some_and(|origin| Some(origin) != self.origin) {
            return Err(JoinError::Checks { position });
        }
        // A template can stand for a stage of one lane, and its step is still open.
        let step = plan.symbol(Symbol::Step, Scalar::I64);
        let lanes = plan.int(Scalar::I64, leg.width.lanes().into());
        plan.replace_uses(step, lanes);
        let limit = plan.loop_shape(stage.region).and_then(|shape| shape.max_rounds);
        if limit.is_some_and(|limit| limit < leg.max_rounds) {
            return Err(JoinError::Rounds { position, needed: leg.max_rounds });
        }
        let coverage = plan.coverage();
        match (coverage, leg.kind) {
            (None, Kind::Whole) => mask_nothing(&mut plan),
            (None, Kind::Masked) if stage.is_flat() => mask_tail(&mut plan, stage, false),
            (None, Kind::Overlap) => mask_repeats(&mut plan, stage),
            (Some(_), Kind::Whole) => {}
            (Some(Coverage::Masked), Kind::Masked) | (Some(Coverage::Overlapping), Kind::Overlap) => {}
            (Some(_), Kind::Overlap) if !self.has_exit && may_repeat(&plan, stage) => {}
            _ => return Err(JoinError::Coverage { position }),
        }
        if coverage.is_none() {
            // A template has accesses that the target may lack, and no gather may read ahead.
            scalarize(&mut plan, stage, self.target);
        }
        form_exit(&mut plan, stage, leg.kind == Kind::Overlap);
        Ok(plan)
    }

    /// Whether a recipe reads and hands on only the state that the loop has.
    fn keeps_to_state(&self, plan: &Plan, id: RecipeId) -> bool {
        let operands = plan[id].operands();
        let is_missing = |def: Def| matches!(def, Def::Symbol(Symbol::Resume(part)) if part as usize >= self.state);
        if operands.iter().any(|&operand| is_missing(plan.def(operand))) {
            return false;
        }
        let Recipe::Leave { to, .. } = plan[id] else { return true };
        to.is_none() && (operands.len() == self.state || (self.has_exit && operands.len() == self.state + 1))
    }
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

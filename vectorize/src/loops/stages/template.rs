//! The template: the one plan of a loop that can run at any width.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan::transform::{Context, Obstacle, Passes, Uncarried};
use vplan::{Form, Plan, RecipeId, Stage};
use vplan_ir::Op;
use vplan_ir::target::Target;
use vplan_recipes::Recipe;

use super::carry_chosen::carry_chosen;
use super::trace::Trace;
use crate::loops::dependence::{self, Dependences};
use crate::loops::scalar::{Assumptions, ScalarLoop};
use crate::remark::{Blocker, Reason};

/// The parts of a plan that was imported, or cloned from one.
pub fn blocks_of(plan: &Plan) -> Stage {
    Stage::of(plan).expect("no transform changes the shape of a stage")
}

pub struct Template {
    pub plan: Plan,
    /// Whether a stage may start before the iteration that its state belongs to.
    pub can_restart: bool,
    /// Whether a stage of fixed vectors may run under a mask.
    pub can_mask: bool,
    /// The same for a scalable one.
    pub can_mask_scalable: bool,
    /// Whether it has a load that must stop short of a fault.
    pub is_first_faulting: bool,
    /// Why a part of it runs lane by lane.
    pub serial: Vec<Blocker>,
}

impl Template {
    /// The recipes of its loop, in order.
    pub fn body(&self) -> impl Iterator<Item = (RecipeId, &Recipe)> {
        blocks_of(&self.plan).body(&self.plan).into_iter().map(|id| (id, &self.plan[id]))
    }
}

/// Makes the template from the scalar plan, unless something blocks that. Gives all assumptions that it rests on.
pub fn make(
    scalar: &ScalarLoop<'_>,
    imported: &Plan,
    passes: &Passes,
    target: &Target,
    trace: &mut Trace<'_, '_>,
    blockers: &mut Vec<Blocker>,
) -> Option<(Template, Dependences, Assumptions)> {
    let mut plan = imported.duplicate();
    let mut context = Context::new(target, &scalar.analyses.function.attrs);
    let mut assumptions = scalar.assumptions.clone();
    plan.set_form(Form::Scalar);
    trace.record("import", &plan);
    if let Err(obstacle) = trace.run_passes(passes, Form::Predicated, &mut plan, &mut context) {
        blockers.push(failed_pass(&obstacle));
        return None;
    }

    // These two ask about addresses, which only the scalar loop knows enough of.
    let stage = blocks_of(&plan);
    if !scalar.is_nest() && !assumptions.has_spans() {
        assumptions.extend(carry_chosen(scalar, &mut plan, stage));
        trace.record("carry-chosen", &plan);
    }
    let dependences = dependence::analyze(scalar, &mut plan, stage, blockers)?;
    trace.record("order-accesses", &plan);
    assumptions.extend(dependences.assumptions.clone());

    context.is_refused = !blockers.is_empty();
    let outcome = trace.run_passes(passes, Form::Open, &mut plan, &mut context);
    let serial = dependences.serial.iter().cloned().chain(context.carried.serial.iter().map(blame)).collect_vec();
    blockers.extend(context.carried.failed.iter().map(blame));
    match outcome {
        Ok(()) | Err(Obstacle::Refused) => {}
        Err(Obstacle::EarlyExit) => blockers.extend(scalar.early_exit_blockers()),
        Err(other) => blockers.push(failed_pass(&other)),
    }
    if !blockers.is_empty() || !(serial.is_empty() || has_vector_work(&plan, stage)) {
        blockers.extend(serial);
        return None;
    }

    plan.limit_lanes(dependences.max_lanes);
    let body = stage.body(&plan);
    let speculative = || body.iter().filter_map(|&id| plan[id].memory()).filter(|memory| memory.access.is_speculative);
    let is_first_faulting = speculative().any(|memory| memory.first_faults_after.is_some());
    let can_mask_scalable = is_first_faulting || speculative().next().is_none();
    let can_mask = can_mask_scalable && !is_first_faulting && !scalar.is_nest();
    let can_restart = !context.carried.needs_sequence;
    let template = Template { plan, can_restart, can_mask, can_mask_scalable, is_first_faulting, serial };
    Some((template, dependences, assumptions))
}

fn failed_pass(obstacle: &Obstacle) -> Blocker {
    Blocker::new(Reason::UnsupportedInstruction, None).with_detail(obstacle.to_string())
}

fn blame(value: &Uncarried) -> Blocker {
    Blocker::new(if value.needs_fast_math { Reason::FloatOrder } else { Reason::CarriedValue }, value.location)
}

/// Whether vectors compute anything from what they load, beside what runs lane by lane.
fn has_vector_work(plan: &Plan, stage: Stage) -> bool {
    let mut pending = stage.body(plan);
    pending.retain(|&id| plan[id].writes() || matches!(plan[id], Recipe::Serial { .. }));
    let mut seen: FxHashSet<RecipeId> = FxHashSet::default();
    while let Some(id) = pending.pop() {
        match plan[id] {
            Recipe::Widen { op: Op::Freeze, .. } => {}
            Recipe::Widen { .. } | Recipe::WidenCall { .. } => return true,
            _ => {}
        }
        pending.extend(plan[id].operands().into_iter().filter_map(|it| plan.definer(it)).filter(|&id| seen.insert(id)));
    }
    plan.phis(stage.header).any(|id| matches!(plan[id], Recipe::ReductionPhi { .. }))
}

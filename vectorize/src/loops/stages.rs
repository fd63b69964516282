//! The transforms, in order: those that make the one template, and those that specialize a clone of it.

use std::cell::RefCell;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan::cost::{self, StageCost};
use vplan::transform::internal::*;
use vplan::transform::{hoist, remove_dead, share, simplify};
use vplan::{Form, Plan, RecipeId, Stage, Symbol};
use vplan_ir::target::Target;
use vplan_ir::{FunctionAttrs, Op, Scalar};
use vplan_recipes::{Recipe, Width};

use super::chosen::carry_chosen;
use super::dependence::{self, Order};
use super::route::{Leg, Route};
use super::source::Source;
use super::trace::Trace;
use crate::{Blocker, Reason};

/// Which iterations a stage runs, of those that are left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// As many as fill its rounds.
    Whole,
    /// All, with the lanes after the last masked off.
    Masked,
    /// All, in one round that ends with the last and so starts with some that have run.
    Overlap,
}

/// The parts of a plan that was imported, or cloned from one.
pub(super) fn parts(plan: &Plan) -> Stage {
    Stage::of(plan).expect("no transform changes the shape of a stage")
}

fn clean(plan: &mut Plan, trace: &mut Trace<'_, '_>) {
    trace.run(plan, "simplify", simplify);
    trace.run(plan, "share", share);
    trace.run(plan, "remove-dead", remove_dead);
}

/// The plan that can run at any width.
pub(super) struct Template {
    pub plan: Plan,
    /// Whether it has no inner loop.
    pub is_flat: bool,
    /// Whether a stage may start before the iteration that its state belongs to.
    pub can_restart: bool,
    /// Whether a stage may run under a mask.
    pub can_mask: bool,
    /// Why a part of it runs lane by lane.
    pub serial: Vec<Blocker>,
}

impl Template {
    pub fn touches_memory(&self) -> bool {
        parts(&self.plan).body(&self.plan).into_iter().any(|id| self.plan[id].touches_memory())
    }
}

/// Makes the template, unless something blocks that.
pub(super) fn template(
    source: &mut Source<'_>,
    scalar: &Plan,
    target: &Target,
    trace: &mut Trace<'_, '_>,
    blockers: &mut Vec<Blocker>,
) -> Option<(Template, Order)> {
    let (mut template, is_flat) = (scalar.duplicate(), source.inner.is_empty());
    let plan = &mut template;
    plan.set_form(Form::Scalar);
    trace.record("loop", "import", plan);
    trace.run(plan, "remove-dead", remove_dead);
    trace.run(plan, "predicate", |plan| predicate(plan, parts(plan)));
    let stage = parts(plan);
    if is_flat && source.span.is_none() {
        trace.run(plan, "carry-chosen", |plan| carry_chosen(source, plan, stage));
    }
    let mut order = dependence::analyze(source, plan, stage, blockers);
    if blockers.iter().any(|blocker| blocker.reason == Reason::TooLarge) {
        return None;
    }
    trace.record("loop", "order-accesses", plan);
    if !is_flat {
        trace.run(plan, "mask-inner-loops", |plan| mask_inner_loops(plan, stage, target));
    }
    trace.run(plan, "widen", |plan| widen(plan, stage));
    trace.run(plan, "hoist", |plan| hoist(plan, stage));
    clean(plan, trace);
    if is_flat {
        trace.run(plan, "merge-accesses", |plan| merge_accesses(plan, stage));
        trace.run(plan, "sink-stores", |plan| sink_stores(plan, stage));
    }
    let Carried { needs_sequence, serial, failed, .. } = widen_carried(plan, stage);
    let blame = |value: &Uncarried| {
        Blocker::new(if value.needs_fast_math { Reason::FloatOrder } else { Reason::CarriedValue }, value.location)
    };
    let serial = std::mem::take(&mut order.serial).into_iter().chain(serial.iter().map(blame)).collect_vec();
    blockers.extend(failed.iter().map(blame));
    if blockers.is_empty() {
        trace.record("loop", "widen-carried", plan);
        remove_dead(plan);
        if hoist_exits(plan, stage).is_err() {
            blockers.extend(source.exits.blockers(source));
        }
    }
    if !blockers.is_empty() || !(serial.is_empty() || has_vector_work(plan, stage)) {
        blockers.extend(serial);
        return None;
    }
    trace.record("loop", "hoist-exits", plan);
    trace.run(plan, "quiet-nans", |plan| quiet_nans(plan, stage, target));
    plan.set_form(Form::Open);
    plan.limit_lanes(order.max_lanes);
    trace.run(plan, "clamp-conversions", |plan| clamp_conversions(plan, stage, target));
    trace.run(plan, "fold-inductions", |plan| fold_inductions(plan, stage));
    clean(plan, trace);
    trace.run(plan, "hoist", |plan| hoist(plan, stage));
    let is_speculative = |id: RecipeId| plan[id].memory().is_some_and(|memory| memory.access.is_speculative);
    let can_mask = is_flat && !stage.body(plan).into_iter().any(is_speculative);
    let can_restart = !needs_sequence && source.span.as_ref().is_none_or(|span| span.may_overlap);
    Some((Template { plan: template, is_flat, can_restart, can_mask, serial }, order))
}

/// Whether vectors compute anything from what they load, beside what runs lane by lane.
fn has_vector_work(plan: &Plan, stage: Stage) -> bool {
    let is_serial = |id: RecipeId| matches!(plan[id], Recipe::Serial { .. });
    let (mut pending, mut seen) = (stage.body(plan), FxHashSet::default());
    pending.retain(|&id| plan[id].writes() || is_serial(id));
    while let Some(id) = pending.pop() {
        if matches!(plan[id], Recipe::Widen { op, .. } if op != Op::Freeze)
            || matches!(plan[id], Recipe::WidenCall { .. })
        {
            return true;
        }
        pending.extend(plan[id].operands().into_iter().filter_map(|it| plan.definer(it)).filter(|&id| seen.insert(id)));
    }
    plan.phis(stage.header).any(|id| matches!(plan[id], Recipe::ReductionPhi { .. }))
}

/// Makes stages from the template, and remembers what they cost.
pub(super) struct Stages<'t> {
    pub template: Template,
    pub target: &'t Target,
    attrs: &'t FunctionAttrs,
    /// Each that has been costed, with its plan until a route takes that.
    made: RefCell<FxHashMap<Key, (StageCost, Option<Plan>)>>,
}

/// All that a stage's recipes depend on: its width, its kind, and whether it has one round alone.
type Key = (Width, Kind, bool);

fn key(leg: &Leg) -> Key {
    (leg.width, leg.kind, leg.max_rounds == 1)
}

impl<'t> Stages<'t> {
    pub fn new(template: Template, target: &'t Target, attrs: &'t FunctionAttrs) -> Self {
        Self { template, target, attrs, made: RefCell::default() }
    }

    /// The cost of a stage, if that takes no new clone.
    pub fn known_cost(&self, leg: &Leg) -> Option<StageCost> {
        self.made.borrow().get(&key(leg)).map(|&(cost, _)| cost)
    }

    pub fn cost(&self, leg: &Leg, trace: &mut Trace<'_, '_>) -> StageCost {
        let make = || {
            let plan = trace.candidate(|trace| self.specialize("candidate", leg, trace));
            (cost::of_stage(&plan, parts(&plan), self.target), Some(plan))
        };
        self.made.borrow_mut().entry(key(leg)).or_insert_with(make).0
    }

    /// A plan for each stage of a route.
    pub fn of_route(&self, route: &Route, trace: &mut Trace<'_, '_>) -> Vec<Plan> {
        let plan = |(position, leg): (usize, &Leg)| {
            let role = match leg.kind {
                _ if position == 0 => "main",
                Kind::Whole => "epilogue",
                Kind::Masked => "masked",
                Kind::Overlap => "overlap",
            };
            let costed = self.made.borrow_mut().get_mut(&key(leg)).and_then(|(_, plan)| plan.take());
            let Some(mut plan) = costed else { return self.specialize(role, leg, trace) };
            plan.name = format!("{role} {}", leg.width);
            plan.set_max_rounds(parts(&plan).region, Some(leg.max_rounds));
            // Nobody has watched that one being made.
            if trace.is_observed() || trace.verifies {
                let watched = self.specialize(role, leg, trace);
                trace.expect_same(&watched, &plan);
            }
            plan
        };
        route.legs.iter().enumerate().map(plan).collect()
    }

    fn specialize(&self, role: &str, leg: &Leg, trace: &mut Trace<'_, '_>) -> Plan {
        let &Leg { width, kind, max_rounds, .. } = leg;
        let mut clone = self.template.plan.duplicate();
        let (plan, target, is_one_round) = (&mut clone, self.target, max_rounds == 1);
        plan.name = format!("{role} {width}");
        // The template is clean, and most transforms find nothing to do. A step that more than the index reads may fold.
        let step = plan.symbol(Symbol::Step, Scalar::I64);
        let stays_clean = plan.users(step).len() <= 1;
        trace.run(plan, "set-width", |plan| {
            plan.set_width(width);
            plan.set_max_rounds(parts(plan).region, Some(max_rounds));
        });
        let (stage, mut cleaned) = (parts(plan), stays_clean.then(|| plan.revision()));
        trace.run(plan, "solve-linear", |plan| solve_linear(plan, stage, target, kind == Kind::Whole));
        trace.run(plan, "resize-reductions", |plan| resize_reductions(plan, stage, target));
        match kind {
            Kind::Whole => trace.run(plan, "mask-nothing", mask_nothing),
            Kind::Masked => {
                trace.run(plan, "mask-tail", |plan| mask_tail(plan, stage, target.has_mask_registers && !is_one_round))
            }
            Kind::Overlap => trace.run(plan, "mask-repeats", |plan| mask_repeats(plan, stage)),
        }
        if kind == Kind::Whole && !is_one_round && stage.is_flat() {
            trace.run(plan, "forward-stores", |plan| forward_stores(plan, stage));
        }
        trace.run(plan, "sum-groups", |plan| sum_groups(plan, stage, target));
        if is_one_round && width.uf == 1 {
            trace.run(plan, "reduce-in-loop", |plan| reduce_in_loop(plan, stage));
        }
        trace.run(plan, "divide", |plan| divide(plan, stage, !self.attrs.strict_float && !self.attrs.loose_float));
        if cleaned != Some(plan.revision()) {
            trace.run(plan, "remove-dead", remove_dead);
        }
        trace.run(plan, "narrow", |plan| narrow(plan, stage));
        if cleaned != Some(plan.revision()) {
            clean(plan, trace);
            cleaned = Some(plan.revision());
        }
        trace.run(plan, "reroll", |plan| reroll(plan, stage));
        trace.run(plan, "interleave", |plan| interleave(plan, stage, target, !self.attrs.sanitized));
        trace.run(plan, "hoist", |plan| hoist(plan, stage));
        trace.run(plan, "scalarize", |plan| scalarize(plan, stage, target));
        trace.run(plan, "skip-updates", |plan| skip_updates(plan, stage));
        if (kind == Kind::Whole && !is_one_round) || !stage.is_flat() {
            trace.run(plan, "bypass-masks", |plan| bypass_masks(plan, stage, target));
        }
        trace.run(plan, "form-replicators", |plan| form_replicators(plan, stage));
        trace.run(plan, "form-exit", |plan| form_exit(plan, stage, kind == Kind::Overlap));
        if cleaned != Some(plan.revision()) {
            trace.run(plan, "remove-dead", remove_dead);
        }
        clone
    }
}

//! The transforms, in order: those that make the one template, and those that specialize a clone of it.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use vplan::cost::{self, StageCost};
use vplan::transform::internal::*;
use vplan::transform::{hoist, remove_dead, share, simplify};
use vplan::{Plan, Stage};
use vplan_ir::FunctionAttrs;
use vplan_ir::target::Target;
use vplan_recipes::{Recipe, Width};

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

/// The plan that can run at any width, unless something blocks that.
pub(super) fn template(
    source: &mut Source<'_>,
    scalar: &Plan,
    trace: &mut Trace<'_, '_>,
    blockers: &mut Vec<Blocker>,
) -> Option<(Plan, Order)> {
    let mut template = scalar.duplicate();
    let (stage, plan) = (parts(&template), &mut template);
    trace.record("loop", "import", plan);
    trace.run(plan, "remove-dead", remove_dead);
    trace.run(plan, "predicate", |plan| predicate(plan, stage));
    let order = dependence::analyze(source, plan, stage, blockers);
    trace.run(plan, "widen", |plan| widen(plan, stage));
    trace.run(plan, "hoist", |plan| hoist(plan, stage));
    clean(plan, trace);
    trace.run(plan, "merge-accesses", |plan| merge_accesses(plan, stage));
    trace.run(plan, "sink-stores", |plan| sink_stores(plan, stage));
    if let Err(failures) = widen_carried(plan, stage) {
        let reason =
            |failure: &Uncarried| if failure.needs_fast_math { Reason::FloatOrder } else { Reason::CarriedValue };
        blockers.extend(failures.iter().map(|failure| Blocker::new(reason(failure), failure.location)));
    }
    if !blockers.is_empty() {
        return None;
    }
    trace.record("loop", "widen-carried", plan);
    trace.run(plan, "fold-inductions", |plan| fold_inductions(plan, stage));
    clean(plan, trace);
    trace.run(plan, "hoist", |plan| hoist(plan, stage));
    Some((template, order))
}

/// Makes stages from the template, and remembers what they cost.
pub(super) struct Stages<'t> {
    pub template: Plan,
    pub target: &'t Target,
    attrs: &'t FunctionAttrs,
    costs: RefCell<FxHashMap<(Width, Kind, bool), StageCost>>,
}

impl<'t> Stages<'t> {
    pub fn new(template: Plan, target: &'t Target, attrs: &'t FunctionAttrs) -> Self {
        Self { template, target, attrs, costs: RefCell::default() }
    }

    /// Whether a stage may start before the iteration that its state belongs to.
    pub fn can_restart(&self) -> bool {
        let plan = &self.template;
        plan.phis(parts(plan).header).all(|id| match plan[id] {
            // A float induction starts from the state, and the others from the iteration number.
            Recipe::WidenIntOrFpInduction { result, .. } => plan.element(result).is_int(),
            Recipe::CanonicalIvPhi { .. } | Recipe::WidenPointerInduction { .. } => true,
            Recipe::ReductionPhi { .. } | Recipe::WidenPhi { .. } => true,
            _ => false,
        })
    }

    pub fn cost(&self, leg: &Leg, trace: &mut Trace<'_, '_>) -> StageCost {
        *self.costs.borrow_mut().entry((leg.width, leg.kind, leg.max_rounds == 1)).or_insert_with(|| {
            let plan = trace.unobserved(|trace| self.specialize("candidate", leg, trace));
            cost::of_stage(&plan, parts(&plan), self.target)
        })
    }

    /// A plan for each stage of a route.
    pub fn of_route(&self, route: &Route, trace: &mut Trace<'_, '_>) -> Vec<Plan> {
        let role = |position: usize, leg: &Leg| match leg.kind {
            _ if position == 0 => "main",
            Kind::Whole => "epilogue",
            Kind::Masked => "masked",
            Kind::Overlap => "overlap",
        };
        route.legs.iter().enumerate().map(|(position, leg)| self.specialize(role(position, leg), leg, trace)).collect()
    }

    fn specialize(&self, role: &str, leg: &Leg, trace: &mut Trace<'_, '_>) -> Plan {
        let &Leg { width, kind, max_rounds, .. } = leg;
        let mut clone = self.template.duplicate();
        let (plan, target, is_one_round) = (&mut clone, self.target, max_rounds == 1);
        plan.name = format!("{role} {width}");
        trace.run(plan, "set-width", |plan| {
            plan.set_width(width);
            plan.set_max_rounds(parts(plan).region, Some(max_rounds));
        });
        let stage = parts(plan);
        trace.run(plan, "resize-reductions", |plan| resize_reductions(plan, stage, target));
        match kind {
            Kind::Whole if is_one_round => {}
            Kind::Whole => trace.run(plan, "forward-stores", |plan| forward_stores(plan, stage)),
            Kind::Masked => {
                trace.run(plan, "mask-tail", |plan| mask_tail(plan, stage, target.has_mask_registers && !is_one_round))
            }
            Kind::Overlap => trace.run(plan, "mask-repeats", |plan| mask_repeats(plan, stage)),
        }
        trace.run(plan, "sum-groups", |plan| sum_groups(plan, stage, target));
        if is_one_round && width.uf == 1 {
            trace.run(plan, "reduce-in-loop", |plan| reduce_in_loop(plan, stage));
        }
        trace.run(plan, "divide", |plan| divide(plan, stage, !self.attrs.strict_float && !self.attrs.loose_float));
        trace.run(plan, "remove-dead", remove_dead);
        trace.run(plan, "narrow", |plan| narrow(plan, stage));
        clean(plan, trace);
        trace.run(plan, "interleave", |plan| interleave(plan, stage, target, !self.attrs.sanitized));
        trace.run(plan, "hoist", |plan| hoist(plan, stage));
        trace.run(plan, "scalarize", |plan| scalarize(plan, stage, target));
        if kind == Kind::Whole && !is_one_round {
            trace.run(plan, "bypass-masks", |plan| bypass_masks(plan, stage, target));
        }
        trace.run(plan, "form-replicators", |plan| form_replicators(plan, stage));
        trace.run(plan, "remove-dead", remove_dead);
        clone
    }
}

//! Makes stages from the template, and remembers what they cost. The clone that is costed is the one that is lowered.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use vplan::cost::{self, Breakdown, StageCost};
use vplan::dump::Listing;
use vplan::transform::{Context, Obstacle, Passes, StageShape};
use vplan::{Form, Plan};
use vplan_ir::FunctionAttrs;
use vplan_ir::target::Target;
use vplan_recipes::Width;

use super::template::{Template, blocks_of};
use super::trace::Trace;
use crate::sequence::{Sequence, Slot, StageKind};

pub struct Stages<'t> {
    pub template: Template,
    pub target: &'t Target,
    pub passes: Passes,
    /// Whether it gives listings.
    pub explains: bool,
    attrs: &'t FunctionAttrs,
    may_unroll: bool,
    costed: RefCell<FxHashMap<Key, Costed>>,
}

/// All that a stage's recipes depend on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    width: Width,
    kind: StageKind,
    is_one_round: bool,
}

impl From<&Slot> for Key {
    fn from(slot: &Slot) -> Self {
        Self { width: slot.width, kind: slot.kind, is_one_round: slot.max_rounds == 1 }
    }
}

struct Costed {
    cost: StageCost,
    /// Until a sequence takes it.
    plan: Option<Plan>,
    /// Once somebody has asked.
    listing: Option<Arc<Listing>>,
}

impl Costed {
    fn listing(&mut self, target: &Target) -> Option<Arc<Listing>> {
        if let (None, Some(plan)) = (&self.listing, &self.plan) {
            let stage = blocks_of(plan);
            self.listing = Some(Listing::new(plan, stage, &Breakdown::new(plan, stage, target)).into());
        }
        self.listing.clone()
    }
}

impl<'t> Stages<'t> {
    pub fn new(
        template: Template,
        passes: Passes,
        target: &'t Target,
        attrs: &'t FunctionAttrs,
        may_unroll: bool,
    ) -> Self {
        Self { template, target, passes, explains: false, attrs, may_unroll, costed: RefCell::default() }
    }

    /// The cost of a stage, if that takes no new clone.
    pub fn known_cost(&self, slot: &Slot) -> Option<StageCost> {
        self.costed.borrow().get(&slot.into()).map(|costed| costed.cost)
    }

    pub fn cost(&self, slot: &Slot, trace: &mut Trace<'_, '_>) -> StageCost {
        let make = || {
            let plan = trace.candidate(|trace| self.specialize("candidate", slot, trace));
            Costed { cost: cost::of_stage(&plan, blocks_of(&plan), self.target), plan: Some(plan), listing: None }
        };
        self.costed.borrow_mut().entry(slot.into()).or_insert_with(make).cost
    }

    /// A stage with the cost of each recipe. It must have been costed, and is asked for before a sequence takes it.
    pub fn listing(&self, slot: &Slot) -> Option<Arc<Listing>> {
        if !self.explains {
            return None;
        }
        self.costed.borrow_mut().get_mut(&slot.into())?.listing(self.target)
    }

    /// The same for the stage that takes the least time for an iteration, of those that repeat and have been costed.
    pub fn fastest_listing(&self) -> Option<Arc<Listing>> {
        if !self.explains {
            return None;
        }
        let mut costed = self.costed.borrow_mut();
        let vectors = costed.iter_mut().filter(|(key, _)| key.width.vf > 1);
        let (_, fastest) = vectors.min_by_key(|(key, costed)| {
            let lanes = key.width.lanes();
            (key.is_one_round, costed.cost.round / lanes.into(), lanes, key.width.uf, key.kind as u8)
        })?;
        fastest.listing(self.target)
    }

    /// A plan for each stage of a sequence.
    pub fn of_sequence(&self, sequence: &Sequence, trace: &mut Trace<'_, '_>) -> Vec<Plan> {
        let role = |position: usize, slot: &Slot| match slot.kind {
            _ if position == 0 => "main",
            StageKind::Whole => "epilogue",
            StageKind::Masked => "masked",
            StageKind::Overlap => "overlap",
        };
        sequence.slots.iter().enumerate().map(|(position, slot)| self.take(role(position, slot), slot, trace)).collect()
    }

    /// What passes are told about a stage for this slot.
    pub fn context(&self, slot: &Slot) -> Context<'t> {
        let mut context = Context::new(self.target, self.attrs);
        context.may_unroll = self.may_unroll;
        context.stage = StageShape::new(slot.width, slot.kind.coverage(), Some(slot.max_rounds));
        context
    }

    fn take(&self, role: &str, slot: &Slot, trace: &mut Trace<'_, '_>) -> Plan {
        let costed = self.costed.borrow_mut().get_mut(&slot.into()).and_then(|costed| costed.plan.take());
        let Some(mut plan) = costed else { return self.specialize(role, slot, trace) };
        plan.name = format!("{role} {}", slot.width);
        plan.set_max_rounds(blocks_of(&plan).region, Some(slot.max_rounds));
        // Nobody has watched that one being made.
        if trace.is_observed() || trace.verifies {
            let watched = self.specialize(role, slot, trace);
            trace.expect_same(&watched, &plan);
        }
        plan
    }

    fn specialize(&self, role: &str, slot: &Slot, trace: &mut Trace<'_, '_>) -> Plan {
        self.specialize_by(&self.passes, role, slot, trace)
    }

    fn specialize_by(&self, passes: &Passes, role: &str, slot: &Slot, trace: &mut Trace<'_, '_>) -> Plan {
        let mut plan = self.template.plan.duplicate();
        plan.name = format!("{role} {}", slot.width);
        match trace.run_passes(passes, Form::Fixed, &mut plan, &mut self.context(slot)) {
            Ok(()) => {}
            // The fault is noted. Until it is reported, the search needs a plan that is safe to read.
            Err(Obstacle::Invalid { .. }) => return self.specialize_by(&Passes::default(), role, slot, trace),
            Err(obstacle) => trace.fail(format!("the stage `{}` cannot be made: {obstacle}", plan.name)),
        }
        plan
    }
}

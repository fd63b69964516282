//! Makes stages from the template, and remembers what they cost. The clone that is costed is the one that is lowered.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use vplan::cost::{self, Breakdown, StageCost};
use vplan::dump::Listing;
use vplan::transform::{Context, Obstacle, Passes, StageShape};
use vplan::{Form, NoScalableForm, Plan};
use vplan_ir::FunctionAttrs;
use vplan_ir::target::{Target, VScale};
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
    is_scalable: bool,
    kind: StageKind,
    is_one_round: bool,
}

impl From<&Slot> for Key {
    fn from(slot: &Slot) -> Self {
        Self { width: slot.width, is_scalable: slot.is_scalable(), kind: slot.kind, is_one_round: slot.max_rounds == 1 }
    }
}

struct Costed {
    cost: Result<StageCost, NoScalableForm>,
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

    /// The cost of a stage, if that takes no new clone and the stage can be made.
    pub fn known_cost(&self, slot: &Slot) -> Option<StageCost> {
        self.costed.borrow().get(&slot.into())?.cost.ok()
    }

    /// Whether a clone has shown that a stage cannot be made.
    pub fn is_ruled_out(&self, slot: &Slot) -> bool {
        self.costed.borrow().get(&slot.into()).is_some_and(|costed| costed.cost.is_err())
    }

    /// Why the scalable stage with the fewest lanes that was tried cannot be made.
    pub fn scalable_lack(&self) -> Option<NoScalableForm> {
        let costed = self.costed.borrow();
        let failed = costed.iter().filter_map(|(key, costed)| Some((key, costed.cost.err()?)));
        failed.min_by_key(|(key, _)| (key.width, key.kind as u8, key.is_one_round)).map(|(_, lack)| lack)
    }

    /// Only a scalable stage can fail to have one.
    pub fn cost(&self, slot: &Slot, trace: &mut Trace<'_, '_>) -> Result<StageCost, NoScalableForm> {
        let make = || {
            let plan = trace.candidate(|trace| self.specialize("candidate", slot, trace));
            let cost = plan.as_ref().map(|plan| cost::of_stage(plan, blocks_of(plan), self.target));
            Costed { cost: cost.map_err(|&lack| lack), plan: plan.ok(), listing: None }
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
        let vscale = self.target.scalable().and_then(Target::vscale).map_or(1, VScale::usual);
        let vectors = costed.iter_mut().filter(|(key, costed)| key.width.vf > 1 && costed.cost.is_ok());
        let (_, fastest) = vectors.min_by_key(|(key, costed)| {
            let lanes = key.width.lanes() * if key.is_scalable { vscale } else { 1 };
            let time = costed.cost.ok().map(|cost| cost.round / lanes.into());
            (key.is_one_round, time, lanes, key.width.uf, key.kind as u8, key.is_scalable)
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
            StageKind::Variable => "variable",
        };
        sequence.slots.iter().enumerate().map(|(position, slot)| self.take(role(position, slot), slot, trace)).collect()
    }

    /// What passes are told about a stage for this slot.
    pub fn context(&self, slot: &Slot) -> Context<'t> {
        let mut context = Context::new(self.target.for_vectors(slot.is_scalable()), self.attrs);
        context.may_unroll = self.may_unroll;
        context.stage = StageShape::new(slot.width, slot.kind.coverage(), Some(slot.max_rounds));
        context.stage.is_scalable = slot.is_scalable();
        context
    }

    fn take(&self, role: &str, slot: &Slot, trace: &mut Trace<'_, '_>) -> Plan {
        let costed = self.costed.borrow_mut().get_mut(&slot.into()).and_then(|costed| costed.plan.take());
        let again = |trace: &mut Trace<'_, '_>| self.specialize(role, slot, trace).expect("the stage has been costed");
        let Some(mut plan) = costed else { return again(trace) };
        plan.name = name_of(role, slot);
        plan.set_max_rounds(blocks_of(&plan).region, Some(slot.max_rounds));
        // Nobody has watched that one being made.
        if trace.is_observed() || trace.verifies {
            let watched = again(trace);
            trace.expect_same(&watched, &plan);
        }
        plan
    }

    fn specialize(&self, role: &str, slot: &Slot, trace: &mut Trace<'_, '_>) -> Result<Plan, NoScalableForm> {
        self.specialize_by(&self.passes, role, slot, trace)
    }

    fn specialize_by(
        &self,
        passes: &Passes,
        role: &str,
        slot: &Slot,
        trace: &mut Trace<'_, '_>,
    ) -> Result<Plan, NoScalableForm> {
        let mut plan = self.template.plan.duplicate();
        plan.name = name_of(role, slot);
        match trace.run_passes(passes, Form::Fixed, &mut plan, &mut self.context(slot)) {
            Ok(()) => {}
            Err(Obstacle::Scalable(lack)) => return Err(lack),
            // The fault is noted. Until it is reported, the search needs a plan that is safe to read.
            Err(Obstacle::Invalid { .. }) => return self.specialize_by(&Passes::default(), role, slot, trace),
            Err(obstacle) => trace.fail(format!("the stage `{}` cannot be made: {obstacle}", plan.name)),
        }
        Ok(plan)
    }
}

fn name_of(role: &str, slot: &Slot) -> String {
    format!("{role} {}x{}", crate::vf_text(slot.width.vf, slot.is_scalable()), slot.width.uf)
}

//! What a plan knows about itself beyond its recipes: how far it has been specialized, and for what.

use vplan_recipes::Width;

use crate::{Plan, WidthError};

/// How far a plan has come from a scalar loop to code of one width. The forms are in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Form {
    /// It is the source loop, with its branches. Its iterations must still run one by one.
    Scalar,
    /// The same, with masks in the place of branches.
    Predicated,
    /// Its recipes have their vector forms, but for the values that it carries and its early exits.
    Widened,
    /// It can run at any width, and its step is [`Symbol::Step`](crate::Symbol::Step). A new plan is in this form.
    Open,
    /// It has a width, and can be given another.
    Sized,
    /// Its recipes are right only for the width that it has.
    Fixed,
}

/// Which iterations the rounds of a stage may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coverage {
    /// Every lane has an iteration that has not run before.
    Whole,
    /// The last round may have lanes past the end.
    Masked,
    /// The first round may have lanes that have run before.
    Overlapping,
    /// Each round takes its length anew, so any may have lanes with no iteration. Only a scalable stage of one vector can.
    Variable,
}

/// A clone has that of its source.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Specialization {
    pub form: Form,
    pub coverage: Option<Coverage>,
    /// The width that it was last given.
    pub width: Option<Width>,
    /// Why it does not have the width that was last asked for.
    pub refusal: Option<WidthError>,
    pub most_lanes: u32,
    /// A power of two that has to divide its VF.
    pub vf_multiple: u32,
    pub origin: Option<u64>,
}

impl Specialization {
    pub const NONE: Self = Self {
        form: Form::Open,
        coverage: None,
        width: None,
        refusal: None,
        most_lanes: u32::MAX,
        vf_multiple: 1,
        origin: None,
    };

    /// Takes on the limits of a plan that recipes are copied from.
    pub fn inherit(&mut self, source: &Self) {
        if !matches!(source.form, Form::Open | Form::Sized) {
            self.form = source.form;
        }
        self.refusal = self.refusal.or(source.refusal);
        self.most_lanes = self.most_lanes.min(source.most_lanes);
        self.vf_multiple = self.vf_multiple.max(source.vf_multiple);
    }
}

impl Plan {
    /// The form that it is in.
    pub fn form(&self) -> Form {
        self.specialization.form
    }

    /// Says which form it is in. A transform that builds the number of lanes into recipes must set [`Form::Fixed`].
    pub fn set_form(&mut self, form: Form) {
        self.specialization.form = form;
    }

    /// Refuses it any width of more lanes from now on, as a dependence between its iterations demands.
    pub fn limit_lanes(&mut self, most: u32) {
        self.specialization.most_lanes = self.specialization.most_lanes.min(most);
    }

    /// Refuses it any VF that this power of two does not divide.
    pub(crate) fn require_vf_multiple(&mut self, multiple: u32) {
        self.specialization.vf_multiple = self.specialization.vf_multiple.max(multiple);
    }

    /// Which iterations its rounds may hold; `None` while [`Symbol::Active`](crate::Symbol::Active) is open.
    pub fn coverage(&self) -> Option<Coverage> {
        self.specialization.coverage
    }

    /// The number by which whoever made the plan knows it and its clones, if one was set.
    pub fn origin(&self) -> Option<u64> {
        self.specialization.origin
    }

    /// Sets that number.
    pub fn set_origin(&mut self, origin: u64) {
        self.specialization.origin = Some(origin);
    }
}

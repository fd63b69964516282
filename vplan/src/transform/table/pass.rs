//! One row of the table, and what it is given.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use vplan_ir::FunctionAttrs;
use vplan_ir::target::Target;
use vplan_recipes::Width;

use super::check::{Breach, Outline};
use crate::transform::carried::Carried;
use crate::transform::remove_dead;
use crate::{Coverage, Form, NoScalableForm, Plan, Stage, WidthError};

/// The stage that a clone of the template is to become.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StageShape {
    /// The iterations in one round.
    pub width: Width,
    /// Whether it has `vscale` times as many.
    pub is_scalable: bool,
    /// Which iterations its rounds may hold.
    pub coverage: Coverage,
    /// A bound on its rounds.
    pub max_rounds: Option<u64>,
}

impl StageShape {
    /// A stage of fixed vectors with these fields.
    pub fn new(width: Width, coverage: Coverage, max_rounds: Option<u64>) -> Self {
        Self { width, is_scalable: false, coverage, max_rounds }
    }

    /// Whether its loop never goes round again.
    pub fn is_one_round(self) -> bool {
        self.max_rounds == Some(1)
    }
}

/// What passes are given besides the plan, and what they have found out. One serves one plan.
#[derive(Debug)]
#[non_exhaustive]
pub struct Context<'a> {
    /// The machine, as the stage's [kind of vectors](Target::for_vectors) sees it.
    pub target: &'a Target,
    /// The facts about the function that the loop is in.
    pub attrs: &'a FunctionAttrs,
    /// What `set-width` and the passes after it are to make.
    pub stage: StageShape,
    /// Whether the loop is known to stay scalar, so that passes run only to find further obstacles.
    pub is_refused: bool,
    /// Whether the source lets its inner loops be unrolled.
    pub may_unroll: bool,
    /// What `widen-carried` has made of the carried values.
    pub carried: Carried,
    /// The plan's revision when it last had nothing to clean up.
    pub(super) clean_at: Option<u64>,
}

impl<'a> Context<'a> {
    /// A context for a stage of one lane.
    pub fn new(target: &'a Target, attrs: &'a FunctionAttrs) -> Self {
        let stage = StageShape::new(Width::SCALAR, Coverage::Whole, None);
        Self { target, attrs, stage, is_refused: false, may_unroll: true, carried: Carried::default(), clean_at: None }
    }
}

/// Why a plan does not get through a pass, or a pass into a table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    /// The plan is not in the form that the pass needs.
    #[error("{pass} needs a plan in the form {needs:?}, not {found:?}")]
    Form {
        /// Its name.
        pass: &'static str,
        /// The form that it needs.
        needs: Form,
        /// The form that the plan has.
        found: Form,
    },
    /// No row of that name has a place beside it where a plan is in the form that the pass needs.
    #[error("{pass} needs a plan in the form {needs:?}, and there is none at that place")]
    NoPlace {
        /// Its name.
        pass: &'static str,
        /// The form that it needs.
        needs: Form,
    },
    /// One of vplan's passes cannot [run again](Pass::is_repeatable) at all.
    #[error("{0} runs only once, in its own place")]
    NotRepeatable(&'static str),
    /// One of vplan's passes cannot run again at that place.
    #[error("{0} can run again only after its own row, and before reroll")]
    OutOfReach(&'static str),
    /// The table has no row of this name.
    #[error("the table has no pass named {0:?}")]
    UnknownRow(String),
    /// A row of that name is not [optional](Pass::is_optional).
    #[error("only a pass that just makes stages faster can be skipped")]
    NotOptional,
    /// A host's pass has left a plan that must not be used.
    #[error("{pass} left an invalid plan: {breach}")]
    Invalid {
        /// Its name.
        pass: &'static str,
        /// What is wrong.
        breach: Breach,
    },
    /// The plan does not have the shape of a [`Stage`].
    #[error("the plan is no stage")]
    NoStage,
    /// The plan cannot have the width of the stage.
    #[error(transparent)]
    Width(#[from] WidthError),
    /// The stage cannot have scalable vectors.
    #[error("it has no scalable form, since {0}")]
    Scalable(#[from] NoScalableForm),
    /// A carried value fits no kind, or the loop [was refused](Context::is_refused) before.
    #[error("the loop stays scalar")]
    Refused,
    /// The test for an early exit needs something that cannot run ahead of it.
    #[error("an early exit cannot be tested first")]
    EarlyExit,
}

type Work = dyn Fn(&mut Plan, Stage, &mut Context<'_>) -> Result<(), Obstacle> + Send + Sync;
pub(super) type Condition = fn(&Plan, Stage, &Context<'_>) -> bool;

/// How a row may be added or left out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// One of vplan's, which runs once.
    Once,
    /// The same, and no stage can do without it.
    Required,
    /// One of vplan's, which leaves its own precondition true.
    Repeatable,
    Host,
}

/// A named transform of a plan that is a [`Stage`]: a row of [`Passes`](super::Passes).
#[derive(Clone)]
pub struct Pass {
    name: &'static str,
    needs: Form,
    leaves: Form,
    applies: Condition,
    role: Role,
    is_skipped: bool,
    needs_fixed_vectors: bool,
    work: Arc<Work>,
}

// A pass is called through a shared reference, and vplan keeps no state in it. So `Options` may cross `catch_unwind`.
impl UnwindSafe for Pass {}
impl RefUnwindSafe for Pass {}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?} -> {:?}", self.name, self.needs, self.leaves)
    }
}

impl Pass {
    /// A pass that keeps what a plan in this form computes, and keeps its form. One for [`Form::Sized`] gets plans in
    /// [`Form::Fixed`] too, and must [set](Plan::set_form) that form if it builds the number of lanes into recipes. The loop
    /// then gets no scalable stage.
    ///
    /// After each run the plan is checked for any [`Breach`], and the recipes that nothing uses any more are removed. The
    /// pass runs on many plans that are never used, and must make the same of equal ones.
    pub fn new(name: &'static str, form: Form, work: impl Fn(&mut Plan, &Context<'_>) + Send + Sync + 'static) -> Self {
        let checked = Self::fallible(name, form.min(Form::Sized), move |plan, stage, context| {
            let before = Outline::of(plan, stage);
            let found = plan.form();
            if stage.is_scalable {
                plan.set_form(Form::Sized);
            }
            work(plan, context);
            if stage.is_scalable {
                if plan.form() == Form::Fixed {
                    return Err(NoScalableForm::HostPass.into());
                }
                plan.set_form(found);
            }
            before.check(plan).map_err(|breach| Obstacle::Invalid { pass: name, breach })?;
            remove_dead(plan);
            Ok(())
        });
        Self { role: Role::Host, ..checked }
    }

    /// A pass for the source loop, with its branches: [`Form::Scalar`].
    pub fn on_scalar_plan(name: &'static str, work: impl Fn(&mut Plan, &Context<'_>) + Send + Sync + 'static) -> Self {
        Self::new(name, Form::Scalar, work)
    }

    /// A pass for the template, which has vector recipes and no width yet: [`Form::Widened`].
    pub fn on_template(name: &'static str, work: impl Fn(&mut Plan, &Context<'_>) + Send + Sync + 'static) -> Self {
        Self::new(name, Form::Widened, work)
    }

    /// A pass for each stage, once it has its width and before it is costed: [`Form::Sized`].
    pub fn on_stage(name: &'static str, work: impl Fn(&mut Plan, &Context<'_>) + Send + Sync + 'static) -> Self {
        Self::new(name, Form::Sized, work)
    }

    pub(super) fn fallible(
        name: &'static str,
        form: Form,
        work: impl Fn(&mut Plan, Stage, &mut Context<'_>) -> Result<(), Obstacle> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            needs: form,
            leaves: form,
            applies: |_, _, _| true,
            role: Role::Once,
            is_skipped: false,
            needs_fixed_vectors: false,
            work: Arc::new(work),
        }
    }

    /// The same pass, after which the plan is in another form.
    pub(super) fn leaving(self, leaves: Form) -> Self {
        Self { leaves, ..self }
    }

    /// The same pass, for some plans only.
    pub(super) fn when(self, applies: Condition) -> Self {
        Self { applies, is_skipped: false, ..self }
    }

    /// The same pass, which needs the number of lanes, and so leaves a scalable stage alone.
    pub(super) fn fixed_only(self) -> Self {
        Self { needs_fixed_vectors: true, ..self }
    }

    /// The same pass, which a stage cannot do without.
    pub(super) fn required(self) -> Self {
        Self { role: Role::Required, ..self }
    }

    /// The same pass, which may run again.
    pub(super) fn repeatable(self) -> Self {
        Self { role: Role::Repeatable, ..self }
    }

    /// The same pass, as a place in a table and no more.
    pub(super) fn skipped(self) -> Self {
        Self { is_skipped: true, ..self }
    }

    /// Whether its table [skips](super::Passes::skip) it.
    pub fn is_skipped(&self) -> bool {
        self.is_skipped
    }

    pub(super) fn is_built_in(&self) -> bool {
        self.role != Role::Host
    }

    /// Whether it is one of vplan's that a table may run again: anywhere after its own row for that form, and before `reroll`.
    pub fn is_repeatable(&self) -> bool {
        self.role == Role::Repeatable
    }

    /// Whether it is a host's, or one of vplan's that just makes stages faster. A table may [skip](super::Passes::skip) a name that only
    /// such rows have, which rules out the clean-ups: the template needs them too.
    pub fn is_optional(&self) -> bool {
        !self.is_built_in() || (self.needs == Form::Sized && !self.is_required())
    }

    /// Whether a clone of the template needs it before it can be lowered, once it has a width. The others only make it faster.
    pub fn is_required(&self) -> bool {
        self.role == Role::Required
    }

    /// What dumps call it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The form that a plan must have.
    pub fn needs(&self) -> Form {
        self.needs
    }

    /// The form that the plan has afterwards.
    pub fn leaves(&self) -> Form {
        self.leaves
    }

    /// Runs it, and tells whether it applies to this plan at all. After [`Obstacle::Invalid`], the plan must not be used.
    ///
    /// Only the form is checked beforehand. One of vplan's passes also needs the plan to have been through the rows that
    /// are before it and not [optional](Self::is_optional). Unless it is [repeatable](Self::is_repeatable), the plan must
    /// not have been through it or a later row.
    pub fn run(&self, plan: &mut Plan, context: &mut Context<'_>) -> Result<bool, Obstacle> {
        let found = plan.form();
        if found.min(Form::Sized) != self.needs {
            return Err(Obstacle::Form { pass: self.name, needs: self.needs, found });
        }
        let stage = Stage::of(plan).ok_or(Obstacle::NoStage)?;
        let is_left_out = self.is_skipped || (self.needs_fixed_vectors && stage.is_scalable);
        let applies = !is_left_out && (self.applies)(plan, stage, context);
        if applies {
            (self.work)(plan, stage, context)?;
        }
        plan.set_form(plan.form().max(self.leaves));
        Ok(applies)
    }
}

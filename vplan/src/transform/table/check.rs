//! What a host's pass has to leave as it was. The passes after it, and whoever joins the stages, rely on all of it.

use rustc_hash::FxHashSet;
use vplan_ir::Scalar;
use vplan_recipes::{AccessId, Recipe};

use crate::{Def, Form, Plan, RecipeId, Stage, Symbol, VerifyError};

/// What is wrong with the plan that a pass has left.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Breach {
    /// It does not [verify](Plan::verify).
    #[error(transparent)]
    Verify(#[from] VerifyError),
    /// The parts of the [`Stage`] are not what they were.
    #[error("the loop's blocks, its width or its index have changed")]
    Stage,
    /// The index no longer goes up by a plain addition of the step, which is how a plan gets its width.
    #[error("the increment of the loop's index has changed")]
    Increment,
    /// It is in another form. Only [`Form::Sized`] may become [`Form::Fixed`].
    #[error("the plan has gone from the form {0:?} to {1:?}")]
    Form(Form, Form),
    /// It hands on more, fewer or other types of values.
    #[error("the state that the plan hands on has changed its types")]
    State,
    /// It reads a symbol that nothing will give a value any more.
    #[error("the plan reads {0:?}, which has no value here")]
    Symbol(Symbol),
    /// It has an access with a new id, whose dependences nobody has looked at.
    #[error("the plan has an access that the source loop lacks")]
    Access,
    /// It has a widened division, which cannot take the mask that it may still need.
    #[error("a division that may trap is widened before the plan has its masks")]
    Division,
}

/// The facts about a plan before the pass.
pub(super) struct Outline {
    stage: Stage,
    step: Option<Def>,
    form: Form,
    states: Vec<Vec<Scalar>>,
    symbols: Vec<Symbol>,
    accesses: FxHashSet<AccessId>,
}

impl Outline {
    pub fn of(plan: &Plan, stage: Stage) -> Self {
        let increment = plan.definer(stage.index).and_then(|phi| plan.increment(phi));
        // A scalable stage computes its step, and a pass may change how.
        let step = increment.map(|increment| match plan.def(increment.step) {
            Def::Recipe(_) => Def::Symbol(Symbol::VScale),
            def => def,
        });
        let mut outline = Self {
            stage,
            step,
            form: plan.form(),
            states: Vec::new(),
            symbols: Vec::new(),
            accesses: FxHashSet::default(),
        };
        for id in plan.recipes_in(None) {
            if let Recipe::Leave { values, .. } = &plan[id] {
                outline.states.push(plan.elements(values).to_vec());
            }
            for operand in plan[id].operands() {
                if let Def::Symbol(symbol) = plan.def(operand) {
                    outline.symbols.push(symbol);
                }
            }
            outline.accesses.extend(plan[id].memories().map(|memory| memory.id));
        }
        outline
    }

    /// Checks the plan after the pass.
    pub fn check(&self, plan: &Plan) -> Result<(), Breach> {
        // Only a plan that verifies is safe to walk.
        plan.verify()?;
        let parts = |it: Stage| ([it.preheader, it.region, it.header, it.latch, it.middle], it.width, it.index);
        let stage = Stage::of(plan).filter(|&stage| parts(stage) == parts(self.stage)).ok_or(Breach::Stage)?;
        let now = Self::of(plan, stage);
        if now.step != self.step {
            return Err(Breach::Increment);
        }
        if now.form != self.form && (self.form, now.form) != (Form::Sized, Form::Fixed) {
            return Err(Breach::Form(self.form, now.form));
        }
        if now.states != self.states {
            return Err(Breach::State);
        }
        if let Some(&symbol) = now.symbols.iter().find(|&&symbol| !self.may_read(plan, symbol)) {
            return Err(Breach::Symbol(symbol));
        }
        if !now.accesses.is_subset(&self.accesses) {
            return Err(Breach::Access);
        }
        let may_trap = |id: RecipeId| {
            matches!(plan[id], Recipe::Widen { op, .. } if op.is_division()) && !plan.is_safe_division(&plan[id])
        };
        if plan.coverage().is_none() && stage.body(plan).into_iter().any(may_trap) {
            return Err(Breach::Division);
        }
        Ok(())
    }

    fn may_read(&self, plan: &Plan, symbol: Symbol) -> bool {
        match symbol {
            _ if self.symbols.contains(&symbol) => true,
            Symbol::First | Symbol::End | Symbol::VScale => true,
            Symbol::Step => self.form < Form::Sized,
            Symbol::Active => plan.coverage().is_none(),
            Symbol::Fresh | Symbol::Resume(_) => false,
        }
    }
}

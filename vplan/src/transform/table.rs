//! The passes in their order, each with the form of plan that it needs and the form that it leaves.

mod check;
mod pass;
mod rows;

use std::fmt;
use std::sync::{Arc, LazyLock};

use crate::{Form, Plan};
pub use check::Breach;
pub use pass::{Context, Obstacle, Pass, StageShape};

/// A table of passes. The default is vplan's own. It is cheap to clone.
///
/// ```
/// use vplan::Form;
/// use vplan::transform::{Pass, Passes, simplify};
///
/// let mut passes = Passes::default();
/// passes.add(Pass::on_template("nothing", |_, _| {}))?;
/// passes.insert_after("narrow", Pass::on_stage("simplify-again", |plan, _| simplify(plan)))?;
/// passes.skip("interleave")?;
/// // vplan's own passes are values too.
/// let narrow = passes.get("narrow", Form::Sized).cloned().expect("it is built in");
/// passes.add(narrow)?;
/// // By then the plan has its width, so a pass for the template has no place there.
/// assert!(passes.insert_after("narrow", Pass::on_template("too-late", |_, _| {})).is_err());
/// # Ok::<(), vplan::transform::Obstacle>(())
/// ```
#[derive(Clone)]
pub struct Passes(Arc<Vec<Pass>>);

impl Default for Passes {
    fn default() -> Self {
        static BUILT_IN: LazyLock<Passes> = LazyLock::new(|| Passes(Arc::new(rows::built_in())));
        BUILT_IN.clone()
    }
}

impl fmt::Debug for Passes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(Pass::name)).finish()
    }
}

impl Passes {
    /// Its rows, in order. A clean-up may have several.
    pub fn iter(&self) -> impl Iterator<Item = &Pass> {
        self.0.iter()
    }

    /// The first row of this name that takes plans in this form. [`Pass::run`] says what else it needs of them.
    pub fn get(&self, name: &str, form: Form) -> Option<&Pass> {
        self.position(name, form).map(|position| &self.0[position])
    }

    /// Adds a pass in the usual place for its form, after any that were added there before.
    ///
    /// | Form | It runs | Before the row |
    /// |---|---|---|
    /// | [`Form::Scalar`] | On each loop as it is imported | `predicate` |
    /// | [`Form::Predicated`] | Once the branches are masks, and the accesses are in order | `widen` |
    /// | [`Form::Widened`] | On the template, once its carried values are widened | `quiet-nans` |
    /// | [`Form::Open`] | On each clone of the template, before it has a width | `set-width` |
    /// | [`Form::Sized`] | On each stage, once it has its masks and is narrowed | `hoist-periodic` |
    ///
    /// Only one of vplan's own passes can be refused, unless it is [repeatable](Pass::is_repeatable) there.
    pub fn add(&mut self, pass: Pass) -> Result<(), Obstacle> {
        let name = rows::usual_place(pass.needs());
        let position = self.iter().position(|row| row.name() == name && row.is_built_in());
        self.insert(position, pass)
    }

    /// Adds a pass before the first row of this name that needs the same form.
    pub fn insert_before(&mut self, name: &str, pass: Pass) -> Result<(), Obstacle> {
        self.require_row(name)?;
        self.insert(self.position(name, pass.needs()), pass)
    }

    /// Adds a pass after the last row of this name that leaves the form which the pass needs.
    pub fn insert_after(&mut self, name: &str, pass: Pass) -> Result<(), Obstacle> {
        self.require_row(name)?;
        let position = self.0.iter().rposition(|row| row.name() == name && row.leaves() == pass.needs());
        self.insert(position.map(|position| position + 1), pass)
    }

    /// Keeps the rows of this name from running. They must all be [optional](Pass::is_optional). They stay in the table, as
    /// places for other passes.
    pub fn skip(&mut self, name: &str) -> Result<(), Obstacle> {
        self.require_row(name)?;
        if !self.iter().filter(|row| row.name() == name).all(Pass::is_optional) {
            return Err(Obstacle::NotOptional);
        }
        for row in Arc::make_mut(&mut self.0).iter_mut().filter(|row| row.name() == name) {
            *row = row.clone().skipped();
        }
        Ok(())
    }

    fn require_row(&self, name: &str) -> Result<(), Obstacle> {
        if self.iter().any(|row| row.name() == name) { Ok(()) } else { Err(Obstacle::UnknownRow(name.into())) }
    }

    fn position(&self, name: &str, form: Form) -> Option<usize> {
        self.iter().position(|row| row.name() == name && row.needs() == form.min(Form::Sized))
    }

    fn insert(&mut self, position: Option<usize>, mut pass: Pass) -> Result<(), Obstacle> {
        if pass.is_built_in() && !pass.is_repeatable() {
            return Err(Obstacle::NotRepeatable(pass.name()));
        }
        let position = position.ok_or(Obstacle::NoPlace { pass: pass.name(), needs: pass.needs() })?;
        if pass.is_built_in() {
            let has_run = |name: &str| self.position(name, pass.needs()).is_some_and(|row| row < position);
            if !has_run(pass.name()) || has_run(rows::END_OF_REPEATS) {
                return Err(Obstacle::OutOfReach(pass.name()));
            }
            // A clean-up that is asked for runs, even if the plan looks clean.
            pass = pass.when(|_, _, _| true);
        }
        Arc::make_mut(&mut self.0).insert(position, pass);
        Ok(())
    }

    /// Takes a plan from the form that it has to the form `until`. Rows that keep that form are left for the next call,
    /// so [`Form::Fixed`] takes it through all. `after` sees the plan after each pass that applies.
    ///
    /// No pass looks at dependences. Once the plan is [`Form::Predicated`], the caller has to put its accesses in an order
    /// that those allow, as `vplan-vectorize` does.
    pub fn run_until(
        &self,
        until: Form,
        plan: &mut Plan,
        context: &mut Context<'_>,
        after: &mut dyn FnMut(&'static str, &Plan),
    ) -> Result<(), Obstacle> {
        let forms = plan.form().min(Form::Sized)..until;
        for pass in self.iter().filter(|pass| forms.contains(&pass.needs())) {
            if pass.run(plan, context)? {
                after(pass.name(), plan);
            }
        }
        Ok(())
    }
}

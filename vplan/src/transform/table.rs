//! The passes in their order, each with the form of plan that it needs and the form that it leaves.

mod pass;
mod rows;

use std::fmt;
use std::sync::{Arc, LazyLock};

use crate::{Form, Plan};
pub use pass::{Context, Obstacle, Pass, StageShape};

/// A table of passes. The default is vplan's own. It is cheap to clone.
///
/// ```
/// use vplan::Form;
/// use vplan::transform::{Pass, Passes, simplify};
///
/// let mut passes = Passes::default();
/// passes.insert_after("narrow", Pass::new("simplify-again", Form::Sized, |plan, _| simplify(plan)))?;
/// // By then the plan has its width, so a pass for the template has no place there.
/// assert!(passes.insert_after("narrow", Pass::new("too-late", Form::Widened, |_, _| {})).is_err());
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

    /// Adds a pass after the last row of this name that leaves the form which the pass needs.
    pub fn insert_after(&mut self, name: &str, pass: Pass) -> Result<(), Obstacle> {
        let position = self.0.iter().rposition(|row| row.name() == name && row.leaves() == pass.needs());
        let position = position.ok_or(Obstacle::NoPlace { pass: pass.name(), needs: pass.needs() })?;
        Arc::make_mut(&mut self.0).insert(position + 1, pass);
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

//! The pass that spells out reductions.

use vplan_ir::Function;

use crate::{Context, FunctionPass, Outcome, PassError};

pub(crate) struct Expand {
    /// Whether even those are expanded that the target would keep.
    pub all: bool,
}

impl FunctionPass for Expand {
    fn run(&self, function: &mut Function, context: &mut Context<'_>) -> Result<Outcome, PassError> {
        let blocks = function.blocks().collect::<Vec<_>>();
        let target = context.target;
        // Plain float operations would not heed the environment that such a function reads.
        let is_strict = function.attrs.strict_float;
        let changed = vplan_legalize::expand_reductions(function, &blocks, |op, element| {
            (self.all || target.is_some_and(|target| target.expanded_reductions.contains(&op)))
                && !(is_strict && element.is_float())
        });
        Ok(Outcome { changed, ..Outcome::default() })
    }
}

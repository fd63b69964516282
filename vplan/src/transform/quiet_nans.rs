//! Keeps signalling NaNs out of the accumulators of `minnum` and `maxnum`.
//!
//! ```text
//!                                          %quiet = widen-select (fcmp ord %x, %x), %x, NaN
//! %next = widen-call maxnum %top, %x  =>   %next = widen-call maxnum %top, %quiet
//! ```
//!
//! Given a signalling NaN, such an operation may skip it as it skips a quiet one, or give a NaN. The second makes the
//! scalar loop forget all that came before, but would make a lane forget only its own part. Once the NaN is quiet it is
//! skipped, in any order, and that is a result which the scalar loop may give.

use itertools::Itertools;
use vplan_ir::target::Target;
use vplan_ir::{Flags, FloatPredicate, Op, ReduceOp};
use vplan_recipes::{Recipe, ValueId};

use crate::{Builder, Plan, Stage};

/// Rewrites a stage whose carried values are widened.
pub fn quiet_nans(plan: &mut Plan, stage: Stage, target: &Target) {
    for id in plan.phis(stage.header).collect_vec() {
        let Recipe::ReductionPhi { op: op @ (ReduceOp::FMin | ReduceOp::FMax), start, result: phi, .. } = plan[id]
        else {
            continue;
        };
        let cycle = stage.dependents(plan, id);
        let mut steps = stage.body(plan);
        steps.retain(|step| {
            let takes_nan =
                plan[*step].as_op().is_some_and(|(own, flags, _)| own == op.op() && !flags.contains(Flags::NNAN));
            takes_nan && cycle.contains(step)
        });
        if steps.is_empty() {
            continue;
        }
        // On any target, an optimizer may fold a start that is a constant, and make a NaN of every lane's first step.
        let quiet_start = quieted(&mut plan.at_end(stage.preheader), start, op);
        plan.replace_uses_if(start, quiet_start, |_, user| user == id);
        if target.skips_signalling_nans {
            continue;
        }
        for step in steps {
            let is_carried = |value: ValueId| value == phi || plan.definer(value).is_some_and(|it| cycle.contains(&it));
            let Some(term) = plan[step].operands().into_iter().find(|&operand| !is_carried(operand)) else { continue };
            let quiet = quieted(&mut plan.before(step), term, op);
            plan.replace_uses_if(term, quiet, |_, user| user == step);
        }
    }
}

/// Arithmetic such as `x * 1.0` would be shorter, but may be folded away.
fn quieted(builder: &mut Builder<'_>, value: ValueId, op: ReduceOp) -> ValueId {
    let element = builder.plan.element(value);
    let quiet_nan = builder.plan.constant(element, op.identity(element));
    let is_number = builder.op(FloatPredicate::Ord, &[value, value]);
    builder.op(Op::Select, &[is_number, value, quiet_nan])
}

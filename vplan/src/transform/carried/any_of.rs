//! A value that some iterations set to one invariant. All that matters is whether any did.

use itertools::Itertools;
use vplan_ir::{Op, ReduceOp, Scalar};
use vplan_recipes::Opcode;

use super::Cycle;
use crate::Plan;

pub(super) fn widen(plan: &mut Plan, cycle: &Cycle) -> bool {
    let Some(choices) = cycle.choices(plan).filter(|_| cycle.is_closed(plan)) else { return false };
    let others = choices.iter().flat_map(|choice| choice.options()).filter(|option| !cycle.values.contains(option));
    let Ok(set) = others.dedup().exactly_one().map_err(drop) else { return false };
    if !cycle.stage.is_invariant(plan, set) {
        return false;
    }
    let hit = cycle.is_replaced(plan, &choices);
    let hits = plan.accumulate(cycle.stage, ReduceOp::Or, plan.ty(cycle.phi).with_element(Scalar::BOOL), hit);
    cycle.finish(plan, |builder| {
        let any = builder.across_lanes(Opcode::ReductionResult(ReduceOp::Or), &[hits]);
        builder.op(Op::Select, &[any, set, cycle.start])
    });
    cycle.remove(plan);
    true
}

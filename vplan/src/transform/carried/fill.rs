//! A value that some iterations overwrite, and that the loop reads. Each lane takes it from the last one that wrote.

use vplan_ir::Flags;
use vplan_recipes::Opcode;

use super::Cycle;
use crate::Plan;

pub(super) fn widen(plan: &mut Plan, cycle: &Cycle) -> bool {
    let Some(choices) = cycle.choices(plan).filter(|choices| !choices.is_empty()) else { return false };
    let writes = cycle.is_replaced(plan, &choices);
    let value = cycle.replacement(plan, &choices);
    let ty = plan.ty(cycle.phi);
    cycle.carry_scalar(plan, |builder, state| {
        let after = builder.instruction(Opcode::Fill, Flags::empty(), &[state, value, writes], ty);
        [builder.instruction(Opcode::Splice, Flags::empty(), &[state, after], ty), after]
    });
    true
}

//! A value from the iteration before that does not depend on its own past: a delay. Delays may feed each other.
//!
//! The delayed vector is spliced from the previous round's and this round's, so its users have to move after the
//! recipe that computes this round's.

use vplan_ir::Flags;
use vplan_recipes::{Opcode, Recipe};

use crate::{Plan, RecipeId, Stage};

pub(super) fn widen(plan: &mut Plan, stage: Stage, id: RecipeId) {
    let operands = plan[id].operands();
    let delayed = plan[id].results()[0];
    let ty = plan.ty(delayed);
    let start = operands[0];
    let next = operands[1];
    let previous = plan.fresh(ty);
    plan.replace(id, Recipe::FirstOrderRecurrencePhi { start, next, result: previous });
    let operands = [previous, next].as_slice().into();
    let splice = Recipe::Instruction { opcode: Opcode::Splice, flags: Flags::empty(), operands, result: Some(delayed) };
    plan.insert(plan.after_phis(stage.header), splice, plan.location(id));
}

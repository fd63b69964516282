//! A value from the iteration before that does not depend on its own past: a delay. Delays may feed each other.
//!
//! The delayed vector is spliced from the previous round's and this round's, so its users have to move after the
//! recipe that computes this round's.

use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan_ir::Flags;
use vplan_recipes::{Opcode, Recipe};

use crate::{Place, Plan, RecipeId, Stage};

/// Widens all of `phis`, or gives a recipe that would have to come before itself.
pub(super) fn widen(plan: &mut Plan, stage: Stage, phis: &[RecipeId]) -> Result<(), RecipeId> {
    if phis.is_empty() {
        return Ok(());
    }
    for &id in phis {
        let (operands, delayed) = (plan[id].operands(), plan[id].results()[0]);
        let (ty, start, next) = (plan.ty(delayed), operands[0], operands[1]);
        let previous = plan.fresh(ty);
        plan.replace(id, Recipe::FirstOrderRecurrencePhi { start, next, result: previous });
        let operands = [previous, next].as_slice().into();
        let splice =
            Recipe::Instruction { opcode: Opcode::Splice, flags: Flags::empty(), operands, result: Some(delayed) };
        plan.insert(plan.after_phis(stage.header), splice, plan.location(id));
    }
    let body = plan.recipes(stage.header).filter(|&id| !plan[id].is_phi() && !plan[id].is_terminator()).collect_vec();
    for id in schedule(plan, &body)? {
        plan.move_to(id, Place::End(stage.header));
    }
    Ok(())
}

/// An order in which each recipe follows its operands and the accesses that it conflicts with, moving few.
fn schedule(plan: &Plan, body: &[RecipeId]) -> Result<Vec<RecipeId>, RecipeId> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        Waiting,
        Open,
        Placed,
    }
    let accesses = body.iter().copied().filter(|&id| plan[id].memory().is_some()).collect_vec();
    let needs = |id: RecipeId| {
        let earlier = accesses.iter().copied().take_while(|&other| other != id && plan[id].memory().is_some());
        let definers = plan[id].operands().into_iter().filter_map(|operand| plan.definer(operand));
        earlier.filter(|&other| plan[id].conflicts_with(&plan[other])).chain(definers).collect_vec()
    };
    let mut states: SecondaryMap<RecipeId, State> = body.iter().map(|&id| (id, State::Waiting)).collect();
    let (is_splice, mut order) =
        (|id: RecipeId| matches!(plan[id].as_instruction(), Some((Opcode::Splice, _))), Vec::new());
    // A splice is placed when its first user is.
    let (splices, others): (Vec<RecipeId>, Vec<RecipeId>) = body.iter().rev().partition(|&&id| is_splice(id));
    let mut stack = splices.into_iter().chain(others).map(|id| (id, false)).collect_vec();
    while let Some((id, is_ready)) = stack.pop() {
        match states.get(id) {
            _ if is_ready => {
                states.insert(id, State::Placed);
                order.push(id);
            }
            Some(State::Open) => return Err(id),
            Some(State::Waiting) => {
                states.insert(id, State::Open);
                stack.push((id, true));
                stack.extend(needs(id).into_iter().rev().map(|needed| (needed, false)));
            }
            Some(State::Placed) | None => {}
        }
    }
    Ok(order)
}

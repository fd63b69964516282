//! Small edits of the edges around a scalar loop.

use itertools::Itertools;
use vplan::Plan;
use vplan_ir::{Block, Function};
use vplan_recipes::Recipe;

/// Makes a plan give what it hands on to the phis of `block`.
pub fn hand_to(function: &Function, mut plan: Plan, block: Block) -> Plan {
    for id in plan.recipes_in(None) {
        plan.edit(id, |recipe| {
            if let Recipe::Leave { to: to @ None, phis, .. } = recipe {
                (*to, *phis) = (Some(block), function.phis(block).map(|(phi, _)| phi).collect());
            }
        });
    }
    plan
}

pub fn rename_incoming(function: &mut Function, block: Block, old: Block, new: Block) {
    for phi in function.phis(block).map(|(phi, _)| phi).collect_vec() {
        let edges = function.inst_mut(phi).into_iter().flat_map(|inst| &mut inst.blocks);
        edges.filter(|from| **from == old).for_each(|from| *from = new);
    }
}

pub fn redirect(function: &mut Function, from: Block, old: Block, new: Block) {
    let branch = function.terminator(from).map(|(branch, _)| branch);
    let edges = branch.and_then(|branch| function.inst_mut(branch)).into_iter().flat_map(|inst| &mut inst.blocks);
    edges.filter(|to| **to == old).for_each(|to| *to = new);
}

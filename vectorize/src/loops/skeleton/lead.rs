//! What the copies in front of a loop share: a [prologue](super::prologue), and the copy for [short runs](super::short_runs).

use vplan::Plan;
use vplan_ir::analysis::Expr;
use vplan_ir::target::Target;
use vplan_ir::{Block, Builder, Function, LoopHints, Scalar, Value};
use vplan_recipes::{Recipe, ValueId};

use super::edges::{hand_to, redirect};
use crate::loops::scalar::ScalarLoop;

/// The number of the iteration in which a block leaves, if that is certain.
pub fn certain_last(scalar: &ScalarLoop<'_>, block: Block) -> Option<Expr> {
    // The loop's own evolution may assume what holds only after the first iterations.
    let mut scev = scalar.analyses.scev(scalar.id);
    let count = scev.exit_count(block, false)?;
    let is_certain = count.assumed.is_empty() && count.conditions.iter().all(|it| scev.decide(it) == Some(true));
    is_certain.then_some(count.last)
}

/// A plan that hands on one value.
pub fn plan_for(value: impl FnOnce(&mut Plan) -> ValueId) -> Plan {
    let mut plan = Plan::new("lead");
    let values = [value(&mut plan)][..].into();
    plan.at_end(plan.preheader()).push(Recipe::Leave { to: None, phis: Vec::new(), values });
    plan
}

pub fn add_named(function: &mut Function, name: &str) -> Block {
    let block = function.add_block();
    function.set_block_name(block, name);
    block
}

/// Has the preheader go through such a plan to `entry`, in the place of the header. Gives the plan's value there.
pub fn enter_through(
    function: &mut Function,
    plan: &Plan,
    ty: Scalar,
    [preheader, entry, header]: [Block; 3],
    target: &Target,
) -> Value {
    let value = Builder::new(function, entry).phi(ty, &[]);
    let lowered = vplan_lowering::lower(&hand_to(function, plan.duplicate(), entry), function, target).blocks;
    lowered.iter().chain([&entry]).for_each(|&block| function.move_block(block, Some(header)));
    redirect(function, preheader, header, lowered[0]);
    value
}

/// Gives a copy the hints of its loop. It runs too few iterations to be unrolled.
pub fn keep_rolled(function: &mut Function, backedge: Value, hints: &LoopHints) {
    let own_hints = function.loop_hints_mut(backedge);
    *own_hints = hints.clone();
    own_hints.no_unroll = true;
}

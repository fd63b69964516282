//! Has the entry test the exits of the first iteration, so that the loads behind them are sure to run in it.
//!
//! ```text
//! loop { if i >= w { leave }; p = load &v.data; … }    =>    guard start < w; loop { if i >= w { leave }; p = load &v.data; … }
//! ```
//!
//! A run that passes these guards gets to the load in its first iteration, so the load cannot fault in the entry either,
//! and vector code may read on to the end of its page.

use itertools::Itertools;
use vplan_ir::{Block, InstKind, Value};

use super::body::{Body, Replacements};

/// Guards the exits in front of the next load that a later exit tests. Gives whether it could.
pub fn reach_tested_load(body: &mut Body<'_>) -> bool {
    let tested = body.tested_by_exits();
    let is_tested_load = |&value: &Value| tested.contains(&value) && matches!(body.inst(value).kind, InstKind::Load(_));
    let behind_exit = body.blocks.iter().copied().skip_while(|&block| !body.may_leave_at_first(block)).skip(1);
    let certain = body.certain_blocks();
    let mut candidates = behind_exit.filter(|block| certain.contains(block));
    let home = candidates.find(|&block| body.function.insts(block).iter().any(is_tested_load));
    drop(candidates);
    home.is_some_and(|home| guard_up_to(body, home))
}

/// Guards the exits of the blocks in front of `reached`. Gives `false`, and changes nothing, if the entry cannot test them all.
pub fn guard_up_to(body: &mut Body<'_>, reached: Block) -> bool {
    let earlier = body.blocks.iter().copied().take_while(|&block| block != reached);
    let exiting = earlier.filter(|&block| body.may_leave_at_first(block)).collect_vec();
    let certain = body.certain_blocks();
    let can_test = |&block: &Block| {
        let branch = body.inst(body.terminator(block));
        certain.contains(&block)
            && branch.kind == InstKind::Branch
            && is_known_at_entry(body, branch.operands[0], MAX_DEPTH)
    };
    if body.has_unchecked_guard || exiting.is_empty() || !exiting.iter().all(can_test) {
        return false;
    }
    let mut copies = Replacements::default();
    for block in exiting {
        let branch = body.terminator(block);
        let stays_if = body.inst(branch).blocks[1] == body.side_exit;
        let condition = first_value(body, body.inst(branch).operands[0], &mut copies);
        body.guard(condition, stays_if);
        body.premises.guarded_exits.insert(branch);
    }
    true
}

/// The test of an index is no deeper than this.
const MAX_DEPTH: u32 = 10;

/// Whether the entry can compute what a value is in the first iteration, without a premise.
fn is_known_at_entry(body: &Body<'_>, value: Value, depth: u32) -> bool {
    if let Some(invariant) = start_or_invariant(body, value) {
        return !body.unchecked.contains(&invariant);
    }
    let inst = body.inst(value);
    let is_pure = matches!(inst.kind, InstKind::Op(_) | InstKind::Gep(_)) && inst.effects().is_empty();
    is_pure && depth > 0 && inst.operands.iter().all(|&operand| is_known_at_entry(body, operand, depth - 1))
}

fn first_value(body: &mut Body<'_>, value: Value, copies: &mut Replacements) -> Value {
    if let Some(known) = start_or_invariant(body, value).or_else(|| copies.get(&value).copied()) {
        return known;
    }
    let mut inst = body.inst(value).clone();
    inst.operands.iter_mut().for_each(|operand| *operand = first_value(body, *operand, copies));
    let ty = body.function.ty(value);
    let copy = body.at_entry().push(inst, ty);
    copies.insert(value, copy);
    copy
}

fn start_or_invariant(body: &Body<'_>, value: Value) -> Option<Value> {
    if body.is_invariant(value) {
        return Some(value);
    }
    let is_carried = body.function.block_of(value) == Some(body.header()) && body.inst(value).kind == InstKind::Phi;
    is_carried.then(|| body.start_and_next(value)[0])
}

//! Moves what is the same in every iteration to the entry. An exit on such a condition becomes a guard.
//!
//! ```text
//! loop { if verbose { leave }; x = a[i] * (k + 1) }    =>    guard !verbose; m = k + 1; loop { x = a[i] * m }
//! ```

use vplan_ir::{Flags, Inst, InstKind, IntPredicate, Op, Scalar, Value};

use super::body::{Body, Replacements};

/// Gives whether anything has changed.
pub fn hoist(body: &mut Body<'_>) -> bool {
    hoist_values(body) | hoist_exits(body) | settle_phis(body) | settle_null_tests(body)
}

fn hoist_values(body: &mut Body<'_>) -> bool {
    let mut hoisted = Replacements::default();
    for value in body.values() {
        let mut inst = body.inst(value).clone();
        inst.operands.iter_mut().for_each(|it| *it = hoisted.get(it).copied().unwrap_or(*it));
        let is_pure =
            matches!(inst.kind, InstKind::Op(_) | InstKind::Host(_) | InstKind::Gep(_)) && inst.effects().is_empty();
        if is_pure && inst.operands.iter().all(|&operand| body.is_invariant(operand)) {
            let ty = body.function.ty(value);
            let is_unchecked = inst.operands.iter().any(|operand| body.unchecked.contains(operand));
            let copy = body.at_entry().push(inst, ty);
            body.unchecked.extend(is_unchecked.then_some(copy));
            hoisted.insert(value, copy);
        }
    }
    body.replace(&hoisted);
    !hoisted.is_empty()
}

fn hoist_exits(body: &mut Body<'_>) -> bool {
    let mut has_changed = false;
    for block in body.certain_blocks() {
        let branch = body.terminator(block);
        let inst = body.inst(branch).clone();
        let is_side_exit = inst.kind == InstKind::Branch && body.may_leave(block) && block != body.latch();
        if !is_side_exit || !body.is_invariant(inst.operands[0]) {
            continue;
        }
        let stays_if = inst.blocks[1] == body.side_exit;
        body.has_unchecked_guard |= body.unchecked.contains(&inst.operands[0]);
        body.guard(inst.operands[0], stays_if);
        *body.inst_mut(branch) = Inst::new(InstKind::Jump, &[]).with_blocks(&[inst.blocks[usize::from(!stays_if)]]);
        has_changed = true;
    }
    has_changed
}

/// A phi that takes an invariant on the way back is invariant itself, if it starts with the same.
///
/// Compilers make such a phi of a load that they could not move: it starts with a load from before the loop, and takes
/// another of the same place from the end of each iteration.
fn settle_phis(body: &mut Body<'_>) -> bool {
    let mut settled = Replacements::default();
    for phi in body.phis(body.header()) {
        let [start, next] = body.start_and_next(phi);
        let element = body.function.ty(phi).element();
        let is_reloaded = body.inst_of_entry(next).is_some_and(|inst| matches!(inst.kind, InstKind::Load(_)));
        if is_reloaded && (element.is_int() || element == Scalar::Ptr) {
            let are_equal = body.at_entry().op(Op::ICmp(IntPredicate::Eq), &[start, next]);
            body.guard(are_equal, true);
            settled.insert(phi, start);
        }
    }
    body.replace(&settled);
    !settled.is_empty()
}

/// A pointer that is reached from an invariant one without wrapping is not null, unless that one is. Rust tests for `None` that way.
fn settle_null_tests(body: &mut Body<'_>) -> bool {
    let mut settled = Replacements::default();
    for test in body.values() {
        let inst = body.inst(test);
        let (Some(Op::ICmp(predicate @ (IntPredicate::Eq | IntPredicate::Ne))), &[pointer, null]) =
            (inst.op(), inst.operands.as_slice())
        else {
            continue;
        };
        let is_step = |step: &&Inst| matches!(step.kind, InstKind::Gep(_)) && step.flags.contains(Flags::NUW);
        let base = body.function.inst(pointer).filter(is_step).map(|step| step.operands[0]);
        if let Some(base) = base.filter(|&base| body.is_invariant(base) && body.function.constant_bits(null) == Some(0))
        {
            let mut ir = body.at_entry();
            let is_null = ir.op(IntPredicate::Eq, &[base, null]);
            settled.insert(test, ir.int(Scalar::BOOL, (predicate == IntPredicate::Ne).into()));
            body.guard(is_null, false);
        }
    }
    body.replace(&settled);
    !settled.is_empty()
}

impl Body<'_> {
    fn inst_of_entry(&self, value: Value) -> Option<&Inst> {
        let is_in_entry = self.function.block_of(value).is_some_and(|block| self.entry.contains(&block));
        self.function.inst(value).filter(|_| is_in_entry)
    }
}

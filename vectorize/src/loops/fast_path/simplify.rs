//! Folds what the guesses have made constant, and removes what they have made dead.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::interpret::{Lane, evaluate};
use vplan_ir::{BinaryOp, Block, Effects, Function, Inst, InstKind, Op, Scalar, Value};

use super::body::{Body, Replacements};

/// No iteration can get to the latch.
#[derive(Debug)]
pub struct NeverCompletes;

pub fn simplify(body: &mut Body<'_>) -> Result<(), NeverCompletes> {
    loop {
        remove_dead_blocks(body)?;
        let has_changed = fold_values(body) | fold_branches(body) | thread_exits(body);
        if !has_changed {
            break;
        }
    }
    merge_blocks(body);
    remove_dead_values(body);
    Ok(())
}

/// A value at hand that an operation always gives.
pub fn folded(function: &mut Function, inst: &Inst, element: Scalar) -> Option<Value> {
    let op = inst.op()?;
    let constants = inst.operands.iter().map(|&operand| function.constant_bits(operand)).collect_vec();
    if op == Op::Select {
        return constants[0].map(|holds| inst.operands[if holds != 0 { 1 } else { 2 }]);
    }
    // The payload of a NaN is not for this machine to choose, and the only constant pointer is null.
    let is_integer = |value: &Value| function.ty(*value).element().is_int();
    if element.is_int() && inst.operands.iter().all(is_integer) && constants.iter().all(Option::is_some) {
        let from = function.ty(inst.operands[inst.operands.len() - 1]).element();
        let bits = evaluate(op, inst.flags, from, element, &constants).ok().flatten()?;
        return Some(function.splat_bits(element, bits));
    }
    let is_neutral = |constant: Lane| match op {
        Op::Binary(BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor) => constant == Some(0),
        Op::Binary(BinaryOp::Mul) => constant == Some(1),
        Op::Binary(BinaryOp::And) => element == Scalar::BOOL && constant == Some(1),
        _ => false,
    };
    constants.iter().position(|&constant| is_neutral(constant)).map(|side| inst.operands[1 - side])
}

fn fold_values(body: &mut Body<'_>) -> bool {
    let mut replacements = Replacements::default();
    for value in body.values() {
        let mut inst = body.inst(value).clone();
        inst.operands.iter_mut().for_each(|it| *it = replacements.get(it).copied().unwrap_or(*it));
        let ty = body.function.ty(value);
        let same = match inst.kind {
            InstKind::Phi => inst.operands.iter().copied().filter(|&it| it != value).all_equal_value().ok(),
            _ if ty.is_vector() => None,
            _ => folded(body.function, &inst, ty.element()),
        };
        replacements.extend(same.map(|same| (value, same)));
    }
    body.replace(&replacements);
    !replacements.is_empty()
}

fn fold_branches(body: &mut Body<'_>) -> bool {
    let mut has_changed = false;
    // The latch keeps its exit, which is the only way into `finished`.
    for block in body.blocks.clone().into_iter().dropping_back(1) {
        let branch = body.terminator(block);
        let inst = body.inst(branch);
        let Some(&tested) = inst.operands.first() else { continue };
        let only = match body.function.constant_bits(tested) {
            Some(bits) => Some(taken_for(body.function, inst, bits)),
            None => inst.blocks.iter().copied().all_equal_value().ok(),
        };
        if let Some(only) = only {
            *body.inst_mut(branch) = Inst::new(InstKind::Jump, &[]).with_blocks(&[only]);
            has_changed = true;
        }
    }
    has_changed
}

/// Where a branch or a switch goes if it tests these bits.
fn taken_for(function: &Function, branch: &Inst, bits: u64) -> Block {
    if branch.kind == InstKind::Branch {
        return branch.blocks[usize::from(bits == 0)];
    }
    let case = branch.operands[1..].iter().position(|&case| function.constant_bits(case) == Some(bits));
    branch.blocks[case.map_or(0, |case| case + 1)]
}

/// Leaves at once on an edge that gives a phi a constant for which its block leaves. Iterators end that way, by `None`.
fn thread_exits(body: &mut Body<'_>) -> bool {
    let doomed = |&block: &Block| {
        let sources = body.predecessors(block).into_iter();
        sources.filter(|&from| leaves_after(body, from, block) == Some(true)).map(|from| (from, block)).collect_vec()
    };
    let edges = body.blocks[1..].iter().flat_map(doomed).collect_vec();
    edges.iter().for_each(|&(from, to)| cut_edge(body, from, to));
    !edges.is_empty()
}

/// Whether `block` leaves the loop if it is entered from `from`; `None` if its phis do not decide that.
fn leaves_after(body: &Body<'_>, from: Block, block: Block) -> Option<bool> {
    let function = &*body.function;
    let branch = body.inst(body.terminator(block));
    let constant = |value: Value| {
        let phi = function.inst(value).filter(|it| it.kind == InstKind::Phi && function.block_of(value) == Some(block));
        function.constant_bits(phi.map_or(Some(value), |phi| phi.incoming(from))?)
    };
    let tested = *branch.operands.first()?;
    let bits = constant(tested).or_else(|| {
        let test = function.inst(tested)?;
        let op = test.op().filter(|op| matches!(op, Op::ICmp(_)))?;
        let sides = [Some(constant(test.operands[0])?), Some(constant(test.operands[1])?)];
        evaluate(op, test.flags, function.ty(test.operands[0]).element(), Scalar::BOOL, &sides).ok()?
    })?;
    Some(taken_for(function, branch, bits) == body.side_exit)
}

fn cut_edge(body: &mut Body<'_>, from: Block, to: Block) {
    let side_exit = body.side_exit;
    let branch = body.inst_mut(body.terminator(from));
    branch.blocks.iter_mut().filter(|it| **it == to).for_each(|it| *it = side_exit);
}

/// Removes the blocks that cannot get to the latch or cannot be reached, and gives each phi the edges that are left.
fn remove_dead_blocks(body: &mut Body<'_>) -> Result<(), NeverCompletes> {
    for block in body.blocks.clone().into_iter().rev().skip(1) {
        if body.function.successors(block).iter().all(|&to| to == body.side_exit) {
            if block == body.header() {
                return Err(NeverCompletes);
            }
            body.predecessors(block).into_iter().for_each(|from| cut_edge(body, from, block));
        }
    }
    for block in body.blocks.clone().into_iter().skip(1) {
        let sources = body.predecessors(block);
        if sources.is_empty() {
            if block == body.latch() {
                return Err(NeverCompletes);
            }
            body.blocks.retain(|&other| other != block);
            body.function.remove_block(block);
            continue;
        }
        for phi in body.phis(block) {
            let inst = body.inst_mut(phi);
            inst.operands = sources.iter().filter_map(|&from| inst.incoming(from)).collect();
            inst.blocks = sources.iter().copied().collect();
        }
    }
    Ok(())
}

fn merge_blocks(body: &mut Body<'_>) {
    for block in body.blocks.clone().into_iter().skip(1) {
        let [from] = body.predecessors(block)[..] else { continue };
        if body.function.successors(from).len() > 1 {
            continue;
        }
        let jump = body.terminator(from);
        body.function.retain_insts(from, |value| value != jump);
        body.function.move_tail(block, body.function.insts(block)[0], from);
        // The joined block takes the later place, so that the latch stays last. The header's is always the first.
        let is_header = from == body.header();
        body.blocks.retain(|&other| other != if is_header { block } else { from });
        body.blocks.iter_mut().filter(|other| **other == block).for_each(|other| *other = from);
        body.function.remove_block(block);
    }
}

fn remove_dead_values(body: &mut Body<'_>) {
    let effects = Effects::WRITES | Effects::MAY_LEAVE;
    let is_needed = |inst: &Inst| {
        inst.is_terminator() || inst.effects().intersects(effects) || matches!(inst.kind, InstKind::DeclareScopes(_))
    };
    let mut pending = body.values();
    pending.retain(|&value| is_needed(body.inst(value)));
    pending.extend(&body.state);
    pending.extend(body.phis(body.finished).into_iter().flat_map(|phi| body.inst(phi).operands.clone()));
    let mut live: FxHashSet<Value> = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if !body.is_invariant(value) && live.insert(value) {
            pending.extend(&body.inst(value).operands);
        }
    }
    for &block in &body.blocks {
        body.function.retain_insts(block, |value| live.contains(&value));
    }
}

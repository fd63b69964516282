//! The exits that leave a whole nest from an inner loop, as Rust's bounds checks do. One check before the nest shows that
//! none is taken.
//!
//! ```text
//! for i in 0..n { for j in 0..m { if i * m + j >= len { panic } } }    =>    check (n - 1) * m + (m - 1) < len
//! ```

use vplan_ir::analysis::{Affine, Condition, Expr, LoopId};
use vplan_ir::{BinaryOp, Block, InstKind, IntPredicate, Op, Scalar, Value};

use super::analyses::Analyses;
use super::assumptions::{Assumptions, Check};
use super::scalar_loop::ScalarLoop;
use super::travel::Travel;

/// How many comparisons deep a condition is taken apart.
const MAX_DEPTH: u32 = 3;

/// What must hold for no iteration of a stage to take any of them; `None` if no check can tell.
pub fn never_taken(scalar: &ScalarLoop<'_>) -> Option<Assumptions> {
    let Analyses { function, loops, .. } = scalar.analyses;
    let mut conditions: Vec<Condition> = Vec::new();
    for &block in &scalar.exits.inner {
        let (_, branch) = function.terminator(block).filter(|(_, inst)| inst.kind == InstKind::Branch)?;
        // A test that only some iterations make may well fail for the others, and then every run would fail the check.
        if !is_always_tested(scalar, block) {
            return None;
        }
        conditions.extend(always(scalar, branch.operands[0], loops.contains(scalar.id, branch.blocks[0]), MAX_DEPTH)?);
    }
    Assumptions::checking(&scalar.scev, Check::InBounds, conditions).ok()
}

/// Whether all iterations of the loops around a block get there, or else none of a run does.
fn is_always_tested(scalar: &ScalarLoop<'_>, block: Block) -> bool {
    let Analyses { function, cfg, loops, .. } = scalar.analyses;
    let Some(own) = loops.of_block(block) else { return false };
    let is_invariant = |&value: &Value| scalar.scev.is_invariant(&scalar.scev.of(value));
    let is_fixed = |guard: Block| {
        let condition = function.terminator(guard).and_then(|(_, branch)| branch.operands.first());
        let test = condition.and_then(|&it| function.inst(it)).filter(|it| matches!(it.op(), Some(Op::ICmp(_))));
        condition.is_some_and(is_invariant) || test.is_some_and(|test| test.operands.iter().all(is_invariant))
    };
    let is_certain = |block: Block| loops[own].latches.iter().all(|&latch| cfg.dominates(block, latch));
    let ways_in = std::iter::successors(Some(block), |&block| match *cfg.predecessors(block) {
        [only] if function.successors(only).len() == 1 || is_fixed(only) => Some(only),
        _ => None,
    });
    ways_in.into_iter().any(is_certain)
        && (own == scalar.id || loops[own].preheader.is_some_and(|preheader| is_always_tested(scalar, preheader)))
}

/// What must hold for a condition to have this outcome in every iteration.
fn always(scalar: &ScalarLoop<'_>, condition: Value, outcome: bool, depth: u32) -> Option<Vec<Condition>> {
    let function = scalar.analyses.function;
    let inst = function.inst(condition).filter(|_| depth > 0)?;
    let is = |value: Value, truth: bool| function.constant_bits(value) == Some(truth.into());
    let parts = match (inst.op()?, inst.operands.as_slice(), outcome) {
        (Op::ICmp(predicate), &[left, right], _) if function.ty(left) == Scalar::I64.into() => {
            let predicate = if outcome { predicate } else { predicate.inverse() };
            let [left, right] = [left, right].map(|side| scalar.scev.of(side));
            return match scalar.scev.is_invariant(&right) {
                true => compares(scalar, &left, predicate, right),
                false => compares(scalar, &right, predicate.swapped(), left),
            };
        }
        (Op::Binary(BinaryOp::And), &[first, second], true) | (Op::Binary(BinaryOp::Or), &[first, second], false) => {
            [first, second]
        }
        (Op::Select, &[first, second, never], true) if is(never, false) => [first, second],
        (Op::Select, &[first, ever, second], false) if is(ever, true) => [first, second],
        _ => return None,
    };
    let [first, second] = parts.map(|part| always(scalar, part, outcome, depth - 1));
    Some([first?, second?].concat())
}

/// What must hold for an index to compare like this with an invariant in every iteration. Both ends of its range then do,
/// and it does not wrap between them.
fn compares(scalar: &ScalarLoop<'_>, index: &Expr, predicate: IntPredicate, bound: Expr) -> Option<Vec<Condition>> {
    use IntPredicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    let (rows, outer) = scalar.split_inner(index);
    let Affine { start, step } = scalar.scev.exact_affine(&outer)?;
    let is_fixed = |expr: &Expr| scalar.scev.is_invariant(expr);
    if !is_fixed(&bound) {
        return None;
    }
    let last_of = |id: LoopId| {
        let inner = scalar.inner.iter().find(|inner| inner.id == id)?;
        inner.last.as_ref().filter(|_| inner.exact_last.as_ref().is_some_and(is_fixed))
    };
    // With no normal exit, the scalar loop runs the last iteration.
    let last = scalar.last.plus(if scalar.exits.normal.is_some() { 0 } else { -1 });
    let mut travels = vec![Travel { step: &step, last: &last }];
    for (id, step) in &rows {
        travels.push(Travel { step, last: last_of(*id)? });
    }
    let (lowest, length) = travels.iter().fold((start.frozen(), Expr::int(64, 0)), |range, travel| travel.widen(range));
    let highest = &lowest + &length;
    let (in_order, end, predicate) = match predicate {
        // Compilers test a counter for equality with the bound that it would come to from below.
        Ne => (Ule, &highest, Ult),
        Ult | Ule => (Ule, &highest, predicate),
        Slt | Sle => (Sle, &highest, predicate),
        Ugt | Uge => (Ule, &lowest, predicate),
        Sgt | Sge => (Sle, &lowest, predicate),
        Eq => return None,
    };
    let ends = [Condition::new(end.clone(), predicate, bound.frozen()), Condition::new(lowest, in_order, highest)];
    Some(travels.into_iter().flat_map(Travel::is_measurable).chain(ends).collect())
}

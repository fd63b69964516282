//! Numbers that keep a function from calling its host: fuel that is far from used up, and an epoch far from its deadline.

use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::{BinaryOp, Block, Function, InstKind, IntPredicate, Op, OpaqueKind, Scalar, Value};

/// How many blocks may lie between a test and its call.
const MAX_DETOUR: u32 = 2;

/// For each load of 64 bits that is compared on the way to a call, a value that stays clear of that call.
pub fn quiet_values(function: &Function) -> FxHashMap<Value, u64> {
    let mut values: FxHashMap<Value, u64> = FxHashMap::default();
    for (_, branch) in function.blocks().filter_map(|block| function.terminator(block)) {
        let (InstKind::Branch, &[condition], &[yes, _]) = (&branch.kind, &branch.operands[..], &branch.blocks[..])
        else {
            continue;
        };
        let Some(test) = function.inst(condition).filter(|_| calls_soon(function, yes, MAX_DETOUR)) else { continue };
        let [least, greatest] = match test.op() {
            Some(Op::ICmp(IntPredicate::Uge | IntPredicate::Ugt)) => [0, u64::MAX / 2],
            Some(Op::ICmp(IntPredicate::Sge | IntPredicate::Sgt)) => [i64::MIN / 2, i64::MAX / 2].map(|it| it as u64),
            _ => continue,
        };
        for (&side, value) in test.operands.iter().zip([least, greatest]) {
            values.extend(loads_behind(function, side).into_iter().map(|load| (load, value)));
        }
    }
    values
}

fn calls_soon(function: &Function, block: Block, blocks: u32) -> bool {
    let is_call = |kind: &InstKind| matches!(kind, InstKind::Opaque(it) if matches!(it.kind, OpaqueKind::Call(_)));
    let next = function.successors(block).first().filter(|_| blocks > 1);
    function.body(block).any(|(_, inst)| is_call(&inst.kind))
        || next.is_some_and(|&it| calls_soon(function, it, blocks - 1))
}

/// Those that a number is counted on from.
fn loads_behind(function: &Function, number: Value) -> Vec<Value> {
    let mut pending = vec![number];
    let mut seen: FxHashSet<Value> = FxHashSet::default();
    let mut loads: Vec<Value> = Vec::new();
    while let Some(value) = pending.pop() {
        let is_new = function.ty(value) == Scalar::I64.into() && seen.insert(value);
        match function.inst(value).filter(|_| is_new).map(|inst| (&inst.kind, &inst.operands[..])) {
            Some((InstKind::Load(_), _)) => loads.push(value),
            Some((InstKind::Phi, operands)) => pending.extend(operands),
            Some((InstKind::Op(Op::Binary(BinaryOp::Add)), &[count, step]))
                if function.constant_bits(step).is_some() =>
            {
                pending.push(count)
            }
            _ => {}
        }
    }
    loads
}

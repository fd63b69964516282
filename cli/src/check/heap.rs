//! Recognizes a heap as WebAssembly has it: a base that is loaded from memory, and 32-bit offsets in place of pointers.

use rustc_hash::FxHashSet;
use vplan_ir::{BinaryOp, CastOp, Function, InstKind, IntPredicate, Op, Scalar, Value};

/// The parts of an address in a heap.
pub struct HeapAddress {
    /// The load that gives the start of the heap.
    pub base: Value,
    /// The offset, once it is extended to 64 bits.
    pub extended: Value,
    /// The arguments that the offset counts from.
    pub pointers: Vec<Value>,
}

impl HeapAddress {
    pub fn of(function: &Function, address: Value) -> Option<Self> {
        let inst = function.inst(address).filter(|inst| matches!(inst.kind, InstKind::Gep(_)))?;
        let &[null, sum] = inst.operands.as_slice() else { return None };
        function.constant_bits(null)?;
        let sum = function.inst(without_constants(function, sum))?;
        if sum.op() != Some(BinaryOp::Add.into()) {
            return None;
        }
        [[0, 1], [1, 0]].into_iter().find_map(|sides| {
            let [base, extended] = sides.map(|side| sum.operands[side]);
            let extension = function.inst(extended).filter(|inst| inst.op() == Some(CastOp::ZExt.into()))?;
            let offset = extension.operands[0];
            let fits = is_load(function, base) && function.ty(offset) == Scalar::I32.into();
            fits.then(|| Self { base, extended, pointers: added_arguments(function, offset) })
        })
    }
}

/// The loads that are compared with extended offsets, and so hold the size of a heap.
pub fn sizes(function: &Function, extended: &FxHashSet<Value>) -> FxHashSet<Value> {
    let mut sizes = FxHashSet::default();
    for (_, sides) in comparisons(function) {
        let [left, right] = sides.map(|side| without_constants(function, side));
        for (offset, size) in [(left, right), (right, left)] {
            if extended.contains(&offset) && is_load(function, size) {
                sizes.insert(size);
            }
        }
    }
    sizes
}

/// The values that are compared as no pointer is: with a constant, and not just for being zero.
pub fn counts(function: &Function) -> FxHashSet<Value> {
    let is_count = |(predicate, [left, right]): (IntPredicate, [Value; 2])| {
        let constant = function.constant_bits(right)?;
        (constant != 0 || predicate.is_signed()).then_some(left)
    };
    comparisons(function).filter_map(is_count).collect()
}

fn comparisons(function: &Function) -> impl Iterator<Item = (IntPredicate, [Value; 2])> {
    let insts = function.blocks().flat_map(|block| function.body(block));
    insts.filter_map(|(_, inst)| match inst.op()? {
        Op::ICmp(predicate) => Some((predicate, [inst.operands[0], inst.operands[1]])),
        _ => None,
    })
}

fn is_load(function: &Function, value: Value) -> bool {
    function.inst(value).is_some_and(|inst| matches!(inst.kind, InstKind::Load(_)))
}

/// What is left when constants are no longer added to a value, or subtracted from it.
fn without_constants(function: &Function, mut value: Value) -> Value {
    while let Some(inst) = function.inst(value)
        && matches!(inst.op(), Some(Op::Binary(BinaryOp::Add | BinaryOp::Sub)))
        && function.constant_bits(inst.operands[1]).is_some()
    {
        value = inst.operands[0];
    }
    value
}

/// The arguments that go into an offset as they are. An index is scaled first, unless it is one of bytes.
fn added_arguments(function: &Function, offset: Value) -> Vec<Value> {
    let mut pending = vec![offset];
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if seen.insert(value)
            && let Some(inst) = function.inst(value)
        {
            pending.extend(match inst.kind {
                InstKind::Phi | InstKind::Op(Op::Binary(BinaryOp::Add)) => &inst.operands[..],
                InstKind::Op(Op::Binary(BinaryOp::Sub)) => &inst.operands[..1],
                InstKind::Op(Op::Select) => &inst.operands[1..],
                _ => &[],
            });
        }
    }
    function.arguments().iter().copied().filter(|argument| seen.contains(argument)).collect()
}

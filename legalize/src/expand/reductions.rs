//! Spells out reductions as shuffles and plain operations.
//!
//! ```text
//! reduce.add <a, b, c, d, e>               =>    ((a + c) + (b + d)) + e
//! reduce.fadd s, <a, b, c>, in order       =>    ((s + a) + b) + c
//! ```

use vplan_ir::{Block, Builder, Flags, Function, Inst, InstKind, ReduceOp, Scalar, Value};

use crate::rewrite::Editor;

/// Expands the reductions in `blocks` that `wants` takes, given the operation and the element. Tells if there was one.
pub fn expand_reductions(function: &mut Function, blocks: &[Block], wants: impl Fn(ReduceOp, Scalar) -> bool) -> bool {
    expand_wanted(&mut Editor::in_blocks(function, blocks.to_vec(), &|_| false), wants)
}

pub(crate) fn expand_wanted(editor: &mut Editor<'_>, wants: impl Fn(ReduceOp, Scalar) -> bool) -> bool {
    let reduction = |inst: &Inst| if let InstKind::Reduce(op) = inst.kind { Some(op) } else { None };
    editor.rewrite(
        |function, value, inst| {
            reduction(inst).is_some_and(|op| wants(op, function.ty(value).element()) && !function.is_scalable(value))
        },
        |ir, inst, _| Some(expand(ir, reduction(inst)?, inst)),
    )
}

pub(super) fn expand(ir: &mut Builder<'_>, op: ReduceOp, reduction: &Inst) -> Value {
    let flags = reduction.flags & Flags::FAST;
    let combine = |ir: &mut Builder<'_>, left: Value, right: Value| ir.op_with(op.op(), flags, &[left, right]);
    let start = op.rounds().then_some(reduction.operands[0]);
    let mut vector = reduction.operands[usize::from(op.rounds())];
    let mut odd_ones = Vec::new();
    while let lanes @ 4.. = ir.ty(vector).lanes()
        && (!op.rounds() || flags.contains(Flags::REASSOC))
    {
        let half = lanes / 2;
        odd_ones.extend((2 * half..lanes).map(|lane| ir.extract(vector, lane)));
        let low = ir.permute(vector, 0..half);
        let high = ir.permute(vector, half..2 * half);
        vector = combine(ir, low, high);
    }
    let mut scalars: Vec<Value> = (0..ir.ty(vector).lanes()).map(|lane| ir.extract(vector, lane)).collect();
    scalars.extend(odd_ones);
    // Where the order is free, the start comes last: it is often carried round a loop.
    let position = if flags.contains(Flags::REASSOC) { scalars.len() } else { 0 };
    scalars.splice(position..position, start);
    scalars.into_iter().reduce(|total, next| combine(ir, total, next)).expect("a vector has a lane")
}

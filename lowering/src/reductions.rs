//! Spells out reductions as shuffles and plain operations.
//!
//! ```text
//! reduce.add <a, b, c, d, e>               =>    ((a + c) + (b + d)) + e
//! reduce.fadd s, <a, b, c>, in order       =>    ((s + a) + b) + c
//! ```

use vplan_ir::{Block, Builder, Flags, Function, Inst, InstKind, ReduceOp, Scalar, Value};

/// Expands the reductions in `blocks` that `wants` takes, given the operation and the element. Tells if there was one.
pub fn expand_reductions(function: &mut Function, blocks: &[Block], wants: impl Fn(ReduceOp, Scalar) -> bool) -> bool {
    let mut changed = false;
    for &block in blocks {
        if !function.body(block).any(|(_, inst)| matches!(inst.kind, InstKind::Reduce(_))) {
            continue;
        }
        let (old, mut new) = (function.insts(block).to_vec(), Vec::new());
        for &value in &old {
            if let Some(inst) = function.inst(value)
                && let InstKind::Reduce(op) = inst.kind
                && wants(op, function.ty(value).element())
            {
                // The builder adds before the terminator.
                let (inst, start) = (inst.clone(), function.insts(block).len() - 1);
                let result = expand(&mut Builder::new(function, block).located(inst.location), op, &inst);
                new.extend_from_slice(&function.insts(block)[start..function.insts(block).len() - 2]);
                // The last step takes the reduction's place, so its users need not be found.
                function.redefine(value, function.def(result).clone(), function.ty(result));
                changed = true;
            }
            new.push(value);
        }
        function.replace_insts(block, new);
    }
    changed
}

/// The result is the last instruction that this makes.
fn expand(ir: &mut Builder<'_>, op: ReduceOp, reduction: &Inst) -> Value {
    let flags = reduction.flags & Flags::FAST;
    let combine = |ir: &mut Builder<'_>, left: Value, right: Value| ir.op_with(op.op(), flags, &[left, right]);
    let (start, mut vector) =
        (op.rounds().then_some(reduction.operands[0]), reduction.operands[usize::from(op.rounds())]);
    let mut odd_ones = Vec::new();
    while let lanes @ 4.. = ir.ty(vector).lanes()
        && (!op.rounds() || flags.contains(Flags::REASSOC))
    {
        let half = lanes / 2;
        odd_ones.extend((2 * half..lanes).map(|lane| ir.extract(vector, lane)));
        let (low, high) = (ir.permute(vector, 0..half), ir.permute(vector, half..2 * half));
        vector = combine(ir, low, high);
    }
    let mut scalars: Vec<Value> = (0..ir.ty(vector).lanes()).map(|lane| ir.extract(vector, lane)).collect();
    scalars.extend(odd_ones);
    // Where the order is free, the start comes last: it is often carried round a loop.
    let position = if flags.contains(Flags::REASSOC) { scalars.len() } else { 0 };
    scalars.splice(position..position, start);
    scalars.into_iter().reduce(|total, next| combine(ir, total, next)).expect("a vector has a lane")
}

//! Faults that the tests plant, to see that they are contained or found. A release build has none of this.

use vplan_ir::{BinaryOp, Function, InstKind, Op};

/// Spoils a vectorized function if `VPLAN_PLANTED_FAULT` is `KIND:SYMBOL`, with that function's symbol.
pub fn plant(function: &mut Function) {
    let request = std::env::var("VPLAN_PLANTED_FAULT").unwrap_or_default();
    let Some((kind, _)) = request.split_once(':').filter(|(_, symbol)| *symbol == function.name) else { return };
    assert!(kind != "panic", "a planted fault");
    let values: Vec<_> = function.blocks().flat_map(|block| function.insts(block)).copied().collect();
    for value in values {
        let Some(mut inst) = function.inst(value).cloned() else { continue };
        let is_vector_sum = function.ty(value).is_vector() && inst.op() == Some(BinaryOp::Add.into());
        let mut drop_mask = |mask| function.splat_bits(function.ty(mask), 1);
        match (kind, &inst.kind) {
            ("invalid", _) if is_vector_sum => inst.operands[0] = value,
            ("wrong", _) if is_vector_sum => inst.kind = InstKind::Op(Op::Binary(BinaryOp::Sub)),
            ("unmasked", InstKind::MaskedLoad(_)) => inst.operands[1] = drop_mask(inst.operands[1]),
            ("unmasked", InstKind::MaskedStore(_)) => inst.operands[2] = drop_mask(inst.operands[2]),
            _ => continue,
        }
        function.inst_mut(value).into_iter().for_each(|old| *old = inst.clone());
    }
}

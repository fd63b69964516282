//! Faults that the tests plant, to see that they are contained or found. A release build has none of this.

use vplan_ir::{BinaryOp, Function, InstKind, Op};

/// Spoils a vectorized function if `VPLAN_PLANTED_FAULT` is `KIND:SYMBOL`, with that function's symbol.
pub fn plant(function: &mut Function) {
    let request = std::env::var("VPLAN_PLANTED_FAULT").unwrap_or_default();
    let Some((kind, _)) = request.split_once(':').filter(|(_, symbol)| *symbol == function.name) else { return };
    let is_vector_sum = |&value: &_| {
        function.ty(value).is_vector() && function.inst(value).and_then(|inst| inst.op()) == Some(BinaryOp::Add.into())
    };
    let sums: Vec<_> =
        function.blocks().flat_map(|block| function.insts(block)).copied().filter(is_vector_sum).collect();
    for sum in sums {
        match (kind, function.inst_mut(sum)) {
            ("invalid", Some(inst)) => inst.operands[0] = sum,
            ("wrong", Some(inst)) => inst.kind = InstKind::Op(Op::Binary(BinaryOp::Sub)),
            _ => panic!("a planted fault"),
        }
    }
}

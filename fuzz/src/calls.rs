//! The one function that generated code calls. It gives its first argument minus its second.

use std::sync::Arc;

use vplan_ir::interpret::{Lane, Trap, evaluate};
use vplan_ir::{BinaryOp, Effects, Flags, Function, HostId, InstKind, Op, Opaque, Scalar, VectorVariant};

/// A call to it, which has a vector variant for each of `lanes`.
pub(crate) fn call(lanes: &[u32]) -> Arc<Opaque> {
    let mut call = Opaque::new(HostId(0), "call minus", Effects::empty());
    call.variants = lanes.iter().map(|&lanes| VectorVariant::new(&format!("minus{lanes}"), lanes)).collect();
    call.into()
}

fn meaning(ty: Scalar) -> Op {
    if ty.is_float() { BinaryOp::FSub } else { BinaryOp::Sub }.into()
}

/// Runs it for the plan interpreter.
pub(crate) fn host(_: &Opaque, operands: &[Lane], ty: Scalar) -> Result<Lane, Trap> {
    evaluate(meaning(ty), Flags::empty(), ty, ty, operands)
}

/// A function with what each call does in its place, so that it can be run. A call to a variant with other lanes
/// than its own stays, and so cannot be run.
pub(crate) fn inlined(function: &Function) -> Function {
    let mut copy = function.clone();
    for (value, inst) in function.blocks().flat_map(|block| function.body(block)) {
        let ty = function.ty(value);
        let is_call = match &inst.kind {
            InstKind::Opaque(_) => !ty.is_vector(),
            InstKind::CallVariant(name) => **name == format!("minus{}", ty.lanes()),
            _ => false,
        };
        if let Some(inst) = copy.inst_mut(value).filter(|_| is_call) {
            inst.kind = InstKind::Op(meaning(ty.element()));
        }
    }
    copy
}

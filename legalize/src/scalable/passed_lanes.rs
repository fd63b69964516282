//! LLVM 22 turns a select on the mask of a load into lanes that the load passes through. Where SVE holds each element in a wider
//! lane, it then extends the elements that it loads, and leaves out those that are passed: `INT_MIN` becomes 2³¹.
//!
//! A freeze keeps the select apart from the load.

use rustc_hash::FxHashSet;
use vplan_ir::{CastOp, Function, Inst, InstKind, Op, Type, Value};

use crate::rewrite::Editor;

/// What a register holds for each unit of `vscale`.
const REGISTER_BITS: u32 = 128;

pub(super) fn guard(editor: &mut Editor<'_>) {
    let function = &*editor.function;
    let users = editor.insts().filter(|&(value, inst)| !is_harmless_user(inst, function.ty(value)));
    let exposed: FxHashSet<Value> = users.flat_map(|(_, inst)| inst.operands.iter().copied()).collect();
    editor.rewrite(
        |function, value, inst| exposed.contains(&value) && loads_into_wider_lanes(function, value, inst),
        |ir, inst, ty| {
            let loaded = ir.push(inst.clone(), ty);
            Some(ir.op(Op::Freeze, &[loaded]))
        },
    );
}

fn loads_into_wider_lanes(function: &Function, value: Value, inst: &Inst) -> bool {
    let ty = function.ty(value);
    let is_unpacked = ty.is_scalable() && ty.element().is_int() && ty.bits() < REGISTER_BITS;
    matches!(inst.kind, InstKind::MaskedLoad(_)) && is_unpacked && !function.ty(inst.operands[0]).is_vector()
}

/// An extension to a whole register becomes a part of the load in another way, which is right.
fn is_harmless_user(inst: &Inst, ty: Type) -> bool {
    match inst.kind {
        InstKind::Op(Op::Cast(CastOp::ZExt | CastOp::SExt)) => ty.bits() == REGISTER_BITS,
        InstKind::Store(_) | InstKind::MaskedStore(_) => true,
        _ => false,
    }
}

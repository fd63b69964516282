//! The functions that generated code calls. One gives its first argument minus its second. The others are as in C's library.
//!
//! Any other opaque instruction comes from the pass under test, and is left to the interpreters.

use std::sync::Arc;

use vplan_ir::interpret::{Lane, Trap, evaluate};
use vplan_ir::{
    BinaryOp, Effects, Flags, Function, HostId, Inst, InstKind, Intrinsic, Meaning, Op, Opaque, Scalar, Value,
    ValueDef, VectorVariant,
};

const MINUS: &str = "call minus";
const LIBRARY: &str = "call library";

/// A call to it, which has a vector variant for each of `lanes`.
pub(crate) fn call(lanes: &[u32]) -> Arc<Opaque> {
    let mut call = Opaque::new(HostId(0), MINUS, Effects::empty());
    call.variants = lanes.iter().map(|&lanes| VectorVariant::new(&format!("minus{lanes}"), lanes)).collect();
    call.into()
}

fn meaning(ty: Scalar) -> Op {
    if ty.is_float() { BinaryOp::FSub } else { BinaryOp::Sub }.into()
}

/// Makes a call of a square root, or of a rounding that is converted to an `i64`. It may set `errno`, which nothing reads.
pub(crate) fn call_library(function: &mut Function, value: Value) {
    let Some(inst) = function.inst(value).filter(|_| !function.ty(value).is_vector()) else { return };
    let rounded = |whole: Value| {
        let source = function.inst(whole).filter(|_| function.ty(value) == Scalar::I64.into())?;
        let Op::Intrinsic(rounding @ (Intrinsic::Rint | Intrinsic::Round)) = source.op()? else { return None };
        Some((Meaning::RoundToInteger(rounding), source.operands[0]))
    };
    let found = match inst.op() {
        Some(Op::Intrinsic(Intrinsic::Sqrt)) => Some((Meaning::SquareRoot, inst.operands[0])),
        Some(Op::Intrinsic(Intrinsic::FpToSiSat)) => rounded(inst.operands[0]),
        _ => None,
    };
    let Some((meaning, float)) = found.filter(|&(_, float)| !function.ty(float).element().is_half()) else { return };
    let mut call = Opaque::new(HostId(0), LIBRARY, Effects::WRITES);
    call.meaning = Some(meaning);
    function.redefine(value, ValueDef::Inst(Inst::new(InstKind::Opaque(call.into()), &[float])), function.ty(value));
}

/// Runs the subtraction for the plan interpreter.
pub(crate) fn host(call: &Opaque, operands: &[Lane], ty: Scalar) -> Result<Lane, Trap> {
    if &*call.name != MINUS {
        return Err(Trap::Unsupported);
    }
    evaluate(meaning(ty), Flags::empty(), ty, ty, operands)
}

/// A function with what each call does in its place, so that it can be run. A call to a variant with other lanes
/// than its own stays, and so cannot be run.
pub fn inlined(function: &Function) -> Function {
    let mut copy = function.clone();
    for (value, inst) in function.blocks().flat_map(|block| function.body(block)) {
        let ty = function.ty(value);
        let is_call = match &inst.kind {
            InstKind::Opaque(call) if let (LIBRARY, Some(meaning)) = (&*call.name, call.meaning) => {
                inline_library(&mut copy, value, meaning, inst.operands[0]);
                false
            }
            InstKind::Opaque(call) => &*call.name == MINUS && !ty.is_vector(),
            InstKind::CallVariant(name) => **name == format!("minus{}", ty.lanes()),
            _ => false,
        };
        if let Some(inst) = copy.inst_mut(value).filter(|_| is_call) {
            inst.kind = InstKind::Op(meaning(ty.element()));
        }
    }
    copy
}

fn inline_library(function: &mut Function, call: Value, meaning: Meaning, float: Value) {
    let plain = |intrinsic: Intrinsic, operand: Value| Inst::new(InstKind::Op(intrinsic.into()), &[operand]);
    let inst = match meaning {
        Meaning::RoundToInteger(rounding) => {
            let block = function.block_of(call).expect("the call is in a block");
            let position =
                function.insts(block).iter().position(|&value| value == call).expect("the call is in its block");
            plain(Intrinsic::FpToSiSat, function.insert(block, position, plain(rounding, float), function.ty(float)))
        }
        _ => plain(Intrinsic::Sqrt, float),
    };
    function.redefine(call, ValueDef::Inst(inst), function.ty(call));
}

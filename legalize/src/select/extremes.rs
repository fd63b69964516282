//! `minnum` and `maxnum` in WebAssembly, where LLVM calls the C library for each lane. The results are that library's.

use vplan_ir::target::{Feature, Processor};
use vplan_ir::{Builder, Flags, FloatPredicate, Inst, Intrinsic, Op, ReduceOp, Value};

use crate::expand::reductions;
use crate::rewrite::Editor;

pub(super) fn select(editor: &mut Editor<'_>, processor: &Processor) {
    if !processor.has(Feature::Simd128) {
        return;
    }
    reductions::expand_wanted(editor, |op, _| matches!(op, ReduceOp::FMin | ReduceOp::FMax));
    editor.rewrite(
        |function, value, inst| {
            let is_extreme = matches!(inst.op(), Some(Op::Intrinsic(Intrinsic::MinNum | Intrinsic::MaxNum)));
            is_extreme && !function.ty(value).element().is_half()
        },
        |ir, inst, _| Some(extreme(ir, inst)),
    );
}

fn extreme(ir: &mut Builder<'_>, inst: &Inst) -> Value {
    let [first, second] = [inst.operands[0], inst.operands[1]];
    let (beats, own) = match inst.op() {
        Some(Op::Intrinsic(Intrinsic::MinNum)) => (FloatPredicate::Olt, Intrinsic::Minimum),
        _ => (FloatPredicate::Ogt, Intrinsic::Maximum),
    };
    if inst.flags.contains(Flags::NNAN | Flags::NSZ) {
        let is_beaten = ir.op(beats, &[second, first]);
        return ir.op(Op::Select, &[is_beaten, second, first]);
    }
    // The machine's own instruction orders the zeros, but lets a NaN win. So each NaN first gives way to the other operand.
    let numbers = [[first, second], [second, first]].map(|[operand, other]| {
        let is_nan = ir.op(FloatPredicate::Uno, &[operand, operand]);
        ir.op(Op::Select, &[is_nan, other, operand])
    });
    ir.op(own, &numbers)
}

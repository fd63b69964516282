//! Prints a shuffle, and keeps the back end from folding a masked load into it.
//!
//! With AVX-512, LLVM 22 folds a masked load into any instruction that runs under the same mask. A shuffle then reads the
//! lanes that are off, and may fault. The masks meet whenever LLVM finds that all lanes of one are equal, which we cannot
//! rule out. So a fence stands between the two.

use std::fmt::{self, Display};

use itertools::Itertools;
use vplan_ir::{CastOp, Function, Inst, InstKind, Op, Value};

use super::Printer;

/// How many instructions that the back end may see through are followed to a load.
const MAX_DEPTH: u32 = 4;

/// Displays the mask of a `shufflevector`, with its type.
pub fn shuffle_mask(lanes: &[Option<u32>]) -> impl Display {
    fmt::from_fn(move |f| {
        if lanes.iter().all(|&lane| lane == Some(0)) {
            return write!(f, "<{} x i32> zeroinitializer", lanes.len());
        }
        let mask = lanes.iter().format_with(", ", |lane, emit| match lane {
            Some(lane) => emit(&format_args!("i32 {lane}")),
            None => emit(&"i32 poison"),
        });
        write!(f, "<{} x i32> <{mask}>", lanes.len())
    })
}

/// Whether the back end may make `value` by one masked load.
fn is_masked_load(function: &Function, value: Value, depth: u32) -> bool {
    let Some(inst) = function.inst(value).filter(|_| depth <= MAX_DEPTH) else { return false };
    match inst.kind {
        InstKind::MaskedLoad(access) => !access.is_packed && !function.ty(inst.operands[0]).is_vector(),
        InstKind::Op(Op::Select | Op::Freeze | Op::Cast(CastOp::Bitcast | CastOp::PtrToInt | CastOp::IntToPtr)) => {
            inst.operands.iter().any(|&operand| is_masked_load(function, operand, depth + 1))
        }
        _ => false,
    }
}

impl Printer<'_> {
    pub(super) fn shuffle(&mut self, value: Value, inst: &Inst, lanes: &[Option<u32>]) {
        let cx = self.cx;
        // A load that fills no whole float is padded, and so gets a mask of its own.
        let may_fold = |operand: Value| {
            cx.original(value, inst).is_none()
                && cx.function.ty(operand).bits().is_multiple_of(32)
                && is_masked_load(cx.function, operand, 0)
                && cx.module.machine(cx.source.index).may_have_avx512()
        };
        let [first, second] = [inst.operands[0], inst.operands[1]].map(|operand| {
            let name = may_fold(operand).then(|| self.fenced(cx.function.ty(operand), cx.value(operand).to_string()));
            fmt::from_fn(move |f| match &name {
                Some(name) => write!(f, "{} {name}", cx.ty(cx.function.ty(operand))),
                None => cx.typed(operand).fmt(f),
            })
        });
        self.start(value);
        put!(self, "shufflevector {first}, {second}, {}", shuffle_mask(lanes));
    }
}

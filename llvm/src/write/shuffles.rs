//! Prints shuffles, in a form on which LLVM 22 does not hang.

use std::fmt::{self, Display};

use itertools::Itertools;
use vplan_ir::target::Feature;
use vplan_ir::{Inst, Type, Value, ValueDef};

use super::Printer;

/// The bytes within which x86's in-lane shuffles move.
const BLOCK: u32 = 16;

/// Whether some lane goes to several places, one of them in another block. A broadcast of lane 0 has its own instruction.
fn spreads_across_blocks(picks: &[Option<u32>], source_lanes: u32) -> bool {
    let copies = picks.iter().flatten().counts();
    let is_broadcast = copies.keys().all(|&&pick| pick == 0);
    let spreads = |place: u32, pick: u32| copies[&pick] > 1 && pick % source_lanes / BLOCK != place / BLOCK;
    !is_broadcast && (0..).zip(picks).any(|(place, pick)| pick.is_some_and(|pick| spreads(place, pick)))
}

impl Printer<'_> {
    /// Prints a shuffle up to its attachments.
    ///
    /// With AVX512-VBMI, LLVM 22 splits a shuffle of 64 bytes that spreads one of them into two shuffles, and those again,
    /// without end. It does so if the bytes come from an operation such as `add` or `xor`, so a fence hides where they
    /// come from. Another hides the shuffle from its users, since LLVM moves an operation on a shuffle in front of it.
    pub(super) fn shuffle(&mut self, value: Value, inst: &Inst, picks: &[Option<u32>]) {
        let cx = self.cx;
        let mask = shuffle_mask(picks);
        if !self.may_hang(value, inst, picks) {
            self.start(value);
            return put!(self, "shufflevector {}, {mask}", cx.all_typed(&inst.operands));
        }
        let source = cx.function.ty(inst.operands[0]);
        let [left, right] = [inst.operands[0], inst.operands[1]].map(|operand| {
            let name = cx.value(operand).to_string();
            let is_constant = matches!(cx.function.def(operand), ValueDef::Constant(_));
            if is_constant { name } else { self.fenced_if_whole(source, name) }
        });
        let source = cx.ty(source);
        let shuffled =
            self.temporary("spread", format_args!("shufflevector {source} {left}, {source} {right}, {mask}"));
        let ty = cx.function.ty(value);
        let fenced = self.fenced_if_whole(ty, shuffled);
        self.start(value);
        put!(self, "bitcast {0} {fenced} to {0}", cx.ty(ty));
    }

    /// Wider integers count too, since later passes may narrow them to bytes.
    fn may_hang(&self, value: Value, inst: &Inst, picks: &[Option<u32>]) -> bool {
        let cx = self.cx;
        let source = cx.function.ty(inst.operands[0]);
        picks.len() > 32
            && source.element().is_int()
            && source.element().bits() >= 8
            && cx.original(value, inst).is_none()
            && cx.processor().may_have(Feature::Avx512Vbmi)
            && spreads_across_blocks(picks, source.lanes())
    }

    fn fenced_if_whole(&mut self, ty: Type, name: String) -> String {
        if ty.bits().is_multiple_of(32) { self.fenced(ty, name) } else { name }
    }
}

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

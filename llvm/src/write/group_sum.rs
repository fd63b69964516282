//! Prints a [`GroupSum`] as the processor's instruction for it, or else as plain vector operations.

use vplan_ir::target::{Feature, Processor};
use vplan_ir::{GroupSum, Scalar, Type, Value};

use super::Printer;
use super::calls::{Argument, mangled};
use super::shuffles::shuffle_mask;
use crate::types::Ty;

/// The intrinsic for operands of this type, if the function may use it. A back end crashes on one that it may not.
fn intrinsic(processor: &Processor, sum: GroupSum, operand: Type, result: Type) -> Option<String> {
    use Feature::*;
    use GroupSum::*;
    let has = |feature| processor.allows(feature);
    if has(Neon) && matches!(operand.bits(), 64 | 128) {
        let name = match sum {
            DotSignedBytes if has(DotProd) => "sdot",
            DotUnsignedBytes if has(DotProd) => "udot",
            DotMixedBytes if has(I8mm) => "usdot",
            _ => return None,
        };
        return Some(format!("llvm.aarch64.neon.{name}{}{}", mangled(result), mangled(operand)));
    }
    let has_narrow_vnni = has(AvxVnni) || has(Avx512Vnni) && has(Avx512Vl);
    let name = match (sum, operand.bits()) {
        (AbsDiffBytes, 128) if has(Sse2) => "sse2.psad.bw",
        (AbsDiffBytes, 256) if has(Avx2) => "avx2.psad.bw",
        (AbsDiffBytes, 512) if has(Avx512Bw) => "avx512.psad.bw.512",
        (DotWords, 128) if has(Sse2) => "sse2.pmadd.wd",
        (DotWords, 256) if has(Avx2) => "avx2.pmadd.wd",
        (DotWords, 512) if has(Avx512Bw) => "avx512.pmaddw.d.512",
        (DotBytePairs, 128) if has(Ssse3) => "ssse3.pmadd.ub.sw.128",
        (DotBytePairs, 256) if has(Avx2) => "avx2.pmadd.ub.sw",
        (DotBytePairs, 512) if has(Avx512Bw) => "avx512.pmaddubs.w.512",
        (DotMixedBytes, 128) if has_narrow_vnni => "avx512.vpdpbusd.128",
        (DotMixedBytes, 256) if has_narrow_vnni => "avx512.vpdpbusd.256",
        (DotMixedBytes, 512) if has(Avx512Vnni) => "avx512.vpdpbusd.512",
        _ => return None,
    };
    Some(format!("llvm.x86.{name}"))
}

impl Printer<'_> {
    pub(super) fn group_sum(&mut self, value: Value, sum: GroupSum, left: Value, right: Value) {
        let cx = self.cx;
        let (operand, result) = (cx.function.ty(left), cx.function.ty(value));
        let Some(callee) = intrinsic(cx.processor(), sum, operand, result) else {
            return self.portable_group_sum(value, sum, left, right);
        };
        self.needed_vector_bits = self.needed_vector_bits.max(operand.bits());
        let mut arguments = vec![self.argument(left), self.argument(right)];
        // Before LLVM 22, `vpdpbusd` took its bytes as 32-bit lanes. LLVM 22 reads that form too.
        let takes_bytes = |types: Vec<Ty>| types.last().is_some_and(|ty| *ty.element() == Ty::Int(8));
        if callee.contains("vpdpbusd") && !cx.module.parameter_types(&callee).is_some_and(takes_bytes) {
            let words = cx.ty(result);
            let mut cast = |bytes| self.temporary("words", format_args!("bitcast {} to {words}", cx.typed(bytes)));
            arguments = vec![Argument::new(&words, cast(left)), Argument::new(&words, cast(right))];
        }
        if !matches!(sum, GroupSum::AbsDiffBytes | GroupSum::DotWords | GroupSum::DotBytePairs) {
            arguments.insert(0, Argument::new(cx.ty(result), "zeroinitializer"));
        }
        self.start(value);
        put!(self, "call ");
        self.callee(result, &callee, &arguments);
    }

    fn portable_group_sum(&mut self, value: Value, sum: GroupSum, left: Value, right: Value) {
        let cx = self.cx;
        let (operand, result) = (cx.function.ty(left), cx.function.ty(value));
        let wide = cx.ty(operand.with_element(result.element()));
        let terms = if let Some([left_signed, right_signed]) = sum.signed_operands() {
            let mut extend = |value, is_signed| {
                let cast = if is_signed { "sext" } else { "zext" };
                self.temporary("wide", format_args!("{cast} {} to {wide}", cx.typed(value)))
            };
            let (left, right) = (extend(left, left_signed), extend(right, right_signed));
            self.temporary("terms", format_args!("mul {wide} {left}, {right}"))
        } else {
            let (bytes, mask) = (cx.ty(operand), cx.ty(operand.with_element(Scalar::BOOL)));
            let (left, right) = (cx.value(left), cx.value(right));
            let above = self.temporary("above", format_args!("icmp ugt {bytes} {left}, {right}"));
            let high = self.temporary("high", format_args!("select {mask} {above}, {bytes} {left}, {bytes} {right}"));
            let low = self.temporary("low", format_args!("select {mask} {above}, {bytes} {right}, {bytes} {left}"));
            let distance = self.temporary("distance", format_args!("sub {bytes} {high}, {low}"));
            self.temporary("terms", format_args!("zext {bytes} {distance} to {wide}"))
        };
        let pick = |printer: &mut Self, member: u32| {
            let lanes: Vec<_> = (0..result.lanes()).map(|lane| Some(lane * sum.group() + member)).collect();
            let mask = shuffle_mask(&lanes);
            printer.temporary("members", format_args!("shufflevector {wide} {terms}, {wide} poison, {mask}"))
        };
        let mut total = pick(self, 0);
        for member in 1..sum.group() - 1 {
            let members = pick(self, member);
            total = self.temporary("sum", format_args!("add {} {total}, {members}", cx.ty(result)));
        }
        let members = pick(self, sum.group() - 1);
        self.start(value);
        put!(self, "add {} {total}, {members}", cx.ty(result));
    }
}

//! Conversions. Those of vectors halve or double the width of a lane, or keep it.

use cranelift_codegen::ir::{self as clif, InstBuilder, Opcode, types};
use vplan_ir::{CastOp, InstKind, Intrinsic, Op, Scalar, Type, Value, low_bits};

use super::Emitter;
use super::lanes::register_of;
use super::masks::is_mask;
use super::operate::opcode_of;
use crate::Error;

impl Emitter<'_> {
    pub(super) fn convert(&mut self, op: Op, operand: Value, result: Value) -> Result<clif::Value, Error> {
        use CastOp::*;
        let from = self.ir.ty(operand);
        let to = self.ir.ty(result);
        let held = self.register_type(result)?;
        let register = self.value(operand)?;
        Ok(match op {
            Op::Cast(Bitcast) if from == to => register,
            Op::Cast(Bitcast) => self.repack(register, from, held),
            Op::Cast(ZExt | SExt | Trunc | PtrToInt | IntToPtr) if !to.is_vector() => {
                self.resize_scalar(register, from.element(), to.element(), held, op == SExt.into())
            }
            Op::Cast(PtrToInt | IntToPtr) => register,
            Op::Cast(SExt) if is_mask(from) => self.fit_mask(register, held.lane_type()),
            Op::Cast(ZExt | SExt) => self.widen(operand, op == SExt.into())?,
            Op::Cast(Trunc) => self.narrow(register, register),
            Op::Cast(FpExt) if to.is_vector() => self.cursor.ins().fvpromote_low(register),
            Op::Cast(FpTrunc) if to.is_vector() => self.cursor.ins().fvdemote(register),
            // Cranelift's plain conversions trap where ours give poison.
            Op::Cast(FpToSi) => return self.convert(Intrinsic::FpToSiSat.into(), operand, result),
            Op::Cast(FpToUi) => return self.convert(Intrinsic::FpToUiSat.into(), operand, result),
            _ => self.apply(opcode_of(op).ok_or_else(|| self.unsupported(result))?, held, &[register]),
        })
    }

    /// A scalar register at another width.
    pub(super) fn resize(&mut self, value: clif::Value, to: clif::Type, signed: bool) -> clif::Value {
        match self.type_of(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Less => {
                self.apply(if signed { Opcode::Sextend } else { Opcode::Uextend }, to, &[value])
            }
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.cursor.ins().ireduce(to, value),
        }
    }

    /// The same for integers that may not fill their registers.
    pub(super) fn resize_scalar(
        &mut self,
        mut value: clif::Value,
        from: Scalar,
        to: Scalar,
        held: clif::Type,
        signed: bool,
    ) -> clif::Value {
        if signed && !from.is_regular() {
            let spare = u64::from(self.type_of(value).bits() - from.bits());
            let high = self.with_immediate(Opcode::Ishl, value, spare);
            value = self.with_immediate(Opcode::Sshr, high, spare);
        }
        let resized = self.resize(value, held, signed);
        if to.is_regular() { resized } else { self.with_immediate(Opcode::Band, resized, low_bits(to.bits())) }
    }

    /// The upper half of a register needs no shuffle first.
    fn widen(&mut self, vector: Value, signed: bool) -> Result<clif::Value, Error> {
        let (opcode, source) = match self.upper_half_of(vector) {
            Some(whole) => (if signed { Opcode::SwidenHigh } else { Opcode::UwidenHigh }, whole),
            None => (if signed { Opcode::SwidenLow } else { Opcode::UwidenLow }, vector),
        };
        let source = self.value(source)?;
        Ok(self.like(opcode, &[source]))
    }

    /// The vector that fills a register, and whose upper half this is.
    fn upper_half_of(&self, half: Value) -> Option<Value> {
        let inst = self.ir.inst(half)?;
        let InstKind::Shuffle(picks) = &inst.kind else { return None };
        let whole = self.ir.ty(inst.operands[0]);
        let is_upper_half = picks.iter().copied().eq((whole.lanes() / 2..whole.lanes()).map(Some));
        (whole.bits() == 128 && is_upper_half).then_some(inst.operands[0])
    }

    /// The integers of two registers in one, truncated to half their width.
    pub(super) fn narrow(&mut self, low: clif::Value, high: clif::Value) -> clif::Value {
        let bits = self.type_of(low).lane_bits();
        if bits == 64 {
            return self.even_words(low, high);
        }
        // The instruction saturates.
        let small = [low, high].map(|half| self.with_immediate(Opcode::Band, half, low_bits(bits / 2)));
        self.like(Opcode::Unarrow, &small)
    }

    pub(super) fn even_words(&mut self, low: clif::Value, high: clif::Value) -> clif::Value {
        self.gather_bytes([low, high], &std::array::from_fn(|byte| Some(byte / 4 * 8 + byte % 4)), types::I32X4)
    }

    /// The bits of a value of type `from`, in a register of type `to`.
    fn repack(&mut self, register: clif::Value, from: Type, to: clif::Type) -> clif::Value {
        if is_mask(from) {
            let bits = self.mask_bits(register, from.lanes());
            return self.resize(bits, to, false);
        }
        if from.is_vector() && !to.is_vector() {
            let whole = self.reinterpret(register, register_of(to));
            return self.cursor.ins().extractlane(whole, 0);
        }
        if to.is_vector() && !from.is_vector() {
            let whole = self.apply(Opcode::Splat, register_of(self.type_of(register)), &[register]);
            return self.reinterpret(whole, to);
        }
        self.reinterpret(register, to)
    }
}

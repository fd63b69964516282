//! Masks, whose lanes change width as they go from one user to another.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, Opcode, types};
use vplan_ir::{Scalar, Type, Value, low_bits};

use super::Emitter;
use crate::Error;

pub(super) fn is_mask(ty: Type) -> bool {
    ty.is_vector() && ty.element() == Scalar::BOOL
}

/// The widest lane at which a mask fits a register.
pub(super) fn widest_lane(lanes: u32) -> clif::Type {
    clif::Type::int((128 / lanes.next_power_of_two()).clamp(8, 64) as u16).expect("it is a power of two")
}

impl Emitter<'_> {
    /// The same mask with lanes of type `lane`, at which it must fit a register.
    pub(super) fn fit_mask(&mut self, mut mask: clif::Value, lane: clif::Type) -> clif::Value {
        while self.type_of(mask).lane_bits() < lane.bits() {
            mask = self.like(Opcode::SwidenLow, &[mask]);
        }
        while self.type_of(mask).lane_bits() > lane.bits() {
            mask = self.join_masks(mask, mask);
        }
        mask
    }

    /// The lanes of two registers in one, at half their width.
    pub(super) fn join_masks(&mut self, low: clif::Value, high: clif::Value) -> clif::Value {
        match self.type_of(low).lane_bits() {
            64 => self.even_words(low, high),
            _ => self.like(Opcode::Snarrow, &[low, high]),
        }
    }

    /// A bit for each lane of a mask, as an `i64`.
    pub(super) fn mask_bits(&mut self, mask: clif::Value, lanes: u32) -> clif::Value {
        let bits = self.cursor.ins().vhigh_bits(types::I64, mask);
        if lanes == self.type_of(mask).lane_count() {
            bits
        } else {
            self.with_immediate(Opcode::Band, bits, low_bits(lanes))
        }
    }

    /// Whether any lane of a mask is on, or all are.
    pub(super) fn test_mask(&mut self, mask: Value, wants_all: bool) -> Result<clif::Value, Error> {
        let lanes = self.ir.ty(mask).lanes();
        let mask = self.value(mask)?;
        let bits = self.mask_bits(mask, lanes);
        let (condition, other) = if wants_all { (IntCC::Equal, low_bits(lanes)) } else { (IntCC::NotEqual, 0) };
        let other = self.number(types::I64, other);
        Ok(self.cursor.ins().icmp(condition, bits, other))
    }
}

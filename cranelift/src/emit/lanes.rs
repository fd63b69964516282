//! Constants, single lanes and shuffles of vectors.

use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData, Opcode, types};
use itertools::Itertools;
use vplan_ir::{CastOp, Scalar, Type, Value};

use super::Emitter;
use super::masks::{is_mask, widest_lane};
use crate::Error;

/// The 128-bit vector of a lane type.
pub(super) fn register_of(lane: clif::Type) -> clif::Type {
    lane.by(128 / lane.bits()).expect("a lane has 8 to 64 bits")
}

impl Emitter<'_> {
    /// The same bits as another type of the same size.
    pub(super) fn reinterpret(&mut self, value: clif::Value, ty: clif::Type) -> clif::Value {
        let flags = MemFlagsData::new().with_endianness(Endianness::Little);
        if self.type_of(value) == ty { value } else { self.cursor.ins().bitcast(ty, flags, value) }
    }

    pub(super) fn register_constant(&mut self, ty: clif::Type, lane: impl Fn(usize) -> u64) -> clif::Value {
        let size = ty.lane_bits() as usize / 8;
        let bytes = (0..16).map(|byte| lane(byte / size).to_le_bytes()[byte % size]).collect_vec();
        let constant = self.cursor.func.dfg.constants.insert(bytes.into());
        self.cursor.ins().vconst(ty, constant)
    }

    /// A constant of type `ty`, in a register of type `held`.
    pub(super) fn constant(&mut self, ty: Type, held: clif::Type, lane: impl Fn(usize) -> u64) -> clif::Value {
        if !ty.is_vector() {
            return self.number(held, lane(0));
        }
        self.register_constant(held, |index| {
            let bits = lane(index.min(ty.lanes() as usize - 1));
            if is_mask(ty) { bits.wrapping_neg() } else { bits }
        })
    }

    /// An index past the end gives poison, for which any lane will do.
    fn lane_number(&self, vector: Value, index: Value) -> u8 {
        self.ir.constant_bits(index).unwrap_or(0).min((self.ir.ty(vector).lanes() - 1).into()) as u8
    }

    pub(super) fn extract(&mut self, vector: Value, index: Value) -> Result<clif::Value, Error> {
        let lane = self.lane_number(vector, index);
        let register = self.value(vector)?;
        let scalar = self.cursor.ins().extractlane(register, lane);
        if !is_mask(self.ir.ty(vector)) {
            return Ok(scalar);
        }
        let byte = self.resize(scalar, types::I8, false);
        Ok(self.with_immediate(Opcode::Band, byte, 1))
    }

    pub(super) fn insert(&mut self, vector: Value, element: Value, index: Value) -> Result<clif::Value, Error> {
        let lane = self.lane_number(vector, index);
        let register = self.value(vector)?;
        let element = self.as_lane(element, self.type_of(register))?;
        Ok(self.cursor.ins().insertlane(register, element, lane))
    }

    /// A scalar as a lane of a register of type `held`.
    fn as_lane(&mut self, scalar: Value, held: clif::Type) -> Result<clif::Value, Error> {
        let register = self.value(scalar)?;
        let is_condition = self.ir.ty(scalar) == Scalar::BOOL.into();
        Ok(if is_condition { self.cursor.ins().bmask(held.lane_type(), register) } else { register })
    }

    pub(super) fn shuffle(
        &mut self,
        result: Value,
        operands: &[Value],
        picks: &[Option<u32>],
    ) -> Result<clif::Value, Error> {
        if let Some(scalar) = self.ir.splat_source(result) {
            let held = self.register_type(result)?;
            let lane = self.as_lane(scalar, held)?;
            return Ok(self.cursor.ins().splat(held, lane));
        }
        let from = self.ir.ty(operands[0]);
        let joins = picks.iter().copied().eq((0..2 * from.lanes()).map(Some));
        if joins && let Some((low, high)) = self.truncated(operands[0]).zip(self.truncated(operands[1])) {
            let halves = [self.value(low)?, self.value(high)?];
            return Ok(self.narrow(halves[0], halves[1]));
        }
        let mut sides = [self.value(operands[0])?, self.value(operands[1])?];
        if is_mask(from) {
            let own = self.type_of(sides[0]);
            let is_full = own.lane_count() == from.lanes();
            if is_full && joins {
                let high = self.fit_mask(sides[1], own.lane_type());
                return Ok(self.join_masks(sides[0], high));
            }
            let is_upper_half = picks.iter().copied().eq((from.lanes() / 2..from.lanes()).map(Some));
            if is_full && is_upper_half && own.lane_bits() < 64 {
                return Ok(self.like(Opcode::SwidenHigh, &sides[..1]));
            }
            let lane = std::cmp::min_by_key(own.lane_type(), widest_lane(picks.len() as u32), |it| it.bits());
            sides = sides.map(|side| self.fit_mask(side, lane));
        }
        let held = self.type_of(sides[0]);
        let size = held.lane_bits() as usize / 8;
        let bytes = std::array::from_fn(|byte| {
            let pick = picks.get(byte / size).copied().flatten()?;
            Some(16 * (pick / from.lanes()) as usize + (pick % from.lanes()) as usize * size + byte % size)
        });
        Ok(self.gather_bytes(sides, &bytes, held))
    }

    /// The vector that fills a register, and that this one is truncated from.
    fn truncated(&self, vector: Value) -> Option<Value> {
        let inst = self.ir.inst(vector).filter(|inst| inst.op() == Some(CastOp::Trunc.into()))?;
        Some(inst.operands[0]).filter(|&wide| self.ir.ty(wide).bits() == 128)
    }
}

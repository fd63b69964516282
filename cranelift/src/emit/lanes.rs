//! Constants, single lanes and shuffles of vectors.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData, Opcode, types};
use itertools::Itertools;
use smallvec::smallvec;
use vplan_ir::{InstKind, Scalar, Type, Value};

use super::{Emitter, Parts};
use crate::Error;

/// The 128-bit vector of a lane type.
pub(super) fn register_of(lane: clif::Type) -> clif::Type {
    lane.by(128 / lane.bits()).expect("a lane has 8 to 64 bits")
}

pub(super) fn registers_for(lane: clif::Type, lanes: u32) -> usize {
    (lane.bits() * lanes).div_ceil(128) as usize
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

    /// A constant of type `ty`, in registers of type `register`.
    pub(super) fn constant(&mut self, ty: Type, register: clif::Type, lane: impl Fn(usize) -> u64) -> Parts {
        if !ty.is_vector() {
            return smallvec![self.number(register, lane(0))];
        }
        let bits = |index: usize| {
            let bits = lane(index.min(ty.lanes() as usize - 1));
            if ty.element() == Scalar::BOOL { bits.wrapping_neg() } else { bits }
        };
        let firsts = (0..ty.lanes() as usize).step_by(register.lane_count() as usize);
        firsts.map(|first| self.register_constant(register, |index| bits(first + index))).collect()
    }

    /// The scalar in every lane of a vector, if it is plain that there is one.
    pub(super) fn same_in_all_lanes(&mut self, vector: Value) -> Result<Option<clif::Value>, Error> {
        if let Some(bits) = self.ir.constant_bits(vector) {
            return Ok(Some(self.number(types::I32, bits)));
        }
        let is_splat =
            |kind: &InstKind| matches!(kind, InstKind::Shuffle(picks) if picks.iter().all(|&it| it == Some(0)));
        let source =
            self.ir.inst(vector).filter(|inst| is_splat(&inst.kind)).and_then(|it| self.ir.inst(it.operands[0]));
        let insert =
            source.filter(|it| it.kind == InstKind::Insert && self.ir.constant_bits(it.operands[2]) == Some(0));
        insert.map(|insert| self.scalar(insert.operands[1])).transpose()
    }

    /// One lane of a value of type `ty`. A scalar is the same in all.
    pub(super) fn lane(&mut self, parts: &Parts, ty: Type, lane: u32) -> clif::Value {
        if !ty.is_vector() {
            return parts[0];
        }
        let each = self.type_of(parts[0]).lane_count();
        let scalar = self.cursor.ins().extractlane(parts[(lane / each) as usize], (lane % each) as u8);
        if ty.element() != Scalar::BOOL {
            return scalar;
        }
        let byte = self.resize(scalar, types::I8, false);
        self.with_number(Opcode::Band, byte, 1)
    }

    pub(super) fn set_lane(&mut self, parts: &mut Parts, ty: Type, lane: u32, scalar: clif::Value) {
        let register = self.type_of(parts[0]);
        let (scalar, each) = (self.as_lane(scalar, ty, register), register.lane_count());
        let part = &mut parts[(lane / each) as usize];
        *part = self.cursor.ins().insertlane(*part, scalar, (lane % each) as u8);
    }

    fn as_lane(&mut self, scalar: clif::Value, ty: Type, register: clif::Type) -> clif::Value {
        if ty.element() == Scalar::BOOL { self.cursor.ins().bmask(register.lane_type(), scalar) } else { scalar }
    }

    /// An index that is no constant is compared with each lane's number.
    pub(super) fn extract(&mut self, vector: Value, index: Value) -> Result<clif::Value, Error> {
        let (ty, parts) = (self.ir.ty(vector), self.value(vector)?);
        if let Some(lane) = self.ir.constant_bits(index) {
            return Ok(self.lane(&parts, ty, lane.min((ty.lanes() - 1).into()) as u32));
        }
        let (index, first) = (self.scalar(index)?, self.lane(&parts, ty, 0));
        let index = self.resize(index, types::I64, false);
        Ok((1..ty.lanes()).fold(first, |found, lane| {
            let (scalar, number) = (self.lane(&parts, ty, lane), self.number(types::I64, lane.into()));
            let is_wanted = self.cursor.ins().icmp(IntCC::Equal, index, number);
            self.cursor.ins().select(is_wanted, scalar, found)
        }))
    }

    pub(super) fn insert(&mut self, operands: &[Value]) -> Result<Option<Parts>, Error> {
        let (ty, mut parts, scalar) = (self.ir.ty(operands[0]), self.value(operands[0])?, self.scalar(operands[1])?);
        let Some(lane) = self.ir.constant_bits(operands[2]) else { return Ok(None) };
        self.set_lane(&mut parts, ty, lane.min((ty.lanes() - 1).into()) as u32, scalar);
        Ok(Some(parts))
    }

    /// Each register of the result is gathered from those registers of the operands that have its lanes.
    pub(super) fn shuffle(&mut self, result: Value, operands: &[Value], picks: &[Option<u32>]) -> Result<Parts, Error> {
        let from = self.ir.ty(operands[0]);
        if let Some(scalar) = self.same_in_all_lanes(result)? {
            let (register, count) = self.registers(result)?;
            let scalar = self.as_lane(scalar, from, register);
            return Ok(smallvec![self.cursor.ins().splat(register, scalar); count]);
        }
        let (left, mut right) = (self.value(operands[0])?, self.value(operands[1])?);
        let register = self.type_of(left[0]);
        if from.element() == Scalar::BOOL {
            right = self.fit_mask(right, register.lane_type(), from.lanes());
        }
        let (each, size) = (register.lane_count(), register.lane_bits() as usize / 8);
        let source = |pick: u32| {
            let (parts, lane) = if pick < from.lanes() { (&left, pick) } else { (&right, pick - from.lanes()) };
            (parts[(lane / each) as usize], (lane % each) as usize)
        };
        let registers = picks.chunks(each as usize).map(|picks| {
            let sources = picks.iter().map(|pick| pick.map(source)).collect_vec();
            let mut inputs = sources.iter().flatten().map(|&(part, _)| part).unique().collect_vec();
            if inputs.is_empty() {
                inputs.push(left[0]);
            }
            let bytes = std::array::from_fn(|byte| {
                let (part, lane) = sources.get(byte / size).copied().flatten()?;
                let input = inputs.iter().position(|&input| input == part)?;
                Some(16 * input + lane * size + byte % size)
            });
            self.gather_bytes(&inputs, &bytes, register)
        });
        Ok(registers.collect())
    }
}

//! Addresses, loads and stores. A vector that does not fill its last register is moved in pieces, so that no other
//! byte is touched.

use cranelift_codegen::ir::{
    self as clif, InstBuilder, MemFlags, MemFlagsData, Opcode, StackSlotData, StackSlotKind, types,
};
use smallvec::smallvec;
use vplan_ir::{Access, CastOp, Gep, GepStep, Op, Scalar, Type, Value};

use super::lanes::register_of;
use super::{Emitter, Parts};
use crate::Error;
use crate::target::is_regular;

/// The offset and the size of each load or store that moves so many bytes.
fn pieces(bytes: u32) -> impl Iterator<Item = (u32, u32)> {
    let piece = move |offset: u32| (offset < bytes).then(|| (offset, 1 << (bytes - offset).min(16).ilog2()));
    std::iter::successors(piece(0), move |&(offset, size)| piece(offset + size))
}

fn can_be_moved(ty: Type) -> bool {
    is_regular(ty.element()) || ty == Scalar::BOOL.into()
}

impl Emitter<'_> {
    pub(super) fn address(&mut self, gep: &Gep, operands: &[Value], result: Value) -> Result<Option<Parts>, Error> {
        let (lanes, (register, count)) = (self.ir.ty(result).lanes(), self.registers(result)?);
        let spread = |this: &mut Self, parts: Parts| match this.type_of(parts[0]) == register {
            true => parts,
            false => smallvec![this.cursor.ins().splat(register, parts[0]); count],
        };
        let base = self.value(operands[0])?;
        let mut sum = (self.ir.constant_bits(operands[0]) != Some(0)).then(|| spread(self, base.clone()));
        for (&step, &index) in gep.steps.iter().zip(&operands[1..]) {
            let (ty, parts) = (self.ir.ty(index), self.value(index)?);
            let extension = Op::Cast(CastOp::SExt);
            let (wide, scale) = match step {
                GepStep::Field(bytes) => (Some(smallvec![self.number(types::I64, bytes)]), 1),
                GepStep::Scaled(scale) if !ty.is_vector() => {
                    (self.on_scalars(extension, ty.element(), Scalar::I64, &parts).map(|it| smallvec![it]), scale)
                }
                GepStep::Scaled(_) if !is_regular(ty.element()) => (None, 1),
                GepStep::Scaled(scale) => {
                    (self.convert(extension, parts, Type::vector(ty.element(), lanes), Scalar::I64), scale)
                }
            };
            let Some(wide) = wide else { return Ok(None) };
            let terms = spread(self, wide).into_iter().enumerate().map(|(position, part)| {
                let term = match scale {
                    1 => part,
                    _ if scale.is_power_of_two() => self.with_number(Opcode::Ishl, part, scale.ilog2().into()),
                    _ => self.with_number(Opcode::Imul, part, scale),
                };
                sum.as_ref().map_or(term, |sum| self.cursor.ins().iadd(sum[position], term))
            });
            sum = Some(terms.collect());
        }
        Ok(Some(sum.unwrap_or(base)))
    }

    pub(super) fn stack_slot(&mut self, bytes: u64, align: u64) -> Option<Parts> {
        let data = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes.try_into().ok()?, align.ilog2() as u8);
        let slot = self.cursor.func.create_sized_stack_slot(data);
        Some(smallvec![self.cursor.ins().stack_addr(self.isa.pointer_type(), slot, 0)])
    }

    /// Those of the access that was imported, less what need not hold for a wider one, or in another place.
    fn flags(&self, access: &Access) -> MemFlagsData {
        let tag = access.tag.filter(|_| !self.origins.blocks.is_empty());
        match tag.and_then(|tag| MemFlags::with_number(tag.0)).map(|flags| self.cursor.func.dfg.mem_flags[flags]) {
            Some(own) => MemFlagsData::new().with_trap_code(own.trap_code()).with_alias_region(own.alias_region()),
            None if access.may_trap => MemFlagsData::new(),
            None => MemFlagsData::new().with_notrap(),
        }
    }

    pub(super) fn load(&mut self, access: &Access, address: Value, result: Value) -> Result<Option<Parts>, Error> {
        let (ty, (register, _), flags) = (self.ir.ty(result), self.registers(result)?, self.flags(access));
        let (address, mut parts) = (self.scalar(address)?, Parts::new());
        if !can_be_moved(ty) || !ty.is_vector() {
            return Ok(can_be_moved(ty).then(|| smallvec![self.cursor.ins().load(register, flags, address, 0)]));
        }
        for (offset, size) in pieces(ty.bits() / 8) {
            let lane = clif::Type::int(8 * size as u16).filter(|_| size < 16);
            let piece = self.cursor.ins().load(lane.unwrap_or(register), flags, address, offset as i32);
            let whole = match lane.map(register_of) {
                None => piece,
                // x86's back end cannot move a single byte into a vector.
                Some(types::I8X16) if offset % 16 == 0 => self.cursor.ins().splat(types::I8X16, piece),
                Some(view) if offset % 16 == 0 => self.cursor.ins().scalar_to_vector(view, piece),
                Some(view) => {
                    let earlier = self.reinterpret(parts.remove(parts.len() - 1), view);
                    self.cursor.ins().insertlane(earlier, piece, (offset % 16 / size) as u8)
                }
            };
            parts.push(self.reinterpret(whole, register));
        }
        Ok(Some(parts))
    }

    pub(super) fn store(&mut self, access: &Access, address: Value, value: Value) -> Result<Option<Parts>, Error> {
        let (ty, flags, address, parts) =
            (self.ir.ty(value), self.flags(access), self.scalar(address)?, self.value(value)?);
        for (offset, size) in pieces(ty.bits().div_ceil(8)).filter(|_| can_be_moved(ty)) {
            let mut piece = parts[offset as usize / 16];
            if let Some(lane) = clif::Type::int(8 * size as u16).filter(|_| size < 16 && ty.is_vector()) {
                let view = self.reinterpret(piece, register_of(lane));
                piece = self.cursor.ins().extractlane(view, (offset % 16 / size) as u8);
            }
            self.cursor.ins().store(flags, piece, address, offset as i32);
        }
        Ok(can_be_moved(ty).then(Parts::new))
    }
}

//! Addresses, loads and stores. A vector that does not fill its register is moved as one integer, so that no other byte is
//! touched.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    self as clif, InstBuilder, MemFlags, MemFlagsData, Opcode, StackSlotData, StackSlotKind, types,
};
use vplan_ir::{Access, Gep, GepStep, Inst, Scalar, Type, Value};

use super::Emitter;
use super::lanes::register_of;
use crate::Error;
use crate::machine::Machine;

/// The integer that a vector is moved as, if it is shorter than a register.
fn carrier(ty: Type) -> Option<clif::Type> {
    clif::Type::int(ty.bits() as u16).filter(|_| ty.is_vector() && ty.bits() < 128)
}

impl Emitter<'_> {
    pub(super) fn address(&mut self, gep: &Gep, operands: &[Value]) -> Result<clif::Value, Error> {
        let base = self.value(operands[0])?;
        let mut sum = (self.ir.constant_bits(operands[0]) != Some(0)).then_some(base);
        for (&step, &index) in gep.steps.iter().zip(&operands[1..]) {
            let offset = match step {
                GepStep::Field(bytes) => self.number(types::I64, bytes),
                GepStep::Scaled(scale) => self.scaled(index, scale)?,
            };
            sum = Some(sum.map_or(offset, |sum| self.cursor.ins().iadd(sum, offset)));
        }
        Ok(sum.unwrap_or(base))
    }

    fn scaled(&mut self, index: Value, scale: u64) -> Result<clif::Value, Error> {
        let register = self.value(index)?;
        let wide = self.resize_scalar(register, self.ir.ty(index).element(), Scalar::I64, types::I64, true);
        Ok(match scale {
            1 => wide,
            _ if scale.is_power_of_two() => self.with_immediate(Opcode::Ishl, wide, scale.ilog2().into()),
            _ => self.with_immediate(Opcode::Imul, wide, scale),
        })
    }

    pub(super) fn stack_slot(&mut self, bytes: u64, align: u64) -> Option<clif::Value> {
        let data = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes.try_into().ok()?, align.ilog2() as u8);
        let slot = self.cursor.func.create_sized_stack_slot(data);
        Some(self.cursor.ins().stack_addr(self.isa.pointer_type(), slot, 0))
    }

    /// Those of the access that was imported, less what need not hold for a wider one, or in another place.
    fn flags(&self, access: &Access) -> MemFlagsData {
        let tag = access.tag.filter(|_| self.origins.is_imported());
        match tag.and_then(|tag| MemFlags::with_number(tag.0)).map(|flags| self.cursor.func.dfg.mem_flags[flags]) {
            Some(own) => MemFlagsData::new().with_trap_code(own.trap_code()).with_alias_region(own.alias_region()),
            None if access.may_trap => MemFlagsData::new(),
            None => MemFlagsData::new().with_notrap(),
        }
    }

    /// The address of a new access to a value of this type, behind a guard if the access that it was made from has one.
    fn guarded_address(&mut self, access: Value, inst: &Inst, ty: Type) -> Result<clif::Value, Error> {
        let address = self.value(inst.operands[0])?;
        if self.origins.heaps.is_empty() || self.self_guarded.contains(&access) {
            return Ok(address);
        }
        let unguarded = || Error::Unsupported("an access whose guard against speculation is not known".into());
        let is_access = |&original: &clif::Inst| self.cursor.func.dfg.insts[original].memflags().is_some();
        let original = inst.location.map(crate::instruction_at).filter(is_access).ok_or_else(unguarded)?;
        let Some(&heap) = self.origins.heaps.get(&original) else { return Ok(address) };
        let range = self.values(&self.ir.inst(heap).ok_or_else(unguarded)?.operands)?;
        let last_start = self.with_immediate(Opcode::Isub, range[1], ty.bits().div_ceil(8).into());
        let offset = self.cursor.ins().isub(address, range[0]);
        let is_outside = self.cursor.ins().icmp(IntCC::UnsignedGreaterThan, offset, last_start);
        let null = self.number(types::I64, 0);
        Ok(self.cursor.ins().select_spectre_guard(is_outside, null, address))
    }

    pub(super) fn load(&mut self, access: &Access, inst: &Inst, result: Value) -> Result<clif::Value, Error> {
        let held = self.register_type(result)?;
        let flags = self.flags(access);
        let address = self.guarded_address(result, inst, self.ir.ty(result))?;
        let Some(carrier) = carrier(self.ir.ty(result)) else {
            // A load of integers is not folded into an operation on floats.
            let must_hide = held.is_vector() && self.machine.is_some_and(Machine::folds_unaligned_floats);
            let loaded = self.cursor.ins().load(if must_hide { held.as_int() } else { held }, flags, address, 0);
            return Ok(self.reinterpret(loaded, held));
        };
        let bits = self.cursor.ins().load(carrier, flags, address, 0);
        let whole = match register_of(carrier) {
            // x86's back end cannot move a single byte into a vector.
            types::I8X16 => self.cursor.ins().splat(types::I8X16, bits),
            view => self.cursor.ins().scalar_to_vector(view, bits),
        };
        Ok(self.reinterpret(whole, held))
    }

    pub(super) fn store(&mut self, access: &Access, inst: &Inst, store: Value) -> Result<(), Error> {
        let value = inst.operands[1];
        let flags = self.flags(access);
        let address = self.guarded_address(store, inst, self.ir.ty(value))?;
        let mut stored = self.value(value)?;
        if let Some(carrier) = carrier(self.ir.ty(value)) {
            let view = self.reinterpret(stored, register_of(carrier));
            stored = self.cursor.ins().extractlane(view, 0);
        }
        self.cursor.ins().store(flags, stored, address, 0);
        Ok(())
    }
}

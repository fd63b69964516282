//! Addresses, and the recipes that go to memory.

use std::sync::Arc;

use vplan_ir::{Access, AliasTag, Flags, Scalar};
use vplan_recipes::{AccessId, Address, Group, Memory, Opcode, Operation, Pattern, Recipe, ValueId, ValueType, Values};

use super::maker::{INTEGERS, Known, Maker, Shape};

/// From its middle, this reaches over 8 + 24 records of four 8-byte fields either way.
pub(super) const BUFFER_BYTES: usize = 2048;

impl Maker<'_> {
    pub fn memory(&mut self, element: Scalar) -> Arc<Memory> {
        let facts = self.choices.byte();
        let mut access = Access::aligned(element.bytes());
        access.tag = (facts & 1 != 0).then_some(AliasTag(0));
        let mut memory = Memory::new(AccessId(self.statements as u32), element, access);
        (memory.is_independent, memory.is_readable) = (facts & 2 != 0, facts & 4 != 0);
        if facts & 8 != 0 {
            memory.address = Address::Within { start: vplan_ir::analysis::Expr::int(64, 0), spread: u64::MAX };
        }
        memory.into()
    }

    /// Addresses that are `stride` bytes apart.
    fn evenly(&mut self, base: ValueId, stride: i64) -> ValueId {
        let index = self.small(Scalar::I64, Shape::Uniform, 7);
        let flags = self.flags(Flags::INBOUNDS | Flags::NUSW);
        let stride = self.input(Scalar::I64, stride);
        self.varying(Scalar::Ptr, |result| Recipe::VectorPointer { flags, base, index, stride, result })
    }

    pub fn scattered(&mut self, base: ValueId, scale: u64, shape: Shape) -> ValueId {
        let ty = self.choices.pick(&INTEGERS);
        let index = self.small(ty, shape, 31);
        let flags = self.flags(Flags::INBOUNDS | Flags::NUSW | Flags::NUW);
        let ty = ValueType { element: Scalar::Ptr, ..self.plan.ty(index) };
        let is_widened = !ty.is_uniform() && (self.is_scalable() || !self.choices.chance(30));
        self.build().define(ty, |result| match is_widened {
            true => Recipe::WidenGep { scale, flags, base, index, result },
            false => Recipe::replicated(Operation::Gep(scale), flags, &[base, index], result),
        })
    }

    fn address(&mut self, base: ValueId, ty: Scalar) -> (Pattern, ValueId) {
        let pattern = self.choices.pick(&[Pattern::Consecutive, Pattern::Reverse, Pattern::Scattered, Pattern::Packed]);
        let address = match pattern {
            Pattern::Consecutive | Pattern::Packed => self.evenly(base, ty.bytes() as i64),
            Pattern::Reverse => self.evenly(base, -(ty.bytes() as i64)),
            _ => self.scattered(base, ty.bytes(), Shape::Varying),
        };
        (pattern, address)
    }

    pub fn load_at(&mut self, ty: Scalar, pattern: Pattern, address: ValueId, mask: Option<ValueId>) -> ValueId {
        let memory = self.memory(ty);
        self.varying(ty, |result| Recipe::WidenLoad { memory, pattern, address, mask, result })
    }

    /// Lanes that are never poison, from nothing but inputs.
    pub fn read_input(&mut self, ty: Scalar) -> ValueId {
        let base = self.buffers[0];
        let index = self.plan.int(Scalar::I64, self.choices.between(0, 63));
        let flags = Flags::empty();
        let stride = self.plan.int(Scalar::I64, ty.bytes() as i64);
        let address = self.varying(Scalar::Ptr, |result| Recipe::VectorPointer { flags, base, index, stride, result });
        self.load_at(ty, Pattern::Consecutive, address, None)
    }

    /// Stores a number or a mask in an object of its own, so that it shows in the result.
    pub fn record(&mut self, value: ValueId) {
        let Some(ty) = Some(self.plan.ty(value)).filter(|ty| ty.width.is_none_or(|width| width == self.width)) else {
            return;
        };
        let value = if ty.element == Scalar::BOOL { self.build().resize(value, Scalar::I8, false) } else { value };
        let element = self.plan.element(value);
        let lanes = u64::from(self.lanes());
        let start = self.state.memory.allocate((lanes * element.bytes()) as usize, 8);
        let base = self.live_in(Scalar::Ptr, start);
        let index = self.plan.int(Scalar::I64, 0);
        let flags = Flags::empty();
        let stride = self.plan.int(Scalar::I64, element.bytes() as i64);
        let address = self.varying(Scalar::Ptr, |result| Recipe::VectorPointer { flags, base, index, stride, result });
        let memory = self.memory(element);
        self.build().push(Recipe::WidenStore { memory, pattern: Pattern::Consecutive, address, value, mask: None });
    }

    /// A scalar load or store, with its operands and the type of its result.
    pub fn scalar_access(&mut self, shape: Shape) -> (Operation, Vec<Known>, Option<Scalar>) {
        let ty = self.number_type();
        let address = Known { value: self.scattered(self.buffers[1], ty.bytes(), shape), is_defined: false };
        match self.choices.chance(50) {
            false => (Operation::Load(self.memory(ty)), vec![address], Some(ty)),
            true => (Operation::Store(self.memory(ty)), vec![address, self.any(ty, shape)], None),
        }
    }
}

pub(super) fn load(maker: &mut Maker<'_>) {
    let ty = maker.number_type();
    let buffer = maker.choices.below(2);
    let (pattern, address) = maker.address(maker.buffers[buffer], ty);
    let mask = maker.mask(Shape::Either);
    let value = maker.load_at(ty, pattern, address, mask);
    maker.pool.push(Known { value, is_defined: buffer == 0 && mask.is_none() });
}

/// Takes the lanes of a round, loads them as far as it can, and counts those. It takes one scalable vector.
pub(super) fn first_fault_load(maker: &mut Maker<'_>) {
    let outer = maker.width;
    maker.width.uf = 1;
    let lanes = i64::from(maker.lanes());
    // A machine may split what lies between one round and two as it likes.
    let left = if maker.choices.chance(50) { maker.choices.between(1, lanes) } else { 2 * lanes };
    let bounds = [5, 5 + left].map(|number| maker.input(Scalar::I64, number));
    let mask_type = ValueType::varying(Scalar::BOOL, maker.width);
    let taken = maker.build().instruction(Opcode::TakeLanes, Flags::empty(), &bounds, mask_type);
    let ty = maker.number_type();
    let address = maker.evenly(maker.buffers[0], ty.bytes() as i64);
    let memory = maker.memory(ty);
    let mask = maker.choices.chance(70).then_some(taken);
    let [value, read] = [ValueType::varying(ty, maker.width), mask_type].map(|ty| maker.plan.fresh(ty));
    maker.build().push(Recipe::FirstFaultLoad { memory, address, mask, results: [value, read][..].into() });
    let length = maker.build().instruction(Opcode::Length, Flags::empty(), &[read], ValueType::uniform(Scalar::I64));
    maker.offer_unsure(value);
    maker.record(value);
    [read, length].into_iter().for_each(|value| _ = maker.offer(value, Flags::empty(), &[]));
    maker.width = outer;
}

pub(super) fn store(maker: &mut Maker<'_>) {
    let ty = maker.number_type();
    let (pattern, address) = maker.address(maker.buffers[1], ty);
    let mask = maker.mask(Shape::Either);
    let value = maker.any(ty, Shape::Either).value;
    let memory = maker.memory(ty);
    maker.build().push(Recipe::WidenStore { memory, pattern, address, value, mask });
}

pub(super) fn interleave(maker: &mut Maker<'_>) {
    let ty = maker.number_type();
    let factor = maker.choices.between(2, 4);
    let is_reverse = maker.choices.chance(30);
    let fields: Vec<u32> = (0..factor as u32).filter(|&field| field == 0 || !maker.choices.chance(25)).collect();
    let group = Arc::new(Group::new(
        factor as u32,
        fields.iter().map(|&field| (field, maker.memory(ty))).collect(),
        is_reverse,
    ));
    let address = maker.evenly(maker.buffers[1], factor * ty.bytes() as i64 * if is_reverse { -1 } else { 1 });
    let mask = maker.mask(Shape::Either);
    let mut stored = Values::new();
    let mut results = Values::new();
    match maker.choices.chance(40) {
        false => results.extend(fields.iter().map(|_| maker.plan.fresh(ValueType::varying(ty, maker.width)))),
        true => stored.extend(fields.iter().map(|_| maker.any(ty, Shape::Either).value)),
    }
    results.iter().for_each(|&result| maker.offer_unsure(result));
    maker.build().push(Recipe::Interleave { group, address, stored, mask, results });
}

//! Widened loads and stores.

use vplan_ir::{Access, Flags, Scalar, Type, Value};
use vplan_recipes::{Address, Memory, Pattern, ValueId};

use crate::Lowerer;

/// What still holds for an access once it has moved. Scopes do not: they may have started anew in each iteration.
pub(crate) fn access_of(memory: &Memory) -> Access {
    let mut access = Access::aligned(memory.access.align.min(memory.element.bytes().next_power_of_two()));
    (access.tag, access.is_speculative) = (memory.access.tag, memory.access.is_speculative);
    access
}

impl Lowerer<'_> {
    /// The lowest address of a part whose lanes lie side by side.
    pub(crate) fn lowest(&mut self, address: ValueId, part: u32, is_reverse: bool) -> Value {
        if self.is_scalable {
            return self.end_of_part(address, part, is_reverse);
        }
        let vf = self.width(address).vf;
        self.lane_of(address, part * vf + if is_reverse { vf - 1 } else { 0 })
    }

    /// The address and the mask for one part, as a masked instruction takes them. A plain one needs no mask.
    fn place(
        &mut self,
        pattern: Pattern,
        address: ValueId,
        mask: Option<ValueId>,
        part: u32,
    ) -> (Value, Option<Value>) {
        let width = self.width(address);
        let is_reverse = pattern == Pattern::Reverse;
        let mask = mask.map(|mask| {
            let lanes = self.part(mask, part, width);
            self.oriented(lanes, is_reverse)
        });
        if pattern == Pattern::Scattered {
            let all = self.ir.int(self.vector(Scalar::BOOL, width.vf), 1);
            return (self.part(address, part, width), mask.or(Some(all)));
        }
        (self.lowest(address, part, is_reverse), mask)
    }

    pub(crate) fn load(
        &mut self,
        memory: &Memory,
        pattern: Pattern,
        address: ValueId,
        mask: Option<ValueId>,
        part: u32,
    ) -> Value {
        let ty = self.vector(memory.element, self.width(address).vf);
        let (address, mask) = self.place(pattern, address, mask, part);
        let mut access = access_of(memory);
        // A back end may split a load that it does not know to be aligned.
        if memory.is_vector_aligned && pattern != Pattern::Scattered {
            access.align = u64::from(ty.bits() / 8);
        }
        let vector = self.read(ty, address, mask, access);
        self.oriented(vector, pattern == Pattern::Reverse)
    }

    /// One part of a load in which so many `lanes` share each element.
    pub(crate) fn load_shared(&mut self, memory: &Memory, lanes: u32, address: ValueId, part: u32) -> Value {
        let vf = self.width(address).vf;
        let first = part * vf / lanes;
        let ty = Type::vector(memory.element, vf.div_ceil(lanes));
        let is_dense = matches!(&memory.address, Address::Shared(shared) if shared.stride == memory.element.bytes());
        let elements = if is_dense && ty.lanes() > 1 {
            let lowest = self.lane_of(address, first);
            self.ir.load(ty, lowest, access_of(memory))
        } else {
            (0..ty.lanes()).fold(self.ir.poison(ty), |elements, place| {
                let own = self.lane_of(address, first + place);
                let element = self.ir.load(memory.element, own, access_of(memory));
                self.ir.insert(elements, element, place)
            })
        };
        self.ir.permute(elements, (0..vf).map(|lane| lane / lanes))
    }

    pub(crate) fn store(
        &mut self,
        memory: &Memory,
        pattern: Pattern,
        address: ValueId,
        vector: Value,
        mask: Option<ValueId>,
        part: u32,
    ) {
        let (address, mask) = self.place(pattern, address, mask, part);
        let vector = self.oriented(vector, pattern == Pattern::Reverse);
        self.write(address, vector, mask, access_of(memory));
    }

    /// A packed load or store, one register at a time. Gives the parts that a load has read.
    pub(crate) fn packed(
        &mut self,
        memory: &Memory,
        address: ValueId,
        mask: ValueId,
        stored: Option<ValueId>,
    ) -> Vec<Value> {
        if self.is_scalable {
            return self.scalable_packed(memory, address, mask, stored);
        }
        let width = self.width(address);
        let mut cursor = self.scalar(address);
        let mut access = access_of(memory);
        let lanes = (self.target.vector_bits / memory.element.bits().max(32)).clamp(1, width.vf);
        access.is_packed = true;
        let mut parts: Vec<Value> = Vec::new();
        for part in 0..width.uf {
            let masks = self.part(mask, part, width);
            let values = stored.map(|value| self.part(value, part, width));
            let mut pieces: Vec<Value> = Vec::new();
            for first in (0..width.vf).step_by(lanes as usize) {
                let mask = self.slice(masks, first, lanes);
                match values.map(|values| self.slice(values, first, lanes)) {
                    Some(piece) => self.write(cursor, piece, Some(mask), access),
                    None => pieces.push(self.read(Type::vector(memory.element, lanes), cursor, Some(mask), access)),
                }
                let count = self.count_of(mask);
                cursor = self.ir.ptr_add(cursor, count, memory.element.bytes(), Flags::empty());
            }
            parts.extend((!pieces.is_empty()).then(|| self.concatenated(&pieces)));
        }
        parts
    }

    pub(crate) fn read(&mut self, ty: Type, address: Value, mask: Option<Value>, access: Access) -> Value {
        let Some(mask) = mask else { return self.ir.load(ty, address, access) };
        let idle = self.ir.poison(ty);
        self.ir.masked_load(address, mask, idle, access)
    }

    pub(crate) fn write(&mut self, address: Value, vector: Value, mask: Option<Value>, access: Access) {
        match mask {
            Some(mask) => self.ir.masked_store(address, vector, mask, access),
            None => self.ir.store(address, vector, access),
        };
    }
}

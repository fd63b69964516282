//! Records, packed accesses and first-faulting loads.

use vplan_ir::{BinaryOp, CastOp, Flags, ScalableOp, Scalar, Value};
use vplan_recipes::{Group, Memory, ValueId, Width};

use crate::Lowerer;
use crate::memory::access_of;

impl Lowerer<'_> {
    pub(crate) fn load_first_faulting(
        &mut self,
        memory: &Memory,
        address: ValueId,
        mask: Option<ValueId>,
        [value, read]: [ValueId; 2],
    ) {
        let width = self.width(address);
        let mask_type = self.vector(Scalar::BOOL, width.vf);
        let wanted = match mask {
            Some(mask) => self.part(mask, 0, width),
            None => self.ir.int(mask_type, 1),
        };
        let start = self.lowest(address, 0, false);
        let op = ScalableOp::FirstFaultLoad(access_of(memory));
        let loaded = self.ir.scalable(op, &[start, wanted], self.vector(memory.element, width.vf));
        let lanes_read = self.ir.scalable(ScalableOp::LanesRead, &[loaded], mask_type);
        self.set_parts(value, vec![loaded]);
        self.set_parts(read, vec![lanes_read]);
    }

    /// Gives the parts that a load has read.
    pub(crate) fn scalable_packed(
        &mut self,
        memory: &Memory,
        address: ValueId,
        mask: ValueId,
        stored: Option<ValueId>,
    ) -> Vec<Value> {
        let width = self.width(address);
        let ty = self.vector(memory.element, width.vf);
        let mut cursor = self.scalar(address);
        let mut access = access_of(memory);
        access.is_packed = stored.is_none();
        let mut parts: Vec<Value> = Vec::new();
        for part in 0..width.uf {
            let on = self.part(mask, part, width);
            let count = self.count_on(on);
            match stored {
                Some(value) => {
                    let value = self.part(value, part, width);
                    let packed = self.ir.scalable(ScalableOp::Compress, &[value, on], ty);
                    let filled = self.leading(count, width.vf);
                    self.write(cursor, packed, Some(filled), access);
                }
                None => parts.push(self.read(ty, cursor, Some(on), access)),
            }
            cursor = self.ir.ptr_add(cursor, count, memory.element.bytes(), Flags::empty());
        }
        parts
    }

    /// One wide access for each part. A back end makes an access to records of that and of the fields' operations.
    pub(crate) fn scalable_load_group(
        &mut self,
        group: &Group,
        address: ValueId,
        mask: Option<ValueId>,
        results: &[ValueId],
    ) {
        let width = self.width(address);
        let field_type = self.vector(group.element(), width.vf);
        // The gap after the highest record may lie outside the object. Any other lies before a field that whole vectors read,
        // so the highest of several is moved back, and takes the gaps before its records.
        let reads_gaps = mask.is_none() && width.uf > 1;
        let highest = if group.is_reverse { 0 } else { width.uf - 1 };
        let mut fields: Vec<Vec<Value>> = vec![Vec::new(); results.len()];
        for part in 0..width.uf {
            let moved_by = if reads_gaps && part == highest { group.trailing_gap() } else { 0 };
            let mut start = self.lowest(address, part, group.is_reverse);
            if moved_by > 0 {
                let back = self.ir.int(Scalar::I64, -i64::from(moved_by));
                start = self.ir.ptr_add(start, back, group.element().bytes(), Flags::empty());
            }
            let on = self.lanes_of_records(group, mask, part, width);
            let on = if reads_gaps { on } else { self.without_gaps(group, on, false, width.vf) };
            let records = self.read(field_type.with_lanes(width.vf * group.factor), start, on, group.access());
            for (parts, &(field, _)) in fields.iter_mut().zip(&group.members) {
                let field = ScalableOp::Field { factor: group.factor, field: field + moved_by };
                let values = self.ir.scalable(field, &[records], field_type);
                parts.push(self.oriented(values, group.is_reverse));
            }
        }
        results.iter().zip(fields).for_each(|(&result, parts)| self.set_parts(result, parts));
    }

    pub(crate) fn scalable_store_group(
        &mut self,
        group: &Group,
        address: ValueId,
        mask: Option<ValueId>,
        stored: &[ValueId],
    ) {
        let width = self.width(address);
        for part in 0..width.uf {
            let lowest = self.lowest(address, part, group.is_reverse);
            let on = self.lanes_of_records(group, mask, part, width);
            let on = self.without_gaps(group, on, true, width.vf);
            let mut values = vec![self.ir.poison(self.vector(group.element(), width.vf)); group.factor as usize];
            for (&(field, _), &value) in group.members.iter().zip(stored) {
                let value = self.part(value, part, width);
                values[field as usize] = self.oriented(value, group.is_reverse);
            }
            let records = self.interleaved(&values);
            self.write(lowest, records, on, group.access());
        }
    }

    /// One part of a mask, with each lane repeated for the fields of its record.
    fn lanes_of_records(&mut self, group: &Group, mask: Option<ValueId>, part: u32, width: Width) -> Option<Value> {
        let on = self.part(mask?, part, width);
        let on = self.oriented(on, group.is_reverse);
        Some(self.interleaved(&vec![on; group.factor as usize]))
    }

    /// A store leaves out every gap. A load leaves out the one at the end, which may lie outside the object.
    fn without_gaps(&mut self, group: &Group, of_lanes: Option<Value>, is_store: bool, vf: u32) -> Option<Value> {
        let is_accessed = |field: u32| match is_store {
            true => group.members.iter().any(|&(member, _)| member == field),
            false => field < group.factor - group.trailing_gap(),
        };
        if (0..group.factor).all(is_accessed) {
            return of_lanes;
        }
        // LLVM 22 cannot compile what it makes of two constant masks that are interleaved.
        let element = if group.factor.is_power_of_two() { Scalar::Int(group.factor.max(8) as u8) } else { Scalar::I32 };
        let numbers = self.lane_numbers(element, vf * group.factor);
        let ty = self.ir.ty(numbers);
        let accessed: i64 = (0..group.factor).filter(|&field| is_accessed(field)).map(|field| 1 << field).sum();
        let [factor, accessed] = [group.factor.into(), accessed].map(|number| self.ir.int(ty, number));
        let fields = self.ir.op(BinaryOp::URem, &[numbers, factor]);
        let bits = self.ir.op(BinaryOp::LShr, &[accessed, fields]);
        let of_fields = self.ir.cast(CastOp::Trunc, bits, Scalar::BOOL);
        Some(of_lanes.map_or(of_fields, |of_lanes| self.ir.op(BinaryOp::And, &[of_lanes, of_fields])))
    }

    fn interleaved(&mut self, fields: &[Value]) -> Value {
        let field = self.ir.ty(fields[0]);
        self.ir.scalable(ScalableOp::Interleave, fields, field.with_lanes(field.lanes() * fields.len() as u32))
    }
}

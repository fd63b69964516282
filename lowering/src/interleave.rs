//! Interleave groups: one wide access, and shuffles between records and fields.

use itertools::Itertools;
use vplan_ir::{Flags, Scalar, Type, Value};
use vplan_recipes::{Group, ValueId};

use crate::Lowerer;

/// The record, counted from the lowest address, of a lane. It is also the lane of a record.
fn record_of(group: &Group, lane: u32, vf: u32) -> u32 {
    if group.is_reverse { vf - 1 - lane } else { lane }
}

/// What a scattered record is moved as: an integer, if it fits one.
fn record_type(group: &Group) -> Type {
    let fields = Type::vector(group.element(), group.factor);
    if fields.bits() <= 64 { Scalar::Int(fields.bits() as u8).into() } else { fields }
}

impl Lowerer<'_> {
    pub(crate) fn load_group(&mut self, group: &Group, address: ValueId, mask: Option<ValueId>, results: &[ValueId]) {
        let width = self.width(address);
        let vf = width.vf;
        let all = width.vf * group.factor;
        // The gap after the last record may lie outside the object, so the pieces that would reach it are moved back.
        let is_in_pieces = group.trailing_gap() > 0 && mask.is_none();
        let start_of = |piece: u32| (piece * vf).min(if is_in_pieces { all - group.trailing_gap() - vf } else { all });
        let mut fields: Vec<Vec<Value>> = vec![Vec::new(); results.len()];
        for part in 0..width.uf {
            let lowest = self.lowest(address, part, group.is_reverse);
            let records = if group.is_scattered {
                self.load_records(group, address, part)
            } else if is_in_pieces {
                let pieces = (0..group.factor).map(|piece| {
                    let index = self.ir.int(Scalar::I64, start_of(piece).into());
                    let address = self.ir.ptr_add(lowest, index, group.element().bytes(), Flags::empty());
                    self.ir.load(Type::vector(group.element(), vf), address, group.access())
                });
                let pieces = pieces.collect_vec();
                self.concatenated(&pieces)
            } else {
                let mask = mask.map(|mask| self.part(mask, part, width));
                let mask = mask.map(|mask| self.record_mask(group, mask));
                self.read(Type::vector(group.element(), all), lowest, mask, group.access())
            };
            for (parts, (field, _)) in fields.iter_mut().zip(&group.members) {
                let places = (0..vf).map(|lane| record_of(group, lane, vf) * group.factor + field);
                // What lies in a piece that was moved back is that much further on in it.
                let moved_by = |piece: u32| piece * vf - start_of(piece);
                parts.push(self.ir.permute(records, places.map(|place| place + moved_by(place / vf))));
            }
        }
        results.iter().zip(fields).for_each(|(&result, parts)| self.set_parts(result, parts));
    }

    pub(crate) fn store_group(&mut self, group: &Group, address: ValueId, mask: Option<ValueId>, stored: &[ValueId]) {
        let width = self.width(address);
        let vf = width.vf;
        for part in 0..width.uf {
            let fields = stored.iter().map(|&value| self.part(value, part, width)).collect_vec();
            let fields = self.concatenated(&fields);
            let places = (0..vf).cartesian_product(0..group.factor).map(|(record, field)| {
                let member = group.members.iter().position(|&(member, _)| member == field).unwrap_or(0);
                member as u32 * vf + record_of(group, record, vf)
            });
            let records = self.ir.permute(fields, places);
            if group.is_scattered {
                self.store_records(group, address, part, records);
                continue;
            }
            let all = group.has_gaps().then(|| self.ir.int(Type::vector(Scalar::BOOL, vf), 1));
            let mask = mask.map(|mask| self.part(mask, part, width)).or(all);
            let mask = mask.map(|mask| self.record_mask(group, mask));
            let lowest = self.lowest(address, part, group.is_reverse);
            self.write(lowest, records, mask, group.access());
        }
    }

    /// The scattered records of one part, end to end.
    fn load_records(&mut self, group: &Group, address: ValueId, part: u32) -> Value {
        let vf = self.width(address).vf;
        let record = record_type(group);
        let load = |lane: u32| {
            let own = self.lane_of(address, part * vf + lane);
            self.ir.load(record, own, group.access())
        };
        let records = (0..vf).map(load).collect_vec();
        if record.is_vector() {
            return self.concatenated(&records);
        }
        let none = self.ir.poison(Type::vector(record.element(), vf));
        let words = records.into_iter().zip(0..).fold(none, |words, (word, lane)| self.ir.insert(words, word, lane));
        self.ir.bitcast(words, Type::vector(group.element(), vf * group.factor))
    }

    fn store_records(&mut self, group: &Group, address: ValueId, part: u32, records: Value) {
        let vf = self.width(address).vf;
        let record = record_type(group);
        let words = (!record.is_vector()).then(|| self.ir.bitcast(records, Type::vector(record.element(), vf)));
        for lane in 0..vf {
            let own = match words {
                Some(words) => self.ir.extract(words, lane),
                None => self.slice(records, lane * group.factor, group.factor),
            };
            let place = self.lane_of(address, part * vf + lane);
            self.ir.store(place, own, group.access());
        }
    }

    /// A mask with a lane for each field of each record. Gaps are off.
    fn record_mask(&mut self, group: &Group, mask: Value) -> Value {
        let vf = self.ir.ty(mask).lanes();
        let off = self.ir.int(self.ir.ty(mask), 0);
        let lanes = (0..vf).cartesian_product(0..group.factor).map(|(record, field)| {
            if group.members.iter().any(|&(member, _)| member == field) { record_of(group, record, vf) } else { vf }
        });
        self.ir.shuffle(mask, off, lanes)
    }

    /// Vectors of one type, end to end.
    pub(crate) fn concatenated(&mut self, vectors: &[Value]) -> Value {
        if let &[only] = vectors {
            return only;
        }
        let (left, right) = vectors.split_at(vectors.len().next_power_of_two() / 2);
        let left = self.concatenated(left);
        let mut right = self.concatenated(right);
        let long = self.ir.ty(left).lanes();
        let short = self.ir.ty(right).lanes();
        if short < long {
            right = self.ir.permute(right, (0..long).map(|lane| lane.min(short)));
        }
        self.ir.shuffle(left, right, 0..long + short)
    }

    /// Some neighbouring lanes of a vector.
    pub(crate) fn slice(&mut self, vector: Value, first: u32, lanes: u32) -> Value {
        if self.ir.ty(vector).lanes() == lanes { vector } else { self.ir.permute(vector, first..first + lanes) }
    }
}

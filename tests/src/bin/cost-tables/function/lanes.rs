//! The work that moves lanes: by shuffles on fixed vectors, and by intrinsics on scalable ones.

use vplan_ir::{Scalar, Type};

use super::writer::{Value, Writer};
use crate::machines::Arch;
use crate::probe::Probe;

impl Writer<'_> {
    pub fn broadcast(&mut self, element: Scalar) -> Value {
        let ty = self.shaped(element);
        let scalar = self.parameter(element.into());
        let first = self.define(ty, format!("insertelement {} poison, {scalar}, i32 0", self.spell(ty)));
        let zeros = self.constant(self.shaped(Scalar::I32), "zeroinitializer");
        self.define(ty, format!("shufflevector {first}, {first}, {zeros}"))
    }

    pub fn reverse(&mut self) -> Value {
        let value = self.operand(self.probe.element);
        if self.machine.is_scalable() {
            return self.call(value.ty, "vector.reverse", &[value]);
        }
        self.shuffle(&value, &value, (0..self.probe.lanes).rev())
    }

    pub fn splice(&mut self) -> Value {
        let Probe { element, lanes, .. } = self.probe;
        let old = self.operand(element);
        let new = self.operand(element);
        if self.machine.is_scalable() {
            let last = self.constant(Scalar::I32.into(), "-1");
            return self.call(old.ty, "vector.splice", &[old, new, last]);
        }
        self.shuffle(&old, &new, lanes - 1..2 * lanes - 1)
    }

    pub fn pack(&mut self) -> Value {
        let Probe { element, lanes, .. } = self.probe;
        let ty = self.shaped(element);
        (0..lanes).fold(self.constant(ty, "poison"), |vector, lane| {
            let source = format!("asm sideeffect \"\", \"={}\"()", self.register_class(element));
            let scalar = self.define(element.into(), format!("call {} {source}", self.spell(element.into())));
            self.define(ty, format!("insertelement {vector}, {scalar}, i32 {lane}"))
        })
    }

    /// Uses every lane of a fixed vector, or one lane of a scalable one, at an index that is no constant.
    pub fn unpack(&mut self) {
        let Probe { element, lanes, .. } = self.probe;
        let vector = self.operand(element);
        let indices = if self.machine.is_scalable() {
            vec![self.parameter(Scalar::I64.into())]
        } else {
            (0..lanes).map(|lane| self.constant(Scalar::I32.into(), &lane.to_string())).collect()
        };
        for index in indices {
            let scalar = self.define(element.into(), format!("extractelement {vector}, {index}"));
            self.consume(scalar);
        }
    }

    pub fn compress(&mut self) -> Value {
        let value = self.operand(self.probe.element);
        let mask = self.operand(Scalar::BOOL);
        let rest = self.constant(value.ty, "poison");
        self.call(value.ty, "experimental.vector.compress", &[value, mask, rest])
    }

    /// One vector for each field of the records in `all`.
    pub fn deinterleave(&mut self, all: &Value, fields: u32) -> Vec<Value> {
        let Probe { element, lanes, .. } = self.probe;
        if self.machine.is_scalable() {
            let types = vec![self.shaped(element); fields as usize];
            return self.call_for_several(&types, &format!("@llvm.vector.deinterleave{fields}({all})"));
        }
        // LLVM finds a load of records only behind shuffles of one operand.
        let has_such_loads = matches!(self.machine.arch, Arch::Aarch64 | Arch::RiscV);
        let other = if has_such_loads { self.constant(all.ty, "poison") } else { all.clone() };
        (0..fields).map(|field| self.shuffle(all, &other, (0..lanes).map(|lane| lane * fields + field))).collect()
    }

    /// The records that have one field from each of `parts`.
    pub fn interleave(&mut self, mut parts: Vec<Value>) -> Value {
        let Probe { element, lanes, .. } = self.probe;
        let fields = parts.len() as u32;
        if self.machine.is_scalable() {
            return self.call(Type::vector(element, lanes * fields), &format!("vector.interleave{fields}"), &parts);
        }
        parts.resize(fields.next_power_of_two() as usize, self.constant(self.shaped(element), "poison"));
        while parts.len() > 2 {
            let joined = parts.chunks(2).map(|two| self.shuffle(&two[0], &two[1], 0..2 * two[0].ty.lanes()));
            parts = joined.collect();
        }
        let order = (0..lanes * fields).map(|at| at % fields * lanes + at / fields);
        self.shuffle(&parts[0], &parts[1], order)
    }
}

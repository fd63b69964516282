//! Accesses to vectors that are shorter than their carriers. No spare lane may touch memory.

use vplan_ir::{Access, Inst, InstKind, Op, Scalar, Type, Value};

use super::values::{Carried, Fitter};
use crate::expand::{int, part_at};

impl Fitter<'_, '_> {
    /// A short vector is read lane by lane. In one wider scalar, a lane that is poison would spread to the others.
    pub(super) fn load(&mut self, address: Value, access: Access, ty: Type) -> Carried {
        let address = self.scalar(address);
        if let Some(carrier) = self.set.carrier(ty).filter(|carrier| carrier.lanes() == ty.lanes()) {
            return Carried::Whole(self.ir.load(carrier, address, access));
        }
        let scalar = self.set.scalar_carrier(ty.element());
        let load = |lane: u32| {
            let (address, access) = part_at(self.ir, address, access, u64::from(lane) * scalar.bytes());
            self.ir.load(scalar, address, access)
        };
        let scalars = (0..ty.lanes()).map(load).collect();
        self.pack(ty, scalars)
    }

    /// Gives the last store. A short vector is frozen, and can then be written as wider scalars.
    pub(super) fn store(&mut self, address: Value, old: Value, access: Access) -> Value {
        let address = self.scalar(address);
        let ty = self.ir.ty(old);
        // Splitting has left a power of two of lanes.
        let word = int(ty.bits().min(64));
        let words = self.set.carrier(ty).map(|carrier| (carrier, Type::vector(word, carrier.bits() / word.bits())));
        let scalars: Vec<Value> = match words {
            Some((carrier, _)) if carrier.lanes() == ty.lanes() => vec![self.whole_as(old, carrier)],
            Some((carrier, words)) if ty.element().is_int() && ty.lanes() > 1 && self.set.has_type(words) => {
                let vector = self.whole_as(old, carrier);
                let frozen = self.ir.op(Op::Freeze, &[vector]);
                let repacked = self.bitcast(frozen, words);
                (0..ty.bits() / word.bits()).map(|lane| self.extract((repacked, lane))).collect()
            }
            _ => (0..ty.lanes()).map(|lane| self.lane(old, lane)).collect(),
        };
        let mut last = old;
        for (index, scalar) in (0..).zip(scalars) {
            let (address, access) = part_at(self.ir, address, access, index * self.ir.ty(scalar).element().bytes());
            last = self.ir.store(address, scalar, access);
        }
        last
    }

    /// A masked access, with the spare lanes off.
    pub(super) fn masked(&mut self, inst: &Inst) -> Value {
        let is_load = matches!(inst.kind, InstKind::MaskedLoad(_));
        let (mask_at, data_at) = if is_load { (1, 2) } else { (2, 1) };
        let mask = inst.operands[mask_at];
        let ty = self.ir.ty(inst.operands[data_at]);
        let carrier = self.set.carrier(ty).expect("the set has the access only with its vectors");
        let mut access = inst.clone();
        access.operands[0] = self.scalar(inst.operands[0]);
        access.operands[data_at] = self.whole_as(inst.operands[data_at], carrier);
        access.operands[mask_at] = if carrier.lanes() == ty.lanes() {
            self.whole_as(mask, carrier.with_element(Scalar::BOOL))
        } else {
            let signs = self.signs_as(mask, carrier.with_element(int(ty.element().bits())));
            let signs = self.padded(signs, ty.lanes(), 0);
            self.mask_from(signs)
        };
        self.ir.push(access, if is_load { carrier } else { Type::VOID })
    }
}

//! The carrier of each value, in the form that a user needs. An *old* value is one from before fitting, and may have any type.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;
use vplan_ir::{
    Block, Builder, CastOp, Constant, Inst, InstKind, IntPredicate, Scalar, Type, Value, ValueDef, low_bits,
};

use crate::InstructionSet;
use crate::expand::with_constant;

#[derive(Clone)]
pub(super) enum Carried {
    Whole(Value),
    /// Just for a type that has no [carrier](InstructionSet::carrier).
    Lanes(Vec<Value>),
}

#[derive(Default)]
pub(super) struct Carriers {
    replaced: SecondaryMap<Value, Carried>,
    /// For a mask that was made of them, its *signs*: integers that are all ones or all zeros.
    signs: SecondaryMap<Value, Value>,
    /// Old values with another number of lanes. Each serves only its own block, which is sure to come after its source.
    resized: FxHashMap<(Block, Value, Type), Value>,
}

impl Carriers {
    pub fn is_empty(&self) -> bool {
        self.replaced.is_empty()
    }

    pub fn get(&self, old: Value) -> Option<&Carried> {
        self.replaced.get(old)
    }

    pub fn replace(&mut self, old: Value, carried: Carried) {
        self.replaced.insert(old, carried);
    }
}

/// A lane of a vector that has a type of the set.
pub(super) type Source = (Value, u32);

pub(super) struct Fitter<'s, 'f> {
    pub ir: &'s mut Builder<'f>,
    pub set: &'s InstructionSet,
    pub carriers: &'s mut Carriers,
}

impl Fitter<'_, '_> {
    /// The type of an old value's carrier, unless it is carried lane by lane. A mask keeps the lanes of what was compared.
    pub fn carrier_of(&self, old: Value) -> Option<Type> {
        let ty = self.ir.ty(old);
        match self.carriers.get(old) {
            Some(&Carried::Whole(whole)) => Some(self.ir.ty(whole)),
            _ if ty.is_vector() => self.set.carrier(ty),
            _ => Some(self.set.scalar_carrier(ty.element()).into()),
        }
    }

    pub fn scalar(&mut self, old: Value) -> Value {
        self.whole_as(old, self.set.scalar_carrier(self.ir.ty(old).element()).into())
    }

    /// An old value as the type `ty`, which differs from that of its carrier at most in the number of spare lanes.
    pub fn whole_as(&mut self, old: Value, ty: Type) -> Value {
        let whole = match self.carriers.get(old) {
            Some(&Carried::Whole(whole)) => whole,
            _ if self.ir.ty(old) == ty => old,
            _ if let Some(constant) = self.constant(old) => return self.constant_as(constant, ty, |bits| bits),
            _ => old,
        };
        if self.ir.ty(whole) == ty {
            return whole;
        }
        let key = (self.ir.block, old, ty);
        if let Some(&known) = self.carriers.resized.get(&key) {
            return known;
        }
        let resized = if ty.element() == Scalar::BOOL {
            let signs = self.signs_as(old, self.signs_type(ty));
            self.mask_from(signs)
        } else {
            self.gather(ty, (0..self.ir.ty(old).lanes()).map(|lane| Some((whole, lane))))
        };
        self.carriers.resized.insert(key, resized);
        resized
    }

    /// What an old value is, if it is a constant. Dead code may use a value that has no carrier yet, and gets poison.
    fn constant(&self, old: Value) -> Option<Constant> {
        match self.ir.function.def(old) {
            ValueDef::Constant(constant) => Some(constant.clone()),
            _ if self.carriers.get(old).is_none() && !self.set.has_type(self.ir.ty(old)) => Some(Constant::Poison),
            _ => None,
        }
    }

    fn constant_as(&mut self, constant: Constant, ty: Type, convert: impl Fn(u64) -> u64) -> Value {
        let constant = match constant {
            Constant::Bits(bits) => Constant::Bits(convert(bits)),
            Constant::Lanes(lanes) => {
                let lane = |lane: usize| lanes.get(lane).map_or(Some(0), |bits| bits.map(&convert));
                Constant::Lanes((0..ty.lanes() as usize).map(lane).collect())
            }
            // Any bits will do, and those above an odd width have to be zeros.
            Constant::Undef => Constant::Bits(0),
            other => other,
        };
        self.ir.function.constant(ty, constant)
    }

    /// The carrier of one lane of an old vector. A scalar stands for all lanes.
    pub fn lane(&mut self, old: Value, lane: u32) -> Value {
        let ty = self.ir.ty(old);
        let scalar = self.set.scalar_carrier(ty.element());
        if !ty.is_vector() {
            return self.scalar(old);
        }
        if let Some(constant) = self.constant(old) {
            let own = match constant {
                Constant::Lanes(lanes) => lanes[lane as usize].map_or(Constant::Poison, Constant::Bits),
                same_in_all => same_in_all,
            };
            return self.constant_as(own, scalar.into(), |bits| bits);
        }
        if let Some(Carried::Lanes(lanes)) = self.carriers.get(old) {
            return lanes[lane as usize];
        }
        let carrier = self.carrier_of(old).expect("a vector is carried whole or by lanes");
        let vector = match scalar {
            Scalar::BOOL => self.signs_as(old, self.signs_type(carrier)),
            _ => self.whole_as(old, carrier),
        };
        let bits = self.extract((vector, lane));
        match scalar {
            Scalar::BOOL => self.ir.cast(CastOp::Trunc, bits, scalar),
            Scalar::Ptr => self.ir.cast(CastOp::IntToPtr, bits, scalar),
            _ => self.bitcast(bits, scalar.into()),
        }
    }

    /// The carrier of a scalar, as a lane of `element` holds it.
    pub fn as_lane(&mut self, scalar: Value, element: Scalar) -> Value {
        match self.ir.ty(scalar).element() {
            Scalar::BOOL => self.ir.cast(CastOp::SExt, scalar, element),
            Scalar::Ptr => self.ir.cast(CastOp::PtrToInt, scalar, element),
            _ => self.bitcast(scalar, element.into()),
        }
    }

    /// What carries a vector of type `ty`, given the carriers of its lanes.
    pub fn pack(&mut self, ty: Type, scalars: Vec<Value>) -> Carried {
        let Some(carrier) = self.set.carrier(ty) else { return Carried::Lanes(scalars) };
        let in_register = self.signs_type(carrier);
        let mut vector = self.ir.poison(in_register);
        for (lane, scalar) in (0..).zip(scalars) {
            let scalar = self.as_lane(scalar, in_register.element());
            vector = self.ir.insert(vector, scalar, lane);
        }
        Carried::Whole(if in_register == carrier { vector } else { self.mask_from(vector) })
    }

    /// For a mask, the type of its signs. Any other carrier is its own.
    pub fn signs_type(&self, carrier: Type) -> Type {
        match carrier.element() {
            Scalar::BOOL => self.set.signs(carrier.lanes()).expect("the set has a mask only with its signs"),
            _ => carrier,
        }
    }

    /// The signs of an old mask, as integers of type `ty`.
    pub fn signs_as(&mut self, old: Value, ty: Type) -> Value {
        if let Some(constant) = self.constant(old) {
            return self.constant_as(constant, ty, |bit| bit * low_bits(ty.element().bits()));
        }
        let carrier = self.carrier_of(old).expect("a mask whose signs fit a register has a carrier");
        let mask = self.whole_as(old, carrier);
        let signs = match self.carriers.signs.get(mask) {
            Some(&signs) => signs,
            None if carrier.lanes() == ty.lanes() => self.ir.cast(CastOp::SExt, mask, ty.element()),
            None => self.ir.cast(CastOp::SExt, mask, self.signs_type(carrier).element()),
        };
        self.repeat_or_cut(signs, self.ir.ty(old).lanes(), ty)
    }

    pub fn mask_from(&mut self, signs: Value) -> Value {
        let mask = with_constant(self.ir, IntPredicate::Slt, signs, 0);
        self.carriers.signs.insert(mask, signs);
        mask
    }

    /// The first `lanes` integers of a vector, as those of `ty`. A wider lane is filled with copies, and a narrower one gets the
    /// lowest bits.
    pub fn repeat_or_cut(&mut self, vector: Value, lanes: u32, ty: Type) -> Value {
        let from = self.ir.ty(vector);
        let narrow = from.element().min(ty.element());
        let in_narrow_lanes = |ty: Type| Type::vector(narrow, ty.bits() / narrow.bits());
        let old_step = from.element().bits() / narrow.bits();
        let new_step = ty.element().bits() / narrow.bits();
        let parts = self.bitcast(vector, in_narrow_lanes(from));
        let sources = (0..lanes * new_step).map(|part| Some((parts, part / new_step * old_step)));
        let gathered = self.gather(in_narrow_lanes(ty), sources);
        self.bitcast(gathered, ty)
    }

    /// The first `lanes` lanes of a vector, with these bits in the spare ones.
    pub fn padded(&mut self, vector: Value, lanes: u32, bits: u64) -> Value {
        let ty = self.ir.ty(vector);
        let padding = self.ir.function.splat_bits(ty, bits);
        self.gather(ty, (0..ty.lanes()).map(|lane| Some((if lane < lanes { vector } else { padding }, lane))))
    }

    /// The same bits as another type. One bitcast undoes another.
    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        let earlier = self.ir.function.inst(value).filter(|inst| inst.op() == Some(CastOp::Bitcast.into()));
        let source = earlier.map(|inst| inst.operands[0]).filter(|&source| self.ir.ty(source) == ty);
        match source {
            _ if self.ir.ty(value) == ty => value,
            Some(source) => source,
            None => self.ir.bitcast(value, ty),
        }
    }

    /// A vector of type `ty` that starts with these lanes. They come from at most two vectors, of one type.
    ///
    /// Splitting cuts vectors by halves, so shuffles often follow each other. Two become one wherever that has two operands too.
    pub fn gather(&mut self, ty: Type, sources: impl Iterator<Item = Option<Source>>) -> Value {
        let vectors = |sources: &[Option<Source>]| sources.iter().flatten().map(|it| it.0).unique().collect_vec();
        let is_in_place = |sources: &[Option<Source>], vector: Value| {
            let stays = |(lane, source): (u32, &Option<Source>)| source.is_none_or(|it| it == (vector, lane));
            self.ir.ty(vector) == ty && (0..).zip(sources).all(stays)
        };
        let direct = sources.collect_vec();
        let earlier = direct.iter().map(|source| self.before_shuffle((*source)?)).collect_vec();
        for sources in [&direct, &earlier] {
            if let [only] = vectors(sources)[..]
                && is_in_place(sources, only)
            {
                return only;
            }
        }
        let types = vectors(&earlier).into_iter().map(|vector| self.ir.ty(vector)).collect_vec();
        let sources = if types.len() <= 2 && types.iter().all_equal() { earlier } else { direct };
        let (left, right) = match vectors(&sources)[..] {
            [] => return self.ir.poison(ty),
            [only] => (only, self.ir.poison(self.ir.ty(only))),
            [left, right, ..] => (left, right),
        };
        let length = self.ir.ty(left).lanes();
        let pick = |at: usize| sources.get(at)?.map(|(vector, lane)| if vector == left { lane } else { length + lane });
        let picks = (0..ty.lanes() as usize).map(pick).collect();
        self.ir.push(Inst::new(InstKind::Shuffle(picks), &[left, right]), ty)
    }

    /// Where a lane was before the shuffle that made its vector, if one did. `None` for poison.
    fn before_shuffle(&self, source @ (vector, lane): Source) -> Option<Source> {
        match self.ir.function.def(vector) {
            ValueDef::Constant(Constant::Poison) => None,
            ValueDef::Inst(Inst { kind: InstKind::Shuffle(picks), operands, .. }) if self.is_in_set(operands) => {
                let length = self.ir.ty(operands[0]).lanes();
                let pick = picks[lane as usize]?;
                Some((operands[(pick / length) as usize], pick % length))
            }
            _ => Some(source),
        }
    }

    /// The host's own instructions may have other operands.
    fn is_in_set(&self, operands: &[Value]) -> bool {
        operands.iter().all(|&operand| self.set.has_type(self.ir.ty(operand)))
    }

    /// One lane as a scalar. If it has been inserted, that is the scalar itself.
    pub fn extract(&mut self, source: Source) -> Value {
        let ty = self.ir.ty(source.0);
        let Some((mut vector, lane)) = self.before_shuffle(source) else { return self.ir.poison(ty.element()) };
        let whole = vector;
        for _ in 0..ty.lanes() {
            let Some(insert) = self.ir.function.inst(vector).filter(|inst| inst.kind == InstKind::Insert) else {
                break;
            };
            match self.ir.function.constant_bits(insert.operands[2]) {
                Some(at) if at == lane.into() => return insert.operands[1],
                Some(_) => vector = insert.operands[0],
                None => break,
            }
        }
        self.ir.extract(whole, lane)
    }
}

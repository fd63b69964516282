//! Each kind of instruction, on carriers.

use itertools::Itertools;
use vplan_ir::{BinaryOp, CastOp, Flags, Inst, InstKind, IntPredicate, Op, ReduceOp, Scalar, Type, Value, low_bits};

use super::has_fixed_types;
use super::values::{Carried, Fitter};
use crate::Operation;
use crate::expand::{int, regroup, with_constant};

impl Fitter<'_, '_> {
    /// Builds what carries an instruction. If it can stay, it only gets the carriers of its operands.
    pub(super) fn instruction(&mut self, value: Value, is_hosts_own: bool) {
        let Some(inst) = self.ir.function.inst(value).filter(|inst| inst.kind != InstKind::Phi) else { return };
        let mut inst = inst.clone();
        let ty = self.ir.ty(value);
        let keeps_type = |&operand: &Value| self.carrier_of(operand) == Some(self.ir.ty(operand));
        let is_taken = self.set.lack(self.ir.function, &inst, ty).is_none() && inst.operands.iter().all(keeps_type);
        let keeps_types = has_fixed_types(&inst) || matches!(inst.kind, InstKind::Host(_));
        if !(is_taken || is_hosts_own || keeps_types || inst.is_terminator()) {
            let carried = self.rebuilt(value, &inst, ty);
            return self.carriers.replace(value, carried);
        }
        let retypes = inst.kind == InstKind::Switch && !is_hosts_own;
        for operand in &mut inst.operands {
            *operand = if retypes { self.scalar(*operand) } else { self.whole_as(*operand, self.ir.ty(*operand)) };
        }
        *self.ir.function.inst_mut(value).expect("it is an instruction") = inst;
    }

    fn rebuilt(&mut self, value: Value, inst: &Inst, ty: Type) -> Carried {
        let operands = inst.operands.as_slice();
        let last = operands[operands.len() - 1];
        let from = self.ir.ty(last);
        let lane = self.ir.function.constant_bits(last).filter(|&lane| lane < self.ir.ty(operands[0]).lanes().into());
        // A lane past the end gives poison, for which any will do.
        let lane = lane.unwrap_or(0) as u32;
        match &inst.kind {
            &InstKind::Load(access) if ty.is_vector() => self.load(operands[0], access, ty),
            &InstKind::Store(access) if from.is_vector() => Carried::Whole(self.store(operands[0], last, access)),
            InstKind::MaskedLoad(_) | InstKind::MaskedStore(_) => Carried::Whole(self.masked(inst)),
            InstKind::Extract => Carried::Whole(self.lane(operands[0], lane)),
            InstKind::Insert => self.insert(operands[0], operands[1], lane),
            InstKind::Shuffle(_) if let Some(scalar) = self.ir.function.splat_source(value) => self.splat(scalar, ty),
            InstKind::Shuffle(picks) => self.shuffle(operands, picks, ty),
            &InstKind::Reduce(op) => Carried::Whole(self.reduce(op, inst)),
            &InstKind::GroupSum(sum) => {
                let sums = self.set.carrier(ty).expect("the set has the sum only with its result");
                let terms = Type::vector(from.element(), sums.lanes() * sum.group());
                let [left, right] = [operands[0], operands[1]].map(|side| self.whole_as(side, terms));
                Carried::Whole(self.ir.group_sum(sum, left, right))
            }
            InstKind::Op(Op::Cast(CastOp::Bitcast)) if from.with_element(ty.element()) != ty => self.repack(last, ty),
            &InstKind::Op(op) if ty.is_vector() => match self.on_vectors(op, inst, ty) {
                Some(vector) => Carried::Whole(vector),
                None => {
                    let scalars = (0..ty.lanes()).map(|lane| self.on_lane(inst, ty.element(), lane)).collect();
                    self.pack(ty, scalars)
                }
            },
            _ => Carried::Whole(self.on_lane(inst, ty.element(), 0)),
        }
    }

    /// An instruction on scalars, or on one lane of its vectors.
    fn on_lane(&mut self, inst: &Inst, to: Scalar, lane: u32) -> Value {
        let carrier = self.set.scalar_carrier(to);
        let mut scalar = inst.clone();
        scalar.operands.iter_mut().for_each(|operand| *operand = self.lane(*operand, lane));
        let first = scalar.operands[0];
        let result = match inst.op() {
            Some(Op::Cast(CastOp::Bitcast)) => return self.bitcast(first, carrier.into()),
            Some(Op::Cast(CastOp::ZExt)) => return self.ir.resize(first, carrier, false),
            Some(Op::Cast(CastOp::Trunc)) => self.ir.resize(first, carrier, false),
            Some(Op::Cast(CastOp::SExt)) => {
                let spare_bits = self.ir.ty(first).bits() - self.ir.ty(inst.operands[0]).element().bits();
                let shifts = [BinaryOp::Shl, BinaryOp::AShr].into_iter().filter(|_| spare_bits > 0);
                let signed = shifts.fold(first, |value, shift| with_constant(self.ir, shift, value, spare_bits.into()));
                self.ir.resize(signed, carrier, true)
            }
            _ => self.ir.push(scalar, carrier),
        };
        if carrier.bits() > to.bits() {
            with_constant(self.ir, BinaryOp::And, result, low_bits(to.bits()))
        } else {
            result
        }
    }

    /// `None` if it has to be done lane by lane.
    fn on_vectors(&mut self, op: Op, inst: &Inst, ty: Type) -> Option<Value> {
        let first = inst.operands[0];
        let from = self.carrier_of(first)?;
        let to = self.set.carrier(ty)?;
        match op {
            Op::Cast(CastOp::Bitcast | CastOp::PtrToInt | CastOp::IntToPtr) => {
                let vector = self.whole_as(first, from);
                Some(self.bitcast(vector, from.with_element(to.element())))
            }
            Op::Cast(CastOp::SExt) if from.element() == Scalar::BOOL => Some(self.signs_as(first, to)),
            Op::Cast(cast @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt)) => {
                self.with_spare_lanes(inst, ty).or_else(|| Some(self.resize(cast, first, from, to)))
            }
            _ => self.with_spare_lanes(inst, ty),
        }
    }

    /// The same operation on longer vectors, if the set has that.
    fn with_spare_lanes(&mut self, inst: &Inst, ty: Type) -> Option<Value> {
        let result = self.set.carrier(ty)?;
        let carriers: Vec<Type> =
            inst.operands.iter().map(|&operand| self.carrier_of(operand)).collect::<Option<_>>()?;
        let all = || carriers.iter().copied().chain([result]);
        // Masks go by the vectors that they are used with. Among themselves, the longest wins.
        let of_data = all().filter(|ty| ty.element() != Scalar::BOOL).map(Type::lanes).max();
        let lanes = of_data.or_else(|| all().map(Type::lanes).max())?;
        let longer = |ty: Type| Type::vector(ty.element(), lanes);
        if !all().all(|ty| self.set.has_type(longer(ty))) {
            return None;
        }
        let mut padded = inst.clone();
        for (operand, &carrier) in padded.operands.iter_mut().zip(&carriers) {
            *operand = self.whole_as(*operand, longer(carrier));
        }
        if inst.op().is_some_and(Op::is_division) {
            padded.operands[1] = self.padded(padded.operands[1], ty.lanes(), 1);
        }
        let is_taken = self.set.lack(self.ir.function, &padded, longer(result)).is_none();
        is_taken.then(|| self.ir.push(padded, longer(result)))
    }

    /// Integers of another width, by a shuffle of the narrower lanes.
    fn resize(&mut self, cast: CastOp, old: Value, from: Type, to: Type) -> Value {
        let lanes = self.ir.ty(old).lanes();
        let vector = self.whole_as(old, from);
        match cast {
            CastOp::ZExt => {
                let step = to.element().bits() / from.element().bits();
                let zeros = self.ir.int(from, 0);
                let source = |part: u32| (if part.is_multiple_of(step) { vector } else { zeros }, part / step);
                let parts = Type::vector(from.element(), to.lanes() * step);
                let parts = self.gather(parts, (0..lanes * step).map(source).map(Some));
                self.bitcast(parts, to)
            }
            CastOp::SExt => {
                let copies = self.repeat_or_cut(vector, lanes, to);
                with_constant(self.ir, BinaryOp::AShr, copies, (to.element().bits() - from.element().bits()).into())
            }
            _ => self.repeat_or_cut(vector, lanes, to),
        }
    }

    /// A bitcast that changes the number of lanes. A scalar goes by way of a vector that starts with it.
    fn repack(&mut self, old: Value, ty: Type) -> Carried {
        let from = self.ir.ty(old);
        let as_vector = |ty: Type| Type::vector(ty.element(), ty.lanes());
        let (Some(source), Some(result)) = (self.set.carrier(as_vector(from)), self.set.carrier(as_vector(ty))) else {
            let scalars = (0..from.lanes()).map(|lane| self.lane(old, lane)).collect_vec();
            let scalars = regroup(self.ir, &scalars, self.set.scalar_carrier(ty.element()));
            return if ty.is_vector() { self.pack(ty, scalars) } else { Carried::Whole(scalars[0]) };
        };
        let bits = source.bits().max(result.bits());
        let [source, result] = [source, result].map(|ty| Type::vector(ty.element(), bits / ty.element().bits()));
        let vector = if from.is_vector() {
            self.whole_as(old, source)
        } else {
            let scalar = self.scalar(old);
            let scalar = self.as_lane(scalar, source.element());
            let empty = self.ir.poison(source);
            self.ir.insert(empty, scalar, 0)
        };
        let repacked = self.bitcast(vector, result);
        if ty.is_vector() {
            return Carried::Whole(repacked);
        }
        let scalar = self.extract((repacked, 0));
        Carried::Whole(self.bitcast(scalar, self.set.scalar_carrier(ty.element()).into()))
    }

    /// An old vector in a register of type `ty`: its carrier or, for a mask, its signs.
    fn in_register(&mut self, old: Value, ty: Type) -> Value {
        if self.ir.ty(old).element() == Scalar::BOOL { self.signs_as(old, ty) } else { self.whole_as(old, ty) }
    }

    /// The other way round, for a vector of `element`.
    fn out_of_register(&mut self, vector: Value, element: Scalar) -> Carried {
        Carried::Whole(if element == Scalar::BOOL { self.mask_from(vector) } else { vector })
    }

    fn insert(&mut self, old: Value, scalar: Value, lane: u32) -> Carried {
        let ty = self.ir.ty(old);
        let scalar = self.scalar(scalar);
        let Some(carrier) = self.carrier_of(old) else {
            return Carried::Lanes(
                (0..ty.lanes()).map(|at| if at == lane { scalar } else { self.lane(old, at) }).collect(),
            );
        };
        let register = self.signs_type(carrier);
        let vector = self.in_register(old, register);
        let scalar = self.as_lane(scalar, register.element());
        let vector = self.ir.insert(vector, scalar, lane);
        self.out_of_register(vector, ty.element())
    }

    /// The spare lanes get the scalar too, so that a shift still has one amount.
    fn splat(&mut self, scalar: Value, ty: Type) -> Carried {
        let scalar = self.scalar(scalar);
        let Some(carrier) = self.set.carrier(ty) else { return Carried::Lanes(vec![scalar; ty.lanes() as usize]) };
        let register = self.signs_type(carrier);
        let scalar = self.as_lane(scalar, register.element());
        let vector = self.ir.splat(scalar, register.lanes());
        self.out_of_register(vector, ty.element())
    }

    fn shuffle(&mut self, operands: &[Value], picks: &[Option<u32>], ty: Type) -> Carried {
        let length = self.ir.ty(operands[0]).lanes();
        let (Some(from), Some(to)) = (self.carrier_of(operands[0]), self.set.carrier(ty)) else {
            let unused = self.ir.poison(self.set.scalar_carrier(ty.element()));
            let scalar = |pick: &Option<u32>| match pick {
                Some(pick) => self.lane(operands[(pick / length) as usize], pick % length),
                None => unused,
            };
            let scalars = picks.iter().map(scalar).collect();
            return self.pack(ty, scalars);
        };
        let (from, to) = match ty.element() {
            // Masks of different lengths have signs of different widths, and the shuffle needs one.
            Scalar::BOOL => {
                let signs = self.signs_type(if from.lanes() > to.lanes() { from } else { to });
                (signs, signs)
            }
            _ => (from, to),
        };
        let sides = [operands[0], operands[1]].map(|side| self.in_register(side, from));
        let source = |pick: &Option<u32>| pick.map(|pick| (sides[(pick / length) as usize], pick % length));
        let vector = self.gather(to, picks.iter().map(source));
        self.out_of_register(vector, ty.element())
    }

    fn reduce(&mut self, op: ReduceOp, inst: &Inst) -> Value {
        let old = inst.operands[inst.operands.len() - 1];
        let ty = self.ir.ty(old);
        let flags = inst.flags & Flags::FAST;
        let start = op.rounds().then(|| self.scalar(inst.operands[0]));
        let Some(carrier) = self.carrier_of(old) else {
            let scalars = start.into_iter().chain((0..ty.lanes()).map(|lane| self.lane(old, lane))).collect_vec();
            return self.combine(op, flags, scalars);
        };
        let is_listed = self.set.lists(Operation::Reduce(op), ty);
        let vector = if is_listed && carrier.lanes() == ty.lanes() {
            self.whole_as(old, carrier)
        } else {
            let register = self.signs_type(carrier);
            let vector = self.in_register(old, register);
            let vector = if op.is_idempotent() {
                // The identity of a float's minimum is a value that its flags may rule out.
                self.gather(
                    register,
                    (0..register.lanes()).map(|at| Some((vector, if at < ty.lanes() { at } else { 0 }))),
                )
            } else {
                self.padded(vector, ty.lanes(), op.identity(ty.element()))
            };
            if !is_listed {
                return self.test_signs(op, vector);
            }
            if register == carrier { vector } else { self.mask_from(vector) }
        };
        self.ir.reduce(op, flags, &start.into_iter().chain([vector]).collect_vec())
    }

    /// Whether any or all of the signs are on. They are taken out as the widest integers that the set has.
    fn test_signs(&mut self, op: ReduceOp, signs: Value) -> Value {
        let own = self.ir.ty(signs);
        let wider = [64, 32, 16].map(|bits| Type::vector(int(bits), own.bits() / bits));
        let ty = wider.into_iter().find(|&ty| self.set.has_type(ty)).unwrap_or(own);
        let words = self.bitcast(signs, ty);
        let words = (0..ty.lanes()).map(|lane| self.extract((words, lane))).collect();
        let word = self.combine(op, Flags::empty(), words);
        match op {
            ReduceOp::Or => with_constant(self.ir, IntPredicate::Ne, word, 0),
            _ => with_constant(self.ir, IntPredicate::Eq, word, u64::MAX),
        }
    }

    fn combine(&mut self, op: ReduceOp, flags: Flags, scalars: Vec<Value>) -> Value {
        let combine = |total: Value, next: Value| self.ir.op_with(op.op(), flags, &[total, next]);
        scalars.into_iter().reduce(combine).expect("a vector has a lane")
    }
}

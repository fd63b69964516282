//! The price of an instruction of the IR.

use smallvec::SmallVec;

use super::{Feature, Price, Target, Work};
use crate::analysis::Bounds;
use crate::{
    BinaryOp, CastOp, Constant, FloatPredicate, Function, Inst, InstKind, Op, Scalar, TargetInst, Type, Value, ValueDef,
};

impl Target {
    /// What the instruction that defines `value` costs, without the constants that it reads. Control flow, address
    /// arithmetic and what only the host knows are free, except for a call that has a vector form.
    ///
    /// The back end joins some instructions with those that give their operands. The saving is taken off the later one.
    pub fn price_of(&self, function: &Function, value: Value) -> Price {
        function
            .inst(value)
            .map_or(Price::FREE, |inst| Pricer { function, target: self }.inst(inst, function.ty(value)))
    }
}

struct Pricer<'a> {
    function: &'a Function,
    target: &'a Target,
}

impl Pricer<'_> {
    fn inst(&self, inst: &Inst, ty: Type) -> Price {
        let operand = |index: usize| self.function.ty(inst.operands[index]);
        match &inst.kind {
            &InstKind::Op(op) => self.op(op, &inst.operands, ty),
            InstKind::Host(op) => {
                let elements: SmallVec<[Scalar; 3]> =
                    (0..inst.operands.len()).map(|it| operand(it).element()).collect();
                self.target.price_of_host_op(op, &elements, ty.lanes())
            }
            InstKind::Load(_) => self.access(Work::Load, ty),
            InstKind::Store(_) => self.access(Work::Store, operand(1)),
            InstKind::MaskedLoad(_) if operand(0).is_vector() => self.price(Work::Gather, ty),
            InstKind::MaskedStore(_) if operand(0).is_vector() => self.price(Work::Scatter, operand(1)),
            InstKind::MaskedLoad(access) => self.masked(Work::MaskedLoad, ty, access.is_packed),
            InstKind::MaskedStore(access) => self.masked(Work::MaskedStore, operand(1), access.is_packed),
            // The lowest lane of a vector register is where a scalar float lives.
            InstKind::Extract | InstKind::Insert if self.is_lowest_float(inst) => Price::FREE,
            InstKind::Extract => self.one_lane(Work::Unpack, operand(0)),
            InstKind::Insert => self.insert(inst, ty),
            // A load can fill every lane by itself.
            InstKind::Shuffle(_) if operand(0).lanes() == 1 && self.is_load(inst.operands[0]) => Price::FREE,
            InstKind::Shuffle(picks) if self.is_splat_of_load(inst, picks) => Price::FREE,
            InstKind::Shuffle(picks) if self.is_add_sub(inst, picks) => Price::FREE,
            InstKind::Shuffle(picks) => self.target.price_of_shuffle(operand(0), picks),
            InstKind::Opaque(call) if !call.variants.is_empty() => self.library_call(),
            // A vector function has no early way out for easy arguments.
            InstKind::CallVariant(_) => self.library_call() * 3 / 2,
            &InstKind::Reduce(op) => self.price(Work::Reduce(op), operand(inst.operands.len() - 1)),
            &InstKind::GroupSum(sum) => self.price(Work::GroupSum(sum), operand(0)),
            // No lane leaves its 128 bits.
            InstKind::Target(TargetInst::Pshufb | TargetInst::Tbl | TargetInst::Swizzle) => {
                self.price(Work::Reverse, Type::vector(Scalar::I8, 16))
            }
            InstKind::Target(inst) => self.price(inst.group_sum().map_or(Work::Reverse, Work::GroupSum), operand(0)),
            InstKind::Fill { .. } => self.moves_by_mask(ty) + self.price(Work::Op(Op::Select), ty),
            _ => Price::FREE,
        }
    }

    fn price(&self, work: Work, ty: Type) -> Price {
        self.target.price(work, ty.element(), ty.lanes())
    }

    fn is_load(&self, value: Value) -> bool {
        self.function.inst(value).is_some_and(|inst| matches!(inst.kind, InstKind::Load(_)))
    }

    /// The operands of `value`, if it is the result of `op`.
    fn operands_of(&self, value: Value, op: impl Into<Op>) -> Option<&[Value]> {
        let inst = self.function.inst(value)?;
        (inst.op() == Some(op.into())).then_some(&inst.operands)
    }

    /// The tables have one call of the maths library, which is `fmod`.
    fn library_call(&self) -> Price {
        self.target.price(Work::Op(BinaryOp::FRem.into()), Scalar::F64, 1)
    }

    fn op(&self, op: Op, operands: &[Value], result: Type) -> Price {
        let last = operands[operands.len() - 1];
        let from = self.function.ty(last);
        match op {
            Op::Cast(CastOp::ZExt | CastOp::SExt) if !from.is_vector() && self.is_load(last) => Price::FREE,
            Op::Cast(CastOp::Bitcast) if from.is_vector() != result.is_vector() => self.whole_move(last, result),
            Op::Cast(_) => self.price(Work::Convert(op, result.element()), from),
            Op::Intrinsic(it) if it.changes_type() => self.price(Work::Convert(op, result.element()), from),
            Op::Select => self.select(operands, result),
            Op::Binary(BinaryOp::Mul) if let Some(short) = self.short_product(operands) => short,
            Op::Binary(shift) if shift.is_shift() && self.function.splat_source(last).is_some() => {
                self.price(Work::ByConstant(shift), from)
            }
            _ => match self.function.constant_bits(last) {
                Some(bits) => self.target.price_by_constant(op, bits, from.element(), from.lanes()),
                None => self.price(Work::Op(op), from),
            },
        }
    }

    /// All bits of a scalar into a vector register, or the other way round.
    fn whole_move(&self, value: Value, to: Type) -> Price {
        let from = self.function.ty(value);
        let words = Type::vector(Scalar::I64, 2);
        match from.element() {
            _ if self.is_load(value) => Price::FREE,
            Scalar::BOOL => self.price(Work::TestMask, from),
            _ if to.is_vector() => self.one_lane(Work::Pack, words),
            _ => self.one_lane(Work::Unpack, words),
        }
    }

    fn select(&self, operands: &[Value], ty: Type) -> Price {
        let plain = self.price(Work::Op(Op::Select), ty);
        let Some(comparison) = self.function.inst(operands[0]) else { return plain };
        match comparison.op() {
            // With its comparison, this is one instruction on x86: a minimum or a maximum.
            Some(Op::FCmp(FloatPredicate::Olt | FloatPredicate::Ogt))
                if self.target.has(Feature::Sse2) && comparison.operands.iter().all(|side| operands.contains(side)) =>
            {
                Price::FREE
            }
            // A mask has the width of what was compared, and is packed or unpacked one step at a time.
            Some(Op::ICmp(_) | Op::FCmp(_)) if ty.is_vector() && !self.target.has_mask_registers => {
                let compared = self.function.ty(comparison.operands[0]);
                let width = |ty: Type| ty.element().bits().max(8).ilog2();
                let steps = width(compared).abs_diff(width(ty));
                (0..steps).fold(plain, |sum, _| sum + self.target.price(Work::Reverse, Scalar::I32, 4))
            }
            _ => plain,
        }
    }

    fn short_product(&self, factors: &[Value]) -> Option<Price> {
        let ty = Some(self.function.ty(factors[0])).filter(|ty| ty.is_vector())?;
        self.target.price_of_product(ty.element(), ty.lanes(), [0, 1].map(|side| self.bounds(factors[side])))
    }

    /// What the back end can tell about the lanes of a value, by the instruction that gives them.
    fn bounds(&self, value: Value) -> Bounds {
        let bits = |value: Value| self.function.ty(value).element().bits();
        let of_leaf = |value: Value| match self.function.def(value) {
            ValueDef::Constant(Constant::Bits(lane)) => Bounds::exactly(bits(value), *lane),
            ValueDef::Constant(Constant::Lanes(lanes)) => {
                let each = lanes.iter().flatten().map(|&lane| Bounds::exactly(bits(value), lane));
                each.reduce(Bounds::union).unwrap_or(Bounds::full(bits(value)))
            }
            _ => Bounds::full(bits(value)),
        };
        match self.function.inst(value).and_then(|inst| Some((inst.op()?, inst))) {
            Some((op, inst)) if inst.operands.iter().all(|&operand| self.function.ty(operand).element().is_int()) => {
                let operands: SmallVec<[Bounds; 3]> = inst.operands.iter().map(|&operand| of_leaf(operand)).collect();
                Bounds::of_op(op, inst.flags, bits(value), &operands)
            }
            _ => of_leaf(value),
        }
    }

    fn insert(&self, inst: &Inst, ty: Type) -> Price {
        let from_register = self.one_lane(Work::Pack, ty);
        let element = ty.element();
        let is_word = element.bits() >= 32;
        match self.is_load(inst.operands[1]) && element != Scalar::BOOL {
            true if is_word && self.starts_vector(inst) => Price::FREE,
            true if self.target.loads_into_lanes(element) => self.target.price(Work::Splice, Scalar::I64, 2),
            _ => from_register,
        }
    }

    /// Whether an insert fills the lowest lane of a vector that holds nothing else.
    fn starts_vector(&self, insert: &Inst) -> bool {
        let is_empty =
            matches!(self.function.def(insert.operands[0]), ValueDef::Constant(Constant::Poison | Constant::Undef));
        is_empty && self.function.constant_bits(insert.operands[2]) == Some(0)
    }

    fn is_splat_of_load(&self, shuffle: &Inst, picks: &[Option<u32>]) -> bool {
        let is_loaded = |insert: &Inst| {
            let is_word = || self.function.ty(insert.operands[1]).bits() >= 32;
            insert.kind == InstKind::Insert
                && self.is_load(insert.operands[1])
                && is_word()
                && self.starts_vector(insert)
        };
        (self.target.has(Feature::Avx) || self.target.has(Feature::Neon))
            && picks.iter().flatten().all(|&pick| pick == 0)
            && self.function.inst(shuffle.operands[0]).is_some_and(is_loaded)
    }

    /// Whether a shuffle takes its even lanes from a difference, and its odd ones from the sum.
    fn is_add_sub(&self, shuffle: &Inst, picks: &[Option<u32>]) -> bool {
        let difference = self.operands_of(shuffle.operands[0], BinaryOp::FSub);
        let lanes = picks.len() as u32;
        self.target.has_add_sub()
            && difference.is_some()
            && difference == self.operands_of(shuffle.operands[1], BinaryOp::FAdd)
            && (0..).zip(picks).all(|(lane, pick)| pick.is_none_or(|pick| pick == lane + lane % 2 * lanes))
    }

    /// An odd number of lanes is moved in pieces, each of a power of two.
    fn access(&self, work: Work, ty: Type) -> Price {
        let pieces = (0..u32::BITS).map(|bit| ty.lanes() & 1 << bit).filter(|&lanes| lanes > 0);
        let mut prices = pieces.rev().map(|lanes| (lanes, self.target.price(work, ty.element(), lanes)));
        let (_, largest) = prices.next().unwrap_or_default();
        prices.fold(largest, |sum, (lanes, piece)| sum + piece + self.joining(work, lanes * ty.element().bits()))
    }

    /// What it takes to put a further piece of a load beside the first, or to take that of a store away from it.
    fn joining(&self, work: Work, bits: u32) -> Price {
        let shuffle = self.target.price(Work::Splice, Scalar::I64, 2);
        match bits {
            // Such a byte goes by way of a general register, or of the stack.
            8 if self.target.has(Feature::Sse2) && !self.target.has(Feature::Ssse3) => {
                let moves = if work == Work::Load { Work::Pack } else { Work::Unpack };
                shuffle + self.one_lane(moves, Type::vector(Scalar::I8, 16))
            }
            8 | 16 => shuffle * 2,
            _ => shuffle,
        }
    }

    fn masked(&self, work: Work, ty: Type, is_packed: bool) -> Price {
        self.price(work, ty) + if is_packed { self.moves_by_mask(ty) } else { Price::FREE }
    }

    /// A permutation that a mask chooses, in a back end that is left to find its own way.
    fn moves_by_mask(&self, ty: Type) -> Price {
        self.price(Work::TestMask, ty) + self.price(Work::Load, ty) + self.price(Work::Reverse, ty)
    }

    fn is_lowest_float(&self, inst: &Inst) -> bool {
        let is_float = self.function.ty(inst.operands[0]).element().is_float();
        match inst.kind {
            InstKind::Extract => is_float && self.function.constant_bits(inst.operands[1]) == Some(0),
            _ => is_float && self.starts_vector(inst),
        }
    }

    /// A share of what moving all lanes costs.
    fn one_lane(&self, work: Work, ty: Type) -> Price {
        let lanes = ty.lanes().next_power_of_two().max(2);
        let mut price = self.target.price(work, ty.element(), lanes) / (lanes - u32::from(ty.element().is_float()));
        price.latency = self.target.price(work, ty.element(), 2).latency;
        price
    }
}

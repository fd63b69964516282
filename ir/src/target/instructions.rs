//! The price of an instruction of the IR.

use itertools::Itertools;

use super::{Price, Target, Work};
use crate::{BinaryOp, CastOp, Constant, Function, Inst, InstKind, Op, Scalar, Type, Value, ValueDef};

impl Target {
    /// What the instruction that defines `value` costs, without the constants that it reads. Control flow, address
    /// arithmetic and what only the host knows are free.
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
            InstKind::Load(_) => self.access(Work::Load, ty),
            InstKind::Store(_) => self.access(Work::Store, operand(1)),
            InstKind::MaskedLoad(_) if operand(0).is_vector() => self.price(Work::Gather, ty),
            InstKind::MaskedStore(_) if operand(0).is_vector() => self.price(Work::Scatter, operand(1)),
            InstKind::MaskedLoad(access) => self.masked(Work::MaskedLoad, ty, access.is_packed),
            InstKind::MaskedStore(access) => self.masked(Work::MaskedStore, operand(1), access.is_packed),
            // The lowest lane of a vector register is where a scalar float lives.
            InstKind::Extract | InstKind::Insert if self.is_lowest_float(inst) => Price::FREE,
            InstKind::Extract => self.one_lane(Work::Unpack, operand(0)),
            InstKind::Insert => self.one_lane(Work::Pack, ty),
            // A load can fill every lane by itself.
            InstKind::Shuffle(_) if operand(0).lanes() == 1 && self.is_load(inst.operands[0]) => Price::FREE,
            InstKind::Shuffle(picks) => self.shuffle(operand(0), picks),
            &InstKind::Reduce(op) => self.price(Work::Reduce(op), operand(inst.operands.len() - 1)),
            &InstKind::GroupSum(sum) => self.price(Work::GroupSum(sum), operand(0)),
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

    fn op(&self, op: Op, operands: &[Value], result: Type) -> Price {
        let last = operands[operands.len() - 1];
        let from = self.function.ty(last);
        match op {
            Op::Cast(CastOp::ZExt | CastOp::SExt) if !from.is_vector() && self.is_load(last) => Price::FREE,
            Op::Cast(_) => self.price(Work::Convert(op, result.element()), from),
            Op::Intrinsic(it) if it.changes_type() => self.price(Work::Convert(op, result.element()), from),
            _ => match self.function.constant_bits(last) {
                Some(bits) => self.target.price_by_constant(op, bits, from.element(), from.lanes()),
                None => self.price(Work::Op(op), from),
            },
        }
    }

    /// An odd number of lanes is moved in pieces, each of a power of two.
    fn access(&self, work: Work, ty: Type) -> Price {
        let pieces = (0..u32::BITS).map(|bit| ty.lanes() & 1 << bit).filter(|&lanes| lanes > 0);
        let prices = pieces.map(|lanes| self.target.price(work, ty.element(), lanes));
        prices.reduce(|sum, piece| sum + piece + self.price(Work::Reverse, ty)).unwrap_or_default()
    }

    fn masked(&self, work: Work, ty: Type, is_packed: bool) -> Price {
        self.price(work, ty) + if is_packed { self.moves_by_mask(ty) } else { Price::FREE }
    }

    /// A permutation that a mask chooses, in a back end that is left to find its own way.
    fn moves_by_mask(&self, ty: Type) -> Price {
        self.price(Work::TestMask, ty) + self.price(Work::Load, ty) + self.price(Work::Reverse, ty)
    }

    fn is_lowest_float(&self, inst: &Inst) -> bool {
        let vector = inst.operands[0];
        let index = inst.operands[inst.operands.len() - 1];
        let keeps_nothing = matches!(self.function.def(vector), ValueDef::Constant(Constant::Poison | Constant::Undef));
        self.function.ty(vector).element().is_float()
            && self.function.constant_bits(index) == Some(0)
            && (keeps_nothing || inst.kind == InstKind::Extract)
    }

    /// A share of what moving all lanes costs.
    fn one_lane(&self, work: Work, ty: Type) -> Price {
        let lanes = ty.lanes().next_power_of_two().max(2);
        let mut price = self.target.price(work, ty.element(), lanes) / (lanes - u32::from(ty.element().is_float()));
        price.latency = self.target.price(work, ty.element(), 2).latency;
        price
    }

    /// By the registers that each register of the result draws on.
    fn shuffle(&self, from: Type, picks: &[Option<u32>]) -> Price {
        let element = Scalar::Int(from.element().bits().max(8) as u8);
        let register = (self.target.vector_bits / element.bits()).max(1);
        let piece = |picks: &[Option<u32>]| {
            let lanes = (picks.len() as u32).max(from.lanes().min(register));
            let price = |work: Work| self.target.price(work, element, lanes);
            let taken = (0..).zip(picks).filter_map(|(place, &pick)| Some((place, pick?)));
            let taken = taken.map(|(place, pick)| (place, pick / from.lanes(), pick % from.lanes())).collect_vec();
            let inputs = taken.iter().into_group_map_by(|&&(_, side, lane)| (side, lane / register));
            let moved = inputs.values().filter(|lanes| lanes.iter().any(|&&(place, _, lane)| lane % register != place));
            let blends = inputs.len().saturating_sub(1) as u32;
            price(Work::Reverse) * moved.count() as u32 + price(Work::Op(BinaryOp::Or.into())) * blends
        };
        picks.chunks(register as usize).map(piece).fold(Price::FREE, |sum, piece| sum + piece)
    }
}

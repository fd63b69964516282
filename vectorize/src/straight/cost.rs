//! What the instructions that an edit added cost, and those that it removed.

use itertools::Itertools;
use vplan_ir::analysis::Loops;
use vplan_ir::target::{Cycles, Price, Target, Work};
use vplan_ir::{BinaryOp, Block, CastOp, Constant, Function, Inst, InstKind, Op, Scalar, Type, Value, ValueDef};

use super::editor::{Editor, Mark};

/// A block is taken to run this many times for each run of the code around its loop.
const ROUNDS: u64 = 8;
/// Deeper loops count as this deep.
const MAX_DEPTH: usize = 6;
/// Lanes that go to or from scalars lengthen the way to a result. This share of their latency is charged.
const LATENCY_SHARE: u64 = 10;

pub(crate) struct Pricer<'a> {
    pub function: &'a Function,
    pub loops: &'a Loops,
    pub target: &'a Target,
}

/// The time that what has been removed since `mark` took, and the time that what has been added takes.
pub(super) fn of_edit(editor: &Editor<'_>, mark: Mark, loops: &Loops, target: &Target) -> (Cycles, Cycles) {
    let pricer = Pricer { function: editor.function(), loops, target };
    let added = editor.added(mark).into_iter().filter_map(|value| Some((value, editor.block(value)?)));
    (pricer.total(editor.removed(mark)), pricer.total(added))
}

impl Pricer<'_> {
    pub fn total(&self, insts: impl IntoIterator<Item = (Value, Block)>) -> Cycles {
        let mut by_depth = [(Price::FREE, Cycles::ZERO); MAX_DEPTH + 1];
        for (value, block) in insts {
            let Some(inst) = self.function.inst(value) else { continue };
            let loops = std::iter::successors(self.loops.of_block(block), |&id| self.loops[id].parent);
            let (depth, price) = (loops.take(MAX_DEPTH).count(), self.inst(value, inst));
            by_depth[depth].0 += price;
            if matches!(inst.kind, InstKind::Extract | InstKind::Insert | InstKind::Reduce(_)) {
                by_depth[depth].1 += price.latency / LATENCY_SHARE;
            }
            by_depth[depth.saturating_sub(1)].0 += self.constants(inst);
        }
        (0..).zip(by_depth).map(|(depth, (price, wait))| (price.weight() + wait) * ROUNDS.pow(depth)).sum()
    }

    fn inst(&self, value: Value, inst: &Inst) -> Price {
        let (ty, operand) = (self.function.ty(value), |index: usize| self.function.ty(inst.operands[index]));
        match &inst.kind {
            &InstKind::Op(op) => self.op(op, &inst.operands, ty),
            InstKind::Load(_) => self.access(Work::Load, ty),
            InstKind::Store(_) => self.access(Work::Store, operand(1)),
            // The lowest lane of a vector register is where a scalar float lives.
            InstKind::Extract | InstKind::Insert if self.is_lowest_float(inst) => Price::FREE,
            InstKind::Extract => self.one_lane(Work::Unpack, operand(0)),
            InstKind::Insert => self.one_lane(Work::Pack, ty),
            InstKind::Shuffle(picks) => self.shuffle(operand(0), picks),
            &InstKind::Reduce(op) => self.price(Work::Reduce(op), operand(inst.operands.len() - 1)),
            _ => Price::FREE,
        }
    }

    fn price(&self, work: Work, ty: Type) -> Price {
        self.target.price(work, ty.element(), ty.lanes())
    }

    fn op(&self, op: Op, operands: &[Value], result: Type) -> Price {
        let last = operands[operands.len() - 1];
        let (from, is_load) = (self.function.ty(last), |inst: &Inst| matches!(inst.kind, InstKind::Load(_)));
        match op {
            Op::Cast(CastOp::ZExt | CastOp::SExt)
                if !from.is_vector() && self.function.inst(last).is_some_and(is_load) =>
            {
                Price::FREE
            }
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

    fn is_lowest_float(&self, inst: &Inst) -> bool {
        let (vector, index) = (inst.operands[0], inst.operands[inst.operands.len() - 1]);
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

    /// Scalar integers are part of their instruction, and zero needs no memory. Other constants are loaded.
    fn constants(&self, inst: &Inst) -> Price {
        let is_loaded = |&&operand: &&Value| {
            let ty = self.function.ty(operand);
            match self.function.def(operand) {
                ValueDef::Constant(Constant::Bits(0)) => false,
                ValueDef::Constant(Constant::Bits(_)) if matches!(inst.op(), Some(Op::Binary(op)) if op.is_shift()) => {
                    false
                }
                ValueDef::Constant(Constant::Bits(_) | Constant::Lanes(_)) => ty.is_vector() || ty.element().is_float(),
                _ => false,
            }
        };
        let loads = inst.operands.iter().filter(is_loaded).map(|&it| self.price(Work::Load, self.function.ty(it)));
        loads.fold(Price::FREE, |sum, load| sum + load)
    }
}

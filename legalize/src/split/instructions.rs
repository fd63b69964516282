//! The pieces of each kind of instruction.

use itertools::Itertools;
use vplan_ir::{BinaryOp, Builder, CastOp, Flags, Inst, InstKind, Op, ReduceOp, Scalar, Type, Value, ValueDef};

use super::pieces::{Lanes, Pieces, runs};
use super::shuffles;
use crate::expand::{int, with_constant};

/// Builds the pieces of an instruction. If it needs none, it only gets the operands that stand for its old ones.
pub(super) fn split(ir: &mut Builder<'_>, value: Value, pieces: &mut Pieces) {
    let Some(inst) = ir.function.inst(value).filter(|inst| inst.kind != InstKind::Phi) else { return };
    let ty = ir.ty(value);
    let is_plain = |&it: &Value| !ir.ty(it).is_vector() && !pieces.is_replaced(it);
    if !ty.is_vector() && inst.operands.iter().all(is_plain) {
        return;
    }
    let inst = inst.clone();
    let mut splitter = Splitter { ir, pieces, inst: &inst, ty };
    match splitter.parts(value) {
        Some(parts) if ty.is_vector() && ty.element() != Scalar::BOOL => pieces.replace_and_join(ir, value, parts),
        Some(parts) => pieces.replace(value, parts),
        None => {
            let operands = inst.operands.iter().map(|&operand| pieces.whole(ir, operand)).collect();
            ir.function.inst_mut(value).expect("it is an instruction").operands = operands;
        }
    }
}

struct Splitter<'s, 'f> {
    ir: &'s mut Builder<'f>,
    pieces: &'s mut Pieces,
    inst: &'s Inst,
    ty: Type,
}

impl Splitter<'_, '_> {
    /// `None` if the instruction can stay.
    fn parts(&mut self, value: Value) -> Option<Vec<Value>> {
        let operands = self.inst.operands.as_slice();
        let vectors = operands.iter().map(|&operand| self.ir.ty(operand)).chain([self.ty]).filter(|ty| ty.is_vector());
        let vectors = vectors.collect_vec();
        let count = vectors.iter().map(|ty| ty.lanes()).max()?;
        let each = self.lanes_at_once(&vectors);
        let all_fit = vectors.iter().all(|&ty| self.pieces.fits(ty));
        let is_first_whole = operands.first().is_none_or(|&first| self.pieces.of(first).len() == 1);
        Some(match &self.inst.kind {
            InstKind::Load(_) | InstKind::Store(_) if vectors[0].element().is_regular() && !count.is_power_of_two() => {
                self.lane_wise(runs(count, each).flat_map(in_powers_of_two))
            }
            InstKind::Op(Op::Cast(CastOp::Bitcast)) if self.ir.ty(operands[0]).lanes() != self.ty.lanes() => {
                if all_fit && is_first_whole {
                    return None;
                }
                if self.ty.is_vector() { self.repacked() } else { vec![self.bits_of_mask()] }
            }
            InstKind::Extract
            | InstKind::Insert
            | InstKind::Shuffle(_)
            | InstKind::Reduce(_)
            | InstKind::GroupSum(_)
                if all_fit && is_first_whole =>
            {
                return None;
            }
            InstKind::Extract => vec![self.extract()?],
            InstKind::Insert => self.insert()?,
            InstKind::Shuffle(picks) => shuffles::split(self.ir, self.pieces, value, operands, picks),
            &InstKind::Reduce(op) => vec![self.reduce(op)],
            &InstKind::GroupSum(sum) => {
                let part = |lanes: Lanes| {
                    self.on_lanes(lanes.clone(), Type::vector(self.ty.element(), lanes.len() as u32 / sum.group()))
                };
                runs(count, each).map(part).collect()
            }
            InstKind::Op(_) | InstKind::Gep(_) | InstKind::Fence if count > each => self.lane_wise(runs(count, each)),
            InstKind::Load(_) | InstKind::Store(_) | InstKind::MaskedLoad(_) | InstKind::MaskedStore(_) if !all_fit => {
                self.lane_wise(runs(count, each))
            }
            _ => return None,
        })
    }

    /// As many as a register holds of the widest of these types. Work on masks alone goes by the pieces of the last.
    fn lanes_at_once(&self, vectors: &[Type]) -> u32 {
        let fitting = vectors.iter().map(|&ty| self.pieces.fitting(ty)).min().unwrap_or(1);
        if vectors.iter().any(|ty| ty.element() != Scalar::BOOL) {
            return fitting;
        }
        let is_made = |&&mask: &&Value| {
            self.ir.ty(mask).is_vector() && !matches!(self.ir.function.def(mask), ValueDef::Constant(_))
        };
        self.inst.operands.iter().rfind(is_made).map_or(fitting, |&mask| self.pieces.lanes_in_each(self.ir, mask))
    }

    fn lane_wise(&mut self, runs: impl Iterator<Item = Lanes>) -> Vec<Value> {
        let part = |lanes: Lanes| {
            let ty = if self.ty.is_vector() { Type::vector(self.ty.element(), lanes.len() as u32) } else { self.ty };
            self.on_lanes(lanes, ty)
        };
        runs.map(part).collect()
    }

    /// The same instruction on some lanes of its operands.
    fn on_lanes(&mut self, lanes: Lanes, ty: Type) -> Value {
        let mut part = self.inst.clone();
        part.operands.iter_mut().for_each(|operand| *operand = self.pieces.slice(self.ir, *operand, lanes.clone()));
        if let InstKind::Load(access)
        | InstKind::Store(access)
        | InstKind::MaskedLoad(access)
        | InstKind::MaskedStore(access) = &mut part.kind
            && !self.ir.ty(part.operands[0]).is_vector()
            && lanes.start > 0
        {
            let moved = if ty.is_vector() { ty } else { self.ir.ty(part.operands[1]) };
            let offset = u64::from(lanes.start) * moved.element().bytes();
            access.align = access.align.min(1 << offset.trailing_zeros());
            let offset = self.ir.function.splat_bits(Scalar::I64, offset);
            part.operands[0] = self.ir.ptr_add(part.operands[0], offset, 1, Flags::empty());
        }
        self.ir.push(part, ty)
    }

    /// The bits of each register, as other lanes.
    fn repacked(&mut self) -> Vec<Value> {
        let vector = self.inst.operands[0];
        let runs = self.runs_of(vector);
        let part = |lanes: Lanes| {
            let old = self.pieces.slice(self.ir, vector, lanes);
            let count = self.ir.ty(old).bits() / self.ty.element().bits();
            self.ir.bitcast(old, Type::vector(self.ty.element(), count))
        };
        runs.into_iter().map(part).collect()
    }

    /// The lanes of each piece of a vector.
    fn runs_of(&self, vector: Value) -> Vec<Lanes> {
        runs(self.ir.ty(vector).lanes(), self.pieces.lanes_in_each(self.ir, vector)).collect()
    }

    /// A mask as an integer.
    fn bits_of_mask(&mut self) -> Value {
        let mask = self.inst.operands[0];
        let word = int(self.ty.bits().next_power_of_two().max(8));
        let mut bits = self.ir.int(word, 0);
        for lanes in self.runs_of(mask) {
            let piece = self.pieces.slice(self.ir, mask, lanes.clone());
            let own = self.ir.bitcast(piece, int(lanes.len() as u32));
            let own = self.ir.resize(own, word, false);
            bits = if lanes.start == 0 {
                own
            } else {
                let placed = with_constant(self.ir, BinaryOp::Shl, own, lanes.start.into());
                self.ir.op(BinaryOp::Or, &[bits, placed])
            };
        }
        self.ir.resize(bits, self.ty.element(), false)
    }

    /// The lane of an extraction or an insertion. One past the end gives poison, for which any lane will do.
    fn lane(&self) -> Option<u32> {
        let index = self.ir.function.constant_bits(self.inst.operands[self.inst.operands.len() - 1])?;
        Some(index.min((self.ir.ty(self.inst.operands[0]).lanes() - 1).into()) as u32)
    }

    fn extract(&mut self) -> Option<Value> {
        let vector = self.inst.operands[0];
        let lane = self.lane()?;
        let lanes = self.runs_of(vector).into_iter().find(|lanes| lanes.contains(&lane))?;
        let piece = self.pieces.slice(self.ir, vector, lanes.clone());
        Some(self.ir.extract(piece, lane - lanes.start))
    }

    fn insert(&mut self) -> Option<Vec<Value>> {
        let vector = self.inst.operands[0];
        let lane = self.lane()?;
        let element = self.pieces.whole(self.ir, self.inst.operands[1]);
        let runs = self.runs_of(vector);
        let part = |lanes: Lanes| {
            let piece = self.pieces.slice(self.ir, vector, lanes.clone());
            if lanes.contains(&lane) { self.ir.insert(piece, element, lane - lanes.start) } else { piece }
        };
        Some(runs.into_iter().map(part).collect())
    }

    fn reduce(&mut self, op: ReduceOp) -> Value {
        let operands = self.inst.operands.as_slice();
        let vector = operands[operands.len() - 1];
        let flags = self.inst.flags & Flags::FAST;
        let runs = self.runs_of(vector);
        let parts = runs.into_iter().map(|lanes| self.pieces.slice(self.ir, vector, lanes)).collect_vec();
        if op.rounds() {
            let start = self.pieces.whole(self.ir, operands[0]);
            return parts.into_iter().fold(start, |total, part| self.ir.reduce(op, flags, &[total, part]));
        }
        // Pieces of one length are combined as vectors, and only the last may have another.
        let by_length = parts.chunk_by(|&a, &b| self.ir.ty(a) == self.ir.ty(b)).collect_vec();
        let combine = |ir: &mut Builder<'_>, values: &[Value]| {
            values
                .iter()
                .copied()
                .tree_reduce(|a, b| ir.op_with(op.op(), flags, &[a, b]))
                .expect("a vector has a piece")
        };
        let total_of = |like: &[Value]| {
            let combined = combine(self.ir, like);
            self.ir.reduce(op, flags, &[combined])
        };
        let totals = by_length.into_iter().map(total_of).collect_vec();
        combine(self.ir, &totals)
    }
}

/// Cuts a run of lanes into runs of powers of two, the longest first.
fn in_powers_of_two(lanes: Lanes) -> impl Iterator<Item = Lanes> {
    let from = move |start: u32| (start < lanes.end).then(|| start..start + (1 << (lanes.end - start).ilog2()));
    std::iter::successors(from(lanes.start), move |earlier| from(earlier.end))
}

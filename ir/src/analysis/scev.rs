//! Scalar evolution: each integer and pointer of a loop as an [`Expr`] over the loop's iteration number.
//!
//! The rule that makes it right about wrapping: **a value equals its expression whenever the value is not poison.**
//! So `nsw` and `nuw` may be trusted on the instruction that has them and on no other, and an expression carries no
//! flags of its own. An extension that no flag settles stays an atom until [`Scev::affine`] removes it, which names
//! the assumption that this takes.

mod affine;
mod extension;
mod induction;
mod short_pointers;

use rustc_hash::FxHashMap;
use slotmap::Key;

pub use affine::{Affine, NoWrap};

use super::{Atom, Cfg, Condition, Expr, LoopId, Loops, Ranges};
use crate::{
    BinaryOp, CastOp, Flags, Function, GepStep, Inst, InstKind, Intrinsic, Op, Scalar, Value, ValueDef, low_bits,
};

pub(super) use short_pointers::ADDRESS_BITS;

/// How far up its operands a value is followed.
const MAX_DEPTH: u32 = 48;
/// A larger expression is not worth having: its value stays an atom.
const MAX_SIZE: usize = 24;

/// The evolution of values in one loop. Phis outside that loop are atoms.
#[derive(Debug)]
pub struct Scev<'a> {
    pub(super) function: &'a Function,
    pub(super) cfg: &'a Cfg,
    pub(super) loops: &'a Loops,
    pub(super) id: LoopId,
    pub(super) ranges: Ranges<'a>,
    /// What the branches on the way to the loop establish; found on first use.
    pub(super) guards: Option<Vec<Condition>>,
    known: FxHashMap<Value, Expr>,
    extensions: FxHashMap<(Value, bool), Expr>,
    /// Each value that is taken to be another, with that one.
    aliases: FxHashMap<Value, Value>,
    depth: u32,
    enters_inner_loops: bool,
    starts_anywhere: bool,
}

impl<'a> Scev<'a> {
    /// Knows nothing yet about the loop `id`.
    pub fn new(function: &'a Function, cfg: &'a Cfg, loops: &'a Loops, id: LoopId) -> Self {
        let (known, extensions, aliases) = Default::default();
        let ranges = Ranges::new(function);
        let guards = None;
        let depth = 0;
        let enters_inner_loops = false;
        let starts_anywhere = false;
        Self {
            function,
            cfg,
            loops,
            id,
            ranges,
            guards,
            known,
            extensions,
            aliases,
            depth,
            enters_inner_loops,
            starts_anywhere,
        }
    }

    /// Makes it follow the counters of inner loops too, over their own iteration numbers. Call it first.
    pub fn enter_inner_loops(&mut self) {
        self.enters_inner_loops = true;
    }

    /// Makes the conditions of each later [`NoWrap`] hold from some iteration on, whose number they may read.
    pub fn start_anywhere(&mut self) {
        self.starts_anywhere = true;
    }

    /// Makes it take `value` to be `expr`. What it has found out before stays as it is.
    pub fn assume(&mut self, value: Value, expr: Expr) {
        for signed in [false, true] {
            self.extensions.insert((value, signed), expr.resized(64, signed));
        }
        self.known.insert(value, expr);
    }

    /// The same for what holds only in some iterations. The phis of the header depend on the others too, so they stay.
    pub fn assume_locally(&mut self, value: Value, expr: Expr) {
        let function = self.function;
        for (phi, _) in function.phis(self.loops[self.id].header) {
            if self.is_tracked(phi) {
                [false, true].into_iter().for_each(|signed| _ = self.extended(phi, signed));
            }
        }
        self.assume(value, expr);
    }

    /// Makes it take `value` to be `other`, as that is in some iterations.
    pub fn alias(&mut self, value: Value, other: Value) {
        if self.is_tracked(value) {
            let expr = self.of(other);
            self.assume_locally(value, expr);
            for signed in [false, true] {
                let extended = self.extended(other, signed);
                self.extensions.insert((value, signed), extended);
            }
            self.aliases.insert(value, other);
        }
    }

    /// Looks at no loop, so every phi is an atom. Only [`Self::of`] may be asked.
    pub fn outside_loops(function: &'a Function, cfg: &'a Cfg, loops: &'a Loops) -> Self {
        Self::new(function, cfg, loops, LoopId::null())
    }

    /// The expression of a scalar integer or pointer.
    pub fn of(&mut self, value: Value) -> Expr {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let bits = self.bits(value);
        let opaque = Expr::atom(bits, Atom::Value(value));
        let expr = match self.function.def(value) {
            ValueDef::GlobalOffset { base, bytes } => self.of(*base).plus(*bytes),
            ValueDef::Inst(inst) => {
                // A phi that is met again on the way up its own step is an atom there.
                self.known.insert(value, opaque.clone());
                self.deeper(|this| this.of_inst(value, inst)).unwrap_or(opaque)
            }
            _ => self.function.constant_bits(value).map_or(opaque, |constant| Expr::int(bits, constant as i64)),
        };
        self.known.insert(value, expr.clone());
        expr
    }

    /// Runs `work` one level further up the operands, within the limits.
    fn deeper(&mut self, work: impl FnOnce(&mut Self) -> Option<Expr>) -> Option<Expr> {
        self.depth += 1;
        let expr = if self.depth < MAX_DEPTH { work(self) } else { None };
        self.depth -= 1;
        expr.filter(|expr| expr.size() <= MAX_SIZE)
    }

    pub(super) fn bits(&self, value: Value) -> u32 {
        self.function.ty(value).element().bits().max(1)
    }

    pub(super) fn is_inside(&self, value: Value) -> bool {
        !self.id.is_null() && self.loops.defines(self.id, self.function, value)
    }

    pub(super) fn is_tracked(&self, value: Value) -> bool {
        let ty = self.function.ty(value);
        !ty.is_vector() && matches!(ty.element(), Scalar::Int(_) | Scalar::Ptr)
    }

    /// Whether an expression is the same in every iteration, and so can be computed before the loop.
    pub fn is_invariant(&self, expr: &Expr) -> bool {
        !expr.any_atom(&mut |atom| self.varies_itself(atom))
    }

    fn varies_itself(&self, atom: &Atom) -> bool {
        match atom {
            Atom::Iteration(_) => true,
            Atom::Value(value) => self.is_inside(*value),
            Atom::Extended(..) | Atom::Op(..) | Atom::Frozen(_) | Atom::VScale => false,
        }
    }

    fn of_inst(&mut self, value: Value, inst: &Inst) -> Option<Expr> {
        if !self.is_tracked(value) || !inst.operands.iter().all(|&operand| self.is_tracked(operand)) {
            return None;
        }
        let bits = self.bits(value);
        match inst.kind {
            InstKind::Phi => self.of_induction(value, bits, None).or_else(|| self.of_trailing(value)),
            InstKind::Gep(_) => {
                let sum = &self.of(inst.operands[0]) + &self.gep_offset(inst)?;
                Some(if self.function.may_wrap_address(inst) { sum.wrapped_address() } else { sum })
            }
            InstKind::Op(Op::Cast(CastOp::PtrToInt))
                if self.function.attrs.has_short_pointers && bits <= ADDRESS_BITS =>
            {
                Some(self.of(inst.operands[0]).unwrapped_address().truncated(bits))
            }
            InstKind::Op(Op::Cast(CastOp::Trunc | CastOp::PtrToInt)) => Some(self.of(inst.operands[0]).truncated(bits)),
            InstKind::Op(Op::Cast(cast @ (CastOp::ZExt | CastOp::SExt))) => {
                let either = inst.flags.contains(Flags::NNEG);
                Some(self.extended_either(inst.operands[0], cast == CastOp::SExt, either).truncated(bits))
            }
            InstKind::Op(op) if op.arity() == 2 => {
                let left = self.of(inst.operands[0]);
                let right = self.of(inst.operands[1]);
                // Before the loop, a value at hand is better than an expression that nothing can cancel.
                ring_op(op, inst.flags, &left, &right)
                    .or_else(|| self.other_op(op, left, right).filter(|_| self.is_inside(value)))
            }
            _ => None,
        }
    }

    /// The bytes that address arithmetic adds to its base.
    fn gep_offset(&mut self, inst: &Inst) -> Option<Expr> {
        let InstKind::Gep(gep) = &inst.kind else { return None };
        Some(gep.steps.iter().zip(&inst.operands[1..]).fold(Expr::int(64, 0), |sum, (step, &index)| match *step {
            GepStep::Field(bytes) => sum.plus(bytes as i64),
            GepStep::Scaled(scale) => &sum + &self.extended_either(index, true, false).times(scale as i64),
        }))
    }

    /// Masks and right shifts that amount to extensions, and invariant work that was left in the loop.
    fn other_op(&self, op: Op, left: Expr, right: Expr) -> Option<Expr> {
        let bits = left.bits();
        let zeros = left.trailing_zeros();
        let is_invariant = self.is_invariant(&left) && self.is_invariant(&right);
        match (op, right.as_constant()) {
            (Op::Binary(BinaryOp::And), Some(mask)) => {
                let kept = (mask | low_bits(zeros)).trailing_ones();
                (kept > 0 && mask & !low_bits(kept) == 0).then(|| left.truncated(kept).resized(bits, false))
            }
            (Op::Binary(shift @ (BinaryOp::LShr | BinaryOp::AShr)), Some(by)) if by <= zeros.min(bits - 1).into() => {
                Some(left.high_bits(by as u32).resized(bits, shift == BinaryOp::AShr))
            }
            (Op::Binary(BinaryOp::LShr), Some(by)) if is_invariant && by < bits.into() => {
                Some(Expr::op(BinaryOp::UDiv, left, Expr::int(bits, 1 << by)))
            }
            (Op::Binary(BinaryOp::UDiv), Some(1..))
            | (Op::Intrinsic(Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax), _) => {
                is_invariant.then(|| Expr::op(op, left, right))
            }
            _ => None,
        }
    }

    /// The pointer from before the loop that `pointer` is computed from, if there is just one.
    pub fn base_of(&mut self, mut pointer: Value) -> Option<Value> {
        for _ in 0..MAX_DEPTH {
            let Some(inst) = self.function.inst(pointer).filter(|_| self.is_inside(pointer)) else {
                return Some(pointer);
            };
            pointer = match inst.kind {
                InstKind::Gep(_) => inst.operands[0],
                _ if let Some(&other) = self.aliases.get(&pointer) => other,
                _ => self
                    .induction(pointer)
                    .map(|found| found.start)
                    .or_else(|| self.of_trailing(pointer).and(self.start_and_next(pointer)).map(|(start, _)| start))?,
            };
        }
        None
    }
}

/// The operations that polynomials have.
fn ring_op(op: Op, flags: Flags, left: &Expr, right: &Expr) -> Option<Expr> {
    let Op::Binary(op) = op else { return None };
    match (op, right.as_constant()) {
        (BinaryOp::Add, _) => Some(left + right),
        (BinaryOp::Or, _) if flags.contains(Flags::DISJOINT) => Some(left + right),
        (BinaryOp::Sub, _) => Some(left - right),
        (BinaryOp::Mul, _) => Some(left * right),
        (BinaryOp::Shl, Some(by)) if by < left.bits().into() => Some(left.times(1 << by)),
        (BinaryOp::Xor, Some(ones)) if ones == low_bits(left.bits()) => Some((-left).plus(-1)),
        (BinaryOp::Xor, Some(sign)) if sign == 1 << (left.bits() - 1) => Some(left + right),
        _ => None,
    }
}

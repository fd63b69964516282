//! Header phis that gain the same amount in every iteration.

use super::Scev;
use crate::analysis::{Atom, Expr, LoopId};
use crate::{BinaryOp, CastOp, Flags, Inst, InstKind, Op, Value};

/// How many instructions are tried on the way from a phi's next value back to the phi.
const SEARCH_BUDGET: u32 = 64;

/// A header phi whose next value is itself plus or minus other things.
pub(super) struct Induction<'a> {
    pub start: Value,
    /// Each instruction on the way, with the position of the operand that leads to the phi.
    links: Vec<(&'a Inst, usize)>,
}

/// Whether an instruction's flags make it poison where its exact result does not fit, with this signedness.
pub(super) fn cannot_wrap(inst: &Inst, signed: bool) -> bool {
    match inst.kind {
        InstKind::Gep(_) => !signed && inst.flags.intersects(Flags::INBOUNDS | Flags::NUSW),
        _ => inst.flags.intersects(Flags::DISJOINT | if signed { Flags::NSW } else { Flags::NUW }),
    }
}

/// The positions of the operands that an instruction adds something to.
fn summands(inst: &Inst) -> std::ops::Range<usize> {
    match inst.kind {
        InstKind::Op(Op::Binary(BinaryOp::Add)) => 0..2,
        InstKind::Op(Op::Binary(BinaryOp::Or)) if inst.flags.contains(Flags::DISJOINT) => 0..2,
        InstKind::Op(Op::Binary(BinaryOp::Sub)) | InstKind::Gep(_) => 0..1,
        _ => 0..0,
    }
}

impl<'a> Scev<'a> {
    /// What a phi of the header takes on entry, and on the way back.
    pub(super) fn start_and_next(&self, phi: Value) -> Option<(Value, Value)> {
        let inst = self.function.inst(phi).filter(|inst| matches!(inst.kind, InstKind::Phi) && self.is_inside(phi))?;
        let the_loop = &self.loops[self.loop_of(phi)?];
        if self.function.block_of(phi) != Some(the_loop.header) {
            return None;
        }
        inst.incoming(the_loop.preheader?).zip(inst.incoming(the_loop.latch()?))
    }

    /// The loop whose counter a phi inside this one may be.
    fn loop_of(&self, phi: Value) -> Option<LoopId> {
        self.loops.of_block(self.function.block_of(phi)?).filter(|&id| id == self.id || self.enters_inner_loops)
    }

    /// A phi that takes a counter's value from the iteration before, and starts one step behind that counter.
    pub(super) fn of_trailing(&mut self, phi: Value) -> Option<Expr> {
        let (start, next) = self.start_and_next(phi)?;
        let mut assumed = Vec::new();
        let next = (self.loop_of(phi)? == self.id).then(|| self.of(next))?;
        match self.affine(&next, &mut assumed).filter(|_| assumed.is_empty()) {
            Some(ahead) => (&ahead.start - &ahead.step == self.of(start)).then(|| &next - &ahead.step),
            None => self.one_iteration_back(&next, start),
        }
    }

    /// What an extension of counters that may wrap was in the iteration before, if that makes it `start` in the first.
    fn one_iteration_back(&mut self, next: &Expr, start: Value) -> Option<Expr> {
        let own = Atom::Iteration(self.id);
        let mut is_foreign = |atom: &Atom| match atom {
            Atom::Iteration(_) => *atom != own,
            Atom::Value(value) => self.is_inside(*value),
            Atom::Extended(..) | Atom::VScale => false,
            Atom::Op(..) | Atom::Frozen(_) => atom.operands().iter().any(Expr::has_iteration),
        };
        if next.any_atom(&mut is_foreign) {
            return None;
        }
        let at = |iteration: Expr| next.substituted(&mut |atom| (*atom == own).then(|| iteration.clone()));
        (at(Expr::int(64, -1)) == self.of(start)).then(|| at(Expr::atom(64, own.clone()).plus(-1)))
    }

    pub(super) fn induction(&self, phi: Value) -> Option<Induction<'a>> {
        let (start, next) = self.start_and_next(phi)?;
        Some(Induction { start, links: self.links(next, phi, &mut { SEARCH_BUDGET })? })
    }

    fn links(&self, value: Value, phi: Value, budget: &mut u32) -> Option<Vec<(&'a Inst, usize)>> {
        if value == phi {
            return Some(Vec::new());
        }
        *budget = budget.checked_sub(1)?;
        let inst = self.function.inst(value).filter(|_| self.is_inside(value))?;
        summands(inst).find_map(|position| {
            let mut links = self.links(inst.operands[position], phi, budget)?;
            links.push((inst, position));
            Some(links)
        })
    }

    /// `start + step * iteration`. With a signedness, it is the phi extended to 64 bits, which its flags must allow.
    pub(super) fn of_induction(&mut self, phi: Value, bits: u32, extension: Option<bool>) -> Option<Expr> {
        let induction = self.induction(phi)?;
        let of = |this: &mut Self, value: Value| match extension {
            Some(signed) => this.extended(value, signed),
            None => this.of(value),
        };
        let may_wrap = induction.links.iter().any(|(inst, _)| self.function.may_wrap_address(inst));
        let mut step = Expr::int(bits, 0);
        for (inst, position) in induction.links {
            step = match inst.kind {
                _ if extension.is_some_and(|signed| !cannot_wrap(inst, signed)) => return None,
                InstKind::Gep(_) => &step + &self.gep_offset(inst)?,
                InstKind::Op(Op::Binary(BinaryOp::Sub)) => &step - &of(self, inst.operands[1]),
                _ => &step + &of(self, inst.operands[1 - position]),
            };
        }
        let iteration = Expr::atom(bits, Atom::Iteration(self.loop_of(phi)?));
        let sum = self.is_invariant(&step).then(|| &of(self, induction.start) + &(&step * &iteration))?;
        Some(if may_wrap { sum.wrapped_address() } else { sum })
    }

    /// Whether flags make an affine `value` poison before it wraps around, with this signedness.
    pub(in crate::analysis) fn never_wraps(&self, mut value: Value, signed: bool) -> bool {
        for _ in 0..SEARCH_BUDGET {
            if let Some(induction) = self.induction(value) {
                return induction.links.iter().all(|&(inst, _)| cannot_wrap(inst, signed));
            }
            let Some(inst) = self.function.inst(value) else { return false };
            let keeps_order = match inst.op() {
                Some(Op::Cast(CastOp::SExt)) => signed,
                Some(Op::Cast(CastOp::ZExt)) => !signed,
                _ => !summands(inst).is_empty() && cannot_wrap(inst, signed),
            };
            if !keeps_order || inst.operands[1..].iter().any(|&operand| self.is_inside(operand)) {
                return false;
            }
            value = inst.operands[0];
        }
        false
    }
}

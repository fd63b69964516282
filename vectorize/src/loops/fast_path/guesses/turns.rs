//! How often a short inner loop is likely to turn.

use vplan_ir::analysis::{Atom, Expr, LoopId};
use vplan_ir::{Block, Effects, Inst, InstKind, Intrinsic, Op, Scalar, Value};

use super::{Guess, Inner, MAX_INSTRUCTIONS, Source};
use crate::loops::scalar::instructions;
use crate::loops::tuning::TUNING;

/// A longer inner loop is not unrolled, even if its count is known.
const MAX_TURNS: i128 = 16;

impl Source<'_> {
    /// A guess for each likely number of turns of a short inner loop.
    pub(super) fn unrolled(&self, inner: LoopId, guess: &Guess) -> Vec<Guess> {
        let Some((turns, likelihood)) = self.likely_turns(inner).filter(|_| !self.analyses.hints(inner).no_unroll)
        else {
            return Vec::new();
        };
        let size = |blocks: &[Block]| blocks.iter().map(|&block| self.function.insts(block).len()).sum::<usize>();
        let fits = |&turns: &u32| {
            size(&guess.blocks) + (turns as usize - 1) * size(&self.analyses.loops[inner].blocks) <= MAX_INSTRUCTIONS
        };
        let with_turns = |turns: u32| Guess {
            inner: Some(Inner::Unrolled(inner, turns)),
            likelihood: guess.likelihood * likelihood,
            ..guess.clone()
        };
        turns.into_iter().filter(fits).map(with_turns).collect()
    }

    /// The numbers of turns, and how likely each is.
    fn likely_turns(&self, inner: LoopId) -> Option<(Vec<u32>, f64)> {
        let own = &self.analyses.loops[inner];
        let latch = own.latch().filter(|_| own.is_innermost && own.parent == Some(self.id))?;
        let mut scev = self.analyses.scev(inner);
        let Some(count) = scev.exit_count(latch, false) else {
            return self.has_reloaded_bound(latch).then(|| (TUNING.likely_numbers.into(), TUNING.number_is_small));
        };
        let (least, most) = scev.bounds(&count.last).range(false);
        // The loop is not entered for no turns, though its bound may be 0.
        let most = most.min(scev.bounds(&count.last.plus(1)).range(false).1 - 1).max(least);
        // Only the last of some chunks is short.
        let is_chunk =
            || count.last.values().into_iter().any(|value| !self.is_invariant(value) && self.is_minimum(value));
        if least == most || is_chunk() {
            return (most < MAX_TURNS).then(|| (vec![most as u32 + 1], 1.0));
        }
        let [bound] = count.last.values()[..] else { return None };
        let is_reloaded = self.function.inst(bound).is_some_and(|it| self.is_fixed_load(it));
        if !(self.is_invariant(bound) || is_reloaded) {
            return None;
        }
        let possible =
            TUNING.likely_numbers.into_iter().filter(|&turns| (least..=most).contains(&(i128::from(turns) - 1)));
        match most <= u8::MAX.into() {
            true => Some((possible.collect(), TUNING.narrow_number_is_small)),
            false => (is_reloaded || self.strides_by(bound)).then(|| (possible.collect(), TUNING.number_is_small)),
        }
    }

    fn is_minimum(&self, value: Value) -> bool {
        matches!(self.function.inst(value).and_then(Inst::op), Some(Op::Intrinsic(Intrinsic::UMin | Intrinsic::SMin)))
    }

    fn is_fixed_load(&self, inst: &Inst) -> bool {
        matches!(inst.kind, InstKind::Load(_)) && self.has_fixed_address(inst.operands[0], 3)
    }

    /// Whether a latch compares with a member that it has loaded again.
    fn has_reloaded_bound(&self, latch: Block) -> bool {
        let test =
            self.function.terminator(latch).and_then(|(_, branch)| self.function.inst(*branch.operands.first()?));
        let sides = test.into_iter().flat_map(|test| &test.operands);
        let mut sources = sides.filter_map(|&side| self.function.inst(instructions::original(self.function, side)));
        sources.any(|source| self.is_fixed_load(source))
    }

    /// Whether each iteration moves some address by a multiple of `bound`, as it does over pixels of so many channels.
    fn strides_by(&self, bound: Value) -> bool {
        let mut scev = self.analyses.scev(self.id);
        scev.enter_inner_loops();
        let bound = instructions::original(self.function, bound);
        let is_bound = |value: Value| instructions::original(self.function, value) == bound;
        let moves_by_bound = |address: &Expr| {
            let is_own = |atom: &Atom| *atom == Atom::Iteration(self.id);
            let (moving, _) = address.partition(|term| {
                term.factors
                    .iter()
                    .any(|it| is_own(it) || it.operands().iter().any(|inner| inner.any_atom(&mut { is_own })))
            });
            moving.values().into_iter().any(is_bound)
        };
        let insts = self.blocks.iter().flat_map(|&block| self.function.body(block));
        let mut accesses = insts.filter(|(_, inst)| inst.effects().intersects(Effects::READS | Effects::WRITES));
        accesses.any(|(_, inst)| {
            let address = inst.operands.first().filter(|&&it| self.function.ty(it) == Scalar::Ptr.into());
            address.is_some_and(|&address| moves_by_bound(&scev.of(address)) || self.walks_on(address))
        })
    }

    /// Whether an address is a pointer that the inner loop moves on, and hands back to the outer one.
    fn walks_on(&self, address: Value) -> bool {
        let is_outer_phi = |value: &Value| self.function.phis(self.header()).any(|(phi, _)| phi == *value);
        let is_inner_phi = |inst: &&Inst| inst.kind == InstKind::Phi && !is_outer_phi(&address);
        let starts = self.function.inst(address).filter(is_inner_phi).into_iter().flat_map(|inst| &inst.operands);
        starts.filter(|start| is_outer_phi(start)).any(|&start| {
            let mut scev = self.analyses.scev(self.id);
            let expr = scev.of(start);
            scev.affine(&expr, &mut Vec::new()).is_none()
        })
    }
}

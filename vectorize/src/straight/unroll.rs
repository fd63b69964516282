//! Unrolls loops whose vectors are narrower than a register, so that the copies of each can become one.
//!
//! ```text
//! while more than k iterations are left:    k copies of the body
//! the loop as it was, for the rest
//! ```
//!
//! The loop as it was always runs the last iteration, so nothing after it changes.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::Loop;
use vplan_ir::{
    Block, Builder, Constant, Effects, Flags, Function, Inst, InstKind, LoopHints, ReduceOp, Value, low_bits,
};

use super::shapes::may_reorder;
use super::slp::Subject;
use crate::exit_counter::{ExitCounter, step_of};

/// The most vectors that are joined into one register.
const MAX_JOINED: u32 = 8;
/// The most instructions in all copies of a body.
const MAX_SIZE: usize = 512;

/// A loop of one block that counts towards a bound.
pub(super) struct Unrollable {
    block: Block,
    preheader: Block,
    copies: u32,
    counter: ExitCounter,
}

/// A loop that runs `copies` iterations of the loop `original` at once.
pub(super) struct Unrolled {
    pub original: Block,
    pub copies: u32,
    /// Its header and its body.
    pub blocks: [Block; 2],
}

impl Unrollable {
    /// `is_settled` says that loops which are marked as vectorized have the widths that they should.
    pub fn find(subject: Subject<'_>, the_loop: &Loop, is_settled: bool) -> Option<Self> {
        let function = subject.function;
        let &[block] = &the_loop.blocks[..] else { return None };
        let (branch, _) = function.terminator(block).filter(|_| the_loop.is_innermost)?;
        let is_off = |hints: &LoopHints| {
            hints.vectorize == Some(false)
                || hints.width.is_some()
                || hints.no_unroll
                || hints.is_remainder
                || (hints.is_vectorized && is_settled)
        };
        let is_plain = |inst: &Inst| match inst.kind {
            InstKind::Opaque(_) => inst.effects() == Effects::HINT,
            InstKind::Alloca { .. } | InstKind::Merge => false,
            _ => true,
        };
        if function.loop_hints(branch).is_some_and(is_off) || !function.body(block).all(|(_, inst)| is_plain(inst)) {
            return None;
        }
        if function.insts(block).iter().any(|&value| function.is_scalable(value)) {
            return None;
        }
        let accessed = function.body(block).filter_map(|(value, inst)| match inst.kind {
            InstKind::Load(_) => Some(function.ty(value)),
            InstKind::Store(_) => Some(function.ty(inst.operands[1])),
            _ => None,
        });
        let widest = accessed.filter(|ty| ty.is_vector()).map(|ty| ty.bits().next_power_of_two()).max()?;
        let copies = (subject.target.vector_bits / widest).min(MAX_JOINED);
        // Two registers of each share the loop's own work.
        let size = function.body(block).filter(|(_, inst)| inst.effects() != Effects::HINT).count();
        let fits = |copies: &u32| *copies as usize * size <= MAX_SIZE;
        let copies = [2 * copies, copies].into_iter().find(fits).filter(|_| copies > 1)?;
        Some(Self {
            block,
            preheader: the_loop.preheader?,
            copies,
            counter: ExitCounter::of(function, [block; 2], |own| own == block)?,
        })
    }

    /// Puts the unrolled loop before this one.
    pub fn unroll(&self, function: &mut Function) -> Unrolled {
        let [header, body, exit] = std::array::from_fn(|_| function.add_block());
        [header, body, exit].into_iter().for_each(|block| function.move_block(block, Some(self.block)));
        let (entry, _) = function.terminator(self.preheader).expect("a block has a terminator");
        function.inst_mut(entry).expect("a terminator is an instruction").blocks[0] = header;

        let phis = function.phis(self.block).map(|(phi, _)| phi).collect_vec();
        let carried = phis.into_iter().map(|phi| self.carry(function, phi, header, exit)).collect_vec();
        self.copy_body(function, &carried, body);

        let (branch, inst) = function.terminator(self.block).expect("a block has a terminator");
        let location = inst.location;
        let counter = carried.iter().find(|it| it.phi == self.counter.phi).expect("the counter is a phi").parts[0];
        let mut builder = Builder::new(function, header).located(location);
        let has_room = self.counter.has_room(&mut builder, counter, self.copies);
        builder.branch(has_room, body, exit);
        Builder::new(function, exit).located(location).jump(self.block);
        let backedge = Builder::new(function, body).located(location).jump(header);

        let rest = function.loop_hints_mut(branch);
        rest.is_vectorized = true;
        rest.is_remainder = true;
        let mut hints = LoopHints::default();
        hints.is_vectorized = true;
        hints.location = rest.location;
        *function.loop_hints_mut(backedge) = hints;
        Unrolled { original: self.block, copies: self.copies, blocks: [header, body] }
    }

    /// Gives a phi its place in the new header, and has the old loop go on from there.
    fn carry(&self, function: &mut Function, phi: Value, header: Block, exit: Block) -> Carried {
        let inst = function.inst(phi).expect("a phi is an instruction");
        let [start, next] =
            [self.preheader, self.block].map(|from| inst.incoming(from).expect("the function verifies"));
        let ty = function.ty(phi);
        let sum = self.sum_of(function, phi, next);
        let mut parts = vec![Builder::new(function, header).phi(ty, &[(self.preheader, start)])];
        let mut total = parts[0];
        if let Some((op, flags)) = sum {
            // The identity of a minimum is a NaN or infinite, which its flags may make poison.
            let neutral = if op.is_idempotent() {
                start
            } else {
                function.constant(ty, Constant::Bits(op.identity(ty.element())))
            };
            for _ in 1..self.copies {
                parts.push(Builder::new(function, header).phi(ty, &[(self.preheader, neutral)]));
                total = Builder::new(function, exit).op_with(op.op(), flags, &[total, parts[parts.len() - 1]]);
            }
        }
        let inst = function.inst_mut(phi).expect("a phi is an instruction");
        let edge = inst.blocks.iter().position(|&from| from == self.preheader).expect("the function verifies");
        inst.blocks[edge] = exit;
        inst.operands[edge] = total;
        if sum.is_some() {
            // The parts are added up in another order, which may wrap.
            function.inst_mut(next).expect("a step is an instruction").flags &= Flags::FAST;
        }
        Carried { phi, next, parts }
    }

    /// The operation by which a vector only gathers terms, in an order that is free. Each copy then has a sum of its own.
    fn sum_of(&self, function: &Function, phi: Value, next: Value) -> Option<(ReduceOp, Flags)> {
        let step = function.inst(next).filter(|step| function.ty(phi).is_vector() && step.operands.contains(&phi))?;
        let op = ReduceOp::ALL.iter().copied().find(|op| Some(op.op()) == step.op())?;
        let is_free = may_reorder(op, step.flags);
        let uses = |value: Value| {
            function.body(self.block).flat_map(|(_, inst)| &inst.operands).filter(|&&it| it == value).count()
        };
        (is_free && uses(phi) == 1 && uses(next) == 1).then_some((op, step.flags & Flags::FAST))
    }

    fn copy_body(&self, function: &mut Function, carried: &[Carried], body: Block) {
        let insts = function.body(self.block).filter(|(_, inst)| inst.kind != InstKind::Phi && !inst.is_terminator());
        let mut insts = insts.map(|(value, inst)| (value, inst.clone())).collect_vec();
        // The exit test is needed no more.
        let phis = carried.iter().map(|it| it.next);
        let used = insts.iter().flat_map(|(_, inst)| inst.operands.iter().copied()).chain(phis).collect_vec();
        insts.retain(|(value, inst)| used.contains(value) || !inst.effects().is_empty());
        // Scopes that each iteration declares anew say nothing about two iterations.
        if insts.extract_if(.., |(_, inst)| matches!(inst.kind, InstKind::DeclareScopes(_))).count() > 0 {
            insts.iter_mut().for_each(|(_, inst)| forget_scopes(inst));
        }
        let mut current = carried.iter().map(|it| it.parts.clone()).collect_vec();
        for copy in 0..self.copies as usize {
            let now = carried.iter().zip(&current).map(|(it, parts)| (it.phi, parts[copy % parts.len()]));
            let mut copies: FxHashMap<Value, Value> = now.collect();
            for (value, inst) in &insts {
                let mut inst = inst.clone();
                inst.operands
                    .iter_mut()
                    .for_each(|operand| *operand = copies.get(operand).copied().unwrap_or(*operand));
                let counter =
                    carried.iter().find(|it| it.next == *value && step_of(function, it.phi, it.next).is_some());
                if let Some(counter) = counter {
                    // All steps start from the phi, so that none waits for another.
                    inst.operands[0] = counter.parts[0];
                    inst.operands[1] = multiple(function, inst.operands[1], copy as u64 + 1);
                }
                let ty = function.ty(*value);
                copies.insert(*value, Builder::new(function, body).push(inst, ty));
            }
            for (it, parts) in carried.iter().zip(&mut current) {
                parts[copy % it.parts.len()] = copies.get(&it.next).copied().unwrap_or(it.next);
            }
        }
        let mut builder = Builder::new(function, body);
        let ends = carried.iter().flat_map(|it| &it.parts).zip(current.into_iter().flatten());
        ends.for_each(|(&phi, last)| builder.add_incoming(phi, body, last));
    }
}

/// A phi of the old loop, what it takes on the way back, and the phis that stand for it in the new loop.
struct Carried {
    phi: Value,
    next: Value,
    parts: Vec<Value>,
}

fn multiple(function: &mut Function, constant: Value, times: u64) -> Value {
    let ty = function.ty(constant);
    let bits = function.constant_bits(constant).expect("a step is a constant").wrapping_mul(times);
    function.constant(ty, Constant::Bits(bits & low_bits(ty.bits())))
}

fn forget_scopes(inst: &mut Inst) {
    use InstKind::*;
    if let Load(access) | Store(access) | MaskedLoad(access) | MaskedStore(access) = &mut inst.kind {
        access.scopes = None;
        access.excluded_scopes = None;
    }
}

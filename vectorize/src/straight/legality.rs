//! Whether the instructions of a bundle can become one vector instruction. Scheduling is not looked at here.

use std::mem::discriminant;
use std::sync::Arc;

use itertools::Itertools;
use vplan_ir::{
    Block, CastOp, Effects, Flags, HostOp, Inst, InstKind, Intrinsic, Op, OpaqueKind, Type, Value, ValueDef,
};

use super::editor::Editor;
use super::matching::{View, match_ops};
use super::memory::{Memory, access_of};
use super::slp::{Slp, Subject};
use crate::PackReason;

/// Each edge into a phi needs a vector of its own.
const MAX_PHI_EDGES: usize = 16;

/// What a bundle can become.
pub(super) enum Wide {
    Op {
        views: Vec<View>,
        /// The last of the blocks that they are in.
        home: Block,
    },
    /// A call of a vector function, or a host's own operation.
    Call(InstKind),
    /// The members, in the order of their addresses.
    Load(Vec<Value>),
    Store,
    Phi,
    Shuffle,
}

pub(super) struct Judge<'a, 'f> {
    editor: &'a mut Editor<'f>,
    memory: &'a mut Memory<'f>,
    subject: Subject<'f>,
    strict_flags: bool,
}

impl<'a, 'f> Judge<'a, 'f> {
    pub fn new(slp: &'a mut Slp<'f>) -> Self {
        let Slp { editor, memory, subject, strict_flags, .. } = slp;
        Self { editor, memory, subject: *subject, strict_flags: *strict_flags }
    }

    /// `is_requested` says that one instruction uses all of the bundle, so that each of its blocks dominates the next.
    pub fn judge(&mut self, bundle: &[Value], is_requested: bool) -> Result<Wide, PackReason> {
        let Subject { cfg, loops, .. } = self.subject;
        let blocks: Option<Vec<Block>> = bundle.iter().map(|&value| self.editor.block(value)).collect();
        let blocks = blocks.ok_or(PackReason::NotInstructions)?;
        if bundle.iter().any(|&value| self.editor.function().is_scalable(value)) {
            return Err(PackReason::Unimplemented);
        }
        let block = *blocks.iter().max_by_key(|&&block| cfg.position(block)).expect("a bundle has members");
        let is_spread = !blocks.iter().all_equal();
        let may_gather = |&other: &Block| cfg.dominates(other, block) && loops.of_block(other) == loops.of_block(block);
        // Members in the earlier blocks stay for their other users, who must see the same bits as the vector's.
        let may_differ = |(&value, &home): (&Value, &Block)| home != block && !is_repeatable(self.editor.inst(value));
        let can_gather = || blocks.iter().all(may_gather) && !bundle.iter().zip(&blocks).any(may_differ);
        // A vector that takes the place of one scalar only makes the chain longer.
        let goes = |&(&value, &home): &(&Value, &Block)| home == block || self.editor.use_count(value) == 1;
        let replaces_several = || bundle.iter().zip(&blocks).filter(goes).count() > 1;
        if is_spread && !(is_requested && can_gather() && replaces_several()) {
            return Err(PackReason::DifferentBlocks);
        }
        if !bundle.iter().all_unique() {
            return Err(PackReason::RepeatedInstructions);
        }
        // Code that cannot be reached may use its own results.
        if !blocks.iter().all(|&block| cfg.is_reachable(block)) {
            return Err(PackReason::Infeasible);
        }
        let is_possible = |views: &Vec<View>| (is_requested && !is_spread) || views.iter().all(|view| !view.is_copy);
        if let Some(views) = match_ops(self.editor, self.memory, bundle).filter(is_possible) {
            return self.check_ops(bundle, &views).map(|()| Wide::Op { views, home: block });
        }
        if is_spread {
            return Err(PackReason::DifferentBlocks);
        }
        let insts = bundle.iter().map(|&value| self.editor.inst(value)).collect_vec();
        if !insts.iter().map(|inst| discriminant(&inst.kind)).all_equal() {
            return Err(PackReason::DifferentOpcodes);
        }
        match insts[0].kind {
            InstKind::Op(_) => Err(PackReason::DifferentOpcodes),
            InstKind::Load(_) => {
                let by_address = |&load: &Value| self.memory.place(load).map(|place| place.offset);
                let sorted = bundle.iter().copied().sorted_by_cached_key(by_address).collect_vec();
                self.check_consecutive(&sorted).map(|()| Wide::Load(sorted))
            }
            InstKind::Store(_) => self.check_consecutive(bundle).map(|()| Wide::Store),
            InstKind::Shuffle(_) => {
                let is_alike = insts.iter().map(|inst| self.editor.ty(inst.operands[0])).all_equal();
                if is_alike { Ok(Wide::Shuffle) } else { Err(PackReason::DifferentTypes) }
            }
            InstKind::Phi => self.check_phis(&insts, block).map(|()| Wide::Phi),
            _ if insts.iter().any(|inst| is_infeasible(inst)) => Err(PackReason::Infeasible),
            InstKind::Host(ref op) => self.check_host_ops(op, &insts).map(|()| Wide::Call(insts[0].kind.clone())),
            _ => variant(&insts).map(|name| Wide::Call(InstKind::CallVariant(name))).ok_or(PackReason::Unimplemented),
        }
    }

    fn check_ops(&self, bundle: &[Value], views: &[View]) -> Result<(), PackReason> {
        let ty = |value: Value| self.editor.ty(value);
        for index in 0..views[0].operands.len() {
            let element = views.iter().map(|view| ty(view.operands[index]).element()).all_equal_value();
            if !element.map_err(|_| PackReason::DifferentTypes)?.is_element() {
                return Err(PackReason::Unimplemented);
            }
        }
        // The back end works these out by itself.
        let is_constant = |&operand: &Value| matches!(self.editor.function().def(operand), ValueDef::Constant(_));
        if views.iter().all(|view| view.operands.iter().all(is_constant)) {
            return Err(PackReason::Costly);
        }
        self.check_flags(views.iter().filter(|view| !view.is_copy).map(|view| view.flags))?;
        let keeps_lanes = |(&value, view): (&Value, &View)| {
            view.operands.iter().all(|&operand| ty(operand).lanes() == ty(value).lanes())
        };
        // The bits of like vectors are those of each in turn, however they are cut into lanes.
        let types = bundle.iter().zip(views).map(|(&value, view)| (ty(value), ty(view.operands[0])));
        let is_whole =
            |(to, from): (Type, Type)| [to, from].iter().all(|ty| ty.is_vector() && ty.lanes().is_power_of_two());
        let recuts = views[0].op == Some(CastOp::Bitcast.into()) && { types }.all_equal_value().is_ok_and(is_whole);
        if recuts || bundle.iter().zip(views).all(keeps_lanes) { Ok(()) } else { Err(PackReason::Unimplemented) }
    }

    fn check_host_ops(&self, op: &HostOp, insts: &[&Inst]) -> Result<(), PackReason> {
        if !insts.iter().map(|inst| &inst.kind).all_equal() {
            return Err(PackReason::DifferentOpcodes);
        }
        let types_of = |inst: &&Inst| inst.operands.iter().map(|&operand| self.editor.ty(operand)).collect_vec();
        let types = insts.iter().map(types_of).all_equal_value().map_err(|_| PackReason::DifferentTypes)?;
        let elements = types.iter().map(|ty| ty.element()).collect_vec();
        if op.has_vector_form(&elements) { Ok(()) } else { Err(PackReason::Unimplemented) }
    }

    fn check_flags(&self, flags: impl Iterator<Item = Flags> + Clone) -> Result<(), PackReason> {
        let differ = |among: Flags| self.strict_flags && !flags.clone().map(|flags| flags & among).all_equal();
        match (differ(Flags::FAST), differ(!Flags::FAST)) {
            (true, _) => Err(PackReason::DifferentMathFlags),
            (_, true) => Err(PackReason::DifferentWrapFlags),
            _ => Ok(()),
        }
    }

    pub fn check_consecutive(&mut self, accesses: &[Value]) -> Result<(), PackReason> {
        let places: Option<Vec<_>> = accesses.iter().map(|&access| self.memory.place(access)).collect();
        let adjoin = places.is_some_and(|places| places.iter().tuple_windows().all(|(a, &b)| a.adjoins(b)));
        if adjoin { self.check_nontemporal(accesses) } else { Err(PackReason::NotConsecutive) }
    }

    /// A vector bypasses the cache as a whole, and only if it is aligned to its size. The first access is the lowest.
    fn check_nontemporal(&mut self, members: &[Value]) -> Result<(), PackReason> {
        let accesses = members.iter().filter_map(|&member| access_of(self.editor.inst(member))).collect_vec();
        if !accesses.iter().any(|access| access.is_nontemporal) {
            return Ok(());
        }
        let places = members.iter().filter_map(|&member| self.memory.place(member));
        let bytes: u64 = places.map(|place| u64::from(place.ty.bits() / 8)).sum();
        let is_aligned = matches!(bytes, 16 | 32 | 64) && accesses[0].align >= bytes;
        let all_bypass = accesses.iter().all(|access| access.is_nontemporal);
        if is_aligned && all_bypass { Ok(()) } else { Err(PackReason::NonTemporal) }
    }

    /// There must be room for instructions after the phis, and at the end of each block that they come from.
    fn check_phis(&self, phis: &[&Inst], block: Block) -> Result<(), PackReason> {
        self.check_flags(phis.iter().map(|phi| phi.flags))?;
        if phis[0].blocks.len() > MAX_PHI_EDGES {
            return Err(PackReason::TooLarge);
        }
        let function = self.editor.function();
        let is_pad = |inst: &Inst| matches!(&inst.kind, InstKind::Opaque(opaque) if opaque.is_pad);
        let is_closed = |&from: &Block| {
            let is_incoming = |end: Value| phis.iter().any(|phi| phi.operands.contains(&end));
            function.terminator(from).is_none_or(|(end, inst)| is_pad(inst) || is_incoming(end))
        };
        let has_pad = function.body(block).find(|(_, inst)| inst.kind != InstKind::Phi).is_some_and(|(_, i)| is_pad(i));
        if has_pad || phis[0].blocks.iter().any(is_closed) { Err(PackReason::Infeasible) } else { Ok(()) }
    }
}

/// Whether an instruction gives the same bits each time that it is computed, apart from the payload of a NaN.
fn is_repeatable(inst: &Inst) -> bool {
    use Intrinsic::{FMulAdd, MaxNum, MinNum};
    let has_choice = matches!(inst.op(), Some(Op::Freeze | Op::Intrinsic(FMulAdd | MaxNum | MinNum)));
    !has_choice && !inst.flags.intersects(Flags::FAST - Flags::NNAN - Flags::NINF)
}

/// The function that does the work of all these calls at once. It has no lane to spare, which would get an argument that
/// the program never gave.
fn variant(calls: &[&Inst]) -> Option<Arc<str>> {
    let of_call = |call: &&Inst| {
        let InstKind::Opaque(opaque) = &call.kind else { return None };
        let is_pure = Effects::NEEDS_GUARD.contains(opaque.effects);
        let fitting = opaque.variants.iter().find(|it| it.lanes as usize == calls.len() && it.lanes.is_power_of_two());
        fitting.filter(|_| is_pure).map(|variant| variant.name.clone())
    };
    calls.iter().map(of_call).all_equal_value().ok()?
}

/// Whether no vector could do what it does: allocate, handle an exception, or touch memory in some special way.
fn is_infeasible(inst: &Inst) -> bool {
    match &inst.kind {
        InstKind::Opaque(opaque) => {
            let touches_memory = opaque.effects.intersects(Effects::READS | Effects::WRITES);
            let is_call = matches!(opaque.kind, OpaqueKind::Call(_) | OpaqueKind::StrictFloat);
            opaque.is_pad || opaque.is_terminator || (touches_memory && !is_call)
        }
        kind => matches!(kind, InstKind::Alloca { .. }),
    }
}

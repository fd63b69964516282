//! Whether the instructions of a bundle can become one vector instruction. Scheduling is not looked at here.

use std::mem::discriminant;

use itertools::Itertools;
use vplan_ir::analysis::Cfg;
use vplan_ir::{Block, Effects, Flags, Inst, InstKind, OpaqueKind, Value};

use super::editor::Editor;
use super::matching::{View, match_ops};
use super::memory::{Memory, access_of};
use crate::PackReason;

/// Each edge into a phi needs a vector of its own.
const MAX_PHI_EDGES: usize = 16;

/// What a bundle can become.
pub(super) enum Wide {
    Op(Vec<View>),
    /// The members, in the order of their addresses.
    Load(Vec<Value>),
    Store,
    Phi,
}

pub(super) struct Judge<'a, 'f> {
    pub editor: &'a mut Editor<'f>,
    pub memory: &'a mut Memory<'f>,
    pub cfg: &'a Cfg,
    /// Whether flags must be equal, where otherwise those that all share are kept.
    pub strict_flags: bool,
}

impl Judge<'_, '_> {
    pub fn judge(&mut self, bundle: &[Value]) -> Result<Wide, PackReason> {
        let blocks: Option<Vec<Block>> = bundle.iter().map(|&value| self.editor.block(value)).collect();
        let block = blocks.ok_or(PackReason::NotInstructions)?.into_iter().all_equal_value();
        let block = block.map_err(|_| PackReason::DifferentBlocks)?;
        if !bundle.iter().all_unique() {
            return Err(PackReason::RepeatedInstructions);
        }
        // Code that cannot be reached may use its own results.
        if !self.cfg.is_reachable(block) {
            return Err(PackReason::Infeasible);
        }
        if let Some(views) = match_ops(self.editor, self.memory, bundle) {
            return self.check_ops(bundle, &views).map(|()| Wide::Op(views));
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
            InstKind::Phi => self.check_phis(&insts, block).map(|()| Wide::Phi),
            _ if insts.iter().any(|inst| is_infeasible(inst)) => Err(PackReason::Infeasible),
            _ => Err(PackReason::Unimplemented),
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
        self.check_flags(views.iter().filter(|view| !view.is_copy).map(|view| view.flags))?;
        let keeps_lanes = |(&value, view): (&Value, &View)| {
            view.operands.iter().all(|&operand| ty(operand).lanes() == ty(value).lanes())
        };
        if bundle.iter().zip(views).all(keeps_lanes) { Ok(()) } else { Err(PackReason::Unimplemented) }
    }

    fn check_flags(&self, flags: impl Iterator<Item = Flags> + Clone) -> Result<(), PackReason> {
        let differ = |among: Flags| self.strict_flags && !flags.clone().map(|flags| flags & among).all_equal();
        match (differ(Flags::FAST), differ(!Flags::FAST)) {
            (true, _) => Err(PackReason::DifferentMathFlags),
            (_, true) => Err(PackReason::DifferentWrapFlags),
            _ => Ok(()),
        }
    }

    fn check_consecutive(&mut self, accesses: &[Value]) -> Result<(), PackReason> {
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

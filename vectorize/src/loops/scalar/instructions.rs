//! Which instructions a loop may hold.

use itertools::Itertools;
use vplan_ir::analysis::LoopId;
use vplan_ir::{
    BinaryOp, Block, CastOp, Effects, Function, Inst, InstKind, Meaning, Op, OpaqueKind, Scalar, Type, Value,
};

use super::analyses::Analyses;
use crate::remark::{Blocker, Reason};

/// How many conversions are followed to the value that they come from.
const MAX_COPIES: usize = 8;

/// Adds a blocker for each instruction that cannot be vectorized. Gives whether the loop can be imported all the same,
/// so that its other blockers can be found.
pub fn check(analyses: Analyses<'_>, id: LoopId, blocks: &[Block], blockers: &mut Vec<Blocker>) -> bool {
    let function = analyses.function;
    let mut imports = true;
    for (value, inst) in blocks.iter().flat_map(|&block| function.body(block)) {
        if let Some(blocker) = blocker(analyses, id, value, inst) {
            let has_recipe = matches!(
                inst.kind,
                InstKind::Op(_)
                    | InstKind::Host(_)
                    | InstKind::Gep(_)
                    | InstKind::Load(_)
                    | InstKind::Store(_)
                    | InstKind::Phi
                    | InstKind::Opaque(_)
            );
            let is_vector = inst.operands.iter().chain([&value]).any(|&value| function.ty(value).is_vector());
            imports &= has_recipe && !is_vector && !inst.is_terminator();
            blockers.push(blocker);
        }
    }
    imports
}

/// An operation that gives a pair: its result, and whether that overflowed.
pub struct Checked {
    pub op: BinaryOp,
    pub signed: bool,
    pub operands: [Value; 2],
}

pub fn checked(function: &Function, value: Value) -> Option<Checked> {
    let inst = function.inst(value)?;
    let (InstKind::Opaque(opaque), &[left, right]) = (&inst.kind, inst.operands.as_slice()) else { return None };
    let Meaning::Checked { op: op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), signed } = opaque.meaning? else {
        return None;
    };
    let ty = function.ty(left);
    let fits = ty.element().is_int()
        && ty == function.ty(right)
        && !ty.is_vector()
        && (op != BinaryOp::Mul || ty.bits() <= 32);
    fits.then_some(Checked { op, signed, operands: [left, right] })
}

/// The operation whose pair an instruction takes apart, with whether it takes the overflow.
pub fn member_of_checked(function: &Function, inst: &Inst) -> Option<(Checked, bool)> {
    let InstKind::Opaque(opaque) = &inst.kind else { return None };
    let Meaning::Member(index) = opaque.meaning? else { return None };
    Some((checked(function, *inst.operands.first()?)?, index == 1))
}

fn has_scalar_types(analyses: Analyses<'_>, value: Value, inst: &Inst) -> bool {
    let result = analyses.function.ty(value);
    let mut operands = inst.operands.iter().map(|&operand| analyses.function.ty(operand));
    let is_scalar =
        |ty: Type| !ty.is_vector() && (ty.element().is_element() || matches!(inst.kind, InstKind::Opaque(_)));
    (result == Type::VOID || (!result.is_vector() && result.element().is_element())) && operands.all(is_scalar)
}

/// Why an instruction of a loop cannot be vectorized, if it cannot.
pub fn blocker(analyses: Analyses<'_>, id: LoopId, value: Value, inst: &Inst) -> Option<Blocker> {
    let function = analyses.function;
    let cfg = analyses.cfg;
    let blocker = |reason: Reason| Blocker::new(reason, inst.location);
    let goes_back = |&to: &Block| {
        let is_retreating = |from: Block| cfg.position(to) <= cfg.position(from) && !cfg.dominates(to, from);
        analyses.loops.contains(id, to) && function.block_of(value).is_some_and(is_retreating)
    };
    let is_float = |value: &Value| function.ty(*value).element().is_float();
    let harmful = Effects::READS | Effects::WRITES | Effects::MAY_LEAVE | Effects::CONVERGENT;
    match &inst.kind {
        _ if inst.effects().contains(Effects::HINT) => None,
        InstKind::Opaque(opaque) if opaque.is_terminator || opaque.effects.intersects(harmful) => {
            let is_hosts = |&value: &Value| matches!(function.ty(value).element(), Scalar::Opaque(_));
            Some(match &opaque.kind {
                OpaqueKind::StrictFloat => blocker(Reason::StrictFloat),
                OpaqueKind::Call(Some(callee)) => blocker(Reason::Call).with_detail(&**callee),
                OpaqueKind::Call(None) | OpaqueKind::LastCall => blocker(Reason::Call),
                _ if !opaque.is_terminator && inst.operands.iter().chain([&value]).any(is_hosts) => {
                    blocker(Reason::UnsupportedType)
                }
                _ if opaque.is_terminator => blocker(Reason::ControlFlow).with_detail(&*opaque.name),
                _ => blocker(Reason::UnsupportedInstruction).with_detail(&*opaque.name),
            })
        }
        _ if checked(function, value).is_some() || member_of_checked(function, inst).is_some() => None,
        _ if inst.operands.iter().any(|&operand| checked(function, operand).is_some()) => {
            Some(blocker(Reason::UnsupportedType))
        }
        _ if inst.is_terminator() && inst.blocks.iter().any(goes_back) => {
            Some(blocker(Reason::ControlFlow).with_detail("a cycle with several entries"))
        }
        _ if inst.operands.iter().chain([&value]).any(|&it| function.ty(it).is_vector()) => {
            Some(blocker(Reason::UnsupportedType).with_detail("it is a vector already"))
        }
        _ if !has_scalar_types(analyses, value, inst) => Some(blocker(Reason::UnsupportedType)),
        // x86 has non-temporal vectors only at full alignment, and none under a mask, gathered or scattered.
        InstKind::Load(access) | InstKind::Store(access) if access.is_nontemporal => Some(blocker(Reason::NonTemporal)),
        InstKind::Op(_) | InstKind::Host(_) | InstKind::Opaque(_)
            if function.attrs.strict_float && inst.operands.iter().chain([&value]).any(is_float) =>
        {
            Some(blocker(Reason::StrictFloat))
        }
        InstKind::Op(_)
        | InstKind::Host(_)
        | InstKind::Gep(_)
        | InstKind::Load(_)
        | InstKind::Store(_)
        | InstKind::Phi
        | InstKind::Opaque(_) => None,
        _ if inst.is_terminator() => None,
        _ => Some(blocker(Reason::UnsupportedType)),
    }
}

/// The value that another is a wider or narrower copy of, or else that one itself. Small numbers are the same in both.
pub fn original(function: &Function, value: Value) -> Value {
    let source = |&value: &Value| {
        let inst = function.inst(value)?;
        let keeps_low_bits = match inst.op()? {
            Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt) | Op::Freeze => true,
            Op::Binary(BinaryOp::And) => function.constant_bits(inst.operands[1])?.trailing_ones() >= 8,
            _ => false,
        };
        keeps_low_bits.then_some(inst.operands[0])
    };
    std::iter::successors(Some(value), source).take(MAX_COPIES).last().unwrap_or(value)
}

/// The stack slot whose lifetime an instruction starts or ends.
pub fn marked_slot(function: &Function, inst: &Inst) -> Option<Value> {
    let InstKind::Opaque(opaque) = &inst.kind else { return None };
    let is_pointer = |operand: &Value| function.ty(*operand).element() == Scalar::Ptr;
    inst.operands.iter().copied().find(is_pointer).filter(|_| opaque.meaning == Some(Meaning::Lifetime))
}

/// Whether the markers of one slot can be told from all others. A marker on any other pointer may be for that slot, and would
/// be left without its partner.
pub fn can_drop_markers(function: &Function) -> bool {
    let is_slot = |slot: Value| function.inst(slot).is_some_and(|inst| matches!(inst.kind, InstKind::Alloca { .. }));
    let all = function.blocks().flat_map(|block| function.body(block));
    // A sanitizer checks lifetimes.
    !function.attrs.sanitized && all.filter_map(|(_, inst)| marked_slot(function, inst)).all(is_slot)
}

/// Makes these slots live as long as the function.
pub fn drop_markers(function: &mut Function, slots: &[Value]) {
    let is_marker = |inst: &Inst| marked_slot(function, inst).is_some_and(|slot| slots.contains(&slot));
    let all = function.blocks().flat_map(|block| function.body(block).map(move |(value, inst)| (block, value, inst)));
    let markers = all.filter(|(.., inst)| is_marker(inst)).map(|(block, value, _)| (block, value)).into_group_map();
    for block in function.blocks().filter(|block| markers.contains_key(block)).collect_vec() {
        function.retain_insts(block, |value| !markers[&block].contains(&value));
    }
}

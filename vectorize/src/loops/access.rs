//! What is known about each load and store of the loop.

use rustc_hash::FxHashMap;
use vplan_ir::analysis::{Affine, Atom, Expr, LoopId};
use vplan_ir::{Access, InstKind, ScopeList, Value};
use vplan_recipes::{AccessId, Address, Memory};

use super::ahead::Ahead;
use super::fork::{self, Fork, Way};
use super::source::Source;
use super::{Analyses, cursor, nest, triangle};
use crate::{Blocker, Reason, Reshaping};

/// A wider table would seem to overlap everything.
const MAX_SPREAD: i128 = 1 << 20;

/// A load or a store, or one way of one that is forked.
pub(super) struct Described {
    pub value: Value,
    pub memory: Memory,
    /// The pointer from before the loop that an affine address is reached from.
    pub base: Option<Value>,
    /// Whether it runs in every iteration.
    pub is_certain: bool,
}

/// Describes the loop's accesses, in order. `forks` gets those that are forked.
pub(super) fn describe(
    source: &mut Source<'_>,
    forks: &mut FxHashMap<Value, Fork>,
    blockers: &mut Vec<Blocker>,
) -> Vec<Described> {
    let function = source.analyses.function;
    let instructions = source.instructions();
    let body = || instructions.iter().copied();
    let renewed: Vec<ScopeList> = body()
        .filter_map(|(_, inst)| if let InstKind::DeclareScopes(list) = inst.kind { Some(list) } else { None })
        .collect();
    let found: Vec<(Value, Value, Value, Access)> = body()
        .filter_map(|(value, inst)| match inst.kind {
            InstKind::Load(access) => Some((value, inst.operands[0], value, access)),
            InstKind::Store(access) => Some((value, inst.operands[0], inst.operands[1], access)),
            _ => None,
        })
        .collect();
    let mut ways: Vec<(Value, Value, Value, Access, Option<Way>)> = Vec::new();
    for (value, pointer, data, access) in found {
        let may_fork = source.version.reshaping == Some(Reshaping::ForkedAccess);
        let Some((fork, own)) = may_fork.then(|| fork::find(source, pointer)).flatten() else {
            ways.push((value, pointer, data, access, None));
            continue;
        };
        forks.insert(value, fork);
        ways.extend(own.into_iter().map(|way| (value, pointer, data, access, Some(way))));
    }
    let mut all: Vec<Described> = Vec::new();
    for (id, (value, pointer, data, access, way)) in (0..).zip(ways) {
        let mut memory = Memory::new(AccessId(id), function.ty(data).element(), access);
        let (is_certain, origin) =
            (way.is_none() && source.always_runs(value), way.as_ref().map_or(pointer, |way| way.base));
        let base = base_of(source, origin, is_certain);
        let expr = way.map_or_else(|| source.scev.of(pointer), |way| way.expr);
        let affine = base.and_then(|_| affine_form(source, value, &expr));
        memory.address = affine.map_or_else(|| rough_address(source, pointer), Address::Affine);
        // Its page has been worked out from an affine form, which does not hold after all.
        if access.may_trap && memory.affine().is_none() {
            blockers.push(Blocker::new(Reason::MayTrap, function.inst(value).and_then(|inst| inst.location)));
        }
        memory.footprint = source.analyses.aliasing.footprint(origin, &access, &renewed);
        memory.is_independent = source.hints.independent_accesses.contains(&value);
        memory.is_readable = is_certain;
        let is_own = |ahead: &&Ahead| Some(&ahead.address) == memory.affine() && ahead.bytes == memory.element.bytes();
        if let Some(ahead) = source.ahead.iter().find(is_own).filter(|_| data == value) {
            let stride = ahead.address.step.trailing_zeros().min(32);
            (memory.is_readable_ahead, memory.access.is_speculative) = (true, ahead.is_speculative);
            (memory.access.align, memory.access.tag) = (access.align.min(1 << stride), None);
            memory.is_vector_aligned = ahead.is_speculative && source.aligned_stream().is_some();
        }
        source.accesses.push(value);
        all.push(Described { value, memory, base, is_certain });
    }
    let certain: Vec<Memory> =
        all.iter().map(|access| &access.memory).filter(|memory| memory.is_readable).cloned().collect();
    for Described { memory, .. } in all.iter_mut().filter(|access| !access.memory.is_readable) {
        let twin = certain.iter().find(|other| other.is_same_place(memory)).map(|twin| twin.access.align);
        let is_in_object =
            |it: &Affine| !function.attrs.sanitized && lies_in_object(source, it, memory.element.bytes());
        let align = twin.or_else(|| memory.affine().is_some_and(is_in_object).then_some(1));
        // Its own alignment holds only under its guard.
        memory.access.align = memory.access.align.min(align.unwrap_or(u64::MAX));
        memory.is_readable = align.is_some();
    }
    all
}

fn base_of(source: &mut Source<'_>, pointer: Value, is_certain: bool) -> Option<Value> {
    let mut base = source.scev.base_of(pointer)?;
    // Arithmetic that only a guarded access needs may be poison.
    while let Some(inst) = source.analyses.function.inst(base).filter(|inst| matches!(inst.kind, InstKind::Gep(_)))
        && !is_certain
    {
        base = inst.operands[0];
    }
    Some(base)
}

fn affine_form(source: &mut Source<'_>, access: Value, expr: &Expr) -> Option<Affine> {
    let (expr, mut assumed, Analyses { function, loops, .. }) =
        (triangle::renumbered(source, expr), Vec::new(), source.analyses);
    // What the inner iterations add stays in the start, in terms of their numbers.
    let (rows, outer) = nest::split(source, &expr);
    let is_around =
        |(id, _): &(LoopId, Expr)| function.block_of(access).is_some_and(|block| loops.contains(*id, block));
    let affine = source.scev.affine(&outer, &mut assumed).filter(|_| rows.iter().all(is_around))?;
    source.assume(&assumed).then(|| Affine { start: &affine.start + &(&expr - &outer), ..affine })
}

/// What is known about an address that is not affine.
fn rough_address(source: &mut Source<'_>, pointer: Value) -> Address {
    let expr = source.scev.of(pointer);
    if let Some(furthest) = source.inner.is_empty().then(|| cursor::furthest(source, pointer, &expr)).flatten() {
        return Address::Cursor(furthest);
    }
    let (varying, start) = source.scev.split_varying(&expr);
    match source.scev.bounds(&varying).range(true) {
        (low, high) if high - low < MAX_SPREAD => {
            Address::Within { start: start.plus(low as i64), spread: (high - low) as u64 }
        }
        _ => Address::Unknown,
    }
}

/// Whether every iteration's address is known to be in an object that can be read.
pub(super) fn lies_in_object(source: &mut Source<'_>, Affine { start, step }: &Affine, bytes: u64) -> bool {
    let is_object = |factors: &[Atom]| match *factors {
        [Atom::Value(object)] => source.analyses.function.value_attrs(object).readable_bytes,
        _ => 0,
    };
    let (object, offset) = start.partition(|term| term.coefficient == 1 && is_object(&term.factors) > 0);
    let ([object], Some(step)) = (object.terms(), step.as_signed()) else { return false };
    let size = i128::from(is_object(&object.factors));
    // An offset that is not a constant could be poison, and then no bounds hold.
    let Some(offset) = Expr::as_signed(&offset).map(i128::from) else { return false };
    let end =
        source.scev.bounds(&source.last.clone()).range(false).1.checked_mul(step.into()).map(|span| offset + span);
    end.is_some_and(|end| offset.min(end) >= 0 && offset.max(end) + i128::from(bytes) <= size)
}

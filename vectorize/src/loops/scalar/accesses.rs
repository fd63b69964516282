//! What is known about each load and store of the loop.

use itertools::Itertools;
use vplan_ir::analysis::{Affine, Atom, Expr, LoopId};
use vplan_ir::target::Target;
use vplan_ir::{Access, Inst, InstKind, ScopeList, Value};
use vplan_recipes::{AccessId, Address, Memory};

use super::assumptions::Assumptions;
use super::scalar_loop::{Ahead, MemoryAccess, ScalarLoop, Way};
use super::{cursor, shared, tables};
use crate::options::Options;
use crate::remark::{Blocker, Reason};

/// A wider table would seem to overlap everything.
const MAX_SPREAD: i128 = 1 << 20;

/// The loop with its accesses described, in order, under the assumptions that their addresses need.
pub fn with_accesses<'a>(
    scalar: ScalarLoop<'a>,
    target: &Target,
    options: &Options,
    blockers: &mut Vec<Blocker>,
) -> ScalarLoop<'a> {
    let may_read_page = target.has_plain_pages && !options.stay_in_objects && !scalar.analyses.function.attrs.sanitized;
    let renewed_scopes = scalar.renewed_scopes();
    let mut assumptions = scalar.assumptions.clone();
    let mut accesses: Vec<MemoryAccess> = Vec::new();
    for (value, inst) in scalar.instructions() {
        let (InstKind::Load(access) | InstKind::Store(access)) = inst.kind else { continue };
        let ways = scalar.forks.get(&value).map_or(vec![None], |fork| fork.ways.iter().map(Some).collect());
        for way in ways {
            let site = Site { id: AccessId(accesses.len() as u32), value, inst, access, way };
            let (mut described, needed) = describe(&scalar, &site, &renewed_scopes);
            assumptions.extend(needed);
            if matches!(inst.kind, InstKind::Load(_)) && !access.may_trap {
                described.memory.may_read_page = may_read_page;
                assumptions.extend(refine_load(&scalar, &mut described, target, &assumptions));
            }
            // Its page has been worked out from an affine form, which does not hold after all.
            if access.may_trap && described.memory.affine().is_none() {
                blockers.push(Blocker::new(Reason::MayTrap, inst.location));
            }
            accesses.push(described);
        }
    }
    mark_readable(&scalar, &mut accesses);
    accesses.iter_mut().for_each(|access| access.memory.may_never_run = may_never_run(&scalar, access));
    ScalarLoop { accesses, assumptions, ..scalar }
}

/// An instruction that touches memory, and which of its ways is meant if it is forked.
struct Site<'s> {
    id: AccessId,
    value: Value,
    inst: &'s Inst,
    access: Access,
    way: Option<&'s Way>,
}

fn describe(scalar: &ScalarLoop<'_>, site: &Site<'_>, renewed_scopes: &[ScopeList]) -> (MemoryAccess, Assumptions) {
    let &Site { id, value, inst, access, way } = site;
    let pointer = inst.operands[0];
    let stored = inst.operands.get(1).copied();
    let is_certain = way.is_none() && scalar.always_runs(value);
    let origin = way.map_or(pointer, |way| way.base);
    let base = base_of(scalar, origin, is_certain);
    let expr = way.map_or_else(|| scalar.scev.of(pointer), |way| way.expr.clone());
    let affine = base.and_then(|_| affine_address(scalar, value, &expr));
    let (address, needed) = affine.unwrap_or_else(|| rough_address(scalar, pointer));

    let mut memory = Memory::new(id, scalar.analyses.function.ty(stored.unwrap_or(value)).element(), access);
    memory.address = address;
    let block = scalar.analyses.function.block_of(value);
    memory.inner_loop = block.and_then(|block| scalar.analyses.loops.of_block(block)).filter(|&id| id != scalar.id);
    memory.footprint = scalar.analyses.aliasing.footprint(origin, &access, renewed_scopes);
    // A front end may give all iterations one slot for an array that is private to each.
    let may_be_private = !scalar.hints.is_scheduled && scalar.analyses.aliasing.may_be_in_frame(&memory.footprint);
    memory.is_independent = scalar.hints.independent_accesses.contains(&value) && !may_be_private;
    memory.is_readable = is_certain;
    let is_own = |ahead: &&Ahead| Some(&ahead.address) == memory.affine() && ahead.bytes == memory.element.bytes();
    if let Some(ahead) = scalar.ahead.iter().find(is_own).filter(|_| stored.is_none()) {
        let has_aligned_vectors = scalar.assumptions.span().is_some_and(|span| span.aligned.is_some());
        memory.is_readable_ahead = true;
        memory.is_vector_aligned = ahead.is_speculative && has_aligned_vectors;
        memory.access.is_speculative = ahead.is_speculative;
        memory.first_faults_after = ahead.first_faults_after;
        // Past the exit, neither its alignment nor its type is promised.
        memory.access.align = access.align.min(1 << ahead.address.step.trailing_zeros().min(32));
        memory.access.tag = None;
    }
    (MemoryAccess { value, memory, base, is_certain, bit_tests: Vec::new() }, needed)
}

/// Finds a better way than a gather for a load that is not affine. Gives what that needs, beside what is `known`.
fn refine_load(scalar: &ScalarLoop<'_>, load: &mut MemoryAccess, target: &Target, known: &Assumptions) -> Assumptions {
    let MemoryAccess { value, memory, base, is_certain, bit_tests } = load;
    let is_rough = matches!(memory.address, Address::Within { .. } | Address::Unknown) && memory.packs_densely();
    let Some(pointer) = scalar.analyses.function.inst(*value).filter(|_| is_rough).map(|inst| inst.operands[0]) else {
        return Assumptions::default();
    };
    if let Some((mut shared, needed)) =
        shared::address(scalar, pointer, known).filter(|_| *is_certain && base.is_some())
    {
        (shared.bits, *bit_tests) = shared::bit_tests(scalar, *value, &shared)
            .map_or((None, Vec::new()), |(order, tests)| (Some(order), tests));
        memory.address = Address::Shared(shared);
        return needed;
    }
    let Some((table, needed)) = tables::find(scalar, *value, target, memory.may_read_page) else {
        return Assumptions::default();
    };
    memory.table = Some(table);
    needed
}

/// Finds the guarded accesses whose addresses can be read in every iteration all the same.
fn mark_readable(scalar: &ScalarLoop<'_>, accesses: &mut [MemoryAccess]) {
    let certain = accesses.iter().filter(|access| access.is_certain).map(|access| access.memory.clone()).collect_vec();
    let is_sanitized = scalar.analyses.function.attrs.sanitized;
    for MemoryAccess { memory, .. } in accesses.iter_mut().filter(|access| !access.is_certain) {
        let is_in_object = |it: &Affine| !is_sanitized && lies_in_object(scalar, it, memory.element.bytes());
        // Its own alignment holds only under its guard.
        let align = match certain.iter().find(|other| other.is_same_place(memory)) {
            Some(twin) => twin.access.align,
            None if memory.affine().is_some_and(is_in_object) => 1,
            None => continue,
        };
        memory.access.align = memory.access.align.min(align);
        memory.is_readable = true;
    }
}

/// Other loops with early exits have run one whole iteration before any stage. A fast path has run none.
fn may_never_run(scalar: &ScalarLoop<'_>, access: &MemoryAccess) -> bool {
    let MemoryAccess { value, memory, is_certain, .. } = access;
    let is_reached = *is_certain && scalar.precedes_exits(*value);
    let is_safe_anyway = memory.is_readable_ahead && !memory.access.is_speculative;
    scalar.is_fast_path() && scalar.has_early_exit() && !is_reached && !is_safe_anyway
}

fn base_of(scalar: &ScalarLoop<'_>, pointer: Value, is_certain: bool) -> Option<Value> {
    let mut base = scalar.scev.base_of(pointer)?;
    // Arithmetic that only a guarded access needs may be poison.
    while let Some(inst) = scalar.analyses.function.inst(base).filter(|inst| matches!(inst.kind, InstKind::Gep(_)))
        && !is_certain
    {
        base = inst.operands[0];
    }
    Some(base)
}

fn affine_address(scalar: &ScalarLoop<'_>, access: Value, expr: &Expr) -> Option<(Address, Assumptions)> {
    let expr = over_common_rounds(scalar, expr);
    // What the inner iterations add stays in the start, in terms of their numbers.
    let (rows, outer) = scalar.split_inner(&expr);
    let home = scalar.analyses.function.block_of(access)?;
    let is_around = |(id, _): &(LoopId, Expr)| scalar.analyses.loops.contains(*id, home);
    if !rows.iter().all(is_around) {
        return None;
    }
    let (affine, no_wraps) = scalar.scev.affine(&outer)?;
    let start = &affine.start + &(&expr - &outer);
    Some((Address::Affine(Affine { start, ..affine }), scalar.not_wrapping(&no_wraps).ok()?))
}

/// An address over the numbers that all lanes give the rounds of a skewed loop, where it has been over each lane's own.
fn over_common_rounds(scalar: &ScalarLoop<'_>, expr: &Expr) -> Expr {
    scalar.inner.iter().fold(expr.clone(), |expr, inner| match &inner.stretch {
        Some(stretch) => inner.renumber(&expr, &(&stretch.ends[0] + &scalar.first().times(stretch.slopes[0]))),
        None => expr,
    })
}

/// What is known about an address that is not affine.
fn rough_address(scalar: &ScalarLoop<'_>, pointer: Value) -> (Address, Assumptions) {
    if !scalar.is_nest()
        && let Some((furthest, needed)) = cursor::furthest(scalar, pointer)
    {
        return (Address::Cursor(furthest), needed);
    }
    let (varying, start) = scalar.scev.split_varying(&scalar.scev.of(pointer));
    let (low, high) = scalar.scev.bounds(&varying).range(true);
    let address = if high - low < MAX_SPREAD {
        Address::Within { start: start.plus(low as i64), spread: (high - low) as u64 }
    } else {
        Address::Unknown
    };
    (address, Assumptions::default())
}

/// Whether every iteration's address is known to be in an object that can be read.
pub fn lies_in_object(scalar: &ScalarLoop<'_>, Affine { start, step }: &Affine, bytes: u64) -> bool {
    let readable_bytes = |factors: &[Atom]| match *factors {
        [Atom::Value(object)] => scalar.analyses.function.value_attrs(object).readable_bytes,
        _ => 0,
    };
    let (object, offset) = start.partition(|term| term.coefficient == 1 && readable_bytes(&term.factors) > 0);
    let [object] = object.terms() else { return false };
    // An offset that is not a constant could be poison, and then no bounds hold.
    let Some((offset, step)) = offset.as_signed().zip(step.as_signed()) else { return false };
    let (_, last) = scalar.scev.unsigned_range(&scalar.last);
    let Some(travel) = last.checked_mul(step.into()) else { return false };
    let lowest = i128::from(offset) + travel.min(0);
    let highest = i128::from(offset) + travel.max(0);
    lowest >= 0 && highest + i128::from(bytes) <= readable_bytes(&object.factors).into()
}

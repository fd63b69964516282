//! Which loads may run ahead of an early exit.
//!
//! A round tests its exits for all lanes, so it loads for iterations that the scalar loop never gets to. Unless such a
//! load stays in an object of known size, it is *speculative*, and safe for one of three reasons:
//!
//! - **Its page.** The scalar loop has just read from that page, and a [span](super::span) ends where the page does.
//! - **Its alignment.** A round reads one aligned vector, whose first lane the scalar loop reads too. A vector that is no
//!   larger than the target's granule lies in one granule, so it cannot fault. Valgrind accepts it as well.
//! - **Its instruction.** A first-faulting load may fault only in its first lane, which the scalar loop reads too.

use rustc_hash::FxHashSet;
use vplan_ir::analysis::Affine;
use vplan_ir::target::Target;
use vplan_ir::{Block, Inst, InstKind, Value};

use super::accesses::lies_in_object;
use super::assumptions::{Assumption, Assumptions};
use super::pages::{affine_address, staying_in_page};
use super::scalar_loop::{Ahead, ScalarLoop};
use super::span::{AlignedStream, umin};
use crate::loops::tuning::TUNING;
use crate::options::Options;
use crate::remark::Blocker;

/// The length of a span that nothing else limits.
const LONGEST: i64 = 1 << 20;
/// A count that is always this large guards against overflow, and says nothing about any buffer.
const HUGE_COUNT: i128 = 1 << 30;

/// How a speculative load is kept safe.
#[derive(Clone, Copy)]
enum Speculation {
    Forbidden,
    ToPageEnd,
    /// By reading aligned vectors of at most this many bytes.
    AlignedVectors(u64),
    FirstFaulting,
}

/// Why a load cannot run ahead.
#[derive(Clone, Copy)]
enum Unsafe {
    Load,
    /// Reading to the end of a page would have been enough.
    Unaligned,
}

/// The loop with the loads that its early exits depend on made safe to run ahead of them. It ends where its span does,
/// so that checks look no further: the run may end anywhere.
pub fn with_exits_tested_ahead<'a>(
    scalar: ScalarLoop<'a>,
    target: &Target,
    options: &Options,
    blockers: &mut Vec<Blocker>,
) -> ScalarLoop<'a> {
    if scalar.is_nest() {
        blockers.extend(scalar.early_exit_blockers());
        return scalar;
    }
    let speculation = speculation(&scalar, target, options);
    let mut assumptions = scalar.assumptions.clone();
    if !scalar.is_fast_path() {
        let iterations = if scalar.is_search() { TUNING.search_prologue } else { 1 };
        assumptions.push(Assumption::Peeled { iterations, may_go_back: true });
    }
    let mut ahead: Vec<Ahead> = Vec::new();
    let mut unsafe_loads: Vec<(Option<Affine>, u64, Unsafe)> = Vec::new();
    for (load, inst) in exit_loads(&scalar) {
        let bytes = scalar.analyses.function.ty(load).element().bytes();
        let Some(address) = affine_address(&scalar, inst) else {
            unsafe_loads.push((None, bytes, Unsafe::Load));
            continue;
        };
        if is_always_readable(&scalar, load, &address, bytes) {
            ahead.push(Ahead { address, bytes, is_speculative: false, first_faults_after: None });
            continue;
        }
        match speculate(&scalar, load, inst, &address, speculation, &assumptions) {
            Ok(needed) => {
                assumptions.extend(needed);
                let first_faults_after = assumptions.is_first_faulting().then(|| exits_before(&scalar, load));
                ahead.push(Ahead { address, bytes, is_speculative: true, first_faults_after });
            }
            Err(cause) => unsafe_loads.push((Some(address), bytes, cause)),
        }
    }

    // A guarded load is safe if a safe one reads the same place.
    let has_twin = |address: &Option<Affine>, bytes: u64| {
        ahead.iter().any(|twin| Some(&twin.address) == address.as_ref() && twin.bytes == bytes)
    };
    if let Some((.., cause)) = unsafe_loads.into_iter().find(|(address, bytes, _)| !has_twin(address, *bytes)) {
        let detail = match cause {
            Unsafe::Load => "",
            Unsafe::Unaligned => "only aligned vectors of one array may be read ahead here",
        };
        blockers.extend(scalar.early_exit_blockers().into_iter().map(|blocker| blocker.with_detail(detail)));
    }

    let (rooms, assumptions) = assumptions.split_off_rooms();
    let last = match (rooms.into_iter().reduce(umin), scalar.exits.is_counted) {
        (Some(room), true) => umin(scalar.last.clone(), &scalar.first() + &room),
        (Some(room), false) => &scalar.first() + &room,
        (None, true) => scalar.last.clone(),
        (None, false) => scalar.first().plus(LONGEST),
    };
    ScalarLoop { last, ahead, assumptions, ..scalar }
}

fn speculation(scalar: &ScalarLoop<'_>, target: &Target, options: &Options) -> Speculation {
    if options.stay_in_objects || scalar.analyses.function.attrs.sanitized {
        return Speculation::Forbidden;
    }
    if scalar.assumptions.is_first_faulting() {
        return Speculation::FirstFaulting;
    }
    let Some(granule) = target.granule() else { return Speculation::Forbidden };
    // Within an honest count, the reads stay in their buffers, so that no checker of memory sees them. The page
    // keeps a count that is too large, as `strnlen` may get, from a fault.
    let (least_count, _) = scalar.scev.unsigned_range(&scalar.last);
    let is_counted = scalar.exits.is_counted && least_count < HUGE_COUNT;
    if options.read_whole_pages || (is_counted && target.has_plain_pages) {
        return Speculation::ToPageEnd;
    }
    if scalar.is_fast_path() {
        return Speculation::Forbidden;
    }
    // The back end would split a wider vector, and one half might then hold nothing that the scalar loop reads.
    Speculation::AlignedVectors(granule.min((target.vector_bits / 8).into()))
}

fn is_always_readable(scalar: &ScalarLoop<'_>, load: Value, address: &Affine, bytes: u64) -> bool {
    let is_certain = scalar.analyses.premises.is_some_and(|premises| {
        let mut uncounted = scalar.exits.early.iter().filter_map(|&block| scalar.analyses.function.terminator(block));
        premises.certain_loads.contains(&load) && uncounted.all(|(branch, _)| !premises.source_exits.contains(&branch))
    });
    // The scalar loop has run it already or, before a fast path, is about to.
    let has_run = scalar.always_runs(load) && (!scalar.is_fast_path() || scalar.precedes_first_exits(load));
    let stands_still = address.step.as_constant() == Some(0) && has_run;
    is_certain || stands_still || (!scalar.analyses.function.attrs.sanitized && lies_in_object(scalar, address, bytes))
}

/// What makes one more load safe, beside those that the `known` assumptions are for.
fn speculate(
    scalar: &ScalarLoop<'_>,
    load: Value,
    inst: &Inst,
    address: &Affine,
    how: Speculation,
    known: &Assumptions,
) -> Result<Assumptions, Unsafe> {
    match how {
        Speculation::Forbidden => Err(Unsafe::Load),
        Speculation::ToPageEnd => staying_in_page(scalar, load, inst).ok_or(Unsafe::Load),
        Speculation::AlignedVectors(_) | Speculation::FirstFaulting if !scalar.always_runs(load) => Err(Unsafe::Load),
        Speculation::FirstFaulting => {
            let bytes = scalar.analyses.function.ty(load).element().bytes();
            let is_consecutive = address.step.as_constant() == Some(bytes);
            is_consecutive.then(Assumptions::default).ok_or(Unsafe::Load)
        }
        Speculation::AlignedVectors(most_bytes) => {
            let stride = aligned_stride(scalar, load, inst, address).ok_or(Unsafe::Unaligned)?;
            let stream = AlignedStream { address: address.clone(), stride, most_bytes };
            // A span can start where one array is aligned, but not where two are.
            match known.span().and_then(|span| span.aligned) {
                Some(other) if *other != stream => Err(Unsafe::Unaligned),
                _ => Ok(Assumptions::from_iter([Assumption::Aligned(stream)])),
            }
        }
    }
}

/// The stride of a load whose vectors can be aligned, and then start with an element that the scalar loop reads.
fn aligned_stride(scalar: &ScalarLoop<'_>, load: Value, inst: &Inst, address: &Affine) -> Option<i64> {
    let element = scalar.analyses.function.ty(load).element();
    let is_dense = u64::from(element.bits()) == 8 * element.bytes() && element.bytes().is_power_of_two();
    // Otherwise no iteration might ever be at the start of a vector.
    let is_element_aligned = matches!(inst.kind, InstKind::Load(access) if access.align >= element.bytes());
    let precedes_exits = scalar.precedes_exits(load);
    let stride = address.step.as_signed()?;
    (stride.unsigned_abs() == element.bytes() && is_dense && is_element_aligned && precedes_exits).then_some(stride)
}

/// How many early exits an iteration passes before it gets to a load that always runs.
fn exits_before(scalar: &ScalarLoop<'_>, load: Value) -> u32 {
    let home = scalar.analyses.function.block_of(load);
    let is_before = |exiting: &&Block| home.is_none_or(|home| !scalar.analyses.cfg.dominates(home, **exiting));
    scalar.exits.early.iter().filter(is_before).count() as u32
}

/// The loads that decide whether the loop leaves early, in order.
fn exit_loads<'a>(scalar: &ScalarLoop<'a>) -> Vec<(Value, &'a Inst)> {
    let function = scalar.analyses.function;
    let condition = |block: &Block| function.terminator(*block).and_then(|(_, end)| end.operands.first().copied());
    let stays = |to: &&Block| scalar.analyses.loops.contains(scalar.id, **to);
    let is_fork = |block: &&Block| function.successors(**block).iter().filter(stays).count() > 1;
    // What depends on the way through the body is taken to depend on every branch in it.
    let mut branch_conditions: Vec<Value> = scalar.blocks.iter().filter(is_fork).filter_map(condition).collect();

    let mut pending: Vec<Value> = scalar.exits.early.iter().filter_map(condition).collect();
    if scalar.exits.early.iter().any(|&block| !scalar.analyses.cfg.dominates(block, scalar.latch)) {
        pending.append(&mut branch_conditions);
    }
    let mut seen: FxHashSet<Value> = FxHashSet::default();
    while let Some(value) = pending.pop() {
        let Some(inst) = function.inst(value).filter(|_| scalar.is_inside(value) && seen.insert(value)) else {
            continue;
        };
        if inst.kind == InstKind::Phi && function.block_of(value) != Some(scalar.header()) {
            pending.append(&mut branch_conditions);
        }
        pending.extend(&inst.operands);
    }
    scalar
        .instructions()
        .filter(|(value, inst)| matches!(inst.kind, InstKind::Load(_)) && seen.contains(value))
        .collect()
}

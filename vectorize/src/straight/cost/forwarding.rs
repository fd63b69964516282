//! Loads of what was stored a moment ago.
//!
//! A store hands its bytes straight to a load that lies within it. A load that also needs other bytes *stalls* until the store
//! has reached the cache. So a vector load is slow just after scalar stores, and not the other way round.

use itertools::Itertools;
use vplan_ir::analysis::LoopId;
use vplan_ir::{Effects, InstKind, Scalar};

use super::registers::is_call;
use super::timing::{Step, Wait};
use crate::straight::editor::Editor;
use crate::straight::memory::{Memory, Place};

/// What handing over a vector takes more than loading it.
const VECTOR_DELAY: f64 = 2.0;
/// What a stall adds to the load. No other load that stalls can go on meanwhile.
const STALL: f64 = 12.0;
/// After this much issue time, a store whose value was ready is in the cache.
const IN_FLIGHT: f64 = 24.0;
/// How many runs back stores are looked for.
const MAX_LAG: i64 = 4;
/// How many stores are compared with a load.
const MAX_STORES: usize = 64;

/// Makes each load wait for the last store to its bytes, and gives the time of the stalls. `issued` is that of a whole run.
pub(super) fn link(
    editor: &Editor<'_>,
    memory: &mut Memory<'_>,
    steps: &mut [Step],
    repeats: Option<LoopId>,
    issued: f64,
) -> f64 {
    let is_store = |step: &Step| matches!(editor.inst(step.value).kind, InstKind::Store(_));
    let mut stalls = after_calls(editor, memory, steps);
    if !steps.iter().any(is_store) {
        return stalls;
    }
    let accesses = steps.iter().enumerate().filter_map(|(position, step)| Some((position, memory.place(step.value)?)));
    let (stores, loads): (Vec<_>, Vec<_>) = accesses.partition(|&(position, _)| is_store(&steps[position]));
    let stores = stores.into_iter().into_group_map_by(|(_, place)| place.base);

    for (load, loaded) in loads {
        let Some(stores) = stores.get(&loaded.base) else { continue };
        let stride = repeats.and_then(|id| memory.stride(id, loaded));
        let Some((lag, store, stored)) = last_store(stores, load, loaded, stride) else { continue };
        let is_within = stored.offset <= loaded.offset && loaded.end() <= stored.end();
        let delay = match is_within {
            true if stored.ty.is_vector() => VECTOR_DELAY,
            true => 0.0,
            false => STALL,
        };
        steps[load].waits.push(Wait { step: store, lag, delay });
        let gap = lag as f64 * issued + steps[load].issued - steps[store].issued;
        if !is_within && gap < IN_FLIGHT {
            stalls += STALL;
        }
    }
    stalls
}

/// The time of the stalls that the stores of callees are likely to cause. One that is given an address tends to write
/// there last, and in scalars.
fn after_calls(editor: &Editor<'_>, memory: &mut Memory<'_>, steps: &[Step]) -> f64 {
    let mut stalls = 0.0;
    for (position, call) in steps.iter().enumerate() {
        let inst = editor.inst(call.value);
        if !is_call(editor, call.value) || !inst.effects().contains(Effects::WRITES) {
            continue;
        }
        let pointers = inst.operands.iter().filter(|&&operand| editor.ty(operand) == Scalar::Ptr.into());
        let bases = pointers.filter_map(|&pointer| memory.old_base(pointer)).collect_vec();
        let soon = steps[position + 1..].iter().take_while(|step| step.issued - call.issued < IN_FLIGHT);
        let mut loads =
            soon.filter(|step| editor.ty(step.value).is_vector()).filter_map(|step| memory.place(step.value));
        if loads.any(|loaded| bases.contains(&loaded.base)) {
            stalls += STALL;
        }
    }
    stalls
}

/// The last store to any byte of a load: how many runs earlier it is, its step, and its place as the load's run sees it.
fn last_store(
    stores: &[(usize, Place)],
    load: usize,
    loaded: Place,
    stride: Option<i64>,
) -> Option<(usize, usize, Place)> {
    let before = &stores[..stores.partition_point(|&(position, _)| position < load)];
    (0..=if stride.is_some() { MAX_LAG } else { 0 }).find_map(|lag| {
        let moved = lag.checked_mul(stride.unwrap_or(0))?;
        let candidates = if lag == 0 { before } else { stores };
        let mut shifted =
            candidates.iter().rev().take(MAX_STORES).map(|&(position, place)| (position, place.moved(-moved)));
        let (position, place) = shifted.find(|(_, place)| place.overlaps(loaded))?;
        Some((lag as usize, position, place))
    })
}

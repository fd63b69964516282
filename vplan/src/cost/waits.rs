//! How long a round has to wait for the one before it.

use itertools::iproduct;
use slotmap::SecondaryMap;
use vplan_ir::target::Cycles;
use vplan_recipes::{Memory, ValueId};

use crate::{Plan, RecipeId, Stage};

/// From a store, through the load that reads it, to the next store.
const FORWARDED: Cycles = Cycles::whole(7);
/// The wait of a load that needs bytes from two stores, and so gets them from neither until both are in the cache.
const STALLED: Cycles = Cycles::whole(14);
/// After this many vectors, a store is in the cache.
const VECTORS_IN_FLIGHT: u64 = 8;

/// The longest chain from a header phi to its next value.
pub(super) fn carried(plan: &Plan, stage: Stage, latencies: &SecondaryMap<RecipeId, Cycles>) -> Cycles {
    let body = stage.body(plan);
    let chains = plan.phis(stage.header).filter_map(|phi| {
        let next = plan[phi].next()?;
        let mut ready: SecondaryMap<ValueId, Cycles> = [(plan[phi].results()[0], Cycles::ZERO)].into_iter().collect();
        for &id in body.iter().filter(|&&id| plan.block_of(id) != stage.header || !plan[id].is_phi()) {
            if let Some(start) = plan[id].operands().into_iter().filter_map(|operand| ready.get(operand).copied()).max()
            {
                ready.extend(plan[id].results().iter().map(|&result| (result, start + latencies[id])));
            }
        }
        ready.get(next).copied()
    });
    chains.max().unwrap_or_default()
}

/// The longest wait for a load of what a recent iteration stored.
pub(super) fn forwarding(plan: &Plan, stage: Stage) -> Cycles {
    let body = stage.body(plan);
    let accesses = |writes: bool| -> Vec<&Memory> {
        let recipes = body.iter().map(|&id| &plan[id]).filter(|recipe| recipe.writes() == writes);
        recipes.flat_map(|recipe| recipe.memories()).map(|memory| &**memory).collect()
    };
    let (vf, lanes) = (u64::from(stage.width.vf), u64::from(stage.width.lanes()));
    let waits = iproduct!(accesses(true), accesses(false)).filter_map(|(store, load)| {
        let stride = store.stride().filter(|&stride| stride != 0 && load.stride() == Some(stride))?;
        let bytes = store.affine()?.start.distance_from(&load.affine()?.start)?;
        let iterations =
            u64::try_from(bytes.checked_div(stride)?).ok().filter(|&count| count > 0 && bytes % stride == 0)?;
        Some(match iterations {
            _ if !iterations.is_multiple_of(vf) && iterations < VECTORS_IN_FLIGHT * vf => {
                STALLED * lanes / iterations.max(vf)
            }
            _ if load.id < store.id => FORWARDED * lanes / iterations,
            _ => Cycles::ZERO,
        })
    });
    waits.max().unwrap_or_default()
}

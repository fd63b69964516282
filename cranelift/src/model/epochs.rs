//! Keeps vector code from running for long without a look at its epoch.

use itertools::Itertools;
use vplan_ir::analysis::Loops;
use vplan_ir::{Block, Function, Inst, InstKind, OpaqueKind};

/// A loop looks at its epoch once in so many iterations, which take vector code about as long as a few hundred scalar ones.
const POLL_PERIOD: u32 = 4096;

/// Has the scalar loop run once in each period, in the loops with these latches and in any that has a call. That call may be the one of a poll,
/// and a fast path would take its test for an invariant.
pub(crate) fn bound_vector_runs(function: &mut Function, loops: &Loops, polling_latches: &[Block]) {
    let is_call = |inst: &Inst| matches!(&inst.kind, InstKind::Opaque(it) if matches!(it.kind, OpaqueKind::Call(_)));
    let with_calls = function.blocks().filter(|&block| function.body(block).any(|(_, inst)| is_call(inst)));
    let around = with_calls.flat_map(|block| std::iter::successors(loops.of_block(block), |&id| loops[id].parent));
    let latches = around.unique().flat_map(|id| &loops[id].latches).chain(polling_latches);
    for backedge in latches.filter_map(|&latch| Some(function.terminator(latch)?.0)).collect_vec() {
        function.loop_hints_mut(backedge).polls_within = Some(POLL_PERIOD);
    }
}

//! Takes back what LLVM's IR promises beyond what its front ends mean.
//!
//! `llvm.loop.parallel_accesses` says that no iteration depends on another. clang also writes it for a loop that OpenMP
//! may hand out to threads in any order, where each thread still runs its iterations in turn and may reuse its own memory.
//! And where it is asked for SIMD, it gives all lanes one copy of each private array.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::analysis::{Cfg, Loops};
use vplan_ir::{Block, Function, Inst, InstKind, Op, Value, ValueDef};

use crate::{FunctionSource, Module};

/// The first clang that leaves the promise out where a SIMD loop has an `ordered` region.
const CLANG_THAT_KEEPS_ORDER: u32 = 21;
/// How many pointers are visited on the way from an access to its objects.
const MAX_VISITS: usize = 64;

pub(super) fn keep_true_promises(module: &Module<'_>, function: &mut Function, source: &mut FunctionSource) {
    for (&branch, (_, hints)) in &mut source.loops {
        if hints.independent_accesses.is_empty() {
            continue;
        }
        // Both `omp simd` and `assume_safety` also turn the vectorizer on.
        let asks_for_simd = hints.vectorize == Some(true) && !is_dispatched(function, branch);
        // A task keeps its private arrays behind its argument, beside the pointers to what it shares.
        let is_task = function.name.starts_with(".omp_task_entry.");
        let is_believed = asks_for_simd && !is_task && !may_hide_ordered_regions(module);
        hints.independent_accesses.retain(|&access| is_believed && touches_shared_memory(function, access));
        function.loop_hints_mut(branch).clone_from(hints);
    }
}

/// Whether a loop may run the chunks that OpenMP's library hands out. With a pragma of clang's that only asks for
/// vectors, such a loop has the very metadata of a SIMD loop.
fn is_dispatched(function: &Function, branch: Value) -> bool {
    let asks_for_chunk =
        |inst: &Inst| matches!(&inst.kind, InstKind::Opaque(call) if call.name.contains("__kmpc_dispatch_next_"));
    let dispatches = |block: &Block| function.body(*block).any(|(_, inst)| asks_for_chunk(inst));
    let dispatchers = function.blocks().filter(dispatches).collect_vec();
    if dispatchers.is_empty() {
        return false;
    }
    let loops = Loops::new(function, &Cfg::new(function));
    let own = function.block_of(branch).and_then(|latch| loops.of_block(latch));
    let parent = own.and_then(|id| loops[id].parent);
    // The first chunk is asked for outside the loop over all chunks.
    parent.is_none() || dispatchers.into_iter().any(|block| loops.of_block(block) == parent)
}

/// Whether the module is OpenMP from a clang that makes the promise for `ordered` regions too. Nothing is left of those
/// by the time that they are vectorized.
fn may_hide_ordered_regions(module: &Module<'_>) -> bool {
    let clang_release = |text: &str| text.split_once("clang version ")?.1.split('.').next()?.parse::<u32>().ok();
    module.tuples.strings().any(|text| text == "openmp")
        && module.tuples.strings().filter_map(clang_release).any(|release| release < CLANG_THAT_KEEPS_ORDER)
}

/// Whether an access goes to memory that existed before the function ran: it is reached from arguments and globals alone.
/// A private array is made by the function, on the stack or on the heap, and no shared memory holds its address.
fn touches_shared_memory(function: &Function, access: Value) -> bool {
    let Some(Inst { kind: InstKind::Load(_) | InstKind::Store(_), operands, .. }) = function.inst(access) else {
        return false;
    };
    let mut pending: Vec<Value> = vec![operands[0]];
    let mut seen: FxHashSet<Value> = FxHashSet::default();
    while let Some(pointer) = pending.pop() {
        if !seen.insert(pointer) {
            continue;
        }
        if seen.len() > MAX_VISITS {
            return false;
        }
        match function.def(pointer) {
            ValueDef::Inst(inst) => match inst.kind {
                InstKind::Gep(_) | InstKind::Load(_) => pending.push(inst.operands[0]),
                InstKind::Op(Op::Select) => pending.extend(&inst.operands[1..]),
                InstKind::Phi => pending.extend(&inst.operands),
                _ => return false,
            },
            _ => continue,
        }
    }
    true
}

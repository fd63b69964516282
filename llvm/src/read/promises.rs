//! Takes back what LLVM's IR promises beyond what its front ends mean.
//!
//! `llvm.loop.parallel_accesses` says that no iteration depends on another. clang also writes it for a loop that OpenMP
//! may hand out to threads in any order, where each thread still runs its iterations in turn and may reuse its own memory.
//! And where it is asked for SIMD, it gives all lanes one copy of each private array.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::analysis::{Cfg, Loops};
use vplan_ir::{Block, Function, Inst, InstKind, Op, Value, ValueDef};

use crate::FunctionSource;

/// How many pointers are visited on the way from an access to its objects.
const MAX_VISITS: usize = 64;
/// The kinds of static schedule that give each thread one range, in OpenMP's library: for `for` and for `distribute`.
const UNCHUNKED_SCHEDULES: [u64; 2] = [34, 92];

pub(super) fn keep_true_promises(function: &mut Function, source: &mut FunctionSource) {
    for (&branch, (_, hints)) in &mut source.loops {
        if hints.independent_accesses.is_empty() {
            continue;
        }
        // Both `omp simd` and `assume_safety` also turn the vectorizer on.
        let asks_for_simd = hints.vectorize == Some(true) && !may_run_chunks(function, branch);
        // A task keeps its private arrays behind its argument, beside the pointers to what it shares.
        let is_task = function.name.starts_with(".omp_task_entry.");
        let is_believed = asks_for_simd && !is_task;
        hints.independent_accesses.retain(|&access| is_believed && touches_shared_memory(function, access));
        function.loop_hints_mut(branch).clone_from(hints);
    }
}

/// Whether a loop may run the chunks that OpenMP's library hands out. With a pragma of clang's that only asks for
/// vectors, such a loop has the very metadata of a SIMD loop.
fn may_run_chunks(function: &Function, branch: Value) -> bool {
    let calls_in =
        |block: Block| function.body(block).filter_map(move |(_, inst)| Some((block, chunk_depth(function, inst)?)));
    let calls = function.blocks().flat_map(calls_in).collect_vec();
    if calls.is_empty() {
        return false;
    }
    let loops = Loops::new(function, &Cfg::new(function));
    let depth = |block: Block| std::iter::successors(loops.of_block(block), |&id| loops[id].parent).count();
    let own_depth = function.block_of(branch).map_or(0, depth);
    calls.into_iter().any(|(block, below)| own_depth <= depth(block) + below)
}

/// If an instruction asks for chunks, how many loops below it the iterations of one chunk run.
fn chunk_depth(function: &Function, inst: &Inst) -> Option<usize> {
    let InstKind::Opaque(call) = &inst.kind else { return None };
    if call.name.contains("__kmpc_dispatch_next_") {
        return Some(1);
    }
    // The bits above the kind hold modifiers. The loop over all chunks follows the call.
    let schedule = inst.operands.get(2).and_then(|&kind| function.constant_bits(kind));
    let is_unchunked = schedule.is_some_and(|kind| UNCHUNKED_SCHEDULES.contains(&(kind & 0xff)));
    (call.name.contains("_static_init_") && call.name.contains("__kmpc_") && !is_unchunked).then_some(2)
}

/// Whether an access goes to memory that existed before the function ran: it is reached from arguments and globals alone.
/// A private array is made by the function, on the stack or on the heap, and no shared memory holds its address.
pub fn touches_shared_memory(function: &Function, access: Value) -> bool {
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

//! Removes the parameters of blocks that get only one value, or their own.
//!
//! Wasmtime passes each local to each loop. Cranelift gives such a parameter the register of its value, but not once the loop has more ways in.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Block, Function, Inst, Value};
use itertools::Itertools;

use super::calls_of;

/// A terminator, and the position of one of its edges.
type Edge = (Inst, usize);

/// The function must have no dead blocks.
pub(super) fn remove_trivial(function: &mut Function) {
    let blocks = function.layout.blocks().collect_vec();
    let mut edges: SecondaryMap<Block, Vec<Edge>> = SecondaryMap::new();
    for branch in blocks.iter().filter_map(|&block| function.layout.last_inst(block)) {
        for (position, call) in calls_of(function, branch).iter().enumerate() {
            edges[call.block(&function.dfg.value_lists)].push((branch, position));
        }
    }
    // One that goes may leave another with only one value.
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in &blocks {
            for position in (0..function.dfg.num_block_params(block)).rev() {
                let parameter = function.dfg.block_params(block)[position];
                let Some(value) = only_value(function, &edges[block], position, parameter) else { continue };
                let dfg = &mut function.dfg;
                for &(branch, edge) in &edges[block] {
                    let calls =
                        dfg.insts[branch].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables);
                    calls[edge].remove(position, &mut dfg.value_lists);
                }
                dfg.remove_block_param(parameter);
                dfg.change_to_alias(parameter, value);
                has_changed = true;
            }
        }
    }
    function.dfg.resolve_all_aliases();
}

/// `None` too if an edge gives what only it defines, as that of a call may.
fn only_value(function: &Function, edges: &[Edge], position: usize, parameter: Value) -> Option<Value> {
    let argument = |&(branch, edge): &Edge| {
        let argument = calls_of(function, branch)[edge].args(&function.dfg.value_lists).nth(position)?;
        Some(function.dfg.resolve_aliases(argument.as_value()?))
    };
    edges.iter().map(argument).filter(|&value| value != Some(parameter)).all_equal_value().ok()?
}

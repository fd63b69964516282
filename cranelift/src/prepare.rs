//! Brings a copy of a function into a shape whose blocks and edges are those of vplan's IR, one for one.

mod bounds;
mod parameters;
mod polls;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::{EntitySet, SecondaryMap};
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{
    Block, BlockArg, BlockCall, Function, Inst, InstBuilder, InstructionData, Opcode, TrapCode,
};
use cranelift_codegen::loop_analysis::{Loop, LoopAnalysis};
use itertools::Itertools;

pub(crate) use self::bounds::CheckedAccess;
pub(crate) use self::polls::Poll;

/// The copy has no aliases, no dead blocks and no parameter that only hands a value on. Its loops trap by branching, so that a bounds check is an exit.
pub(crate) struct Prepared {
    pub function: Function,
    pub polls: Vec<Poll>,
    pub guarded: Vec<CheckedAccess>,
}

/// Every cycle has an edge that goes back in the layout.
pub(crate) fn may_loop(function: &Function) -> bool {
    let mut passed = EntitySet::new();
    function
        .layout
        .blocks()
        .any(|from| passed.insert(from) && function.block_successors(from).any(|to| passed.contains(to)))
}

pub(crate) fn prepared(original: &Function) -> Prepared {
    let mut function = original.clone();
    function.dfg.resolve_all_aliases();
    let mut cfg = ControlFlowGraph::with_function(&function);
    let dominators = DominatorTree::with_function(&function, &cfg);
    let mut loops = LoopAnalysis::new();
    loops.compute(&function, &cfg, &dominators);
    for dead in original.layout.blocks().filter(|&block| !dominators.is_reachable(block)) {
        function.layout.remove_block_and_insts(dead);
        cfg.recompute_block(&function, dead);
    }

    unshare_jump_tables(&mut function);
    parameters::remove_trivial(&mut function);
    share_constants(&mut function, &loops);
    let innermost = innermost_loops(&function, &loops);
    let polls = polls::rotate_all(&mut function, &cfg, &innermost);
    let guarded = innermost.iter().flat_map(|blocks| bounds::make_exits(&mut function, blocks)).collect();
    let in_loops = original.layout.blocks().filter(|&block| loops.innermost_loop(block).is_some());
    in_loops.flat_map(|block| original.layout.block_insts(block)).for_each(|inst| branch_to_trap(&mut function, inst));
    for block in function.layout.blocks().collect_vec() {
        if let Some(branch) = function.layout.last_inst(block) {
            split_edges(&mut function, branch, block);
        }
    }
    Prepared { function, polls, guarded }
}

/// Gives each `br_table` a table of its own, so that a change to one edge changes no other.
fn unshare_jump_tables(function: &mut Function) {
    let mut used = EntitySet::new();
    for branch in function.layout.blocks().filter_map(|block| function.layout.last_inst(block)).collect_vec() {
        let dfg = &mut function.dfg;
        let InstructionData::BranchTable { opcode, arg, table } = dfg.insts[branch] else { continue };
        if !used.insert(table) {
            let mut copy = dfg.jump_tables[table].clone();
            copy.all_branches_mut().iter_mut().for_each(|call| *call = call.deep_clone(&mut dfg.value_lists));
            dfg.insts[branch] = InstructionData::BranchTable { opcode, arg, table: dfg.jump_tables.push(copy) };
        }
    }
}

/// Moves to the entry each constant that is defined in a loop and read outside it. A constant has no block in vplan's IR, so nothing
/// would tell that vector code goes round its definition.
fn share_constants(function: &mut Function, loops: &LoopAnalysis) {
    let (dfg, layout) = (&function.dfg, &function.layout);
    let escapes = |inst: Inst, reader: Block| {
        let is_constant = matches!(dfg.insts[inst].opcode(), Opcode::Iconst | Opcode::F32const | Opcode::F64const);
        let home = layout.inst_block(inst).and_then(|block| loops.innermost_loop(block));
        is_constant && home.is_some_and(|id| !loops.is_in_loop(reader, id))
    };
    let escaping = layout.blocks().flat_map(|block| {
        let operands = layout.block_insts(block).flat_map(|inst| dfg.inst_values(inst));
        operands.filter_map(|value| dfg.value_def(value).inst()).filter(move |&inst| escapes(inst, block))
    });
    let Some(first) = layout.entry_block().and_then(|entry| layout.first_inst(entry)) else { return };
    for constant in escaping.unique().collect_vec() {
        function.layout.remove_inst(constant);
        function.layout.insert_inst(constant, first);
    }
}

/// The blocks of each, with its header first.
fn innermost_loops(function: &Function, loops: &LoopAnalysis) -> Vec<Vec<Block>> {
    let mut blocks: SecondaryMap<Loop, Vec<Block>> = SecondaryMap::new();
    loops.loops().for_each(|id| blocks[id].push(loops.loop_header(id)));
    for block in function.layout.blocks() {
        let id = loops.innermost_loop(block).filter(|&id| loops.loop_header(id) != block);
        id.into_iter().for_each(|id| blocks[id].push(block));
    }
    loops.loops().filter_map(|id| loops.loop_parent(id)).for_each(|outer| blocks[outer].clear());
    blocks.values_mut().filter(|it| !it.is_empty()).map(std::mem::take).collect()
}

/// The edges of a terminator.
fn calls_of(function: &Function, branch: Inst) -> &[BlockCall] {
    function.dfg.insts[branch].branch_destination(&function.dfg.jump_tables, &function.dfg.exception_tables)
}

/// That of an access which may trap.
fn trap_code_of(function: &Function, inst: Inst) -> Option<TrapCode> {
    let data = &function.dfg.insts[inst];
    let flags = data.memflags().filter(|_| data.opcode().can_load() || data.opcode().can_store())?;
    function.dfg.mem_flags[flags].trap_code()
}

fn branch_to_trap(function: &mut Function, inst: Inst) {
    let (InstructionData::CondTrap { opcode, arg, code }, Some(next)) =
        (function.dfg.insts[inst], function.layout.next_inst(inst))
    else {
        return;
    };
    let rest = function.dfg.make_block();
    let trap = function.dfg.make_block();
    function.layout.split_block(rest, next);
    function.layout.append_block(trap);
    function.layout.set_cold(trap);
    let mut cursor = FuncCursor::new(function).at_bottom(trap);
    cursor.use_srcloc(inst);
    cursor.ins().trap(code);
    let (if_set, if_zero) = if opcode == Opcode::Trapnz { (trap, rest) } else { (rest, trap) };
    function.replace(inst).brif(arg, if_set, &[], if_zero, &[]);
}

/// A phi has one value for each predecessor, and none that only an edge defines. Edges that need more get a block.
fn split_edges(function: &mut Function, branch: Inst, from: Block) {
    let dfg = &function.dfg;
    let calls = calls_of(function, branch).to_vec();
    let is_call = dfg.insts[branch].opcode().is_call();
    let edges = calls.iter().counts_by(|it| it.block(&dfg.value_lists));
    for (edge, call) in calls.into_iter().enumerate() {
        let target = call.block(&function.dfg.value_lists);
        let mut arguments = call.args(&function.dfg.value_lists).collect_vec();
        if !is_call && (arguments.is_empty() || edges[&target] == 1) {
            continue;
        }
        let landing = function.dfg.make_block();
        let mut own = Vec::new();
        for (argument, ty) in arguments.iter_mut().zip(function.dfg.block_param_types(target).collect_vec()) {
            if argument.as_value().is_none() {
                own.push(std::mem::replace(argument, BlockArg::Value(function.dfg.append_block_param(landing, ty))));
            }
        }
        function.layout.insert_block_after(landing, from);
        FuncCursor::new(function).at_bottom(landing).ins().jump(target, &arguments);
        let dfg = &mut function.dfg;
        let call = BlockCall::new(landing, own, &mut dfg.value_lists);
        dfg.insts[branch].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)[edge] = call;
    }
}

//! Takes the check for fuel or for an epoch out of the way of a loop. It starts each iteration, and seldom makes its call.
//!
//! ```text
//! loop {                              loop {
//!     if is_due() { call }      =>        if is_due() { call }
//!     body                                loop { body; if is_due() { break } }
//! }                                   }
//! ```
//!
//! The inner loop has no call. Its test of fuel is one more exit that can be counted, so the call comes in the same iteration.

use std::collections::HashMap;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, BlockArg, BlockCall, Function, Inst, InstBuilder, InstructionData, Opcode, Value};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::low_bits;

use super::{calls_of, trap_code_of};

/// A longer test, or a longer way to the call, is the program's own work.
const MAX_TEST: usize = 16;
const MAX_COLD_BLOCKS: usize = 4;

/// A loop that has been made two.
pub(crate) struct Poll {
    /// The header of the outer one.
    pub outer: Block,
    /// The latch of the inner one.
    pub latch: Block,
    /// The loads of its test. Another thread may change what they read.
    pub loads: Vec<Inst>,
}

/// The test at the start of a loop.
struct Test {
    header: Block,
    /// Which way its branch goes if nothing is due, and where to.
    usual: (usize, Block),
    /// The blocks on the other way there.
    cold: Vec<Block>,
}

/// For a value of a test, what the rest of the function now reads, and the blocks that still read the value itself.
type Successors = FxHashMap<Value, (Value, Vec<Block>)>;

/// The blocks that read each value.
type Readers = HashMap<Value, Vec<Block>>;

/// `loops` has the blocks of each innermost loop, with its header first.
pub(super) fn rotate_all(function: &mut Function, cfg: &ControlFlowGraph, loops: &[Vec<Block>]) -> Vec<Poll> {
    let test_of = |blocks: &[Block]| Test::of(function, cfg, blocks).filter(|it| it.is_worth_moving(function, blocks));
    let tests = loops.iter().filter_map(|blocks| Some((test_of(blocks)?, blocks))).collect_vec();
    if tests.is_empty() {
        return Vec::new();
    }
    let insts_of = |block: Block| function.layout.block_insts(block).map(move |inst| (block, inst));
    let insts = function.layout.blocks().flat_map(insts_of);
    let readers =
        insts.flat_map(|(block, inst)| function.dfg.inst_values(inst).map(move |it| (it, block))).into_group_map();

    let mut successors = Successors::default();
    let polls = tests.iter().map(|(test, blocks)| test.rotate(function, blocks, &readers, &mut successors)).collect();
    for block in function.layout.blocks().collect_vec() {
        let successor =
            |value: Value| successors.get(&value).filter(|it| !it.1.contains(&block)).map_or(value, |it| it.0);
        for inst in function.layout.block_insts(block).collect_vec() {
            function.dfg.map_inst_values(inst, successor);
        }
    }
    polls
}

impl Poll {
    /// Makes its loads atomic, once the vectorizer is through. With no call left in the inner loop, Cranelift would otherwise
    /// take their values from the outer one.
    pub fn keep_loads(&self, function: &mut Function) {
        for &load in &self.loads {
            let InstructionData::Load { arg, flags, offset, .. } = function.dfg.insts[load] else { continue };
            let flags = function.dfg.mem_flags[flags];
            if flags.readonly() || function.layout.inst_block(load).is_none() {
                continue;
            }
            let [ty, address_type] = [function.dfg.first_result(load), arg].map(|it| function.dfg.value_type(it));
            let mut cursor = FuncCursor::new(function).at_inst(load);
            let offset = cursor.ins().iconst(address_type, i64::from(offset) & low_bits(address_type.bits()) as i64);
            let address = cursor.ins().iadd(arg, offset);
            function.replace(load).atomic_load(ty, flags, address);
        }
    }
}

impl Test {
    fn of(function: &Function, cfg: &ControlFlowGraph, blocks: &[Block]) -> Option<Self> {
        let header = blocks[0];
        let branch = function.layout.last_inst(header).filter(|&it| function.dfg.insts[it].opcode() == Opcode::Brif)?;
        let targets = calls_of(function, branch).iter().map(|it| it.block(&function.dfg.value_lists)).collect_vec();
        [0, 1].into_iter().find_map(|usual| {
            let join = targets[usual];
            let mut cold = vec![targets[1 - usual]];
            for position in 0..MAX_COLD_BLOCKS {
                let Some(&block) = cold.get(position) else { break };
                let more = cfg.succ_iter(block).filter(|to| *to != join && !cold.contains(to)).collect_vec();
                cold.extend(more);
            }
            let is_own = |block: &Block| {
                let mut sources = cfg.pred_iter(*block).map(|from| from.block);
                *block != header && blocks.contains(block) && sources.all(|it| it == header || cold.contains(&it))
            };
            let mut insts = cold.iter().flat_map(|&block| function.layout.block_insts(block));
            let is_detour =
                cold.len() <= MAX_COLD_BLOCKS && !cold.contains(&join) && cold.iter().chain([&join]).all(is_own);
            let calls = is_detour && insts.any(|inst| function.dfg.insts[inst].opcode().is_call());
            calls.then(|| Self { header, usual: (usual, join), cold: cold.clone() })
        })
    }

    /// Its instructions, but for the branch.
    fn insts(&self, function: &Function) -> Vec<Inst> {
        function.layout.block_insts(self.header).dropping_back(1).collect()
    }

    /// It has to be one that may run twice, and that looks at no data of the loop. If it loads nothing and nothing in the loop
    /// traps, a fast path does as well.
    fn is_worth_moving(&self, function: &Function, blocks: &[Block]) -> bool {
        let dfg = &function.dfg;
        let insts = self.insts(function);
        let mut varying = dfg.block_params(self.header).to_vec();
        let is_repeatable = |&inst: &Inst| {
            let opcode = dfg.insts[inst].opcode();
            let varies = dfg.inst_args(inst).iter().any(|it| varying.contains(it));
            varying.extend(dfg.inst_results(inst).iter().filter(|_| varies));
            let is_pure = !(opcode.is_call() || opcode.can_store() || opcode.can_trap() || opcode.other_side_effects());
            is_pure && !(opcode.can_load() && (varies || !is_word_load(function, inst)))
        };
        let mut body = blocks.iter().flat_map(|&block| function.layout.block_insts(block));
        insts.len() <= MAX_TEST
            && insts.iter().all(is_repeatable)
            && (insts.iter().any(|&inst| dfg.insts[inst].opcode().can_load())
                || body.any(|inst| trap_code_of(function, inst).is_some()))
    }

    fn rotate(
        &self,
        function: &mut Function,
        blocks: &[Block],
        readers: &Readers,
        successors: &mut Successors,
    ) -> Poll {
        let Self { header, usual: (usual, join), .. } = *self;
        let insts = self.insts(function);
        let parameters = function.dfg.block_params(header).to_vec();
        let results = insts.iter().flat_map(|&inst| function.dfg.inst_results(inst));
        let own_blocks = [&[header], &self.cold[..]].concat();
        let is_read_later = |value: &Value| readers.get(value).into_iter().flatten().any(|it| !own_blocks.contains(it));
        let defined = parameters.iter().chain(results).copied().filter(is_read_later).collect_vec();
        for &value in &defined {
            let parameter = add_parameter_like(function, join, value);
            successors.insert(value, (parameter, own_blocks.clone()));
        }
        for &block in &own_blocks {
            edit_edges(function, block, join, |call, lists| {
                defined.iter().for_each(|&value| call.append_argument(value, lists))
            });
        }

        let [again, latch] = [(); 2].map(|()| function.dfg.make_block());
        let last = function.layout.blocks().filter(|it| blocks.contains(it)).last().unwrap_or(header);
        function.layout.insert_block_after(again, last);
        function.layout.insert_block_after(latch, again);
        blocks
            .iter()
            .for_each(|&block| edit_edges(function, block, header, |call, lists| call.set_block(again, lists)));

        let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
        for &parameter in &parameters {
            copies.insert(parameter, add_parameter_like(function, again, parameter));
        }
        let mut cursor = FuncCursor::new(function).at_bottom(again);
        let mut loads: Vec<Inst> = Vec::new();
        for inst in insts {
            let dfg = &mut cursor.func.dfg;
            let copy = dfg.clone_inst(inst);
            dfg.map_inst_values(copy, |value| copies.get(&value).copied().unwrap_or(value));
            copies.extend(dfg.inst_results(inst).iter().copied().zip(dfg.inst_results(copy).iter().copied()));
            loads.extend(dfg.insts[copy].opcode().can_load().then_some(copy));
            cursor.use_srcloc(inst);
            cursor.insert_inst(copy);
        }

        let copy_of = |value: Value| copies.get(&value).copied().unwrap_or(value);
        let branch = cursor.func.layout.last_inst(header).expect("the test ends in a branch");
        let condition = copy_of(cursor.func.dfg.inst_args(branch)[0]);
        let onward = calls_of(cursor.func, branch)[usual].args(&cursor.func.dfg.value_lists);
        let onward = onward.map(|argument| argument.map_value(copy_of)).collect_vec();
        let state = parameters.iter().map(|&parameter| BlockArg::Value(copy_of(parameter))).collect_vec();
        cursor.use_srcloc(branch);
        match usual {
            0 => cursor.ins().brif(condition, latch, &[], header, &state),
            _ => cursor.ins().brif(condition, header, &state, latch, &[]),
        };
        cursor.goto_bottom(latch);
        cursor.ins().jump(join, &onward);
        Poll { outer: header, latch, loads }
    }
}

/// Whether an instruction is a load that cannot trap, and that could be atomic.
fn is_word_load(function: &Function, inst: Inst) -> bool {
    let dfg = &function.dfg;
    let InstructionData::Load { opcode: Opcode::Load, flags, .. } = dfg.insts[inst] else { return false };
    let (flags, ty) = (dfg.mem_flags[flags], dfg.value_type(dfg.first_result(inst)));
    flags.notrap() && flags.aligned() && flags.explicit_endianness().is_none() && ty.is_int() && ty.bits() <= 64
}

fn add_parameter_like(function: &mut Function, block: Block, value: Value) -> Value {
    let ty = function.dfg.value_type(value);
    function.dfg.append_block_param(block, ty)
}

/// Changes each edge from one block to another.
fn edit_edges(
    function: &mut Function,
    from: Block,
    to: Block,
    mut edit: impl FnMut(&mut BlockCall, &mut cranelift_codegen::ir::ValueListPool),
) {
    let Some(branch) = function.layout.last_inst(from) else { return };
    let dfg = &mut function.dfg;
    for call in dfg.insts[branch].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables) {
        if call.block(&dfg.value_lists) == to {
            edit(call, &mut dfg.value_lists);
        }
    }
}

//! Makes exits of the bounds checks that trap by way of the null pointer.
//!
//! ```text
//! c = icmp ugt index, limit                          c = icmp ugt index, limit
//! p = select_spectre_guard c, 0, base + index  =>    p = select_spectre_guard c, 0, base + index
//! x = load p                                         if c { trap }
//!                                                    x = load p
//! ```
//!
//! The guard stays for the scalar loop, which [loses the exit again](crate::model::exits). Vector code gets [a guard of its own](crate::model::guards).

use std::collections::HashMap;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, InstructionData, Opcode, Value, types};
use itertools::Itertools;
use vplan_ir::Access;

use super::trap_code_of;

/// An access that is made only if `index` is at most `limit`, at `base + index` or a little further on.
pub(crate) struct CheckedAccess {
    pub access: Inst,
    /// Its `select_spectre_guard`.
    pub select: Inst,
    pub base: Value,
    pub limit: Value,
    /// The bytes from `base + limit` to the end of the last access that the check lets pass.
    pub reach: i64,
}

/// Does it for a loop of these blocks if each of its accesses that may trap has such a check.
pub(super) fn make_exits(function: &mut Function, blocks: &[Block]) -> Vec<CheckedAccess> {
    let insts = blocks.iter().flat_map(|&block| function.layout.block_insts(block)).collect_vec();
    let trapping = insts.iter().filter(|&&inst| trap_code_of(function, inst).is_some());
    let all: Vec<CheckedAccess> =
        trapping.map(|&inst| CheckedAccess::of(function, inst)).collect::<Option<_>>().unwrap_or_default();
    // Any other user of an address, even after the loop, could see it while the check fails.
    let everywhere = function.layout.blocks().flat_map(|block| function.layout.block_insts(block));
    let uses = if all.is_empty() {
        HashMap::new()
    } else {
        everywhere.flat_map(|inst| function.dfg.inst_values(inst)).counts()
    };
    let has_one_user = |it: &CheckedAccess| {
        let address = function.dfg.first_result(it.select);
        function.layout.inst_block(it.select) == function.layout.inst_block(it.access) && uses[&address] == 1
    };
    if !all.iter().all(has_one_user) {
        return Vec::new();
    }
    all.iter().for_each(|guarded| guarded.branch_off(function));
    all
}

fn constant(function: &Function, value: Value) -> Option<i64> {
    match function.dfg.insts[function.dfg.value_def(value).inst()?] {
        InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => Some(imm.bits()),
        _ => None,
    }
}

/// The instruction that gives a value, with its operands, if it has this opcode.
fn made_by(function: &Function, value: Value, opcode: Opcode) -> Option<(Inst, &[Value])> {
    let inst = function.dfg.value_def(value).inst().filter(|&inst| function.dfg.insts[inst].opcode() == opcode)?;
    Some((inst, function.dfg.inst_args(inst)))
}

impl CheckedAccess {
    fn of(function: &Function, access: Inst) -> Option<Self> {
        let dfg = &function.dfg;
        let offset = i64::from(dfg.insts[access].load_store_offset()?);
        let address = *dfg.inst_args(access).last().filter(|&&it| dfg.value_type(it) == types::I64)?;
        let (select, &[is_outside, null, inside]) = made_by(function, address, Opcode::SelectSpectreGuard)? else {
            return None;
        };
        let (test, &[index, limit]) = made_by(function, is_outside, Opcode::Icmp)? else { return None };
        let excluded = match dfg.insts[test].cond_code()? {
            IntCC::UnsignedGreaterThan => 0,
            IntCC::UnsignedGreaterThanOrEqual => 1,
            _ => return None,
        };
        let added = made_by(function, inside, Opcode::Iadd)?.1;
        let (sum, field) = match constant(function, added[1]) {
            Some(field) => (made_by(function, added[0], Opcode::Iadd)?.1, field),
            None => (added, 0),
        };
        let base = sum[1 - sum.iter().position(|&it| it == index)?];
        let bytes = moved_bytes(function, access)?;
        let traps_at_null = constant(function, null) == Some(0) && (0..Access::PAGE_BYTES as i64).contains(&offset);
        let reach = i64::from(u32::try_from(field).ok()?) + offset + bytes - excluded;
        traps_at_null.then_some(Self { access, select, base, limit, reach })
    }

    fn branch_off(&self, function: &mut Function) {
        let code = trap_code_of(function, self.access).expect("the access may trap");
        let head = function.layout.inst_block(self.access).expect("the access is in the loop");
        let is_outside = function.dfg.inst_args(self.select)[0];
        let [rest, fault] = [(); 2].map(|()| function.dfg.make_block());
        function.layout.split_block(rest, self.access);
        function.layout.append_block(fault);
        function.layout.set_cold(fault);
        let mut cursor = FuncCursor::new(function).at_bottom(fault);
        cursor.use_srcloc(self.access);
        cursor.ins().trap(code);
        cursor.goto_bottom(head);
        cursor.ins().brif(is_outside, fault, &[], rest, &[]);
    }
}

fn moved_bytes(function: &Function, access: Inst) -> Option<i64> {
    use Opcode::*;
    let dfg = &function.dfg;
    Some(match dfg.insts[access].opcode() {
        Load => dfg.value_type(dfg.first_result(access)).bytes().into(),
        Store => dfg.value_type(dfg.inst_args(access)[0]).bytes().into(),
        Uload8 | Sload8 | Istore8 => 1,
        Uload16 | Sload16 | Istore16 => 2,
        Uload32 | Sload32 | Istore32 => 4,
        _ => return None,
    })
}

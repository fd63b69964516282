//! Lets a function of Cranelift's run outside the host that it was written for.

use anyhow::{Result, bail};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, InstBuilder, InstructionData, Opcode};
use itertools::Itertools;
use vplan_cranelift::jit::Compiled;
use vplan_ir::{Function, Inst, InstKind, IntPredicate, Op, Scalar};

/// With `avoids_calls`, its inputs are known to reach no call.
pub fn compile(function: &clif::Function, avoids_calls: bool) -> Result<Compiled> {
    use Opcode::{GetFramePointer, GetPinnedReg, GetReturnAddress, GetStackPointer, SetPinnedReg};
    let insts = function.layout.blocks().flat_map(|block| function.layout.block_insts(block)).collect_vec();
    let mut function = function.clone();
    for inst in insts {
        let opcode = function.dfg.insts[inst].opcode();
        if matches!(opcode, GetPinnedReg | SetPinnedReg | GetFramePointer | GetStackPointer | GetReturnAddress) {
            bail!("`{opcode}` depends on the host's registers or stack");
        }
        if opcode.is_call() && !avoids_calls {
            bail!("it has a `{opcode}`, and may call another function");
        }
        unlink(&mut function, inst);
    }
    // The limit is that of the host's stack, not of ours. Cranelift reads it only in a function that needs a frame,
    // which may be just one of the two versions.
    function.stack_limit = None;
    Ok(Compiled::new(&function)?)
}

/// Has a call go to the null pointer. It stays a call, since that decides which loads and registers the code around it can keep.
fn unlink(function: &mut clif::Function, call: clif::Inst) {
    let InstructionData::Call { func_ref, .. } = function.dfg.insts[call] else { return };
    let signature = function.dfg.ext_funcs[func_ref].signature;
    let arguments = function.dfg.inst_args(call).to_vec();
    let null = FuncCursor::new(function).at_inst(call).ins().iconst(clif::types::I64, 0);
    function.replace(call).call_indirect(signature, null, &arguments);
}

/// Makes a plain choice of each guard against speculation.
pub fn make_interpretable(function: &mut Function) {
    let is_guard = |inst: &Inst| {
        inst.operands.len() == 3 && matches!(&inst.kind, InstKind::Opaque(it) if &*it.name == "select_spectre_guard")
    };
    for block in function.blocks().collect_vec() {
        let guards = function.body(block).enumerate().filter(|(_, (_, inst))| is_guard(inst));
        let guards = guards.map(|(position, (guard, inst))| (position, guard, inst.operands[0])).collect_vec();
        for (position, guard, condition) in guards.into_iter().rev() {
            let zero = function.splat_bits(function.ty(condition), 0);
            let test = Inst::new(InstKind::Op(IntPredicate::Ne.into()), &[condition, zero]);
            let is_set = function.insert(block, position, test, Scalar::BOOL.into());
            if let Some(inst) = function.inst_mut(guard) {
                inst.kind = InstKind::Op(Op::Select);
                inst.operands[0] = is_set;
            }
        }
    }
}

//! Faults that the tests plant, to see that they are contained or found. A release build has none of this.

use cranelift_codegen::ir as clif;
use rustc_hash::FxHashMap;
use vplan_ir::{BinaryOp, Block, Function, Inst, InstKind, Op};

/// The kind of fault, if `VPLAN_PLANTED_FAULT` is `KIND:SYMBOL` with this symbol.
fn requested(symbol: &str) -> Option<String> {
    let request = std::env::var("VPLAN_PLANTED_FAULT").ok()?;
    request.split_once(':').filter(|&(_, wanted)| wanted == symbol).map(|(kind, _)| kind.into())
}

/// Spoils a vectorized function, if that is requested.
pub fn plant(function: &mut Function) {
    let Some(kind) = requested(&function.name) else { return };
    let kind = kind.as_str();
    if kind == "twice" {
        function.blocks().collect::<Vec<_>>().into_iter().for_each(|block| repeat_vector_code(function, block));
    }
    assert!(kind != "panic", "a planted fault");
    let values: Vec<_> = function.blocks().flat_map(|block| function.insts(block)).copied().collect();
    for value in values {
        let Some(mut inst) = function.inst(value).cloned() else { continue };
        let is_vector_sum = function.ty(value).is_vector() && inst.op() == Some(BinaryOp::Add.into());
        let on_vectors = |op: BinaryOp| function.ty(value).is_vector() && inst.op() == Some(op.into());
        let is_float_step = on_vectors(BinaryOp::FAdd) || on_vectors(BinaryOp::FMul);
        let mut drop_mask = |mask| function.splat_bits(function.ty(mask), 1);
        match (kind, &inst.kind) {
            ("invalid", _) if is_vector_sum => inst.operands[0] = value,
            ("wrong", _) if is_vector_sum => inst.kind = InstKind::Op(Op::Binary(BinaryOp::Sub)),
            ("wrong", _) if is_float_step => inst.kind = InstKind::Op(Op::Binary(BinaryOp::FSub)),
            // One part in a thousand is far more than rounding, and far less than a missing term.
            ("inexact", _) if is_float_step => {
                let ty = function.ty(value);
                let block = function.block_of(value).expect("it is in a block");
                let position = function.insts(block).iter().take_while(|&&other| other != value).count();
                let factor = function.splat_bits(ty, ty.element().float_bits(1.001));
                let scaled = Inst::new(InstKind::Op(BinaryOp::FMul.into()), &[inst.operands[0], factor]);
                inst.operands[0] = function.insert(block, position, scaled, ty);
            }
            ("unmasked", InstKind::MaskedLoad(_)) => inst.operands[1] = drop_mask(inst.operands[1]),
            ("unmasked", InstKind::MaskedStore(_)) => inst.operands[2] = drop_mask(inst.operands[2]),
            _ => continue,
        }
        function.inst_mut(value).into_iter().for_each(|old| *old = inst.clone());
    }
}

/// Runs the vector instructions of a block again at its end, which is harmless unless they load what they store.
fn repeat_vector_code(function: &mut Function, block: Block) {
    let mut copies = FxHashMap::default();
    for value in function.insts(block).to_vec() {
        let Some(mut inst) = function.inst(value).cloned() else { continue };
        let ty = function.ty(value);
        let has_vectors = ty.is_vector() || inst.operands.iter().any(|&operand| function.ty(operand).is_vector());
        if has_vectors && inst.kind != InstKind::Phi {
            inst.operands.iter_mut().for_each(|operand| *operand = copies.get(operand).copied().unwrap_or(*operand));
            copies.insert(value, function.insert(block, function.insts(block).len() - 1, inst, ty));
        }
    }
}

/// The same for a function of Cranelift's, which knows only the kind `wrong`.
pub fn plant_in_clif(function: &mut clif::Function, symbol: &str) {
    if requested(symbol).as_deref() != Some("wrong") {
        return;
    }
    let layout = function.layout.clone();
    for inst in layout.blocks().flat_map(|block| layout.block_insts(block)) {
        let is_vector = function.dfg.ctrl_typevar(inst).is_vector();
        if is_vector && let clif::InstructionData::Binary { opcode, .. } = &mut function.dfg.insts[inst] {
            *opcode = match *opcode {
                clif::Opcode::Iadd => clif::Opcode::Isub,
                clif::Opcode::Fadd => clif::Opcode::Fsub,
                other => other,
            };
        }
    }
}

//! The loads and stores of values that find no register.

use rustc_hash::FxHashMap;
use vplan_ir::target::{Price, Target, Work};
use vplan_ir::{InstKind, OpaqueKind, Scalar, Value, ValueDef};

use crate::straight::editor::Editor;

/// Where a value is live in a block, by positions.
struct Life {
    start: usize,
    last_use: usize,
    uses: u32,
}

/// The spills of one block. In a loop, what comes from outside the block is needed again, and so lives to its end.
pub(super) fn spills(editor: &Editor<'_>, target: &Target, insts: &[Value], is_in_loop: bool) -> Price {
    let mut lives: FxHashMap<Value, Life> = FxHashMap::default();
    for (position, &value) in insts.iter().enumerate() {
        let inst = editor.inst(value);
        let operands = inst.operands.iter().filter(|_| inst.kind != InstKind::Phi);
        for &operand in operands.filter(|&&operand| needs_register(editor, operand)) {
            let life = lives.entry(operand).or_insert(Life { start: 0, last_use: 0, uses: 0 });
            life.last_use = position;
            life.uses += 1;
        }
        if needs_register(editor, value) {
            lives.insert(value, Life { start: position, last_use: position, uses: 0 });
        }
    }

    // For each position, the change in the general and in the vector registers that are taken.
    let mut changes = vec![[0_i64; 2]; insts.len() + 1];
    let block = editor.block(insts[0]);
    for (&value, life) in &lives {
        let is_own = editor.block(value) == block;
        let lives_on = if is_own { editor.use_count(value) > life.uses } else { is_in_loop };
        // The back end loads a value where it is needed.
        let is_late = is_own && life.uses == 1 && matches!(editor.inst(value).kind, InstKind::Load(_));
        if is_late && !lives_on {
            continue;
        }
        let ty = editor.ty(value);
        let file = usize::from(ty.is_vector() || ty.element().is_float());
        let count = i64::from(ty.bits().div_ceil(target.vector_bits));
        changes[life.start][file] += count;
        changes[if lives_on { insts.len() } else { life.last_use }][file] -= count;
    }

    let mut taken = [0_i64; 2];
    let mut peaks = [0_i64; 2];
    let mut across_calls = 0;
    for (&value, change) in insts.iter().zip(changes) {
        taken = [taken[0] + change[0], taken[1] + change[1]];
        peaks = [peaks[0].max(taken[0]), peaks[1].max(taken[1])];
        // A callee may use all vector registers.
        if is_call(editor, value) {
            across_calls = across_calls.max(taken[1]);
        }
    }
    let general = peaks[0] - i64::from(target.integer_registers);
    let vector = across_calls.max(peaks[1] - i64::from(target.vector_registers));
    let spill = |element: Scalar| target.price(Work::Store, element, 1) + target.price(Work::Load, element, 1);
    spill(Scalar::I64) * general.max(0) as u32 + spill(Scalar::F64) * vector.max(0) as u32
}

/// Constants, addresses and conditions are mostly part of what uses them.
fn needs_register(editor: &Editor<'_>, value: Value) -> bool {
    let element = editor.ty(value).element();
    match editor.function().def(value) {
        _ if !element.is_element() || element == Scalar::BOOL => false,
        ValueDef::Inst(inst) => !matches!(inst.kind, InstKind::Gep(_) | InstKind::Alloca { .. }),
        ValueDef::Argument(_) => true,
        _ => false,
    }
}

/// Whether an instruction is a call that the back end does not turn into a few instructions of its own.
pub(super) fn is_call(editor: &Editor<'_>, value: Value) -> bool {
    match &editor.inst(value).kind {
        InstKind::Opaque(opaque) => {
            matches!(opaque.kind, OpaqueKind::Call(_)) && !opaque.effects.is_empty() && !opaque.is_inline
        }
        _ => false,
    }
}

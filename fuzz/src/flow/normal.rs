//! The property of `normalize`: one text for all spellings of a function, and another for another meaning.

use itertools::Itertools;
use vplan_ir::{BinaryOp, Function, InstKind};
use vplan_testing::fuzzing::random_stream;
use vplan_testing::{Failure, FunctionCase};
use vplan_vectorize::Normalize;

use super::{behaviour, check_same, failure, generate};
use crate::{Verdicts, compare};

/// Normalizes the control flow and the loop that `bytes` describe, and other spellings of them.
pub fn check_normalize(bytes: &[u8]) -> Result<Verdicts, Failure> {
    let random = &mut random_stream(0, bytes.first().copied().unwrap_or(0).into());
    let before = generate(bytes, None);
    let mut seen = Vec::new();
    let after = check_spellings(&before, random)?;
    check_same(&before, &after)?;

    let mut options = Normalize::default();
    let mut other = disguised(&before, random);
    [options.preserve_order, options.rename_all, options.fold_all, options.reorder_operands] =
        [(); 4].map(|()| random.bool());
    options.apply(&mut other);
    check_same(&before, &other)?;

    let changed = mutated(&before, random);
    if behaviour(&changed) != behaviour(&before) {
        seen.push("changed meaning".into());
        if normalized(&changed).to_string() == after.to_string() {
            return Err(failure("one text for two meanings", "", &before, &changed));
        }
    }
    if let Ok(case) = FunctionCase::generate(bytes) {
        seen.push("loop".into());
        compare(&case, &check_spellings(&case.function, random)?)?;
    }
    Ok(seen.into_iter().collect())
}

fn normalized(function: &Function) -> Function {
    let mut normal = function.clone();
    Normalize::default().apply(&mut normal);
    normal
}

/// Gives the normal form, if it is also that of itself and of another spelling.
fn check_spellings(function: &Function, random: &mut fastrand::Rng) -> Result<Function, Failure> {
    let normal = normalized(function);
    for (other, kind) in [(&normal, "not idempotent"), (&disguised(function, random), "depends on the spelling")] {
        let other = normalized(other);
        if other.to_string() != normal.to_string() {
            return Err(failure(kind, "", &normal, &other));
        }
    }
    Ok(normal)
}

/// The function with other names, and with operands, phi inputs and independent instructions in another order.
fn disguised(original: &Function, random: &mut fastrand::Rng) -> Function {
    let mut function = original.clone();
    for block in original.blocks() {
        function.set_block_name(block, &format!("b{}", random.u8(..)));
        let mut body = original.body(block).collect_vec();
        let phis = original.phis(block).count();
        random.shuffle(&mut body[..phis]);
        for _ in (0..4 * body.len()).filter(|_| original.insts(block).len() > phis + 2) {
            let at = random.usize(phis..body.len() - 2);
            let (first, one) = body[at];
            let (_, other) = body[at + 1];
            if !other.operands.contains(&first) && (one.effects().is_empty() || other.effects().is_empty()) {
                body.swap(at, at + 1);
            }
        }
        function.replace_insts(block, body.iter().map(|it| it.0).collect());
        for (value, _) in body {
            if original.ty(value) != vplan_ir::Type::VOID {
                function.set_value_name(value, &format!("v{}", random.u8(..)));
            }
            let inst = function.inst_mut(value).expect("a block holds instructions");
            if inst.kind == InstKind::Phi {
                let turn = random.usize(..=inst.blocks.len());
                inst.blocks.rotate_left(turn);
                inst.operands.rotate_left(turn);
            } else if inst.op().is_some_and(|op| op.is_commutative()) && random.bool() {
                inst.operands.swap(0, 1);
            }
        }
    }
    function
}

/// The function with one small edit, which may change its meaning.
fn mutated(original: &Function, random: &mut fastrand::Rng) -> Function {
    let mut function = original.clone();
    let insts = original.blocks().flat_map(|block| original.body(block));
    let open = insts.filter(|(_, inst)| inst.blocks.len() == 2 || inst.op() == Some(BinaryOp::Add.into()));
    match random.choice(open.collect_vec()).and_then(|(value, _)| function.inst_mut(value)) {
        Some(inst) if inst.is_terminator() => inst.blocks.reverse(),
        Some(inst) if inst.op().is_some() => inst.kind = InstKind::Op(BinaryOp::Xor.into()),
        _ => {}
    }
    function
}

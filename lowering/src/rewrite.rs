//! Replaces single instructions by several, in time that is linear in their blocks.

use vplan_ir::{Block, Builder, Function, Inst, Value};

/// Replaces each instruction in `blocks` that `wants` takes. `expand` must give the last instruction that it makes. Tells
/// if there was one.
pub(crate) fn rewrite(
    function: &mut Function,
    blocks: &[Block],
    wants: impl Fn(&Function, Value, &Inst) -> bool,
    expand: impl Fn(&mut Builder<'_>, &Inst) -> Value,
) -> bool {
    let mut changed = false;
    for &block in blocks {
        if !function.body(block).any(|(value, inst)| wants(function, value, inst)) {
            continue;
        }
        let mut new = Vec::new();
        for value in function.insts(block).to_vec() {
            if let Some(inst) = function.inst(value).filter(|inst| wants(function, value, inst)).cloned() {
                // The builder adds before the terminator.
                let start = function.insts(block).len() - 1;
                let result = expand(&mut Builder::new(function, block).located(inst.location), &inst);
                new.extend_from_slice(&function.insts(block)[start..function.insts(block).len() - 2]);
                // The last step takes the old instruction's place, so its users need not be found.
                function.redefine(value, function.def(result).clone(), function.ty(result));
            }
            new.push(value);
        }
        function.replace_insts(block, new);
        changed = true;
    }
    changed
}

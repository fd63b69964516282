//! Keeps LLVM from forwarding a stored vector past a store of another size.
//!
//! `loop-load-elim` hands a stored vector to the next iteration's load of it, and overlooks stores of other sizes that
//! change a part of it on the way. It leaves a loop alone that has a pinned store, which is written as volatile.

use itertools::Itertools;
use vplan_ir::analysis::{Cfg, Loops};
use vplan_ir::{Block, Function, InstKind, Type, Value};

use crate::rewrite::Editor;

/// How many steps are followed from an address to its base.
const MAX_DEPTH: usize = 16;

/// A plain load or store.
struct Touch {
    inst: Value,
    base: Value,
    ty: Type,
    is_store: bool,
}

fn touch(function: &Function, value: Value) -> Option<Touch> {
    let inst = function.inst(value)?;
    let (ty, is_store) = match inst.kind {
        InstKind::Load(_) => (function.ty(value), false),
        InstKind::Store(_) => (function.ty(inst.operands[1]), true),
        _ => return None,
    };
    // The first operand of a new loop's phi is its start.
    let source = |&address: &Value| {
        let inst = function.inst(address).filter(|inst| matches!(inst.kind, InstKind::Gep(_) | InstKind::Phi))?;
        inst.operands.first().copied()
    };
    let base = std::iter::successors(Some(inst.operands[0]), source).take(MAX_DEPTH).last()?;
    Some(Touch { inst: value, base, ty, is_store })
}

/// Of the accesses to one base, a store that LLVM could overlook.
fn overlooked(touches: &[Touch]) -> Option<Value> {
    let sizes = |is_store: bool| {
        touches.iter().filter(move |it| it.is_store == is_store && it.ty.is_vector()).map(|it| it.ty.bits()).unique()
    };
    let loaded = sizes(false).collect_vec();
    let mut forwarded = sizes(true).filter(|bits| loaded.contains(bits));
    forwarded.find_map(|bits| touches.iter().find(|it| it.is_store && it.ty.bits() != bits)).map(|it| it.inst)
}

/// Pins one new store in each loop that needs it.
pub(super) fn guard(editor: &mut Editor<'_>) {
    let function = &*editor.function;
    let new_touches = |&block: &Block| editor.body(block).filter_map(|(value, _)| touch(function, value));
    if !editor.blocks.iter().flat_map(new_touches).any(|it| it.is_store && it.ty.is_vector()) {
        return;
    }
    let loops = Loops::new(function, &Cfg::new(function));
    let innermost = loops.ids().iter().map(|&id| &loops[id]).filter(|it| it.is_innermost);
    let stores = innermost.filter_map(|it| {
        let touches = it.blocks.iter().flat_map(new_touches).sorted_by_key(|it| it.base).collect_vec();
        touches.chunk_by(|first, second| first.base == second.base).find_map(overlooked)
    });
    for store in stores.collect_vec() {
        if let Some(InstKind::Store(access)) = editor.function.inst_mut(store).map(|inst| &mut inst.kind) {
            access.is_pinned = true;
        }
    }
}

//! Indices that trail a counter by an iteration or two, but start elsewhere, as one that wraps around an array does.
//! Once the scalar loop has run those first iterations, they are counters too.

use vplan_ir::analysis::{Atom, Expr};
use vplan_ir::{InstKind, Value};

use super::source::Source;

/// How many iterations behind an index may be.
const MAX_LAG: u64 = 3;

/// What each such phi is from some iteration on, and that iteration. `None` unless an address depends on one.
pub(super) fn find(source: &mut Source<'_>) -> Option<(Vec<(Value, Expr)>, u64)> {
    let function = source.analyses.function;
    let phis = function.phis(source.blocks[0]).filter(|&(phi, _)| function.ty(phi).element().is_int());
    let mut open: Vec<(Value, Value)> = phis.filter_map(|(phi, it)| Some((phi, it.incoming(source.latch)?))).collect();
    open.retain(|&(phi, _)| matches!(source.scev.of(phi), it if it == Expr::atom(it.bits(), Atom::Value(phi))));
    let (mut found, mut lag): (Vec<(Value, Expr)>, u64) = (Vec::new(), 0);
    while lag < MAX_LAG {
        let known = found.clone();
        open.retain(|&(phi, next)| {
            let mut trailing =
                |atom: &Atom| known.iter().find(|(it, _)| *atom == Atom::Value(*it)).map(|it| it.1.clone());
            let (next, mut assumed) = (source.scev.of(next).substituted(&mut trailing), Vec::new());
            let ahead = source.scev.affine(&next, &mut assumed).filter(|_| assumed.is_empty());
            ahead.map(|ahead| found.push((phi, &next - &ahead.step))).is_none()
        });
        if found.len() == known.len() {
            break;
        }
        lag += 1;
    }
    let mut is_trailing = |atom: &Atom| found.iter().any(|&(phi, _)| *atom == Atom::Value(phi));
    let mut accesses = (lag > 0).then(|| source.instructions())?.into_iter();
    let is_used = accesses.any(|(_, inst)| {
        matches!(inst.kind, InstKind::Load(_) | InstKind::Store(_))
            && source.scev.of(inst.operands[0]).any_atom(&mut is_trailing)
    });
    is_used.then_some((found, lag))
}

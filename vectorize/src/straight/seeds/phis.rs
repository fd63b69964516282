//! Like phis. In the header of a loop, they keep their lanes in a vector all the way round.

use itertools::Itertools;
use vplan_ir::{BinaryOp, Block, Op, Scalar, Value};

use super::slices::{Run, is_promising, try_runs};
use crate::SeedKind;
use crate::straight::driver::Driver;
use crate::straight::editor::Editor;
use crate::straight::shapes::{origins, shape};

pub(super) fn try_all(driver: &mut Driver<'_, '_>, block: Block) {
    let subject = driver.slp.subject;
    let editor = &driver.slp.editor;
    let predecessors = subject.cfg.predecessors(block);
    // In a loop, this is the way back.
    let last = predecessors.iter().copied().max_by_key(|&from| subject.cfg.position(from));
    let Some(last) = last.filter(|_| predecessors.len() > 1) else { return };

    let keyed = subject.function.phis(block).filter_map(|(phi, _)| {
        let ty = editor.ty(phi);
        let is_lane = ty.element().is_element() && ![Scalar::BOOL, Scalar::Ptr].contains(&ty.element());
        editor
            .block(phi)
            .filter(|_| is_lane && !ty.is_scalable() && (driver.takes_vectors(block) || !ty.is_vector()))?;
        let incoming = editor.uncopied(editor.inst(phi).incoming(last)?);
        editor.block(incoming).filter(|_| !is_counter(editor, phi, incoming))?;
        Some(((ty, shape(editor, incoming, 0)), (phi, incoming)))
    });
    let keyed = keyed.collect_vec();

    let mut runs = Vec::new();
    for &key @ (ty, _) in keyed.iter().map(|(key, _)| key).duplicates() {
        let group = keyed.iter().filter(|(other, _)| *other == key).map(|&(_, pair)| pair);
        let sorted = group.sorted_by_cached_key(|&(_, incoming)| origins(&mut driver.slp, incoming));
        let (values, incoming): (Vec<Value>, Vec<Value>) = sorted.unzip();
        if is_promising(&mut driver.slp, &incoming) {
            runs.push(Run { bits: vec![ty.bits(); values.len()], values });
        }
    }
    try_runs(driver, SeedKind::Phis, &runs);
}

/// Whether a phi only moves on by a constant. Such a value is mostly an index, which is needed as a scalar.
fn is_counter(editor: &Editor<'_>, phi: Value, incoming: Value) -> bool {
    match editor.op(incoming) {
        Some((Op::Binary(BinaryOp::Add), &[from, step])) => from == phi && !editor.is_placed(step),
        _ => false,
    }
}

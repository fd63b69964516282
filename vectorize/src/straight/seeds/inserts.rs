//! Chains of inserts, which build a vector from scalars.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::{Block, InstKind, Value};

use crate::SeedKind;
use crate::straight::driver::Driver;
use crate::straight::editor::Editor;
use crate::straight::lanes::{Source, source_of};

pub(super) fn try_all(driver: &mut Driver<'_, '_>, block: Block) {
    let mut inner: FxHashSet<Value> = FxHashSet::default();
    for (last, inst) in driver.slp.subject.function.body(block).rev() {
        if inst.kind != InstKind::Insert || inner.contains(&last) || !driver.takes_vectors(block) {
            continue;
        }
        let (base, scalars) = chain(&driver.slp.editor, last, &mut inner);
        if scalars.len() < 2 {
            continue;
        }
        let bundle = scalars.values().copied().collect_vec();
        driver.attempt(SeedKind::Inserts, &bundle, &|tree| {
            let request = tree.request(&bundle, last);
            let ty = tree.slp.editor.ty(last);
            let lanes = (0..ty.lanes()).map(|lane| match scalars.keys().position(|&filled| filled == lane) {
                Some(position) => Source::Lane(request, position as u32),
                None => source_of(&tree.slp.editor, base, lane),
            });
            let lanes = lanes.collect();
            let vector = tree.cursor(last, last).assemble(ty.element(), lanes);
            tree.slp.editor.replace(last, vector);
        });
    }
}

/// The vector that a chain starts from, and the scalar that it leaves in each lane. Its links are added to `inner`.
fn chain(editor: &Editor<'_>, last: Value, inner: &mut FxHashSet<Value>) -> (Value, BTreeMap<u32, Value>) {
    let mut link = last;
    let mut scalars = BTreeMap::new();
    while editor.block(link).is_some_and(|block| Some(block) == editor.block(last))
        && (link == last || editor.use_count(link) == 1)
        && let inst = editor.inst(link)
        && inst.kind == InstKind::Insert
        && let Some(lane) = editor.function().constant_bits(inst.operands[2])
        && lane < editor.ty(last).lanes().into()
    {
        scalars.entry(lane as u32).or_insert(inst.operands[1]);
        inner.insert(link);
        link = inst.operands[0];
    }
    (link, scalars)
}

//! Narrow integers that are joined into one wide one, which is then a vector's bits.
//!
//! ```text
//! zext a | zext b << 8 | zext c << 16        =>        bitcast <a, b, c>
//! ```

use rustc_hash::FxHashSet;
use vplan_ir::{Block, CastOp, Scalar, Value};

use crate::SeedKind;
use crate::straight::driver::Driver;
use crate::straight::fields::{Join, join};
use crate::straight::lanes::Source;

pub(super) fn try_all(driver: &mut Driver<'_, '_>, block: Block) {
    let mut inner: FxHashSet<Value> = FxHashSet::default();
    for &root in driver.slp.subject.function.insts(block).iter().rev() {
        let editor = &driver.slp.editor;
        let is_open = editor.is_placed(root) && !inner.contains(&root);
        let Some(join) = is_open.then(|| join(editor, root)).flatten() else { continue };
        inner.extend(&join.nodes);
        if join.is_of_loads(editor) {
            continue;
        }
        let Join { fields, bits, .. } = join;
        driver.attempt(SeedKind::Inserts, &fields, &|tree| {
            let request = tree.request(&fields, root);
            let ty = tree.slp.editor.ty(root);
            let mut cursor = tree.cursor(root, root);
            let narrow = cursor.resize(request, bits, CastOp::ZExt);
            // Zeros fill it up to an integer that machines have, if the root has room for them.
            let count = (fields.len() as u32).next_power_of_two().min(ty.bits() / bits);
            let lane = |lane: u32| {
                if (lane as usize) < fields.len() { Source::Lane(narrow, lane) } else { Source::Constant(Some(0)) }
            };
            let lanes = cursor.assemble(Scalar::Int(bits as u8), (0..count).map(lane).collect());
            let joined = cursor.cast(CastOp::Bitcast, lanes, Scalar::Int((bits * count) as u8).into());
            let joined = cursor.cast(CastOp::ZExt, joined, ty);
            tree.slp.editor.replace(root, joined);
        });
    }
}

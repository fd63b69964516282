//! Stores to consecutive addresses.

use std::collections::BTreeMap;

use itertools::Itertools;
use vplan_ir::{Block, InstKind, Scalar, Value};

use super::slices::{Run, try_runs};
use crate::SeedKind;
use crate::straight::driver::Driver;
use crate::straight::editor::Editor;
use crate::straight::fields::field;
use crate::straight::memory::{Base, Place};

type Store = (Place, Value);

pub(super) fn try_all(driver: &mut Driver<'_, '_>, block: Block) {
    let as_run = |stores: Vec<Store>| {
        let (bits, values) = stores.into_iter().map(|(place, store)| (place.ty.bits(), store)).unzip();
        Run { values, bits }
    };
    let mut runs = runs(driver, block);
    runs.retain(|run| !stores_words(&driver.slp.editor, run));
    try_runs(driver, SeedKind::Stores, &runs.into_iter().map(as_run).collect_vec());
}

/// Whether the run stores the fields of integers. The back end stores each of those whole, and swaps its bytes if need be.
fn stores_words(editor: &Editor<'_>, run: &[Store]) -> bool {
    let whole = |&(_, store): &Store| field(editor, editor.inst(store).operands[1]).map(|field| field.whole);
    let mut words = run.chunk_by(|a, b| whole(a).is_some() && whole(a) == whole(b));
    words.all(|word| word.len() > 1)
}

/// The runs of stores that adjoin, each by ascending address.
fn runs(driver: &mut Driver<'_, '_>, block: Block) -> Vec<Vec<Store>> {
    let original = driver.slp.subject.function;
    let stores = original.body(block).filter(|(_, inst)| matches!(inst.kind, InstKind::Store(_)));
    if stores.map(drop).nth(1).is_none() {
        return Vec::new();
    }
    let mut groups: BTreeMap<(Base, Scalar), Vec<BTreeMap<i64, Store>>> = BTreeMap::new();
    for (store, _) in original.body(block).filter(|(_, inst)| matches!(inst.kind, InstKind::Store(_))) {
        let Some(place) = driver.slp.memory.place(store) else { continue };
        if place.is_dense() && (driver.takes_vectors(block) || !place.ty.is_vector()) {
            let rounds = groups.entry((place.base, place.ty.element())).or_default();
            // A second store to an address starts a new round over the object.
            match rounds.last_mut().filter(|round| !round.contains_key(&place.offset)) {
                Some(round) => _ = round.insert(place.offset, (place, store)),
                None => rounds.push([(place.offset, (place, store))].into()),
            }
        }
    }
    let rounds = groups.into_values().flatten().map(|round| round.into_values().collect_vec());
    let runs = rounds.flat_map(|round| round.chunk_by(|a, b| a.0.adjoins(b.0)).map(<[Store]>::to_vec).collect_vec());
    runs.filter(|run| run.len() > 1).collect()
}

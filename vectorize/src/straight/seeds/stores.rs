//! Stores to consecutive addresses, in slices that fit a register, widest first.

use std::collections::BTreeMap;

use itertools::Itertools;
use vplan_ir::{Block, InstKind, Scalar, Value};

use crate::SeedKind;
use crate::straight::memory::{Base, Place};
use crate::straight::{Attempt, Driver};

/// How many slices that fail alone are tried as one patch.
const MAX_TOGETHER: usize = 8;

type Store = (Place, Value);

pub(super) fn try_all(driver: &mut Driver<'_, '_>, block: Block) {
    let runs = runs(driver, block);
    let most = runs.iter().map(Vec::len).max().unwrap_or(0).min(64);
    for count in [64, 32, 16, 8, 4, 3, 2].into_iter().filter(|&count| count <= most) {
        let near_misses = runs.iter().flat_map(|run| try_slices(driver, run, count)).collect_vec();
        // Trees that share their scalars each pay for extracts that the others would remove.
        for slices in near_misses.chunks(MAX_TOGETHER).filter(|slices| slices.len() > 1) {
            attempt(driver, slices);
        }
    }
}

/// Tries the slices of `count` stores in a run. Gives those that grew into a tree, but cost too much.
fn try_slices<'r>(driver: &mut Driver<'_, '_>, run: &'r [Store], count: usize) -> Vec<&'r [Store]> {
    let mut start = 0;
    let mut near_misses = Vec::new();
    while let Some(slice) = run.get(start..start + count) {
        let is_open = |&(_, store): &Store| driver.shop.editor.block(store).is_some();
        let fits = 8 * (slice[count - 1].0.end() - slice[0].0.offset) <= driver.shop.target.vector_bits.into();
        // Three are a vector only if they are all that is left. Otherwise two pairs are better.
        let has_neighbour = || run[..start].last().into_iter().chain(run.get(start + count)).any(is_open);
        if !fits || !slice.iter().all(is_open) || (count == 3 && has_neighbour()) {
            start += 1;
            continue;
        }
        let outcome = attempt(driver, &[slice]);
        near_misses.extend((outcome == Attempt::Costly).then_some(slice));
        start += if outcome == Attempt::Barren { 1 } else { count };
    }
    near_misses
}

fn attempt(driver: &mut Driver<'_, '_>, slices: &[&[Store]]) -> Attempt {
    let bundles = slices.iter().map(|slice| slice.iter().map(|&(_, store)| store).collect_vec()).collect_vec();
    driver.attempt(SeedKind::Stores, &bundles.concat(), |tree| bundles.iter().for_each(|it| tree.visit(it, None)))
}

/// The runs of stores that adjoin, each by ascending address.
fn runs(driver: &mut Driver<'_, '_>, block: Block) -> Vec<Vec<Store>> {
    let original = driver.shop.original;
    let stores = original.body(block).filter(|(_, inst)| matches!(inst.kind, InstKind::Store(_)));
    if stores.map(drop).nth(1).is_none() {
        return Vec::new();
    }
    let mut groups: BTreeMap<(Base, Scalar), Vec<BTreeMap<i64, Store>>> = BTreeMap::new();
    for (store, _) in original.body(block).filter(|(_, inst)| matches!(inst.kind, InstKind::Store(_))) {
        let Some(place) = driver.shop.memory.place(store) else { continue };
        if place.is_dense() && (driver.takes_vectors || !place.ty.is_vector()) {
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

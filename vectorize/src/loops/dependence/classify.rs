//! Settles each pair of accesses by the first test that applies: aliasing, then subscripts, then whole ranges.

use vplan_recipes::Memory;

use super::nested;
use super::pair::{Access, Dependence};
use super::subscripts::{by_ranges, of_streams};
use crate::loops::scalar::ScalarLoop;
use crate::remark::Reason;

/// How two accesses depend on each other. `most` bounds the loop's iterations.
pub fn classify(scalar: &ScalarLoop<'_>, first: &Access, second: &Access, most: u64) -> Dependence {
    let pair = [&*first.memory, &*second.memory];
    if !scalar.analyses.aliasing.may_conflict(&pair[0].footprint, &pair[1].footprint) {
        return despite_promises(scalar, first, second, most);
    }
    let is_independent = pair[0].is_independent && pair[1].is_independent;
    let exact = if scalar.is_nest() {
        nested::dependence(scalar, first, second, most).filter(|_| !is_independent)
    } else {
        of_streams(scalar, pair, most, is_independent)
    };
    match exact {
        Some(Dependence::Checked { conditions, .. })
            if conditions.iter().any(|it| scalar.scev.decide(it) == Some(false)) =>
        {
            Dependence::Unknown(Reason::Dependence)
        }
        Some(exact) => exact,
        None if is_independent => Dependence::in_order(),
        None => by_ranges(scalar, pair, most),
    }
}

/// For two accesses that the source says are apart.
fn despite_promises(scalar: &ScalarLoop<'_>, first: &Access, second: &Access, most: u64) -> Dependence {
    let pair = [&*first.memory, &*second.memory];
    let aliasing = scalar.analyses.aliasing;
    if !aliasing.may_share_object(&pair[0].footprint, &pair[1].footprint) {
        return Dependence::Never;
    }
    let is_independent = pair[0].is_independent && pair[1].is_independent;
    let may_overwrite = aliasing.may_overwrite(&pair[0].footprint, &pair[1].footprint);
    let are_stores = first.writes && second.writes;
    if are_stores && (is_independent || !may_overwrite) {
        return Dependence::Never;
    }
    // Fields of one array of records need no promise.
    let exact = if scalar.is_nest() { None } else { of_streams(scalar, pair, most, false) };
    if exact.as_ref().is_some_and(Dependence::is_impossible) {
        return Dependence::Never;
    }
    if are_stores {
        return of_stores(scalar, pair, exact, most);
    }
    // In an independent iteration, only a store that follows the load can overwrite what it has read.
    if !may_overwrite || (is_independent && first.writes && !scalar.is_nest()) {
        return Dependence::DeclaredApart;
    }
    // In a nest nothing changes places, and the lanes take turns in an inner loop. So the load has to be first already.
    let loads_first = second.writes && (first.memory.inner_loop.is_none() || second.memory.inner_loop.is_none());
    if !scalar.is_nest() || loads_first {
        Dependence::Overwritten
    } else if is_independent {
        Dependence::in_order()
    } else {
        by_ranges(scalar, pair, most)
    }
}

/// For two stores of different types, of which the later has to stay. Their tags let a back end swap them, so a window
/// keeps them apart and not only in order.
fn of_stores(scalar: &ScalarLoop<'_>, pair: [&Memory; 2], exact: Option<Dependence>, most: u64) -> Dependence {
    let are_arrays = pair.iter().all(|memory| memory.stride() != Some(0));
    match exact {
        Some(Dependence::Window { distance, stride, .. }) => {
            Dependence::Window { distance, stride, is_symmetric: true }
        }
        Some(exact) if are_arrays => exact,
        _ => match by_ranges(scalar, pair, most) {
            // The types are believed where no check can tell, and for a field that lies after an array.
            Dependence::Unknown(reason) if reason == Reason::UnknownAlias || !are_arrays => Dependence::Never,
            found => found,
        },
    }
}

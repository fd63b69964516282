//! The likely values of a stride or a distance that is known only at run time. Each gets a version of the loop.

use std::ops::RangeInclusive;

use itertools::Itertools;
use vplan_ir::analysis::{Atom, Expr};
use vplan_ir::{InstKind, Value};
use vplan_recipes::Memory;

use crate::loops::scalar::instructions::original;
use crate::loops::scalar::{Analyses, Assumption, Assumptions, MemoryAccess, ScalarLoop};
use crate::loops::tuning::TUNING;

/// A stride that has at most this many values gets a version for each.
const FEW: i128 = 2;
/// The fields of the longest record that is guessed at.
const MAX_FIELDS: u32 = 8;

/// What each version that is worth trying takes for granted, in the order that they are tried.
pub fn likely(scalar: &ScalarLoop<'_>) -> Vec<Assumptions> {
    if scalar.is_nest() || scalar.assumptions.has_spans() {
        return Vec::new();
    }
    let function = scalar.analyses.function;
    let memories = scalar.accesses.iter().map(|access| &access.memory);
    let strided = memories.filter(|memory| memory.affine().is_some() && memory.stride().is_none()).collect_vec();
    let steps = strided.iter().flat_map(|memory| memory.affine()).map(|affine| &affine.step);
    let values = steps.flat_map(Expr::values).unique().collect_vec();
    if !values.iter().all(|&value| function.ty(value).element().is_int()) {
        return Vec::new();
    }
    let guesses = match values[..] {
        [] => distances(scalar),
        [value] => of_one_stride(scalar, value, &strided),
        _ => Vec::new(),
    };
    let versions = guesses.into_iter().map(|guess| Assumptions::from_iter([guess]));
    let are_all_one = values.len() > 1 && is_likely_one(scalar, &strided) && !ends_at_once(scalar, &values);
    versions.chain(are_all_one.then(|| values.iter().map(|&value| equals(scalar, value, 1, 1.0)).collect())).collect()
}

fn equals(scalar: &ScalarLoop<'_>, value: Value, number: u32, likelihood: f64) -> Assumption {
    Assumption::Equals { value, bits: scalar.analyses.function.ty(value).bits(), number: number.into(), likelihood }
}

fn range(scalar: &ScalarLoop<'_>, value: Value) -> RangeInclusive<i128> {
    let (least, most) =
        scalar.scev.unsigned_range(&Expr::atom(scalar.analyses.function.ty(value).bits(), Atom::Value(value)));
    least..=most
}

/// How likely a value is to be any one small number, if nothing but its range says.
fn smallness(scalar: &ScalarLoop<'_>, value: Value) -> f64 {
    if *range(scalar, value).end() <= u8::MAX.into() { TUNING.narrow_number_is_small } else { TUNING.number_is_small }
}

fn of_one_stride(scalar: &ScalarLoop<'_>, value: Value, strided: &[&Memory]) -> Vec<Assumption> {
    let range = range(scalar, value);
    if range.end() - range.start() < FEW {
        return range.filter_map(|number| Some(equals(scalar, value, number.try_into().ok()?, 1.0))).collect();
    }
    if !strided.iter().all(|memory| is_consecutive_at_one(memory)) || ends_at_once(scalar, &[value]) {
        return Vec::new();
    }
    let guesses: Vec<(u32, f64)> = match strided.iter().map(|memory| fields_from(memory, strided)).max() {
        // The fields that are used say how long a record is. A pixel of three may have a fourth, or overlap the next by that.
        Some(3 | 4) => [4, 3].map(|number| (number, TUNING.fields_fill_record)).into(),
        Some(2) => vec![(2, TUNING.fields_fill_record), (4, smallness(scalar, value))],
        Some(fields @ 5..) => vec![(fields, TUNING.fields_fill_record)],
        _ => {
            let is_one = is_likely_one(scalar, strided);
            // One channel of several. Narrow elements are samples, even where a loop around goes through the channels.
            let is_channel =
                strided.iter().all(|memory| memory.element.bytes() <= 2 || !walks_down_rows(scalar, memory));
            let channels = TUNING.likely_numbers.into_iter().filter(|&number| is_channel && !(is_one && number == 1));
            is_one
                .then_some((1, 1.0))
                .into_iter()
                .chain(channels.map(|number| (number, smallness(scalar, value))))
                .collect()
        }
    };
    let possible = guesses.into_iter().filter(|&(number, _)| range.contains(&number.into()));
    possible.map(|(number, likelihood)| equals(scalar, value, number, likelihood)).collect()
}

fn is_likely_one(scalar: &ScalarLoop<'_>, strided: &[&Memory]) -> bool {
    let is_array = |memory: &&Memory| is_consecutive_at_one(memory) && !walks_down_rows(scalar, memory);
    strided.iter().all(is_array)
}

/// How many elements there are from one access up to the furthest that lies within a record of it.
fn fields_from(first: &Memory, all: &[&Memory]) -> u32 {
    let distances = all.iter().filter_map(|other| other.affine()?.start.distance_from(&first.affine()?.start));
    let fields = distances.filter_map(|bytes| u32::try_from(bytes / first.element.bytes() as i64).ok());
    fields.filter(|&field| field < MAX_FIELDS).max().unwrap_or(0) + 1
}

/// For a load that reads what a store wrote a run-time number of iterations before, as a predictor from the pixel to the left does.
/// A run with a longer distance passes the general version's check.
fn distances(scalar: &ScalarLoop<'_>) -> Vec<Assumption> {
    let function = scalar.analyses.function;
    let is_store =
        |access: &&MemoryAccess| function.inst(access.value).is_some_and(|it| matches!(it.kind, InstKind::Store(_)));
    let (stores, loads): (Vec<&MemoryAccess>, Vec<&MemoryAccess>) = scalar.accesses.iter().partition(is_store);
    let lag = |(store, load): (&&MemoryAccess, &&MemoryAccess)| {
        let stride = store.memory.stride().filter(|&stride| load.memory.stride() == Some(stride) && stride > 0)?;
        let distance = &store.memory.affine()?.start - &load.memory.affine()?.start;
        let [value] = distance.values()[..] else { return None };
        let at = |number: i64| distance.substituted(&mut |_| Some(Expr::int(64, number))).as_signed();
        (function.ty(value).element().is_int() && at(1) == Some(stride) && at(2) == Some(2 * stride)).then_some(value)
    };
    let Some(value) = stores.iter().cartesian_product(&loads).find_map(lag) else { return Vec::new() };
    let possible = TUNING.likely_numbers.into_iter().filter(|&number| range(scalar, value).contains(&number.into()));
    possible.map(|number| equals(scalar, value, number, TUNING.narrow_number_is_small)).collect()
}

/// Whether the loop has one iteration if these values are 1, as in a square matrix whose side is the stride too.
fn ends_at_once(scalar: &ScalarLoop<'_>, values: &[Value]) -> bool {
    let function = scalar.analyses.function;
    let is_one = |value: Value| values.iter().any(|&stride| original(function, stride) == original(function, value));
    let mut one = |atom: &Atom| matches!(*atom, Atom::Value(value) if is_one(value)).then(|| Expr::int(64, 1));
    scalar.last.substituted(&mut one).as_signed().is_some_and(|last| last < 1)
}

fn is_consecutive_at_one(memory: &Memory) -> bool {
    let mut one = |atom: &Atom| matches!(atom, Atom::Value(_)).then(|| Expr::int(64, 1));
    let step = memory.affine().and_then(|affine| affine.step.substituted(&mut one).as_signed());
    step.is_some_and(|step| step.unsigned_abs() == memory.element.bytes())
}

/// Whether a stride is more likely the length of a row: it is in bytes, or a loop around goes along that row.
fn walks_down_rows(scalar: &ScalarLoop<'_>, memory: &Memory) -> bool {
    let Analyses { function, loops, .. } = scalar.analyses;
    let around = std::iter::successors(loops[scalar.id].parent, |&id| loops[id].parent);
    let headers = around.map(|id| Some(loops[id].header)).collect_vec();
    let is_counter = |value: Value| {
        let value = original(function, value);
        headers.contains(&function.block_of(value)) && function.inst(value).is_some_and(|it| it.kind == InstKind::Phi)
    };
    let is_column = |factors: &[Atom]| match factors {
        &[Atom::Value(value)] => is_counter(value),
        [Atom::Extended(narrow, _)] => narrow.values().into_iter().all(is_counter),
        _ => false,
    };
    let mut terms = memory.affine().into_iter().flat_map(|affine| affine.start.terms());
    memory.element.bytes() == 1
        || terms.any(|term| term.coefficient == memory.element.bytes() && is_column(&term.factors))
}

//! Sorts the accesses of a nest into arrays, and finds the cell of each.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::{Atom, Expr, Term as Monomial};
use vplan_ir::{Effects, InstKind, Scalar, Value};

use super::control::Control;
use super::numbers::Numbers;
use super::references::{self, Reference};
use super::rows::{self, Row};
use super::{Source, dimensions, is_fill};
use crate::affine::{Affine, Counter, Quadratic};
use crate::checks::{Extent, Region};
use crate::term::{Array, ArrayId, Cell, Storage, Term, Terms};

/// Pairs of them are checked.
const MAX_REGIONS: usize = 24;

/// What an instruction touches.
pub struct Touched {
    pub cell: Term,
    /// If it fills a row: the counter of a loop that does the same, and its bounds.
    pub fill: Option<(Counter, Vec<Affine>)>,
}

/// What the accesses of one array have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    start: Start,
    /// The part of their offsets that has nothing to do with the loops.
    origin: Expr,
    element: Scalar,
    /// An array of early loads stands alone, so that the checks keep it apart from all that is written.
    is_early: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Start {
    Pointer(Value),
    /// Each row has a pointer in this table.
    Rows(ArrayId),
}

/// Instructions that never run are left out, and so are the loads of pointers to rows.
pub fn find(numbers: &mut Numbers<'_>, control: &Control, terms: &mut Terms) -> Option<FxHashMap<Value, Touched>> {
    let all = references::find(numbers, control).filter(|all| !may_see_errno(numbers.source, all))?;
    let moving = all.iter().flat_map(|it| it.offset.terms()).filter(|term| has_counter(term));
    let bounding = numbers.checks.parameters.iter().flat_map(Expr::terms);
    let sizes = moving.chain(bounding).flat_map(|term| term.factors.iter().cloned()).collect_vec();
    let origin = |it: &Reference| it.offset.partition(|term| term.factors.iter().any(|atom| !sizes.contains(atom))).0;

    let (of_rows, references): (Vec<&Reference>, Vec<&Reference>) =
        all.iter().partition(|load| all.iter().any(|it| it.base == load.value));
    let mut rows: FxHashMap<Value, Row> = FxHashMap::default();
    for table in of_rows.iter().map(|it| (it.base, origin(it))).unique() {
        let loads = of_rows.iter().copied().filter(|it| (it.base, origin(it)) == table).collect_vec();
        rows.extend(rows::add_table(numbers, &loads, &table.1, terms).filter(|_| !numbers.is_inside(table.0))?);
    }

    if may_outdate_tables(numbers, &references) {
        return None;
    }

    let start = |it: &Reference| match numbers.is_inside(it.base) {
        true => rows.get(&it.base).map(|row| Start::Rows(row.table)),
        false => Some(Start::Pointer(it.base)),
    };
    let key = |it: &&Reference| {
        let mut alike = references.iter().filter(|other| start(other) == start(it));
        let element = it.element.or_else(|| alike.find_map(|other| other.element))?;
        let is_early = numbers.source.is_loaded_early(it.value);
        Some(Key { start: start(it)?, origin: origin(it), element, is_early })
    };
    let keys = references.iter().map(key).collect::<Option<Vec<Key>>>()?;

    let all_offsets = references.iter().map(|it| it.offset.clone()).collect_vec();
    let mut touched: FxHashMap<Value, Touched> = FxHashMap::default();
    for key in keys.iter().unique() {
        let members = keys.iter().positions(|it| it == key).map(|position| references[position]).collect_vec();
        let offsets = members.iter().map(|it| &it.offset - &key.origin).collect_vec();
        let size = key.element.bytes() as i64;
        let guesses = match key.start {
            Start::Pointer(_) => [&all_offsets[..], &[]].map(|it| dimensions::strides(&offsets, it, size)).to_vec(),
            Start::Rows(_) => vec![vec![Expr::int(64, size)]],
        };
        let mut candidates =
            guesses.iter().dedup().map(|strides| Candidate { members: &members, key, strides, rows: &rows });
        touched.extend(candidates.find_map(|it| numbers.attempt(|numbers| add_array(numbers, &it, terms)))?);
    }
    find_pairs(numbers)?;
    Some(touched)
}

/// Whether a square root may set `errno`, and an array of narrow integers might hold that.
fn may_see_errno(source: Source<'_>, references: &[Reference]) -> bool {
    let mut insts = source.blocks.iter().flat_map(|&block| source.function.body(block));
    let has_root = insts.any(
        |(_, it)| matches!(&it.kind, InstKind::Opaque(call) if call.effects.contains(Effects::WRITES) && !is_fill(it)),
    );
    has_root && references.iter().any(|it| matches!(it.element, Some(Scalar::Int(..64))))
}

/// Whether a store to a row may hit an early load. The check for that would read as much of a table as the early load says.
fn may_outdate_tables(numbers: &Numbers<'_>, references: &[&Reference]) -> bool {
    let aliasing = numbers.source.aliasing;
    let footprint = |it: &&Reference| aliasing.footprint(it.pointer, &it.access, &[]);
    let loads = references.iter().filter(|it| numbers.source.is_loaded_early(it.value)).map(footprint);
    let stores = references.iter().filter(|it| it.writes && numbers.is_inside(it.base)).map(footprint);
    loads.cartesian_product(stores.collect_vec()).any(|(load, store)| aliasing.may_conflict(&store, &load))
}

fn has_counter(term: &Monomial) -> bool {
    term.factors.iter().any(|atom| matches!(atom, Atom::Iteration(_)))
}

/// Accesses that may be those of one array, if it has these strides. That of a table of rows is not among them.
struct Candidate<'c> {
    members: &'c [&'c Reference],
    key: &'c Key,
    strides: &'c [Expr],
    rows: &'c FxHashMap<Value, Row>,
}

fn add_array(numbers: &mut Numbers<'_>, candidate: &Candidate<'_>, terms: &mut Terms) -> Option<Vec<(Value, Touched)>> {
    let &Candidate { members, key: &Key { start, ref origin, element, .. }, .. } = candidate;
    let size = element.bytes() as i64;
    let strides = candidate.strides.iter().map(|it| numbers.affine(it)).collect::<Option<Vec<Affine>>>()?;
    strides.iter().try_for_each(|stride| numbers.assume(Quadratic::of(stride.clone())))?;
    let region = numbers.checks.regions.len();
    let array = terms.add_array(match start {
        Start::Pointer(_) => Array { element, strides: strides.clone(), storage: Storage::Memory(region) },
        Start::Rows(table) => {
            let strides = [&[Affine::default()], &strides[..]].concat();
            Array { element, strides, storage: Storage::Rows { region, table } }
        }
    });

    let mut extents = vec![Extent::default(); strides.len()];
    let mut touched: Vec<(Value, Touched)> = Vec::new();
    for member in members {
        let subscripts = dimensions::subscripts(&(&member.offset - origin), candidate.strides)?;
        let mut subscripts = subscripts.iter().map(|it| numbers.affine(it)).collect::<Option<Vec<Affine>>>()?;
        let mut domain = member.domain.clone();
        let mut fill: Option<(Counter, Vec<Affine>)> = None;
        if member.element.is_none() {
            let counter = counter_of_fill(numbers, member.value)?;
            let bounds = row_bounds(numbers, member, counter, size)?;
            let last = subscripts.last_mut()?;
            *last = &*last + &Affine::of(counter);
            domain.extend_from_slice(&bounds);
            fill = Some((counter, bounds));
        }
        let form = Quadratic(strides.iter().cloned().zip(subscripts.iter().cloned()).map(Into::into).collect());
        let [low, high] = numbers.range(&form, &domain)?;
        for (extent, ([_, low], [_, high])) in extents.iter_mut().zip(low.0.into_iter().zip(high.0)) {
            extent.take_in([low, high], &numbers.checks.given);
        }
        let in_table = candidate.rows.get(&member.base).map(|it| it.position.clone());
        let subscripts = in_table.into_iter().chain(subscripts).collect();
        touched.push((member.value, Touched { cell: terms.read(Cell { array, subscripts }), fill }));
    }

    let aliasing = numbers.source.aliasing;
    let region = Region {
        array,
        base: terms[array].table().is_none().then_some(members[0].base),
        origin: origin.clone(),
        align: members.iter().map(|it| it.access.align).fold(size as u64, u64::min),
        extents,
        is_written: members.iter().any(|it| it.writes),
        footprints: members.iter().map(|it| aliasing.footprint(it.pointer, &it.access, &[])).dedup().collect(),
    };
    if region.rows_must_overlap(terms, &numbers.checks.given) {
        return None;
    }
    numbers.checks.regions.push(region);
    Some(touched)
}

/// Fills have the counters after those of the loops.
fn counter_of_fill(numbers: &Numbers<'_>, fill: Value) -> Option<Counter> {
    let Source { function, blocks, .. } = numbers.source;
    let mut fills = blocks.iter().flat_map(|&block| function.body(block)).filter(|(_, inst)| is_fill(inst));
    Some(Counter::of_source(numbers.ids.len() + fills.position(|(value, _)| value == fill)?))
}

/// The bounds of a loop that stores each element of a fill.
fn row_bounds(numbers: &mut Numbers<'_>, fill: &Reference, counter: Counter, size: i64) -> Option<Vec<Affine>> {
    let bytes = numbers.exact(numbers.source.function.inst(fill.value)?.operands[2], false, &fill.domain)?;
    numbers.settle(&fill.domain)?;
    let bytes = numbers.affine(&bytes).filter(|it| it.common_divisor() % size == 0 && it.constant % size == 0)?;
    let own = Affine::of(counter);
    Some(vec![own.clone(), bytes.plus_multiple(&own.plus(1), -size).tightened()])
}

/// Neither types nor `restrict` are believed, since real code updates in place in spite of them, and a check costs little here.
fn find_pairs(numbers: &mut Numbers<'_>) -> Option<()> {
    let aliasing = numbers.source.aliasing;
    let regions = &numbers.checks.regions;
    let may_overlap = |&(first, second): &(usize, usize)| {
        let [first, second] = [&regions[first], &regions[second]];
        let mut pairs = first.footprints.iter().cartesian_product(&second.footprints);
        (first.is_written || second.is_written) && pairs.any(|(mine, theirs)| aliasing.may_share_object(mine, theirs))
    };
    numbers.checks.apart = (0..regions.len()).tuple_combinations().filter(may_overlap).map(Into::into).collect();
    (regions.len() <= MAX_REGIONS).then_some(())
}

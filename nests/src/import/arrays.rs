//! Sorts the accesses of a nest into arrays, and finds the cell of each.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::{Atom, Expr, Term as Monomial};
use vplan_ir::{Access, Inst, InstKind, Scalar, Value, ValueDef};

use super::control::Control;
use super::numbers::Numbers;
use super::{Source, dimensions, is_fill};
use crate::affine::{Affine, Counter, Quadratic};
use crate::checks::{Extent, Region};
use crate::constraints::{implies, is_empty};
use crate::term::{Array, ArrayId, Cell, Storage, Term, Terms};

/// Pairs of them are checked.
const MAX_REGIONS: usize = 24;

/// What an instruction touches.
pub struct Touched {
    pub cell: Term,
    /// If it fills a row: the counter of a loop that does the same, and its bounds.
    pub row: Option<(Counter, Vec<Affine>)>,
}

/// An access, before it has an array.
struct Reference {
    value: Value,
    pointer: Value,
    base: Value,
    offset: Expr,
    /// `None` for a fill, which goes by the other accesses.
    element: Option<Scalar>,
    access: Access,
    writes: bool,
    domain: Vec<Affine>,
}

/// Instructions that never run are left out.
pub fn find(numbers: &mut Numbers<'_>, control: &Control, terms: &mut Terms) -> Option<FxHashMap<Value, Touched>> {
    let Source { function, blocks, .. } = numbers.source;
    let mut references: Vec<Reference> = Vec::new();
    for &block in blocks {
        let domain = control.blocks[&block].domain();
        let accesses = function
            .body(block)
            .filter(|(_, it)| is_fill(it) || matches!(it.kind, InstKind::Load(_) | InstKind::Store(_)));
        for (value, inst) in accesses {
            references.push(Reference::new(numbers, value, inst, &domain)?);
        }
        numbers.settle(&domain)?;
    }
    references.retain(|it| !is_empty(numbers.known(&it.domain)));

    // A part of an offset that has nothing to do with the loops says where an array starts.
    let moving = references.iter().flat_map(|it| it.offset.terms()).filter(|term| has_counter(term));
    let bounding = numbers.checks.parameters.iter().flat_map(Expr::terms);
    let sizes = moving.chain(bounding).flat_map(|term| term.factors.iter().cloned()).collect_vec();
    let origin = |it: &Reference| it.offset.partition(|term| term.factors.iter().any(|atom| !sizes.contains(atom))).0;
    let element = |it: &Reference| {
        it.element.or_else(|| references.iter().filter(|other| other.base == it.base).find_map(|other| other.element))
    };
    let keys = references.iter().map(|it| Some((it.base, origin(it), element(it)?))).collect::<Option<Vec<_>>>()?;

    let all_offsets = references.iter().map(|it| it.offset.clone()).collect_vec();
    let mut touched: FxHashMap<Value, Touched> = FxHashMap::default();
    for key in keys.iter().unique() {
        let members = keys.iter().positions(|it| it == key).map(|position| &references[position]).collect_vec();
        let (_, origin, element) = key;
        let offsets = members.iter().map(|it| &it.offset - origin).collect_vec();
        let guesses =
            [&all_offsets[..], &[]].map(|others| dimensions::strides(&offsets, others, element.bytes() as i64));
        let candidate =
            |strides: &Vec<Expr>| Candidate { members: &members, origin, element: *element, strides: strides.clone() };
        let mut candidates = guesses.iter().dedup().map(candidate);
        touched.extend(candidates.find_map(|it| numbers.attempt(|numbers| add_array(numbers, &it, terms)))?);
    }
    find_pairs(numbers)?;
    Some(touched)
}

fn has_counter(term: &Monomial) -> bool {
    term.factors.iter().any(|atom| matches!(atom, Atom::Iteration(_)))
}

impl Reference {
    fn new(numbers: &mut Numbers<'_>, value: Value, inst: &Inst, domain: &[Affine]) -> Option<Self> {
        let function = numbers.source.function;
        let pointer = inst.operands[0];
        let outer = |&pointer: &Value| match function.def(pointer) {
            ValueDef::GlobalOffset { base, .. } => Some(*base),
            ValueDef::Inst(Inst { kind: InstKind::Gep(_), operands, .. }) => Some(operands[0]),
            _ => None,
        };
        // A pointer that is too far from its object for scalar evolution to follow is an object of its own.
        let address = numbers.scev.of(pointer);
        let mut bases = std::iter::successors(numbers.scev.base_of(pointer), outer);
        let base = bases.find(|base| address.values().contains(base))?;
        let offset = numbers.widened(&(&address - &Expr::atom(64, Atom::Value(base))), domain)?;
        let (element, access) = match inst.kind {
            InstKind::Load(access) | InstKind::Store(access) => {
                (Some(function.ty(*inst.operands.get(1).unwrap_or(&value)).element()), access)
            }
            _ => (None, Access::aligned(1)),
        };
        let writes = !matches!(inst.kind, InstKind::Load(_));
        Some(Self { value, pointer, base, offset, element, access, writes, domain: domain.to_vec() })
    }
}

/// Accesses that may be those of one array, if it has these strides.
struct Candidate<'c> {
    members: &'c [&'c Reference],
    origin: &'c Expr,
    element: Scalar,
    strides: Vec<Expr>,
}

fn add_array(numbers: &mut Numbers<'_>, candidate: &Candidate<'_>, terms: &mut Terms) -> Option<Vec<(Value, Touched)>> {
    let &Candidate { members, origin, element, strides: ref stride_polynomials } = candidate;
    let size = element.bytes() as i64;
    let strides = stride_polynomials.iter().map(|it| numbers.affine(it)).collect::<Option<Vec<Affine>>>()?;
    strides.iter().try_for_each(|stride| numbers.assume(Quadratic::of(stride.clone())))?;
    let storage = Storage::Memory(numbers.checks.regions.len());
    let array: ArrayId = terms.add_array(Array { element, strides: strides.clone(), storage });

    let mut extents = vec![Extent::default(); strides.len()];
    let mut touched: Vec<(Value, Touched)> = Vec::new();
    for member in members {
        let subscripts = dimensions::subscripts(&(&member.offset - origin), stride_polynomials)?;
        let mut subscripts = subscripts.iter().map(|it| numbers.affine(it)).collect::<Option<Vec<Affine>>>()?;
        let mut domain = member.domain.clone();
        let mut row: Option<(Counter, Vec<Affine>)> = None;
        if member.element.is_none() {
            let counter = counter_of_fill(numbers, member.value)?;
            let bounds = row_bounds(numbers, member, counter, size)?;
            let last = subscripts.last_mut()?;
            *last = &*last + &Affine::of(counter);
            domain.extend_from_slice(&bounds);
            row = Some((counter, bounds));
        }
        let form = Quadratic(strides.iter().cloned().zip(subscripts.iter().cloned()).map(Into::into).collect());
        let [low, high] = numbers.range(&form, &domain)?;
        for (extent, ([_, low], [_, high])) in extents.iter_mut().zip(low.0.into_iter().zip(high.0)) {
            widen(&mut extent.lower, low, -1, &numbers.checks.given);
            widen(&mut extent.upper, high, 1, &numbers.checks.given);
        }
        touched.push((member.value, Touched { cell: terms.read(Cell { array, subscripts }), row }));
    }

    let is_written = members.iter().any(|it| it.writes);
    if is_written && rows_must_overlap(&strides, &extents, size, &numbers.checks.given) {
        return None;
    }
    let aliasing = numbers.source.aliasing;
    numbers.checks.regions.push(Region {
        array,
        base: members[0].base,
        origin: origin.clone(),
        align: members.iter().filter(|it| it.element.is_some()).map(|it| it.access.align).fold(size as u64, u64::min),
        extents,
        is_written,
        footprints: members.iter().map(|it| aliasing.footprint(it.pointer, &it.access, &[])).dedup().collect(),
    });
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

/// Adds a bound to those on one side of an extent, and keeps only those that may be the furthest out.
fn widen(bounds: &mut Vec<Affine>, new: Affine, outward: i64, given: &[Affine]) {
    let covers = |wide: &Affine, narrow: &Affine| {
        let lead = (wide - narrow).times(outward);
        lead.as_constant().map_or_else(|| implies(given, &lead), |lead| lead >= 0)
    };
    if !bounds.iter().any(|old| covers(old, &new)) {
        bounds.retain(|old| !covers(&new, old));
        bounds.push(new);
    }
}

/// Whether the check that the rows of an array are apart could never pass.
fn rows_must_overlap(strides: &[Affine], extents: &[Extent], size: i64, given: &[Affine]) -> bool {
    let ([.., row, _], [.., columns]) = (strides, extents) else { return false };
    let mut lengths = columns.upper.iter().cartesian_product(&columns.lower).map(|(high, low)| (high - low).plus(1));
    lengths.any(|length| implies(given, &row.plus_multiple(&length, -size).negated()))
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

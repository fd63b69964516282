//! Tables of pointers to rows, as in `a[i][j]` for a `double **a` or a vector of vectors. The position in the table is the first
//! subscript.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::Expr;
use vplan_ir::{Scalar, Value};

use super::numbers::Numbers;
use super::references::Reference;
use crate::affine::{Affine, Quadratic, Variable};
use crate::checks::{Extent, Region};
use crate::constraints::{eliminate_exactly, without_redundant};
use crate::term::{Array, ArrayId, Storage, Terms};

/// Where the pointer to a row is loaded from.
#[derive(Clone)]
pub struct Row {
    pub table: ArrayId,
    pub position: Affine,
}

/// Makes a table of these loads, which have one base and one origin. Gives the row of each.
pub fn add_table(
    numbers: &mut Numbers<'_>,
    loads: &[&Reference],
    origin: &Expr,
    terms: &mut Terms,
) -> Option<FxHashMap<Value, Row>> {
    let offsets = loads.iter().map(|it| numbers.affine(&(&it.offset - origin))).collect::<Option<Vec<Affine>>>()?;
    let stride = offsets.iter().map(Affine::common_divisor).filter(|&it| it > 0).min()?;
    let field = offsets.iter().map(|it| it.constant.rem_euclid(stride)).all_equal_value().ok()?;
    let storage = Storage::Memory(numbers.checks.regions.len());
    let table = terms.add_array(Array { element: Scalar::Ptr, strides: vec![Affine::number(stride)], storage });

    let mut extent = Extent::default();
    let mut rows: FxHashMap<Value, Row> = FxHashMap::default();
    for (load, offset) in loads.iter().zip(offsets) {
        let position = offset.plus(-field).divided_by(stride)?;
        // The checks load each pointer between the ends, so the nest has to be sure to load those two.
        let ends = exact_ends(numbers, &position, &load.domain).filter(|_| !load.is_conditional)?;
        ends.iter().try_for_each(|end| numbers.checks.make_room_for(&Quadratic::of(end.times(stride))))?;
        extent.take_in(ends, &numbers.checks.given);
        rows.insert(load.value, Row { table, position });
    }
    let aliasing = numbers.source.aliasing;
    numbers.checks.regions.push(Region {
        array: table,
        base: Some(loads[0].base),
        origin: origin.plus(field),
        align: loads.iter().map(|it| it.access.align).fold(Scalar::Ptr.bytes(), u64::min),
        extents: vec![extent],
        is_written: false,
        footprints: loads.iter().map(|it| aliasing.footprint(it.pointer, &it.access, &[])).dedup().collect(),
    });
    Some(rows)
}

/// The least and the greatest value that a form does take within `domain`. It is assumed to take some.
fn exact_ends(numbers: &mut Numbers<'_>, form: &Affine, domain: &[Affine]) -> Option<[Affine; 2]> {
    let gap = form - &Affine::of(Variable::Unknown);
    let system = [domain, &[-&gap, gap]].concat();
    let mut counters = system.iter().flat_map(Affine::counters).sorted().rev().dedup().collect_vec().into_iter();
    let system = counters.try_fold(system, |system, counter| eliminate_exactly(system, counter.into()))?;
    for needed in eliminate_exactly(system.clone(), Variable::Unknown)? {
        numbers.assume(Quadratic::of(needed))?;
    }
    let bounds = without_redundant(system, &numbers.checks.given);
    let end = |sign: i64| {
        let bound = bounds.iter().filter(|it| it.coefficient(Variable::Unknown) == sign).exactly_one().ok()?;
        Some(bound.without(Variable::Unknown).times(-sign))
    };
    Some([end(1)?, end(-1)?])
}

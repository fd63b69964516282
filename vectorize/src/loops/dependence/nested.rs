//! When two accesses of a nest touch the same byte in different lanes. Within one lane, the order stays anyway.
//!
//! An address is `start + stride * outer + row * inner`. The lanes go through the inner iterations together, so a meeting
//! is in order only if the later lane comes to the place in a later inner iteration, or later in the same one.

use itertools::Itertools;
use vplan_ir::analysis::{Expr, LoopId};
use vplan_ir::{Intrinsic, sign_extend};

use super::extent::Extent;
use super::pair::{Access, Dependence};
use super::subscripts::{MAX_STRIDE, at_known_distance, at_least, is_within_object, magnitude};
use crate::loops::scalar::ScalarLoop;
use crate::remark::Reason;

/// No round of a nest has more lanes, so a check need not look further.
const MAX_LANES: u64 = 128;

/// Two accesses to one array that move by one step from each lane to the next.
struct Parallel<'a> {
    pair: [&'a Access; 2],
    rows: [Vec<(LoopId, Expr)>; 2],
    step: &'a Expr,
    /// From the first to the second, before any inner iteration.
    distance: Expr,
}

impl<'a> Parallel<'a> {
    fn of(scalar: &ScalarLoop<'_>, first: &'a Access, second: &'a Access) -> Option<Self> {
        let (mine, theirs) = first.memory.affine().zip(second.memory.affine())?;
        let (my_rows, my_start) = scalar.split_inner(&mine.start);
        let (their_rows, their_start) = scalar.split_inner(&theirs.start);
        let distance = &their_start - &my_start;
        if mine.step != theirs.step || !is_within_object(scalar, &distance) {
            return None;
        }
        Some(Self { pair: [first, second], rows: [my_rows, their_rows], step: &mine.step, distance })
    }

    fn stride(&self) -> Option<i64> {
        self.step.as_signed().filter(|stride| stride.unsigned_abs() < MAX_STRIDE)
    }
}

pub fn dependence(scalar: &ScalarLoop<'_>, first: &Access, second: &Access, most: u64) -> Option<Dependence> {
    let parallel = Parallel::of(scalar, first, second)?;
    // All lanes start at one place, so no check could pass.
    if parallel.stride() == Some(0) && parallel.distance.as_constant() == Some(0) {
        return Some(Dependence::Unknown(Reason::Dependence));
    }
    let in_columns = in_columns(scalar, &parallel, most);
    let may_pass = |dependence: &Dependence| match dependence {
        Dependence::Checked { conditions, .. } => conditions.iter().all(|it| scalar.scev.decide(it) != Some(false)),
        _ => true,
    };
    // Where both tests need a check, the shorter step says which way the array lies.
    let is_wide = parallel.stride().is_none_or(|stride| {
        parallel.rows[0]
            .iter()
            .any(|(_, row)| row.as_signed().is_some_and(|it| it.unsigned_abs() < stride.unsigned_abs()))
    });
    in_columns
        .filter(|it| !is_wide && may_pass(it))
        .or_else(|| in_rows(scalar, first, second, parallel.step).filter(may_pass))
}

/// Each lane has a column, and up to [`MAX_LANES`] of them together are no wider than a row.
///
/// All rows of both accesses are a multiple of one step apart. If the columns of a round fit within that step, then two
/// lanes meet only in the same row, where the constant rest of their distance decides, as in a loop that is no nest.
fn in_columns(scalar: &ScalarLoop<'_>, parallel: &Parallel<'_>, most: u64) -> Option<Dependence> {
    let Parallel { pair, distance, .. } = parallel;
    let stride = parallel.stride()?;
    let rows = parallel.rows.each_ref().map(Vec::as_slice);
    let row = rows.into_iter().flatten().map(|(_, step)| step.clone().min(-step)).dedup().at_most_one().ok()?;
    let sizes = pair.map(|access| access.memory.element.bytes() as i64);
    let rest = match &row {
        Some(row) => divide(distance, row)?.1,
        None => distance.as_signed().filter(|rest| rest.unsigned_abs() < MAX_STRIDE)?,
    };
    let Dependence::Known { ahead, behind, .. } = at_known_distance(rest, stride, sizes, most) else { return None };
    // How many inner iterations later the first access comes to a row than the second.
    let later = match rows {
        [[(mine, step)], [(theirs, same)]] if mine == theirs && step == same && is_outermost(scalar, *mine) => {
            divide(distance, step).map(|(rows, _)| rows)
        }
        _ => None,
    };
    let share_loop = pair[0].memory.inner_loop.is_some() && pair[1].memory.inner_loop.is_some();
    // A deeper loop around both would take them to one row again and again.
    let take_turns =
        pair.iter().all(|access| access.memory.inner_loop.is_some_and(|inner| !is_outermost(scalar, inner)));
    let (ahead_is_fine, behind_is_fine) =
        later.map_or((false, !share_loop), |later| (later > 0, later < 0 || (later == 0 && !take_turns)));
    let limits = [(ahead, ahead_is_fine), (behind, behind_is_fine)].into_iter().filter(|&(_, is_fine)| !is_fine);
    let max_lanes = limits.map(|(lanes, _)| lanes).fold(MAX_LANES, u64::min);
    let last_lane = Expr::op(Intrinsic::UMin, scalar.last.clone(), Expr::int(64, MAX_LANES as i64 - 1));
    let width = last_lane.times(stride.abs()).plus(rest.abs() + sizes[0].max(sizes[1]));
    let conditions = row.iter().map(|row| at_least(&magnitude(row), &width)).collect();
    Some(if max_lanes < 2 {
        Dependence::Unknown(Reason::Dependence)
    } else {
        Dependence::Checked { conditions, max_lanes, is_apart: false }
    })
}

fn is_outermost(scalar: &ScalarLoop<'_>, inner: LoopId) -> bool {
    scalar.analyses.loops[inner].parent == Some(scalar.id)
}

/// `distance` as so many rows, and a constant rest that is as short as can be.
fn divide(distance: &Expr, row: &Expr) -> Option<(i64, i64)> {
    let rows = match (row.terms().first(), distance.as_signed()) {
        (None, Some(bytes)) => (bytes as f64 / row.offset() as f64).round() as i64,
        (None, None) => return None,
        (Some(term), _) => {
            let same = distance.terms().iter().find(|other| other.factors == term.factors);
            same.map_or(Some(0), |same| {
                sign_extend(same.coefficient, 64).checked_div(sign_extend(term.coefficient, 64))
            })?
        }
    };
    let rest = (distance - &row.times(rows)).as_signed()?;
    (rest.unsigned_abs() < MAX_STRIDE).then_some((rows, rest))
}

/// Each lane has a row: all that both touch in one outer iteration is no longer than the stride.
///
/// Both extents move by that stride from lane to lane, and so does the interval that spans them. Intervals that are at
/// least their own length apart share no byte, in either direction.
fn in_rows(scalar: &ScalarLoop<'_>, first: &Access, second: &Access, stride: &Expr) -> Option<Dependence> {
    if stride.as_constant() == Some(0) {
        return None;
    }
    let [mine, theirs] = [Extent::of(scalar, &first.memory)?, Extent::of(scalar, &second.memory)?];
    let zero = Expr::int(64, 0);
    let (my_start, my_length) = mine.span(&zero);
    let (their_start, their_length) = theirs.span(&zero);
    let distance = &their_start - &my_start;
    let end = Expr::op(Intrinsic::SMax, my_length, &distance + &their_length);
    let length = &end - &Expr::op(Intrinsic::SMin, distance, zero.clone());
    let conditions =
        [mine.is_measurable(&zero), theirs.is_measurable(&zero), vec![at_least(&magnitude(stride), &length)]];
    Some(Dependence::ordered_if(conditions.concat()))
}

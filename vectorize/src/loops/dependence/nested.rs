//! When two accesses of a nest touch the same byte in different lanes. Within one lane, the order stays anyway.
//!
//! An address is `start + stride * outer + row * inner`. The lanes go through the inner iterations together, so a meeting
//! is in order only if the later lane comes to the place in a later inner iteration, or later in the same one.

use itertools::Itertools;
use vplan_ir::analysis::{Condition, Expr, LoopId};
use vplan_ir::{IntPredicate, Intrinsic, sign_extend};

use super::Access;
use super::pair::{MAX_STRIDE, Meeting, at_known_distance, at_least, is_within_object, magnitude};
use crate::Reason;
use crate::loops::checks::Extent;
use crate::loops::nest;
use crate::loops::source::Source;

/// No round of a nest has more lanes, so a check need not look further.
const MAX_LANES: u64 = 128;
/// Within this, the width of all columns together does not overflow.
const MAX_COLUMNS: u64 = 1 << 28;

/// Two accesses to one array that move by one step from each lane to the next.
struct Parallel<'a> {
    pair: [&'a Access; 2],
    rows: [Vec<(LoopId, Expr)>; 2],
    step: &'a Expr,
    /// From the first to the second, before any inner iteration.
    distance: Expr,
}

impl<'a> Parallel<'a> {
    fn of(source: &Source<'_>, first: &'a Access, second: &'a Access) -> Option<Self> {
        let (mine, theirs) = (first.memory.affine()?, second.memory.affine()?);
        let ((my_rows, my_start), (their_rows, their_start)) =
            (nest::split(source, &mine.start), nest::split(source, &theirs.start));
        let (rows, distance) = ([my_rows, their_rows], &their_start - &my_start);
        (mine.step == theirs.step && is_within_object(source, &distance)).then_some(())?;
        Some(Self { pair: [first, second], rows, step: &mine.step, distance })
    }

    fn stride(&self) -> Option<i64> {
        self.step.as_signed().filter(|stride| stride.unsigned_abs() < MAX_STRIDE)
    }
}

/// What must hold for the two to meet only in order, however many lanes there are.
pub(super) fn at_any_width(source: &Source<'_>, first: &Access, second: &Access, most: u64) -> Option<Vec<Condition>> {
    let meeting = in_columns(source, &Parallel::of(source, first, second)?, most, MAX_COLUMNS)?;
    let Meeting::Checked { mut conditions, max_lanes: MAX_COLUMNS, .. } = meeting else { return None };
    conditions.push(Condition::new(source.last.clone(), IntPredicate::Ult, Expr::int(64, MAX_COLUMNS as i64)));
    Some(conditions)
}

/// What must hold for two accesses that are apart only by types or `restrict`, which an update in place does not honor.
/// With the loops interchanged, only those within the inner loop keep their order in a column.
pub(super) fn promise_holds(source: &Source<'_>, first: &Access, second: &Access) -> Option<Vec<Condition>> {
    if first.inner.is_some() && second.inner.is_some() {
        return Some(Vec::new());
    }
    let (mine, theirs, last) = (Extent::of(source, &first.memory)?, Extent::of(source, &second.memory)?, &source.last);
    Some([mine.is_measurable(last), theirs.is_measurable(last), vec![mine.apart_from(&theirs, last)]].concat())
}

pub(super) fn meeting(source: &mut Source<'_>, first: &Access, second: &Access, most: u64) -> Option<Meeting> {
    let parallel = Parallel::of(source, first, second)?;
    let in_columns = in_columns(source, &parallel, most, MAX_LANES);
    let may_pass = |source: &mut Source<'_>, meeting: &Meeting| match meeting {
        Meeting::Checked { conditions, .. } => conditions.iter().all(|it| source.scev.decide(it) != Some(false)),
        _ => true,
    };
    // Where both tests need a check, the shorter step says which way the array lies.
    let is_wide = parallel.stride().is_none_or(|stride| {
        parallel.rows[0]
            .iter()
            .any(|(_, row)| row.as_signed().is_some_and(|it| it.unsigned_abs() < stride.unsigned_abs()))
    });
    in_columns
        .filter(|it| !is_wide && may_pass(source, it))
        .or_else(|| in_rows(source, first, second, parallel.step).filter(|it| may_pass(source, it)))
}

/// Each lane has a column, and up to `lanes` of them together are no wider than a row.
///
/// All rows of both accesses are a multiple of one step apart. If the columns of a round fit within that step, then two
/// lanes meet only in the same row, where the constant rest of their distance decides, as in a loop that is no nest.
fn in_columns(source: &Source<'_>, parallel: &Parallel<'_>, most: u64, lanes: u64) -> Option<Meeting> {
    let (Parallel { pair, distance, .. }, stride) = (parallel, parallel.stride()?);
    let rows = parallel.rows.each_ref().map(Vec::as_slice);
    let row = rows.into_iter().flatten().map(|(_, step)| step.clone().min(-step)).dedup().at_most_one().ok()?;
    let sizes = pair.map(|access| access.memory.element.bytes() as i64);
    let rest = match &row {
        Some(row) => divide(distance, row)?.1,
        None => distance.as_signed().filter(|rest| rest.unsigned_abs() < MAX_STRIDE)?,
    };
    let Meeting::Known { ahead, behind, .. } = at_known_distance(rest, stride, sizes, most) else { return None };
    // How many inner iterations later the first access comes to a row than the second.
    let later = match rows {
        [[(mine, step)], [(theirs, same)]] if mine == theirs && step == same && is_outermost(source, *mine) => {
            divide(distance, step).map(|(rows, _)| rows)
        }
        _ => None,
    };
    let share_loop = pair[0].inner.is_some() && pair[1].inner.is_some();
    // A deeper loop around both would take them to one row again and again.
    let take_turns = pair.iter().all(|access| access.inner.is_some_and(|inner| !is_outermost(source, inner)));
    let (ahead_is_fine, behind_is_fine) =
        later.map_or((false, !share_loop), |later| (later > 0, later < 0 || (later == 0 && !take_turns)));
    let limits = [(ahead, ahead_is_fine), (behind, behind_is_fine)].into_iter().filter(|&(_, is_fine)| !is_fine);
    let max_lanes = limits.map(|(lanes, _)| lanes).fold(lanes, u64::min);
    let last_lane = Expr::op(Intrinsic::UMin, source.last.clone(), Expr::int(64, lanes as i64 - 1));
    let width = last_lane.times(stride.abs()).plus(rest.abs() + sizes[0].max(sizes[1]));
    let conditions = row.iter().map(|row| at_least(&magnitude(row), &width)).collect();
    Some(if max_lanes < 2 {
        Meeting::Unknown(Reason::Dependence)
    } else {
        Meeting::Checked { conditions, max_lanes, is_apart: false }
    })
}

fn is_outermost(source: &Source<'_>, inner: LoopId) -> bool {
    source.analyses.loops[inner].parent == Some(source.id)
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
fn in_rows(source: &Source<'_>, first: &Access, second: &Access, stride: &Expr) -> Option<Meeting> {
    let [mine, theirs] = [Extent::of(source, &first.memory)?, Extent::of(source, &second.memory)?];
    let zero = Expr::int(64, 0);
    let ((my_start, my_length), (their_start, their_length)) = (mine.span(&zero), theirs.span(&zero));
    let distance = &their_start - &my_start;
    let end = Expr::op(Intrinsic::SMax, my_length, &distance + &their_length);
    let length = &end - &Expr::op(Intrinsic::SMin, distance, zero.clone());
    let conditions =
        [mine.is_measurable(&zero), theirs.is_measurable(&zero), vec![at_least(&magnitude(stride), &length)]];
    Some(Meeting::ordered_if(conditions.concat()))
}

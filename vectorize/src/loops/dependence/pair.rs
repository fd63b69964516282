//! When two accesses touch the same byte, by exact tests on their addresses.

use vplan_ir::analysis::{Affine, Atom, Condition, Expr};
use vplan_ir::{BinaryOp, IntPredicate, Intrinsic, Scalar};
use vplan_recipes::{Address, Memory};

use super::{Access, nested};
use crate::Reason;
use crate::loops::checks::Extent;
use crate::loops::source::Source;

/// A check that is sure to fail for this many iterations is not worth making.
const TELLING_ITERATIONS: u64 = 64;
/// Accesses this near each other are taken to be fields of one record.
const NEAR: u64 = 1 << 12;
/// Longer strides are not compared by their distance.
pub(super) const MAX_STRIDE: u64 = 1 << 32;

pub(super) enum Meeting {
    Never,
    /// Never, if `restrict` is to be believed.
    Promised,
    /// They are a load and a store of different types. The load never sees that store, which may still overwrite what
    /// the load has read. So the load goes first.
    Overwritten,
    /// In one iteration, if `at_once`; and with the first access at least so many iterations ahead of the second, or
    /// behind it. `u64::MAX` is never.
    Known {
        at_once: bool,
        ahead: u64,
        behind: u64,
    },
    /// They have one stride. A check keeps the first from being ahead within a round or, if it is symmetric, behind too.
    Window {
        distance: Expr,
        stride: i64,
        is_symmetric: bool,
    },
    /// If the conditions hold, and within so many lanes: not at all, or else only in the order of the body.
    Checked {
        conditions: Vec<Condition>,
        max_lanes: u64,
        is_apart: bool,
    },
    /// Only where they cross. A span of at most this many iterations ends before that.
    Crossing(Expr),
    /// Never, if a check finds their ranges apart.
    Ranges,
    /// The load has been replaced by what the store wrote.
    Forwarded,
    /// At any time.
    Unknown(Reason),
}

impl Meeting {
    pub fn ordered_if(conditions: Vec<Condition>) -> Self {
        Self::Checked { conditions, max_lanes: u64::MAX, is_apart: false }
    }

    /// Whether they share no byte in this many iterations around each other.
    pub fn is_apart_within(&self, iterations: u64) -> bool {
        match *self {
            Self::Never | Self::Promised | Self::Crossing(_) | Self::Ranges => true,
            Self::Known { at_once, ahead, behind } => !at_once && ahead.min(behind) >= iterations,
            Self::Window { is_symmetric: is_apart, .. } | Self::Checked { is_apart, .. } => is_apart,
            Self::Overwritten | Self::Forwarded | Self::Unknown(_) => false,
        }
    }

    /// Whether their addresses alone show that they share no byte, with no check.
    fn is_impossible(&self) -> bool {
        matches!(self, Self::Never | Self::Known { .. }) && self.never_meets()
    }

    /// Whether they share no byte in the whole loop.
    pub fn never_meets(&self) -> bool {
        !matches!(self, Self::Window { .. } | Self::Crossing(_)) && self.is_apart_within(u64::MAX)
    }
}

/// Whether no pointer is left in the distance between two addresses.
pub(super) fn is_within_object(source: &Source<'_>, distance: &Expr) -> bool {
    let is_pointer =
        |atom: &Atom| matches!(atom, Atom::Value(it) if source.analyses.function.ty(*it).element() == Scalar::Ptr);
    !distance.terms().iter().flat_map(|term| &term.factors).any(is_pointer)
}

/// `most` bounds the loop's iterations.
pub(super) fn meeting(source: &mut Source<'_>, first: &Access, second: &Access, most: u64) -> Meeting {
    let (pair, aliasing) = ([&*first.memory, &*second.memory], source.analyses.aliasing);
    if !aliasing.may_conflict(&pair[0].footprint, &pair[1].footprint) {
        return despite_promises(source, first, second, most);
    }
    let is_independent = pair[0].is_independent && pair[1].is_independent;
    let exact = match source.inner.is_empty() {
        true => of_streams(source, pair, most, is_independent),
        false => nested::meeting(source, first, second, most).filter(|_| !is_independent),
    };
    match exact {
        Some(Meeting::Checked { conditions, .. })
            if conditions.iter().any(|it| source.scev.decide(it) == Some(false)) =>
        {
            Meeting::Unknown(Reason::Dependence)
        }
        Some(meeting) => meeting,
        None if is_independent => Meeting::ordered_if(Vec::new()),
        None => by_ranges(source, pair, most),
    }
}

/// For two accesses that the source says are apart.
fn despite_promises(source: &mut Source<'_>, first: &Access, second: &Access, most: u64) -> Meeting {
    let pair = [&*first.memory, &*second.memory];
    let aliasing = source.analyses.aliasing;
    if first.writes == second.writes || !aliasing.may_share_object(&pair[0].footprint, &pair[1].footprint) {
        return Meeting::Never;
    }
    // Fields of one array of records need no promise.
    if source.inner.is_empty() && of_streams(source, pair, most, false).is_some_and(|exact| exact.is_impossible()) {
        return Meeting::Never;
    }
    let is_independent = pair[0].is_independent && pair[1].is_independent;
    if is_independent || !aliasing.may_overwrite(&pair[0].footprint, &pair[1].footprint) {
        return Meeting::Promised;
    }
    // In a nest nothing changes places, and the lanes take turns in an inner loop. So the load has to be first already.
    let loads_first = second.writes && (first.inner.is_none() || second.inner.is_none());
    if source.inner.is_empty() || loads_first { Meeting::Overwritten } else { by_ranges(source, pair, most) }
}

fn of_streams(source: &mut Source<'_>, pair: [&Memory; 2], most: u64, is_independent: bool) -> Option<Meeting> {
    let constant = |stream: &Affine| stream.step.as_signed().filter(|stride| stride.unsigned_abs() < MAX_STRIDE);
    let (first, sizes) = (pair[0].affine()?, pair.map(|memory| memory.element.bytes() as i64));
    if let Address::Cursor(second) = &pair[1].address {
        let distance = &second.start - &first.start;
        let condition = keeps_behind(&distance, [constant(first)?, constant(second)?], sizes)?;
        return is_within_object(source, &distance).then(|| Meeting::ordered_if(vec![condition]));
    }
    let second = pair[1].affine()?;
    let (distance, is_parallel) = (&second.start - &first.start, first.step == second.step);
    match (distance.as_signed(), constant(first).zip(constant(second))) {
        (Some(distance), Some((stride, _))) if is_parallel => Some(at_known_distance(distance, stride, sizes, most)),
        _ if is_independent => None,
        (Some(distance), None) if is_parallel && distance.unsigned_abs() < NEAR => {
            Some(at_unknown_stride(distance, &first.step, sizes))
        }
        (_, Some(strides)) if interlock(&distance, strides.into(), sizes) => Some(Meeting::Never),
        (None, Some((stride, _))) if is_parallel && stride != 0 => {
            // Strided accesses will want to change places, to form groups.
            Some(Meeting::Window { distance, stride, is_symmetric: sizes.iter().any(|&size| stride.abs() != size) })
        }
        (_, Some(strides)) if !is_parallel && is_within_object(source, &distance) => {
            match keeps_behind(&distance, strides.into(), sizes) {
                Some(condition) => {
                    (source.scev.decide(&condition) == Some(true)).then(|| Meeting::ordered_if(Vec::new()))
                }
                None => crossing(source, pair, &distance, most),
            }
        }
        _ => None,
    }
}

pub(super) fn at_known_distance(distance: i64, stride: i64, sizes: [i64; 2], most: u64) -> Meeting {
    let [first, second] = sizes.map(i128::from);
    let touches = |distance: i128| -second < distance && distance < first;
    // The fewest iterations, at least 1, that `first` has to be ahead, or behind, for the two to meet.
    let lead = |stride: i128| {
        let gap = if stride < 0 { -i128::from(distance) - second } else { i128::from(distance) - first };
        let lead = if stride == 0 { 1 } else { (gap.div_euclid(stride.abs()) + 1).max(1) };
        let meets = |&count: &u64| count < most && touches(i128::from(distance) - lead * stride);
        u64::try_from(lead).ok().filter(meets).unwrap_or(u64::MAX)
    };
    Meeting::Known { at_once: touches(distance.into()), ahead: lead(stride.into()), behind: lead(-i128::from(stride)) }
}

pub(super) fn magnitude(expr: &Expr) -> Expr {
    Expr::op(Intrinsic::SMax, expr.clone(), -expr)
}

/// That `length` is at least `least`, and not absurdly more.
pub(super) fn at_least(length: &Expr, least: &Expr) -> Condition {
    Condition::new(length - least, IntPredicate::Ule, Expr::int(64, 1 << 48))
}

/// Two accesses to one record meet in no other iteration, if the stride is at least as long as the record.
///
/// Each iteration keeps to its own record, which spans both accesses, and records that far apart share no byte in
/// either direction. The stride is bounded above too, so that its multiples do not wrap.
fn at_unknown_stride(distance: i64, step: &Expr, [first, second]: [i64; 2]) -> Meeting {
    let record = Expr::int(64, first.max(distance + second) - distance.min(0));
    let conditions = vec![at_least(&magnitude(step), &record)];
    Meeting::Checked { conditions, max_lanes: u64::MAX, is_apart: distance <= -second || first <= distance }
}

/// The GCD test: whether each access keeps to bytes that the other steps over.
fn interlock(distance: &Expr, strides: [i64; 2], [first, second]: [i64; 2]) -> bool {
    let gcd = |mut a: u64, mut b: u64| {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    let mut period = gcd(strides[0].unsigned_abs(), strides[1].unsigned_abs());
    if !distance.terms().is_empty() {
        // Terms may wrap, which keeps only their powers of two.
        period = gcd(period, 1 << distance.plus(distance.offset().wrapping_neg()).trailing_zeros().min(32));
    }
    distance
        .offset()
        .checked_rem_euclid(period as i64)
        .is_some_and(|rest| first <= rest && rest + second <= period as i64)
}

/// If both go one way and the second is no faster: that it starts behind where the first goes next, and so stays there.
///
/// Only the first's later iterations matter, and the next is the nearest of those. The gap to it never shrinks, so the
/// first iteration decides. Both are in one object, so their distance does not wrap.
fn keeps_behind(distance: &Expr, [mine, theirs]: [i64; 2], [first, second]: [i64; 2]) -> Option<Condition> {
    let lead = if mine > 0 { (-distance).plus(mine - second) } else { distance.plus(-mine - first) };
    let is_slower = mine.signum() * theirs.signum() == 1 && theirs.abs() <= mine.abs();
    is_slower.then(|| Condition::new(lead, IntPredicate::Sge, Expr::int(64, 0)))
}

/// For two accesses to one array that move toward each other, or of which one stands still.
///
/// The gap between them shrinks by the same amount in each iteration, so a span is the iterations for which it stays
/// wider than the two are. It is measured anew for each span. Once they have crossed, they only move apart.
fn crossing(source: &mut Source<'_>, pair: [&Memory; 2], distance: &Expr, most: u64) -> Option<Meeting> {
    let [rising, falling] = if pair[0].stride()? > pair[1].stride()? { pair } else { [pair[1], pair[0]] };
    let closing = (rising.stride()? >= 0 && falling.stride()? <= 0).then_some(rising.stride()? - falling.stride()?)?;
    // A check of the ranges is cheaper, where it passes: an array and a field beside it, say.
    let apart = Extent::of(source, pair[0])?.apart_from(&Extent::of(source, pair[1])?, &source.last);
    let is_hopeless = matches!(by_ranges(source, pair, most), Meeting::Unknown(_));
    if !source.scev.decide(&apart).map_or(is_hopeless || distance.as_constant().is_none(), |is_apart| !is_apart) {
        return None;
    }
    let (first, sizes) = (source.first(), [rising, falling].map(|memory| memory.element.bytes() as i64));
    // From the rising one's first byte to the falling one's last. Once they have crossed, that wraps to no limit.
    let gap = (&falling.affine()?.at(&first) - &rising.affine()?.at(&first)).plus(sizes[1] - 1).frozen();
    let touching = sizes[0] + sizes[1] - 1;
    let free = Expr::op(Intrinsic::UMax, gap.plus(closing), Expr::int(64, touching)).plus(-touching);
    Some(Meeting::Crossing(Expr::op(BinaryOp::UDiv, free, Expr::int(64, closing))))
}

pub(super) fn by_ranges(source: &mut Source<'_>, pair: [&Memory; 2], most: u64) -> Meeting {
    let Some((first, second)) = Extent::of(source, pair[0]).zip(Extent::of(source, pair[1])) else {
        return Meeting::Unknown(Reason::UnknownAlias);
    };
    let telling = Expr::int(64, most.clamp(1, TELLING_ITERATIONS) as i64 - 1);
    let is_hopeless =
        first.is_beside(&second) && source.scev.decide(&first.apart_from(&second, &telling)) == Some(false);
    if is_hopeless { Meeting::Unknown(Reason::Dependence) } else { Meeting::Ranges }
}

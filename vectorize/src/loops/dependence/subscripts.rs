//! When two accesses touch the same byte, by exact tests on their addresses.

use vplan_ir::analysis::{Affine, Atom, Condition, Expr};
use vplan_ir::{BinaryOp, IntPredicate, Intrinsic, Scalar};
use vplan_recipes::{Address, Memory};

use super::extent::Extent;
use super::pair::Dependence;
use crate::loops::scalar::ScalarLoop;
use crate::remark::Reason;

/// A check that is sure to fail for this many iterations is not worth making.
const TELLING_ITERATIONS: u64 = 64;
/// Accesses this near each other are taken to be fields of one record.
const NEAR: u64 = 1 << 12;
/// Longer strides are not compared by their distance.
pub const MAX_STRIDE: u64 = 1 << 32;

/// Whether no pointer is left in the distance between two addresses.
pub fn is_within_object(scalar: &ScalarLoop<'_>, distance: &Expr) -> bool {
    let is_pointer =
        |atom: &Atom| matches!(atom, Atom::Value(it) if scalar.analyses.function.ty(*it).element() == Scalar::Ptr);
    !distance.terms().iter().flat_map(|term| &term.factors).any(is_pointer)
}

/// For a loop with no inner one. `None` if the addresses do not say.
pub fn of_streams(scalar: &ScalarLoop<'_>, pair: [&Memory; 2], most: u64, is_independent: bool) -> Option<Dependence> {
    let constant = |stream: &Affine| stream.step.as_signed().filter(|stride| stride.unsigned_abs() < MAX_STRIDE);
    let first = pair[0].affine()?;
    let sizes = pair.map(|memory| memory.element.bytes() as i64);
    if let Address::Cursor(second) = &pair[1].address {
        let distance = &second.start - &first.start;
        let condition = keeps_behind(&distance, [constant(first)?, constant(second)?], sizes)?;
        return is_within_object(scalar, &distance).then(|| Dependence::ordered_if(vec![condition]));
    }
    let second = pair[1].affine()?;
    let distance = &second.start - &first.start;
    let is_parallel = first.step == second.step;
    match (distance.as_signed(), constant(first).zip(constant(second))) {
        (Some(distance), Some((stride, _))) if is_parallel => Some(at_known_distance(distance, stride, sizes, most)),
        _ if is_independent => None,
        (Some(distance), None) if is_parallel && distance.unsigned_abs() < NEAR => {
            Some(at_unknown_stride(distance, &first.step, sizes))
        }
        (_, Some(strides)) if interlock(&distance, strides.into(), sizes) => Some(Dependence::Never),
        (None, Some((stride, _))) if is_parallel && stride != 0 => {
            // Strided accesses will want to change places, to form groups.
            Some(Dependence::Window { distance, stride, is_symmetric: sizes.iter().any(|&size| stride.abs() != size) })
        }
        (_, Some(strides)) if !is_parallel && is_within_object(scalar, &distance) => {
            match keeps_behind(&distance, strides.into(), sizes) {
                Some(condition) => (scalar.scev.decide(&condition) == Some(true)).then(Dependence::in_order),
                None => crossing(scalar, pair, &distance, most),
            }
        }
        _ => None,
    }
}

pub fn at_known_distance(distance: i64, stride: i64, sizes: [i64; 2], most: u64) -> Dependence {
    let [first, second] = sizes.map(i128::from);
    let touches = |distance: i128| -second < distance && distance < first;
    // The fewest iterations, at least 1, that `first` has to be ahead, or behind, for the two to meet.
    let lead = |stride: i128| {
        let gap = if stride < 0 { -i128::from(distance) - second } else { i128::from(distance) - first };
        let lead = if stride == 0 { 1 } else { (gap.div_euclid(stride.abs()) + 1).max(1) };
        let meets = |&count: &u64| count < most && touches(i128::from(distance) - lead * stride);
        u64::try_from(lead).ok().filter(meets).unwrap_or(u64::MAX)
    };
    Dependence::Known {
        at_once: touches(distance.into()),
        ahead: lead(stride.into()),
        behind: lead(-i128::from(stride)),
    }
}

pub fn magnitude(expr: &Expr) -> Expr {
    Expr::op(Intrinsic::SMax, expr.clone(), -expr)
}

/// That `length` is at least `least`, and not absurdly more.
pub fn at_least(length: &Expr, least: &Expr) -> Condition {
    Condition::new(length - least, IntPredicate::Ule, Expr::int(64, 1 << 48))
}

/// Two accesses to one record meet in no other iteration, if the stride is at least as long as the record.
///
/// Each iteration keeps to its own record, which spans both accesses, and records that far apart share no byte in
/// either direction. The stride is bounded above too, so that its multiples do not wrap.
fn at_unknown_stride(distance: i64, step: &Expr, [first, second]: [i64; 2]) -> Dependence {
    let record = Expr::int(64, first.max(distance + second) - distance.min(0));
    let conditions = vec![at_least(&magnitude(step), &record)];
    Dependence::Checked { conditions, max_lanes: u64::MAX, is_apart: distance <= -second || first <= distance }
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
fn crossing(scalar: &ScalarLoop<'_>, pair: [&Memory; 2], distance: &Expr, most: u64) -> Option<Dependence> {
    let [rising, falling] = if pair[0].stride()? > pair[1].stride()? { pair } else { [pair[1], pair[0]] };
    if rising.stride()? < 0 || falling.stride()? > 0 {
        return None;
    }
    let closing = rising.stride()? - falling.stride()?;
    // A check of the ranges is cheaper, where it passes: an array and a field beside it, say.
    let apart = Extent::of(scalar, pair[0])?.apart_from(&Extent::of(scalar, pair[1])?, &scalar.last);
    let is_hopeless = matches!(by_ranges(scalar, pair, most), Dependence::Unknown(_));
    if !scalar.scev.decide(&apart).map_or(is_hopeless || distance.as_constant().is_none(), |is_apart| !is_apart) {
        return None;
    }
    let first = scalar.first();
    let sizes = [rising, falling].map(|memory| memory.element.bytes() as i64);
    // From the rising one's first byte to the falling one's last. Once they have crossed, that wraps to no limit.
    let gap = (&falling.affine()?.at(&first) - &rising.affine()?.at(&first)).plus(sizes[1] - 1).frozen();
    let touching = sizes[0] + sizes[1] - 1;
    let free = Expr::op(Intrinsic::UMax, gap.plus(closing), Expr::int(64, touching)).plus(-touching);
    Some(Dependence::Crossing(Expr::op(BinaryOp::UDiv, free, Expr::int(64, closing))))
}

pub fn by_ranges(scalar: &ScalarLoop<'_>, pair: [&Memory; 2], most: u64) -> Dependence {
    let Some((first, second)) = Extent::of(scalar, pair[0]).zip(Extent::of(scalar, pair[1])) else {
        return Dependence::Unknown(Reason::UnknownAlias);
    };
    let telling = Expr::int(64, most.clamp(1, TELLING_ITERATIONS) as i64 - 1);
    let is_hopeless =
        first.is_beside(&second) && scalar.scev.decide(&first.apart_from(&second, &telling)) == Some(false);
    if is_hopeless { Dependence::Unknown(Reason::Dependence) } else { Dependence::Ranges }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::{Dependence, Expr, at_known_distance, interlock};

    fn overlap(first: i64, second: i64, [first_bytes, second_bytes]: [i64; 2]) -> bool {
        first < second + second_bytes && second < first + first_bytes
    }

    #[test]
    fn a_known_distance_gives_the_nearest_iterations_that_meet() {
        for (distance, stride, sizes) in iproduct!(-40..40, -9..10, [[1, 1], [4, 4], [2, 8], [8, 1]]) {
            let nearest =
                |step: i64| (1..50).find(|&lead| overlap(lead as i64 * step, distance, sizes)).unwrap_or(u64::MAX);
            let Dependence::Known { at_once, ahead, behind } = at_known_distance(distance, stride, sizes, 50) else {
                panic!("the distance is known");
            };
            let expected = (overlap(0, distance, sizes), nearest(stride), nearest(-stride));
            assert_eq!((at_once, ahead, behind), expected, "{distance} bytes at stride {stride}, {sizes:?}");
        }
    }

    #[test]
    fn accesses_interlock_just_if_no_iterations_of_theirs_meet() {
        for (distance, strides, sizes) in iproduct!(-20..20, [[8, 8], [8, -12], [16, 24], [6, 0]], [[1, 1], [2, 4]]) {
            let meet =
                iproduct!(-30..30, -30..30).any(|(i, j)| overlap(i * strides[0], distance + j * strides[1], sizes));
            assert_eq!(
                interlock(&Expr::int(64, distance), strides, sizes),
                !meet,
                "{distance}, {strides:?}, {sizes:?}"
            );
        }
    }
}

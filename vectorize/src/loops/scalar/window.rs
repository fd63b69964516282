//! The run-time check on the distance between two accesses of one stride.
//!
//! Addresses are numbers modulo 2^64, and the check asks whether a difference of two lies outside an interval on that
//! circle. So it holds whichever array comes first, and wherever in the address space they are.

use vplan_ir::analysis::{Condition, Expr};
use vplan_ir::{IntPredicate, Location};

/// Accesses whose constant offsets are this close are checked as one.
const NEIGHBOURHOOD: i64 = 1024;

/// An expression without its constant, and the neighbourhood that the constant is in.
#[derive(Clone, PartialEq)]
pub struct Near {
    pub terms: Expr,
    neighbourhood: i64,
}

impl Near {
    /// An expression as that, and its constant.
    pub fn split(expr: &Expr) -> (Self, i128) {
        let offset = expr.offset();
        let neighbourhood = offset.wrapping_add(NEIGHBOURHOOD / 2).div_euclid(NEIGHBOURHOOD);
        (Self { terms: expr.plus(offset.wrapping_neg()), neighbourhood }, offset.into())
    }
}

/// For streams of one stride: the distances between them at which lanes of one round would collide.
///
/// With one stride, the distance is the same in every iteration, so that one test serves the whole loop. It would not
/// serve two strides, whose distance changes: those take a check of their whole ranges.
#[derive(Clone, PartialEq)]
pub struct Window {
    /// The distance between the streams.
    distance: Near,
    stride: u64,
    /// The distance must not lie strictly between these. Each end that grows moves by a stride for each further lane.
    ends: [i128; 2],
    grows: [bool; 2],
    /// The places of the first two accesses that need it, a store first.
    pub accesses: [Option<Location>; 2],
}

impl Window {
    /// Keeps `second` from touching what `first` touches in a later iteration or, if `is_symmetric`, in any.
    ///
    /// `second` touches what `first` does `k` iterations later if `-second's size < distance - k * stride < first's
    /// size`. The window spans those intervals, for `k` from 1 or from `1 - lanes`, up to `lanes - 1`. The sign of the
    /// stride only says which end grows with `k`, and gaps between the intervals only make it refuse more.
    pub fn new(distance: &Expr, stride: i64, [first_bytes, second_bytes]: [u64; 2], is_symmetric: bool) -> Self {
        let mut ends = [-i128::from(second_bytes), first_bytes.into()];
        let mut grows = [true, true];
        if !is_symmetric {
            let near = usize::from(stride < 0);
            ends[near] += i128::from(stride);
            grows[near] = false;
        }
        // A distance and its negation are one key.
        let (mut near, mut offset) = Near::split(distance);
        let negated = Near::split(&-distance);
        if negated.0.terms < near.terms {
            (near, offset) = negated;
            ends = [-ends[1], -ends[0]];
            grows.reverse();
        }
        let ends = ends.map(|end| end - offset);
        Self { distance: near, stride: stride.unsigned_abs(), ends, grows, accesses: [None; 2] }
    }

    fn is_alike(&self, other: &Self) -> bool {
        self.distance == other.distance && self.stride == other.stride
    }

    /// Widens it to span `other` too, if the two are for the same streams.
    pub fn absorb(&mut self, other: &Self) -> bool {
        if !self.is_alike(other) {
            return false;
        }
        self.ends = [self.ends[0].min(other.ends[0]), self.ends[1].max(other.ends[1])];
        self.grows = [0, 1].map(|end| self.grows[end] || other.grows[end]);
        true
    }

    /// Whether the check of `other` holds whenever its own does.
    pub fn spans(&self, other: &Self) -> bool {
        self.is_alike(other)
            && self.ends[0] <= other.ends[0]
            && self.ends[1] >= other.ends[1]
            && (0..2).all(|end| self.grows[end] || !other.grows[end])
    }

    /// The check for rounds of `lanes` iterations, at least 2.
    pub fn condition(&self, lanes: &Expr) -> Condition {
        let [down, up] = self.grows.map(|grows| lanes.plus(-1).times(i64::from(grows) * self.stride as i64));
        let first_forbidden = (-&down).plus((self.ends[0] + 1) as i64);
        let forbidden = &up.plus(self.ends[1] as i64) - &first_forbidden;
        Condition::new(&self.distance.terms - &first_forbidden, IntPredicate::Uge, forbidden)
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;
    use vplan_ir::analysis::Expr;

    use super::Window;

    #[test]
    fn a_window_refuses_each_distance_at_which_lanes_collide_and_none_further_away() {
        let sizes = [[4, 4], [2, 4], [8, 1]];
        for (stride, sizes, lanes, is_symmetric) in iproduct!([-12, -8, 8, 16], sizes, [2, 4, 8], [false, true]) {
            let lags = if is_symmetric { 1 - lanes..lanes } else { 1..lanes };
            let collides = |distance: i64| {
                lags.clone().any(|lag| (1 - sizes[1] as i64..sizes[0] as i64).contains(&(distance - lag * stride)))
            };
            let colliding: Vec<i64> = (-200..200).filter(|&distance| collides(distance)).collect();
            for distance in -200..200 {
                let check =
                    Window::new(&Expr::int(64, distance), stride, sizes, is_symmetric).condition(&Expr::int(64, lanes));
                let passes = check.left.as_constant().unwrap() >= check.right.as_constant().unwrap();
                let is_outside = distance < colliding[0] || distance > colliding[colliding.len() - 1];
                assert_eq!(passes, is_outside, "{distance} at stride {stride}, {sizes:?}, {lanes} lanes");
            }
        }
    }
}

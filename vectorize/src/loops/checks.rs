//! Run-time checks that accesses stay out of each other's way.
//!
//! Addresses are numbers modulo 2^64, and each check asks whether a difference of two lies outside an interval on that
//! circle. So it holds whichever array comes first, and wherever in the address space they are.

use vplan_ir::analysis::{Condition, Expr, LoopId};
use vplan_ir::{IntPredicate, Intrinsic};
use vplan_recipes::{Address, Memory};

use super::nest;
use super::source::Source;

/// Accesses whose constant offsets are this close are checked as one.
const NEIGHBOURHOOD: i64 = 1024;

/// An expression without its constant, and the neighbourhood that the constant is in.
#[derive(Clone, PartialEq)]
struct Near {
    terms: Expr,
    neighbourhood: i64,
}

/// An expression as that, and its constant.
fn split(expr: &Expr) -> (Near, i128) {
    let offset = expr.offset();
    let neighbourhood = offset.wrapping_add(NEIGHBOURHOOD / 2).div_euclid(NEIGHBOURHOOD);
    (Near { terms: expr.plus(offset.wrapping_neg()), neighbourhood }, offset.into())
}

/// For streams of one stride: the distances between them at which lanes of one round would collide.
///
/// With one stride, the distance is the same in every iteration, so that one test serves the whole loop. It would not
/// serve two strides, whose distance changes: those take an [`Extent`] each.
#[derive(Clone, PartialEq)]
pub(super) struct Window {
    /// The distance between the streams.
    distance: Near,
    stride: u64,
    /// The distance must not lie strictly between these. Each end that grows moves by a stride for each further lane.
    ends: [i128; 2],
    grows: [bool; 2],
}

impl Window {
    /// Keeps `second` from touching what `first` touches in a later iteration or, if `is_symmetric`, in any.
    ///
    /// `second` touches what `first` does `k` iterations later if `-second's size < distance - k * stride < first's
    /// size`. The window spans those intervals, for `k` from 1 or from `1 - lanes`, up to `lanes - 1`. The sign of the
    /// stride only says which end grows with `k`, and gaps between the intervals only make it refuse more.
    pub fn new(distance: &Expr, stride: i64, [first, second]: [&Memory; 2], is_symmetric: bool) -> Self {
        let (mut ends, mut grows) = ([-i128::from(second.element.bytes()), first.element.bytes().into()], [true, true]);
        if !is_symmetric {
            let near = usize::from(stride < 0);
            (ends[near], grows[near]) = (ends[near] + i128::from(stride), false);
        }
        // A distance and its negation are one key.
        let (mut distance, negated) = (distance.clone(), -distance);
        if split(&negated).0.terms < split(&distance).0.terms {
            (distance, ends, grows) = (negated, [-ends[1], -ends[0]], [grows[1], grows[0]]);
        }
        let (distance, offset) = split(&distance);
        Self { distance, stride: stride.unsigned_abs(), ends: ends.map(|end| end - offset), grows }
    }

    fn is_alike(&self, other: &Self) -> bool {
        self.distance == other.distance && self.stride == other.stride
    }

    /// Adds it to a list, where it may only widen one that is there.
    pub fn add_to(self, windows: &mut Vec<Self>) {
        let Some(known) = windows.iter_mut().find(|known| known.is_alike(&self)) else { return windows.push(self) };
        known.ends = [known.ends[0].min(self.ends[0]), known.ends[1].max(self.ends[1])];
        known.grows = [0, 1].map(|end| known.grows[end] || self.grows[end]);
    }

    /// Whether its check holds whenever those of `windows` do.
    pub fn follows_from(&self, windows: &[Self]) -> bool {
        windows.iter().any(|known| {
            known.is_alike(self)
                && known.ends[0] <= self.ends[0]
                && known.ends[1] >= self.ends[1]
                && (0..2).all(|end| known.grows[end] || !self.grows[end])
        })
    }

    /// The check for rounds of `lanes` iterations, at least 2.
    pub fn condition(&self, lanes: u32) -> Condition {
        let [down, up] = self.grows.map(|grows| i128::from(grows) * i128::from(self.stride) * i128::from(lanes - 1));
        let (first, count) = (self.ends[0] - down + 1, self.ends[1] + up - (self.ends[0] - down) - 1);
        Condition::new(self.distance.terms.plus(-first as i64), IntPredicate::Uge, Expr::int(64, count.max(0) as i64))
    }
}

/// What must hold, beyond the checks of the other stages, for the last iterations to run twice: that no load among them
/// sees a store that had not run the first time.
#[derive(Default)]
pub(super) struct RepeatChecks {
    /// Symmetric ones, since the iterations that run twice lie within one round of each other.
    pub windows: Vec<Window>,
    /// That whole extents are apart.
    pub ranges: Vec<Condition>,
}

impl RepeatChecks {
    pub fn len(&self) -> usize {
        self.windows.len() + self.ranges.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The checks for a last round of `lanes` iterations, at least 2.
    pub fn conditions(&self, lanes: u32) -> impl Iterator<Item = Condition> {
        self.windows.iter().map(move |window| window.condition(lanes)).chain(self.ranges.iter().cloned())
    }
}

/// The bytes that some accesses with one step touch in the whole loop.
#[derive(Clone)]
pub(super) struct Extent {
    start: Near,
    step: Expr,
    /// For each inner loop that moves them, the step and the number of the last iteration.
    rows: Vec<(Expr, Expr)>,
    /// From the start, the first byte of the first iteration and the one after its last.
    ends: [i128; 2],
}

impl Extent {
    pub fn of(source: &Source<'_>, memory: &Memory) -> Option<Self> {
        let (start, step, spread) = match &memory.address {
            Address::Affine(affine) | Address::Cursor(affine) => (&affine.start, affine.step.clone(), 0),
            Address::Within { start, spread } => (start, Expr::int(64, 0), *spread),
            _ => return None,
        };
        let (rows, start) = nest::split(source, start);
        let last_of = |id: LoopId| source.inner.iter().find(|inner| inner.id == id)?.last.clone();
        let rows = rows.into_iter().map(|(id, step)| Some((step, last_of(id)?))).collect::<Option<_>>()?;
        let (start, offset) = split(&start);
        Some(Self { start, step, rows, ends: [offset, offset + i128::from(spread + memory.element.bytes())] })
    }

    /// Whether the two start a constant apart.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.start.terms == other.start.terms
    }

    /// Adds it to a list, where it may only widen one that is there. Gives its position.
    pub fn add_to(self, extents: &mut Vec<Self>) -> usize {
        let position = extents
            .iter()
            .position(|known| known.start == self.start && known.step == self.step && known.rows == self.rows)
            .unwrap_or(extents.len());
        match extents.get_mut(position) {
            Some(known) => known.ends = [known.ends[0].min(self.ends[0]), known.ends[1].max(self.ends[1])],
            None => extents.push(self),
        }
        position
    }

    /// Its lowest address and its length, up to the iteration `last`.
    ///
    /// An address is linear in the number of each loop's iteration, so it is lowest and highest where each number is 0 or
    /// the last. Each loop thus adds the size of its travel to the length, and lowers the start if it goes backward.
    pub fn span(&self, last: &Expr) -> (Expr, Expr) {
        let own = (self.start.terms.plus(self.ends[0] as i64), Expr::int(64, (self.ends[1] - self.ends[0]) as i64));
        self.moves(last).fold(own, |(lowest, length), (step, last)| {
            let (travel, zero) = (step * last, Expr::int(64, 0));
            let back = match step.as_signed() {
                Some(0..) => zero,
                Some(_) => travel.clone(),
                None => Expr::op(Intrinsic::SMin, travel.clone(), zero),
            };
            (&lowest + &back, &length + &(&travel - &back.times(2)))
        })
    }

    /// The step of each loop, with the number of its last iteration.
    fn moves<'a>(&'a self, last: &'a Expr) -> impl Iterator<Item = (&'a Expr, &'a Expr)> {
        [(&self.step, last)].into_iter().chain(self.rows.iter().map(|(step, last)| (step, last)))
    }

    /// That the two share no byte.
    ///
    /// They do if `-their length < their start - my start < my length`, which one unsigned comparison tests. No stride
    /// matters beyond the two spans. The sum of the lengths must not wrap: see [`Self::is_measurable`].
    pub fn apart_from(&self, other: &Self, last: &Expr) -> Condition {
        let ((mine, my_length), (theirs, their_length)) = (self.span(last), other.span(last));
        Condition::new(
            (&(&theirs - &mine) + &their_length).plus(-1),
            IntPredicate::Uge,
            (&my_length + &their_length).plus(-1),
        )
    }

    /// That its length does not wrap. An access that runs in every iteration shows that by not faulting.
    ///
    /// Each of at most three loops travels at most 2^61 bytes, so that two such lengths still add up to less than 2^64.
    pub fn is_measurable(&self, last: &Expr) -> Vec<Condition> {
        let at_most = |expr: Expr, limit: u64| Condition::new(expr, IntPredicate::Ule, Expr::int(64, limit as i64));
        let of_move = |(step, last): (&Expr, &Expr)| match step.as_signed() {
            Some(0) => Vec::new(),
            Some(step) => vec![at_most(last.clone(), (1 << 61) / step.unsigned_abs())],
            None => vec![at_most(last.clone(), 1 << 30), at_most(step.plus(1 << 30), 1 << 31)],
        };
        self.moves(last).flat_map(of_move).collect()
    }
}

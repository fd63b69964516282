//! The one list of what a plan takes for granted.
//!
//! An assumption is kept true in one of two ways. Most are tested before the vector code, and a run that fails a test
//! goes to another version or to the scalar loop. The others say where [spans](super::span) start and end.
//!
//! Each test is tried at compile time first. One that is proved is left out, and one that is refuted kills its version.

use itertools::{Either, Itertools};
use vplan_ir::analysis::{Atom, Condition, Expr, LoopId, NoWrap};
use vplan_ir::{IntPredicate, Location, Value};

use super::analyses::Analyses;
use super::evolution::Evolution;
use super::span::{AlignedStream, Phase, Span};
use super::window::Window;

/// Looking for tests that contradict each other is quadratic.
const MAX_CROSS_CHECKED: usize = 12;
/// A test that fails only for more iterations than this is as good as one that may always pass.
const LONGEST_TRIED: u64 = 1 << 14;

/// What a run-time test shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// The trip count is what its formula says.
    TripCount,
    /// A counter, or a number that is computed from counters, does not wrap.
    NoWrap,
    /// Accesses stay out of each other's way. These are the places of the first two that need it, a store first.
    Apart([Option<Location>; 2]),
    /// The span lies on the side of a split point that the vector code is for.
    Side,
    /// No [bounds check](super::bounds_checks) in a nest fails.
    InBounds,
    /// A table lies in one page.
    InPage,
}

#[derive(Clone, PartialEq)]
pub enum Assumption {
    /// A value from before the loop, most often a stride, is this number. Its test picks a version.
    Equals { value: Value, bits: u32, number: i64, likelihood: f64 },
    /// This condition holds, whatever the width.
    Holds(Check, Condition),
    /// Two accesses of one stride are further apart than a round reaches. Its test depends on the lanes.
    Outside(Window),
    /// The scalar loop has run this many iterations. Unless `may_go_back`, the plan does not hold for those.
    Peeled { iterations: u64, may_go_back: bool },
    /// A span has at most this many iterations, in terms of the number of its first.
    Room(Expr),
    /// The same, as a constant.
    AtMost(u64),
    /// A span starts where the vectors of this array are aligned.
    Aligned(AlignedStream),
    /// Vector code starts where a counter is a multiple of its period. There is at most one such counter.
    InPhase(Phase),
    /// The loads ahead of an exit stop short of a fault. Only a stage whose rounds vary in length keeps that true.
    FirstFaulting,
}

/// An assumption can never hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refuted;

#[derive(Clone, Default)]
pub struct Assumptions(Vec<Assumption>);

impl Assumptions {
    /// Those of the conditions that are not proved.
    pub fn checking(
        scev: &Evolution<'_>,
        check: Check,
        conditions: impl IntoIterator<Item = Condition>,
    ) -> Result<Self, Refuted> {
        let mut open = Self::default();
        for condition in conditions {
            match scev.decide(&condition) {
                Some(true) => {}
                Some(false) => return Err(Refuted),
                None => open.push(Assumption::Holds(check, condition)),
            }
        }
        Ok(open)
    }

    /// That these counters do not wrap, up to and including the iteration `last`.
    pub fn not_wrapping(scev: &Evolution<'_>, no_wraps: &[NoWrap], last: &Expr) -> Result<Self, Refuted> {
        Self::checking(scev, Check::NoWrap, no_wraps.iter().flat_map(|no_wrap| no_wrap.conditions(last)))
    }

    /// Adds one, unless it is there already or only widens a window that is.
    pub fn push(&mut self, new: Assumption) {
        let covers = |known: &mut Assumption| match (known, &new) {
            (Assumption::Outside(known), Assumption::Outside(new)) => known.absorb(new),
            (Assumption::Holds(Check::NoWrap, known), Assumption::Holds(Check::NoWrap, new)) => {
                both_in_range(known, new).map(|both| *known = both).is_some() || known == new
            }
            (Assumption::Holds(_, known), Assumption::Holds(_, new)) => known == new,
            (Assumption::InPhase(known), Assumption::InPhase(new)) => {
                known.period = known.period.max(new.period);
                true
            }
            (known, new) => known == new,
        };
        if !self.0.iter_mut().any(covers) {
            self.0.push(new);
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The values that are taken to be constants.
    pub fn constants(&self) -> impl Iterator<Item = (Value, Expr)> {
        self.0.iter().filter_map(|assumption| match *assumption {
            Assumption::Equals { value, bits, number, .. } => Some((value, Expr::int(bits, number))),
            _ => None,
        })
    }

    /// How much the runs in which they are weigh, against those with the likeliest values.
    pub fn likelihood(&self) -> f64 {
        let of = |it: &Assumption| if let Assumption::Equals { likelihood, .. } = *it { likelihood } else { 1.0 };
        self.0.iter().map(of).fold(1.0, f64::min)
    }

    /// A fresh scalar evolution of a loop, in which those are constants.
    pub fn evolution<'a>(&self, analyses: Analyses<'a>, id: LoopId) -> Evolution<'a> {
        let mut scev = analyses.scev(id);
        scev.enter_inner_loops();
        self.constants().for_each(|(value, number)| scev.assume(value, number));
        Evolution::new(scev)
    }

    /// The tests that they are.
    pub fn version_tests(&self) -> Vec<Condition> {
        let test = |(value, number): (Value, Expr)| {
            let own = Expr::atom(number.bits(), Atom::Value(value));
            Condition::new(own, IntPredicate::Eq, number)
        };
        self.constants().map(test).collect()
    }

    /// The tests that do not depend on the width, with what each shows.
    pub fn checks(&self) -> impl Iterator<Item = (Check, &Condition)> {
        self.0.iter().filter_map(|assumption| match assumption {
            Assumption::Holds(check, condition) => Some((*check, condition)),
            _ => None,
        })
    }

    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.0.iter().filter_map(|it| if let Assumption::Outside(window) = it { Some(window) } else { None })
    }

    /// The tests on distances, for rounds of up to `lanes` iterations.
    pub fn window_tests(&self, lanes: &Expr) -> Vec<Condition> {
        // A value that is forwarded to the next iteration relies on a window even at one lane.
        let lanes = if lanes.as_constant() == Some(1) { &lanes.plus(1) } else { lanes };
        self.windows().map(|window| window.condition(lanes)).collect()
    }

    /// Every test that must pass within this version, before rounds of up to `lanes` iterations run.
    pub fn tests(&self, lanes: &Expr) -> Vec<Condition> {
        self.checks().map(|(_, condition)| condition.clone()).chain(self.window_tests(lanes)).collect()
    }

    /// The same for the narrowest stage. All widths have as many.
    pub fn least_tests(&self) -> Vec<Condition> {
        self.tests(&Expr::int(64, 2))
    }

    /// `None` if the vector code is entered just once, before the scalar loop.
    pub fn span(&self) -> Option<Span<'_>> {
        let mut span =
            Span { peeled: 1, rooms: Vec::new(), most: u64::MAX, may_go_back: true, aligned: None, phase: None };
        let mut has_spans = false;
        for assumption in &self.0 {
            match assumption {
                Assumption::Equals { .. }
                | Assumption::Holds(..)
                | Assumption::Outside(_)
                | Assumption::FirstFaulting => continue,
                &Assumption::Peeled { iterations, may_go_back } => {
                    span.peeled = span.peeled.max(iterations);
                    span.may_go_back &= may_go_back;
                }
                Assumption::Room(room) => span.rooms.push(room),
                &Assumption::AtMost(most) => span.most = span.most.min(most),
                Assumption::InPhase(phase) => {
                    span.phase = Some(phase);
                    if phase.holds_at_start() {
                        continue;
                    }
                }
                Assumption::Aligned(stream) => {
                    // A stage that ends with the last iteration starts anywhere.
                    span.may_go_back = false;
                    span.aligned = Some(stream);
                }
            }
            has_spans = true;
        }
        has_spans.then_some(span)
    }

    pub fn phase(&self) -> Option<&Phase> {
        self.0.iter().find_map(|it| if let Assumption::InPhase(phase) = it { Some(phase) } else { None })
    }

    pub fn is_first_faulting(&self) -> bool {
        self.0.contains(&Assumption::FirstFaulting)
    }

    pub fn has_spans(&self) -> bool {
        self.span().is_some()
    }

    /// The rooms of spans, and all other assumptions.
    pub(super) fn split_off_rooms(self) -> (Vec<Expr>, Self) {
        let (rooms, others) = self.0.into_iter().partition_map(|assumption| match assumption {
            Assumption::Room(room) => Either::Left(room),
            other => Either::Right(other),
        });
        (rooms, Self(others))
    }

    /// The least power of two of `iterations`, from 2 on, at which no run can pass all tests. There are at most `most`.
    pub fn failing_count(&self, scev: &Evolution<'_>, iterations: &Expr, most: u64) -> Option<u64> {
        let fails = |&count: &u64| {
            let has_so_many = Condition::new(iterations.clone(), IntPredicate::Uge, Expr::int(64, count as i64));
            !self.can_all_hold(scev, has_so_many)
        };
        let logs = 1..=most.clamp(2, LONGEST_TRIED).ilog2();
        logs.rev().map(|log| 1 << log).take_while(fails).last()
    }

    /// Whether some run may pass all tests, and also the condition for `entering` a stage.
    fn can_all_hold(&self, scev: &Evolution<'_>, entering: Condition) -> bool {
        let mut given = vec![entering];
        for (_, condition) in self.checks().take(MAX_CROSS_CHECKED) {
            if scev.decide_given(condition, &given) == Some(false) {
                return false;
            }
            given.push(condition.clone());
        }
        true
    }
}

/// One condition for two that each keep a number in a range, if the numbers are a constant apart.
fn both_in_range(first: &Condition, second: &Condition) -> Option<Condition> {
    let limit = |it: &Condition| it.right.as_signed().filter(|&most| it.predicate == IntPredicate::Ule && most >= 0);
    // The second keeps the first's number from `-distance` up to its own limit less that.
    let distance = second.left.distance_from(&first.left).filter(|_| first.left.bits() == 64)?;
    let least = distance.checked_neg()?.max(0);
    let most = limit(first)?.min(limit(second)?.checked_sub(distance)?);
    (least <= most).then(|| Condition::new(first.left.plus(-least), IntPredicate::Ule, Expr::int(64, most - least)))
}

impl Extend<Assumption> for Assumptions {
    fn extend<I: IntoIterator<Item = Assumption>>(&mut self, others: I) {
        others.into_iter().for_each(|other| self.push(other));
    }
}

impl FromIterator<Assumption> for Assumptions {
    fn from_iter<I: IntoIterator<Item = Assumption>>(all: I) -> Self {
        let mut list = Self::default();
        list.extend(all);
        list
    }
}

impl IntoIterator for Assumptions {
    type Item = Assumption;
    type IntoIter = std::vec::IntoIter<Assumption>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

//! Chooses the loop of a nest that gives the lanes, by the cycles of the whole nest.
//!
//! The alternative to an outer loop's lanes is to leave it scalar, and to run the loops inside it each in its own best way.
//! Both are worked out for a few [`SIZES`], which every loop of unknown length is taken to share.

use itertools::Itertools;
use vplan::cost::{SIZES, rounds_at};
use vplan_ir::analysis::LoopId;
use vplan_ir::target::Target;
use vplan_ir::{Goal, LoopHints};

use super::alternatives::{Alternative, Alternatives, Planned, Refusal};
use super::request::Request;
use super::run_time::{BySize, Setting, geometric_mean};
use super::within::Within;
use crate::loops::scalar::{Analyses, InnerLoop};
use crate::loops::stages::Trace;
use crate::options::Options;
use crate::remark::{Blocker, Reason};
use crate::straight::Iteration;

/// The search in one function.
pub struct Search<'a, 'o> {
    pub analyses: Analyses<'a>,
    pub target: Option<&'a Target>,
    pub options: &'o Options,
    /// `None` if a loop that stays scalar gets no vectors later.
    pub within: Option<Within<'a>>,
}

/// What vectors do for one run of a loop.
#[derive(Clone, Copy)]
struct Gain {
    /// The cycles of the parts that are vectorized, as scalar code.
    before: BySize,
    after: BySize,
    /// What their size is taken to multiply the time by.
    size_charge: f64,
}

impl Gain {
    fn of(planned: &Planned<'_>) -> Option<Self> {
        let (_, sequence) = planned.choice()?;
        let costs = planned.costs(sequence)?;
        let model = &planned.model;
        Some(Self {
            before: model.scalar_by_size(),
            after: model.by_size(sequence, &costs),
            size_charge: model.size_charge(sequence, &costs),
        })
    }

    /// That of vectors within each of at most `most` iterations.
    fn within(iteration: Iteration, most: Option<u64>) -> Self {
        let once =
            Self { before: [iteration.before; SIZES.len()], after: [iteration.after; SIZES.len()], size_charge: 1.0 };
        once.repeated(most)
    }

    /// That of one loop after the other.
    fn and(self, other: Self) -> Self {
        let sum = |mine: BySize, theirs: BySize| std::array::from_fn(|size| mine[size] + theirs[size]);
        Self {
            before: sum(self.before, other.before),
            after: sum(self.after, other.after),
            size_charge: self.size_charge + other.size_charge - 1.0,
        }
    }

    /// That of a scalar loop around it, which has at most `most` iterations.
    fn repeated(self, most: Option<u64>) -> Self {
        let times = |once: BySize| std::array::from_fn(|size| once[size] * rounds_at(SIZES[size], most) as f64);
        Self { before: times(self.before), after: times(self.after), ..self }
    }

    /// The share of its time that is left of a nest, which takes `whole` as scalar code.
    fn score(&self, whole: &BySize) -> f64 {
        // Costed alone, an inner loop may come out a little dearer than the whole nest does.
        let share = |size: usize| {
            ((whole[size] - self.before[size]).max(0.0) + self.after[size]) / whole[size].max(self.before[size])
        };
        geometric_mean(&(0..SIZES.len()).map(share).collect_vec()) * self.size_charge
    }
}

impl<'a> Search<'a, '_> {
    /// The best way to take lanes from this loop. For a nest, it is refused if lanes from the loops inside do better.
    pub fn plan(
        &self,
        id: LoopId,
        setting: Setting,
        may_vectorize: bool,
        trace: &mut Trace<'_, '_>,
    ) -> Result<Alternative<'a>, Refusal> {
        let hints = self.analyses.hints(id);
        let is_demanded = hints.vectorize == Some(true);
        let target = self.admit(&hints, may_vectorize).map_err(|reason| vec![Blocker::new(reason, None)])?;
        let is_forced = Request::new(self.options, &hints, Goal::Speed, &mut Vec::new()).names_a_form();
        if !is_forced && !is_demanded && self.analyses.profile(id).is_some_and(|profile| profile.is_cold) {
            return Err(vec![Blocker::new(Reason::Cold, None)]);
        }
        let own =
            Alternatives { analyses: self.analyses, id, hints, setting, target, options: self.options }.best(trace);
        if self.analyses.loops[id].is_innermost {
            return match own {
                Ok(own) if !is_forced && self.loses_to_lanes_within(id, &own) => {
                    Err(vec![Blocker::new(Reason::WithinIteration, None)])
                }
                own => own,
            };
        }

        let refusal = |others: Refusal| [vec![Blocker::new(Reason::OuterLoop, None)], others].concat();
        let own = own.map_err(refusal)?;
        let Some(outer) = Gain::of(&own.last) else { return Err(refusal(own.last.blockers)) };
        if is_demanded {
            return Ok(own);
        }
        let scalar = &own.last.version.scalar;
        let Some(inside) = trace.unobserved(|trace| self.gain_inside(id, &scalar.inner, trace)) else { return Ok(own) };
        let inner = inside.repeated(Some(scalar.count().most));
        if outer.score(&outer.before) < inner.score(&outer.before) {
            return Ok(own);
        }
        Err(vec![Blocker::new(Reason::OuterLoop, None).with_detail("they gain as much by themselves")])
    }

    fn lanes_within(&self, id: LoopId) -> Option<Iteration> {
        self.within.as_ref()?.of(self.analyses, self.target?, id)
    }

    /// Whether lanes from within one iteration do better than the vectors that an alternative has chosen.
    fn loses_to_lanes_within(&self, id: LoopId, across: &Alternative<'_>) -> bool {
        let Some(score) = across.score else { return false };
        let model = &across.best_version().model;
        self.lanes_within(id).is_some_and(|within| model.score_of_share(within.after / within.before) < score)
    }

    /// The target, unless the loop is not to be looked at.
    fn admit(&self, hints: &LoopHints, may_vectorize: bool) -> Result<&'a Target, Reason> {
        let attrs = &self.analyses.function.attrs;
        let is_off = hints.vectorize == Some(false) || (hints.width == Some(1) && hints.interleave <= Some(1));
        let lacks_registers = attrs.no_implicit_float || self.target.is_some_and(|target| target.vector_bits == 0);
        let reasons = [
            (hints.is_vectorized, Reason::AlreadyVectorized),
            (attrs.goal == Goal::Unoptimized, Reason::Unoptimized),
            (is_off, Reason::Disabled),
            (lacks_registers, Reason::NoVectorRegisters),
            (self.target.is_some() && !may_vectorize, Reason::BisectLimit),
        ];
        match reasons.into_iter().find(|&(applies, _)| applies) {
            Some((_, reason)) => Err(reason),
            None => self.target.ok_or(Reason::UnknownTarget),
        }
    }

    /// What vectors do for one iteration of the scalar loop `id`, by the loops inside it; `None` if all stay scalar.
    /// `nest` has those loops.
    fn gain_inside(&self, id: LoopId, nest: &[InnerLoop], trace: &mut Trace<'_, '_>) -> Option<Gain> {
        let children = nest.iter().filter(|inner| self.analyses.loops[inner.id].parent == Some(id));
        let gain = |inner: &InnerLoop| {
            let own =
                self.plan(inner.id, Setting::Free, true, trace).ok().and_then(|best| Gain::of(best.best_version()));
            own.or_else(|| Some(self.gain_inside(inner.id, nest, trace)?.repeated(inner.most)))
                .or_else(|| Some(Gain::within(self.lanes_within(inner.id)?, inner.most)))
        };
        children.filter_map(gain).reduce(Gain::and)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gain(before: f64, after: f64) -> Gain {
        Gain { before: [before; SIZES.len()], after: [after; SIZES.len()], size_charge: 1.0 }
    }

    #[test]
    fn an_inner_loop_counts_by_its_share_of_the_time() {
        let whole = [1000.0; SIZES.len()];
        assert_eq!(gain(1000.0, 250.0).score(&whole), 0.25);
        assert_eq!(gain(100.0, 25.0).repeated(Some(10)).score(&whole), 0.25);
        assert_eq!(gain(500.0, 125.0).and(gain(250.0, 125.0)).score(&whole), 0.5);
    }

    #[test]
    fn no_inner_loop_saves_more_than_the_nest_takes() {
        assert_eq!(gain(2000.0, 500.0).score(&[1000.0; SIZES.len()]), 0.25);
    }
}

//! Shared for a scalable main loop and for a fixed one, and takes the better.

use itertools::Itertools;
use vplan::NoScalableForm;
use vplan::cost::StageCost;
use vplan_ir::target::Target;

use super::{FittingVfs, WidthSearch, choice, rules_for};
use crate::loops::search::limits::Limits;
use crate::loops::search::request::Request;
use crate::loops::search::run_time::RunModel;
use crate::loops::stages::{Trace, Version};
use crate::observer::Candidate;
use crate::remark::{Blocker, Reason};

/// The ways to run a version.
pub struct Choice {
    /// The scalar loop first, and one of them chosen.
    pub candidates: Vec<Candidate>,
    /// Why none is scalable, if one might have been.
    pub no_scalable_form: Option<NoScalableForm>,
}

/// `None` if no width is legal. `blockers` get the reason if the scalar loop is chosen, or if the choice is not what was asked for.
pub fn choose(
    version: &Version<'_>,
    model: &RunModel,
    scalar: StageCost,
    request: Request,
    trace: &mut Trace<'_, '_>,
    blockers: &mut Vec<Blocker>,
) -> Option<Choice> {
    let shared = Shared { version, model, scalar, request };
    let scalable_target = version.stages.target.scalable().filter(|_| request.scalable != Some(false));
    let (scalable, no_scalable_form) = match scalable_target.map(|target| shared.search_scalable(target, trace)) {
        Some(Ok(search)) => (Some(search), None),
        Some(Err(cause)) => (None, cause),
        None => (None, None),
    };
    if request.scalable == Some(true) && scalable.is_none() {
        let detail = match (scalable_target, no_scalable_form) {
            (None, _) => "the target has none".to_owned(),
            (_, cause) => cause.map(|cause| cause.to_string()).unwrap_or_default(),
        };
        blockers.push(Blocker::new(Reason::NotScalable, None).with_detail(detail));
    }
    let is_settled =
        version.stages.template.is_first_faulting || (request.scalable == Some(true) && scalable.is_some());
    let fixed =
        if is_settled { None } else { shared.search(version.stages.target, Limits::of(version), trace, blockers) };

    // The scalable search comes first, so that it wins a tie: longer vectors than the likely ones only make it faster.
    let mut searches = scalable.into_iter().chain(fixed).collect_vec();
    let choices = searches.iter().enumerate().filter_map(|(position, search)| Some((position, search.choice()?)));
    let chosen = choices.min_by(|(_, a), (_, b)| a.score.total_cmp(&b.score));
    let chosen = chosen.map(|(position, scored)| (position, scored.sequence.clone()));
    let reported = &searches[chosen.as_ref().map_or(searches.len().checked_sub(1)?, |&(position, _)| position)];
    blockers.extend(reported.not_as_asked.iter().cloned());
    let chosen = chosen.map(|(_, sequence)| sequence);
    match &chosen {
        None => _ = blockers.splice(..0, reported.refusal()),
        Some(chosen)
            if reported.request.epilogue_vf.is_some_and(|asked| chosen.epilogue_vfs().first() != Some(&asked)) =>
        {
            blockers
                .push(Blocker::new(Reason::TooFewIterations, None).with_detail("too few are left for the epilogue"));
        }
        Some(_) => {}
    }
    // The choice stands, whatever else is costed to be shown.
    if trace.lists_all || trace.is_observed() {
        searches.iter_mut().for_each(|search| search.cost_the_others(trace));
    }
    let others = searches.iter().flat_map(|search| search.candidates(chosen.as_ref()));
    let candidates = [choice::scalar_candidate(scalar, chosen.is_none())].into_iter().chain(others).collect();
    Some(Choice { candidates, no_scalable_form })
}

/// What the searches for a fixed and for a scalable main loop share.
#[derive(Clone, Copy)]
struct Shared<'s, 'a> {
    version: &'s Version<'a>,
    model: &'s RunModel,
    scalar: StageCost,
    request: Request,
}

impl<'s, 'a> Shared<'s, 'a> {
    /// Finds the best main loop with the vectors of `target`. If no width is legal, `blockers` get the reason.
    fn search(
        self,
        target: &'s Target,
        limits: Limits,
        trace: &mut Trace<'_, '_>,
        blockers: &mut Vec<Blocker>,
    ) -> Option<WidthSearch<'s, 'a>> {
        let Self { version, model, scalar, request } = self;
        let mut not_as_asked: Vec<Blocker> = Vec::new();
        let Some(request) = limits.apply(request, &mut not_as_asked) else {
            blockers.append(&mut not_as_asked);
            return None;
        };
        let mut search = WidthSearch {
            version,
            model,
            scalar,
            target,
            rules: rules_for(version, scalar, &request, &limits),
            limits,
            request,
            not_as_asked,
            fitting: FittingVfs::of(version, target),
            runners_up: None,
            scored: Vec::new(),
        };
        if !search.is_hopeless() {
            let ranking = search.rank_vfs(trace);
            search.add_sequences(&ranking.finalists, trace);
            search.settle_best(trace);
            search.runners_up = Some(ranking.runners_up);
        }
        Some(search)
    }

    /// The error has the cause, unless that is only a count too small for any scalable vector.
    fn search_scalable(
        self,
        target: &'s Target,
        trace: &mut Trace<'_, '_>,
    ) -> Result<WidthSearch<'s, 'a>, Option<NoScalableForm>> {
        let limits = Limits::of_scalable(self.version, target, target.vscale().ok_or(None)?);
        if !limits.allow_two_lanes() {
            return Err(Some(NoScalableForm::Dependence));
        }
        let search = self.search(target, limits, trace, &mut Vec::new()).ok_or(None)?;
        if search.has_possible_sequence() { Ok(search) } else { Err(self.version.stages.scalable_lack()) }
    }
}

//! What is shown for one loop, or for one seed of straight-line code.

use annotate_snippets::{Group, Level};
use itertools::Itertools;
use vplan_vectorize::{Decision, Reason, Tail, vf_text};

use super::excerpt::{Excerpts, Mark};
use crate::remarks::{LoopReport, Obstacle, ScheduleReport, SeedReport};
use crate::symbol;
use crate::text::count;

pub fn for_loop(report: &LoopReport, advice: Vec<String>, excerpts: &mut Excerpts) -> Group<'static> {
    let function = report.function_name();
    let (level, verdict, label) = match &report.decision {
        Some(decision) => (Level::NOTE, "vectorized", format!("expected to run {:.1} times as fast", decision.speedup)),
        None if report.refusal().is_some_and(|it| it.reason == Reason::WithinIteration) => {
            (Level::NOTE, "not vectorized", "its iterations run one by one, each in vectors".into())
        }
        None => (Level::WARNING, "not vectorized", "this loop stays scalar".into()),
    };
    let mut title = level.primary_title(format!("loop in `{function}` {verdict}"));
    if let Some(main) = report.refusal() {
        title = title.id(main.reason.name());
    }

    let mut marks = vec![Mark { place: report.place.clone(), label }];
    let prefix = if report.decision.is_some() { "not as asked: " } else { "" };
    report.obstacles.iter().for_each(|obstacle| mark_obstacle(obstacle, prefix, &mut marks));
    if let Some(schedule) = &report.schedule {
        marks.extend(
            schedule
                .loops
                .iter()
                .map(|(name, place)| Mark { place: place.clone(), label: format!("the loop `{name}`") })
                .filter(|mark| mark.place.is_some()),
        );
        schedule.obstacle.iter().for_each(|obstacle| mark_obstacle(obstacle, "", &mut marks));
    }
    // Any other refusal has its cause elsewhere.
    let is_by_cost = report.decision.is_some() || report.obstacles.iter().any(|it| it.reason == Reason::NotProfitable);
    let costs = report.costs.as_ref().filter(|_| is_by_cost);
    let verb = if report.decision.is_some() { "done" } else { "in vectors, this would be done" };
    for work in costs.iter().flat_map(|costs| &costs.lane_work) {
        let kinds = work.kinds.iter().map(|kind| symbol::demangle(kind)).join(", ");
        marks.push(Mark { place: work.place.clone(), label: format!("{verb} lane by lane: {kinds}") });
    }
    let (elements, unplaced) = excerpts.show(marks);

    let description = report.decision.iter().flat_map(|it| {
        report.schedule.as_ref().map_or_else(|| describe(it), |schedule| describe_schedule(schedule, it))
    });
    let notes = unplaced.into_iter().chain(description).chain(costs.map(|costs| {
        let subject =
            if report.decision.is_some() { "the main loop takes" } else { "the best vector loop that was tried takes" };
        format!("{subject} {}", costs.listing.summary())
    }));
    Group::with_title(title)
        .elements(elements)
        .elements(notes.map(|note| Level::NOTE.message(note)))
        .elements(advice.into_iter().map(|help| Level::HELP.message(help)))
}

fn mark_obstacle(obstacle: &Obstacle, prefix: &str, marks: &mut Vec<Mark>) {
    marks.push(Mark { place: obstacle.place.clone(), label: format!("{prefix}{obstacle}") });
    if obstacle.other.is_some() && obstacle.other != obstacle.place {
        marks.push(Mark { place: obstacle.other.clone(), label: "the other access".into() });
    }
}

pub fn for_seed(report: &SeedReport, excerpts: &mut Excerpts) -> Group<'static> {
    let (level, label) = match report.is_vectorized() {
        true => (Level::NOTE, "this straight-line code runs in vectors"),
        false => (Level::WARNING, "this straight-line code stays scalar"),
    };
    let mut marks = vec![Mark { place: report.place.clone(), label: label.into() }];
    for (place, reason) in report.packs() {
        let label = format!("lanes are filled one by one, as {} [{reason}]", reason.describe());
        marks.push(Mark { place: place.cloned(), label });
    }
    let (elements, unplaced) = excerpts.show(marks);
    Group::with_title(level.primary_title(report.summary()))
        .elements(elements)
        .elements(unplaced.into_iter().map(|note| Level::NOTE.message(note)))
}

fn describe(decision: &Decision) -> Vec<String> {
    let &Decision { vf, uf, is_scalable, .. } = decision;
    let main = format!(
        "the main loop does {} iterations at a time, in {} of {} lanes",
        vf_text(vf * uf, is_scalable),
        count(uf as usize, "vector"),
        vf_text(vf, is_scalable)
    );
    let kind = match decision.no_scalable_form {
        Some(cause) => Some(format!("its vectors have a fixed width, since {cause}")),
        None => is_scalable.then(|| "`vscale` grows with the length of the machine's vectors".to_owned()),
    };
    let epilogues = decision.epilogue_vfs.iter().zip(&decision.scalable_epilogues);
    let lanes = epilogues.map(|(&vf, &is_scalable)| vf_text(vf, is_scalable)).join(", then ");
    let tail = match decision.tail {
        Tail::Scalar => "the scalar loop does the rest".into(),
        Tail::Epilogue => format!("vectors of {lanes} lanes and the scalar loop do the rest"),
        Tail::Masked => "vectors under a mask do the rest".into(),
        Tail::Fold => "it runs under a mask, so nothing is left over".into(),
        Tail::Overlap => "a last vector that overlaps the one before it does the rest".into(),
        other => format!("its tail is `{other}`"),
    };
    let checks = count(decision.checks as usize, "run-time check");
    let checks = (decision.checks > 0).then(|| format!("{checks} must pass first, or the scalar loop does it all"));
    let reshaping = decision.reshaping.map(|reshaping| reshaping.describe().into());
    [main, tail].into_iter().chain(kind).chain(reshaping).chain(checks).collect()
}

fn describe_schedule(schedule: &ScheduleReport, decision: &Decision) -> Vec<String> {
    let checks = count(decision.checks as usize, "run-time check");
    vec![
        format!("the nest is scheduled as a whole: {}", schedule.steps.join(", ")),
        format!("it becomes\n{}", schedule.outline.join("\n")),
        format!("its sizes must be large enough and {checks} must pass, or its loops run in their own order"),
    ]
}

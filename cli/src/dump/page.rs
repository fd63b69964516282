//! The dump as one page. Its style and its script are inside it, and it may load nothing.

mod costs;
mod machine_code;

use anyhow::Result;
use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use vplan::dump::Changes;
use vplan_vectorize::{Decision, Tail};

use self::costs::Costs;
use super::assembly::Assembly;
use super::trace::{LoopTrace, Step};
use crate::explain::excerpt;
use crate::remarks::{Place, ScheduleReport};
use crate::source::SourceFiles;
use crate::text::{count, printable};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
/// The most lines of a loop's source that are shown.
const MAX_SOURCE_LINES: u32 = 12;

/// The whole page. `advice` has a list for each loop. Without assembly, the page says why it has none.
pub fn render(loops: &[LoopTrace], advice: &[Vec<String>], assembly: &Result<Assembly>, file: &str) -> String {
    let vectorized = loops.iter().filter(|trace| trace.report.decision.is_some()).count();
    let mut files = SourceFiles::default();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (file) " – vplan" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                nav.loops aria-label="Loops" {
                    h1 { (file) }
                    p { (vectorized) " of " (count(loops.len(), "loop")) " vectorized" }
                    @for (trace, number) in loops.iter().zip(1..) { (loop_link(trace, number)) }
                }
                main {
                    @if loops.is_empty() { p.empty { "No loop reaches the vectorizer." } }
                    @for ((trace, advice), number) in loops.iter().zip(advice).zip(1..) {
                        @let assembly = assembly.as_ref().map(|_| machine_code::template_id(loops, number - 1));
                        (Section { trace, id: format!("loop{number}"), advice, assembly }.render(&mut files))
                    }
                }
                @if let Ok(assembly) = assembly { (machine_code::templates(loops, assembly)) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string() + "\n"
}

fn loop_link(trace: &LoopTrace, number: usize) -> Markup {
    let report = &trace.report;
    html! {
        a href={ "#loop" (number) } title=(report.function_name()) {
            b { (report.function_name()) }
            small { @if let Some(place) = &report.place { "line " (excerpt::position(place).1) } }
            @if let Some(Decision { vf, uf, .. }) = report.decision { span.tag.done { (vf) " × " (uf) } }
            @if let Some(main) = report.refusal() { span.tag.refused { (main.reason) } }
        }
    }
}

fn schedule_part(schedule: &ScheduleReport) -> Markup {
    html! {
        div {
            h3 { "Schedule" }
            pre.schedule { (schedule.outline.join("\n")) }
        }
        div.schedule-steps {
            h3 { "Its steps" }
            ol { @for step in &schedule.steps { li { (step) } } }
            p.place {
                (schedule.loops.iter().filter_map(|(name, place)| Some(format!("{name}: line {}", place.as_ref()?.shown.line))).join(", "))
            }
            @if let Some(obstacle) = &schedule.obstacle {
                p {
                    span.tag.refused { (obstacle.reason) } " " (obstacle)
                    @for place in obstacle.place.iter().chain(&obstacle.other) { " " span.place { (excerpt::shown(place)) } }
                }
            }
        }
    }
}

/// The part of the page for one loop.
struct Section<'t> {
    trace: &'t LoopTrace,
    id: String,
    advice: &'t [String],
    /// The id of its function's assembly.
    assembly: Result<String, &'t anyhow::Error>,
}

impl Section<'_> {
    fn render(&self, files: &mut SourceFiles) -> Markup {
        let report = &self.trace.report;
        let costs = Costs::new(self.trace, &self.id);
        html! {
            section.loop id=(self.id) {
                header {
                    h2 { code { (report.function_name()) } }
                    @if let Some(place) = &report.place { span.place { (excerpt::shown(place)) } }
                    @match &report.decision {
                        Some(decision) => span.tag.done { (format!("vectorized, expected to run {:.1} times as fast", decision.speedup)) },
                        None => span.tag.refused { "not vectorized" },
                    }
                }
                div.summary {
                    @if let Some(schedule) = &report.schedule {
                        div.stacked { (self.source(files).unwrap_or_default()) (self.outcome()) }
                        (schedule_part(schedule))
                    } @else {
                        (self.source(files).unwrap_or_default())
                        (self.outcome())
                    }
                }
                nav.tabs aria-label="Views" {
                    @if costs.is_some() { a data-view="costs" href={ "#" (self.id) } { "Costs" } }
                    @if let Some(step) = self.first_step() { a data-view="transforms" href={ "#" (step) } { "Transforms" } }
                    a data-view="assembly" href={ "#" (self.id) "-assembly" } { "Assembly" }
                }
                @if let Some(costs) = &costs { (costs.render()) }
                @if !self.trace.stages.is_empty() { div.view.transforms { (self.steps()) (self.drawings()) } }
                (self.assembly())
            }
        }
    }

    fn outcome(&self) -> Markup {
        html! {
            div {
                @if let Some(decision) = &self.trace.report.decision { (self.chain(decision)) }
                (self.blockers().unwrap_or_default())
            }
        }
    }

    fn assembly(&self) -> Markup {
        html! {
            div.view.assembly id={ (self.id) "-assembly" } {
                @match &self.assembly {
                    Ok(template) => {
                        p {
                            "The whole function, as llc compiles vplan's output. A compiler runs a few more passes first."
                            @if self.trace.report.decision.is_some() { " The vector loops of this loop are marked." }
                        }
                        div.code data-function=(template) {}
                    }
                    Err(error) => p.missing { "There is no assembly: " (format!("{error:#}")) },
                }
            }
        }
    }

    /// The step that the transforms open on: the last of the main stage, or else of all.
    fn first_step(&self) -> Option<String> {
        let stages = &self.trace.stages;
        let main = stages.iter().position(|stage| stage.name.starts_with("main "));
        let index = main.or(stages.len().checked_sub(1))?;
        Some(self.step_id(index, stages[index].runs().count() - 1))
    }

    /// The lines from the start of the loop to the last nearby one that a recipe or a blocker comes from.
    fn source(&self, files: &mut SourceFiles) -> Option<Markup> {
        let report = &self.trace.report;
        let (path, first, _) = excerpt::position(report.place.as_ref()?);
        let lines_of = |places: &mut dyn Iterator<Item = &Place>| {
            places.map(excerpt::position).filter(|at| at.0 == path).map(|at| at.1).collect_vec()
        };
        let blamed = lines_of(&mut report.obstacles.iter().flat_map(|it| it.place.iter().chain(&it.other)));
        let used = lines_of(&mut self.trace.places.values());
        let is_near = |line: &&u32| (first..first.saturating_add(MAX_SOURCE_LINES)).contains(line);
        let last = *used.iter().chain(&blamed).filter(is_near).max().unwrap_or(&first);
        let lines = (1..=last).zip(files.text(&path)?.trim_start_matches('\u{feff}').lines()).skip(first as usize - 1);
        let lines = Some(lines.collect_vec()).filter(|lines| !lines.is_empty())?;
        Some(html! {
            div.source {
                h3 { "Source" }
                pre { @for (number, line) in lines { span.blamed[blamed.contains(&number)] { i { (number) } (printable(line)) } } }
            }
        })
    }

    fn blockers(&self) -> Option<Markup> {
        let report = Some(&self.trace.report).filter(|report| !report.obstacles.is_empty())?;
        Some(html! {
            h3 { @if report.decision.is_some() { "Not as asked" } @else { "Blockers" } }
            ul.blockers {
                @for obstacle in &report.obstacles {
                    li {
                        span.tag.refused { (obstacle.reason) } " " (obstacle)
                        @if let Some(place) = &obstacle.place { " " span.place { (excerpt::shown(place)) } }
                        @if let Some(other) = &obstacle.other { " " span.place { "and " (excerpt::shown(other)) } }
                    }
                }
            }
            @if !self.advice.is_empty() { h3 { "What would help" } }
            ul.advice {
                @for advice in self.advice {
                    li { @for (part, is_code) in advice.split('`').zip([false, true].into_iter().cycle()) {
                        @if is_code { code { (part) } } @else { (part) }
                    } }
                }
            }
        })
    }

    fn step_id(&self, stage: usize, step: usize) -> String {
        format!("{}-{}-{}", self.id, stage + 1, step + 1)
    }

    /// The stages in the order that they run. Each that has a plan of its own links to that plan's last step.
    fn chain(&self, decision: &Decision) -> Markup {
        let stages = self
            .trace
            .stages
            .iter()
            .enumerate()
            .filter(|(_, stage)| !["loop", "chain", "versions"].contains(&&*stage.name));
        let has_remainder = matches!(decision.tail, Tail::Scalar | Tail::Epilogue);
        html! {
            h3 { @if self.trace.report.schedule.is_some() { "Stages of its hottest loop" } @else { "Chain of stages" } }
            ol.chain {
                @if decision.checks > 0 {
                    li { span { b { (count(decision.checks as usize, "check")) } "at run time" } }
                }
                @for (index, stage) in stages {
                    @let (role, width) = stage.name.rsplit_once(' ').unwrap_or((&stage.name, ""));
                    li { a href={ "#" (self.step_id(index, stage.runs().count() - 1)) } { b { (role) } (width.replace('x', " × ")) } }
                }
                li { span { b { "scalar loop" } @if has_remainder { "what is left" } @else { "only as a fallback" } } }
            }
        }
    }

    fn steps(&self) -> Markup {
        html! {
            nav.steps aria-label="Transforms" {
                @for (index, stage) in self.trace.stages.iter().enumerate() {
                    h4 { (stage.name) }
                    @for (position, run) in stage.runs().enumerate() {
                        a.idle[position > 0 && run[0].is_idle()] href={ "#" (self.step_id(index, position)) } {
                            span.name { (names(run)) }
                            @for (number, sign, class) in marks(run[0].snapshot.changes()) { span class=(class) { (sign) (number) } }
                        }
                    }
                }
            }
        }
    }

    fn drawings(&self) -> Markup {
        let describe = |location| self.trace.places.get(&location).map(excerpt::shown);
        html! {
            div.drawings {
                @for (index, stage) in self.trace.stages.iter().enumerate() {
                    @for (position, run) in stage.runs().enumerate() {
                        @let changes = run[0].snapshot.changes();
                        figure id=(self.step_id(index, position)) {
                            figcaption {
                                span.name { b { (stage.name) } " after " b { (names(run)) } }
                                @for (number, sign, class) in marks(changes) { span class=(class) { (sign) " " (number) " " (class) } }
                                @if changes.blocks > 0 { span { (count(changes.blocks, "block")) " new, changed or gone" } }
                                @if changes.is_empty() { span { @if position == 0 { "a new plan" } @else { "no change" } } }
                            }
                            div.canvas { (PreEscaped(run[0].snapshot.svg(&describe))) }
                        }
                    }
                }
            }
        }
    }
}

fn names(run: &[Step]) -> String {
    run.iter().map(|step| &step.transform).join(", ")
}

fn marks(changes: Changes) -> impl Iterator<Item = (usize, char, &'static str)> {
    let Changes { added, changed, moved, removed, .. } = changes;
    let all = [(added, '+', "added"), (changed, '~', "changed"), (moved, '>', "moved"), (removed, '−', "removed")];
    all.into_iter().filter(|&(number, ..)| number > 0)
}

//! The dumps as text and as DOT.

use itertools::Itertools;
use vplan::dump::Snapshot;
use vplan_vectorize::Candidate;

use super::candidates::{HEADINGS, Pick, cells, figure, stage_name, title, width_text};
use super::trace::LoopTrace;

/// A plan to show, with what it is.
struct Shown<'t> {
    caption: String,
    snapshot: &'t Snapshot,
    is_repeat: bool,
}

/// The plan after each of these transforms or, with none, the final one.
fn shown<'t>(trace: &'t LoopTrace, after: &[String]) -> Vec<Shown<'t>> {
    if after.is_empty() {
        let result = trace.result.iter();
        return result.map(|snapshot| Shown { caption: "final plan".into(), snapshot, is_repeat: false }).collect();
    }
    let is_all = after.iter().any(|name| name == "all");
    let steps = trace.stages.iter().flat_map(|stage| stage.steps.iter().enumerate().map(move |step| (stage, step)));
    let steps = steps.filter(|(_, (_, step))| is_all || after.contains(&step.transform));
    let show = steps.map(|(stage, (index, step))| Shown {
        caption: format!("{}, after {}", stage.name, step.transform),
        snapshot: &step.snapshot,
        is_repeat: is_all && index > 0 && step.is_idle(),
    });
    show.collect()
}

/// Each loop's remark and its table of candidates. Then come the candidates of `picks` and the plans `after` some transforms
/// or, with neither, the costs of the main loop and the final plan.
pub fn text(loops: &[LoopTrace], after: &[String], picks: &[Pick], file: &str) -> String {
    let of_loop = |trace: &LoopTrace| {
        let mut out = trace.report.text(file);
        if !trace.candidates.is_empty() {
            out += &format!("\ncandidates:\n{}", table(&trace.candidates));
        }
        for number in picks.iter().filter_map(|pick| pick.find(&trace.candidates)) {
            out += &opened(number, &trace.candidates[number]);
        }
        if after.is_empty() && !picks.is_empty() {
            return out;
        }
        if let Some(costs) = trace.report.costs.as_ref().filter(|_| after.is_empty()) {
            let role = if trace.report.decision.is_some() { "main" } else { "rejected" };
            out += &format!("\ncosts of {role} {}:\n{}", width_text(&costs.listing), costs.listing);
        }
        for Shown { caption, snapshot, is_repeat } in shown(trace, after) {
            out += &if is_repeat { format!("\n{caption}: no change\n") } else { format!("\n{caption}:\n{snapshot}") };
        }
        out
    };
    if loops.is_empty() { format!("{file}: no loops\n") } else { loops.iter().map(of_loop).join("\n") }
}

fn table(candidates: &[Candidate]) -> String {
    let row = |(number, it): (usize, &Candidate)| (cells(number, it), if it.is_chosen { "chosen" } else { "" });
    let rows =
        [(HEADINGS.map(String::from), "")].into_iter().chain(candidates.iter().enumerate().map(row)).collect_vec();
    let [vfs, tails, limits] =
        [1, 3, 6].map(|column| rows.iter().map(|(cells, _)| cells[column].len()).max().unwrap_or(0));
    let line = |([number, vf, uf, tail, cycles, score, limit], note): ([String; 7], &str)| {
        let line = format!(
            "  {number:>3}  {vf:>vfs$}  {uf:>2}  {tail:tails$} {cycles:>10} {score:>10}  {limit:limits$}  {note}"
        );
        line.trim_end().to_owned() + "\n"
    };
    rows.into_iter().map(line).collect()
}

/// A candidate with the costs of all its stages.
fn opened(number: usize, candidate: &Candidate) -> String {
    let mut out = format!("\ncandidate {number}: {}; score {}\n", title(candidate), figure(candidate.score));
    for (position, listing) in candidate.stages.iter().enumerate() {
        out += &format!("\ncosts of {}:\n{listing}", stage_name(candidate, position));
    }
    out
}

/// Each loop's remark as a comment, and a graph for each of its plans.
pub fn dot(loops: &[LoopTrace], after: &[String], file: &str) -> String {
    let mut out = if loops.is_empty() { format!("// {file}: no loops\n") } else { String::new() };
    for trace in loops {
        let remark = trace.report.text(file);
        out.extend(remark.lines().map(|line| format!("// {line}\n")));
        for Shown { caption, snapshot, .. } in shown(trace, after).into_iter().filter(|shown| !shown.is_repeat) {
            out += &snapshot.dot(&format!("{}\n{caption}", trace.report.title(file)));
        }
    }
    out
}

//! The dumps as text and as DOT.

use itertools::Itertools;
use vplan::dump::Snapshot;
use vplan_vectorize::Candidate;

use super::trace::LoopTrace;

/// The headings of a table of candidates.
pub const HEADINGS: [&str; 5] = ["VF", "UF", "tail", "cycles", "score"];

/// A row of that table.
pub fn cells(candidate: &Candidate) -> [String; 5] {
    let tail = match (candidate.vf, candidate.epilogue_vfs.as_slice()) {
        (1, _) => "-".into(),
        (_, []) => candidate.tail.to_string(),
        (_, lanes) => format!("{} {}", candidate.tail, lanes.iter().format(", ")),
    };
    let cost = |cost: f64| if cost.is_finite() { format!("{cost:.3}") } else { "impossible".into() };
    [
        candidate.vf.to_string(),
        candidate.uf.to_string(),
        tail,
        cost(candidate.cycles_per_iteration),
        cost(candidate.score),
    ]
}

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

/// Each loop's remark, its candidates and its plans.
pub fn text(loops: &[LoopTrace], after: &[String], file: &str) -> String {
    let of_loop = |trace: &LoopTrace| {
        let mut out = trace.report.text(file);
        if !trace.candidates.is_empty() {
            out += &format!("\ncandidates:\n{}", table(&trace.candidates));
        }
        for Shown { caption, snapshot, is_repeat } in shown(trace, after) {
            out += &if is_repeat { format!("\n{caption}: no change\n") } else { format!("\n{caption}:\n{snapshot}") };
        }
        out
    };
    if loops.is_empty() { format!("{file}: no loops\n") } else { loops.iter().map(of_loop).join("\n") }
}

fn table(candidates: &[Candidate]) -> String {
    let rows = candidates.iter().map(|candidate| (cells(candidate), if candidate.is_chosen { "  chosen" } else { "" }));
    let rows = [(HEADINGS.map(String::from), "")].into_iter().chain(rows).collect_vec();
    let width = rows.iter().map(|([_, _, tail, ..], _)| tail.len()).max().unwrap_or(0);
    let line = |([vf, uf, tail, cycles, score], note): ([String; 5], _)| {
        format!("  {vf:>2}  {uf:>2}  {tail:width$} {cycles:>10} {score:>10}{note}\n")
    };
    rows.into_iter().map(line).collect()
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

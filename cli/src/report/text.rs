//! The report for people.

use std::path::Path;

use itertools::Itertools;
use vplan_vectorize::{CheckKind, Fallback, Reason};

use super::totals::{Ranking, Total};
use crate::counts::{Blocker, Check, Position};
use crate::symbol::demangle;
use crate::text::{count, printable};

/// The most blockers, and the most checks, that are shown for one loop.
const MAX_CAUSES: usize = 6;

/// The first `top` loops.
pub fn render(ranking: &Ranking, top: usize) -> String {
    if ranking.loops.is_empty() {
        return "No loop that is counted has run.\n".into();
    }
    let all = ranking.scalar_cycles + ranking.vector_cycles;
    let mut text = format!(
        "{} ran for an estimated {} cycles, {} of them in scalar code.\n",
        count(ranking.loops.len(), "loop"),
        grouped(all as u64),
        percent(if all > 0.0 { ranking.scalar_cycles / all } else { 0.0 }),
    );
    for (total, rank) in ranking.loops.iter().take(top).zip(1..) {
        text += &format!("\n{rank:3}. {:>6}  {}\n", percent(ranking.share(total)), printable(&heading(total)));
        text.extend(details(total).iter().map(|line| format!("{:13}{}\n", "", printable(line))));
    }
    if let Some(rest) = ranking.loops.get(top..).filter(|rest| !rest.is_empty()) {
        let share = percent(rest.iter().map(|total| ranking.share(total)).sum());
        text +=
            &format!("\n{share} of the scalar time is in {}; `--top 0` shows all.\n", count(rest.len(), "other loop"));
    }
    text
}

fn heading(total: &Total) -> String {
    let mut text = total.place.as_ref().map(|place| format!("{}: ", shown(place))).unwrap_or_default();
    let mut names = total.functions.iter().map(|symbol| demangle(symbol)).unique();
    text += &format!("loop in `{}`", names.next().unwrap_or_default());
    match names.count() {
        0 => {}
        others => text += &format!(" and {}", count(others, "other function")),
    }
    text.extend(total.crate_name.iter().map(|name| format!(", of the crate `{name}`")));
    text
}

fn details(total: &Total) -> Vec<String> {
    let mut lines = vec![format!(
        "{} cycles in scalar code: {} in {}",
        grouped(total.scalar_cycles.round() as u64),
        many(total.scalar_iterations, "scalar iteration"),
        many(total.entries, "run"),
    )];
    lines.extend(total.written_at.iter().map(|place| format!("the loop itself is at {}", shown(place))));
    if total.is_vectorized {
        lines.extend(stages(total));
    }
    lines.extend(at_most(total.checks.iter().map(failure), "failed check"));
    let verdict = if total.is_vectorized { "a copy is not vectorized" } else { "not vectorized" };
    lines.extend(at_most(total.blockers.iter().map(|it| format!("{verdict}: {}", blocker(it))), "blocker"));
    if total.has_straight_line {
        lines.push("its iterations hold vectorized straight-line code, whose time is not counted as scalar".into());
    } else if total.has_vectors {
        lines.push("its iterations hold vector instructions of the source, whose time is not counted as scalar".into());
    }
    lines
}

fn stages(total: &Total) -> Vec<String> {
    if total.vector_iterations() == 0 {
        return vec!["vectorized, but its vector code never ran".into()];
    }
    let used = total.stages.iter().filter(|&&(_, iterations)| iterations > 0);
    let used = used.map(|&((vf, uf), iterations)| format!("{} at vf {vf}, uf {uf}", grouped(iterations))).join("; ");
    let mut lines =
        vec![format!("vectorized, and its stages did {}: {used}", many(total.vector_iterations(), "iteration"))];
    if total.scalar_iterations > 0 && total.checks.is_empty() && total.blockers.is_empty() {
        lines.push("no check failed: the scalar iterations are those before and after the vectors of a run".into());
    }
    lines
}

fn failure(check: &Check) -> String {
    let access = |noun: &str, place: &Option<Position>| match place {
        Some(place) => format!("the {noun} at {}", shown(place)),
        None if noun == "access" => "an access".into(),
        None => format!("a {noun}"),
    };
    let pair = || format!("{} and {}", access("store", &check.place), access("access", &check.other));
    let kind = CheckKind::ALL.iter().find(|kind| kind.name() == check.kind);
    let cause = match (kind, check.number) {
        (Some(CheckKind::TooFewIterations), Some(least)) => {
            format!("too few iterations: vectors need at least {least}")
        }
        (Some(CheckKind::Overlap), Some(lanes)) => format!("{} overlap within {lanes} iterations", pair()),
        (Some(CheckKind::Overlap), None) => format!("the ranges of {} overlap", pair()),
        (Some(CheckKind::Stride), Some(stride)) => {
            format!("the stride of {} is not {stride}", access("access", &check.place))
        }
        _ => check.text.clone(),
    };
    let fallback = Fallback::ALL.iter().find(|fallback| fallback.name() == check.fallback);
    let fallback = fallback.map_or(check.fallback.as_str(), |fallback| fallback.describe());
    format!("a check failed {}, and {fallback} ran: {cause} [{}]", many(check.failures, "time"), check.kind)
}

fn blocker(blocker: &Blocker) -> String {
    let mut text = blocker.text.clone();
    if blocker.reason == Reason::InnerLoop.name() {
        text += ", and these are the iterations which that loop left scalar";
    }
    text.extend(blocker.place.iter().map(|place| format!(", at {}", shown(place))));
    let other = blocker.other.iter().filter(|_| blocker.other != blocker.place);
    text.extend(other.map(|other| format!(" and {}", shown(other))));
    format!("{text} [{}]", blocker.reason)
}

fn at_most(lines: impl Iterator<Item = String>, noun: &str) -> Vec<String> {
    let mut lines = lines.collect_vec();
    if lines.len() > MAX_CAUSES {
        let others = lines.split_off(MAX_CAUSES - 1).len();
        lines.push(format!("and {}", count(others, &format!("other {noun}"))));
    }
    lines
}

/// A place under the current folder is shown from there.
fn shown(place: &Position) -> String {
    let path = Path::new(&place.file);
    let path = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path);
    format!("{}:{}:{}", path.display(), place.line, place.column)
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn many(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// A number with commas between its thousands.
fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

//! The report as JSON. Scripts rely on the names of these fields.

use serde::Serialize;

use super::totals::Ranking;
use crate::counts::Position;

#[derive(Serialize)]
struct Report<'a> {
    scalar_cycles: f64,
    vector_cycles: f64,
    loops: Vec<Loop<'a>>,
}

#[derive(Serialize)]
struct Loop<'a> {
    location: Option<String>,
    written_at: Option<String>,
    #[serde(rename = "crate")]
    crate_name: Option<&'a str>,
    functions: Vec<&'a str>,
    vectorized: bool,
    straight_line: bool,
    scalar_cycles: f64,
    share: f64,
    vector_cycles: f64,
    entries: u64,
    scalar_iterations: u64,
    vector_iterations: u64,
    stages: Vec<Stage>,
    failed_checks: Vec<Check<'a>>,
    blockers: Vec<Blocker<'a>>,
}

#[derive(Serialize)]
struct Stage {
    vf: u32,
    uf: u32,
    iterations: u64,
}

#[derive(Serialize)]
struct Check<'a> {
    kind: &'a str,
    text: &'a str,
    location: Option<String>,
    other: Option<String>,
    number: Option<i64>,
    fallback: &'a str,
    failures: u64,
}

#[derive(Serialize)]
struct Blocker<'a> {
    reason: &'a str,
    text: &'a str,
    location: Option<String>,
    other: Option<String>,
}

/// The first `top` loops, on one line.
pub fn render(ranking: &Ranking, top: usize) -> serde_json::Result<String> {
    let spelled = |place: &Option<Position>| place.as_ref().map(|it| format!("{}:{}:{}", it.file, it.line, it.column));
    let loops = ranking.loops.iter().take(top).map(|total| {
        let checks = total.checks.iter().map(|check| Check {
            kind: &check.kind,
            text: &check.text,
            location: spelled(&check.place),
            other: spelled(&check.other),
            number: check.number,
            fallback: &check.fallback,
            failures: check.failures,
        });
        let blockers = total.blockers.iter().map(|blocker| Blocker {
            reason: &blocker.reason,
            text: &blocker.text,
            location: spelled(&blocker.place),
            other: spelled(&blocker.other),
        });
        Loop {
            location: spelled(&total.place),
            written_at: spelled(&total.written_at),
            crate_name: total.crate_name.as_deref(),
            functions: total.functions.iter().map(String::as_str).collect(),
            vectorized: total.is_vectorized,
            straight_line: total.has_straight_line,
            scalar_cycles: total.scalar_cycles.round(),
            share: (ranking.share(total) * 1e4).round() / 1e4,
            vector_cycles: total.vector_cycles.round(),
            entries: total.entries,
            scalar_iterations: total.scalar_iterations,
            vector_iterations: total.vector_iterations(),
            stages: total.stages.iter().map(|&((vf, uf), iterations)| Stage { vf, uf, iterations }).collect(),
            failed_checks: checks.collect(),
            blockers: blockers.collect(),
        }
    });
    let scalar_cycles = ranking.scalar_cycles.round();
    let vector_cycles = ranking.vector_cycles.round();
    Ok(serde_json::to_string(&Report { scalar_cycles, vector_cycles, loops: loops.collect() })? + "\n")
}

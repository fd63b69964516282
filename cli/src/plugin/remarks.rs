//! Remarks as messages to the shim, which hands them to LLVM's diagnostics. `shim/remarks.h` reads them.

use super::channel::Channel;
use crate::remarks::{LoopReport, Place, SeedReport};

/// The names that flags such as `-Rpass` know the two vectorizers by.
const LOOP_PASS: &str = "loop-vectorize";
const STRAIGHT_PASS: &str = "slp-vectorizer";

/// A piece of a remark's text, after the key that it has in an optimization record.
type Part = (&'static str, String);

fn text(text: impl Into<String>) -> Part {
    ("String", text.into())
}

/// The first three fields are its kind, its pass and its name.
fn push(channel: &mut Channel, heading: [&str; 3], place: Option<&Place>, parts: &[Part]) {
    let at =
        place.map(|Place { written, .. }| [written.file.clone(), written.line.to_string(), written.column.to_string()]);
    let at = at.unwrap_or_default();
    let mut fields = vec!["remark"];
    fields.extend(heading);
    fields.extend(at.iter().map(String::as_str));
    fields.extend(parts.iter().flat_map(|(key, value)| [*key, value.as_str()]));
    channel.push(&fields);
}

/// What became of a loop, and each of its blockers.
pub fn of_loop(channel: &mut Channel, report: &LoopReport) {
    let place = report.place.as_ref();
    let verdict = if report.decision.is_some() { "not vectorized as requested" } else { "not vectorized" };
    for obstacle in &report.obstacles {
        let parts = [text(format!("loop {verdict}: {obstacle}"))];
        push(channel, ["analysis", LOOP_PASS, obstacle.reason.name()], obstacle.place.as_ref().or(place), &parts);
    }
    if let Some(decision) = &report.decision {
        let parts = [
            text("vectorized loop (vectorization width: "),
            ("VectorizationFactor", vplan_vectorize::vf_text(decision.vf, decision.is_scalable)),
            text(", interleaved count: "),
            ("InterleaveCount", decision.uf.to_string()),
            text(")"),
        ];
        push(channel, ["passed", LOOP_PASS, "Vectorized"], place, &parts);
    }
    if let Some(schedule) = &report.schedule {
        push(channel, ["analysis", LOOP_PASS, "schedule"], place, &[text(schedule.summary())]);
        for obstacle in schedule.obstacle.iter() {
            push(
                channel,
                ["analysis", LOOP_PASS, obstacle.reason.name()],
                obstacle.place.as_ref().or(place),
                &[text(obstacle.to_string())],
            );
        }
    }
    if let Some(main) = report.refusal() {
        push(channel, ["missed", LOOP_PASS, "MissedDetails"], place, &[text(format!("loop not vectorized: {main}"))]);
    }
}

/// The warning for a loop whose pragma is not obeyed.
pub fn of_pragma(channel: &mut Channel, report: &LoopReport) {
    let parts = report.refusal().map(|main| text(format!("loop not vectorized: {main}")));
    push(channel, ["failure", LOOP_PASS, "FailedRequestedVectorization"], report.place.as_ref(), parts.as_slice());
}

/// What became of straight-line code, and each bundle that is packed.
pub fn of_seed(channel: &mut Channel, report: &SeedReport) {
    let place = report.place.as_ref();
    for (own_place, reason) in report.packs() {
        let parts = [text(format!("values stay scalar: {}", reason.describe()))];
        push(channel, ["analysis", STRAIGHT_PASS, reason.name()], own_place.or(place), &parts);
    }
    let [kind, name] = if report.is_vectorized() { ["passed", "Vectorized"] } else { ["missed", "NotBeneficial"] };
    push(channel, [kind, STRAIGHT_PASS, name], place, &[text(report.summary())]);
}

//! `vplan explain`: what became of each loop, shown in its source.

pub mod advice;
pub mod excerpt;

use std::io::Write;

use annotate_snippets::{Group, Level, Renderer};
use anyhow::Result;
use itertools::Itertools;
use vplan_vectorize::{Decision, Tail};

use self::excerpt::{Excerpts, Mark};
use crate::flags::PassFlags;
use crate::passes;
use crate::report::LoopReport;
use crate::source::{Language, Source};
use crate::text::count;

/// The arguments of `vplan explain`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    passes: PassFlags,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    let ir = arguments.source.scalar_ir()?;
    let done = passes::run(&ir.input, &arguments.passes, ir.scope)?;
    done.warn(&ir.input, &arguments.passes);

    let mut excerpts = Excerpts::new(ir.language);
    let (own, foreign): (Vec<_>, Vec<_>) =
        done.loops.iter().partition(|report| report.place.as_ref().is_none_or(excerpt::reaches_user_code));
    // Inlining copies a loop. Copies that fared alike are shown once, and loops with no place are all shown.
    let mut shown: Vec<&LoopReport> = Vec::new();
    let position = |report: &LoopReport| report.place.as_ref().map(excerpt::position);
    for report in own.into_iter().sorted_by_cached_key(|report| position(report)) {
        let here = position(report);
        let mut copies = shown.iter().rev().take_while(|earlier| here.is_some() && position(earlier) == here);
        let reasons = |report: &LoopReport| report.obstacles.iter().map(ToString::to_string).collect_vec();
        if !copies.any(|copy| copy.decision == report.decision && reasons(copy) == reasons(report)) {
            shown.push(report);
        }
    }

    let mut stdout = anstream::stdout().lock();
    for report in &shown {
        writeln!(stdout, "{}\n", Renderer::styled().render(&[explain(report, ir.language, &mut excerpts)]))?;
    }
    let vectorized = shown.iter().filter(|report| report.decision.is_some()).count();
    write!(stdout, "{}: {vectorized} of {} vectorized", arguments.source.file.display(), count(shown.len(), "loop"))?;
    if !foreign.is_empty() {
        write!(stdout, ", not counting {} in system libraries", foreign.len())?;
    }
    writeln!(stdout)?;
    if shown.is_empty() && !ir.language.is_ir() {
        writeln!(
            stdout,
            "note: a loop is gone by now if it was unused, fully unrolled, or turned into a call or a formula"
        )?;
    }
    Ok(())
}

fn explain(report: &LoopReport, language: Language, excerpts: &mut Excerpts) -> Group<'static> {
    let function = report.function_name();
    let (level, verdict, label) = match &report.decision {
        Some(decision) => (Level::NOTE, "vectorized", format!("expected to run {:.1} times as fast", decision.speedup)),
        None => (Level::WARNING, "not vectorized", "this loop stays scalar".into()),
    };
    let mut title = level.primary_title(format!("loop in `{function}` {verdict}"));
    if let Some(main) = report.refusal() {
        title = title.id(main.reason.name());
    }

    let mut marks = vec![Mark { place: report.place.clone(), label }];
    let prefix = if report.decision.is_some() { "not as asked: " } else { "" };
    for obstacle in &report.obstacles {
        marks.push(Mark { place: obstacle.place.clone(), label: format!("{prefix}{obstacle}") });
        if obstacle.other.is_some() && obstacle.other != obstacle.place {
            marks.push(Mark { place: obstacle.other.clone(), label: "the other access".into() });
        }
    }
    let (elements, unplaced) = excerpts.show(marks);

    let notes = unplaced.into_iter().chain(report.decision.iter().flat_map(describe));
    let helps = report.obstacles.iter().filter_map(|obstacle| advice::for_obstacle(obstacle, language));
    let checked = report.decision.as_ref().filter(|decision| decision.checks > 0);
    let helps = helps.chain(checked.map(|_| advice::for_checks(language))).unique();
    Group::with_title(title)
        .elements(elements)
        .elements(notes.map(|note| Level::NOTE.message(note)))
        .elements(helps.map(|help| Level::HELP.message(help)))
}

fn describe(decision: &Decision) -> Vec<String> {
    let Decision { vf, uf, .. } = decision;
    let main = format!(
        "the main loop does {} iterations at a time, in {} of {vf} lanes",
        vf * uf,
        count(*uf as usize, "vector")
    );
    let lanes = decision.epilogue_vfs.iter().join(", then ");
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
    [main, tail].into_iter().chain(reshaping).chain(checks).collect()
}

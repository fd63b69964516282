//! Remarks and warnings from the optimizer, in clang's format and under clang's flags.

use std::path::{Path, PathBuf};

use anyhow::Result;
use regex_lite::Regex;

use crate::failure::{self, Failure};
use crate::input::indent_like;
use crate::remarks::{self, LoopReport, Place, SeedReport};
use crate::source::SourceFiles;
use crate::toolchain::{Compile, Optimizer};

/// The names that clang's flags know the two vectorizers by.
const PASS: &str = "loop-vectorize";
const STRAIGHT_PASS: &str = "slp-vectorizer";

/// clang's three groups of remarks, each with the option that gives the same remarks in opt.
const GROUPS: [(&str, &str); 3] =
    [("pass", "pass-remarks"), ("pass-missed", "pass-remarks-missed"), ("pass-analysis", "pass-remarks-analysis")];

#[derive(Clone, Copy, PartialEq)]
enum Severity {
    Remark,
    Warning,
    Error,
}

/// A file, a line and a column.
type Position = (PathBuf, u32, u32);

/// Prints the diagnostics of one compile job.
pub struct Diagnostics<'a> {
    compile: &'a Compile<'a>,
    /// Whether remarks on loops, and on straight-line code, are wanted in each of [`GROUPS`].
    wanted: [[bool; 3]; 2],
    sources: SourceFiles,
    errors: usize,
}

impl<'a> Diagnostics<'a> {
    /// Reads the job's `-R` flags.
    pub fn new(compile: &'a Compile<'a>) -> Self {
        let matches = |pattern: &str, pass: &str| Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(pass));
        let is_wanted = |group: &str, pass: &str| pattern(compile, group).is_some_and(|it| matches(it, pass));
        let wanted = [PASS, STRAIGHT_PASS].map(|pass| GROUPS.map(|(group, _)| is_wanted(group, pass)));
        Self { compile, wanted, sources: SourceFiles::default(), errors: 0 }
    }

    /// Has LLVM's own passes make the remarks that the job asks for.
    pub fn request_remarks(&self, optimizer: &mut Optimizer) {
        for (group, option) in GROUPS {
            pattern(self.compile, group).into_iter().for_each(|pattern| optimizer.set(option, pattern));
        }
    }

    /// Warns of each `-mllvm` option that is meant for a vectorizer that does not run.
    pub fn warn_of_vectorizer_options(&self) {
        let is_for_vectorizer = |option: &&str| {
            ["vector", "slp", "interleave", "tail-folding", "predicate-over"].iter().any(|word| option.contains(word))
                && !["vector-combine", "vector-library"].iter().any(|word| option.contains(word))
        };
        for option in self.compile.values("-mllvm").filter(is_for_vectorizer) {
            self.warn(&format!("-mllvm {option} has no effect on vplan, which takes its options from VPLAN_FLAGS"));
        }
    }

    /// Prints a warning about vplan itself.
    pub fn warn(&self, message: &str) {
        if !self.compile.has("-w") {
            failure::warn(message);
        }
    }

    /// Prints what the flags ask to hear of a loop.
    pub fn report(&mut self, report: &LoopReport) {
        let [passed, missed, analysis] = self.wanted[0];
        let at = position(report.place.as_ref());
        let unplaced = if at.is_none() { format!(" in function '{}'", report.function_name()) } else { String::new() };
        if analysis {
            let verdict = if report.decision.is_some() { "not vectorized as requested" } else { "not vectorized" };
            for obstacle in &report.obstacles {
                let message = format!("loop {verdict}{unplaced}: {obstacle} [-Rpass-analysis={PASS}]");
                self.print(position(obstacle.place.as_ref()).or(at.clone()), Severity::Remark, &message);
            }
        }
        if let Some(decision) = report.decision.as_ref().filter(|_| passed) {
            let factors = format!("vectorization width: {}, interleaved count: {}", decision.vf, decision.uf);
            self.print(at.clone(), Severity::Remark, &format!("vectorized loop{unplaced} ({factors}) [-Rpass={PASS}]"));
        }
        if let Some(main) = report.refusal() {
            let message = format!("loop not vectorized{unplaced}: {main}");
            if missed {
                self.print(at.clone(), Severity::Remark, &format!("{message} [-Rpass-missed={PASS}]"));
            }
            if report.deserves_warning() {
                self.pass_failed(at, &message);
            }
        }
    }

    /// Prints what the flags ask to hear of straight-line code.
    pub fn report_seed(&mut self, report: &SeedReport) {
        let [passed, missed, analysis] = self.wanted[1];
        let at = position(report.place.as_ref());
        for (place, reason) in report.packs().filter(|_| analysis) {
            let message = format!("values stay scalar: {} [-Rpass-analysis={STRAIGHT_PASS}]", reason.describe());
            self.print(position(place).or(at.clone()), Severity::Remark, &message);
        }
        let (is_wanted, group) = if report.is_vectorized() { (passed, "pass") } else { (missed, "pass-missed") };
        if is_wanted {
            self.print(at, Severity::Remark, &format!("{} [-R{group}={STRAIGHT_PASS}]", report.summary()));
        }
    }

    /// Prints what opt said, which has the form `remark: k.c:3:5: text`.
    pub fn relay(&mut self, said: &[u8]) {
        for line in String::from_utf8_lossy(said).lines() {
            match parse_opt_line(line) {
                // vplan has said this already, and with the cause.
                Some(("warning", _, text))
                    if ["loop not vectorized", "loop not interleaved"].iter().any(|start| text.starts_with(start)) => {}
                Some(("warning", at, text)) => self.pass_failed(at, text),
                Some(("remark", at, text)) => self.print(at, Severity::Remark, text),
                _ => failure::say(line),
            }
        }
    }

    /// Fails if a warning was made an error.
    pub fn finish(self) -> Result<()> {
        if self.errors == 0 {
            return Ok(());
        }
        failure::say(format_args!("{} generated.", crate::text::count(self.errors, "error")));
        Err(Failure::Reported(1).into())
    }

    /// A pragma was not obeyed. clang's `-Wpass-failed` decides how much that matters.
    fn pass_failed(&mut self, at: Option<Position>, message: &str) {
        let mut is_on = true;
        let mut all_are_errors = false;
        let mut is_error = None;
        for flag in self.compile.flags() {
            match flag {
                "-Wpass-failed" => is_on = true,
                "-Wno-pass-failed" | "-Wno-everything" => is_on = false,
                "-Werror" | "-Wno-error" => all_are_errors = flag == "-Werror",
                "-Werror=pass-failed" => (is_on, is_error) = (true, Some(true)),
                "-Wno-error=pass-failed" => is_error = Some(false),
                _ => {}
            }
        }
        if is_on && !self.compile.has("-w") {
            let (severity, cause) = if is_error.unwrap_or(all_are_errors) {
                (Severity::Error, "-Werror,")
            } else {
                (Severity::Warning, "")
            };
            self.print(at, severity, &format!("{message} [{cause}-Wpass-failed=transform-warning]"));
        }
    }

    fn print(&mut self, at: Option<Position>, severity: Severity, message: &str) {
        self.errors += usize::from(severity == Severity::Error);
        let severity = match severity {
            Severity::Remark => "remark",
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        let Some((file, line, column)) = at else {
            return failure::say(format_args!("{}: {severity}: {message}", self.compile.input.display()));
        };
        let mut text = format!("{}:{line}:{column}: {severity}: {message}", file.display());
        if !self.compile.has("-fno-caret-diagnostics")
            && let Some((source, offset)) = self.sources.line(&file, line, column)
        {
            let indent = indent_like(source[..offset].chars());
            text += &format!("\n{line:5} | {}\n      | {indent}^", crate::text::printable(source));
        }
        failure::say(text);
    }
}

/// The passes that a group of remarks is turned on for. The last flag that bears on the group decides.
fn pattern<'a>(compile: &Compile<'a>, group: &str) -> Option<&'a str> {
    compile.flags().rev().filter_map(|flag| flag.strip_prefix("-R")).find_map(|flag| {
        match flag.strip_prefix("no-") {
            Some(name) => (name == group || name == "everything").then_some(None),
            None if flag == group || flag == "everything" => Some(Some(".*")),
            None => flag.strip_prefix(group)?.strip_prefix('=').map(Some),
        }
    })?
}

fn position(place: Option<&Place>) -> Option<Position> {
    place.map(|Place { written, .. }| (remarks::path_of(written), written.line, written.column))
}

fn parse_opt_line(line: &str) -> Option<(&str, Option<Position>, &str)> {
    let (severity, rest) = line.split_once(": ")?;
    let (place, text) = rest.split_once(": ")?;
    let mut parts = place.rsplitn(3, ':');
    let column = parts.next()?.parse().ok()?;
    let line = parts.next()?.parse().ok()?;
    let file = parts.next()?;
    Some((severity, (line > 0).then(|| (Path::new(file).into(), line, column)), text))
}

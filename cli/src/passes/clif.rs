//! Takes a file of Cranelift's text through the loop vectorizer.

use std::ops::Range;

use anyhow::{Result, anyhow, bail};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_reader::{Details, IsaSpec, ParseOptions, SourceMap};
use regex_lite::Regex;
use vplan_ir::Location;
use vplan_llvm::SourceLocation;
use vplan_vectorize::Context;

use super::{Done, Study, Subject, Versions, Written, fault};
use crate::failure::{self, Failure};
use crate::flags::PassFlags;
use crate::input::Input;
use crate::remarks::{LoopReport, Places};
use crate::text::printable;
use crate::timing::Timings;

/// The lines of one function's instructions.
struct Lines<'a> {
    file: &'a str,
    text: &'a str,
    map: &'a SourceMap,
}

impl Places for Lines<'_> {
    fn source_location(&self, location: Location) -> Option<SourceLocation> {
        let line = self.map.location(vplan_cranelift::instruction_at(location).into())?.line_number;
        let indent = self.text.lines().nth(line.checked_sub(1)?)?.find(|it: char| !it.is_whitespace())?;
        Some(SourceLocation::new(self.file, line as u32, indent as u32 + 1))
    }
}

pub(super) fn run<'t, S: Study>(
    input: &Input,
    flags: &PassFlags,
    begin: &dyn Fn(&str) -> S,
) -> Result<(Done<'t>, Vec<S>)> {
    let vectorizes = flags.runs_loop_vectorizer_alone()?;
    let at = |line: usize, cause: &str| Failure::Located(format!("{}:{line}: error: {}", input.name, printable(cause)));
    let text = std::str::from_utf8(&input.bytes).map_err(|error| anyhow!("{} is not UTF-8: {error}", input.name))?;
    let text = text.trim_start_matches('\u{feff}');
    // The reader would take all that follows a comment there for more of the comment.
    if let Some(found) = Regex::new(r"\r[^\r\n]")?.find(text) {
        let line = text[..found.end()].lines().count();
        bail!(at(line, "a line ends in a carriage return alone; save the file with line feeds"));
    }
    // The reader makes room for every number below the greatest.
    let huge = Regex::new(r"(?m)^[^;\n]*?\b(v|ss|dss|gv|sig|fn|region)0*[1-9]\d{7}")?.find(text);
    if let Some(found) = huge {
        bail!(at(text[..found.end()].lines().count(), "the number in a name must be below 10,000,000"));
    }
    let mut timings = Timings::default();
    let file = timings
        .measure("read", || fault::contain("", || Ok(cranelift_reader::parse_test(text, ParseOptions::default()))));
    let file = file.map_err(|_| anyhow!("{}: Cranelift's reader failed on this text", input.name))?;
    let file = file.map_err(|error| at(error.location.line_number, &error.message))?;
    let isa = choose_isa(flags, &file.isa_spec)?;
    let mut options = flags.options();
    options.plan_passes = flags.plan_passes().unwrap_or_default();
    let mut budget = flags.bisect_limit;

    let mut written = String::new();
    let mut copied = 0;
    let mut end = 0;
    let mut symbols = Vec::new();
    let mut loops = Vec::new();
    let mut studies = Vec::new();
    let mut faults = Vec::new();
    for (before, Details { location, map, .. }) in &file.functions {
        if let Some(error) =
            cranelift_codegen::verify_function(before, &*isa).err().and_then(|all| all.0.into_iter().next())
        {
            bail!(at(map.location(error.location).unwrap_or(*location).line_number, &error.message));
        }
        let name = before.name.to_string().trim_start_matches('%').to_owned();
        let mut after = before.clone();
        let mut study = begin(&name);
        let places = &Lines { file: &input.name, text, map };
        let mut context = Context::new(vplan_cranelift::target(&*isa), &options);
        context.budget = budget;
        context.observer = Some(&mut study);
        let work = || Ok(vplan_cranelift::vectorize_with(&mut after, &*isa, &mut context)?);
        let is_selected = vectorizes && flags.selects(&name);
        match is_selected.then(|| timings.measure("loop-vectorize", || fault::contain(&name, work))) {
            Some(Ok(remarks)) => {
                budget = context.budget;
                #[cfg(debug_assertions)]
                super::planted::plant_in_clif(&mut after, &name);
                let reports: Vec<_> =
                    remarks.into_iter().map(|remark| LoopReport::new(places, &name, remark)).collect();
                let versions = Versions::Clif([before, &after]);
                let is_changed = reports.iter().any(|it| it.decision.is_some());
                study.conclude(&Subject { places, versions, is_changed, loops: &reports });
                loops.extend(reports);
            }
            Some(Err(fault)) if options.verify_each => bail!("{}: {fault}", input.name),
            Some(Err(fault)) => faults.push(fault),
            None => {}
        }
        if is_selected && flags.prints_after("loop-vectorize") {
            failure::say(format_args!("; after loop-vectorize\n{after}"));
        }
        let span = function_from(text, end);
        end = span.end;
        if flags.reprint || after != *before {
            written.extend([&text[std::mem::replace(&mut copied, end)..span.start], after.to_string().trim_end()]);
        }
        symbols.push(name);
        studies.push(study);
    }
    fault::report(&faults, input, flags);
    if flags.time_passes {
        failure::say(&timings);
    }
    let written = Written::Text(written + &text[copied..]);
    Ok((
        Done {
            written,
            symbols,
            loops,
            seeds: Vec::new(),
            skips: Vec::new(),
            unknown_target: None,
            uncounted: None,
            budget: None,
            timings,
        },
        studies,
    ))
}

/// The machine that the user names, or else the first that the file does, or else this one.
fn choose_isa(flags: &PassFlags, named: &IsaSpec) -> Result<OwnedTargetIsa> {
    let builder = match (flags.target_name(), named) {
        (Some("aarch64"), _) => isa::lookup_by_name("aarch64")?,
        (Some(level), _) => {
            // Cranelift has a preset of flags for each level, under the same name.
            let mut builder = isa::lookup_by_name("x86_64")?;
            builder.enable(level)?;
            builder
        }
        (None, IsaSpec::Some(all)) if !all.is_empty() => return Ok(all[0].clone()),
        (None, _) => return Ok(vplan_cranelift::jit::host()?),
    };
    Ok(builder.finish(settings::Flags::new(settings::builder()))?)
}

/// The bytes of the first function from `start` on, in a text that has been read without error.
fn function_from(text: &str, start: usize) -> Range<usize> {
    static TOKENS: std::sync::LazyLock<Regex> =
        std::sync::LazyLock::new(|| Regex::new(r#";[^\n]*|"[^"]*"|\bfunction\b|\}"#).expect("the pattern is valid"));
    let mut tokens = TOKENS.find_iter(&text[start..]);
    let first = tokens.find(|token| token.as_str() == "function").map_or(text.len(), |token| start + token.start());
    first..tokens.find(|token| token.as_str() == "}").map_or(text.len(), |token| start + token.end())
}

//! `vplan run`: compiles each function with Cranelift before and after vectorizing it, compares the two and times them.
//!
//! The user's code runs in a process of its own for each function, so a crash or an endless loop ends only that.

mod alone;
mod stages;
mod worker;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anstream::stdout;
use anyhow::{Context, Result, bail};
use clap::builder::styling::AnsiColor;
use indicatif::ProgressIterator;
use itertools::Itertools;

use self::worker::{Message, Version};
use crate::failure::Failure;
use crate::flags::{PassFlags, Scope};
use crate::remarks::LoopReport;
use crate::source::Source;
use crate::text::{count, printable};
use crate::{install, passes, toolchain};

/// The arguments of `vplan run`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Give up on a function after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Run the function with this symbol in this process.
    #[arg(long, hide = true)]
    worker: Option<String>,
    #[command(flatten)]
    passes: PassFlags,
}

/// Runs the command.
pub fn run(mut arguments: Arguments) -> Result<()> {
    if arguments.passes.target_name().is_some() {
        bail!(Failure::Usage("`vplan run` compiles for this machine, so it takes no --target".into()));
    }
    if arguments.passes.bisect_limit.is_some() {
        bail!(Failure::Usage("`vplan run` takes each function alone, so it takes no --bisect-limit".into()));
    }
    let ir = arguments.source.scalar_ir()?;
    arguments.passes.use_cranelift(&*vplan_cranelift::jit::host()?)?;
    if let Some(symbol) = &arguments.worker {
        return worker::run(&ir.input, arguments.passes, symbol);
    }
    let done = passes::run(&ir.input, &arguments.passes, Scope::ALL)?;
    done.warn(&ir.input, &arguments.passes);
    let scratch = toolchain::scratch_folder()?;
    let copy = scratch.path().join(format!("input.{}", ir.input.extension()));
    fs::write(&copy, &ir.input.bytes).context("cannot write a temporary file")?;

    let functions = done.loops.chunk_by(|a, b| a.function == b.function).collect_vec();
    let mut rows = vec![["function", "loop", "decision", "ran", "speed-up"].map(String::from)];
    let mut notes = Vec::new();
    let mut wrong = 0;
    for loops in functions.into_iter().progress() {
        let is_vectorized = loops.iter().any(|report| report.decision.is_some());
        let result = is_vectorized.then(|| measure(&copy, &loops[0].function, &arguments)).transpose()?;
        let mut name = loops[0].function_name();
        let mut figure = String::new();
        let mut ran = Vec::<String>::new().into_iter();
        match result {
            Some(Message::Timed { speedup, stages }) => (figure, ran) = (format!("{speedup:.2}"), stages.into_iter()),
            Some(Message::NotRun(cause)) => {
                figure = "not run".into();
                notes.push(format!("`{name}` was not run: {}", printable(&cause)));
            }
            Some(Message::Differs(cause)) => {
                (figure, wrong) = ("WRONG".into(), wrong + 1);
                notes.push(format!("`{name}` is WRONG: {}", printable(&cause)));
            }
            Some(Message::Searching | Message::Compiling | Message::Running(_)) | None => {}
        }
        for (position, report) in loops.iter().enumerate() {
            let place =
                report.place.as_ref().map_or(format!("#{}", position + 1), |it| format!("line {}", it.shown.line));
            let has_stages = report.decision.as_ref().is_some_and(|it| it.vf > 1);
            let ran = has_stages.then(|| ran.next()).flatten().unwrap_or_default();
            rows.push([std::mem::take(&mut name), place, decision(report), ran, std::mem::take(&mut figure)]);
        }
    }
    let vectorized = done.loops.iter().filter(|report| report.decision.is_some()).count();
    notes.push(format!("{vectorized} of {} vectorized", count(done.loops.len(), "loop")));
    let printed = print(&rows, &notes);
    if wrong > 0 { bail!(Failure::Reported(1)) } else { Ok(printed?) }
}

fn decision(report: &LoopReport) -> String {
    match (&report.decision, report.refusal()) {
        (Some(it), _) => {
            format!("vf {}, uf {}, tail {}", vplan_vectorize::vf_text(it.vf, it.is_scalable), it.uf, it.tail)
        }
        (None, main) => format!("scalar: {}", main.map(|it| it.reason.name()).unwrap_or_default()),
    }
}

fn print(rows: &[[String; 5]], notes: &[String]) -> std::io::Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let mut out = stdout().lock();
    let [first, second, third, fourth] = [0, 1, 2, 3].map(width);
    for [function, place, decision, ran, figure] in rows {
        let color =
            [("WRONG", AnsiColor::Red), ("not run", AnsiColor::Yellow)].into_iter().find(|(word, _)| figure == word);
        let style = color.map(|(_, color)| color.on_default()).unwrap_or_default();
        let line = format!(
            "{function:first$}  {place:second$}  {decision:third$}  {ran:fourth$}  {style}{figure:>8}{style:#}"
        );
        writeln!(out, "{}", line.trim_end())?;
    }
    writeln!(out, "\n{}", notes.join("\n"))
}

/// What the worker for one function says last, or what its end means.
fn measure(file: &Path, symbol: &str, arguments: &Arguments) -> Result<Message> {
    let log = file.with_extension("json");
    let mut command = Command::new(install::own_path()?);
    command.arg("run").arg(file).arg(format!("--worker={symbol}")).args(arguments.passes.choices());
    command.stdin(Stdio::null()).stdout(File::create(&log)?).stderr(Stdio::null());
    let mut child = command.spawn().with_context(|| toolchain::cannot_run(&command))?;
    let start = Instant::now();
    let limit = Duration::from_secs(arguments.timeout.into());
    let mut log_bytes = 0;
    let mut last_heard = start;
    let (last, ending) = loop {
        if let Some(status) = child.try_wait()? {
            break (last_message(&log)?, format!("crashed ({status})"));
        }
        let bytes = fs::metadata(&log)?.len();
        if std::mem::replace(&mut log_bytes, bytes) != bytes {
            last_heard = Instant::now();
        }
        if start.elapsed() > limit {
            // The vector code is to blame only if one call of it takes all the time.
            let last = last_message(&log)?;
            if !matches!(last, Some(Message::Running(Version::Vector))) || last_heard.elapsed() > limit {
                child.kill().and_then(|()| child.wait())?;
                break (last, format!("did not end within {}", count(arguments.timeout as usize, "second")));
            }
        }
        std::thread::sleep(Duration::from_millis(5));
    };
    Ok(match last {
        Some(Message::Running(Version::Scalar)) => Message::NotRun(format!("on a generated input, it {ending}")),
        Some(Message::Running(Version::Vector)) => Message::Differs(format!("only the vector code {ending}")),
        Some(Message::Running(Version::Both)) => {
            Message::NotRun(format!("when it was called again and again, it {ending}"))
        }
        Some(Message::Compiling) => Message::NotRun(format!("Cranelift {ending}")),
        Some(Message::Searching) | None => Message::NotRun(format!("the search for an input {ending}")),
        Some(message) => message,
    })
}

fn last_message(log: &Path) -> Result<Option<Message>> {
    Ok(fs::read_to_string(log)?.lines().rev().find_map(|line| serde_json::from_str(line).ok()))
}

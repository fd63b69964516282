//! `vplan cc` and `vplan c++`: clang, with vplan in the place of LLVM's vectorizers.
//!
//! clang's driver turns the command line into jobs. Each job that optimizes is split into the front end, the first
//! half of its own pipeline, vplan, the second half and the back end. If there is no such job, clang takes over.

mod diagnostics;
pub mod split;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use clap::Parser;
use itertools::Itertools;
use vplan_ir::target::Target;

use crate::failure::{self, Failure};
use crate::flags::{PassFlags, RemarkFlags};
use crate::toolchain::{self, Compile, Driver, Job, Jobs, Toolchain};

/// The options that `vplan cc`, `vplan c++` and `vplan cargo` read from the environment.
#[derive(Parser)]
#[command(name = "VPLAN_FLAGS", no_binary_name = true, args_override_self = true)]
#[command(override_usage = "VPLAN_FLAGS='[OPTIONS]' vplan cc [CLANG'S ARGUMENTS]")]
pub struct Flags {
    #[command(flatten)]
    pub passes: PassFlags,
    #[command(flatten)]
    pub remarks: RemarkFlags,
    /// Run LLVM's vectorizers on what vplan leaves
    #[arg(long)]
    pub then_llvm: bool,
}

impl Flags {
    pub fn from_environment() -> Result<Self> {
        let text = std::env::var_os("VPLAN_FLAGS").unwrap_or_default();
        let words = text.to_str().and_then(shlex::split);
        let words = words.ok_or(Failure::Usage("VPLAN_FLAGS has an unclosed quote, or is not UTF-8".into()))?;
        let mut flags = Self::parse_from(words);
        flags.passes.counts = flags.remarks.count;
        Ok(flags)
    }
}

/// Runs the command.
pub fn run(driver: Driver, arguments: &[OsString]) -> Result<()> {
    let flags = Flags::from_environment()?;
    let toolchain = Toolchain::find(&[driver.name(), "opt"])?;
    let clang = toolchain.program(driver.name());
    if arguments == ["--vplan-identity"] {
        return Ok(writeln!(std::io::stdout(), "{}", crate::install::identity(&clang)?)?);
    }
    let is_for_driver = |argument: &OsString| argument == "-###" || argument == "-fdriver-only";
    let is_job = arguments.first().is_some_and(|first| first.to_string_lossy().starts_with("-cc1"));

    if !is_job && !arguments.iter().any(is_for_driver) {
        let scratch = toolchain::scratch_folder()?;
        let jobs = Jobs::ask(&clang, arguments, scratch.path())?;
        let accepted = if jobs.status.success() { jobs.list.as_slice() } else { &[] };
        let compiles: Vec<_> = accepted.iter().map(|job| splittable(job, &flags)).collect();
        if compiles.iter().any(Option::is_some) {
            failure::relay(&jobs.diagnostics);
            let opt = toolchain.program("opt");
            return run_all(accepted, |index| match &compiles[index] {
                Some(compile) => split::run(compile, &opt, &flags, scratch.path()),
                None => run_whole(&accepted[index], driver),
            });
        }
    }
    let mut command = Command::new(clang);
    Err(command.args(arguments).exec()).context(toolchain::cannot_run(&command))
}

/// The job, if vplan can take part in it. Warns where LLVM's vectorizer runs in vplan's place.
fn splittable<'a>(job: &'a Job, flags: &Flags) -> Option<Compile<'a>> {
    let compile = Compile::new(job)?;
    let last = |flag| compile.values(flag).last();
    let unknown_target = || {
        let features = compile.values("-target-feature").join(",");
        Target::for_machine(last("-triple")?, last("-target-cpu"), last("-tune-cpu"), Some(&features), None).err()
    };
    let obstacle =
        compile.obstacle().or_else(|| Some(unknown_target().filter(|_| flags.passes.target().is_none())?.to_string()));
    let Some(obstacle) = obstacle else { return Some(compile) };
    if !compile.has("-w") {
        let uncounted = if flags.remarks.count { ", and its loops are not counted" } else { "" };
        failure::warn(format_args!("{obstacle}; clang compiles {} by itself{uncounted}", compile.input.display()));
    }
    None
}

/// Like clang's driver, goes on after a failure with the jobs that do not need its output, and leaves no stale output.
fn run_all(jobs: &[Job], mut run: impl FnMut(usize) -> Result<()>) -> Result<()> {
    let mut missing: Vec<&OsStr> = Vec::new();
    let mut first_status = None;
    for (index, job) in jobs.iter().enumerate() {
        if job.arguments.iter().any(|argument| missing.contains(&argument.as_os_str())) {
            missing.extend(job.output());
        } else if let Err(error) = run(index) {
            first_status = first_status.or(Some(failure::explain(&error)));
            let output = job.output().filter(|&output| output != "-");
            if let Some(stale) = output.map(Path::new).filter(|path| path.is_file() && !path.is_symlink()) {
                std::fs::remove_file(stale).with_context(|| format!("cannot remove {}", stale.display()))?;
            }
            missing.extend(output);
        }
    }
    first_status.map_or(Ok(()), |status| Err(Failure::Reported(status).into()))
}

fn run_whole(job: &Job, driver: Driver) -> Result<()> {
    let status = toolchain::status_of(&mut job.command())?;
    let is_clang = job.arguments.first().is_some_and(|first| first == "-cc1" || first == "-cc1as");
    match status.code() {
        Some(0) => return Ok(()),
        Some(_) if is_clang => {}
        Some(code) => {
            let tool = if job.program.to_string_lossy().ends_with("as") { "assembler" } else { "linker" };
            let name = driver.name();
            failure::say(format_args!(
                "{name}: error: {tool} command failed with exit code {code} (use -v to see invocation)"
            ));
        }
        None => anyhow::bail!("{} crashed ({status})", job.program.display()),
    }
    Err(Failure::of_program(status).into())
}

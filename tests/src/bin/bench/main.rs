//! Checks kernels against their unoptimized builds, then times vplan beside LLVM's vectorizers.

mod cranelift;
mod race;
mod rivals;

use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use itertools::iproduct;
use vplan_tests::{Choice, Floats, KernelFile, Runner, kernel_sources, tools, verify, worker};

/// Checks each kernel against its unoptimized build, then times it as scalar code, by LLVM and by vplan.
///
/// Exits with 1 if the scalar build or vplan's is wrong. docs/benchmark.md describes the method.
#[derive(Parser)]
struct Args {
    /// C or Rust files with `// kernel` lines [default: all of tests/kernels]
    files: Vec<PathBuf>,
    /// The vplan binary [default: built from this workspace]
    #[arg(long, value_name = "BIN")]
    vplan: Option<PathBuf>,
    /// More options for `vplan opt`
    #[arg(long, value_name = "OPTIONS", default_value = "", allow_hyphen_values = true)]
    flags: String,
    /// x86 CPUs as clang names them, wasm32, which runs under Node, or aarch64, which is checked under qemu-user and not timed
    #[arg(long, value_delimiter = ',', default_value = "x86-64-v3")]
    march: Vec<String>,
    /// The kinds of floats [default: both; strict with --sweep or --rivals]
    #[arg(long, value_delimiter = ',')]
    floats: Vec<Floats>,
    /// Only the kernels whose names contain one of these
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    only: Vec<String>,
    /// Time nothing
    #[arg(long)]
    check_only: bool,
    /// Check every forced VF, UF, epilogue VF and tail, and that the remarks account for each; time nothing
    #[arg(long, conflicts_with = "json")]
    sweep: bool,
    /// Time vplan's choice beside forced VFs, UFs and tails; check nothing
    #[arg(long, conflicts_with_all = ["sweep", "json", "check_only", "cranelift"])]
    rivals: bool,
    /// Compile with Cranelift for this machine instead, with and without vplan
    #[arg(long, conflicts_with_all = ["sweep", "json", "floats", "march", "flags", "check_only"])]
    cranelift: bool,
    /// Also write the outcomes to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[arg(long, hide = true)]
    worker: Option<String>,
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    if let Some(job) = &args.worker {
        println!("{}", worker::work(job)?);
        return Ok(ExitCode::SUCCESS);
    }
    let sources = if args.files.is_empty() { kernel_sources()? } else { args.files };
    let floats = match &args.floats[..] {
        [] if args.sweep || args.rivals || args.cranelift => &[Floats::Strict],
        [] => &[Floats::Strict, Floats::Default][..],
        floats => floats,
    };
    let options = tools::words(&args.flags)?;
    let vplan = args.vplan.or(args.cranelift.then(PathBuf::new)).map_or_else(tools::vplan, Ok)?;
    let runner = Runner { worker: env::current_exe()? };

    let mut races = Vec::new();
    let mut kernels = 0;
    let mut problems = 0;
    let mut predictions: Vec<bool> = Vec::new();
    for (march, &floats, source) in iproduct!(&args.march, floats, &sources) {
        if !KernelFile::supports(source, march, floats) {
            continue;
        }
        let mut file = KernelFile::new(source, march, floats)?;
        file.kernels.retain(|kernel| args.only.is_empty() || args.only.iter().any(|text| kernel.name.contains(text)));
        kernels += file.kernels.len();
        if file.kernels.is_empty() {
            continue;
        }
        if args.cranelift {
            problems += cranelift::race(&runner, &file).context(file.title())?;
        } else if args.rivals {
            ensure!(march != "aarch64", "aarch64 is not timed");
            rivals::race(&runner, &vplan, &file, &options).context(file.title())?;
        } else if args.sweep {
            let choices = Choice::matrix();
            let findings = verify(&runner, &vplan, &file, &choices, &options)?;
            findings.problems.iter().for_each(|problem| println!("{problem}"));
            let taken = findings.taken.iter().sum::<usize>();
            let found = findings.problems.len();
            println!("{}: {} choices, taken by {taken} loops, {found} problems", file.title(), choices.len());
            problems += found;
        } else {
            let timed = !args.check_only && march != "aarch64";
            let rows = race::run(&runner, &vplan, &file, &options, timed).context(file.title())?;
            race::print(&file.title(), &rows);
            problems += rows.iter().filter(|row| row.is_wrong()).count();
            predictions.extend(rows.iter().filter_map(race::Row::is_well_predicted));
            races.push(serde_json::json!({ "file": source, "march": march, "floats": floats, "kernels": rows }));
        }
    }
    ensure!(kernels > 0, "these options leave no kernel to run");
    if !predictions.is_empty() {
        let good = predictions.iter().filter(|&&is_good| is_good).count();
        println!(
            "\n{good} of {} expected speed-ups are within a factor of two of the measured ones",
            predictions.len()
        );
    }
    if let Some(path) = &args.json {
        fs::write(path, serde_json::to_string_pretty(&races)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(if problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

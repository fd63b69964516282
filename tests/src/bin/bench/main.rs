//! Checks kernels against their unoptimized builds, then times vplan beside LLVM's vectorizers.

mod coverage;
mod cranelift;
mod estimates;
mod race;
mod rivals;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use itertools::iproduct;
use vplan_tests::{Architecture, Choice, Floats, KernelFile, Runner, kernel_sources, tools, verify, worker};

use crate::coverage::Coverage;

/// The length of scalable vectors in an estimate, if no other is asked for.
const ESTIMATED_BITS: u32 = 256;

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
    /// x86 CPUs as clang names them; wasm32, under Node; or, under qemu-user, aarch64, armv9-a, neoverse-v1 and rv64gcv
    #[arg(long, value_delimiter = ',', default_value = "x86-64-v3")]
    march: Vec<String>,
    /// The lengths of scalable vectors to check at; an estimate is for the first [default: 256; with --check-only or
    /// --sweep, from 128 to the most that qemu has]
    #[arg(long, value_delimiter = ',')]
    bits: Vec<u32>,
    /// The CPU whose cycles llvm-mca estimates [default: a Neoverse core, or spacemit-x60]
    #[arg(long, value_name = "CPU")]
    model: Option<String>,
    /// After the estimates, list each build's hot instructions
    #[arg(long, conflicts_with_all = ["check_only", "sweep", "rivals", "cranelift"])]
    hot: bool,
    /// Estimate without checking first
    #[arg(long, conflicts_with_all = ["check_only", "sweep", "rivals", "cranelift"])]
    no_check: bool,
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

impl Args {
    fn is_estimated(&self, march: &str) -> bool {
        Architecture::of(march).is_scalable() && !self.check_only && !self.sweep
    }

    /// Compiles a file, with the kernels and the lengths of vectors that are asked for.
    fn open(&self, source: &Path, march: &str, floats: Floats) -> Result<KernelFile> {
        let has_estimate_options = self.hot || self.no_check || self.model.is_some();
        ensure!(self.is_estimated(march) || !has_estimate_options, "{march} is not estimated");
        ensure!(Architecture::of(march).is_scalable() || self.bits.is_empty(), "{march} has no scalable vectors");
        let mut file = KernelFile::new(source, march, floats)?;
        file.kernels.retain(|kernel| self.only.is_empty() || self.only.iter().any(|text| kernel.name.contains(text)));
        if !self.bits.is_empty() {
            file.vector_bits.clone_from(&self.bits);
        } else if self.is_estimated(march) {
            file.vector_bits = vec![ESTIMATED_BITS];
        }
        Ok(file)
    }
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    if let Some(job) = &args.worker {
        println!("{}", worker::work(job)?);
        return Ok(ExitCode::SUCCESS);
    }
    let sources = if args.files.is_empty() { kernel_sources()? } else { args.files.clone() };
    let floats = match &args.floats[..] {
        [] if args.sweep || args.rivals || args.cranelift => &[Floats::Strict],
        [] => &[Floats::Strict, Floats::Default][..],
        floats => floats,
    };
    let options = tools::words(&args.flags)?;
    let vplan = args.vplan.clone().or(args.cranelift.then(PathBuf::new)).map_or_else(tools::vplan, Ok)?;
    let runner = Runner { worker: env::current_exe()? };

    let mut races = Vec::new();
    let mut kernels = 0;
    let mut problems = 0;
    let mut predictions: Vec<bool> = Vec::new();
    for (march, &floats) in iproduct!(&args.march, floats) {
        let architecture = Architecture::of(march);
        let mut estimated = Vec::new();
        let mut coverage = Coverage::default();
        for source in sources.iter().filter(|source| KernelFile::supports(source, march, floats)) {
            let file = args.open(source, march, floats)?;
            kernels += file.kernels.len();
            if file.kernels.is_empty() {
                continue;
            }
            if args.cranelift {
                problems += cranelift::race(&runner, &file).context(file.title())?;
            } else if args.rivals {
                ensure!(!architecture.is_emulated(), "{march} is not timed");
                rivals::race(&runner, &vplan, &file, &options).context(file.title())?;
            } else if args.sweep {
                let choices = Choice::matrix();
                let findings = verify(&runner, &vplan, &file, &choices, &options)?;
                findings.problems.iter().for_each(|problem| println!("{problem}"));
                let taken = findings.taken.iter().sum::<usize>();
                let found = findings.problems.len();
                println!("{}: {} choices, taken by {taken} loops, {found} problems", file.title(), choices.len());
                problems += found;
            } else if args.is_estimated(march) {
                let model = args.model.as_deref().unwrap_or(estimates::default_model(march));
                let bits = file.vector_bits[0];
                let rows =
                    estimates::run(&runner, &vplan, &file, &options, model, !args.no_check).context(file.title())?;
                estimates::print(&format!("{}, {bits} bits, cycles of {model}", file.title()), &rows);
                if args.hot {
                    estimates::print_hot(&rows);
                }
                problems += rows.iter().filter(|row| row.is_wrong()).count();
                coverage.add(&vplan, &file, &options, source, floats)?;
                races.push(serde_json::json!({
                    "file": source, "march": march, "floats": floats, "bits": bits, "model": model, "kernels": rows
                }));
                estimated.extend(rows);
            } else {
                let timed = !args.check_only && !architecture.is_emulated();
                let rows = race::run(&runner, &vplan, &file, &options, timed).context(file.title())?;
                race::print(&file.title(), &rows);
                problems += rows.iter().filter(|row| row.is_wrong()).count();
                predictions.extend(rows.iter().filter_map(race::Row::is_well_predicted));
                races.push(serde_json::json!({ "file": source, "march": march, "floats": floats, "kernels": rows }));
            }
        }
        if !estimated.is_empty() {
            println!();
            estimates::print_means("mean of all files", &estimated);
            println!("{coverage}");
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

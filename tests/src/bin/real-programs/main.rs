//! Builds real packages with vplan and with clang or rustc, and compares outputs, speed, build time and size.

mod build_c;
mod build_rust;
mod compilers;
mod fetch;
mod packages;
mod prepare;
mod program;
mod race;
mod report;
mod size;
mod work;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use itertools::Itertools;
use rayon::prelude::*;
use vplan_tests::tools;

use crate::compilers::{BUILDS, Compilers, ExtraFlags};
use crate::packages::PACKAGES;
use crate::prepare::{Selection, prepare};
use crate::report::Report;
use crate::work::Work;

/// Builds real packages with vplan and with clang or rustc, and compares outputs, speed, build time and code size.
///
/// Exits with 1 if an output differs or something fails. `VPLAN_FLAGS` reaches vplan. docs/benchmark.md describes
/// the method.
#[derive(Parser)]
struct Args {
    /// The packages to build [default: all]
    #[arg(value_parser = package_names())]
    packages: Vec<String>,
    /// Packages to leave out
    #[arg(long, value_name = "PACKAGES", value_delimiter = ',', value_parser = package_names())]
    except: Vec<String>,
    /// O2 is for any x86-64, and dispatch adds clones to it. O3 is for x86-64-v3, and the others add LTO or a profile to it
    #[arg(long, default_value = "O2,O3", value_delimiter = ',', value_parser = PossibleValuesParser::new(BUILDS.iter().map(|it| it.name)))]
    build: Vec<String>,
    /// Only the operations whose PACKAGE/OPERATION contains one of these
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    only: Vec<String>,
    /// The vplan binary [default: built from this workspace]
    #[arg(long, value_name = "BIN")]
    vplan: Option<PathBuf>,
    /// More flags for both C compilers
    #[arg(long, value_name = "FLAGS", default_value = "", allow_hyphen_values = true)]
    cflags: String,
    /// More flags for clang alone, such as -fno-slp-vectorize
    #[arg(long, value_name = "FLAGS", default_value = "", allow_hyphen_values = true)]
    clang_flags: String,
    /// More flags for rustc, on both sides
    #[arg(long, value_name = "FLAGS", default_value = "", allow_hyphen_values = true)]
    rustflags: String,
    /// How often each operation is timed, or up to three times that under noise; the median counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Time no operation
    #[arg(long, conflicts_with = "rounds")]
    check_only: bool,
    /// Where sources and builds are kept [default: target/real-programs]
    #[arg(long, value_name = "FOLDER")]
    work: Option<PathBuf>,
    /// Also write the figures to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

fn package_names() -> PossibleValuesParser {
    PossibleValuesParser::new(PACKAGES.iter().map(|package| package.name))
}

impl Args {
    fn selection(&self) -> Selection<'static> {
        let is_in = |names: &[String], name: &str| names.iter().any(|it| it == name);
        let is_chosen = |names: &[String], name: &str| names.is_empty() || is_in(names, name);
        let chosen = PACKAGES.iter().filter(|package| is_chosen(&self.packages, package.name));
        Selection {
            packages: chosen.filter(|package| !is_in(&self.except, package.name)).collect(),
            builds: BUILDS.iter().filter(|build| is_chosen(&self.build, build.name)).collect(),
            only: self.only.clone(),
        }
    }
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let selection = args.selection();
    let extra = ExtraFlags {
        c: tools::words(&args.cflags)?,
        clang_alone: tools::words(&args.clang_flags)?,
        rust: tools::words(&args.rustflags)?,
    };
    let compilers = Compilers::new(args.vplan.map_or_else(tools::vplan, Ok)?, extra)?;
    let work = Work::open(&args.work.unwrap_or_else(|| tools::package_dir().with_file_name("target/real-programs")))?;

    let mut entries = prepare(&work, &compilers, &selection)?;
    ensure!(!entries.is_empty(), "these options leave no operation to run");
    let mut races = entries.iter_mut().filter_map(|entry| entry.race.as_mut().ok()).collect_vec();
    races.par_iter_mut().try_for_each(|race| race.check())?;
    if !args.check_only {
        race::time(&mut races, args.rounds as usize);
    }

    let reports = selection.builds.iter().map(|build| Report::new(build, &entries)).collect_vec();
    print!("{}", reports.iter().join("\n"));
    if let Some(path) = &args.json {
        fs::write(path, serde_json::to_string_pretty(&reports)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(if reports.iter().all(|report| report.faults.is_empty()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

//! One file's table for an emulated machine: the instructions and modelled cycles of scalar code, LLVM and vplan.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use vplan_tests::{Architecture, Estimate, Kernel, KernelFile, Runner, geometric_mean};

use crate::race::{self, BUILDS};

/// An instruction is hot if it runs at least this often, beside the most frequent one of its build.
const HOT: f64 = 0.05;

#[derive(Serialize)]
pub struct Row {
    kernel: String,
    /// In the order of [`BUILDS`]: the estimate, or why the build is wrong. A kernel that is only checked has neither.
    builds: [Option<Result<Estimate, String>>; 3],
}

impl Row {
    /// A fault of LLVM's vectorizers is shown, but is not ours.
    pub fn is_wrong(&self) -> bool {
        let [scalar, _, vplan] = &self.builds;
        matches!(scalar, Some(Err(_))) || matches!(vplan, Some(Err(_)))
    }

    fn estimate(&self, build: usize) -> Option<&Estimate> {
        self.builds[build].as_ref()?.as_ref().ok()
    }

    /// LLVM over scalar, vplan over scalar, and vplan over LLVM.
    fn speedups(&self, measure: Measure) -> [Option<f64>; 3] {
        [(0, 1), (0, 2), (1, 2)]
            .map(|(base, other)| Some(measure(self.estimate(base)?) / measure(self.estimate(other)?)))
    }
}

type Measure = fn(&Estimate) -> f64;
const MEASURES: [Measure; 2] = [|estimate| estimate.instructions, |estimate| estimate.cycles];

/// The CPU that llvm-mca models for `march`, if no other is asked for.
pub fn default_model(march: &str) -> &str {
    match Architecture::of(march) {
        Architecture::RiscV => "spacemit-x60",
        // Neoverse V1 lacks SVE2.
        _ if march.starts_with("armv9") => "neoverse-v2",
        _ if march.starts_with("neoverse-") => march,
        _ => "neoverse-v1",
    }
}

pub fn run(
    runner: &Runner,
    vplan: &Path,
    file: &KernelFile,
    options: &[String],
    model: &str,
    is_checked: bool,
) -> Result<Vec<Row>> {
    let builds = race::builds(file, &file.vectorize(vplan, options)?.0)?;
    let faults = if is_checked { runner.check(file, &builds)? } else { vec![vec![None; 3]; file.kernels.len()] };
    let outcome = |kernel: &Kernel, build: usize, fault: Option<String>| {
        anyhow::Ok(match fault {
            Some(fault) => Some(Err(fault)),
            None if kernel.timed_n == 0 => None,
            None => Some(Ok(runner.estimate(file, kernel, &builds[build], model)?)),
        })
    };
    (file.kernels.par_iter().zip(faults))
        .map(|(kernel, faults)| {
            let [scalar, llvm, vplan] =
                [0, 1, 2].map(|build| outcome(kernel, build, faults[build].as_ref().map(ToString::to_string)));
            Ok(Row { kernel: kernel.name.clone(), builds: [scalar?, llvm?, vplan?] })
        })
        .collect()
}

pub fn print(title: &str, rows: &[Row]) {
    println!("\n{title}");
    let header = |measure: &str| [measure, "llvm", "vplan", "vplan/llvm"].map(String::from);
    print_line("", "n", [header("scalar instrs"), header("scalar cycles")]);
    for row in rows.iter().filter(|row| row.builds.iter().any(Option::is_some)) {
        let cells = MEASURES.map(|measure| {
            let scalar = row.estimate(0).map(|estimate| format!("{:.0}", measure(estimate)));
            let [llvm, vplan, ratio] = row.speedups(measure).map(figure);
            [scalar.unwrap_or_default(), llvm, vplan, ratio]
        });
        print_line(&row.kernel, &row.estimate(0).map(|estimate| estimate.n.to_string()).unwrap_or_default(), cells);
        for (name, outcome) in BUILDS.iter().zip(&row.builds) {
            match outcome {
                Some(Err(fault)) => println!("    {name}: WRONG: {fault}"),
                Some(Ok(estimate)) if estimate.in_library > 0.0 => {
                    let share = 100.0 * estimate.in_library / estimate.instructions;
                    println!("    {name}: {share:.1}% of the instructions are the C library's");
                }
                _ => {}
            }
        }
    }
    print_means("geometric mean", rows);
}

pub fn print_means(name: &str, rows: &[Row]) {
    let cells = MEASURES.map(|measure| {
        let mean = |column: usize| figure(geometric_mean(rows.iter().filter_map(|row| row.speedups(measure)[column])));
        [String::new(), mean(0), mean(1), mean(2)]
    });
    print_line(name, "", cells);
}

/// Lists the hot instructions of each build, with the times that they run in a call.
pub fn print_hot(rows: &[Row]) {
    for (row, (build, name)) in rows.iter().cartesian_product(BUILDS.iter().enumerate()) {
        let Some(estimate) = row.estimate(build) else { continue };
        println!("\n{}, {name}: {:.0} instructions, {:.0} cycles", row.kernel, estimate.instructions, estimate.cycles);
        let least = HOT * estimate.profile.iter().map(|line| line.count).fold(0.0, f64::max);
        for stretch in estimate.profile.chunk_by(|a, b| (a.count >= least) == (b.count >= least)) {
            if stretch[0].count < least {
                let count: f64 = stretch.iter().map(|line| line.count).sum();
                println!("{count:10.1}  in {} colder instructions", stretch.len());
                continue;
            }
            for line in stretch {
                println!("{:10.1}  {:<28}{}", line.count, line.place.as_deref().unwrap_or("C library"), line.text);
            }
        }
    }
}

fn figure(value: Option<f64>) -> String {
    value.map(|value| format!("{value:.2}")).unwrap_or_default()
}

fn print_line(name: &str, n: &str, measures: [[String; 4]; 2]) {
    let cells = measures.map(|[scalar, llvm, vplan, ratio]| format!("{scalar:>15}{llvm:>8}{vplan:>8}{ratio:>12}"));
    println!("{}", format!("{name:<24}{n:>6}{}", cells.concat()).trim_end());
}

//! One file's table: scalar code, LLVM and vplan on each kernel.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use vplan_tests::{Build, KernelFile, Runner, geometric_mean};

pub const BUILDS: [&str; 3] = ["scalar", "llvm", "vplan"];

#[derive(Serialize)]
pub struct Row {
    kernel: String,
    scalar: Outcome,
    llvm: Outcome,
    vplan: Outcome,
    /// The speed-up in the remark on its first vectorized loop.
    expected: Option<f64>,
}

#[derive(Serialize)]
struct Outcome {
    /// A call's time, if the build is right and was timed.
    nanoseconds: Option<f64>,
    /// Why the build is wrong, if it is.
    fault: Option<String>,
}

impl Row {
    /// A fault of LLVM's vectorizers is shown, but is not ours.
    pub fn is_wrong(&self) -> bool {
        self.scalar.fault.is_some() || self.vplan.fault.is_some()
    }

    /// Whether the expected speed-up is within a factor of two of the measured one, if it has both.
    pub fn is_well_predicted(&self) -> Option<bool> {
        let [_, measured, _] = self.speedups();
        Some((0.5..=2.0).contains(&(self.expected? / measured?)))
    }

    /// LLVM over scalar, vplan over scalar, and vplan over LLVM.
    fn speedups(&self) -> [Option<f64>; 3] {
        [(&self.scalar, &self.llvm), (&self.scalar, &self.vplan), (&self.llvm, &self.vplan)]
            .map(|(base, other)| Some(base.nanoseconds? / other.nanoseconds?))
    }
}

/// The builds that [`BUILDS`] names, given vplan's IR.
pub fn builds(file: &KernelFile, vectorized: &str) -> Result<[Build; 3]> {
    let (by_vplan, (scalar, by_llvm)) = rayon::join(
        || file.build(vectorized),
        || (file.scalar_ir().and_then(|ir| file.build(&ir)), file.build_with_llvm()),
    );
    Ok([scalar?, by_llvm?, by_vplan?])
}

pub fn run(runner: &Runner, vplan: &Path, file: &KernelFile, options: &[String], timed: bool) -> Result<Vec<Row>> {
    let (vectorized, remarks) = file.vectorize(vplan, options)?;
    let builds = builds(file, &vectorized)?;
    let mut rows = Vec::new();
    for (kernel, faults) in file.kernels.iter().zip(runner.check(file, &builds)?) {
        let right = faults.iter().positions(Option::is_none).map(|index| &builds[index]).collect_vec();
        let timed = timed && kernel.timed_n > 0 && !right.is_empty();
        let mut times = if timed { runner.time(file, kernel, &right)? } else { Vec::new() }.into_iter();
        let [scalar, llvm, vplan] = [0, 1, 2].map(|index| match &faults[index] {
            Some(fault) => Outcome { nanoseconds: None, fault: Some(fault.to_string()) },
            None => Outcome { nanoseconds: times.next(), fault: None },
        });
        let expected = remarks.iter().filter(|remark| kernel.owns(&remark.function)).find_map(|remark| remark.speedup);
        rows.push(Row { kernel: kernel.name.clone(), scalar, llvm, vplan, expected });
    }
    Ok(rows)
}

pub fn print(title: &str, rows: &[Row]) {
    let line = |name: &str, [scalar, llvm, vplan, ratio, expected]: [&str; 5]| {
        println!("{}", format!("{name:<22}{scalar:>10}{llvm:>8}{vplan:>8}{ratio:>12}{expected:>10}").trim_end());
    };
    let figure = |value: Option<f64>| value.map(|value| format!("{value:.2}"));
    println!("\n{title}");
    line("", ["scalar ns", "llvm", "vplan", "vplan/llvm", "expected"]);
    for row in rows {
        let cell = |outcome: &Outcome, figure: Option<String>| {
            figure.unwrap_or_else(|| if outcome.fault.is_some() { "WRONG" } else { "ok" }.into())
        };
        let scalar = cell(&row.scalar, row.scalar.nanoseconds.map(|time| format!("{time:.0}")));
        let [llvm, vplan, ratio] = row.speedups().map(figure);
        let [ratio, expected] = [ratio, figure(row.expected)].map(Option::unwrap_or_default);
        line(&row.kernel, [&scalar, &cell(&row.llvm, llvm), &cell(&row.vplan, vplan), &ratio, &expected]);
        for (name, outcome) in BUILDS.iter().zip([&row.scalar, &row.llvm, &row.vplan]) {
            outcome.fault.iter().for_each(|fault| println!("    {name}: {fault}"));
        }
    }
    let means = [0, 1, 2].map(|column| geometric_mean(rows.iter().filter_map(|row| row.speedups()[column])));
    if means.iter().any(Option::is_some) {
        let [llvm, vplan, ratio] = means.map(|mean| figure(mean).unwrap_or_default());
        line("geometric mean", ["", &llvm, &vplan, &ratio, ""]);
    }
}

//! The figures of one build, as tables and as JSON.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use serde::Serialize;
use vplan_tests::geometric_mean;

use crate::compilers::{Build, Sides};
use crate::prepare::Entry;
use crate::race::speed;

/// An operation with less speed than this has lost by more than noise.
const LEAST_SPEED: f64 = 0.93;

#[derive(Default, Serialize)]
pub struct Report {
    build: &'static str,
    flags: String,
    operations: Vec<OperationRow>,
    packages: Vec<PackageRow>,
    /// Geometric means: of speed over the operations, of the others over the packages.
    means: Ratios,
    pub faults: Vec<Fault>,
    /// How many operations gave equal outputs.
    identical: usize,
}

#[derive(Serialize)]
struct OperationRow {
    /// `PACKAGE/OPERATION`.
    name: String,
    seconds: Sides<f64>,
    speed: f64,
}

#[derive(Serialize)]
struct PackageRow {
    name: &'static str,
    build_seconds: Sides<f64>,
    code_bytes: Sides<u64>,
    #[serde(flatten)]
    ratios: Ratios,
}

/// vplan's figures over LLVM's.
#[derive(Default, Serialize)]
struct Ratios {
    speed: Option<f64>,
    build_time: Option<f64>,
    code_size: Option<f64>,
}

#[derive(Serialize)]
pub struct Fault {
    /// A package, or one of its operations.
    name: String,
    cause: String,
}

impl Report {
    pub fn new(build: &Build, entries: &[Entry]) -> Self {
        let mut report = Self { build: build.name, flags: build.cflags.join(" "), ..Self::default() };
        entries.iter().filter(|entry| entry.build.name == build.name).for_each(|entry| report.add(entry));
        report.means = Ratios {
            speed: geometric_mean(report.operations.iter().map(|row| row.speed)),
            build_time: geometric_mean(report.packages.iter().filter_map(|row| row.ratios.build_time)),
            code_size: geometric_mean(report.packages.iter().filter_map(|row| row.ratios.code_size)),
        };
        report
    }

    fn add(&mut self, entry: &Entry) {
        let package = entry.package.name;
        let race = match &entry.race {
            Ok(race) => race,
            Err(error) => return self.faults.push(Fault { name: package.into(), cause: format!("{error:#}") }),
        };
        let first = self.operations.len();
        for operation in &race.operations {
            let name = format!("{package}/{}", operation.name);
            if let Some(cause) = operation.fault.clone() {
                self.faults.push(Fault { name, cause });
                continue;
            }
            self.identical += 1;
            if let Some(seconds) = operation.median_seconds() {
                self.operations.push(OperationRow { name, seconds, speed: speed(&seconds) });
            }
        }
        let build_seconds = race.programs.map(|program| program.cost.cpu_seconds);
        let code_bytes = race.programs.map(|program| program.cost.code_bytes);
        let ratios = Ratios {
            speed: geometric_mean(self.operations[first..].iter().map(|row| row.speed)),
            build_time: Some(build_seconds.vplan / build_seconds.llvm),
            code_size: Some(code_bytes.vplan as f64 / code_bytes.llvm as f64),
        };
        self.packages.push(PackageRow { name: package, build_seconds, code_bytes, ratios });
    }

    fn write_operations(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "\n{:<36}{:>10}{:>10}{:>8}", "operation", "llvm ms", "vplan ms", "speed")?;
        for OperationRow { name, seconds, speed } in &self.operations {
            writeln!(out, "{name:<36}{:>10.3}{:>10.3}{speed:>8.2}", seconds.llvm * 1e3, seconds.vplan * 1e3)?;
        }
        Ok(())
    }

    fn write_packages(&self, out: &mut Formatter) -> fmt::Result {
        let mut line = |name: &str, cells: [String; 7]| {
            writeln!(out, "{name:<16}{}", cells.iter().map(|cell| format!("{cell:>12}")).join(""))
        };
        let ratio = |ratio: Option<f64>| ratio.map_or("-".into(), |ratio| format!("{ratio:.3}"));
        let titles = ["speed", "llvm s", "vplan s", "build time", "llvm bytes", "vplan bytes", "code size"];
        line("package", titles.map(String::from))?;
        let mut row = |name: &str, ratios: &Ratios, seconds: Sides<String>, bytes: Sides<String>| {
            let [speed, time, size] = [ratios.speed, ratios.build_time, ratios.code_size].map(ratio);
            line(name, [speed, seconds.llvm, seconds.vplan, time, bytes.llvm, bytes.vplan, size])
        };
        for package in &self.packages {
            let seconds = package.build_seconds.map(|seconds| format!("{seconds:.1}"));
            row(package.name, &package.ratios, seconds, package.code_bytes.map(u64::to_string))?;
        }
        row("geometric mean", &self.means, Sides::default(), Sides::default())
    }

    /// The worst first.
    fn losses(&self) -> Vec<&OperationRow> {
        let losses = self.operations.iter().filter(|row| row.speed < LEAST_SPEED);
        losses.sorted_by(|a, b| a.speed.total_cmp(&b.speed)).collect()
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "Build {}: {}", self.build, self.flags)?;
        if !self.operations.is_empty() {
            self.write_operations(out)?;
        }
        writeln!(out)?;
        self.write_packages(out)?;
        writeln!(out, "\nOperations with identical output: {}", self.identical)?;
        if !self.operations.is_empty() {
            let losses = self.losses();
            writeln!(out, "Operations under {LEAST_SPEED}: {}", losses.len())?;
            losses.iter().try_for_each(|row| writeln!(out, "  {:<34}{:.3}", row.name, row.speed))?;
        }
        self.faults.iter().try_for_each(|fault| writeln!(out, "FAILED {}: {}", fault.name, fault.cause))
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;
    use crate::compilers::BUILDS;
    use crate::packages::{Language, Package};
    use crate::program::{Cost, Program};
    use crate::race::{Operation, Race};

    fn program(cpu_seconds: f64, code_bytes: u64) -> Program {
        Program { executable: "driver".into(), outputs: "outputs".into(), cost: Cost { cpu_seconds, code_bytes } }
    }

    fn operation(name: &str, llvm: f64, vplan: f64) -> Operation {
        let mut operation = Operation::new(name.into());
        operation.record(Sides { llvm, vplan });
        operation
    }

    #[test]
    fn a_report_has_means_losses_and_faults() {
        let mut wrong = operation("wrong", 0.001, 0.1);
        wrong.fault = Some("the outputs differ at byte 7".into());
        let race = Race {
            programs: Sides { llvm: program(2.0, 1000), vplan: program(3.0, 1100) },
            operations: vec![operation("wins", 0.008, 0.001), operation("loses", 0.001, 0.002), wrong],
        };
        let [png, image] = ["png", "image"].map(|name| Package { name, language: Language::Rust });
        let entries = [
            Entry { package: &png, build: &BUILDS[0], race: Ok(race) },
            Entry { package: &image, build: &BUILDS[0], race: Err(anyhow!("no linker")) },
            Entry { package: &image, build: &BUILDS[1], race: Err(anyhow!("of another build")) },
        ];
        let text = Report::new(&BUILDS[0], &entries).to_string();
        let lines = text.lines().filter(|line| !line.is_empty()).map(|line| line.split_whitespace().join(" "));
        let expected = [
            "Build O2: -O2",
            "operation llvm ms vplan ms speed",
            "png/wins 8.000 1.000 8.00",
            "png/loses 1.000 2.000 0.50",
            "package speed llvm s vplan s build time llvm bytes vplan bytes code size",
            "png 2.000 2.0 3.0 1.500 1000 1100 1.100",
            "geometric mean 2.000 1.500 1.100",
            "Operations with identical output: 2",
            "Operations under 0.93: 1",
            "png/loses 0.500",
            "FAILED png/wrong: the outputs differ at byte 7",
            "FAILED image: no linker",
        ];
        assert_eq!(lines.collect_vec(), expected);
    }
}

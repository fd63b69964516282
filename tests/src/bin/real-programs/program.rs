//! A package as one side has built it, and how to talk to its driver.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use vplan_tests::tools::run;

use crate::compilers::{Build, Compilers, Side};
use crate::work::Work;

/// One package to build, by one side.
pub struct Job<'a> {
    pub work: &'a Work,
    pub compilers: &'a Compilers,
    pub package: &'a str,
    pub build: &'a Build,
    pub side: Side,
    /// Its name changes with its contents.
    pub profile: Option<PathBuf>,
}

impl Job<'_> {
    pub fn folder(&self) -> PathBuf {
        self.work.folder.join(self.build.name).join(self.side.name()).join(self.package)
    }

    pub fn executable(&self) -> PathBuf {
        self.folder().join("bin").join(self.package)
    }

    pub fn announce(&self) {
        eprintln!("building {}/{}/{}", self.build.name, self.side.name(), self.package);
    }
}

/// What a build took and gave.
#[derive(Serialize, Deserialize)]
pub struct Cost {
    pub cpu_seconds: f64,
    pub code_bytes: u64,
}

pub struct Program {
    pub executable: PathBuf,
    /// Where its operations leave what they produce.
    pub outputs: PathBuf,
    pub cost: Cost,
}

impl Program {
    /// The names of its operations.
    pub fn operations(&self) -> Result<Vec<String>> {
        Ok(run(&mut self.command())?.lines().map(String::from).collect())
    }

    /// Runs an operation, and returns the file that holds its output.
    pub fn output(&self, operation: &str) -> Result<PathBuf> {
        run(self.command().arg(operation).env("DRIVER_SECONDS", "0").env("DRIVER_OUTPUTS", &self.outputs))?;
        Ok(self.outputs.join(operation))
    }

    /// Repeats an operation for this long, and returns the seconds of its best run.
    pub fn time(&self, operation: &str, seconds: f64) -> Result<f64> {
        let lines = run(self.command().arg(operation).env("DRIVER_SECONDS", seconds.to_string()))?;
        seconds_of(operation, &lines, &self.executable)
    }

    fn command(&self) -> Command {
        // Wrong code may never end.
        let mut command = Command::new("timeout");
        command.args(["--verbose", "--foreground", "60"]).arg(&self.executable);
        // Freed memory stays in the process, or page faults would be much of an operation that allocates.
        command.env("MALLOC_MMAP_MAX_", "0").env("MALLOC_TRIM_THRESHOLD_", "1000000000");
        // Only a build that is being trained writes one.
        command.env("LLVM_PROFILE_FILE", self.outputs.with_file_name("profile/%p.profraw"));
        command
    }
}

fn seconds_of(operation: &str, lines: &str, driver: &Path) -> Result<f64> {
    let line = lines.lines().filter_map(|line| line.split_once(' ')).find(|&(name, _)| name == operation);
    let seconds = line.and_then(|(_, seconds)| seconds.parse().ok()).filter(|&seconds: &f64| seconds > 0.0);
    seconds.with_context(|| format!("{} gave no time for {operation}", driver.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_found_by_whole_name() {
        let of = |operation| seconds_of(operation, "xxh32 0.5\nxxh3 0.25\nidle 0.0\n", Path::new("driver")).ok();
        assert_eq!(["xxh3", "xxh32", "xxh", "idle"].map(of), [Some(0.25), Some(0.5), None, None]);
    }
}

//! Finds and runs the programs that the tests use.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The folder of this package.
pub fn package_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Runs a command and returns its standard output. A failure carries the command and its standard error.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}\n{}", output.status, complaint.trim_end());
    Ok(String::from_utf8(output.stdout)?)
}

/// A command for one of LLVM's programs: the one in `LLVM_BIN`, or else Debian's version 22.
pub fn llvm(program: &str) -> Command {
    match env::var_os("LLVM_BIN") {
        Some(folder) => Command::new(Path::new(&folder).join(program)),
        None => Command::new(format!("{program}-22")),
    }
}

/// The `vplan` binary: `VPLAN_BIN`, or else this workspace's, brought up to date in the profile of the caller.
pub fn vplan() -> Result<PathBuf> {
    if let Some(binary) = env::var_os("VPLAN_BIN") {
        return Ok(binary.into());
    }
    let profile = if cfg!(debug_assertions) { "--profile=dev" } else { "--profile=release" };
    // `--workspace` selects the features that `cargo test --workspace` has built already.
    let build = ["build", "--workspace", "--bin=vplan", profile, "--message-format=json-render-diagnostics"];
    let messages = run(Command::new(env!("CARGO")).current_dir(package_dir()).args(build))?;
    let executable = |line| Some(serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?.into());
    messages.lines().find_map(executable).context("cargo built no vplan binary")
}

/// Splits options as a shell would.
pub fn words(options: &str) -> Result<Vec<String>> {
    shlex::split(options).with_context(|| format!("unbalanced quotes in `{options}`"))
}

//! Compiles, links and runs one batch of functions.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use vplan_ir::Function;

use super::machine::{Machine, Runner};
use super::{VERSIONS, text};

/// The CPU time that clang gets for a module, in seconds, and what each function adds to that. Most functions take a
/// tenth of a second. It is not the time on the clock, so that a busy machine makes no failures.
const BASE_SECONDS: usize = 20;
const SECONDS_PER_FUNCTION: usize = 1;

/// What a process gets when it has used up its CPU time.
const SIGKILL: i32 = 9;

const RISCV_HALVES: &str = include_str!("../../../tests/src/riscv_halves.c");

/// Why a compiler gave no result.
#[derive(Debug, PartialEq)]
pub(super) struct Refusal {
    pub kind: &'static str,
    pub message: String,
}

pub(super) struct Tools<'a> {
    pub folder: &'a Path,
    pub machine: &'a Machine,
}

/// Runs a compiler for at most `seconds` of CPU time. The outer error is for one that cannot be started.
fn run_limited(folder: &Path, seconds: usize, program: &Path, arguments: &[&str]) -> Result<Result<(), Refusal>> {
    let mut command = Command::new("prlimit");
    command.current_dir(folder).arg(format!("--cpu={seconds}")).arg(program).args(arguments);
    let output = command.output().context("cannot run prlimit")?;
    let message = String::from_utf8_lossy(&output.stderr).into_owned();
    ensure!(!message.starts_with("prlimit:"), "cannot run {}: {message}", program.display());
    Ok(match output.status.signal() {
        _ if output.status.success() => Ok(()),
        Some(SIGKILL) => Err(Refusal { kind: "clang hangs", message: format!("no end in {seconds} s of CPU time") }),
        _ => Err(Refusal { kind: "clang refuses the code", message }),
    })
}

/// qemu 7.2 aborts on a vector conversion that rounds toward zero, unless an instruction in the same page has just rounded.
fn with_rounding_mode_set(assembly: &str) -> String {
    let conversion = Regex::new(r"\tvf[nw]?cvt\.rtz").expect("the pattern is valid");
    conversion.replace_all(assembly, ".p2align 3\nfcvt.w.s zero, ft0\n$0").into_owned()
}

impl Tools<'_> {
    fn clang(&self, functions: usize, arguments: &[&str]) -> Result<Result<(), Refusal>> {
        let clang =
            std::env::var_os("LLVM_BIN").map_or("clang-22".into(), |folder| PathBuf::from(folder).join("clang"));
        let triple = self.machine.triple();
        // In one process, it is the driver itself that meets the limit.
        let common = ["-w", "-fno-crash-diagnostics", "-fintegrated-cc1", "-target", &triple];
        let seconds = BASE_SECONDS + SECONDS_PER_FUNCTION * functions;
        run_limited(self.folder, seconds, &clang, &[&common, arguments].concat())
    }

    fn compile(
        &self,
        version: &str,
        functions: &[&Function],
        level: &str,
        machine: &str,
    ) -> Result<Result<(), Refusal>> {
        let file = format!("{version}.ll");
        // As from clang: LLVM keeps to the width that the CPU prefers, unless the writer raises this.
        let attributes = format!(r#"{machine} "min-legal-vector-width"="0""#);
        fs::write(self.folder.join(&file), text::module(functions, version, &self.machine.triple(), &attributes)?)?;
        let is_riscv = self.machine.architecture == "riscv64";
        let output = if is_riscv { "-S" } else { "-c" };
        let compiled = self.clang(functions.len(), &[output, level, "-fno-vectorize", "-fno-slp-vectorize", &file])?;
        if !is_riscv || compiled.is_err() {
            return Ok(compiled);
        }
        let file = format!("{version}.s");
        let path = self.folder.join(&file);
        fs::write(&path, with_rounding_mode_set(&fs::read_to_string(&path)?))?;
        self.clang(functions.len(), &["-c", "-march=rv64gcv", &file])
    }

    pub fn compile_scalar(&self, functions: &[&Function]) -> Result<Result<(), Refusal>> {
        // With AVX, `-O0` folds a scalar load into a `vblendv`, which reads 16 bytes.
        self.compile(VERSIONS[0], functions, "-O0", &self.machine.base_attributes())
    }

    pub fn compile_vector(&self, functions: &[&Function]) -> Result<Result<(), Refusal>> {
        self.compile(VERSIONS[1], functions, "-O2", &self.machine.attributes())
    }

    /// Makes a program of both compiled versions of these functions.
    pub fn link(&self, functions: &[&Function]) -> Result<()> {
        let halves = if self.machine.architecture == "riscv64" { RISCV_HALVES } else { "" };
        let source = [include_str!("driver.c"), halves, &text::callers(functions, &VERSIONS)].concat();
        fs::write(self.folder.join("driver.c"), source)?;
        let mut arguments = vec!["-static", "driver.c", "scalar.o", "vector.o", "-lm", "-o", "kernels"];
        if self.machine.architecture == "x86_64" {
            // Rounding to `bfloat` is a call there, which GCC's library has only since release 13.
            arguments.extend(["--rtlib=compiler-rt", "--unwindlib=libgcc"]);
        }
        let linked = self.clang(functions.len(), &arguments)?.map_err(|refusal| anyhow::Error::msg(refusal.message));
        linked.with_context(|| format!("cannot link a program for {}", self.machine.triple()))
    }

    /// Gives the answers of each run of the program.
    pub fn run(&self, runner: Runner, requests: &[u8]) -> Result<Vec<Vec<u8>>> {
        match runner {
            Runner::Host => Ok(vec![self.run_as(None, requests)?]),
            Runner::Qemu => self.machine.emulated_cpus().iter().map(|cpu| self.run_as(Some(cpu), requests)).collect(),
        }
    }

    fn run_as(&self, emulated_cpu: Option<&str>, requests: &[u8]) -> Result<Vec<u8>> {
        let program = self.folder.join("kernels");
        let input = self.folder.join("requests");
        fs::write(&input, requests)?;
        let mut command = Command::new(&program);
        if let Some(cpu) = emulated_cpu {
            command = Command::new(format!("qemu-{}", self.machine.architecture));
            command.args(["-cpu", cpu]).arg(&program);
        }
        let output = command.stdin(File::open(input)?).output();
        let output = output.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        ensure!(
            output.status.success(),
            "the driver failed, {}: {}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(output.stdout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hang_is_told_from_a_refusal_and_from_a_missing_compiler() {
        let run = |program: &str, script| run_limited(Path::new("."), 1, Path::new(program), &["-c", script]);
        assert_eq!(run("sh", "true").unwrap(), Ok(()));
        assert_eq!(run("sh", "while true; do true; done").unwrap().unwrap_err().kind, "clang hangs");
        assert_eq!(run("sh", "false").unwrap().unwrap_err().kind, "clang refuses the code");
        assert!(run("no-such-clang", "true").is_err());
    }
}

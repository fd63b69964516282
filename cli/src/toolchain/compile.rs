//! A `clang -cc1` job that optimizes, and the steps that it splits into.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result};
use regex_lite::{NoExpand, Regex};

use super::{Job, Optimizer, VERSIONS, output_of, status_of, success_of};
use crate::failure::Failure;
use crate::flags::Scope;

/// The actions that run the optimizer.
const CODE_ACTIONS: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"];

/// Flags that `-Xclang` can add, with which the job ends up optimizing nothing.
const NO_OPTIMIZER: [&str; 8] = [
    "-disable-llvm-passes",
    "-disable-llvm-optzns",
    "-print-pipeline-passes",
    "-fsyntax-only",
    "-emit-pch",
    "-ast-dump",
    "-ast-print",
    "-plugin",
];

/// Flags, by their start, whose work only clang itself can do: their passes take settings that the text of a pipeline
/// leaves out, or the work would be done once in each step.
const CLANG_ONLY: [(&str, &str); 18] = [
    ("-flto=", "link-time optimization"),
    ("-fthinlto-index=", "link-time optimization"),
    ("-fsanitize=", "sanitizers"),
    ("-fexperimental-sanitize-metadata", "sanitizers"),
    ("-fsanitize-coverage-", "coverage"),
    ("-fcoverage-mapping", "coverage"),
    ("-coverage-notes-file", "coverage"),
    ("-coverage-data-file", "coverage"),
    ("-fprofile-instrument", "profiling"),
    ("-fprofile-sample-use=", "profiling"),
    ("-fmemory-profile", "profiling"),
    ("-fpseudo-probe-for-profiling", "profiling"),
    ("-fpass-plugin=", "pass plugins"),
    ("-fembed-", "embedded bitcode"),
    ("-mlink-b", "linked bitcode"),
    ("-opt-record-file", "optimization records"),
    ("-ftime-trace=", "time traces"),
    ("-ftime-report", "time reports"),
];

/// A job of the form `clang -cc1 FLAGS -o OUTPUT -x LANGUAGE INPUT` that runs the optimizer.
pub struct Compile<'a> {
    job: &'a Job,
    flags: &'a [OsString],
    output: &'a OsStr,
    language: &'a OsStr,
    /// The source file; `-` for standard input.
    pub input: &'a Path,
}

impl<'a> Compile<'a> {
    /// Nothing if LLVM's loop vectorizer has no place in the job.
    pub fn new(job: &'a Job) -> Option<Self> {
        let [flags @ .., dash_o, output, dash_x, language, input] = job.arguments.as_slice() else { return None };
        let compile = Self { job, flags, output, language, input: Path::new(input) };
        let optimizes = compile.value_after("-O").is_some_and(|level| level != "0")
            && compile.flags().any(|flag| CODE_ACTIONS.contains(&flag))
            && !compile.flags().any(|flag| NO_OPTIMIZER.contains(&flag));
        (optimizes && flags.first()? == "-cc1" && dash_o == "-o" && dash_x == "-x").then_some(compile)
    }

    /// The flags that are text, in order.
    pub fn flags(&self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        self.flags.iter().filter_map(|flag| flag.to_str())
    }

    /// Whether it has just this flag.
    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag)
    }

    /// The word after each use of a flag.
    pub fn values(&self, flag: &'static str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.flags.windows(2).filter(move |pair| pair[0] == flag).filter_map(|pair| pair[1].to_str())
    }

    /// The rest of the last flag that starts with `prefix`.
    pub fn value_after(&self, prefix: &str) -> Option<&'a str> {
        self.flags().rev().find_map(|flag| flag.strip_prefix(prefix))
    }

    /// clang's major version, which names the folder of its headers.
    fn version(&self) -> Option<u32> {
        Path::new(self.values("-resource-dir").next()?).file_name()?.to_str()?.split('.').next()?.parse().ok()
    }

    /// What keeps the job from being split, if anything does.
    pub fn obstacle(&self) -> Option<String> {
        if let Some(version) = self.version().filter(|version| !VERSIONS.contains(version)) {
            return Some(format!("vplan works with clang {} to {}, not {version}", VERSIONS.start(), VERSIONS.end()));
        }
        let (_, feature) = CLANG_ONLY.iter().find(|(start, _)| self.value_after(start).is_some())?;
        Some(format!("vplan cannot be used with {feature}"))
    }

    /// The job with another action, no input or output yet, and none of the flags that tell of the job as a whole.
    fn step(&self, action: Option<&str>, is_first: bool) -> Command {
        let mut command = Command::new(&self.job.program);
        let mut flags = self.flags.iter();
        while let Some(flag) = flags.next() {
            match (flag.to_str().unwrap_or_default(), action) {
                ("-v", _) if !is_first => {}
                ("-serialize-diagnostic-file", _) if !is_first => _ = flags.next(),
                (own, Some(action)) if CODE_ACTIONS.contains(&own) => _ = command.arg(action),
                _ => _ = command.arg(flag),
            }
        }
        command
    }

    /// The passes that clang would run for these flags, ready for `opt` to run.
    pub fn optimizer(&self, opt: &Path) -> Result<Optimizer> {
        let mut command = self.step(Some("-emit-obj"), false);
        command.args(["-w", "-mllvm", "-print-pipeline-passes", "-o", "/dev/null", "-x", "ir", "/dev/null"]);
        let printed = success_of(&mut command, "print its pipeline")?.stdout;
        let mut optimizer = Optimizer::new(opt, &String::from_utf8_lossy(&printed))?;

        if matches!(self.value_after("-O"), Some("3" | "fast")) {
            optimizer.raise_thresholds_to_o3();
        }
        if self.has("-discard-value-names") {
            optimizer.discard_value_names();
        }
        // These decide whether tables of pointers become tables of offsets.
        optimizer.set("relocation-model", self.values("-mrelocation-model").last().unwrap_or("pic"));
        if let Some(model) = self.value_after("-mcmodel=").filter(|&model| model != "default") {
            optimizer.set("code-model", model);
        }
        if let Some(library) = self.value_after("-fveclib=") {
            let library = match library {
                "libmvec" if self.version().is_some_and(|version| version < 21) => "LIBMVEC-X86",
                "libmvec" => "LIBMVEC",
                "SLEEF" => "sleefgnuabi",
                other => other,
            };
            optimizer.set("vector-library", library);
        }
        self.values("-mllvm").for_each(|option| optimizer.add_option(option));
        Ok(optimizer)
    }

    /// Runs the front end, which prints its own diagnostics and writes the dependency file. With `locations`, the
    /// bitcode has source locations even without `-g`, and they stay out of the object.
    pub fn front_end(&self, bitcode: &Path, locations: bool) -> Result<()> {
        let mut command = self.step(Some("-emit-llvm-bc"), true);
        // Asking for any remark turns locations on. No pass runs here that could make one.
        command.args(locations.then_some("-Rpass=vplan"));
        command.args(["-disable-llvm-passes", "-emit-llvm-uselists", "-o"]).arg(bitcode);
        let status = status_of(command.arg("-x").arg(self.language).arg(self.input))?;
        match status.code() {
            Some(0) => Ok(()),
            Some(_) => Err(Failure::of_program(status).into()),
            None => anyhow::bail!("clang crashed on {} ({status})", self.input.display()),
        }
    }

    /// Whether the loops of the job's scalar IR are as free of order as they claim. One with an `omp ordered simd` region
    /// is not, and clang leaves no trace of that in the IR. So the source is searched.
    fn keeps_promises(&self, scalar_ir: &[u8]) -> Result<bool> {
        if memchr::memmem::find(scalar_ir, b"llvm.loop.parallel_accesses").is_none() {
            return Ok(true);
        }
        let has_source = self.language != "ir";
        if has_source && !self.has("-fopenmp") && !self.has("-fopenmp-simd") {
            return Ok(true);
        }
        // A pipe cannot be read twice.
        if !has_source || !self.input.is_file() {
            return Ok(false);
        }
        let mut command = self.step(Some("-E"), false);
        let output = output_of(command.args(["-w", "-P", "-x"]).arg(self.language).arg(self.input))?;
        let region = Regex::new(r"^ordered[\s,]+(threads[\s,]+)?simd\b")?;
        let source = String::from_utf8_lossy(&output.stdout);
        let has_region = source.match_indices("ordered").any(|(start, _)| region.is_match(&source[start..]));
        Ok(output.status.success() && !has_region)
    }

    /// A scope with what only the source can tell.
    pub fn complete(&self, scope: Scope, scalar_ir: &[u8]) -> Result<Scope> {
        Ok(Scope { promised_loops: self.keeps_promises(scalar_ir)?, glibc: self.glibc(scalar_ir)?, ..scope })
    }

    /// The release of glibc whose headers the source includes, if its IR has calls that may be approximated.
    fn glibc(&self, scalar_ir: &[u8]) -> Result<Option<u32>> {
        let is_loose = ["call fast ", " afn "]
            .into_iter()
            .any(|flags| memchr::memmem::find(scalar_ir, flags.as_bytes()).is_some());
        if self.value_after("-fveclib=") == Some("none") {
            // No release has that number, so no function is there.
            return Ok(Some(0));
        }
        if self.language == "ir" || !self.input.is_file() || !is_loose {
            return Ok(None);
        }
        let mut command = self.step(Some("-E"), false);
        let macros = output_of(command.args(["-w", "-dM", "-x"]).arg(self.language).arg(self.input))?.stdout;
        Ok(String::from_utf8_lossy(&macros)
            .lines()
            .find_map(|line| line.strip_prefix("#define __GLIBC_MINOR__ ")?.parse().ok()))
    }

    /// Makes the job's output from optimized bitcode. Its diagnostics are the caller's to print.
    pub fn back_end(&self, bitcode: &Path) -> Result<Output> {
        let mut command = self.step(None, false);
        // The front end has warned of these.
        command.arg("-Wno-unknown-warning-option");
        command.args(["-disable-llvm-passes", "-fno-caret-diagnostics", "-o"]).arg(self.output).args(["-x", "ir", "-"]);
        // The name of a temporary file would end up in `-S -emit-llvm`.
        command.stdin(File::open(bitcode).context("cannot read opt's output")?);
        let mut output = output_of(command.stdout(Stdio::inherit()))?;
        // IR holds some places as offsets into the source, which clang now takes for offsets into the bitcode.
        let said = String::from_utf8_lossy(&output.stderr);
        let source = self.input.to_string_lossy();
        output.stderr = Regex::new(r"<stdin>:\d+:\d+")?.replace_all(&said, NoExpand(&source)).as_bytes().into();
        Ok(output)
    }

    /// Runs the whole job with no warnings and no output, for errors that only it can trace to the source.
    pub fn dry_run(&self) -> Result<Output> {
        let mut command = self.step(None, false);
        output_of(command.args(["-w", "-o", "/dev/null", "-x"]).arg(self.language).arg(self.input))
    }
}

//! From a source file to the scalar IR that a vectorizer would receive, and back to the file's lines.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashMap;

use crate::failure::{self, Failure};
use crate::flags::Scope;
use crate::input::Input;
use crate::toolchain::{self, Compile, Driver, Jobs, Optimizer, Toolchain};

/// What a file is written in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// C
    C,
    /// C++
    Cxx,
    /// Rust
    Rust,
    /// LLVM's textual IR
    Llvm,
    /// Cranelift's textual IR
    Clif,
}

impl Language {
    /// Whether it reaches the vectorizer as it is.
    pub fn is_ir(self) -> bool {
        matches!(self, Self::Llvm | Self::Clif)
    }

    /// The end of a message about a function that is not in the IR.
    pub fn why_a_function_is_gone(self) -> &'static str {
        if self.is_ir() { "" } else { "; one that is unused, or inlined into all its callers, is gone by now" }
    }
}

/// The arguments of a subcommand that takes a file in any [`Language`].
#[derive(clap::Args)]
pub struct Source {
    /// A .c, .cpp, .rs, .ll or .clif file
    pub file: PathBuf,
    /// Flags for clang or rustc, such as -march=native; the default level is -O3
    #[arg(last = true, value_name = "COMPILER FLAGS")]
    compiler_flags: Vec<OsString>,
}

/// A module as it reaches the vectorizer. One that was compiled here has source locations.
pub struct ScalarIr {
    /// Its text.
    pub input: Input,
    /// What it was compiled from.
    pub language: Language,
    /// The loops that the compiler's flags leave to the vectorizer.
    pub scope: Scope,
}

impl Source {
    /// Compiles the file as far as the vectorizer. IR is taken as it is.
    pub fn scalar_ir(&self) -> Result<ScalarIr> {
        self.compile(&[])
    }

    /// The IR that C or C++ gives with further flags. The compiler's warnings have been shown once, and are left out.
    pub fn recompile(&self, further_flags: &[&str]) -> Result<Input> {
        Ok(self.compile(&[further_flags, &["-w"]].concat())?.input)
    }

    /// Whether a flag for the compiler starts with this.
    pub fn has_flag(&self, start: &str) -> bool {
        self.compiler_flags.iter().any(|given| given.to_string_lossy().starts_with(start))
    }

    fn compile(&self, further_flags: &[&str]) -> Result<ScalarIr> {
        let language = self.language()?;
        if language.is_ir() {
            if !self.compiler_flags.is_empty() {
                bail!(Failure::Usage("IR is not compiled, so it takes no compiler flags".into()));
            }
            return Ok(ScalarIr { input: Input::read(&self.file)?, language, scope: Scope::ALL });
        }
        let scratch = toolchain::scratch_folder()?;
        let bitcode = scratch.path().join("front.bc");
        let (text, scope) = match language {
            Language::Rust => self.run_rustc(&bitcode)?,
            Language::Cxx => self.run_clang(Driver::Cxx, further_flags, &bitcode, scratch.path())?,
            Language::C | Language::Llvm | Language::Clif => {
                self.run_clang(Driver::C, further_flags, &bitcode, scratch.path())?
            }
        };
        Ok(ScalarIr { input: Input::compiled_from(self.file.display(), text), language, scope })
    }

    fn language(&self) -> Result<Language> {
        let extension = self.file.extension().map(|extension| extension.to_string_lossy());
        Ok(match extension.as_deref().map(str::to_ascii_lowercase).as_deref() {
            // Only here does the case matter, as it does to clang.
            _ if extension.as_deref() == Some("C") => Language::Cxx,
            Some("c" | "i") => Language::C,
            Some("cpp" | "cc" | "cxx" | "c++" | "ii") => Language::Cxx,
            Some("rs") => Language::Rust,
            // The reader knows what to say about bitcode.
            Some("ll" | "bc") => Language::Llvm,
            Some("clif") => Language::Clif,
            None if self.file == Path::new("-") => Language::Llvm,
            _ => bail!(Failure::Usage(format!("{} is not a .c, .cpp, .rs, .ll or .clif file", self.file.display()))),
        })
    }

    /// The file, spelled so that no compiler takes it for a flag or for a list of flags.
    fn file_argument(&self) -> PathBuf {
        let is_ambiguous = self.file.to_string_lossy().starts_with(['-', '@']);
        if is_ambiguous { Path::new(".").join(&self.file) } else { self.file.clone() }
    }

    fn run_clang(
        &self,
        driver: Driver,
        further_flags: &[&str],
        bitcode: &Path,
        scratch: &Path,
    ) -> Result<(Vec<u8>, Scope)> {
        let toolchain = Toolchain::find(&[driver.name(), "opt"])?;
        let mut arguments = vec!["-O3".into(), "-c".into(), "-fno-discard-value-names".into()];
        arguments.extend(self.compiler_flags.iter().cloned());
        arguments.extend(further_flags.iter().map(OsString::from));
        arguments.push(self.file_argument().into());
        let jobs = Jobs::ask(&toolchain.program(driver.name()), &arguments, scratch)?;
        if further_flags.is_empty() {
            failure::relay(&jobs.diagnostics);
        }
        if !jobs.status.success() {
            bail!(Failure::of_program(jobs.status));
        }
        let Some(compile) = jobs.list.first().filter(|_| jobs.list.len() == 1).and_then(Compile::new) else {
            bail!(Failure::Usage("the compiler flags must make clang optimize this one file, at -O1 or above".into()));
        };
        if let Some(obstacle) = compile.obstacle() {
            bail!(Failure::Usage(obstacle));
        }
        compile.front_end(bitcode, true)?;
        let (text, scope) = optimize(&compile.optimizer(&toolchain.program("opt"))?, bitcode)?;
        let scope = compile.complete(scope, &text)?;
        Ok((text, scope))
    }

    fn run_rustc(&self, bitcode: &Path) -> Result<(Vec<u8>, Scope)> {
        let opt = Toolchain::find(&["opt"])?.program("opt");
        let mut command = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        // Without `link-dead-code`, a small or private function that nothing in the file calls would get no code.
        command.args(["-Copt-level=3", "-Clink-dead-code", "-Adead-code", "-Cdebuginfo=line-tables-only"]);
        for (flag, default) in [("--edition", "2024"), ("--crate-type", "lib"), ("--crate-name", "main")] {
            if !self.has_flag(flag) {
                command.args([flag, default]);
            }
        }
        command.args(&self.compiler_flags).args(["-Cno-prepopulate-passes", "-Ccodegen-units=1", "--emit=llvm-bc"]);
        let status = toolchain::status_of(command.arg("-o").arg(bitcode).arg(self.file_argument()));
        match status.context("a Rust file needs rustc on the PATH, or named by RUSTC")? {
            status if status.success() => optimize(&Optimizer::standard(&opt, "3")?, bitcode),
            status => bail!(Failure::of_program(status)),
        }
    }
}

/// The text of the scalar IR that a front end's bitcode becomes, and what may be vectorized in it.
fn optimize(optimizer: &Optimizer, bitcode: &Path) -> Result<(Vec<u8>, Scope)> {
    let first = optimizer.first_half(bitcode)?;
    failure::relay(&first.stderr);
    Ok((first.stdout, optimizer.scope()))
}

/// The text of source files, each read once.
#[derive(Default)]
pub struct SourceFiles(FxHashMap<PathBuf, Option<String>>);

impl SourceFiles {
    /// The text of a file, if it can be read.
    pub fn text(&mut self, path: &Path) -> Option<&str> {
        // Debug information can name anything, and a device or a pipe might never end.
        let read = || path.is_file().then(|| std::fs::read(path).ok()).flatten();
        self.0.entry(path.into()).or_insert_with(|| Some(as_compiled(path, &read()?))).as_deref()
    }

    /// A line of a file, and the offset in it of a column that counts bytes, as clang's do.
    pub fn line(&mut self, path: &Path, line: u32, column: u32) -> Option<(&str, usize)> {
        let text = self.text(path)?.lines().nth((line as usize).checked_sub(1)?)?;
        Some((text, text.floor_char_boundary((column as usize).saturating_sub(1))))
    }
}

/// The text of a source, with its lines and its columns where the compiler has counted them.
fn as_compiled(path: &Path, bytes: &[u8]) -> String {
    // A byte that is not UTF-8 has to stay one byte.
    let text: String = bytes.utf8_chunks().map(|it| it.valid().to_owned() + &"?".repeat(it.invalid().len())).collect();
    // To clang, and not to rustc, a carriage return ends a line by itself.
    let is_rust = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rs"));
    if is_rust { text } else { text.replace("\r\n", "\n").replace('\r', "\n") }
}

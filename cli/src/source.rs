//! From a source file to the scalar IR that a vectorizer would receive, and back to the file's lines.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::cc::{self, Words};
use crate::failure::Failure;
use crate::flags::Scope;
use crate::input::Input;
use crate::plugin::{self, Facts, RustcPlugin};
use crate::toolchain::{self, Driver, Toolchain};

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

    /// The same, with the variables of C and C++ unless the user has a flag on debug information.
    pub fn scalar_ir_with_variables(&self) -> Result<ScalarIr> {
        self.compile(if self.has_flag("-g") { &[] } else { &["-g"] })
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
        let (mut compiler, facts) = match language {
            Language::Rust => (self.rustc(scratch.path())?, Facts::default()),
            Language::Cxx => self.clang(Driver::Cxx, further_flags)?,
            Language::C | Language::Llvm | Language::Clif => self.clang(Driver::C, further_flags)?,
        };
        plugin::ask_for_scalar_ir(&mut compiler, scratch.path());
        let status = toolchain::status_of(&mut compiler)?;
        ensure!(status.success(), Failure::of_program(status));
        let Ok((text, scope)) = plugin::read_scalar_ir(scratch.path(), facts)?.into_iter().exactly_one() else {
            bail!(Failure::Usage("the compiler flags must have this one file optimized, at -O1 or above".into()));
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

    fn clang(&self, driver: Driver, further_flags: &[&str]) -> Result<(Command, Facts)> {
        let toolchain = Toolchain::find(&[driver.name()])?;
        let mut arguments = vec!["-O3".into(), "-fno-discard-value-names".into()];
        arguments.extend(self.compiler_flags.iter().cloned());
        // With bitcode for output, the back end does not run.
        let last_flags = further_flags.iter().chain(&["-fno-lto", "-c", "-emit-llvm", "-o", "/dev/null"]);
        arguments.extend(last_flags.map(OsString::from));
        arguments.push(self.file_argument().into());
        let clang = toolchain.program(driver.name());
        let facts = cc::of_source(driver, &clang, &Words::new(&arguments));
        let mut command = Command::new(clang);
        command.args(cc::compile_flags(&plugin::path(&toolchain)?, true)).args(arguments);
        Ok((command, facts))
    }

    fn rustc(&self, scratch: &Path) -> Result<Command> {
        let rustc = std::env::var_os("RUSTC").unwrap_or("rustc".into());
        let plugin = RustcPlugin::new(&rustc).context("a Rust file needs rustc on the PATH, or named by RUSTC")?;
        let mut command = Command::new(rustc);
        plugin.load_into(&mut command)?;
        // Without `link-dead-code`, a small or private function that nothing in the file calls would get no code.
        command.args(["-Copt-level=3", "-Clink-dead-code", "-Adead-code", "-Cdebuginfo=line-tables-only"]);
        for (flag, default) in [("--edition", "2024"), ("--crate-type", "lib"), ("--crate-name", "main")] {
            if !self.has_flag(flag) {
                command.args([flag, default]);
            }
        }
        command.args(&self.compiler_flags).args(["-Ccodegen-units=1", "--emit=llvm-bc", "-o"]);
        command.arg(scratch.join("unused.bc")).arg(self.file_argument());
        Ok(command)
    }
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
}

/// The text of a source, with its lines and its columns where the compiler has counted them.
fn as_compiled(path: &Path, bytes: &[u8]) -> String {
    // A byte that is not UTF-8 has to stay one byte.
    let text: String = bytes.utf8_chunks().map(|it| it.valid().to_owned() + &"?".repeat(it.invalid().len())).collect();
    // To clang, and not to rustc, a carriage return ends a line by itself.
    let is_rust = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rs"));
    if is_rust { text } else { text.replace("\r\n", "\n").replace('\r', "\n") }
}

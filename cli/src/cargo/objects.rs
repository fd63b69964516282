//! Turns the bitcode that rustc has written into machine code, in place.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::cc::{Flags, split};
use crate::failure;
use crate::flags::Scope;
use crate::input::Input;
use crate::output::Output;
use crate::passes;
use crate::source::{Language, ScalarIr};
use crate::toolchain::{self, Optimizer, Toolchain, success_of};

/// The folder of the LLVM that can read what rustc writes.
#[derive(Serialize, Deserialize)]
pub struct Tools(PathBuf);

impl Tools {
    pub fn for_rustc(rustc: &OsStr) -> Result<Self> {
        let version_of = |program: &OsStr, flag: &str| {
            let said = success_of(Command::new(program).arg(flag), "tell its version")?.stdout;
            let found = Regex::new(r"LLVM version:? (\d+)")?
                .captures(&String::from_utf8_lossy(&said))
                .map(|it| it[1].to_owned());
            found.with_context(|| format!("{} does not say which LLVM it has", program.display()))
        };
        let wanted = version_of(rustc, "-vV")?;
        let programs = ["opt", "llc", "llvm-ar"];
        let advice = format!(
            "install LLVM {wanted} (on Debian or Ubuntu: apt install llvm-{wanted}), or set LLVM_BIN to its programs"
        );
        let toolchain = Toolchain::find_release(&programs, wanted.parse().ok());
        let opt = toolchain
            .ok()
            .with_context(|| format!("rustc has LLVM {wanted}, but opt, llc and llvm-ar cannot be found: {advice}"))?
            .program("opt");
        let found = version_of(opt.as_os_str(), "--version")?;
        ensure!(found == wanted, "rustc has LLVM {wanted}, but {} is of LLVM {found}: {advice}", opt.display());
        Ok(Self(opt.with_file_name("")))
    }

    pub fn opt(&self) -> PathBuf {
        self.0.join("opt")
    }
}

/// How one crate is to be compiled.
#[derive(Serialize, Deserialize)]
pub struct Codegen {
    pub tools: Tools,
    pub name: String,
    /// rustc's `opt-level`.
    pub level: String,
    pub is_static: bool,
    pub code_model: Option<String>,
    pub llvm_options: Vec<String>,
    /// Loops, and straight-line code.
    pub vectorizes: [bool; 2],
    /// The folder that gets a copy of its bitcode.
    pub kept_in: Option<PathBuf>,
}

impl Codegen {
    /// The options that opt and llc share.
    fn model(&self) -> Vec<String> {
        let mut model = vec![format!("-relocation-model={}", if self.is_static { "static" } else { "pic" })];
        model.extend(self.code_model.iter().map(|name| format!("-code-model={name}")).chain(self.llvm_options.clone()));
        model
    }

    pub fn optimizer(&self) -> Result<Optimizer> {
        let mut optimizer = Optimizer::standard(&self.tools.opt(), &self.level)?;
        self.model().iter().for_each(|option| optimizer.add_option(option));
        optimizer.discard_value_names();
        Ok(optimizer)
    }

    /// Optimizes rustc's bitcode as far as the vectorizer.
    pub fn scalar_ir(&self, optimizer: &Optimizer, bitcode: &Path) -> Result<ScalarIr> {
        let input = Input::compiled_from(&self.name, optimizer.first_half(bitcode)?.stdout);
        let usual = optimizer.scope();
        let scope = Scope {
            all_loops: usual.all_loops && self.vectorizes[0],
            straight_line: usual.straight_line && self.vectorizes[1],
            ..usual
        };
        Ok(ScalarIr { input, language: Language::Rust, scope })
    }

    /// Compiles each member of an archive that is bitcode of this crate.
    pub fn compile_archive(&self, archive: &Path, flags: &Flags) -> Result<()> {
        let scratch = toolchain::scratch_folder()?;
        let archive = std::path::absolute(archive)?;
        let archiver = |action: &str, members: &[&str]| {
            let mut command = Command::new(self.tools.0.join("llvm-ar"));
            success_of(command.current_dir(scratch.path()).arg(action).arg(&archive).args(members), "work on a library")
        };
        let list = String::from_utf8(archiver("t", &[])?.stdout)?;
        let members: Vec<&str> =
            list.lines().filter(|name| name.starts_with(&self.name) && name.ends_with(".rcgu.o")).collect();
        if !members.is_empty() {
            archiver("x", &members)?;
            members.iter().try_for_each(|member| self.compile_object(&scratch.path().join(member), flags))?;
            archiver("rs", &members)?;
        }
        Ok(())
    }

    /// Compiles a file, if it is bitcode.
    pub fn compile_object(&self, object: &Path, flags: &Flags) -> Result<()> {
        if !fs::read(object).with_context(|| format!("cannot read {}", object.display()))?.starts_with(b"BC\xc0\xde") {
            return Ok(());
        }
        let scratch = toolchain::scratch_folder()?;
        let [vectorized, optimized] = ["vector.ll", "back.bc"].map(|name| scratch.path().join(name));
        if let Some(folder) = &self.kept_in {
            let copy = folder.join(object.file_name().unwrap_or_default()).with_extension("bc");
            fs::copy(object, &copy).with_context(|| format!("cannot write {}", copy.display()))?;
        }
        let optimizer = self.optimizer()?;
        let ScalarIr { input, scope, .. } = self.scalar_ir(&optimizer, object)?;
        let mut pass_flags = flags.passes.clone();
        pass_flags.brief_refusals = !flags.remarks.tells_of_loops();
        let mut done = passes::run(&input, &pass_flags, scope)?;
        done.warnings.iter().for_each(failure::warn);
        split::write_remarks(&done, &flags.remarks, &self.name)?;
        let mut file = Output::create(&vectorized)?;
        file.write(|writer| done.write(writer))?;
        file.keep()?;
        optimizer.second_half(&vectorized, &optimized, flags.then_llvm)?;

        let mut llc = Command::new(self.tools.0.join("llc"));
        llc.args([
            if self.level == "3" { "-O3" } else { "-O2" },
            "-filetype=obj",
            "-function-sections",
            "-data-sections",
        ]);
        // As rustc does. The object may be a hard link into its incremental cache, so it is replaced and not written to.
        let code =
            success_of(llc.args(["-trap-unreachable", "-o", "-"]).args(self.model()).arg(optimized), "generate code")?
                .stdout;
        let mut file = Output::create(object)?;
        file.write(|writer| std::io::Write::write_all(writer, &code))?;
        file.keep()
    }
}

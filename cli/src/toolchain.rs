//! Finds clang and opt, and runs LLVM's optimizer on either side of vplan.

mod compile;
mod jobs;
mod optimizer;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};

use anyhow::{Context, Result, bail};

pub use compile::Compile;
pub use jobs::{Job, Jobs};
pub use optimizer::Optimizer;

/// The releases whose pipelines and IR vplan knows.
const VERSIONS: std::ops::RangeInclusive<u32> = 19..=22;

const HOW_TO_INSTALL: &str = "install clang and opt of one LLVM release from 19 to 22 (on Debian or Ubuntu: \
    apt install clang-22 llvm-22), or set LLVM_BIN to the folder that holds them";

/// One of clang's two faces.
#[derive(Clone, Copy)]
pub enum Driver {
    /// `clang`
    C,
    /// `clang++`
    Cxx,
}

impl Driver {
    /// The name of its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::C => "clang",
            Self::Cxx => "clang++",
        }
    }
}

/// The `bin` folder of an LLVM. Programs from one folder are of one release.
pub struct Toolchain(PathBuf);

impl Toolchain {
    /// The folder that `LLVM_BIN` names, or else that of the newest installed release that has all of `programs`.
    pub fn find(programs: &[&str]) -> Result<Self> {
        Self::find_release(programs, None)
    }

    /// The same, but an installed release of the `preferred` version comes before the newest.
    pub fn find_release(programs: &[&str], preferred: Option<u32>) -> Result<Self> {
        let missing_from = |folder: &Path| programs.iter().find(|program| !folder.join(program).is_file());
        if let Some(folder) = std::env::var_os("LLVM_BIN").filter(|folder| !folder.is_empty()).map(PathBuf::from) {
            return match missing_from(&folder) {
                Some(program) => bail!("LLVM_BIN is {}, which has no {program}: {HOW_TO_INSTALL}", folder.display()),
                None => Ok(Self(folder)),
            };
        }
        // Distributions link names such as `clang-22` to a folder that is not on the PATH. Links that lead to a
        // program of another name belong to a wrapper such as ccache.
        let stem = programs.first().map_or("clang", |program| program.trim_end_matches('+'));
        let names = preferred
            .into_iter()
            .chain(VERSIONS.rev())
            .map(|version| format!("{stem}-{version}"))
            .chain([stem.to_owned()]);
        let found = names.filter_map(|name| which::which_all(name).ok()).flatten();
        let found = found.filter_map(|path| path.canonicalize().ok());
        let found = found.filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(stem)));
        let folder =
            found.filter_map(|path| Some(path.parent()?.to_owned())).find(|folder| missing_from(folder).is_none());
        folder.map(Self).with_context(|| format!("cannot find {}: {HOW_TO_INSTALL}", programs.join(" and ")))
    }

    /// The path of one of its programs.
    pub fn program(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}

/// Runs a program to its end, and keeps what it prints.
pub fn output_of(command: &mut Command) -> Result<Output> {
    command.output().with_context(|| cannot_run(command))
}

/// Runs a program to its end, on our own streams.
pub fn status_of(command: &mut Command) -> Result<ExitStatus> {
    command.status().with_context(|| cannot_run(command))
}

/// Runs a program that has no reason to fail, and keeps what it prints.
pub fn success_of(command: &mut Command, purpose: &str) -> Result<Output> {
    let output = output_of(command)?;
    if !output.status.success() {
        let program = command.get_program().display();
        let said = String::from_utf8_lossy(&output.stderr);
        bail!("{program} failed to {purpose} ({}):\n{}", output.status, said.trim_end());
    }
    Ok(output)
}

/// The message for a program that does not start.
pub fn cannot_run(command: &Command) -> String {
    format!("cannot run {}", command.get_program().display())
}

/// A folder for the files between steps, which goes away with its contents.
pub fn scratch_folder() -> Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("vplan-").tempdir().context("cannot make a temporary folder")
}

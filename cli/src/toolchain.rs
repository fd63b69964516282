//! Finds an installed LLVM, and runs programs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};

use anyhow::{Context, Result, anyhow, bail};

/// The releases whose pipelines and IR vplan knows.
const VERSIONS: std::ops::RangeInclusive<u32> = 19..=22;

const CONFIGURATION: &str = "include/llvm/Config/llvm-config.h";

const HOW_TO_INSTALL: &str = "install one LLVM release from 19 to 22 (on Debian or Ubuntu: \
    apt install clang-22 llvm-22-dev, and flang-22 for Fortran), or set LLVM_BIN to the folder of its programs";

/// A compiler that can load the plugin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    /// `clang`
    C,
    /// `clang++`
    Cxx,
    /// `flang`
    Fortran,
}

impl Driver {
    /// The name of its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::C => "clang",
            Self::Cxx => "clang++",
            Self::Fortran => "flang",
        }
    }
}

/// The headers of an LLVM.
pub struct Headers {
    pub folder: PathBuf,
    /// The text of the one that has its version and its settings.
    pub configuration: String,
}

/// The `bin` folder of an LLVM. Programs from one folder are of one release.
pub struct Toolchain {
    programs: PathBuf,
    /// The folder above the one where the programs really are.
    root: PathBuf,
}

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
                None => Ok(Self::at(folder, programs[0])),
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
        folder
            .map(|folder| Self::at(folder, programs[0]))
            .with_context(|| format!("cannot find {}: {HOW_TO_INSTALL}", programs.join(" and ")))
    }

    fn at(programs: PathBuf, program: &str) -> Self {
        let real = programs.join(program).canonicalize().unwrap_or_default();
        Self { programs, root: real.ancestors().nth(2).unwrap_or(&real).into() }
    }

    /// The path of one of its programs.
    pub fn program(&self, name: &str) -> PathBuf {
        self.programs.join(name)
    }

    /// Its major version, by its headers or else by the name of the folder that has clang's own.
    pub fn release(&self) -> Option<u32> {
        let of_clang = || {
            let folders = fs::read_dir(self.root.join("lib/clang")).ok()?.flatten();
            folders.filter_map(|folder| folder.file_name().to_str()?.split('.').next()?.parse().ok()).max()
        };
        let configuration = fs::read_to_string(self.root.join(CONFIGURATION)).unwrap_or_default();
        let defined =
            configuration.lines().find_map(|line| line.strip_prefix("#define LLVM_VERSION_MAJOR ")?.parse().ok());
        defined.or_else(of_clang)
    }

    /// What keeps it from having a plugin, whatever is installed.
    pub fn obstacle(&self) -> Option<String> {
        let release = self.release().filter(|release| !VERSIONS.contains(release))?;
        Some(format!("vplan works with LLVM {} to {}, not {release}", VERSIONS.start(), VERSIONS.end()))
    }

    pub fn headers(&self) -> Result<Headers> {
        self.obstacle().map_or(Ok(()), |obstacle| Err(anyhow!(obstacle)))?;
        let path = self.root.join(CONFIGURATION);
        let configuration = fs::read_to_string(&path).with_context(|| {
            format!(
                "vplan's plugin needs LLVM's headers, such as {}: {}",
                path.display(),
                self.how_to_install("llvm-N-dev")
            )
        })?;
        Ok(Headers { folder: self.root.join("include"), configuration })
    }

    /// Advice on a package, in whose name `N` stands for the release.
    pub fn how_to_install(&self, package: &str) -> String {
        let package = package.replace('N', &self.release().unwrap_or(*VERSIONS.end()).to_string());
        format!("on Debian or Ubuntu, apt install {package}")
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

/// A temporary folder, which goes away with its contents.
pub fn scratch_folder() -> Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("vplan-").tempdir().context("cannot make a temporary folder")
}

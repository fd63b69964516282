//! The plugin for the LLVM that rustc has inside it.

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::cache::{self, FILE_NAME};
use crate::toolchain::{Toolchain, success_of};

#[derive(Serialize, Deserialize)]
pub struct RustcPlugin {
    pub path: PathBuf,
    /// Whether that rustc refuses unstable options.
    is_stable: bool,
    /// Whether it names symbols in the legacy way, which it stops doing once it takes unstable options.
    has_legacy_symbols: bool,
}

impl RustcPlugin {
    /// rustc comes with no headers, so those of an installed LLVM of its release serve.
    pub fn new(rustc: &OsStr) -> Result<Self> {
        let said = success_of(Command::new(rustc).arg("-vV"), "tell its version")?.stdout;
        let said = String::from_utf8_lossy(&said);
        let wanted = Regex::new(r"LLVM version: (\d+)")?.captures(&said).and_then(|it| it[1].parse::<u32>().ok());
        let wanted = wanted.with_context(|| format!("{} does not say which LLVM it has", rustc.display()))?;
        let advice = format!(
            "install LLVM {wanted} with its headers (on Debian or Ubuntu: apt install llvm-{wanted}-dev), or set LLVM_BIN to its programs"
        );
        let toolchain = Toolchain::find_release(&["opt"], Some(wanted)).ok();
        let toolchain =
            toolchain.with_context(|| format!("rustc has LLVM {wanted}, whose opt cannot be found: {advice}"))?;
        let found = toolchain.release().unwrap_or(wanted);
        ensure!(
            found == wanted,
            "rustc has LLVM {wanted}, but {} is of LLVM {found}: {advice}",
            toolchain.program("opt").display()
        );
        let is_nightly = said
            .lines()
            .any(|line| line.starts_with("release:") && (line.contains("-nightly") || line.contains("-dev")));
        let is_stable = !is_nightly && env::var_os("RUSTC_BOOTSTRAP").is_none();
        // An empty program still has the symbols of a test harness.
        let probe = ["-", "--test", "--emit=llvm-ir=-"];
        let probe = success_of(Command::new(rustc).args(probe).stdin(Stdio::null()), "compile an empty program")?;
        let has_legacy_symbols = memmem::find(&probe.stdout, b"@_ZN8rust_out").is_some();
        Ok(Self { path: cache::path(&toolchain)?, is_stable, has_legacy_symbols })
    }

    /// The option that loads it is unstable, so a stable rustc is told to take it. Unstable features in the code stay errors.
    pub fn load_into(&self, rustc: &mut Command) -> Result<()> {
        // rustc splits the option at spaces and commas, so the folder goes to the system's loader.
        let others = env::var_os("LD_LIBRARY_PATH").filter(|others| !others.is_empty());
        let folders = [self.path.with_file_name("")].into_iter().chain(others.iter().flat_map(env::split_paths));
        let folders = env::join_paths(folders).with_context(|| format!("rustc cannot load {}", self.path.display()))?;
        rustc.env("LD_LIBRARY_PATH", folders).arg(format!("-Zllvm-plugins={FILE_NAME}"));
        if self.is_stable {
            rustc.env("RUSTC_BOOTSTRAP", "1").arg("-Zallow-features=");
        }
        Ok(())
    }

    /// Keeps the symbols that this rustc would make without the plugin, since profiles go by them.
    pub fn keep_symbols(&self, rustc: &mut Command) {
        if self.is_stable && self.has_legacy_symbols {
            rustc.args(["-Zunstable-options", "-Csymbol-mangling-version=legacy"]);
        }
    }
}

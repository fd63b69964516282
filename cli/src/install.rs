//! What other tools need to know of this installation.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The path of this program.
pub fn own_path() -> Result<PathBuf> {
    std::env::current_exe().and_then(|path| path.canonicalize()).context("cannot find the path of vplan")
}

/// One line that changes whenever vplan may make other code from the same input. `tool` is the compiler or the plugin that it runs with.
pub fn identity(tool: &Path) -> Result<String> {
    let version = env!("CARGO_PKG_VERSION");
    let flags = std::env::var_os("VPLAN_FLAGS").unwrap_or_default();
    Ok(format!("vplan: {version} {:?} {:?} {flags:?}", stamp(&own_path()?)?, stamp(tool)?))
}

/// The size of a file and the time of its last change.
pub fn stamp(path: &Path) -> Result<(u64, u128)> {
    let file = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    Ok((file.len(), file.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_nanos()))
}

/// `vplan links`. Cargo cannot install a program with `+` in its name.
pub fn link_compilers(folder: Option<PathBuf>) -> Result<()> {
    let compiler = own_path()?.with_file_name("vplan-cc");
    ensure!(compiler.is_file(), "{} is missing: `cargo install` puts it beside vplan", compiler.display());
    for name in ["vplan-cc", "vplan-c++"] {
        let link = folder.as_ref().map_or_else(|| compiler.with_file_name(name), |folder| folder.join(name));
        if !link.canonicalize().is_ok_and(|target| target == compiler) {
            std::os::unix::fs::symlink(&compiler, &link).with_context(|| format!("cannot make {}", link.display()))?;
        }
        writeln!(std::io::stdout(), "{}", link.display())?;
    }
    Ok(())
}

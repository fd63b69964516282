//! Has cargo build again what was built without vplan, by another vplan or under other flags.
//!
//! Symbols have to stay as they are under plain cargo, since a profile goes by them. They have a hash of each line of rustc's version, so
//! that cannot name vplan.

use std::env;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

/// Set for cargo: a word that changes whenever vplan may make other code.
pub const IDENTITY: &str = "VPLAN_IDENTITY";

/// rustc's version as the wrapper tells it. Cargo compares the whole text with that of the last build, and this has the same lines.
pub fn own_version(version: &[u8]) -> &[u8] {
    version.trim_ascii_end()
}

/// Adds [`IDENTITY`] to the variables that a crate depends on, which cargo reads from this file.
pub fn depend_on_identity(dep_info: &Path) -> Result<()> {
    let identity = env::var(IDENTITY).with_context(|| format!("{IDENTITY} is not as `vplan cargo` has set it"))?;
    let written = File::options().append(true).open(dep_info);
    let written = written.and_then(|mut file| writeln!(file, "\n# env-dep:{IDENTITY}={identity}"));
    written.with_context(|| format!("cannot write {}", dep_info.display()))
}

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

/// Adds to the variables that a crate depends on, which cargo reads from this file. Its configuration may set the flags for rustc alone.
pub fn depend_on_vplan(dep_info: &Path) -> Result<()> {
    let line = |name: &str| match env::var(name) {
        Ok(value) => {
            format!("\n# env-dep:{name}={}", value.replace('\\', r"\\").replace('\n', r"\n").replace('\r', r"\r"))
        }
        Err(_) => format!("\n# env-dep:{name}"),
    };
    let lines = [IDENTITY, "VPLAN_FLAGS"].map(line).concat();
    let written = File::options().append(true).open(dep_info).and_then(|mut file| writeln!(file, "{lines}"));
    written.with_context(|| format!("cannot write {}", dep_info.display()))
}

//! `vplan plugin`: vplan inside LLVM's own pipeline. docs/plugin.md describes it.
//!
//! The plugin is a shim in C++, which [`cache`] builds. It hands each function to a process of vplan, the [`server`].

mod cache;
mod channel;
mod dispatch;
mod facts;
mod remarks;
mod rustc;
mod scalar;
mod server;

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;

pub use self::cache::path;
pub use self::facts::Facts;
pub use self::rustc::RustcPlugin;
pub use self::scalar::{ask_for_scalar_ir, read_scalar_ir};
use crate::install;
use crate::toolchain::Toolchain;

/// The arguments of `vplan plugin`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Work for the plugin, which is at the other end of standard input
    #[arg(long, hide = true)]
    serve: bool,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    if arguments.serve {
        return server::run();
    }
    let plugin = path(&Toolchain::find(&["clang"]).or_else(|error| Toolchain::find(&["opt"]).map_err(|_| error))?)?;
    Ok(std::io::stdout().write_all(&[plugin.as_os_str().as_bytes(), b"\n"].concat())?)
}

/// An option for LLVM that changes with vplan and its flags, and does nothing: it narrows what other options would print. The
/// caches of ThinLTO and of rustc go by such options, and not by plugins.
pub fn cache_key(plugin: &Path) -> Result<String> {
    Ok(format!("-filter-passes=vplan-{}", cache::digest(install::identity(plugin)?)))
}

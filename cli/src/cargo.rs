//! `vplan cargo`: cargo, with vplan in the place of LLVM's vectorizers, on stable Rust.
//!
//! vplan is cargo's wrapper for rustc, and has rustc load the plugin. All else about a build stays as it is.

mod explain;
mod freshness;
mod kept;
mod rustc;

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

use crate::flags::BuildFlags;
use crate::plugin::{self, RustcPlugin};
use crate::{install, toolchain};

/// Set for all that cargo runs: the wrapper that the user had named, or nothing.
const WRAPPER: &str = "VPLAN_RUSTC_WRAPPER";
/// Set for them too: the plugin and how to load it, as JSON.
const PLUGIN: &str = "VPLAN_PLUGIN";
/// Set by `vplan cargo explain`: the folder in which the scalar IR of each crate is kept.
const KEEP: &str = "VPLAN_KEEP";

/// Runs the command.
pub fn run(arguments: &[OsString]) -> Result<()> {
    // A mistake in these should be told once, and not by each compiler.
    let flags = BuildFlags::from_environment()?;
    let plugin = RustcPlugin::new(&env::var_os("RUSTC").unwrap_or("rustc".into()))?;
    let own_path = install::own_path()?;
    let theirs = env::var_os("RUSTC_WRAPPER").filter(|wrapper| *wrapper != own_path).or(env::var_os(WRAPPER));
    let mut cargo = Command::new("cargo");
    cargo.env("RUSTC_WRAPPER", own_path).env(WRAPPER, theirs.unwrap_or_default());
    cargo.env(PLUGIN, serde_json::to_string(&plugin)?);
    // Cargo's cache of rustc's version does not know of the user's own wrapper, behind this one.
    cargo.env("CARGO_CACHE_RUSTC_INFO", "0");
    // The wrapper knows a build script by this, and cargo sets it for those.
    cargo.env_remove("NUM_JOBS");
    let identity = plugin::cache_key(&plugin.path)?;
    match arguments {
        [command, rest @ ..] if command == "explain" => {
            cargo.env(freshness::IDENTITY, identity + " explain");
            explain::run(cargo, rest, &flags.passes)
        }
        _ => {
            cargo.env(freshness::IDENTITY, identity).args(arguments);
            Err(cargo.exec()).context(toolchain::cannot_run(&cargo))
        }
    }
}

/// Acts as the wrapper, if cargo has started this process as that.
pub fn serve(arguments: &[OsString]) -> Option<Result<()>> {
    let wrapper = env::var_os(WRAPPER)?;
    let program = std::path::Path::new(arguments.first()?);
    // A build script or a test may run vplan itself. No subcommand is a path, or has the name of a Rust compiler.
    let is_compiler =
        program.is_absolute() || ["rustc", "clippy-driver"].map(OsStr::new).contains(&program.as_os_str());
    is_compiler.then(|| rustc::wrap(&wrapper, arguments))
}

//! `vplan cargo`: cargo, with vplan in the place of LLVM's vectorizers, on stable Rust.
//!
//! vplan is cargo's wrapper for rustc, and has rustc write unoptimized bitcode where it would write machine code. It
//! turns that into machine code itself: in a library once rustc is through, and for a program as rustc's linker.

mod explain;
mod kept;
mod objects;
mod rustc;

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

use self::objects::Tools;
use crate::cc::Flags;
use crate::{install, toolchain};

/// Set for all that cargo runs: the wrapper that the user had named, or nothing.
const WRAPPER: &str = "VPLAN_RUSTC_WRAPPER";
/// Set for a rustc that will link: what vplan needs to know as the linker, as JSON.
const LINK: &str = "VPLAN_LINK";
/// Set by `vplan cargo explain`: the folder in which the bitcode of each crate is kept.
const KEEP: &str = "VPLAN_KEEP";

/// Runs the command.
pub fn run(arguments: &[OsString]) -> Result<()> {
    // A mistake in these should be told once, and not by each compiler.
    let flags = Flags::from_environment()?;
    Tools::for_rustc(&env::var_os("RUSTC").unwrap_or("rustc".into()))?;
    let own_path = install::own_path()?;
    let theirs = env::var_os("RUSTC_WRAPPER").filter(|wrapper| *wrapper != own_path).or(env::var_os(WRAPPER));
    let mut cargo = Command::new("cargo");
    cargo.env("RUSTC_WRAPPER", own_path).env(WRAPPER, theirs.unwrap_or_default());
    // rustdoc does not go through the wrapper, and would look for bitcode in libraries that have none.
    let variable = if env::var_os("RUSTDOCFLAGS").is_some() { "RUSTDOCFLAGS" } else { "CARGO_BUILD_RUSTDOCFLAGS" };
    let mut rustdoc_flags = env::var_os(variable).unwrap_or_default();
    rustdoc_flags.push(" -Clto=off");
    cargo.env(variable, rustdoc_flags);
    // The version that the wrapper reports depends on `VPLAN_FLAGS`, which cargo's cache of it would not notice.
    cargo.env("CARGO_CACHE_RUSTC_INFO", "0");
    match arguments {
        [command, rest @ ..] if command == "explain" => explain::run(cargo, rest, &flags.passes),
        _ => Err(cargo.args(arguments).exec()).context(toolchain::cannot_run(&cargo)),
    }
}

/// Acts as the wrapper or as the linker, if cargo or rustc has started this process as one.
pub fn serve(arguments: &[OsString]) -> Option<Result<()>> {
    if let Some(link) = env::var_os(LINK) {
        return Some(rustc::link(&link, arguments));
    }
    let wrapper = env::var_os(WRAPPER)?;
    let program = std::path::Path::new(arguments.first()?);
    // A build script or a test may run vplan itself. No subcommand is a path, or has the name of a Rust compiler.
    let is_compiler =
        program.is_absolute() || ["rustc", "clippy-driver"].map(OsStr::new).contains(&program.as_os_str());
    is_compiler.then(|| rustc::wrap(&wrapper, arguments))
}

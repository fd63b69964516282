//! `vplan cc`, `vplan c++` and `vplan fortran`: clang or flang, with vplan's plugin.

mod facts;
mod link;
mod words;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

pub use self::facts::of_source;
pub use self::words::Words;
use crate::flags::BuildFlags;
use crate::toolchain::{self, Driver, Toolchain};
use crate::{failure, install, plugin};

/// Runs the command. This process becomes the compiler, so signals and the exit status are its own.
pub fn run(driver: Driver, arguments: &[OsString]) -> Result<()> {
    let flags = BuildFlags::from_environment()?;
    let toolchain = Toolchain::find(&[driver.name()])?;
    let compiler = toolchain.program(driver.name());
    if arguments == ["--vplan-identity"] {
        return Ok(writeln!(std::io::stdout(), "{}", install::identity(&compiler)?)?);
    }
    let words = Words::new(arguments);
    let warn = |message: String| (!words.has("-w")).then_some(message).into_iter().for_each(failure::warn);
    let mut command = Command::new(&compiler);
    if words.may_optimize() {
        match toolchain.obstacle() {
            Some(obstacle) => warn(format!("{obstacle}; LLVM's vectorizers run in its place")),
            None => {
                let plugin = plugin::path(&toolchain)?;
                let link = link::flags(&words, &toolchain, &plugin, &warn)?;
                let compile = compile_flags(&plugin, flags.remarks.tells_of_loops());
                command.args(driver.unasked(&words, compile, link));
                of_source(driver, &compiler, &words).tell(&mut command);
                for option in words.vectorizer_options().filter(|_| !flags.then_llvm) {
                    warn(format!("-mllvm {option} has no effect on vplan, which takes its options from VPLAN_FLAGS"));
                }
            }
        }
    }
    Err(command.args(arguments).exec()).context(toolchain::cannot_run(&command))
}

/// The flags that load the plugin. With `locations`, code has its places in the source even without `-g`, and they stay out of
/// the object.
pub fn compile_flags(plugin: &Path, locations: bool) -> Vec<OsString> {
    let mut load = OsString::from("-fpass-plugin=");
    load.push(plugin);
    // Asking for any remark turns locations on, and no pass has this name.
    [load].into_iter().chain(locations.then(|| "-Rpass=vplan".into())).collect()
}

impl Driver {
    /// Flags of vplan's own, of which the user should hear nothing if the command has no use for them.
    fn unasked(self, words: &Words, compile: Vec<OsString>, link: Vec<OsString>) -> Vec<OsString> {
        match self {
            Self::C | Self::Cxx => {
                [vec!["--start-no-unused-arguments".into()], compile, link, vec!["--end-no-unused-arguments".into()]]
                    .concat()
            }
            // flang has no such brackets.
            Self::Fortran if words.names_only_objects() => link,
            Self::Fortran => [compile, link].concat(),
        }
    }
}

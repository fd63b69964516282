//! The vplan command: a vectorizer in the place of LLVM's.
//!
//! Each subcommand has a module. They share [`passes`], which runs vplan over a module, [`remarks`], which says what
//! it did, and [`plugin`], which puts it into a compiler.

mod cargo;
mod cc;
mod check;
mod counts;
mod diff;
mod dump;
mod explain;
mod failure;
mod flags;
mod input;
mod install;
mod opt;
mod output;
mod passes;
mod plugin;
mod remarks;
mod report;
mod run;
mod source;
mod symbol;
mod text;
mod timing;
mod toolchain;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::toolchain::Driver;

/// A sixth of the time on a large module would go to the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A loop vectorizer in the place of LLVM's.
#[derive(Parser)]
#[command(name = "vplan", version)]
enum Command {
    /// Vectorize a file of LLVM's or Cranelift's IR
    Opt(opt::Arguments),
    /// Run clang, with vplan in the place of LLVM's vectorizers
    Cc,
    /// Run clang++, with vplan in the place of LLVM's vectorizers
    #[command(name = "c++")]
    Cxx,
    /// Run flang, with vplan in the place of LLVM's vectorizers
    Fortran,
    /// Run cargo, with vplan in the place of LLVM's vectorizers; `cargo explain` explains a crate
    Cargo,
    /// Compile a file with Cranelift before and after vectorizing it, compare the two, and time them
    Run(run::Arguments),
    /// Say what was done with the loops and the straight-line code of a file, or why not and what would help
    Explain(explain::Arguments),
    /// Rank the loops of a program that was built with --count, by their time in scalar code
    Report(report::Arguments),
    /// Show the plans of each loop in a file, as text, for Graphviz or as a page
    Dump(dump::Arguments),
    /// Interpret each function of a file before and after vectorizing it, and compare
    Check(check::Arguments),
    /// Show how two files of LLVM IR differ, once both are in their normal form
    Diff(diff::Arguments),
    /// Print the path of the plugin for LLVM, building it if need be
    Plugin(plugin::Arguments),
    /// List the passes that --passes can name
    #[command(long_flag = "list-passes")]
    Passes,
    /// Make vplan-cc and vplan-c++, which are the compilers as one word
    Links {
        /// Where they go [default: beside vplan]
        folder: Option<PathBuf>,
    },
    /// Print a script that completes vplan's arguments in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if let Some(result) = cargo::serve(&arguments[1.min(arguments.len())..]) {
        return result.map_or_else(|error| failure::report(&error), |()| ExitCode::SUCCESS);
    }
    // Given `CC="vplan cc"`, the `cc` crate leaves out the second word when it probes the compiler and its flags.
    let first = arguments.get(1).and_then(|first| first.to_str()).unwrap_or_default();
    if first.starts_with('-') && !first.starts_with("--") && !["-", "-h", "-V"].contains(&first) {
        arguments.insert(1, "cc".into());
    }
    // What follows a compiler's name is its own to read, `--help` and `--` too.
    let is_compiler =
        arguments.get(1).is_some_and(|name| ["cc", "c++", "fortran", "cargo"].iter().any(|own| name == own));
    let passed_on = if is_compiler { arguments.split_off(2) } else { Vec::new() };
    let result = match Command::parse_from(arguments) {
        Command::Opt(arguments) => opt::run(&arguments),
        Command::Cc => cc::run(Driver::C, &passed_on),
        Command::Cxx => cc::run(Driver::Cxx, &passed_on),
        Command::Fortran => cc::run(Driver::Fortran, &passed_on),
        Command::Plugin(arguments) => plugin::run(&arguments),
        Command::Cargo => cargo::run(&passed_on),
        Command::Run(arguments) => run::run(arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::Dump(arguments) => dump::run(&arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Passes => opt::list_passes(),
        Command::Links { folder } => install::link_compilers(folder),
        Command::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "vplan", &mut script);
            std::io::stdout().write_all(&script).map_err(Into::into)
        }
    };
    result.map_or_else(|error| failure::report(&error), |()| ExitCode::SUCCESS)
}

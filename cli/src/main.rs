//! The vplan command: a vectorizer in the place of LLVM's.
//!
//! Each subcommand has a module. They share [`passes`], which runs vplan over a module, [`report`], which says what
//! it did, and [`toolchain`], which drives clang and opt.

mod cc;
mod check;
mod dump;
mod explain;
mod failure;
mod flags;
mod input;
mod opt;
mod output;
mod passes;
mod report;
mod source;
mod symbol;
mod timing;
mod toolchain;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use crate::toolchain::Driver;

/// A loop vectorizer in the place of LLVM's.
#[derive(Parser)]
#[command(name = "vplan", version)]
enum Command {
    /// Vectorize a file of LLVM IR
    Opt(opt::Arguments),
    /// Run clang, with vplan in the place of LLVM's vectorizers
    Cc,
    /// Run clang++, with vplan in the place of LLVM's vectorizers
    #[command(name = "c++")]
    Cxx,
    /// Say of each loop in a file what was done, or why not and what would help
    Explain(explain::Arguments),
    /// Show the plans of each loop in a file, as text, for Graphviz or as a page
    Dump(dump::Arguments),
    /// Interpret each function of a file before and after vectorizing it, and compare
    Check(check::Arguments),
    /// List the passes that --passes can name
    #[command(long_flag = "list-passes")]
    Passes,
}

fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    // Given `CC="vplan cc"`, the `cc` crate leaves out the second word when it probes the compiler and its flags.
    let first = arguments.get(1).and_then(|first| first.to_str()).unwrap_or_default();
    if first.starts_with('-') && !first.starts_with("--") && !["-", "-h", "-V"].contains(&first) {
        arguments.insert(1, "cc".into());
    }
    // What follows a compiler's name is clang's to read, `--help` and `--` too.
    let is_compiler = arguments.get(1).is_some_and(|name| name == "cc" || name == "c++");
    let for_clang = if is_compiler { arguments.split_off(2) } else { Vec::new() };
    let result = match Command::parse_from(arguments) {
        Command::Opt(arguments) => opt::run(&arguments),
        Command::Cc => cc::run(Driver::C, &for_clang),
        Command::Cxx => cc::run(Driver::Cxx, &for_clang),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Dump(arguments) => dump::run(&arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Passes => opt::list_passes(),
    };
    result.map_or_else(|error| failure::report(&error), |()| ExitCode::SUCCESS)
}

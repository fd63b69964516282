//! The two sides that are compared, and the builds in which they are.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use vplan_tests::tools::{llvm, run};
use wait4::Wait4;

use crate::work::fingerprint;

/// Flags that both sides get.
pub struct Build {
    pub name: &'static str,
    pub cflags: &'static [&'static str],
    pub rustflags: &'static [&'static str],
}

pub const BUILDS: &[Build] = &[
    Build { name: "O2", cflags: &["-O2"], rustflags: &["-Copt-level=2"] },
    Build { name: "O3", cflags: &["-O3", "-march=x86-64-v3"], rustflags: &["-Copt-level=3", "-Ctarget-cpu=x86-64-v3"] },
];

/// Options of LLVM that start functions and innermost loops at a cache line. Otherwise the speed of a loop that both
/// sides compile alike would depend on the size of the code before it.
const ALIGNMENT: [&str; 2] = ["-align-all-functions=6", "-x86-experimental-pref-innermost-loop-alignment=6"];

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    /// clang or rustc.
    Llvm,
    Vplan,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Llvm, Self::Vplan];

    pub fn name(self) -> &'static str {
        match self {
            Self::Llvm => "llvm",
            Self::Vplan => "vplan",
        }
    }
}

/// A value for each side.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Sides<T> {
    pub llvm: T,
    pub vplan: T,
}

impl<T> Sides<T> {
    pub fn get(&self, side: Side) -> &T {
        match side {
            Side::Llvm => &self.llvm,
            Side::Vplan => &self.vplan,
        }
    }

    pub fn get_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Llvm => &mut self.llvm,
            Side::Vplan => &mut self.vplan,
        }
    }

    pub fn map<U>(&self, function: impl Fn(&T) -> U) -> Sides<U> {
        Sides { llvm: function(&self.llvm), vplan: function(&self.vplan) }
    }
}

/// Flags from the command line.
pub struct ExtraFlags {
    pub c: Vec<String>,
    pub clang_alone: Vec<String>,
    pub rust: Vec<String>,
}

pub struct Compilers {
    vplan: PathBuf,
    extra: ExtraFlags,
    identities: Sides<String>,
}

impl Compilers {
    pub fn new(vplan: PathBuf, extra: ExtraFlags) -> Result<Self> {
        // Builds run in other folders. A bare name is looked for as a shell would.
        let on_path = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
        let mut found = on_path.iter().map(|folder| folder.join(&vplan)).filter(|path| path.is_file());
        let is_bare = vplan.components().count() == 1;
        let vplan = std::path::absolute(found.next().filter(|_| is_bare).unwrap_or(vplan))?;

        let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
        let versions = run(llvm("clang").arg("--version"))? + &run(Command::new(rustc).arg("--version"))?;
        let binary = fingerprint(std::slice::from_ref(&vplan))?;
        let flags = env::var("VPLAN_FLAGS").unwrap_or_default();
        let identities = Sides { vplan: format!("{versions}vplan {binary} {flags}"), llvm: versions };
        Ok(Self { vplan, extra, identities })
    }

    /// Text that changes when a side's compilers do.
    pub fn identity(&self, side: Side) -> &str {
        self.identities.get(side)
    }

    /// The C compiler, which takes C++ files too.
    pub fn cc(&self, side: Side) -> Command {
        match side {
            Side::Llvm => llvm("clang"),
            Side::Vplan => self.vplan("cc"),
        }
    }

    pub fn cargo(&self, side: Side) -> Command {
        match side {
            // Through rustup, as `vplan cargo` goes. Otherwise a crate's own `rust-toolchain` would choose its rustc.
            Side::Llvm => Command::new("cargo"),
            Side::Vplan => self.vplan("cargo"),
        }
    }

    fn vplan(&self, subcommand: &str) -> Command {
        let mut command = Command::new(&self.vplan);
        command.arg(subcommand);
        command
    }

    pub fn cflags(&self, build: &Build, side: Side) -> Vec<String> {
        let mut flags: Vec<String> = build.cflags.iter().map(|&flag| flag.into()).collect();
        // Fusing may change results, and these are to be equal.
        flags.push("-ffp-contract=off".into());
        flags.extend(ALIGNMENT.iter().flat_map(|&option| ["-mllvm".into(), option.into()]));
        flags.extend_from_slice(&self.extra.c);
        if side == Side::Llvm {
            flags.extend_from_slice(&self.extra.clang_alone);
        }
        flags
    }

    pub fn rustflags(&self, build: &Build) -> Vec<String> {
        let mut flags: Vec<String> = build.rustflags.iter().map(|&flag| flag.into()).collect();
        // As `vplan cargo` has it, so that the vectorizer is the only difference.
        flags.push("-Ccodegen-units=1".into());
        flags.extend(ALIGNMENT.map(|option| format!("-Cllvm-args={option}")));
        flags.extend_from_slice(&self.extra.rust);
        flags
    }
}

/// Runs a compiler, and returns the CPU seconds of all its processes.
///
/// Its warnings stay in sight: one may say that vplan left the work to clang.
pub fn cpu_seconds(command: &mut Command) -> Result<f64> {
    let used = command.spawn().with_context(|| format!("cannot start {command:?}"))?.wait4()?;
    ensure!(used.status.success(), "{command:?} ended with {}", used.status);
    Ok((used.rusage.utime + used.rusage.stime).as_secs_f64())
}

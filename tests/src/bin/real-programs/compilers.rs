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
    /// The value of Cargo's `lto`.
    pub lto: &'static str,
    /// Whether it uses a profile of the package's own operations, from the [`TRAINING`] build.
    pub is_guided: bool,
    /// More `VPLAN_FLAGS`.
    pub vplan_flags: &'static str,
}

const O2: Build = Build {
    name: "O2",
    cflags: &["-O2"],
    rustflags: &["-Copt-level=2"],
    lto: "false",
    is_guided: false,
    vplan_flags: "",
};
const O3: Build = Build {
    name: "O3",
    cflags: &["-O3", "-march=x86-64-v3"],
    rustflags: &["-Copt-level=3", "-Ctarget-cpu=x86-64-v3"],
    ..O2
};

pub const BUILDS: &[Build] = &[
    O2,
    O3,
    Build {
        name: "thin",
        cflags: &["-O3", "-march=x86-64-v3", "-flto=thin", "-fuse-ld=lld", "-Qunused-arguments"],
        lto: "thin",
        ..O3
    },
    Build {
        name: "full",
        cflags: &["-O3", "-march=x86-64-v3", "-flto", "-fuse-ld=lld", "-Qunused-arguments"],
        lto: "fat",
        ..O3
    },
    Build { name: "pgo", is_guided: true, ..O3 },
    Build { name: "dispatch", vplan_flags: "--dispatch x86-64-v3", ..O2 },
];

/// LLVM's side alone builds this. It counts before any vectorizer runs, so both sides can use its profile.
pub const TRAINING: Build = Build {
    name: "training",
    cflags: &["-O3", "-march=x86-64-v3", "-fprofile-generate"],
    rustflags: &["-Copt-level=3", "-Ctarget-cpu=x86-64-v3", "-Cprofile-generate"],
    ..O3
};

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
        // The plugin is built on first use, which is no part of any build's time.
        run(Command::new(&vplan).arg("plugin"))?;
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
    pub fn cc(&self, build: &Build, side: Side) -> Command {
        match side {
            Side::Llvm => llvm("clang"),
            Side::Vplan => self.vplan(build, "cc"),
        }
    }

    pub fn cargo(&self, build: &Build, side: Side) -> Command {
        match side {
            // Through rustup, as `vplan cargo` goes. Otherwise a crate's own `rust-toolchain` would choose its rustc.
            Side::Llvm => Command::new("cargo"),
            Side::Vplan => self.vplan(build, "cargo"),
        }
    }

    fn vplan(&self, build: &Build, subcommand: &str) -> Command {
        let mut command = Command::new(&self.vplan);
        let flags = env::var("VPLAN_FLAGS").unwrap_or_default();
        command.arg(subcommand).env("VPLAN_FLAGS", format!("{} {flags}", build.vplan_flags));
        command
    }

    pub fn cflags(&self, build: &Build, side: Side) -> Vec<String> {
        let mut flags: Vec<String> = build.cflags.iter().map(|&flag| flag.into()).collect();
        // Fusing may change results, and these are to be equal.
        flags.push("-ffp-contract=off".into());
        flags.extend(ALIGNMENT.iter().flat_map(|&option| ["-mllvm".into(), option.into()]));
        if build.lto != "false" {
            flags.extend(ALIGNMENT.map(|option| format!("-Wl,-mllvm,{option}")));
        }
        flags.extend_from_slice(&self.extra.c);
        if side == Side::Llvm {
            flags.extend_from_slice(&self.extra.clang_alone);
        }
        flags
    }

    pub fn rustflags(&self, build: &Build) -> Vec<String> {
        let mut flags: Vec<String> = build.rustflags.iter().map(|&flag| flag.into()).collect();
        // As people build for speed. It also keeps small changes from moving functions between units.
        flags.push("-Ccodegen-units=1".into());
        flags.extend(ALIGNMENT.map(|option| format!("-Cllvm-args={option}")));
        flags.extend_from_slice(&self.extra.rust);
        flags
    }
}

/// Runs a compiler, and returns the CPU seconds of all its processes.
///
/// Its warnings stay in sight: one may say that vplan left the work to LLVM.
pub fn cpu_seconds(command: &mut Command) -> Result<f64> {
    let used = command.spawn().with_context(|| format!("cannot start {command:?}"))?.wait4()?;
    ensure!(used.status.success(), "{command:?} ended with {}", used.status);
    Ok((used.rusage.utime + used.rusage.stime).as_secs_f64())
}

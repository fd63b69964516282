//! Builds a crate and its driver with cargo.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use vplan_tests::tools::run;

use crate::compilers::cpu_seconds;
use crate::program::{Cost, Job};
use crate::size::code_bytes;
use crate::work::{cached, fingerprint, programs_dir};

const TRIPLE: &str = "x86_64-unknown-linux-gnu";

pub fn build(job: &Job) -> Result<Cost> {
    let package = programs_dir().join("rust");
    let driver = format!("src/bin/{}.rs", job.package);
    let inputs = ["src/lib.rs", "src/bin/empty.rs", &driver].map(|name| package.join(name));
    let mut flags = job.compilers.rustflags(job.build);
    flags.extend(job.profile.iter().map(|profile| format!("-Cprofile-use={}", profile.display())));
    let crates = dependencies(&package, job.package)?;
    let key = format!("{} {flags:?} {crates:?} {}", job.compilers.identity(job.side), fingerprint(&inputs)?);
    let folder = job.folder().join("bin");
    cached(&folder, &key, || {
        job.announce();
        // Downloads are no part of the build's time.
        run(Command::new("cargo").current_dir(&package).args(["fetch", "--locked"]))?;
        // Each package starts from nothing, so its time has all its dependencies in it.
        let target = folder.join("target");
        let cargo = |binary: &str| {
            let mut cargo = job.compilers.cargo(job.build, job.side);
            cargo.env("CARGO_PROFILE_RELEASE_LTO", job.build.lto);
            cargo.current_dir(&package).args(["build", "--release", "--frozen", "--quiet", "--jobs=1"]);
            cargo.args(["--features", job.package, "--bin", binary, "--target-dir"]).arg(&target);
            // With a named target, the flags do not reach build scripts, which would be optimized for nothing.
            cargo.args(["--target", TRIPLE]).env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
            // A cache of compiled crates would hide their time.
            cpu_seconds(cargo.env("RUSTC_WRAPPER", ""))
        };
        let cpu_seconds = cargo(job.package)?;
        cargo("empty")?;
        let binaries = target.join(TRIPLE).join("release");
        fs::copy(binaries.join(job.package), job.executable())?;
        let code_bytes = code_bytes(&[job.executable()])?.saturating_sub(code_bytes(&[binaries.join("empty")])?);
        fs::remove_dir_all(target)?;
        Ok(Cost { cpu_seconds, code_bytes })
    })
}

/// The crates that a feature brings in, with their versions and features.
///
/// Unlike the manifest and the lock file, these stay the same when another package is added.
fn dependencies(package: &Path, feature: &str) -> Result<Vec<String>> {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(package).args(["tree", "--locked", "--target", TRIPLE, "--features", feature]);
    let tree = run(cargo.args(["--prefix=none", "--format={p} {f}", "--color=never"]))?;
    // The first line is the harness, with the path of this checkout.
    Ok(tree.lines().skip(1).map(String::from).collect())
}

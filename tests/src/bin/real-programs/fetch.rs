//! Has cargo or apt download the source of a C library.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use vplan_tests::tools::run;

use crate::packages::Source;
use crate::work::{Work, cached};

/// Where the source is, once it is fetched.
pub fn tree(work: &Work, source: &Source) -> PathBuf {
    let name = match source {
        Source::Crate { name, version, .. } => format!("{name}-{version}"),
        Source::Debian { name, sha256, .. } => format!("{name}-{sha256:.8}"),
    };
    work.folder.join("sources").join(name).join("tree")
}

/// Downloads and unpacks the source, unless it is there.
pub fn fetch(work: &Work, source: &Source) -> Result<()> {
    let tree = tree(work, source);
    cached(&tree.with_file_name(""), &format!("{source:?}"), || {
        let scratch = tempfile::tempdir_in(&work.folder)?;
        let scratch = scratch.path();
        match source {
            Source::Crate { name, version, sha256 } => {
                eprintln!("fetching {name} {version}");
                vendor(name, version, scratch)?;
                let vendored = scratch.join("vendor").join(name);
                verify(name, &crate_sha256(&vendored)?, sha256)?;
                fs::rename(vendored, &tree)?;
            }
            Source::Debian { release, name, archive, sha256 } => {
                eprintln!("fetching {archive}");
                download(work, release, name, scratch)?;
                verify(archive, &file_sha256(&scratch.join(archive))?, sha256)?;
                fs::create_dir(&tree)?;
                let options = ["--extract", "--strip-components=1", "--no-same-owner", "--file"];
                run(Command::new("tar").current_dir(&tree).args(options).arg(scratch.join(archive)))?;
            }
        }
        Ok(())
    })
}

fn vendor(name: &str, version: &str, folder: &Path) -> Result<()> {
    let package = "[package]\nname = 'sources'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n";
    fs::write(folder.join("lib.rs"), "")?;
    fs::write(folder.join("Cargo.toml"), format!("{package}[dependencies]\n{name} = '={version}'\n"))?;
    run(Command::new("cargo").current_dir(folder).args(["vendor", "--quiet", "--respect-source-config"]))?;
    Ok(())
}

/// apt gets lists of its own, so it needs neither root nor a `deb-src` line in the system's.
fn download(work: &Work, release: &str, name: &str, folder: &Path) -> Result<()> {
    let state = work.folder.join("apt").join(release);
    fs::create_dir_all(state.join("lists/partial"))?;
    fs::write(state.join("sources.list"), format!("deb-src {} {release} main\n", mirror()?))?;
    let apt = |arguments: &[&str]| {
        let mut command = Command::new("apt-get");
        let places = [("Etc::SourceList", "sources.list"), ("State::Lists", "lists"), ("Cache", "")];
        command.args(places.map(|(option, place)| format!("-oDir::{option}={}", state.join(place).display())));
        run(command.arg("-oDir::Etc::SourceParts=-").args(arguments).current_dir(folder))
    };
    apt(&["update"])?;
    apt(&["source", "--download-only", "--only-source", name])?;
    Ok(())
}

/// `DEBIAN_MIRROR`, or else the one that the system's packages come from.
fn mirror() -> Result<String> {
    if let Ok(mirror) = env::var("DEBIAN_MIRROR") {
        return Ok(mirror);
    }
    let mirrors = run(Command::new("apt-get").args(["indextargets", "--format", "$(REPO_URI)", "Label: Debian"]))?;
    let first = mirrors.lines().next().map(String::from);
    first.context("apt knows no mirror of Debian: run `apt-get update`, or set DEBIAN_MIRROR")
}

fn file_sha256(file: &Path) -> Result<String> {
    let line = run(Command::new("sha256sum").arg(file))?;
    Ok(line.split(' ').next().unwrap_or_default().into())
}

/// Cargo has checked the crate's archive against the sum that it notes there.
fn crate_sha256(vendored: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Checksums {
        package: String,
    }
    let path = vendored.join(".cargo-checksum.json");
    let read = || anyhow::Ok(serde_json::from_slice::<Checksums>(&fs::read(&path)?)?.package);
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn verify(name: &str, actual: &str, expected: &str) -> Result<()> {
    ensure!(actual == expected, "{name} has the SHA-256 {actual}, and not {expected}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_archive_is_refused() {
        const OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        let verdict = |contents: &str| {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, contents).unwrap();
            verify("archive", &file_sha256(file.path()).unwrap(), OF_ABC)
        };
        verdict("abc").unwrap();
        assert!(verdict("abd").unwrap_err().to_string().ends_with(&format!("and not {OF_ABC}")));
    }
}

//! `vplan cargo explain`: builds packages, and explains the code of their crates.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::{KEEP, kept};
use crate::explain::{Explanation, Origin};
use crate::failure::{self, Failure};
use crate::flags::PassFlags;
use crate::source::Language;
use crate::toolchain;

const HELP: &str =
    "Say what was done with the loops and the straight-line code of a package, or why not and what would help

Usage: vplan cargo explain [OPTIONS OF CARGO BUILD]

The default is the current package, in the release profile. `-p NAME` picks another, or a dependency.
`cargo build --help` lists the options. vplan's own are in VPLAN_FLAGS.
";

/// The options of `cargo build` that its other commands need too, to see the same project.
const SHARED_OPTIONS: [&str; 2] = ["--manifest-path", "--config"];
const SHARED_SWITCHES: [&str; 3] = ["--offline", "--locked", "--frozen"];

/// The part of `cargo metadata` that matters here.
#[derive(Deserialize)]
struct Workspace {
    target_directory: PathBuf,
    workspace_members: Vec<String>,
    workspace_default_members: Vec<String>,
}

/// Cargo's message on a crate that is built or up to date. No other has these fields.
#[derive(Deserialize)]
struct Artifact {
    package_id: String,
    target: CargoTarget,
    filenames: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct CargoTarget {
    name: String,
    kind: Vec<String>,
}

/// Runs the command. `cargo` has vplan as its wrapper, and no arguments yet.
pub fn run(mut cargo: Command, arguments: &[OsString], flags: &PassFlags) -> Result<()> {
    let words = Words(arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect());
    if words.has(&["-h", "--help"]) {
        return Ok(std::io::stdout().write_all(HELP.as_bytes())?);
    }
    if !words.values(&["--message-format"]).is_empty() {
        bail!(Failure::Usage("explain writes text; for JSON, build with VPLAN_FLAGS='--remarks json'".into()));
    }
    let metadata = words.ask(&["metadata", "--no-deps", "--format-version=1"])?;
    let workspace: Workspace = serde_json::from_str(&metadata).context("cannot read what `cargo metadata` says")?;

    // In a folder of its own, this build and the usual one do not outdate each other.
    let folder = workspace.target_directory.join("vplan-explain");
    let store = folder.join("scalar-ir");
    cargo.env("CARGO_TARGET_DIR", &folder).env(KEEP, &store);
    cargo.args(["build", "--message-format=json-render-diagnostics"]).args(arguments);
    if !words.has(&["-r", "--release"]) && words.values(&["--profile"]).is_empty() {
        cargo.arg("--release");
    }
    let messages = standard_output(&mut cargo)?;
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    let artifacts = artifacts.filter(|artifact| artifact.target.kind != ["custom-build"]);
    let artifacts = artifacts.sorted_by(|a, b| a.filenames.cmp(&b.filenames)).collect_vec();

    let crates = kept::all(&store);
    let mut has_explained = false;
    for package in words.packages(workspace)? {
        let mut explanation = Explanation::new(Language::Rust);
        let mut has_code = false;
        for artifact in artifacts.iter().filter(|artifact| artifact.package_id == package) {
            let made_it = |kept: &&kept::Kept| artifact.filenames.iter().any(|file| kept.has_made(file));
            let Some(kept) = crates.iter().find(made_it) else {
                failure::warn(format_args!("`{}` is not explained, since it is not optimized", artifact.target.name));
                continue;
            };
            for ir in kept.scalar_ir()? {
                explanation.add(&ir, Origin::Crate(&kept.name), flags)?;
            }
            has_code = true;
        }
        if has_code {
            explanation.print(package_name(&package))?;
            has_explained = true;
        }
    }
    ensure!(has_explained, "there is nothing to explain: rustc vectorizes only at `opt-level` 2, 3, s or z");
    Ok(())
}

/// The name in an id such as `path+file:///work/app#0.1.0` or `registry+https://host/index#png@0.17.16`.
fn package_name(id: &str) -> &str {
    let (url, fragment) = id.rsplit_once('#').unwrap_or((id, ""));
    match fragment.split_once('@') {
        Some((name, _)) => name,
        None => url.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or(url),
    }
}

/// Runs cargo, which prints its own messages.
fn standard_output(cargo: &mut Command) -> Result<String> {
    let output = toolchain::output_of(cargo.stderr(Stdio::inherit()))?;
    ensure!(output.status.success(), Failure::of_program(output.status));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The arguments for `cargo build`.
struct Words(Vec<String>);

impl Words {
    fn has(&self, switches: &[&str]) -> bool {
        self.0.iter().any(|word| switches.contains(&word.as_str()))
    }

    /// The values of an option with these spellings.
    fn values(&self, names: &[&str]) -> Vec<&str> {
        let value = |(position, name): (usize, &&str)| match self.0[position].strip_prefix(*name)? {
            "" => self.0.get(position + 1).map(String::as_str),
            rest if name.starts_with("--") => rest.strip_prefix('='),
            rest => Some(rest.trim_start_matches('=')),
        };
        (0..self.0.len()).cartesian_product(names).filter_map(value).collect()
    }

    /// What another command of cargo says of the same project.
    fn ask(&self, command: &[&str]) -> Result<String> {
        let mut cargo = Command::new("cargo");
        cargo.args(command).args(SHARED_SWITCHES.into_iter().filter(|switch| self.has(&[switch])));
        for option in SHARED_OPTIONS {
            cargo.args(self.values(&[option]).into_iter().flat_map(|value| [option, value]));
        }
        standard_output(&mut cargo)
    }

    /// The ids of the packages that are asked for.
    fn packages(&self, workspace: Workspace) -> Result<Vec<String>> {
        let ids = |names: &[&str]| -> Result<Vec<String>> {
            self.values(names).into_iter().map(|spec| Ok(self.ask(&["pkgid", spec])?.trim().to_owned())).collect()
        };
        if self.has(&["--workspace", "--all"]) {
            let excluded = ids(&["--exclude"])?;
            return Ok(workspace.workspace_members.into_iter().filter(|id| !excluded.contains(id)).collect());
        }
        let named = ids(&["-p", "--package"])?;
        Ok(if named.is_empty() { workspace.workspace_default_members } else { named.into_iter().unique().collect() })
    }
}

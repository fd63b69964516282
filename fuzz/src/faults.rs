//! Checks the checks: plants faults in a scratch copy of the source, and sees that the tests fail.
//!
//! The copy holds all faults at once, each behind a variable of the environment, so it is built just once.

mod list;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex_lite::Regex;

use list::FAULTS;

const VARIABLE: &str = "VPLAN_PLANTED_FAULT";

/// One expression of the source, and what takes its place.
struct Fault {
    name: &'static str,
    /// The test that has to fail: its file in `fuzz/tests`, and its name.
    test: (&'static str, &'static str),
    file: &'static str,
    /// It occurs once in the file, with any spacing.
    right: &'static str,
    /// `RIGHT` in it stands for the other.
    wrong: &'static str,
}

fn workspace() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// The path and the new text of each file that has faults. The error names a fault that no longer fits the source.
pub fn faulty_sources() -> Result<Vec<(&'static str, String)>> {
    let plant = |file: &'static str| {
        let text = fs::read_to_string(workspace().join(file)).context(file)?;
        let mut edits = Vec::new();
        let faults = FAULTS.iter().filter(|fault| fault.file == file).collect_vec();
        for Fault { name, right, .. } in faults.iter().unique_by(|fault| fault.right) {
            let letters = right.chars().filter(|letter| *letter != ' ');
            let pattern = Regex::new(&letters.map(|letter| regex_lite::escape(&letter.to_string())).join(r"\s*"))?;
            let Ok(found) = pattern.find_iter(&text).exactly_one() else {
                bail!("fault {name} in fuzz/src/faults/list.rs needs `{right}` exactly once in {file}");
            };
            let arms = faults.iter().filter(|fault| fault.right == *right);
            let arms = arms
                .map(|fault| format!("Ok({:?}) => {{ {} }}", fault.name, fault.wrong.replace("RIGHT", right)))
                .join(" ");
            edits.push((
                found.range(),
                format!("(match std::env::var({VARIABLE:?}).as_deref() {{ {arms} _ => {right} }})"),
            ));
        }
        let last_first = edits.into_iter().sorted_by_key(|(range, _)| range.start).rev();
        Ok((
            file,
            last_first.fold(text, |text, (range, new)| [&text[..range.start], &new, &text[range.end..]].concat()),
        ))
    };
    FAULTS.iter().map(|fault| fault.file).unique().map(plant).collect()
}

/// Plants each fault whose name contains `filter`, and tells `report` its name and how its test failed, if it did.
/// It needs `git` and `cargo`, and builds in `target/faults`.
pub fn plant_faults(filter: &str, mut report: impl FnMut(&str, Option<&str>)) -> Result<()> {
    let chosen = FAULTS.iter().filter(|fault| fault.name.contains(filter)).collect_vec();
    ensure!(!chosen.is_empty(), "the faults are {}", FAULTS.iter().map(|fault| fault.name).join(", "));
    let scratch = tempfile::tempdir()?;
    copy_workspace(scratch.path())?;
    faulty_sources()?.into_iter().try_for_each(|(file, text)| fs::write(scratch.path().join(file), text))?;
    let run = |(file, test): (&str, &str), fault: &str| {
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo
            .current_dir(scratch.path())
            .env(VARIABLE, fault)
            .env("CARGO_TARGET_DIR", workspace().join("target/faults"));
        cargo.env("RUST_BACKTRACE", "0").args(["test", "-p", "vplan-fuzz", "-p", "vplan-legalize"]);
        cargo.args(["--test", file, "--", "--exact", test]);
        let output = cargo.output().context("cannot run cargo")?;
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        ensure!(text.contains("running 1 test"), "{test} did not run:\n{}", String::from_utf8_lossy(&output.stderr));
        Ok((!output.status.success()).then_some(text))
    };
    for test in chosen.iter().map(|fault| fault.test).unique() {
        run(test, "")?.map_or(Ok(()), |text| bail!("{} fails with no fault:\n{text}", test.1))?;
    }
    let summary = Regex::new(r"(?m)^(case \d+ of \d+ fails\n[^:\n]*|\d+ cases: \d+ failed)")?;
    for fault in chosen {
        let failure = run(fault.test, fault.name)?;
        let how = failure.map(|text| {
            summary.find(&text).map_or("the test fails".into(), |found| found.as_str().replace('\n', ": "))
        });
        report(fault.name, how.as_deref());
    }
    Ok(())
}

fn copy_workspace(to: &Path) -> Result<()> {
    let mut git = Command::new("git");
    let listing = git.current_dir(workspace()).args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    let listing = listing.output().context("cannot run git")?;
    ensure!(listing.status.success(), "git cannot list the source: {}", String::from_utf8_lossy(&listing.stderr));
    for file in str::from_utf8(&listing.stdout)?.split('\0').filter(|file| workspace().join(file).is_file()) {
        to.join(file).parent().map(fs::create_dir_all).transpose()?;
        fs::copy(workspace().join(file), to.join(file)).with_context(|| format!("cannot copy {file}"))?;
    }
    Ok(())
}

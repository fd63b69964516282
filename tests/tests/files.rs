//! Runs `vplan` on each `files/**/*.ll`, and compares what it says with the `.expected` file beside it.
//!
//! The first line of a test gives the arguments, to which the file's name is added: `; vplan opt --force-vf 4`.
//! `VPLAN_BLESS=1` writes the `.expected` files instead. Either way, IR in the output must pass LLVM's verifier.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use similar::TextDiff;
use vplan_tests::tools;
use walkdir::WalkDir;

#[test]
fn files() {
    let vplan = tools::vplan().unwrap();
    let entries = WalkDir::new(tools::package_dir().join("files")).sort_by_file_name();
    let paths = entries.into_iter().map(|entry| entry.unwrap().into_path()).collect_vec();
    let with_extension =
        |wanted| paths.iter().filter(move |path| path.extension().is_some_and(|found| found == wanted));
    for expected in with_extension("expected") {
        assert!(expected.with_extension("ll").exists(), "{} belongs to no test", expected.display());
    }
    let tests = with_extension("ll").collect_vec();
    assert!(!tests.is_empty());
    let failure = |test: &Path| check(&vplan, test).err().map(|error| format!("{}: {error:#}", test.display()));
    let failures: Vec<_> = tests.par_iter().filter_map(|test| failure(test)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

fn check(vplan: &Path, test: &Path) -> Result<()> {
    let text = fs::read(test)?;
    let text = String::from_utf8_lossy(&text);
    let arguments = text.lines().next().and_then(|line| line.strip_prefix("; vplan "));
    let arguments = tools::words(arguments.context("the first line is not `; vplan ARGUMENTS`")?)?;
    // A bare name keeps the checkout's path out of messages.
    let (folder, name) = test.parent().zip(test.file_name()).context("not a file")?;
    let output = Command::new(vplan).current_dir(folder).args(&arguments).arg(name).output()?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    ensure!(matches!(output.status.code(), Some(0..=2)), "vplan ended with {}\n{stderr}", output.status);
    ensure!(!stderr.contains("a fault in vplan"), "{stderr}");

    if output.status.success() && arguments.first().is_some_and(|command| command == "opt") {
        let module = tempfile::NamedTempFile::new()?;
        fs::write(&module, &stdout)?;
        tools::run(tools::llvm("opt").args(["-passes=verify", "-disable-output"]).arg(module.path()))?;
    }
    let actual = format!("--- {}\n--- standard error\n{stderr}--- standard output\n{stdout}", output.status);
    let path = test.with_extension("expected");
    if env::var_os("VPLAN_BLESS").is_some_and(|value| value == "1") {
        return Ok(fs::write(path, actual)?);
    }
    let expected = fs::read_to_string(path).context("no .expected file; VPLAN_BLESS=1 writes it")?;
    ensure!(
        actual == expected,
        "the output has changed; VPLAN_BLESS=1 accepts it\n{}",
        TextDiff::from_lines(&expected, &actual).unified_diff()
    );
    Ok(())
}

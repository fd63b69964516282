//! The library gives the text and the remarks that `vplan opt` gives.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use vplan_tests::tools;
use walkdir::WalkDir;

use crate::host::{Output, Remark, package_path, vectorize};

/// The options of the library that take the next word on a command line.
const WITH_VALUES: [&str; 6] = ["target", "passes", "force-vf", "force-uf", "force-epilogue-vf", "tail"];

/// The options among the arguments of a file test that the library has too.
fn settings(words: &[String]) -> Vec<(&str, &str)> {
    let pairs = words.windows(2).filter_map(|pair| Some((pair[0].strip_prefix("--")?, pair[1].as_str())));
    pairs.filter(|(name, _)| WITH_VALUES.contains(name)).collect()
}

/// It in the terms of `--remarks json`.
fn as_json(remark: &Remark) -> Value {
    let (file, line, column) = &remark.place;
    json!({
        "pass": remark.pass,
        "function": remark.function,
        "location": (*line > 0).then(|| format!("{file}:{line}:{column}")),
        "vectorized": remark.vectorized,
        "vf": (remark.vf > 0).then_some(remark.vf),
        "uf": (remark.uf > 0).then_some(remark.uf),
        "reason": (!remark.reason.is_empty()).then_some(&remark.reason),
    })
}

/// What the library gives, unless both refuse the file.
fn compare(vplan: &Path, file: &Path, settings: &[(&str, &str)]) -> Option<Output> {
    let remarks = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new(vplan);
    command.arg("opt").arg(file).args(["--remarks", "json", "--remarks-output"]).arg(remarks.path());
    let ran = command.args(settings.iter().map(|(name, value)| format!("--{name}={value}"))).output().unwrap();
    let output = vectorize(fs::read(file).unwrap(), settings);
    assert_eq!(output.is_ok(), ran.status.success(), "{}", file.display());
    let output = output.ok()?;
    assert!(output.text.as_bytes() == ran.stdout, "the text of {} differs", file.display());
    assert!(String::from_utf8(ran.stderr).unwrap().contains(&output.printed));

    let fields = ["pass", "function", "location", "vectorized", "vf", "uf", "reason"];
    let shared_part = |line: &str| -> Value {
        let remark: Value = serde_json::from_str(line).unwrap();
        fields.iter().map(|&field| (field, remark[field].clone())).collect()
    };
    let mut expected: Vec<Value> = fs::read_to_string(remarks.path()).unwrap().lines().map(shared_part).collect();
    let mut actual: Vec<Value> = output.remarks.iter().filter(|remark| !remark.pass.is_empty()).map(as_json).collect();
    // The command puts all loops first.
    expected.sort_by_key(|remark| remark["function"].to_string());
    actual.sort_by_key(|remark| remark["function"].to_string());
    assert_eq!(actual, expected, "{}", file.display());
    Some(output)
}

#[test]
fn on_the_file_tests() {
    let vplan = tools::vplan().unwrap();
    let mut outputs: Vec<Output> = Vec::new();
    for entry in WalkDir::new(package_path("../tests/files")).sort_by_file_name() {
        let file = entry.unwrap().into_path();
        if file.extension().is_none_or(|extension| extension != "ll") {
            continue;
        }
        let bytes = fs::read(&file).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        if let Some(arguments) = text.lines().next().and_then(|line| line.strip_prefix("; vplan opt")) {
            outputs.extend(compare(&vplan, &file, &settings(&tools::words(arguments).unwrap())));
        }
    }
    for pass in ["loop-vectorize", "bottom-up-vec"] {
        let mut remarks = outputs.iter().flat_map(|output| &output.remarks);
        assert!(remarks.any(|remark| remark.pass == pass && remark.vectorized), "no file has a remark of {pass}");
    }
    assert!(outputs.iter().any(|output| output.printed.contains("InstructionCount: ")));
}

#[test]
fn on_clangs_output_with_places() {
    let folder = tempfile::tempdir().unwrap();
    let source = "void add(int *a, long n) {\n  for (long i = 0; i < n; i++) a[i] += 1;\n}\n";
    fs::write(folder.path().join("k.c"), source).unwrap();
    tools::run(tools::llvm("clang").current_dir(&folder).args(["-O1", "-g", "-S", "-emit-llvm", "k.c"])).unwrap();
    let output = compare(&tools::vplan().unwrap(), &folder.path().join("k.ll"), &[]).unwrap();
    assert_eq!(output.remarks[0].place, ("k.c".into(), 2, 3));
}

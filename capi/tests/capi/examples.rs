//! Builds and runs the examples in C and in Python.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use vplan_tests::tools;

use crate::host::{LOOPS, package_path, vectorize};

/// Cargo builds the libraries beside this test.
fn library(name: &str) -> PathBuf {
    let path = env::current_exe().unwrap().with_file_name(name);
    assert!(path.exists(), "cargo has not built {}", path.display());
    path
}

/// Builds the example with these arguments for the linker, and checks what it does.
fn check_c_example(link: &[&str], launcher: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let mut compiler = Command::new("cc");
    compiler.current_dir(&folder).args(["-std=c99", "-Wall", "-Wextra", "-Werror", "-o", "vectorize", "-I"]);
    tools::run(compiler.arg(package_path("include")).arg(package_path("examples/vectorize.c")).args(link)).unwrap();
    let run = |text: &str, options: &[&str]| {
        fs::write(folder.path().join("k.ll"), text).unwrap();
        let mut command = Command::new("env");
        command.current_dir(&folder).args(launcher).args(["./vectorize", "k.ll"]).args(options);
        let ran = command.output().unwrap();
        (ran.status.code(), String::from_utf8(ran.stdout).unwrap(), String::from_utf8(ran.stderr).unwrap())
    };

    let settings = [("force-vf", "4"), ("force-uf", "1"), ("tail", "scalar")];
    let (status, text, said) = run(LOOPS, settings.map(<[&str; 2]>::from).as_flattened());
    assert_eq!(status, Some(0), "{said}");
    assert_eq!(text, vectorize(LOOPS, &settings).unwrap().text);
    assert!(said.starts_with("scale_and_add: 4 lanes: loop vectorized: vf 4, uf 1"), "{said}");
    assert!(said.contains("\nfeedback: carried-value: loop not vectorized: "), "{said}");

    let (status, _, said) = run("define i32 @f() {\n  ret i32 %x\n}\n", &[]);
    assert_eq!((status, &*said), (Some(1), "k.ll:2:11: error: `%x` is never defined\n"));
}

#[test]
fn c_with_the_static_library() {
    let library = library("libvplan_capi.a");
    // Without debug information, the link takes a fraction of the time.
    check_c_example(&[library.to_str().unwrap(), "-lpthread", "-ldl", "-lm", "-Wl,--strip-debug"], &[]);
}

#[test]
fn c_with_the_shared_library_leaks_nothing() {
    let library = library("libvplan_capi.so");
    let folder = library.parent().unwrap().display();
    let link = [&format!("-L{folder}"), &format!("-Wl,-rpath,{folder}"), "-lvplan_capi"];
    // Optimized Rust may branch on padding, which is no fault.
    let valgrind = "valgrind --quiet --error-exitcode=9 --read-inline-info=no --undef-value-errors=no \
        --leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite";
    check_c_example(&link, &valgrind.split(' ').collect::<Vec<&str>>());
}

/// The Python of a virtual environment that has the example's requirements. It is kept for the next run.
fn python_with_llvmlite() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("llvmlite");
    let python = folder.join("bin/python");
    let requirements = package_path("examples/requirements.txt");
    let install = || {
        let pip = ["-m", "pip", "install", "--quiet", "--only-binary=:all:", "--requirement"];
        tools::run(Command::new(&python).args(pip).arg(&requirements))
    };
    if install().is_err() {
        tools::run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&folder))
            .expect("this test needs Python 3.10 or later, with Debian's python3-venv");
        install().expect("this test needs llvmlite from PyPI, as in examples/requirements.txt");
    }
    python
}

#[test]
fn python_runs_the_vectorized_function() {
    let mut python = Command::new(python_with_llvmlite());
    let said = tools::run(python.arg(package_path("examples/jit.py")).arg(library("libvplan_capi.so"))).unwrap();
    for line in [
        "with no options: the function names no CPU, so x86-64 is assumed",
        "for this machine: loop vectorized: vf ",
        "the results agree on 201 arrays",
        "bad text: 2:3: ",
    ] {
        assert!(said.contains(line), "`{line}` is not in\n{said}");
    }
}

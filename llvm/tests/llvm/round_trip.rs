//! What compilers write is copied exactly, and means the same when it is printed from the IR.

use vplan_llvm::{Module, decode};

use crate::support::{SYNTAX, assert_has, canonical, rewrite, run};

const C: &str = include_str!("../inputs/features.c");
const CPP: &str = include_str!("../inputs/library.cpp");

fn copy(text: &str) -> String {
    let module = Module::parse(decode(text.as_bytes()).unwrap()).unwrap();
    let mut output = Vec::new();
    module.write(vec![None; module.function_count()], &mut output).unwrap();
    String::from_utf8(output).unwrap()
}

/// `features` are what the input is there for.
#[track_caller]
fn check(text: &str, features: &[&str]) {
    assert_has(text, features);
    assert!(copy(text) == text);
    let (expected, found) = (canonical(text), canonical(&rewrite(text, |_| {})));
    for (expected, found) in expected.lines().zip(found.lines()) {
        assert_eq!(expected, found);
    }
    assert_eq!(expected.len(), found.len());
}

fn clang(command: &str, source: &str) -> String {
    run(&format!("{command} -S -emit-llvm -o - -"), source)
}

#[test]
fn every_instruction() {
    check(SYNTAX, &[]);
}

#[test]
fn c_from_clang_22() {
    let x86 = "clang-22 -xc --target=x86_64-linux-gnu";
    check(&clang(&format!("{x86} -O0 -g"), C), &["#dbg_declare", "#dbg_label", "indirectbr", "callbr"]);
    let vectorized = clang(&format!("{x86} -O3 -g -march=x86-64-v4 -ffast-math -fveclib=libmvec"), C);
    check(&vectorized, &["#dbg_value", "#dbg_assign", "@llvm.masked.gather", "@llvm.masked.store", "!llvm.loop"]);
    let checked = clang(&format!("{x86} -O1 -fsanitize=address,undefined -fno-discard-value-names -flto=thin"), C);
    check(&checked, &["sanitize_address", "!nosanitize", "%for.body"]);
}

#[test]
fn c_from_clang_19() {
    let text = clang("clang-19 -xc --target=x86_64-linux-gnu -O3 -g -march=x86-64-v4", C);
    check(&text, &["#dbg_value", "@llvm.masked.store"]);
    run("clang-19 -xir --target=x86_64-linux-gnu -S -o - -", &rewrite(&text, |_| {}));
}

#[test]
fn c_for_other_targets() {
    check(&clang("clang-22 -xc -O3 --target=aarch64-linux-gnu -march=armv9-a", C), &["<vscale x"]);
    check(&clang("clang-22 -xc -O2 --target=i686-linux-gnu", C), &["p:32:32"]);
    check(&clang("clang-22 -xc -O2 --target=powerpc64-linux-gnu", C), &["\"E-", "ppc_fp128"]);
}

#[test]
fn cpp_with_the_standard_library() {
    let features = ["invoke", "landingpad", "comdat", "thread_local"];
    check(&clang("clang-22 -xc++ -std=c++17 -O2 -g", CPP), &features);
    check(&clang("clang-19 -xc++ -std=c++17 -O0", CPP), &features);
}

#[test]
fn cpp_with_funclets() {
    let text = clang("clang-22 -xc++ -O1 --target=x86_64-pc-windows-msvc", include_str!("../inputs/funclets.cpp"));
    check(&text, &["catchswitch", "catchpad", "catchret", "cleanuppad", "cleanupret", "\"funclet\""]);
}

#[test]
fn rust() {
    let folder = tempfile::tempdir().unwrap();
    for level in ["0", "3"] {
        let path = folder.path().join("library.ll");
        let status = std::process::Command::new("rustc")
            .args(["--edition=2024", "--crate-type=lib", "--emit=llvm-ir", "-g", &format!("-Copt-level={level}"), "-o"])
            .args([path.as_path(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inputs/library.rs").as_ref()])
            .status();
        assert!(status.expect("this test needs `rustc`").success());
        check(&std::fs::read_to_string(path).unwrap(), &["landingpad", "i128", "atomicrmw"]);
    }
}

#[test]
fn files_as_editors_save_them() {
    let expected = canonical(SYNTAX);
    let (crlf, marked) = (SYNTAX.replace('\n', "\r\n"), format!("\u{feff}{SYNTAX}"));
    for text in [&crlf, &SYNTAX.replace('\n', "\r"), &marked, SYNTAX.trim_end()] {
        assert_eq!(canonical(&rewrite(text, |_| {})), expected);
    }
    assert_eq!(copy(&crlf), crlf);
    assert_eq!(copy(&marked), SYNTAX, "LLVM refuses a byte-order mark");
    assert_eq!(copy(""), "");
}

#[test]
fn threads_share_a_module() {
    let module = &Module::parse(SYNTAX).unwrap();
    let rewritten = std::thread::scope(|scope| {
        let print = |index| scope.spawn(move || module.write_function(&module.read_function(index).unwrap()));
        let threads: Vec<_> = (0..module.function_count()).rev().map(print).collect();
        threads.into_iter().rev().map(|thread| thread.join().ok()).collect()
    });
    let mut output = Vec::new();
    module.write(rewritten, &mut output).unwrap();
    assert_eq!(output, rewrite(SYNTAX, |_| {}).as_bytes());
}

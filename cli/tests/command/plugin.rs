//! `vplan plugin`, and the plugin in tools that know nothing of vplan.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use itertools::Itertools;

use crate::sandbox::*;

pub fn plugin(sandbox: &Sandbox, version: u32) -> PathBuf {
    Ran::new(sandbox.command("vplan plugin").env("LLVM_BIN", llvm_bin(version))).quietly().trim_end().into()
}

/// An LLVM whose `clang++` notes each of its runs, and "compiles" by writing a word.
fn counting_llvm() -> Sandbox {
    let sandbox = Sandbox::new(&[("llvm/bin/clang", ""), ("llvm/lib/clang/21/include/stddef.h", "")]);
    let script = format!(
        "#!/bin/sh\necho run >> '{}'\nsleep 0.3\necho library > libvplan-plugin.so\n",
        sandbox.path("runs").display()
    );
    sandbox.write("llvm/bin/clang++", script);
    sandbox.set_mode("llvm/bin/clang++", 0o755);
    sandbox.write("llvm/include/llvm/Config/llvm-config.h", "#define LLVM_VERSION_MAJOR 21\n");
    sandbox
}

#[test]
fn fifty_compilers_build_it_once_and_a_damaged_one_is_built_again() {
    let sandbox = counting_llvm();
    let line = format!("'XDG_CACHE_HOME={}' LLVM_BIN=llvm/bin vplan plugin", sandbox.path("my caché").display());
    let children = (0..50).map(|_| sandbox.command(&line).stdout(Stdio::piped()).spawn().unwrap()).collect_vec();
    let said = children.into_iter().map(|child| String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap());
    let path = PathBuf::from(said.dedup().exactly_one().unwrap().trim_end());
    assert_eq!(sandbox.read("runs"), "run\n");

    let assert_mended = |runs: usize| {
        assert_eq!(Path::new(sandbox.run(&line).quietly().trim_end()), path);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "library\n");
        assert_eq!(path.with_file_name("vplan").canonicalize().unwrap(), Path::new(VPLAN).canonicalize().unwrap());
        assert_eq!(sandbox.read("runs").lines().count(), runs);
    };
    std::fs::remove_file(path.with_file_name("vplan")).unwrap();
    assert_mended(1);
    for folder in sandbox.list("my caché/vplan").iter().filter(|name| *name != "lock") {
        sandbox.write(&format!("my caché/vplan/{folder}/libvplan-plugin.so"), "librarY\n");
    }
    assert_mended(2);
}

#[test]
fn what_keeps_it_from_being_built_is_named() {
    let sandbox = counting_llvm();
    sandbox.write("file", "");
    let said = sandbox
        .run(&format!("XDG_CACHE_HOME={} LLVM_BIN=llvm/bin vplan plugin", sandbox.path("file").display()))
        .exits(1);
    assert_has(&said, "cannot write vplan's plugin into");
    assert_has(&said, "Not a directory");
    std::fs::remove_dir_all(sandbox.path("llvm/include")).unwrap();
    for command in ["plugin", "cc -O2 -c k.c"] {
        assert_has(&sandbox.run(&format!("LLVM_BIN=llvm/bin vplan {command}")).exits(1), "apt install llvm-21-dev");
    }
}

#[test]
fn clang_and_opt_load_it_by_themselves() {
    let pairs = "void pairs(double *restrict a, double *b) { a[0] = b[0] + b[2]; a[1] = b[1] + b[3]; }";
    let sandbox = Sandbox::new(&[("k.c", &format!("{ADD}{pairs}"))]);
    for version in [19, 22] {
        let plugin = plugin(&sandbox, version).display().to_string();
        let run = |line: String| sandbox.run(&format!("VPLAN_FLAGS='--force-vf 32 --verify-each' {line}")).quietly();
        assert_has(
            &run(format!("clang-{version} -O2 -g '-fpass-plugin={plugin}' -S -emit-llvm k.c -o -")),
            "fadd <32 x float>",
        );

        run(format!("clang-{version} -O1 -fno-unroll-loops -S -emit-llvm k.c"));
        for (passes, expected) in [
            ("loop-vectorize", [true, false]),
            ("slp-vectorizer", [false, true]),
            ("loop-vectorize,instcombine<no-verify-fixpoint>,slp-vectorizer", [true, true]),
            ("default<O2>", [true, true]),
        ] {
            let text = run(format!("opt-{version} '-load-pass-plugin={plugin}' '-passes={passes}' -S k.ll"));
            assert_eq!(
                ["fadd <32 x float>", "fadd <2 x double>"].map(|it| text.contains(it)),
                expected,
                "{passes} in {version}"
            );
        }
    }
}

/// Structs, aliases, the addresses of blocks, exceptions and debug information all have to find their way back.
#[test]
fn what_vplan_does_not_model_comes_through() {
    let source = r#"#include <cstdio>
        struct Pair { long first[3]; long second; };
        extern "C" { int table[1000]; extern int same[1000] __attribute__((alias("table"))); }
        [[gnu::noinline]] Pair twice(Pair pair) { if (pair.second < 0) throw 1; pair.second *= 2; return pair; }
        [[gnu::noinline]] long run(const char *code, Pair pair) {
          static const void *const steps[] = {&&fill, &&shift, &&add, &&end};
          goto *steps[*code++];
        fill: asm volatile("nop # fill"); for (int i = 0; i < 1000; i++) table[i] = i; goto *steps[*code++];
        shift: asm volatile("nop # shift"); for (int i = 0; i < 999; i++) same[i + 1] = table[i] + 2; goto *steps[*code++];
        add: asm volatile("nop # add"); for (int i = 0; i < 1000; i++) pair.second += table[i];
          try { pair = twice(pair); } catch (int) { return -1; }
          goto *steps[*code++];
        end: return pair.second;
        }
        int main() { std::printf("%ld %ld", run("\0\2\1\2\3", {{}, 1}), run("\0\2\3", {{}, -500000})); }"#;
    let sandbox = Sandbox::new(&[("k.cpp", source)]);
    for version in [19, 22] {
        let variables = format!("LLVM_BIN={} VPLAN_FLAGS='--remarks json --verify-each'", llvm_bin(version).display());
        let said = sandbox.run(&format!("{variables} vplan c++ -O2 -g k.cpp")).exits(0);
        assert!(vectorized_functions(&said).iter().any(|name| name.starts_with("_Z3run")), "{said}");
        assert_eq!(sandbox.run("./a.out").quietly(), "3996004 -1");
        assert_has(&sandbox.run("llvm-dwarfdump-22 --name=pair a.out").quietly(), "\"Pair\"");
    }
}

#[test]
fn a_function_may_hold_the_address_of_a_label_in_another() {
    let source = "char *place;
        __attribute__((noinline)) static void add(int *a, int n, char *from) { place = from; for (int i = 0; i < n; i++) a[i] += 3; }
        int a[999];
        int main(int count, char **all) { here: add(a, 998 + count, &&here); return place == &&here ? a[998] : 0; }";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    for version in [19, 22] {
        let variables = format!("LLVM_BIN={} VPLAN_FLAGS='--remarks json --verify-each'", llvm_bin(version).display());
        assert_eq!(vectorized_functions(&sandbox.run(&format!("{variables} vplan cc -O2 k.c")).exits(0)), ["add"]);
        sandbox.run("./a.out").exits(3);
    }
}

/// A copy of the plugin, whose vplan is a script.
fn with_server(sandbox: &Sandbox, script: &str) -> String {
    sandbox.write("own/vplan", format!("#!/bin/sh\n{script}\n"));
    sandbox.set_mode("own/vplan", 0o755);
    symlink(plugin(sandbox, 22), sandbox.path("own/plugin.so")).unwrap();
    format!("clang-22 -O2 -Werror -fpass-plugin={}", sandbox.path("own/plugin.so").display())
}

#[test]
fn the_compiler_outlives_a_crash_of_vplan() {
    let sandbox = Sandbox::new(&[("add.c", ADD), ("main.c", MAIN)]);
    let said =
        sandbox.run(&format!("VPLAN_PLANTED_FAULT= {} add.c main.c", with_server(&sandbox, "kill -KILL $$"))).exits(0);
    assert_has(&said, "a fault in vplan, in `add`: Killed; the function stays scalar");
    assert_eq!(sandbox.run("./a.out").quietly(), "1998\n");
}

#[test]
fn a_plugin_that_cannot_work_fails_the_compile() {
    let sandbox = Sandbox::new(&[("add.c", ADD)]);
    let clang = format!("clang-22 -O2 -c add.c '-fpass-plugin={}'", plugin(&sandbox, 22).display());
    assert_has(&sandbox.run(&format!("VPLAN_FLAGS=--fast {clang}")).exits(1), "unexpected argument '--fast'");
    let clang = with_server(&sandbox, "");
    std::fs::remove_file(sandbox.path("own/vplan")).unwrap();
    assert_has(&sandbox.run(&format!("{clang} -c add.c")).exits(1), "own/vplan: No such file");
    assert!(!sandbox.path("add.o").exists());
}

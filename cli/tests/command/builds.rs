//! `vplan cc` and `vplan c++` as the compilers of build systems.

use std::os::unix::fs::symlink;

use crate::sandbox::*;

/// A sandbox with sources, and the variables that make a build use vplan and log its remarks to `r.json`.
fn project(files: &[(&str, &str)]) -> (Sandbox, [(&'static str, String); 3]) {
    let cxx = ADD.replace("restrict", "__restrict").replace("void add", "extern \"C\" void add_cxx");
    let sandbox = Sandbox::new(&[&[("add.c", ADD), ("main.c", MAIN), ("more.cpp", &cxx)], files].concat());
    // `CC` is split at spaces, which the path of the checkout may have.
    symlink(VPLAN, sandbox.path("vplan")).unwrap();
    let [vplan, remarks] = ["vplan", "r.json"].map(|name| sandbox.path(name).display().to_string());
    let flags = format!("--remarks json --remarks-output {remarks}");
    (sandbox, [("CC", format!("{vplan} cc")), ("CXX", format!("{vplan} c++")), ("VPLAN_FLAGS", flags)])
}

#[track_caller]
fn assert_vectorized(sandbox: &Sandbox, names: &[&str]) {
    let functions = vectorized_functions(&sandbox.read("r.json"));
    assert!(names.iter().all(|name| functions.iter().any(|function| function == name)), "{functions:?}");
}

#[test]
fn make_builds_in_parallel_and_tracks_headers() {
    let makefile = "CFLAGS = -O2 -MMD -include k.h\nCXXFLAGS = -O2\nmain: main.o add.o more.o\n-include *.d\n";
    let (sandbox, variables) = project(&[("Makefile", makefile), ("k.h", "")]);
    Ran::new(sandbox.command("make -j3").envs(variables)).quietly();
    assert_eq!(sandbox.run("./main").quietly(), "1998\n");
    assert_vectorized(&sandbox, &["add", "add_cxx"]);
    sandbox.run("make --question").exits(0);
    sandbox.run("make --question --what-if=k.h").exits(1);
}

#[test]
fn cmake_takes_it_for_clang() {
    let lists = "cmake_minimum_required(VERSION 3.16)
        project(k C CXX)
        add_library(kernels SHARED add.c more.cpp)
        target_precompile_headers(kernels PRIVATE <stddef.h>)
        add_executable(main main.c)
        target_link_libraries(main kernels)";
    let (sandbox, variables) = project(&[("CMakeLists.txt", lists)]);
    let run = |line| Ran::new(sandbox.command(line).envs(variables.clone())).quietly();
    // With `-O2` among the flags, CMake's own probes load the plugin too.
    let configured = run("CFLAGS=-O2 CXXFLAGS=-O2 cmake -S . -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo");
    assert_has(&configured, "The C compiler identification is Clang");
    assert_has(&configured, "Detecting CXX compiler ABI info - done");
    run("cmake --build build");
    assert_eq!(sandbox.run("./build/main").quietly(), "1998\n");
    assert_vectorized(&sandbox, &["add", "add_cxx"]);
}

#[test]
fn the_cc_crate_takes_it_for_clang() {
    const IS_BUILD_SCRIPT: &str = "VPLAN_TEST_IS_BUILD_SCRIPT";
    if std::env::var_os(IS_BUILD_SCRIPT).is_some() {
        let (mut build, triple) = (::cc::Build::new(), "x86_64-unknown-linux-gnu");
        build.target(triple).host(triple).opt_level(3).debug(true).cargo_metadata(false);
        build.out_dir(std::env::temp_dir());
        assert!(build.get_compiler().is_like_clang());
        assert!(!build.is_flag_supported("-fno-such-flag").unwrap());
        return build.flag_if_supported("-Dadd=supported").file("add.c").compile("add");
    }
    // The crate reads `CC` from its own process, so this test runs again as the build script.
    let (sandbox, variables) = project(&[]);
    let mut script = sandbox.command(&format!("{IS_BUILD_SCRIPT}=1 env"));
    script.arg(std::env::current_exe().unwrap()).args(["--exact", "builds::the_cc_crate_takes_it_for_clang"]);
    Ran::new(script.envs(variables)).exits(0);
    assert_has(&sandbox.run("nm tmp/libadd.a").quietly(), "T supported");
    assert_vectorized(&sandbox, &["supported"]);
}

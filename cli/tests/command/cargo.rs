//! `vplan cargo`.

use crate::counts::{at, reported, runs};
use crate::sandbox::*;

const APP: &str = r#"
fn main() {
    let mut numbers: Vec<u32> = (0..std::hint::black_box(1000)).collect();
    kernels::scale(&mut numbers, macros::three!());
    println!("{} {} {}", total(&numbers), env!("BUILT"), cfg!(mine));
}

#[inline(never)]
fn total(numbers: &[u32]) -> u32 {
    numbers.iter().fold(0, |sum, &number| sum.wrapping_add(number))
}

#[test]
fn panics_unwind() {
    assert!(std::panic::catch_unwind(|| total(&std::hint::black_box(vec![1])[..2])).is_err());
}
"#;

/// A program with a dependency, a build script and a procedural macro.
fn project() -> Sandbox {
    let manifest = |name: &str, more: &str| format!("[package]\nname = '{name}'\nedition = '2024'\n{more}");
    let uses = "[dependencies]\nkernels.path = 'kernels'\nmacros.path = 'macros'\n[workspace]\n[profile.release]\nlto = true\n";
    Sandbox::new(&[
        ("Cargo.toml", &manifest("app", uses)),
        ("build.rs", r#"fn main() { println!("cargo::rustc-env=BUILT=built\ncargo::rustc-check-cfg=cfg(mine)"); }"#),
        ("src/main.rs", APP),
        ("kernels/Cargo.toml", &manifest("kernels", "")),
        (
            "kernels/src/lib.rs",
            "#[doc = \"```\\nkernels::scale(&mut [1], 2);\\n```\"] #[inline(never)] pub fn scale(all: &mut [u32], by: u32) { for it in all { *it *= by; } }",
        ),
        ("macros/Cargo.toml", &manifest("macros", "[lib]\nproc-macro = true\n")),
        (
            "macros/src/lib.rs",
            r#"use proc_macro::TokenStream; #[proc_macro] pub fn three(_: TokenStream) -> TokenStream { "3".parse().unwrap() }"#,
        ),
    ])
}

#[test]
fn a_project_builds_runs_and_passes_its_tests() {
    let sandbox = project();
    let cargo = |flags: &str, line: &str| {
        let line = format!("CARGO_TARGET_DIR=target RUSTFLAGS='--cfg mine' VPLAN_FLAGS='{flags}' vplan cargo {line}");
        let ran = sandbox.run(&line);
        assert_eq!(ran.status, Some(0), "{}", ran.stderr);
        ran
    };
    let ran = cargo("--remarks text", "run --release");
    assert_eq!(ran.stdout, "1498500 built true\n");
    for file in ["kernels/src/lib.rs:1:", "src/main.rs:10:"] {
        let is_meant = |line: &str| line.contains(file) && line.contains("vectorized") && line.contains("vf ");
        assert!(ran.stderr.lines().any(is_meant), "{}", ran.stderr);
    }
    let ran = cargo("--remarks text", "test --release --workspace --exclude macros");
    assert_eq!(ran.stdout.matches("ok. 1 passed").count(), 2, "{}", ran.stdout);
    assert_lacks(&cargo("--remarks text", "build --release").stderr, "Compiling");
    assert_has(&cargo("--count", "run --release").stderr, "Compiling kernels");
    let loops = reported(&sandbox);
    for (place, name) in [("kernels/src/lib.rs:1:", "kernels"), ("src/main.rs:10:", "app")] {
        assert_eq!(runs(at(&loops, place)), [1, 1000]);
        assert_eq!(at(&loops, place)["crate"], name);
    }
}

#[test]
fn explain_takes_a_package_whether_it_is_built_or_not() {
    let sandbox = project();
    let library = "pub fn scale(all: &mut [u32], by: u32) {\n    all.iter_mut().for_each(|it| *it *= by);\n}";
    sandbox.write("kernels/src/lib.rs", library);
    let explain = |line: &str| sandbox.run(&format!("CARGO_TARGET_DIR=target vplan cargo explain {line}"));
    let app = explain("");
    assert_eq!(app.status, Some(0), "{}", app.stderr);
    assert_has(&app.stdout, "loop in `app::total` vectorized\n  --> src/main.rs:10:");
    assert_has(&app.stdout, "\napp: ");
    assert_lacks(&app.stdout, "/rustc/");
    assert_eq!(sandbox.list("target").iter().filter(|name| *name == "release").count(), 0);

    let again = explain("--release");
    assert_lacks(&again.stderr, "Compiling");
    assert_eq!(again.stdout, app.stdout);

    let kernels = explain("-p kernels").stdout;
    assert_has(&kernels, "loop in `kernels::scale` vectorized\n --> kernels/src/lib.rs:2:");
    assert!(kernels.ends_with("\nkernels: 1 of 1 loop vectorized\n"), "{kernels}");
    sandbox.write("kernels/src/lib.rs", format!("\n{library}"));
    assert_has(&explain("--manifest-path=kernels/Cargo.toml").stdout, "kernels/src/lib.rs:3:");

    assert_has(&explain("-p kernels --profile dev").exits(1), "there is nothing to explain");
    assert_has(&explain("-p absent").exits(101), "absent");
    assert_has(&explain("--message-format json").exits(2), "--remarks json");
    assert_has(&explain("--help").quietly(), "Usage: vplan cargo explain");
}

#[test]
fn another_llvm_than_rustcs_is_named() {
    let line = format!("LLVM_BIN={} vplan cargo build --release", llvm_bin(19).display());
    assert_has(&project().run(&line).exits(1), "is of LLVM 19");
}

const SUM: &str = "#[inline(never)] fn sum(all: &[u32]) -> u32 { all.iter().fold(0, |sum, it| sum ^ it) }
fn main() { println!(\"{}\", sum(std::hint::black_box(&[3; 999]))) }";

fn program(profile: &str) -> Sandbox {
    let manifest = format!("[package]\nname = 'k'\nedition = '2024'\n[workspace]\n[profile.release]\n{profile}\n");
    Sandbox::new(&[("Cargo.toml", &manifest), ("src/main.rs", SUM)])
}

#[test]
fn profiles_and_instrumentation_keep_vplan_on() {
    for (profile, flags) in [
        ("lto = 'thin'", ""),
        ("lto = 'off'\ncodegen-units = 4\ndebug = true\nsplit-debuginfo = 'packed'", ""),
        ("", "-Cinstrument-coverage"),
        ("", "-Cprofile-generate"),
    ] {
        let sandbox = program(profile);
        let variables =
            format!("CARGO_TARGET_DIR=target RUSTFLAGS='{flags}' VPLAN_FLAGS='--remarks text --only-function sum'");
        let ran = sandbox.run(&format!("{variables} vplan cargo run --release --quiet"));
        assert_eq!(ran.stdout, "3\n", "{}", ran.stderr);
        assert_eq!(ran.stderr.matches("loop in `k::sum` ").count(), 1, "{profile} {flags}: {}", ran.stderr);
        // rustc's counters for coverage are atomic.
        assert_eq!(ran.stderr.contains("`k::sum` vectorized"), !flags.contains("coverage"), "{}", ran.stderr);
        assert!(!profile.contains("packed") || sandbox.bytes("target/release/k.dwp").len() > 2000);
    }
}

#[test]
fn the_configured_linker_gets_its_own_arguments() {
    let sandbox = program("panic = 'abort'\n[lib]\ncrate-type = ['cdylib']");
    std::fs::remove_file(sandbox.path("src/main.rs")).unwrap();
    sandbox.write(".cargo/config.toml", "[target.x86_64-unknown-linux-gnu]\nlinker = 'rust-lld'\n");
    let library = "#![no_std]\n#[panic_handler] fn stop(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[unsafe(no_mangle)] pub extern \"C\" fn twice(all: &mut [i32; 999]) { for it in all { *it = it.wrapping_mul(2) } }";
    sandbox.write("src/lib.rs", library);
    let said = sandbox
        .run("CARGO_TARGET_DIR=target VPLAN_FLAGS='--remarks text' vplan cargo build --release --quiet")
        .exits(0);
    assert_has(&said, "loop in `twice` vectorized");
}

#[test]
fn stable_rust_stays_stable() {
    let sandbox = program("");
    sandbox.write("src/main.rs", format!("#![feature(never_type)]\n{SUM}"));
    assert_has(&sandbox.run("CARGO_TARGET_DIR=target vplan cargo build --release").exits(101), "never_type");
}

#[test]
fn it_builds_anew_after_plain_cargo_and_keeps_the_symbols_that_a_profile_goes_by() {
    let sandbox = program("incremental = true");
    // The hash of a build script goes into its crate's.
    sandbox.write("build.rs", "fn main() {}");
    let build = |cargo: &str| {
        let said = sandbox.run(&format!("CARGO_TARGET_DIR=target {cargo} build --release")).exits(0);
        let symbols = sandbox.run("nm --just-symbols target/release/k").quietly();
        let symbol = symbols.lines().find(|symbol| symbol.starts_with("_ZN1k3sum")).unwrap().to_owned();
        let code = sandbox.run(&format!("objdump --no-addresses --disassemble={symbol} target/release/k")).quietly();
        (code, symbol, said.contains("Compiling"))
    };
    let [narrow, wide] = [2, 64].map(|vf| format!("NUM_JOBS=2 VPLAN_FLAGS=--force-vf={vf} vplan cargo"));
    let [plain, narrow, wide, again, back] = ["cargo", &narrow, &wide, &wide, "cargo"].map(build);
    assert!(plain.0 != narrow.0 && narrow.0 != wide.0);
    assert_eq!([&narrow.1, &wide.1], [&plain.1; 2]);
    assert!(wide.2 && !again.2);
    assert_eq!(back.0, plain.0);
}

#[test]
fn flags_from_cargos_configuration_build_crates_and_build_scripts_anew() {
    let sandbox = program("");
    let script = r#"fn main() { println!("cargo::rerun-if-changed=build.rs\ncargo::warning={}", std::env::var("VPLAN_FLAGS").unwrap()) }"#;
    sandbox.write("build.rs", script);
    let cargo = "CARGO_TARGET_DIR=target vplan cargo";
    let [narrow, wide] = [2, 64].map(|vf| {
        sandbox.write(".cargo/config.toml", format!("[env]\nVPLAN_FLAGS = \"--force-vf={vf}\""));
        assert_has(&sandbox.run(&format!("{cargo} build --release")).exits(0), &format!("--force-vf={vf}"));
        assert_lacks(&sandbox.run(&format!("{cargo} build --release")).exits(0), "Compiling");
        sandbox.bytes("target/release/k")
    });
    assert!(narrow != wide);
    // rustc then writes nothing.
    assert_has(&sandbox.run(&format!("{cargo} rustc --quiet --profile test -- --print cfg")).stdout, "target_os");
}

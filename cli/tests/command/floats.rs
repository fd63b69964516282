//! Compiled programs that watch the floating-point environment, and NaNs that signal.

use crate::sandbox::{Sandbox, vectorized_functions};

const QEMU: &str = "qemu-aarch64 -L /usr/aarch64-linux-gnu";

/// Builds and runs a program that prints what is wrong. Gives the functions in which a loop was vectorized.
fn run(source: &str, vplan_flags: &str, machine: &str) -> Vec<String> {
    let sandbox = Sandbox::new(&[("program.c", source)]);
    let flags = format!("VPLAN_FLAGS='{vplan_flags} --remarks json --remarks-output remarks.json'");
    sandbox.run(&format!("{flags} vplan cc -O2 {machine} program.c -o program -lm")).quietly();
    let emulator = if machine.contains("aarch64") { QEMU } else { "" };
    let ran = sandbox.run(&format!("{emulator} ./program"));
    assert_eq!((ran.status, ran.stdout.as_str()), (Some(0), ""), "with {vplan_flags} {machine}: {}", ran.stderr);
    vectorized_functions(&sandbox.read("remarks.json"))
}

/// AArch64, and the levels of x86-64 that this processor can run.
fn machines() -> Vec<&'static str> {
    let mut machines = vec!["--target=aarch64-linux-gnu", "-march=x86-64", "-march=x86-64-v2"];
    machines.extend(is_x86_feature_detected!("avx2").then_some("-march=x86-64-v3"));
    machines.extend(is_x86_feature_detected!("avx512vl").then_some("-march=x86-64-v4"));
    machines
}

#[test]
fn integer_loops_raise_no_exception() {
    let source = include_str!("../programs/integer-traps.c");
    for machine in machines() {
        // Two lanes fill no register, and a masked round has lanes that are poison.
        for flags in ["--force-vf 2 --force-uf 1 --tail scalar", "--force-vf 8 --force-uf 1 --tail masked"] {
            let vectorized = run(source, flags, machine);
            for name in source.lines().filter_map(|line| line.strip_prefix("KERNEL(")?.split(',').next()) {
                assert!(vectorized.iter().any(|it| it == name), "{name} is scalar with {flags} {machine}");
            }
        }
    }
}

#[test]
fn a_signalling_nan_is_skipped_or_forgets_all_before_it() {
    let source = include_str!("../programs/signalling-nan.c");
    for machine in ["--target=aarch64-linux-gnu", "-march=x86-64"] {
        let vectorized = run(source, "", machine);
        for name in ["max_float", "min_float", "max_double", "min_double", "max_of_some"] {
            assert!(vectorized.iter().any(|it| it == name), "{name} is scalar with {machine}");
        }
    }
}

#[test]
fn a_signalling_nan_spoils_no_other_comparison() {
    let source = include_str!("../programs/signalling-comparisons.c");
    for machine in ["--target=aarch64-linux-gnu", "-march=x86-64"] {
        assert_eq!(run(source, "", machine)[..3], ["first_above", "any_above", "largest"], "with {machine}");
    }
}

#[test]
fn integers_become_floats_in_place() {
    let vectorized = run(include_str!("../programs/in-place.c"), "", "-march=x86-64-v2");
    assert_eq!(vectorized[..5], ["plain", "restricted", "promised", "two_stores", "in_nest"]);
}

#[test]
fn fast_math_calls_vector_functions_unless_that_is_forbidden() {
    let source = r#"#include <math.h>
#include <stdio.h>
float angles[1000], sines[1000];
__attribute__((noinline)) void all(int n) { for (int i = 0; i < n; i++) sines[i] = sinf(angles[i]); }
int main(void) {
  for (int i = 0; i < 1000; i++) angles[i] = i / 100.0f;
  volatile int n = 1000;
  all(n);
  printf("%.4f %.4f\n", sines[50], sines[999]);
}"#;
    let sandbox = Sandbox::new(&[("k.c", source)]);
    for (flags, calls) in [("-ffast-math", true), ("-fno-math-errno", false), ("-ffast-math -fveclib=none", false)] {
        sandbox.run(&format!("vplan cc -O2 -march=x86-64-v3 {flags} -S k.c")).quietly();
        assert_eq!(sandbox.read("k.s").contains("_ZGVdN8v_sinf"), calls, "{flags}");
        sandbox.run("vplan cc k.s -lm").quietly();
        assert_eq!(sandbox.run("./a.out").quietly(), "0.4794 -0.5356\n");
    }
}

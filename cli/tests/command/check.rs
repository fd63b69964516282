//! `vplan check`.

use crate::sandbox::*;

fn check(name: &str, source: &str, flags: &str) -> Ran {
    Sandbox::new(&[(name, source)]).run(&format!("vplan check {name} --inputs 30 {flags}"))
}

#[test]
fn it_finds_inputs_for_the_ways_that_c_passes_data() {
    let source = "struct list { long length; short *items; };
        float table[300];
        void overlap(int *a, int *b, int n) { for (int i = 0; i < n; i++) a[i] += b[i]; }
        void range(char *at, char *end) { for (; at != end; at++) *at += 3; }
        void down(int *top, long n) { for (long i = 0; i < n; i++) top[-i] *= 3; }
        int field(const struct list *l) { int s = 0; for (long i = 0; i < l->length; i++) s += l->items[i]; return s; }
        void rows(float **m, int h, int w) { for (int y = 0; y < h; y++) for (int x = 0; x < w; x++) m[y][x] += 1; }
        void global(float k) { for (int i = 0; i < 300; i++) table[i] *= k; }
        void lookup(int *restrict a, int *b, int *c, int n) { for (int i = 0; i < n; i++) a[i] = b[c[i]]; }
        int straight(int x) { return x + 1; }";
    let output = check("k.c", source, "--force-vf 4 --force-uf 1").quietly();
    for name in ["overlap", "range", "down", "field", "rows", "global", "lookup"] {
        assert_has(&output, &format!("passed      {name}: "));
    }
    assert!(output.ends_with("k.c: 7 passed, 0 failed, 0 partly run, 0 not run; 1 function with nothing vectorized\n"));
}

#[test]
fn it_finds_inputs_for_vectors_and_slices() {
    let cxx = "#include <vector>\nint sum(const std::vector<int> &v) { int s = 0; for (int x : v) s += x; return s; }";
    assert_has(&check("k.cpp", cxx, "").quietly(), "passed      sum(std::vector<int");
    let rust = "pub fn add(a: &mut [u8], b: &Vec<u8>) { for (x, y) in a.iter_mut().zip(b) { *x ^= *y; } }";
    assert_has(&check("k.rs", rust, "").quietly(), "passed      main::add: ");
}

#[test]
fn what_could_not_be_run_is_named_and_never_passes() {
    let source = "void note(int);
        void calls(int *a, int n) { note(n); for (int i = 0; i < n; i++) a[i]++; }
        void rare(int *a, int *b, int n, int key) {
          for (int i = 0; i < n; i++) a[i]++;
          if (key == 0x5eed5eed) for (int i = 0; i < n; i++) b[i] *= 3;
        }";
    let ran = check("k.c", source, "");
    assert_has(&ran.stdout, "not run     calls: the interpreter cannot call `note` at k.c:2:");
    assert_has(&ran.stdout, "partly run  rare: ");
    assert_has(&ran.stdout, "k.c: 0 passed, 0 failed, 1 partly run, 1 not run;");
    assert_eq!(ran.exits(3), "");
}

#[test]
fn an_input_that_breaks_a_promise_is_no_evidence() {
    let source = "void types(int *a, float *b, int n) { for (int i = 0; i < n; i++) a[i] = b[i] > 2; }
        static void inner(int *restrict a, int *restrict b, int n) { for (int i = 0; i < n; i++) a[i] += b[i]; }
        void scopes(int *a, int *b, int n) { inner(a, b, n); }
        void honest(int *a, int *b, int n) {
          #pragma clang loop vectorize(assume_safety)
          for (int i = 0; i < n; i++) a[i] += b[i];
        }";
    assert_has(&check("k.c", source, "").quietly(), "3 passed");
    let lie = "void lie(int *a, int *at, int n) {
          #pragma clang loop vectorize(assume_safety) vectorize_width(4) interleave_count(1)
          for (int i = 0; i < n; i++) a[at[i] & 1] += i;
        }";
    let ran = check("k.c", lie, "");
    assert_has(&ran.stdout, "on others, iterations that were declared independent are not at k.c:3:");
    assert_eq!(ran.exits(3), "");
}

/// Each of these has more than one right result under fast-math, and vector code gives another than scalar code.
const REORDERED: &str = "
    float sum8(float *x) { return x[0] + x[1] + x[2] + x[3] + x[4] + x[5] + x[6] + x[7]; }
    float product8(float *x) { return x[0] * x[1] * x[2] * x[3] * x[4] * x[5] * x[6] * x[7]; }
    float dot(float *a, float *b, int n) { float s = 0; for (int i = 0; i < n; i++) s += a[i] * b[i]; return s; }
    float rounded(float *a, int n) { float s = 0.1f; for (int i = 0; i < n; i++) s += 0.3f / a[i]; return s; }
    float product(float *a, int n) { float p = 1; for (int i = 0; i < n; i++) p *= a[i]; return p; }
    void ramp(float *a, float x, int n) { for (int i = 0; i < n; i++) a[i] = x, x += 0.1f; }
    void scale(float *a, int n) {
      float s = 0.1f;
      for (int i = 0; i < n; i++) s += a[i] * a[i];
      for (int i = 0; i < n; i++) a[i] /= __builtin_sqrtf(s);
    }
    int whole(float *a, int n) { float s = 0; for (int i = 0; i < n; i++) s += a[i]; return s * 4096; }";

#[test]
fn what_fast_math_allows_passes() {
    for flags in ["-ffast-math", "-fassociative-math -fno-signed-zeros -fno-trapping-math -fno-math-errno"] {
        let output = check("k.c", REORDERED, &format!("-- -march=x86-64-v3 {flags}")).quietly();
        for name in ["sum8", "product8", "dot", "rounded", "product", "ramp", "scale", "whole"] {
            assert_has(&output, &format!("passed      {name}: "));
        }
    }
}

#[test]
#[cfg(debug_assertions)]
fn wrong_code_fails_under_fast_math_too() {
    let sandbox = Sandbox::new(&[("k.c", REORDERED)]);
    for name in ["sum8", "product8", "rounded", "product", "ramp", "scale", "whole"] {
        let flags = format!("--only-function {name} -- -march=x86-64-v3 -ffast-math");
        let ran = sandbox.run(&format!("VPLAN_PLANTED_FAULT=inexact:{name} vplan check k.c {flags}"));
        assert_has(&ran.stdout, &format!("FAILED      {name}: "));
        assert_eq!(ran.exits(1), "");
    }
}

#[test]
fn a_product_that_overflows_in_one_lane_is_no_evidence() {
    // The scalar product is 0 from the first iteration on.
    let source =
        "float f(float x, int n) { float p = x > 0; for (int i = 0; i < n; i++) p *= (i & 3) * 0x1p12f; return p; }";
    assert_has(&check("k.c", source, "--force-vf 2 --force-uf 1 -- -ffast-math").quietly(), "passed      f: ");
    // This one stays between 1 and 2^30, and so many lanes overflow on every input that reaches them.
    let source =
        "float f(int n) { float p = 1; for (int i = 0; i < n; i++) p *= i & 1 ? 0x1p-30f : 0x1p30f; return p; }";
    let ran = check("k.c", source, "--force-vf 16 --force-uf 1 --tail scalar -- -ffast-math");
    assert_has(&ran.stdout, "on others, fast-math flags allow other results at k.c:1:");
    assert_eq!(ran.exits(3), "");
}

#[test]
#[cfg(debug_assertions)]
fn arrays_that_are_converted_in_place_are_tried_at_either_end() {
    let source = "#define UP for (int i = 0; i < n; i++) out[i] = in[i]
        #define DOWN for (int i = n - 1; i >= 0; i--) out[i] = in[i]
        void same_end(float *out, short *in, int n) { if (n > 20) UP; }
        void same_start(float *out, short *in, int n) { if (n > 20) DOWN; }
        void narrow_first(short *in, double *out, int n) { if (n > 20) UP; }
        void narrowing(short *out, float *in, int n) { if (n > 20) UP; }
        void apart(float *restrict out, short *in, int n) { if (n > 20) UP; }";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    let command = "vplan check k.c --force-vf 4 --force-uf 1 --tail scalar";
    assert_has(&sandbox.run(command).quietly(), "5 passed");
    // To run a round twice does harm only where it overwrites its own input.
    let twice = |name| sandbox.run(&format!("VPLAN_PLANTED_FAULT=twice:{name} {command} --only-function {name}"));
    assert_has(&twice("apart").quietly(), "1 passed");
    for name in ["same_end", "same_start", "narrow_first", "narrowing"] {
        assert_has(&twice(name).stdout, &format!("FAILED      {name}: "));
    }
}

#[test]
#[cfg(debug_assertions)]
fn a_wrong_function_fails_with_its_input_and_both_results() {
    use itertools::Itertools;

    let sandbox = Sandbox::new(&[("k.ll", &module(&["f", "g"]))]);
    let run = |flags| sandbox.run(&format!("VPLAN_PLANTED_FAULT=wrong:g vplan check k.ll --tail scalar {flags}"));
    let ran = run("--force-vf 4 --force-uf 1");
    assert_has(&ran.stdout, "passed      f: 100 inputs\nFAILED      g: a[");
    assert_has(&ran.stdout, "k.ll: 1 passed, 1 failed,");
    // The fault turns each `+ 1` into `- 1`.
    let row = ran.stdout.split_once("vectorized:\n").unwrap().1.lines().nth(1).unwrap().split_once('=').unwrap().0;
    let rows = ran.stdout.lines().filter_map(|line| line.strip_prefix(row)?.strip_prefix('='));
    let rows = rows.map(|row| row.split(',').map(|number| number.trim().parse::<i32>().unwrap()).collect_vec());
    let (input, scalar, vectorized) = rows.collect_tuple().unwrap();
    let (at, _) = scalar.iter().zip(&vectorized).find_position(|(a, b)| a != b).unwrap();
    assert_eq!([scalar[at], vectorized[at]], [input[at].wrapping_add(1), input[at].wrapping_sub(1)]);
    assert_eq!(ran, run("--force-vf 4 --force-uf 1"));
    assert_ne!(ran, run("--force-vf 4 --force-uf 1 --seed 1"));
    assert_eq!(ran.exits(1), "");
}

#[test]
#[cfg(debug_assertions)]
fn a_wrong_return_value_fails() {
    let source = "unsigned f(unsigned *a, int n) { unsigned s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }";
    let ran = Sandbox::new(&[("k.c", source)]).run("VPLAN_PLANTED_FAULT=wrong:f vplan check k.c");
    assert_has(&ran.stdout, "FAILED      f: the result differs\n  input:\n    a = &a[");
    assert_eq!(ran.stdout.matches("    returns ").count(), 2);
    assert_eq!(ran.exits(1), "");
}

#[test]
#[cfg(debug_assertions)]
fn reading_or_writing_too_much_fails_though_every_value_is_right() {
    let source = "int reads(int *a, int n) { int s = 0; for (int i = 0; i < n; i++) s |= a[i]; return s; }
        void writes(int *a, long n) { for (long i = 0; i < n; i++) if (a[i] < 0) a[i] = a[i] < -4 ? a[i] + 9 : a[i] * 3; }";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    for (name, tail, cause) in [
        ("reads", "fold", "in the vector code, an access is out of bounds at k.c:1:"),
        ("writes", "scalar", "only the vector code writes a["),
    ] {
        let flags = format!("--only-function {name} --force-vf 8 --force-uf 1 --tail {tail} -- -march=x86-64-v4");
        assert_has(&sandbox.run(&format!("vplan check k.c {flags}")).quietly(), "1 passed");
        let ran = sandbox.run(&format!("VPLAN_PLANTED_FAULT=unmasked:{name} vplan check k.c {flags}"));
        assert_has(&ran.stdout, &format!("FAILED      {name}: {cause}"));
        assert_eq!(ran.exits(1), "");
    }
}

#[test]
fn it_runs_floats_of_16_bits() {
    let source = "void scale(_Float16 *y, const __bf16 *x, int n) { for (int i = 0; i < n; i++) y[i] *= (float)x[i]; }
        __bf16 total(const __bf16 *x, int n) {
          _Pragma(\"clang fp reassociate(on)\") __bf16 sum = 0;
          for (int i = 0; i < n; i++) sum += x[i];
          return sum;
        }";
    let output = check("k.c", source, "--force-vf 4 --force-uf 1").quietly();
    assert_has(&output, "k.c: 2 passed, 0 failed");
}

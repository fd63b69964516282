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

#[test]
fn a_reordered_sum_is_compared_only_where_it_is_exact() {
    let source = "float exact(float *a, float *b, int n) { float s = 0; for (int i = 0; i < n; i++) s += a[i] * b[i]; return s; }
        float rounded(float *a, int n) { float s = 0.1f; for (int i = 0; i < n; i++) s += 0.3f / a[i]; return s; }";
    let ran = check("k.c", source, "-- -ffast-math");
    assert_has(&ran.stdout, "passed      exact: ");
    assert_has(&ran.stdout, "fast-math flags allow other rounding at k.c:2:");
    assert_eq!(ran.exits(3), "");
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

//! The advice of `vplan explain` works, and is neither done already nor useless.

use crate::sandbox::*;

const SAFETY: &str = "#pragma clang loop vectorize(assume_safety)";
const REASSOCIATE: &str = "#pragma clang fp reassociate(on)";
const V3: &str = "-march=x86-64-v3";

fn explain(file: &str, source: &str, flags: &str) -> String {
    Sandbox::new(&[(file, source)]).run(&format!("vplan explain {file} -- {flags}")).quietly()
}

/// The gain that a loop is expected to have, as the first text after `start` gives it.
#[track_caller]
fn gain<'a>(output: &'a str, start: &str) -> &'a str {
    assert_has(output, start);
    output.split_once(start).unwrap().1.split("expected to run ").nth(1).unwrap().split(' ').next().unwrap()
}

#[test]
fn following_it_gives_the_gain_that_it_promises() {
    let sum =
        "float f(float *a, long n) { float s = 0; for (long i = 0; i < n; i++) {\nPRAGMA\n s += a[i]; } return s; }";
    let each = |body: &str| {
        format!(
            "#include <math.h>\nvoid f(float *R a, float *R b, int *R c, long n) {{\nPRAGMA\nfor (long i = 0; i < n; i++) {body} }}"
        )
    };
    let lookup = each("a[i] = b[c[i]] / (a[i] + 1) / (a[i] + 2);");
    for (source, usual, advice, pragma, flags) in [
        (sum, "", REASSOCIATE, REASSOCIATE, ""),
        (sum, "", "`-ffast-math`", "", "-ffast-math"),
        (&lookup, "", "`restrict`", "", "-UR -DR=restrict"),
        (&lookup, "", SAFETY, SAFETY, ""),
        (&each("a[i] = expf(a[i]);"), "", "`-fveclib=libmvec`", "", "-fno-math-errno -fveclib=libmvec"),
        (&each("c[i] = (unsigned)c[i] >> (c[i] & 7);").replace("int *R c", "long *R c"), "", V3, "", V3),
        (&each("a[i] += 1;"), "-fno-vectorize", "`-fvectorize`", "", "-fvectorize"),
        (&each("a[i] += 1;"), "-Oz", "no `-Os`", "", "-O2"),
    ] {
        let before = explain("k.c", &source.replace("PRAGMA", ""), &format!("-DR= {usual}"));
        assert_has(&before, "0 of 1 loop vectorized");
        let after = explain("k.c", &source.replace("PRAGMA", pragma), &format!("-DR= {usual} {flags}"));
        assert_eq!(gain(&before, advice), gain(&after, "loop in `f` vectorized"), "{before}{after}");
    }
}

#[test]
fn a_bound_that_is_loaded_again_needs_no_promise() {
    let source = "struct buffer { char *data; long size; };
void f(struct buffer *b) { for (long i = 0; i < b->size; i++) b->data[i] += 1; }";
    let output = explain("k.c", source, "");
    assert_has(&output, "the vectors do its usual case");
    assert_lacks(&output, "assume_safety");
}

#[test]
fn two_changes_that_only_help_together_are_one_piece_of_advice() {
    let source = "float sqrtf(float);
float f(float *a, long n) { float s = 0; for (long i = 0; i < n; i++) s += sqrtf(a[i]); return s; }";
    let output = explain("k.c", source, "-Os");
    assert_has(&output, "and if nothing reads `errno`");
    assert_has(&output, "(tried: the loop is then vectorized");
}

#[test]
fn what_is_done_already_or_would_not_help_is_not_advised() {
    let each = |body: &str| {
        format!(
            "#include <math.h>\nvoid f(int *restrict a, int *restrict b, long n) {{ for (long i = 0; i < n; i++) {body} }}"
        )
    };
    for (source, flags, absent) in [
        (each("a[i] = (long)a[i] * n / b[i];"), "", "-march"),
        (each("a[i] = (long)a[i] * n / b[i];"), "-march=native", "-march"),
        (each("a[b[i]]++;"), "", "`restrict`"),
        (each("a[i + 1] = a[i] * a[i];"), "", "assume_safety"),
        (each("a[i] = fmodf(a[i], 3);"), "", "libmvec"),
        (each("a[i] = expf(a[i]);"), "-fveclib=libmvec", "compile with `-fveclib"),
        (each("a[i] = b[i * n];"), "", "`restrict`"),
    ] {
        let output = explain("k.c", &source, flags);
        assert_has(&output, " of 1 loop vectorized");
        assert_lacks(&output, absent);
    }
}

#[test]
fn partial_sums_are_not_advised_to_code_that_keeps_them() {
    let source = "pub fn total(a: &[f32]) -> f32 {
    let mut sums = [0.0; 8];
    let chunks = a.chunks_exact(8);
    let rest: f32 = chunks.remainder().iter().sum();
    for chunk in chunks {
        for k in 0..8 { sums[k] += chunk[k]; }
    }
    sums.iter().sum::<f32>() + rest
}";
    let output = explain("k.rs", source, "");
    assert_has(&output, "loop in `main::total`");
    assert_lacks(&output, "partial results");
}

#[test]
fn no_pragma_is_advised_for_a_loop_or_a_sum_in_a_library() {
    let source = "#include <numeric>\nfloat total(float *a, long n) { return std::accumulate(a, a + n, 0.f); }";
    let output = explain("k.cpp", source, "");
    assert_has(&output, "`-ffast-math`");
    assert_lacks(&output, "#pragma");
}

#[test]
fn an_outer_loop_whose_inner_loop_is_vectorized_needs_none() {
    let source = "void note(void);
void f(float *restrict a, long n) { for (long j = 0; j < n; j++) { note(); for (long i = 0; i < n; i++) a[i] += 1; } }";
    let output = explain("k.c", source, "");
    assert_has(&output, "1 of 2 loops vectorized");
    assert_lacks(&output, "help:");
}

#[test]
fn a_call_gets_the_advice_that_fits_its_callee() {
    let source = |definition: &str| format!("{definition}\nvoid f(int n) {{ for (int i = 0; i < n; i++) g(i); }}");
    assert_has(&explain("k.c", &source("void g(int);"), ""), "let the compiler see its body");
    let defined = "volatile int seen; __attribute__((noinline)) void g(int i) { seen = i; }";
    assert_has(&explain("k.c", &source(defined), ""), "mark it `always_inline`");
    let output =
        explain("k.rs", "pub fn f(v: &mut Vec<u32>, mut x: u32) { while x > 9 { x ^= x * x >> 3; v.push(x); } }", "");
    assert_has(&output, "in place of `push`");
    assert_lacks(&output, "#[inline");
    let output = explain("k.rs", "pub fn f(v: &mut Vec<String>) { v.clear(); }", "");
    assert_has(&output, "warning[call]");
    assert_lacks(&output, "help:");
}

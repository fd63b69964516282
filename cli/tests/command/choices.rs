//! Which loop of a nest gives the lanes, and other choices that go by cost.

use crate::sandbox::*;

/// The remarks on a function with these loops around one statement, and its IR.
fn compiled(parameters: &str, body: &str) -> (String, String) {
    let sandbox = Sandbox::new(&[("k.c", &format!("void f({parameters}) {{\n{body} }}"))]);
    let command = "vplan cc -O3 -march=x86-64-v3 -S -emit-llvm k.c -o k.ll";
    sandbox.run(&format!("VPLAN_FLAGS='--remarks text --remarks-output r' {command}")).quietly();
    (sandbox.read("r"), sandbox.read("k.ll"))
}

#[test]
fn loops_change_places_only_where_that_is_expected_to_be_faster() {
    let is_interchanged = |columns: u32, value: &str| {
        let body = format!(
            "for (long j = 0; j < {columns}; j++) for (long i = 0; i < 200; i++) {{
               float x = b[i * {columns} + j]; a[i * {columns} + j] = {value}; }}"
        );
        let (remarks, _) = compiled("float *restrict a, const float *b", &body);
        assert!(remarks.contains("k.c:2:1: remark: loop in `f` vectorized"), "{remarks}");
        remarks.contains("interchange")
    };
    assert!(is_interchanged(2000, "x + 1"));
    // The prefetcher follows short rows, and divisions hide the wait for long ones.
    assert!(!is_interchanged(160, "x + 1"));
    assert!(!is_interchanged(2000, "1 / (1 + 1 / (2 + 1 / x))"));
}

#[test]
fn a_stride_is_guessed_only_if_the_guess_leaves_a_long_loop() {
    let parameters = "int *restrict a, const int *b, long size, unsigned step";
    let (remarks, _) =
        compiled(parameters, "unsigned n = size; for (unsigned i = 0; i < n; i++) a[i * n] += b[i * n];");
    assert!(remarks.contains("not vectorized"), "{remarks}");

    // Any other stride has only the scalar loop, so LLVM may still unroll that.
    let (remarks, ir) = compiled(parameters, "for (long i = 0; i < size; i++) a[i * step] += b[i * step];");
    assert!(remarks.contains("loop in `f` vectorized"), "{remarks}");
    assert!(ir.matches("store i32").count() > 2, "{ir}");
}

#[test]
fn a_nest_is_vectorized_where_it_breaks_a_chain_or_transposes_and_not_where_it_only_copies_lanes() {
    let prefix_sums = "for (long i = 0; i < n; i++) for (int j = 1; j < 100; j++) a[i][j] += a[i][j - 1];";
    let (remarks, _) = compiled("float (*a)[100], long n", prefix_sums);
    assert!(remarks.contains("loop in `f` vectorized"), "{remarks}");

    let transpose = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i * n + j] = b[j * n + i];";
    let (remarks, _) = compiled("short *restrict a, const short *b, int n", transpose);
    assert!(remarks.contains("k.c:2:1: remark: loop in `f` vectorized"), "{remarks}");

    let (remarks, _) = compiled(
        "short *restrict a, const short *b, int n",
        &transpose.replace("+ j] =", "+ 9 * j] =").replace("+ i];", "+ 9 * i];"),
    );
    assert!(remarks.contains("k.c:2:1: remark: loop in `f` not vectorized"), "{remarks}");
}

#[test]
fn a_filter_must_pay_for_sparse_data_too() {
    let is_vectorized = |element: &str, stores: &str| {
        let body = format!("long m = 0; for (long i = 0; i < n; i++) if (q[i] < 16) {{ {stores} m++; }}");
        let (remarks, _) =
            compiled(&format!("{element} *restrict a, const {element} *x, const char *q, long n"), &body);
        remarks.contains("loop in `f` vectorized")
    };
    assert!(is_vectorized("float", "a[m] = x[i];"));
    assert!(!is_vectorized("double", "a[m] = x[i]; a[n + m] = i;"));
}

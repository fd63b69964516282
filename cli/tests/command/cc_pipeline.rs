//! Apart from the loop vectorizer, `vplan cc` runs what clang runs.

use crate::sandbox::*;

/// Code whose object depends on the settings of the pipeline: the limits for inlining and
/// unrolling, the vector library, and the relocation model.
fn sensitive_source() -> String {
    let step = |n| format!("x = x * x + (x >> {}); ", n % 30 + 1);
    let sized =
        |steps| format!("unsigned f{steps}(unsigned x) {{ {} return x; }}\n", (0..steps).map(step).collect::<String>());
    let caller = |steps| format!("unsigned g{steps}(unsigned x) {{ return f{steps}(x) + 1; }}\n");
    let functions: String = (14..32).map(|steps| sized(steps) + &caller(steps)).collect();
    let rest = r#"
        float sinf(float);
        void waves(float *restrict a, float *b, int n) { for (int i = 0; i < n; i++) a[i] = sinf(b[i]) * a[i] + 1; }
        void fixed(int *restrict a, int *restrict b) { for (int i = 0; i < 40; i++) a[i] = b[i] * 3 + i; }
        void pairs(double *restrict a, double *b) { a[0] = b[0] + b[2]; a[1] = b[1] + b[3]; }
        const char *name(int i) { switch (i) { case 0: return "a"; case 1: return "b"; case 2: return "c"; case 3: return "d"; } return ""; }
    "#;
    functions + ADD + rest
}

fn assert_same_objects_when_vplan_does_nothing(version: u32) {
    let sandbox = Sandbox::new(&[("k.c", &sensitive_source())]);
    let assert_same = |own_flags: &str, flags: &str| {
        sandbox.run(&format!("clang-{version} {flags} -c k.c -o clang.o")).quietly();
        let variables = format!("LLVM_BIN={} VPLAN_FLAGS='{own_flags}'", llvm_bin(version).display());
        sandbox.run(&format!("{variables} vplan cc {flags} -c k.c -o vplan.o")).quietly();
        assert!(sandbox.bytes("clang.o") == sandbox.bytes("vplan.o"), "the objects differ with {flags}");
    };
    for flags in
        ["-O1", "-O2 -g -fno-vectorize -fno-slp-vectorize", "-O3 -fno-vectorize -fno-slp-vectorize -fno-unroll-loops"]
    {
        assert_same("", flags);
    }
    for flags in [
        "-O1",
        "-O2 -g",
        "-O2 -fno-pic -fno-unroll-loops -fno-slp-vectorize",
        "-O2 -fno-vectorize -mllvm -inline-threshold=10",
        "-O3",
        "-O3 -march=x86-64-v3 -ffast-math -fveclib=libmvec",
        "-O3 --target=aarch64-linux-gnu",
        "-Os -pg",
        "-Oz",
    ] {
        assert_same("--passes= --then-llvm", flags);
    }
}

#[test]
fn the_plugin_changes_no_byte_with_clang_22() {
    assert_same_objects_when_vplan_does_nothing(22);
}

#[test]
fn the_plugin_changes_no_byte_with_clang_19() {
    assert_same_objects_when_vplan_does_nothing(19);
}

#[test]
fn clang_19_takes_what_vplan_writes() {
    let sandbox = Sandbox::new(&[("add.c", ADD), ("main.c", MAIN)]);
    let mut command = sandbox.command("VPLAN_FLAGS='--remarks json' vplan cc -O2 -g add.c main.c");
    assert_eq!(vectorized_functions(&Ran::new(command.env("LLVM_BIN", llvm_bin(19))).exits(0))[0], "add");
    assert_eq!(sandbox.run("./a.out").quietly(), "1998\n");
}

#[test]
fn llvm_vectorizes_nothing_and_vplan_takes_its_flag_for_straight_code() {
    let pairs = "void pairs(double *restrict a, double *b) { a[0] = b[0] + b[2]; a[1] = b[1] + b[3]; }";
    let sandbox = Sandbox::new(&[("k.c", &format!("{ADD}{pairs}"))]);
    let assembly = sandbox.run("VPLAN_FLAGS=--passes= vplan cc -O2 -fno-unroll-loops -S -o - k.c").quietly();
    assert_lacks(&assembly, "addp");
    assert_has(&sandbox.run("vplan cc -O2 -S -o - k.c").quietly(), "addpd");
    assert_lacks(&sandbox.run("vplan cc -O2 -fno-slp-vectorize -S -o - k.c").quietly(), "addpd");
}

#[test]
fn at_o1_and_under_no_vectorize_only_pragmas_count() {
    let asked = ADD.replace("add", "asked").replace("  for", "#pragma clang loop vectorize(enable)\n  for");
    let simd = ADD.replace("add", "simd").replace("  for", "#pragma omp simd\n  for");
    let sandbox = Sandbox::new(&[("k.c", &format!("{ADD}{asked}{simd}"))]);
    let vectorized = |flags| {
        let line = format!("VPLAN_FLAGS='--remarks json' vplan cc -fopenmp-simd -c k.c {flags}");
        vectorized_functions(&sandbox.run(&line).exits(0))
    };
    assert_eq!(vectorized("-O0"), [""; 0]);
    assert_eq!(vectorized("-O1"), ["asked", "simd"]);
    assert_eq!(vectorized("-O3 -fno-vectorize"), ["asked", "simd"]);
    assert_eq!(vectorized("-O1 -fvectorize"), ["add", "asked", "simd"]);
    assert_eq!(vectorized("-O2"), ["add", "asked", "simd"]);
}

#[test]
fn a_vector_library_is_called_only_on_request() {
    let source = "float sinf(float);\nvoid f(float *a, int n) { for (int i = 0; i < n; i++) a[i] = sinf(a[i]); }";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    let assembly = |flags| sandbox.run(&format!("vplan cc -O2 -mavx2 -fno-math-errno -S -o - k.c {flags}")).quietly();
    assert_has(&assembly("-fveclib=libmvec"), "_ZGVdN8v_sinf");
    assert_lacks(&assembly(""), "_ZGV");
}

#[test]
fn debug_information_changes_no_instruction() {
    let sandbox = Sandbox::new(&[("k.c", &sensitive_source())]);
    let code = |flags| {
        sandbox.run(&format!("vplan cc -O3 -march=x86-64-v3 -c k.c {flags}")).quietly();
        sandbox.run("llvm-objdump-22 -d k.o").quietly()
    };
    assert_has(&code("-g"), "vaddps");
    assert_eq!(code("-g"), code(""));
}

#[test]
fn a_mask_that_is_cut_in_two_survives_the_back_end() {
    let source = "long f(long *restrict out, long *flags, long *in, long n, long held) {
        for (long i = n - 1; i >= 0; i--) { out[i] = held; if (flags[i] > 0) held = in[i]; }
        return held;
    }";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    for uf in 1..=4 {
        // LLVM's verifier sees a read of a mask register that nothing has set, on any processor.
        let flags = format!("VPLAN_FLAGS='--force-vf 8 --force-uf {uf} --tail scalar'");
        let command = format!("{flags} vplan cc -O2 -march=x86-64-v4 -mllvm -verify-machineinstrs -S k.c -o -");
        assert_has(&sandbox.run(&command).quietly(), "vplan.fill.4");
    }
}

#[test]
fn nothing_is_unrolled_where_clang_would_not() {
    let asked = ADD.replace("  for", "#pragma clang loop vectorize(enable)\n  for");
    let channels = "void channels(float *restrict out, const float *in, int count, int n) {
        for (int x = 0; x < n; x++) for (int k = 0; k < count; k++) out[x * count + k] = in[x * count + k] * in[k]; }";
    let sandbox = Sandbox::new(&[("k.c", &format!("{asked}{channels}"))]);
    for flags in ["-O1", "-O3 -fno-unroll-loops"] {
        let said = sandbox.run(&format!("VPLAN_FLAGS='--remarks json' vplan cc {flags} -c k.c")).exits(0);
        let loops =
            json_lines(&said).into_iter().filter(|it| it["pass"] == "loop-vectorize" && it["vectorized"] == true);
        let forms: Vec<_> = loops.map(|remark| (remark["uf"].clone(), remark["reshaping"].clone())).collect();
        assert!(!forms.is_empty() && forms.iter().all(|(uf, reshaping)| *uf == 1 && reshaping.is_null()), "{said}");
    }
}

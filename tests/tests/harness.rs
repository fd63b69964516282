//! The kernel check itself: it must find each kind of fault, and accept no more than fusing allows.

use std::fs;

use itertools::Itertools;
use vplan_tests::{Fault, Floats, KernelFile, Runner};

const SCALE: &str = "for (long i = 0; i < n; i++) a[i] = b[i] * 0.3f;";
const DOT: &str = "for (long i = 0; i < n; i++) sum = b[i] * c[i] + sum; *a = sum;";

/// Checks each of `bodies` as if it were a build of `reference`.
fn faults(march: &str, floats: Floats, buffers: &str, reference: &str, bodies: &[&str]) -> Vec<Option<Fault>> {
    let folder = tempfile::tempdir().unwrap();
    let compile = |body: &str| {
        let source = folder.path().join("ké rnel.c");
        let function = format!("long k(float *a, float *b, float *c, long n) {{ float sum = 0; {body} return 0; }}");
        fs::write(&source, format!("// kernel k: {buffers} n=0\n{function}")).unwrap();
        KernelFile::new(&source, march, floats).unwrap()
    };
    let modules = bodies.iter().map(|body| compile(body).scalar_ir().unwrap()).collect_vec();
    let file = compile(reference);
    let builds = modules.iter().map(|ir| file.build(ir).unwrap()).collect_vec();
    Runner { worker: env!("CARGO_BIN_EXE_bench").into() }.check(&file, &builds).unwrap().remove(0)
}

#[test]
fn finds_each_kind_of_fault() {
    let planted = [
        ("if (n == 37) return 1;", "returns 1, not 0, at n=37"),
        ("if (n > 4000) n--;", "differs at n="),
        ("if (n && b[0] != b[0]) a++[0] = 0, b++, n--;", "a[0] differs"),
        ("if (n && b == a + 1) a[0] = 0, a++, b++, n--;", "b=a+1"),
        ("(void)((volatile float *)b)[n];", "SIGSEGV"),
        ("(void)((volatile float *)b)[-1];", "SIGSEGV"),
        // A store that changes nothing is still a race.
        ("if (n) *(volatile float *)b = *b;", "SIGSEGV"),
    ];
    let bodies = planted.map(|(fault, _)| format!("{fault} {SCALE}"));
    let bodies = bodies.iter().map(String::as_str).chain([SCALE]).collect_vec();
    for march in ["x86-64", "aarch64"] {
        let mut found = faults(march, Floats::Strict, "a=f32[n] b=f32[n] overlap", SCALE, &bodies);
        assert_eq!(found.pop(), Some(None), "{march}");
        for ((code, expected), fault) in planted.iter().zip(found) {
            assert!(
                fault.as_ref().is_some_and(|fault| fault.to_string().contains(expected)),
                "{march}: {code} {fault:?}"
            );
        }
    }
}

#[test]
fn default_floats_allow_fusing_and_nothing_else() {
    let partly_fused = "long i = 0; for (; i < n / 8 * 8; i++) { float product = b[i] * c[i]; sum += product; }
        for (; i < n; i++) sum = b[i] * c[i] + sum; *a = sum;";
    let reordered = "for (long i = n; i--;) sum = b[i] * c[i] + sum; *a = sum;";
    let found =
        faults("x86-64-v3", Floats::Default, "a=f32[1] b=f32[n] c=f32[n]", DOT, &[DOT, partly_fused, reordered]);
    assert!(matches!(found[..], [None, None, Some(Fault::Differs(_))]), "{found:?}");

    let apart = "for (long i = 0; i < n; i++) { float product = b[i] * c[i]; sum += product; } *a = sum;";
    let found = faults("x86-64-v3", Floats::Default, "a=f32[1] b=f32[n] c=f32[n]", apart, &[apart, DOT]);
    assert!(matches!(found[..], [None, Some(Fault::Differs(_))]), "{found:?}");
}

//! The kernel check itself: it must find each kind of fault, and accept no more than fusing allows. And estimates must
//! count right.

use std::fs;

use itertools::Itertools;
use tempfile::TempDir;
use vplan_tests::{Estimate, Fault, Floats, KernelFile, Runner};

const SCALE: &str = "for (long i = 0; i < n; i++) a[i] = b[i] * 0.3f;";
const DOT: &str = "for (long i = 0; i < n; i++) sum = b[i] * c[i] + sum; *a = sum;";

fn runner() -> Runner {
    Runner { worker: env!("CARGO_BIN_EXE_bench").into() }
}

/// A file of one kernel, whose line has these `words`. It lasts as long as `folder`.
fn compile(folder: &TempDir, march: &str, floats: Floats, words: &str, body: &str) -> KernelFile {
    let source = folder.path().join("ké rnel.c");
    let function = format!("long k(float *a, float *b, float *c, long n) {{ float sum = 0; {body} return 0; }}");
    fs::write(&source, format!("// kernel k: {words}\n{function}")).unwrap();
    KernelFile::new(&source, march, floats).unwrap()
}

/// Checks each of `bodies` as if it were a build of `reference`.
fn faults(march: &str, floats: Floats, buffers: &str, reference: &str, bodies: &[&str]) -> Vec<Option<Fault>> {
    let folder = TempDir::new().unwrap();
    let compile = |body: &str| compile(&folder, march, floats, &format!("{buffers} n=0"), body);
    let modules = bodies.iter().map(|body| compile(body).scalar_ir().unwrap()).collect_vec();
    let file = compile(reference);
    let builds = modules.iter().map(|ir| file.build(ir).unwrap()).collect_vec();
    runner().check(&file, &builds).unwrap().remove(0)
}

/// The estimate for the scalar build of `body`, with vectors of 256 bits.
fn estimate(march: &str, cpu: &str, n: usize, body: &str) -> Estimate {
    let folder = TempDir::new().unwrap();
    let mut file = compile(&folder, march, Floats::Strict, &format!("a=f32[n] b=f32[n] n={n}"), body);
    file.vector_bits = vec![256];
    let build = file.build(&file.scalar_ir().unwrap()).unwrap();
    runner().estimate(&file, &file.kernels[0], &build, cpu).unwrap()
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

#[test]
fn one_build_is_checked_at_each_length_of_vectors() {
    for (march, read_bytes, most) in [("armv9-a", "cntb %0", 2048), ("rv64gcv", "csrr %0, vlenb", 1024)] {
        let wrong_at =
            |bits| format!(r#"long bytes; __asm__("{read_bytes}" : "=r"(bytes)); return 8 * bytes == {bits};"#);
        let found = faults(march, Floats::Strict, "", "", &[&wrong_at(128), &wrong_at(most)]);
        for (fault, bits) in found.into_iter().zip([128, most]) {
            assert!(fault.is_some_and(|fault| fault.to_string().ends_with(&format!("bits={bits}"))), "{march}, {bits}");
        }
    }
}

#[test]
fn agnostic_lanes_do_not_keep_their_values_on_riscv() {
    let second_lane_after = |policy: &str, vl: u32, mask: &str| {
        let code = format!(
            "vsetivli zero, 2, e32, m1, ta, ma; vmv.v.i v8, 0; vmv.v.i v0, 1; vsetivli zero, {vl}, e32, m1, {policy}; \
             vadd.vi v8, v8, 0{mask}; vsetivli zero, 2, e32, m1, ta, ma; vslidedown.vi v9, v8, 1; vmv.x.s %0, v9"
        );
        format!(r#"long lane; __asm__("{code}" : "=r"(lane) : : "v0", "v8", "v9"); return lane;"#)
    };
    let bodies = [("tu, mu", 1, ", v0.t"), ("ta, mu", 1, ""), ("tu, ma", 2, ", v0.t")]
        .map(|it| second_lane_after(it.0, it.1, it.2));
    let found = faults("rv64gcv", Floats::Strict, "", "", &bodies.each_ref().map(String::as_str));
    assert!(matches!(found[..], [None, Some(Fault::Differs(_)), Some(Fault::Differs(_))]), "{found:?}");
}

#[test]
fn vector_conversions_to_integers_run_on_riscv() {
    let folder = TempDir::new().unwrap();
    let body = "for (long i = 0; i < n; i++) ((int *)a)[i] = b[i] * 0.75f;";
    let mut file = compile(&folder, "rv64gcv", Floats::Strict, "a=u32[n] b=w32[n]", body);
    file.vector_bits = vec![256];
    let builds = [file.build_with_llvm().unwrap()];
    assert_eq!(runner().check(&file, &builds).unwrap(), [[None]]);

    let profile = runner().estimate(&file, &file.kernels[0], &builds[0], "spacemit-x60").unwrap().profile;
    assert!(profile.iter().any(|line| line.text.starts_with("vfcvt.rtz")), "{profile:?}");
    assert!(!profile.iter().any(|line| line.text.contains(" zero, ft0") || line.text == "nop"), "{profile:?}");
}

#[test]
fn estimates_count_each_instruction_and_its_cycles() {
    let machines = [
        ("neoverse-v1", "neoverse-v1", "1: sub %0, %0, 1; cbnz %0, 1b"),
        ("rv64gcv", "spacemit-x60", "1: addi %0, %0, -1; bnez %0, 1b"),
    ];
    // The longer run is sampled.
    for ((march, cpu, count_down), n) in machines.into_iter().cartesian_product([1000, 60_000]) {
        let found = estimate(march, cpu, n, &format!(r#"__asm__ volatile("{count_down}" : "+r"(n));"#));
        // The other two set the result and return.
        assert_eq!((found.instructions, found.in_library), ((2 * n + 2) as f64, 0.0), "{march}");
        assert_eq!(found.profile.iter().filter(|line| line.count == n as f64).count(), 2, "{march}");
        // Each subtraction waits a cycle for the one before it.
        assert!((0.98..1.05).contains(&(found.cycles / n as f64)), "{march}: {} cycles for {n}", found.cycles);
    }
}

#[test]
fn estimates_count_the_c_library() {
    for (march, cpu) in [("neoverse-v1", "neoverse-v1"), ("rv64gcv", "spacemit-x60")] {
        let found = estimate(march, cpu, 4096, "__builtin_memcpy(a, b, 4 * n);");
        // No instruction moves more than 32 bytes, and each byte is loaded and stored.
        assert!(found.in_library >= 1024.0 && found.instructions - found.in_library < 20.0, "{march}: {found:?}");
    }
}

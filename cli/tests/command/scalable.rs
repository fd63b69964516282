//! SVE and RISC-V's vectors: what is chosen, what remarks say, and programs that run under qemu at several lengths.

use serde_json::Value;

use crate::sandbox::*;

const SVE: &str = "--target=aarch64-linux-gnu -mcpu=neoverse-v1";
const RISCV: &str = "--target=riscv64-linux-gnu -march=rv64gcv";

/// The remark on the first loop, and the assembly.
fn compile(source: &str, machine: &str, flags: &str) -> (Value, String) {
    let sandbox = Sandbox::new(&[("a.c", source)]);
    let command = format!("VPLAN_FLAGS='--remarks json --verify-each {flags}' vplan cc -O3 {machine} -S a.c -o a.s");
    let remark = json_lines(&sandbox.run(&command).exits(0)).remove(0);
    (remark, sandbox.run("cat a.s").quietly())
}

/// Checks that `kernel` gets scalable vectors on both machines, and that `main` prints `expected` at each length.
#[track_caller]
fn assert_prints(kernel: &str, main: &str, flags: &str, expected: &str) {
    let sandbox = Sandbox::new(&[("a.c", kernel), ("main.c", main)]);
    let sve = [16, 32, 256].map(|bytes| format!("qemu-aarch64 -cpu max,sve-default-vector-length={bytes}"));
    let riscv = [128, 256, 1024].map(|bits| format!("qemu-riscv64 -cpu rv64,v=true,vext_spec=v1.0,vlen={bits}"));
    for (machine, emulators) in [(SVE, sve), (RISCV, riscv)] {
        let flags = format!("VPLAN_FLAGS='--remarks json --verify-each --scalable always {flags}'");
        let remarks = sandbox.run(&format!("{flags} vplan cc -O3 {machine} -c a.c")).exits(0);
        assert!(json_lines(&remarks).iter().any(|remark| remark["scalable"] == true), "{remarks}");
        sandbox.run(&format!("clang-22 {machine} -static main.c a.o")).quietly();
        for emulator in emulators {
            assert_eq!(sandbox.run(&format!("{emulator} ./a.out")).quietly().trim_end(), expected, "{emulator}");
        }
    }
}

#[test]
fn riscv_takes_the_length_of_each_round_and_has_no_tail() {
    let (remark, assembly) = compile(ADD, RISCV, "");
    assert_eq!((&remark["scalable"], &remark["tail"]), (&true.into(), &"fold".into()));
    assert_eq!(remark["epilogue_vfs"], serde_json::json!([]));
    assert_has(&assembly, "vsetvli");
}

#[test]
fn sve_folds_a_tail_under_whilelo() {
    let (remark, assembly) = compile(ADD, SVE, "--tail fold");
    assert_eq!(remark["scalable"], true);
    assert_has(&assembly, "whilelo");
}

#[test]
fn an_option_or_a_pragma_says_which_vectors_to_take() {
    let with_pragma = |kind| ADD.replace("  for", &format!("#pragma clang loop vectorize_width(8, {kind})\n  for"));
    for machine in [SVE, RISCV] {
        assert_eq!(compile(ADD, machine, "--scalable never").0["scalable"], false);
        assert_eq!(compile(&with_pragma("scalable").replace("(8,", "(1,"), machine, "").0["scalable"], true);
        for (kind, is_scalable) in [("scalable", true), ("fixed", false)] {
            let (remark, _) = compile(&with_pragma(kind), machine, "");
            assert_eq!((&remark["vf"], &remark["scalable"]), (&8.into(), &is_scalable.into()), "{machine}");
        }
    }
}

#[test]
fn a_loop_with_no_scalable_form_takes_a_fixed_width_and_says_why() {
    let source = "void lag(int *a, int n) { for (int i = 4; i < n; i++) a[i] = a[i - 4] * 3 + 1; }";
    let (remark, _) = compile(source, SVE, "");
    assert_eq!((&remark["vectorized"], &remark["scalable"]), (&true.into(), &false.into()));
    assert_eq!(remark["fixed_since"], "its dependences allow too few lanes");
}

#[test]
fn a_known_length_leaves_room_for_a_shorter_distance() {
    let source = "void lag(long *a, int n) { for (int i = 4; i < n; i++) a[i] = a[i - 4] * 3 + 1; }";
    let flags = "--scalable always --force-vf 2";
    assert_eq!(compile(source, SVE, flags).0["scalable"], false);
    assert_eq!(compile(source, &format!("{SVE} -msve-vector-bits=256"), flags).0["scalable"], true);
}

#[test]
fn records_filters_and_strides_take_their_own_instructions() {
    let records = "void f(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] = b[3 * i] + b[3 * i + 1] * b[3 * i + 2]; }";
    let filter = "int f(int *restrict a, int *b, int n) { int k = 0; for (int i = 0; i < n; i++) if (b[i] > 0) a[k++] = b[i]; return k; }";
    let stride = "void f(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] = b[21 * i]; }";
    let sum = "float f(float *a, int n) { float s = 0; for (int i = 0; i < n; i++) s += a[i] * 3; return s; }";
    let distances = "int f(unsigned char *a, unsigned char *b, int n) { int s = 0; for (int i = 0; i < n; i++) s += __builtin_abs(a[i] - b[i]); return s; }";
    for (source, machine, instruction) in [
        (records, SVE, "ld3w"),
        (records, RISCV, "vlseg3e32"),
        (filter, SVE, "compact"),
        (filter, RISCV, "vcompress"),
        (stride, RISCV, "vlse32"),
        (sum, SVE, "fadda"),
        (sum, RISCV, "vfredosum"),
        (distances, SVE, "udot"),
    ] {
        let vf = if source == distances { 16 } else { 4 };
        assert_has(&compile(source, machine, &format!("--scalable always --force-vf {vf}")).1, instruction);
    }
}

#[test]
fn a_distance_holds_on_a_machine_whose_vectors_are_longer() {
    let kernel = "void lag(int *a, int n) { for (int i = 16; i < n; i++) a[i] = a[i - 16] + 1; }";
    let main = r#"int printf(const char *, ...), a[1000]; void lag(int *, int);
        int main() { lag(a, 1000); printf("%d", a[999]); }"#;
    assert_prints(kernel, main, "", "62");
}

#[test]
fn a_comparison_of_strings_stops_short_of_a_page_that_only_one_of_them_reaches() {
    let kernel = "long differ(const char *x, const char *y) { const char *first = x; while (*x && *x == *y) x++, y++; return x - first; }";
    let main = r#"#include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        long differ(const char *, const char *);
        char text[400];
        int main() {
            char *end = (char *)mmap(0, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + (1 << 16);
            mprotect(end, 1 << 16, PROT_NONE);
            memset(text, 'a', 399), memset(end - 300, 'a', 299);
            long total = 0;
            // The last byte before the guard differs, and so ends the comparison without being a zero.
            end[-1] = 'b';
            for (int n = 1; n <= 300; n++) total += differ(end - n, text) + differ(text, end - n);
            printf("%ld", total);
        }"#;
    assert_prints(kernel, main, "--force-vf 16", "89700");
}

/// LLVM 22 crashes on the general form of such an access.
#[test]
fn records_of_three_are_read_and_written_under_a_mask() {
    let kernel = "void turn(unsigned char *restrict to, unsigned char *from, long n) {
        for (long i = 0; i < 3 * n; i += 3) to[i] = from[i + 1], to[i + 1] = from[i + 2], to[i + 2] = from[i] + 1; }";
    let main = r#"int printf(const char *, ...); unsigned char to[120], from[120]; void turn(unsigned char *, unsigned char *, long);
        int main() { for (int i = 0; i < 120; i++) from[i] = i; turn(to, from, 37); printf("%d %d %d %d", to[108], to[109], to[110], to[111]); }"#;
    assert_prints(kernel, main, "--tail fold --force-vf 16", "109 110 109 0");
}

/// LLVM 22 would give the lanes that are off 2³¹.
#[test]
fn lanes_that_a_narrow_masked_load_leaves_out_keep_their_sign() {
    let kernel = "int greatest(int *a, int *valid, long n) {
        int most = -2147483647 - 1; for (long i = 0; i < n; i++) if (valid[i] && a[i] > most) most = a[i]; return most; }";
    let main = r#"int printf(const char *, ...), a[200], valid[200], greatest(int *, int *, long);
        int main() { for (int i = 0; i < 200; i++) a[i] = -i - 1, valid[i] = i % 7 == 3; printf("%d", greatest(a, valid, 200)); }"#;
    assert_prints(kernel, main, "--force-vf 2 --force-uf 1 --tail scalar", "-4");
}

/// LLVM 22 crashes on a mask that is made of two constant ones.
#[test]
fn a_load_of_every_other_element_ends_at_the_last_of_them() {
    let kernel = "void even(int *restrict a, int *b, long n) { for (long i = 0; i < n; i++) a[i] = b[2 * i] + 1; }";
    let main = r#"#include <stdio.h>
        #include <sys/mman.h>
        int a[256]; void even(int *, int *, long);
        int main() {
            int *end = (int *)mmap(0, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + (1 << 14);
            mprotect(end, 1 << 16, PROT_NONE);
            for (int i = 0; i < 511; i++) end[i - 511] = i;
            even(a, end - 511, 256);
            printf("%d %d", a[100], a[255]);
        }"#;
    for tail in ["scalar", "fold"] {
        assert_prints(kernel, main, &format!("--tail {tail}"), "201 511");
    }
}

#[test]
fn several_vectors_of_records_stay_between_the_first_field_and_the_last() {
    let forward = "void middle(int *restrict a, int *b, long n) {
        for (long i = 0; i < n; i++) a[i] = b[4 * i + 1] - 2 * b[4 * i + 2];
    }";
    let backward = forward.replace("long i = 0; i < n; i++", "long i = n - 1; i >= 0; i--");
    // The first call has its first field at the start of the memory, and the second its last at the end.
    let main = r#"#include <stdio.h>
        #include <sys/mman.h>
        int a[256]; void middle(int *, int *, long);
        int main() {
            int *start = (int *)mmap(0, 3 << 16, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + (1 << 14);
            mprotect(start, 1 << 16, PROT_READ | PROT_WRITE);
            for (int i = 0; i < 1 << 14; i++) start[i] = i;
            middle(a, start - 1, 256);
            printf("%d %d ", a[0], a[255]);
            middle(a, start + (1 << 14) - 1023, 256);
            printf("%d %d", a[0], a[255]);
        }"#;
    for kernel in [forward, &backward] {
        assert_prints(kernel, main, "--force-vf 4 --force-uf 2 --tail scalar", "-2 -1022 -15364 -16384");
    }
    assert_has(&compile(forward, SVE, "").1, "ld4w");
}

#[test]
fn sve_compares_the_least_of_several_vectors_once() {
    let kernel = "long least(int *a, long n) {
        long at = 0;
        int best = a[0];
        for (long i = 0; i < n; i++) if (a[i] < best) best = a[i], at = i;
        return at;
    }";
    let main = r#"#include <stdio.h>
        int a[512]; long least(int *, long);
        int main() {
            long found = 0;
            for (int i = 0; i < 512; i++) a[i] = -1, found += least(a, 512) == i, a[i] = 1;
            printf("%ld", found);
        }"#;
    let flags = "--force-vf 4 --force-uf 4";
    assert_prints(kernel, main, flags, "512");
    let (_, assembly) = compile(kernel, SVE, &format!("{flags} --scalable always"));
    // From the first minimum of vectors up to the branch that it decides.
    let round = assembly[assembly.find("smin\t").unwrap()..].split("\tb.").next().unwrap();
    assert_eq!(round.matches("smin\t").count(), 3, "{round}");
    assert_eq!(round.matches("cmpgt").count(), 1, "{round}");
}

#[test]
fn riscv_adds_a_narrow_term_under_the_length_of_its_round() {
    let kernel = "long sum(signed char *a, long n) { long s = 0; for (long i = 0; i < n; i++) s += a[i]; return s; }";
    let main = r#"#include <stdio.h>
        signed char a[300]; long sum(signed char *, long);
        int main() {
            for (int i = 0; i < 300; i++) a[i] = -3;
            printf("%ld %ld", sum(a, 1), sum(a, 211));
        }"#;
    assert_prints(kernel, main, "--tail fold", "-3 -633");
    let (_, assembly) = compile(kernel, RISCV, "--tail fold");
    assert!(!assembly.contains("vmv1r"), "{assembly}");
}

#[test]
fn neon_keeps_a_loop_in_which_it_multiplies_into_wider_lanes() {
    let kernel = "void gray(unsigned char *a, unsigned char *b, long n) {
        for (long i = 0; i < n; i++) a[i] = (77 * b[3 * i] + 150 * b[3 * i + 1] + 29 * b[3 * i + 2]) >> 8;
    }";
    let (remark, assembly) = compile(kernel, SVE, "");
    assert_eq!(remark["scalable"], false);
    assert_has(&assembly, "umull");
}

/// LLVM 22 crashes on RISC-V's expanding load of bytes.
#[test]
fn bytes_are_taken_one_after_the_other_where_a_condition_holds() {
    let kernel = "void spread(char *restrict to, char *on, char *from, long n) { for (long i = 0; i < n; i++) if (on[i]) to[i] = *from++; }";
    let main = r#"int printf(const char *, ...); char to[300], on[300], from[100]; void spread(char *, char *, char *, long);
        int main() { for (int i = 0; i < 300; i++) on[i] = i % 3 == 2, from[i / 3] = i / 3; spread(to, on, from, 300); printf("%d %d", to[298], to[299]); }"#;
    assert_prints(kernel, main, "--force-vf 4", "0 99");
}

#[test]
fn sanitized_code_and_code_that_reads_the_first_faults_get_fixed_vectors() {
    let reader = "#include <arm_sve.h>
        svbool_t add(float *restrict a, float *b, int n) { for (int i = 0; i < n; i++) a[i] += b[i]; return svrdffr(); }";
    for (source, flags) in [(ADD, "-fsanitize=address"), (ADD, "-fsanitize=memory"), (reader, "")] {
        let (remark, _) = compile(source, &format!("{SVE} {flags}"), "--scalable always");
        assert_ne!(remark["scalable"], true, "{flags}");
    }
}

#[test]
fn floats_of_16_bits_are_scalable_where_vectors_compute_with_them() {
    let source = ADD.replace("float", "_Float16");
    for (machine, is_scalable) in [(SVE, true), (&format!("{RISCV}_zvfh"), true), (RISCV, false)] {
        assert_eq!(compile(&source, machine, "--scalable always").0["scalable"] == true, is_scalable, "{machine}");
    }
}

#[test]
fn riscv_does_not_take_two_fields_for_one_element_that_is_not_aligned() {
    let source =
        "void f(int *restrict a, int *b, long n) { for (long i = 0; i < n; i++) a[i] = b[4 * i] + b[4 * i + 1]; }";
    assert_lacks(&compile(source, RISCV, "--force-vf 8 --force-uf 1").1, "lwu");
}

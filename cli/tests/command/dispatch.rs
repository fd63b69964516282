//! `--dispatch`: one program for every x86-64, with the same results on each.

use crate::sandbox::*;

const DISPATCH: &str = "VPLAN_FLAGS='--dispatch x86-64-v3,x86-64-v4 --verify-each'";

/// Its products are inexact, so a fused sum would show.
const HEADER: &str = "[[gnu::noinline]] inline void blend(float *a, const float *b, int n) {
  for (int i = 0; i < n; i++) a[i] = a[i] * b[i] + b[i] * 0.3f;
}
struct Big { int factor[8]; };
int scale(int *a, int n, Big big);
void weak_scale(int *a, int n);
void (*library_blend())(float *, const float *, int);
";

const LIBRARY: &str = r#"#include "k.h"
int scale(int *a, int n, Big big) { for (int i = 0; i < n; i++) a[i] *= big.factor[7]; return a[n - 1]; }
[[gnu::weak, gnu::noinline]] void weak_scale(int *a, int n) { for (int i = 0; i < n; i++) a[i] *= 5; }
void rows(int *a, int n) { for (int row = 0; row < n; row++) weak_scale(a + 100 * row, n); }
void (*library_blend())(float *, const float *, int) { return blend; }"#;

const PROGRAM: &str = r#"#include <cstdio>
#include "k.h"
float a[1001], b[1001];
int numbers[1001];
void rows(int *a, int n);
void weak_scale(int *a, int n) { a[0] = 7; }
int early = (numbers[1000] = 2, scale(numbers, 1001, {{0, 0, 0, 0, 0, 0, 0, 3}}));
int main(int count, char **) {
  for (int i = 0; i < 1001; i++) a[i] = 1.f / (i + 3), b[i] = 1.f / (i + 7);
  blend(a, b, 1000 + count);
  unsigned hash = 0;
  for (float x : a) hash = hash * 31 + __builtin_bit_cast(unsigned, x);
  rows(numbers, count);
  std::printf("%d %d %d %x", early, numbers[0], library_blend() == blend, hash);
}"#;

/// The blocks of code that qemu runs on this CPU, with their symbols, and what the program prints.
fn run_on(sandbox: &Sandbox, cpu: &str, program: &str) -> (String, String) {
    let ran = sandbox.run(&format!("LD_LIBRARY_PATH=. qemu-x86_64 -cpu {cpu} -d in_asm -D trace {program}"));
    assert_eq!(ran.status, Some(0), "{cpu}: {}", ran.stderr);
    (sandbox.read("trace"), ran.stdout)
}

#[test]
fn each_cpu_runs_its_own_code_and_gets_the_same_bits() {
    let sandbox = Sandbox::new(&[("k.h", HEADER), ("library.cpp", LIBRARY), ("main.cpp", PROGRAM)]);
    sandbox.run("clang++-22 -O0 main.cpp library.cpp").quietly();
    let expected = sandbox.run("./a.out").quietly();
    assert!(expected.starts_with("6 7 1 "), "{expected}");
    for (version, flags) in [
        (22, "-g"),
        (19, "-g -ffp-contract=fast"),
        (22, "-ffp-contract=fast -static"),
        (22, "-flto=thin"),
        (19, "-flto"),
        (22, "-fPIC"),
    ] {
        let cxx = format!("LLVM_BIN={} {DISPATCH} vplan c++ -O2 {flags}", llvm_bin(version).display());
        let library = if flags == "-fPIC" { "libk.so" } else { "library.o" };
        sandbox
            .run(&format!("{cxx} library.cpp {} -o {library}", if flags == "-fPIC" { "-shared" } else { "-c" }))
            .quietly();
        sandbox.run(&format!("{cxx} main.cpp {library}")).quietly();
        assert_eq!(sandbox.run("LD_LIBRARY_PATH=. ./a.out").quietly(), expected, "{flags}");
        for (cpu, has_avx2) in [("Nehalem", false), ("SandyBridge", false), ("max", true)] {
            let (trace, printed) = run_on(&sandbox, cpu, "a.out");
            assert_eq!(printed, expected, "{flags} on {cpu}");
            assert_eq!(trace.contains(".x86_64_v3"), has_avx2, "{flags} on {cpu}");
        }
    }
}

#[test]
fn only_what_gains_and_keeps_its_bits_is_cloned_and_loops_do_not_choose() {
    let source = "#define APART __attribute__((noinline))
        APART void gains(int *a, int n) { for (int i = 0; i < n; i++) a[i] *= 77; }
        void caller(int **rows, int n) { for (int row = 0; row < n; row++) gains(rows[row], n); }
        int serial(int *a, int n) { int x = 1; for (int i = 0; i < n; i++) x = a[x]; return x; }
        float loose(float *a, int n) {\n#pragma clang fp reassociate(on)\n float s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    let ir = |flags: &str| {
        sandbox.run(&format!("VPLAN_FLAGS=--dispatch=x86-64-v3 vplan cc -O2 -S -emit-llvm k.c -o - {flags}")).quietly()
    };
    let text = ir("");
    let cloned = ["gains", "caller", "serial", "loose"].map(|name| text.contains(&format!("@{name}.x86_64_v3(")));
    assert_eq!(cloned, [true, true, false, false]);
    let (_, clone) = text.split_once("internal void @caller.x86_64_v3(").unwrap();
    assert_has(clone.split("\n}").next().unwrap(), "call void @gains.x86_64_v3(");
    for flags in ["-march=x86-64-v3", "-mno-avx", "-mno-avx2", "--target=aarch64-linux-gnu"] {
        assert_lacks(&ir(flags), "x86_64_v3");
    }
}

#[test]
fn a_function_keeps_less_code_only_if_its_clone_takes_most_machines() {
    let sandbox = Sandbox::new(&[("k.c", "void gains(int *a, int n) { for (int i = 0; i < n; i++) a[i] *= 77; }")]);
    let [alone, common, rare] = ["", "--dispatch=x86-64-v3", "--dispatch=x86-64-v4"].map(|flags| {
        let text = sandbox.run(&format!("VPLAN_FLAGS='{flags}' vplan cc -O2 -S -emit-llvm k.c -o -")).quietly();
        assert_eq!(text.contains(".x86_64_v"), !flags.is_empty());
        text.split_once("@gains(").unwrap().1.split("\n}").next().unwrap().matches("store <").count()
    });
    assert!(0 < common && common < alone && rare == alone, "{alone} {common} {rare}");
}

#[test]
fn a_pragma_is_obeyed_in_a_function_that_has_a_clone() {
    let source = "void warn(long);
        void f(float *a, float *b, long n, float *c, float *d) {
          for (long i = 0; i < n; i++) c[i] = c[i] * d[i] + d[i] / c[i];
          #pragma clang loop vectorize(enable)
          for (long i = 0; i < n; i++) { if (__builtin_expect(b[i] < 0, 0)) warn(i); a[i] = b[i] * b[i] + 1; } }";
    let cc = "VPLAN_FLAGS=--dispatch=x86-64-v3 vplan cc -O2 -Werror -S -emit-llvm k.c -o -";
    assert_has(&Sandbox::new(&[("k.c", source)]).run(cc).quietly(), "@f.x86_64_v3");
}

#[test]
fn a_large_function_gets_no_clone_for_a_small_part_of_its_time() {
    let source = "void note(int *);
        #define TEN(x) x x x x x x x x x x
        void large(int *a, int n) { TEN(TEN(note(a);)) for (int i = 0; i < n; i++) a[i] *= 77; }";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    let text = sandbox.run("VPLAN_FLAGS=--dispatch=x86-64-v3 vplan cc -O2 -S -emit-llvm k.c -o -").quietly();
    assert_has(&text, "store <");
    assert_lacks(&text, "x86_64_v3");
}

/// A loop that gains from AVX2, over `q` and `n`.
const GAIN: &str = "-D'GAIN=for (int i = 0; i < n; i++) q[i] = q[i] * q[i] >> (q[i] & 3);'";

#[test]
fn folded_sums_powers_and_library_functions_keep_their_bits() {
    let source = r#"#include <math.h>
        #include <stdio.h>
        #include <string.h>
        int q[999];
        float in[999], out[999];
        __attribute__((noinline)) void folded(int n) { GAIN for (int i = 0; i < 64; i++) out[i] = (i + 3) * 0.1f - 0.7f; }
        __attribute__((noinline)) void power(int n) { GAIN for (int i = 0; i < n; i++) out[i] = __builtin_powif(in[i], 3) + in[i]; }
        __attribute__((noinline)) void library(int n) { GAIN for (int i = 0; i < n; i++) out[i] = sinf(in[i]); }
        __attribute__((optnone, noinline)) int main(void) {
          for (int i = 0; i < 999; i++) in[i] = 1 + i * .37f;
          void (*all[])(int) = {folded, power, library};
          for (int k = 0; k < 3; k++) {
            unsigned hash = 0, bits;
            for (int n = 1; n < 99; n++) { all[k](n); for (int i = 0; i < n; i++) memcpy(&bits, out + i, 4), hash = hash * 31 + bits; }
            printf("%x ", hash);
          }
        }"#;
    let sandbox = Sandbox::new(&[("k.c", source)]);
    // glibc picks its own functions by the processor, and these switches keep that choice the same.
    let run = |cpu: &str| {
        let same_library = "GLIBC_TUNABLES=glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2,-AVX";
        let ran = sandbox.run(&format!("{same_library} qemu-x86_64 -cpu {cpu} a.out"));
        assert_eq!(ran.status, Some(0), "{cpu}: {}", ran.stderr);
        ran.stdout
    };
    for flags in ["", "-ffp-contract=fast"] {
        sandbox
            .run(&format!("{DISPATCH} vplan cc -O2 {GAIN} -fno-math-errno -fveclib=libmvec {flags} k.c -lm"))
            .quietly();
        let symbols = sandbox.run("nm a.out").quietly();
        assert_eq!(
            ["folded", "power", "library"].map(|it| symbols.contains(&format!("{it}.x86_64_v3"))),
            [true, true, false]
        );
        assert_eq!(run("Nehalem"), run("max"), "{flags}");
    }
}

#[test]
fn a_clone_needs_no_more_stack_and_calls_no_more_hooks() {
    let source = r#"#include <stdio.h>
        int hooks;
        __attribute__((no_instrument_function)) void __cyg_profile_func_enter(void *f, void *c) { hooks++; }
        __attribute__((no_instrument_function)) void __cyg_profile_func_exit(void *f, void *c) {}
        __attribute__((noinline)) int deep(int n) {
          _Alignas(64) int q[1200000];
          q[0] = 6;
          __asm__ volatile("" :: "r"(q) : "memory");
          GAIN
          __asm__ volatile("" :: "r"(q) : "memory");
          return q[0];
        }
        __attribute__((no_instrument_function)) int main(int count, char **all) { int q = deep(count); printf("%d %d", q, hooks); }"#;
    let sandbox = Sandbox::new(&[("k.c", source)]);
    for (version, flags, expected) in
        [(19, "", "9 0"), (22, "", "9 0"), (22, "-finstrument-functions-after-inlining", "9 1")]
    {
        sandbox
            .run(&format!("LLVM_BIN={} {DISPATCH} vplan cc -O2 {GAIN} {flags} k.c", llvm_bin(version).display()))
            .quietly();
        assert_eq!(sandbox.run("nm a.out").quietly().contains("deep.x86_64_v3"), flags.is_empty());
        assert_eq!(sandbox.run("qemu-x86_64 -s 8M -cpu max a.out").stdout, expected);
    }
}

#[test]
fn a_function_that_takes_a_vector_of_pointers_gets_no_clone() {
    let function = |name: &str, lanes: u32| {
        format!(
            "define ptr @{name}(<{lanes} x ptr> %all, ptr %a, i64 %n) {{
            entry: br label %loop
            loop: %i = phi i64 [0, %entry], [%next, %loop]
              %at = getelementptr inbounds i32, ptr %a, i64 %i
              %x = load i32, ptr %at
              %square = mul i32 %x, %x
              store i32 %square, ptr %at
              %next = add nuw nsw i64 %i, 1
              %end = icmp eq i64 %next, %n
              br i1 %end, label %done, label %loop
            done: %second = extractelement <{lanes} x ptr> %all, i32 1
              ret ptr %second
            }}\n"
        )
    };
    let module = format!("target triple = \"x86_64-pc-linux-gnu\"\n{}{}", function("two", 2), function("four", 4));
    let sandbox = Sandbox::new(&[("k.ll", &module)]);
    let text = sandbox.run(&format!("{DISPATCH} vplan cc -O2 -w -S -emit-llvm k.ll -o -")).quietly();
    assert_has(&text, "@two.x86_64_v3");
    assert_lacks(&text, "@four.x86_64_v3");
}

#[test]
fn the_link_may_take_an_inline_function_from_a_native_object() {
    let sandbox = Sandbox::new(&[
        ("k.h", "[[gnu::noinline]] inline void square(int *q, int n) { GAIN }"),
        ("native.cpp", "#include \"k.h\"\nvoid other(int *q, int n) { square(q, n); }"),
        (
            "main.cpp",
            "#include \"k.h\"\nint q[999] = {6};
            int main(int count, char **) { for (int j = 0; j < count; j++) square(q, count * 99 + j); return q[0]; }",
        ),
    ]);
    sandbox.run(&format!("clang++-22 -O2 {GAIN} -c native.cpp")).quietly();
    sandbox.run(&format!("{DISPATCH} vplan c++ -O2 -flto {GAIN} native.o main.cpp")).quietly();
    sandbox.run("./a.out").exits(9);
}

#[test]
fn a_rust_program_dispatches() {
    let main = "#[inline(never)] fn scale(all: &mut [u32]) { all.iter_mut().for_each(|it| *it = it.wrapping_mul(77)) }
        fn main() { let mut all = vec![1; 999]; scale(std::hint::black_box(&mut all)); print!(\"{}\", all[998]) }";
    let sandbox = Sandbox::new(&[
        ("Cargo.toml", "[package]\nname = 'k'\nedition = '2024'\n[workspace]\n"),
        ("src/main.rs", main),
    ]);
    sandbox.run(&format!("CARGO_TARGET_DIR=target {DISPATCH} vplan cargo build --release --quiet")).quietly();
    for (cpu, has_avx2) in [("Nehalem", false), ("max", true)] {
        let (trace, printed) = run_on(&sandbox, cpu, "target/release/k");
        assert_eq!((printed.as_str(), trace.contains(".x86_64_v3")), ("77", has_avx2), "{cpu}");
    }
}

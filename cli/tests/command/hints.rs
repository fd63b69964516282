//! What a source can ask of the vectorizer, by pragmas and attributes, and what the result keeps of the source.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::sandbox::*;

const PLAIN: &str = "a[i] += b[i];";
/// The stores may hit anything that is read.
const UNSAFE: &str = "a[i] = b[a[i]];";
/// Slower as vectors, since nothing divides them.
const SLOW: &str = "a[i] = ((long long)a[i] << 20) / b[i * 7];";
const NON_TEMPORAL: &str = ", !nontemporal !0";

fn kernel(pragma: &str, body: &str) -> String {
    format!("void f(int *a, int *b, int n) {{\n{pragma}\n  for (int i = 0; i < n; i++) {{ {body} }}\n}}\n")
}

/// The one remark on a source, and what else the compiler said.
fn compile(source: &str, flags: &str) -> (Value, String) {
    let sandbox = Sandbox::new(&[("k.c", source)]);
    let remarks = "VPLAN_FLAGS='--verify-each --remarks json --remarks-output r.json'";
    let said = sandbox.run(&format!("{remarks} vplan cc -O2 -fopenmp-simd -c k.c {flags}")).exits(0);
    (json_lines(&sandbox.read("r.json")).into_iter().exactly_one().unwrap(), said)
}

#[track_caller]
fn assert_remark(source: &str, flags: &str, expected: Value) {
    let (remark, said) = compile(source, flags);
    let is_met = expected.as_object().unwrap().iter().all(|(field, value)| remark[field] == *value);
    assert!(is_met && said.is_empty(), "expected {expected} with {flags:?} of\n{source}{remark}\n{said}");
}

#[test]
fn pragmas_choose_the_shape() {
    for (pragma, expected) in [
        ("clang loop vectorize_width(16)", json!({ "vf": 16 })),
        ("clang loop vectorize_width(2) interleave_count(8)", json!({ "vf": 2, "uf": 8 })),
        ("clang loop interleave_count(2)", json!({ "uf": 2 })),
        ("clang loop interleave(disable)", json!({ "vectorized": true, "uf": 1 })),
        ("clang loop vectorize_predicate(enable)", json!({ "tail": "fold" })),
        ("omp simd simdlen(8)", json!({ "vf": 8, "checks": 0 })),
        ("omp simd safelen(2)", json!({ "vf": 2 })),
    ] {
        assert_remark(&kernel(&format!("#pragma {pragma}"), PLAIN), "", expected);
    }
}

#[test]
fn pragmas_turn_it_off() {
    for pragma in [
        "clang loop vectorize(disable)",
        "clang loop vectorize(disable) interleave(disable)",
        "clang loop vectorize_width(1)",
        "omp simd if(0)",
    ] {
        assert_remark(&kernel(&format!("#pragma {pragma}"), PLAIN), "", json!({ "reason": "disabled" }));
    }
}

#[test]
fn a_pragma_overrules_cost() {
    assert_remark(&kernel("", SLOW), "", json!({ "reason": "not-profitable" }));
    assert_remark(&kernel("#pragma clang loop vectorize(enable)", SLOW), "", json!({ "vectorized": true }));
}

#[test]
fn only_a_promise_of_safety_overrules_aliasing() {
    for pragma in ["clang loop vectorize(assume_safety)", "omp simd"] {
        assert_remark(&kernel(&format!("#pragma {pragma}"), UNSAFE), "", json!({ "vectorized": true, "checks": 0 }));
    }
    for pragma in ["vectorize(enable)", "vectorize_width(4)"] {
        let (remark, said) = compile(&kernel(&format!("#pragma clang loop {pragma}"), UNSAFE), "");
        assert_eq!(remark["reason"], "unknown-alias");
        assert_has(&said, ":3: warning: loop not vectorized: two accesses may touch the same memory");
        assert_eq!(said.matches("warning:").count(), 1, "{said}");
    }
}

#[test]
fn a_width_that_is_not_legal_is_narrowed_and_as_with_clang_only_a_remark_says_so() {
    let source = kernel("#pragma clang loop vectorize_width(8)", "a[i + 4] = a[i] * 3;");
    assert_remark(&source, "-Werror", json!({ "vf": 4, "uf": 1 }));
    let (_, said) = compile(&source, "-Rpass-analysis=loop-vectorize");
    assert_has(&said, "remark: loop not vectorized as requested: an iteration touches memory");
}

#[test]
fn an_openmp_reduction_is_vectorized() {
    let sum = "float f(float *a, int n) {\nfloat s = 0;\n#pragma omp simd reduction(+ : s)
        for (int i = 0; i < n; i++) s += a[i];\nreturn s;\n}";
    assert_remark(sum, "", json!({ "vectorized": true }));
}

#[test]
fn attributes_and_flags_keep_a_function_scalar() {
    let floats = kernel("", PLAIN).replace("int *", "float *");
    for (before, flags, reason) in [
        ("", "-Os", "optimized-for-size"),
        ("__attribute__((minsize))", "", "optimized-for-size"),
        ("__attribute__((cold))", "", "optimized-for-size"),
        ("__attribute__((optnone))", "", "unoptimized"),
        ("", "-mno-implicit-float", "no-vector-registers"),
        ("", "-mgeneral-regs-only", "no-vector-registers"),
        ("", "-frounding-math", "strict-float"),
        ("#pragma STDC FENV_ACCESS ON\n", "", "strict-float"),
    ] {
        assert_remark(&format!("{before} {floats}"), flags, json!({ "reason": reason }));
    }
}

#[test]
fn code_for_size_takes_vectors_that_cost_no_room_or_that_it_asks_for() {
    let whole = "void f(int *restrict a, int *b) { for (int i = 0; i < 1024; i++) a[i] += b[i]; }";
    assert_remark(whole, "-Os", json!({ "epilogue_vfs": [], "checks": 0 }));
    for level in ["-Os", "-Oz"] {
        assert_remark(&kernel("#pragma clang loop vectorize(enable)", PLAIN), level, json!({ "vectorized": true }));
    }
}

#[test]
fn nothing_vectorizes_a_finished_loop_again() {
    let sandbox = Sandbox::new(&[("k.c", &kernel("#pragma clang loop vectorize(enable)", PLAIN))]);
    sandbox.run("clang-22 -O1 -S -emit-llvm -Xclang -disable-llvm-passes k.c -o raw.ll").quietly();
    sandbox.run("opt-22 -S -passes=sroa,simplifycfg,loop-rotate,instcombine raw.ll -o k.ll").exits(0);
    for tail in ["scalar", "epilogue", "masked", "fold"] {
        let once = sandbox.run(&format!("vplan opt k.ll --tail {tail}")).quietly();
        assert_has(&once, " x i32>");
        let again = sandbox.feed("vplan opt --remarks json --force-vf 2", &once);
        assert_eq!(again.stdout, once);
        let reasons = json_lines(&again.exits(0)).into_iter().map(|remark| remark["reason"].clone());
        assert_eq!(reasons.dedup().collect_vec(), ["already-vectorized"]);
        let llvm = "opt-22 -disable-output -passes=loop-vectorize,transform-warning -pass-remarks=loop-vectorize";
        sandbox.feed(llvm, &once).quietly();
    }
}

#[test]
fn vector_instructions_keep_the_lines_of_their_source() {
    let source = "void f(int *restrict a, int *b, int n) {
        for (int i = 0; i < n; i++) {
          int x = b[i];
          x *= n;
          a[i] = x;
        }\n}";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    let text = sandbox.run("VPLAN_FLAGS='--force-vf 4' vplan cc -O2 -g -S -emit-llvm k.c -o -").quietly();
    let line_of = |instruction: &str| {
        let node = instruction.split_once("!dbg ").unwrap_or_else(|| panic!("{instruction}")).1.split(',').next()?;
        text.split_once(&format!("\n{node} = !DILocation(line: "))?.1.split(',').next()?.parse::<u32>().ok()
    };
    for (operation, line) in [("load <4 x i32>", 3), ("mul nsw <4 x i32>", 4), ("store <4 x i32>", 5)] {
        let lines = text.lines().filter(|instruction| instruction.contains(operation)).map(line_of);
        assert_eq!(lines.dedup().collect_vec(), [Some(line)], "{operation} in\n{text}");
    }
}

#[test]
fn debug_information_changes_no_decision() {
    let kernels = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/kernels");
    let sandbox = Sandbox::new(&[]);
    let remarks = |flags| {
        let line =
            format!("VPLAN_FLAGS='--remarks json' vplan cc -O2 -march=x86-64-v3 -S -emit-llvm -o /dev/null {flags}");
        json_lines(&Ran::new(sandbox.command(&line).arg(format!("{kernels}/plain.c"))).exits(0))
    };
    let plain = remarks("");
    assert!(plain.iter().filter(|remark| remark["vectorized"] == true).count() > 10);
    assert_eq!(remarks("-g"), plain);
}

#[test]
fn a_program_that_calls_libmvec_links_and_is_right() {
    let source = "#include <math.h>\n#include <stdio.h>
        __attribute__((noinline)) void waves(float *a, int n) { for (int i = 0; i < n; i++) a[i] = sinf(a[i]); }
        float a[103];
        int main(void) {
          for (int i = 0; i < 103; i++) a[i] = i;
          waves(a, 103);
          for (int i = 0; i < 103; i++) if (fabs(a[i] - sin(i)) > 1e-6) printf(\"%d\\n\", i);
        }";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    sandbox.run("vplan cc -O2 -fno-math-errno -fveclib=libmvec k.c -lm").quietly();
    assert_has(&sandbox.run("nm a.out").quietly(), "_ZGVbN4v_sinf");
    assert_eq!(sandbox.run("./a.out").quietly(), "");
}

/// The instructions that a source compiles to for AVX2, with their operands.
fn assembly(source: &str) -> String {
    let sandbox = Sandbox::new(&[("k.c", source)]);
    sandbox.run("vplan cc -O2 -march=x86-64-v3 -S k.c").quietly();
    sandbox.read("k.s")
}

#[test]
fn a_loop_with_non_temporal_accesses_keeps_them() {
    let stores = kernel("", "__builtin_nontemporal_store(b[i] + 1, a + i);");
    for source in [&stores, &kernel("", "a[i] = __builtin_nontemporal_load(b + i) + 1;")] {
        assert_remark(source, "", json!({ "reason": "non-temporal" }));
    }
    let code = assembly(&stores);
    assert_has(&code, "movnti");
    assert_lacks(&code, "mm0");
}

#[test]
fn non_temporal_stores_become_a_vector_only_if_that_bypasses_the_cache() {
    // Four stores in a row, of which the first has this alignment and the last these attachments.
    let compiled = |align: u32, last: &str| {
        let stores = (0..4).map(|lane| {
            let align = if lane == 0 { align } else { 4 };
            let attachments = if lane == 3 { last } else { NON_TEMPORAL };
            format!(
                "%p{lane} = getelementptr i32, ptr %p, i64 {lane}
                %q{lane} = getelementptr i32, ptr %q, i64 {lane}
                %x{lane} = load i32, ptr %q{lane}
                store i32 %x{lane}, ptr %p{lane}, align {align}{attachments}\n"
            )
        });
        let module = format!(
            "target triple = \"x86_64-linux-gnu\"
            define void @f(ptr noalias %p, ptr %q) {{ {} ret void }}
            !0 = !{{i32 1}}",
            stores.format("")
        );
        let sandbox = Sandbox::new(&[("k.ll", &module)]);
        sandbox.run("vplan opt k.ll -o out.ll").quietly();
        sandbox.run("llc-22 out.ll").quietly();
        sandbox.read("out.s")
    };
    assert_has(&compiled(16, NON_TEMPORAL), "movntps");
    assert_eq!(compiled(4, NON_TEMPORAL).matches("movntil").count(), 4);
    assert_eq!(compiled(16, "").matches("movntil").count(), 3);
}

#[test]
fn a_vector_loop_is_unrolled_as_a_pragma_asks() {
    let stores = |version: u32, unroll: &str| {
        let pragma = format!("#pragma clang loop vectorize_width(4) interleave_count(1) {unroll}");
        let sandbox = Sandbox::new(&[("k.c", &kernel(&pragma, PLAIN))]);
        let tools = llvm_bin(version);
        sandbox.run(&format!("LLVM_BIN={} vplan cc -O2 -g -S -emit-llvm k.c", tools.display())).quietly();
        let code = sandbox.read("k.ll");
        ["store <4 x i32>", "store i32"].map(|store| code.matches(store).count())
    };
    for version in [19, 22] {
        let once = stores(version, "");
        // Each of the two loops gets five more copies of its body, and a loop for what is left of it.
        assert_eq!(stores(version, "unroll_count(6)"), once.map(|count| count + 6), "LLVM {version}");
    }
}

#[test]
fn a_pragma_that_unrolls_gives_no_warning_for_the_loops_that_vplan_makes() {
    for pragma in ["unroll", "unroll 4", "clang loop vectorize(enable) unroll(enable)"] {
        assert_remark(&kernel(&format!("#pragma {pragma}"), PLAIN), "", json!({ "vectorized": true }));
    }
}

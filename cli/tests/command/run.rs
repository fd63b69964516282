//! `vplan run`, and the other commands on Cranelift's IR.

use crate::sandbox::*;

const LL: &str = include_str!("../../../examples/loops.ll");
const CLIF: &str = include_str!("../../../examples/loops.clif");
const WASMTIME: &str = include_str!("wasmtime.clif");

/// How many rows of the table end in a speed-up.
fn timed(table: &str) -> usize {
    let has_figure = |line: &&str| line.rsplit(' ').next().unwrap().parse::<f64>().is_ok_and(|figure| figure > 0.0);
    table.lines().filter(|line| line.contains("vf ")).filter(has_figure).count()
}

#[test]
fn the_examples_run_with_no_llvm() {
    let sandbox = Sandbox::new(&[("loops.ll", LL), ("loops.clif", CLIF)]);
    for file in ["loops.ll", "loops.clif"] {
        let table = sandbox.run(&format!("PATH=/none vplan run {file} --timeout 200")).quietly();
        assert!(timed(&table) >= 2 && !table.contains("not run"), "{table}");
    }
}

#[test]
fn functions_with_a_stack_limit_and_a_heap_are_run() {
    // So wide a loop spills, and only a function with a frame reads its stack limit.
    let table = Sandbox::new(&[("k.clif", WASMTIME)]).run("vplan run k.clif --force-uf 8 --timeout 200").quietly();
    assert_eq!(timed(&table), 4, "{table}");
}

#[test]
#[cfg(debug_assertions)]
fn the_arrays_in_a_heap_lie_apart_so_that_wrong_vector_code_is_reached() {
    let sandbox = Sandbox::new(&[("k.clif", WASMTIME)]);
    for (name, cause) in [("saxpy", "byte "), ("vadd", "byte "), ("sum", "it returns ")] {
        let ran = sandbox
            .run(&format!("VPLAN_PLANTED_FAULT=wrong:{name} vplan run k.clif --only-function {name} --timeout 200"));
        assert_has(&ran.stdout, &format!("`{name}` is WRONG: {cause}"));
        assert_eq!(ran.exits(1), "");
    }
}

#[test]
fn a_heap_is_as_large_as_its_bounds_check_says() {
    let check = "v100 = load.i64 notrap aligned region3 v0+64\n v101 = icmp uge v10, v100\n trapnz v101, heap_oob";
    let sum = WASMTIME.split("\n; ").find(|function| function.contains("%sum")).unwrap();
    let checked = sum.replace("v10 = uextend.i64 v9", &format!("v10 = uextend.i64 v9\n {check}"));
    assert_ne!(checked, sum);
    let table = Sandbox::new(&[("k.clif", &format!("; {checked}"))])
        .run("vplan run k.clif --force-vf 4 --timeout 200")
        .quietly();
    assert_eq!(timed(&table), 1, "{table}");
}

#[test]
fn what_fast_math_allows_is_not_wrong() {
    let source = "float sum(float *a, int n) { float s = 0; for (int i = 0; i < n; i++) s += a[i] * 0.3f; return s; }
        void total(float *restrict s, float *a, int n) { float t = 0.1f; for (int i = 0; i < n; i++) t += a[i]; *s = t; }
        float product(float *a, int n) { float p = 1; for (int i = 0; i < n; i++) p *= a[i]; return p; }";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    let table = sandbox.run("vplan run k.c --timeout 200 -- -ffast-math").quietly();
    assert_eq!(timed(&table), 3, "{table}");
    if cfg!(debug_assertions) {
        let ran = sandbox
            .run("VPLAN_PLANTED_FAULT=inexact:total vplan run k.c --only-function total --timeout 200 -- -ffast-math");
        assert_has(&ran.stdout, "`total` is WRONG: byte ");
    }
}

#[test]
fn a_named_level_sets_cranelifts_flags() {
    let sandbox = Sandbox::new(&[("k.clif", &CLIF.replace("fmul v2, v11", "floor v11"))]);
    let rounds_vectors = |level| sandbox.run(&format!("vplan opt k.clif --target {level}")).quietly().contains("f32x4");
    assert_eq!(["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"].map(rounds_vectors), [false, true, true, true]);
}

#[test]
fn a_function_that_cannot_be_run_is_named() {
    let calls = function("calls", "", "").replace("  ret void", "  call void @other()\n  ret void");
    let sandbox = Sandbox::new(&[("k.ll", &(module(&["fine"]) + &calls + "declare void @other()\n"))]);
    let table = sandbox.run("vplan run k.ll --timeout 200").quietly();
    assert_has(&table, "`calls` was not run: ");
    assert_eq!(timed(&table), 1, "{table}");
}

#[test]
fn a_crash_or_an_endless_loop_ends_only_its_function() {
    let first = &CLIF[..=CLIF.find("\n}").unwrap() + 1];
    for (ending, limit, cause) in [("trap user1", 60, "crashed"), ("jump block2", 2, "did not end within 2 seconds")] {
        let sandbox = Sandbox::new(&[("k.clif", &first.replace("    return", &format!("    {ending}")))]);
        let table = sandbox.run(&format!("vplan run k.clif --timeout {limit}")).quietly();
        ["`scale_and_add` was not run", cause].iter().for_each(|part| assert_has(&table, part));
    }
}

#[test]
fn clif_is_vectorized_explained_and_dumped() {
    let sandbox = Sandbox::new(&[("k.clif", CLIF), ("saved.clif", &format!("\u{feff}{}", CLIF.replace('\n', "\r\n")))]);
    let text = sandbox.run("vplan opt k.clif").quietly();
    assert_has(&text, "f32x4");
    assert_eq!(sandbox.run("vplan opt saved.clif").quietly().replace('\r', ""), text);
    let dump = sandbox.run("vplan dump k.clif --after all --passes 'loop-vectorize<skip<narrow>>'").quietly();
    assert!(dump.contains("interleave") && !dump.contains("narrow"), "{dump}");
    assert_has(&sandbox.run("vplan explain k.clif").quietly(), "k.clif:");
    assert_has(&sandbox.run("vplan dump k.clif --format dot").quietly(), "digraph");
}

#[test]
fn bad_clif_gets_its_line() {
    let sandbox = Sandbox::new(&[("k.clif", &CLIF.replace("ishl v5", "shift v5"))]);
    assert_has(&sandbox.run("vplan opt k.clif").exits(1), "k.clif:11");
    sandbox.write("k.clif", format!("; a comment\n{CLIF}").replace('\n', "\r"));
    assert_has(&sandbox.run("vplan opt k.clif").exits(1), "k.clif:1: error: a line ends in a carriage return alone");
}

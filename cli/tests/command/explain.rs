//! `vplan explain` on each language.

use itertools::Itertools;

use crate::sandbox::*;

/// Whether the output shows a line of source, with a mark under `word` and `label` after or below it.
#[track_caller]
fn assert_marked(output: &str, source: &str, word: &str, label: &str) {
    let lines: Vec<_> = output.lines().skip_while(|line| !line.ends_with(source)).collect();
    assert!(lines.len() > 1, "{source:?} is not shown in:\n{output}");
    let column = lines[0].len() - source.len() + source.find(word).unwrap();
    let mark = lines[1].get(column..column + word.len()).unwrap_or_default();
    assert!(mark == "^".repeat(word.len()) || mark == "-".repeat(word.len()), "{word} has no mark in:\n{output}");
    assert_has(
        &lines[1..].iter().take_while(|line| line.trim_start().starts_with('|')).copied().collect::<String>(),
        label,
    );
}

#[test]
fn a_vectorized_loop_has_its_line_its_shape_and_its_gain() {
    let sandbox = Sandbox::new(&[("k.c", ADD)]);
    let output = sandbox.run("vplan explain k.c --force-uf 2 --tail scalar -- -march=x86-64-v3").quietly();
    assert!(output.starts_with("note: loop in `add` vectorized\n --> k.c:2:3\n"), "{output}");
    assert_marked(&output, "for (int i = 0; i < n; i++)", "for", "times as fast");
    assert_has(&output, "16 iterations at a time, in 2 vectors of 8 lanes");
    assert_lacks(&output, "help");
    assert!(output.ends_with("k.c: 1 of 1 loop vectorized\n"), "{output}");
    assert_eq!(sandbox.list("."), ["k.c", "tmp"]);
}

#[test]
fn bools_that_choose_among_floats_go_a_register_at_a_time() {
    let source = "void f(float *restrict out, _Bool *flip, float *in, long n) {
  for (long i = 0; i < n; i++) out[i] = flip[i] ? in[i] * -3 : in[i];
}";
    let output = Sandbox::new(&[("k.c", source)]).run("vplan explain k.c -- -march=x86-64-v3").quietly();
    assert_has(&output, "vectors of 8 lanes");
}

#[test]
fn a_wider_vf_gains_nothing_from_a_backedge_that_unrolling_shares() {
    let source = "void f(float *restrict out, unsigned char *code, float *table, long n) {
  for (long i = 0; i < n; i++) out[i] = __builtin_sqrtf(__builtin_fabsf(table[code[i]])) * 0.5f;
}";
    let command = "vplan explain k.c -- -march=x86-64-v3 -fno-math-errno";
    assert_has(&Sandbox::new(&[("k.c", source)]).run(command).quietly(), "of 8 lanes");
}

#[test]
fn every_blocker_is_marked_at_its_own_place_with_advice() {
    let source = "void note(int);
float f(float *a, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) {
    a[i] = sum += 0.1f;
    note(i);
  }
  return sum;
}";
    let sandbox = Sandbox::new(&[]);
    let windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    let latin_1 =
        source.replace("    note", "/*#*/ note").bytes().map(|it| if it == b'#' { 0xe9 } else { it }).collect();
    for text in [source.into(), windows.into_bytes(), source.replace('\n', "\r").into_bytes(), latin_1] {
        sandbox.write("mes données/é k.c", text);
        let output = sandbox.run("vplan explain 'mes données/é k.c'").quietly();
        assert_has(&output, "loop in `f` not vectorized\n --> mes données/é k.c:4:3\n");
        assert_marked(&output, "a[i] = sum += 0.1f;", "+=", "order of floating-point operations");
        assert_marked(&output, "note(i);", "note", "a call may have side effects");
        assert_has(&output, "#pragma clang fp reassociate(on)");
        assert_has(&output, "move the call out of the loop");
    }
}

#[test]
fn straight_line_code_is_shown_with_what_became_of_it() {
    let source = "void add(float *restrict a, float *b) {
  a[0] += b[0]; a[1] += b[1]; a[2] += b[2]; a[3] += b[3];
}
void mixed(long *restrict a, long x, long y) {
  a[0] = x / y;
  a[1] = x << y;
}";
    let output = Sandbox::new(&[("k.c", source)]).run("vplan explain k.c").quietly();
    assert!(output.starts_with("note: 4 stores in `add` vectorized: "), "{output}");
    assert_has(&output, "warning: 2 stores in `mixed` not vectorized");
    assert_marked(&output, "a[0] = x / y;", "/", "[different-opcodes]");
    assert_has(&output, "k.c: 0 of 0 loops vectorized, and 1 of 2 pieces of straight-line code\n");
}

#[test]
fn a_cxx_loop_in_a_library_is_shown_at_the_call_once() {
    let source = "#include <numeric>
static inline int total(const int *a, int n) {
  return std::accumulate(a, a + n, 0);
}
namespace k { int twice(int *a, int *b, int n) { return total(a, n) * total(b, n); } }
void add(float *a, float *b, int n) { for (int i = 0; i < n; i++) a[i] += b[i]; }
";
    let output = Sandbox::new(&[("k.cpp", source)]).run("vplan explain k.cpp").quietly();
    assert_has(&output, "loop in `k::twice(int*, int*, int)` vectorized\n --> k.cpp:3:10\n");
    assert_has(&output, "the loop then needs no run-time check");
    assert_has(&output, "2 of 2 loops vectorized");
}

#[test]
fn rust_gets_its_own_lines_and_advice() {
    let source = "pub fn add(a: &mut [i32], b: &[i32]) {
    for (x, y) in a.iter_mut().zip(b) {
        *x += *y;
    }
}

fn total(a: &[f32]) -> f32 {
    a.iter().sum()
}
";
    let output =
        Sandbox::new(&[("my-code.rs", source)]).run("vplan explain my-code.rs -- -Ctarget-cpu=x86-64-v3").quietly();
    assert_has(&output, "add` vectorized\n --> my-code.rs:2:");
    assert_has(&output, "of 8 lanes");
    assert_marked(&output, "a.iter().sum()", "sum", "order of floating-point operations");
    assert_has(&output, "chunks_exact");
    assert_lacks(&output, "-ffast-math");
}

#[test]
fn a_rust_loop_inside_the_standard_library_is_shown_at_the_users_line() {
    let source = "pub fn doubled(a: &[u32]) -> Vec<u32> {
    a.iter().map(|x| x * 2).collect()
}
pub fn largest(a: &[u32]) -> u32 {
    a.iter().copied().fold(0, u32::max)
}
pub fn count(a: &mut [u32]) {
    for i in 0..a.len() {
        a[i] = i as u32;
    }
}
";
    let output = Sandbox::new(&[("k.rs", source)]).run("vplan explain k.rs").quietly();
    let places = output.lines().filter_map(|line| line.trim().strip_prefix("--> "));
    let lines: Vec<_> = places.map(|place| place.rsplit_once(':').unwrap().0).dedup().collect();
    assert_eq!(lines, ["k.rs:2", "k.rs:5", "k.rs:8"], "{output}");
}

#[test]
fn ir_needs_neither_llvm_nor_debug_information() {
    let text = module(&["f"]) + &function("g", "\n  call void @log()", "") + "declare void @log()\n";
    let output = Sandbox::new(&[("k.ll", &text)]).run("PATH= vplan explain k.ll").quietly();
    assert_has(&output, "note: loop in `f` vectorized");
    assert_has(&output, "warning[call]: loop in `g` not vectorized");
    assert_has(&output, "note: a call may have side effects");
    assert_has(&output, "vector-function-abi-variant");
}

#[test]
fn a_callee_is_demangled_and_an_extension_may_be_in_capitals() {
    let text = TRIPLE.to_owned() + &function("f", "\n  call void @_ZN1k3logEv()", "") + "declare void @_ZN1k3logEv()\n";
    assert_has(&Sandbox::new(&[("K.LL", &text)]).run("vplan explain K.LL").quietly(), "side effects (k::log())");
}

#[test]
fn ir_whose_source_is_gone_still_has_places() {
    let sandbox = Sandbox::new(&[("k.c", ADD)]);
    sandbox.run("clang-22 -O1 -g -S -emit-llvm k.c").quietly();
    assert_marked(&sandbox.run("vplan explain k.ll").quietly(), "for (int i = 0; i < n; i++)", "for", "times as fast");
    sandbox.write("k.c", "");
    assert_has(&sandbox.run("vplan explain k.ll").quietly(), "--> k.c:2:3");
}

#[test]
fn what_cannot_be_explained_says_why() {
    let sandbox = Sandbox::new(&[("k.c", ADD), ("bad.c", "int f() { x; }"), ("bad.rs", "fn"), ("bad.ll", "define")]);
    for (arguments, status, cause) in [
        ("k.py", 2, "k.py is not a .c, .cpp, .rs, .ll or .clif file"),
        ("k.c -- -O0", 2, "at -O1 or above"),
        ("bad.ll -- -O2", 2, "takes no compiler flags"),
        ("absent.c", 1, "no such file"),
        ("bad.c", 1, "bad.c:1:11: error: use of undeclared identifier"),
        ("bad.rs", 1, "bad.rs:1:"),
        ("bad.ll", 1, "bad.ll:1:"),
    ] {
        assert_has(&sandbox.run(&format!("vplan explain {arguments}")).exits(status), cause);
    }
    assert_has(&sandbox.run("RUSTC=absent vplan explain bad.rs").exits(1), "needs rustc");
}

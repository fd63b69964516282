//! The text of `--passes`, and straight-line code under `vplan cc` and `vplan check`.

use crate::sandbox::*;

const SCALE: &str = "void scale(float *restrict out, const float *x) {
  out[0] = x[0] * 2; out[1] = x[1] * 3; out[2] = x[2] * 4; out[3] = x[3] * 5;\n}\n";

#[test]
fn a_wrong_pipeline_gets_a_caret_and_the_nearest_name() {
    let sandbox = Sandbox::new(&[("k.ll", &module(&["f"]))]);
    let cases = [
        ("loop-vectorize,botom-up-vec", "did you mean `bottom-up-vec`?", "               ^^^^^^^^^^^^"),
        ("bottom-up-vec<nul>", "no patch pass is named `nul`; did you mean `null`?", "              ^^^"),
        ("null", "no function pass is named `null`", "^^^^"),
        ("bottom-up-vec<null<>", "this `<` is never closed", "             ^"),
        ("é>", "this `>` closes nothing", " ^"),
        ("loop-vectorize,,", "the name of a pass is missing here", "               ^"),
        ("bottom-up-vec<>x", "expected a comma after the arguments", "               ^"),
        ("loop-vectorize<narow>", "no plan pass is named `narow`; did you mean `narrow`?", "               ^^^^^"),
        ("expand-reductions<al>", "this pass has no option `al`; did you mean `all`?", "                  ^^"),
        ("bottom-up-vec<strict;null>", "did you mean `strict-flags`?", "              ^^^^^^"),
    ];
    for (pipeline, cause, caret) in cases {
        let said = sandbox.run(&format!("vplan opt k.ll --passes '{pipeline}'")).exits(2);
        assert_has(&said, cause);
        assert_has(&said, &format!("\n  {pipeline}\n  {caret}\n"));
    }
    let deep = format!("{}{}", "null<".repeat(9999), ">".repeat(9999));
    assert_has(&sandbox.run(&format!("vplan opt k.ll --passes '{deep}'")).exits(2), "may nest only 64 deep");
}

#[test]
fn every_listed_pass_can_be_named() {
    let sandbox = Sandbox::new(&[("k.ll", &module(&["f"]))]);
    let list = sandbox.run("vplan opt --list-passes").quietly();
    assert_eq!(list, sandbox.run("vplan --list-passes").quietly());
    let (functions, patches) = list.split_once("Patch passes").unwrap();
    let (patches, plans) = patches.split_once("Plan passes").unwrap();
    let names =
        |text: &str| text.lines().skip(1).flat_map(|it| it.split_whitespace().next()).collect::<Vec<_>>().join(" , ");
    assert_has(&names(patches), "print-instruction-count");
    let pipeline =
        format!("{}, bottom-up-vec< {} >, loop-vectorize< {} >", names(functions), names(patches), names(plans));
    assert_has(&sandbox.run(&format!("vplan opt k.ll --passes '{pipeline}'")).quietly(), "define void @f");
}

#[test]
fn straight_line_code_is_vectorized_where_clang_would() {
    let sandbox = Sandbox::new(&[("k.c", SCALE)]);
    let assembly = |line: &str| sandbox.run(&format!("{line} -S -o - k.c")).quietly();
    assert_has(&assembly("vplan cc -O2"), "mulps");
    assert_lacks(&assembly("vplan cc -O1"), "mulps");
    assert_lacks(&assembly("VPLAN_FLAGS='--bisect-limit 0' vplan cc -O2"), "mulps");
    assert_has(&assembly("VPLAN_FLAGS='--bisect-limit 0 --then-llvm' vplan cc -O2"), "mulps");
    let said = sandbox.run("vplan cc -O2 -c k.c -Rpass=slp-vectorizer").exits(0);
    assert!(said.starts_with("k.c:2:10: remark: 4 stores in `scale` vectorized: "), "{said}");
    assert_has(&sandbox.run("vplan check k.c").quietly(), "passed      scale: 100 inputs");
}

#[test]
fn debug_records_outlive_their_instructions() {
    let source = "void pair(long *restrict out, long *x) { long a = x[0]; long b = x[1]; out[0] = a; out[1] = b; }\n";
    let sandbox = Sandbox::new(&[("k.c", source)]);
    sandbox.run("clang-22 -O2 -g -fno-slp-vectorize -S -emit-llvm k.c").quietly();
    sandbox.run("vplan opt k.ll -o v.ll").quietly();
    sandbox.run("opt-22 -passes=verify -disable-output v.ll").quietly();
    assert_has(&sandbox.read("v.ll"), "store <2 x i64>");
    assert_eq!(sandbox.read("v.ll").matches("#dbg_").count(), sandbox.read("k.ll").matches("#dbg_").count());
}

//! `-Rpass` and the warning for a pragma that is not obeyed, under `vplan cc`.

use crate::sandbox::*;

/// A loop at 8:3 that a call at 9:5 blocks.
fn sources(pragma: &str) -> Sandbox {
    let blocked =
        format!("void note(int);\nvoid all(int n) {{\n{pragma}\n  for (int i = 0; i < n; i++)\n    note(i);\n}}\n");
    Sandbox::new(&[("k.c", &format!("{ADD}{blocked}"))])
}

#[test]
fn a_remark_is_in_the_format_of_clang_with_no_debug_flag() {
    let sandbox = sources("");
    let expected = "-O2 -c k.c -Rpass=loop-vectorize -mllvm -force-vector-width=8 -mllvm -force-vector-interleave=2";
    let said =
        sandbox.run("VPLAN_FLAGS='--force-vf 8 --force-uf 2' vplan cc -O2 -c k.c -Rpass=loop-vectorize").exits(0);
    assert_has(&said, "k.c:2:3: remark: vectorized loop (vectorization width: 8, interleaved count: 2)");
    assert_eq!(said, sandbox.run(&format!("clang-22 {expected}")).exits(0));
}

#[test]
fn each_group_of_remarks_follows_its_pattern() {
    let sandbox = sources("");
    let said = |flags| sandbox.run(&format!("vplan cc -O2 -c k.c -fno-caret-diagnostics {flags}")).exits(0);
    let missed = said("-Rpass-missed=loop-vectorize");
    assert!(missed.starts_with("k.c:8:3: remark: loop not vectorized: a call may have side effects"), "{missed}");
    assert!(missed.ends_with(" [-Rpass-missed=loop-vectorize]\n") && missed.lines().count() == 1, "{missed}");
    let analysis = said("-Rpass-analysis=loop-v");
    assert!(analysis.starts_with("k.c:9:5: remark: loop not vectorized: a call"), "{analysis}");
    assert!(analysis.ends_with(" [-Rpass-analysis=loop-vectorize]\n"), "{analysis}");
    assert_has(&said("'-Rpass=inline|vector'"), "[-Rpass=loop-vectorize]");
    assert_has(&said("-Rpass"), "[-Rpass=loop-vectorize]");
    assert_eq!(said("-Rpass=inline"), "");
    assert_eq!(said("-Rpass=loop-vectorize -Rno-pass"), "");
}

#[test]
fn remarks_and_warnings_of_other_passes_get_through() {
    let source = "void note(int);\nstatic int twice(int x) { return 2 * x; }
void all(int n) {\n#pragma clang loop unroll(full)\n  for (int i = 0; i < n; i++) note(twice(i));\n}\n";
    let said = Sandbox::new(&[("k.c", source)]).run("vplan cc -O2 -c k.c -Rpass=inline").exits(0);
    assert_has(&said, "k.c:5:36: remark: 'twice' inlined into 'all'");
    assert_has(&said, "k.c:5:3: warning: loop not unrolled");
}

#[test]
fn a_forced_loop_that_cannot_be_done_gets_one_warning() {
    let sandbox = sources("#pragma clang loop vectorize(enable)");
    let said = sandbox.run("vplan cc -O2 -c k.c -g").exits(0);
    assert!(said.starts_with("k.c:8:3: warning: loop not vectorized: a call may have side effects"), "{said}");
    assert_has(&said, " [-Wpass-failed=transform-warning]\n    8 |   for (int i = 0; i < n; i++)\n      |   ^\n");
    assert_eq!(said.matches("warning:").count(), 1, "{said}");
    assert_has(&sandbox.run("vplan cc -O1 -c k.c").exits(0), "warning: loop not vectorized: a call");
}

#[test]
fn the_warning_obeys_the_warning_flags() {
    let sandbox = sources("#pragma clang loop vectorize(enable)");
    let run = |flags| sandbox.run(&format!("vplan cc -O2 -c k.c {flags}"));
    run("-w").quietly();
    run("-Werror -Wno-pass-failed").quietly();
    assert_has(&run("-Werror -Wno-error=pass-failed").exits(0), "warning: loop not vectorized");
    for flags in ["-Werror", "-Werror=pass-failed"] {
        assert_has(&run(flags).exits(1), "[-Werror,-Wpass-failed=transform-warning]");
        assert!(!sandbox.path("k.o").exists());
    }
}

#[test]
fn a_pragma_silences_the_warning() {
    let sandbox = sources("#pragma clang loop vectorize(enable)");
    sandbox.write("k.c", format!("#pragma clang diagnostic ignored \"-Wpass-failed\"\n{}", sandbox.read("k.c")));
    sandbox.run("vplan cc -O2 -Werror -c k.c").quietly();
}

#[test]
fn an_optimization_record_has_the_remarks() {
    let sandbox = sources("");
    sandbox.run("VPLAN_FLAGS='--force-vf 32' vplan cc -O2 -c k.c -fsave-optimization-record").quietly();
    let record = sandbox.read("k.opt.yaml").split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(
        &record,
        "!Passed Pass: loop-vectorize Name: Vectorized DebugLoc: { File: k.c, Line: 2, Column: 3 } Function: add",
    );
    assert_has(&record, "VectorizationFactor: '32'");
    assert_has(&record, "!Analysis Pass: loop-vectorize Name: call DebugLoc: { File: k.c, Line: 9, Column: 5 }");
}

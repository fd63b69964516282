//! `vplan run`, and the other commands on Cranelift's IR.

use crate::sandbox::*;

const LL: &str = include_str!("../../../examples/loops.ll");
const CLIF: &str = include_str!("../../../examples/loops.clif");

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
    assert_has(&sandbox.run("vplan explain k.clif").quietly(), "k.clif:");
    assert_has(&sandbox.run("vplan dump k.clif --format dot").quietly(), "digraph");
}

#[test]
fn bad_clif_gets_its_line() {
    let sandbox = Sandbox::new(&[("k.clif", &CLIF.replace("ishl v5", "shift v5"))]);
    assert_has(&sandbox.run("vplan opt k.clif").exits(1), "k.clif:11");
}

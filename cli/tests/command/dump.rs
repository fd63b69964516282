//! `vplan dump` as text and as DOT. The tests of DOT need Graphviz.

use itertools::Itertools;

use crate::sandbox::*;

const CHOICE: &str = "--force-vf 8 --force-uf 2 --force-epilogue-vf 4 --tail epilogue";

/// `f` and `g` are vectorized, and a call blocks `h`.
fn sandbox() -> Sandbox {
    let text = module(&["f", "g"]) + &function("h", "\n  call void @log()", "") + "declare void @log()\n";
    Sandbox::new(&[("k.ll", &text)])
}

#[test]
fn text_has_the_remark_the_candidates_and_the_final_plan() {
    let text = sandbox().run(&format!("vplan dump k.ll {CHOICE}")).quietly();
    assert!(text.starts_with("k.ll: remark: loop in `f` vectorized: vf 8, uf 2,"), "{text}");
    let chosen =
        text.lines().filter(|line| line.ends_with("chosen")).map(|line| line.split_whitespace().skip(1).take(4));
    assert_eq!(chosen.map(|mut cells| cells.join(" ")).collect_vec(), ["8 2 epilogue 4"; 2]);
    assert_eq!(text.matches("\nfinal plan:\n").count(), 2);
    assert_has(&text, "(VF 8, UF 2");
    assert_has(&text, "(VF 4, UF 1");
    assert_has(&text, "<8x2 i32> = widen-load");
    assert_has(&text, "loop in `h` not vectorized\nk.ll: note: a call may have side effects");
}

#[test]
fn after_shows_transforms_with_their_changes() {
    let run = |after| sandbox().run(&format!("vplan dump k.ll --function f {CHOICE} --after {after}"));
    let all = run("all").quietly();
    let plans = all.lines().filter_map(|line| line.split_once(", after ")).map(|(plan, _)| plan).unique().collect_vec();
    assert_eq!(
        plans.iter().map(|plan| plan.split(' ').next().unwrap()).collect_vec(),
        ["loop", "main", "epilogue", "chain"]
    );
    assert_has(&all, ": no change\n");

    // Recipes are matched by their ids, which must be those of one plan from the import on.
    let cleaned = run("remove-dead").quietly();
    assert!(!cleaned.lines().any(|line| line.starts_with(['+', '~', '>'])), "{cleaned}");

    let widened = run("widen").quietly();
    assert_eq!(widened.matches(", after ").count(), 1);
    assert!(widened.lines().any(|line| line.starts_with(['~', '+']) && line.contains("widen-load")), "{widened}");
    assert_has(&run("unroll").exits(0), "no transform named `unroll` ran; these did: ");
}

#[test]
fn functions_can_be_picked_by_any_of_their_names() {
    let sandbox = Sandbox::new(&[("k.ll", &module(&["_ZN1k5twiceEPii", "g", "h"]))]);
    let text = sandbox.run("vplan dump k.ll --function twice --function h").quietly();
    let shown = text.lines().filter_map(|line| line.split('`').nth(1)).collect_vec();
    assert_eq!(shown, ["k::twice(int*, int)", "h"]);
    assert_has(&sandbox.run("vplan dump k.ll --function f").exits(1), "k.ll has no function named `f`");
}

#[test]
fn graphviz_draws_every_plan_with_its_regions_as_clusters() {
    let source = "void f(int *a, int *b, int n) { for (int i = 0; i < n; i++) if (b[i]) a[i] /= b[i]; }";
    let sandbox = Sandbox::new(&[("a \"b\" <é>.c", source)]);
    let draw = |flags| {
        sandbox.run(&format!("vplan dump 'a \"b\" <é>.c' --format dot -o k.dot {CHOICE} {flags}")).quietly();
        sandbox.run("dot -Tsvg k.dot").quietly()
    };
    let svg = draw("");
    assert_eq!(svg.matches("<svg ").count(), 1);
    assert!(svg.matches("class=\"cluster\"").count() >= 2, "{svg}");
    assert_has(&svg, "loop in f at a &quot;b&quot; &lt;é&gt;.c:1:33");
    assert_has(&draw("--after all"), "loop, after predicate");
}

#[test]
fn any_number_of_threads_gives_the_same_dump() {
    let on = |threads| sandbox().run(&format!("RAYON_NUM_THREADS={threads} vplan dump k.ll --format html")).quietly();
    assert!(on(1) == on(5));
}

#[test]
fn a_dump_that_cannot_be_made_overwrites_nothing() {
    let sandbox = sandbox();
    sandbox.write("bad.ll", "define");
    sandbox.write("out", "precious");
    for (arguments, status, cause) in [
        ("k.ll -o ./k.ll", 2, "the dump would overwrite k.ll"),
        ("k.ll -o out --format pdf", 2, "text, normal, dot, html"),
        ("k.ll -o out --format html --after widen", 2, "takes no --after"),
        ("k.ll -o out --function absent", 1, "no function named"),
        ("bad.ll -o out", 1, "bad.ll:1:"),
    ] {
        assert_has(&sandbox.run(&format!("vplan dump {arguments}")).exits(status), cause);
    }
    assert_eq!(sandbox.read("out"), "precious");
    assert_has(&sandbox.read("k.ll"), "define void @f");
}

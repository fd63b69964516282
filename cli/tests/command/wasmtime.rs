//! What Wasmtime gives Cranelift for 20 loops of C, with each of its kinds of checks.

use itertools::Itertools;

use crate::sandbox::*;

fn path(name: &str) -> String {
    shlex::try_quote(&format!("{}/../tests/wasmtime/{name}.clif", env!("CARGO_MANIFEST_DIR"))).unwrap().into()
}

#[test]
fn the_hot_loops_are_vectorized_and_short_remainders_are_not() {
    for (name, least) in [("plain", 19), ("unrolled", 19), ("epoch", 18), ("fuel", 18), ("bounds", 19)] {
        let sandbox = Sandbox::new(&[]);
        let options = "--target x86-64-v3 --verify-each --remarks json --remarks-output r -o out.clif";
        sandbox.run(&format!("vplan opt {} {options}", path(name))).quietly();
        let remarks = json_lines(&sandbox.read("r"));
        let innermost = remarks.iter().filter(|it| it["reason"] != "outer-loop");
        // An unrolled loop comes before its remainder.
        let (hot, remainders): (Vec<_>, Vec<_>) = innermost
            .chunk_by(|it| &it["function"])
            .into_iter()
            .map(|(_, mut loops)| (loops.next().unwrap(), loops.collect_vec()))
            .unzip();
        assert!(hot.iter().filter(|it| it["vectorized"] == true).count() >= least, "{name}: {hot:#?}");
        assert!(remainders.concat().iter().all(|it| it["vectorized"] == false), "{name}: {remainders:#?}");
    }
}

#[test]
fn they_run_with_a_heap_and_with_fuel_and_time_to_spare() {
    for name in ["unrolled", "epoch", "fuel", "bounds"] {
        let table = Sandbox::new(&[]).run(&format!("vplan run {} --only-function saxpy", path(name))).quietly();
        let row = table.lines().find(|line| line.starts_with("saxpy")).unwrap();
        assert!(row.contains("% 4x"), "{name}: {table}");
        assert!(row.split_whitespace().last().unwrap().parse::<f64>().is_ok(), "{name}: {table}");
    }
}

#[test]
fn a_heap_grows_until_its_bounds_checks_pass() {
    let table = Sandbox::new(&[]).run(&format!("vplan run {} --only-function glob", path("bounds"))).quietly();
    assert_has(table.lines().find(|line| line.starts_with("glob")).unwrap(), "% 4x");
}

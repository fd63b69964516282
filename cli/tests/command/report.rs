//! `vplan report` on stored files.

use vplan_vectorize::{CheckKind, Fallback};

use crate::sandbox::*;

/// Users keep such files, so this one must never change, and every later vplan must read it.
const VERSION_1: &str = include_str!("version-1.counts");

const RANKED: &str = "2 loops ran for an estimated 11,250 cycles, 80.0% of them in scalar code.

  1.  66.7%  /project/src/main.rs:8:14: loop in `app::total`, of the crate `app`
             6,000 cycles in scalar code: 2,000 scalar iterations in 1 run
             the loop itself is at /rustc/library/core/src/slice/iter/macros.rs:284:24
             not vectorized: vectors would change the order of floating-point operations, at /project/src/main.rs:8:14 [float-order]
             its iterations hold vectorized straight-line code, whose time is not counted as scalar

  2.  33.3%  /project/k.c:2:3: loop in `add`
             3,000 cycles in scalar code: 2,000 scalar iterations in 5 runs
             vectorized, and its stages did 1,000 iterations: 1,000 at vf 4, uf 2
             a check failed 3 times, and the scalar loop ran: the store at /project/k.c:3:10 and the access at /project/k.c:3:13 overlap within 8 iterations [overlap]
";

#[test]
fn version_1_is_read_however_it_was_saved() {
    let sandbox = Sandbox::new(&[]);
    for text in [
        VERSION_1.into(),
        format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n")),
        VERSION_1.trim_end().into(),
        VERSION_1.replace('\n', "\n\n \n"),
        VERSION_1.replace('\n', "\u{feff}"),
        VERSION_1.replace(r#""loop""#, r#""added_later":[1],"loop""#),
    ] {
        sandbox.write("-é 1", &text);
        assert_eq!(sandbox.run("vplan report -- '-é 1'").quietly(), RANKED);
        assert_eq!(sandbox.feed("vplan report -", &text).quietly(), RANKED);
    }
}

#[test]
fn files_add_up_and_the_list_can_be_cut() {
    let sandbox = Sandbox::new(&[("a", VERSION_1), ("empty", "")]);
    let report = &json_lines(&sandbox.run("vplan report a empty a --format json").quietly())[0];
    assert_eq!(report["scalar_cycles"], 18000.0);
    assert_eq!(report["loops"][0]["crate"], "app");
    assert_eq!(report["loops"][1]["failed_checks"][0]["failures"], 6);
    assert_has(
        &sandbox.run("VPLAN_COUNTS=a vplan report --top 1").quietly(),
        "33.3% of the scalar time is in 1 other loop",
    );
    assert_eq!(sandbox.run("vplan report empty").quietly(), "No loop that is counted has run.\n");

    sandbox.write("huge", VERSION_1.replace(":1006,", ":18446744073709551615,"));
    assert_has(&sandbox.run("vplan report huge").quietly(), "18,446,744,073,709,551,615 scalar iterations");
}

#[test]
fn damage_gets_its_line_and_its_cause() {
    let sandbox = Sandbox::new(&[]);
    let second = |old: &str, new: &str| {
        let (first, rest) = VERSION_1.split_once('\n').unwrap();
        format!("{first}\n{}", rest.replacen(old, new, 1)).into_bytes()
    };
    for (bytes, message) in [
        (VERSION_1[..VERSION_1.len() - 30].into(), "3: error: the line is cut short"),
        (second(r#""version":1,"function""#, r#""version":2,"symbol""#), "2: error: these counts have version 2"),
        (second(r#""version":1"#, r#""version":"x""#), "2: error: the `version` of the format must be"),
        (second("vplan-counts", "other"), "2: error: this is no line of counts"),
        (second(r#""entries":1,"#, ""), "2: error: missing field `entries`"),
        (second(":2000", ":-1"), "2: error: invalid value: integer `-1`, expected a count, at column"),
        (second(":4.0", ":-4.0"), "2: error: `cycles` cannot be -4.0"),
        (second(":0.25", ":2"), "2: error: `vector_share` must be from 0 to 1"),
        (second("]}\n", "]} x\n"), "2: error: this is no line of counts"),
        (b"\n\xff\xfe{".into(), "2: error: the text is not UTF-8"),
    ] {
        sandbox.write("k", bytes);
        let ran = sandbox.run("vplan report k");
        assert_eq!(ran.stdout, "");
        assert_has(&ran.exits(1), &format!("k:{message}"));
    }
    assert_has(&sandbox.run("vplan report").exits(1), "cannot read vplan.counts");
    assert_has(&sandbox.run("vplan report tmp").exits(1), "cannot read tmp");
}

#[test]
fn the_manual_has_every_kind_of_check() {
    let page = include_str!("../../../docs/counts.md");
    let names = CheckKind::ALL.iter().map(|it| it.name()).chain(Fallback::ALL.iter().map(|it| it.name()));
    names.for_each(|name| assert_has(page, &format!("\n| `{name}` | ")));
}

//! Faults in vplan: containing them, and finding the loop behind one. Only a debug build can plant them.

use itertools::Itertools;

use crate::sandbox::*;

#[test]
#[cfg(debug_assertions)]
fn a_function_with_a_fault_stays_scalar_and_the_saved_file_repeats_the_fault() {
    let sandbox = Sandbox::new(&[("in.ll", &module(&["f", "\"it's g\"", "h"]))]);
    let expected = sandbox.run("vplan opt in.ll --force-vf 8 --skip-function \"it's g\"").quietly();
    for (kind, cause) in [("panic", ": a planted fault"), ("invalid", "the passes made invalid code")] {
        let plant = format!("RUST_BACKTRACE=0 \"VPLAN_PLANTED_FAULT={kind}:it's g\"");
        let ran = sandbox.run(&format!("{plant} vplan opt in.ll --force-vf 8"));
        assert_eq!(ran.stdout, expected);
        let said = ran.exits(0);
        let (warning, note) = said.lines().collect_tuple().unwrap();
        assert!(warning.starts_with("vplan: warning: in.ll: a fault in vplan, in `it's g`: "), "{warning}");
        assert!(warning.ends_with("; the function stays scalar"), "{warning}");
        assert_has(warning, cause);

        let command = note.strip_prefix("vplan: note: to repeat it, run ").unwrap();
        assert_has(command, " --force-vf=8 ");
        assert_has(&sandbox.run(&format!("{plant} {command}")).exits(1), cause);
        sandbox.run(command).quietly();
    }
    assert_eq!(sandbox.list("tmp").len(), 2);
}

#[test]
#[cfg(debug_assertions)]
fn under_verify_each_and_in_check_a_fault_is_an_error() {
    let sandbox = Sandbox::new(&[("in.ll", &module(&["f"])), ("out.ll", "precious")]);
    for command in ["opt in.ll -o out.ll --verify-each", "check in.ll"] {
        let said = sandbox.run(&format!("VPLAN_PLANTED_FAULT=panic:f vplan {command}")).exits(1);
        assert_has(&said, "vplan: error: in.ll: a fault in vplan, in `f`: panic at ");
    }
    assert_eq!((sandbox.read("out.ll"), sandbox.list("tmp")), ("precious".into(), Vec::new()));
}

#[test]
#[cfg(debug_assertions)]
fn a_build_survives_a_fault_even_if_no_file_can_be_saved() {
    let sandbox = Sandbox::new(&[("add.c", &ADD.replace("float", "int")), ("in.ll", &module(&["f"]))]);
    sandbox.write("main.c", MAIN.replace("float", "int").replace("%g", "%d"));
    let said = sandbox.run("VPLAN_PLANTED_FAULT=invalid:add vplan cc -O2 -w add.c main.c").exits(0);
    assert_has(&said, "<IR of add.c>: a fault in vplan, in `add`");
    assert_eq!(sandbox.run("./a.out").quietly(), "1998\n");
    let (saved,) = sandbox.list("tmp").into_iter().collect_tuple().unwrap();
    sandbox.run(&format!("opt-22 -passes=verify -disable-output tmp/{saved}")).quietly();

    let said = sandbox.run("TMPDIR=absent VPLAN_PLANTED_FAULT=invalid:f vplan opt in.ll").exits(0);
    assert_has(&said, "cannot save a file that repeats the fault");
}

#[test]
fn vplan_flags_pick_out_functions_and_loops() {
    let twice = "void twice(int *a, int *b, int n) {\nfor (int i = 0; i < n; i++) a[i]++;\nfor (int i = 0; i < n; i++) b[i]--;\n}\n";
    let cxx = format!("namespace k {{ {} }}", ADD.replace("restrict", "__restrict"));
    let sandbox = Sandbox::new(&[("k.c", &format!("{ADD}{twice}")), ("k.cpp", &cxx)]);
    let places = |flags| {
        let said = sandbox.run(&format!("VPLAN_FLAGS='--remarks json {flags}' vplan cc -O2 -c k.c k.cpp")).exits(0);
        let done = json_lines(&said).into_iter().filter(|remark| remark["vectorized"] == true);
        done.map(|remark| remark["location"].as_str().unwrap().rsplit_once(':').unwrap().0.to_owned()).collect_vec()
    };
    assert_eq!(places(""), ["k.c:2", "k.c:6", "k.c:7", "k.cpp:2"]);
    assert_eq!(places("--only-function twice"), ["k.c:6", "k.c:7"]);
    assert_eq!(places("--only-function k::add"), ["k.cpp:2"]);
    assert_eq!(places("--skip-function add"), ["k.c:6", "k.c:7"]);
    assert_eq!(places("--bisect-limit 0"), [""; 0]);
    assert_eq!(places("--bisect-limit 2"), ["k.c:2", "k.c:6", "k.cpp:2"]);
    assert_eq!(places("--only-function twice --bisect-limit 1"), ["k.c:6"]);
}

//! The options and the remarks of `vplan opt`.

use itertools::Itertools;
use serde_json::json;

use crate::sandbox::*;

const CALL: &str = "\n  call void @log()";

#[test]
fn it_vectorizes_standard_input_and_says_nothing() {
    let sandbox = Sandbox::new(&[]);
    let output = sandbox.feed("vplan opt --verify-each", &module(&["f"])).quietly();
    assert_has(&output, "load <4 x i32>");
    sandbox.feed("opt-22 -passes=verify -disable-output", &output).quietly();
}

#[test]
fn no_passes_give_the_same_bytes_unless_functions_are_reprinted() {
    let (sandbox, text) = (Sandbox::new(&[]), module(&["f"]).replace("add i32", "add    i32"));
    assert_eq!(sandbox.feed("vplan opt --passes ''", &text).quietly(), text);
    assert_eq!(sandbox.feed("vplan opt --passes '' --reprint", &text).quietly(), module(&["f"]));
}

#[test]
fn bad_usage_has_status_2_and_says_what_is_allowed() {
    let sandbox = Sandbox::new(&[]);
    for (flags, said) in [
        ("--force-vf 1", "a power of two from 2 to 64"),
        ("--force-vf 6", "a power of two from 2 to 64"),
        ("--force-vf 128", "a power of two from 2 to 64"),
        ("--force-epilogue-vf 0", "a power of two from 2 to 64"),
        ("--force-uf 0", "1..=16"),
        ("--force-uf 17", "1..=16"),
        ("--tail long", "scalar, epilogue, masked, fold, overlap"),
        ("--target pdp11", "x86-64-v3"),
        ("--passes unroll", "no function pass is named `unroll`"),
        ("--print-after unroll", "loop-vectorize"),
        ("--remarks xml", "text, json"),
        ("--remarks-output file", "--remarks <FORMAT>"),
    ] {
        assert_has(&sandbox.run(&format!("vplan opt {flags}")).exits(2), said);
    }
}

#[test]
fn json_remarks_have_their_fields_in_order() {
    let text = module(&["f"]) + &function("g", CALL, "") + "declare void @log()\n";
    let line = "vplan opt --remarks json --force-vf 8 --force-uf 2 --force-epilogue-vf 4 --tail epilogue";
    let said = Sandbox::new(&[]).feed(line, &text).exits(0);
    let (done, refused) = said.lines().collect_tuple().unwrap();

    let start = r#"{"pass":"loop-vectorize","function":"f","location":null,"vectorized":true,"vf":8,"uf":2,"#;
    assert_has(done, &format!(r#"{start}"epilogue_vfs":[4],"reason":null,"tail":"epilogue","checks":0,"speedup":"#));
    assert!(done.ends_with(r#","blockers":[],"reshaping":null,"assumed_target":"x86-64","scalable":false}"#), "{done}");
    assert!(json_lines(done)[0]["speedup"].as_f64().unwrap() > 1.0);

    let nulls =
        r#""vectorized":false,"vf":null,"uf":null,"epilogue_vfs":null,"reason":"call","tail":null,"checks":null,"#;
    assert_has(refused, &format!(r#"{nulls}"speedup":null,"blockers":[{{"reason":"call","location":null,"detail":"#));
}

#[test]
fn remarks_have_source_locations_and_can_go_to_a_file() {
    let source = format!("{ADD}void note(int);\nvoid all(int n) {{\n  for (int i = 0; i < n; i++)\n    note(i);\n}}\n");
    let sandbox = Sandbox::new(&[("k.c", &source)]);
    sandbox.run("clang-22 -O1 -g -S -emit-llvm k.c").quietly();
    sandbox.run("vplan opt k.ll -o /dev/null --remarks json --remarks-output r.json").quietly();
    let remarks = json_lines(&sandbox.read("r.json"));
    assert_eq!([&remarks[0]["location"], &remarks[1]["location"]], ["k.c:2:3", "k.c:7:3"]);
    assert_eq!(remarks[1]["blockers"][0]["location"], "k.c:8:5");

    let said = sandbox.run("vplan opt k.ll --remarks text --force-vf 8 --force-uf 1 --tail scalar").exits(0);
    assert_has(&said, "k.c:2:3: remark: loop in `add` vectorized: vf 8, uf 1, tail scalar, expected speed-up ");
    assert_has(&said, "k.c:7:3: remark: loop in `all` not vectorized\nk.c:8:5: note: a call may have side effects");
    assert!(said.ends_with(" [call]\n"), "{said}");
}

#[test]
fn a_name_stays_text_in_remarks() {
    let (sandbox, text) = (Sandbox::new(&[]), module(&[r#""a\22\0A\1Bb""#]));
    let remarks = json_lines(&sandbox.feed("vplan opt --remarks json", &text).exits(0));
    assert_eq!(remarks[0]["function"], json!("a\"\n\u{1b}b"));
    assert_has(&sandbox.feed("vplan opt --remarks text", &text).exits(0), "`a\"\u{fffd}\u{fffd}b`");
}

#[test]
fn a_demanded_loop_that_is_refused_gets_a_warning() {
    let hints = "declare void @log()\n!0 = distinct !{!0, !1}\n!1 = !{!\"llvm.loop.vectorize.enable\", i1 true}\n";
    let text = TRIPLE.to_owned() + &function("f", CALL, ", !llvm.loop !0") + &function("g", CALL, "") + hints;
    let said = Sandbox::new(&[]).feed("vplan opt", &text).exits(0);
    assert_has(&said, "<stdin>: warning: a loop in `f` asks to be vectorized, but a call may have side effects");
    assert_eq!(said.lines().count(), 1);
}

#[test]
fn an_unknown_target_is_left_alone_with_one_warning() {
    let sandbox = Sandbox::new(&[]);
    let mips = "target datalayout = \"e-p:64:64\"\ntarget triple = \"mips64el-linux-gnu\"\n";
    for (triple, cause) in [(mips, "mips64el-linux-gnu"), ("", "no target triple")] {
        let text = module(&["f", "g"]).replace(TRIPLE, triple);
        let ran = sandbox.feed("vplan opt", &text);
        assert_eq!(ran.stdout, text);
        let said = ran.exits(0);
        assert_has(&said, cause);
        assert_eq!(said.lines().count(), 1);
        assert_has(&sandbox.feed("vplan opt --target x86-64-v3", &text).quietly(), "<8 x i32>");
    }
}

#[test]
fn each_function_has_its_own_target() {
    let wide = function("wide", "", "").replacen(") {", ") \"target-cpu\"=\"x86-64-v3\" {", 1);
    let text = module(&["narrow"]) + &wide + &function("narrow_too", "", "");
    let remarks = json_lines(&Sandbox::new(&[]).feed("vplan opt --remarks json", &text).exits(0));
    assert_eq!(remarks.iter().map(|remark| &remark["vf"]).collect_vec(), [4, 8, 4]);
}

#[test]
fn remarks_say_which_target_is_assumed_for_a_function_with_no_cpu() {
    let with = |name, attribute| function(name, "", "").replacen(") {", &format!(") {attribute} {{"), 1);
    let text = module(&["bare"])
        + &with("named", r#""target-cpu"="x86-64""#)
        + &with("listed", r#""target-features"="+avx2""#)
        + "define void @idle() {\n  ret void\n}\n";
    let said = |flags| Sandbox::new(&[]).feed(&format!("vplan opt {flags}"), &text).exits(0);
    let assumed = json_lines(&said("--remarks json")).into_iter().map(|remark| remark.get("assumed_target").cloned());
    assert_eq!(assumed.collect_vec(), [Some(json!("x86-64")), None, Some(json!("x86-64"))]);
    assert_eq!(
        said("--remarks text").lines().filter(|line| line.ends_with("[assumed-target]")).collect_vec(),
        [
            "<stdin>: remark: `bare` names no CPU, so x86-64 is assumed, with vectors of 128 bits [assumed-target]",
            "<stdin>: remark: `listed` names no CPU, so x86-64 is assumed, with the features that it lists and vectors of 256 bits [assumed-target]",
        ]
    );
    assert_lacks(&said("--remarks text --target x86-64"), "assumed");
}

#[test]
fn functions_and_loops_can_be_picked_out() {
    let (sandbox, text) = (Sandbox::new(&[]), module(&["a", "b", "c", "d"]));
    let picked =
        |flags| vectorized_functions(&sandbox.feed(&format!("vplan opt --remarks json {flags}"), &text).exits(0));
    assert_eq!(picked("--only-function d --only-function b"), ["b", "d"]);
    assert_eq!(picked("--skip-function b"), ["a", "c", "d"]);
    assert_eq!(picked("--bisect-limit 0"), [""; 0]);
    assert_eq!(picked("--bisect-limit 2"), ["a", "b"]);
    assert_eq!(picked("--bisect-limit 2 --skip-function a"), ["b", "c"]);
    assert_has(&sandbox.feed("vplan opt --only-function e", &text).exits(0), "defines no function named `e`");
}

#[test]
fn any_number_of_threads_gives_the_same_result() {
    let names = (0..60).map(|number| format!("f{number}")).collect_vec();
    let (sandbox, text) = (Sandbox::new(&[]), module(&names.iter().map(String::as_str).collect_vec()));
    let on = |threads, flags| sandbox.feed(&format!("RAYON_NUM_THREADS={threads} vplan opt {flags}"), &text);
    assert_eq!(vectorized_functions(&on(7, "--remarks json").exits(0)), names);
    assert_eq!(on(1, "--remarks json --print-after all"), on(7, "--remarks json --print-after all"));
}

#[test]
fn passes_can_be_timed_and_watched() {
    let (sandbox, text) = (Sandbox::new(&[]), module(&["f"]));
    let times = sandbox.feed("vplan opt --time-passes --passes loop-vectorize", &text).exits(0);
    let steps = times.lines().map(|line| line.split_once(" ms  ").unwrap().1).collect_vec();
    assert_eq!(steps, ["scan", "read", "loop-vectorize", "write", "total, summed over threads"]);

    let printed = sandbox.feed("vplan opt --print-after loop-vectorize", &text).exits(0);
    assert_has(&printed, "; after loop-vectorize\ndefine void @f(");
    assert_has(&printed, "load <4 x i32>");
}

/// The masks of a switch take work that is quadratic in its cases, so a huge one has to be refused before any is made.
#[test]
fn a_huge_switch_is_refused_before_it_is_imported() {
    let remark = |cases: u32, target: &str| {
        let cases = (0..cases).map(|case| format!("i32 {case}, label %{target}")).join("\n");
        let switch = format!(
            "\n  switch i32 %x, label %latch [\n{cases}\n]\narm:\n  store i32 0, ptr %p\n  br label %latch\nlatch:"
        );
        let text = TRIPLE.to_owned() + &function("f", &switch, "").replace("%next, %loop", "%next, %latch");
        Sandbox::new(&[]).feed("vplan opt --passes loop-vectorize --remarks json", &text).exits(0)
    };
    for target in ["arm", "exit"] {
        assert_has(&remark(3000, target), "too-large");
        assert_lacks(&remark(256, target), "too-large");
    }
}

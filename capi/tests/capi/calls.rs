//! What each call gives, for good arguments and for bad ones.

use std::{ptr, thread};

use vplan_capi::VplanErrorKind::{BadArgument, BadOption, BadPipeline, BadText};
use vplan_capi::*;

use crate::host::{LOOPS, Options, Output, check, vectorize};

const TRIPLE: &str = "target triple = \"x86_64-unknown-linux-gnu\"";

fn without_cpu() -> String {
    LOOPS.replace("\"target-cpu\"=\"x86-64-v3\"", "nounwind")
}

fn vectorized_functions(output: &Output) -> Vec<&str> {
    output.remarks.iter().filter(|remark| remark.vectorized).map(|remark| remark.function.as_str()).collect()
}

#[test]
fn a_remark_says_whether_its_lanes_are_scalable() {
    let (functions, _) = LOOPS.split_once("attributes #0").unwrap();
    let text = functions.replace("x86_64-unknown", "riscv64-unknown") + r#"attributes #0 = { "target-features"="+v" }"#;
    for (when, scalable) in [("always", true), ("never", false)] {
        let output = vectorize(&text, &[("scalable", when)]).unwrap();
        assert_eq!((output.remarks[0].vectorized, output.remarks[0].scalable), (true, scalable));
    }
}

#[test]
fn remarks_say_what_was_done_and_why_not() {
    let output = vectorize(LOOPS, &[("force-vf", "4"), ("force-uf", "2"), ("tail", "scalar")]).unwrap();
    let [first, _, last] = &output.remarks[..] else { panic!("{:?}", output.remarks) };
    assert_eq!((&*first.pass, &*first.function), ("loop-vectorize", "scale_and_add"));
    assert_eq!((first.vectorized, first.vf, first.uf, &*first.reason), (true, 4, 2, ""));
    assert!(first.message.starts_with("loop vectorized: vf 4, uf 2, tail scalar, "), "{}", first.message);
    assert_eq!((last.vectorized, last.vf, last.uf, &*last.reason), (false, 0, 0, "carried-value"));
    assert!(last.message.starts_with("loop not vectorized: a value is carried"), "{}", last.message);
    assert!(output.is_changed && output.text.contains("load <4 x float>"));
}

#[test]
fn what_is_not_changed_is_copied_byte_for_byte() {
    let text = LOOPS.replace("  ", " \t ").replace('\n', " ; é\r\n");
    let untouched = vectorize(&text, &[("passes", "")]).unwrap();
    assert_eq!((&untouched.text, untouched.is_changed), (&text, false));
    let refused = &text[text.find("define void @feedback").unwrap()..];
    assert!(vectorize(&text, &[]).unwrap().text.contains(refused));
}

#[test]
fn a_function_with_no_cpu_is_told_what_was_assumed() {
    let assumptions = |text: &str, settings: &[(&str, &str)]| -> Vec<String> {
        let remarks = vectorize(text, settings).unwrap().remarks.into_iter();
        remarks.filter(|remark| remark.reason == "assumed-target").map(|remark| remark.message).collect()
    };
    let expected = "the function names no CPU, so x86-64 is assumed, with vectors of 128 bits";
    assert_eq!(assumptions(&without_cpu(), &[]), [expected; 3]);
    assert_eq!(assumptions(&without_cpu().replace("x86_64", "aarch64"), &[])[0], expected.replace("x86-64", "aarch64"));
    assert!(assumptions(LOOPS, &[]).is_empty());
    assert!(assumptions(&without_cpu(), &[("target", "x86-64")]).is_empty());
    assert!(assumptions(&without_cpu(), &[("cpu", "znver3")]).is_empty());
}

#[test]
fn options_choose_the_machine() {
    let lanes = |settings: &[(&str, &str)]| vectorize(without_cpu(), settings).unwrap().remarks[0].vf;
    assert_eq!(lanes(&[]), 4);
    assert_eq!(lanes(&[("target", "x86-64-v4")]), 16);
    assert_eq!(lanes(&[("cpu", "znver3")]), 8);
    assert_eq!(lanes(&[("cpu", "znver3"), ("features", "-avx")]), 4);
    assert_eq!(lanes(&[("features", "+avx2")]), 8);
}

#[test]
fn an_unknown_triple_is_left_alone_with_a_remark() {
    let mips = "target datalayout = \"e-p:64:64\"\ntarget triple = \"mips64el\"";
    for (triple, cause) in [("", "no target triple"), (mips, "\"mips64el\"")] {
        let text = LOOPS.replace(TRIPLE, triple);
        let output = vectorize(&text, &[("cpu", "znver3")]).unwrap();
        assert_eq!(output.text, text);
        assert!(output.remarks.iter().all(|remark| remark.reason == "unknown-target"));
        assert!(output.remarks[0].function.is_empty() && output.remarks[0].message.contains(cause));
        assert!(vectorize(&text, &[("target", "x86-64")]).unwrap().is_changed);
    }
}

#[test]
fn functions_and_loops_can_be_picked_out() {
    let picked = |name, value| vectorized_functions(&vectorize(LOOPS, &[(name, value)]).unwrap()).join(",");
    assert_eq!(picked("only-function", "count_lines"), "count_lines");
    assert_eq!(picked("skip-function", "count_lines"), "scale_and_add");
    assert_eq!(picked("bisect-limit", "1"), "scale_and_add");
}

#[test]
fn a_later_glibc_has_more_vector_functions() {
    let text = LOOPS.replace("fmul float %a, %x.i", "call fast float @tanhf(float %x.i)")
        + "declare float @tanhf(float) memory(none) nounwind willreturn\n";
    let calls_vector_form = |release| vectorize(&text, &[("glibc", release)]).unwrap().text.contains("v_tanhf");
    assert_eq!(["2.22", "2.35"].map(calls_vector_form), [false, true]);
}

#[test]
fn a_zero_byte_in_a_name_does_not_cut_it_short() {
    let output = vectorize(LOOPS.replace("@scale_and_add", r#"@"a\00b""#), &[]).unwrap();
    assert_eq!(output.remarks[0].function, "a\u{fffd}b");
}

#[test]
fn bad_text_has_its_place() {
    let cases: [(&[u8], (usize, usize), &str); 4] = [
        (b"define i32 @f() {\n  ret i32 %x\n}\n", (2, 11), "`%x` is never defined"),
        (b"; one\n; \xc3\xa9\xff\n", (2, 4), "the text is not valid UTF-8"),
        (b"\n\n;\0", (3, 2), "this is binary data"),
        (b"BC\xC0\xDE", (1, 1), "this is LLVM bitcode"),
    ];
    for (text, place, message) in cases {
        let failure = vectorize(text, &[]).unwrap_err();
        assert_eq!((failure.kind, failure.place), (BadText, place));
        assert!(failure.message.starts_with(message), "{}", failure.message);
    }
}

#[test]
fn a_bad_option_changes_nothing() {
    let settings = [("force-vf", "2"), ("target", "x86-64"), ("stay-in-objects", "true")];
    let mut options = Options::new(&settings).unwrap();
    for (name, value, cause) in [
        ("force-width", "4", "the options are target, cpu"),
        ("force-vf", "3", "`force-vf` cannot be \"3\": expected a power of two from 2 to 64"),
        ("force-epilogue-vf", "128", "a power of two"),
        ("force-uf", "0", "from 1 to 16"),
        ("tail", "long", "one of scalar, epilogue"),
        ("target", "z80", "one of x86-64, x86-64-v2"),
        ("features", "avx2", "such as +avx2"),
        ("verify-each", "yes", "true or false"),
        ("bisect-limit", "-1", "a whole number"),
        ("glibc", "35", "such as 2.35"),
        ("only-function", "", "a name"),
        ("cpu", "znver3", "cannot be used with"),
        ("read-whole-pages", "true", "cannot be used with"),
    ] {
        let failure = options.set(name, value).unwrap_err();
        assert_eq!((failure.kind, failure.place), (BadOption, (0, 0)));
        assert!(failure.message.contains(cause), "{}", failure.message);
    }
    let failure = options.set("passes", "normalize,\n loop-vectorise").unwrap_err();
    assert_eq!((failure.kind, failure.place), (BadPipeline, (2, 2)));
    assert!(failure.message.ends_with("did you mean `loop-vectorize`?"), "{}", failure.message);
    assert_eq!(options.run(LOOPS), vectorize(LOOPS, &settings));
}

#[test]
fn null_and_bytes_that_are_not_utf8_are_errors() {
    let options = Options::new(&[]).unwrap();
    let (name, value) = (c"force-vf".as_ptr(), c"4".as_ptr());
    let mut result: *mut VplanResult = ptr::dangling_mut();
    unsafe {
        for (error, message) in [
            (vplan_options_set(ptr::null_mut(), name, value), "`options` is null"),
            (vplan_options_set(options.0, ptr::null(), value), "`name` is null"),
            (vplan_options_set(options.0, name, ptr::null()), "`value` is null"),
            (vplan_options_set(options.0, c"\xff".as_ptr(), value), "`name` is not UTF-8"),
            (vplan_options_set(options.0, name, c"\xff".as_ptr()), "`value` is not UTF-8"),
            (vplan_vectorize(ptr::null(), 1, options.0, &mut result), "`text` is null"),
            (vplan_vectorize(value, 1, options.0, ptr::null_mut()), "`result` is null"),
        ] {
            let failure = check(error).unwrap_err();
            assert_eq!((failure.kind, &*failure.message), (BadArgument, message));
        }
        assert!(result.is_null());
        assert_eq!(check(vplan_vectorize(value, usize::MAX, options.0, &mut result)).unwrap_err().kind, BadText);

        let mut length = 1;
        assert!(vplan_result_text(result, &mut length).is_null() && length == 0);
        assert!(vplan_result_remark(result, 0).is_null() && vplan_result_printed(result).is_null());
        assert!(vplan_result_remark_count(result) == 0 && !vplan_result_changed(result));
        vplan_result_free(result);
        vplan_options_free(ptr::null_mut());
        vplan_error_free(ptr::null_mut());

        check(vplan_vectorize(ptr::null(), 0, ptr::null(), &mut result)).unwrap();
        assert_eq!(*vplan_result_text(result, ptr::null_mut()), 0);
        vplan_result_free(result);
    }
    assert_eq!(Options(ptr::null_mut()).run(LOOPS), options.run(LOOPS));
}

#[test]
fn deep_input_needs_none_of_the_callers_stack() {
    let nested = |depth: usize| format!("@g = external global {}i8{}\n", "[1 x ".repeat(depth), "]".repeat(depth));
    let calls = move || {
        assert_eq!(vectorize(nested(1000), &[]).unwrap().text, nested(1000));
        assert!(vectorize(nested(100_000), &[]).unwrap_err().message.contains("nests deeper"));
    };
    thread::Builder::new().stack_size(64 << 10).spawn(calls).unwrap().join().unwrap();
}

#[test]
fn threads_share_options() {
    let options = Options::new(&[("target", "x86-64-v2")]).unwrap();
    let texts: Vec<String> = (0..8).map(|number| LOOPS.replace("@count_lines", &format!("@count{number}"))).collect();
    let together: Vec<Output> = thread::scope(|scope| {
        let threads: Vec<_> = texts.iter().map(|text| scope.spawn(|| options.run(text.as_str()).unwrap())).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let in_turn: Vec<Output> = texts.iter().map(|text| options.run(text).unwrap()).collect();
    assert_eq!(together, in_turn);
    assert_eq!(vectorized_functions(&together[7]), ["scale_and_add", "count7"]);
}

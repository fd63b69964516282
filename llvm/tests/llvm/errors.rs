//! Bad input gets its place and its cause.

use vplan_llvm::{Cause, MAX_BYTES, MAX_NESTING, decode};

use crate::support::{SYNTAX, try_rewrite};

#[track_caller]
fn check(text: &str, expected: &str) {
    assert_eq!(try_rewrite(text, |_| {}).unwrap_err().to_string(), expected);
}

/// The body starts on line 2.
#[track_caller]
fn check_body(body: &str, expected: &str) {
    check(&format!("define void @f(i32 %x, ptr %p) {{\n{body}\nret void\n}}\n"), expected);
}

#[test]
fn bytes_that_are_no_text() {
    let message = |bytes: &[u8]| decode(bytes).unwrap_err().to_string();
    assert_eq!(
        message(b"BC\xC0\xDE\x35\x14\0\0"),
        "1:1: this is LLVM bitcode; turn it into text with `llvm-dis` first"
    );
    assert_eq!(decode(b"\xDE\xC0\x17\x0B\0").unwrap_err().cause, Cause::Bitcode);
    assert_eq!(message(b"\x7FELF\x02\x01\0"), "1:7: this is binary data or UTF-16, not LLVM IR in UTF-8");
    assert_eq!(decode(b"\xFF\xFE;\0 \0").unwrap_err().cause, Cause::Binary);
    assert_eq!(message(b"; one\n; caf\xE9\n"), "2:6: the text is not valid UTF-8");
    assert_eq!(message(&vec![0; MAX_BYTES + 1]), "1:1: the input is larger than the limit of 2 GiB");
}

#[test]
fn the_top_level() {
    check("int main() {}", "1:1: expected a function, a global, a type, attributes or metadata, found `int`");
    check("@a = global i8 0\n@a = global i8 1", "2:1: `@a` is defined twice");
    check("@a = global ptr @b", "1:17: `@b` is never defined");
    check("@a = global %t zeroinitializer", "1:13: `%t` is never defined");
    check("@a = global i8 0, comdat($c)", "1:26: `$c` is never defined");
    check("@a = global i8 0, align 3", "1:25: expected an alignment that is a power of two, found `3`");
    check("@a = global [1 x i8] [i8 0)", "1:27: expected `]`, found `)`");
    check("@a = i8 0", "1:9: expected `global` or `constant`, found `0`");
    check(
        "declare void @f()\nint main() {}",
        "2:1: expected a function, a global, a type, attributes or metadata, found `int`",
    );
    check("%a = type %a", "1:11: expected the body of a type, found `%a`");
    check("/* open", "1:1: expected a function, a global, a type, attributes or metadata, found `/`");
    check("!0 = !{!1}", "1:8: `!1` is never defined");
    check("!0 = !{!0 !0}", "1:11: expected `}`, found `!0`");
    check("!4294967296 = !{}", "1:1: expected a number of at most 32 bits, found `!4294967296`");
    check("%a = type { %b }\n%b = type [2 x %a]", "1:1: `%a` contains itself");
    check("target datalayout = \"e-i64:x\"", "1:21: expected a data layout, found `\"e-i64:x\"`");
    check(
        "define void @f() {\nret void\n\ndefine void @g() {\nret void\n}",
        "4:1: expected the `}` that ends the function, found `define`",
    );
}

#[test]
fn bodies() {
    check_body("%y = plus i32 %x, 1", "2:6: expected an instruction, found `plus`");
    check_body("%y = add i32 %x 1", "2:17: expected `,`, found `1`");
    check_body("%y = add int %x, 1", "2:10: expected a type, found `int`");
    check_body("%y = add i32 %x, %z", "2:18: `%z` is never defined");
    check_body("%x = add i32 1, 1", "2:1: `%x` is defined twice");
    check_body(
        "%5 = add i32 1, 1\n%3 = add i32 1, 1",
        "3:1: `%3` is out of order: the numbers in a function must rise",
    );
    check_body("%y = add i64 %x, 1", "2:14: `%x` has type `i32`, not `i64`");
    check_body("%y = add i8 %z, 1\n%z = add i32 1, 1", "2:13: `%z` has type `i32`, not `i8`");
    check_body("br label %x", "2:10: `%x` has type `i32`, not `label`");
    check_body("%y = add i32 %x, 1.5", "2:18: expected an integer value, found `1.5`");
    check_body("%y = fneg float 0.1", "2:17: expected a value that a `float` holds exactly, found `0.1`");
    check_body("%y = freeze <2 x i8> <i8 1>", "2:22: the constant has the wrong number of lanes");
    check_body("%y = icmp less i32 %x, 1", "2:11: expected a predicate, found `less`");
    check_body("%y = store i32 %x, ptr %p", "2:1: an instruction that gives no value cannot have a name");
    check_body("%y = extractvalue { i8 } poison, 1", "2:34: the type has no member with this index");
    check_body("call void %p()\nplus i32 %x, 1", "3:1: expected an instruction, found `plus`");
    check_body("call void @g()", "2:11: `@g` is never defined");
    check_body("store i32 %x, ptr %p, !tbaa !3", "2:29: `!3` is never defined");
    check_body("store i32 %x, ptr %p\nnext:", "3:1: expected an instruction that ends the block, found `next:`");
}

#[test]
fn the_verifier_blames_an_instruction() {
    check_body(
        "  %y = add i32 %z, 1\n  %z = add i32 %x, 1",
        "2:3: the definition of operand 0 does not dominate this use",
    );
    check_body("%y = add i32 %x, 1\n%z = fadd i32 %x, %y", "3:1: operand 0 cannot have type i32 here");
}

#[test]
fn truncated_text() {
    check("define void @f() {\n  ret void\n", "2:11: expected the `}` that ends the function, but the text ends here");
    check("@s = constant [2 x i8] c\"a", "1:25: expected a closing `\"`, but the text ends here");
    check("!0 = !DIFile(filename: \"a\",", "1:28: expected `)`, but the text ends here");
    // From this global on, the text uses something that is defined later still.
    for end in SYNTAX.find("@outside").unwrap()..SYNTAX.trim_end().len() {
        assert!(try_rewrite(&SYNTAX[..end], |_| {}).is_err(), "cut at byte {end}");
    }
}

#[test]
fn the_line_is_shown_safely() {
    let error = try_rewrite("\u{feff}; é\r\n@\"é\" = global i8 \u{1b}[2J\r\n", |_| {}).unwrap_err();
    assert_eq!((error.line, error.column, error.caret), (2, 18, 17));
    assert_eq!(error.source_line, "@\"é\" = global i8 \u{fffd}[2J");

    let lanes = "i8 0, ".repeat(5000);
    let error = try_rewrite(&format!("@a = global [1 x i8] [{lanes}? {lanes}]"), |_| {}).unwrap_err();
    assert_eq!((error.column, error.source_line.len()), (30_023, 486));
    assert_eq!(&error.source_line[error.caret..][..1], "?");
}

#[test]
fn nesting_has_a_limit() {
    let nest = |depth, open: &str, middle: &str, close: &str| open.repeat(depth) + middle + &close.repeat(depth);
    let inputs = |depth: usize| {
        let function = |line: String| format!("@g = global i8 0\ndefine void @f() {{\n%x = {line}\nret void\n}}");
        let chain = (0..depth).map(|level| format!("%t{level} = type {{ %t{} }}\n", level + 1));
        [
            function(format!("load {}, ptr @g", nest(depth, "{", "i8", "}"))),
            function(format!("getelementptr {}, ptr @g, i8 1", nest(depth, "[1 x ", "i8", "]"))),
            function(format!("freeze ptr {}", nest(depth, "getelementptr (i8, ptr ", "@g", ", i8 1)"))),
            format!("!0 = {}", nest(depth, "!{", "", "}")),
            chain.collect::<String>() + &format!("%t{depth} = type opaque"),
        ]
    };
    for text in inputs(MAX_NESTING) {
        try_rewrite(&text, |_| {}).unwrap();
    }
    for text in inputs(MAX_NESTING + 1).into_iter().chain(inputs(100_000)) {
        assert_eq!(try_rewrite(&text, |_| {}).unwrap_err().cause, Cause::TooDeep);
    }
}

#[test]
fn a_global_that_is_cut_short_takes_nothing_from_the_next_line() {
    let expected = "2:1: expected the rest of the definition before, found `uselistorder`";
    check("@g = global i8 0,\nuselistorder\n", expected);
    check("@g = private\nuselistorder global i8 0\n", expected);
}

#[test]
fn a_constant_of_16_bits_must_be_exact_and_of_its_own_type() {
    check_body("store half 0.1, ptr %p", "2:12: expected a value that a `half` holds exactly, found `0.1`");
    check_body("store half 0xH10000, ptr %p", "2:12: expected a value that a `half` holds exactly, found `0xH10000`");
    check_body("store bfloat 0xH3C00, ptr %p", "2:14: expected a value that a `bfloat` holds exactly, found `0xH3C00`");
}

//! What `vplan opt` does with bad input, and with the files that it writes.

use std::fs::{self, File};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::process::Stdio;

use crate::sandbox::*;

const EMPTY: &str = "define void @f() {\n  ret void\n}\n";

#[test]
fn bad_input_gets_its_place_its_line_and_its_cause() {
    let sandbox = Sandbox::new(&[("bad.ll", "define i32 @f() {\n\tret i32 %x\n}\n"), ("out.ll", "precious")]);
    let said = sandbox.run("vplan opt bad.ll -o out.ll --remarks json --remarks-output r.json").exits(1);
    assert_eq!(said, "bad.ll:2:10: error: `%x` is never defined\n\tret i32 %x\n\t        ^\n");
    assert_eq!(sandbox.read("out.ll"), "precious");
    assert_eq!(sandbox.list("."), ["bad.ll", "out.ll", "tmp"]);
}

#[test]
fn the_first_of_many_errors_is_reported_and_nothing_is_written() {
    let text: String = (0..200).map(|n| format!("define i32 @f{n}() {{\n  ret i32 %x{n}\n}}\n")).collect();
    let ran = Sandbox::new(&[]).feed("RAYON_NUM_THREADS=8 vplan opt", &(EMPTY.to_owned() + &text));
    assert_eq!(ran.stdout, "");
    assert_has(&ran.exits(1), "<stdin>:5:11: error: `%x0`");
}

#[test]
fn what_is_not_text_ir_is_refused_with_its_cause() {
    let sandbox = Sandbox::new(&[]);
    let deep = format!("@g = global {}i8{} zeroinitializer\n", "[1 x ".repeat(100_000), "]".repeat(100_000));
    let whole = module(&["f"]);
    let inputs: [(&[u8], &str); 5] = [
        (b"BC\xC0\xDE\x35\x14\0\0", "llvm-dis"),
        (b"\x7fELF\x02\x01\x01\0", "binary"),
        (b"; caf\xe9\n", "UTF-8"),
        (&whole.as_bytes()[..whole.len() / 2], "ends here"),
        (deep.as_bytes(), "deeper than the limit"),
    ];
    for (bytes, cause) in inputs {
        sandbox.write("in.ll", bytes);
        let said = sandbox.run("vplan opt in.ll").exits(1);
        assert!(said.starts_with("in.ll:") && said.len() < 2000, "{said}");
        assert_has(&said, cause);
    }
    File::create(sandbox.path("huge.ll")).unwrap().set_len(3 << 30).unwrap();
    assert_has(&sandbox.run("vplan opt huge.ll").exits(1), "larger than the limit");
    assert_has(&sandbox.run("vplan opt absent.ll").exits(1), "cannot read absent.ll: No such file");
    assert_has(&sandbox.run("vplan opt tmp").exits(1), "cannot read tmp: Is a directory");
}

#[test]
fn line_ends_marks_and_odd_paths_change_no_decision() {
    let text = module(&["f"]);
    let sandbox = Sandbox::new(&[("a.ll", &text)]);
    let expected = sandbox.run("vplan opt a.ll --remarks json").exits(0);
    for variant in [text.replace('\n', "\r\n"), format!("\u{feff}{text}"), text.trim_end().into()] {
        sandbox.write("mes données/é.ll", variant);
        assert_eq!(sandbox.run("vplan opt 'mes données/é.ll' -o 'a b.ll' --remarks json").exits(0), expected);
        sandbox.run("opt-22 -passes=verify -disable-output 'a b.ll'").quietly();
    }
}

#[test]
fn streams_are_written_and_never_replaced() {
    let sandbox = Sandbox::new(&[("in.ll", EMPTY), ("log", "before\n")]);
    assert_eq!(sandbox.feed("vplan opt - -o - --passes ''", EMPTY).quietly(), EMPTY);
    assert_eq!(sandbox.run("vplan opt in.ll -o /dev/null --passes ''").quietly(), "");

    let log = File::options().append(true).open(sandbox.path("log")).unwrap();
    Ran::new(sandbox.command("vplan opt in.ll -o /dev/stdout --passes ''").stdout(log)).quietly();
    assert_eq!(sandbox.read("log"), format!("before\n{EMPTY}"));

    sandbox.run("mkfifo pipe").quietly();
    let mut writer = sandbox.command("vplan opt in.ll -o pipe --passes ''").spawn().unwrap();
    assert_eq!(sandbox.read("pipe"), EMPTY);
    assert!(writer.wait().unwrap().success());
    assert!(fs::metadata(sandbox.path("pipe")).unwrap().file_type().is_fifo());
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new(&[("in.ll", &"; more than a pipe holds\n".repeat(50_000))]);
    let mut child = sandbox.command("vplan opt in.ll").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn links_stay_links() {
    let sandbox = Sandbox::new(&[("in.ll", EMPTY), ("sub/old.ll", "old")]);
    for (link, target) in [("sub/to-old", "old.ll"), ("sub/to-new", "new.ll")] {
        symlink(target, sandbox.path(link)).unwrap();
        sandbox.run(&format!("vplan opt in.ll --passes '' -o {link}")).quietly();
        assert!(sandbox.path(link).is_symlink());
        assert_eq!(sandbox.read(&format!("sub/{target}")), EMPTY);
    }
    symlink("circle", sandbox.path("circle")).unwrap();
    assert_has(&sandbox.run("vplan opt in.ll -o circle").exits(1), "cannot write circle");
}

#[test]
fn the_output_may_be_the_input() {
    let sandbox = Sandbox::new(&[("in.ll", &module(&["f"]))]);
    let expected = sandbox.run("vplan opt in.ll").quietly();
    sandbox.run("vplan opt in.ll -o in.ll").quietly();
    assert_eq!(sandbox.read("in.ll"), expected);
}

#[test]
fn a_file_keeps_its_mode_and_a_new_one_follows_the_umask() {
    let sandbox = Sandbox::new(&[("in.ll", EMPTY), ("old.ll", "old")]);
    sandbox.set_mode("old.ll", 0o664);
    for (name, mode) in [("old.ll", 0o664), ("new.ll", 0o640)] {
        let script = format!("umask 027 && \"$0\" opt in.ll --passes '' -o {name}");
        Ran::new(sandbox.command("sh -c").args([&script, VPLAN])).quietly();
        assert_eq!(fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o777, mode, "{name}");
    }
}

#[test]
fn one_file_that_cannot_be_written_leaves_the_other_as_it_was() {
    let sandbox = Sandbox::new(&[("in.ll", &module(&["f"])), ("kept", "precious")]);
    for files in ["-o kept --remarks-output absent/r", "-o absent/r --remarks-output kept"] {
        assert_has(&sandbox.run(&format!("vplan opt in.ll --remarks json {files}")).exits(1), "cannot write absent/r");
        assert_eq!(sandbox.read("kept"), "precious");
    }
    assert_eq!(sandbox.list("."), ["in.ll", "kept", "tmp"]);
}

#[test]
fn remarks_never_overwrite_ir() {
    let sandbox = Sandbox::new(&[("in.ll", EMPTY)]);
    for files in ["--remarks-output ./in.ll", "-o out --remarks-output tmp/../out"] {
        assert_has(&sandbox.run(&format!("vplan opt in.ll --remarks json {files}")).exits(2), "would overwrite");
    }
    assert_eq!(sandbox.read("in.ll"), EMPTY);
}

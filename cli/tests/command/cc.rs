//! `vplan cc` and `vplan c++` take clang's command lines and answer as clang does.

use crate::sandbox::*;

const REMARKS: &str = "VPLAN_FLAGS='--remarks json --remarks-output r.json'";

fn sources() -> Sandbox {
    Sandbox::new(&[("add.c", ADD), ("main.c", MAIN)])
}

#[test]
fn it_compiles_and_links_several_sources_and_leaves_no_other_file() {
    let sandbox = sources();
    sandbox.write("extra.s", ".data\nextra: .long 1\n.section .note.GNU-stack,\"\",@progbits\n");
    sandbox.run(&format!("{REMARKS} vplan cc -O2 add.c main.c extra.s -lm")).quietly();
    assert_eq!(sandbox.run("./a.out").quietly(), "1998\n");
    assert_eq!(vectorized_functions(&sandbox.read("r.json"))[0], "add");
    assert_eq!(sandbox.list("."), ["a.out", "add.c", "extra.s", "main.c", "r.json", "tmp"]);
    assert_eq!(sandbox.list("tmp"), [""; 0]);
}

#[test]
fn objects_are_named_as_by_clang_and_link() {
    let sandbox = sources();
    sandbox.run("vplan cc -O3 -c add.c main.c").quietly();
    sandbox.run("vplan cc -O3 add.o main.o -o 'my prógram'").quietly();
    assert_eq!(sandbox.run("'./my prógram'").quietly(), "1998\n");
}

#[test]
fn cxx_has_its_library_and_its_exceptions() {
    let source = "#include <cstdio>\n#include <vector>
        [[gnu::noinline]] int sum(const std::vector<int> &v) { int s = 0; for (int x : v) s += x; throw s; }
        int main() { try { sum(std::vector<int>(1001, 3)); } catch (int s) { std::printf(\"%d\", s); } }";
    let sandbox = Sandbox::new(&[("k.cpp", source)]);
    sandbox.run(&format!("{REMARKS} vplan c++ -O2 -std=c++20 k.cpp")).quietly();
    assert_eq!(sandbox.run("./a.out").quietly(), "3003");
    assert!(vectorized_functions(&sandbox.read("r.json")).iter().any(|name| name.starts_with("_Z3sum")));
}

#[test]
fn assembly_and_ir_hold_the_vectors_of_vplan() {
    let sandbox = sources();
    let forced = "VPLAN_FLAGS='--force-vf 32' vplan cc -O2";
    sandbox.run("vplan cc -O2 -S -march=x86-64-v3 add.c").quietly();
    assert_has(&sandbox.read("add.s"), "%ymm");
    let text = sandbox.run(&format!("{forced} -S -emit-llvm add.c -o -")).quietly();
    assert_has(&text, "fadd <32 x float>");
    assert_eq!(sandbox.run(&format!("{forced} -S -emit-llvm add.c -o -")).quietly(), text);
    sandbox.run(&format!("{forced} -c -emit-llvm add.c")).quietly();
    assert_has(&sandbox.run("opt-22 -S add.bc").quietly(), "fadd <32 x float>");
    assert_has(&sandbox.run("vplan cc -O2 -S --target=aarch64-linux-gnu add.c -o -").quietly(), ".4s");
}

#[test]
fn sources_come_from_standard_input_other_suffixes_and_response_files() {
    let sandbox =
        Sandbox::new(&[("a b.txt", ADD), ("flags", "-O2 '-Dadd=via$file' @more"), ("more", "-x c \"a b.txt\"")]);
    sandbox.feed(&format!("{REMARKS} vplan cc -O2 -c -x c - -o in.o"), ADD).quietly();
    sandbox.run(&format!("{REMARKS} vplan cc -c @flags")).quietly();
    sandbox.run(&format!("{REMARKS} vplan cc -O2 -c -Dadd=saved -save-temps -x c -- 'a b.txt'")).quietly();
    assert_eq!(vectorized_functions(&sandbox.read("r.json")), ["add", "via$file", "saved"]);
    assert_has(&sandbox.run("nm in.o").quietly(), "T add");
    assert_has(&sandbox.read("a b.s"), "addps");
}

#[test]
fn side_files_are_those_of_clang() {
    let sandbox = Sandbox::new(&[("k.c", &format!("#include \"k.h\"\n{ADD}")), ("k.h", "#warning careful\n")]);
    let side_files = |compiler| {
        let flags = "-O2 -c k.c -MD -MP --serialize-diagnostics k.dia -MJ k.json -g -gsplit-dwarf -fstack-usage";
        sandbox.run(&format!("{compiler} {flags}")).exits(0);
        let (names, contents) = (sandbox.list("."), [sandbox.bytes("k.d"), sandbox.bytes("k.dia")]);
        sandbox.run("rm k.d k.dia k.json k.dwo k.su k.o").quietly();
        (names, contents)
    };
    assert_eq!(side_files("vplan cc"), side_files("clang-22"));
}

#[test]
fn debug_information_is_kept_and_remarks_add_none() {
    let sandbox = sources();
    sandbox.run("vplan cc -O2 -g -c add.c").quietly();
    assert_has(&sandbox.run("llvm-dwarfdump-22 --name=i add.o").quietly(), "DW_TAG_variable");
    sandbox.run("vplan cc -O2 -c add.c -o plain.o").quietly();
    sandbox.run(&format!("{REMARKS} vplan cc -O2 -c add.c")).quietly();
    assert_eq!(json_lines(&sandbox.read("r.json"))[0]["location"], "add.c:2:3");
    assert!(sandbox.bytes("add.o") == sandbox.bytes("plain.o"));
}

#[test]
fn output_diagnostics_and_status_are_those_of_clang() {
    let sandbox = sources();
    sandbox.write("warns.c", "int f(void) { int unused; return 0; }\n");
    sandbox.write("broken.c", "int f(void) { return x; }\n");
    sandbox.write("asm.c", "void f(void) { __asm__(\"nonsense\"); }\n");
    sandbox.write("forbidden.c", "__attribute__((error(\"no\"))) void g(void);\nvoid f(void) { g(); }\n");
    sandbox.write("warning.c", "__attribute__((warning(\"no\"))) void g(void);\nvoid f(void) { g(); }\n");
    sandbox.write("plain.S", "#define N 7\n.long N\n");
    let clang = llvm_bin(22).join("clang");
    for arguments in [
        "-O2 -E main.c",
        "-O2 -M main.c",
        "-O2 -fsyntax-only -Wall warns.c",
        "-O2 -c -Wall warns.c -lm",
        "-O2 -c -Wall -Werror warns.c",
        "-O2 -c -Werror warns.c -lm",
        "-O2 -c -Wno-such-thing add.c",
        "-O2 -c -std=c++17 add.c",
        "-O2 -c -march=nonsense add.c",
        "-O2 broken.c warns.c -Wall",
        "-O2 -c asm.c",
        "-O2 -c forbidden.c",
        "-O2 -c absent.c",
        "-O2 -c add.c --no-such-flag",
        "-O2 -c add.c -o absent/add.o",
        "-O2 add.c",
        "-O0 -S -o - add.c",
        "-S -o - add.c",
        "-O2 -S -o - -emit-llvm -Xclang -disable-llvm-passes add.c",
        "-O2 -c -o - plain.S",
        "-O0 -c add.c -###",
        "-O2 -c warning.c",
        "-flto -fuse-ld=lld -v",
        "-cc1 -E add.c",
        "--version",
        "--help",
        "-dumpmachine",
        "",
    ] {
        let expected = Ran::new(sandbox.command("env").arg(&clang).args(arguments.split_whitespace()));
        assert_eq!(Ran::new(sandbox.command("vplan cc").args(arguments.split_whitespace())), expected, "{arguments}");
    }
    assert_eq!(sandbox.list("tmp"), [""; 0]);
}

#[test]
fn a_failed_source_leaves_no_stale_object_and_stops_no_other() {
    let sandbox = Sandbox::new(&[("add.c", ADD), ("broken.c", "syntax error"), ("broken.o", "stale")]);
    sandbox.run("vplan cc -O2 -c broken.c add.c").exits(1);
    assert_eq!(sandbox.list("."), ["add.c", "add.o", "broken.c", "tmp"]);
}

#[test]
fn instrumentation_and_profiles_keep_vplan_on() {
    let sandbox = sources();
    sandbox.write("samples", "add:100:1\n 1: 100\n");
    sandbox.write("counts", ":ir\nother\n1\n1\n1\n");
    sandbox.run("llvm-profdata-22 merge counts -o counts.profdata").quietly();
    for flags in [
        "-fsanitize=address",
        "-fsanitize=undefined",
        "-fsanitize=thread",
        "--coverage",
        "-fsanitize-coverage=trace-pc-guard",
        "-fprofile-instr-generate -fcoverage-mapping",
        "-fprofile-generate",
        "-fprofile-use=counts.profdata",
        "-fprofile-sample-use=samples -g",
        "-ftime-trace",
    ] {
        let said =
            sandbox.run(&format!("VPLAN_FLAGS='--remarks json --verify-each' vplan cc -O2 -c add.c {flags}")).exits(0);
        assert_eq!(json_lines(&said)[0]["function"], "add", "{flags}");
    }
}

#[test]
fn for_an_unknown_target_it_warns_and_llvm_vectorizes() {
    let sandbox = sources();
    for (flags, cause) in [("--target=powerpc64le-linux-gnu", "powerpc64le"), ("-m32 -mavx2 -Werror", "i386")] {
        sandbox.run(&format!("clang-22 -O2 -c add.c {flags} -o clang.o")).quietly();
        let said = sandbox.run(&format!("vplan cc -O2 -c add.c {flags}")).exits(0);
        assert!(said.starts_with("vplan: warning: ") && said.ends_with("run on add.c in vplan's place\n"), "{said}");
        assert_has(&said, cause);
        assert!(sandbox.bytes("add.o") == sandbox.bytes("clang.o"), "{flags}");
    }
    sandbox.run("vplan cc -O2 -c add.c -m32 -w").quietly();
}

#[test]
fn assembly_in_the_source_sees_the_flags() {
    let sandbox = Sandbox::new(&[
        ("inc/blob", "data"),
        ("blob.c", &format!("{ADD}__asm__(\".data; .incbin \\\"blob\\\"; .text\");")),
    ]);
    sandbox.run("vplan cc -O2 -Iinc -c blob.c").quietly();
    sandbox.write("atomic.c", format!("{ADD}__asm__(\"ldaddal w1, w0, [x0]\");"));
    sandbox.run("vplan cc -O2 --target=aarch64-linux-gnu -march=armv8.1-a -c atomic.c").quietly();
}

#[test]
fn a_recorded_command_makes_the_same_object() {
    let sandbox = sources();
    sandbox.run("vplan cc -O2 -MJ k.json -c add.c").quietly();
    let object = sandbox.bytes("add.o");
    sandbox.write("add.o", "stale");
    let entry = &json_lines(sandbox.read("k.json").trim_end().trim_end_matches(','))[0];
    let words = entry["arguments"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    Ran::new(sandbox.command("env").args(words)).quietly();
    assert!(sandbox.bytes("add.o") == object);
}

#[test]
fn it_needs_no_temporary_folder() {
    assert_has(&sources().run("TMPDIR=absent vplan cc -O2 -c add.c -Rpass=loop-vectorize").exits(0), "vectorized loop");
}

#[test]
fn options_for_the_vectorizer_of_llvm_are_not_lost_in_silence() {
    let said = sources().run("vplan cc -O2 -c add.c -mllvm -force-vector-width=8").exits(0);
    assert_has(&said, "-mllvm -force-vector-width=8 has no effect on vplan");
}

#[test]
fn bad_vplan_flags_are_bad_usage() {
    let sandbox = sources();
    assert_has(&sandbox.run("VPLAN_FLAGS='--force-vf 3' vplan cc -O2 -c add.c").exits(2), "a power of two");
    assert_has(&sandbox.run("VPLAN_FLAGS=--fast vplan cc -O2 -c add.c").exits(2), "VPLAN_FLAGS");
    assert_has(&sandbox.run("VPLAN_FLAGS='\"' vplan cc -O2 -c add.c").exits(2), "unclosed quote");
    assert!(!sandbox.path("add.o").exists());
}

#[test]
fn llvm_bin_chooses_the_compiler_and_a_missing_one_says_what_to_install() {
    let sandbox = sources();
    assert_has(&sandbox.run("PATH=tmp vplan cc -c add.c").exits(1), "apt install clang-22 llvm-22-dev");
    assert_has(&sandbox.run("LLVM_BIN=tmp vplan cc -c add.c").exits(1), "LLVM_BIN is tmp, which has no clang: install");
    let version = Ran::new(sandbox.command("vplan cc --version").env("LLVM_BIN", llvm_bin(19))).quietly();
    assert_has(&version, "clang version 19.");
}

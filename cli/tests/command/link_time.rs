//! Thin and full link-time optimization.

use crate::counts::{at, reported, runs};
use crate::plugin::plugin;
use crate::sandbox::*;

/// The loop can be vectorized only once `step` has been inlined from the other file.
fn sources() -> Sandbox {
    let main = "#include <stdio.h>\nint step(int), a[1000];\nint main(int n, char **words) {
        for (int i = 0; i < 1000 * n; i++) a[i] = step(i);\n printf(\"%d\", a[999 / n]); }";
    Sandbox::new(&[("step.c", "int step(int x) { return 3 * x; }"), ("main.c", main), ("add.c", ADD)])
}

#[test]
fn loops_are_vectorized_at_the_link_and_not_before() {
    for (version, kind) in [(19, "thin"), (19, "full"), (22, "thin"), (22, "full")] {
        let sandbox = sources();
        let cc = format!(
            "LLVM_BIN={} VPLAN_FLAGS='--remarks json --verify-each' vplan cc -O2 -flto={kind}",
            llvm_bin(version).display()
        );
        sandbox.run(&format!("{cc} -c step.c main.c add.c")).quietly();
        assert_eq!(sandbox.run("llvm-dis-22 add.o -o -").quietly().matches("fadd").count(), 1, "{kind} in {version}");
        let said = sandbox.run(&format!("{cc} step.o main.o")).exits(0);
        assert_eq!(vectorized_functions(&said), ["main"], "{kind} in {version}");
        assert_eq!(json_lines(&said)[0]["location"], "main.c:4:9");
        assert_eq!(sandbox.run("./a.out").quietly(), "2997");
    }
}

#[test]
fn a_thin_cache_serves_only_objects_of_the_same_flags() {
    for version in [19, 22] {
        let sandbox = sources();
        let cc = |flags: &str| {
            format!("LLVM_BIN={} VPLAN_FLAGS='{flags}' vplan cc -O2 -flto=thin", llvm_bin(version).display())
        };
        sandbox.run(&format!("{} -c step.c main.c", cc(""))).quietly();
        let [first, other, again] = ["--force-vf 4", "--force-vf 16", "--force-vf 4"].map(|flags| {
            sandbox.run(&format!("{} step.o main.o -Wl,--thinlto-cache-dir=cache", cc(flags))).quietly();
            (sandbox.bytes("a.out"), sandbox.list("cache").len())
        });
        assert!(first.0 == again.0 && first.0 != other.0);
        assert!(first.1 < other.1 && other.1 == again.1);
    }
}

#[test]
fn lld_loads_the_plugin_by_itself() {
    let sandbox = sources();
    let plugin = plugin(&sandbox, 22).display().to_string();
    let flags = format!("-O2 -flto -fuse-ld=lld '-fpass-plugin={plugin}' '-Wl,--load-pass-plugin={plugin}'");
    let said = sandbox.run(&format!("VPLAN_FLAGS='--remarks json' clang-22 {flags} step.c main.c")).exits(0);
    assert_eq!(vectorized_functions(&said), ["main"]);
}

#[test]
fn objects_of_bitcode_need_no_flag_at_the_link() {
    let sandbox = sources();
    sandbox.run("vplan cc -O2 -flto -c step.c main.c").quietly();
    let said = sandbox.run("VPLAN_FLAGS='--remarks json' vplan cc step.o main.o").exits(0);
    assert_eq!(vectorized_functions(&said), ["main"]);
}

#[test]
fn a_link_without_the_flags_of_its_compiles_gets_one_warning() {
    for kind in ["thin", "full"] {
        let sandbox = sources();
        sandbox.run(&format!("VPLAN_FLAGS=--dispatch=x86-64-v3 vplan cc -O2 -flto={kind} -c step.c main.c")).quietly();
        let said = sandbox.run("vplan cc step.o main.o").exits(0);
        assert_eq!(said, "vplan: warning: `--dispatch=x86-64-v3` has no effect: set VPLAN_FLAGS for the link too\n");
    }
}

#[test]
fn another_linker_gets_a_warning() {
    let said = sources().run("vplan cc -O2 -flto -fuse-ld=bfd step.c main.c").exits(0);
    assert_has(&said, "runs LLVM's vectorizers and not vplan, unless the linker is lld");
}

#[test]
fn loops_are_counted_and_a_vector_library_is_linked() {
    let waves = "#include <math.h>\nfloat a[999];\nint main(int n, char **words) {
        for (int i = 0; i < 999 * n; i++) a[i] = sinf(i * 0.1f);\n return a[n] > 1; }";
    for kind in ["thin", "full"] {
        let sandbox = Sandbox::new(&[("k.c", waves)]);
        sandbox
            .run(&format!("VPLAN_FLAGS=--count vplan cc -O2 -ffast-math -flto={kind} k.c -Wl,--as-needed -lm"))
            .quietly();
        assert_has(&sandbox.run("nm a.out").quietly(), "_ZGVbN4v_sinf");
        sandbox.run("./a.out").quietly();
        assert_eq!(runs(at(&reported(&sandbox), "k.c:4:")), [1, 999]);

        sandbox.run(&format!("vplan cc -O2 -ffast-math -fveclib=none -flto={kind} -c k.c")).quietly();
        sandbox.run("vplan cc -O2 -flto k.o -lm").quietly();
        assert_lacks(&sandbox.run("nm a.out").quietly(), "_ZGV");
    }
}

//! The compilers as one word, under ccache; shell completions.

use crate::sandbox::*;

#[test]
fn the_links_compile_c_and_cxx() {
    let sandbox = Sandbox::new(&[("add.c", ADD), ("new.cpp", "int main() { return *new int(0); }")]);
    sandbox.run("vplan links .").quietly();
    assert_has(&sandbox.run("./vplan-cc -O2 -c add.c -Rpass=loop-vectorize").exits(0), "vectorized");
    sandbox.run("./vplan-c++ new.cpp").quietly();
    sandbox.run("./a.out").quietly();
}

#[test]
fn a_link_replaces_no_file() {
    let sandbox = Sandbox::new(&[("vplan-cc", "mine")]);
    assert_has(&sandbox.run("vplan links .").exits(1), "cannot make ./vplan-cc");
    assert_eq!(sandbox.read("vplan-cc"), "mine");
}

#[test]
fn ccache_reuses_an_object_only_under_the_same_flags() {
    let sandbox = Sandbox::new(&[("add.c", ADD)]);
    sandbox.run("vplan links .").quietly();
    let ccache = "CCACHE_DIR=cache CCACHE_COMPILERCHECK='%compiler% --vplan-identity' ccache";
    let [first, other, again] = ["--force-vf 4", "--force-vf 8", "--force-vf 4"].map(|flags| {
        sandbox.run(&format!("VPLAN_FLAGS='{flags}' {ccache} ./vplan-cc -O2 -c add.c")).quietly();
        sandbox.bytes("add.o")
    });
    assert!(first == again && first != other);
    let counts = sandbox.run(&format!("{ccache} --print-stats")).quietly();
    ["\ndirect_cache_hit\t1\n", "\ncache_miss\t2\n"].iter().for_each(|part| assert_has(&counts, part));
}

#[test]
fn completions_know_the_options() {
    assert_has(&Sandbox::new(&[]).run("vplan completions bash").quietly(), "--force-vf");
}

//! The header is what the source gives. `VPLAN_BLESS=1` writes it.

use std::process::Command;
use std::{env, fs};

use vplan_tests::tools;

use crate::host::package_path;

#[test]
fn it_is_up_to_date() {
    let config = cbindgen::Config::from_file(package_path("cbindgen.toml")).unwrap();
    let bindings =
        cbindgen::Builder::new().with_config(config).with_src(package_path("src/lib.rs")).generate().unwrap();
    let path = package_path("include/vplan.h");
    if env::var_os("VPLAN_BLESS").is_some_and(|value| value == "1") {
        bindings.write_to_file(&path);
    }
    let mut generated: Vec<u8> = Vec::new();
    bindings.write(&mut generated);
    assert!(fs::read(path).unwrap() == generated, "include/vplan.h is stale; VPLAN_BLESS=1 writes it");
}

#[test]
fn it_is_valid_c99_and_cpp() {
    for language in [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]] {
        let mut compiler = Command::new("cc");
        compiler.args(language).args(["-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only"]);
        tools::run(compiler.arg(package_path("include/vplan.h"))).unwrap();
    }
}

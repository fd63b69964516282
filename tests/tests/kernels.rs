//! Every kernel, vectorized and run, against its unoptimized build. `bench --sweep` has the full matrix of choices.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use itertools::Itertools;
use rayon::prelude::*;
use vplan_tests::{Choice, Floats, KernelFile, Runner, kernel_sources, tools, verify};
use vplan_vectorize::Tail;

static VPLAN: LazyLock<PathBuf> = LazyLock::new(|| tools::vplan().unwrap());

/// Checks every file with nothing forced, and with each of `forced`.
fn check(march: &str, floats: Floats, forced: &[Choice]) {
    let runner = Runner { worker: env!("CARGO_BIN_EXE_bench").into() };
    let vplan = &*VPLAN;
    let choices = [&[Choice::default()], forced].concat();
    let findings: Vec<_> = (kernel_sources().unwrap().par_iter())
        .filter(|source| KernelFile::supports(source, march, floats))
        .map(|source| verify(&runner, vplan, &KernelFile::new(source, march, floats).unwrap(), &choices, &[]).unwrap())
        .collect();
    let problems = findings.iter().flat_map(|findings| &findings.problems).join("\n");
    assert!(problems.is_empty(), "{problems}");
    for (index, choice) in choices.iter().enumerate() {
        assert!(findings.iter().any(|findings| findings.taken[index] > 0), "no loop was vectorized with {choice}");
    }
}

#[test]
fn x86_64() {
    check("x86-64", Floats::Strict, &[]);
}

#[test]
fn x86_64_v3() {
    assert!(is_x86_feature_detected!("avx2"), "the tests need a CPU with AVX2");
    let forced = [
        Choice::forced(4, 1, Tail::Fold),
        Choice::forced(8, 2, Tail::Overlap),
        Choice::forced(16, 1, Tail::Epilogue).with_epilogue_vf(2),
    ];
    check("x86-64-v3", Floats::Strict, &forced);
}

#[test]
fn x86_64_v3_with_default_floats() {
    check("x86-64-v3", Floats::Default, &[]);
}

#[test]
fn x86_64_v4() {
    if !is_x86_feature_detected!("avx512bw") {
        // The test harness would swallow `eprintln!`.
        return writeln!(io::stderr(), "\n*** NOT CHECKED: x86-64-v4, because this CPU has no AVX-512 ***\n").unwrap();
    }
    check("x86-64-v4", Floats::Strict, &[Choice::forced(16, 2, Tail::Masked)]);
}

#[test]
fn aarch64() {
    check("aarch64", Floats::Strict, &[]);
}

#[test]
fn every_plain_loop_is_vectorized() {
    let file = KernelFile::new(&tools::package_dir().join("kernels/plain.c"), "x86-64-v3", Floats::Strict).unwrap();
    let (_, remarks) = file.vectorize(&VPLAN, &[]).unwrap();
    for kernel in &file.kernels {
        let loops = remarks.iter().filter(|remark| remark.function == kernel.name).collect_vec();
        assert!(!loops.is_empty() && loops.iter().all(|remark| remark.vectorized), "{}: {loops:?}", kernel.name);
    }
}

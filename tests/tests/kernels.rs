//! Every kernel, vectorized and run, against its unoptimized build. `bench --sweep` has the full matrix of choices.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use itertools::Itertools;
use rayon::prelude::*;
use vplan_tests::{Choice, Floats, KernelFile, Runner, kernel_sources, tools, verify};
use vplan_vectorize::Tail;

static VPLAN: LazyLock<PathBuf> = LazyLock::new(|| tools::vplan().unwrap());

/// Checks each `step`th file from the `first` on. They take turns at `choices`, and all get `common` too.
fn check(march: &str, floats: Floats, (first, step): (usize, usize), common: &[Choice], choices: &[Choice]) {
    let runner = Runner { worker: env!("CARGO_BIN_EXE_bench").into() };
    let vplan = &*VPLAN;
    let sources = kernel_sources().unwrap().into_iter().filter(|source| KernelFile::supports(source, march, floats));
    let jobs = sources.skip(first).step_by(step).zip((0..choices.len()).cycle()).collect_vec();
    let findings: Vec<_> = (jobs.par_iter())
        .map(|(source, turn)| {
            let (file, own) = (KernelFile::new(source, march, floats).unwrap(), [&[choices[*turn]], common].concat());
            (*turn, verify(&runner, vplan, &file, &own, &[]).unwrap())
        })
        .collect();
    let problems = findings.iter().flat_map(|(_, findings)| &findings.problems).join("\n");
    assert!(problems.is_empty(), "{problems}");
    for (index, choice) in choices.iter().enumerate() {
        let is_taken = findings.iter().any(|(turn, findings)| *turn == index && findings.taken[0] > 0);
        assert!(is_taken, "no loop was vectorized with {choice}");
    }
}

#[test]
fn x86_64() {
    let choices = [
        Choice::default(),
        Choice::forced(2, 4, Tail::Scalar),
        Choice::forced(4, 1, Tail::Fold),
        Choice::forced(16, 1, Tail::Overlap),
    ];
    check("x86-64", Floats::Strict, (1, 3), &[], &choices);
}

#[test]
fn x86_64_v3() {
    assert!(is_x86_feature_detected!("avx2"), "the tests need a CPU with AVX2");
    let choices = [
        Choice::forced(8, 1, Tail::Masked),
        Choice::forced(2, 1, Tail::Scalar),
        Choice::forced(8, 2, Tail::Overlap),
        Choice::forced(4, 2, Tail::Fold),
        Choice::forced(8, 4, Tail::Epilogue).with_epilogue_vf(8),
        Choice::forced(16, 1, Tail::Epilogue).with_epilogue_vf(2),
    ];
    check("x86-64-v3", Floats::Strict, (0, 1), &[Choice::default()], &choices);
}

#[test]
fn x86_64_v3_with_default_floats() {
    let choices = [Choice::forced(4, 2, Tail::Epilogue).with_epilogue_vf(2), Choice::default()];
    check("x86-64-v3", Floats::Default, (2, 3), &[], &choices);
}

#[test]
fn x86_64_v4() {
    if !is_x86_feature_detected!("avx512bw") {
        // The test harness would swallow `eprintln!`.
        return writeln!(io::stderr(), "\n*** NOT CHECKED: x86-64-v4, because this CPU has no AVX-512 ***\n").unwrap();
    }
    let choices = [
        Choice::default(),
        Choice::forced(16, 2, Tail::Masked),
        Choice::forced(16, 1, Tail::Epilogue).with_epilogue_vf(4),
        Choice::forced(32, 2, Tail::Fold),
    ];
    check("x86-64-v4", Floats::Strict, (0, 3), &[], &choices);
}

#[test]
fn aarch64() {
    let choices = [Choice::default(), Choice::forced(4, 1, Tail::Overlap), Choice::forced(4, 2, Tail::Scalar)];
    check("aarch64", Floats::Strict, (0, 1), &[], &choices);
}

/// Checks one build of each file at all of `bits`. A file comes with its choice, which some loop must take.
fn check_scalable(march: &str, bits: &[u32], jobs: &[(&str, Choice)]) {
    let runner = Runner { worker: env!("CARGO_BIN_EXE_bench").into() };
    let problems_of = |&(name, choice): &(&str, Choice)| {
        let mut file = KernelFile::new(&tools::package_dir().join("kernels").join(name), march, Floats::Strict)?;
        file.vector_bits = bits.into();
        let mut findings = verify(&runner, &VPLAN, &file, &[choice], &[])?;
        if findings.taken[0] == 0 {
            findings.problems.push(format!("{}: no loop was vectorized with {choice}", file.title()));
        }
        anyhow::Ok(findings.problems)
    };
    let problems = jobs.par_iter().map(problems_of).collect::<Result<Vec<_>, _>>().unwrap().concat();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

const SCALABLE_FILES: [&str; 5] = ["plain.c", "shapes.c", "exits.c", "carried.c", "nests.c"];

#[test]
fn sve() {
    check_scalable("armv9-a", &[128, 2048], &SCALABLE_FILES.map(|name| (name, Choice::default())));
}

#[test]
fn sve_with_forced_choices() {
    let jobs = [
        ("plain.c", Choice::forced(4, 2, Tail::Fold).with_scalable(true)),
        ("carried.c", Choice::forced(2, 1, Tail::Scalar).with_scalable(true)),
    ];
    check_scalable("neoverse-v1", &[512], &jobs);
}

#[test]
fn riscv() {
    check_scalable("rv64gcv", &[128, 1024], &SCALABLE_FILES.map(|name| (name, Choice::default())));
}

#[test]
fn riscv_with_forced_choices() {
    let jobs = [
        ("plain.c", Choice::forced(2, 2, Tail::Scalar).with_scalable(true)),
        ("carried.c", Choice::forced(4, 1, Tail::Fold).with_scalable(true)),
        ("short.c", Choice::default().with_scalable(false)),
    ];
    check_scalable("rv64gcv", &[256], &jobs);
}

#[test]
fn plain_loops_get_scalable_vectors() {
    for march in ["neoverse-v1", "rv64gcv"] {
        let file = KernelFile::new(&tools::package_dir().join("kernels/plain.c"), march, Floats::Strict).unwrap();
        let (_, remarks) = file.vectorize(&VPLAN, &[]).unwrap();
        for name in ["axpy", "xor_bytes", "sum_words", "masked_update"] {
            let is_scalable = remarks.iter().any(|remark| remark.function == name && remark.scalable == Some(true));
            assert!(is_scalable, "{name} at {march}");
        }
    }
}

#[test]
fn wasm32() {
    let choices = [Choice::default(), Choice::forced(4, 2, Tail::Scalar)];
    check("wasm32", Floats::Strict, (0, 3), &[], &choices);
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

/// Each of these has another share of conversions that are instructions.
#[test]
fn halves_are_vectorized_and_right_with_and_without_instructions() {
    let runner = Runner { worker: env!("CARGO_BIN_EXE_bench").into() };
    ["x86-64", "x86-64-v3"].par_iter().for_each(|march| {
        let file = KernelFile::new(&tools::package_dir().join("kernels/halves.c"), march, Floats::Strict).unwrap();
        let problems = verify(&runner, &VPLAN, &file, &[Choice::default()], &[]).unwrap().problems;
        assert!(problems.is_empty(), "{}", problems.join("\n"));

        let (ir, remarks) = file.vectorize(&VPLAN, &[]).unwrap();
        // The additions of a dot product stay in order, and no vector conversion rounds long integers as scalar code does.
        let may_stay = |name: &str| name.ends_with("_block") || name.ends_with("_dot") || name == "bf16_from_words";
        for kernel in file.kernels.iter().filter(|kernel| !may_stay(&kernel.name)) {
            let is_vectorized = remarks.iter().any(|remark| remark.function == kernel.name && remark.vectorized);
            assert!(is_vectorized, "{} at {march}", kernel.name);
        }
        let blocks = ir.split("\ndefine").filter(|text| text.lines().next().unwrap().contains("_add_eight("));
        assert_eq!(blocks.filter(|block| block.contains("fadd <")).count(), 2, "{march}");
    });
}

#[test]
fn nests_over_matrices_get_schedules() {
    [("matrices.c", 9), ("numerical.c", 26), ("containers.cpp", 5)].par_iter().for_each(|&(name, least)| {
        let file = KernelFile::new(&tools::package_dir().join("kernels").join(name), "x86-64-v3", Floats::Strict);
        let (ir, _) = file.unwrap().vectorize(&VPLAN, &[]).unwrap();
        let scheduled = ir.split("\ndefine").filter(|function| function.contains("\nnest.scheduled")).count();
        assert!(scheduled >= least, "only {scheduled} functions of {name} have one");
    });
}

//! A remark that says "vectorized" must be true at run time: some ordinary input has to get past the loop's checks.

use std::path::PathBuf;

use itertools::Itertools;
use rayon::prelude::*;
use vplan_tests::{Floats, Kernel, KernelFile, Runner, kernel_sources, tools};

/// The IR with a trap in the main stage of each function's `position`th vectorized loop, and those functions.
///
/// Fast paths are for different runs, such as of three channels and of four. All the stages from the first of them on count as one.
fn with_traps(ir: &str, position: usize) -> (String, Vec<&str>) {
    let (mut lines, mut trapping) = (Vec::new(), Vec::new());
    let (mut function, mut seen, mut is_entering, mut is_due) = ("", 0, false, false);
    let mut has_paths = false;
    for line in ir.lines() {
        if line.starts_with("define") {
            function = line.split(['@', '(']).find(|name| line.contains(&format!("@{name}("))).unwrap();
            (seen, has_paths) = (0, false);
        } else if line.starts_with("fast.gate") {
            has_paths = true;
        } else if line.starts_with("vector.body") && has_paths {
            is_due = seen == position;
        } else if line.starts_with("vector.entry") {
            is_entering = true;
        } else if line.starts_with("vector.not-by-rows") && !has_paths {
            // The main stage of a nest that may be interchanged has a second form.
            is_entering = true;
            seen -= 1;
        } else if line.starts_with("vector.not-needed") && !has_paths {
            // A main stage of one round has no block to put a trap in, and the next body is that of a stage behind it.
            is_entering = false;
        } else if line.starts_with("vector.body") && is_entering {
            is_due = seen == position;
            is_entering = false;
            seen += 1;
        } else if is_due && !line.contains(" = phi ") {
            lines.push(r#"  call void asm sideeffect "ud2", ""()"#);
            trapping.push(function);
            is_due = false;
        }
        lines.push(line);
    }
    (lines.join("\n"), trapping)
}

#[test]
fn the_main_stage_of_each_vectorized_loop_is_entered() {
    let runner = Runner { worker: env!("CARGO_BIN_EXE_bench").into() };
    let vplan = tools::vplan().unwrap();
    let outcomes_of = |source: &PathBuf| {
        let file = KernelFile::new(source, "x86-64-v3", Floats::Strict).unwrap();
        let (ir, _) = file.vectorize(&vplan, &[]).unwrap();
        let mut outcomes = Vec::new();
        for (text, trapping) in (0..).map(|position| with_traps(&ir, position)).take_while(|it| !it.1.is_empty()) {
            let builds = [file.build(&text).unwrap()];
            let is_timed = |kernel: &&Kernel| kernel.timed_n > 0 && !kernel.is_square();
            for kernel in file.kernels.iter().filter(is_timed).filter(|it| trapping.iter().any(|name| it.owns(name))) {
                let has_trapped = runner.check_exactly(&file, kernel, &builds).unwrap()[0].is_some();
                outcomes.push((kernel.name.clone(), has_trapped));
            }
        }
        outcomes
    };
    // The searches of the first are meant to end before any vector. The others have loops for which guesses are wrong.
    let is_exempt =
        |source: &PathBuf| ["tokens.c", "everyday.rs", "surprises.cpp"].iter().any(|name| source.ends_with(name));
    let sources = kernel_sources().unwrap().into_iter().filter(|source| !is_exempt(source)).collect_vec();
    let outcomes: Vec<_> = sources.par_iter().flat_map(outcomes_of).collect();
    assert!(outcomes.len() > 150, "only {} loops were found", outcomes.len());
    let never_entered = outcomes.iter().filter(|(_, has_trapped)| !has_trapped).map(|(name, _)| name).collect_vec();
    assert_eq!(never_entered, Vec::<&String>::new());
}

#[test]
fn each_schedule_of_a_nest_over_matrices_is_entered() {
    let runner = Runner { worker: env!("CARGO_BIN_EXE_bench").into() };
    let vplan = tools::vplan().unwrap();
    for (name, least) in [("matrices.c", 11), ("numerical.c", 26), ("containers.cpp", 4)] {
        let source = tools::package_dir().join("kernels").join(name);
        let file = KernelFile::new(&source, "x86-64-v3", Floats::Strict).unwrap();
        let (ir, _) = file.vectorize(&vplan, &[]).unwrap();
        let with_trap = |line: &str| match line.starts_with("nest.scheduled") {
            true => format!("{line}\n  call void asm sideeffect \"ud2\", \"\"()"),
            false => line.to_owned(),
        };
        let builds = [file.build(&ir.lines().map(with_trap).join("\n")).unwrap()];
        let scheduled = ir.split("\ndefine").filter(|function| function.contains("\nnest.scheduled")).count();
        let timed = file.kernels.iter().filter(|kernel| kernel.timed_n > 0).collect_vec();
        let has_trapped = |kernel: &&&Kernel| runner.check_exactly(&file, kernel, &builds).unwrap()[0].is_some();
        assert_eq!(timed.par_iter().filter(has_trapped).count(), scheduled, "in {name}");
        assert!(scheduled >= least, "only {scheduled} functions of {name} have a schedule");
    }
}

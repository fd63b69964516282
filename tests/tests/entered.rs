//! A remark that says "vectorized" must be true at run time: some ordinary input has to get past the loop's checks.

use std::path::PathBuf;

use itertools::Itertools;
use rayon::prelude::*;
use vplan_tests::{Floats, Kernel, KernelFile, Runner, kernel_sources, tools};

/// The IR with a trap in the main stage of each function's `position`th vectorized loop, and those functions.
///
/// Fast paths are for different runs, such as of three channels and of four. All the stages from the first of them on count as one.
/// In a function with a schedule, that stands for all its loops.
fn with_traps(ir: &str, position: usize) -> (String, Vec<&str>) {
    let (mut lines, mut trapping) = (Vec::new(), Vec::new());
    let scheduled = ir.split("\ndefine").filter(|text| text.contains("\nnest.scheduled")).collect_vec();
    let mut has_schedule = false;
    let (mut function, mut seen, mut is_entering, mut is_due) = ("", 0, false, false);
    let mut has_paths = false;
    for line in ir.lines() {
        if line.starts_with("define") {
            function = line.split(['@', '(']).find(|name| line.contains(&format!("@{name}("))).unwrap();
            (seen, has_paths) = (0, false);
            has_schedule = scheduled.iter().any(|text| text.starts_with(&line["define".len()..]));
        } else if has_schedule && !is_due {
            is_due = position == 0 && line.starts_with("nest.scheduled");
        } else if line.starts_with("fast.gate") {
            has_paths = true;
        } else if line.starts_with("vector.body") && has_paths {
            is_due = seen == position;
        } else if line.starts_with("vector.entry") {
            is_entering = true;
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
            let is_timed = |kernel: &&Kernel| kernel.timed_n > 0;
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
    // Its first loop has a version for rows of one cell. That its count is then one too is hidden by two kinds of extension.
    assert_eq!(never_entered, ["common_subsequence"]);
}

//! Checks a kernel file under many choices at once.

use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;

use crate::{Choice, KernelFile, Runner};

/// What [`verify`] found.
#[derive(Debug, Default)]
pub struct Findings {
    /// Each wrong kernel, each choice that was ignored for no reason, and each build that failed.
    pub problems: Vec<String>,
    /// For each choice, the number of loops that were vectorized in just that way.
    pub taken: Vec<usize>,
}

/// Runs vplan on a file with each choice and with `options`, reads its remarks, and checks every kernel.
pub fn verify(
    runner: &Runner,
    vplan: &Path,
    file: &KernelFile,
    choices: &[Choice],
    options: &[String],
) -> Result<Findings> {
    let vectorize =
        |choice: &Choice| file.vectorize(vplan, &[&["--verify-each".into()], &choice.options()[..], options].concat());
    let outputs: Vec<_> = choices.par_iter().map(vectorize).collect();

    let mut findings = Findings { taken: vec![0; choices.len()], ..Findings::default() };
    let mut report = |choice: &Choice, text| findings.problems.push(format!("{}, {choice}: {text}", file.title()));
    let mut modules = Vec::new();
    for ((choice, output), taken) in choices.iter().zip(outputs).zip(&mut findings.taken) {
        match output {
            Ok((ir, remarks)) => {
                if remarks.is_empty() {
                    report(choice, "no remark on any loop".into());
                }
                *taken = remarks.iter().filter(|remark| choice.is_taken(remark)).count();
                for remark in remarks.iter().filter(|remark| !choice.is_taken(remark) && !choice.is_excused(remark)) {
                    report(choice, format!("not taken, and no blocker says why: {remark:?}"));
                }
                modules.push((choice, ir));
            }
            Err(error) => report(choice, format!("{error:#}")),
        }
    }

    // Choices that give the same IR share a build, under the name of the first.
    let modules = modules.iter().unique_by(|(_, ir)| ir).collect_vec();
    let built: Vec<_> = modules.par_iter().map(|(choice, ir)| (*choice, file.build(ir))).collect();
    let mut names = Vec::new();
    let mut builds = Vec::new();
    for (choice, build) in built {
        match build {
            Ok(build) => {
                names.push(choice);
                builds.push(build);
            }
            Err(error) => report(choice, format!("{error:#}")),
        }
    }
    for (kernel, faults) in file.kernels.iter().zip(runner.check(file, &builds).context(file.title())?) {
        for (choice, fault) in names.iter().zip(faults) {
            if let Some(fault) = fault {
                report(choice, format!("{}: {fault}", kernel.name));
            }
        }
    }
    Ok(findings)
}

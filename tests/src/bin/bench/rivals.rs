//! One file's table of vplan's choice beside the fastest that can be forced on it. That is the test of the cost model.

use std::path::Path;

use anyhow::{Context, Result};
use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use vplan_tests::{Choice, KernelFile, Runner, geometric_mean};
use vplan_vectorize::Tail;

/// The fastest of many builds owes something to luck, so this many are timed again.
const FINALISTS: usize = 3;

pub fn race(runner: &Runner, vplan: &Path, file: &KernelFile, options: &[String]) -> Result<()> {
    let widths = iproduct!([4, 8, 16, 32, 64], [1, 2, 4]).map(|(vf, uf)| Choice {
        vf: Some(vf),
        uf: Some(uf),
        ..Choice::default()
    });
    let tails = Tail::ALL.iter().map(|&tail| Choice { tail: Some(tail), ..Choice::default() });
    let choices = [Choice::default()].into_iter().chain(widths).chain(tails).collect_vec();
    let build = |choice: &Choice| file.build(&file.vectorize(vplan, &[&choice.options()[..], options].concat())?.0);
    let builds = choices.par_iter().map(build).collect::<Result<Vec<_>>>()?;

    println!("\n{}\n{:22}{:>10}{:>8}", file.title(), "", "vplan ns", "forced");
    let mut gains: Vec<f64> = Vec::new();
    for kernel in file.kernels.iter().filter(|kernel| kernel.timed_n > 0) {
        let times = runner.time(file, kernel, &builds.iter().collect_vec())?;
        let fastest = (1..builds.len()).sorted_by(|&a, &b| times[a].total_cmp(&times[b])).take(FINALISTS);
        let finalists = [0].into_iter().chain(fastest).collect_vec();
        let times = runner.time(file, kernel, &finalists.iter().map(|&it| &builds[it]).collect_vec())?;
        let best = (1..times.len()).min_by(|&a, &b| times[a].total_cmp(&times[b])).context("nothing was timed")?;
        gains.push(times[0] / times[best]);
        println!("{:22}{:10.0}{:8.2}  {}", kernel.name, times[0], times[0] / times[best], choices[finalists[best]]);
    }
    geometric_mean(gains.into_iter()).into_iter().for_each(|mean| println!("{:32}{mean:8.2}", "geometric mean"));
    Ok(())
}

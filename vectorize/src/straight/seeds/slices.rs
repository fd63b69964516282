//! Cuts runs of like values into slices that fit a register, and tries them, widest first.

use itertools::Itertools;
use vplan_ir::Value;

use crate::SeedKind;
use crate::straight::affinity::affinity;
use crate::straight::driver::{Attempt, Driver, Trial};
use crate::straight::slp::Slp;
use crate::straight::tree::Tree;

/// How many values a slice may have.
const COUNTS: [usize; 10] = [64, 32, 16, 8, 7, 6, 5, 4, 3, 2];
/// How many slices are tried as one patch.
const MAX_TOGETHER: usize = 16;
/// Neighbours with this affinity are alike for two levels, or take their operands from one vector.
const PROMISING: u32 = 5;

/// Values that could be neighbours in a vector, in that order.
pub(super) struct Run {
    pub values: Vec<Value>,
    /// The bits that each takes in a register.
    pub bits: Vec<u32>,
}

/// Whether like values, which no store asks for, are worth growing a tree from.
pub(super) fn is_promising(slp: &mut Slp<'_>, values: &[Value]) -> bool {
    let pairs = values.iter().tuple_windows().take(3);
    let scores = pairs.map(|(&left, &right)| affinity(&slp.editor, &mut slp.memory, left, right)).collect_vec();
    scores.iter().sum::<u32>() >= PROMISING * scores.len() as u32
}

pub(super) fn try_runs(driver: &mut Driver<'_, '_>, kind: SeedKind, runs: &[Run]) {
    let most = runs.iter().map(|run| run.values.len()).max().unwrap_or(0);
    for count in COUNTS.into_iter().filter(|&count| count <= most) {
        let undecided = runs.iter().flat_map(|run| try_slices(driver, kind, run, count)).collect_vec();
        for batch in &undecided.into_iter().chunks(MAX_TOGETHER) {
            try_together(driver, kind, batch.collect());
        }
    }
}

/// Tries the slices of `count` values in a run. Gives those that grew into a tree, and might do better with others.
fn try_slices<'r>(
    driver: &mut Driver<'_, '_>,
    kind: SeedKind,
    run: &'r Run,
    count: usize,
) -> Vec<(&'r [Value], Trial)> {
    let mut start = 0;
    let mut undecided = Vec::new();
    while let Some(slice) = run.values.get(start..start + count) {
        let is_open = |&value: &Value| driver.slp.editor.is_placed(value);
        let bits: u32 = run.bits[start..start + count].iter().sum();
        // An odd number is a vector only if it is all that is left.
        let has_neighbour = || run.values[..start].last().into_iter().chain(run.values.get(start + count)).any(is_open);
        let is_slice = bits <= driver.slp.subject.target.vector_bits
            && slice.iter().all(is_open)
            && (count.is_power_of_two() || !has_neighbour());
        if !is_slice {
            start += 1;
            continue;
        }
        let seeder = seeder(vec![slice]);
        let trial = driver.assess(&seeder);
        let is_hopeless = trial.is_hopeless();
        if is_hopeless
            || !driver.decides_by_cost()
            || (trial.gain() > 0.0 && trial.is_isomorphic() && count.is_power_of_two())
        {
            let attempt = driver.settle(kind, slice, &seeder, trial);
            start += if attempt == Attempt::NoTree { 1 } else { count };
        } else {
            undecided.push((slice, trial));
            start += count;
        }
    }
    undecided
}

/// Trees that share their scalars each pay for extracts that the others would remove, so they are costed as one patch too.
/// A mixed slice may also do better in two parts, which a later round then finds.
fn try_together(driver: &mut Driver<'_, '_>, kind: SeedKind, mut batch: Vec<(&[Value], Trial)>) {
    batch.retain(|(slice, _)| slice.iter().all(|&value| driver.slp.editor.is_placed(value)));
    let slices = batch.iter().map(|&(slice, _)| slice).collect_vec();
    let apart: f64 = batch.iter().map(|(_, trial)| trial.gain().max(0.0)).sum();
    let whole = seeder(slices.clone());
    let together = (slices.len() > 1).then(|| driver.assess(&whole)).filter(|trial| trial.gain() > apart);

    let best = together.as_ref().map_or(apart, Trial::gain);
    let parts = slices.iter().flat_map(|slice| slice.chunks(slice.len().next_power_of_two() / 2));
    let parts = parts.filter(|part| part.len() > 1).collect_vec();
    if best > 0.0 && !parts.is_empty() && driver.assess(&seeder(parts)).gain() > best {
        return;
    }
    if together.is_some_and(|trial| driver.settle(kind, &slices.concat(), &whole, trial) == Attempt::Kept) {
        return;
    }
    for (slice, trial) in batch {
        if slice.iter().all(|&value| driver.slp.editor.is_placed(value)) {
            driver.settle(kind, slice, &seeder(vec![slice]), trial);
        }
    }
}

fn seeder(slices: Vec<&[Value]>) -> impl Fn(&mut Tree<'_, '_>) {
    move |tree| {
        for slice in &slices {
            if slice.iter().all(|&value| tree.slp.editor.is_placed(value)) {
                tree.visit(slice, None);
            }
        }
    }
}

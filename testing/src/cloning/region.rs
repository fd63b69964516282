//! A clone of a region is isomorphic to it, and can take its place.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan::isomorphism::compare_regions;
use vplan::{BlockId, Copied, Plan};
use vplan_recipes::{Recipe, ValueId, Values};

use super::{Reference, clone_failure, runs_alike};
use crate::Failure;

/// Clones the region at `position` in deep order into a twin of `source`: from the twin itself, or from `source`.
pub(super) fn check(
    source: &Plan,
    position: usize,
    from_other: bool,
    reference: Option<&Reference<'_>>,
) -> Result<(), Failure> {
    let mut twin = source.duplicate();
    let ours = source.deep_order(None);
    let theirs = twin.deep_order(None);
    let region = theirs[position];
    let parent = twin.parent(theirs[position]);
    let results =
        |plan: &Plan| plan.recipes_in(None).into_iter().flat_map(|id| plan[id].results().to_vec()).collect_vec();
    let twins: FxHashMap<ValueId, ValueId> = results(source).into_iter().zip(results(&twin)).collect();

    let (copied, blocks, values): (Copied, FxHashMap<BlockId, BlockId>, FxHashMap<ValueId, ValueId>) = if from_other {
        let copied = twin.clone_region_from(source, ours[position], parent, &mut |old| twins[&old]);
        (copied, ours.iter().copied().zip(theirs.iter().copied()).collect(), twins.clone())
    } else {
        let same = (theirs.iter().map(|&block| (block, block)).collect(), twins.values().map(|&id| (id, id)).collect());
        (twin.clone_region(region, parent), same.0, same.1)
    };
    let original = if from_other { ours[position] } else { region };
    let copy = copied.block(original).expect("the region was copied");
    compare_regions((source, ours[position]), (&twin, copy), &|old, new| twins.get(&old) == Some(&new)).map_err(
        |difference| clone_failure("a region's clone is not isomorphic", &difference.to_string(), source, &twin),
    )?;

    let exits = copied.side_exits().iter().map(|exit| (blocks[&exit.from], exit.landing, blocks[&exit.to]));
    let exits = exits.chain(twin.successors(region).iter().map(|&after| (region, copy, after))).collect_vec();
    exits.into_iter().for_each(|(from, new, to)| add_edge_like(&mut twin, from, new, to));
    // Each value is replaced by its own copy, so the order does not matter.
    for (&old, &value) in &values {
        let Some(new) = copied.value(old) else { continue };
        twin.replace_uses_if(value, new, |plan, user| !plan.is_inside(plan.block_of(user), region));
    }
    let before = twin.predecessors(region)[0];
    remove_region(&mut twin, region);
    twin.connect(before, copy);

    let fail = |kind: &str, cause: String| clone_failure(kind, &cause, source, &twin);
    twin.verify().map_err(|error| fail("a region's clone is invalid in its place", error.to_string()))?;
    runs_alike(&twin, reference).map_err(|cause| fail("a region's clone runs differently", cause))
}

fn edit_phis(plan: &mut Plan, block: BlockId, change: impl Fn(&mut Values)) {
    for id in plan.phis(block).collect_vec() {
        plan.edit(id, |phi| {
            if let Recipe::WidenPhi { incoming, .. } = phi {
                change(incoming);
            }
        });
    }
}

/// Adds an edge from `new` that gives the phis of `to` what the edge from `like` gives them.
fn add_edge_like(plan: &mut Plan, like: BlockId, new: BlockId, to: BlockId) {
    let position = plan.predecessors(to).iter().position(|&from| from == like).expect("the edge exists");
    plan.connect(new, to);
    edit_phis(plan, to, |incoming| incoming.push(incoming[position]));
}

fn remove_region(plan: &mut Plan, region: BlockId) {
    for to in plan.shallow_successors(region).into_iter().unique() {
        let gone = plan.predecessors(to).iter().positions(|&from| plan.is_inside(from, region)).collect_vec();
        edit_phis(plan, to, |incoming| gone.iter().rev().for_each(|&position| _ = incoming.remove(position)));
    }
    plan.deep_order(Some(region)).into_iter().rev().chain([region]).for_each(|block| plan.remove_block(block));
}

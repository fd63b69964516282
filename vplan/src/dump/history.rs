//! Marks what changed between two snapshots of one plan. Recipes and blocks are matched by their ids.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::labels::Labels;
use super::snapshot::{Changes, Line, Mark, Node};
use super::{Printer, Snapshot};
use crate::{BlockId, Plan, RecipeId};

/// Takes snapshots of one plan as transforms change it. A value keeps its label from each to the next.
///
/// A [duplicate](Plan::duplicate) has ids of its own, so it needs a history of its own.
#[derive(Debug, Default)]
pub struct History {
    labels: Labels,
    /// With nothing marked.
    latest: Option<Snapshot>,
}

impl History {
    /// The plan as it is now, marked with what differs from the last time.
    pub fn record(&mut self, plan: &Plan) -> Snapshot {
        let printer = Printer::continuing(plan, std::mem::take(&mut self.labels));
        let mut snapshot = Snapshot::printed_by(plan, &printer);
        self.labels = printer.labels;
        if let Some(before) = self.latest.replace(snapshot.clone()) {
            mark_recipes(&mut snapshot, &before);
            restore_removed_recipes(&mut snapshot, &before);
            let blocks = mark_blocks(&mut snapshot, &before);
            let count = |mark| snapshot.nodes.iter().flat_map(|node| &node.lines).filter(|l| l.mark == mark).count();
            let [added, changed, moved, removed] = [Mark::Added, Mark::Changed, Mark::Moved, Mark::Removed].map(count);
            snapshot.changes = Changes { added, changed, moved, removed, blocks };
        }
        snapshot
    }
}

/// Each recipe's block, its position there, and its line.
fn places(snapshot: &Snapshot) -> FxHashMap<RecipeId, (BlockId, usize, &Line)> {
    let lines = snapshot.nodes.iter().flat_map(|node| node.lines.iter().enumerate().map(move |line| (node.id, line)));
    lines.map(|(block, (position, line))| (line.id, (block, position, line))).collect()
}

fn mark_recipes(now: &mut Snapshot, before: &Snapshot) {
    let old = places(before);
    for node in &mut now.nodes {
        let position_here = |id| old.get(&id).filter(|place| place.0 == node.id).map(|place| place.1);
        let unmoved = longest_ascent(node.lines.iter().filter_map(|line| position_here(line.id)));
        for line in &mut node.lines {
            (line.mark, line.was) = match old.get(&line.id) {
                None => (Mark::Added, None),
                Some((.., old)) if old.text != line.text => (Mark::Changed, Some(old.text.clone())),
                _ if position_here(line.id).is_some_and(|at| unmoved.binary_search(&at).is_ok()) => (Mark::Same, None),
                _ => (Mark::Moved, None),
            };
        }
    }
}

/// The most numbers that ascend in the order given. The others are the fewest that have to move.
fn longest_ascent(numbers: impl Iterator<Item = usize>) -> Vec<usize> {
    // The least last number of an ascent of each length, and what comes before each number.
    let mut ends = Vec::new();
    let mut previous = FxHashMap::default();
    for number in numbers {
        let length = ends.partition_point(|&end| end < number);
        previous.extend(ends[..length].last().map(|&end| (number, end)));
        ends.splice(length..ends.len().min(length + 1), [number]);
    }
    std::iter::successors(ends.last().copied(), |number| previous.get(number).copied()).sorted().collect()
}

/// Shows each recipe that is gone where it was or, if its block is gone too, after the recipe that was before it.
fn restore_removed_recipes(now: &mut Snapshot, before: &Snapshot) {
    let mut after: FxHashMap<(BlockId, Option<RecipeId>), Vec<Line>> = FxHashMap::default();
    let new = places(now);
    let blocks = by_id(now);
    let mut anchor = (now.nodes[0].id, None);
    for node in &before.nodes {
        let stays = node.region.is_none() && blocks.contains_key(&node.id);
        anchor = if stays { (node.id, None) } else { anchor };
        for line in &node.lines {
            match new.get(&line.id) {
                Some(&(block, ..)) if block == node.id || !stays => anchor = (block, Some(line.id)),
                Some(_) => {}
                None => after.entry(anchor).or_default().push(Line { mark: Mark::Removed, ..line.clone() }),
            }
        }
    }
    for node in &mut now.nodes {
        let first = after.remove(&(node.id, None)).unwrap_or_default();
        for line in std::mem::replace(&mut node.lines, first) {
            let removed = after.remove(&(node.id, Some(line.id))).unwrap_or_default();
            node.lines.extend([line].into_iter().chain(removed));
        }
    }
}

fn by_id(snapshot: &Snapshot) -> FxHashMap<BlockId, &Node> {
    snapshot.nodes.iter().map(|node| (node.id, node)).collect()
}

/// Gives the number of blocks that are marked or gone.
fn mark_blocks(now: &mut Snapshot, before: &Snapshot) -> usize {
    let shape = |snapshot: &Snapshot, node: &Node| {
        let successors = node.successors.iter().map(|&to| snapshot.nodes[to].id).collect_vec();
        (successors, node.region.map(|frame| frame.kind))
    };
    let mut old = by_id(before);
    let marks = now.nodes.iter().map(|node| match old.remove(&node.id) {
        None => Mark::Added,
        Some(old) if shape(before, old) != shape(now, node) => Mark::Changed,
        Some(_) => Mark::Same,
    });
    let marks = marks.collect_vec();
    now.nodes.iter_mut().zip(&marks).for_each(|(node, &mark)| node.mark = mark);
    old.len() + marks.iter().filter(|&&mark| mark != Mark::Same).count()
}

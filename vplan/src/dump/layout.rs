//! Where each block of a snapshot goes in a drawing, and the way that each edge takes.
//!
//! Each region is laid out by itself, in rows from the top down, and is then one box among its neighbours. An edge to
//! the next row goes straight down. Any other goes round by a lane at the right, which edges to one block share.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::Snapshot;

pub(super) const LINE_HEIGHT: i32 = 17;
pub(super) const TITLE_HEIGHT: i32 = 22;
const ROW_GAP: i32 = 32;
const COLUMN_GAP: i32 = 24;
const LANE_WIDTH: i32 = 14;
/// The room before the first lane, where an edge has its label.
const LABEL_WIDTH: i32 = 40;
const PADDING: i32 = 12;
/// The room at the left of a loop, for the edge back.
const BACK_EDGE_WIDTH: i32 = 16;
/// Blocks stand side by side only while their row stays this narrow.
const MAX_ROW_WIDTH: i32 = 900;

pub(super) type Point = (i32, i32);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

impl Rect {
    fn right(self) -> i32 {
        self.x + self.width
    }

    fn bottom(self) -> i32 {
        self.y + self.height
    }

    fn middle(self) -> i32 {
        self.x + self.width / 2
    }
}

pub(super) struct Edge {
    /// Its corners, from the source to the tip of the arrow.
    pub points: Vec<Point>,
    pub label: String,
    pub is_back: bool,
}

pub(super) struct Layout {
    pub size: Point,
    /// One for each node.
    pub boxes: Vec<Rect>,
    pub edges: Vec<Edge>,
}

/// A node's place among those in the same region. Coordinates count from that region's corner.
#[derive(Clone, Copy, Default)]
struct Cell {
    rect: Rect,
    row: usize,
    row_bottom: i32,
    /// How many nodes are to its right.
    hidden_by: i32,
    /// The lane of the edges that go round to it.
    lane: i32,
}

struct Arranger<'s> {
    snapshot: &'s Snapshot,
    cells: Vec<Cell>,
}

impl Layout {
    /// `sizes` has the size of each basic block, and that of the title of each region.
    pub fn new(snapshot: &Snapshot, sizes: &[Point]) -> Self {
        let cell = |&(width, height)| Cell { rect: Rect { x: 0, y: 0, width, height }, ..Cell::default() };
        let mut arranger = Arranger { snapshot, cells: sizes.iter().map(cell).collect() };
        for (index, node) in snapshot.nodes.iter().enumerate().rev() {
            if let Some(frame) = node.region {
                let left = PADDING + if frame.is_loop() { BACK_EDGE_WIDTH } else { 0 };
                let (right, bottom) = arranger.arrange(&node.children, (left, TITLE_HEIGHT + PADDING / 2));
                let rect = &mut arranger.cells[index].rect;
                (rect.width, rect.height) = (rect.width.max(right + PADDING), bottom + PADDING);
            }
        }
        let (right, bottom) = arranger.arrange(&snapshot.top(), (PADDING, PADDING));
        for (index, node) in snapshot.nodes.iter().enumerate() {
            let Rect { x, y, .. } = node.parent.map_or(Rect::default(), |parent| arranger.cells[parent].rect);
            let Cell { rect, row_bottom, lane, .. } = &mut arranger.cells[index];
            (rect.x, rect.y, *row_bottom, *lane) = (rect.x + x, rect.y + y, *row_bottom + y, *lane + x);
        }
        let boxes = arranger.cells.iter().map(|cell| cell.rect).collect();
        Self { size: (right + PADDING, bottom + PADDING), boxes, edges: arranger.edges() }
    }
}

impl Arranger<'_> {
    /// For each edge into a node, its source or, for a side exit, the region around that which is the node's neighbour.
    fn sources(&self, target: usize) -> impl Iterator<Item = (usize, usize)> + '_ {
        let nodes = &self.snapshot.nodes;
        nodes[target].predecessors.iter().filter_map(move |&source| {
            let mut around = std::iter::successors(Some(source), |&node| nodes[node].parent);
            Some((source, around.find(|&node| nodes[node].parent == nodes[target].parent)?))
        })
    }

    fn is_direct(&self, source: usize, target: usize) -> bool {
        self.snapshot.nodes[source].parent == self.snapshot.nodes[target].parent
            && self.cells[source].row + 1 == self.cells[target].row
    }

    fn row_width(&self, row: &[usize]) -> i32 {
        row.iter().map(|&node| self.cells[node].rect.width + COLUMN_GAP).sum::<i32>() - COLUMN_GAP
    }

    /// Puts each node in the first row below its sources that has room. A region gets a row to itself, so that
    /// nothing is in the way of its side exits.
    fn rows(&mut self, nodes: &[usize]) -> Vec<Vec<usize>> {
        let mut rows: Vec<Vec<usize>> = Vec::new();
        for &node in nodes {
            let first = self.sources(node).map(|(_, neighbour)| self.cells[neighbour].row + 1).max().unwrap_or(0);
            let has_room = |&row: &usize| {
                [node, rows[row][0]].iter().all(|&node| self.snapshot.nodes[node].region.is_none())
                    && self.row_width(&rows[row]) + COLUMN_GAP + self.cells[node].rect.width <= MAX_ROW_WIDTH
            };
            let row = (first..rows.len()).find(has_room).unwrap_or(rows.len());
            rows.resize(rows.len().max(row + 1), Vec::new());
            rows[row].push(node);
            self.cells[node].row = row;
        }
        rows
    }

    /// Places the nodes of one region from `corner` on, and gives the opposite corner.
    fn arrange(&mut self, nodes: &[usize], corner: Point) -> Point {
        let rows = self.rows(nodes);
        let width = rows.iter().map(|row| self.row_width(row)).max().unwrap_or(0);
        let mut y = corner.1;
        for row in &rows {
            let mut x = corner.0 + (width - self.row_width(row)) / 2;
            let row_bottom = y + row.iter().map(|&node| self.cells[node].rect.height).max().unwrap_or(0);
            for (&node, hidden_by) in row.iter().zip((0..row.len() as i32).rev()) {
                let cell = &mut self.cells[node];
                (cell.rect.x, cell.rect.y, cell.row_bottom, cell.hidden_by) = (x, y, row_bottom, hidden_by);
                x += cell.rect.width + COLUMN_GAP;
            }
            y = row_bottom + ROW_GAP;
        }
        (self.assign_lanes(nodes, corner.0 + width), y - ROW_GAP)
    }

    /// Short ways get the inner lanes, which keeps crossings few. Gives the right edge of the last lane.
    fn assign_lanes(&mut self, nodes: &[usize], left: i32) -> i32 {
        let span = |&target: &usize| {
            let around = self.sources(target).filter(|&(source, _)| !self.is_direct(source, target));
            Some((around.map(|(_, neighbour)| self.cells[neighbour].row).min()?..=self.cells[target].row, target))
        };
        let mut taken: Vec<(RangeInclusive<usize>, i32)> = Vec::new();
        for (rows, target) in nodes.iter().filter_map(span).sorted_by_key(|(rows, _)| rows.clone().count()) {
            let beside = taken.iter().filter(|(other, _)| other.start() <= rows.end() && rows.start() <= other.end());
            let lane = beside.map(|(_, lane)| lane + LANE_WIDTH).max().unwrap_or(left + LABEL_WIDTH);
            self.cells[target].lane = lane;
            taken.push((rows, lane));
        }
        taken.iter().map(|(_, lane)| *lane).max().unwrap_or(left)
    }

    fn edges(&self) -> Vec<Edge> {
        let mut edges = Vec::new();
        for (source, node) in self.snapshot.nodes.iter().enumerate() {
            // The cases of a switch that go to one block share an edge.
            for &target in node.successors.iter().unique() {
                let positions = node.successors.iter().positions(|&other| other == target);
                let label = positions.map(|position| node.edge_label(position)).join(", ");
                let route = if self.is_direct(source, target) { Self::way_down } else { Self::way_round };
                edges.push(Edge { points: route(self, source, target), label, is_back: false });
            }
            if let Some(frame) = node.region.filter(|frame| frame.is_loop()) {
                let from = self.cells[frame.exiting].rect;
                let to = self.cells[frame.entry].rect;
                let x = self.cells[source].rect.x + PADDING;
                let start = from.bottom() - LINE_HEIGHT / 3;
                let end = to.y + TITLE_HEIGHT / 2;
                let points = vec![(from.x, start), (x, start), (x, end), (to.x, end)];
                edges.push(Edge { points, label: String::new(), is_back: true });
            }
        }
        edges
    }

    fn way_down(&self, source: usize, target: usize) -> Vec<Point> {
        let from = self.cells[source].rect;
        let to = self.cells[target].rect;
        let left = from.x.max(to.x);
        let right = from.right().min(to.right());
        if right - left >= PADDING {
            return vec![((left + right) / 2, from.bottom()), ((left + right) / 2, to.y)];
        }
        let start = if to.x > from.x { from.right() - PADDING } else { from.x + PADDING };
        let y = to.y - ROW_GAP / 2;
        vec![(start, from.bottom()), (start, y), (to.middle(), y), (to.middle(), to.y)]
    }

    /// From the source's side to the target's or, where a neighbour is in the way, through the gaps between rows.
    fn way_round(&self, source: usize, target: usize) -> Vec<Point> {
        let from = self.cells[source];
        let to = self.cells[target];
        let ways_round = self.snapshot.nodes[source].successors.iter().filter(|&&to| !self.is_direct(source, to));
        let is_only_way = ways_round.unique().count() == 1;
        let position = self.snapshot.nodes[source].successors.iter().position(|&to| to == target).unwrap_or(0) as i32;
        let mut points = if from.hidden_by == 0 && is_only_way {
            let y = from.rect.bottom() - LINE_HEIGHT / 3;
            vec![(from.rect.right(), y), (to.lane, y)]
        } else {
            let x = (from.rect.x + PADDING + position * 2 * LABEL_WIDTH).min(from.rect.right() - PADDING / 2);
            let y = from.row_bottom + ROW_GAP * 2 / 3 - (position + from.hidden_by) % 3 * 3;
            vec![(x, from.rect.bottom()), (x, y), (to.lane, y)]
        };
        if to.hidden_by == 0 {
            let y = to.rect.y + TITLE_HEIGHT / 3;
            points.extend([(to.lane, y), (to.rect.right(), y)]);
        } else {
            let x = to.rect.right() - PADDING;
            let y = to.rect.y - ROW_GAP / 4;
            points.extend([(to.lane, y), (x, y), (x, to.rect.y)]);
        }
        points
    }
}

#[cfg(test)]
mod tests {
    use vplan_recipes::Width;

    use super::*;
    use crate::{BlockId, LoopShape, Plan, RegionKind};

    /// Adds blocks and loops after `entry`, with edges that go forward or leave for `outside`. Gives the last.
    fn grow(plan: &mut Plan, entry: BlockId, outside: &[BlockId], random: &mut fastrand::Rng) -> BlockId {
        let parent = plan.parent(entry);
        let kind = RegionKind::Loop(LoopShape::new(Width::SCALAR));
        let mut nodes = vec![entry];
        let last = plan.add_block("last", parent);
        for _ in 0..random.usize(..7) {
            let node = if outside.len() < 2 && random.u8(..5) == 0 {
                let (region, header) = plan.add_region("loop", "header", kind, parent);
                let latch = grow(plan, header, &[outside, &[last]].concat(), random);
                plan.set_exiting(region, latch);
                region
            } else {
                plan.add_block("block", parent)
            };
            (0..random.u8(1..3)).for_each(|_| plan.connect(nodes[random.usize(..nodes.len())], node));
            nodes.push(node);
        }
        for node in nodes {
            if plan.successors(node).is_empty() {
                plan.connect(node, last);
            } else if let Some(&target) = random.choice(outside).filter(|_| random.u8(..4) == 0) {
                plan.connect(node, target);
            }
        }
        last
    }

    fn overlap(a: Rect, b: Rect) -> bool {
        a.x < b.right() && b.x < a.right() && a.y < b.bottom() && b.y < a.bottom()
    }

    #[test]
    fn no_block_is_covered_by_another_or_by_an_edge() {
        for seed in 0..500 {
            let mut plan = Plan::new("random");
            let mut random = fastrand::Rng::with_seed(seed);
            let preheader = plan.preheader();
            grow(&mut plan, preheader, &[], &mut random);
            let snapshot = Snapshot::new(&plan);
            let sizes = snapshot.nodes.iter().map(|_| (random.i32(50..600), random.i32(22..200))).collect_vec();
            let Layout { size, boxes, edges } = Layout::new(&snapshot, &sizes);

            let blocks = boxes.iter().zip(&snapshot.nodes).filter(|(_, node)| node.region.is_none());
            let blocks = blocks.map(|(&rect, _)| rect).collect_vec();
            assert!(!blocks.iter().tuple_combinations().any(|(&a, &b)| overlap(a, b)), "seed {seed}");
            for (&rect, node) in boxes.iter().zip(&snapshot.nodes) {
                let around = node.parent.map_or(Rect { x: 0, y: 0, width: size.0, height: size.1 }, |at| boxes[at]);
                assert!(around.x < rect.x && rect.right() < around.right(), "seed {seed}");
                assert!(around.y < rect.y && rect.bottom() < around.bottom(), "seed {seed}");
            }
            for (a, b) in edges.iter().flat_map(|edge| edge.points.iter().tuple_windows()) {
                let width = (a.0 - b.0).abs();
                let height = (a.1 - b.1).abs();
                let segment = Rect { x: a.0.min(b.0), y: a.1.min(b.1), width, height };
                assert!(width.min(height) == 0 && segment.right() < size.0, "seed {seed}");
                assert!(!blocks.iter().any(|&block| overlap(segment, block)), "seed {seed}");
            }
        }
    }
}

//! What a plan looked like at one moment. Every form of dump but the plain text is made from this.

use std::fmt;

use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan_ir::Location;

use super::Printer;
use crate::{BlockId, Plan, RecipeId, RegionKind};

/// The blocks, edges and printed recipes of a plan, which outlive it.
///
/// It displays as the plan's text, with a margin that marks what was added (`+`), changed (`~`), moved (`>`) or
/// removed (`-`) since the snapshot before it in a [`History`](super::History).
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub(super) title: String,
    /// In deep order. Nodes name each other by their index here.
    pub(super) nodes: Vec<Node>,
    pub(super) changes: Changes,
}

/// How much differs from the snapshot before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// Recipes that are new.
    pub added: usize,
    /// Recipes that do something else, or have other operands or types.
    pub changed: usize,
    /// Recipes that are the same, but in another place.
    pub moved: usize,
    /// Recipes that are gone.
    pub removed: usize,
    /// Blocks and regions that are new or gone, or that have another shape or other edges.
    pub blocks: usize,
}

impl Changes {
    /// Whether nothing differs.
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }
}

/// What became of a recipe or a block since the snapshot before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Same,
    Added,
    Changed,
    Moved,
    Removed,
}

impl Mark {
    pub fn sign(self) -> char {
        match self {
            Self::Same => ' ',
            Self::Added => '+',
            Self::Changed => '~',
            Self::Moved => '>',
            Self::Removed => '-',
        }
    }

    /// The name of a mark, and the colour behind what has it.
    pub fn style(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Same => None,
            Self::Added => Some(("added", "#d3f5dc")),
            Self::Changed => Some(("changed", "#fff1bd")),
            Self::Moved => Some(("moved", "#dbeafe")),
            Self::Removed => Some(("removed", "#ffe0e0")),
        }
    }
}

/// A basic block or a region.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub id: BlockId,
    pub name: String,
    /// The name and, for a region, how it runs.
    pub title: String,
    pub mark: Mark,
    pub parent: Option<usize>,
    /// The nodes directly in a region, in shallow order.
    pub children: Vec<usize>,
    pub predecessors: Vec<usize>,
    pub successors: Vec<usize>,
    pub region: Option<Frame>,
    pub lines: Vec<Line>,
}

/// What only a region has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    pub kind: RegionKind,
    pub entry: usize,
    pub exiting: usize,
}

impl Frame {
    pub fn is_loop(self) -> bool {
        matches!(self.kind, RegionKind::Loop(_))
    }

    /// The colours of its border and of its inside.
    pub fn colours(self) -> (&'static str, &'static str) {
        if self.is_loop() { ("#5b7fc7", "#f1f5fd") } else { ("#9a6fc4", "#f8f2fd") }
    }
}

/// A recipe.
#[derive(Clone, Debug)]
pub(super) struct Line {
    pub id: RecipeId,
    pub text: String,
    pub location: Option<Location>,
    pub mark: Mark,
    /// Its text before it changed.
    pub was: Option<String>,
}

impl Node {
    /// When control takes the edge to the successor at this position; empty if it always does.
    pub fn edge_label(&self, position: usize) -> String {
        let last = self.lines.iter().rfind(|line| line.mark != Mark::Removed);
        match (self.successors.len(), last.is_some_and(|line| line.text.starts_with("switch")), position) {
            (1, ..) => String::new(),
            (_, true, 0) => "default".into(),
            (_, true, _) => format!("case {position}"),
            (_, false, _) => (position == 0).to_string(),
        }
    }
}

impl Snapshot {
    /// A snapshot with nothing marked.
    pub fn new(plan: &Plan) -> Self {
        Self::printed_by(plan, &Printer::new(plan))
    }

    pub(super) fn printed_by(plan: &Plan, printer: &Printer<'_>) -> Self {
        let order = plan.deep_order(None);
        let index: SecondaryMap<BlockId, usize> = order.iter().copied().zip(0..).collect();
        // A plan that does not verify can name blocks that are never reached.
        let find = |block: BlockId| index.get(block).copied();
        let find_all = |blocks: &[BlockId]| blocks.iter().copied().filter_map(find).collect();
        let node = |&id: &BlockId| Node {
            id,
            name: printable(printer.block(id)),
            title: printable(&printer.region_title(id)),
            mark: Mark::Same,
            parent: plan.parent(id).and_then(find),
            children: plan.region(id).map_or_else(Vec::new, |_| find_all(&plan.shallow_order(Some(id)))),
            predecessors: find_all(plan.predecessors(id)),
            successors: find_all(plan.successors(id)),
            region: plan.region(id).map(|region| Frame {
                kind: region.kind,
                entry: index[region.entry],
                exiting: find(region.exiting).unwrap_or(index[region.entry]),
            }),
            lines: (plan.recipes(id))
                .map(|id| {
                    let text = printable(&printer.recipe(id));
                    let location = plan.location(id);
                    Line { id, text, location, mark: Mark::Same, was: None }
                })
                .collect(),
        };
        Self { title: printer.title(), nodes: order.iter().map(node).collect(), changes: Changes::default() }
    }

    /// How much differs from the snapshot before it; nothing for the first.
    pub fn changes(&self) -> Changes {
        self.changes
    }

    /// The nodes that are in no region, in shallow order.
    pub(super) fn top(&self) -> Vec<usize> {
        self.nodes.iter().positions(|node| node.parent.is_none()).collect()
    }

    fn write_nodes(&self, f: &mut fmt::Formatter<'_>, nodes: &[usize], indent: usize) -> fmt::Result {
        let names = |nodes: &[usize]| nodes.iter().map(|&node| &self.nodes[node].name).join(", ");
        for node in nodes.iter().map(|&node| &self.nodes[node]) {
            write!(f, "{:indent$}{}", node.mark.sign(), node.title)?;
            if node.region.is_some() {
                writeln!(f, " {{")?;
                self.write_nodes(f, &node.children, indent + 2)?;
                writeln!(f, "{:indent$}}}", "")?;
            } else if node.predecessors.len() > 1 {
                writeln!(f, ": from {}", names(&node.predecessors))?;
            } else {
                writeln!(f, ":")?;
            }
            for line in &node.lines {
                writeln!(f, "{:indent$}  {}", line.mark.sign(), line.text)?;
            }
            if !node.successors.is_empty() {
                writeln!(f, "{:indent$}  -> {}", "", names(&node.successors))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {}", self.title)?;
        self.write_nodes(f, &self.top(), 2)
    }
}

/// Names come from the input. None may start a line, or be a character that XML forbids.
pub(super) fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

//! A schedule in words, and its nest as a few lines of loops.

use itertools::Itertools;
use vplan_ir::Location;
use vplan_ir::analysis::LoopId;
use vplan_ir::target::Target;

use crate::affine::{Counter, Role};
use crate::import::Imported;
use crate::search::{Search, Site};
use crate::steps::Step;
use crate::tree::{Body, Loop, Node, Pace, StatementId};

/// A schedule in words.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Description {
    /// The name that each loop of the source has here.
    pub loops: Vec<(String, LoopId)>,
    /// A phrase for each step.
    pub steps: Vec<String>,
    /// The new nest, as a few lines of loops.
    pub outline: Vec<String>,
    /// Whether the loops of the hottest statement have another order.
    pub is_permuted: bool,
    /// The position, among the loops that give lanes, of the one that takes the most time.
    pub hottest_lanes: Option<usize>,
    /// What the search would have tried first, and the two accesses whose dependence forbids it.
    pub obstacle: Option<(&'static str, [Option<Location>; 2])>,
    /// The tests in front of it.
    pub checks: u32,
    /// How many times as fast as the scalar nest it is expected to be, at a large size.
    pub speedup: f32,
}

impl Description {
    pub(crate) fn new(
        nest: &mut Imported,
        body: &Body,
        taken: &[Step],
        target: &Target,
        site: &Site,
        obstacle: Option<(&'static str, [Option<Location>; 2])>,
        speedup: f32,
    ) -> Self {
        let hot_path = Search::new(&mut nest.terms, target).hot_path(body, site);
        let mut lanes = body.all_loops().into_iter().filter(|it| it.lanes.is_some());
        Self {
            loops: nest.loops.iter().enumerate().map(|(position, &id)| (name_of_loop(position), id)).collect(),
            steps: steps(taken, &hot_path),
            outline: outline(body, &hot_path),
            is_permuted: !order(&hot_path).is_sorted(),
            hottest_lanes: lanes.position(|it| hot_path.iter().any(|hot| std::ptr::eq(*hot, it))),
            obstacle,
            checks: nest.checks.count() as u32,
            speedup,
        }
    }
}

/// The name of the loop in this position. It is not `i` or `j`, which the source may have for another.
fn name_of_loop(source: usize) -> String {
    format!("L{}", source + 1)
}

fn name(counter: Counter) -> String {
    name_of_loop(counter.source.into())
}

/// The loops of the source, in the order that they have here.
fn order(path: &[&Loop]) -> Vec<Counter> {
    path.iter().map(|it| it.counter).filter(|it| it.role == Role::Iteration).collect()
}

/// One phrase for each step. Those that only serve another are left out, and so are the many interchanges of a permutation.
fn steps(steps: &[Step], hot_path: &[&Loop]) -> Vec<String> {
    let order = order(hot_path);
    let phrase = |step: &Step| match *step {
        Step::Distribute(counter) if counter.role == Role::Iteration => Some(format!("distribute {}", name(counter))),
        Step::Fuse(counter) => Some(format!("fuse {}", name(counter))),
        Step::Interchange(..) if !order.is_sorted() => {
            Some(format!("permute to {}", order.iter().map(|&it| name(it)).join(" ")))
        }
        Step::Distribute(_) | Step::Interchange(..) => None,
        Step::Tile(counter, length) => Some(format!("tile {} by {length}", name(counter))),
        Step::Split(inner, outer) => Some(format!("split {} at {}", name(inner), name(outer))),
        Step::Skew(inner, outer, factor) => Some(format!("skew {} by {factor} for each {}", name(inner), name(outer))),
        Step::Jam(counter, factor) => Some(format!("unroll and jam {} by {factor}", name(counter))),
        Step::Copy(counter, bytes) => Some(format!("copy {bytes} bytes before {}", name(counter))),
    };
    let kept = hot_path
        .iter()
        .filter(|it| !it.registers.kept.is_empty())
        .map(|it| format!("keep cells across {}", name(it.counter)));
    let lanes = hot_path.iter().filter(|it| it.lanes.is_some()).map(|it| format!("lanes from {}", name(it.counter)));
    steps.iter().filter_map(phrase).chain(kept).chain(lanes).unique().collect()
}

/// The loops that take the most time, one in each line. Any other gets a line without its body.
fn outline(body: &Body, hot_path: &[&Loop]) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for (is_loop, nodes) in &body.nodes.iter().chunk_by(|node| node.as_loop().is_some()) {
        if !is_loop {
            lines.push(counted(nodes.count(), "statement"));
            continue;
        }
        for the_loop in nodes.filter_map(Node::as_loop) {
            if hot_path.iter().any(|hot| std::ptr::eq(*hot, the_loop)) {
                lines.push(heading(the_loop));
                lines.extend(outline(&the_loop.body, hot_path).into_iter().map(|line| format!("  {line}")));
            } else {
                let is_copy = the_loop.body.statements().iter().all(|it| it.id == StatementId::ADDED);
                lines.push(if is_copy {
                    "copy a strip into a buffer".into()
                } else {
                    format!("{} ...", heading(the_loop))
                });
            }
        }
    }
    lines
}

fn heading(the_loop: &Loop) -> String {
    let counter = the_loop.counter;
    let inner = the_loop.body.all_loops().into_iter().filter(|it| it.counter.source == counter.source);
    let mut heading = match (counter.role, the_loop.pace) {
        (Role::Tile | Role::Strip, _) => match inner.filter_map(|it| it.strip.as_ref()).map(|strip| strip.length).max()
        {
            Some(length) => format!("for each {length} of {}", name(counter)),
            None => format!("for each tile of {}", name(counter)),
        },
        (_, Pace::Every(step)) => format!("for {}, {step} at a time", name(counter)),
        (_, Pace::Leftover(_)) => format!("for the rest of {}", name(counter)),
        (Role::Copy, _) => format!("for each {} in turn", name(counter)),
        (Role::Iteration, Pace::Each) => format!("for {}", name(counter)),
    };
    heading.extend(the_loop.lanes.map(|lanes| match lanes.is_exact {
        true => format!(", in {} of {} lanes", counted(lanes.uf as usize, "vector"), lanes.vf),
        false => ", in vectors".into(),
    }));
    match the_loop.registers.kept.len() + the_loop.registers.carried.len() {
        0 => heading,
        cells => format!("{heading}, with {} in registers", counted(cells, "cell")),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

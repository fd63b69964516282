//! The edges of a function, and which blocks dominate which.

use slotmap::SecondaryMap;
use smallvec::SmallVec;

use crate::{Block, Function};

/// Predecessors, reverse post-order and dominators, as they were when this was made.
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    predecessors: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    order: Vec<Block>,
    nodes: SecondaryMap<Block, Node>,
}

/// A reachable block's place in the dominator tree.
#[derive(Clone, Copy, Debug, Default)]
struct Node {
    position: usize,
    parent: Option<Block>,
    /// The subtree has the preorder numbers from `first` on, `size` of them.
    first: u32,
    size: u32,
}

impl Cfg {
    /// Analyzes a function whose terminators name only blocks that it has.
    pub fn new(function: &Function) -> Self {
        let mut cfg = Self { order: reverse_post_order(function), ..Self::default() };
        cfg.predecessors = function.blocks().map(|block| (block, SmallVec::new())).collect();
        for block in function.blocks() {
            for &successor in function.successors(block) {
                cfg.predecessors[successor].push(block);
            }
        }
        let nodes = cfg.order.iter().enumerate();
        cfg.nodes = nodes.map(|(position, &block)| (block, Node { position, size: 1, ..Node::default() })).collect();
        if !cfg.order.is_empty() {
            cfg.find_dominators();
        }
        cfg
    }

    /// Cooper, Harvey and Kennedy's algorithm, on positions in reverse post-order. A general graph library takes three
    /// times as long, and every pass needs this for every function.
    fn find_dominators(&mut self) {
        let mut parents: Vec<Option<usize>> = vec![None; self.order.len()];
        parents[0] = Some(0);
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for (position, &block) in self.order.iter().enumerate().skip(1) {
                let sources = self.predecessors[block].iter().filter_map(|&from| self.position(from));
                let common = sources.filter(|&from| parents[from].is_some()).reduce(|mut left, mut right| {
                    while left != right {
                        (left, right) = (left.min(right), parents[left.max(right)].unwrap_or(0));
                    }
                    left
                });
                is_settled &= std::mem::replace(&mut parents[position], common) == common;
            }
        }
        // A dominator comes before its children in reverse post-order, so neither pass needs to recurse.
        for (&block, parent) in self.order.iter().zip(parents).skip(1).rev() {
            if let Some(parent) = parent.map(|parent| self.order[parent]) {
                self.nodes[block].parent = Some(parent);
                self.nodes[block].first = self.nodes[parent].size;
                self.nodes[parent].size += self.nodes[block].size;
            }
        }
        for &block in &self.order {
            if let Some(parent) = self.nodes[block].parent {
                self.nodes[block].first += self.nodes[parent].first;
            }
        }
    }

    /// The blocks that go to `block`, one for each edge, reachable or not.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        self.predecessors.get(block).map_or(&[], |blocks| blocks)
    }

    /// The reachable blocks, each after those that dominate it.
    pub fn reverse_post_order(&self) -> &[Block] {
        &self.order
    }

    /// The index of a reachable block in reverse post-order.
    pub fn position(&self, block: Block) -> Option<usize> {
        self.nodes.get(block).map(|node| node.position)
    }

    /// Whether a path leads from the entry to `block`.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.nodes.contains_key(block)
    }

    /// The nearest other block that every path to `block` goes through.
    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        self.nodes.get(block)?.parent
    }

    /// Whether every path to `block` goes through `dominator`. True if no path leads to `block`.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        match (self.nodes.get(dominator), self.nodes.get(block)) {
            (Some(above), Some(below)) => (above.first..above.first + above.size).contains(&below.first),
            (_, below) => below.is_none(),
        }
    }
}

fn reverse_post_order(function: &Function) -> Vec<Block> {
    let mut seen: SecondaryMap<Block, ()> = function.entry().map(|entry| (entry, ())).into_iter().collect();
    let mut stack: Vec<(Block, &[Block])> = seen.keys().map(|entry| (entry, function.successors(entry))).collect();
    let mut order: Vec<Block> = Vec::new();
    while let Some((block, pending)) = stack.last_mut() {
        // The last successor is visited first, so that the first one comes first in the result.
        match pending.split_off_last() {
            Some(&next) if seen.insert(next, ()).is_none() => stack.push((next, function.successors(next))),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

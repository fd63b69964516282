//! The hashes that name and order the instructions of a graph. None depends on the order in which they were written.

use std::ops::Range;

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Class, Node, Operand, hash};

/// How often the hashes in a cycle are worked out from each other, to tell its members apart.
const ROUNDS: usize = 4;

pub(super) struct Hashes {
    /// Of an instruction, and of all that feeds it.
    pub content: Vec<u64>,
    /// Of that, and of the kinds of output that it reaches.
    pub with_outputs: Vec<u64>,
    /// Of all that is connected to it, and of its place among the outputs. It only breaks ties.
    pub exact: Vec<u64>,
    /// Of each block's outputs.
    pub blocks: Vec<u64>,
}

/// SplitMix64's finalizer over both.
fn mix(state: u64, word: u64) -> u64 {
    let mixed = state.rotate_left(23).wrapping_add(word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

/// Each operand that is an instruction, with its role: its position, unless it may change places.
fn inputs(node: &Node) -> impl Iterator<Item = (usize, u64)> {
    (0..).zip(&node.operands).filter_map(|(position, operand)| match operand {
        Operand::Node(index) => Some((*index, role(node, position))),
        _ => None,
    })
}

fn role(node: &Node, position: u64) -> u64 {
    if node.commutes && position < 2 { 0 } else { position }
}

impl Hashes {
    pub fn new(nodes: &[Node], blocks: &[Range<usize>]) -> Self {
        let mut graph: DiGraph<(), ()> = DiGraph::with_capacity(nodes.len(), 2 * nodes.len());
        nodes.iter().for_each(|_| _ = graph.add_node(()));
        for (user, node) in nodes.iter().enumerate() {
            inputs(node).for_each(|(input, _)| _ = graph.add_edge(NodeIndex::new(user), NodeIndex::new(input), ()));
        }
        // Operands come before their users.
        let groups = kosaraju_scc(&graph).into_iter().map(|it| it.into_iter().map(NodeIndex::index).collect_vec());
        let groups = groups.collect_vec();

        let own = |node: &Node| {
            let leaves = (0..).zip(&node.operands).filter_map(|(position, operand)| match operand {
                Operand::Node(_) => None,
                Operand::Named(text) | Operand::Constant(text) => Some(mix(hash(text), role(node, position))),
            });
            mix(node.label, leaves.fold(0, u64::wrapping_add))
        };
        let shallow = nodes.iter().map(own).collect_vec();
        let content = upward(nodes, &groups, shallow.clone());
        let with_outputs =
            content.iter().zip(reached(nodes, &groups, &shallow)).map(|(&it, set)| mix(it, set)).collect();

        let mut placed = content.clone();
        for (number, block) in (0..).zip(blocks) {
            let mut outputs = 0;
            for index in block.clone() {
                outputs += u64::from(nodes[index].class == Class::Output);
                placed[index] =
                    mix(mix(placed[index], number), if nodes[index].class == Class::Pure { 0 } else { outputs });
            }
        }
        let exact = (0..2).fold(placed, |seeds, _| upward(nodes, &groups, downward(nodes, &groups, seeds)));
        let of_block = |block: &Range<usize>| {
            let outputs = block.clone().filter(|&index| nodes[index].class == Class::Output);
            outputs
                .flat_map(|it| [it].into_iter().chain(inputs(&nodes[it]).map(|(input, _)| input)))
                .fold(0, |all, it| mix(all, shallow[it]))
        };
        Self { content, with_outputs, exact, blocks: blocks.iter().map(of_block).collect() }
    }
}

/// Mixes into each hash those of its operands.
fn upward(nodes: &[Node], groups: &[Vec<usize>], mut hashes: Vec<u64>) -> Vec<u64> {
    let step = |hashes: &[u64], index: usize| {
        mix(
            hashes[index],
            inputs(&nodes[index]).map(|(input, role)| mix(hashes[input], role)).fold(0, u64::wrapping_add),
        )
    };
    for group in groups {
        if let &[only] = group.as_slice() {
            hashes[only] = step(&hashes, only);
            continue;
        }
        for _ in 0..ROUNDS {
            let next = group.iter().map(|&index| step(&hashes, index)).collect_vec();
            group.iter().zip(next).for_each(|(&index, hash)| hashes[index] = hash);
        }
        // In a cycle, everything feeds everything.
        let all = group.iter().map(|&index| hashes[index]).fold(0, u64::wrapping_add);
        group.iter().for_each(|&index| hashes[index] = mix(hashes[index], all));
    }
    hashes
}

/// Mixes into each hash those of its users.
fn downward(nodes: &[Node], groups: &[Vec<usize>], mut hashes: Vec<u64>) -> Vec<u64> {
    let mut users = vec![0_u64; nodes.len()];
    for group in groups.iter().rev() {
        for _ in 0..if group.len() > 1 { ROUNDS } else { 1 } {
            group.iter().for_each(|&index| hashes[index] = mix(hashes[index], users[index]));
            for &user in group {
                inputs(&nodes[user])
                    .for_each(|(input, role)| users[input] = users[input].wrapping_add(mix(hashes[user], role)));
            }
        }
    }
    hashes
}

/// For each instruction, the outputs that it feeds through no other, as a Bloom filter: a set would make this quadratic.
fn reached(nodes: &[Node], groups: &[Vec<usize>], shallow: &[u64]) -> Vec<u64> {
    let mut sets = vec![0_u64; nodes.len()];
    for group in groups.iter().rev() {
        let own = |index: usize| {
            if nodes[index].class == Class::Output {
                1 << (shallow[index] % 64) | 1 << (shallow[index] >> 58)
            } else {
                0
            }
        };
        let shared = group.iter().fold(0, |set, &index| set | if own(index) == 0 { sets[index] } else { own(index) });
        for &index in group {
            sets[index] |= if group.len() > 1 { shared } else { 0 };
            inputs(&nodes[index]).for_each(|(input, _)| sets[input] |= shared);
        }
    }
    sets
}

//! A normal form for any graph of instructions in blocks: names and an order that owe nothing to how it was written.
//!
//! Functions and plans both come here. A name is a hash of all that feeds the instruction, so it survives an edit
//! elsewhere. An instruction stands just before its first use, as far as effects allow.

mod hashes;

use std::fmt::{self, Write};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::Effects;
use hashes::Hashes;

/// How far an instruction may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It opens its block, and uses its operands on the way in.
    Phi,
    /// Anywhere before its first use.
    Pure,
    /// Not past an output.
    Pinned,
    /// It has a side effect or ends its block, and keeps its place among the others that do.
    Output,
}

impl Class {
    /// The class of what is neither a phi nor a terminator.
    pub fn of(effects: Effects) -> Self {
        match effects {
            _ if effects.is_empty() => Self::Pure,
            _ if (Effects::READS | Effects::NEEDS_GUARD).contains(effects) => Self::Pinned,
            _ => Self::Output,
        }
    }
}

/// What an instruction uses.
#[derive(Clone, Debug)]
pub enum Operand {
    /// The instruction at this index.
    Node(usize),
    /// An argument or a global, by name.
    Named(String),
    /// A constant, as text. These sort last.
    Constant(String),
}

/// One instruction.
#[derive(Clone, Debug)]
pub struct Node {
    /// The [`hash`] of what it does, without its operands.
    pub label: u64,
    /// How far it may move.
    pub class: Class,
    /// What it uses.
    pub operands: Vec<Operand>,
    /// Whether the first two operands may change places.
    pub commutes: bool,
    /// A name that it keeps.
    pub name: Option<String>,
    /// For an output, whether nothing may come between it and the output before it.
    pub is_attached: bool,
}

/// What is to be changed.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    /// Whether instructions move.
    pub moves: bool,
    /// Whether commutative operands are sorted.
    pub sorts: bool,
    /// Whether even an instruction that feeds an output has a short name. Otherwise that lists its operands.
    pub folds: bool,
}

/// The normal form of a graph.
#[derive(Clone, Debug, Default)]
pub struct Form {
    /// The instructions of each block, in order.
    pub order: Vec<Vec<usize>>,
    /// A name for each block. No two are the same.
    pub block_names: Vec<String>,
    /// Likewise for each instruction.
    pub names: Vec<String>,
    /// For each instruction, whether its first two operands change places.
    pub swaps: Vec<bool>,
}

/// FNV-1a of a text, which is the same on every platform.
pub fn hash(text: impl fmt::Display) -> u64 {
    struct Fnv(u64);
    impl Write for Fnv {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 = text.bytes().fold(self.0, |state, byte| (state ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
            Ok(())
        }
    }
    let mut state = Fnv(0xcbf2_9ce4_8422_2325);
    write!(state, "{text}").map_or(0, |()| state.0)
}

/// `blocks` are ranges that cover `nodes` in order.
pub fn normalize(nodes: &[Node], blocks: &[std::ops::Range<usize>], style: Style) -> Form {
    let hashes = Hashes::new(nodes, blocks);
    let short_name = |(index, node): (usize, &Node)| {
        let is_initial = !node.operands.iter().any(|operand| matches!(operand, Operand::Node(_)));
        let (kind, hash) = if is_initial { ("vl", hashes.with_outputs[index]) } else { ("op", hashes.content[index]) };
        node.name.clone().unwrap_or_else(|| format!("{kind}{:06x}", hash >> 40))
    };
    let stems = nodes.iter().enumerate().map(short_name).collect_vec();
    let form = Form { swaps: vec![false; nodes.len()], ..Form::default() };
    let mut placer =
        Placer { nodes, hashes: &hashes, stems: &stems, style, places: vec![None; nodes.len()], placed: 0, form };
    blocks.iter().for_each(|block| placer.block(block.clone()));
    let mut form = placer.form;

    let mut feeds_output = vec![false; nodes.len()];
    for operand in nodes.iter().filter(|node| node.class == Class::Output && !style.folds).flat_map(|it| &it.operands) {
        if let &Operand::Node(index) = operand {
            feeds_output[index] = nodes[index].name.is_none();
        }
    }
    let mut taken: FxHashMap<String, u32> = FxHashMap::default();
    let mut unique = |name: String| match *taken.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0) {
        0 => name,
        count => format!("{name}.{count}"),
    };
    form.names = vec![String::new(); nodes.len()];
    for &index in form.order.iter().flatten() {
        let mut name = stems[index].clone();
        if feeds_output[index] {
            let mut operands = nodes[index].operands.iter().map(|operand| spell(operand, &stems)).collect_vec();
            operands
                .iter_mut()
                .take(2)
                .collect_tuple()
                .into_iter()
                .filter(|_| form.swaps[index])
                .for_each(|(a, b)| std::mem::swap(a, b));
            name += &format!("({})", operands.join(","));
        }
        form.names[index] = unique(name);
    }
    form.block_names = hashes.blocks.iter().map(|hash| unique(format!("bb{:06x}", hash >> 40))).collect();
    form
}

fn spell<'a>(operand: &'a Operand, stems: &'a [String]) -> &'a str {
    match operand {
        Operand::Node(index) => &stems[*index],
        Operand::Named(text) | Operand::Constant(text) => text,
    }
}

struct Placer<'a> {
    nodes: &'a [Node],
    hashes: &'a Hashes,
    stems: &'a [String],
    style: Style,
    /// When each instruction got its place.
    places: Vec<Option<usize>>,
    placed: usize,
    form: Form,
}

impl<'a> Placer<'a> {
    /// By name. Twins go by what uses them, and at last by which was placed first.
    fn key(&self, index: usize) -> (bool, &'a str, u64, usize) {
        (false, &self.stems[index], self.hashes.exact[index], self.places[index].unwrap_or(usize::MAX))
    }

    fn operand_key(&self, operand: &'a Operand) -> (bool, &'a str, u64, usize) {
        match operand {
            Operand::Node(index) => self.key(*index),
            _ => (matches!(operand, Operand::Constant(_)), spell(operand, self.stems), 0, 0),
        }
    }

    fn block(&mut self, block: std::ops::Range<usize>) {
        self.form.order.push(Vec::new());
        let nodes = self.nodes;
        let mut used = vec![false; block.len()];
        if !self.style.moves {
            return block.for_each(|index| self.place(index));
        }
        for operand in
            nodes[block.clone()].iter().filter(|node| node.class != Class::Phi).flat_map(|node| &node.operands)
        {
            if let Operand::Node(index) = operand
                && block.contains(index)
            {
                used[index - block.start] = true;
            }
        }
        let of_class =
            |class: Class, among: std::ops::Range<usize>| among.filter(move |&index| nodes[index].class == class);
        for phi in of_class(Class::Phi, block.clone()).sorted_by_key(|&phi| self.key(phi)) {
            self.place(phi);
        }
        let outputs = of_class(Class::Output, block.clone()).collect_vec();
        let mut start = block.start;
        for (position, end) in outputs.iter().copied().chain([block.end]).enumerate() {
            let output = outputs.get(position);
            output.into_iter().for_each(|&output| self.place_operands(output, &block));
            // What only other blocks use comes as late as it can.
            let is_last = outputs.get(position + 1).is_none_or(|&next| nodes[next].is_attached);
            let unused = (block.start..end).filter(|index| is_last && !used[index - block.start]);
            for index in
                of_class(Class::Pinned, start..end).chain(unused).sorted_by_key(|&it| self.key(it)).collect_vec()
            {
                self.place_operands(index, &block);
                self.place(index);
            }
            if end + 1 == block.end {
                // In code that cannot be reached, instructions may use each other.
                (block.start..end).for_each(|index| self.place(index));
            }
            let attached = outputs.get(position + 1).filter(|&&next| nodes[next].is_attached);
            attached.into_iter().for_each(|&next| self.place_operands(next, &block));
            output.into_iter().for_each(|&output| self.place(output));
            start = end;
        }
        block.for_each(|index| self.place(index));
    }

    /// Places all in the block that `root` needs, depth first.
    fn place_operands(&mut self, root: usize, block: &std::ops::Range<usize>) {
        let mut stack = vec![(root, 0)];
        while let Some((index, done)) = stack.pop().filter(|_| self.places[root].is_none()) {
            if done == 0 {
                self.sort_operands(index);
            }
            let position = if done < 2 && self.form.swaps[index] { 1 - done } else { done };
            match self.nodes[index].operands.get(position) {
                None if index != root => self.place(index),
                None => {}
                // An operand comes first in any valid order, which also ends a cycle in dead code.
                Some(&Operand::Node(next)) if block.contains(&next) && next < index && self.places[next].is_none() => {
                    stack.extend([(index, done + 1), (next, 0)]);
                }
                Some(_) => stack.push((index, done + 1)),
            }
        }
    }

    fn sort_operands(&mut self, index: usize) {
        let nodes = self.nodes;
        if let [first, second, ..] = nodes[index].operands.as_slice()
            && nodes[index].commutes
            && self.style.sorts
        {
            self.form.swaps[index] = self.operand_key(second) < self.operand_key(first);
        }
    }

    fn place(&mut self, index: usize) {
        if self.places[index].is_none() {
            self.sort_operands(index);
            (self.places[index], self.placed) = (Some(self.placed), self.placed + 1);
            self.form.order.last_mut().into_iter().for_each(|order| order.push(index));
        }
    }
}

//! Puts the constructs together, from the leaves of the dominator tree up. Only edges change; phis are mended later.

use std::collections::LinkedList;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use slotmap::SecondaryMap;
use vplan_ir::analysis::LoopId;
use vplan_ir::{Block, Builder, Function, InstKind, IntPredicate, Scalar, Value};

use super::ConstructKind;
use super::nest::Nest;

/// A construct, from its header to its last block. Its merge block, if it has one, is the next.
pub(super) struct Found {
    pub kind: ConstructKind,
    pub header: Block,
    pub last: Block,
    pub has_merge: bool,
}

/// The edges from one block that have not got to where they are bound.
pub(super) struct Exit {
    pub from: Block,
    /// Where they lead for now. A new block's own edges lead to itself until then.
    pub to: Block,
    /// Tells which of the `targets` is meant.
    pub label: Value,
    pub targets: FxHashSet<Block>,
}

/// A block with all that it dominates.
#[derive(Default)]
struct Piece {
    order: LinkedList<Block>,
    /// The one way on, apart from breaks, continues and returns.
    exit: Option<Exit>,
}

#[derive(Default)]
struct Jumps {
    breaks: Vec<Exit>,
    continues: Vec<Exit>,
}

/// What an edge is to the loop around it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Way {
    Within,
    Break,
    Continue,
}

struct Structurer<'a> {
    function: &'a mut Function,
    nest: &'a Nest,
    pieces: SecondaryMap<Block, Piece>,
    jumps: SecondaryMap<LoopId, Jumps>,
    found: Vec<Found>,
}

/// Structures a reducible function with no dead blocks. Gives its blocks in order, and its constructs.
pub(super) fn build(function: &mut Function) -> (Vec<Block>, Vec<Found>) {
    let nest = &Nest::new(function);
    let jumps = nest.loops.ids().iter().map(|&id| (id, Jumps::default())).collect();
    let mut this = Structurer { function, nest, pieces: SecondaryMap::new(), jumps, found: Vec::new() };
    for &block in nest.cfg.reverse_post_order().iter().rev() {
        let body = this.branch(block);
        let piece = match nest.headed_by(block) {
            Some(id) => this.close_loop(id, body),
            None => body,
        };
        this.pieces.insert(block, piece);
    }
    (this.take(nest.cfg.reverse_post_order()[0]).order.into_iter().collect(), this.found)
}

impl Exit {
    /// Leads the edges to `block`, and tells how many they are.
    pub fn connect(&self, function: &mut Function, block: Block) -> usize {
        let branch = function.terminator(self.from).map(|(branch, _)| branch);
        let edges = branch.and_then(|branch| function.inst_mut(branch)).into_iter().flat_map(|inst| &mut inst.blocks);
        edges.filter(|to| **to == self.to).map(|to| *to = block).count()
    }

    /// Moves the edges behind a new block, so that a phi can tell them from others of the same branch.
    pub fn detach(&mut self, function: &mut Function) -> Block {
        let block = new_block(function, "edge");
        self.connect(function, block);
        Builder::new(function, block).jump(self.to);
        self.from = block;
        block
    }

    /// Leads all `exits` to a new block with no terminator, which is the start of the one that this gives.
    pub fn gather(function: &mut Function, mut exits: Vec<Self>, name: &str) -> Self {
        let block = new_block(function, name);
        let mut incoming = Vec::new();
        for exit in &exits {
            incoming.extend(std::iter::repeat_n((exit.from, exit.label), exit.connect(function, block)));
        }
        // Adding the smaller sets to the largest keeps this from being quadratic.
        exits.sort_by_key(|exit| exit.targets.len());
        let Self { label, mut targets, .. } = exits.pop().expect("there is an edge to gather");
        targets.extend(exits.into_iter().flat_map(|exit| exit.targets));
        let needs_phi = targets.len() > 1 && incoming.iter().any(|&(_, other)| other != label);
        let label = if needs_phi { Builder::new(function, block).phi(Scalar::I32, &incoming) } else { label };
        needs_phi.then(|| function.set_value_name(label, "label"));
        Self { from: block, to: block, label, targets }
    }
}

fn new_block(function: &mut Function, name: &str) -> Block {
    let block = function.add_block();
    function.set_block_name(block, name);
    block
}

impl Structurer<'_> {
    fn take(&mut self, block: Block) -> Piece {
        self.pieces.remove(block).expect("a block is placed once, after those that it dominates")
    }

    fn label_of(&mut self, block: Block) -> Value {
        self.function.splat_bits(Scalar::I32, self.nest.places[block].position as u64)
    }

    fn way(&self, target: Block, level: Option<LoopId>) -> Way {
        match level {
            Some(id) if target == self.nest.continue_target(id) => Way::Continue,
            Some(_) if self.nest.places[target].level != level => Way::Break,
            _ => Way::Within,
        }
    }

    /// Hands an exit to the loop if all its targets are the loop's to reach, and otherwise gives it back.
    fn route(&mut self, mut exit: Exit, level: Option<LoopId>) -> Option<Exit> {
        // With one target left, later joins need no phi.
        if let Ok(&only) = exit.targets.iter().exactly_one() {
            exit.label = self.label_of(only);
        }
        match (level, exit.targets.iter().map(|&target| self.way(target, level)).all_equal_value()) {
            (Some(id), Ok(Way::Break)) => self.jumps[id].breaks.push(exit),
            (Some(id), Ok(Way::Continue)) => self.jumps[id].continues.push(exit),
            _ => return Some(exit),
        }
        None
    }

    /// The piece of a block, if it were no header.
    fn branch(&mut self, block: Block) -> Piece {
        let nest = self.nest;
        let level = self.nest.inside(block);
        let own_header = level.filter(|&id| nest.of_loop[id].latch == Some(block)).map(|id| nest.loops[id].header);
        let targets = self.function.successors(block).iter().copied().unique().filter(|&to| Some(to) != own_header);
        let targets = targets.sorted_by_key(|&to| nest.places[to].position).collect_vec();
        let is_switch = self.function.terminator(block).is_some_and(|(_, end)| end.kind == InstKind::Switch);
        let is_inner = |&to: &Block| nest.is_arm(block, to) || self.way(to, level) == Way::Within;
        let is_construct = is_switch || (targets.len() > 1 && targets.iter().all(is_inner));

        let mut piece = Piece { order: [block].into(), exit: None };
        let header = if is_construct && nest.headed_by(block).is_some() { self.split(block) } else { block };
        piece.order.extend(Some(header).filter(|&header| header != block));
        let mut arms = Vec::new();
        let mut direct = None;
        let mut ways = FxHashSet::default();
        for to in targets {
            if nest.is_arm(block, to) {
                arms.push(self.take(to));
                continue;
            }
            let way = self.way(to, level);
            let mut exit = Exit { from: header, to, label: self.label_of(to), targets: [to].into_iter().collect() };
            // A case must be a block of the switch.
            if !ways.insert(way) || (is_switch && way != Way::Within) {
                arms.push(Piece { order: [exit.detach(self.function)].into(), exit: self.route(exit, level) });
            } else {
                direct = self.route(exit, level).or(direct);
            }
        }

        // If only one arm goes on, the others end inside the construct and that one is its merge block.
        let joins = &nest.places[block].joins;
        let is_open = joins.is_empty() && direct.is_none() && arms.iter().filter(|arm| arm.exit.is_some()).count() < 2;
        let going_on = arms.iter().position(|arm| arm.exit.is_some()).or(arms.len().checked_sub(1));
        let rest = going_on.filter(|_| is_open).map(|arm| arms.remove(arm));
        let mut exits = Vec::from_iter(direct);
        for mut arm in arms {
            piece.order.append(&mut arm.order);
            exits.extend(arm.exit);
        }
        if is_construct {
            self.record(if is_switch { ConstructKind::Switch } else { ConstructKind::Selection }, header, &piece, true);
        }
        match rest {
            Some(mut rest) => {
                piece.order.append(&mut rest.order);
                piece.exit = rest.exit;
            }
            None if is_construct => self.follow(&mut piece, exits, joins, level),
            None => piece.exit = exits.pop(),
        }
        piece
    }

    /// A loop's header cannot head a selection too, so its branch moves to a block of its own.
    fn split(&mut self, block: Block) -> Block {
        let rest = new_block(self.function, "body");
        let (branch, _) = self.function.terminator(block).expect("the function verifies");
        self.function.take_last(block);
        self.function.place(branch, rest, 0);
        Builder::new(self.function, block).jump(rest);
        rest
    }

    fn record(&mut self, kind: ConstructKind, header: Block, piece: &Piece, has_merge: bool) {
        self.found.push(Found { kind, header, last: *piece.order.back().unwrap_or(&header), has_merge });
    }

    fn close_loop(&mut self, id: LoopId, mut piece: Piece) -> Piece {
        let header = self.nest.loops[id].header;
        let place = &self.nest.of_loop[id];
        let Jumps { mut breaks, continues } = std::mem::take(&mut self.jumps[id]);
        let continue_block = match place.latch {
            Some(latch) => {
                continues.iter().for_each(|exit| _ = exit.connect(self.function, latch));
                if latch != header {
                    piece.order.append(&mut self.take(latch).order);
                }
                latch
            }
            None => {
                let old =
                    self.nest.loops[id].latches.iter().filter_map(|&latch| Some(self.function.terminator(latch)?.0));
                let hints =
                    old.collect_vec().into_iter().filter_map(|branch| self.function.take_loop_hints(branch)).last();
                let latch = Exit::gather(self.function, continues, "continue").from;
                let jump = Builder::new(self.function, latch).jump(header);
                hints.into_iter().for_each(|hints| *self.function.loop_hints_mut(jump) = hints);
                piece.order.push_back(latch);
                latch
            }
        };
        self.record(ConstructKind::Loop { continue_block }, header, &piece, !breaks.is_empty());
        if !breaks.is_empty() {
            if self.breaks_to_self_loop(&piece, &breaks, &place.followers) {
                let merge = Exit::gather(self.function, breaks, "merge");
                Builder::new(self.function, merge.from).jump(merge.to);
                piece.order.push_back(merge.from);
                breaks = vec![merge];
            }
            self.follow(&mut piece, breaks, &place.followers, self.nest.places[header].level);
        }
        piece
    }

    /// Whether a case might break to a merge block that is a loop by itself. `spirv-val` takes such a block to be as deep
    /// as the case, and refuses the break.
    fn breaks_to_self_loop(&self, piece: &Piece, breaks: &[Exit], followers: &[Block]) -> bool {
        let is_switch =
            |&block: &Block| self.function.terminator(block).is_some_and(|(_, end)| end.kind == InstKind::Switch);
        followers.first().is_some_and(|&next| {
            self.nest.headed_by(next).is_some_and(|id| self.nest.of_loop[id].latch == Some(next))
                && breaks.iter().all(|exit| exit.targets.iter().all(|&target| target == next))
                && piece.order.iter().any(is_switch)
        })
    }

    /// Adds the merge block of the construct that `piece` ends in, and then the blocks `next`.
    fn follow(&mut self, piece: &mut Piece, mut exits: Vec<Exit>, next: &[Block], level: Option<LoopId>) {
        let mut lacks_merge = true;
        for &block in next {
            let mut own = self.take(block);
            if exits.iter().all(|exit| exit.targets.iter().all(|&target| target == block)) {
                exits.drain(..).for_each(|exit| _ = exit.connect(self.function, block));
                piece.order.append(&mut own.order);
                lacks_merge = false;
            } else {
                let mut others = Exit::gather(self.function, std::mem::take(&mut exits), "guard");
                let guard = others.from;
                self.test(&mut others, block);
                piece.order.push_back(guard);
                piece.order.append(&mut own.order);
                exits.extend(self.route(others, level));
                lacks_merge = !exits.is_empty();
                lacks_merge.then(|| self.record(ConstructKind::Selection, guard, piece, true));
            }
            exits.extend(own.exit);
        }
        if !lacks_merge {
            piece.exit = exits.pop();
            return;
        }
        let mut exit = Exit::gather(self.function, exits, "merge");
        piece.order.push_back(exit.from);
        let stays = exit.targets.iter().any(|&target| self.way(target, level) == Way::Within);
        match level.map(|id| (id, self.nest.continue_target(id))) {
            Some((id, target)) if !stays && exit.targets.len() > 1 && exit.targets.contains(&target) => {
                self.test(&mut exit, target);
                let targets = [target].into_iter().collect();
                self.jumps[id].continues.push(Exit { to: target, targets, ..exit });
            }
            _ => _ = Builder::new(self.function, exit.from).jump(exit.to),
        }
        piece.exit = self.route(exit, level);
    }

    /// Ends the new block of `exit` by going to `target` if it is bound there. The others stay in `exit`.
    fn test(&mut self, exit: &mut Exit, target: Block) {
        let operands = [exit.label, self.label_of(target)];
        let mut ir = Builder::new(self.function, exit.from);
        let is_meant = ir.op(IntPredicate::Eq, &operands);
        ir.branch(is_meant, target, exit.to);
        exit.targets.remove(&target);
    }
}

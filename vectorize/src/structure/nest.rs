//! Decides, before anything changes, where each block of a reducible function will stand.
//!
//! A block stands inside its immediate dominator's construct if only that leads to it, and just after that construct
//! otherwise. Loops claim two kinds of block for themselves: their continue block, and those that follow them.

use itertools::Itertools;
use slotmap::SecondaryMap;
use vplan_ir::analysis::{Cfg, LoopId, Loops};
use vplan_ir::{Block, Function, InstKind};

#[derive(Default)]
pub(super) struct LoopPlace {
    /// The blocks that come after the loop, in order.
    pub followers: Vec<Block>,
    /// The latch, if it can be the continue block as it is.
    pub latch: Option<Block>,
}

#[derive(Clone, Default)]
pub(super) struct Place {
    /// The loop whose construct holds the block. For a header that is the loop around its own.
    pub level: Option<LoopId>,
    /// The blocks that it dominates and that several ways lead to, in order.
    pub joins: Vec<Block>,
    /// Its position in the old layout.
    pub position: usize,
    /// How many other blocks lead to it by an edge that does not go back.
    sources: usize,
    is_claimed: bool,
    /// Whether an edge leads from the blocks that it dominates to any other.
    leads_on: bool,
}

pub(super) struct Nest {
    layout: Vec<Block>,
    pub cfg: Cfg,
    pub loops: Loops,
    pub places: SecondaryMap<Block, Place>,
    pub of_loop: SecondaryMap<LoopId, LoopPlace>,
}

impl Nest {
    pub fn new(function: &Function) -> Self {
        let cfg = Cfg::new(function);
        let place = |(position, block): (usize, Block)| {
            let sources = cfg.predecessors(block).iter().unique().filter(|&&from| !cfg.dominates(block, from)).count();
            (block, Place { position, sources, ..Place::default() })
        };
        let places = function.blocks().enumerate().map(place).collect();
        let loops = Loops::new(function, &cfg);
        let mut this = Self { layout: function.blocks().collect(), cfg, loops, places, of_loop: SecondaryMap::new() };
        this.find_ways_on(function);

        // The blocks that a loop dominates through its own but does not hold.
        let mut exits: SecondaryMap<LoopId, Vec<Block>> = this.loops.ids().iter().map(|&id| (id, Vec::new())).collect();
        let order = this.cfg.reverse_post_order().to_vec();
        for &block in &order {
            let around = this.cfg.immediate_dominator(block).and_then(|above| this.loops.of_block(above));
            let left = std::iter::successors(around, |&id| this.loops[id].parent)
                .take_while(|&id| !this.loops.contains(id, block));
            left.for_each(|id| exits[id].push(block));
        }
        for &block in &order {
            if let Some(above) = this.cfg.immediate_dominator(block).filter(|_| !this.places[block].is_claimed) {
                this.places[block].level = this.inside(above);
                if this.places[block].sources > 1 {
                    this.places[above].joins.push(block);
                }
            }
            this.headed_by(block).into_iter().for_each(|id| this.claim(function, id, &exits[id]));
        }
        this
    }

    pub fn headed_by(&self, block: Block) -> Option<LoopId> {
        self.loops.of_block(block).filter(|&id| self.loops[id].header == block)
    }

    /// The loop whose construct holds the branch of `block`.
    pub fn inside(&self, block: Block) -> Option<LoopId> {
        self.headed_by(block).or(self.places[block].level)
    }

    /// Whether `block` stands right under the branch of `from`, which alone leads to it.
    pub fn is_arm(&self, from: Block, block: Block) -> bool {
        let place = &self.places[block];
        place.sources == 1 && !place.is_claimed && self.cfg.immediate_dominator(block) == Some(from)
    }

    /// Where an edge goes that starts the next round of a loop.
    pub fn continue_target(&self, id: LoopId) -> Block {
        self.of_loop[id].latch.unwrap_or(self.loops[id].header)
    }

    fn find_ways_on(&mut self, function: &Function) {
        // The earliest block that an edge from each subtree of dominators has to be handed up to.
        let mut earliest: SecondaryMap<Block, usize> = function.blocks().map(|block| (block, usize::MAX)).collect();
        for &block in self.cfg.reverse_post_order().iter().rev() {
            let owner =
                |&to: &Block| if self.cfg.dominates(to, block) { Some(to) } else { self.cfg.immediate_dominator(to) };
            let owners = function.successors(block).iter().filter_map(|to| self.cfg.position(owner(to)?));
            let first = owners.fold(earliest[block], usize::min);
            self.places[block].leads_on = Some(first) < self.cfg.position(block);
            self.cfg
                .immediate_dominator(block)
                .into_iter()
                .for_each(|above| earliest[above] = earliest[above].min(first));
        }
    }

    /// If the blocks from a loop's header to its latch are a construct already, the one block that they lead to, if any.
    /// A loop has several right shapes, and this keeps the one that it has.
    fn merge_by_layout(&self, function: &Function, id: LoopId) -> Option<Option<Block>> {
        let header = self.loops[id].header;
        let position = |block: Block| self.places[block].position;
        let span = position(header)..=position(self.loops[id].latch()?);
        let blocks = self.layout.get(span.clone())?;
        let is_outside = |block: &Block| !span.contains(&position(*block));
        let targets = blocks.iter().flat_map(|&block| function.successors(block)).copied();
        let merge = targets.filter(is_outside).dedup().at_most_one().ok()?;
        let inner = blocks.get(1..)?.iter().copied();
        let is_closed = inner.clone().chain(merge).all(|block| !self.places[block].is_claimed)
            && !inner.flat_map(|block| self.cfg.predecessors(block)).any(is_outside);
        let is_own = |merge: Block| !self.cfg.dominates(merge, header) && self.cfg.dominates(header, merge);
        (is_closed && merge.is_none_or(is_own)).then_some(merge)
    }

    /// Outer loops have had their pick of `exits`.
    fn claim(&mut self, function: &Function, id: LoopId, exits: &[Block]) {
        let header = self.loops[id].header;
        let latch = self.loops[id].latch();
        let open = exits.iter().copied().filter(|&exit| !self.places[exit].is_claimed);
        let mut followers = open.clone().filter(|&exit| self.places[exit].sources > 1).collect_vec();
        if let Some(merge) = self.merge_by_layout(function, id) {
            followers = Vec::from_iter(merge);
        } else if followers.is_empty() {
            // The other exits stay inside the loop, on its way out. That costs nothing for one that only returns.
            let from = |exit: Block| self.cfg.immediate_dominator(exit);
            let is_own = |exit: Block| from(exit).and_then(|from| self.loops.of_block(from)) == Some(id);
            let rank = |&exit: &Block| {
                (
                    self.places[exit].leads_on,
                    from(exit) == latch,
                    from(exit) == Some(header),
                    self.places[exit].position,
                )
            };
            followers.extend(open.filter(|&exit| self.places[exit].leads_on || is_own(exit)).max_by_key(rank));
        }
        for &follower in &followers {
            (self.places[follower].level, self.places[follower].is_claimed) = (self.places[header].level, true);
        }
        let latch = latch.filter(|&latch| {
            let is_plain = function.terminator(latch).is_some_and(|(_, end)| end.kind != InstKind::Switch);
            is_plain
                && self.loops.of_block(latch) == Some(id)
                && !function.successors(latch).iter().any(|&to| self.is_arm(latch, to))
        });
        if let Some(latch) = latch.filter(|&latch| latch != header) {
            (self.places[latch].level, self.places[latch].is_claimed) = (Some(id), true);
        }
        self.of_loop.insert(id, LoopPlace { followers, latch });
    }
}

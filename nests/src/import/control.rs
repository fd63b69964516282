//! The bounds of each loop, and where in its loop's body each block runs.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::LoopId;
use vplan_ir::{Block, InstKind};

use super::Source;
use super::comparisons::{Literal, Unequal};
use super::numbers::Numbers;
use crate::affine::{Affine, Quadratic};
use crate::constraints::{implies, is_empty};

/// When a block or an edge is taken, within one iteration of the innermost loop around it.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// The bounds of the loops around it, with their guards.
    around: Vec<Affine>,
    /// The branches that lead to it, each with the constraints that say the same, if there are such.
    turns: Vec<(Literal, Option<Vec<Affine>>)>,
}

impl Place {
    pub fn guards(&self) -> Vec<Affine> {
        self.turns.iter().filter_map(|(_, constraints)| constraints.clone()).concat()
    }

    /// The branches on data.
    pub fn conditions(&self) -> impl Iterator<Item = Literal> {
        self.turns.iter().filter(|(_, constraints)| constraints.is_none()).map(|(literal, _)| *literal)
    }

    /// All constraints on the counters there.
    pub fn domain(&self) -> Vec<Affine> {
        [self.around.clone(), self.guards()].concat()
    }

    /// Whether the two differ in their last turn alone, so that one of them is taken wherever the place before that is.
    fn is_other_arm_of(&self, other: &Self) -> bool {
        let Some(((mine, my_way), (theirs, their_way))) = self.turns.split_last().zip(other.turns.split_last()) else {
            return false;
        };
        let (value, outcome) = mine.0;
        theirs.0 == (value, !outcome) && my_way.iter().map(|it| it.0).eq(their_way.iter().map(|it| it.0))
    }
}

pub struct Control {
    pub blocks: FxHashMap<Block, Place>,
    /// Those that go forward to a block which is no header. One that leaves a loop has the place of that loop.
    pub edges: FxHashMap<[Block; 2], Place>,
    pub bounds: FxHashMap<LoopId, Vec<Affine>>,
    /// Where the outermost loop goes when it has had all its iterations.
    pub exit: Block,
}

pub fn analyze(numbers: &mut Numbers<'_>) -> Option<Control> {
    let Source { loops, cfg, root, blocks, .. } = numbers.source;
    let (_, exit) = latch_test(numbers.source, root)?;
    let mut control =
        Control { blocks: FxHashMap::default(), edges: FxHashMap::default(), bounds: FxHashMap::default(), exit };
    for &block in blocks {
        let id = loops.of_block(block)?;
        let place = if loops[id].header == block {
            control.enter(numbers, id)?
        } else {
            let edges = cfg.predecessors(block).iter().map(|&from| control.edges.get(&[from, block]).cloned());
            joined(edges.collect::<Option<Vec<Place>>>()?)?
        };
        control.leave(numbers, block, &place)?;
        let edges = numbers.source.function.successors(block).iter().map(|&to| [block, to]);
        numbers.edges.extend(edges.filter_map(|edge| Some((edge, control.edges.get(&edge)?.domain()))));
        control.blocks.insert(block, place);
    }
    Some(control)
}

/// What keeps a loop going at the end of an iteration, and where it goes otherwise.
fn latch_test(source: Source<'_>, id: LoopId) -> Option<(Literal, Block)> {
    let the_loop = &source.loops[id];
    let latch = the_loop.latch().filter(|&latch| source.loops.of_block(latch) == Some(id))?;
    let (_, branch) = source.function.terminator(latch).filter(|(_, it)| it.kind == InstKind::Branch)?;
    let stays_if = branch.blocks[0] == the_loop.header;
    let exit = branch.blocks[usize::from(stays_if)];
    let is_next_out = source.loops.of_block(exit) == the_loop.parent;
    let is_header = source.loops.of_block(exit).is_some_and(|outer| source.loops[outer].header == exit);
    let is_plain = if id == source.root { !source.loops.contains(id, exit) } else { is_next_out && !is_header };
    is_plain.then_some(((branch.operands[0], stays_if), exit))
}

/// The place of a block that all these edges lead to, if they are the arms of whole branches.
fn joined(mut edges: Vec<Place>) -> Option<Place> {
    while edges.len() > 1 {
        let mut pairs = (0..edges.len()).tuple_combinations();
        let (first, second) = pairs.find(|&(first, second)| edges[first].is_other_arm_of(&edges[second]))?;
        edges.remove(second);
        edges[first].turns.pop();
    }
    edges.pop()
}

impl Control {
    /// Finds the bounds of a loop, and gives the place of its header.
    fn enter(&mut self, numbers: &mut Numbers<'_>, id: LoopId) -> Option<Place> {
        let preheader = numbers.source.loops[id].preheader?;
        let outside = self.blocks.get(&preheader).cloned().unwrap_or_default();
        // Such a condition is there to skip work, which a schedule would then do.
        if outside.conditions().next().is_some() {
            return None;
        }
        let around = outside.domain();
        // A schedule is for runs in which its loops have work. So a guard on sizes alone need not be kept.
        for guard in outside.guards().into_iter().filter(|it| !it.has_counter()) {
            numbers.assume(Quadratic::of(guard));
        }

        let counter = numbers.counter_of(id)?;
        let own = Affine::of(counter);
        let (stays, _) = latch_test(numbers.source, id)?;
        let tests =
            numbers.inequalities(stays, Unequal::GuessCounters, &[&around[..], std::slice::from_ref(&own)].concat())?;
        let mut bounds = vec![own.clone()];
        for test in tests {
            // The test at the end of each iteration is a bound on the next, and it can only turn false.
            let bound = numbers.affine(&test).filter(|it| it.coefficient(counter) < 0)?;
            let bound = bound.substituted(counter, &own.plus(-1)).tightened();
            // The first iteration runs untested, so it has to be within the bound too.
            let first = bound.without(counter);
            if !implies(&numbers.known(&around), &first) {
                let [least, _] = numbers.range(&Quadratic::of(first), &around)?;
                numbers.assume(least)?;
            }
            bounds.push(bound);
        }
        let inside = [&around[..], &bounds].concat();
        numbers.range(&Quadratic::of(own), &inside)?;
        numbers.settle(&inside)?;
        self.bounds.insert(id, [bounds, outside.guards()].concat());
        Some(Place { around: inside, turns: Vec::new() })
    }

    /// Finds the places of the edges from a block.
    fn leave(&mut self, numbers: &mut Numbers<'_>, block: Block, place: &Place) -> Option<()> {
        let source = numbers.source;
        let id = source.loops.of_block(block)?;
        let (_, end) = source.function.terminator(block)?;
        if source.loops[id].latches.contains(&block) {
            let (_, exit) = latch_test(source, id)?;
            let outside = source.loops[id].preheader.and_then(|it| self.blocks.get(&it)).cloned();
            self.edges.extend(outside.map(|outside| ([block, exit], outside)));
            return place.turns.is_empty().then_some(());
        }
        let is_in_nest = |to: Block| source.loops.contains(source.root, to);
        let stays = |to: Block| source.loops.contains(id, to);
        let domain = place.domain();
        match end.blocks[..] {
            [to] if stays(to) => _ = self.edges.insert([block, to], place.clone()),
            [yes, no] if stays(yes) && stays(no) && yes != no => {
                for (to, outcome) in [(yes, true), (no, false)] {
                    let literal = (end.operands[0], outcome);
                    let mut arm = place.clone();
                    arm.turns.push((literal, numbers.attempt(|numbers| guards(numbers, literal, &domain))));
                    self.edges.insert([block, to], arm);
                }
            }
            // A way out of the whole nest, such as that of a bounds check, has to be one that no iteration takes.
            [yes, no] if (stays(yes) && !is_in_nest(no)) || (stays(no) && !is_in_nest(yes)) => {
                for test in numbers.inequalities((end.operands[0], stays(yes)), Unequal::GuessCounters, &domain)? {
                    numbers.require_at_least_zero(test);
                }
                numbers.settle(&domain)?;
                self.edges.insert([block, if stays(yes) { yes } else { no }], place.clone());
            }
            _ => return None,
        }
        Some(())
    }
}

/// Constraints that hold exactly where a literal does.
fn guards(numbers: &mut Numbers<'_>, literal: Literal, domain: &[Affine]) -> Option<Vec<Affine>> {
    if is_empty(numbers.known(domain)) {
        return Some(Vec::new());
    }
    let tests = numbers.inequalities(literal, Unequal::GuessSizes, domain)?;
    let constraints =
        tests.iter().map(|test| Some(numbers.affine(test)?.tightened())).collect::<Option<Vec<Affine>>>()?;
    numbers.settle(domain)?;
    Some(constraints)
}

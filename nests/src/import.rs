//! From a nest of the IR to a tree, if its loops, its guards and its subscripts are affine.
//!
//! [`control`] finds where each block runs, [`arrays`] the cell of each access, and [`statements`] what is computed. They
//! leave what they have to assume in the checks.

mod arrays;
mod choices;
mod comparisons;
mod control;
mod dimensions;
mod numbers;
mod references;
mod rows;
mod statements;

use itertools::Itertools;
use vplan_ir::analysis::{Aliasing, Cfg, LoopId, Loops};
use vplan_ir::{Block, Effects, Function, Inst, InstKind, Meaning, Value};

use self::numbers::Numbers;
use crate::affine::Counter;
use crate::checks::Checks;
use crate::term::{Term, Terms};
use crate::tree::Body;

/// A loop with loops in it, in a function that has preheaders. Only phis may use its values outside it.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// The function.
    pub function: &'a Function,
    /// Its edges.
    pub cfg: &'a Cfg,
    /// Its loops.
    pub loops: &'a Loops,
    /// What its accesses may touch.
    pub aliasing: Aliasing<'a>,
    /// The outermost loop.
    pub root: LoopId,
    /// The blocks of the nest, in reverse post-order.
    pub blocks: &'a [Block],
    /// Each load of the nest that has an [early load](crate::EarlyLoads), with that.
    pub early: &'a [(Value, Value)],
}

impl Source<'_> {
    fn is_loaded_early(&self, load: Value) -> bool {
        self.early.iter().any(|&(it, _)| it == load)
    }
}

/// A nest as the source has it.
#[derive(Debug)]
pub struct Imported {
    pub body: Body,
    pub terms: Terms,
    pub checks: Checks,
    /// The loops, by [`Counter::source`].
    pub loops: Vec<LoopId>,
    /// The block that the nest ends at.
    pub exit: Block,
    /// What each of its phis gets.
    pub results: Vec<(Value, Term)>,
}

pub fn import(source: Source<'_>) -> Option<Imported> {
    let Source { function, loops, blocks, .. } = source;
    let ids = blocks.iter().filter_map(|&block| loops.of_block(block)).unique().collect_vec();
    // A row that is filled takes a counter too.
    let fills = blocks.iter().flat_map(|&block| function.body(block)).filter(|(_, inst)| is_fill(inst));
    if ids.len() + fills.count() > Counter::MAX_SOURCES || !is_made_of_modelled_instructions(source) {
        return None;
    }
    let mut numbers = Numbers::new(source, ids);
    let control = control::analyze(&mut numbers)?;
    let mut terms = Terms::default();
    let places = arrays::find(&mut numbers, &control, &mut terms)?;
    let (body, results) = statements::build(&mut numbers, &control, &places, &mut terms)?;
    Some(Imported { body, terms, checks: numbers.checks, loops: numbers.ids, exit: control.exit, results })
}

pub fn is_made_of_modelled_instructions(source: Source<'_>) -> bool {
    let mut insts = source.blocks.iter().flat_map(|&block| source.function.body(block));
    insts.all(|(value, inst)| is_modelled(source.function, value, inst))
}

pub fn is_fill(inst: &Inst) -> bool {
    matches!(&inst.kind, InstKind::Opaque(opaque) if opaque.meaning == Some(Meaning::Fill))
}

fn is_modelled(function: &Function, value: Value, inst: &Inst) -> bool {
    let is_scalar = |&value: &Value| !function.ty(value).is_vector() && function.ty(value).element().is_element();
    let has_scalars = || inst.operands.iter().chain([&value]).all(is_scalar);
    match &inst.kind {
        _ if inst.effects().contains(Effects::HINT) || is_fill(inst) => true,
        InstKind::Load(access) | InstKind::Store(access) => {
            let data = inst.operands.get(1).unwrap_or(&value);
            is_scalar(data) && function.ty(*data).element().is_regular() && !access.may_trap && !access.is_nontemporal
        }
        InstKind::Op(_) | InstKind::Host(_) | InstKind::Gep(_) | InstKind::Phi => has_scalars(),
        InstKind::Jump | InstKind::Branch => true,
        // All that a square root can write is one and the same number to `errno`, so the order of those does not matter.
        InstKind::Opaque(call) => {
            let is_pure = Effects::NEEDS_GUARD.contains(call.effects);
            (is_pure || call.meaning == Some(Meaning::SquareRoot))
                && !call.is_terminator
                && !call.is_pad
                && has_scalars()
        }
        _ => false,
    }
}

//! An access whose address is one of a few affine ones becomes an access to each, under a mask.
//!
//! ```text
//! %p = select %c, %a, %b          %x = load %a + i if %c
//! %v = load %p + i          =>    %y = load %b + i if not %c
//!                                 %v = select %c, %x, %y
//! ```
//!
//! Compilers make the first form out of the second, when both arms of a branch end in a load or a store.

use itertools::Itertools;
use vplan_ir::analysis::{Expr, Scev};
use vplan_ir::{Block, Inst, InstKind, Op, Value};

use super::Analyses;
use super::source::Source;

/// With more, a gather is as good.
const MAX_WAYS: usize = 4;
/// How many choices, and ends of them, are looked at for one address.
const MAX_STEPS: u32 = 16;

/// One of the addresses.
#[derive(PartialEq)]
pub(super) struct Way {
    pub expr: Expr,
    pub base: Value,
}

/// Which way an iteration takes. What a choice depends on has been computed by the time that it is made.
pub(super) enum Fork {
    Way(usize),
    /// By a condition, at a select in this block.
    Select(Block, Value, Box<[Fork; 2]>),
    /// By the edge into this block.
    Join(Block, Vec<(Block, Fork)>),
}

struct Explorer<'s, 'a> {
    source: &'s Source<'a>,
    pointer: Value,
    /// The selects and the phis of the body, in order.
    choices: Vec<(Value, &'a Inst)>,
    ways: Vec<Way>,
    steps: u32,
}

/// The ways of a pointer in an innermost loop, if it is not affine itself and each of them is.
pub(super) fn find(source: &mut Source<'_>, pointer: Value) -> Option<(Fork, Vec<Way>)> {
    let function = source.analyses.function;
    let is_choice = |value: Value| {
        function.inst(value).is_some_and(|inst| inst.kind == InstKind::Phi || inst.op() == Some(Op::Select))
            && function.block_of(value).is_some_and(|block| source.blocks.contains(&block))
            && function.phis(source.blocks[0]).all(|(phi, _)| phi != value)
    };
    let Analyses { loops, .. } = source.analyses;
    let mut varying = source.scev.of(pointer).values();
    varying.retain(|&value| loops.defines(source.id, function, value));
    (!varying.is_empty() && varying.into_iter().all(is_choice)).then_some(())?;
    let choices = source.instructions().into_iter().filter(|&(value, _)| is_choice(value)).collect_vec();
    let mut explorer = Explorer { source, pointer, choices, ways: Vec::new(), steps: MAX_STEPS };
    let fork = explorer.explore(&vec![None; explorer.choices.len()])?;
    Some((fork, explorer.ways))
}

impl Explorer<'_, '_> {
    /// `made` has the operand that each choice is taken to give.
    fn explore(&mut self, made: &[Option<Value>]) -> Option<Fork> {
        self.steps = self.steps.checked_sub(1)?;
        let Analyses { function, cfg, loops, .. } = self.source.analyses;
        let mut scev = Scev::new(function, cfg, loops, self.source.id);
        for (&(value, _), operand) in self.choices.iter().zip(made) {
            operand.iter().for_each(|&operand| scev.alias(value, operand));
        }
        let expr = scev.of(self.pointer);
        if scev.affine(&expr, &mut Vec::new()).is_some() {
            let way = Way { expr, base: scev.base_of(self.pointer)? };
            let position = self.ways.iter().position(|known| *known == way).unwrap_or(self.ways.len());
            self.ways.extend((position == self.ways.len()).then_some(way));
            return (position < MAX_WAYS).then_some(Fork::Way(position));
        }
        // All that the address depends on dominates the latest of it.
        let values = expr.values();
        let mut open = self.choices.iter().zip(made).filter(|(_, made)| made.is_none()).map(|(choice, _)| *choice);
        let (value, inst) = open.rfind(|(value, _)| values.contains(value))?;
        let block = function.block_of(value)?;
        // Choices that go by the same condition or edge are made together.
        let mut with = |operand: &dyn Fn(Value, &Inst) -> Option<Value>| {
            let made = self.choices.iter().zip(made).map(|(&(value, inst), made)| made.or(operand(value, inst)));
            self.explore(&made.collect_vec())
        };
        if inst.kind == InstKind::Phi {
            let mut along = |from: Block| {
                let is_twin =
                    |value: Value, it: &Inst| it.kind == InstKind::Phi && function.block_of(value) == Some(block);
                Some((from, with(&|value, phi| is_twin(value, phi).then(|| phi.incoming(from))?)?))
            };
            let sources = inst.blocks.iter().copied().unique().filter(|&from| cfg.is_reachable(from));
            return Some(Fork::Join(block, sources.map(&mut along).collect::<Option<_>>()?));
        }
        let condition = inst.operands[0];
        let is_twin = |it: &Inst| it.kind != InstKind::Phi && it.operands[0] == condition;
        let mut arm = |side: usize| with(&|_, select| is_twin(select).then(|| select.operands[side]));
        Some(Fork::Select(block, condition, Box::new([arm(1)?, arm(2)?])))
    }
}

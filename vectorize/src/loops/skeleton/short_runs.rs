//! Gives the short runs of a loop of spans a plain copy of it.
//!
//! ```text
//! loop { body; if a span is due: chain }    =>    if the count is small: loop { body }
//!                                                 else: loop { body; if a span is due: chain }
//! ```
//!
//! They then count no iterations, and skip the checks, which a back end would move ahead of the loop that they are in.

use itertools::Itertools;
use vplan::Plan;
use vplan_ir::analysis::{Condition, Expr};
use vplan_ir::target::Target;
use vplan_ir::{Block, Builder, Effects, Function, Inst, InstKind, IntPredicate, Intrinsic, LoopHints, Op, Scalar};

use super::edges::rename_incoming;
use super::lead::{add_named, certain_last, enter_through, keep_rolled, plan_for};
use super::twin::Twin;
use crate::loops::import::expand;
use crate::loops::scalar::{Analyses, Evolution, ScalarLoop, exits};

#[derive(Debug)]
pub struct ShortRuns {
    /// Hands on whether a run is short.
    test: Plan,
    /// The blocks whose exits test the same in each iteration. A run that is short takes none of them.
    settled: Vec<Block>,
}

impl ShortRuns {
    /// For the runs that some exit is sure to end within `longest` iterations.
    pub fn of(scalar: &ScalarLoop<'_>, longest: u64) -> Option<Self> {
        let Analyses { function, loops, .. } = scalar.analyses;
        // Nothing has looked at the blocks that no span runs, and not every call may be copied.
        let left_out = loops[scalar.id].blocks.iter().filter(|block| !scalar.blocks.contains(block));
        let is_call = |inst: &Inst| matches!(inst.kind, InstKind::Opaque(_)) && inst.effects() != Effects::HINT;
        let has_call = left_out.flat_map(|&block| function.body(block)).any(|(_, inst)| is_call(inst));
        if has_call || !scalar.inner.is_empty() || scalar.analyses.is_open(scalar.id) {
            return None;
        }
        let lasts = scalar.blocks.iter().filter_map(|&block| certain_last(scalar, block));
        let last = lasts.reduce(|first, later| Expr::op(Intrinsic::UMin, first, later.frozen()))?;
        // The loop's own evolution may assume what only the chain checks.
        let scev = Evolution::new(scalar.analyses.scev(scalar.id));
        let exiting = scalar.blocks.iter().copied().filter(|&block| exits::way_out(scalar, block).is_some());
        let fixed = exiting.filter_map(|block| Some((block, exits::fixed_test(scalar, &scev, block)?)));
        let (settled, conditions): (Vec<Block>, Vec<Condition>) = fixed.unzip();
        let test = plan_for(|plan| {
            let stays = expand::all_hold(scalar, plan, plan.preheader(), &conditions);
            let last = expand::expr(scalar, plan, &last);
            let longest = plan.constant(Scalar::I64, longest);
            let mut builder = plan.at_end(plan.preheader());
            let is_short = builder.op(IntPredicate::Ult, &[last, longest]);
            // An earlier exit may keep the loop from a test of poison.
            let is_short = builder.op(Op::Freeze, &[is_short]);
            builder.restrict(stays, is_short)
        });
        Some(Self { test, settled })
    }

    /// Puts the test and the copy between the preheader and the loop. Gives the new preheader.
    pub fn install(
        &self,
        function: &mut Function,
        [preheader, latch]: [Block; 2],
        blocks: &[Block],
        hints: &LoopHints,
        target: &Target,
    ) -> Block {
        let header = blocks[0];
        let copy = Twin::new(function, blocks);
        let [fork, short, long] = ["short.test", "short.run", "long.run"].map(|name| add_named(function, name));
        let is_short = enter_through(function, &self.test, Scalar::BOOL, [preheader, fork, header], target);
        let order = [short].into_iter().chain(blocks.iter().map(|block| copy.blocks[block])).chain([long]);
        order.for_each(|block| function.move_block(block, Some(header)));

        Builder::new(function, fork).branch(is_short, short, long);
        for (entry, header) in [(short, copy.blocks[&header]), (long, header)] {
            Builder::new(function, entry).jump(header);
            rename_incoming(function, header, preheader, entry);
        }
        let (backedge, _) = function.terminator(copy.blocks[&latch]).expect("a block has a terminator");
        keep_rolled(function, backedge, hints);
        self.settled.iter().for_each(|&block| stay_in_loop(function, &copy, block));
        long
    }
}

/// Takes the exit out of the copy of a block.
fn stay_in_loop(function: &mut Function, copy: &Twin, block: Block) {
    let own = copy.blocks[&block];
    let (branch, inst) = function.terminator(own).expect("a block has a terminator");
    let (inside, outside): (Vec<Block>, Vec<Block>) =
        inst.blocks.iter().partition(|&to| copy.blocks.values().contains(to));
    function.remove_incoming(outside[0], own);
    let inst = function.inst_mut(branch).expect("a terminator is an instruction");
    (inst.kind, inst.operands, inst.blocks) = (InstKind::Jump, Default::default(), inside[..].into());
}

//! Peels the first iterations of a search into a copy of its scalar loop, since most searches end in those.
//!
//! ```text
//! loop {                    loop { body; if the 16th, or the last that the counter allows: break }
//!     body                  if done: leave
//!     if done: leave   =>   loop { body; if done: leave }
//! }
//! ```
//!
//! Nothing that the vector code needs is computed or kept in a register before the copy ends.

use itertools::Itertools;
use vplan::Plan;
use vplan_ir::analysis::Expr;
use vplan_ir::target::Target;
use vplan_ir::{BinaryOp, Block, Builder, Function, IntPredicate, Intrinsic, LoopHints, Scalar};

use super::edges::{redirect, rename_incoming};
use super::lead::{add_named, certain_last, enter_through, keep_rolled, plan_for};
use super::twin::Twin;
use crate::loops::import::expand;
use crate::loops::scalar::ScalarLoop;

/// The weight of ending in the copy, against 1 for outlasting it. It gives the copy the first pick of registers.
const ENDS_EARLY: u32 = 63;

#[derive(Debug)]
pub struct Prologue {
    iterations: u64,
    /// Hands on the number of the copy's last iteration.
    stop: Plan,
    /// Whether the latch's own test fails before that one, so that the copy needs no second test.
    is_counted: bool,
}

impl Prologue {
    /// The copy that runs the first `iterations` of a search. There is none if code after the loop reads its values other than
    /// through phis.
    pub fn for_search(scalar: &ScalarLoop<'_>, iterations: u64) -> Option<Self> {
        if scalar.analyses.is_open(scalar.id) {
            return None;
        }
        let counted = certain_last(scalar, scalar.latch);
        let is_counted = counted.is_some();
        let most = Expr::int(64, iterations as i64 - 1);
        let last = counted.map_or(most.clone(), |last| Expr::op(Intrinsic::UMin, last, most));
        let stop = plan_for(|plan| expand::expr(scalar, plan, &last));
        Some(Self { iterations, stop, is_counted })
    }

    /// Puts the copy between the preheader and the loop. Gives the new preheader, and the iterations before it.
    pub fn install(
        &self,
        function: &mut Function,
        [preheader, latch]: [Block; 2],
        blocks: &[Block],
        hints: &LoopHints,
        target: &Target,
    ) -> (Block, u64) {
        let header = blocks[0];
        let copy = Twin::new(function, blocks);
        let [entry, check, bridge] = ["lead", "lead.check", "lead.done"].map(|name| add_named(function, name));
        let own_header = copy.blocks[&header];
        let own_latch = copy.blocks[&latch];
        let stop = enter_through(function, &self.stop, Scalar::I64, [preheader, entry, header], target);
        let order = blocks.iter().map(|block| copy.blocks[block]).chain([check, bridge]);
        order.for_each(|block| function.move_block(block, Some(header)));
        rename_incoming(function, own_header, preheader, entry);
        Builder::new(function, entry).jump(own_header);
        Builder::new(function, bridge).jump(header);

        // Of the two tests, `own_latch` gets the one that is made in every iteration.
        let (tester, counter) = if self.is_counted { (check, own_latch) } else { (own_latch, check) };
        let test = function.take_last(own_latch).expect("a block has a terminator");
        function.place(test, tester, function.insts(tester).len());
        redirect(function, tester, own_header, if self.is_counted { bridge } else { check });
        for to in function.successors(tester).iter().copied().unique().collect_vec() {
            rename_incoming(function, to, own_latch, tester);
        }
        rename_incoming(function, own_header, own_latch, counter);
        let mut ir = Builder::new(function, own_header).located(hints.location);
        let [zero, one] = [0, 1].map(|number| ir.int(Scalar::I64, number));
        let count = ir.phi(Scalar::I64, &[(entry, zero)]);
        ir.block = counter;
        let is_last = ir.op(IntPredicate::Eq, &[count, stop]);
        let next = ir.op(BinaryOp::Add, &[count, one]);
        ir.add_incoming(count, counter, next);
        let backedge = ir.branch(is_last, if self.is_counted { check } else { bridge }, own_header);
        keep_rolled(function, backedge, hints);
        let weights = function.successors(check).iter().map(|&to| if to == bridge { 1 } else { ENDS_EARLY });
        function.set_branch_weights(if self.is_counted { test } else { backedge }, &weights.collect_vec());

        for phi in function.phis(header).map(|(phi, _)| phi).collect_vec() {
            let Some(inst) = function.inst_mut(phi) else { continue };
            let next = inst.incoming(latch).expect("a header's phi has a value from the latch");
            (inst.blocks, inst.operands) = ([bridge, latch][..].into(), [copy.value(next), next][..].into());
        }
        (bridge, self.iterations)
    }
}

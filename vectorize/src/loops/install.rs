//! Puts a lowered chain in front of its scalar loop or, if it runs [spans](super::span), on its way back.

use itertools::Itertools;
use vplan::{Plan, Symbol};
use vplan_ir::analysis::Loop;
use vplan_ir::target::Target;
use vplan_ir::{BinaryOp, Block, Builder, Flags, Function, InstKind, IntPredicate, LoopHints, Op, Scalar, Value};

use super::Chain;
use super::edges::{hand_to, redirect, remove_incoming, rename_incoming};

pub(super) fn install(function: &mut Function, the_loop: &Loop, chain: &Chain, target: &Target) {
    let header = the_loop.header;
    let (preheader, latch) = the_loop.preheader.zip(the_loop.latch()).expect("only a loop in form is planned");
    let (backedge, mut hints) = (function.terminator(latch).map(|(branch, _)| branch), LoopHints::default());
    let mut origin = None;
    if let Some(old) = backedge.map(|backedge| function.loop_hints_mut(backedge)) {
        (old.is_vectorized, hints.is_vectorized) = (true, true);
        (hints.location, hints.must_progress, hints.no_unroll) = (old.location, old.must_progress, old.no_unroll);
        old.is_remainder = true;
        // A loop that runs spans has the vector loops inside it, and to unroll it would only copy them.
        origin = if chain.wait.is_some() { old.origin.take() } else { old.origin };
    }
    let led = chain.lead.as_ref().map(|lead| lead.install(function, [preheader, latch], &chain.blocks, &hints, target));
    let (preheader, done) = led.unwrap_or((preheader, 0));
    let reentry = chain
        .wait
        .map(|wait| Reentry::new(function, chain.plan(), [preheader, header, latch], [done, wait.max(done + 1)]));
    let plan = reentry.as_ref().map_or(chain.plan(), |reentry| &reentry.plan);
    let lowered = vplan_lowering::lower(plan, function, target);
    let latch = match &reentry {
        Some(reentry) => reentry.close(function, header, &lowered.blocks),
        None => {
            lowered.blocks.iter().for_each(|&block| function.move_block(block, Some(header)));
            remove_incoming(function, header, preheader);
            redirect(function, preheader, header, lowered.blocks[0]);
            latch
        }
    };

    lowered.backedges.iter().for_each(|&backedge| *function.loop_hints_mut(backedge) = hints.clone());
    lowered.outer_backedges.iter().for_each(|&backedge| function.loop_hints_mut(backedge).origin = origin);

    let types = plan.recipes_in(None).into_iter().flat_map(|id| plan[id].results()).map(|&result| plan.ty(result));
    let widest = types.filter_map(|ty| Some(ty.width?.vf * ty.element.bits())).max().unwrap_or(0);
    crate::registers::rely_on(function, widest, target);

    if !chain.resumes {
        for exit in function.successors(latch).to_vec() {
            remove_incoming(function, exit, latch);
        }
        chain.blocks.iter().for_each(|&block| function.remove_block(block));
    } else {
        forget_unsigned_sums(function, &chain.blocks);
    }
}

/// Drops `nuw` where the scalar loop adds two variables.
///
/// The loop now starts at a phi. LLVM 22's scalar evolution takes `nuw` on `base + start + (i - 1)` to hold for `base - 1`
/// too, even if the loop does not run while the outer counter `i` is 0. The back end then folds that address to -1.
fn forget_unsigned_sums(function: &mut Function, blocks: &[Block]) {
    let sums = blocks.iter().flat_map(|&block| function.body(block)).filter(|(_, inst)| {
        matches!(inst.kind, InstKind::Gep(_) | InstKind::Op(Op::Binary(BinaryOp::Add)))
            && inst.operands.iter().filter(|&&operand| function.constant_bits(operand).is_none()).count() > 1
    });
    for sum in sums.map(|(sum, _)| sum).collect_vec() {
        function.inst_mut(sum).into_iter().for_each(|inst| inst.flags.remove(Flags::NUW));
    }
}

/// The scalar loop counts its iterations, and goes to the chain when it gets to the one that the chain has named.
struct Reentry {
    /// The chain, with the counter for its first iteration and the loop's phis for what it hands on.
    plan: Plan,
    latch: Block,
    /// The new latch.
    fork: Block,
    is_due: Value,
}

impl Reentry {
    /// `starts` has the numbers of the first iteration of the loop, and of the chain.
    fn new(function: &mut Function, chain: &Plan, [preheader, header, latch]: [Block; 3], starts: [u64; 2]) -> Self {
        let fork = function.add_block();
        function.set_block_name(fork, "vector.due");
        redirect(function, latch, header, fork);
        rename_incoming(function, header, latch, fork);
        let mut ir = Builder::new(function, header);
        let [count, due] = starts.map(|start| {
            let start = ir.int(Scalar::I64, start as i64);
            ir.phi(Scalar::I64, &[(preheader, start)])
        });
        let one = ir.int(Scalar::I64, 1);
        ir.block = fork;
        let next = ir.op(BinaryOp::Add, &[count, one]);
        let is_due = ir.op(IntPredicate::Eq, &[next, due]);
        ir.add_incoming(count, fork, next);
        ir.add_incoming(due, fork, due);

        // The two are equal in the chain. A back end would turn all that is made from the counter into more counters.
        let mut plan = hand_to(function, chain.duplicate(), header);
        let (first, due) = (plan.symbol(Symbol::First, Scalar::I64), plan.live_in(due, Scalar::I64, None));
        plan.replace_uses(first, due);
        Self { plan, latch, fork, is_due }
    }

    /// Leads the new latch to the lowered chain, and gives it.
    fn close(&self, function: &mut Function, header: Block, lowered: &[Block]) -> Block {
        let old = function.terminator(self.latch).map(|(branch, inst)| (branch, inst.location));
        let mut ir = Builder::new(function, self.fork).located(old.and_then(|(_, location)| location));
        let backedge = ir.branch(self.is_due, lowered[0], header);
        if let Some(hints) = old.and_then(|(branch, _)| function.take_loop_hints(branch)) {
            *function.loop_hints_mut(backedge) = hints;
        }
        let after = function.block_after(self.latch);
        [self.fork]
            .iter()
            .chain(lowered)
            .for_each(|&block| function.move_block(block, after.filter(|&it| it != self.fork)));
        self.fork
    }
}

//! Puts a lowered chain in front of its scalar loop or, if it runs spans, on its way back.

use itertools::Itertools;
use vplan::{Plan, Symbol};
use vplan_ir::analysis::Loop;
use vplan_ir::target::Target;
use vplan_ir::{BinaryOp, Block, Builder, Flags, Function, InstKind, IntPredicate, LoopHints, Op, Scalar, Value};

use super::chain::Chain;
use super::edges::{hand_to, redirect, rename_incoming};

pub fn install(function: &mut Function, the_loop: &Loop, chain: &Chain, target: &Target) {
    let header = the_loop.header;
    let (mut preheader, mut latch) = the_loop.preheader.zip(the_loop.latch()).expect("only a loop in form is planned");
    let (backedge, _) = function.terminator(latch).expect("a block has a terminator");
    let remainder = function.loop_hints_mut(backedge);
    remainder.is_vectorized = true;
    remainder.is_remainder = true;
    remainder.is_fallback = chain.may_refuse_runs;
    let hints = hints_for_new_loops(remainder);
    // A loop that runs spans has the vector loops inside it, and to unroll it would only copy them.
    let origin = if chain.peeled.is_some() { remainder.origin.take() } else { remainder.origin };

    if let Some(ends) = chain.remainder_ends.filter(|_| chain.peeled.is_none())
        && let &[first, _] = function.successors(latch)
    {
        let [out, back] = ends.weights();
        function.set_branch_weights(backedge, &if first == header { [back, out] } else { [out, back] });
    }

    let mut done = 0;
    if let Some(prologue) = &chain.prologue {
        (preheader, done) = prologue.install(function, [preheader, latch], &chain.blocks, &hints, target);
    }
    if let Some(short_runs) = &chain.short_runs {
        preheader = short_runs.install(function, [preheader, latch], &chain.blocks, &hints, target);
    }
    let lowered = match chain.peeled {
        Some(peeled) => {
            // The chain is entered on the way back, so the loop itself runs at least one iteration first.
            let reentry =
                Reentry::new(function, chain.plan(), [preheader, header, latch], [done, peeled.max(done + 1)]);
            let lowered = vplan_lowering::lower(&reentry.plan, function, target);
            latch = reentry.close(function, header, &lowered.blocks);
            lowered
        }
        None => {
            let lowered = vplan_lowering::lower(chain.plan(), function, target);
            lowered.blocks.iter().for_each(|&block| function.move_block(block, Some(header)));
            function.remove_incoming(header, preheader);
            redirect(function, preheader, header, lowered.blocks[0]);
            lowered
        }
    };
    lowered.backedges.iter().for_each(|&backedge| *function.loop_hints_mut(backedge) = hints.clone());
    lowered.outer_backedges.iter().for_each(|&backedge| function.loop_hints_mut(backedge).origin = origin);
    crate::registers::rely_on(function, widest_vector(chain.plan()), target);

    if chain.resumes {
        return forget_unsigned_sums(function, &chain.blocks);
    }
    for exit in function.successors(latch).to_vec() {
        function.remove_incoming(exit, latch);
    }
    chain.blocks.iter().for_each(|&block| function.remove_block(block));
}

pub(super) fn hints_for_new_loops(source: &LoopHints) -> LoopHints {
    let mut hints = LoopHints::default();
    hints.is_vectorized = true;
    hints.location = source.location;
    hints.must_progress = source.must_progress;
    hints.no_unroll = source.no_unroll;
    hints
}

/// In bits.
pub(super) fn widest_vector(plan: &Plan) -> u32 {
    let types = plan.recipes_in(None).into_iter().flat_map(|id| plan[id].results()).map(|&result| plan.ty(result));
    types.filter_map(|ty| Some(ty.width?.vf * ty.element.bits())).max().unwrap_or(0)
}

/// Drops `nuw` where the scalar loop adds two variables.
///
/// The loop now starts at a phi. LLVM 22's scalar evolution takes `nuw` on `base + start + (i - 1)` to hold for `base - 1`
/// too, even if the loop does not run while the outer counter `i` is 0. The back end then folds that address to -1.
pub(super) fn forget_unsigned_sums(function: &mut Function, blocks: &[Block]) {
    // The chain of an inner loop may have taken the place of its blocks.
    let blocks = blocks.iter().filter(|&&block| function.has_block(block));
    let sums = blocks.flat_map(|&block| function.body(block)).filter(|(_, inst)| {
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
        let first = plan.symbol(Symbol::First, Scalar::I64);
        let due = plan.live_in(due, Scalar::I64, None);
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

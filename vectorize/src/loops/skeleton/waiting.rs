//! Makes a scalar loop go back to its fast paths after some iterations.
//!
//! ```text
//! gate -> vector code -> resume -> header ... latch -> due -> exit
//!  ^                                 ^----------'       |
//!  `----------------------------------------------------'
//! ```
//!
//! Each time that vector code gets only a short way, the wait grows. So a cold path that turns out to be hot leaves nearly all
//! iterations to the scalar loop, which must then be as fast as it was. Where it has a count, the wait therefore ends with that at
//! the latest, and its latch tests only the wait. A second test there would cost a branch, and keep a back end from unrolling it.

use itertools::Itertools;
use vplan_ir::analysis::Loop;
use vplan_ir::{BinaryOp, Block, Builder, Function, IntPredicate, Intrinsic, Op, Scalar, Value};

use super::chain::Chain;
use super::edges::{redirect, rename_incoming};
use crate::loops::fast_path::Gate;
use crate::loops::tuning::TUNING;

/// What is known when vector code has stopped.
pub struct Stay {
    /// The block that leads on to the scalar loop.
    pub resume: Block,
    /// The iterations that vector code has just run.
    pub progress: Value,
    /// The most iterations that the scalar loop should run before the next try.
    pub longest_wait: Value,
}

/// The phis of the `gate` start with `starts`. The `chain` that it tries first sets the waits.
pub fn come_back(function: &mut Function, source: &Loop, gate: &Gate, starts: &[Value], stay: &Stay, chain: &Chain) {
    let Gate { header, block: gate, ref counter, .. } = *gate;
    let (preheader, latch) = source.preheader.zip(source.latch()).expect("only a loop in form has fast paths");
    let (old_backedge, _) = function.terminator(latch).expect("a block has a terminator");
    let hints = function.take_loop_hints(old_backedge).unwrap_or_default();

    let due = function.add_block();
    function.set_block_name(due, "fast.due");
    function.move_block(due, function.block_after(latch).filter(|&next| next != due));
    let nexts = function.phis(header).filter_map(|(_, inst)| inst.incoming(latch)).collect_vec();
    let state = function.phis(gate).map(|(phi, _)| phi).collect_vec();
    function.remove_incoming(gate, header);
    let mut ir = Builder::new(function, gate).located(hints.location);
    for ((phi, &start), next) in state.into_iter().zip_eq(starts).zip_eq(nexts) {
        ir.add_incoming(phi, preheader, start);
        ir.add_incoming(phi, due, next);
    }
    let mut wait = next_wait(&mut ir, [preheader, due], stay, chain);

    // The block that counts down, and where it goes when the wait is over.
    let (counting, over) = match counter {
        Some(counter) => {
            let now = ir.function.inst(counter.phi).and_then(|phi| phi.incoming(stay.resume));
            let left = counter.iterations_left(&mut ir, now.expect("the loop is entered from there"));
            let one = ir.int(Scalar::I64, 1);
            wait = ir.op(Intrinsic::UMin, &[wait, left]);
            wait = ir.op(Intrinsic::UMax, &[wait, one]);
            function.move_tail(latch, old_backedge, due);
            rename_incoming(function, header, due, latch);
            redirect(function, due, header, gate);
            (latch, due)
        }
        None => {
            redirect(function, latch, header, due);
            rename_incoming(function, header, latch, due);
            (due, gate)
        }
    };

    let mut ir = Builder::new(function, header).located(hints.location);
    let left = ir.phi(Scalar::I64, &[(stay.resume, wait)]);
    ir.block = counting;
    let [zero, one] = [0, 1].map(|number| ir.int(Scalar::I64, number));
    let fewer = ir.op(BinaryOp::Sub, &[left, one]);
    ir.add_incoming(left, counting, fewer);
    let is_over = ir.op(IntPredicate::Eq, &[fewer, zero]);
    let backedge = ir.branch(is_over, over, header);
    *function.loop_hints_mut(backedge) = hints;
    // The scalar loop is then the one to get registers, and the vector code's constants are not reloaded after each cold call.
    function.set_branch_weights(backedge, &[1, TUNING.longest_wait as u32]);
}

/// `ir` is at the gate, which the first two blocks lead to. It is left in the block that resumes.
fn next_wait(ir: &mut Builder<'_>, [preheader, due]: [Block; 2], stay: &Stay, chain: &Chain) -> Value {
    let numbers = [chain.stopping_distance.into(), chain.shortest_stay, TUNING.wait_growth, TUNING.longest_wait];
    let [short_wait, long_stay, growth, most] = numbers.map(|number| ir.int(Scalar::I64, number as i64));
    let last_wait = ir.phi(Scalar::I64, &[(preheader, short_wait)]);
    ir.block = stay.resume;
    let has_paid = ir.op(IntPredicate::Uge, &[stay.progress, long_stay]);
    let longer = ir.op(BinaryOp::Mul, &[last_wait, growth]);
    let longer = ir.op(Intrinsic::UMin, &[longer, most]);
    let shorter = ir.op(BinaryOp::UDiv, &[last_wait, growth]);
    let shorter = ir.op(Intrinsic::UMax, &[shorter, short_wait]);
    let patience = ir.op(Op::Select, &[has_paid, shorter, longer]);
    ir.add_incoming(last_wait, due, patience);
    ir.op(Intrinsic::UMin, &[patience, stay.longest_wait])
}

//! Adds blocks that cannot be reached, and that lead into any part of a function.

use fastrand::Rng;
use itertools::Itertools;
use vplan_ir::{Block, Builder, Function, Op, Scalar, Value};

/// Such code may read any value, so these blocks give phis values of the loops, and values of their own.
pub(super) fn add_unreachable_blocks(function: &mut Function, rng: &mut Rng) {
    let values = function.blocks().flat_map(|block| function.insts(block)).copied().collect_vec();
    let mut targets: Vec<Block> = function.blocks().skip(1).collect();
    if targets.is_empty() {
        return;
    }
    for _ in 0..rng.usize(1..=4) {
        let dead = function.add_block();
        function.set_block_name(dead, "dead");
        function.move_block(dead, rng.choice(&targets).copied());
        targets.push(dead);
        let ways = [(); 2].map(|()| targets[rng.usize(..targets.len())]);
        let mut ir = Builder::new(function, dead);
        let condition = ir.int(Scalar::BOOL, 1);
        ir.branch(condition, ways[0], ways[1]);
        for to in ways.into_iter().dedup() {
            for phi in ir.function.phis(to).map(|(phi, _)| phi).collect_vec() {
                let value = any_like(&mut ir, phi, &values, rng);
                ways.iter().filter(|&&way| way == to).for_each(|_| ir.add_incoming(phi, dead, value));
            }
        }
    }
}

fn any_like(ir: &mut Builder<'_>, phi: Value, values: &[Value], rng: &mut Rng) -> Value {
    let alike = values.iter().copied().filter(|&value| ir.ty(value) == ir.ty(phi)).collect_vec();
    let value = rng.choice(alike).unwrap_or(phi);
    if rng.bool() { value } else { ir.op(Op::Freeze, &[value]) }
}

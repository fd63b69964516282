//! Makes a loop whose accesses may trap fit for vectors, by splitting its run at the ends of pages.
//!
//! ```text
//! loop {                      loop {
//!     body                        body
//! }                   =>          k = the iterations until some access enters another page
//!                                 if k is large: repeat k times { body, which cannot trap }
//!                             }
//! ```
//!
//! An access that has just succeeded succeeds anywhere in the same page. So the copy cannot trap, and can be vectorized
//! like any loop. A trap comes only from the loop as it was, at the same access and with the same memory.

use std::borrow::Cow;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::{Cfg, LoopId, Loops, Scev};
use vplan_ir::{Access, BinaryOp, Block, Builder, CastOp, Function, InstKind, IntPredicate, Intrinsic, Scalar, Value};

use super::install::remove_incoming;

/// Fewer iterations than this are not worth entering the copy for.
const SHORTEST_RUN: i64 = 4;
/// With longer strides, a page has too few iterations.
const MAX_STRIDE: u64 = 128;

/// A loop with its copy inside it.
#[derive(Debug)]
pub(super) struct Split {
    pub outer_header: Block,
    pub inner_header: Block,
    /// The new latch, which chooses between the two.
    fork: Block,
    /// All other new blocks.
    blocks: Vec<Block>,
    /// The copies of the accesses that may trap.
    accesses: Vec<Value>,
}

/// An access that may trap, runs in every iteration and moves by a constant.
struct Stream {
    access: Value,
    address: Value,
    bytes: u64,
    stride: i64,
}

/// Splits each innermost loop that needs it and allows it. The loops are in form, and so are the copies.
pub(super) fn split_all(function: &mut Cow<'_, Function>, cfg: &Cfg, loops: &Loops) -> Vec<Split> {
    let found = loops.ids().iter().filter_map(|&id| Some((id, streams(function, cfg, loops, id)?))).collect_vec();
    found.into_iter().filter_map(|(id, streams)| split(function.to_mut(), loops, id, &streams)).collect()
}

fn streams(function: &Function, cfg: &Cfg, loops: &Loops, id: LoopId) -> Option<Vec<Stream>> {
    let the_loop = &loops[id];
    let latch = the_loop.preheader.and(the_loop.latch()).filter(|_| the_loop.is_innermost)?;
    let body = || the_loop.blocks.iter().flat_map(|&block| function.body(block).map(move |pair| (block, pair)));
    let (mut scev, mut streams) = (Scev::new(function, cfg, loops, id), Vec::new());
    for (block, (value, inst)) in body() {
        let (InstKind::Load(Access { may_trap: true, .. }) | InstKind::Store(Access { may_trap: true, .. })) =
            inst.kind
        else {
            continue;
        };
        let (address, data) = (inst.operands[0], inst.operands.get(1).copied().unwrap_or(value));
        // If an index wraps after all, the copy's own check sends it to its scalar loop, whose accesses still trap.
        let expr = scev.of(address);
        let stride = scev.affine(&expr, &mut Vec::new())?.step.as_signed()?;
        let bytes = function.ty(data).bits().div_ceil(8).into();
        (cfg.dominates(block, latch) && stride.unsigned_abs() <= MAX_STRIDE && bytes > 0).then_some(())?;
        streams.push(Stream { access: value, address, bytes, stride });
    }
    // A value of the host's own type gets no phi where the loop is left, so a copy could not hand it on.
    let can_be_copied = |(_, (value, inst)): (Block, (Value, &vplan_ir::Inst))| {
        let is_fixed = inst.is_terminator() && matches!(inst.kind, InstKind::Opaque(_));
        !is_fixed && !matches!(function.ty(value).element(), Scalar::Opaque(_))
    };
    (!streams.is_empty() && body().all(can_be_copied)).then_some(streams)
}

fn split(function: &mut Function, loops: &Loops, id: LoopId, streams: &[Stream]) -> Option<Split> {
    let (header, latch, body) = (loops[id].header, loops[id].latch()?, &loops[id].blocks);
    let [fork, enter, inner_header, back] = [(); 4].map(|()| function.add_block());
    let (blocks, mut values) = copy_blocks(function, body, inner_header);
    let layout = [fork, enter, inner_header, back].into_iter().chain(body.iter().map(|block| blocks[block]));
    let new_blocks = layout.collect_vec();
    new_blocks.iter().for_each(|&block| function.move_block(block, Some(header)));

    let (backedge, _) = function.terminator(latch)?;
    function.inst_mut(backedge)?.blocks.iter_mut().filter(|to| **to == header).for_each(|to| *to = fork);
    let count = iterations_in_pages(&mut Builder::new(function, fork), streams);
    let mut ir = Builder::new(function, fork);
    let [zero, one, shortest] = [0, 1, SHORTEST_RUN].map(|number| ir.int(Scalar::I64, number));
    let is_long = ir.op(IntPredicate::Uge, &[count, shortest]);
    ir.branch(is_long, enter, header);
    Builder::new(function, enter).jump(inner_header);
    Builder::new(function, back).jump(header);

    // The copies of the header's phis move up, to where the run is counted.
    for phi in function.phis(header).map(|(phi, _)| phi).collect_vec() {
        let (next, ty) = (function.inst(phi)?.incoming(latch)?, function.ty(phi));
        let inner = Builder::new(function, inner_header).phi(ty, &[(enter, next), (blocks[&latch], next)]);
        let closed = Builder::new(function, back).phi(ty, &[(inner_header, inner)]);
        function.inst_mut(phi)?.blocks.iter_mut().filter(|from| **from == latch).for_each(|from| *from = fork);
        Builder::new(function, header).add_incoming(phi, back, closed);
        values.insert(phi, inner);
    }
    let copy_of = |value: Value| values.get(&value).copied().unwrap_or(value);
    for phi in function.insts(inner_header).to_vec() {
        let operands = &mut function.inst_mut(phi)?.operands;
        operands[1] = copy_of(operands[1]);
    }
    for value in body.iter().flat_map(|block| function.insts(blocks[block])).copied().collect_vec() {
        function.inst_mut(value)?.operands.iter_mut().for_each(|operand| *operand = copy_of(*operand));
    }
    let exits = body.iter().flat_map(|&block| function.successors(block)).filter(|&&to| to != fork);
    for exit in exits.copied().filter(|&to| !loops.contains(id, to)).unique().collect_vec() {
        for (phi, inst) in function.phis(exit).map(|(phi, inst)| (phi, inst.clone())).collect_vec() {
            for (from, &value) in inst.blocks.iter().zip(&inst.operands).filter(|(from, _)| blocks.contains_key(from)) {
                Builder::new(function, exit).add_incoming(phi, blocks[from], copy_of(value));
            }
        }
    }

    let mut ir = Builder::new(function, inner_header);
    let done = ir.phi(Scalar::I64, &[(enter, zero)]);
    let (next, is_over) = (ir.op(BinaryOp::Add, &[done, one]), ir.op(IntPredicate::Eq, &[done, count]));
    ir.add_incoming(done, blocks[&latch], next);
    ir.branch(is_over, back, blocks[&header]);
    let mut hints = function.loop_hints(backedge).cloned().unwrap_or_default();
    hints.location = hints.location.or_else(|| function.body(header).find_map(|(_, inst)| inst.location));
    hints.independent_accesses.iter_mut().for_each(|access| *access = copy_of(*access));
    *function.loop_hints_mut(copy_of(backedge)) = hints;
    let accesses = streams.iter().map(|stream| copy_of(stream.access)).collect();
    let split = Split { outer_header: header, inner_header, fork, blocks: new_blocks[1..].to_vec(), accesses };
    split.set_may_trap(function, false);
    Some(split)
}

/// Copies a loop's body without the phis of its header, and with its old operands. Its backedge goes to `top`.
fn copy_blocks(
    function: &mut Function,
    body: &[Block],
    top: Block,
) -> (FxHashMap<Block, Block>, FxHashMap<Value, Value>) {
    let blocks: FxHashMap<Block, Block> = body.iter().map(|&block| (block, function.add_block())).collect();
    let mut values = FxHashMap::default();
    for &block in body {
        let skipped = if block == body[0] { function.phis(block).count() } else { 0 };
        for (value, mut inst) in function.body(block).skip(skipped).map(|(id, it)| (id, it.clone())).collect_vec() {
            let is_branch = inst.is_terminator();
            for named in &mut inst.blocks {
                *named =
                    if is_branch && *named == body[0] { top } else { blocks.get(named).copied().unwrap_or(*named) };
            }
            let ty = function.ty(value);
            values.insert(value, Builder::new(function, blocks[&block]).push(inst, ty));
        }
    }
    (blocks, values)
}

/// How many more iterations keep every stream within the page that it has just touched.
fn iterations_in_pages(ir: &mut Builder<'_>, streams: &[Stream]) -> Value {
    let within = ir.int(Scalar::I64, Access::PAGE_BYTES as i64 - 1);
    let moving = streams.iter().filter(|stream| stream.stride != 0).unique_by(|stream| (stream.address, stream.bytes));
    let most = ir.int(Scalar::I64, 1 << 20);
    moving.fold(most, |least, &Stream { address, bytes, stride, .. }| {
        let mut front = ir.cast(CastOp::PtrToInt, address, Scalar::I64);
        if stride > 0 {
            // From the last byte to the end of its page is the complement of its offset.
            let last = ir.int(Scalar::I64, bytes as i64 - 1);
            front = ir.op(BinaryOp::Add, &[front, last]);
            front = ir.not(front);
        }
        let (room, step) = (ir.op(BinaryOp::And, &[front, within]), ir.int(Scalar::I64, stride.abs()));
        let iterations = ir.op(BinaryOp::UDiv, &[room, step]);
        ir.op(Intrinsic::UMin, &[least, iterations])
    })
}

impl Split {
    /// The copy's scalar loop gets its traps back once the vector code has been made from it.
    pub fn set_may_trap(&self, function: &mut Function, may_trap: bool) {
        for inst in &self.accesses {
            if let Some(InstKind::Load(access) | InstKind::Store(access)) =
                function.inst_mut(*inst).map(|it| &mut it.kind)
            {
                access.may_trap = may_trap;
            }
        }
    }

    /// Removes the copy, which has not been vectorized.
    pub fn undo(&self, function: &mut Function) {
        for &block in &self.blocks {
            function.successors(block).to_vec().into_iter().for_each(|to| remove_incoming(function, to, block));
        }
        self.blocks.iter().for_each(|&block| function.remove_block(block));
        function.retain_insts(self.fork, |_| false);
        Builder::new(function, self.fork).jump(self.outer_header);
    }
}

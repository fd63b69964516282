//! Keeps vector code from speculating past a heap, as `select_spectre_guard` does for the scalar loop.
//!
//! The vectorizer sees each checked access at its plain address, behind an exit. So vector code is in bounds as long as its
//! branches go the right way. For when they are mispredicted, the emitter tests each new access against the pages that the
//! checks of its loop allow. Vector code touches only pages that the scalar loop would, so that test never really fails.

use std::sync::Arc;

use cranelift_codegen::ir as clif;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::Loops;
use vplan_ir::{
    Access, BinaryOp, Block, Builder, Effects, Function, HostId, Inst, InstKind, IntPredicate, Intrinsic, Op, Opaque,
    Scalar, Type, Value,
};

use super::hoist::Copies;

/// A check with a higher limit lets any address pass.
const MAX_LIMIT: i64 = 1 << 62;

/// A [checked access](crate::prepare::CheckedAccess) as it has been imported.
pub(crate) struct Check {
    pub access: clif::Inst,
    /// What stands for its `select_spectre_guard`.
    pub address: Value,
    pub base: Value,
    pub limit: Value,
    pub reach: i64,
}

/// For each checked access, a hint whose operands are the first byte of its heap and the number of bytes.
pub(crate) type Ranges = FxHashMap<clif::Inst, Value>;

/// Computes the ranges in front of the loops. A check whose heap may move or shrink keeps its loop scalar.
pub(crate) fn find_ranges(function: &mut Function, loops: &Loops, checks: &[Check], copies: &Copies) -> Ranges {
    let before_loop = |check: &Check| {
        let id = loops.of_block(function.block_of(check.address)?)?;
        let [base, limit] = [check.base, check.limit].map(|it| copies.get(&it).copied().unwrap_or(it));
        let is_fixed = [base, limit].iter().all(|&it| !loops.defines(id, function, it));
        Some((loops[id].preheader.filter(|_| is_fixed)?, base, limit))
    };
    let places: Vec<Option<(Block, Value, Value)>> = checks.iter().map(before_loop).collect();
    for (check, _) in checks.iter().zip(&places).filter(|(_, place)| place.is_none()) {
        let guard = Opaque::new(HostId(check.access.as_u32()), "select_spectre_guard", Effects::CONVERGENT);
        function.inst_mut(check.address).into_iter().for_each(|it| it.kind = InstKind::Opaque(guard.clone().into()));
    }

    let mut ranges = Ranges::default();
    for heap in places.iter().flatten().map(|&(preheader, base, _)| (preheader, base)).unique() {
        let own = checks.iter().zip(&places).filter_map(|(check, place)| {
            place.filter(|&(preheader, base, _)| (preheader, base) == heap).map(|(.., limit)| (check, limit))
        });
        let own = own.collect_vec();
        let ends = own.iter().map(|&(check, limit)| (limit, check.reach)).unique();
        let range = add_range(&mut Builder::new(function, heap.0), heap.1, ends);
        ranges.extend(own.iter().map(|(check, _)| (check.access, range)));
    }
    ranges
}

/// The whole pages from `base` up to the furthest of some limits, each with its reach.
fn add_range(ir: &mut Builder<'_>, base: Value, ends: impl Iterator<Item = (Value, i64)>) -> Value {
    let page = Access::PAGE_BYTES as i64;
    let [zero, all, most, in_page, one_page, pages] =
        [0, -1, MAX_LIMIT, page - 1, page, -page].map(|it| ir.int(Scalar::I64, it));
    let size = ends.fold(zero, |size, (limit, reach)| {
        let limit = ir.op(Intrinsic::UMin, &[limit, most]);
        let reach = ir.int(Scalar::I64, reach);
        let end = ir.op(BinaryOp::Add, &[limit, reach]);
        ir.op(Intrinsic::UMax, &[size, end])
    });
    let start = ir.op(BinaryOp::And, &[base, pages]);
    let skipped = ir.op(BinaryOp::And, &[base, in_page]);
    let length = [skipped, in_page].into_iter().fold(size, |sum, more| ir.op(BinaryOp::Add, &[sum, more]));
    let length = ir.op(BinaryOp::And, &[length, pages]);
    // The emitter takes the size of an access off the length. So an empty heap is the first page, which traps.
    let is_empty = ir.op(IntPredicate::Eq, &[length, zero]);
    let [start, length] = [[zero, start], [one_page, length]].map(|it| ir.op(Op::Select, &[is_empty, it[0], it[1]]));
    let is_bounded = ir.op(IntPredicate::Ult, &[size, most]);
    let range = [[start, zero], [length, all]].map(|[own, any]| ir.op(Op::Select, &[is_bounded, own, any]));
    let hint = Opaque::new(HostId(0), "heap", Effects::HINT);
    ir.push(Inst::new(InstKind::Opaque(Arc::new(hint)), &range), Type::VOID)
}

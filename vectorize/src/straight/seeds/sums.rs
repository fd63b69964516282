//! Trees of one associative operation. Leaves that are alike become a vector, which is reduced.
//!
//! ```text
//! ((a0 + a1) + s) + (a2 + a3)        =>        reduce.add(<a0, a1, a2, a3>) + s
//! ```

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::{BinaryOp, Block, Constant, Flags, Inst, InstKind, Op, ReduceOp, Value};

use crate::SeedKind;
use crate::straight::editor::Editor;
use crate::straight::memory::Base;
use crate::straight::tree::Tree;
use crate::straight::{Attempt, Driver, Workshop};

/// Fewer leaves than this never pay for the reduction.
const MIN_LANES: usize = 4;
/// What lies beyond this many leaves is a tree of its own.
const MAX_LEAVES: usize = 256;
/// How many instructions are looked at for the load behind a leaf.
const MAX_SEARCH: usize = 16;

struct Sum {
    op: ReduceOp,
    root: Value,
    /// The fast-math flags of all its nodes. No flag about wrapping survives a new order.
    flags: Flags,
    leaves: Vec<Value>,
}

pub(super) fn try_all(driver: &mut Driver<'_, '_>, block: Block) {
    let mut inner: FxHashSet<Value> = FxHashSet::default();
    for &root in driver.shop.original.insts(block).iter().rev() {
        let mut next = Some(root).filter(|root| !inner.contains(root));
        while let Some(sum) = next.and_then(|root| flatten(&driver.shop.editor, root, &mut inner)) {
            next = try_sum(driver, &sum);
        }
    }
}

/// Reduces one group of leaves, and gives the root of what is left.
fn try_sum(driver: &mut Driver<'_, '_>, sum: &Sum) -> Option<Value> {
    let bits = driver.shop.editor.ty(sum.root).element().bits().max(8);
    // Leaves are often extended from narrower lanes, which should fill a register too.
    let most = (4 * driver.shop.target.vector_bits / bits).min(64) as usize;
    for group in groups(&mut driver.shop, &sum.leaves) {
        let widths = [64, 32, 16, 8, MIN_LANES].into_iter().filter(|&lanes| lanes <= most.min(group.len()));
        for lanes in widths {
            let taken = &group[..group.len() / lanes * lanes];
            let mut root = sum.root;
            let outcome = driver.attempt(SeedKind::Reduction, taken, |tree| root = rebuild(tree, sum, taken, lanes));
            if outcome == Attempt::Kept {
                return Some(root);
            }
        }
    }
    None
}

/// Replaces the tree by a reduction of `taken`, in vectors of `lanes`, and a chain of the other leaves.
fn rebuild(tree: &mut Tree<'_, '_>, sum: &Sum, taken: &[Value], lanes: usize) -> Value {
    let vectors = taken.chunks(lanes).map(|bundle| tree.request(bundle, sum.root)).collect_vec();
    let mut rest = sum.leaves.clone();
    for leaf in taken {
        rest.iter().position(|other| other == leaf).map(|position| rest.remove(position));
    }
    // A carried value comes last, so that the next iteration waits for one operation only.
    rest.sort_by_key(|&leaf| tree.shop.editor.function().inst(leaf).is_some_and(|inst| inst.kind == InstKind::Phi));

    let ty = tree.shop.editor.ty(sum.root);
    let mut cursor = tree.cursor(sum.root, sum.root);
    let start = sum.op.rounds().then(|| cursor.editor.constant(ty, Constant::Bits(sum.op.identity(ty.element()))));
    let mut push = |kind: InstKind, operands: &[Value]| {
        let result = if matches!(kind, InstKind::Reduce(_)) { ty } else { cursor.editor.ty(operands[0]) };
        cursor.push(Inst::new(kind, operands).with_flags(sum.flags), result)
    };
    let vector = vectors.into_iter().tree_reduce(|left, right| push(InstKind::Op(sum.op.op()), &[left, right]));
    let reduced = push(InstKind::Reduce(sum.op), &start.into_iter().chain(vector).collect_vec());
    let root = rest.into_iter().fold(reduced, |total, leaf| push(InstKind::Op(sum.op.op()), &[total, leaf]));
    tree.shop.editor.replace(sum.root, root);
    root
}

/// The reduction that a scalar instruction may be a step of.
fn step_of(editor: &Editor<'_>, value: Value) -> Option<ReduceOp> {
    let inst =
        editor.function().inst(value).filter(|_| editor.block(value).is_some() && !editor.ty(value).is_vector())?;
    let own = inst.op()?;
    let op = ReduceOp::ALL.iter().copied().find(|op| op.op() == own)?;
    match op {
        ReduceOp::FAdd | ReduceOp::FMul => inst.flags.contains(Flags::REASSOC | Flags::NSZ).then_some(op),
        // Which zero these give depends on the order, and so does the fate of a signalling NaN.
        ReduceOp::FMin | ReduceOp::FMax => inst.flags.contains(Flags::NNAN | Flags::NSZ).then_some(op),
        _ => Some(op),
    }
}

/// The tree under `root`, if it is large enough. Its nodes are added to `inner`.
fn flatten(editor: &Editor<'_>, root: Value, inner: &mut FxHashSet<Value>) -> Option<Sum> {
    let mut sum = Sum { op: step_of(editor, root)?, root, flags: Flags::FAST, leaves: Vec::new() };
    let mut pending = vec![root];
    while let Some(value) = pending.pop() {
        let is_node = step_of(editor, value) == Some(sum.op)
            && editor.block(value) == editor.block(root)
            && (value == root || editor.use_count(value) == 1)
            && sum.leaves.len() + pending.len() + 2 <= MAX_LEAVES;
        if is_node {
            inner.insert(value);
            sum.flags &= editor.inst(value).flags;
            pending.extend(editor.inst(value).operands.iter().rev());
        } else {
            sum.leaves.push(value);
        }
    }
    (sum.leaves.len() >= MIN_LANES).then_some(sum)
}

/// The leaves that are alike, the largest group first. Each is in the order of the memory behind it.
fn groups(shop: &mut Workshop<'_>, leaves: &[Value]) -> Vec<Vec<Value>> {
    let mut keyed = Vec::new();
    for &leaf in leaves {
        let Some(block) = shop.editor.block(leaf) else { continue };
        let inst = shop.editor.inst(leaf).clone();
        let behind = behind(shop, leaf);
        let kind = match inst.op() {
            Some(Op::Binary(BinaryOp::Shl)) => InstKind::Op(BinaryOp::Mul.into()),
            _ if matches!(inst.kind, InstKind::Load(_)) => InstKind::Extract,
            _ => inst.kind,
        };
        keyed.push(((block, kind), behind, leaf));
    }
    let kinds = keyed.iter().map(|(kind, ..)| kind).unique();
    let groups = kinds.map(|kind| {
        let members = keyed.iter().filter(|(other, ..)| other == kind).sorted_by_key(|(_, behind, _)| *behind);
        members.map(|&(_, _, leaf)| leaf).collect_vec()
    });
    groups.filter(|group| group.len() >= MIN_LANES).sorted_by_key(|group| Reverse(group.len())).collect()
}

/// The least address that a leaf is computed from, among its nearest operands.
fn behind(shop: &mut Workshop<'_>, leaf: Value) -> Option<(Base, i64)> {
    let mut seen = vec![leaf];
    let mut places = Vec::new();
    for index in 0..MAX_SEARCH {
        let Some(&value) = seen.get(index) else { break };
        match shop.editor.function().inst(value) {
            Some(inst) if inst.op().is_some() => seen.extend(&inst.operands),
            Some(_) => places.extend(shop.memory.place(value).map(|place| (place.base, place.offset))),
            None => {}
        }
    }
    places.into_iter().min()
}

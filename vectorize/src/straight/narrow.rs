//! Does in narrow lanes what C has promoted to wide ones.
//!
//! ```text
//! x = zext <8 x i8> a to i32           x = zext <8 x i8> a to i16
//! y = mul x, 3                  =>     y = mul x, 3
//! z = lshr y, 2                        z = lshr y, 2
//! trunc z to i8                        trunc z to i8
//! ```
//!
//! The low bits of a sum or a product need only the low bits of its operands. A right shift, a minimum and the like
//! need all of them, so their operands must be known to fit.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{BinaryOp, CastOp, Inst, InstKind, Intrinsic, Op, Scalar, Value, low_bits};

use super::editor::Mark;
use super::lanes::{Source, source_of};
use super::tree::Tree;

/// How far up the operands narrow lanes may reach.
const MAX_DEPTH: u32 = 32;

/// Narrows what leads to each truncation that was made since `mark`, where that is cheaper.
pub(super) fn narrow(tree: &mut Tree<'_, '_>, mark: Mark) {
    for root in tree.slp.editor.added(mark) {
        let editor = &tree.slp.editor;
        let is_root = editor.is_placed(root) && editor.inst(root).op() == Some(CastOp::Trunc.into());
        let Some(&wide) = editor.inst(root).operands.first().filter(|_| is_root) else { continue };
        let least = editor.ty(root).element().bits();
        let most = editor.ty(wide).element().bits();
        for bits in [8, 16, 32].into_iter().filter(|bits| (least..most).contains(bits)) {
            let trial = tree.slp.editor.mark();
            let mut narrower = Narrower { tree, bits, done: FxHashMap::default() };
            if narrower.can_narrow(wide) {
                let narrow = narrower.low_bits(wide, root, 0);
                let result = tree.cursor(root, root).resize(narrow, least, CastOp::ZExt);
                tree.slp.editor.replace(root, result);
                tree.slp.editor.remove_dead(trial);
                if tree.slp.costs.saves_work(&tree.slp.editor, trial) {
                    break;
                }
                tree.slp.editor.undo(trial);
            }
        }
    }
}

struct Narrower<'t, 'a, 'f> {
    tree: &'t mut Tree<'a, 'f>,
    bits: u32,
    done: FxHashMap<Value, Value>,
}

impl Narrower<'_, '_, '_> {
    /// The low bits of a vector, for `user`.
    fn low_bits(&mut self, value: Value, user: Value, depth: u32) -> Value {
        if let Some(&done) = self.done.get(&value) {
            return done;
        }
        let editor = &self.tree.slp.editor;
        let ty = editor.ty(value).with_element(Scalar::Int(self.bits as u8));
        if let Some(lanes) = self.constant_lanes(value) {
            let lanes = lanes.into_iter().map(|lane| Some(lane? & low_bits(self.bits))).collect_vec();
            return self.tree.cursor(user, user).constant(ty, &lanes);
        }
        let narrow = match editor.block(value).map(|_| editor.inst(value).clone()) {
            Some(inst) if let Some(Op::Cast(cast @ (CastOp::ZExt | CastOp::SExt))) = inst.op() => {
                self.tree.cursor(value, value).resize(inst.operands[0], self.bits, cast)
            }
            Some(Inst { kind, mut operands, .. }) if depth < MAX_DEPTH && self.can_narrow(value) => {
                let first = usize::from(kind == InstKind::Op(Op::Select));
                operands[..first].iter_mut().for_each(|it| *it = self.condition(*it, depth + 1));
                operands[first..].iter_mut().for_each(|it| *it = self.low_bits(*it, value, depth + 1));
                self.tree.cursor(value, value).push(Inst::new(kind, &operands), ty)
            }
            // This is not kept for other users, which it may not dominate.
            _ => return self.tree.cursor(user, user).resize(value, self.bits, CastOp::ZExt),
        };
        self.done.insert(value, narrow);
        narrow
    }

    /// A comparison in narrow lanes, if its operands fit. Its mask then has the width of what it selects.
    fn condition(&mut self, value: Value, depth: u32) -> Value {
        let editor = &self.tree.slp.editor;
        let Some((op @ Op::ICmp(predicate), &[left, right])) = editor.op(value) else { return value };
        let is_wider = editor.ty(left).element() != Scalar::Ptr && editor.ty(left).element().bits() > self.bits;
        let ty = editor.ty(value);
        if !is_wider || !self.operands_fit(value, predicate.is_signed()) {
            return value;
        }
        if let Some(&done) = self.done.get(&value) {
            return done;
        }
        let operands = [left, right].map(|operand| self.low_bits(operand, value, depth + 1));
        let narrow = self.tree.cursor(value, value).push(Inst::new(InstKind::Op(op), &operands), ty);
        self.done.insert(value, narrow);
        narrow
    }

    /// Whether the low bits of `value` come from the same instruction on the low bits of its operands.
    fn can_narrow(&mut self, value: Value) -> bool {
        use {BinaryOp::*, Intrinsic::*};
        let Some(inst) = self.tree.slp.editor.function().inst(value) else { return false };
        let is_short_shift = || {
            let amounts = self.constant_lanes(inst.operands[1]);
            amounts.is_some_and(|amounts| amounts.into_iter().flatten().all(|amount| amount < self.bits.into()))
        };
        match inst.kind {
            InstKind::Shuffle(_) | InstKind::Op(Op::Select | Op::Binary(Add | Sub | Mul | And | Or | Xor)) => true,
            InstKind::Op(Op::Cast(CastOp::ZExt | CastOp::SExt)) => true,
            InstKind::Op(Op::Binary(Shl)) => is_short_shift(),
            InstKind::Op(Op::Binary(shift @ (LShr | AShr))) => {
                is_short_shift() && self.operands_fit(value, shift == AShr)
            }
            InstKind::Op(Op::Intrinsic(SMin | SMax | Abs)) => self.operands_fit(value, true),
            InstKind::Op(Op::Intrinsic(UMin | UMax)) => self.operands_fit(value, false),
            _ => false,
        }
    }

    /// Asks the scalar instructions that `vector` stands for. A lane with none is shifted by zero, and needs no more
    /// than its low bits.
    fn operands_fit(&mut self, vector: Value, signed: bool) -> bool {
        let original = self.tree.slp.subject.function;
        let ranges = &mut self.tree.slp.ranges;
        let fits = |&member: &Value| {
            let inst = original.has_value(member).then(|| original.inst(member)).flatten();
            inst.filter(|_| !original.ty(member).is_vector())
                .is_some_and(|inst| inst.operands.iter().all(|&it| ranges.of(it).needed_bits(signed) <= self.bits))
        };
        self.tree.members.get(&vector).is_some_and(|members| members.iter().all(fits))
    }

    fn constant_lanes(&self, value: Value) -> Option<Vec<Option<u64>>> {
        let editor = &self.tree.slp.editor;
        let lanes = (0..editor.ty(value).lanes()).map(|lane| source_of(editor, value, lane));
        lanes.map(|source| if let Source::Constant(bits) = source { Some(bits) } else { None }).collect()
    }
}

//! Widens pure operations, shuffles and calls.

use itertools::Itertools;
use vplan_ir::{BinaryOp, Block, CastOp, Flags, Inst, InstKind, Op, Scalar, Type, Value};

use super::Tree;
use crate::PackReason;
use crate::straight::cursor::Cursor;
use crate::straight::matching::View;
use crate::straight::schedule::Meeting;

impl Tree<'_, '_> {
    /// The vector is made in the block `home`. Operations in the blocks before it stay, and are done again.
    pub(super) fn widen_ops(
        &mut self,
        bundle: &[Value],
        mut views: Vec<View>,
        home: Block,
        user: Option<Value>,
    ) -> Result<(), PackReason> {
        let ops = views.iter().map(|view| view.op).unique().collect_vec();
        if self.style.regroups && user.is_some() {
            self.refuse_for_regrouping(bundle, ops.len())?;
        }
        self.hints.mixed_values += if ops.len() > 1 { bundle.len() } else { 0 };
        let editor = &self.slp.editor;
        let those = |is_copy: bool| {
            bundle.iter().zip(&views).filter(|(_, view)| view.is_copy == is_copy).map(|(&value, _)| value).collect_vec()
        };
        let real = those(false);
        let members = real.iter().copied().filter(|&value| editor.block(value) == Some(home)).collect_vec();
        let copies = those(true).into_iter().filter(|&copy| !editor.is_phi(copy)).collect_vec();
        let next = self.schedule(Meeting { members: &members, above: &copies, ..Meeting::default() })?;

        self.follow_requests(&mut views);
        let mut operands = Vec::new();
        for index in 0..views[0].operands.len() {
            // Dividing by a lane that may hold anything is undefined.
            let padding = (index == 1 && ops[0].is_some_and(Op::is_division)).then_some(1);
            let lanes = views.iter().map(|view| view.operands[index]).collect_vec();
            operands.push(self.request_padded(&lanes, next, padding));
        }

        let lanes = bundle
            .iter()
            .zip(&views)
            .flat_map(|(&value, view)| std::iter::repeat_n(view.op, self.slp.editor.ty(value).lanes() as usize));
        let wanted = Wanted { views: &views, lanes: lanes.collect(), ty: self.padded_type(bundle), operands };
        let has_add_sub = self.slp.subject.target.has_add_sub();
        let mut cursor = self.cursor(next, members[0]);
        let mut parts = Vec::new();
        let vector = wanted.by_signs(&mut cursor, has_add_sub).unwrap_or_else(|| {
            parts = ops.iter().map(|&op| wanted.result_of(&mut cursor, op)).collect();
            wanted.blend(&mut cursor, ops[0], &parts)
        });
        let made = parts.into_iter().chain([vector]).filter(|part| !wanted.operands.contains(part));
        self.members.extend(made.map(|part| (part, real.clone())));
        self.replace_by_lanes(bundle, &members, vector, next, user);
        Ok(())
    }

    /// Swaps commutative operands, if the first of them are then a vector that has been asked for already. So `b + a`
    /// shares its vectors with `a - b`.
    fn follow_requests(&self, views: &mut [View]) {
        let editor = &self.slp.editor;
        if !views.iter().all(|view| !view.is_copy && view.op.is_some_and(Op::is_commutative)) {
            return;
        }
        let fits = |asked: &&[Value]| {
            asked.len() == views.len() && views.iter().zip(*asked).all(|(view, it)| view.operands[..2].contains(it))
        };
        let mut asked = self.requests.iter().rev().map(|request| &editor.inst(request.value).operands[..]);
        let Some(first) = asked.find(fits) else { return };
        for (view, &wanted) in views.iter_mut().zip(first) {
            if view.operands[0] != wanted {
                view.operands.swap(0, 1);
            }
        }
    }

    /// One shuffle of all their left operands and all their right ones.
    pub(super) fn widen_shuffles(&mut self, shuffles: &[Value]) -> Result<(), PackReason> {
        let next = self.schedule(Meeting { members: shuffles, ..Meeting::default() })?;
        let insts = shuffles.iter().map(|&shuffle| self.slp.editor.inst(shuffle).clone()).collect_vec();
        let [left, right] =
            [0, 1].map(|side| self.request(&insts.iter().map(|it| it.operands[side]).collect_vec(), next));
        let own_lanes = self.slp.editor.ty(insts[0].operands[0]).lanes();
        let all_lanes = self.slp.editor.ty(left).lanes();
        let mut picks = Vec::new();
        for (index, inst) in (0..).zip(&insts) {
            let moved = |pick: u32| pick / own_lanes * all_lanes + index * own_lanes + pick % own_lanes;
            if let InstKind::Shuffle(own) = &inst.kind {
                picks.extend(own.iter().map(|pick| pick.map(moved)));
            }
        }
        picks.resize(picks.len().next_power_of_two(), None);
        let vector = self.cursor(next, shuffles[0]).shuffle(left, Some(right), picks.into());
        self.replace_by_lanes(shuffles, shuffles, vector, next, None);
        Ok(())
    }

    /// Makes an instruction of this kind, which does on vectors what each of `calls` does.
    pub(super) fn widen_calls(&mut self, calls: &[Value], kind: InstKind) -> Result<(), PackReason> {
        let next = self.schedule(Meeting { members: calls, ..Meeting::default() })?;
        let mut arguments = Vec::new();
        for index in 0..self.slp.editor.inst(calls[0]).operands.len() {
            let lanes = calls.iter().map(|&call| self.slp.editor.inst(call).operands[index]).collect_vec();
            arguments.push(self.request(&lanes, next));
        }
        let ty = self.padded_type(calls);
        let vector = self.cursor(next, calls[0]).push(Inst::new(kind, &arguments), ty);
        self.replace_by_lanes(calls, calls, vector, next, None);
        Ok(())
    }
}

/// A vector whose lanes are the results of one operation or of two, on the same operands.
struct Wanted<'v> {
    views: &'v [View],
    /// The operation of each lane, without those that only pad.
    lanes: Vec<Option<Op>>,
    ty: Type,
    operands: Vec<Value>,
}

impl Wanted<'_> {
    /// One of the operations, in all lanes.
    fn result_of(&self, cursor: &mut Cursor<'_, '_>, op: Option<Op>) -> Value {
        let Some(kind) = op.map(InstKind::Op) else { return self.operands[0] };
        let flags = self.views.iter().filter(|view| view.op == op).fold(Flags::all(), |all, view| all & view.flags);
        cursor.push(Inst::new(kind, &self.operands).with_flags(flags), self.ty)
    }

    fn blend(&self, cursor: &mut Cursor<'_, '_>, first: Option<Op>, parts: &[Value]) -> Value {
        let &[left, right] = parts else { return parts[0] };
        let count = self.ty.lanes();
        let pick = |lane: u32| self.lanes.get(lane as usize).map(|&op| lane + if op == first { 0 } else { count });
        cursor.shuffle(left, Some(right), (0..count).map(pick).collect())
    }

    /// Floats that some lanes negate or subtract, and others do not, have their sign bits flipped in those lanes.
    fn by_signs(&self, cursor: &mut Cursor<'_, '_>, has_add_sub: bool) -> Option<Value> {
        let subtracts = Some(BinaryOp::FSub.into());
        let flips = self.lanes.iter().map(|&op| op == subtracts || op == Some(Op::FNeg)).collect_vec();
        let is_sum = self.lanes.contains(&subtracts);
        let is_add_sub = is_sum && flips.iter().enumerate().all(|(lane, &flips)| flips == lane.is_multiple_of(2));
        if flips.iter().all_equal() || (is_add_sub && has_add_sub) {
            return None;
        }
        let bits = self.ty.element().bits();
        let integers = self.ty.with_element(Scalar::Int(bits as u8));
        let sign = |lane: usize| Some(u64::from(flips.get(lane) == Some(&true)) << (bits - 1));
        let signs = cursor.constant(integers, &(0..self.ty.lanes() as usize).map(sign).collect_vec());
        let last = cursor.cast(CastOp::Bitcast, *self.operands.last()?, integers);
        let flipped = cursor.op(BinaryOp::Xor, Flags::empty(), &[last, signs]);
        let flipped = cursor.cast(CastOp::Bitcast, flipped, self.ty);
        let flags = self.views.iter().fold(Flags::all(), |all, view| all & view.flags);
        Some(if is_sum { cursor.op(BinaryOp::FAdd, flags, &[self.operands[0], flipped]) } else { flipped })
    }
}

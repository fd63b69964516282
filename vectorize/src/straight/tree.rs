//! Grows a tree of bundles from a seed, up the operands. The function is valid after each step.
//!
//! ```text
//! x0 = add a0, b0                a = request a0, a1
//! x1 = add a1, b1       =>       b = request b0, b1
//!                                x = add a, b
//!                                x0 = extract x, 0;  x1 = extract x, 1
//! ```
//!
//! A *request* stands for a vector of its operands. Each is judged in turn, and if its operands are widened they become
//! extracts. At the end each request is put together from whatever its operands then are, which takes no instruction
//! if they are the lanes of one vector. Extracts that nothing else uses are then dead.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{Access, Block, Effects, Flags, HostId, Inst, InstKind, Op, Opaque, Type, Value};

use super::Workshop;
use super::lanes::{Cursor, Source};
use super::legality::{Judge, Wide};
use super::matching::View;
use super::memory::access_of;
use super::schedule::{Meeting, schedule};
use super::windows::windows;
use crate::{Bundle, PackReason, Verdict};

/// The most bundles that are judged for one seed.
const MAX_BUNDLES: usize = 512;

pub(super) struct Tree<'a, 'f> {
    pub shop: &'a mut Workshop<'f>,
    request_kind: InstKind,
    /// In the order that they were made.
    requests: Vec<Value>,
    /// The verdicts so far.
    pub bundles: Vec<Bundle>,
    /// The instructions that each new vector operation stands for.
    pub members: FxHashMap<Value, Vec<Value>>,
}

impl<'a, 'f> Tree<'a, 'f> {
    pub fn new(shop: &'a mut Workshop<'f>) -> Self {
        let request_kind = InstKind::Opaque(Arc::new(Opaque::new(HostId(u32::MAX), "request", Effects::empty())));
        Self { shop, request_kind, requests: Vec::new(), bundles: Vec::new(), members: FxHashMap::default() }
    }

    /// A vector of `bundle`, for the instruction `next` to use.
    pub fn request(&mut self, bundle: &[Value], next: Value) -> Value {
        let inst = Inst::new(self.request_kind.clone(), bundle);
        let ty = self.type_of(bundle);
        let request = self.cursor(next, bundle[0]).push(inst, ty);
        self.requests.push(request);
        request
    }

    /// Makes instructions before `next`, with the location of `model`.
    pub fn cursor(&mut self, next: Value, model: Value) -> Cursor<'_, 'f> {
        let editor = &mut self.shop.editor;
        let location = [model, next].into_iter().find_map(|value| editor.function().inst(value)?.location);
        Cursor { editor, next, location }
    }

    /// Judges a bundle, and widens what it can of it. `user` is the request that it belongs to, unless it is a seed.
    pub fn visit(&mut self, bundle: &[Value], user: Option<Value>) {
        let editor = &self.shop.editor;
        let location = bundle.iter().find_map(|&value| editor.function().inst(value)?.location);
        let verdict = match user.and_then(|user| self.shop.loaded.reuse(editor, bundle, user)) {
            Some(reuse) => Verdict::Reuse(reuse),
            None if self.bundles.len() >= MAX_BUNDLES => Verdict::Pack(PackReason::TooLarge),
            None => self.widen(bundle, user).map_or_else(Verdict::Pack, |()| Verdict::Widen),
        };
        self.bundles.push(Bundle { location, values: bundle.len() as u32, verdict });
        match (verdict, user) {
            (Verdict::Pack(PackReason::RepeatedInstructions), _) => {
                let distinct = bundle.iter().copied().unique().collect_vec();
                if distinct.len() > 1 {
                    self.visit(&distinct, user);
                }
            }
            (Verdict::Pack(PackReason::NotConsecutive), Some(user)) => {
                for window in windows(self.shop, bundle, user) {
                    self.visit(&window, Some(user));
                }
            }
            _ => {}
        }
    }

    /// Judges every request, and those that this makes. Then replaces them all.
    pub fn grow(&mut self) {
        let mut visited = 0;
        while let Some(&request) = self.requests.get(visited) {
            let bundle = self.shop.editor.inst(request).operands.clone();
            self.visit(&bundle, Some(request));
            visited += 1;
        }
        let mut made: FxHashMap<Vec<Source>, Value> = FxHashMap::default();
        for request in std::mem::take(&mut self.requests).into_iter().rev() {
            let editor = &self.shop.editor;
            let sources = self.shop.loaded.sources(editor, &editor.inst(request).operands, request);
            let ty = editor.ty(request);
            let next = self.shop.hoisted(request, &sources);
            let serves = |&vector: &Value| {
                editor.ty(vector) == ty
                    && editor.block(vector) == editor.block(next)
                    && editor.rank(vector) < editor.rank(next)
            };
            let vector = made.get(&sources).copied().filter(serves);
            let vector = vector.unwrap_or_else(|| self.cursor(next, request).assemble(ty.element(), sources.clone()));
            made.insert(sources, vector);
            self.shop.editor.replace(request, vector);
        }
    }

    fn type_of(&self, bundle: &[Value]) -> Type {
        let editor = &self.shop.editor;
        Type::vector(editor.ty(bundle[0]).element(), bundle.iter().map(|&value| editor.ty(value).lanes()).sum())
    }

    fn widen(&mut self, bundle: &[Value], user: Option<Value>) -> Result<(), PackReason> {
        let Workshop { editor, memory, cfg, strict_flags, .. } = self.shop;
        match (Judge { editor, memory, cfg, strict_flags: *strict_flags }).judge(bundle)? {
            Wide::Op(views) => self.widen_ops(bundle, &views, user),
            Wide::Load(sorted) => self.widen_loads(&sorted, user),
            Wide::Store => self.widen_stores(bundle),
            Wide::Phi => {
                self.widen_phis(bundle);
                Ok(())
            }
        }
    }

    fn schedule(&mut self, meeting: Meeting<'_>) -> Result<Value, PackReason> {
        schedule(&mut self.shop.editor, &mut self.shop.memory, &mut self.shop.fuel, meeting)
    }

    fn widen_ops(&mut self, bundle: &[Value], views: &[View], user: Option<Value>) -> Result<(), PackReason> {
        let those = |is_copy: bool| {
            bundle.iter().zip(views).filter(|(_, view)| view.is_copy == is_copy).map(|(&value, _)| value).collect_vec()
        };
        let members = those(false);
        let mut copies = those(true);
        copies.retain(|&copy| self.shop.editor.inst(copy).kind != InstKind::Phi);
        let next = self.schedule(Meeting { members: &members, above: &copies, ..Meeting::default() })?;

        let operand = |index: usize| views.iter().map(|view| view.operands[index]).collect_vec();
        let operands = (0..views[0].operands.len()).map(|index| self.request(&operand(index), next)).collect_vec();
        let ty = self.type_of(bundle);
        let ops = views.iter().map(|view| view.op).unique().collect_vec();
        let mut result_of = |op: Option<Op>| {
            let Some(kind) = op.map(InstKind::Op) else { return operands[0] };
            let flags = views.iter().filter(|view| view.op == op).fold(Flags::all(), |all, view| all & view.flags);
            let vector = self.cursor(next, members[0]).push(Inst::new(kind, &operands).with_flags(flags), ty);
            self.members.insert(vector, members.clone());
            vector
        };
        let mut vector = result_of(ops[0]);
        if let Some(other) = ops.get(1).map(|&op| result_of(op)) {
            let lanes = bundle.iter().zip(views).flat_map(|(&value, view)| {
                std::iter::repeat_n(u32::from(view.op != ops[0]), self.shop.editor.ty(value).lanes() as usize)
            });
            let picks = (0..).zip(lanes).map(|(lane, side)| Some(lane + side * ty.lanes())).collect();
            vector = self.cursor(next, members[0]).shuffle(vector, Some(other), picks);
        }
        self.replace_by_lanes(bundle, &members, vector, next, user);
        Ok(())
    }

    fn widen_loads(&mut self, sorted: &[Value], user: Option<Value>) -> Result<(), PackReason> {
        let next = self.schedule(Meeting { members: sorted, members_stay: true, below: user, above: &[] })?;
        let access = self.shared_access(sorted);
        let ty = self.type_of(sorted);
        let load = Inst::new(InstKind::Load(access), &self.shop.editor.inst(sorted[0]).operands);
        let vector = self.cursor(next, sorted[0]).push(load, ty);
        self.shop.memory.add(vector, ty, sorted[0]);
        let mut lane = 0;
        for &member in sorted {
            self.shop.loaded.add(member, vector, lane);
            lane += self.shop.editor.ty(member).lanes();
        }
        Ok(())
    }

    fn widen_stores(&mut self, stores: &[Value]) -> Result<(), PackReason> {
        let next = self.schedule(Meeting { members: stores, ..Meeting::default() })?;
        let stored = stores.iter().map(|&store| self.shop.editor.inst(store).operands[1]).collect_vec();
        let operands = [self.shop.editor.inst(stores[0]).operands[0], self.request(&stored, next)];
        let store = Inst::new(InstKind::Store(self.shared_access(stores)), &operands);
        let store = self.cursor(next, stores[0]).push(store, Type::VOID);
        let ty = self.type_of(&stored);
        self.shop.memory.add(store, ty, stores[0]);
        stores.iter().for_each(|&store| self.shop.editor.erase(store));
        Ok(())
    }

    fn widen_phis(&mut self, phis: &[Value]) {
        let mut phi = self.shop.editor.inst(phis[0]).clone();
        phi.flags = phis.iter().fold(phi.flags, |all, &other| all & self.shop.editor.inst(other).flags);
        let mut requests: FxHashMap<Block, Value> = FxHashMap::default();
        for (operand, &from) in phi.operands.iter_mut().zip(&phi.blocks) {
            *operand = *requests.entry(from).or_insert_with(|| {
                let editor = &self.shop.editor;
                let incoming = phis.iter().filter_map(|&phi| editor.inst(phi).incoming(from)).collect_vec();
                let (end, _) = editor.function().terminator(from).expect("the function verifies");
                self.request(&incoming, end)
            });
        }
        let ty = self.type_of(phis);
        let vector = self.cursor(phis[0], phis[0]).push(phi, ty);
        let mut next = vector;
        while self.shop.editor.inst(next).kind == InstKind::Phi {
            next = self.shop.editor.next(next);
        }
        self.replace_by_lanes(phis, phis, vector, next, None);
    }

    /// Replaces the members of a bundle by their lanes of `vector`. Its other values are replaced only in `user`.
    fn replace_by_lanes(
        &mut self,
        bundle: &[Value],
        members: &[Value],
        vector: Value,
        next: Value,
        user: Option<Value>,
    ) {
        let mut lane = 0;
        for &value in bundle {
            let ty = self.shop.editor.ty(value);
            let extract = self.cursor(next, value).extract(vector, lane, ty);
            match user {
                Some(user) if !members.contains(&value) => self.shop.editor.replace_in(user, value, extract),
                _ => self.shop.editor.replace(value, extract),
            }
            lane += ty.lanes();
        }
    }

    /// What holds for all of these loads or stores, of which the first has the lowest address.
    fn shared_access(&self, accesses: &[Value]) -> Access {
        let accesses = accesses.iter().filter_map(|&access| access_of(self.shop.editor.inst(access)));
        let merged = accesses.reduce(|mut all, other| {
            all.tag = all.tag.filter(|_| all.tag == other.tag);
            all.scopes = all.scopes.filter(|_| all.scopes == other.scopes);
            all.excluded_scopes = all.excluded_scopes.filter(|_| all.excluded_scopes == other.excluded_scopes);
            all
        });
        merged.expect("a bundle has members")
    }
}

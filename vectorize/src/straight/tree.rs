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

mod accesses;
mod chains;
mod fields;
mod operations;
mod phis;
mod regroup;

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::{Effects, HostId, Inst, InstKind, Opaque, Type, Value};

use super::cursor::Cursor;
use super::lanes::{Source, padded};
use super::legality::{Judge, Wide};
use super::schedule::{Meeting, schedule};
use super::shapes::majority;
use super::slp::Slp;
use super::windows::windows;
use crate::{Bundle, PackReason, Verdict};

/// The most bundles that are judged for one seed.
const MAX_BUNDLES: usize = 512;

/// The choices that a tree is grown with. The driver costs several.
#[derive(Clone, Default)]
pub(super) struct Style {
    /// Whether the terms of a chain of sums may change places.
    pub reassociates: bool,
    /// Whether the values of mixed bundles are sorted into new ones.
    pub regroups: bool,
    /// Whether the lanes that a bundle of phis leaves idle take in like phis.
    pub fills: bool,
    /// What is to stay scalar.
    pub cuts: FxHashSet<Value>,
}

/// What a tree has met that another [`Style`] would treat differently.
#[derive(Clone, Copy, Default)]
pub(super) struct Hints {
    pub has_chains: bool,
    pub has_idle_phis: bool,
    /// The values that were in bundles of unlike instructions.
    pub mixed_values: usize,
}

#[derive(Clone, Copy)]
struct Request {
    value: Value,
    /// What the lanes beyond the bundle's hold, if not poison.
    padding: Option<u64>,
}

pub(super) struct Tree<'a, 'f> {
    pub slp: &'a mut Slp<'f>,
    style: &'a Style,
    request_kind: InstKind,
    /// In the order that they were made.
    requests: Vec<Request>,
    /// The requests that wait to be [regrouped](regroup).
    deferred: Vec<Value>,
    pub hints: Hints,
    /// The verdicts so far.
    pub bundles: Vec<Bundle>,
    /// The instructions that each new vector stands for.
    pub members: FxHashMap<Value, Vec<Value>>,
}

impl<'a, 'f> Tree<'a, 'f> {
    pub fn new(slp: &'a mut Slp<'f>, style: &'a Style) -> Self {
        Self {
            slp,
            style,
            request_kind: InstKind::Opaque(Arc::new(Opaque::new(HostId(u32::MAX), "request", Effects::empty()))),
            requests: Vec::new(),
            deferred: Vec::new(),
            hints: Hints::default(),
            bundles: Vec::new(),
            members: FxHashMap::default(),
        }
    }

    /// A vector that starts with `bundle`, for the instruction `next` to use. Its lanes are a power of two.
    pub fn request(&mut self, bundle: &[Value], next: Value) -> Value {
        self.request_padded(bundle, next, None)
    }

    fn request_padded(&mut self, bundle: &[Value], next: Value, padding: Option<u64>) -> Value {
        let originals = bundle.iter().map(|&value| self.slp.editor.uncopied(value)).collect_vec();
        let inst = Inst::new(self.request_kind.clone(), &originals);
        let ty = self.padded_type(bundle);
        let value = self.cursor(next, bundle[0]).push(inst, ty);
        self.requests.push(Request { value, padding });
        value
    }

    /// Makes instructions before `next`, with the location of `model`.
    pub fn cursor(&mut self, next: Value, model: Value) -> Cursor<'_, 'f> {
        Cursor::new(&mut self.slp.editor, next, model)
    }

    /// Judges a bundle, and widens what it can of it. `user` is the request that it belongs to, unless it is a seed.
    pub fn visit(&mut self, bundle: &[Value], user: Option<Value>) {
        let verdict = match user.and_then(|user| self.slp.loaded.reuse(&self.slp.editor, bundle, user)) {
            Some(reuse) => Verdict::Reuse(reuse),
            None => self.widen(bundle, user).map_or_else(Verdict::Pack, |()| Verdict::Widen),
        };
        self.record(bundle, verdict);
        let Verdict::Pack(reason) = verdict else { return };
        let is_splat = bundle.iter().all_equal();
        let is_mixed = match reason {
            PackReason::RepeatedInstructions => !is_splat,
            PackReason::DifferentOpcodes | PackReason::NotConsecutive | PackReason::CannotSchedule => true,
            _ => false,
        };
        self.hints.mixed_values += if is_mixed { bundle.len() } else { 0 };
        match (reason, user) {
            (_, Some(user)) if is_mixed && self.style.regroups => self.deferred.push(user),
            (PackReason::RepeatedInstructions, _) if !is_splat => {
                self.visit(&bundle.iter().copied().unique().collect_vec(), user);
            }
            (PackReason::NotInstructions | PackReason::DifferentOpcodes, Some(_)) => {
                if let Some(most) = majority(&self.slp.editor, bundle) {
                    self.visit(&most, user);
                }
            }
            (PackReason::NotConsecutive, Some(user)) => {
                for window in windows(self.slp, bundle, user) {
                    self.visit(&window, Some(user));
                }
            }
            _ => {}
        }
    }

    /// Adds the verdict on a bundle. Its members have been replaced, but still have their locations.
    fn record(&mut self, bundle: &[Value], verdict: Verdict) {
        let location = bundle.iter().find_map(|&value| self.slp.editor.function().inst(value)?.location);
        self.bundles.push(Bundle { location, values: bundle.len() as u32, verdict });
    }

    /// Judges every request, and those that this makes. Then replaces them all.
    pub fn grow(&mut self) {
        let mut visited = 0;
        loop {
            while let Some(&Request { value, .. }) = self.requests.get(visited) {
                let bundle = self.slp.editor.inst(value).operands.clone();
                self.visit(&bundle, Some(value));
                visited += 1;
            }
            if !self.regroup_operations() {
                break;
            }
        }
        self.regroup_loads();
        self.fulfil_requests();
    }

    fn fulfil_requests(&mut self) {
        let mut made: FxHashMap<Vec<Source>, Value> = FxHashMap::default();
        for Request { value: request, padding } in std::mem::take(&mut self.requests).into_iter().rev() {
            let editor = &self.slp.editor;
            let sources = padded(self.slp.loaded.sources(editor, &editor.inst(request).operands, request), padding);
            let ty = editor.ty(request);
            let next = self.slp.hoisted(request, &sources);
            let serves = |&vector: &Value| {
                editor.ty(vector) == ty
                    && editor.block(vector) == editor.block(next)
                    && editor.rank(vector) < editor.rank(next)
            };
            let vector = made.get(&sources).copied().filter(serves);
            let vector = vector.unwrap_or_else(|| self.cursor(next, request).assemble(ty.element(), sources.clone()));
            made.insert(sources, vector);
            self.slp.editor.replace(request, vector);
        }
    }

    /// The vector that holds just these values.
    fn exact_type(&self, bundle: &[Value]) -> Type {
        let editor = &self.slp.editor;
        Type::vector(editor.ty(bundle[0]).element(), bundle.iter().map(|&value| editor.ty(value).lanes()).sum())
    }

    fn padded_type(&self, bundle: &[Value]) -> Type {
        let exact = self.exact_type(bundle);
        Type::vector(exact.element(), exact.lanes().next_power_of_two())
    }

    fn widen(&mut self, bundle: &[Value], user: Option<Value>) -> Result<(), PackReason> {
        if self.bundles.len() >= MAX_BUNDLES {
            return Err(PackReason::TooLarge);
        }
        if user.is_some() && bundle.iter().any(|value| self.style.cuts.contains(value)) {
            return Err(PackReason::Costly);
        }
        let is_taken = user.is_some_and(|user| self.take_fields(bundle, user) || self.take_joins(bundle, user));
        if is_taken || self.widen_chains(bundle, user) {
            return Ok(());
        }
        match Judge::new(self.slp).judge(bundle, user.is_some())? {
            Wide::Op { views, home } => self.widen_ops(bundle, views, home, user),
            Wide::Call(kind) => self.widen_calls(bundle, kind),
            Wide::Load(sorted) => self.widen_loads(&sorted, user.as_slice()),
            Wide::Shuffle => self.widen_shuffles(bundle),
            Wide::Store => self.widen_stores(bundle),
            Wide::Phi => {
                self.widen_phis(bundle);
                Ok(())
            }
        }
    }

    fn schedule(&mut self, meeting: Meeting<'_>) -> Result<Value, PackReason> {
        schedule(&mut self.slp.editor, &mut self.slp.memory, &mut self.slp.fuel, meeting)
    }

    /// Replaces `members` by their lanes of `vector`. The other values of the bundle are replaced only in `user`.
    fn replace_by_lanes(
        &mut self,
        bundle: &[Value],
        members: &[Value],
        vector: Value,
        next: Value,
        user: Option<Value>,
    ) {
        self.members.entry(vector).or_insert_with(|| members.to_vec());
        let mut lane = 0;
        for &value in bundle {
            let ty = self.slp.editor.ty(value);
            let extract = self.cursor(next, value).extract(vector, lane, ty);
            match user {
                Some(user) if !members.contains(&value) => self.slp.editor.replace_in(user, value, extract),
                _ => self.slp.editor.replace(value, extract),
            }
            lane += ty.lanes();
        }
    }
}

//! Watches a scalar run for the promises that the interpreter does not check.
//!
//! The vectorizer may rely on them, so an input that breaks one shows nothing. This shares no code with the alias
//! analysis, whose faults it would otherwise excuse.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::analysis::Cfg;
use vplan_ir::interpret::Lane;
use vplan_ir::{Access, Function, Inst, InstKind, Scope, ScopeList, Value, ValueDef};

use super::leeway::{Leeway, Step};
use super::numbers::is_within;
use super::sample::Sample;
use super::shape::moved_value;

/// A loop whose source says that some accesses carry no dependence.
struct ParallelLoop {
    accesses: FxHashSet<Value>,
    /// The branches into it, and the one that goes round again.
    entries: Vec<Value>,
    latch: Value,
}

/// What the alias tags of a function stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tags {
    /// Types, as in LLVM's IR. Memory may change its type.
    Types,
    /// Regions that never overlap, as in Cranelift's.
    Regions,
}

/// What a function promises.
pub struct Promises<'f> {
    function: &'f Function,
    tags: Tags,
    parallel_loops: Vec<ParallelLoop>,
    /// The place of each instruction, in an order where each comes after those that dominate it.
    positions: FxHashMap<Value, usize>,
}

impl<'f> Promises<'f> {
    pub fn new(function: &'f Function, tags: Tags) -> Self {
        let cfg = Cfg::new(function);
        let branch = |block| function.terminator(block).map(|(branch, _)| branch);
        let parallel_loop = |&block| {
            let latch = branch(block)?;
            let accesses = function.loop_hints(latch)?.independent_accesses.iter().copied().collect();
            let header = *function.successors(block).iter().find(|&&header| cfg.dominates(header, block))?;
            let entries = cfg.predecessors(header).iter().filter(|&&from| !cfg.dominates(header, from));
            Some(ParallelLoop { accesses, entries: entries.filter_map(|&from| branch(from)).collect(), latch })
        };
        let parallel_loops = cfg.reverse_post_order().iter().filter_map(parallel_loop);
        let parallel_loops = parallel_loops.filter(|it| !it.accesses.is_empty()).collect();
        let in_order = cfg.reverse_post_order().iter().flat_map(|&block| function.insts(block));
        Self { function, tags, parallel_loops, positions: in_order.copied().zip(0..).collect() }
    }

    fn scopes(&self, list: Option<ScopeList>) -> &[Scope] {
        list.zip(self.function.alias_oracle.as_ref()).map_or(&[], |(list, oracle)| oracle.scopes(list))
    }
}

/// When one instruction last touched a byte, and when it did before that.
struct Touch<'f> {
    by: Value,
    access: &'f Access,
    is_store: bool,
    steps: [u64; 2],
}

/// The record of one run.
pub struct Audit<'a> {
    promises: &'a Promises<'a>,
    sample: &'a Sample,
    /// The first lane of each value, and the step at which it was last computed.
    latest: FxHashMap<Value, (Lane, u64)>,
    /// The step at which each scope last began anew.
    renewed: FxHashMap<Scope, u64>,
    touches: FxHashMap<u64, Vec<Touch<'a>>>,
    /// The instructions so far, up to an objection.
    pub steps: u64,
    /// For each object, the end of the bytes that were touched.
    pub touched: Vec<usize>,
    /// Why the run shows nothing, and the instruction that made it so.
    pub objection: Option<(&'static str, Value)>,
    pub leeway: Leeway,
}

impl<'a> Audit<'a> {
    pub fn new(promises: &'a Promises<'a>, sample: &'a Sample) -> Self {
        let arguments = promises.function.arguments().iter().zip(&sample.arguments);
        let arguments = arguments.map(|(&value, lanes)| (value, (lanes[0], 0)));
        let globals = sample.globals.iter().map(|&(value, address)| (value, (Some(address), 0)));
        let latest = arguments.chain(globals).collect();
        let touched = vec![0; sample.objects.len()];
        let renewed = FxHashMap::default();
        let touches = FxHashMap::default();
        Self {
            promises,
            sample,
            latest,
            renewed,
            touches,
            steps: 0,
            touched,
            objection: None,
            leeway: Leeway::default(),
        }
    }

    /// Takes note of an instruction that has run.
    pub fn observe(&mut self, value: Value, lanes: &[Lane]) {
        if self.objection.is_none()
            && let Some(inst) = self.promises.function.inst(value)
        {
            self.steps += 1;
            self.objection = self.object_to(value, inst, lanes).map(|objection| (objection, value));
            let function = self.promises.function;
            let result = lanes.first().copied().flatten();
            let lane = |value| latest_lane(function, &self.latest, value);
            self.leeway.observe(&Step { function, value, inst, result, lane: &lane });
            self.latest.insert(value, (result, self.steps));
        }
    }

    fn lane(&self, value: Value) -> Lane {
        latest_lane(self.promises.function, &self.latest, value)
    }

    fn object_to(&mut self, value: Value, inst: &'a Inst, lanes: &[Lane]) -> Option<&'static str> {
        let function = self.promises.function;
        let ty = function.ty(value).element();
        let range = function.value_attrs(value).range;
        if range.is_some_and(|range| lanes.iter().flatten().any(|&bits| !is_within(bits, ty, range))) {
            return Some("a value is outside its declared range");
        }
        match &inst.kind {
            InstKind::Load(access) | InstKind::Store(access) => return self.access(value, inst, access),
            InstKind::DeclareScopes(list) => {
                self.renewed.extend(self.promises.scopes(Some(*list)).iter().map(|&scope| (scope, self.steps)));
            }
            InstKind::Opaque(opaque) if &*opaque.name == "call llvm.assume" => {
                let holds = inst.operands.first().is_none_or(|&condition| self.lane(condition) == Some(1));
                return (!holds).then_some("an assumption is false");
            }
            _ => {}
        }
        None
    }

    fn access(&mut self, by: Value, inst: &Inst, access: &'a Access) -> Option<&'static str> {
        let address = self.lane(inst.operands[0])?;
        let ty = self.promises.function.ty(moved_value(by, inst));
        let end = address + u64::from(ty.bits().div_ceil(8));
        if let Some(index) = self.sample.objects.iter().position(|object| object.range().contains(&address)) {
            self.touched[index] = self.touched[index].max((end - self.sample.objects[index].address) as usize);
        }
        let is_store = matches!(inst.kind, InstKind::Store(_));
        for byte in address..end {
            let now = Touch { by, access, is_store, steps: [self.steps; 2] };
            let conflicts = self.touches.get(&byte).into_iter().flatten().filter(|it| it.is_store || is_store);
            if let Some(objection) = conflicts.filter_map(|earlier| self.object_to_pair(earlier, &now)).next() {
                return Some(objection);
            }
            let touches = self.touches.entry(byte).or_default();
            match touches.iter_mut().find(|touch| touch.by == by) {
                Some(touch) => touch.steps = [self.steps, touch.steps[0]],
                None => touches.push(now),
            }
        }
        None
    }

    /// Whether a store replaces what a load before it in the code has read, as when shorts become floats in place.
    ///
    /// In C, allocated memory takes the type of each store, so that breaks no promise. A load of the old type after the
    /// store does. Other overlaps that C allows are not exempt, since LLVM's type tags leave their order open.
    fn converts_in_place(&self, earlier: &Touch<'_>, now: &Touch<'_>) -> bool {
        let positions = &self.promises.positions;
        self.promises.tags == Tags::Types && !earlier.is_store && positions[&earlier.by] < positions[&now.by]
    }

    /// Why two accesses, of which one writes, were not to touch the same byte.
    fn object_to_pair(&self, earlier: &Touch<'_>, now: &Touch<'_>) -> Option<&'static str> {
        let promises = self.promises;
        let tags = earlier.access.tag.zip(now.access.tag).zip(promises.function.alias_oracle.as_ref());
        let differ_in_type = tags.is_some_and(|((left, right), oracle)| !oracle.tags_may_alias(left, right));
        if differ_in_type && !self.converts_in_place(earlier, now) {
            return Some("accesses of different types overlap");
        }
        let stays_out = |outside: &Access, inside: &Access| {
            let is_excluded = |scope: &&Scope| {
                promises.scopes(outside.excluded_scopes).contains(scope)
                    && self.renewed.get(scope).is_none_or(|&step| step < earlier.steps[0])
            };
            let domains = promises.scopes(inside.scopes).iter().into_group_map_by(|scope| scope.domain);
            domains.values().any(|scopes| scopes.iter().all(is_excluded))
        };
        if stays_out(earlier.access, now.access) || stays_out(now.access, earlier.access) {
            return Some("pointers that were declared not to alias overlap");
        }
        let step_of = |branch: &Value| self.latest.get(branch).map_or(0, |latest| latest.1);
        let is_carried = |parallel: &ParallelLoop| {
            let earlier_iterations = parallel.entries.iter().map(step_of).max().unwrap_or(0)..step_of(&parallel.latch);
            [earlier.by, now.by].iter().all(|access| parallel.accesses.contains(access))
                && earlier.steps.iter().any(|step| earlier_iterations.contains(step))
        };
        promises.parallel_loops.iter().any(is_carried).then_some("iterations that were declared independent are not")
    }
}

fn latest_lane(function: &Function, latest: &FxHashMap<Value, (Lane, u64)>, value: Value) -> Lane {
    match function.def(value) {
        ValueDef::GlobalOffset { base, bytes } => {
            Some(latest_lane(function, latest, *base)?.wrapping_add_signed(*bytes))
        }
        _ => latest.get(&value).map_or(function.constant_bits(value), |latest| latest.0),
    }
}

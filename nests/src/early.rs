//! Sizes and pointers that a nest loads again and again from one place, such as the members of a matrix.
//!
//! Each gets an *early load* in front of the nest, which the import takes it to equal. The loads in the nest stay, and the checks
//! see to it that no store hits them.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::analysis::{Footprint, Loop};
use vplan_ir::{Access, Block, Builder, Function, Inst, InstKind, Op, Scalar, Value};

use crate::import::{Source, is_fill, is_made_of_modelled_instructions};

/// How many operations an address or a condition is followed through.
const MAX_DEPTH: u32 = 8;

/// A condition has this outcome.
type Literal = (Value, bool);

/// The loads of one nest that can be made early, in the order in which they first run.
#[derive(Debug)]
pub struct EarlyLoads {
    /// Each runs in the first iteration of all loops around it if its literals hold, and otherwise never. Or else
    /// it cannot fault, and has none.
    loads: Vec<(Value, Vec<Literal>)>,
    /// The values of the nest that their addresses and literals are computed from.
    inputs: FxHashSet<Value>,
}

struct Finder<'a> {
    source: Source<'a>,
    /// The early loads that no store can have hit before they first run. Only those may lead to others, since the checks come
    /// too late to keep those from faulting.
    sure: FxHashSet<Value>,
    inputs: FxHashSet<Value>,
}

impl EarlyLoads {
    /// `None` if the nest needs none, or has no hope of a schedule.
    pub fn find(source: Source<'_>) -> Option<Self> {
        let Source { function, aliasing, blocks, .. } = source;
        let wanted = loads_that_steer(source);
        if wanted.is_empty() || !is_made_of_modelled_instructions(source) {
            return None;
        }
        let mut finder = Finder { source, sure: FxHashSet::default(), inputs: FxHashSet::default() };
        let mut ways: FxHashMap<Block, Vec<Literal>> = FxHashMap::default();
        let may_leave = has_side_exit(source);
        let mut stores: Vec<Footprint> = Vec::new();
        let mut loads: Vec<(Value, Vec<Literal>)> = Vec::new();
        for &block in blocks {
            ways.extend(finder.way_to(block, &ways).map(|way| (block, way)));
            for (value, inst) in function.body(block) {
                let footprint = |access: &Access| aliasing.footprint(inst.operands[0], access, &[]);
                match &inst.kind {
                    InstKind::Store(access) => stores.push(footprint(access)),
                    _ if is_fill(inst) => stores.push(footprint(&Access::aligned(1))),
                    InstKind::Load(access) if wanted.contains(&value) => {
                        let address = inst.operands[0];
                        let is_readable = function.is_readable(address, function.ty(value).element().bytes());
                        let way =
                            is_readable.then(Vec::new).or_else(|| ways.get(&block).filter(|_| !may_leave).cloned());
                        if let Some(way) = way.filter(|_| finder.is_fixed(address, MAX_DEPTH)) {
                            let own = footprint(access);
                            let is_sure = !stores.iter().any(|store| aliasing.may_conflict(store, &own));
                            finder.sure.extend(is_sure.then_some(value));
                            loads.push((value, way));
                        }
                    }
                    _ => {}
                }
            }
        }
        (!loads.is_empty()).then_some(Self { loads, inputs: finder.inputs })
    }

    /// Adds them in front of the nest, in its function or a copy of that. Gives the early load for each load of the nest.
    pub fn emit(&self, function: &mut Function, root: &Loop) -> Option<Vec<(Value, Value)>> {
        let preheader = root.preheader?;
        let (jump, _) = function.terminator(preheader)?;
        let last = function.add_block();
        function.move_block(last, Some(root.header));
        function.move_tail(preheader, jump, last);

        let mut copier = Copier {
            ir: Builder::new(function, preheader),
            inputs: &self.inputs,
            last,
            shapes: Vec::new(),
            firsts: FxHashMap::default(),
            copies: FxHashMap::default(),
            latest: FxHashMap::default(),
        };
        self.loads.iter().for_each(|(load, way)| copier.load_early(*load, way));
        copier.ir.jump(last);
        Some(self.loads.iter().map(|&(load, _)| (load, copier.early_load(load))).collect())
    }
}

/// The loads of a nest that its addresses and its exits are computed from.
fn loads_that_steer(source: Source<'_>) -> FxHashSet<Value> {
    let Source { function, loops, root, blocks, .. } = source;
    let mut pending: Vec<Value> = Vec::new();
    for &block in blocks {
        let leaves = |id| function.successors(block).iter().any(|&to| !loops.contains(id, to));
        for (_, inst) in function.body(block) {
            match inst.kind {
                InstKind::Load(_) | InstKind::Store(_) => pending.push(inst.operands[0]),
                InstKind::Branch if loops.of_block(block).is_some_and(leaves) => pending.push(inst.operands[0]),
                _ if is_fill(inst) => pending.extend(&inst.operands),
                _ => {}
            }
        }
    }
    let mut seen: FxHashSet<Value> = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if loops.defines(root, function, value) && seen.insert(value) {
            pending.extend(function.inst(value).into_iter().flat_map(|inst| &inst.operands));
        }
    }
    seen.retain(|&value| function.inst(value).is_some_and(|inst| matches!(inst.kind, InstKind::Load(_))));
    seen
}

/// Such an exit may be what keeps a load from faulting.
fn has_side_exit(source: Source<'_>) -> bool {
    let Source { function, loops, blocks, .. } = source;
    blocks.iter().any(|&block| {
        let Some(id) = loops.of_block(block) else { return true };
        let goes_next_out = |to: Block| loops[id].latches.contains(&block) && loops.of_block(to) == loops[id].parent;
        let is_end = |to: Block| goes_next_out(to) || (id == source.root && loops[id].latch() == Some(block));
        function.successors(block).iter().any(|&to| !loops.contains(id, to) && !is_end(to))
    })
}

impl Finder<'_> {
    /// The literals on which it depends whether a block runs, if they are the same in all iterations.
    fn way_to(&mut self, block: Block, ways: &FxHashMap<Block, Vec<Literal>>) -> Option<Vec<Literal>> {
        let Source { function, cfg, loops, root, .. } = self.source;
        if block == loops[root].header {
            return Some(Vec::new());
        }
        let dominator = cfg.immediate_dominator(block)?;
        let way = ways.get(&dominator)?.clone();
        if self.always_leads_to(dominator, block) {
            return Some(way);
        }
        let (_, branch) = function.terminator(dominator).filter(|(_, it)| it.kind == InstKind::Branch)?;
        let is_arm = cfg.predecessors(block) == [dominator] && loops.of_block(block) == loops.of_block(dominator);
        let literal = (branch.operands[0], branch.blocks[0] == block);
        (is_arm && self.is_fixed(literal.0, MAX_DEPTH)).then(|| [way, vec![literal]].concat())
    }

    /// Whether no path from `from` gets to the end of an iteration around `to`, and misses that block.
    fn always_leads_to(&self, from: Block, to: Block) -> bool {
        let Source { function, loops, .. } = self.source;
        let is_header_around =
            |block: Block| loops.of_block(block).is_some_and(|id| loops[id].header == block && loops.contains(id, to));
        let mut seen = vec![to];
        let mut pending = function.successors(from).to_vec();
        while let Some(block) = pending.pop() {
            if !seen.contains(&block) {
                if is_header_around(block) || !loops.contains(self.source.root, block) {
                    return false;
                }
                seen.push(block);
                pending.extend(function.successors(block));
            }
        }
        true
    }

    /// Whether a value can be computed in front of the nest.
    fn is_fixed(&mut self, value: Value, depth: u32) -> bool {
        let Source { function, loops, root, .. } = self.source;
        let Some(inst) = function.inst(value).filter(|_| loops.defines(root, function, value)) else { return true };
        let is_pure = matches!(inst.kind, InstKind::Op(_) | InstKind::Gep(_)) && inst.effects().is_empty();
        let is_fixed = self.inputs.contains(&value)
            || self.sure.contains(&value)
            || (is_pure && depth > 0 && inst.operands.iter().all(|&operand| self.is_fixed(operand, depth - 1)));
        self.inputs.extend(is_fixed.then_some(value));
        is_fixed
    }
}

struct Copier<'c> {
    ir: Builder<'c>,
    inputs: &'c FxHashSet<Value>,
    /// New blocks go in front of this one.
    last: Block,
    /// One value for all that are computed alike, by how that is and by each of them.
    shapes: Vec<(Inst, Value)>,
    firsts: FxHashMap<Value, Value>,
    /// Those made since the last early load, which may have replaced one of their operands.
    copies: FxHashMap<Value, Value>,
    /// For the first of the loads from each place: what is there if any of them runs, and otherwise zero.
    latest: FxHashMap<Value, Value>,
}

impl Copier<'_> {
    fn load_early(&mut self, load: Value, way: &[Literal]) {
        let inst = self.ir.function.inst(load).expect("a load is an instruction").clone();
        let ty = self.ir.ty(load);
        let first = self.first_like(load);
        self.copies.clear();
        let no = self.ir.int(Scalar::BOOL, 0);
        let mut runs: Option<Value> = None;
        for &(condition, outcome) in way {
            let condition = self.copy(condition);
            let holds = if outcome { condition } else { self.ir.not(condition) };
            // It may be poison unless those before it hold.
            runs = Some(runs.map_or(holds, |so_far| self.ir.op(Op::Select, &[so_far, holds, no])));
        }
        let address = self.copy(inst.operands[0]);
        let early = Inst::new(without_promises(&inst.kind), &[address]);
        let Some(runs) = runs else {
            self.latest.insert(first, self.ir.push(early, ty));
            return;
        };
        let otherwise = self.latest.get(&first).copied().unwrap_or_else(|| self.ir.function.splat_bits(ty, 0));
        let fork = self.ir.block;
        let [arm, join] = [(); 2].map(|()| self.ir.function.add_block());
        [arm, join].into_iter().for_each(|block| self.ir.function.move_block(block, Some(self.last)));
        self.ir.branch(runs, arm, join);
        self.ir.block = arm;
        let loaded = self.ir.push(early, ty);
        self.ir.jump(join);
        self.ir.block = join;
        self.latest.insert(first, self.ir.phi(ty, &[(fork, otherwise), (arm, loaded)]));
    }

    fn early_load(&mut self, load: Value) -> Value {
        let first = self.first_like(load);
        self.latest[&first]
    }

    /// What a value is, in front of the nest.
    fn copy(&mut self, value: Value) -> Value {
        let Some(inst) = self.ir.function.inst(value).filter(|_| self.inputs.contains(&value)).cloned() else {
            return value;
        };
        if let InstKind::Load(_) = inst.kind {
            return self.early_load(value);
        }
        if let Some(&known) = self.copies.get(&value) {
            return known;
        }
        let operands = inst.operands.iter().map(|&operand| self.copy(operand)).collect_vec();
        let copy = self.ir.push(Inst::new(inst.kind, &operands).with_flags(inst.flags), self.ir.ty(value));
        self.copies.insert(value, copy);
        copy
    }

    /// The first value of the nest that is computed like this one.
    fn first_like(&mut self, value: Value) -> Value {
        if let Some(&known) = self.firsts.get(&value) {
            return known;
        }
        let inst = self.ir.function.inst(value).expect("it is of the nest").clone();
        let first_of =
            |&operand: &Value| if self.inputs.contains(&operand) { self.first_like(operand) } else { operand };
        let shape = Inst::new(without_promises(&inst.kind), &inst.operands.iter().map(first_of).collect_vec());
        let is_alike = |(known, first): &&(Inst, Value)| *known == shape && self.ir.ty(*first) == self.ir.ty(value);
        let first = self.shapes.iter().find(is_alike).map_or(value, |&(_, first)| first);
        self.shapes.extend((first == value).then_some((shape, value)));
        self.firsts.insert(value, first);
        first
    }
}

/// A tag or a scope speaks of the place of a load in the source.
fn without_promises(kind: &InstKind) -> InstKind {
    if let InstKind::Load(_) = kind { InstKind::Load(Access::aligned(1)) } else { kind.clone() }
}

//! Copies the blocks of a loop that a guess keeps. Every other edge leaves.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::analysis::LoopId;
use vplan_ir::{Block, Builder, Effects, Function, HostId, Inst, InstKind, Opaque, Type, Value};

use super::body::{Body, Replacements};
use super::guesses::{Guess, Inner, is_scalar};
use crate::loops::scalar::{Analyses, Premises, instructions};
use crate::profile::LoopProfile;

/// An edge of the copy whose target has not been made yet.
struct Arrival {
    from: Block,
    /// Which of the successors of `from` it is.
    edge: usize,
    /// What it gives to each phi of its target.
    inputs: Vec<Value>,
}

struct Copier<'a, 'f> {
    analyses: Analyses<'a>,
    id: LoopId,
    guess: &'a Guess,
    body: Body<'f>,
    /// The latest copy of each value. Only the last turn of an unrolled loop gets out of it, so that is the one to read.
    values: Replacements,
    /// By the block of the source that they are bound for.
    arrivals: FxHashMap<Block, Vec<Arrival>>,
    /// Whether the way back of an unrolled loop leads to another turn.
    has_next_turn: bool,
    copies: Vec<(Value, Value)>,
}

/// The copy, whose phis start with `starts`; and each instruction of the source with each of its copies.
pub fn copy<'f>(
    analyses: Analyses<'_>,
    id: LoopId,
    guess: &Guess,
    starts: &[Value],
    function: &'f mut Function,
) -> (Body<'f>, Vec<(Value, Value)>) {
    let [entry, header, refused, side_exit, finished] = [(); 5].map(|()| function.add_block());
    Builder::new(function, entry).jump(header);
    for end in [refused, side_exit, finished] {
        Builder::new(function, end).push(Inst::new(InstKind::Unreachable, &[]), Type::VOID);
    }
    let period = guess.period.as_ref().map_or(1, |period| period.iterations);
    let profile = analyses.profile(id).map(|own| LoopProfile { trips: own.trips.div_ceil(period.into()), ..own });
    let premises =
        Premises { likelihood: guess.likelihood, profile, may_finish: may_finish(analyses, id), ..Premises::default() };
    let body = Body {
        function,
        entry: vec![entry],
        blocks: vec![header],
        refused,
        side_exit,
        finished,
        state: Vec::new(),
        premises,
        unchecked: FxHashSet::default(),
        has_unchecked_guard: false,
    };
    let values = Replacements::default();
    let mut copier = Copier {
        analyses,
        id,
        guess,
        body,
        values,
        arrivals: FxHashMap::default(),
        has_next_turn: false,
        copies: Vec::new(),
    };
    copier.header(starts);
    copier.rest();
    for _ in 1..period {
        copier.block(copier.source_header());
        copier.rest();
    }
    copier.close();
    (copier.body, copier.copies)
}

/// Whether the latch has an exit, and all that is read after it comes through phis that a plan can supply.
fn may_finish(analyses: Analyses<'_>, id: LoopId) -> bool {
    let Analyses { function, loops, .. } = analyses;
    let ways_on = loops[id].latches.iter().flat_map(|&latch| function.successors(latch));
    let Ok(&exit) = ways_on.filter(|&&to| to != loops[id].header).exactly_one() else { return false };
    !loops.contains(id, exit) && function.phis(exit).all(|(phi, _)| is_scalar(function, phi)) && !analyses.is_open(id)
}

impl Copier<'_, '_> {
    fn source_header(&self) -> Block {
        self.analyses.loops[self.id].header
    }

    fn value(&self, old: Value) -> Value {
        self.values.get(&old).copied().unwrap_or(old)
    }

    fn header(&mut self, starts: &[Value]) {
        let source = self.analyses.function;
        let preheader = self.body.preheader();
        let header = self.body.header();
        let mut ir = Builder::new(self.body.function, header);
        for ((old, inst), &start) in source.phis(self.analyses.loops[self.id].header).zip(starts) {
            ir.location = inst.location;
            let phi = ir.phi(source.ty(old), &[(preheader, start)]);
            self.values.insert(old, phi);
            self.body.state.push(phi);
        }
        // The source loop may end where a guess fails. So nothing may be inferred from this one's having to end.
        let doubt = Opaque::new(HostId(0), "guess", Effects::HINT | Effects::MAY_LEAVE);
        ir.push(Inst::new(InstKind::Opaque(doubt.into()), &[]), Type::VOID);
        self.instructions(self.source_header(), header);
    }

    fn rest(&mut self) {
        let loops = self.analyses.loops;
        for &block in &self.guess.blocks[1..] {
            match self.guess.inner {
                Some(Inner::Unrolled(inner, turns)) if block == loops[inner].header => {
                    for turn in 1..=turns {
                        self.has_next_turn = turn < turns;
                        loops[inner].blocks.iter().for_each(|&block| self.block(block));
                    }
                }
                Some(Inner::Unrolled(inner, _)) if loops.contains(inner, block) => {}
                _ => self.block(block),
            }
        }
    }

    fn block(&mut self, old: Block) {
        let source = self.analyses.function;
        let Some(arrivals) = self.arrivals.remove(&old) else { return };
        let new = self.join(&arrivals);
        for (position, (phi, inst)) in source.phis(old).enumerate() {
            let incoming = arrivals.iter().map(|arrival| (arrival.from, arrival.inputs[position])).collect_vec();
            let copy = Builder::new(self.body.function, new).located(inst.location).phi(source.ty(phi), &incoming);
            self.values.insert(phi, copy);
        }
        self.instructions(old, new);
    }

    /// A new block at the end of the loop, which these edges lead to.
    fn join(&mut self, arrivals: &[Arrival]) -> Block {
        let block = self.body.function.add_block();
        self.body.blocks.push(block);
        for arrival in arrivals {
            self.body.inst_mut(self.body.terminator(arrival.from)).blocks[arrival.edge] = block;
        }
        block
    }

    /// All but the phis. Markers of lifetimes are left out, and the source loses its own if the copy is used.
    fn instructions(&mut self, old: Block, new: Block) {
        let source = self.analyses.function;
        let is_dropped = |inst: &Inst| {
            let is_hint = matches!(inst.kind, InstKind::Opaque(_)) && inst.effects().contains(Effects::HINT);
            is_hint || inst.kind == InstKind::Phi || instructions::marked_slot(source, inst).is_some()
        };
        for (value, inst) in source.body(old).filter(|(_, inst)| !is_dropped(inst)) {
            let mut inst = inst.clone();
            inst.operands.iter_mut().for_each(|operand| *operand = self.value(*operand));
            inst.blocks.fill(self.body.side_exit);
            let copy = Builder::new(self.body.function, new).push(inst, source.ty(value));
            self.values.insert(value, copy);
            self.copies.push((value, copy));
        }
        for (edge, &to) in source.successors(old).iter().enumerate() {
            if let Some((to, inputs)) = self.follow(old, to) {
                self.arrivals.entry(to).or_default().push(Arrival { from: new, edge, inputs });
            }
        }
    }

    /// The block that an edge of the source goes on to, with the inputs of its phis; `None` if the edge leaves.
    fn follow(&self, from: Block, to: Block) -> Option<(Block, Vec<Value>)> {
        let loops = self.analyses.loops;
        let is_warm = self.guess.blocks.contains(&to) && !self.guess.cold_edges.contains(&(from, to));
        let is_way_back = |inner: LoopId| to == loops[inner].header && loops.contains(inner, from);
        let is_taken = match self.guess.inner {
            Some(Inner::Merged(inner)) if is_way_back(inner) => {
                return Some((self.source_header(), self.merged(from, to)));
            }
            Some(Inner::Unrolled(inner, _)) if is_way_back(inner) => self.has_next_turn,
            Some(Inner::Unrolled(inner, _)) if loops.contains(inner, from) && !loops.contains(inner, to) => {
                is_warm && !self.has_next_turn
            }
            _ => is_warm,
        };
        is_taken.then(|| (to, self.inputs(from, to)))
    }

    fn inputs(&self, from: Block, to: Block) -> Vec<Value> {
        let phis = self.analyses.function.phis(to);
        phis.map(|(_, inst)| self.value(inst.incoming(from).expect("a phi has a value for each edge"))).collect()
    }

    /// What the outer phis have to be for the inner loop to go on as it does on its way back.
    fn merged(&self, inner_latch: Block, inner_header: Block) -> Vec<Value> {
        let source = self.analyses.function;
        let next_of = |outer: Value| {
            let mut inner_phis = source.phis(inner_header).map(|(_, inst)| inst);
            let inner = inner_phis.find(|inst| inst.incoming(self.source_header()) == Some(outer));
            self.value(inner.and_then(|inst| inst.incoming(inner_latch)).unwrap_or(outer))
        };
        source.phis(self.source_header()).map(|(outer, _)| next_of(outer)).collect()
    }

    /// Leads the ways back to the header, through one latch.
    fn close(&mut self) {
        let source = self.analyses.function;
        let header = self.body.header();
        let arrivals = self.arrivals.remove(&self.source_header()).unwrap_or_default();
        let source_latch = self.analyses.loops[self.id].latches[0];
        let is_direct = matches!(&arrivals[..], [only] if only.from == self.body.latch());
        if is_direct && !matches!(self.guess.inner, Some(Inner::Merged(_))) {
            let Arrival { from, edge, ref inputs } = arrivals[0];
            self.body.inst_mut(self.body.terminator(from)).blocks[edge] = header;
            self.add_next_values(inputs);
            if self.body.premises.may_finish {
                self.finish(source.successors(source_latch)[1 - edge], source_latch, 1 - edge);
            }
            return;
        }
        self.body.premises.may_finish = false;
        let latch = self.join(&arrivals);
        let mut ir = Builder::new(self.body.function, latch);
        let phi_for = |(position, &phi): (usize, &Value)| {
            let incoming = arrivals.iter().map(|arrival| (arrival.from, arrival.inputs[position])).collect_vec();
            ir.phi(ir.ty(phi), &incoming)
        };
        let inputs = self.body.state.iter().enumerate().map(phi_for).collect_vec();
        ir.jump(header);
        self.add_next_values(&inputs);
    }

    fn add_next_values(&mut self, inputs: &[Value]) {
        let latch = self.body.latch();
        let mut ir = Builder::new(self.body.function, latch);
        self.body.state.iter().zip(inputs).for_each(|(&phi, &next)| ir.add_incoming(phi, latch, next));
    }

    fn finish(&mut self, exit: Block, source_latch: Block, edge: usize) {
        let latch = self.body.latch();
        let finished = self.body.finished;
        self.body.inst_mut(self.body.terminator(latch)).blocks[edge] = finished;
        for result in self.inputs(source_latch, exit) {
            let mut ir = Builder::new(self.body.function, finished);
            ir.phi(ir.ty(result), &[(latch, result)]);
        }
    }
}

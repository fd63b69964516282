//! The price of the statements of one body, in one round of its loop.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::target::{Cycles, Price, Unit, Work};
use vplan_ir::{BinaryOp, CastOp, InstKind, Op, Scalar};

use super::Costing;
use crate::affine::Counter;
use crate::term::{ArrayId, Computation, Shape, Term};
use crate::tree::{Body, Loop, Node, Statement};

/// A call whose time is not known.
const CALL: Cycles = Cycles::whole(15);
/// A vector in the program's memory often lies in two lines. A load and a store then take this many tenths of their time.
const UNALIGNED_TENTHS: [u32; 2] = [12, 16];
/// A register that is spilled in each round holds it up by so many cycles, whichever unit is busiest.
const SPILL: f64 = 1.5;
/// The registers that values need which do not last.
const SCRATCH_REGISTERS: u32 = 2;

/// The lanes that some statements run in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Vectors {
    pub counter: Counter,
    pub vf: u32,
    pub uf: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Round {
    /// The cycles of the busiest unit.
    pub busy: f64,
    /// Those from its start to its last result.
    pub depth: f64,
    /// Those from a carried value to the same one in the next round.
    pub chain: f64,
    /// Those of what is done once for all rounds.
    pub entry: f64,
}

/// Prices the terms of one body.
struct Pricer<'p> {
    costing: &'p Costing<'p>,
    of: Option<&'p Loop>,
    vectors: Option<Vectors>,
    held: &'p [Term],
    statements: Vec<&'p Statement>,
}

impl Costing<'_> {
    pub(super) fn round(&self, body: &Body, of: Option<&Loop>, vectors: Option<Vectors>, held: &[Term]) -> Round {
        let statements = body.nodes.iter().filter_map(Node::as_statement).collect_vec();
        Pricer { costing: self, of, vectors, held, statements }.round()
    }
}

impl Pricer<'_> {
    fn round(&self) -> Round {
        let terms = self.costing.terms;
        let parts = terms.parts(self.statements.iter().flat_map(|it| it.inputs()));
        let prices: FxHashMap<Term, Price> = parts.iter().map(|&term| (term, self.price(term))).collect();
        let (moving, fixed): (Vec<Term>, Vec<Term>) = parts.iter().partition(|&&term| self.changes(term));
        let sum = |terms: &[Term]| terms.iter().fold(Price::FREE, |sum, term| sum + prices[term]);

        let each = self.statements.iter().fold(sum(&moving) + self.control(&moving), |sum, it| sum + self.store(it));
        // What is only read, and finds no register, comes from the stack.
        let unchanged = self.of.into_iter().flat_map(|it| &it.registers.kept).filter(|&&cell| !self.is_written(cell));
        let spilled = unchanged.skip(self.costing.target.vector_registers as usize / 2);
        let each = spilled.fold(each, |sum, &cell| sum + self.access(cell, Work::Load));
        let kept = self.of.into_iter().flat_map(|it| &it.registers.kept);
        let once = kept.fold(sum(&fixed), |sum, &cell| {
            sum + self.access(cell, Work::Load) + self.access(cell, Work::Store) * self.is_written(cell).into()
        });
        let busy = each.throughput().as_f64() + self.spills();
        let [depth, chain] = self.chains(&prices);
        Round { busy, depth, chain, entry: once.throughput().as_f64() }
    }

    fn is_written(&self, cell: Term) -> bool {
        self.statements.iter().any(|it| it.target == cell)
    }

    fn is_in_register(&self, cell: Term) -> bool {
        self.costing.terms.array_of(cell).is_scalar() || self.held.contains(&cell)
    }

    /// Whether a term has to be computed in each round.
    fn changes(&self, term: Term) -> bool {
        let data = &self.costing.terms[term];
        let is_loose = |&read: &Term| self.is_written(read) || !self.is_in_register(read);
        self.of.is_none_or(|it| data.mentions(it.counter) || !it.is_innermost()) || data.reads.iter().any(is_loose)
    }

    /// The vectors of a term that differs from lane to lane.
    fn width(&self, term: Term) -> Option<Vectors> {
        let terms = self.costing.terms;
        let is_own =
            |&read: &Term| self.is_in_register(read) && (terms.array_of(read).is_scalar() || self.is_written(read));
        self.vectors.filter(|it| terms[term].mentions(it.counter) || terms[term].reads.iter().any(is_own))
    }

    fn price(&self, term: Term) -> Price {
        let Costing { terms, target, .. } = self.costing;
        let (vf, uf) = self.width(term).map_or((1, 1), |it| (it.vf, it.uf));
        let is_carried = self.of.is_some_and(|it| it.registers.carried.iter().any(|pair| pair[0] == term));
        match &terms[term].shape {
            Shape::Outside(_) | Shape::Bits(_) => Price::FREE,
            Shape::Index(_) => target.price(Work::Op(BinaryOp::Add.into()), terms[term].ty, vf) * uf,
            Shape::Read(_) if is_carried || self.is_in_register(term) => Price::FREE,
            Shape::Read(_) => self.access(term, Work::Load),
            Shape::Compute(computation, operands) => {
                // A load can fill all lanes by itself.
                let is_spread = |&&it: &&Term| {
                    vf > 1 && self.width(it).is_none() && self.changes(it) && !terms[it].operands().is_empty()
                };
                let spreading =
                    operands.iter().filter(is_spread).map(|&it| target.price(Work::Broadcast, terms[it].ty, vf));
                let own = self.computation(computation, operands, terms[term].ty, vf) * uf;
                let mut all = spreading.fold(own, |sum, more| sum + more);
                all.latency = own.latency;
                all
            }
        }
    }

    fn computation(&self, computation: &Computation, operands: &[Term], result: Scalar, vf: u32) -> Price {
        let Costing { terms, target, .. } = self.costing;
        let op = match &computation.kind {
            InstKind::Op(op) => *op,
            InstKind::Host(op) => {
                let elements: Vec<Scalar> = operands.iter().map(|&operand| terms[operand].ty).collect();
                return target.price_of_host_op(op, &elements, vf);
            }
            InstKind::Opaque(call) => {
                let variant = call.variant_for(vf).filter(|_| vf > 1);
                let time = variant.map_or(call.time, |it| it.time).unwrap_or(CALL);
                let mut price = Price::FREE.with(Unit::Issue, time) * (vf / variant.map_or(1, |it| it.lanes));
                price.latency = time;
                return price;
            }
            other => unreachable!("{other:?} is no computation"),
        };
        let last = &terms[operands[operands.len() - 1]];
        match (op, &last.shape) {
            (Op::Cast(CastOp::ZExt | CastOp::SExt), Shape::Read(_)) if vf == 1 => Price::FREE,
            _ if last.ty != result && !matches!(op, Op::ICmp(_) | Op::FCmp(_)) => {
                target.price(Work::Convert(op, result), last.ty, vf)
            }
            (_, &Shape::Bits(bits)) => target.price_by_constant(op, bits, last.ty, vf),
            _ => target.price(Work::Op(op), last.ty, vf),
        }
    }

    /// A load or a store, in all lanes.
    fn access(&self, cell: Term, work: Work) -> Price {
        let Costing { terms, target, .. } = self.costing;
        let element = terms[cell].ty;
        let Some(Vectors { counter, vf, uf }) = self.vectors.filter(|it| terms[cell].mentions(it.counter)) else {
            return target.price(work, element, 1);
        };
        let is_load = work == Work::Load;
        if terms.cell(cell).is_consecutive_in(counter) {
            let is_reversed = terms.cell(cell).subscripts.last().is_some_and(|it| it.coefficient(counter) < 0);
            let tenths =
                if terms.array_of(cell).buffer_bytes() > 0 { 10 } else { UNALIGNED_TENTHS[usize::from(!is_load)] };
            return (target.price(work, element, vf) * tenths / 10
                + target.price(Work::Reverse, element, vf) * is_reversed.into())
                * uf;
        }
        let by_lanes = target.price(work, element, 1) * vf
            + target.price(if is_load { Work::Pack } else { Work::Unpack }, element, vf);
        if terms.array_of(cell).table().is_some() {
            return (by_lanes + target.price(Work::Load, Scalar::Ptr, 1) * vf) * uf;
        }
        // Where each lane goes along a row of its own, the loop vectorizer transposes blocks.
        let is_along_rows =
            self.of.is_some_and(|it| it.counter != counter && terms.cell(cell).is_consecutive_in(it.counter));
        let side = vf.min(8);
        let by_blocks =
            target.price(if is_load { Work::Deinterleave(side) } else { Work::Interleave(side) }, element, vf) / side;
        let one = if is_along_rows { std::cmp::min_by_key(by_lanes, by_blocks, Price::weight) } else { by_lanes };
        one * uf
    }

    fn store(&self, statement: &Statement) -> Price {
        let Costing { terms, target, .. } = self.costing;
        let cell = statement.target;
        let tests = (statement.guards.len() + statement.conditions.len()) as u32;
        let Some(Vectors { vf, uf, .. }) = self.width(cell).filter(|_| tests > 0) else {
            let storing = if self.is_in_register(cell) { Price::FREE } else { self.access(cell, Work::Store) };
            return storing + target.price(Work::Branch, Scalar::BOOL, 1) * tests;
        };
        let element = terms[cell].ty;
        let by_lanes = (target.price(Work::Store, element, 1) + target.price(Work::Branch, Scalar::BOOL, 1) * 2) * vf;
        let masked = std::cmp::min_by_key(target.price(Work::MaskedStore, element, vf), by_lanes, Price::throughput);
        let choosing = target.price(Work::Op(Op::Select), element, vf) * tests;
        (if self.is_in_register(cell) { choosing } else { choosing + masked }) * uf
    }

    /// Counting, and moving each pointer that goes from row to row.
    fn control(&self, moving: &[Term]) -> Price {
        let Costing { terms, target, .. } = self.costing;
        let Some(the_loop) = self.of else { return Price::FREE };
        let cells = moving.iter().copied().filter(|&it| matches!(terms[it].shape, Shape::Read(_)));
        let cells =
            cells.chain(self.statements.iter().map(|it| it.target)).filter(|&it| terms[it].mentions(the_loop.counter));
        let walks =
            cells.map(|it| terms.cell(it)).filter(|it| !it.is_consecutive_in(the_loop.counter)).map(|it| it.array);
        let adding = target.price(Work::Op(BinaryOp::Add.into()), Scalar::I64, 1);
        let loading = target.price(Work::Load, Scalar::Ptr, 1);
        let step = |array: ArrayId| if terms[array].table().is_some() { loading } else { adding };
        walks.unique().map(step).fold(target.price(Work::Branch, Scalar::BOOL, 1) + adding, |sum, step| sum + step)
    }

    /// Each value that lasts and finds no register is loaded and stored in each round.
    fn spills(&self) -> f64 {
        let Costing { terms, target, .. } = self.costing;
        let carried = self.of.into_iter().flat_map(|it| &it.registers.carried).map(|pair| pair[0]);
        let lasting =
            self.statements.iter().map(|it| it.target).filter(|&it| self.is_in_register(it)).chain(carried).unique();
        let registers_of = |cell: Term| match self.width(cell) {
            Some(it) => [(it.vf * terms[cell].ty.bits()).div_ceil(target.vector_bits) * it.uf, 0],
            None => {
                if terms[cell].ty.is_float() {
                    [1, 0]
                } else {
                    [0, 1]
                }
            }
        };
        let [vectors, integers] = lasting.map(registers_of).fold([0; 2], |sum, it| [sum[0] + it[0], sum[1] + it[1]]);
        // Each row that is walked has a pointer.
        let cells = self.statements.iter().flat_map(|it| it.cells(terms)).filter(|&it| !self.is_in_register(it));
        let rows = cells
            .map(|it| terms.cell(it))
            .map(|it| (it.array, it.subscripts.split_last().map(|parts| parts.1)))
            .unique();
        let loaded = self.vectors.map_or(0, |it| it.uf);
        let excess = (vectors + loaded + SCRATCH_REGISTERS).saturating_sub(target.vector_registers);
        let integer_excess =
            (integers + rows.count() as u32 + SCRATCH_REGISTERS).saturating_sub(target.integer_registers);
        SPILL * f64::from(excess)
            + target.price(Work::Load, Scalar::I64, 1).throughput().as_f64() * f64::from(integer_excess)
    }

    /// When all values of the first round are ready, and how much later that is after each further one.
    fn chains(&self, prices: &FxHashMap<Term, Price>) -> [f64; 2] {
        let Some(the_loop) = self.of.filter(|it| it.is_innermost()) else { return [0.0; 2] };
        let terms = self.costing.terms;
        let parts = self.statements.iter().map(|it| terms.parts(it.inputs())).collect_vec();
        let mut ready: FxHashMap<Term, Cycles> = FxHashMap::default();
        let mut round = || {
            for (statement, parts) in self.statements.iter().zip(&parts) {
                for &part in parts.iter().filter(|&&it| !terms[it].operands().is_empty()) {
                    let operands = terms[part].operands().iter().filter_map(|it| ready.get(it)).max().copied();
                    ready.insert(part, operands.unwrap_or_default() + prices[&part].latency);
                }
                let done = ready.get(&statement.value).copied().unwrap_or_default();
                ready.insert(statement.target, done);
            }
            let latest = ready.values().max().copied().unwrap_or_default();
            let handed_on = the_loop
                .registers
                .carried
                .iter()
                .filter_map(|&[cell, next]| Some((cell, *ready.get(&next)?)))
                .collect_vec();
            // In the next round, a moving subscript names another cell.
            ready.retain(|&it, _| !terms[it].mentions(the_loop.counter));
            ready.extend(handed_on);
            latest.as_f64()
        };
        let [first, second, _, fourth] = std::array::from_fn(|_| round());
        [first, (fourth - second) / 2.0]
    }
}

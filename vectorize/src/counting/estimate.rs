//! What an iteration of a scalar loop takes, judged by its instructions.
//!
//! Most loops that stay scalar never get a plan that could be costed, and all have to be ranked by one measure. This one
//! takes the slower of the core's busiest unit and the longest chain that is carried around the loop.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::analysis::{Cfg, LoopId, Loops};
use vplan_ir::target::{Cycles, Price, Target, Unit, Work};
use vplan_ir::{Block, Effects, Function, Inst, InstKind, Meaning, OpaqueKind, Scalar, Value};

use super::records::IterationCost;

/// A call, with its arguments and its return. The loops of the callee have counts of their own.
const CALL: Cycles = Cycles::whole(8);
/// Any other instruction that the IR does not model.
const UNMODELLED: Cycles = Cycles(50);
/// A core takes one branch back in a cycle.
const LEAST: f64 = 1.0;
/// Following the chain of each carried value is quadratic.
const MAX_CHAINS: usize = 32;

/// The blocks of a loop that are in no inner loop.
#[derive(Debug, Default)]
pub(super) struct Body {
    /// In reverse post-order, each with the share of iterations that it is taken to run in.
    blocks: Vec<(Block, f64)>,
    /// The vector instructions that they had before straight-line code was vectorized.
    vectors: FxHashSet<Value>,
    /// The iterations that one pass through them does, if it is unrolled.
    copies: Option<u32>,
}

impl Body {
    /// Of a cycle with several entries, which is no loop, only the header is known.
    pub fn new(function: &Function, cfg: &Cfg, loops: &Loops, header: Block, id: Option<LoopId>) -> Self {
        let blocks = id.map_or_else(|| vec![(header, 1.0)], |id| frequencies(function, cfg, loops, id));
        let insts = blocks.iter().flat_map(|&(block, _)| function.body(block));
        let vectors = insts.filter(|&(value, inst)| is_vector(function, value, inst)).map(|(value, _)| value).collect();
        Self { blocks, vectors, copies: None }
    }

    pub fn split(&mut self, block: Block, parts: &[Block]) {
        let Some(position) = self.blocks.iter().position(|&(own, _)| own == block) else { return };
        let (_, frequency) = self.blocks[position];
        self.blocks.splice(position + 1..position + 1, parts.iter().map(|&part| (part, frequency)));
    }

    pub fn unroll(&mut self, blocks: &[Block], copies: u32) {
        self.blocks = blocks.iter().map(|&block| (block, 1.0)).collect();
        self.copies = Some(copies);
    }

    pub fn cost(&self, function: &Function, target: &Target) -> IterationCost {
        let mut busy = [0.0; Unit::ALL.len()];
        let mut work = 0.0;
        let mut vector_work = 0.0;
        let mut has_straight_line = false;
        for (frequency, value, inst) in self.insts(function) {
            let price = price(function, target, value, inst);
            for (time, &unit) in busy.iter_mut().zip(Unit::ALL) {
                *time += frequency * price.busy(unit).as_f64();
            }
            let weight = frequency * price.weight().as_f64();
            work += weight;
            if is_vector(function, value, inst) {
                vector_work += weight;
                has_straight_line |= !self.vectors.contains(&value);
            }
        }
        let pass = busy.into_iter().fold(self.longest_chain(function, target).max(LEAST), f64::max);
        let cycles = pass / f64::from(self.copies.unwrap_or(1));
        IterationCost { cycles, vector_share: if work > 0.0 { vector_work / work } else { 0.0 }, has_straight_line }
    }

    /// A loop that vector code has replaced altogether has none.
    fn insts<'f>(&self, function: &'f Function) -> impl Iterator<Item = (f64, Value, &'f Inst)> {
        let blocks = self.blocks.iter().filter(|&&(block, _)| function.has_block(block));
        blocks.flat_map(|&(block, frequency)| function.body(block).map(move |(value, inst)| (frequency, value, inst)))
    }

    /// The longest time from a phi of the header to its next value.
    fn longest_chain(&self, function: &Function, target: &Target) -> f64 {
        let phis = self.insts(function).take_while(|(.., inst)| inst.kind == InstKind::Phi).take(MAX_CHAINS);
        let chain = |(_, phi, own): (f64, Value, &Inst)| {
            let mut ready: FxHashMap<Value, f64> = FxHashMap::from_iter([(phi, 0.0)]);
            let latest = |ready: &FxHashMap<Value, f64>, inst: &Inst| {
                inst.operands.iter().filter_map(|operand| ready.get(operand).copied()).reduce(f64::max)
            };
            for (frequency, value, inst) in self.insts(function).filter(|&(_, value, _)| value != phi) {
                if let Some(start) = latest(&ready, inst) {
                    ready.insert(value, start + frequency * price(function, target, value, inst).latency.as_f64());
                }
            }
            latest(&ready, own)
        };
        phis.filter_map(chain).fold(0.0, f64::max)
    }
}

/// A branch is taken to go each way within the loop equally often, and never to leave it.
fn frequencies(function: &Function, cfg: &Cfg, loops: &Loops, id: LoopId) -> Vec<(Block, f64)> {
    let the_loop = &loops[id];
    let mut known: FxHashMap<Block, f64> = FxHashMap::default();
    for &block in &the_loop.blocks {
        let inflow = |&from: &Block| {
            let ways = function.successors(from).iter().filter(|&&to| loops.contains(id, to)).unique().count();
            // An inner loop is left as often as it is entered.
            let mut above = std::iter::successors(Some(from), |&it| cfg.immediate_dominator(it));
            known.get(&from).map(|share| share / ways as f64).or_else(|| above.find_map(|it| known.get(&it).copied()))
        };
        let always_runs = the_loop.latches.iter().all(|&latch| cfg.dominates(block, latch));
        let sum = if always_runs { 1.0 } else { cfg.predecessors(block).iter().unique().filter_map(inflow).sum() };
        known.insert(block, f64::min(sum, 1.0));
    }
    the_loop.blocks.iter().map(|block| (*block, known[block])).collect()
}

fn is_vector(function: &Function, value: Value, inst: &Inst) -> bool {
    inst.operands.iter().chain([&value]).any(|&value| function.ty(value).is_vector())
}

fn price(function: &Function, target: &Target, value: Value, inst: &Inst) -> Price {
    let flat = |time: Cycles| {
        let mut price = Price::FREE.with(Unit::Issue, time);
        price.latency = time;
        price
    };
    let price = match &inst.kind {
        _ if inst.effects().contains(Effects::HINT) => Price::FREE,
        InstKind::Opaque(opaque) => match &opaque.kind {
            _ if matches!(opaque.meaning, Some(Meaning::Checked { .. } | Meaning::Member(_) | Meaning::Lifetime)) => {
                flat(UNMODELLED)
            }
            OpaqueKind::Call(_) | OpaqueKind::LastCall => flat(CALL),
            _ => flat(UNMODELLED),
        },
        InstKind::Branch | InstKind::Switch => target.price(Work::Branch, Scalar::I64, 1),
        _ => target.price_of(function, value),
    };
    // What the tables cannot price, a back end most often makes a call of.
    if price.weight().max(price.latency) == Cycles::IMPOSSIBLE { flat(CALL) } else { price }
}

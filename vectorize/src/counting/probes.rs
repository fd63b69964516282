//! Probes, and the counts that they become.
//!
//! ```text
//! probe #3 %from, %to     =>     %done = usub.sat %to, %from
//!                                count #3 %done
//! ```

use std::sync::Arc;

use itertools::Itertools;
use vplan::{BlockId, Plan};
use vplan_ir::analysis::Cfg;
use vplan_ir::{BinaryOp, Block, Builder, CastOp, Effects, Function, HostId, Inst, InstKind, IntPredicate, Intrinsic};
use vplan_ir::{Flags, Op, Opaque, OpaqueKind, Scalar, Type, Value};
use vplan_recipes::{Operation, Recipe, ValueId};

use super::records::{CountedCheck, CountedLoop, CountedStage, Counter, IterationCost};

/// What a probe adds to its counter. Each variant lists its operands.
#[derive(Clone, Copy, Debug)]
pub enum Amount {
    /// None.
    One,
    /// None. The probe is in a loop's header, and adds one unless the run has come there by a back edge.
    OnEntry,
    /// `from, to`: the iterations from the one up to the other.
    Progress,
    /// `left, right`, and perhaps a condition: one if the comparison fails while the condition holds.
    Unless(IntPredicate),
}

/// The probes of one function.
#[derive(Debug, Default)]
pub struct Probes {
    /// By the id of the probe.
    meanings: Vec<(Counter, Amount)>,
    counters: u32,
    /// Those of the loop at hand.
    pub stages: Vec<CountedStage>,
    pub checks: Vec<CountedCheck>,
}

impl Probes {
    pub fn new_counter(&mut self) -> Counter {
        self.counters += 1;
        Counter(self.counters - 1)
    }

    pub(super) fn close_loop(&mut self) -> CountedLoop {
        CountedLoop {
            entries: self.new_counter(),
            scalar_iterations: self.new_counter(),
            cost: IterationCost::default(),
            stages: std::mem::take(&mut self.stages),
            checks: std::mem::take(&mut self.checks),
        }
    }

    fn new_probe(&mut self, counter: Counter, amount: Amount, effects: Effects) -> Arc<Opaque> {
        let mut probe = Opaque::new(HostId(self.meanings.len() as u32), "probe", effects);
        probe.kind = OpaqueKind::Probe;
        probe.keeps_no_pointer = true;
        self.meanings.push((counter, amount));
        probe.into()
    }

    /// Adds a probe at the end of a plan's block.
    pub fn push(&mut self, plan: &mut Plan, block: BlockId, counter: Counter, amount: Amount, operands: &[ValueId]) {
        let operation = Operation::Opaque(self.new_probe(counter, amount, Effects::WRITES));
        let operands = operands.into();
        plan.at_end(block).push(Recipe::Replicate {
            operation,
            flags: Flags::empty(),
            operands,
            mask: None,
            result: None,
        });
    }

    /// Adds a probe with no operands to a function.
    pub(super) fn insert(
        &mut self,
        function: &mut Function,
        block: Block,
        at: usize,
        counter: Counter,
        amount: Amount,
    ) {
        let probe = Inst::new(InstKind::Opaque(self.new_probe(counter, amount, Effects::HINT)), &[]);
        function.insert(block, at, probe, Type::VOID);
    }

    /// Replaces a probe by a count.
    pub(super) fn expand(&self, function: &mut Function, cfg: &Cfg, probe: Value) {
        let Some(block) = function.block_of(probe) else { return };
        let Some(Inst { kind: InstKind::Opaque(opaque), operands, .. }) = function.inst(probe).cloned() else { return };
        let (counter, amount) = self.meanings[opaque.id.0 as usize];
        let rest = take_from(function, block, probe);
        let mut ir = Builder::new(function, block);
        let amount = match amount {
            Amount::One => ir.int(Scalar::I64, 1),
            Amount::OnEntry => {
                let is_entry = |from: Block| cfg.position(from) < cfg.position(block);
                let edges = cfg.predecessors(block).iter();
                let edges = edges.map(|&from| (from, ir.int(Scalar::I64, is_entry(from).into()))).collect_vec();
                ir.phi(Scalar::I64, &edges)
            }
            // A stage that overlaps the one before it may stop among the iterations that it repeats.
            Amount::Progress => ir.op(Intrinsic::USubSat, &[operands[1], operands[0]]),
            Amount::Unless(predicate) => {
                let holds = ir.op(predicate, &operands[..2]);
                // As in the check itself, an address that is never used may be poison.
                let holds = ir.op(Op::Freeze, &[holds]);
                let fails = ir.not(holds);
                let fails = operands.get(2).map_or(fails, |&matters| ir.op(BinaryOp::And, &[fails, matters]));
                ir.cast(CastOp::ZExt, fails, Scalar::I64)
            }
        };
        ir.push(count(counter, amount), Type::VOID);
        function.remove_value(probe);
        append(function, block, &rest[1..]);
    }
}

/// The instruction that adds to a counter.
pub(super) fn count(counter: Counter, amount: Value) -> Inst {
    let mut count = Opaque::new(HostId(counter.0), "count", Effects::WRITES);
    count.kind = OpaqueKind::Count;
    Inst::new(InstKind::Opaque(count.into()), &[amount])
}

/// The position after the phis of a block, and after its pad.
pub(super) fn start_of(function: &Function, block: Block) -> usize {
    let opens = |inst: &Inst| inst.kind == InstKind::Phi || matches!(&inst.kind, InstKind::Opaque(it) if it.is_pad);
    function.body(block).take_while(|(_, inst)| opens(inst)).count()
}

/// Takes the instructions from `first` on out of a block.
fn take_from(function: &mut Function, block: Block, first: Value) -> Vec<Value> {
    let mut taken =
        std::iter::from_fn(|| function.take_last(block)).take_while_inclusive(|&it| it != first).collect_vec();
    taken.reverse();
    taken
}

fn append(function: &mut Function, block: Block, insts: &[Value]) {
    for &inst in insts {
        function.place(inst, block, function.insts(block).len());
    }
}

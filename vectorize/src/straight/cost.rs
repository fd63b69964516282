//! What the instructions that an edit added cost, and those that it removed.

use vplan_ir::analysis::Loops;
use vplan_ir::target::{Cycles, Price, Target, Work};
use vplan_ir::{Block, Constant, Function, Inst, InstKind, Op, Value, ValueDef};

use super::editor::{Editor, Mark};

/// A block is taken to run this many times for each run of the code around its loop.
const ROUNDS: u64 = 8;
/// Deeper loops count as this deep.
const MAX_DEPTH: usize = 6;
/// Lanes that go to or from scalars lengthen the way to a result. This share of their latency is charged.
const LATENCY_SHARE: u64 = 10;

pub(crate) struct Pricer<'a> {
    pub function: &'a Function,
    pub loops: &'a Loops,
    pub target: &'a Target,
}

/// The time that what has been removed since `mark` took, and the time that what has been added takes.
pub(super) fn of_edit(editor: &Editor<'_>, mark: Mark, loops: &Loops, target: &Target) -> (Cycles, Cycles) {
    let pricer = Pricer { function: editor.function(), loops, target };
    let added = editor.added(mark).into_iter().filter_map(|value| Some((value, editor.block(value)?)));
    (pricer.total(editor.removed(mark)), pricer.total(added))
}

impl Pricer<'_> {
    pub fn total(&self, insts: impl IntoIterator<Item = (Value, Block)>) -> Cycles {
        let mut by_depth = [(Price::FREE, Cycles::ZERO); MAX_DEPTH + 1];
        for (value, block) in insts {
            let Some(inst) = self.function.inst(value) else { continue };
            let loops = std::iter::successors(self.loops.of_block(block), |&id| self.loops[id].parent);
            let depth = loops.take(MAX_DEPTH).count();
            let price = self.target.price_of(self.function, value);
            by_depth[depth].0 += price;
            if matches!(inst.kind, InstKind::Extract | InstKind::Insert | InstKind::Reduce(_)) {
                by_depth[depth].1 += price.latency / LATENCY_SHARE;
            }
            by_depth[depth.saturating_sub(1)].0 += self.constants(inst);
        }
        (0..).zip(by_depth).map(|(depth, (price, wait))| (price.weight() + wait) * ROUNDS.pow(depth)).sum()
    }

    /// Scalar integers are part of their instruction, and zero needs no memory. Other constants are loaded.
    fn constants(&self, inst: &Inst) -> Price {
        let is_loaded = |&&operand: &&Value| {
            let ty = self.function.ty(operand);
            match self.function.def(operand) {
                ValueDef::Constant(Constant::Bits(0)) => false,
                ValueDef::Constant(Constant::Bits(_)) if matches!(inst.op(), Some(Op::Binary(op)) if op.is_shift()) => {
                    false
                }
                ValueDef::Constant(Constant::Bits(_) | Constant::Lanes(_)) => ty.is_vector() || ty.element().is_float(),
                _ => false,
            }
        };
        let types = inst.operands.iter().filter(is_loaded).map(|&operand| self.function.ty(operand));
        let loads = types.map(|ty| self.target.price(Work::Load, ty.element(), ty.lanes()));
        loads.fold(Price::FREE, |sum, load| sum + load)
    }
}

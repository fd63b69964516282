//! One fast path, from its guess to a loop that can be planned.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan_ir::analysis::LoopId;
use vplan_ir::{BinaryOp, Block, Builder, Effects, Function, Inst, InstKind, Scalar, Value};

use super::body::Body;
use super::calls::{self, Call};
use super::choices::{self, Choice};
use super::guesses::{Guess, Inner};
use super::simplify::{NeverCompletes, simplify};
use super::{cells, copy, first_exits, float_pairs, invariants, known_counts, odd_integers};
use crate::loops::scalar::{Analyses, Premises, instructions};

pub struct FastPath {
    /// The blocks before its loop. The last is the preheader.
    pub entry: Vec<Block>,
    /// Those of its loop, from the header to the latch.
    pub blocks: Vec<Block>,
    /// Where its guards send the runs that they refuse.
    pub refused: Block,
    /// Where its side exits go.
    pub side_exit: Block,
    /// Where its latch goes at the end, if it [may finish](Premises::may_finish).
    pub finished: Block,
    /// For each phi of the source loop's header, a phi of its own header or an invariant.
    pub state: Vec<Value>,
    /// A phi of its header, which counts its iterations.
    pub progress: Value,
    /// The stack slots that it uses with no regard to their lifetimes.
    pub slots: Vec<Value>,
    pub premises: Premises,
}

impl FastPath {
    /// Adds its blocks to `function`, which is a copy of the one that was analyzed. Its phis start with `starts`.
    pub(super) fn build(
        analyses: Analyses<'_>,
        id: LoopId,
        guess: &Guess,
        starts: &[Value],
        function: &mut Function,
    ) -> Option<Self> {
        let insts = guess.blocks.iter().flat_map(|&block| analyses.function.body(block));
        let slots =
            insts.filter_map(|(_, inst)| instructions::marked_slot(analyses.function, inst)).unique().collect_vec();
        if !slots.is_empty() && !instructions::can_drop_markers(analyses.function) {
            return None;
        }
        let (mut body, copies) = copy::copy(analyses, id, guess, starts, function);
        body.premises.is_unrolled = matches!(guess.inner, Some(Inner::Unrolled(..)));
        body.premises.is_for_some_runs =
            body.premises.is_unrolled || guess.period.as_ref().is_some_and(|it| it.is_guess);
        body.premises.is_reentered = guess.has_cold_path || guess.period.as_ref().is_some_and(|it| it.starts_late);
        guess.period.iter().for_each(|period| period.settle(&mut body, &copies));
        if specialize(&mut body).is_err() {
            body.all_blocks().into_iter().for_each(|block| body.function.remove_block(block));
            return None;
        }
        body.premises.is_reentered |= leaves_on_data(&body);
        body.premises.certain_loads = certain_loads(analyses, id, &body);
        let leaves = |old: Value| {
            analyses.function.inst(old).is_some_and(|inst| {
                inst.is_terminator() && inst.blocks.iter().any(|&to| !analyses.loops.contains(id, to))
            })
        };
        body.premises.source_exits = copies.iter().filter(|&&(old, _)| leaves(old)).map(|&(_, copy)| copy).collect();
        // The jump and the freeze of each block become no machine code.
        body.premises.entry_size =
            body.entry.iter().map(|&block| body.function.insts(block).len().saturating_sub(2)).sum();
        // A promise is about the outer loop's iterations, and those of a merged loop are the inner one's.
        let is_merged = matches!(guess.inner, Some(Inner::Merged(_)));
        copy_hints(analyses, id, &mut body, if is_merged { &[] } else { &copies });
        let progress = count_iterations(&mut body);
        let Body { entry, blocks, refused, side_exit, finished, state, premises, .. } = body;
        Some(Self { entry, blocks, refused, side_exit, finished, state, progress, slots, premises })
    }

    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    /// Every block that has been made for it.
    pub fn all_blocks(&self) -> Vec<Block> {
        [&self.entry[..], &self.blocks, &[self.refused, self.side_exit, self.finished]].concat()
    }
}

/// Each step may give the others more to do: a hoisted load is an invariant, and an invariant may be an address.
fn specialize(body: &mut Body<'_>) -> Result<(), NeverCompletes> {
    let mut has_numbers = body.premises.is_unrolled;
    simplify(body)?;
    calls::expand(body);
    float_pairs::split(body);
    odd_integers::split(body);
    loop {
        simplify(body)?;
        if invariants::hoist(body) || cells::promote(body) {
            continue;
        }
        if std::mem::take(&mut has_numbers) && known_counts::substitute(body) {
            continue;
        }
        match choices::guess_one(body) {
            Some(Choice::Reset { .. }) => body.premises.is_reentered = true,
            Some(Choice::Piece { .. }) => {}
            None if cells::reach_next(body) || first_exits::reach_tested_load(body) => {}
            None => return Ok(()),
        }
    }
}

/// Whether a side exit tests what the loop loads. Vector code may then stop early, at the end of a page too.
fn leaves_on_data(body: &Body<'_>) -> bool {
    let tested = body.tested_by_exits();
    let certain = body.certain_blocks();
    let is_conditional = body.blocks.iter().any(|block| body.may_leave(*block) && !certain.contains(block));
    is_conditional || tested.into_iter().any(|value| matches!(body.inst(value).kind, InstKind::Load(_)))
}

/// The loads of each complete iteration, if the source loop is sure to get to all of them up to its count.
///
/// It is if it has only counted exits, no call that may fail to return or may map memory, and only affine addresses in the
/// loads that each of its iterations runs. The fast path has the same exits and more, so its count is no higher if it counts those too.
fn certain_loads(analyses: Analyses<'_>, id: LoopId, body: &Body<'_>) -> FxHashSet<Value> {
    let Analyses { function, cfg, loops, .. } = analyses;
    let source = &loops[id];
    let mut scev = analyses.scev(id);
    let is_harmless = |inst: &Inst| {
        !matches!(inst.kind, InstKind::Opaque(_))
            || matches!(Call::of(function, inst), Some(Call::SquareRoot | Call::ToInteger(_)))
            || !inst.effects().intersects(Effects::WRITES | Effects::MAY_LEAVE)
    };
    let mut is_steady = |&block: &Block| {
        let leaves = function.successors(block).iter().any(|&to| !loops.contains(id, to));
        let is_certain = cfg.dominates(block, source.latches[0]);
        let mut is_steady_load = |inst: &Inst| {
            let address = scev.of(inst.operands[0]);
            is_certain && scev.affine(&address, &mut Vec::new()).is_some()
        };
        let loads = function.body(block).map(|(_, inst)| inst).filter(|inst| matches!(inst.kind, InstKind::Load(_)));
        loads.collect_vec().into_iter().all(&mut is_steady_load)
            && function.body(block).all(|(_, inst)| is_harmless(inst))
            && (!leaves || scev.exit_count(block, false).is_some())
    };
    if !source.is_innermost || !source.blocks.iter().all(&mut is_steady) {
        return FxHashSet::default();
    }
    body.values().into_iter().filter(|&value| matches!(body.inst(value).kind, InstKind::Load(_))).collect()
}

fn copy_hints(analyses: Analyses<'_>, id: LoopId, body: &mut Body<'_>, copies: &[(Value, Value)]) {
    let mut hints = analyses.hints(id);
    let is_independent = |&&(old, _): &&(Value, Value)| hints.independent_accesses.contains(&old);
    hints.independent_accesses = copies.iter().filter(is_independent).map(|&(_, copy)| copy).collect();
    *body.function.loop_hints_mut(body.terminator(body.latch())) = hints;
}

fn count_iterations(body: &mut Body<'_>) -> Value {
    let [preheader, header, latch] = [body.preheader(), body.header(), body.latch()];
    let mut ir = Builder::new(body.function, header);
    let [zero, one] = [0, 1].map(|number| ir.int(Scalar::I64, number));
    let progress = ir.phi(Scalar::I64, &[(preheader, zero)]);
    ir.block = latch;
    let next = ir.op(BinaryOp::Add, &[progress, one]);
    ir.add_incoming(progress, latch, next);
    progress
}

//! The way from a loop into its fast paths.

use itertools::Itertools;
use vplan_ir::analysis::LoopId;
use vplan_ir::{Block, Builder, Effects, Function, HostId, Inst, InstKind, Opaque, Type, Value};

use super::guesses::Guess;
use super::path::FastPath;
use crate::exit_counter::ExitCounter;
use crate::loops::scalar::Analyses;

pub struct Gate {
    /// The source loop's.
    pub header: Block,
    /// It has a phi for each of the header's: the state that a fast path starts from.
    pub block: Block,
    /// Whether the source loop comes back to it. If not, the fast paths read the loop's own start values.
    pub is_reentered: bool,
    pub paths: Vec<FastPath>,
    /// What the source loop's latch counts with, if anything.
    pub counter: Option<ExitCounter>,
    /// While the gate branches off the header, the block that has the rest of the header's instructions.
    rest: Option<Block>,
}

impl Gate {
    pub(super) fn build(
        analyses: Analyses<'_>,
        id: LoopId,
        guesses: &[Guess],
        function: &mut Function,
    ) -> Option<Self> {
        let source = &analyses.loops[id];
        let preheader = source.preheader?;
        let phis = analyses.function.phis(source.header);
        let (phis, starts): (Vec<Value>, Vec<Value>) =
            phis.filter_map(|(phi, inst)| Some((phi, inst.incoming(preheader)?))).unzip();
        let build_all = |starts: &[Value], function: &mut Function| {
            guesses.iter().filter_map(|guess| FastPath::build(analyses, id, guess, starts, function)).collect_vec()
        };

        // What is known about the first iteration helps, but is untrue of a later one.
        let is_cold = guesses.iter().any(|guess| guess.has_cold_path);
        let mut paths = if is_cold { Vec::new() } else { build_all(&starts, function) };
        let is_reentered = is_cold || paths.iter().any(|path| path.premises.is_reentered);
        let block = function.add_block();
        if is_reentered {
            paths.iter().flat_map(FastPath::all_blocks).for_each(|block| function.remove_block(block));
            let mut ir = Builder::new(function, block);
            let state = phis.iter().map(|&phi| ir.phi(ir.ty(phi), &[(source.header, phi)])).collect_vec();
            paths = build_all(&state, function);
            paths.iter_mut().for_each(|path| path.premises.is_reentered = true);
        }
        if paths.is_empty() {
            function.remove_block(block);
            return None;
        }
        fork(function, block, &paths.iter().map(|path| path.entry[0]).collect_vec());
        let is_inside = |block: Block| analyses.loops.contains(id, block);
        let counter = ExitCounter::of(analyses.function, [source.header, source.latches[0]], is_inside);
        Some(Self { header: source.header, block, is_reentered, paths, counter, rest: None })
    }

    /// Makes the gate a side branch at the start of each iteration, so that analyses know what they know there.
    pub(super) fn branch_off(&mut self, function: &mut Function) {
        let rest = function.add_block();
        let first = function.insts(self.header)[function.phis(self.header).count()];
        function.move_tail(self.header, first, rest);
        fork(function, self.header, &[rest, self.block]);
        self.rest = Some(rest);
    }

    /// Takes that back. The gate is left with no way in and no way out.
    pub fn detach(&mut self, function: &mut Function) {
        let Some(rest) = self.rest.take() else { return };
        for block in [self.header, self.block] {
            let fork = function.take_last(block).expect("the block ends in a fork");
            function.remove_value(fork);
        }
        function.move_tail(rest, function.insts(rest)[0], self.header);
        function.remove_block(rest);
    }
}

/// Ends a block by going any of these ways, of which no analysis can tell anything.
fn fork(function: &mut Function, block: Block, ways: &[Block]) {
    let mut fork = Opaque::new(HostId(0), "fork", Effects::empty());
    fork.is_terminator = true;
    Builder::new(function, block).push(Inst::new(InstKind::Opaque(fork.into()), &[]).with_blocks(ways), Type::VOID);
}

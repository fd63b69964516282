//! Puts the chains of fast paths in front of the loop that they were made from.
//!
//! ```text
//! preheader -> gate -> guards -> chain -> resume -> the scalar loop -> exit
//!               ^        `-> the next path --^           |
//!               `------------- when the wait is over ----'
//! ```

use itertools::Itertools;
use vplan::Symbol;
use vplan_ir::analysis::Loop;
use vplan_ir::target::Target;
use vplan_ir::{BinaryOp, Block, Builder, Function, LoopHints, Scalar, Value};

use super::chain::Chain;
use super::edges::{hand_to, redirect, rename_incoming};
use super::install::{forget_unsigned_sums, hints_for_new_loops, widest_vector};
use super::waiting::{Stay, come_back};
use crate::loops::fast_path::{FastPath, Gate};
use crate::loops::scalar::instructions::drop_markers;

/// A block from which the scalar loop takes over.
struct Arrival {
    block: Block,
    /// What the phis of its header are there.
    state: Vec<Value>,
    /// The iterations that vector code has just run.
    progress: Value,
    /// The most iterations that the scalar loop should run before the next try.
    longest_wait: Value,
}

/// `chains` has an entry for each path of a detached gate. The paths that have no chain are removed.
///
/// Gives the block from which the loop is entered at its first iteration, unless the gate is entered again.
pub fn install_fast_paths(
    function: &mut Function,
    source: &Loop,
    gate: &Gate,
    chains: &[Option<Chain>],
    target: &Target,
) -> Option<Block> {
    let mut kept: Vec<(&FastPath, &Chain)> = Vec::new();
    for (path, chain) in gate.paths.iter().zip_eq(chains) {
        match chain {
            Some(chain) => kept.push((path, chain)),
            None => path.all_blocks().into_iter().for_each(|block| function.remove_block(block)),
        }
    }
    if kept.is_empty() {
        function.remove_block(gate.block);
        return source.preheader;
    }
    let (preheader, latch) = source.preheader.zip(source.latch()).expect("only a loop in form has fast paths");
    let (backedge, _) = function.terminator(latch).expect("a block has a terminator");
    let remainder = function.loop_hints_mut(backedge);
    remainder.is_vectorized = true;
    remainder.is_remainder = true;
    let may_refuse = |(path, chain): &(&FastPath, &Chain)| path.premises.is_for_some_runs || chain.may_refuse_runs;
    remainder.is_fallback = gate.is_reentered || kept.iter().any(may_refuse);
    let hints = hints_for_new_loops(remainder);
    let mut installer = Installer { function, source, gate, preheader, latch, hints, target, arrivals: Vec::new() };

    installer.function.move_block(gate.block, Some(gate.header));
    let mut undecided = gate.block;
    for &(path, chain) in &kept {
        Builder::new(installer.function, undecided).jump(path.entry[0]);
        installer.add(path, chain);
        undecided = path.refused;
    }
    installer.close(undecided, kept[0].1);
    forget_unsigned_sums(function, &source.blocks);
    (!gate.is_reentered).then_some(undecided)
}

struct Installer<'a> {
    function: &'a mut Function,
    source: &'a Loop,
    gate: &'a Gate,
    preheader: Block,
    latch: Block,
    /// For the vector loops.
    hints: LoopHints,
    target: &'a Target,
    arrivals: Vec<Arrival>,
}

impl Installer<'_> {
    fn at(&mut self, block: Block) -> Builder<'_> {
        Builder::new(self.function, block).located(self.hints.location)
    }

    fn phis(&self, block: Block) -> Vec<Value> {
        self.function.phis(block).map(|(phi, _)| phi).collect()
    }

    fn inputs(&self, block: Block, from: Block) -> Vec<Value> {
        self.function.phis(block).filter_map(|(_, inst)| inst.incoming(from)).collect()
    }

    /// Lowers a chain in the place of its path's loop. Of that loop, only the phis stay, for the chain to leave to.
    fn add(&mut self, path: &FastPath, chain: &Chain) {
        let header = path.header();
        let preheader = path.entry[path.entry.len() - 1];
        for block in [header, path.finished, path.refused] {
            let phis = self.phis(block);
            self.function.retain_insts(block, |value| phis.contains(&value));
            for from in [preheader, path.blocks[path.blocks.len() - 1]] {
                self.function.remove_incoming(block, from);
            }
        }
        path.blocks[1..].iter().chain([&path.side_exit]).for_each(|&block| self.function.remove_block(block));

        // A chain of spans also hands on where it has stopped, and where it wants to be entered again.
        let span = chain.peeled.map(|_| [(); 2].map(|()| self.at(header).phi(Scalar::I64, &[])));
        let mut plan = hand_to(self.function, chain.plan().duplicate(), header);
        let first = plan.symbol(Symbol::First, Scalar::I64);
        let zero = plan.int(Scalar::I64, 0);
        plan.replace_uses(first, zero);
        let lowered = vplan_lowering::lower(&plan, self.function, self.target);
        redirect(self.function, preheader, header, lowered.blocks[0]);
        lowered.backedges.iter().for_each(|&backedge| *self.function.loop_hints_mut(backedge) = self.hints.clone());
        crate::registers::rely_on(self.function, widest_vector(chain.plan()), self.target);
        drop_markers(self.function, &path.slots);
        for &block in path.entry.iter().chain(&lowered.blocks).chain(&[header, path.finished, path.refused]) {
            self.function.move_block(block, Some(self.gate.header));
        }

        let is_reached = |function: &Function, block: Block| {
            lowered.blocks.iter().any(|&from| function.successors(from).contains(&block))
        };
        match is_reached(self.function, path.finished) {
            true => self.finish(path.finished),
            false => self.function.remove_block(path.finished),
        }
        if !is_reached(self.function, header) {
            return self.function.remove_block(header);
        }
        let mut ir = self.at(header);
        let longest_wait = match span {
            Some([stopped, due]) => ir.op(BinaryOp::Sub, &[due, stopped]),
            None => ir.int(Scalar::I64, -1),
        };
        self.arrivals.push(Arrival { block: header, state: path.state.clone(), progress: path.progress, longest_wait });
    }

    fn finish(&mut self, finished: Block) {
        let mut ways_on = self.function.successors(self.latch).iter().copied();
        let exit =
            ways_on.find(|&to| to != self.gate.header).expect("a path finishes only where the latch has an exit");
        for (phi, result) in self.phis(exit).into_iter().zip_eq(self.phis(finished)) {
            self.at(finished).add_incoming(phi, finished, result);
        }
        self.at(finished).jump(exit);
    }

    /// Leads all runs on to the scalar loop. Those that every path has refused are in `refused`. The `first` chain sets the waits.
    fn close(mut self, refused: Block, first: &Chain) {
        let header = self.gate.header;
        let starts = self.inputs(header, self.preheader);
        self.function.set_block_name(self.gate.block, "fast.gate");
        redirect(self.function, self.preheader, header, self.gate.block);
        if self.gate.is_reentered {
            let state = self.phis(self.gate.block);
            let [progress, longest_wait] = [0, -1].map(|number| self.at(refused).int(Scalar::I64, number));
            self.arrivals.push(Arrival { block: refused, state, progress, longest_wait });
            self.function.remove_incoming(header, self.preheader);
        } else {
            self.at(refused).jump(header);
            rename_incoming(self.function, header, self.preheader, refused);
        }
        if self.arrivals.is_empty() {
            return;
        }

        let resume = self.function.add_block();
        self.function.set_block_name(resume, "fast.resume");
        self.function.move_block(resume, Some(header));
        for block in self.arrivals.iter().map(|arrival| arrival.block).collect_vec() {
            self.at(block).jump(resume);
        }
        self.at(resume).jump(header);
        for (position, phi) in self.phis(header).into_iter().enumerate() {
            let resumed = self.join(resume, |arrival| arrival.state[position]);
            self.at(resume).add_incoming(phi, resume, resumed);
        }
        if self.gate.is_reentered {
            let progress = self.join(resume, |arrival| arrival.progress);
            let longest_wait = self.join(resume, |arrival| arrival.longest_wait);
            let stay = Stay { resume, progress, longest_wait };
            come_back(self.function, self.source, self.gate, &starts, &stay, first);
        }
    }

    fn join(&mut self, resume: Block, part: impl Fn(&Arrival) -> Value) -> Value {
        let incoming = self.arrivals.iter().map(|arrival| (arrival.block, part(arrival))).collect_vec();
        let ty = self.function.ty(incoming[0].1);
        self.at(resume).phi(ty, &incoming)
    }
}

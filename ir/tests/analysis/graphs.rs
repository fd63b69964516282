//! Dominators and loops against their definitions, and loop forming against execution, on arbitrary graphs.

use std::collections::BTreeSet;

use itertools::{Itertools, iproduct};
use proptest::prelude::*;
use vplan_ir::analysis::{Cfg, Loops, form_loops, lacks_form};
use vplan_ir::interpret::{Interpreter, Lane, Memory};
use vplan_ir::{BinaryOp, Block, Builder, Function, InstKind, Scalar, Value, verify};

/// The successors of each block. It may have unreachable blocks, double edges and cycles with several entries.
#[derive(Clone, Debug)]
struct Graph(Vec<Vec<usize>>);

fn graph() -> impl Strategy<Value = Graph> {
    // Short steps forward make nests of loops likely.
    let step = prop_oneof![4 => Just(1), 3 => -2..=2isize, 2 => -9..=9isize];
    let steps = prop_oneof![1 => Just(Vec::new()), 12 => prop::collection::vec(step, 1..4)];
    prop::collection::vec(steps, 2..12).prop_map(|blocks| {
        let target = |from: usize, step: isize| from.saturating_add_signed(step).clamp(1, blocks.len() - 1);
        Graph((0..).zip(&blocks).map(|(from, steps)| steps.iter().map(|&step| target(from, step)).collect()).collect())
    })
}

impl Graph {
    fn reaches(&self, from: usize, to: usize, avoiding: Option<usize>) -> bool {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![from]);
        while let Some(block) = pending.pop() {
            if Some(block) != avoiding && seen.insert(block) {
                pending.extend(&self.0[block]);
            }
        }
        seen.contains(&to)
    }

    fn dominates(&self, above: usize, below: usize) -> bool {
        !self.reaches(0, below, Some(above))
    }

    fn reachable(&self) -> Vec<usize> {
        (0..self.0.len()).filter(|&block| self.reaches(0, block, None)).collect()
    }

    /// The blocks of the loop with this header, if there is one.
    fn natural_loop(&self, header: usize) -> Option<BTreeSet<usize>> {
        let is_latch = |&block: &usize| self.0[block].contains(&header) && self.dominates(header, block);
        let latches = self.reachable().into_iter().filter(is_latch).collect_vec();
        let is_inside =
            |&block: &usize| block == header || latches.iter().any(|&latch| self.reaches(block, latch, Some(header)));
        (!latches.is_empty()).then(|| self.reachable().into_iter().filter(is_inside).collect())
    }

    /// Each block hashes its input with the results of all its dominators, and branches on that.
    fn function(&self) -> (Function, Vec<Block>, Vec<Value>) {
        let mut function = Function::new("f", &[Scalar::I32.into()], Scalar::I32.into());
        let blocks = self.0.iter().map(|_| function.add_block()).collect_vec();
        let (mut inputs, mut hashes) = (vec![function.arguments()[0]], Vec::new());
        for (index, &block) in blocks.iter().enumerate() {
            let mut builder = Builder::new(&mut function, block);
            if index > 0 {
                let is_entered = self.0.iter().any(|targets| targets.contains(&index));
                inputs.push(if is_entered { builder.phi(Scalar::I32, &[]) } else { inputs[0] });
            }
            let odd = builder.int(Scalar::I32, 0x2545_f491 + 2 * index as i64);
            hashes.push(builder.op(BinaryOp::Mul, &[inputs[index], odd]));
        }
        for (index, targets) in self.0.iter().enumerate() {
            let mut builder = Builder::new(&mut function, blocks[index]);
            let above = self.reachable().into_iter().filter(|&above| above != index && self.dominates(above, index));
            let sum = above.fold(hashes[index], |sum, above| builder.op(BinaryOp::Add, &[sum, hashes[above]]));
            let top = builder.int(Scalar::I32, 30);
            let choice = builder.op(BinaryOp::LShr, &[sum, top]);
            let cases = (0..).zip(targets.iter().map(|&target| blocks[target])).collect_vec();
            match cases[..] {
                [] => builder.ret(Some(sum)),
                [(_, only)] => builder.jump(only),
                [(_, default), ..] => builder.switch(choice, default, &cases[1..]),
            };
            targets.iter().for_each(|&target| builder.add_incoming(inputs[target], blocks[index], sum));
        }
        (function, blocks, hashes)
    }
}

/// The first results that a run gives the `watched` values.
fn trace(function: &Function, watched: &[Value], argument: u64) -> Vec<(Value, Lane)> {
    let (mut interpreter, mut seen) = (Interpreter::new(function), Vec::new());
    interpreter.fuel = 800;
    let result = interpreter.run_observed(&mut Memory::default(), &[Some(argument)], |value, lanes| {
        seen.extend(watched.contains(&value).then(|| (value, lanes[0])));
    });
    seen.extend(result.map(|lanes| (watched[0], lanes[0])));
    seen.truncate(30);
    seen
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn dominators_fit_their_definition(graph in graph()) {
        let (function, blocks, _) = graph.function();
        let cfg = Cfg::new(&function);
        for (above, below) in iproduct!(0..blocks.len(), 0..blocks.len()) {
            prop_assert_eq!(cfg.dominates(blocks[above], blocks[below]), graph.dominates(above, below));
        }
        prop_assert_eq!(cfg.reverse_post_order().len(), graph.reachable().len());
        for block in graph.reachable() {
            let above = graph.reachable().into_iter().filter(|&above| above != block && graph.dominates(above, block));
            let nearest = above.reduce(|a, b| if graph.dominates(a, b) { b } else { a }).map(|above| blocks[above]);
            prop_assert_eq!(cfg.immediate_dominator(blocks[block]), nearest);
            prop_assert!(nearest.and_then(|above| cfg.position(above)) < cfg.position(blocks[block]));
        }
    }

    #[test]
    fn loops_fit_their_definition(graph in graph()) {
        let (function, blocks, _) = graph.function();
        let loops = Loops::new(&function, &Cfg::new(&function));
        let wanted = (0..blocks.len()).filter_map(|header| Some((header, graph.natural_loop(header)?))).collect_vec();
        prop_assert_eq!(loops.ids().len(), wanted.len());
        let smallest_around = |block: usize, other_than: Option<usize>| {
            let around = wanted.iter().zip(loops.ids()).filter(|((header, inside), _)| {
                inside.contains(&block) && Some(*header) != other_than
            });
            around.min_by_key(|((_, inside), _)| inside.len()).map(|(_, &id)| id)
        };
        for (&id, (header, inside)) in loops.ids().iter().zip(&wanted) {
            prop_assert_eq!((loops[id].header, loops[id].parent), (blocks[*header], smallest_around(*header, Some(*header))));
            prop_assert_eq!(loops[id].is_innermost, wanted.iter().filter(|(other, _)| inside.contains(other)).count() == 1);
            prop_assert_eq!(loops[id].latches.len(), inside.iter().flat_map(|&b| &graph.0[b]).filter(|&to| to == header).count());
            for (index, &block) in blocks.iter().enumerate() {
                prop_assert_eq!(loops.contains(id, block), inside.contains(&index));
                prop_assert_eq!(loops[id].blocks.contains(&block), smallest_around(index, None) == Some(id));
            }
        }
    }

    #[test]
    fn formed_loops_have_their_form_and_their_results(graph in graph(), argument: u32) {
        let (before, _, hashes) = graph.function();
        prop_assert_eq!(verify(&before), Ok(()));
        let (mut after, mut cfg) = (before.clone(), Cfg::new(&before));
        let mut loops = Loops::new(&after, &cfg);
        let lacked_form = lacks_form(&after, &cfg, &loops);
        form_loops(&mut after, &mut cfg, &mut loops);
        prop_assert_eq!(verify(&after), Ok(()), "{}", after);
        prop_assert_eq!(lacked_form, after.to_string() != before.to_string());
        prop_assert!(!lacks_form(&after, &cfg, &loops), "{}", after);
        prop_assert_eq!(trace(&after, &hashes, argument.into()), trace(&before, &hashes, argument.into()));
        for &id in loops.ids().iter().filter(|&&id| loops[id].is_innermost) {
            prop_assert!(loops[id].preheader.is_some() && loops[id].latch().is_some(), "{}", after);
            for (_, inst) in after.blocks().filter(|&block| !loops.contains(id, block)).flat_map(|block| after.body(block)) {
                for position in inst.operands.iter().positions(|&operand| loops.defines(id, &after, operand)) {
                    prop_assert!(inst.kind == InstKind::Phi && loops.contains(id, inst.blocks[position]), "{}", after);
                }
            }
        }
    }
}

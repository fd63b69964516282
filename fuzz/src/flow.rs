//! Functions with any control flow, and the properties of the passes that only rearrange a function.
//!
//! Each block stores a value to the next element of a buffer. So memory shows the path that was taken, and an endless
//! loop ends with a trap.

mod normal;
mod spirv;
mod structure;

use itertools::Itertools;
use vplan_ir::analysis::Cfg;
use vplan_ir::interpret::{Interpreter, Lane, Memory, Trap};
use vplan_ir::{Access, BinaryOp, Block, Builder, Flags, Function, IntPredicate, Scalar, Type, Value, verify};
use vplan_testing::Failure;
use vplan_testing::fuzzing::{Choices, kind_of};

pub use normal::check_normalize;
pub use structure::check_structurize;

/// How many blocks a run can pass through.
const STEPS: u64 = 48;

/// How far an edge leads, in blocks.
const REACH: usize = 7;

/// The function that `bytes` describe, with so many blocks or else up to 24.
pub fn generate(bytes: &[u8], blocks: Option<usize>) -> Function {
    let choices = &mut Choices::new(bytes);
    let count = blocks.unwrap_or(2 + choices.below(23));
    let forward = |from: usize| {
        let ways = if from + 1 == count { 0 } else { choices.weighted(&[(5, 1), (9, 2), (2, 4), (1, 0)]) };
        // A large function is to stay connected.
        let next = (blocks.is_some() && from + 1 < count).then_some(from + 1);
        let others = (0..ways).map(|_| from + 1 + choices.below(REACH.min(count - from - 1)));
        next.into_iter().chain(others).collect_vec()
    };
    let mut edges = (0..count).map(forward).collect_vec();
    let (acyclic, ids) = skeleton(&edges);
    let cfg = Cfg::new(&acyclic);
    let is_wild = choices.chance(40);
    for (from, targets) in edges.iter_mut().enumerate().skip(1) {
        let is_open = |&to: &usize| is_wild || cfg.dominates(ids[to], ids[from]);
        let open = (from.saturating_sub(REACH).max(1)..=from).filter(is_open).collect_vec();
        if !open.is_empty() && choices.chance(30) {
            targets.insert(choices.below(targets.len() + 1), choices.pick(&open));
        }
    }
    let (mut function, ids) = skeleton(&edges);
    fill(&mut function, &ids, choices);
    function
}

/// Blocks with nothing but terminators, whose operands are poison.
fn skeleton(edges: &[Vec<usize>]) -> (Function, Vec<Block>) {
    let word = Type::from(Scalar::I32);
    let mut function = Function::new("flow", &[Scalar::Ptr.into(), word, word], word);
    let blocks = edges.iter().map(|_| function.add_block()).collect_vec();
    for (&block, targets) in blocks.iter().zip(edges) {
        let mut ir = Builder::new(&mut function, block);
        let flag = ir.poison(Scalar::BOOL);
        let number = ir.poison(word);
        match targets.iter().map(|&to| blocks[to]).collect_vec()[..] {
            [] => ir.ret(Some(number)),
            [only] => ir.jump(only),
            [first, second] => ir.branch(flag, first, second),
            [default, ref cases @ ..] => ir.switch(number, default, &(0..).zip(cases.iter().copied()).collect_vec()),
        };
    }
    (function, blocks)
}

fn fill(function: &mut Function, blocks: &[Block], choices: &mut Choices<'_>) {
    use BinaryOp::{Add, And, LShr, Mul, Or, Sub, Xor};
    let cfg = Cfg::new(function);
    let arguments = function.arguments().to_vec();
    // What each block leaves: its step, and its state.
    let mut left = slotmap::SecondaryMap::<Block, [Value; 2]>::new();
    let mut joins = Vec::new();
    let dead = blocks.iter().filter(|&&block| !cfg.is_reachable(block));
    for &block in cfg.reverse_post_order().iter().chain(dead) {
        let mut ir = Builder::new(function, block);
        let [step, state] = match cfg.predecessors(block) {
            [] => [ir.int(Scalar::I32, 0), arguments[1]],
            &[only] if left.contains_key(only) => left[only],
            _ => {
                let phis = [ir.phi(Scalar::I32, &[]), ir.phi(Scalar::I32, &[])];
                joins.push((block, phis));
                phis
            }
        };
        let above = std::iter::successors(cfg.immediate_dominator(block), |&it| cfg.immediate_dominator(it));
        let mut pool = above.take(3).map(|it| left[it][1]).chain([state, arguments[2]]).collect_vec();
        pool.push(ir.int(Scalar::I32, choices.between(1, 9)));
        for _ in 0..choices.below(5) {
            let operands = [choices.pick(&pool), choices.pick(&pool)];
            pool.push(ir.op(choices.pick(&[Add, Sub, Xor, Mul, Or, And]), &operands));
        }
        let [one, odd, shift, three] = [1, 0x2545_f491, 13, 3].map(|number| ir.int(Scalar::I32, number));
        let address = ir.ptr_add(arguments[0], step, 4, Flags::empty());
        let old = choices.chance(30).then(|| ir.load(Scalar::I32, arguments[0], Access::aligned(4)));
        let sum = pool.iter().rev().take(2).chain(&old).fold(state, |sum, &value| ir.op(Add, &[sum, value]));
        let state = ir.op(Mul, &[sum, odd]);
        ir.store(address, state, Access::aligned(4));
        left.insert(block, [ir.op(Add, &[step, one]), state]);
        let high = ir.op(LShr, &[state, shift]);
        let way = ir.op(And, &[high, three]);
        let flag = ir.op(IntPredicate::Ule, &[way, one]);
        let end = function.insts(block)[function.insts(block).len() - 1];
        let ways = function.successors(block).len();
        if let Some(operand) = function.inst_mut(end).and_then(|end| end.operands.first_mut()) {
            *operand = [state, state, flag, way][ways.min(3)];
        }
    }
    for (block, phis) in joins {
        for &from in blocks {
            for _ in 0..function.successors(from).iter().filter(|&&to| to == block).count() {
                let mut ir = Builder::new(function, block);
                phis.iter().zip(left[from]).for_each(|(&phi, value)| ir.add_incoming(phi, from, value));
            }
        }
    }
}

/// How a run ends, and what it has stored.
type Run = (Result<Vec<Lane>, Trap>, Vec<Lane>);

/// What a generated function does, for a few inputs.
fn behaviour(function: &Function) -> Vec<Run> {
    let interpreter = Interpreter::new(function);
    let run = |input: u64| {
        let mut memory = Memory::default();
        let start = memory.allocate(4 * STEPS as usize, 4);
        memory.initialize(start, &[1; 4 * STEPS as usize]).expect("the buffer is that long");
        let result = interpreter.run(&mut memory, &[Some(start), Some(input * 0x0123_4567), Some(input + 11)]);
        let stored = (0..STEPS).map(|step| memory.load(start + 4 * step, Scalar::I32, 4).expect("it is in the buffer"));
        (result.map_err(|stop| stop.trap), stored.collect())
    };
    (0..12).map(run).collect()
}

fn failure(kind: &str, cause: &str, before: &Function, after: &Function) -> Failure {
    Failure::plain(kind, format!("{cause}\n\nbefore:\n{before}\n\nafter:\n{after}\n"))
}

/// Checks that `after` is valid, and does what `before` does.
fn check_same(before: &Function, after: &Function) -> Result<(), Failure> {
    for (function, kind) in [(before, "invalid input"), (after, "invalid code")] {
        let cause = verify(function).map_err(|error| error.to_string());
        cause.map_err(|cause| failure(&kind_of(kind, &cause), &cause, before, after))?;
    }
    if behaviour(before) == behaviour(after) { Ok(()) } else { Err(failure("wrong result", "", before, after)) }
}

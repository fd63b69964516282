//! The builder with variables: the phis that it places, and what its functions compute.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use vplan_ir::interpret::{Interpreter, Lane, Memory};
use vplan_ir::{
    BinaryOp, Block, Function, IntPredicate, Scalar, Value, Variable, VariableBuilder, VariableError, VerifyCause,
};

/// A function from an `i64` to an `i64`, with its argument and some blocks.
fn function<const N: usize>() -> (Function, Value, [Block; N]) {
    let mut function = Function::new("f", &[Scalar::I64.into()], Scalar::I64.into());
    let argument = function.arguments()[0];
    let blocks = [(); N].map(|()| function.add_block());
    (function, argument, blocks)
}

fn run(function: &Function, argument: u64) -> Lane {
    Interpreter::new(function).run(&mut Memory::default(), &[Some(argument)]).unwrap()[0]
}

fn phi_names(function: &Function) -> Vec<&str> {
    let phis = function.blocks().flat_map(|block| function.phis(block));
    phis.map(|(phi, _)| function.value_name(phi).unwrap()).collect()
}

fn branch_on_zero(ir: &mut VariableBuilder<'_>, value: Value, if_zero: Block, otherwise: Block) {
    let zero = ir.int(Scalar::I64, 0);
    let is_zero = ir.op(IntPredicate::Eq, &[value, zero]);
    ir.branch(is_zero, if_zero, otherwise);
}

fn add(ir: &mut VariableBuilder<'_>, variable: Variable, amount: i64) -> Value {
    let operands = [ir.get(variable), ir.int(Scalar::I64, amount)];
    let sum = ir.op(BinaryOp::Add, &operands);
    ir.set(variable, sum);
    sum
}

fn return_variable(ir: &mut VariableBuilder<'_>, variable: Variable) -> Value {
    let result = ir.get(variable);
    ir.ret(Some(result));
    result
}

#[test]
fn only_a_variable_that_changes_and_is_read_gets_a_phi() {
    let (mut function, argument, [entry, body, exit]) = function();
    let mut ir = VariableBuilder::new(&mut function, entry);
    let [count, fixed, unread] = ["count", "fixed", "unread"].map(|name| ir.define(name, argument));
    ir.jump(body);
    ir.block = body;
    let counted = ir.get(count);
    let left = add(&mut ir, count, -1);
    let copy = ir.get(fixed);
    ir.set(fixed, copy);
    ir.set(unread, left);
    branch_on_zero(&mut ir, left, exit, body);
    ir.block = exit;
    let result = return_variable(&mut ir, fixed);
    let replacements = ir.finish().unwrap();

    assert_eq!(phi_names(&function), ["count"]);
    assert_eq!([counted, copy, result].map(|read| replacements.resolve(read)), [counted, argument, argument]);
    assert!(!function.has_value(copy));
    assert_eq!(run(&function, 5), Some(5));
}

#[test]
fn a_path_without_an_assignment_brings_poison() {
    let (mut function, argument, [entry, assign, exit]) = function();
    let mut ir = VariableBuilder::new(&mut function, entry);
    let x = ir.declare("x", Scalar::I64);
    branch_on_zero(&mut ir, argument, exit, assign);
    ir.block = assign;
    ir.set(x, argument);
    ir.jump(exit);
    ir.block = exit;
    return_variable(&mut ir, x);
    ir.finish().unwrap();
    assert_eq!([run(&function, 0), run(&function, 3)], [None, Some(3)]);
}

#[test]
fn mistakes_are_errors() {
    let error_of = |build: fn(&mut VariableBuilder<'_>, Variable)| {
        let (mut function, _, [entry]) = function();
        let mut ir = VariableBuilder::new(&mut function, entry);
        let x = ir.declare("x", Scalar::I64);
        build(&mut ir, x);
        ir.finish().unwrap_err()
    };
    let unassigned = error_of(|ir, x| _ = return_variable(ir, x));
    assert!(matches!(unassigned, VariableError::Unassigned { .. }));
    assert_eq!(unassigned.to_string(), "`x` is read before it is assigned");

    let wrong_type = error_of(|ir, x| {
        let half = ir.float(Scalar::F32, 0.5);
        ir.set(x, half);
    });
    assert_eq!(wrong_type.to_string(), "`x` has type i64, and is assigned a value of type f32");

    let unfinished = error_of(|_, _| {});
    assert!(matches!(unfinished, VariableError::Invalid(error) if error.cause == VerifyCause::NoTerminator));
}

#[test]
fn a_long_chain_of_blocks_needs_little_stack() {
    let build = || {
        let (mut function, argument, [entry]) = function();
        let mut ir = VariableBuilder::new(&mut function, entry);
        let x = ir.define("x", argument);
        // Each link is a loop with a choice in it, so the variable passes two trivial phis.
        for _ in 0..5_000 {
            let [header, side, latch, after] = [(); 4].map(|()| ir.function.add_block());
            ir.jump(header);
            ir.block = header;
            branch_on_zero(&mut ir, argument, side, latch);
            ir.block = side;
            ir.jump(latch);
            ir.block = latch;
            branch_on_zero(&mut ir, argument, header, after);
            ir.block = after;
        }
        let result = return_variable(&mut ir, x);
        assert_eq!(ir.finish().unwrap().resolve(result), argument);
        assert!(phi_names(&function).is_empty());
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(build).unwrap().join().unwrap();
}

const VARIABLES: usize = 4;
/// How many blocks a run passes before it returns.
const STEPS: u64 = 24;

#[derive(Clone, Copy, Debug)]
enum Statement {
    Constant { to: usize, number: u8 },
    Copy { to: usize, from: usize },
    Subtract { to: usize, left: usize, right: usize },
}

/// Statements, and the blocks to choose the next from. With none, the program returns.
type Piece = (Vec<Statement>, Vec<usize>);

/// Any graph of blocks: it may have cycles with several entries, parallel edges, and blocks that cannot be reached.
#[derive(Clone, Debug)]
struct Program {
    /// Which variables start with a value.
    is_initialized: [bool; VARIABLES],
    pieces: Vec<Piece>,
    /// The order in which the blocks are filled.
    order: Vec<usize>,
    result: usize,
}

fn programs() -> impl Strategy<Value = Program> {
    (1..9_usize).prop_flat_map(|size| {
        let variable = || 0..VARIABLES;
        let statement = prop_oneof![
            (variable(), 0..3_u8).prop_map(|(to, number)| Statement::Constant { to, number }),
            (variable(), variable()).prop_map(|(to, from)| Statement::Copy { to, from }),
            (variable(), variable(), variable()).prop_map(|(to, left, right)| Statement::Subtract { to, left, right }),
        ];
        let successors = prop_oneof![1 => Just(Vec::new()), 9 => vec(0..size, 1..4)];
        let pieces = vec((vec(statement, 0..3), successors), size);
        let order = Just((0..size).collect_vec()).prop_shuffle();
        (proptest::array::uniform(proptest::bool::weighted(0.75)), pieces, order, variable())
            .prop_map(|(is_initialized, pieces, order, result)| Program { is_initialized, pieces, order, result })
    })
}

impl Program {
    fn initial_value(variable: usize) -> u64 {
        1000 << (8 * variable)
    }

    /// Runs it with its variables in an array. Two bits of `path` choose each edge.
    fn evaluate(&self, mut path: u64) -> Lane {
        let mut state: [Lane; VARIABLES] =
            std::array::from_fn(|variable| self.is_initialized[variable].then(|| Self::initial_value(variable)));
        let mut at = 0;
        for _ in 0..STEPS {
            let (statements, successors) = &self.pieces[at];
            for &statement in statements {
                match statement {
                    Statement::Constant { to, number } => state[to] = Some(number.into()),
                    Statement::Copy { to, from } => state[to] = state[from],
                    Statement::Subtract { to, left, right } => {
                        state[to] = state[left].zip(state[right]).map(|(left, right)| left.wrapping_sub(right));
                    }
                }
            }
            let Some(&next) = successors.get(path as usize & 3).or(successors.first()) else { break };
            at = next;
            path >>= 2;
        }
        state[self.result]
    }

    fn build(&self) -> Result<Function, VariableError> {
        let (mut function, argument, [entry, exit]) = function();
        let blocks = self.pieces.iter().map(|_| function.add_block()).collect_vec();
        let mut ir = VariableBuilder::new(&mut function, exit);
        let variables = [(); VARIABLES].map(|()| ir.declare("v", Scalar::I64));
        let [path, steps] = ["path", "steps"].map(|name| ir.declare(name, Scalar::I64));
        return_variable(&mut ir, variables[self.result]);

        for &index in &self.order {
            let successors = &self.pieces[index].1;
            ir.block = blocks[index];
            let Some(&default) = successors.first() else {
                ir.jump(exit);
                continue;
            };
            let choose = ir.function.add_block();
            let steps_left = add(&mut ir, steps, -1);
            branch_on_zero(&mut ir, steps_left, exit, choose);
            ir.block = choose;
            let [bits, two, three] = [ir.get(path), ir.int(Scalar::I64, 2), ir.int(Scalar::I64, 3)];
            let choice = ir.op(BinaryOp::And, &[bits, three]);
            let rest = ir.op(BinaryOp::LShr, &[bits, two]);
            ir.set(path, rest);
            let cases = (0..).zip(successors).map(|(case, &next)| (case, blocks[next])).collect_vec();
            ir.switch(choice, blocks[default], &cases);
        }
        // The statements go into blocks that have their terminators already.
        for &index in &self.order {
            ir.block = blocks[index];
            self.pieces[index].0.iter().for_each(|&statement| emit(&mut ir, &variables, statement));
        }

        ir.block = entry;
        for variable in (0..VARIABLES).filter(|&variable| self.is_initialized[variable]) {
            let value = ir.int(Scalar::I64, Self::initial_value(variable) as i64);
            ir.set(variables[variable], value);
        }
        let limit = ir.int(Scalar::I64, STEPS as i64);
        ir.set(steps, limit);
        ir.set(path, argument);
        ir.jump(blocks[0]);
        ir.finish()?;
        Ok(function)
    }

    /// Whether a read that can be reached has a value on no path, by forward data flow.
    fn has_unassigned_read(&self) -> bool {
        type Assigned = [bool; VARIABLES];
        let mut at_start: Vec<Option<Assigned>> = vec![None; self.pieces.len()];
        at_start[0] = Some(self.is_initialized);
        let mut is_bad = false;
        // Each round but the last adds a fact, and there are only so many.
        for _ in 0..=self.pieces.len() * (VARIABLES + 1) {
            is_bad = false;
            let mut has_result = false;
            for (index, (statements, successors)) in self.pieces.iter().enumerate() {
                let Some(mut assigned) = at_start[index] else { continue };
                for &statement in statements {
                    let (to, has_operands, has_value) = match statement {
                        Statement::Constant { to, .. } => (to, true, true),
                        Statement::Copy { to, from } => (to, assigned[from], assigned[from]),
                        Statement::Subtract { to, left, right } => (to, assigned[left] && assigned[right], true),
                    };
                    is_bad |= !has_operands;
                    assigned[to] = has_value;
                }
                has_result |= assigned[self.result];
                for &next in successors {
                    let old = at_start[next].unwrap_or_default();
                    at_start[next] = Some(std::array::from_fn(|variable| old[variable] || assigned[variable]));
                }
            }
            is_bad |= !has_result;
        }
        is_bad
    }
}

fn emit(ir: &mut VariableBuilder<'_>, variables: &[Variable], statement: Statement) {
    let (to, value) = match statement {
        Statement::Constant { to, number } => (to, ir.int(Scalar::I64, number.into())),
        Statement::Copy { to, from } => (to, ir.get(variables[from])),
        Statement::Subtract { to, left, right } => {
            let operands = [left, right].map(|operand| ir.get(variables[operand]));
            (to, ir.op(BinaryOp::Sub, &operands))
        }
    };
    ir.set(variables[to], value);
}

/// A phi whose edges that can be reached bring only itself and one other value.
fn trivial_phi(function: &Function) -> Option<Value> {
    let cfg = vplan_ir::analysis::Cfg::new(function);
    let mut phis = function.blocks().flat_map(|block| function.phis(block));
    phis.find_map(|(phi, inst)| {
        let edges = inst.blocks.iter().zip(&inst.operands).filter(|&(&from, _)| cfg.is_reachable(from));
        edges.map(|(_, &value)| value).filter(|&value| value != phi).all_equal().then_some(phi)
    })
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_function_computes_what_its_variables_would(program in programs(), paths in any::<[u64; 4]>()) {
        match program.build() {
            Ok(function) => {
                prop_assert!(!program.has_unassigned_read(), "{function}");
                prop_assert_eq!(trivial_phi(&function), None, "{}", function);
                for path in paths {
                    prop_assert_eq!(run(&function, path), program.evaluate(path), "{}", function);
                }
            }
            Err(VariableError::Unassigned { .. }) => prop_assert!(program.has_unassigned_read()),
            Err(error) => prop_assert!(false, "{error}"),
        }
    }
}

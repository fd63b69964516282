//! An operation, a pass that makes it, and a way to compare a function with what it becomes.

use vplan::Plan;
use vplan_ir::interpret::{Interpreter, Lane, Memory};
use vplan_ir::target::{Cycles, Price, Target, Unit};
use vplan_ir::{BinaryOp, Function, HostForm, HostOp, InstKind, Op, Scalar};
use vplan_llvm::Module;
use vplan_vectorize::{Context, Observer, Options, Outcome, PassError, Pipeline};

/// A function of `loops.ll`.
pub fn kernel(name: &str) -> Function {
    let module = Module::parse(include_str!("loops.ll")).unwrap();
    let index = (0..module.function_count()).find(|&index| module.function_name(index) == name).unwrap();
    module.read_function(index).unwrap().function
}

/// `a * b + c` on `i32`, with a form for each pair of lanes and hundredths of a cycle.
pub fn mac(forms: &[(u32, u64)]) -> HostOp {
    let form = |&(lanes, time): &(u32, u64)| {
        let mut price = Price::FREE.with(Unit::Multiply, Cycles(time)).with(Unit::Issue, Cycles(25));
        price.latency = Cycles::whole(3);
        HostForm::new(&[Scalar::I32; 3], Scalar::I32, lanes, price)
    };
    HostOp::new("mac", forms.iter().map(form), |_, bits| bits[0] * bits[1] + bits[2]).unwrap()
}

pub fn cheap_mac() -> HostOp {
    mac(&[(1, 100), (4, 50), (8, 50)])
}

/// Fuses each sum of a product.
pub fn fuse(plan: &mut Plan, mac: &HostOp) {
    for id in plan.recipes_in(plan.main_loop()) {
        let Some((Op::Binary(BinaryOp::Add), _, &[left, right])) = plan[id].as_op() else { continue };
        for [product, term] in [[left, right], [right, left]] {
            if let Some((Op::Binary(BinaryOp::Mul), _, &[first, second])) = plan.op_of(product)
                && let Some(fused) = plan.before(id).host_op(mac, &[first, second, term])
            {
                plan.replace_uses(plan[id].results()[0], fused);
            }
        }
    }
}

/// The lanes of the widest operation of the host's in a function; 0 if it has none.
pub fn widest_host_op(function: &Function) -> u32 {
    let insts = function.blocks().flat_map(|block| function.body(block));
    let own = insts.filter(|(_, inst)| matches!(inst.kind, InstKind::Host(_)));
    own.map(|(value, _)| function.ty(value).lanes()).max().unwrap_or(0)
}

pub fn verifying() -> Options {
    let mut options = Options::default();
    options.verify_each = true;
    options
}

pub fn run(pipeline: &Pipeline, function: &mut Function, options: &Options) -> Result<Outcome, PassError> {
    pipeline.run(function, &mut Context::new(Some(&Target::named("x86-64-v3").unwrap()), options))
}

/// Runs the default pipeline, and checks that the function still does what it did.
pub fn vectorized(source: &Function, options: &Options) -> (Function, Outcome) {
    let mut function = source.clone();
    let outcome = run(&Pipeline::default(), &mut function, options).unwrap();
    assert_same(source, &function);
    (function, outcome)
}

pub fn assert_same(source: &Function, result: &Function) {
    for count in [3, 45] {
        let (expected, expected_memory) = interpret(source, count);
        let (found, found_memory) = interpret(result, count);
        assert_eq!(found, expected, "for {count} iterations of\n{result}");
        found_memory.refines(&expected_memory).unwrap_or_else(|mismatch| panic!("{mismatch} in\n{result}"));
    }
}

fn interpret(function: &Function, count: u64) -> (Vec<Lane>, Memory) {
    let mut memory = Memory::default();
    let [first, second] = [0x9e37_79b9_u32, 0x85eb_ca6b].map(|factor| {
        let bytes: Vec<u8> =
            (0..(count * count) as u32).flat_map(|index| index.wrapping_mul(factor).to_le_bytes()).collect();
        let array = memory.allocate(bytes.len(), 4);
        memory.initialize(array, &bytes).unwrap();
        Some(array)
    });
    let result = Interpreter::new(function).run(&mut memory, &[first, second, Some(count)]).unwrap();
    (result, memory)
}

/// The stage, the transform and the text of each plan that an observer is shown.
pub fn dumps(pipeline: &Pipeline, options: &Options) -> Vec<[String; 3]> {
    struct Dumps(Vec<[String; 3]>);
    impl Observer for Dumps {
        fn after_transform(&mut self, stage: &str, transform: &str, plan: &Plan) {
            self.0.push([stage.into(), transform.into(), plan.to_string()]);
        }
    }
    let target = Target::named("x86-64-v3").unwrap();
    let mut dumps = Dumps(Vec::new());
    let mut context = Context::new(Some(&target), options);
    context.observer = Some(&mut dumps);
    pipeline.run(&mut kernel("plain"), &mut context).unwrap();
    dumps.0
}

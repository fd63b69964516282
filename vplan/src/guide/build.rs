use std::sync::Arc;

use vplan::recipes::{AccessId, Memory, Opcode, Pattern, Recipe, ValueType, Width};
use vplan::{LoopShape, Plan, RegionKind, Symbol};
use vplan_ir::{Access, BinaryOp, Flags, Function, Scalar, Type};

/// A plan for `do { a[i] *= 3; } while (++i != n);`, and the function that it is to become part of.
fn build() -> (Plan, Function) {
    let mut function = Function::new("triple", &[Scalar::Ptr.into(), Scalar::I64.into()], Type::VOID);
    let [_entry, exit] = [(); 2].map(|()| function.add_block());
    vplan_ir::Builder::new(&mut function, exit).ret(None);

    // The graph is `preheader -> loop { body } -> middle`. A loop is a region, with no edge back.
    let mut plan = Plan::new("triple");
    let (region, body) = plan.add_region("loop", "body", RegionKind::Loop(LoopShape::new(Width::SCALAR)), None);
    let middle = plan.add_block("middle", None);
    plan.connect(plan.preheader(), region);
    plan.connect(region, middle);

    // No recipe defines these: values of the function, constants, and the step that a width will fill in.
    let base = plan.live_in(function.arguments()[0], Scalar::Ptr, None);
    let count = plan.live_in(function.arguments()[1], Scalar::I64, None);
    let start = plan.int(Scalar::I64, 0);
    let stride = plan.int(Scalar::I64, 4);
    let three = plan.int(Scalar::I32, 3);
    let step = plan.symbol(Symbol::Step, Scalar::I64);

    // The phi reads a value from the end of the body, so its result is made first and the phi itself last.
    let index = plan.fresh(ValueType::uniform(Scalar::I64));
    let varying = |element: Scalar| ValueType::varying(element, Width::SCALAR);
    let access = |number: u32| Arc::new(Memory::new(AccessId(number), Scalar::I32, Access::aligned(4)));
    let pattern = Pattern::Consecutive;
    let flags = Flags::empty();
    let mut at = plan.at_end(body);
    let address =
        at.define(varying(Scalar::Ptr), |result| Recipe::VectorPointer { flags, base, index, stride, result });
    let load = |result| Recipe::WidenLoad { memory: access(0), pattern, address, mask: None, result };
    let old = at.define(varying(Scalar::I32), load);
    let new = at.op(BinaryOp::Mul, &[old, three]);
    at.push(Recipe::WidenStore { memory: access(1), pattern, address, value: new, mask: None });
    let next = at.op(BinaryOp::Add, &[index, step]);
    at.branch(Opcode::BranchOnCount, &[next, count]);
    plan.at(plan.start_of(body)).push(Recipe::CanonicalIvPhi { start, next, result: index });

    plan.at_end(middle).push(Recipe::Leave { to: Some(exit), phis: Vec::new(), values: Default::default() });
    (plan, function)
}

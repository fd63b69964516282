//! A plan pass fuses a product and a remainder into an operation of the host's, and so a scalar loop gets four lanes.

#[allow(dead_code, reason = "the other examples use the rest")]
mod common;

use vplan::Plan;
use vplan::transform::Pass;
use vplan_ir::interpret::{Interpreter, Memory};
use vplan_ir::target::{Cycles, Price, Target, Unit};
use vplan_ir::{BinaryOp, Function, HostForm, HostOp, HostOpError, Op, Scalar};
use vplan_vectorize::{Context, Options, Registry};

const FACTOR: u64 = 48_271;
const MODULUS: u64 = 2_147_483_647;

/// The host's machine has `a * b % m` for four 64-bit lanes. It gives 0 where `m` is 0.
fn mulmod() -> Result<HostOp, HostOpError> {
    let mut price = Price::FREE.with(Unit::Multiply, Cycles::whole(1));
    price.latency = Cycles::whole(8);
    let form = HostForm::new(&[Scalar::I64; 3], Scalar::I64, 4, price);
    HostOp::new("mulmod", [form], |_, bits| bits[0].wrapping_mul(bits[1]).checked_rem(bits[2]).unwrap_or(0))
}

/// `urem (mul a, b), m` becomes `mulmod a, b, m`.
fn fuse(plan: &mut Plan, mulmod: &HostOp) {
    for id in plan.recipes_in(plan.main_loop()) {
        if let Some((Op::Binary(BinaryOp::URem), _, &[product, modulus])) = plan[id].as_op()
            && let Some((Op::Binary(BinaryOp::Mul), _, &[left, right])) = plan.op_of(product)
            && let Some(fused) = plan.before(id).host_op(mulmod, &[left, right, modulus])
        {
            plan.replace_uses(plan[id].results()[0], fused);
        }
    }
}

/// `do { a[i] = a[i] * FACTOR % MODULUS; } while (++i != n);`
fn next_random_numbers() -> Function {
    common::update_each("next", Scalar::I64, |ir, old| {
        let [factor, modulus] = [FACTOR, MODULUS].map(|number| ir.int(Scalar::I64, number as i64));
        let product = ir.op(BinaryOp::Mul, &[old, factor]);
        ir.op(BinaryOp::URem, &[product, modulus])
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mulmod = mulmod()?;
    let pass = Pass::on_template("fuse-mulmod", move |plan, _| fuse(plan, &mulmod));
    let mut registry = Registry::default();
    registry.add_plan_pass("fuse-mulmod", "Fuses a product and its remainder", move |arguments| {
        arguments.options([])?;
        Ok(pass.clone())
    });

    let target = Target::named("x86-64-v3")?;
    for (pipeline, expected_vf) in [("loop-vectorize", 1), ("loop-vectorize<fuse-mulmod>", 4)] {
        let mut function = next_random_numbers();
        let outcome =
            registry.parse(pipeline)?.run(&mut function, &mut Context::new(Some(&target), &Options::default()))?;
        let vf = outcome.remarks[0].decision.as_ref().map_or(1, |decision| decision.vf);
        println!("{pipeline} chooses VF {vf}:\n{function}");
        assert_eq!(vf, expected_vf);

        // The interpreter knows the operation by its meaning.
        let seeds: Vec<u64> = (0..77).map(|index| MODULUS - index).collect();
        let mut memory = Memory::default();
        let array = memory.allocate(8 * seeds.len(), 8);
        memory.initialize(array, &seeds.iter().flat_map(|seed| seed.to_le_bytes()).collect::<Vec<u8>>())?;
        Interpreter::new(&function).run(&mut memory, &[Some(array), Some(seeds.len() as u64)])?;
        for (index, seed) in (0..).zip(seeds) {
            assert_eq!(memory.load(array + 8 * index, Scalar::I64, 8)?, Some(seed * FACTOR % MODULUS));
        }
    }
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}

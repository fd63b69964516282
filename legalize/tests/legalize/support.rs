use vplan_ir::interpret::{Interpreter, Lane, Memory, lane_refines};
use vplan_ir::{Builder, Function, Inst, Scalar, Type, Value, low_bits, verify};
use vplan_legalize::{Contract, legalize};

pub const INTEGERS: [Scalar; 7] =
    [Scalar::BOOL, Scalar::Int(5), Scalar::I8, Scalar::I16, Scalar::I32, Scalar::Int(40), Scalar::I64];

/// A function that returns what `build` makes of its arguments.
pub fn function(arguments: &[Type], build: impl FnOnce(&mut Builder<'_>, &[Value]) -> Value) -> Function {
    let mut function = Function::new("f", arguments, Type::VOID);
    let arguments = function.arguments().to_vec();
    let entry = function.add_block();
    let mut ir = Builder::new(&mut function, entry);
    let result = build(&mut ir, &arguments);
    ir.function.result = ir.ty(result);
    ir.ret(Some(result).filter(|&result| ir.ty(result) != Type::VOID));
    function
}

pub fn insts(function: &Function) -> impl Iterator<Item = (Value, &Inst)> {
    function.blocks().flat_map(|block| function.body(block))
}

/// Most often a value at the edge of some rule, and now and then poison.
pub fn lane(random: &mut fastrand::Rng, element: Scalar) -> Lane {
    let floats =
        [0.5, -0.5, 0.49999997, 1.5, -2.5, 127.9, -129.0, 255.5, 4e4, 3e9, -3e9, 1e19, f64::INFINITY, f64::NAN];
    let all = low_bits(element.bits());
    let bits = match random.u8(..32) {
        0 => return None,
        1..24 if element.is_float() => element.float_bits(floats[random.usize(..floats.len())]),
        1..12 => [0, 1, all, all / 2, all / 2 + 1][random.usize(..5)],
        12..24 => random.u32(..=element.bits()).into(),
        _ => random.u64(..),
    };
    Some(bits & all)
}

/// Legalizes a function, and runs both versions. A scalar pointer gets an array of 512 bytes. `None` if it is illegal.
pub fn check(before: &Function, contract: &Contract, runs: usize) -> Option<Function> {
    verify(before).unwrap();
    let mut after = before.clone();
    let outcome = legalize(&mut after, contract, |_| false);
    verify(&after).unwrap_or_else(|error| panic!("{error}\n{before}\n{after}"));
    outcome.ok()?;

    let mut random = fastrand::Rng::with_seed(1);
    let (reference, legal) = (Interpreter::new(before), Interpreter::new(&after));
    let mut finished = 0;
    for _ in 0..runs {
        let mut expected = Memory::default();
        let mut arguments = Vec::new();
        for ty in before.arguments().iter().map(|&argument| before.ty(argument)) {
            if ty == Scalar::Ptr.into() {
                let array = expected.allocate(512, 8);
                expected.initialize(array, &std::array::from_fn::<_, 512, _>(|_| random.u8(..))).unwrap();
                arguments.push(Some(array));
            } else {
                arguments.extend((0..ty.lanes()).map(|_| lane(&mut random, ty.element())));
            }
        }
        let mut found = expected.clone();
        let Ok(wanted) = reference.run(&mut expected, &arguments) else { continue };
        let context = || format!("{arguments:x?}\n{before}\n{after}");
        let lanes = legal.run(&mut found, &arguments).unwrap_or_else(|stop| panic!("{stop} on {}", context()));
        let refines = |(&lane, &wanted)| lane_refines(lane, wanted, before.result.element());
        assert!(lanes.iter().zip(&wanted).all(refines), "{lanes:x?} for {wanted:x?} on {}", context());
        found.refines(&expected).unwrap_or_else(|mismatch| panic!("{mismatch} on {}", context()));
        finished += 1;
    }
    assert!(finished > 0, "every run traps:\n{before}");
    Some(after)
}

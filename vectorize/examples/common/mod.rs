//! A loop for the examples to work on.

use vplan_ir::interpret::{Interpreter, Memory};
use vplan_ir::{Access, BinaryOp, Builder, Flags, Function, IntPredicate, Scalar, Type, Value};

/// `do { a[i] *= 3; } while (++i != n);` on 32-bit integers.
pub fn triple() -> Function {
    update_each("triple", Scalar::I32, |ir, old| {
        let three = ir.int(Scalar::I32, 3);
        ir.op(BinaryOp::Mul, &[old, three])
    })
}

/// `do { a[i] = update(a[i]); } while (++i != n);`
pub fn update_each(name: &str, element: Scalar, update: impl FnOnce(&mut Builder<'_>, Value) -> Value) -> Function {
    let mut function = Function::new(name, &[Scalar::Ptr.into(), Scalar::I64.into()], Type::VOID);
    let (array, count) = (function.arguments()[0], function.arguments()[1]);
    let [entry, body, exit] = [(); 3].map(|()| function.add_block());
    let mut ir = Builder::new(&mut function, entry);
    let [zero, one] = [0, 1].map(|number| ir.int(Scalar::I64, number));
    ir.jump(body);

    ir.block = body;
    let index = ir.phi(Scalar::I64, &[(entry, zero)]);
    let address = ir.ptr_add(array, index, element.bytes(), Flags::empty());
    let old = ir.load(element, address, Access::aligned(element.bytes()));
    let new = update(&mut ir, old);
    ir.store(address, new, Access::aligned(element.bytes()));
    let next = ir.op(BinaryOp::Add, &[index, one]);
    ir.add_incoming(index, body, next);
    let is_done = ir.op(IntPredicate::Eq, &[next, count]);
    ir.branch(is_done, exit, body);

    ir.block = exit;
    ir.ret(None);
    function
}

/// Interprets a version of that function on the numbers below `count`, and checks the result.
pub fn check(function: &Function, count: u32) -> Result<(), Box<dyn std::error::Error>> {
    let mut memory = Memory::default();
    let array = memory.allocate(4 * count as usize, 4);
    memory.initialize(array, &(0..count).flat_map(u32::to_le_bytes).collect::<Vec<u8>>())?;
    Interpreter::new(function).run(&mut memory, &[Some(array), Some(count.into())])?;
    for index in 0..u64::from(count) {
        assert_eq!(memory.load(array + 4 * index, Scalar::I32, 4)?, Some(3 * index));
    }
    Ok(())
}

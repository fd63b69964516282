//! A loop for the examples to work on.

use vplan_ir::interpret::{Interpreter, Memory};
use vplan_ir::{Access, BinaryOp, Builder, Flags, Function, IntPredicate, Scalar, Type};

/// `do { a[i] *= 3; } while (++i != n);` on 32-bit integers.
pub fn triple() -> Function {
    let mut function = Function::new("triple", &[Scalar::Ptr.into(), Scalar::I64.into()], Type::VOID);
    let (array, count) = (function.arguments()[0], function.arguments()[1]);
    let [entry, body, exit] = [(); 3].map(|()| function.add_block());
    let mut ir = Builder::new(&mut function, entry);
    let (zero, one, three) = (ir.int(Scalar::I64, 0), ir.int(Scalar::I64, 1), ir.int(Scalar::I32, 3));
    ir.jump(body);

    ir.block = body;
    let index = ir.phi(Scalar::I64, &[(entry, zero)]);
    let address = ir.ptr_add(array, index, 4, Flags::empty());
    let old = ir.load(Scalar::I32, address, Access::aligned(4));
    let new = ir.op(BinaryOp::Mul, &[old, three]);
    ir.store(address, new, Access::aligned(4));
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

//! Whole functions in the interpreter, its memory, and the text of a function.

use vplan_ir::interpret::{Interpreter, Lane, Memory, Mismatch, Trap, offset_address};
use vplan_ir::{
    Access, BinaryOp, Builder, Constant, Effects, Flags, Function, GepStep, Global, GroupSum, HostId, Inst, InstKind,
    IntPredicate, Opaque, ReduceOp, Scalar, Type, Value, ValueDef, verify,
};

const BYTE: Access = Access::aligned(1);

/// Runs what `make` computes from a pointer to the bytes 1 to 6.
fn run(make: impl FnOnce(&mut Builder<'_>, Value) -> Value) -> Result<Vec<Lane>, Trap> {
    let mut function = Function::new("f", &[Scalar::Ptr.into()], Type::VOID);
    let (entry, pointer) = (function.add_block(), function.arguments()[0]);
    let mut builder = Builder::new(&mut function, entry);
    let result = make(&mut builder, pointer);
    builder.ret(Some(result));
    function.result = function.ty(result);
    verify(&function).unwrap();
    let mut memory = Memory::default();
    let object = memory.allocate(6, 2);
    memory.initialize(object, &[1, 2, 3, 4, 5, 6]).unwrap();
    Interpreter::new(&function).run(&mut memory, &[Some(object)]).map_err(|stop| stop.trap)
}

/// A vector constant, in which -1 stands for poison.
fn vector(b: &mut Builder<'_>, element: Scalar, numbers: &[i64]) -> Value {
    b.function.constant(Type::vector(element, numbers.len() as u32), Constant::Lanes(lanes(numbers).into()))
}

fn lanes(numbers: &[i64]) -> Vec<Lane> {
    numbers.iter().map(|&number| u64::try_from(number).ok()).collect()
}

/// Swaps two phis `n` times.
fn swaps() -> (Function, Value) {
    let mut function = Function::new("swaps", &[Scalar::I32.into()], Scalar::I32.into());
    let ([entry, header, exit], n) = ([(); 3].map(|()| function.add_block()), function.arguments()[0]);
    let mut b = Builder::new(&mut function, entry);
    b.jump(header);
    b.block = header;
    let (zero, one) = (b.int(Scalar::I32, 0), b.int(Scalar::I32, 1));
    let [i, left, right] = [zero, zero, one].map(|start| b.phi(Scalar::I32, &[(entry, start)]));
    let next = b.op_with(BinaryOp::Add, Flags::NSW, &[i, one]);
    [(i, next), (left, right), (right, left)].into_iter().for_each(|(phi, value)| b.add_incoming(phi, header, value));
    let more = b.op(IntPredicate::Ne, &[i, n]);
    b.branch(more, header, exit);
    b.block = exit;
    b.ret(Some(right));
    function.set_value_name(i, "i");
    function.set_block_name(header, "loop");
    (function, right)
}

#[test]
fn loops_phis_and_fuel() {
    let (function, right) = swaps();
    let (mut interpreter, mut memory, mut seen) = (Interpreter::new(&function), Memory::default(), Vec::new());
    let watch = |value: Value, lanes: &[Lane]| seen.extend(lanes.iter().copied().filter(|_| value == right));
    assert_eq!(interpreter.run_observed(&mut memory, &[Some(3)], watch), Ok(lanes(&[0])));
    assert_eq!(seen, lanes(&[1, 0, 1, 0]));
    assert_eq!(interpreter.run(&mut memory, &[None]).unwrap_err().trap, Trap::PoisonCondition);
    interpreter.fuel = 100;
    assert_eq!(interpreter.run(&mut memory, &[Some(50)]).unwrap_err().trap, Trap::OutOfFuel);
}

#[test]
fn text() {
    let expected = "\
function swaps(%0: i32) -> i32 {
block.0:
  jump loop.1
loop.1:
  %i.1: i32 = phi 0 from block.0, %4 from loop.1
  %2: i32 = phi 0 from block.0, %3 from loop.1
  %3: i32 = phi 1 from block.0, %2 from loop.1
  %4: i32 = add nsw %i.1, 1
  %5: i1 = icmp ne %i.1, %0
  branch %5, loop.1, block.2
block.2:
  return %3
}";
    assert_eq!(swaps().0.to_string(), expected);
}

#[test]
fn masked_accesses() {
    let load = |mask: &[i64], align: u64| {
        run(|b, pointer| {
            let (mask, idle) = (vector(b, Scalar::BOOL, mask), vector(b, Scalar::I16, &[7, 8, 9, -1]));
            b.masked_load(pointer, mask, idle, Access::aligned(align))
        })
    };
    assert_eq!(load(&[1, 0, 1, 0], 2), Ok(lanes(&[0x0201, 8, 0x0605, -1])));
    assert!(matches!(load(&[0, 0, 0, 1], 2), Err(Trap::OutOfBounds(_))));
    assert!(matches!(load(&[1, 0, 0, 0], 4), Err(Trap::Misaligned(_))));
    assert_eq!(load(&[1, -1, 0, 0], 2), Err(Trap::PoisonMask));

    let scatter = |mask: &[i64]| {
        run(|b, pointer| {
            let (places, data) = (vector(b, Scalar::I8, &[2, 0, 2, -1]), vector(b, Scalar::I8, &[10, -1, 30, 40]));
            let (addresses, mask) = (b.ptr_add(pointer, places, 1, Flags::empty()), vector(b, Scalar::BOOL, mask));
            b.masked_store(addresses, data, mask, BYTE);
            b.load(Type::vector(Scalar::I8, 4), pointer, BYTE)
        })
    };
    assert_eq!(scatter(&[1, 1, 1, 0]), Ok(lanes(&[-1, 2, 30, 4])));
    assert_eq!(scatter(&[0, 0, 0, 1]), Err(Trap::PoisonAddress));
}

#[test]
fn operations_across_lanes() {
    let on = |numbers: &[i64], make: fn(&mut Builder<'_>, Value) -> Value| {
        let result = run(|b, _| {
            let bytes = vector(b, Scalar::I8, numbers);
            make(b, bytes)
        });
        result.unwrap()
    };
    assert_eq!(on(&[1, 2, -1, 4], |b, v| b.bitcast(v, Type::vector(Scalar::I16, 2))), lanes(&[0x0201, -1]));
    assert_eq!(on(&[0x21, 0x43, 0x65], |b, v| b.bitcast(v, Type::vector(Scalar::Int(12), 2))), lanes(&[0x321, 0x654]));
    assert_eq!(on(&[1, 2, 3], |b, v| b.permute(v, [2, 3, 0, 0])), lanes(&[3, -1, 1, 1]));
    assert_eq!(on(&[1, 2], |b, v| b.extract(v, 2)), lanes(&[-1]));
    assert_eq!(on(&[1, 2], |b, v| b.extract(v, 1)), lanes(&[2]));
    assert_eq!(on(&[200, 100, 3], |b, v| b.reduce(ReduceOp::Add, Flags::empty(), &[v])), lanes(&[47]));
    assert_eq!(on(&[0, -1], |b, v| b.reduce(ReduceOp::And, Flags::empty(), &[v])), lanes(&[-1]));
    assert_eq!(on(&[255, 2, 0, 1], |b, v| b.group_sum(GroupSum::DotSignedBytes, v, v)), lanes(&[6]));
    assert_eq!(on(&[255, 2, 0, 1], |b, v| b.group_sum(GroupSum::DotUnsignedBytes, v, v)), lanes(&[65030]));
    assert_eq!(on(&[255, 20, 0, 1], |b, v| b.group_sum(GroupSum::DotMixedBytes, v, v)), lanes(&[146]));
    assert_eq!(on(&[127, 127, 200, 3], |b, v| b.group_sum(GroupSum::DotBytePairs, v, v)), lanes(&[32258, 54345]));
    let overflowing = run(|b, _| {
        let [left, right] = [[255, 127, 255, 128], [127, 3, 127, 3]].map(|bytes| vector(b, Scalar::I8, &bytes));
        b.group_sum(GroupSum::DotBytePairs, left, right)
    });
    assert_eq!(overflowing, Ok(vec![Some(32766), None]));
}

#[test]
fn a_fill_looks_back_to_the_last_lane_that_is_on() {
    let filled = |mask: &'static [i64], is_total| {
        let result = run(|b, _| {
            let [start, values] = [[1, 2, 3, 4], [11, -1, 13, 14]].map(|numbers| vector(b, Scalar::I8, &numbers));
            let mask = vector(b, Scalar::BOOL, mask);
            b.push(Inst::new(InstKind::Fill { is_total }, &[start, values, mask]), b.ty(start))
        });
        result.unwrap()
    };
    assert_eq!(filled(&[0, 0, 1, 0], false), lanes(&[1, 2, 13, 13]));
    assert_eq!(filled(&[1, 0, -1, 1], false), lanes(&[11, 11, -1, 14]));
    assert_eq!(filled(&[1, 1, 1, 0], true), lanes(&[13; 4]));
    assert_eq!(filled(&[0; 4], true), lanes(&[1, 2, 3, 4]));
}

#[test]
fn a_float_reduction_starts_from_its_first_operand() {
    let sum = run(|b, _| {
        let (start, ones) = (b.float(Scalar::F32, 16777216.0), b.float(Type::vector(Scalar::F32, 4), 1.0));
        b.reduce(ReduceOp::FAdd, Flags::empty(), &[start, ones])
    });
    assert_eq!(sum, Ok(vec![Some(Scalar::F32.float_bits(16777216.0))]));
}

#[test]
fn a_mask_in_memory_is_packed() {
    let byte = run(|b, _| {
        let slot = b.push(Inst::new(InstKind::Alloca { bytes: 1, align: 1 }, &[]), Scalar::Ptr);
        let mask = vector(b, Scalar::BOOL, &[1, 0, 1, 1, 0, 0, 0, 1]);
        b.store(slot, mask, BYTE);
        b.load(Scalar::I8, slot, BYTE)
    });
    assert_eq!(byte, Ok(lanes(&[0b1000_1101])));
}

#[test]
fn what_only_the_host_knows() {
    let opaque = |effects: Effects| {
        run(|b, pointer| {
            b.push(Inst::new(InstKind::Opaque(Opaque::new(HostId(0), "call", effects).into()), &[pointer]), Type::VOID);
            b.int(Scalar::I8, 1)
        })
    };
    assert_eq!(opaque(Effects::HINT), Ok(lanes(&[1])));
    assert_eq!(opaque(Effects::empty()), Err(Trap::Unsupported));
    let unbound = run(|b, _| b.function.add_value(ValueDef::Global(Global::new("g")), Scalar::Ptr.into()));
    assert_eq!(unbound, Err(Trap::Unsupported));
    let huge = run(|b, _| b.push(Inst::new(InstKind::Alloca { bytes: u64::MAX, align: 1 }, &[]), Scalar::Ptr));
    assert_eq!(huge, Err(Trap::Unsupported));
}

#[test]
fn a_wrapped_index_reaches_no_other_object() {
    let mut memory = Memory::default();
    let objects = [(); 40].map(|()| memory.allocate(16, 4));
    for stride in 1..=1024u64 {
        for address in [objects[0] + (stride << 32), objects[39] - (stride << 32)] {
            assert_eq!(memory.load(address, Scalar::I32, 4), Err(Trap::OutOfBounds(address)));
        }
    }
}

#[test]
fn address_flags() {
    let mut memory = Memory::default();
    let object = memory.allocate(16, 4);
    let step = |flags: Flags, base: u64, indices: &[i64]| {
        let steps = indices.iter().map(|&index| (GepStep::Scaled(4), Some(index as u64), Scalar::I64));
        offset_address(&memory, flags, Some(base), steps)
    };
    assert_eq!(step(Flags::INBOUNDS, object, &[4]), Some(object + 16));
    assert_eq!(step(Flags::INBOUNDS, object, &[5, -2]), None);
    assert_eq!(step(Flags::INBOUNDS, object - 4, &[1]), None);
    assert_eq!(step(Flags::INBOUNDS, 12, &[0]), Some(12));
    assert_eq!(step(Flags::NUSW, object, &[5, -2]), Some(object + 12));
    assert_eq!(step(Flags::NUSW, 4, &[-2]), None);
    assert_eq!(step(Flags::NUW, object + 4, &[-1]), None);
    assert_eq!(step(Flags::empty(), 4, &[-2]), Some(u64::MAX - 3));
}

#[test]
fn refinement() {
    let mut start = Memory::default();
    let object = start.allocate(4, 4);
    start.initialize(object, &[9, 0, 0, 0]).unwrap();
    let stored = |ty: Scalar, value: Lane| {
        let mut memory = start.clone();
        memory.store(object, ty, 4, value).unwrap();
        memory
    };
    let (nine, poison) = (stored(Scalar::I32, Some(9)), stored(Scalar::I32, None));
    assert_eq!(nine.refines(&poison), Ok(()));
    assert_eq!(poison.refines(&nine), Err(Mismatch::Byte { address: object, expected: 9, found: None }));
    assert_eq!(start.refines(&nine), Ok(()));
    assert_eq!(nine.refines(&start), Err(Mismatch::ExtraWrite(object)));
    assert_eq!(Memory::default().refines(&start), Err(Mismatch::Objects));
    let (nan, other_nan) = (Some(0x7fc0_0000), Some(0xffc0_0001));
    assert_eq!(stored(Scalar::F32, nan).refines(&stored(Scalar::F32, other_nan)), Ok(()));
    assert!(stored(Scalar::I32, nan).refines(&stored(Scalar::I32, other_nan)).is_err());
    assert_eq!(stored(Scalar::I16, Some(0xffc1)).refines(&stored(Scalar::BF16, Some(0x7fc0))), Ok(()));
    for nan in [0x7e00, 0x7c01] {
        assert!(stored(Scalar::I16, Some(0x7c00)).refines(&stored(Scalar::F16, Some(nan))).is_err());
    }

    start.protect(object).unwrap();
    assert_eq!(start.store(object, Scalar::I8, 1, Some(9)), Err(Trap::ReadOnly(object)));
}

use itertools::{Itertools, iproduct};
use vplan_ir::target::{Price, Target, Work};
use vplan_ir::{
    Access, BinaryOp, Builder, CastOp, Flags, FloatPredicate, Function, GroupSum, Inst, InstKind, IntPredicate,
    Intrinsic, Op, ReduceOp, Scalar, Type, Value, verify,
};
use vplan_legalize::{Contract, InstructionSet, Lack, Operation, legalize};

use crate::support::{INTEGERS, check, function, insts};

const ELEMENTS: [Scalar; 5] = [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64, Scalar::F32];

/// One width, several, and too few elements.
fn sets() -> [InstructionSet; 4] {
    let smallest = InstructionSet::smallest(128);
    let poor = smallest.clone().without_element(Scalar::I8).without_element(Scalar::I32).without_element(Scalar::F64);
    [smallest.clone(), smallest.with_width(64).with_width(256), InstructionSet::smallest(64), poor]
}

/// A function that takes and gives scalars of the smallest set alone. `build` gets values of any types, put together from those.
fn wrapped(types: &[Type], build: impl FnOnce(&mut Builder<'_>, &[Value]) -> Value) -> Function {
    let outer = |element: Scalar| if element.is_int() { Scalar::I64 } else { element };
    function(&[Scalar::Ptr.into()], |ir, array| {
        let mut input = |ty: Type| {
            let mut value = ir.poison(ty);
            for lane in 0..ty.lanes() {
                let is_odd = !ty.element().is_regular();
                let argument = ir.function.add_argument(if is_odd { outer(ty.element()) } else { ty.element() }.into());
                let scalar = ir.resize(argument, ty.element(), false);
                value = if ty.is_vector() { ir.insert(value, scalar, lane) } else { scalar };
            }
            value
        };
        let inputs = types.iter().map(|&ty| input(ty)).collect_vec();
        let result = build(ir, &inputs);
        let ty = ir.ty(result);
        let mut last = result;
        for lane in (0..ty.lanes()).filter(|_| ty != Type::VOID) {
            let scalar = if ty.is_vector() { ir.extract(result, lane) } else { result };
            let scalar = ir.resize(scalar, outer(ty.element()), false);
            let index = ir.int(Scalar::I64, lane.into());
            let address = ir.ptr_add(array[0], index, 8, Flags::empty());
            last = ir.store(address, scalar, Access::aligned(8));
        }
        last
    })
}

/// Legalization must succeed, stay within the set, and refine the function.
fn within(set: &InstructionSet, before: &Function, runs: usize) -> Function {
    let contract = Contract::from(set.clone());
    let refusal = || legalize(&mut before.clone(), &contract, |_| false);
    let after = check(before, &contract, runs).unwrap_or_else(|| panic!("{:?}\n{before}", refusal()));
    assert_eq!(contract.check(&after, |_| false), []);
    after
}

fn count(function: &Function, wanted: impl Fn(&InstKind) -> bool) -> usize {
    insts(function).filter(|(_, inst)| wanted(&inst.kind)).count()
}

#[test]
fn every_operation_comes_down_to_the_smallest_set() {
    let ops = (BinaryOp::ALL.iter().map(|&op| Op::from(op)))
        .chain(CastOp::ALL.iter().map(|&op| op.into()))
        .chain(Intrinsic::ALL.iter().map(|&op| op.into()))
        .chain(IntPredicate::ALL.iter().map(|&op| op.into()))
        .chain(FloatPredicate::ALL.iter().map(|&op| op.into()))
        .chain([Op::FNeg, Op::Freeze, Op::Select]);
    let elements = [&INTEGERS[..], &[Scalar::F32, Scalar::F64]].concat();
    let sets = sets();
    let mut checked = 0;
    for (op, &from, &to, lanes) in iproduct!(ops, &elements, &elements, [0, 3]) {
        let mut types = vec![Type::vector(from, lanes); op.arity()];
        if op == Op::Select {
            types[0] = types[0].with_element(Scalar::BOOL);
        }
        let build = |ir: &mut Builder<'_>, operands: &[Value]| {
            ir.push(Inst::new(InstKind::Op(op), operands), Type::vector(to, lanes))
        };
        let rotates_odd = matches!(op, Op::Intrinsic(Intrinsic::FShl | Intrinsic::FShr)) && !from.is_regular();
        if rotates_odd || verify(&function(&types, build)).is_err() {
            continue;
        }
        let before = wrapped(&types, build);
        let runs = if op.is_division() { 400 } else { 40 };
        within(&sets[0], &before, runs);
        if lanes > 0 {
            within(&sets[1 + checked % 3], &before, runs);
            checked += 1;
        }
    }
    assert!(checked > 500, "{checked}");
}

#[test]
fn powers_of_two_divide_without_leaving_vectors() {
    use BinaryOp::*;
    let ty = Type::vector(Scalar::I8, 16);
    for (op, power) in iproduct!([Mul, UDiv, URem, SDiv, SRem], [1, 2, 64, 128]) {
        let before = function(&[ty], |ir, operands| {
            let power = ir.int(ty, power);
            ir.op(op, &[operands[0], power])
        });
        let after = within(&InstructionSet::smallest(128), &before, 50);
        let is_negative = power == 128 && matches!(op, SDiv | SRem);
        assert_eq!(count(&after, |kind| *kind == InstKind::Extract) > 0, is_negative, "{after}");
    }
}

#[test]
fn masks_and_vectors_of_any_length_are_moved_and_reduced() {
    let mut random = fastrand::Rng::with_seed(1);
    let tests = sets()[0].clone().with(Operation::Reduce(ReduceOp::Or), &[Scalar::BOOL]);
    let sets = sets().into_iter().chain([tests]).collect_vec();
    for (set, from, to, lanes) in iproduct!(&sets, &ELEMENTS[..4], ELEMENTS, [1, 2, 7, 20]) {
        let picks = (0..lanes).map(|_| random.u32(..2 * lanes)).collect_vec();
        let before = function(&[Scalar::Ptr.into(); 3], |ir, arrays| {
            let load = |ir: &mut Builder<'_>, element: Scalar| {
                [0, 1].map(|side| ir.load(Type::vector(element, lanes), arrays[side], Access::aligned(8)))
            };
            let compared = load(ir, *from);
            let less = ir.op(IntPredicate::Ult, &compared);
            let greater = ir.op(IntPredicate::Sgt, &compared);
            let mixed = ir.shuffle(less, greater, picks.iter().copied());
            let any = ir.reduce(ReduceOp::Or, Flags::empty(), &[mixed]);
            let all = ir.reduce(ReduceOp::And, Flags::empty(), &[less]);
            let mask = ir.insert(mixed, all, lanes / 2);
            let bits = ir.bitcast(mask, Scalar::Int(lanes as u8));
            let bits = ir.op(Intrinsic::BitReverse, &[bits]);
            let reversed = ir.bitcast(bits, ir.ty(mask));
            let mask = ir.op(Op::Select, &[any, reversed, greater]);
            let [left, right] = load(ir, to);
            let shuffled = ir.shuffle(left, right, picks.iter().copied());
            let chosen = ir.op(Op::Select, &[mask, shuffled, right]);
            ir.store(arrays[2], chosen, Access::aligned(8));
            bits
        });
        within(&set.clone().with_scalar_type(Scalar::Int(lanes as u8)), &before, 6);
    }
}

#[test]
fn bits_are_regrouped_between_any_two_types() {
    let shapes = |bits: u32| {
        let elements = [1, 4, 8, 16, 24, 32, 48, 64].map(Scalar::Int).into_iter().chain([Scalar::F32]);
        let vectors =
            elements.filter(move |it| bits.is_multiple_of(it.bits())).map(move |it| Type::vector(it, bits / it.bits()));
        vectors.chain([Scalar::Int(bits as u8).into()]).collect_vec()
    };
    for (set, bits) in iproduct!(&sets(), [8, 32, 48]) {
        for (from, to) in iproduct!(shapes(bits), shapes(bits)) {
            within(set, &wrapped(&[from], |ir, operands| ir.bitcast(operands[0], to)), 8);
        }
    }
}

#[test]
fn odd_integers_touch_only_their_own_bytes() {
    for bits in [1, 5, 24, 40, 56, 63] {
        let before = function(&[Scalar::Ptr.into(); 2], |ir, arrays| {
            let loaded = ir.load(Scalar::Int(bits), arrays[0], Access::aligned(8));
            ir.store(arrays[1], loaded, Access::aligned(8))
        });
        within(&InstructionSet::smallest(128), &before, 4);
    }
}

#[test]
fn an_added_operation_is_used_and_its_spare_lanes_do_no_harm() {
    let words = Type::vector(Scalar::I32, 3);
    let uses = |operation: Operation, element: Scalar, kind: InstKind, types: &[Type], ty: Type| {
        let before = wrapped(types, |ir, operands| ir.push(Inst::new(kind.clone(), operands), ty));
        let set = InstructionSet::smallest(128).with_width(64);
        let occurs = |set: &InstructionSet| {
            let after = within(set, &before, 200);
            let has_vector = |inst: &Inst| inst.operands.iter().any(|&operand| after.ty(operand).is_vector());
            insts(&after).filter(|(_, inst)| inst.kind == kind && has_vector(inst)).count()
        };
        assert_eq!([occurs(&set), occurs(&set.clone().with(operation, &[element]))], [0, 1], "{before}");
    };
    for op in [Op::from(BinaryOp::UDiv), BinaryOp::Shl.into(), Intrinsic::UMin.into()] {
        uses(op.into(), Scalar::I32, InstKind::Op(op), &[words; 2], words);
    }
    for op in [ReduceOp::Add, ReduceOp::Mul, ReduceOp::SMin] {
        uses(Operation::Reduce(op), Scalar::I32, InstKind::Reduce(op), &[words], Scalar::I32.into());
    }
    let floats = [Scalar::F32.into(), words.with_element(Scalar::F32)];
    uses(Operation::Reduce(ReduceOp::FAdd), Scalar::F32, InstKind::Reduce(ReduceOp::FAdd), &floats, floats[0]);
    let extend = Op::from(CastOp::SExt);
    let shorts = words.with_element(Scalar::I16);
    uses(Operation::Convert(extend, Scalar::I32), Scalar::I16, InstKind::Op(extend), &[shorts], words);
    let dot = GroupSum::DotWords;
    uses(Operation::GroupSum(dot), Scalar::I16, InstKind::GroupSum(dot), &[Type::vector(Scalar::I16, 6); 2], words);
}

#[test]
fn an_added_conversion_brings_the_type_of_its_result() {
    let narrow = Op::from(CastOp::FpTrunc);
    let operation = Operation::Convert(narrow, Scalar::F16);
    let before = function(&[Scalar::Ptr.into(); 2], |ir, arrays| {
        let floats = ir.load(Type::vector(Scalar::F32, 4), arrays[0], Access::aligned(4));
        let halves = ir.cast(CastOp::FpTrunc, floats, Scalar::F16);
        ir.store(arrays[1], halves, Access::aligned(2))
    });
    let set = InstructionSet::smallest(128).with_scalar(operation, &[Scalar::F32]).with(operation, &[Scalar::F32]);
    let conversions = |set: &InstructionSet| count(&within(set, &before, 10), |kind| *kind == InstKind::Op(narrow));
    // Four halves fill no register of 128 bits.
    assert_eq!(conversions(&set), 4);
    assert_eq!(conversions(&set.with_width(64)), 1);
}

#[test]
#[should_panic = "`zext` needs the type of its result"]
fn a_conversion_is_refused_without_its_result() {
    let _ = InstructionSet::smallest(128).with(CastOp::ZExt, &[Scalar::I8]);
}

#[test]
fn a_masked_access_has_no_other_form() {
    let ty = Type::vector(Scalar::I32, 7);
    let before = function(&[Scalar::Ptr.into(); 2], |ir, arrays| {
        let values = ir.load(ty, arrays[0], Access::aligned(4));
        let zeros = ir.int(ty, 0);
        let mask = ir.op(IntPredicate::Slt, &[values, zeros]);
        let loaded = ir.masked_load(arrays[1], mask, values, Access::aligned(4));
        ir.masked_store(arrays[0], loaded, mask, Access::aligned(4))
    });
    let smallest = InstructionSet::smallest(128);
    assert!(check(&before, &smallest.clone().into(), 1).is_none());
    assert_eq!(smallest.target().price(Work::MaskedStore, Scalar::I32, 4), Price::IMPOSSIBLE);

    let set = smallest.with(Operation::MaskedLoad, &[Scalar::I32]).with(Operation::MaskedStore, &[Scalar::I32]);
    assert_eq!(count(&within(&set, &before, 20), |kind| matches!(kind, InstKind::MaskedStore(_))), 2);
    assert_ne!(set.target().price(Work::MaskedStore, Scalar::I32, 4), Price::IMPOSSIBLE);
    assert_eq!(set.target().price(Work::MaskedStore, Scalar::I16, 8), Price::IMPOSSIBLE);
}

#[test]
fn the_checker_names_each_instruction_and_what_it_lacks() {
    let mut made = Vec::new();
    let long = Type::vector(Scalar::I8, 96);
    let function = function(&[Type::vector(Scalar::I8, 16)], |ir, bytes| {
        let sum = ir.op(BinaryOp::Add, &[bytes[0], bytes[0]]);
        made = vec![ir.op(BinaryOp::Mul, &[sum, sum]), ir.permute(sum, [0; 96])];
        sum
    });
    let found =
        |contract: &Contract| contract.check(&function, |_| false).iter().map(|it| (it.value, it.lack)).collect_vec();
    let contract = Contract::from(InstructionSet::smallest(128));
    assert_eq!(found(&contract), [(made[0], Lack::Operation), (made[1], Lack::Type(long))]);
    assert_eq!(found(&Contract::new(128, |_, inst, _| inst.op() != Some(BinaryOp::Mul.into()))), found(&contract));
    let rest = contract.check(&function, |value| value == made[0]);
    assert!(matches!(&rest[..], [only] if only.to_string().ends_with("`: it has no type `<96 x i8>`")), "{rest:?}");
}

#[test]
fn the_hosts_own_code_stays_and_keeps_its_types() {
    let mut own = Value::default();
    let before = function(&[Scalar::F16.into()], |ir, halves| {
        let sum = ir.op(BinaryOp::FAdd, &[halves[0], halves[0]]);
        own = ir.op(Intrinsic::Floor, &[sum]);
        ir.cast(CastOp::FpExt, own, Scalar::F32)
    });
    let mut after = before.clone();
    let set = InstructionSet::smallest(128);
    let error = legalize(&mut after, &set.clone().into(), |value| value == own).unwrap_err();
    assert_eq!(error.lack, Lack::Type(Scalar::F16.into()));
    assert_eq!(after.to_string(), before.to_string());

    let contract = Contract::from(set.with_scalar_type(Scalar::F16));
    assert_eq!(legalize(&mut after, &contract, |value| value == own), Ok(true));
    verify(&after).unwrap();
    assert_eq!(contract.check(&after, |_| false).iter().map(|it| it.value).collect_vec(), [own]);
    assert_eq!(legalize(&mut after, &contract, |value| value == own), Ok(false));
}

#[test]
fn work_costs_what_it_is_legalized_to() {
    let machine = Target::named("x86-64-v2").unwrap();
    let target = InstructionSet::smallest(128).target_on(&machine);
    let price = |target: &Target, op: Op, lanes: u32| target.price(Work::Op(op), Scalar::I32, lanes);
    let add = Op::from(BinaryOp::Add);
    assert_eq!(price(&target, add, 8), price(&machine, add, 4) * 2);
    let spelled_out = price(&machine, IntPredicate::Slt.into(), 4) + price(&machine, Op::Select, 4);
    assert_eq!(price(&target, Intrinsic::SMin.into(), 4), spelled_out);
    assert_eq!(price(&target, add, 1 << 20), price(&machine, add, 4) * (1 << 18));
    assert_eq!(price(&target, BinaryOp::FAdd.into(), 4), Price::IMPOSSIBLE);
    assert_eq!(target.price(Work::Gather, Scalar::I32, 4), Price::IMPOSSIBLE);
    // Half a register is read lane by lane.
    let load = |lanes: u32| target.price(Work::Load, Scalar::I16, lanes).weight();
    assert!(load(4) > load(8) * 3);
}

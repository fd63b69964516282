//! Every target has a price for all work, and the prices agree with what is known of the machines.

use itertools::{Itertools, iproduct};
use vplan_ir::target::{Cycles, Price, Target, Work};
use vplan_ir::{BinaryOp, CastOp, FloatPredicate, GroupSum, IntPredicate, Intrinsic, Op, ReduceOp, Scalar};

const INTS: [Scalar; 7] =
    [Scalar::BOOL, Scalar::Int(7), Scalar::I8, Scalar::I16, Scalar::Int(24), Scalar::I32, Scalar::I64];
const FLOATS: [Scalar; 2] = [Scalar::F32, Scalar::F64];
const LANES: [u32; 7] = [1, 2, 4, 8, 16, 32, 64];

fn x86(cpu: &str, features: &str, bits: Option<u32>) -> Target {
    Target::for_machine("x86_64-linux-gnu", Some(cpu), None, Some(features), bits).unwrap()
}

fn named(name: &str) -> Target {
    Target::named(name).unwrap()
}

/// Each table, also at less than its own width and without some of its features.
fn targets() -> Vec<Target> {
    let cpus =
        ["x86-64", "x86-64-v2", "sandybridge", "x86-64-v3", "skylake", "znver3", "x86-64-v4", "skx", "knl", "znver4"];
    let on_x86 = iproduct!(cpus, [128, 256, 512]).map(|(cpu, bits)| x86(cpu, "", Some(bits)));
    on_x86.chain([named("aarch64")]).collect()
}

/// All work that a back end can always do, with each type that it takes.
fn all_work() -> Vec<(Work, Scalar)> {
    let kind = |is_float| if is_float { &FLOATS[..] } else { &INTS[..] };
    let any = [&INTS[..], &FLOATS, &[Scalar::Ptr]].concat();
    let mut all = vec![(Work::Branch, Scalar::Void)];
    let mut add = |work, elements: &[Scalar]| all.extend(elements.iter().map(|&element| (work, element)));
    for &op in BinaryOp::ALL {
        add(Work::Op(op.into()), kind(op.is_float()));
        add(Work::ByConstant(op), kind(op.is_float()));
    }
    IntPredicate::ALL.iter().for_each(|&op| add(Work::Op(op.into()), &[&INTS[..], &[Scalar::Ptr]].concat()));
    FloatPredicate::ALL.iter().for_each(|&op| add(Work::Op(op.into()), &FLOATS));
    for &op in Intrinsic::ALL {
        if op.changes_type() {
            INTS.iter().for_each(|&to| add(Work::Convert(op.into(), to), kind(op.takes_floats())));
        } else {
            add(Work::Op(op.into()), kind(op.takes_floats()));
        }
    }
    ReduceOp::ALL.iter().for_each(|&op| add(Work::Reduce(op), kind(op.name().starts_with('f'))));
    add(Work::Op(Op::FNeg), &FLOATS);
    use Work::{Broadcast, Load, Pack, Reverse, Splice, Store, TestMask, Unpack};
    let moves =
        [Work::Op(Op::Select), Work::Op(Op::Freeze), Load, Store, Broadcast, Reverse, Splice, Unpack, Pack, TestMask];
    let records = (2..=8).flat_map(|fields| [Work::Interleave(fields), Work::Deinterleave(fields)]);
    moves.into_iter().chain(records).for_each(|work| add(work, &any));
    for (&op, &from, &to) in iproduct!(CastOp::ALL, &any, &any).filter(|&(&op, &from, &to)| is_cast(op, from, to)) {
        add(Work::Convert(op.into(), to), &[from]);
    }
    all
}

fn is_cast(op: CastOp, from: Scalar, to: Scalar) -> bool {
    match op {
        CastOp::Trunc => from.is_int() && to.is_int() && from.bits() > to.bits(),
        CastOp::ZExt | CastOp::SExt => is_cast(CastOp::Trunc, to, from),
        CastOp::FpExt => (from, to) == (Scalar::F32, Scalar::F64),
        CastOp::FpTrunc => is_cast(CastOp::FpExt, to, from),
        CastOp::FpToSi | CastOp::FpToUi => from.is_float() && to.is_int(),
        CastOp::SiToFp | CastOp::UiToFp => from.is_int() && to.is_float(),
        CastOp::PtrToInt => from == Scalar::Ptr && to.is_int(),
        CastOp::IntToPtr => from.is_int() && to == Scalar::Ptr,
        _ => from.bits() == to.bits() && (from == Scalar::Ptr) == (to == Scalar::Ptr),
    }
}

fn time(target: &Target, work: Work, element: Scalar, lanes: u32) -> f64 {
    target.price(work, element, lanes).throughput().as_f64()
}

/// The numbers of lanes at which the target can do `work`.
fn possible(target: &Target, work: Work, element: Scalar) -> Vec<u32> {
    LANES.into_iter().filter(|&lanes| target.price(work, element, lanes) != Price::IMPOSSIBLE).collect()
}

#[test]
fn all_work_has_a_bounded_price() {
    for (target, (work, element), lanes) in iproduct!(&targets(), all_work(), LANES) {
        let price = target.price(work, element, lanes);
        let bound = Cycles::whole(60 * u64::from(lanes));
        let place = format_args!("{} at {}: {work} of {lanes} x {element}", target.name, target.vector_bits);
        assert!(price.throughput() <= bound && price.latency <= bound, "{place}: {price:?}");
    }
}

#[test]
fn arithmetic_and_memory_are_never_free() {
    let is_real = |&(work, element): &(Work, Scalar)| match work {
        Work::Op(Op::Binary(_) | Op::ICmp(_) | Op::Select | Op::FNeg) | Work::ByConstant(_) => element != Scalar::BOOL,
        _ => matches!(work, Work::Load | Work::Store | Work::Interleave(_) | Work::Deinterleave(_) | Work::Branch),
    };
    let works = all_work().into_iter().filter(is_real).collect_vec();
    for (target, &(work, element), lanes) in iproduct!(&targets(), &works, LANES) {
        assert!(time(target, work, element, lanes) > 0.0, "{}: {work} of {lanes} x {element}", target.name);
    }
}

#[test]
fn a_full_register_takes_at_most_a_cycle_and_two_take_twice_as_long() {
    for (target, (op, element)) in iproduct!(&targets(), [(BinaryOp::Xor, Scalar::I32), (BinaryOp::FAdd, Scalar::F32)])
    {
        let (work, lanes) = (Work::Op(op.into()), target.vector_bits / 32);
        assert!(time(target, work, element, lanes) <= 1.0, "{}", target.name);
        assert_eq!(target.price(work, element, 2 * lanes), target.price(work, element, lanes) * 2, "{}", target.name);
        assert_eq!(target.price(Work::Broadcast, element, 64), target.price(Work::Broadcast, element, lanes));
    }
}

#[test]
fn latencies_are_those_of_the_instructions() {
    let latency = |name, op: Op, element| named(name).price(Work::Op(op), element, 1).latency.as_f64();
    assert_eq!(latency("x86-64-v3", BinaryOp::Add.into(), Scalar::I64), 1.0);
    assert_eq!(latency("x86-64-v3", BinaryOp::Mul.into(), Scalar::I32), 3.0);
    assert_eq!(latency("x86-64-v3", Intrinsic::SMax.into(), Scalar::I32), 2.0);
    assert_eq!(latency("x86-64-v3", Intrinsic::FMulAdd.into(), Scalar::F32), 4.0);
    assert_eq!(latency("x86-64-v2", Intrinsic::FMulAdd.into(), Scalar::F32), 8.0);
    assert_eq!(latency("aarch64", BinaryOp::FAdd.into(), Scalar::F64), 2.0);
}

#[test]
fn library_calls_are_dear() {
    let is_call = |target: &Target, op: Op| time(target, Work::Op(op), Scalar::F32, 4) >= 40.0;
    assert!(targets().iter().all(|target| is_call(target, BinaryOp::FRem.into())));
    assert!(is_call(&named("x86-64"), Intrinsic::Ceil.into()));
    assert!(!is_call(&named("x86-64-v2"), Intrinsic::Ceil.into()));
    assert!(is_call(&x86("x86-64", "+avx2", None), Intrinsic::Fma.into()));
    assert!(!is_call(&x86("x86-64", "+avx2", None), Intrinsic::FMulAdd.into()));
    assert!(!is_call(&x86("x86-64", "+fma", None), Intrinsic::Fma.into()));
}

#[test]
fn masked_accesses_need_an_instruction() {
    for work in [Work::MaskedLoad, Work::MaskedStore] {
        assert_eq!(possible(&named("x86-64-v2"), work, Scalar::F32), []);
        assert_eq!(possible(&named("aarch64"), work, Scalar::F32), []);
        assert_eq!(possible(&named("x86-64-v3"), work, Scalar::F64), LANES[1..]);
        assert_eq!(possible(&named("x86-64-v3"), work, Scalar::I16), []);
        assert_eq!(possible(&named("x86-64-v4"), work, Scalar::I8), LANES[1..]);
        assert_eq!(possible(&x86("knl", "", None), work, Scalar::I8), []);
    }
}

#[test]
fn the_avx2_masked_store_is_slow_unless_the_cpu_is_known_to_be_intels() {
    let store = |cpu| time(&x86(cpu, "", None), Work::MaskedStore, Scalar::F32, 8);
    assert!(store("x86-64-v3") >= 12.0 && store("znver3") >= 12.0);
    assert!(store("haswell") <= 2.0 && store("znver4") <= 2.0);
}

#[test]
fn gathers_and_scatters_need_an_instruction() {
    for cpu in ["x86-64", "x86-64-v3", "haswell", "znver3"] {
        assert_eq!(possible(&x86(cpu, "", None), Work::Gather, Scalar::F32), [], "{cpu}");
    }
    assert_eq!(possible(&x86("skylake", "", None), Work::Gather, Scalar::F32), LANES[1..]);
    assert_eq!(possible(&x86("skylake", "", None), Work::Scatter, Scalar::F32), []);
    assert_eq!(possible(&x86("skx", "+prefer-no-gather", None), Work::Gather, Scalar::F32), []);
    assert_eq!(possible(&named("x86-64-v4"), Work::Scatter, Scalar::Ptr), LANES[2..]);
    assert_eq!(possible(&named("x86-64-v4"), Work::Gather, Scalar::I16), []);
    assert!(time(&x86("znver4", "", None), Work::Gather, Scalar::F32, 16) > 16.0);
    assert!(time(&x86("icelake-server", "", None), Work::Gather, Scalar::F32, 16) < 16.0);
}

#[test]
fn sums_of_groups_need_an_instruction() {
    use GroupSum::*;
    let lanes = |target: Target, sum: GroupSum| possible(&target, Work::GroupSum(sum), Scalar::Int(sum.operand_bits()));
    let arm = |features| Target::for_machine("aarch64-linux-gnu", None, None, Some(features), None).unwrap();
    assert_eq!(lanes(named("x86-64"), AbsDiffBytes), [16]);
    assert_eq!(lanes(x86("sandybridge", "", None), AbsDiffBytes), [16]);
    assert_eq!(lanes(named("x86-64-v4"), AbsDiffBytes), [16, 32, 64]);
    assert_eq!(lanes(x86("x86-64-v4", "", None), DotWords), [8, 16]);
    assert_eq!(lanes(x86("knl", "", None), DotWords), [8, 16]);
    assert_eq!(lanes(named("x86-64"), DotBytePairs), []);
    assert_eq!(lanes(named("x86-64-v2"), DotBytePairs), lanes(named("x86-64-v2"), AbsDiffBytes));
    assert_eq!(lanes(named("x86-64-v4"), DotBytePairs), [16, 32, 64]);
    assert_eq!(lanes(named("x86-64-v4"), DotMixedBytes), []);
    assert_eq!(lanes(x86("alderlake", "", None), DotMixedBytes), [16, 32]);
    assert_eq!(lanes(x86("znver4", "", None), DotMixedBytes), [16, 32, 64]);
    assert_eq!(lanes(x86("znver4", "", None), DotSignedBytes), []);
    assert_eq!(lanes(arm(""), DotUnsignedBytes), []);
    assert_eq!(lanes(arm("+dotprod"), DotUnsignedBytes), [8, 16]);
    assert_eq!(lanes(arm("+dotprod"), DotMixedBytes), []);
    assert_eq!(lanes(arm("+i8mm"), DotMixedBytes), [8, 16]);
    assert_eq!(lanes(arm("+i8mm"), AbsDiffBytes), []);
}

#[test]
fn odd_questions_have_answers() {
    let (target, add) = (named("x86-64-v3"), Work::Op(BinaryOp::Add.into()));
    assert_eq!(target.price(add, Scalar::Int(24), 12), target.price(add, Scalar::I32, 16));
    assert_eq!(target.price(Work::Load, Scalar::Ptr, 0), target.price(Work::Load, Scalar::I64, 1));
    assert_eq!(target.price(add, Scalar::I8, u32::MAX), Price::IMPOSSIBLE);
    assert_eq!(target.price(add, Scalar::F32, 4), Price::IMPOSSIBLE);
    assert_eq!(possible(&target, Work::Interleave(9), Scalar::I8), []);
    assert_eq!(possible(&target, Work::Deinterleave(1), Scalar::I8), []);
    assert_eq!(possible(&x86("x86-64", "-sse", None), add, Scalar::I32), [1]);
}

#[test]
fn halves_have_a_price_wherever_floats_do() {
    for (target, half, (work, element), lanes) in
        iproduct!(&targets(), [Scalar::F16, Scalar::BF16], all_work(), [1, 2, 16])
    {
        let (work, element) = match work {
            Work::Convert(Op::Cast(CastOp::Bitcast), _) => continue,
            Work::Convert(op, Scalar::F32) => (Work::Convert(op, half), element),
            _ if element == Scalar::F32 => (work, half),
            _ => continue,
        };
        let time = time(target, work, element, lanes);
        assert!(time <= 150.0 * f64::from(lanes), "{}: {work} of {lanes} x {element} takes {time}", target.name);
    }
}

#[test]
fn each_extension_makes_halves_cheaper() {
    let add = |target: &Target, half| time(target, Work::Op(BinaryOp::FAdd.into()), half, 32);
    let arm = |features| Target::for_machine("aarch64-linux-gnu", Some("generic"), None, Some(features), None).unwrap();
    for (half, without, with) in [
        (Scalar::F16, x86("x86-64", "+avx2", None), x86("x86-64", "+avx2,+f16c", None)),
        (Scalar::F16, x86("icelake-server", "", None), x86("sapphirerapids", "", None)),
        (Scalar::BF16, x86("cascadelake", "", None), x86("cooperlake", "", None)),
        (Scalar::F16, arm(""), arm("+fullfp16")),
        (Scalar::BF16, arm(""), arm("+bf16")),
    ] {
        assert!(add(&with, half) < add(&without, half), "{half} on {}", with.name);
    }
}

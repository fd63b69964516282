use itertools::iproduct;
use vplan_ir::target::{Processor, Target};
use vplan_ir::{Access, BinaryOp, Function, Inst, InstKind, Op, Scalar, TargetInst, Type};
use vplan_legalize::{Contract, price};

use crate::support::{check, function, insts};

fn llvm(cpu: &str) -> Contract {
    Contract::llvm(Processor::resolve("x86_64", Some(cpu), None, None))
}

fn has(function: &Function, wanted: TargetInst) -> bool {
    insts(function).any(|(_, inst)| inst.kind == InstKind::Target(wanted))
}

#[test]
fn packed_accesses_touch_only_the_lanes_that_are_on() {
    let mut access = Access::aligned(1);
    access.is_packed = true;
    let types = [(Scalar::I8, 8), (Scalar::I16, 8), (Scalar::F32, 8), (Scalar::I64, 4), (Scalar::F64, 4)];
    for ((element, lanes), cpu) in iproduct!(types, ["x86-64-v3", "skylake", "znver4"]) {
        let ty = Type::vector(element, lanes);
        let operands = [Scalar::Ptr.into(), ty, ty.with_element(Scalar::BOOL)];
        let store = function(&operands, |ir, it| ir.masked_store(it[0], it[1], it[2], access));
        let load = function(&operands, |ir, it| ir.masked_load(it[0], it[2], it[1], access));
        for (before, own) in [(store, TargetInst::Vpcompress), (load, TargetInst::Vpexpand)] {
            let after = check(&before, &llvm(cpu), 600).unwrap();
            assert!(has(&after, if cpu == "znver4" { own } else { TargetInst::Vpermd }), "{after}");
        }
    }
}

#[test]
fn a_fill_takes_a_row_of_a_table() {
    for (ty, is_total) in iproduct!([Type::vector(Scalar::F32, 8), Type::vector(Scalar::I64, 4)], [false, true]) {
        let operands = [ty, ty, ty.with_element(Scalar::BOOL)];
        let before = function(&operands, |ir, it| ir.push(Inst::new(InstKind::Fill { is_total }, it), ty));
        for (cpu, has_avx2) in [("x86-64-v2", false), ("x86-64-v3", true), ("x86-64-v4", true)] {
            assert_eq!(has(&check(&before, &llvm(cpu), 600).unwrap(), TargetInst::Vpermd), has_avx2);
        }
    }
}

#[test]
fn guards_change_no_result() {
    let types = [(Scalar::I8, 2), (Scalar::I8, 8), (Scalar::I32, 8), (Scalar::F64, 4), (Scalar::I8, 64)];
    for (element, lanes) in types {
        let ty = Type::vector(element, lanes);
        let before = function(&[Scalar::Ptr.into(), ty.with_element(Scalar::BOOL)], |ir, arguments| {
            let mask = ir.op(Op::Freeze, &[arguments[1]]);
            let (idle, zeros) = (ir.poison(ty), ir.int(ty, 0));
            let loaded = ir.masked_load(arguments[0], mask, idle, Access::aligned(1));
            let zeroed = ir.op(Op::Select, &[mask, loaded, zeros]);
            let spread = ir.permute(zeroed, (0..lanes).map(|lane| lane | 1 | (lanes / 2)));
            ir.masked_store(arguments[0], spread, mask, Access::aligned(1));
            spread
        });
        let after = check(&before, &llvm("znver4"), 50).unwrap();
        assert!(insts(&after).any(|(_, inst)| inst.kind == InstKind::Fence), "{after}");
    }
}

#[test]
fn a_packed_store_is_priced_in_the_form_that_its_cpu_gets() {
    let stores = |cpu: &str| {
        let target = Target::for_machine("x86_64", Some("haswell"), Some(cpu), None, None).unwrap();
        let own = price::packed_store(&target, Type::vector(Scalar::I32, 8));
        own.busy(vplan_ir::target::Unit::Integer)
    };
    // Pieces choose their addresses, and a masked store does not.
    assert!(stores("znver3") > stores("haswell") * 2);
}

#[test]
fn records_of_four_fields_are_transposed_where_that_is_cheaper() {
    let types = [(Scalar::I8, 16), (Scalar::I8, 64), (Scalar::I16, 16), (Scalar::F32, 4), (Scalar::I32, 8)];
    for ((element, lanes), (field, shift)) in iproduct!(types, [(0, 0), (1, 0), (2, 0), (3, 0), (0, 1), (1, 1), (2, 1)])
    {
        let before = function(&[Type::vector(element, 4 * lanes)], |ir, it| {
            let place = |lane| if lane < 3 * lanes { lane } else { lane + shift };
            let fields = (0..4 - shift).map(|field| ir.permute(it[0], (0..lanes).map(|lane| place(4 * lane + field))));
            fields.collect::<Vec<_>>()[field]
        });
        for (cpu, is_transposed) in [("x86-64", false), ("x86-64-v3", true), ("x86-64-v4", false)] {
            let after = check(&before, &llvm(cpu), 20).unwrap();
            assert_eq!(insts(&after).count() > insts(&before).count(), is_transposed, "{after}");
        }
    }
    let target = Target::named("x86-64-v3").unwrap();
    let bytes = Type::vector(Scalar::I8, 32);
    let by_llvm = target.price(vplan_ir::target::Work::Deinterleave(4), Scalar::I8, 32);
    assert!(
        price::transposed_load(&target, bytes, 4, &[0, 1, 2, 3], 0).unwrap().throughput() * 2 < by_llvm.throughput()
    );
    assert_eq!(price::transposed_load(&target, bytes, 4, &[0, 3], 0), None);
}

#[test]
fn records_of_four_and_eight_fields_are_made_by_zips() {
    let types = [(Scalar::I8, 16), (Scalar::I8, 32), (Scalar::I16, 16), (Scalar::F32, 4), (Scalar::I32, 8)];
    for ((element, lanes), factor) in iproduct!(types, [4, 8]) {
        let before = function(&[Type::vector(element, factor * lanes)], |ir, it| {
            ir.permute(it[0], (0..factor * lanes).map(|place| place % factor * lanes + place / factor))
        });
        for (cpu, is_zipped) in [("x86-64", true), ("x86-64-v3", true), ("x86-64-v4", false)] {
            let after = check(&before, &llvm(cpu), 20).unwrap();
            assert_eq!(insts(&after).count() > insts(&before).count(), is_zipped, "{after}");
        }
    }
}

#[test]
fn records_of_eight_and_sixteen_fields_are_taken_apart_by_zips() {
    for ((element, lanes), factor) in iproduct!([(Scalar::I8, 16), (Scalar::I16, 16), (Scalar::I32, 8)], [8, 16]) {
        let before = function(&[Type::vector(element, factor * lanes)], |ir, it| {
            let records = ir.op(Op::Freeze, &[it[0]]);
            let fields: Vec<_> =
                (0..factor).map(|field| ir.permute(records, (0..lanes).map(|lane| lane * factor + field))).collect();
            // Each field has another weight in this.
            let mix = |sum, field| {
                let twice = ir.op(BinaryOp::Add, &[sum, sum]);
                let thrice = ir.op(BinaryOp::Add, &[twice, sum]);
                ir.op(BinaryOp::Add, &[thrice, field])
            };
            fields.into_iter().reduce(mix).unwrap()
        });
        for cpu in ["x86-64", "x86-64-v3"] {
            let after = check(&before, &llvm(cpu), 20).unwrap();
            assert!(insts(&after).count() > insts(&before).count(), "{after}");
        }
    }
}

#[test]
fn a_lookup_finds_each_entry_of_tables_of_any_size() {
    let elements = [Scalar::I8, Scalar::I16, Scalar::F32];
    for (element, entries, lanes) in iproduct!(elements, [1, 7, 16, 17, 33, 64, 200, 256], [4, 16, 32]) {
        let before = function(&[Type::vector(element, entries), Type::vector(Scalar::I8, lanes)], |ir, it| {
            let ty = Type::vector(element, lanes);
            let size = ir.int(Scalar::I8, entries.min(255).into());
            let sizes = ir.splat(size, lanes);
            let indices = if entries < 256 { ir.op(BinaryOp::URem, &[it[1], sizes]) } else { it[1] };
            ir.push(Inst::new(InstKind::Lookup, &[it[0], indices]), ty)
        });
        let arm = Contract::llvm(Processor::resolve("aarch64", None, None, None));
        for (contract, shuffles) in
            [(llvm("x86-64"), false), (llvm("x86-64-v2"), true), (llvm("x86-64-v3"), true), (arm, true)]
        {
            let after = check(&before, &contract, 30).unwrap();
            assert_eq!(insts(&after).any(|(_, inst)| matches!(inst.kind, InstKind::Target(_))), shuffles, "{after}");
        }
    }
}

//! Work across lanes, on small plans with known results.

use itertools::iproduct;
use vplan::Plan;
use vplan_ir::interpret::{Interpreter, Memory};
use vplan_ir::target::Target;
use vplan_ir::{Builder, Flags, Function, InstKind, IntPredicate, ReduceOp, Scalar};
use vplan_recipes::{Opcode, Recipe, ValueId, ValueType, Width};

use crate::lower;

/// Each has 24 lanes, cut into parts in another way.
const WIDTHS: [Width; 3] = [Width { vf: 2, uf: 12 }, Width { vf: 4, uf: 6 }, Width { vf: 8, uf: 3 }];
const NUMBERS: [i64; 24] = [0, 0, 0, 0, 0, 7, 0, 0, 0, -2, 3, 0, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0];

/// A function that returns the `i64` which `build` makes of a vector of [`NUMBERS`], and of the mask of those that are not 0.
fn lowered(
    width: Width,
    target: &Target,
    build: impl Fn(&mut vplan::Builder<'_>, ValueId, ValueId) -> ValueId,
) -> Function {
    let mut function = Function::new("f", &[], Scalar::I64.into());
    let entry = function.add_block();
    let exit = function.add_block();
    let mut ir = Builder::new(&mut function, exit);
    let result = ir.phi(Scalar::I64, &[]);
    ir.ret(Some(result));

    let mut plan = Plan::new("test");
    let mut builder = plan.at_end(plan.preheader());
    let lanes = NUMBERS.map(|number| builder.count(number));
    let numbers = builder.instruction(Opcode::Lanes, Flags::empty(), &lanes, ValueType::varying(Scalar::I64, width));
    let mask = builder.op(IntPredicate::Ne, &[numbers, lanes[0]]);
    let value = build(&mut builder, numbers, mask);
    builder.push(Recipe::Leave { to: Some(exit), phis: vec![result], values: [value][..].into() });
    plan.verify().unwrap();

    let first = lower(&plan, &mut function, target).blocks[0];
    Builder::new(&mut function, entry).jump(first);
    vplan_ir::verify(&function).unwrap();
    function
}

/// Checks the result at every width, with and without the instructions of AVX2.
#[track_caller]
fn check(expected: i64, build: impl Fn(&mut vplan::Builder<'_>, ValueId, ValueId) -> ValueId) {
    for (width, name) in iproduct!(WIDTHS, ["x86-64", "x86-64-v3"]) {
        let function = lowered(width, &Target::named(name).unwrap(), &build);
        let found = Interpreter::new(&function).run(&mut Memory::default(), &[]).unwrap();
        assert_eq!(found, [Some(expected as u64)], "{width} on {name}\n{function}");
    }
}

fn locate(builder: &mut vplan::Builder<'_>, opcode: Opcode, mask: ValueId) -> ValueId {
    builder.instruction(opcode, Flags::empty(), &[mask], ValueType::uniform(Scalar::I64))
}

#[test]
fn lanes_of_a_mask_are_found_and_counted_across_parts() {
    check(5, |builder, _, mask| locate(builder, Opcode::FirstLane, mask));
    check(19, |builder, _, mask| locate(builder, Opcode::LastLane, mask));
    check(4, |builder, _, mask| locate(builder, Opcode::CountLanes, mask));
    check(9, |builder, numbers, mask| builder.across_lanes(Opcode::ExtractLastActive, &[numbers, mask]));
}

#[test]
fn an_empty_mask_has_its_first_lane_past_the_end_and_its_last_before_the_start() {
    for (opcode, expected) in [(Opcode::FirstLane, 24), (Opcode::LastLane, -1)] {
        check(expected, |builder, numbers, _| {
            let none = builder.op(IntPredicate::Ne, &[numbers, numbers]);
            locate(builder, opcode, none)
        });
    }
}

#[test]
fn scans_and_fills_carry_from_part_to_part() {
    let lane_of = |opcode: Opcode, lane: i64| {
        move |builder: &mut vplan::Builder<'_>, numbers: ValueId, mask: ValueId| {
            let operands = [builder.count(100), numbers, mask];
            let operands = &operands[..if opcode == Opcode::Fill { 3 } else { 2 }];
            let all = builder.instruction(opcode, Flags::empty(), operands, builder.plan.ty(numbers));
            let lane = builder.count(lane);
            builder.across_lanes(Opcode::ExtractLane, &[all, lane])
        }
    };
    for (lane, sum, filled) in [(4, 100, 100), (8, 107, 7), (18, 108, 3), (23, 117, 9)] {
        check(sum, lane_of(Opcode::Scan(ReduceOp::Add), lane));
        check(filled, lane_of(Opcode::Fill, lane));
    }
}

#[test]
fn a_reduction_is_spelled_out_only_for_a_target_that_lacks_it() {
    let least = |builder: &mut vplan::Builder<'_>, numbers: ValueId, _: ValueId| {
        builder.across_lanes(Opcode::ReductionResult(ReduceOp::SMin), &[numbers])
    };
    check(-2, least);
    let has_reduction = |target: &Target| {
        let function = lowered(WIDTHS[2], target, least);
        let mut insts = function.blocks().flat_map(|block| function.body(block));
        insts.any(|(_, inst)| matches!(inst.kind, InstKind::Reduce(_)))
    };
    let mut target = Target::named("x86-64-v3").unwrap();
    assert!(has_reduction(&target));
    target.expanded_reductions = ReduceOp::ALL;
    assert!(!has_reduction(&target));
}

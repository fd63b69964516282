//! Results that were worked out by hand, and each way that a run can stop.

use vplan::interpret::{Cause, Interpreter};
use vplan::recipes::{Opcode, Pattern, Recipe, Width};
use vplan::{Def, Symbol};
use vplan_ir::Scalar;
use vplan_ir::interpret::{Lane, Memory, Trap};

use crate::sample::Sample;

const DATA: [u8; 12] = [1, 2, 3, 4, 5, 0xff, 7, 8, 0xfe, 10, 11, 12];

/// The values that are handed on, and the array afterwards.
fn run(sample: &Sample, end: u64) -> Result<(Vec<Vec<Lane>>, Vec<Lane>), Cause> {
    sample.plan.verify().unwrap();
    let (mut memory, mut interpreter) = (Memory::default(), Interpreter::new(&sample.plan));
    let array = memory.allocate(DATA.len(), 1);
    memory.initialize(array, &DATA).unwrap();
    for (symbol, number) in [(Symbol::First, 0), (Symbol::Step, 4), (Symbol::End, end), (Symbol::Resume(0), array)] {
        interpreter.set_symbol(symbol, Some(number));
    }
    interpreter.fuel = 200;
    let outcome = interpreter.run(&mut memory).map_err(|stop| stop.cause)?;
    Ok((outcome.values, (0..12).map(|index| memory.load(array + index, Scalar::I8, 1).unwrap()).collect()))
}

fn stops<T>(end: u64, change: impl FnOnce(&mut Sample) -> T) -> Cause {
    let mut sample = Sample::new();
    change(&mut sample);
    run(&sample, end).unwrap_err()
}

#[test]
fn each_lane_has_an_accumulator_and_the_first_has_the_start() {
    assert_eq!(run(&Sample::new(), 12).unwrap().0[1], [104, 11, 21, 24].map(Some));
}

#[test]
fn every_width_gives_one_result() {
    for (vf, uf) in [(1, 1), (1, 3), (2, 2), (4, 1), (4, 3), (6, 2)] {
        let mut sample = Sample::new();
        sample.plan.set_width(Width { vf, uf });
        let (values, array) = run(&sample, 12).unwrap();
        assert_eq!((&values[0][..], values[1].len() as u32), (&[Some(160)][..], vf * uf));
        assert_eq!(array, [1, 2, 3, 4, 5, 5, 7, 8, 8, 10, 11, 12].map(Some));
    }
}

#[test]
fn undefined_behaviour_stops_a_run() {
    assert!(matches!(stops(16, |_| ()), Cause::Trap(Trap::OutOfBounds(_))));
    let poisoned = |s: &mut Sample, value| {
        let poison = s.plan.poison(s.plan.element(value));
        s.plan.replace_uses(value, poison);
    };
    assert_eq!(stops(12, |s| poisoned(s, s.mask)), Trap::PoisonCondition.into());
    assert_eq!(stops(12, |s| poisoned(s, s.index)), Trap::PoisonAddress.into());
    let masked = |s: &mut Sample| {
        let poison = s.plan.poison(Scalar::BOOL);
        s.edit(s.loaded, |load| load.set_mask(Some(poison)));
    };
    assert_eq!(stops(12, masked), Trap::PoisonMask.into());
}

#[test]
fn a_false_claim_stops_a_run() {
    assert_eq!(stops(12, |s| s.plan.set_max_rounds(s.region, Some(2))), Cause::TooManyRounds);
    let reverse = |load: &mut Recipe| {
        let Recipe::WidenLoad { pattern, .. } = load else { unreachable!() };
        *pattern = Pattern::Reverse;
    };
    assert_eq!(stops(12, |s| s.edit(s.loaded, reverse)), Cause::WrongPattern);
    let last_negative =
        |s: &mut Sample| s.plan.at_end(s.middle).across_lanes(Opcode::ExtractLastActive, &[s.loaded, s.mask]);
    assert_eq!(stops(4, last_negative), Cause::NoActiveLane);
}

#[test]
fn a_run_needs_inputs_and_fuel() {
    let step_by = |s: &mut Sample, new| {
        let step = s.plan.symbol(Symbol::Step, Scalar::I64);
        s.plan.replace_uses(step, new);
    };
    let by_unknown = |s: &mut Sample| {
        let unknown = s.plan.symbol(Symbol::Fresh, Scalar::I64);
        step_by(s, unknown);
    };
    assert_eq!(stops(12, by_unknown), Cause::MissingInput(Def::Symbol(Symbol::Fresh)));
    let by_zero = |s: &mut Sample| {
        // The verifier would see a constant.
        let zero = s.plan.int(Scalar::I64, 0);
        let ty = s.plan.ty(zero);
        let phi = s.plan.fresh(ty);
        s.plan.add_header_phi(s.header, zero, zero, phi);
        step_by(s, phi);
    };
    assert_eq!(stops(12, by_zero), Trap::OutOfFuel.into());
}

//! Each invariant of a plan, broken once.

use vplan::recipes::{Opcode, Recipe, ValueType, Width};
use vplan::{Fault, Place};
use vplan_ir::{BinaryOp, Scalar};

use crate::sample::Sample;

#[track_caller]
fn rejects<T>(fault: Fault, change: impl FnOnce(&mut Sample) -> T) {
    let mut sample = Sample::new();
    assert_eq!(sample.plan.verify(), Ok(()));
    change(&mut sample);
    assert_eq!(sample.plan.verify().map_err(|error| error.fault), Err(fault));
}

#[test]
fn blocks_that_are_unreachable_or_missing() {
    rejects(Fault::Unreachable, |s| s.plan.add_block("stray", None));
    rejects(Fault::Unreachable, |s| s.plan.add_block("stray", Some(s.region)));
    rejects(Fault::Unreachable, |s| s.plan.remove_block(s.end));
    rejects(Fault::Unreachable, |s| s.plan.set_exiting(s.region, s.lanes));
}

#[test]
fn edges() {
    rejects(Fault::Edge, |s| s.plan.connect(s.middle, s.plan.preheader()));
    rejects(Fault::Edge, |s| s.plan.connect(s.on, s.test));
    rejects(Fault::Edge, |s| s.plan.connect(s.plan.preheader(), s.latch));
    rejects(Fault::Edge, |s| s.plan.connect(s.on, s.latch));
}

#[test]
fn regions() {
    rejects(Fault::Region, |s| s.plan.set_exiting(s.region, s.header));
    rejects(Fault::Region, |s| s.plan.set_exiting(s.region, s.end));
    rejects(Fault::Region, |s| s.plan.connect(s.latch, s.middle));
    rejects(Fault::Region, |s| s.plan.connect(s.region, s.middle));
    rejects(Fault::Region, |s| s.plan.move_to(s.recipe(s.mask), Place::End(s.lanes)));
    rejects(Fault::Region, |s| {
        let condition = s.plan.int(Scalar::BOOL, 1);
        s.plan.at_end(s.plan.preheader()).branch(Opcode::BranchOnCond, &[condition]);
        s.plan.connect(s.plan.preheader(), s.middle);
    });
}

#[test]
fn terminators() {
    let ends: [fn(&Sample) -> _; 3] = [|s| s.latch, |s| s.test, |s| s.middle];
    for block in ends {
        rejects(Fault::Terminator, |s| s.plan.remove(s.plan.terminator(block(s)).unwrap()));
    }
    rejects(Fault::Terminator, |s| s.plan.at_end(s.on).push(Recipe::BranchOnMask { mask: s.mask }));
    rejects(Fault::Terminator, |s| s.plan.at_end(s.on).branch(Opcode::Switch, &[s.index, s.index]));
    rejects(Fault::Terminator, |s| {
        s.plan.at_end(s.end).push(Recipe::Leave { to: None, phis: Vec::new(), values: Default::default() })
    });
}

#[test]
fn placement() {
    rejects(Fault::Placement, |s| s.plan.move_to(s.recipe(s.sum), Place::End(s.header)));
    rejects(Fault::Placement, |s| s.plan.move_to(s.recipe(s.sum), s.plan.start_of(s.latch)));
    rejects(Fault::Placement, |s| s.plan.move_to(s.recipe(s.next_sum), Place::End(s.end)));
    rejects(Fault::Placement, |s| s.plan.at_end(s.latch).branch(Opcode::BranchOnCount, &[s.index, s.index]));
    rejects(Fault::Placement, |s| s.plan.edit(s.plan.users(s.address)[1], |store| store.set_mask(Some(s.mask))));
    let phis: [fn(&Sample, _) -> Recipe; 2] = [
        |s, result| Recipe::PredInstPhi { value: s.loaded, result },
        |s, result| Recipe::WidenPhi { incoming: [s.loaded; 2][..].into(), result },
    ];
    for make in phis {
        rejects(Fault::Placement, |s| {
            let result = s.plan.fresh(s.plan.ty(s.loaded));
            s.plan.insert(s.plan.start_of(s.middle), make(s, result), None)
        });
    }
}

#[test]
fn def_use() {
    rejects(Fault::DefUse, |s| s.plan.remove(s.recipe(s.loaded)));
    rejects(Fault::DefUse, |s| {
        let undefined = s.plan.fresh(s.plan.ty(s.loaded));
        s.rewire(s.next_sum, s.loaded, undefined);
    });
    rejects(Fault::DefUse, |s| s.plan.insert(Place::End(s.header), s.plan[s.recipe(s.mask)].clone(), None));
}

#[test]
fn dominance() {
    rejects(Fault::Dominance, |s| s.plan.move_to(s.recipe(s.address), Place::End(s.header)));
    rejects(Fault::Dominance, |s| s.rewire(s.mask, s.loaded, s.next_sum));
    rejects(Fault::Dominance, |s| s.rewire(s.next_sum, s.loaded, s.next_sum));
    rejects(Fault::Dominance, |s| s.rewire(s.sum, s.next_sum, s.total));
    rejects(Fault::Dominance, |s| s.rewire(s.index, s.plan[s.recipe(s.index)].operands()[0], s.index));
}

#[test]
fn types() {
    rejects(Fault::Type, |s| s.plan.set_type(s.loaded, ValueType::uniform(Scalar::I8)));
    rejects(Fault::Type, |s| s.plan.set_type(s.mask, ValueType::varying(Scalar::BOOL, Width { vf: 4, uf: 1 })));
    rejects(Fault::Type, |s| s.plan.set_type(s.total, ValueType::uniform(Scalar::I32)));
    rejects(Fault::Type, |s| s.rewire(s.next_sum, s.loaded, s.mask));
    rejects(Fault::Type, |s| s.rewire(s.loaded, s.address, s.sum));
    rejects(Fault::Type, |s| s.plan.edit(s.recipe(s.loaded), |load| load.set_mask(Some(s.sum))));
    rejects(Fault::Type, |s| s.plan.at_end(s.middle).op(BinaryOp::FAdd, &[s.total, s.total]));
    rejects(Fault::Type, |s| s.plan.at_end(s.middle).op(BinaryOp::Add, &[s.total]));
}

#[test]
fn an_error_names_its_place() {
    let mut s = Sample::new();
    s.rewire(s.mask, s.loaded, s.next_sum);
    assert_eq!(
        s.plan.verify().unwrap_err().to_string(),
        "an operand does not dominate its use, at header, recipe 5 (Widen)"
    );
}

//! Each kind of difference, made once.

use std::sync::Arc;

use vplan::Place;
use vplan::isomorphism::{compare_plans, compare_regions};
use vplan::recipes::{Recipe, ValueType};
use vplan_ir::{Flags, Location, Scalar};

use crate::sample::Sample;

#[track_caller]
fn differs<T>(what: &str, change: impl FnOnce(&mut Sample) -> T) {
    let (left, mut right) = (Sample::new().plan, Sample::new());
    assert_eq!(compare_plans(&left, &right.plan), Ok(()));
    change(&mut right);
    assert_eq!(compare_plans(&left, &right.plan).map_err(|difference| difference.what), Err(what));
    assert!(compare_plans(&right.plan, &left).is_err());
}

#[test]
fn the_plan_itself() {
    differs("names", |s| s.plan.name.push('!'));
    differs("VFs", |s| s.plan.vfs.push(8));
    differs("UFs", |s| s.plan.ufs.push(8));
    differs("numbers of blocks", |s| s.plan.add_block("stray", None));
}

#[test]
fn blocks() {
    differs("kinds of block", |s| s.plan.set_max_rounds(s.region, Some(2)));
    differs("entries or exiting blocks", |s| s.plan.set_exiting(s.lanes, s.on));
    differs("successors", |s| s.plan.connect(s.header, s.middle));
    differs("predecessors", |s| {
        s.plan.disconnect(s.test);
        [s.on, s.end].map(|to| s.plan.connect(s.test, to))
    });
    differs("numbers of recipes", |s| s.plan.move_to(s.recipe(s.total), Place::End(s.latch)));
}

#[test]
fn recipes() {
    differs("kinds of recipe", |s| s.plan.move_to(s.recipe(s.sum), s.plan.start_of(s.header)));
    differs("flags", |s| s.edit(s.address, |recipe| *recipe.flags_mut().unwrap() = Flags::INBOUNDS));
    differs("results", |s| s.plan.set_type(s.total, ValueType::uniform(Scalar::I16)));
    differs("payloads", |s| {
        s.edit(s.loaded, |recipe| {
            let Recipe::WidenLoad { memory, .. } = recipe else { unreachable!() };
            Arc::make_mut(memory).is_readable = true;
        })
    });
    differs("locations", |s| {
        let old = s.recipe(s.mask);
        s.plan.insert(Place::Before(old), s.plan[old].clone(), Some(Location(1)));
        s.plan.remove(old);
    });
}

#[test]
fn operands() {
    differs("operands", |s| s.rewire(s.sum, s.next_sum, s.sum));
    differs("operands", |s| s.rewire(s.total, s.next_sum, s.loaded));
    differs("operands", |s| {
        let (zero, one) = (s.plan.int(Scalar::I8, 0), s.plan.int(Scalar::I8, 1));
        s.rewire(s.mask, zero, one);
    });
    differs("numbers of operands", |s| s.plan.edit(s.recipe(s.loaded), |load| load.set_mask(Some(s.mask))));
}

#[test]
fn regions() {
    let mut s = Sample::new();
    let copied = s.plan.clone_region(s.lanes, None);
    let (source, copy) = ((&s.plan, s.lanes), (&s.plan, copied.block(s.lanes).unwrap()));
    assert_eq!(compare_regions(source, copy, &|a, b| a == b), Ok(()));
    assert_eq!(compare_regions(source, copy, &|a, _| a != s.mask).unwrap_err().place, "test, recipe 0");
    assert!(compare_regions(source, (&s.plan, s.region), &|_, _| true).is_err());

    let copied = s.plan.clone_region(s.region, None);
    let compare =
        |s: &Sample| compare_regions((&s.plan, s.region), (&s.plan, copied.block(s.region).unwrap()), &|a, b| a == b);
    assert_eq!(compare(&s), Ok(()));
    s.rewire(copied.value(s.sum).unwrap(), copied.value(s.next_sum).unwrap(), s.next_sum);
    assert_eq!(compare(&s).unwrap_err().what, "operands", "the copy reads a value of its source");
}

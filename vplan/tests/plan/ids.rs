//! An id names something in one plan alone.

use std::panic::{AssertUnwindSafe, catch_unwind};

use vplan::{Plan, RecipeId};

use crate::sample::Sample;

fn has_an_id_of(plan: &Plan, other: &Plan) -> bool {
    let has_values =
        |id: RecipeId| other[id].operands().iter().chain(other[id].results()).any(|&value| plan.has_value(value));
    other.deep_order(None).into_iter().any(|block| plan.has_block(block))
        || other.recipes_in(None).into_iter().any(|id| plan.has_recipe(id) || has_values(id))
}

#[test]
fn no_two_of_a_family_share_an_id() {
    let source = Sample::new().plan;
    let (first, second) = (source.duplicate(), source.duplicate());
    let family = [first.duplicate(), second.duplicate(), source, first, second];
    for (position, plan) in family.iter().enumerate() {
        for (other_position, other) in family.iter().enumerate() {
            assert_eq!(has_an_id_of(plan, other), position == other_position);
        }
    }
}

#[test]
fn a_clone_rejects_an_id_of_its_source() {
    let sample = Sample::new();
    let clone = sample.plan.duplicate();
    let panic = catch_unwind(AssertUnwindSafe(|| clone.ty(sample.loaded))).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("belongs to another plan"));
}

#[test]
fn the_map_leads_to_the_same_places() {
    let Sample { plan, .. } = Sample::new();
    let (clone, copied) = plan.duplicate_with_ids();
    let blocks: Option<Vec<_>> = plan.deep_order(None).into_iter().map(|block| copied.block(block)).collect();
    assert_eq!(blocks, Some(clone.deep_order(None)));
    for (old, new) in plan.recipes_in(None).into_iter().zip(clone.recipes_in(None)) {
        assert_eq!(copied.recipe(old), Some(new));
        let values = |plan: &Plan, id: RecipeId| [&plan[id].operands(), plan[id].results()].concat();
        let mapped: Option<Vec<_>> = values(&plan, old).into_iter().map(|value| copied.value(value)).collect();
        assert_eq!(mapped, Some(values(&clone, new)));
    }
    assert_eq!(copied.block(clone.preheader()), None);
}

#[test]
fn ids_are_the_same_in_every_run() {
    let ids = || Sample::new().plan.duplicate().recipes_in(None);
    assert_eq!(ids(), ids());
}

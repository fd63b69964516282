//! The orders of a plan's blocks.

use vplan::recipes::Width;
use vplan::{LoopShape, Plan, RegionKind};

use crate::sample::Sample;

#[test]
fn a_shallow_order_steps_over_regions_and_a_deep_one_enters_them() {
    let s = Sample::new();
    assert_eq!(s.plan.shallow_order(None), [s.plan.preheader(), s.region, s.middle]);
    assert_eq!(s.plan.shallow_order(Some(s.region)), [s.header, s.lanes, s.latch]);
    assert_eq!(s.plan.deep_order(Some(s.region)), [s.header, s.lanes, s.test, s.on, s.end, s.latch]);
}

/// This would not end if each level searched the one below it twice.
#[test]
fn a_deep_nest_is_ordered() {
    let mut plan = Plan::new("nest");
    let mut blocks = vec![plan.preheader()];
    for _ in 0..80 {
        let before = blocks[blocks.len() - 1];
        let kind = RegionKind::Loop(LoopShape::new(Width::SCALAR));
        let (region, header) = plan.add_region("loop", "header", kind, plan.parent(before));
        plan.connect(before, region);
        blocks.extend([region, header]);
    }
    assert_eq!(plan.deep_order(None), blocks);
}

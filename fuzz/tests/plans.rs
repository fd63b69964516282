//! Generated plans: their clones, their lowering and the orders of their blocks.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use vplan::{BlockId, Plan};
use vplan_fuzz::{assert_holds, check_clones, check_lowering};
use vplan_testing::PlanCase;
use vplan_testing::fuzzing::CASE_BYTES;

#[test]
fn clones_equal_their_sources() {
    let census = assert_holds("clones", check_clones, 2500);
    assert!(census.missing().is_empty(), "{census}");
}

#[test]
fn lowered_plans_do_what_the_plans_do() {
    let census = assert_holds("lowering", check_lowering, 3000);
    assert!(census.missing().is_empty(), "{census}");
}

/// Every block, found by edges alone.
fn all_blocks(plan: &Plan) -> BTreeSet<BlockId> {
    let (mut all, mut pending) = (BTreeSet::new(), vec![plan.preheader()]);
    while let Some(block) = pending.pop() {
        if all.insert(block) {
            pending.extend(plan.successors(block).iter().copied().chain(plan.region(block).map(|region| region.entry)));
        }
    }
    all
}

/// The reverse post-order that petgraph finds, when each region directly in `region` is one node.
fn reference_order(plan: &Plan, region: Option<BlockId>, is_deep: bool) -> Vec<BlockId> {
    let mut graph: DiGraph<BlockId, ()> = DiGraph::new();
    let nodes: BTreeMap<BlockId, NodeIndex> =
        all_blocks(plan).into_iter().map(|block| (block, graph.add_node(block))).collect();
    let entry = region.map_or(plan.preheader(), |region| plan.region(region).unwrap().entry);
    for block in all_blocks(plan).into_iter().filter(|&block| plan.parent(block) == region) {
        // petgraph takes the oldest edge first, and a plan its last.
        let targets = targets(plan, block).into_iter().filter(|&to| plan.parent(to) == region).rev().unique();
        targets.for_each(|to| _ = graph.add_edge(nodes[&block], nodes[&to], ()));
    }
    let order =
        DfsPostOrder::new(&graph, nodes[&entry]).iter(&graph).map(|node| graph[node]).collect_vec().into_iter().rev();
    let inside =
        |block: BlockId| plan.region(block).filter(|_| is_deep).map(|_| reference_order(plan, Some(block), true));
    order.flat_map(|block| std::iter::once(block).chain(inside(block).into_iter().flatten())).collect()
}

/// Where the edges from a block, and from the blocks in it, go.
fn targets(plan: &Plan, block: BlockId) -> Vec<BlockId> {
    let inner = plan.region(block).map(|_| reference_order(plan, Some(block), true)).unwrap_or_default();
    let level = inner.into_iter().filter(|&inner| plan.parent(inner) == Some(block));
    plan.successors(block).iter().copied().chain(level.flat_map(|inner| targets(plan, inner))).collect()
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Short strings give the small plans that random cases seldom are.
    #[test]
    fn clones_of_any_size_equal_their_sources(bytes in prop::collection::vec(any::<u8>(), 0..CASE_BYTES / 2)) {
        check_clones(&bytes).map_err(|failure| TestCaseError::fail(failure.report))?;
    }

    #[test]
    fn orders_are_those_of_petgraph(bytes in prop::collection::vec(any::<u8>(), 0..CASE_BYTES)) {
        let plan = PlanCase::generate(&bytes).plan;
        let regions = all_blocks(&plan).into_iter().filter(|&block| plan.region(block).is_some()).map(Some);
        for region in regions.chain([None]) {
            prop_assert_eq!(plan.shallow_order(region), reference_order(&plan, region, false), "{}", plan);
            prop_assert_eq!(plan.deep_order(region), reference_order(&plan, region, true), "{}", plan);
        }
        prop_assert!(plan.deep_order(None).into_iter().sorted().eq(all_blocks(&plan)));
    }
}

/// A poison mask only makes a choice poison, where a poison length would be undefined.
#[test]
fn a_poison_condition_does_not_become_the_length_of_an_instruction() {
    let census = check_lowering(&hex::decode("dc000000000000001a6ef000fb00f100000000220000e5").unwrap()).unwrap();
    assert!(census.to_string().contains("LogicalAnd (1)"), "{census}");
}

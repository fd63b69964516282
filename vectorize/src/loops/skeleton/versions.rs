//! Puts the test that picks a version in front of its chain.

use vplan::Plan;
use vplan_ir::Value;
use vplan_recipes::{Opcode, Recipe};

use super::join::inline;
use super::probing::Prober;
use crate::counting::Fallback;
use crate::loops::import::expand;
use crate::loops::scalar::Check;
use crate::loops::stages::{Trace, Version};

/// The plan that runs `own` if its version holds, and otherwise `other` or the scalar loop.
pub fn behind_version_test(version: &Version<'_>, own: Plan, other: Option<&Plan>, trace: &mut Trace<'_, '_>) -> Plan {
    let scalar = &version.scalar;
    let mut conditions = version.assumptions.version_tests();
    // A short run is not worth a division. With spans, the scalar loop has no way back to this test.
    if !version.assumptions.has_spans() {
        conditions.extend(scalar.tests_before_dividing());
    }
    // A chain checks its own sides too, and leaves a span on any other to the scalar loop.
    if other.is_some() {
        let sides = version.assumptions.checks().filter(|&(check, _)| check == Check::Side);
        conditions.extend(sides.map(|(_, condition)| condition.clone()));
    }
    let mut plan = Plan::new("versions");
    let entry = plan.preheader();
    let Some(holds) = expand::all_hold(scalar, &mut plan, entry, &conditions) else { return own };
    plan.vfs.clone_from(&own.vfs);
    plan.ufs.clone_from(&own.ufs);
    plan.at_end(entry).branch(Opcode::BranchOnCond, &[holds]);
    for chain in [&own].into_iter().chain(other) {
        let (start, _) = inline(&mut plan, chain, &|_| None);
        plan.connect(entry, start);
    }
    if other.is_none() {
        let fallback = plan.add_block("other-stride", None);
        plan.connect(entry, fallback);
        let header_phis = scalar.analyses.function.phis(scalar.header());
        let starts = header_phis.filter_map(|(phi, inst)| Some((phi, inst.incoming(scalar.preheader)?)));
        let (phis, starts): (Vec<Value>, Vec<Value>) = starts.unzip();
        let values = starts.into_iter().map(|start| expand::live_in(scalar, &mut plan, start)).collect();
        plan.at_end(fallback).push(Recipe::Leave { to: Some(scalar.header()), phis, values });
    }
    let failed = plan.successors(entry)[1];
    let fallback = if other.is_some() { Fallback::NextVersion } else { Fallback::Scalar };
    Prober { probes: trace.probes.as_deref_mut(), version }.failed_version(&mut plan, failed, fallback);
    plan
}

//! Leaves probes in a chain, where a program is to [count](crate::Counters) its stages and its failed checks.
//!
//! Neighbouring checks share one branch. Each is tried again by itself only in the block that a
//! failure leads to, so a run that passes pays nothing for telling them apart.

use vplan::{BlockId, Plan};
use vplan_ir::analysis::{Condition, Expr};
use vplan_ir::{Location, Value};
use vplan_recipes::ValueId;

use crate::counting::{Amount, CheckKind, CountedCheck, CountedStage, Counter, Fallback, Probes};
use crate::loops::import::expand;
use crate::loops::scalar::{Assumptions, Check, ScalarLoop};
use crate::loops::stages::Version;
use crate::sequence::{Slot, StageKind};

/// Probes the chain of one version. With no list of probes, it does nothing.
pub struct Prober<'p, 'a> {
    pub probes: Option<&'p mut Probes>,
    pub version: &'p Version<'a>,
}

/// A test, with what its failure means.
struct Test {
    condition: Condition,
    kind: CheckKind,
    accesses: [Option<Location>; 2],
    number: Option<i64>,
}

impl Prober<'_, '_> {
    /// `block` is reached by the runs that have fewer than `least` iterations.
    pub fn too_few(&mut self, plan: &mut Plan, block: BlockId, least: u64) {
        let Some(probes) = &mut self.probes else { return };
        let counter = add_check(probes, CheckKind::TooFewIterations, [None; 2], Some(least as i64), Fallback::Scalar);
        probes.push(plan, block, counter, Amount::One, &[]);
    }

    /// `block` is reached by the runs that fail a test in front of all stages, which is one for so many `lanes`.
    pub fn failed_checks(&mut self, plan: &mut Plan, block: BlockId, lanes: &Expr) {
        let assumptions = &self.version.assumptions;
        self.probe(plan, block, checks(assumptions).chain(windows(assumptions, lanes)), Fallback::Scalar, None);
    }

    /// `block` is reached by the runs that skip a stage. They have failed its own tests only if it `has_work`.
    pub fn skipped_stage(&mut self, plan: &mut Plan, block: BlockId, slot: &Slot, has_work: ValueId) {
        let lanes = &slot.lanes();
        let own = windows(&self.version.assumptions, lanes).filter(|_| slot.is_checked);
        let to_repeat = self.version.to_repeat().filter(|_| slot.kind == StageKind::Overlap);
        let to_repeat = to_repeat.into_iter().flat_map(|needed| checks(needed).chain(windows(needed, lanes)));
        self.probe(plan, block, own.chain(to_repeat), Fallback::NextStage, Some(has_work));
    }

    /// `block` is reached by the runs that are not for this version.
    pub fn failed_version(&mut self, plan: &mut Plan, block: BlockId, fallback: Fallback) {
        let Version { scalar, assumptions, .. } = self.version;
        let tests = assumptions.constants().zip(assumptions.version_tests()).map(|((stride, number), condition)| {
            let location = strided_access(scalar, stride);
            Test { condition, kind: CheckKind::Stride, accesses: [location, None], number: number.as_signed() }
        });
        self.probe(plan, block, tests, fallback, None);
    }

    /// A stage starts at the iteration `first`. `ends` has each block that it is left by, with the next iteration there.
    pub fn stage(
        &mut self,
        plan: &mut Plan,
        slot: &Slot,
        first: ValueId,
        ends: impl Iterator<Item = (BlockId, ValueId)>,
    ) {
        let Some(probes) = &mut self.probes else { return };
        let iterations = probes.new_counter();
        let round = self.version.stages.known_cost(slot).map(|cost| cost.round.as_f64());
        let cycles = round.filter(|round| round.is_finite()).unwrap_or(0.0) / f64::from(slot.usual_lanes());
        probes.stages.push(CountedStage { vf: slot.width.vf, uf: slot.width.uf, cycles, iterations });
        for (block, next) in ends {
            probes.push(plan, block, iterations, Amount::Progress, &[first, next]);
        }
    }

    fn probe(
        &mut self,
        plan: &mut Plan,
        block: BlockId,
        tests: impl Iterator<Item = Test>,
        fallback: Fallback,
        only_if: Option<ValueId>,
    ) {
        let Some(probes) = &mut self.probes else { return };
        for Test { condition, kind, accesses, number } in tests {
            let counter = add_check(probes, kind, accesses, number, fallback);
            let sides = [&condition.left, &condition.right].map(|side| expand::expr(&self.version.scalar, plan, side));
            let operands: Vec<ValueId> = sides.into_iter().chain(only_if).collect();
            probes.push(plan, block, counter, Amount::Unless(condition.predicate), &operands);
        }
    }
}

/// The first access whose address moves by a multiple of `stride`. A version has a constant in its place, so this asks
/// an evolution that assumes nothing.
fn strided_access(scalar: &ScalarLoop<'_>, stride: Value) -> Option<Location> {
    let scev = Assumptions::default().evolution(scalar.analyses, scalar.id);
    let moves_by_it =
        |address| scev.affine(&scev.of(address)).is_some_and(|(it, _)| it.step.values().contains(&stride));
    scalar.loads_and_stores().find(|(_, inst)| moves_by_it(inst.operands[0])).and_then(|(_, inst)| inst.location)
}

fn add_check(
    probes: &mut Probes,
    kind: CheckKind,
    [location, other]: [Option<Location>; 2],
    number: Option<i64>,
    fallback: Fallback,
) -> Counter {
    let failures = probes.new_counter();
    probes.checks.push(CountedCheck { kind, location, other, number, fallback, failures });
    failures
}

fn checks(assumptions: &Assumptions) -> impl Iterator<Item = Test> {
    assumptions.checks().map(|(check, condition)| {
        let (kind, accesses) = match check {
            Check::TripCount => (CheckKind::TripCount, [None; 2]),
            Check::NoWrap => (CheckKind::Wrapping, [None; 2]),
            Check::Apart(accesses) => (CheckKind::Overlap, accesses),
            Check::InBounds => (CheckKind::Bounds, [None; 2]),
            Check::InPage => (CheckKind::TableAcrossPages, [None; 2]),
            Check::Side => (CheckKind::SplitRange, [None; 2]),
        };
        Test { condition: condition.clone(), kind, accesses, number: None }
    })
}

fn windows(assumptions: &Assumptions, lanes: &Expr) -> impl Iterator<Item = Test> {
    let number = lanes.as_signed().map(|lanes| lanes.max(2));
    let conditions = assumptions.windows().zip(assumptions.window_tests(lanes));
    conditions.map(move |(window, condition)| Test {
        condition,
        kind: CheckKind::Overlap,
        accesses: window.accesses,
        number,
    })
}

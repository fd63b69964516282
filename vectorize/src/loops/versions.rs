//! Copies of a loop's vector code that each assume something: the likely value of a stride that is known only at run
//! time, or the side of a [cut](super::cuts). A version also names the reshaping that the loop is read with.

use std::sync::Arc;

use itertools::Itertools;
use vplan::Plan;
use vplan_ir::analysis::{Atom, Condition, Expr, Scev};
use vplan_ir::{Function, IntPredicate, Value};
use vplan_recipes::{Memory, Opcode, Recipe};

use super::source::Source;
use crate::Reshaping;

/// How a loop is read.
#[derive(Clone, Default)]
pub(super) struct Version {
    /// What some values from before the loop are taken to be.
    pub strides: Vec<(Value, i64)>,
    pub reshaping: Option<Reshaping>,
    /// For a split range, whether it is the iterations after the cut in the middle that are meant.
    pub is_past: bool,
}

impl Version {
    fn of_strides(strides: Vec<(Value, i64)>) -> Self {
        Self { strides, ..Self::default() }
    }
}

/// A stride that has at most this many values gets a version for each.
const FEW: i128 = 2;

pub(super) fn assume(scev: &mut Scev<'_>, function: &Function, version: &Version) {
    version
        .strides
        .iter()
        .for_each(|&(value, number)| scev.assume(value, Expr::int(function.ty(value).element().bits(), number)));
}

/// The versions that are worth trying for a loop with this scalar plan.
pub(super) fn likely(source: &mut Source<'_>, plan: &Plan) -> Vec<Version> {
    let memories = plan.recipes_in(None).into_iter().filter_map(|id| plan[id].memory());
    let strided = memories.filter(|memory| memory.affine().is_some() && memory.stride().is_none()).collect_vec();
    let values =
        strided.iter().flat_map(|memory| memory.affine()).flat_map(|it| it.step.values()).unique().collect_vec();
    let function = source.analyses.function;
    if values.is_empty()
        || source.span.is_some()
        || !source.inner.is_empty()
        || values.iter().any(|&it| !function.ty(it).element().is_int())
    {
        return Vec::new();
    }
    if let [value] = values[..]
        && let (least, most) =
            source.scev.bounds(&Expr::atom(function.ty(value).bits(), Atom::Value(value))).range(false)
        && most - least < FEW
    {
        return (least..=most).map(|number| Version::of_strides(vec![(value, number as i64)])).collect();
    }
    let mut one = |atom: &Atom| matches!(atom, Atom::Value(_)).then(|| Expr::int(64, 1));
    let gains = |memory: &&Arc<Memory>| {
        let step = memory.affine().and_then(|affine| affine.step.substituted(&mut one).as_signed());
        step.is_some_and(|step| step.unsigned_abs() == memory.element.bytes()) && !walks_down_rows(source, memory)
    };
    Vec::from_iter(
        strided.iter().all(gains).then(|| Version::of_strides(values.into_iter().map(|value| (value, 1)).collect())),
    )
}

/// Whether a stride is more likely the length of a row: it is in bytes, or the loop around goes along that row.
fn walks_down_rows(source: &Source<'_>, memory: &Memory) -> bool {
    let (function, loops) = (source.analyses.function, source.analyses.loops);
    let header = loops[source.id].parent.map(|parent| loops[parent].header);
    let is_column = |factors: &[Atom]| matches!(factors, &[Atom::Value(value)] if header.is_some() && function.block_of(value) == header);
    let mut terms = memory.affine().into_iter().flat_map(|affine| affine.start.terms());
    memory.element.bytes() == 1
        || terms.any(|term| term.coefficient == memory.element.bytes() && is_column(&term.factors))
}

/// The chain that runs `own` if the source's version holds, and otherwise `other` or the scalar loop.
pub(super) fn join(source: &mut Source<'_>, own: Plan, other: Option<&Plan>) -> Plan {
    let (function, mut plan) = (source.analyses.function, Plan::new("versions"));
    let strides = source.version.strides.iter().map(|&(value, number)| {
        let bits = function.ty(value).element().bits();
        Condition::new(Expr::atom(bits, Atom::Value(value)), IntPredicate::Eq, Expr::int(bits, number))
    });
    // A chain checks its own sides too, and leaves a span on any other to the scalar loop.
    let sides = source.split.iter().filter(|_| other.is_some()).flat_map(|split| split.sides.iter().cloned());
    let (conditions, entry) = (strides.chain(sides).collect_vec(), plan.preheader());
    let Some(holds) = source.all_hold(&mut plan, entry, &conditions) else { return own };
    (plan.vfs, plan.ufs) = (own.vfs.clone(), own.ufs.clone());
    plan.at_end(entry).branch(Opcode::BranchOnCond, &[holds]);
    for chain in [&own].into_iter().chain(other) {
        let (start, _) = super::chain::inline(&mut plan, chain, &|_| None);
        plan.connect(entry, start);
    }
    if other.is_none() {
        let (scalar, header) = (plan.add_block("other-stride", None), source.blocks[0]);
        plan.connect(entry, scalar);
        let starts = function.phis(header).filter_map(|(phi, inst)| Some((phi, inst.incoming(source.preheader)?)));
        let (phis, starts): (Vec<Value>, Vec<Value>) = starts.unzip();
        let values = starts.into_iter().map(|start| source.live_in(&mut plan, start)).collect();
        plan.at_end(scalar).push(Recipe::Leave { to: Some(header), phis, values });
    }
    plan
}

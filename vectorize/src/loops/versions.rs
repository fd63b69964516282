//! Copies of a loop's vector code for the likely values of a stride that is known only at run time.

use std::sync::Arc;

use itertools::Itertools;
use vplan::Plan;
use vplan_ir::analysis::{Atom, Expr, Scev};
use vplan_ir::{BinaryOp, Function, IntPredicate, Op, Scalar, Value};
use vplan_recipes::{Memory, Opcode, Recipe};

use super::source::Source;

/// What some values from before the loop are taken to be.
pub(super) type Version = Vec<(Value, i64)>;

/// A stride that has at most this many values gets a version for each.
const FEW: i128 = 2;

pub(super) fn assume(scev: &mut Scev<'_>, function: &Function, version: &Version) {
    version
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
        return (least..=most).map(|number| vec![(value, number as i64)]).collect();
    }
    let mut one = |atom: &Atom| matches!(atom, Atom::Value(_)).then(|| Expr::int(64, 1));
    let gains = |memory: &&Arc<Memory>| {
        let step = memory.affine().and_then(|affine| affine.step.substituted(&mut one).as_signed());
        step.is_some_and(|step| step.unsigned_abs() == memory.element.bytes()) && !walks_down_rows(source, memory)
    };
    Vec::from_iter(strided.iter().all(gains).then(|| values.into_iter().map(|value| (value, 1)).collect()))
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

/// The chain that runs `own` if the version holds, and otherwise `other` or the scalar loop.
pub(super) fn join(source: &mut Source<'_>, version: &Version, own: &Plan, other: Option<&Plan>) -> Plan {
    let (function, mut plan) = (source.analyses.function, Plan::new("versions"));
    (plan.vfs, plan.ufs) = (own.vfs.clone(), own.ufs.clone());
    let (entry, mut holds) = (plan.preheader(), plan.constant(Scalar::BOOL, 1));
    for &(value, number) in version {
        let operands = [source.live_in(&mut plan, value), plan.int(function.ty(value).element(), number)];
        let mut builder = plan.at_end(entry).located(source.hints.location);
        let is_equal = builder.op(IntPredicate::Eq, &operands);
        let is_equal = builder.op(Op::Freeze, &[is_equal]);
        holds = builder.op(BinaryOp::And, &[is_equal, holds]);
    }
    plan.at_end(entry).branch(Opcode::BranchOnCond, &[holds]);
    for chain in [own].into_iter().chain(other) {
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

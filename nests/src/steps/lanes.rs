//! Whether a loop may give the lanes. The loop vectorizer is then promised that its accesses to memory are independent.

use itertools::Itertools;
use vplan_ir::{BinaryOp, Flags, InstKind, Intrinsic, Op};

use super::Refusal;
use super::split::is_rectangular;
use crate::affine::Affine;
use crate::dependence::{self, Access, Order};
use crate::term::{Shape, Term, Terms};
use crate::tree::{Loop, Pace, Statement};

/// How many loops the loop vectorizer takes within each other inside the one that gives the lanes.
const MAX_DEPTH: usize = 2;

/// It may if its iterations share nothing that is written, but for reductions in registers. `held` has the cells that loops
/// around it keep.
pub fn may_give_lanes(the_loop: &Loop, held: &[Term], given: &[Affine], terms: &Terms) -> Result<(), Refusal> {
    let inner = the_loop.body.all_loops();
    let statements = the_loop.body.statements();
    // All lanes would share one buffer.
    let has_buffer = inner.iter().chain([&the_loop]).flat_map(|it| &it.body.locals).any(|&it| !terms[it].is_scalar());
    if matches!(the_loop.pace, Pace::Every(_))
        || has_buffer
        || the_loop.depth() > 1 + MAX_DEPTH
        || !inner.iter().all(|it| is_rectangular(it, the_loop.counter))
        || statements.iter().flat_map(|it| it.inputs()).any(|input| terms[input].is_pinned)
    {
        return Err(Refusal::Form);
    }

    let is_in_register = |cell: Term| {
        terms.array_of(cell).is_scalar() || held.contains(&cell) || the_loop.registers.kept.contains(&cell)
    };
    let is_reduced = |cell: Term| {
        let mut users = statements.iter().filter(|it| it.cells(terms).contains(&cell));
        is_in_register(cell) && users.all(|it| it.target == cell && is_reduction(it, terms))
    };
    let mut accesses = Access::across(the_loop, &[], terms);
    accesses.retain(|access| !(inner.is_empty() && is_reduced(access.cell)));
    let carried = dependence::find(&accesses, &accesses, &Order::default().later_in(the_loop.counter), given, terms);
    carried.map_or(Ok(()), |found| Err(Refusal::Dependence(found)))
}

/// Whether a statement combines its target with something else, in a way that may be done in any order.
pub fn is_reduction(statement: &Statement, terms: &Terms) -> bool {
    use BinaryOp::*;
    let Shape::Compute(computation, operands) = &terms[statement.value].shape else { return false };
    let may_reorder = computation.flags.contains(Flags::REASSOC);
    let is_associative = match computation.kind {
        InstKind::Op(Op::Binary(Add | Sub | Mul | And | Or | Xor)) => true,
        InstKind::Op(Op::Intrinsic(Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax)) => true,
        InstKind::Op(Op::Binary(FAdd | FSub | FMul) | Op::Intrinsic(Intrinsic::FMulAdd)) => may_reorder,
        _ => false,
    };
    let inputs = operands.iter().chain(&statement.conditions);
    let mut users = inputs.filter(|&&input| terms[input].reads.contains(&statement.target));
    is_associative && users.next() == Some(&statement.target) && users.next().is_none()
}

//! Leaves traps and polls to the scalar loop. An access stays within the page that the scalar loop has just touched with it.

use vplan_ir::analysis::{Affine, Expr};
use vplan_ir::{Access, Inst, InstKind, Value};

use super::assumptions::{Assumption, Assumptions};
use super::scalar_loop::ScalarLoop;
use super::span::{quotient, remainder};
use crate::remark::{Blocker, Reason};

/// With longer strides, a page has too few iterations.
const MAX_STRIDE: u64 = 128;

/// What leaves every trap to the scalar loop.
pub fn containing_traps(scalar: &ScalarLoop<'_>, blockers: &mut Vec<Blocker>) -> Assumptions {
    let mut needed = Assumptions::default();
    for (value, inst) in scalar.instructions() {
        if !matches!(inst.kind, InstKind::Load(access) | InstKind::Store(access) if access.may_trap) {
            continue;
        }
        match staying_in_page(scalar, value, inst) {
            Some(own) => needed.extend(own),
            None => blockers.push(Blocker::new(Reason::MayTrap, inst.location)),
        }
    }
    needed
}

/// What has the scalar loop run as often as the host needs it to.
pub fn leaving_polls(scalar: &ScalarLoop<'_>) -> Assumptions {
    let Some(period) = scalar.hints.polls_within else { return Assumptions::default() };
    let most = u64::from(period.saturating_sub(1));
    let has_run = Assumption::Peeled { iterations: 1, may_go_back: true };
    Assumptions::from_iter([has_run, Assumption::Room(Expr::int(64, most as i64)), Assumption::AtMost(most)])
}

/// If an index wraps after all, the check that the access itself gets keeps the span from the vector code.
pub fn affine_address(scalar: &ScalarLoop<'_>, access: &Inst) -> Option<Affine> {
    let (address, _) = scalar.scev.affine(&scalar.scev.of(access.operands[0]))?;
    Some(address)
}

/// Ends each span where an access would leave the page that it touched in the iteration before the span.
///
/// The room is measured from the front of that access: its last byte going up, its first going down. Each later
/// access of the span has its front in that page too, and the rest of it lies between there and what was touched.
pub fn staying_in_page(scalar: &ScalarLoop<'_>, value: Value, access: &Inst) -> Option<Assumptions> {
    let address = affine_address(scalar, access)?;
    let stride = address.step.as_signed()?;
    if stride.unsigned_abs() > MAX_STRIDE || !scalar.always_runs(value) {
        return None;
    }
    // No scalar iteration comes before a fast path. There the page is that of the first, which is sure to get this far.
    let own_iterations = u64::from(scalar.is_fast_path());
    if scalar.is_fast_path() && !scalar.precedes_first_exits(value) {
        return None;
    }
    let has_run = Assumption::Peeled { iterations: 1, may_go_back: true };
    if stride == 0 {
        return Some(Assumptions::from_iter([has_run]));
    }
    let data = access.operands.get(1).copied().unwrap_or(value);
    let bytes = scalar.analyses.function.ty(data).element().bytes();
    let touched = address.at(&scalar.first().plus(own_iterations as i64 - 1));
    // From the last byte to the end of its page is the offset of the negated end.
    let front = if stride > 0 { -&touched.plus(bytes as i64) } else { touched };
    let room = quotient(&remainder(&front, Access::PAGE_BYTES), stride.unsigned_abs()).plus(own_iterations as i64);
    let most = (Access::PAGE_BYTES - 1) / stride.unsigned_abs() + own_iterations;
    Some(Assumptions::from_iter([has_run, Assumption::Room(room), Assumption::AtMost(most)]))
}

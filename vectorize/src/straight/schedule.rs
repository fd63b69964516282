//! Brings the members of a bundle to one point in their block.
//!
//! ```text
//! a0 = load p[0]                 a0 = load p[0]
//! store q[0], a0        =>       a1 = load p[1]
//! a1 = load p[1]                 <- the point
//!                                store q[0], a0
//! ```
//!
//! The point is after the last member, and whatever depends on an earlier member sinks below it. Nothing rises. The
//! edges of the dependence graph are not stored: operands come from the editor, and the other edges are worked out
//! when a sweep needs them. So the graph is current after every edit, and after every undo.

use rustc_hash::FxHashSet;
use vplan_ir::{Effects, Function, Inst, InstKind, Value};

use super::editor::Editor;
use super::memory::{Memory, access_of};
use crate::PackReason;

/// The most instructions and pairs of them that one sweep looks at.
const MAX_STEPS: u64 = 16_384;

/// What is to meet at one point. All of it is in one block, and none is a phi.
#[derive(Clone, Copy, Default)]
pub(super) struct Meeting<'a> {
    /// The instructions whose work is done at the point.
    pub members: &'a [Value],
    /// Whether they also stay where they are, so that their users need not move.
    pub members_stay: bool,
    /// Values that are needed at the point.
    pub above: &'a [Value],
    /// Instructions that need the result, though they may use no member yet.
    pub below: &'a [Value],
}

/// Makes room, and gives the instruction that follows the point. On failure nothing has moved.
pub(super) fn schedule(
    editor: &mut Editor<'_>,
    memory: &mut Memory<'_>,
    fuel: &mut u64,
    meeting: Meeting<'_>,
) -> Result<Value, PackReason> {
    let Meeting { members, members_stay, above, below } = meeting;
    let rank = |value: &&Value| editor.rank(**value);
    let first = *members.iter().min_by_key(rank).expect("a bundle has members");
    let last = *members.iter().chain(above).max_by_key(rank).expect("a bundle has members");
    let (end, fixed): (Value, FxHashSet<Value>) = (editor.next(last), members.iter().chain(above).copied().collect());

    let mut leaving = FxHashSet::default();
    let mut effectful = Vec::new();
    let mut sunk = Vec::new();
    let limit = fuel.saturating_sub(MAX_STEPS);
    let mut value = first;
    while value != end {
        let inst = editor.inst(value);
        let rivals: &[Value] = if inst.effects().is_empty() { &[] } else { &effectful };
        *fuel = fuel.checked_sub(1 + rivals.len() as u64).filter(|&left| left >= limit).ok_or(PackReason::TooLarge)?;
        let depends = below.contains(&value)
            || inst.operands.iter().any(|operand| leaving.contains(operand))
            || rivals.iter().any(|&earlier| must_precede(editor, memory, earlier, value));
        let is_fixed = fixed.contains(&value);
        if depends && is_fixed {
            return Err(PackReason::CannotSchedule);
        }
        let is_member = is_fixed && members.contains(&value);
        if depends || (is_member && !members_stay) {
            leaving.insert(value);
        }
        effectful.extend(((depends || is_member) && !inst.effects().is_empty()).then_some(value));
        sunk.extend(depends.then_some(value));
        value = editor.next(value);
    }
    sunk.iter().for_each(|&value| editor.move_before(value, end));
    Ok(sunk.first().copied().unwrap_or(end))
}

/// Whether an instruction has to stay before a later one, for a reason other than its result.
fn must_precede(editor: &Editor<'_>, memory: &mut Memory<'_>, earlier: Value, later: Value) -> bool {
    let a = editor.inst(earlier);
    let b = editor.inst(later);
    let first = a.effects();
    let second = b.effects();
    let touches = Effects::READS | Effects::WRITES;
    first.contains(Effects::MAY_LEAVE)
        || (first.contains(Effects::WRITES) && second.contains(Effects::MAY_LEAVE))
        || (first | second).contains(Effects::CONVERGENT)
        || is_barrier(editor.function(), a, b)
        || is_barrier(editor.function(), b, a)
        || (first.intersects(touches)
            && second.intersects(touches)
            && (first | second).contains(Effects::WRITES)
            && memory.may_overlap(editor, earlier, later))
}

/// Whether `other` must not cross `barrier`, though no effect says so.
fn is_barrier(function: &Function, barrier: &Inst, other: &Inst) -> bool {
    match barrier.kind {
        // The other may save or restore the stack.
        InstKind::Alloca { .. } => {
            matches!(other.kind, InstKind::Opaque(_) | InstKind::SaveStack | InstKind::RestoreStack)
        }
        // Scopes compare only accesses on one side of their declaration. The host may know of scopes that we do not.
        InstKind::DeclareScopes(declared) => match access_of(other).zip(function.alias_oracle.as_ref()) {
            Some((access, oracle)) => {
                let mut scopes = access.scopes.into_iter().chain(access.excluded_scopes).flat_map(|l| oracle.scopes(l));
                scopes.any(|scope| oracle.scopes(declared).contains(scope))
            }
            None => other.effects().intersects(Effects::READS | Effects::WRITES),
        },
        _ => false,
    }
}

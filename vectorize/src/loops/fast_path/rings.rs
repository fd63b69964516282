//! Finds a cursor that goes round a key, which may be short enough to be a [period](super::periods).
//!
//! ```text
//! loop { a[i] ^= key[j]; if ++j == len { j = 0 } }        bytes.zip(key.iter().cycle())
//! ```
//!
//! Nothing relies on what is found here: the period makes sure that the cursor comes round.

use itertools::{Itertools, iproduct};
use vplan_ir::{Block, Inst, InstKind, Op, Value};

use super::choices::{Choice, Counters};
use crate::exit_counter::step_of;

/// How many instructions may lie between a cursor and an address.
const MAX_DEPTH: u32 = 3;

pub struct Ring {
    /// The positions of the header's phis that go round.
    pub phis: Vec<usize>,
    /// Its steps, if the code shows them.
    pub length: Option<u64>,
}

impl Ring {
    /// A counter that says where to store, as a column does, goes round no key.
    pub fn of(counters: &Counters<'_>, blocks: &[Block]) -> Option<Self> {
        let function = counters.function;
        let insts = blocks.iter().flat_map(|&block| function.body(block)).collect_vec();
        let at_end = insts.iter().find_map(|&(value, _)| match counters.choice(value)? {
            Choice::Reset { condition, .. } => Some(condition),
            Choice::Piece { .. } => None,
        })?;
        let is_reset = |inst: &Inst| inst.op() == Some(Op::Select) && inst.operands[0] == at_end;
        let resets = insts.iter().filter(|(_, inst)| is_reset(inst)).map(|&(value, _)| value).collect_vec();
        let goes_round = |&(_, next): &(Value, Value)| resets.iter().any(|&reset| counters.follows(next, reset, 1));
        let phis = counters.phis.iter().positions(goes_round).collect_vec();
        let cursors =
            phis.iter().map(|&position| counters.phis[position].0).chain(resets.iter().copied()).collect_vec();

        let is_at_cursor = |inst: &&Inst| {
            matches!(inst.kind, InstKind::Load(_) | InstKind::Store(_))
                && cursors.iter().any(|&cursor| counters.follows(inst.operands[0], cursor, MAX_DEPTH))
        };
        let accesses = insts.iter().map(|&(_, inst)| inst).filter(is_at_cursor).collect_vec();
        if accesses.is_empty() || accesses.iter().any(|inst| matches!(inst.kind, InstKind::Store(_))) {
            return None;
        }
        let step = iproduct!(&cursors, &insts).find_map(|(&cursor, &(value, _))| step_of(function, cursor, value));
        let length = step.zip(span(counters, &resets, at_end)).and_then(|(step, span)| (span / step).try_into().ok());
        Some(Self { phis, length })
    }
}

/// The distance from what a cursor is reset to, up to the end that it is compared with or that this starts as.
fn span(counters: &Counters<'_>, resets: &[Value], at_end: Value) -> Option<i64> {
    let function = counters.function;
    let operands = |value: Value| function.inst(value).into_iter().flat_map(|inst| inst.operands.iter().copied());
    let is_invariant = |value: &Value| (counters.is_invariant)(*value);
    let firsts = resets.iter().flat_map(|&reset| operands(reset)).filter(is_invariant);
    let ends = operands(at_end).flat_map(|end| [end].into_iter().chain(operands(end))).filter(is_invariant);
    iproduct!(firsts, ends.collect_vec()).find_map(|(first, end)| step_of(function, first, end))
}

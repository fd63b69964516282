//! Fast paths: simpler copies of a loop, which do what it does as long as some guesses hold.
//!
//! ```text
//! for i in 0..n {                          data = v.data, room = v.room, len = v.len
//!     if v.len == v.room { grow(v) }       for i in 0..n {
//!     v.data[v.len] = f(a[i])        =>        if len == room { leave }
//!     v.len += 1                               data[len] = f(a[i]); len += 1; v.len = len
//! }                                        }
//! ```
//!
//! A fast path is a model, and never runs as scalar code. It is planned like any other loop, and its vector code goes in
//! front of the loop that it was made from. That code runs whole iterations only, so wherever it stops, the source loop
//! can go on. A fast path therefore has just two duties:
//!
//! - An iteration that it completes does what the source loop's does, given its [`Premises`](super::scalar::Premises).
//! - Its *entry*, the code before its loop, has no effect and cannot fault. A *guard* there may refuse the whole run.
//!
//! All fast paths of a function are built in one copy of it, on side branches that lead nowhere.

mod body;
mod calls;
mod cells;
mod choices;
mod copy;
mod fields;
mod first_exits;
mod float_pairs;
mod float_range;
mod gate;
mod guesses;
mod invariants;
mod known_counts;
mod odd_integers;
mod path;
mod periods;
mod rings;
mod simplify;

use rustc_hash::FxHashMap;
use vplan_ir::Function;
use vplan_ir::analysis::LoopId;

use super::scalar::Analyses;

pub(super) use gate::Gate;
pub(super) use path::FastPath;

/// A copy of a function that has fast paths beside its loops.
pub(super) struct FastPaths {
    pub function: Function,
    /// By the loop of the source function.
    pub gates: FxHashMap<LoopId, Gate>,
}

impl FastPaths {
    /// `None` if no loop has any.
    pub fn of(analyses: Analyses<'_>) -> Option<Self> {
        let mut copy: Option<Function> = None;
        let mut gates: FxHashMap<LoopId, Gate> = FxHashMap::default();
        let mut opened: Vec<LoopId> = Vec::new();
        for &id in analyses.loops.ids() {
            let guesses = guesses::for_loop(analyses, id);
            if guesses.is_empty() {
                continue;
            }
            let function = copy.get_or_insert_with(|| analyses.function.clone());
            if let Some(gate) = Gate::build(analyses, id, &guesses, function) {
                gates.insert(id, gate);
                opened.push(id);
            }
        }
        let mut function = copy.filter(|_| !gates.is_empty())?;
        for id in opened {
            gates.entry(id).and_modify(|gate| gate.branch_off(&mut function));
        }
        Some(Self { function, gates })
    }
}

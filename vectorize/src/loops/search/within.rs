//! Lanes from within one iteration, which the straight-line vectorizer finds in a loop that stays scalar.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use vplan_ir::analysis::LoopId;
use vplan_ir::target::Target;

use crate::loops::scalar::Analyses;
use crate::straight::{Iteration, Rehearsal, Subject};

/// What that does for the loops of one function. Each is tried once, when it is asked about.
#[derive(Default)]
pub struct Within<'a> {
    rehearsal: RefCell<Option<Rehearsal<'a>>>,
    known: RefCell<FxHashMap<LoopId, Option<Iteration>>>,
}

impl<'a> Within<'a> {
    /// `None` if it finds nothing in the loop.
    pub(super) fn of(&self, analyses: Analyses<'a>, target: &'a Target, id: LoopId) -> Option<Iteration> {
        *self.known.borrow_mut().entry(id).or_insert_with(|| {
            let Analyses { function, cfg, loops, aliasing, .. } = analyses;
            let subject = Subject { function, cfg, loops, aliasing, target };
            self.rehearsal.borrow_mut().get_or_insert_with(|| Rehearsal::new(subject)).of_loop(id)
        })
    }
}

//! Which cells a loop holds in registers (*scalar replacement*). It is decided last, since other steps would outdate it.

use itertools::Itertools;

use super::Scheduler;
use crate::affine::Affine;
use crate::constraints::{eliminate_exactly, implies};
use crate::dependence::{Access, Order};
use crate::term::Term;
use crate::tree::{Body, Loop, Pace, Registers};

/// More would not fit in the registers.
const MAX_CARRIED: usize = 16;

impl Scheduler<'_> {
    /// Decides it for each loop in a body. The cells in `outer` are in registers already.
    pub fn allocate_registers(&mut self, body: &mut Body, outer: &[Term], given: &[Affine]) {
        for the_loop in body.loops_mut() {
            let kept = self.kept_cells(the_loop, outer, given);
            let held = [outer, &kept].concat();
            let carried = self.carried_cells(the_loop, &held);
            let inside = the_loop.inside(given);
            self.allocate_registers(&mut the_loop.body, &held, &inside);
            the_loop.registers = Registers { kept, carried };
        }
    }

    /// A cell may be kept if the loop gets at it in no other way, and is sure to do what is done before and after it: a load
    /// could fault, and a store could race with another thread.
    fn kept_cells(&self, the_loop: &Loop, outer: &[Term], given: &[Affine]) -> Vec<Term> {
        let terms = &*self.terms;
        let accesses = Access::across(the_loop, &[], terms);
        let is_invariant =
            |access: &&Access<'_>| !access.loops.iter().any(|it| terms[access.cell].mentions(it.counter));
        let cells = accesses.iter().filter(is_invariant).map(|access| access.cell).unique();
        let inside = the_loop.inside(given);
        let may_keep = |&cell: &Term| {
            let (own, others): (Vec<&Access<'_>>, Vec<&Access<'_>>) = accesses.iter().partition(|it| it.cell == cell);
            let writes = own.iter().any(|access| access.writes);
            let held = Access::beside(cell, writes);
            // What is only read further in would take a register for all the time that other loops run.
            (writes || the_loop.is_innermost())
                && own.iter().any(|access| access.writes == writes && runs_in_each_iteration(access, &inside))
                && !others.iter().any(|other| held.meets(other, &Order::default(), given, terms))
        };
        cells.filter(|&cell| !terms.array_of(cell).is_scalar() && !outer.contains(&cell)).filter(may_keep).collect()
    }

    /// A cell is carried only where plain subscripts tell which writes hit it, as the code that is emitted needs.
    fn carried_cells(&mut self, the_loop: &Loop, held: &[Term]) -> Vec<[Term; 2]> {
        if !the_loop.is_innermost() || the_loop.pace != Pace::Each {
            return Vec::new();
        }
        let counter = the_loop.counter;
        let accesses = Access::across(the_loop, &[], self.terms);
        let firsts = accesses.iter().unique_by(|access| access.cell);
        let reads = firsts.filter(|access| !access.writes && self.terms[access.cell].mentions(counter));
        let mut carried: Vec<[Term; 2]> = Vec::new();
        for cell in reads.map(|access| access.cell).collect_vec() {
            let next = self.terms.substituted(cell, counter, &Affine::of(counter).plus(1));
            let terms = &*self.terms;
            let in_array = || accesses.iter().filter(|it| terms.cell(it.cell).array == terms.cell(cell).array);
            let is_clear = |write: &Access<'_>| {
                let is_told_from =
                    |other: Term| write.cell == other || terms.cell(write.cell).is_beside(terms.cell(other));
                held.contains(&write.cell) || (is_told_from(cell) && is_told_from(next))
            };
            let is_plain = |access: &Access<'_>| access.statement.is_some_and(|it| it.is_unconditional());
            if in_array().any(|it| it.cell == next)
                && in_array().any(|it| it.writes)
                && in_array().all(|it| is_plain(it) && (!it.writes || is_clear(it)))
            {
                carried.push([cell, next]);
            }
        }
        carried.truncate(MAX_CARRIED);
        carried
    }
}

/// Whether an access is made in each iteration of its outermost loop, in whose body `given` holds.
fn runs_in_each_iteration(access: &Access<'_>, given: &[Affine]) -> bool {
    let mut given = given.to_vec();
    let is_entered = |the_loop: &&Loop| {
        let is_entered = always_runs(the_loop, &given);
        given.extend_from_slice(&the_loop.bounds);
        is_entered
    };
    access.statement.is_some_and(|statement| statement.is_unconditional()) && access.loops[1..].iter().all(is_entered)
}

/// Whether a loop has an iteration wherever `given` holds.
pub fn always_runs(the_loop: &Loop, given: &[Affine]) -> bool {
    let needed = eliminate_exactly(the_loop.bounds.clone(), the_loop.counter.into());
    !matches!(the_loop.pace, Pace::Leftover(_)) && needed.is_some_and(|all| all.iter().all(|it| implies(given, it)))
}

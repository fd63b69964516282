//! Gives each counter the origin that makes its subscripts plainest. Scalar evolution counts each loop from zero, which would
//! make `for j in i..n { a[j] }` read another cell for each `i`, where it reads the same.

use itertools::Itertools;

use crate::affine::{Affine, Variable};
use crate::term::Terms;
use crate::tree::{Body, Loop};

pub fn align(body: &mut Body, terms: &mut Terms) {
    for the_loop in body.loops_mut() {
        if let Some(amount) = best_shift(the_loop, terms) {
            the_loop.shift(&amount, terms);
        }
        align(&mut the_loop.body, terms);
    }
}

/// One that takes counters out of some subscripts, and puts none into others.
fn best_shift(the_loop: &Loop, terms: &Terms) -> Option<Affine> {
    let counter = the_loop.counter;
    let cells = the_loop.body.statements().into_iter().flat_map(|statement| statement.cells(terms));
    let subscripts =
        cells.flat_map(|cell| &terms.cell(cell).subscripts).filter(|it| it.mentions(counter)).unique().collect_vec();
    let inner = the_loop.body.all_loops().iter().map(|it| it.counter).collect_vec();
    let is_outer =
        |variable: Variable| matches!(variable, Variable::Counter(it) if it != counter && !inner.contains(&it));
    let shifts = subscripts.iter().filter(|it| it.coefficient(counter).abs() == 1);
    let shifts = shifts.map(|it| it.plus(-it.constant).filtered(is_outer).times(it.coefficient(counter)));
    let savings = |amount: &Affine| {
        let old = &Affine::of(counter) - amount;
        let saving = |it: &&Affine| it.counters().count().checked_sub(it.substituted(counter, &old).counters().count());
        subscripts.iter().map(saving).sum::<Option<usize>>()
    };
    shifts.filter(|amount| savings(amount) > Some(0)).max_by_key(savings)
}

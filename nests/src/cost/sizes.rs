//! Likely values of the parameters, which give each loop about the length that is asked for.

use itertools::Itertools;

use super::Point;
use crate::affine::{Affine, Counter, Parameter, Variable};
use crate::constraints::upper_bound;
use crate::term::Terms;
use crate::tree::{Body, Loop};

/// The length of a loop that slides over its neighbours, as the taps of a filter do.
const TAPS: i64 = 7;

/// A length that the caller of a nest chooses.
#[derive(Clone, Debug)]
pub struct Size {
    /// The most iterations of a loop.
    pub count: Affine,
    pub counter: Counter,
    /// The parameter that is set to give it a length.
    parameter: Parameter,
    /// What it is expected to be, if not as long as any other.
    pub expected: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct Sizes {
    pub all: Vec<Size>,
    parameters: usize,
}

impl Sizes {
    pub fn of(body: &Body, parameters: usize, terms: &Terms) -> Self {
        let mut counts: Vec<(Affine, &Loop)> = Vec::new();
        collect_counts(body, &[], &mut counts);
        let mut all: Vec<Size> = Vec::new();
        let mut taken: Vec<Variable> = Vec::new();
        for (count, the_loop) in counts.into_iter().sorted_by_key(|(count, _)| count.terms().len()) {
            let free =
                count.terms().iter().find(|(variable, coefficient)| *coefficient > 0 && !taken.contains(variable));
            if let Some(&(Variable::Parameter(parameter), _)) = free {
                taken.extend(count.terms().iter().map(|term| term.0));
                let expected = is_window(the_loop, terms).then_some(TAPS);
                all.push(Size { count, counter: the_loop.counter, parameter, expected });
            }
        }
        Self { all, parameters }
    }

    /// The point at which each size has the length that `length` gives for its position. Other parameters are zero.
    pub fn point(&self, length: impl Fn(usize) -> i64) -> Point {
        let mut values = vec![0; self.parameters];
        for (position, size) in self.all.iter().enumerate() {
            let [so_far, _] = Point::new(values.as_slice().into(), 0).interval(&size.count);
            values[usize::from(size.parameter.0)] =
                length(position).saturating_sub(so_far) / size.count.coefficient(size.parameter);
        }
        Point::new(values.into(), (0..self.all.len()).map(length).max().unwrap_or(0))
    }

    /// The one at which all sizes have this length, but for those that are expected to have another.
    pub fn uniform(&self, length: i64) -> Point {
        self.point(|position| self.all[position].expected.unwrap_or(length))
    }
}

/// The most iterations of each loop on the way to the deepest one.
pub fn counts_to_deepest(body: &Body, domain: &[Affine]) -> Vec<Affine> {
    let Some(deepest) = body.loops().max_by_key(|it| it.depth()) else { return Vec::new() };
    most_iterations(deepest, domain)
        .into_iter()
        .chain(counts_to_deepest(&deepest.body, &deepest.inside(domain)))
        .collect()
}

fn most_iterations(the_loop: &Loop, domain: &[Affine]) -> Option<Affine> {
    let span = the_loop.span().unwrap_or_else(|| Affine::of(the_loop.counter));
    Some(upper_bound(&span, &the_loop.inside(domain))?.plus(1))
}

fn collect_counts<'t>(body: &'t Body, domain: &[Affine], counts: &mut Vec<(Affine, &'t Loop)>) {
    for the_loop in body.loops() {
        counts.extend(most_iterations(the_loop, domain).map(|count| (count, the_loop)));
        collect_counts(&the_loop.body, &the_loop.inside(domain), counts);
    }
}

/// Whether its counter is added to that of another loop in a subscript, and is in none that is written.
fn is_window(the_loop: &Loop, terms: &Terms) -> bool {
    let counter = the_loop.counter;
    let statements = the_loop.body.statements();
    let mut subscripts = statements.iter().flat_map(|it| it.reads(terms)).flat_map(|cell| &terms.cell(cell).subscripts);
    subscripts.any(|it| it.mentions(counter) && it.counters().count() > 1)
        && !statements.iter().any(|it| terms[it.target].mentions(counter))
}

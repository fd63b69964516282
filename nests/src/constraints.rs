//! Systems of affine constraints on integers, by Fourier and Motzkin's elimination.
//!
//! Each answer errs only to one side: a system that is said to be empty has no solution, and a projection has at least the
//! solutions that it should. So a constraint may be dropped wherever it would be too much work.

use itertools::Itertools;
use smallvec::SmallVec;

use crate::affine::{Affine, Variable};

/// An elimination can square the number of constraints.
const MAX_CONSTRAINTS: usize = 160;
/// Within these, the combination of two constraints cannot overflow.
const MAX_COEFFICIENT: i64 = 1 << 20;
const MAX_CONSTANT: i64 = 1 << 40;

/// Whether a form is small enough to take part in an elimination.
pub fn is_small(form: &Affine) -> bool {
    form.constant.abs() <= MAX_CONSTANT && form.terms().iter().all(|term| term.1.abs() <= MAX_COEFFICIENT)
}

/// Whether no integers satisfy all the constraints.
pub fn is_empty(mut constraints: Vec<Affine>) -> bool {
    constraints.retain(is_small);
    loop {
        if constraints.iter().any(|it| it.as_constant().is_some_and(|constant| constant < 0)) {
            return true;
        }
        let Some(variable) = cheapest_to_eliminate(&constraints) else { return false };
        constraints = eliminate(constraints, variable);
    }
}

/// The same, if each of `equations` has to be zero too. `constraints` is not called if those contradict each other.
pub fn is_empty_with(mut equations: Vec<Affine>, constraints: impl FnOnce() -> Vec<Affine>) -> bool {
    let mut solved: Vec<(Variable, Affine)> = Vec::new();
    let mut unsolved: Vec<Affine> = Vec::new();
    while let Some(equation) = equations.pop() {
        let divisor = equation.common_divisor();
        if equation.constant.checked_rem(divisor).unwrap_or(equation.constant) != 0 {
            return true;
        }
        let equation = equation.tightened();
        match equation.terms().iter().rfind(|term| term.1.abs() == 1) {
            _ if !is_small(&equation) => {}
            Some(&(variable, sign)) => {
                let value = equation.without(variable).times(-sign);
                equations = equations.iter().map(|it| it.substituted(variable, &value)).filter(is_small).collect();
                solved.push((variable, value));
            }
            None => unsolved.extend([-&equation, equation]),
        }
    }
    let mut constraints = [constraints(), unsolved].concat();
    for (variable, value) in &solved {
        constraints.retain(is_small);
        for constraint in constraints.iter_mut().filter(|it| it.mentions(*variable)) {
            *constraint = constraint.substituted(*variable, value).tightened();
        }
    }
    is_empty(constraints)
}

/// Whether `constraint` holds wherever all of `given` do.
pub fn implies(given: &[Affine], constraint: &Affine) -> bool {
    let is_at_hand = constraint.as_constant().is_some_and(|constant| constant >= 0)
        || given.iter().any(|it| constraint.distance_from(it).is_some_and(|slack| slack >= 0));
    is_at_hand || is_empty(given.iter().cloned().chain([constraint.negated().tightened()]).collect())
}

/// Those of `constraints` that `given` and the others do not imply. Of two that say the same, the earlier one stays.
pub fn without_redundant(constraints: Vec<Affine>, given: &[Affine]) -> Vec<Affine> {
    let mut all = [given, &constraints].concat();
    for position in (given.len()..all.len()).rev() {
        let constraint = all.remove(position);
        if !implies(&all, &constraint) {
            all.insert(position, constraint);
        }
    }
    all.split_off(given.len())
}

/// What the constraints say of the other variables.
pub fn eliminate(mut constraints: Vec<Affine>, variable: Variable) -> Vec<Affine> {
    let own = constraints.extract_if(.., |it| it.mentions(variable)).filter(is_small);
    let (lower, upper): (Vec<Affine>, Vec<Affine>) = own.partition(|it| it.coefficient(variable) > 0);
    for (below, above) in lower.iter().cartesian_product(&upper) {
        let sum = below.times(-above.coefficient(variable)).plus_multiple(above, below.coefficient(variable));
        let sum = sum.tightened();
        match constraints.iter().position(|it| it.terms() == sum.terms()) {
            Some(alike) => constraints[alike].constant = constraints[alike].constant.min(sum.constant),
            None if sum.as_constant().is_some_and(|constant| constant >= 0) => {}
            None if constraints.len() < MAX_CONSTRAINTS => constraints.push(sum),
            None => {}
        }
    }
    constraints
}

/// The same, if each integer solution of the result comes from one of `constraints`.
pub fn eliminate_exactly(constraints: Vec<Affine>, variable: Variable) -> Option<Vec<Affine>> {
    let has_unit_steps = constraints.iter().all(|it| it.coefficient(variable).abs() <= 1 && is_small(it));
    let drops_none = constraints.len() + constraints.len().pow(2) / 4 < MAX_CONSTRAINTS;
    (has_unit_steps && drops_none).then(|| eliminate(constraints, variable))
}

/// A form over parameters alone that `form` is at most, wherever the constraints of `domain` hold.
pub fn upper_bound(form: &Affine, domain: &[Affine]) -> Option<Affine> {
    if !form.has_counter() {
        return Some(form.clone());
    }
    let mut system = [domain, &[form - &Affine::of(Variable::Unknown)]].concat();
    for counter in system.iter().flat_map(Affine::counters).sorted().rev().dedup().collect_vec() {
        system = eliminate(system, counter.into());
    }
    let bound = |constraint: &Affine| {
        let rest = constraint.without(Variable::Unknown);
        match constraint.coefficient(Variable::Unknown) {
            -1 => Some(rest),
            // A part of what is not negative is no more than all of it.
            ..-1 => implies(domain, &rest).then_some(rest),
            _ => None,
        }
    };
    system.iter().filter_map(bound).reduce(|best, other| if implies(domain, &(&best - &other)) { other } else { best })
}

/// The same for what it is at least.
pub fn lower_bound(form: &Affine, domain: &[Affine]) -> Option<Affine> {
    Some(-&upper_bound(&-form, domain)?)
}

/// The variable whose elimination adds the fewest constraints.
fn cheapest_to_eliminate(constraints: &[Affine]) -> Option<Variable> {
    let mut bounds: SmallVec<[(Variable, [i64; 2]); 24]> = SmallVec::new();
    for &(variable, coefficient) in constraints.iter().flat_map(Affine::terms) {
        let position = bounds.iter().position(|it| it.0 == variable).unwrap_or_else(|| {
            bounds.push((variable, [0; 2]));
            bounds.len() - 1
        });
        bounds[position].1[usize::from(coefficient > 0)] += 1;
    }
    bounds.into_iter().min_by_key(|&(_, [upper, lower])| upper * lower - upper - lower).map(|(variable, _)| variable)
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;
    use crate::affine::Counter;

    fn form([first, second, constant]: [i64; 3]) -> Affine {
        let [x, y] = [0, 1].map(|source| Affine::of(Counter::of_source(source)));
        x.times(first).plus_multiple(&y, second).plus(constant)
    }

    #[test]
    fn no_system_with_a_solution_is_called_empty_and_most_others_are() {
        let rows = iproduct!(-2..=3, -3..=2, [-5, -1, 2]).map(<[i64; 3]>::from).collect_vec();
        let in_box = [[1, 0, 4], [-1, 0, 4], [0, 1, 4], [0, -1, 4]];
        let (mut without_solution, mut found) = (0, 0);
        for (&equation, &constraint) in iproduct!(&rows, &rows) {
            let at = |[a, b, c]: [i64; 3], x, y| a * x + b * y + c;
            let has_solution =
                iproduct!(-4..=4, -4..=4).any(|(x, y)| at(equation, x, y) == 0 && at(constraint, x, y) >= 0);
            let constraints = || in_box.into_iter().chain([constraint]).map(form).collect();
            let is_empty = is_empty_with(vec![form(equation)], constraints);
            assert!(!(is_empty && has_solution), "{equation:?}, {constraint:?}");
            without_solution += u32::from(!has_solution);
            found += u32::from(is_empty);
        }
        assert!(found * 100 > without_solution * 95, "{found} of {without_solution}");
    }

    #[test]
    fn a_bound_follows_a_triangle() {
        let triangle = [[1, 0, 0], [-1, 0, 9], [0, 1, 0], [1, -1, -1]].map(form);
        assert_eq!(upper_bound(&form([1, 1, 0]), &triangle), Some(Affine::number(17)));
        assert_eq!(lower_bound(&form([1, -1, 0]), &triangle), Some(Affine::number(1)));
    }
}

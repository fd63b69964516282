//! Affine forms over the counters and the parameters of a nest. Their numbers are true integers, which never wrap.

use std::ops::{Add, Neg, Sub};

use itertools::{EitherOrBoth, Itertools};
use smallvec::{SmallVec, smallvec};

/// A number that is fixed before the nest starts, by its position among all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Parameter(pub u16);

/// What a counter has to do with the loop of the source that it is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// It numbers the tiles for a cache.
    Tile,
    /// It numbers the strips of one round of lanes.
    Strip,
    /// It numbers the iterations.
    Iteration,
    /// It numbers the copies of an unrolled body.
    Copy,
}

/// The variable of a loop. Loops that come from one loop share it, as long as neither is inside the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Counter {
    /// The position of the loop among those of the source.
    pub source: u8,
    pub role: Role,
}

impl Counter {
    /// The most loops in a source.
    pub const MAX_SOURCES: usize = 32;
    /// How many counters there can be: one in each of the four roles.
    pub const COUNT: usize = 4 * Self::MAX_SOURCES;

    pub fn of_source(source: usize) -> Self {
        Self { source: source as u8, role: Role::Iteration }
    }

    pub fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// A number below [`Self::COUNT`] that no other has.
    pub fn index(self) -> usize {
        4 * usize::from(self.source) + self.role as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Variable {
    Parameter(Parameter),
    Counter(Counter),
    /// The same counter at the second of two accesses that are compared.
    Twin(Counter),
    /// The value of a form whose bounds are being looked for.
    Unknown,
}

impl From<Counter> for Variable {
    fn from(counter: Counter) -> Self {
        Self::Counter(counter)
    }
}

impl From<Parameter> for Variable {
    fn from(parameter: Parameter) -> Self {
        Self::Parameter(parameter)
    }
}

/// A sum of multiples of variables, and a constant. As a *constraint*, it says that it is at least zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Affine {
    /// Sorted, and with no coefficient of zero.
    terms: SmallVec<[(Variable, i64); 3]>,
    pub constant: i64,
}

impl Affine {
    pub fn number(constant: i64) -> Self {
        Self { terms: SmallVec::new(), constant }
    }

    pub fn of(variable: impl Into<Variable>) -> Self {
        Self { terms: smallvec![(variable.into(), 1)], constant: 0 }
    }

    pub fn terms(&self) -> &[(Variable, i64)] {
        &self.terms
    }

    pub fn counters(&self) -> impl Iterator<Item = Counter> {
        self.terms.iter().filter_map(|&(it, _)| if let Variable::Counter(counter) = it { Some(counter) } else { None })
    }

    pub fn has_counter(&self) -> bool {
        self.counters().next().is_some()
    }

    pub fn coefficient(&self, variable: impl Into<Variable>) -> i64 {
        let variable: Variable = variable.into();
        self.terms.iter().find(|term| term.0 == variable).map_or(0, |term| term.1)
    }

    pub fn mentions(&self, variable: impl Into<Variable>) -> bool {
        self.coefficient(variable) != 0
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// `self - other`, if that is a constant.
    pub fn distance_from(&self, other: &Self) -> Option<i64> {
        (self.terms == other.terms).then(|| self.constant - other.constant)
    }

    pub fn plus(&self, number: i64) -> Self {
        Self { terms: self.terms.clone(), constant: self.constant + number }
    }

    /// `None` unless each coefficient and the constant are multiples of the divisor.
    pub fn divided_by(&self, divisor: i64) -> Option<Self> {
        let is_whole = self.common_divisor() % divisor == 0 && self.constant % divisor == 0;
        let terms = self.terms.iter().map(|&(variable, coefficient)| (variable, coefficient / divisor));
        is_whole.then(|| Self { terms: terms.collect(), constant: self.constant / divisor })
    }

    pub fn times(&self, factor: i64) -> Self {
        Self::default().plus_multiple(self, factor)
    }

    /// `self + other * factor`
    pub fn plus_multiple(&self, other: &Self, factor: i64) -> Self {
        let pairs = self.terms.iter().merge_join_by(&other.terms, |mine, theirs| mine.0.cmp(&theirs.0));
        let sums = pairs.map(|pair| match pair {
            EitherOrBoth::Both(mine, theirs) => (mine.0, mine.1 + theirs.1 * factor),
            EitherOrBoth::Left(mine) => *mine,
            EitherOrBoth::Right(theirs) => (theirs.0, theirs.1 * factor),
        });
        Self { terms: sums.filter(|term| term.1 != 0).collect(), constant: self.constant + other.constant * factor }
    }

    /// The terms whose variables `keep` takes, with the constant.
    pub fn filtered(&self, keep: impl Fn(Variable) -> bool) -> Self {
        Self { terms: self.terms.iter().copied().filter(|term| keep(term.0)).collect(), constant: self.constant }
    }

    pub fn without(&self, variable: impl Into<Variable>) -> Self {
        let variable: Variable = variable.into();
        self.filtered(|other| other != variable)
    }

    pub fn substituted(&self, variable: impl Into<Variable>, value: &Self) -> Self {
        let variable: Variable = variable.into();
        match self.coefficient(variable) {
            0 => self.clone(),
            coefficient => self.without(variable).plus_multiple(value, coefficient),
        }
    }

    /// The same over the twins of these counters.
    pub fn twinned(&self, counters: &[Counter]) -> Self {
        let mut twin = self.clone();
        for (variable, _) in &mut twin.terms {
            if let Variable::Counter(counter) = *variable
                && counters.contains(&counter)
            {
                *variable = Variable::Twin(counter);
            }
        }
        twin.terms.sort_unstable();
        twin
    }

    /// The constraint that holds exactly when this one does not.
    pub fn negated(&self) -> Self {
        self.times(-1).plus(-1)
    }

    /// The greatest common divisor of the coefficients; 0 for a constant.
    pub fn common_divisor(&self) -> i64 {
        self.terms.iter().fold(0, |divisor, term| greatest_common_divisor(divisor, term.1.abs()))
    }

    /// The same constraint on integers, with the least coefficients.
    pub fn tightened(mut self) -> Self {
        let divisor = self.common_divisor();
        if divisor > 1 {
            self.terms.iter_mut().for_each(|term| term.1 /= divisor);
            self.constant = self.constant.div_euclid(divisor);
        }
        self
    }

    /// The most that its absolute value can be, if no variable's is above `limit`.
    pub fn magnitude(&self, limit: f64) -> f64 {
        self.terms.iter().map(|term| term.1.abs() as f64 * limit).sum::<f64>() + self.constant.abs() as f64
    }
}

fn greatest_common_divisor(first: i64, second: i64) -> i64 {
    if second == 0 { first } else { greatest_common_divisor(second, first % second) }
}

impl Add for &Affine {
    type Output = Affine;
    fn add(self, other: Self) -> Affine {
        self.plus_multiple(other, 1)
    }
}

impl Sub for &Affine {
    type Output = Affine;
    fn sub(self, other: Self) -> Affine {
        self.plus_multiple(other, -1)
    }
}

impl Neg for &Affine {
    type Output = Affine;
    fn neg(self) -> Affine {
        self.times(-1)
    }
}

/// A sum of products of two forms, such as an offset: each stride times its subscript.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quadratic(pub Vec<[Affine; 2]>);

impl Quadratic {
    pub fn of(form: Affine) -> Self {
        Self(vec![[Affine::number(1), form]])
    }

    pub fn as_affine(&self) -> Option<Affine> {
        self.0.iter().try_fold(Affine::default(), |sum, [left, right]| match left.as_constant() {
            Some(factor) => Some(sum.plus_multiple(right, factor)),
            None => Some(sum.plus_multiple(left, right.as_constant()?)),
        })
    }

    /// The most that its absolute value can be, if no variable's is above `limit`.
    pub fn magnitude(&self, limit: f64) -> f64 {
        self.0.iter().map(|[left, right]| left.magnitude(limit) * right.magnitude(limit)).sum()
    }
}

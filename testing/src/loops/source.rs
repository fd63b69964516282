//! Where the arguments of a generated function come from.

use fastrand::Rng;
use vplan_ir::{Scalar, low_bits};

/// A number that each input fixes. It need not be an argument: a bound may follow from a hidden trip count.
#[derive(Clone, Copy, Debug)]
pub(super) struct Variable(usize);

#[derive(Clone, Debug)]
pub(super) enum Source {
    /// From the first number to the second, both included.
    Between(i64, i64),
    /// Likewise, but often tiny or next to a multiple of a vector's length.
    TripCount(i64, i64),
    OneOf(&'static [i64]),
    /// A constant, plus multiples of earlier variables.
    Sum(i64, Vec<(i64, Variable)>),
    Data(Data),
}

/// What the elements of an array, or an argument, are like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Data {
    Any(Scalar),
    /// Floats that are whole numbers from -8 to 8, so that their sums and products do not round.
    Exact(Scalar),
}

/// What a pointer argument points into.
#[derive(Clone, Copy, Debug)]
pub(super) struct Array {
    pub data: Data,
    pub no_alias: bool,
    /// The bytes that the argument promises to be readable.
    pub readable_bytes: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Parameter {
    Number(Variable),
    Pointer(Array),
}

#[derive(Debug, Default)]
pub(super) struct Signature {
    sources: Vec<Source>,
    pub parameters: Vec<Parameter>,
    /// Whether every buffer reaches to the pointers into it, even where nothing is touched there.
    pub pointers_in_bounds: bool,
    /// Whether an array is overwritten by one of another type, which is a test only with alias tags.
    pub converts_in_place: bool,
}

/// The variables of one input.
pub(super) struct Numbers(Vec<i64>);

impl Numbers {
    pub fn get(&self, variable: Variable) -> i64 {
        self.0[variable.0]
    }
}

impl Signature {
    pub fn variable(&mut self, source: Source) -> Variable {
        self.sources.push(source);
        Variable(self.sources.len() - 1)
    }

    /// The value of a variable that is the same in every input.
    pub fn constant(&self, variable: Variable) -> Option<i64> {
        match &self.sources[variable.0] {
            Source::Between(least, greatest) => (least == greatest).then_some(*least),
            Source::Sum(constant, terms) => sum(*constant, terms, |term| self.constant(term)),
            Source::TripCount(..) | Source::OneOf(_) | Source::Data(_) => None,
        }
    }

    /// The trip counts among some numbers.
    pub fn trip_counts(&self, numbers: &Numbers) -> Vec<i64> {
        let is_count = |(source, _): &(&Source, &i64)| matches!(source, Source::TripCount(..));
        self.sources.iter().zip(&numbers.0).filter(is_count).map(|(_, &count)| count).collect()
    }

    pub fn draw(&self, rng: &mut Rng) -> Numbers {
        let mut numbers = Numbers(Vec::new());
        for source in &self.sources {
            numbers.0.push(match source {
                Source::Between(least, greatest) => rng.i64(least..=greatest),
                Source::TripCount(least, greatest) => trip_count(rng).clamp(*least, *greatest),
                Source::OneOf(choices) => choices[rng.usize(..choices.len())],
                Source::Sum(constant, terms) => sum(*constant, terms, |term| Some(numbers.get(term))).unwrap_or(0),
                Source::Data(data) => data.draw(rng.u8(..), rng) as i64,
            });
        }
        numbers
    }
}

fn sum(constant: i64, terms: &[(i64, Variable)], get: impl Fn(Variable) -> Option<i64>) -> Option<i64> {
    terms.iter().try_fold(constant, |total, &(factor, term)| Some(total.wrapping_add(factor.wrapping_mul(get(term)?))))
}

pub(super) fn trip_count(rng: &mut Rng) -> i64 {
    match rng.u8(..20) {
        0..3 => rng.i64(0..=4),
        3..9 => (rng.i64(1..=3) << rng.u32(2..=5)) + rng.i64(-1..=1),
        9..17 => rng.i64(5..=70),
        17..19 => rng.i64(70..=260),
        _ => (256 << rng.u32(0..=1)) + rng.i64(-1..=9),
    }
}

impl Data {
    pub fn ty(self) -> Scalar {
        match self {
            Self::Any(ty) | Self::Exact(ty) => ty,
        }
    }

    /// The bits of one element. All elements of a buffer have one `style`, so that some are all small and some never
    /// hold a NaN.
    pub fn draw(self, style: u8, rng: &mut Rng) -> u64 {
        let ty = self.ty();
        let is_wild = style % 4 == 3;
        let ones = low_bits(ty.bits());
        match self {
            Self::Exact(_) => ty.float_bits(rng.i8(-8..=8).into()),
            Self::Any(_) if ty.is_float() && is_wild && rng.u8(..16) == 0 => {
                ty.float_bits([f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.0, 1e30][rng.usize(..6)])
            }
            Self::Any(_) if ty.is_float() => ty.float_bits((rng.f64() - 0.4) * 10.0),
            Self::Any(_) if is_wild && rng.bool() => [0, 1, ones, ones >> 1, ones ^ (ones >> 1)][rng.usize(..5)],
            Self::Any(_) if style.is_multiple_of(4) => rng.i64(-3..=12) as u64 & ones,
            Self::Any(_) => rng.u64(..) & ones,
        }
    }
}

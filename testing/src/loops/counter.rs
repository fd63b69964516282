//! The induction that ends a loop: its type, its direction, where in its type's range it runs, and its test.

use vplan_ir::{BinaryOp, Block, Flags, IntPredicate, Scalar, Value, low_bits};

use super::maker::Maker;
use super::source::{Data, Source, Variable};

/// Which value of the counter is compared with the bound, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Test {
    /// The stepped value, in the latch.
    Next,
    /// The phi, in the latch.
    Current,
    /// The phi, in the header.
    Top,
}

/// Where in the range of its type a counter runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    NearZero,
    /// It stops just before it would wrap.
    AtLimit,
    /// It wraps, which only a test for equality allows.
    AcrossLimit,
}

#[derive(Debug)]
pub(super) struct Counter {
    pub start: Value,
    pub trips: Variable,
    pub test: Test,
    /// Whether the test is also made before the loop.
    pub is_guarded: bool,
    bound: Value,
    step: i64,
    /// Holds of the counter and the bound while the loop goes on.
    predicate: IntPredicate,
    is_signed: bool,
    /// Whether its values are small enough to index with.
    is_small: bool,
    /// For a pointer, what it points at.
    element: Option<Scalar>,
}

impl Counter {
    pub fn choose(maker: &mut Maker<'_>, most_trips: i64) -> Self {
        let choices = &mut maker.choices;
        let types = [(10, Scalar::I64), (6, Scalar::I32), (1, Scalar::I16), (3, Scalar::I8), (2, Scalar::Ptr)];
        let ty = choices.weighted(&types);
        let step = choices.weighted::<i64>(&[(20, 1), (6, -1), (2, 2), (1, -2), (1, 3), (1, -3), (1, 4), (1, 7)]);
        let test = choices.weighted(&[(14, Test::Next), (4, Test::Current), (2, Test::Top)]);
        let is_ordered = choices.chance(55);
        let is_signed = ty != Scalar::Ptr && choices.chance(50);
        let is_inclusive = is_ordered && choices.chance(30);
        // How far the bound is from the first value that fails the test.
        let slack = if is_ordered { choices.between(0, step.abs() - 1) + i64::from(is_inclusive) } else { 0 };
        let place = match choices.below(10) {
            7 | 8 if ty != Scalar::Ptr && !is_ordered => Place::AcrossLimit,
            8 | 9 if ty != Scalar::Ptr => Place::AtLimit,
            _ => Place::NearZero,
        };
        let is_guarded = test == Test::Next && choices.chance(50);
        let may_skip = (is_guarded || test == Test::Top) && slack == 0;
        let room = if is_ordered { low_bits(ty.bits().min(16) - 1) as i64 - 8 } else { 1 << ty.bits().min(16) };
        let trips = trips(maker, i64::from(!may_skip), most_trips.min(room / step.abs()));

        let (start, end) = ends(maker, ty, step, trips, place, is_signed);
        let short = step.signum() * slack + if test == Test::Current { step } else { 0 };
        let bound = maker.signature.variable(Source::Sum(-short, vec![(1, end)]));
        let element = (ty == Scalar::Ptr).then(|| maker.any_type());
        let array = element.map(|element| (maker.array(Data::Any(element), false), element.bytes()));
        let [start, bound] = [start, bound].map(|variable| match array {
            Some((array, size)) => {
                let offset = maker.variable_value(variable, Scalar::I64);
                maker.build().ptr_add(array, offset, size, Flags::empty())
            }
            None => maker.variable_value(variable, ty),
        });
        let upward = match (is_ordered, is_signed, is_inclusive) {
            (false, ..) => IntPredicate::Ne,
            (true, true, false) => IntPredicate::Slt,
            (true, true, true) => IntPredicate::Sle,
            (true, false, false) => IntPredicate::Ult,
            (true, false, true) => IntPredicate::Ule,
        };
        let predicate = if step > 0 { upward } else { upward.swapped() };
        let is_small = ty == Scalar::I8 || place == Place::NearZero;
        Self { start, trips, test, is_guarded, bound, step, predicate, is_signed, is_small, element }
    }

    /// Makes the phi, and offers it to the body.
    pub fn open(&self, maker: &mut Maker<'_>) -> Value {
        let phi = maker.header_phi(self.start);
        maker.function.set_value_name(phi, "i");
        if let Some(element) = self.element {
            maker.add_pointer_stream(phi, element);
        } else {
            maker.pool.push(phi);
            let is_plain = self.is_small && self.step > 0 && self.test == Test::Next && !self.is_signed;
            maker.current.bound = Some(self.bound).filter(|_| is_plain && maker.ty(phi) != Scalar::I8);
            if self.is_small && !maker.choices.chance(if self.step.abs() == 1 { 15 } else { 50 }) {
                maker.current.index = Some(maker.build().resize(phi, Scalar::I64, self.is_signed));
            }
        }
        phi
    }

    /// Makes the value for the next iteration.
    pub fn step(&self, maker: &mut Maker<'_>, phi: Value) -> Value {
        let next = match self.element {
            Some(element) => maker.advance(phi, self.step, element),
            None if maker.choices.chance(15) => maker.op_number(BinaryOp::Sub, phi, -self.step),
            None => maker.op_number(BinaryOp::Add, phi, self.step),
        };
        maker.carry(phi, next);
        if maker.choices.chance(15) {
            let value = maker.choices.pick(&[next, phi]);
            maker.keep_carried(value, phi, self.start);
        }
        next
    }

    /// Ends the block with the test of `value`, spelled in one of four ways.
    pub fn branch(&self, maker: &mut Maker<'_>, value: Value, stay: Block, leave: Block) -> Value {
        let (predicate, targets) = match maker.choices.chance(40) {
            false => (self.predicate, [stay, leave]),
            true => (self.predicate.inverse(), [leave, stay]),
        };
        let condition = match maker.choices.chance(20) {
            false => maker.op(predicate, &[value, self.bound]),
            true => maker.op(predicate.swapped(), &[self.bound, value]),
        };
        maker.build().branch(condition, targets[0], targets[1])
    }
}

fn trips(maker: &mut Maker<'_>, least: i64, greatest: i64) -> Variable {
    let source = if maker.choices.chance(25) {
        let count = match maker.choices.chance(50) {
            false => maker.choices.between(1, 40),
            true => maker.choices.pick(&[4, 8, 16, 17, 31, 32, 33, 64, 65, 100, 128, 255, 256, 257]),
        };
        Source::Between(count.min(greatest), count.min(greatest))
    } else {
        Source::TripCount(least, greatest)
    };
    maker.signature.variable(source)
}

/// The first value of a counter, and its value after the last iteration.
fn ends(
    maker: &mut Maker<'_>,
    ty: Scalar,
    step: i64,
    trips: Variable,
    place: Place,
    is_signed: bool,
) -> (Variable, Variable) {
    let greatest = low_bits(ty.bits() - u32::from(is_signed)) as i64;
    let limit = if step > 0 { greatest } else { !greatest };
    let (origin, direction, spread) = match place {
        Place::NearZero => (0, if is_signed { maker.choices.pick(&[1, -1]) } else { 1 }, 7),
        Place::AtLimit => (limit, -step.signum(), 2),
        Place::AcrossLimit => (limit, -step.signum(), 40),
    };
    let distance = match maker.choices.below(4) {
        0 | 1 => Source::Between(0, 0),
        2 => Source::Sum(maker.choices.between(1, spread), Vec::new()),
        _ => Source::Between(0, spread),
    };
    let distance = maker.signature.variable(distance);
    let anchor = maker.signature.variable(Source::Sum(origin, vec![(direction, distance)]));
    let is_start = place == Place::AcrossLimit || (place == Place::NearZero && step > 0);
    let other =
        maker.signature.variable(Source::Sum(0, vec![(1, anchor), (if is_start { step } else { -step }, trips)]));
    if is_start { (anchor, other) } else { (other, anchor) }
}

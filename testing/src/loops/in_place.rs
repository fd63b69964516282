//! Arrays that are converted to another element type in place, so that their strides differ and they meet at one end.

use vplan_ir::{BinaryOp, Flags, Scalar, Value};

use super::maker::Maker;
use super::source::{Data, Source};

const NARROW_AND_WIDE: &[[Scalar; 2]] =
    &[[Scalar::I16, Scalar::I32], [Scalar::I8, Scalar::I32], [Scalar::I8, Scalar::I16], [Scalar::I32, Scalar::I64]];

/// `out[i] = in[i]`, for one or two elements in each iteration. No element is overwritten before it is read.
pub(super) fn convert(maker: &mut Maker<'_>) {
    let [narrow, wide] = maker.choices.pick(NARROW_AND_WIDE);
    let widens = !maker.choices.chance(25);
    let direction: i64 = if maker.choices.chance(50) { -1 } else { 1 };
    let channels: i64 = maker.choices.pick(&[1, 1, 2]);

    // The output must not overtake the input. So the arrays meet where a widening ends, and where a narrowing starts.
    let gained = direction * channels * (wide.bytes() - narrow.bytes()) as i64;
    let lead = maker.current.trips.filter(|_| widens).map(|trips| (gained, trips));
    let slack = maker.signature.variable(Source::OneOf(&[0, 0, 1, 5, 300]));
    let slack = (direction * narrow.bytes() as i64 * if widens { 1 } else { -1 }, slack);
    let offset = maker.argument(Source::Sum(0, lead.into_iter().chain([slack]).collect()), Scalar::I64);
    let wide_array = maker.array(Data::Any(wide), true);
    let narrow_array = maker.build().ptr_add(wide_array, offset, 1, Flags::empty());
    maker.signature.converts_in_place = true;

    let start = maker.number(Scalar::I64, direction.min(0));
    let index = maker.header_phi(start);
    let next = maker.at(maker.current.header, |this| this.op_number(BinaryOp::Add, index, direction * channels));
    maker.carry(index, next);
    let mut sides = [(narrow_array, narrow), (wide_array, wide)];
    if !widens {
        sides.reverse();
    }
    for channel in 0..channels {
        let index = maker.op_number(BinaryOp::Add, index, direction * channel);
        let [from, to]: [Value; 2] =
            sides.map(|(array, ty)| maker.build().ptr_add(array, index, ty.bytes(), Flags::empty()));
        let value = maker.load_at(from, sides[0].1);
        let value = maker.convert(value, sides[1].1);
        maker.store_at(to, value);
    }
}

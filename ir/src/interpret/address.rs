//! Address arithmetic, and when its flags make it poison.

use super::{Lane, Memory};
use crate::{Flags, GepStep, Scalar, sign_extend};

/// Computes one lane of a [`Gep`](crate::Gep), from its base and from each step with its index and the index's type.
#[inline]
pub fn offset_address(
    memory: &Memory,
    flags: Flags,
    base: Lane,
    steps: impl IntoIterator<Item = (GepStep, Lane, Scalar)>,
) -> Lane {
    let base = base?;
    let no_signed_wrap = flags.intersects(Flags::NUSW | Flags::INBOUNDS);
    let mut address = base;
    let mut total = 0i64;
    for (step, index, ty) in steps {
        let (index, scale) = match step {
            GepStep::Scaled(scale) => (sign_extend(index?, ty.bits()), scale),
            GepStep::Field(bytes) => (i64::from(bytes != 0), bytes),
        };
        let offset = index.wrapping_mul(scale as i64);
        if no_signed_wrap {
            total = total.checked_add(index.checked_mul(scale as i64)?)?;
            address.checked_add_signed(offset)?;
        }
        if flags.contains(Flags::NUW) {
            address.checked_add((index as u64).checked_mul(scale)?)?;
        }
        address = address.wrapping_add_signed(offset);
        if flags.contains(Flags::INBOUNDS) && index != 0 {
            memory.object(base).filter(|object| (object.start..=object.end).contains(&address))?;
        }
    }
    Some(address)
}

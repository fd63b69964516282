//! Addresses of 32 bits. Arithmetic that may wrap is the low half of a 64-bit sum, and is affine only as long as that sum has no more.

use crate::analysis::{Atom, Expr};
use crate::{BinaryOp, Op};

pub const ADDRESS_BITS: u32 = 32;
const LAST_ADDRESS: u64 = u32::MAX as u64;

/// The sum that an atom takes the low half of, if it does.
pub(super) fn sum_behind(atom: &Atom) -> Option<&Expr> {
    match atom {
        Atom::Op(Op::Binary(BinaryOp::And), operands) if operands[1].as_constant() == Some(LAST_ADDRESS) => {
            Some(&operands[0])
        }
        _ => None,
    }
}

impl Expr {
    /// Its low half, as an address.
    pub(super) fn wrapped_address(&self) -> Self {
        Self::op(BinaryOp::And, self.unwrapped_address(), Self::int(64, LAST_ADDRESS as i64))
    }

    /// A sum that differs from this address by a multiple of 2^32, and has nothing that wraps.
    #[doc(hidden)]
    pub fn unwrapped_address(&self) -> Self {
        let plain = |atom: &Atom| {
            Some(
                sum_behind(atom)
                    .map_or_else(|| Self::atom(self.bits(), atom.clone()), |sum| sum.truncated(self.bits())),
            )
        };
        self.rebuilt(self.bits(), plain).unwrap_or_else(|| self.clone())
    }
}

//! Tells the host how wide the vectors are that new code needs.

use vplan_ir::Function;
use vplan_ir::target::Target;

/// Wider vectors are split by LLVM's back end unless the function asks for them.
const ALWAYS_LEGAL_BITS: u32 = 256;

/// Notes that `function` now has vectors of `bits` bits, and counts on the widest registers that hold them.
pub(crate) fn rely_on(function: &mut Function, bits: u32, target: &Target) {
    let needed = bits.next_power_of_two().min(target.vector_bits);
    if needed > ALWAYS_LEGAL_BITS {
        function.attrs.needed_vector_bits = function.attrs.needed_vector_bits.max(needed);
    }
}

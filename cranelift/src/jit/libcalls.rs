//! The library functions that Cranelift calls where the machine lacks an instruction for a float operation.

use cranelift_codegen::ir::{ExternalName, LibCall};
use cranelift_codegen::{CompiledCode, FinalizedRelocTarget};
use itertools::Itertools;

/// Each that the code calls, once.
pub(super) fn called_by(code: &CompiledCode) -> Vec<LibCall> {
    let calls = code.buffer.relocs().iter().filter_map(|relocation| match relocation.target {
        FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call)) => Some(call),
        _ => None,
    });
    calls.unique().collect()
}

/// The address of our own definition. The process need not have been linked with a C library that has one.
pub(super) fn definition(call: LibCall) -> Option<*const u8> {
    macro_rules! method {
        ($float:ty, $method:ident, $($operand:ident),+) => {{
            extern "C" fn function($($operand: $float),+) -> $float {
                <$float>::$method($($operand),+)
            }
            function as *const u8
        }};
    }
    Some(match call {
        LibCall::CeilF32 => method!(f32, ceil, x),
        LibCall::CeilF64 => method!(f64, ceil, x),
        LibCall::FloorF32 => method!(f32, floor, x),
        LibCall::FloorF64 => method!(f64, floor, x),
        LibCall::TruncF32 => method!(f32, trunc, x),
        LibCall::TruncF64 => method!(f64, trunc, x),
        LibCall::NearestF32 => method!(f32, round_ties_even, x),
        LibCall::NearestF64 => method!(f64, round_ties_even, x),
        LibCall::FmaF32 => method!(f32, mul_add, x, y, z),
        LibCall::FmaF64 => method!(f64, mul_add, x, y, z),
        _ => return None,
    })
}

//! What a host says that it takes.

use vplan_ir::target::Processor;
use vplan_ir::{Function, Inst, InstKind, Type};

/// Whether a host takes an instruction with a result of this type, once its vectors fit a register.
pub type Takes = fn(&Function, &Inst, Type) -> bool;

/// What a host's back end takes.
#[derive(Clone, Copy, Debug)]
pub struct Contract {
    pub(crate) register_bits: Option<u32>,
    pub(crate) takes: Takes,
    /// If the back end is LLVM, what it compiles for.
    pub(crate) llvm_processor: Option<Processor>,
}

impl Contract {
    /// A host whose vectors have at most `register_bits`, a power of two of at least 64.
    ///
    /// A lane counts as the next power of two of its bits, and as at least 8. Loads and stores get a power of two of lanes.
    /// Splitting makes shuffles, `ptr_add` and conversions between scalar integers, whatever `takes` says.
    ///
    /// # Panics
    ///
    /// If `register_bits` is no such number.
    pub fn new(register_bits: u32, takes: Takes) -> Self {
        assert!(register_bits >= 64 && register_bits.is_power_of_two(), "no register has {register_bits} bits");
        Self { register_bits: Some(register_bits), takes, llvm_processor: None }
    }

    /// LLVM 19 to 22, compiling for this processor. It takes vectors of any width.
    pub fn llvm(processor: Processor) -> Self {
        let takes: Takes = |_, inst, _| !matches!(inst.kind, InstKind::GroupSum(_) | InstKind::Fill { .. });
        Self { register_bits: None, takes, llvm_processor: Some(processor) }
    }
}

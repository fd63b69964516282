//! What a host says that it takes.

use std::fmt;
use std::sync::Arc;

use vplan_ir::target::Processor;
use vplan_ir::{Function, Inst, InstKind, Type};

use crate::InstructionSet;
use crate::expand::suits_llvm;

type Answer = dyn Fn(&Function, &Inst, Type) -> bool + Send + Sync;

#[derive(Clone)]
pub(crate) enum Takes {
    Set(Arc<InstructionSet>),
    /// The host answers for each instruction.
    Answered(Arc<Answer>),
}

/// What a host's back end takes. Most hosts make one [from](Self::from) an [`InstructionSet`].
#[derive(Clone)]
pub struct Contract {
    pub(crate) register_bits: Option<u32>,
    pub(crate) takes: Takes,
    /// If the back end is LLVM, what it compiles for.
    pub(crate) llvm_processor: Option<Processor>,
}

impl fmt::Debug for Contract {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Contract").field("register_bits", &self.register_bits).finish_non_exhaustive()
    }
}

impl From<InstructionSet> for Contract {
    /// A host that takes these types and operations, and gets no others.
    fn from(set: InstructionSet) -> Self {
        Self { register_bits: Some(set.widest()), takes: Takes::Set(Arc::new(set)), llvm_processor: None }
    }
}

impl Contract {
    /// A host whose vectors have at most `register_bits`, a power of two of at least 64. `takes` says whether it takes an
    /// instruction with a result of some type, once its vectors fit a register.
    ///
    /// A lane counts as the next power of two of its bits, and as at least 8. Loads and stores get a power of two of lanes.
    /// Splitting makes shuffles, `ptr_add` and conversions between scalar integers, whatever `takes` says.
    /// An [`InstructionSet`] has no such exceptions.
    ///
    /// # Panics
    ///
    /// If `register_bits` is no such number.
    pub fn new(register_bits: u32, takes: impl Fn(&Function, &Inst, Type) -> bool + Send + Sync + 'static) -> Self {
        assert!(register_bits >= 64 && register_bits.is_power_of_two(), "no register has {register_bits} bits");
        Self { register_bits: Some(register_bits), takes: Takes::Answered(Arc::new(takes)), llvm_processor: None }
    }

    /// LLVM 19 to 22, compiling for this processor. It takes vectors of any width.
    pub fn llvm(processor: Processor) -> Self {
        let takes = move |function: &Function, inst: &Inst, ty: Type| {
            !matches!(inst.kind, InstKind::GroupSum(_) | InstKind::Fill { .. } | InstKind::Lookup)
                && suits_llvm(&processor, function, inst, ty)
        };
        Self { register_bits: None, takes: Takes::Answered(Arc::new(takes)), llvm_processor: Some(processor) }
    }
}

//! The processor that a function is compiled for.

use vplan_ir::VectorVariant;
use vplan_ir::target::{Feature, Processor};

/// What a module and the attributes of one of its functions say about the processor.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Machine {
    /// The `target triple`; empty if the module has none.
    pub triple: String,
    /// `"target-cpu"`
    pub cpu: Option<String>,
    /// `"tune-cpu"`
    pub tune_cpu: Option<String>,
    /// `"target-features"`, such as `+avx2,-fma`.
    pub features: Option<String>,
    /// `"prefer-vector-width"`, in bits.
    pub prefer_vector_width: Option<u32>,
    /// `vscale_range`: the least and the most.
    pub vscale_range: Option<(u32, u32)>,
}

impl Machine {
    /// The instructions that all of this adds up to.
    pub fn processor(&self) -> Processor {
        Processor::resolve(&self.triple, self.cpu.as_deref(), self.tune_cpu.as_deref(), self.features.as_deref())
    }
}

/// Whether a processor may call a symbol, going by the letter after the `_ZGV` of the vector function ABI.
fn can_call(processor: &Processor, symbol: &str) -> bool {
    match symbol.strip_prefix("_ZGV").and_then(|rest| rest.chars().next()) {
        None | Some('_') => true,
        Some('b') => processor.has(Feature::Sse2),
        Some('c') => processor.has(Feature::Avx),
        Some('d') => processor.has(Feature::Avx2),
        Some('e') => processor.has(Feature::Avx512F),
        Some('n') => processor.has(Feature::Neon),
        Some(_) => false,
    }
}

/// Reads an entry of `"vector-function-abi-variant"`, such as `_ZGV_LLVM_N4v_sinf(_ZGVbN4v_sinf)`. Nothing if it
/// is masked or scalable, takes anything but one vector for each argument, or cannot run on the processor.
pub fn variant(processor: &Processor, entry: &str, arguments: usize) -> Option<VectorVariant> {
    let (mangled, symbol) = entry.strip_suffix(')').and_then(|entry| entry.split_once('(')).unwrap_or((entry, entry));
    let rest = mangled.strip_prefix("_ZGV")?;
    let (shape, _) = rest.strip_prefix("_LLVM_").or(rest.get(1..))?.strip_prefix('N')?.split_once('_')?;
    let lanes = shape.trim_end_matches('v');
    let fits = shape.len() - lanes.len() == arguments && can_call(processor, mangled) && can_call(processor, symbol);
    lanes.parse().ok().filter(|&lanes| fits && lanes > 0).map(|lanes| VectorVariant::new(symbol, lanes))
}

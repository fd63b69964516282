//! The processor that a function is compiled for.

use vplan_ir::VectorVariant;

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
}

impl Machine {
    pub(crate) fn is_x86_64(&self) -> bool {
        self.triple.starts_with("x86_64")
    }

    pub(crate) fn is_aarch64(&self) -> bool {
        matches!(self.triple.split('-').next(), Some("aarch64" | "arm64" | "arm64e"))
    }

    /// Whether the list of features turns this one on or off, if it does either.
    fn stated(&self, feature: &str) -> Option<bool> {
        let mut entries = self.features.as_deref()?.rsplit(',');
        entries.find(|entry| entry.get(1..) == Some(feature)).map(|entry| entry.starts_with('+'))
    }

    /// Whether the function surely has a feature.
    fn has(&self, feature: &str) -> bool {
        self.stated(feature).unwrap_or(matches!(feature, "sse2" | "neon"))
    }

    /// Whether the function may have a feature. Only clang lists all that a CPU implies, and its lists for x86-64 and
    /// AArch64 are told by their naming the base feature.
    pub(crate) fn may_have(&self, feature: &str) -> bool {
        let is_complete = self.stated("sse2").or(self.stated("neon")).is_some();
        let is_baseline = self.features.is_none() && matches!(self.cpu.as_deref(), Some("x86-64" | "generic"));
        self.has(feature)
            || !(is_complete || is_baseline || self.is_past_level(feature) || self.stated(feature).is_some())
    }

    /// Whether the CPU is a level of x86-64 that lacks this part of AVX, and no listed feature could imply it.
    fn is_past_level(&self, feature: &str) -> bool {
        let lacks = match self.cpu.as_deref() {
            Some("x86-64" | "generic" | "x86-64-v2") => feature.starts_with("avx"),
            Some("x86-64-v3") => feature.starts_with("avx") && feature != "avx2",
            _ => false,
        };
        lacks && !self.features.as_deref().is_some_and(|features| features.contains("+avx"))
    }

    pub(crate) fn may_have_avx512(&self) -> bool {
        self.is_x86_64() && self.may_have("avx512f")
    }

    /// Whether AVX-512 is there for vectors of every length. A CPU's name alone tells only for the level that means it.
    pub(crate) fn surely_has_avx512(&self) -> bool {
        self.stated("avx512vl").unwrap_or(self.cpu.as_deref() == Some("x86-64-v4") && self.may_have("avx512f"))
    }

    /// Whether it is for a known core whose masked stores are fast. AVX2's are slower than scalar code on AMD's, up to
    /// Zen 4, and a level such as x86-64-v3 may run on any.
    pub(crate) fn has_fast_masked_stores(&self) -> bool {
        let is_slow = |name: &str| {
            name.starts_with("x86-64")
                || matches!(name, "generic" | "bdver4" | "znver1" | "znver2" | "znver3" | "znver4")
        };
        [&self.tune_cpu, &self.cpu]
            .into_iter()
            .flatten()
            .find(|name| *name != "generic")
            .is_some_and(|name| !is_slow(name))
    }

    /// Whether the function may call a symbol, going by the letter after the `_ZGV` of the vector function ABI.
    fn can_call(&self, symbol: &str) -> bool {
        match symbol.strip_prefix("_ZGV").and_then(|rest| rest.chars().next()) {
            None | Some('_') => true,
            Some('b') => self.is_x86_64() && self.has("sse2"),
            Some('c') => self.is_x86_64() && self.has("avx"),
            Some('d') => self.is_x86_64() && self.has("avx2"),
            Some('e') => self.is_x86_64() && self.has("avx512f"),
            Some('n') => self.is_aarch64() && self.has("neon"),
            Some(_) => false,
        }
    }

    /// Reads an entry of `"vector-function-abi-variant"`, such as `_ZGV_LLVM_N4v_sinf(_ZGVbN4v_sinf)`. Nothing if it
    /// is masked or scalable, takes anything but one vector for each argument, or cannot run here.
    pub(crate) fn variant(&self, entry: &str, arguments: usize) -> Option<VectorVariant> {
        let (mangled, symbol) =
            entry.strip_suffix(')').and_then(|entry| entry.split_once('(')).unwrap_or((entry, entry));
        let rest = mangled.strip_prefix("_ZGV")?;
        let (shape, _) = rest.strip_prefix("_LLVM_").or(rest.get(1..))?.strip_prefix('N')?.split_once('_')?;
        let lanes = shape.trim_end_matches('v');
        let fits = shape.len() - lanes.len() == arguments && self.can_call(mangled) && self.can_call(symbol);
        lanes.parse().ok().filter(|&lanes| fits && lanes > 0).map(|lanes| VectorVariant::new(symbol, lanes))
    }
}

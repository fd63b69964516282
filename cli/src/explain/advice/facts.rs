//! What a loop, its function and the flags do already.

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::{Cfg, LoopId, Loops};
use vplan_ir::target::Feature;
use vplan_ir::{Function, InstKind, OpaqueKind, Scalar};
use vplan_llvm::{Machine, Module};
use vplan_vectorize::Reason;

use super::program::Program;
use crate::remarks::LoopReport;

/// The functions of libm that may set `errno`, without their suffix for `float`.
const MATH_FUNCTIONS: [&str; 31] = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp", "exp10",
    "exp2", "expm1", "fmod", "hypot", "ldexp", "log", "log10", "log1p", "log2", "lrint", "lround", "pow", "sin",
    "sinh", "sqrt", "tan", "tanh",
];
/// A loop that carries this many floats has its work spread over them as it is.
const PARTIAL_SUMS: usize = 4;

#[derive(Default)]
pub struct Facts {
    /// The loop is written where it is shown, and not in a library.
    pub is_users_own: bool,
    /// A pragma or an option asks for vectors, whatever they gain.
    pub is_forced: bool,
    /// It has a loop around it.
    pub is_nested: bool,
    pub holds_vectorized_loop: bool,
    /// It has vector instructions of its own.
    pub has_vectors: bool,
    /// It keeps several float sums, or does the rest for a loop that does.
    pub has_partial_sums: bool,
    /// It calls a function of libm, and the flags name no library with vector forms.
    pub lacks_vector_library: bool,
    /// The functions that it calls and whose bodies are in the module.
    pub defined_callees: Vec<String>,
    /// Some pointer argument of its function may alias another.
    pub has_plain_pointers: bool,
    /// The compiler's flags leave only loops with a pragma to the vectorizer.
    pub is_off_by_flags: bool,
    /// No option says how far a search may read.
    pub may_read_further: bool,
    /// The target is x86-64 with no AVX2, and nothing has ruled that out.
    pub may_have_avx2: bool,
}

/// Whether a symbol is a function of libm, or LLVM's intrinsic for one.
pub fn is_math(callee: &str) -> bool {
    let name = callee.strip_prefix("llvm.").and_then(|rest| rest.split('.').next()).unwrap_or(callee);
    MATH_FUNCTIONS.iter().any(|known| matches!(name.strip_prefix(known), Some("" | "f")))
}

/// The index of each function of a module, by its symbol.
pub fn indices<'m>(module: &'m Module<'_>) -> FxHashMap<&'m str, usize> {
    (0..module.function_count()).map(|index| (module.function_name(index), index)).collect()
}

/// The facts of each of `reports`.
pub fn gather(program: Program<'_>, reports: &[&LoopReport]) -> Result<Vec<Facts>> {
    let mut all = reports.iter().map(|report| of_report(program, report)).collect_vec();
    if program.ir.input.is_clif || reports.is_empty() {
        return Ok(all);
    }
    let module = program.ir.input.parse()?;
    let indices = indices(&module);
    let neighbours = program.all_loops.iter().into_group_map_by(|report| report.function.as_str());
    let by_function = reports.iter().zip(&mut all).into_group_map_by(|(report, _)| report.function.as_str());
    for (symbol, own) in by_function {
        let index = indices[symbol];
        let function = module.read_function(index).map_err(|error| program.ir.input.locate(&error))?.function;
        let loops = Loops::new(&function, &Cfg::new(&function));
        let ids: FxHashMap<_, _> = loops.ids().iter().map(|&id| (loops[id].header, id)).collect();
        let others = neighbours[symbol].iter().filter_map(|&it| Some((it, *ids.get(&it.header)?))).collect_vec();
        let has_plain_pointers = function.arguments().iter().any(|&argument| {
            function.ty(argument).element() == Scalar::Ptr && !function.value_attrs(argument).no_alias
        });
        for (report, facts) in own {
            facts.has_plain_pointers = has_plain_pointers;
            facts.may_have_avx2 = program.flags.target().is_none() && may_have_avx2(&module.machine(index));
            let Some(&id) = ids.get(&report.header) else { continue };
            facts.is_nested = loops[id].parent.is_some();
            facts.holds_vectorized_loop = others
                .iter()
                .any(|&(other, own)| own != id && other.decision.is_some() && loops.contains(id, other.header));
            facts.has_partial_sums |= others.iter().any(|&(other, own)| {
                let is_beside = other.place.as_ref().zip(report.place.as_ref()).is_some_and(|(a, b)| a.is_beside(b));
                (own == id || is_beside) && keeps_partial_sums(&function, &loops, own)
            });

            let body = || loops[id].blocks.iter().flat_map(|&block| function.body(block));
            facts.has_vectors = body().any(|(value, _)| function.ty(value).is_vector());
            let callees = body().filter_map(|(_, inst)| callee(&inst.kind)).unique().collect_vec();
            let has_library = program.source.is_some_and(|source| source.has_flag("-fveclib"));
            facts.lacks_vector_library = !has_library && callees.iter().any(|callee| is_math(callee));
            facts.defined_callees =
                callees.into_iter().filter(|it| indices.contains_key(it)).map(String::from).collect();
        }
    }
    Ok(all)
}

/// Those that need no look at the code.
fn of_report(program: Program<'_>, report: &LoopReport) -> Facts {
    let options = program.flags.options();
    let ordered_sums = report.obstacles.iter().filter(|obstacle| obstacle.reason == Reason::FloatOrder).count();
    Facts {
        is_users_own: report.place.as_ref().is_none_or(|place| place.written == place.shown),
        has_partial_sums: program.ir.input.is_clif && ordered_sums > 1,
        is_forced: options.force_vf.is_some() || report.deserves_warning(),
        is_off_by_flags: !program.ir.scope.all_loops,
        may_read_further: !options.read_whole_pages && !options.stay_in_objects,
        ..Facts::default()
    }
}

fn callee(kind: &InstKind) -> Option<&str> {
    let InstKind::Opaque(opaque) = kind else { return None };
    let OpaqueKind::Call(callee) = &opaque.kind else { return None };
    callee.as_deref()
}

fn keeps_partial_sums(function: &Function, loops: &Loops, id: LoopId) -> bool {
    let floats = function.phis(loops[id].header).map(|(phi, _)| function.ty(phi)).filter(|ty| ty.element().is_float());
    floats.map(|ty| if ty.is_vector() { PARTIAL_SUMS } else { 1 }).sum::<usize>() >= PARTIAL_SUMS
}

/// `-mno-avx2` lists what it turns off, and so does `-march=native` on a CPU that lacks it.
fn may_have_avx2(machine: &Machine) -> bool {
    let processor = machine.processor();
    let mut features = machine.features.iter().flat_map(|list| list.split(','));
    processor.has(Feature::Sse2)
        && !processor.may_have(Feature::Avx2)
        && !features.any(|it| ["-avx", "-avx2"].contains(&it))
}

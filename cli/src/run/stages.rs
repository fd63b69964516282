//! Which stages do the iterations of a timed input. The interpreter tells, so that the code that is timed has no counters.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::interpret::Lane;
use vplan_ir::target::Target;
use vplan_ir::{Function, InstKind, Op, OpaqueKind, Scalar, Value, ValueDef};
use vplan_vectorize::{Context, CountedLoop, Counter, Counters, Options, Pipeline};

use super::alone::make_interpretable;
use crate::check::{RUN_FUEL, Sample, interpret};

/// A few words for each vectorized loop of a function, or nothing if the interpreter cannot run it.
pub fn that_ran(scalar: &Function, target: &Target, options: &Options, sample: &Sample) -> Option<Vec<String>> {
    let mut function = scalar.clone();
    let mut counters = Counters::default();
    let mut context = Context::new(Some(target), options);
    context.counters = Some(&mut counters);
    Pipeline::parse("loop-vectorize").ok()?.run(&mut function, &mut context).ok()?;
    let loops = counters.instrument(&mut function, target);
    make_interpretable(&mut function);

    let amounts = expose_counts(&mut function);
    let mut totals: FxHashMap<Counter, u64> = FxHashMap::default();
    let add = |value: Value, lanes: &[Lane]| {
        amounts.get(&value).into_iter().for_each(|&it| *totals.entry(it).or_default() += lanes[0].unwrap_or(0));
    };
    // Vector code has its checks, and its counts to make.
    interpret(&function, sample, 4 * RUN_FUEL, add).result.ok()?;
    Some(loops.iter().filter(|it| !it.stages.is_empty()).map(|it| shares(it, &totals)).collect())
}

/// Makes each addition to a counter an instruction that gives its amount.
fn expose_counts(function: &mut Function) -> FxHashMap<Value, Counter> {
    let counts =
        function.blocks().flat_map(|block| function.body(block)).filter_map(|(value, inst)| match &inst.kind {
            InstKind::Opaque(it) if it.kind == OpaqueKind::Count => Some((value, Counter(it.id.0), inst.clone())),
            _ => None,
        });
    let counts = counts.collect_vec();
    let expose = |(value, counter, mut inst): (Value, Counter, vplan_ir::Inst)| {
        inst.kind = InstKind::Op(Op::Freeze);
        function.redefine(value, ValueDef::Inst(inst), Scalar::I64.into());
        (value, counter)
    };
    counts.into_iter().map(expose).collect()
}

fn shares(counted: &CountedLoop, totals: &FxHashMap<Counter, u64>) -> String {
    let total = |counter: Counter| totals.get(&counter).copied().unwrap_or(0);
    let stages = counted.stages.iter().map(|stage| (format!("{}x{}", stage.vf, stage.uf), total(stage.iterations)));
    let parts = stages.chain([("scalar".to_owned(), total(counted.scalar_iterations))]).filter(|part| part.1 > 0);
    let parts = parts.collect_vec();
    let all: u64 = parts.iter().map(|part| part.1).sum();
    let share = |(name, count): &(String, u64)| {
        (100 * count >= all).then(|| format!("{}% {name}", (200 * count + all) / (2 * all)))
    };
    if all == 0 { "never".into() } else { parts.iter().filter_map(share).join(", ") }
}

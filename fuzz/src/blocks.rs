//! The property of straight-line code: whichever patches are kept, the function does what it did.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use itertools::Itertools;
use vplan_ir::analysis::{Cfg, Loops};
use vplan_ir::{Function, InstKind};
use vplan_testing::{Failure, FunctionCase};
use vplan_vectorize::{Context, Patch, Registry};

use crate::differential::target_named;
use crate::{compare, vectorize};

/// The built-in passes, and two that lead to patches which are taken back, and to vectors as members of bundles.
pub(crate) fn registry() -> Registry {
    let mut registry = Registry::default();
    registry.add_patch_pass("undo-odd", "Undoes patches with an odd number of instructions", |_| {
        Ok(|patch: &mut Patch<'_>| {
            if patch.instructions().count() % 2 == 1 {
                patch.undo();
            }
        })
    });
    registry.add_function_pass("at-128-bits", "Runs <PASSES> for SSE2", |arguments| {
        let inner = arguments.function_passes()?;
        Ok(move |function: &mut Function, context: &mut Context<'_>| {
            inner.run(function, &mut Context::new(Some(target_named("x86-64")), context.options))
        })
    });
    registry
}

/// How often each kind of outcome has come up.
#[derive(Clone, Debug, Default)]
pub struct Verdicts(pub BTreeMap<String, u64>);

impl FromIterator<String> for Verdicts {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        Self(names.into_iter().counts().into_iter().map(|(name, count)| (name, count as u64)).collect())
    }
}

impl AddAssign for Verdicts {
    fn add_assign(&mut self, other: Self) {
        other.0.into_iter().for_each(|(name, count)| *self.0.entry(name).or_default() += count);
    }
}

impl fmt::Display for Verdicts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.iter().map(|(name, count)| format!("{name} ({count})")).format(", "))
    }
}

/// Generates the block that `bytes` describe, vectorizes it, and interprets both versions.
pub fn check_blocks(bytes: &[u8]) -> Result<Verdicts, Failure> {
    let Ok(case) = FunctionCase::generate_block(bytes) else { return Ok(Verdicts([("discarded".into(), 1)].into())) };
    let after = vectorize(&case)?;
    compare(&case, &after.function)?;
    let kept = after.seeds.iter().filter(|seed| seed.is_vectorized).collect_vec();
    let verdicts = after.seeds.iter().flat_map(|seed| &seed.bundles).map(|bundle| bundle.verdict.to_string());
    let seeds = kept.iter().map(|seed| format!("kept {}", seed.kind.name()));
    let checked = kept.iter().any(|seed| seed.checks > 0).then(|| "checked".into());
    let function = &after.function;
    let loops = |function: &Function| Loops::new(function, &Cfg::new(function)).ids().len();
    let unrolled = (loops(function) > loops(&case.function)).then(|| "unrolled".into());
    let mut insts = function.blocks().flat_map(|block| function.body(block));
    let grouped = insts.any(|(_, inst)| matches!(inst.kind, InstKind::GroupSum(_))).then(|| "group sum".into());
    let seeds = seeds.chain([checked, unrolled, grouped].into_iter().flatten());
    Ok(verdicts.chain(seeds).chain((!kept.is_empty()).then(|| "changed".into())).collect())
}

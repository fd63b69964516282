//! How often each part of a plan has come up.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use itertools::Itertools;
use vplan::{Plan, RegionKind};
use vplan_recipes::{Callee, Recipe, RecipeKind};

/// Counts of recipes, opcodes and shapes, by name.
#[derive(Clone, Debug, Default)]
pub struct Census(BTreeMap<String, u64>);

impl Census {
    /// Counts the parts of one plan.
    pub fn of(plan: &Plan) -> Self {
        let mut names: Vec<String> = Vec::new();
        let mut count = |name: &str, holds: bool| names.extend(holds.then(|| name.to_owned()));
        for block in plan.deep_order(None) {
            let kind = plan.region(block).map(|region| region.kind);
            let outer = plan.parent(block);
            count("replicator", matches!(kind, Some(RegionKind::Replicator(_))));
            count("nested loop", matches!(kind, Some(RegionKind::Loop(_))) && outer.is_some());
            count("scalable loop", matches!(kind, Some(RegionKind::Loop(_))) && plan.is_scalable(block));
            count("side exit", plan.successors(block).iter().any(|&to| plan.parent(to) != outer));
            for recipe in plan.recipes(block).map(|id| &plan[id]) {
                count(&format!("{:?}", recipe.kind()), true);
                count("several results", recipe.results().len() > 1);
                count("mask", recipe.mask().is_some());
                match recipe {
                    Recipe::Instruction { opcode, .. } => {
                        count(format!("{opcode:?}").split('(').next().unwrap_or_default(), true)
                    }
                    Recipe::WidenLoad { pattern, .. } | Recipe::WidenStore { pattern, .. } => {
                        count(&format!("{pattern:?}"), true)
                    }
                    Recipe::WidenCall { callee, .. } => count("vector variant", matches!(callee, Callee::Library(_))),
                    Recipe::Leave { values, .. } => count("live-out", !values.is_empty()),
                    _ => {}
                }
            }
        }
        Self(names.into_iter().counts().into_iter().map(|(name, count)| (name, count as u64)).collect())
    }

    /// The variants of [`Recipe`] that never came up.
    pub fn missing_recipes(&self) -> Vec<RecipeKind> {
        RecipeKind::ALL.iter().copied().filter(|kind| !self.0.contains_key(&format!("{kind:?}"))).collect()
    }

    /// The recipes, opcodes and shapes that never came up.
    pub fn missing(&self) -> Vec<String> {
        let others = "Not,LogicalAnd,ActiveLaneMask,Splice,ExtractLast,ExtractLastActive,AnyLane,AllLanes,ReductionResult,\
            GroupSum,BranchOnCond,BranchOnCount,Switch,Consecutive,Reverse,Scattered,Packed,\
            ExtractLane,FirstLane,LastLane,CountLanes,Lanes,Scan,Fill,TakeLanes,Length,\
            replicator,scalable loop,nested loop,side exit,several results,mask,vector variant,live-out";
        let all = RecipeKind::ALL.iter().map(|kind| format!("{kind:?}")).chain(others.split(',').map(String::from));
        all.filter(|name| !self.0.contains_key(name)).collect()
    }
}

impl AddAssign for Census {
    fn add_assign(&mut self, other: Self) {
        other.0.into_iter().for_each(|(name, count)| *self.0.entry(name).or_default() += count);
    }
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commonest = self.0.iter().sorted_by_key(|&(_, &count)| std::cmp::Reverse(count));
        write!(f, "in plans: {}", commonest.map(|(name, count)| format!("{name} ({count})")).format(", "))?;
        match self.missing() {
            missing if missing.is_empty() => Ok(()),
            missing => write!(f, "\nnever in a plan: {}", missing.join(", ")),
        }
    }
}

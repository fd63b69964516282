//! The names that values have in the source. Only dumps read them, so a plan has none until somebody gives it one.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::Value;
use vplan_recipes::{Recipe, ValueId};

use super::{Def, Plan};
use crate::Copied;

#[derive(Debug, Default)]
pub(crate) struct Names {
    results: FxHashMap<ValueId, Arc<str>>,
    /// All clones of a plan share these.
    live_ins: Arc<FxHashMap<Value, Box<str>>>,
}

impl Plan {
    /// Names the result of a recipe, for dumps. Clones keep the name, and a value with none takes it over when it
    /// [replaces](Self::replace_uses) this one. Names need not be unique.
    pub fn set_name(&mut self, result: ValueId, name: &str) {
        self.names.get_or_insert_default().results.insert(result, name.into());
    }

    /// Names a value of the scalar function, which the plan may come to read only later.
    pub fn set_live_in_name(&mut self, value: Value, name: &str) {
        Arc::make_mut(&mut self.names.get_or_insert_default().live_ins).insert(value, name.into());
    }

    /// The name of a result or of a live-in, if it has one.
    pub fn name_of(&self, value: ValueId) -> Option<&str> {
        let names = self.names.as_ref()?;
        match self.def(value) {
            Def::LiveIn(value) => names.live_ins.get(&value).map(AsRef::as_ref),
            _ => names.results.get(&value).map(AsRef::as_ref),
        }
    }

    /// `new` has taken the place of `old`.
    pub(super) fn hand_on_name(&mut self, old: ValueId, new: ValueId) {
        if let Some(names) = &mut self.names
            && matches!(self.values[new].def, Def::Recipe(_))
            && let Some(name) = names.results.get(&old).cloned()
        {
            names.results.entry(new).or_insert(name);
        }
    }

    /// The accumulator that `total` is computed from has taken the place of the phi `old`.
    pub(crate) fn hand_on_name_to_accumulator(&mut self, old: ValueId, total: ValueId) {
        if self.name_of(old).is_none() {
            return;
        }
        let mut pending = vec![total];
        let mut seen: FxHashSet<ValueId> = FxHashSet::default();
        while let Some(value) = pending.pop() {
            match self.recipe_of(value) {
                Some(&Recipe::ReductionPhi { next, .. }) => {
                    self.hand_on_name(old, value);
                    return self.hand_on_name(old, next);
                }
                Some(recipe) if !recipe.is_phi() && seen.insert(value) => pending.extend(recipe.operands()),
                _ => {}
            }
        }
    }

    /// Gives what was copied from `source` the names that it has there.
    pub(crate) fn copy_names(&mut self, source: &Self, copied: &Copied) {
        let Some(theirs) = &source.names else { return };
        let own = self.names.get_or_insert_default();
        for (&old, name) in &theirs.results {
            own.results.extend(copied.value(old).map(|new| (new, name.clone())));
        }
        if own.live_ins.is_empty() {
            own.live_ins = theirs.live_ins.clone();
        }
    }

    /// The same for what was copied within this plan.
    pub(crate) fn repeat_names(&mut self, copied: &Copied) {
        let Some(names) = &mut self.names else { return };
        let copies = names.results.iter().filter_map(|(&old, name)| Some((copied.value(old)?, name.clone())));
        let copies: Vec<(ValueId, Arc<str>)> = copies.collect();
        names.results.extend(copies);
    }
}

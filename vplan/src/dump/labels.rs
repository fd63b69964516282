//! What values are called in a dump: by their names from the source, or else by numbers.

use rustc_hash::{FxHashMap, FxHashSet};
use vplan_ir::Value;
use vplan_recipes::ValueId;

use crate::{Def, Plan};

/// The most characters of a name that a label has.
const MAX_NAME: usize = 40;

/// The labels that values have been given, without their `%`. None is given twice, so a recipe whose operand is replaced
/// reads differently.
#[derive(Debug, Default)]
pub(super) struct Labels {
    results: FxHashMap<ValueId, String>,
    live_ins: FxHashMap<Value, String>,
    unnamed_results: usize,
    unnamed_live_ins: usize,
    taken: FxHashSet<String>,
}

impl Labels {
    /// Gives a label to each value that has none.
    pub fn extend(&mut self, plan: &Plan) {
        for id in plan.recipes_in(None) {
            for &result in plan[id].results() {
                if !self.results.contains_key(&result) {
                    let label =
                        self.of_name(plan.name_of(result)).unwrap_or_else(|| next(&mut self.unnamed_results, ""));
                    self.results.insert(result, label);
                }
            }
            for operand in plan[id].operands() {
                if let Def::LiveIn(value) = plan.def(operand)
                    && !self.live_ins.contains_key(&value)
                {
                    let label = self.of_name(plan.name_of(operand));
                    let label = label.unwrap_or_else(|| next(&mut self.unnamed_live_ins, "in"));
                    self.live_ins.insert(value, label);
                }
            }
        }
    }

    pub fn result(&self, value: ValueId) -> Option<&str> {
        self.results.get(&value).map(String::as_str)
    }

    pub fn live_in(&self, value: Value) -> Option<&str> {
        self.live_ins.get(&value).map(String::as_str)
    }

    /// A name as one word, with a suffix if another value has it or if it looks like a number.
    fn of_name(&mut self, name: Option<&str>) -> Option<String> {
        let plain = |character: char| if character.is_alphanumeric() || character == '.' { character } else { '_' };
        let stem: String = name.filter(|name| !name.is_empty())?.chars().take(MAX_NAME).map(plain).collect();
        let digits = stem.strip_prefix("in").unwrap_or(&stem);
        let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        let suffixed = (1..).map(|suffix: usize| format!("{stem}.{suffix}"));
        let label =
            (!is_number).then(|| stem.clone()).into_iter().chain(suffixed).find(|it| !self.taken.contains(it))?;
        self.taken.insert(label.clone());
        Some(label)
    }
}

fn next(count: &mut usize, prefix: &str) -> String {
    *count += 1;
    format!("{prefix}{}", *count - 1)
}

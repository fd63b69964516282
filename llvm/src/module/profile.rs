//! What a profile says of a function, beside the module's summary of the whole program.

use vplan_ir::Profile;

use super::Module;
use crate::metadata::Item;

/// The hot blocks, and those that are not cold, have so many of each million counts. LLVM's own passes draw these lines too.
const CUTOFFS: [u64; 2] = [990_000, 999_999];

impl Module<'_> {
    /// By the `!prof` node of a function.
    pub(crate) fn profile(&self, node: u32) -> Option<Profile> {
        let ("function_entry_count", [Item::Int(calls), ..]) = self.tuples.property(Item::Node(node)) else {
            return None;
        };
        let Profile { hot, cold, total, .. } = (*self.summary.get_or_init(|| self.find_summary()))?;
        // Sampling marks a function that it knows nothing of with -1.
        (*calls != u64::MAX).then(|| Profile::new(*calls, hot, cold, total))
    }

    /// The profile of a function that was never called.
    fn find_summary(&self) -> Option<Profile> {
        let tuples = &self.tuples;
        let summary = self.nodes.keys().find_map(|&node| match tuples.items(Item::Node(node)) {
            &[_, name, summary] if tuples.text(name) == Some("ProfileSummary") => Some(summary),
            _ => None,
        })?;
        let field = |name: &str| {
            let mut fields = tuples.items(summary).iter().map(|&item| tuples.property(item));
            fields.find(|&(own, _)| own == name)?.1.first().copied()
        };
        // In a partial profile, a missing count does not mean cold.
        if field("IsPartialProfile") == Some(Item::Int(1)) {
            return None;
        }
        let rows = tuples.items(field("DetailedSummary")?);
        let least_count = |cutoff: u64| {
            rows.iter().find_map(|&row| match *tuples.items(row) {
                [Item::Int(own), Item::Int(count), _] if own >= cutoff => Some(count),
                _ => None,
            })
        };
        let total = field("TotalCount")?.int()?;
        Some(Profile::new(0, least_count(CUTOFFS[0])?, least_count(CUTOFFS[1])?, total))
    }
}

//! What the time of a round is made of, and which part of it is the largest.

use std::fmt;

use itertools::Itertools;
use vplan_ir::target::{Cycles, Target, Unit};

use super::frequencies::ALWAYS;
use super::loops::{LoopCost, SHORTEST_ROUND, time_of};
use crate::BlockId;

/// Something that a round of a loop spends time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// The work of one unit of the core.
    Unit(Unit),
    /// The longest chain of recipes from a carried value to its next.
    CarriedChain,
    /// A load waits for a store of a recent round.
    StoreForwarding,
    /// Cache lines are fetched for a walk down the columns of a matrix.
    CacheMisses,
    /// Values that find no register are stored and loaded again.
    Spills,
    /// Branches on data are predicted wrongly.
    Mispredictions,
    /// Stores wait for the mask of a tail.
    MaskedStores,
    /// A round is so long that the core cannot keep all its units busy at once.
    LongRound,
    /// The branch back to the start of the loop.
    Backedge,
    /// All rounds of the loops inside.
    InnerLoops,
    /// A core that issues in order waits for each result.
    Latencies,
}

impl Limit {
    /// A word or two, for a table.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unit(Unit::Issue) => "issue",
            Self::Unit(Unit::Load) => "load",
            Self::Unit(Unit::Store) => "store",
            Self::Unit(Unit::Integer) => "integer",
            Self::Unit(Unit::Vector) => "vector",
            Self::Unit(Unit::Multiply) => "multiply",
            Self::Unit(Unit::FloatAdd) => "float-add",
            Self::Unit(Unit::Shuffle) => "shuffle",
            Self::Unit(Unit::Divide) => "divide",
            Self::Unit(_) => "unit",
            Self::CarriedChain => "chain",
            Self::StoreForwarding => "forwarding",
            Self::CacheMisses => "cache",
            Self::Spills => "spills",
            Self::Mispredictions => "mispredicts",
            Self::MaskedStores => "masked-stores",
            Self::LongRound => "long-round",
            Self::Backedge => "backedge",
            Self::InnerLoops => "inner-loops",
            Self::Latencies => "latencies",
        }
    }
}

/// Words that follow "limited by".
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unit(Unit::Issue) => "the issue of instructions",
            Self::Unit(_) => return write!(f, "the {} unit", self.name()),
            Self::CarriedChain => "a carried chain",
            Self::StoreForwarding => "loads that wait for stores",
            Self::CacheMisses => "cache misses",
            Self::Spills => "spills",
            Self::Mispredictions => "mispredicted branches",
            Self::MaskedStores => "stores under the tail's mask",
            Self::LongRound => "the length of a round",
            Self::Backedge => "the backedge",
            Self::InnerLoops => "its inner loops",
            Self::Latencies => "waits for results",
        })
    }
}

/// The time of one round of a loop: the longest of its `bounds`, plus all its `extras`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RoundTime {
    /// The loop.
    pub region: BlockId,
    /// The whole time.
    pub total: Cycles,
    /// What goes on side by side, the longest first. There is at least one.
    pub bounds: Vec<(Limit, Cycles)>,
    /// What nothing hides, the longest first.
    pub extras: Vec<(Limit, Cycles)>,
    /// The loops directly inside it, in the order of the plan.
    pub inner: Vec<RoundTime>,
    /// What all its rounds add to a round of the loop around it. Zero for the loop of a stage.
    pub run: Cycles,
}

impl RoundTime {
    /// `predicted` is the same loop on a core that predicts every branch.
    pub(super) fn of(real: &LoopCost, predicted: &LoopCost, target: &Target) -> Self {
        let parts = &predicted.parts;
        let work = parts.work / ALWAYS;
        let of_unit =
            |unit: Unit| (Limit::Unit(unit), if unit == Unit::Issue { parts.issued } else { work.busy(unit) });
        let waits = [
            (Limit::CarriedChain, parts.carried),
            (Limit::StoreForwarding, parts.forwarding),
            (Limit::CacheMisses, predicted.fetching(None, target)),
        ];
        // Of two that take as long, the earlier says more: a special unit's work also counts for the general ones.
        let units = Unit::ALL.iter().rev().copied().map(of_unit);
        let mut bounds = longest_first(waits.into_iter().chain(units));
        if bounds.first().is_none_or(|&(_, longest)| longest < SHORTEST_ROUND) {
            bounds.insert(0, (Limit::Backedge, SHORTEST_ROUND));
        }

        // Each cause is charged with what it adds to those before it.
        let bound = bounds[0].1;
        let unspilled = bound.max(time_of(parts.work));
        let spilled = bound.max(predicted.pace);
        let extras = longest_first([
            (Limit::InnerLoops, real.inner.iter().map(|inner| inner.run(None, target)).sum()),
            (Limit::Mispredictions, real.pace.saturating_sub(spilled)),
            (Limit::Spills, spilled.saturating_sub(unspilled) + parts.spill_delay),
            (Limit::LongRound, unspilled.saturating_sub(bound)),
            (Limit::MaskedStores, parts.masked_stores),
            (Limit::Latencies, parts.latencies),
            (Limit::Backedge, parts.backedge),
        ]);
        let inner = real.inner.iter().zip(&predicted.inner);
        let inner =
            inner.map(|(real, predicted)| Self { run: real.run(None, target), ..Self::of(real, predicted, target) });
        let total = real.round(None, target);
        Self { region: real.region, total, bounds, extras, inner: inner.collect(), run: Cycles::ZERO }
    }

    /// The largest part of its time.
    pub fn limit(&self) -> Limit {
        let (bound, time) = self.bounds[0];
        self.extras.first().filter(|&&(_, extra)| extra > time).map_or(bound, |&(extra, _)| extra)
    }

    /// The loop that the time goes to: this one, unless it is limited by its inner loops.
    pub fn hottest(&self) -> &Self {
        let longest = self.inner.iter().max_by_key(|inner| inner.run);
        longest.filter(|_| self.limit() == Limit::InnerLoops).map_or(self, Self::hottest)
    }

    /// This loop and all inside it, each before its own inner ones.
    pub fn with_inner(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.inner.iter().flat_map(Self::with_inner)).collect()
    }

    pub(super) fn add_backedge(&mut self, time: Cycles) {
        self.total += time;
        self.extras = longest_first(self.extras.iter().copied().chain([(Limit::Backedge, time)]));
    }
}

/// Leaves out what takes no time.
fn longest_first(parts: impl IntoIterator<Item = (Limit, Cycles)>) -> Vec<(Limit, Cycles)> {
    let taking_time = parts.into_iter().filter(|&(_, time)| time > Cycles::ZERO);
    taking_time.sorted_by_key(|&(_, time)| std::cmp::Reverse(time)).collect()
}

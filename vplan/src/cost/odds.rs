//! How a condition on data may turn out. Unless a profile tells, a stage is costed for each way.

use vplan_ir::target::Cycles;

use super::frequencies::ALWAYS;
use crate::Chance;

/// How often every such condition holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Odds {
    Never,
    /// Seldom enough for scalar code to be fast, and too often for whole rounds to be skipped.
    Sparse,
    Even,
    Always,
    /// So often, out of [`ALWAYS`].
    Measured(u32),
}

impl Odds {
    pub const ALL: [Self; 4] = [Self::Never, Self::Sparse, Self::Even, Self::Always];

    pub fn measured(chance: Chance) -> Self {
        Self::Measured((chance.share() * f64::from(ALWAYS)).round() as u32)
    }

    /// How often it holds in one lane, out of [`ALWAYS`].
    pub fn one_lane(self) -> u32 {
        match self {
            Self::Never => 0,
            Self::Sparse => ALWAYS / 16,
            Self::Even => ALWAYS / 2,
            Self::Always => ALWAYS,
            Self::Measured(share) => share,
        }
    }

    /// The same for any of so many lanes.
    pub fn any_lane(self, lanes: u32) -> u32 {
        ALWAYS - in_all(ALWAYS - self.one_lane(), lanes)
    }

    /// The same for all of them.
    pub fn all_lanes(self, lanes: u32) -> u32 {
        in_all(self.one_lane(), lanes)
    }

    /// How often a branch on one lane is predicted wrongly. Real data has patterns, so that is half of its rarer way.
    pub fn mispredicted(self) -> u32 {
        self.one_lane().min(ALWAYS - self.one_lane()) / 2
    }
}

/// How often something holds in all lanes, if it holds that often in each.
fn in_all(each: u32, lanes: u32) -> u32 {
    const SCALE: u32 = 1 << 16;
    (0..lanes).fold(ALWAYS * SCALE, |share, _| share * each / ALWAYS) / SCALE
}

/// The geometric mean of a time at all odds, so that the ratio of two is the mean of their ratios.
pub(super) fn mean(times: [Cycles; Odds::ALL.len()]) -> Cycles {
    if times.contains(&Cycles::IMPOSSIBLE) {
        return Cycles::IMPOSSIBLE;
    }
    let of_two = |a: Cycles, b: Cycles| Cycles((u128::from(a.0) * u128::from(b.0)).isqrt() as u64);
    of_two(of_two(times[0], times[1]), of_two(times[2], times[3]))
}

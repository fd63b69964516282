//! What the dependences of a loop ask of its vector form.

use super::pair::Pair;
use crate::loops::scalar::Assumptions;
use crate::options::Options;
use crate::remark::Blocker;

pub struct Dependences {
    /// What every stage needs.
    pub assumptions: Assumptions,
    pub max_lanes: u32,
    /// The dependence that sets that limit.
    pub limit: Option<Blocker>,
    /// Whether a window is within one array, so that a narrower stage may well pass where a wider one has failed.
    pub narrows: bool,
    /// What must hold as well for iterations to run twice; `None` if they never may.
    pub to_repeat: Option<Assumptions>,
    /// Why a part of the loop runs lane by lane.
    pub serial: Vec<Blocker>,
}

impl Default for Dependences {
    fn default() -> Self {
        Self {
            assumptions: Assumptions::default(),
            max_lanes: Options::MAX_VF * Options::MAX_UF,
            limit: None,
            narrows: false,
            to_repeat: None,
            serial: Vec::new(),
        }
    }
}

impl Dependences {
    pub(super) fn limit_lanes(&mut self, lanes: u64, pair: &Pair<'_>) {
        if lanes < self.max_lanes.into() {
            self.max_lanes = lanes as u32;
            self.limit = Some(pair.blame_distance(lanes));
        }
    }

    /// Whether two accesses share no byte within any round that passes the checks.
    pub(super) fn keeps_apart(&self, pair: &Pair<'_>) -> bool {
        pair.dependence.is_apart_within(self.max_lanes.into())
            || pair.symmetric_window().is_some_and(|own| self.assumptions.windows().any(|known| known.spans(&own)))
    }
}

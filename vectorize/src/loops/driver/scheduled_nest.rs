//! The vector code and the remark of a nest that has a schedule.

use vplan_ir::{Block, Location};
use vplan_nests::Description;

use super::plans::LoopPlans;
use crate::loops::scalar::Analyses;
use crate::loops::search::{Search, Setting};
use crate::loops::skeleton::Chain;
use crate::loops::stages::Trace;
use crate::remark::{Blocker, Decision, Reason, Reshaping, Schedule};

pub struct ScheduledNest {
    pub description: Description,
    /// Those of the loops that it names.
    pub locations: Vec<Option<Location>>,
    /// The headers of the loops that give the lanes, and then of those in its checks.
    pub vector_loops: Vec<Block>,
}

impl ScheduledNest {
    /// The chains of its loops, and the decision for its remark. The observer sees the one that takes the most time.
    pub fn vectorize(&self, search: &Search<'_, '_>, trace: &mut Trace<'_, '_>) -> (Decision, Vec<Chain>) {
        // No profile has seen these loops.
        let analyses = Analyses { counts: None, ..search.analyses };
        let search = Search { analyses, target: search.target, options: search.options, within: None };
        let build = |header: Block, trace: &mut Trace<'_, '_>| {
            let best = search.plan(analyses.loops.of_block(header)?, Setting::Free, true, trace).ok()?;
            LoopPlans::new(best).build_chosen(trace)
        };
        let mut decision = Decision::scalar();
        let mut chains: Vec<Chain> = Vec::new();
        for (position, &header) in self.vector_loops.iter().enumerate() {
            let is_hottest = self.description.hottest_lanes == Some(position);
            let built = if is_hottest { build(header, trace) } else { trace.unobserved(|trace| build(header, trace)) };
            let Some((own, chain)) = built else { continue };
            chains.push(chain);
            if is_hottest {
                decision = own;
            }
        }
        let Description { checks, speedup, is_permuted, .. } = self.description;
        let reshaping = Some(if is_permuted { Reshaping::Interchange } else { Reshaping::Schedule });
        let saving = 1.0 - speedup.recip();
        (Decision { checks, speedup, saving, reshaping, schedule: Some(self.for_remark().into()), ..decision }, chains)
    }

    fn for_remark(&self) -> Schedule {
        let Description { loops, steps, outline, obstacle, .. } = self.description.clone();
        let obstacle = obstacle.map(|(goal, [location, other])| Blocker {
            other,
            ..Blocker::new(Reason::Dependence, location).with_detail(format!("it rules out {goal}"))
        });
        let loops = loops.into_iter().map(|(name, _)| name).zip(self.locations.iter().copied()).collect();
        Schedule { loops, steps, outline, obstacle }
    }
}

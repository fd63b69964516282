//! When a loop ends. An exit that tests only counters gives a trip count. Any other is an *early* exit, which the vector
//! code has to test for.

use itertools::Itertools;
use vplan_ir::analysis::{ExitCount, Expr};
use vplan_ir::{Block, Inst, InstKind, Value};

use super::source::Source;
use crate::{Blocker, Reason};

#[derive(Default)]
pub(super) struct Exits {
    /// The first of the exits that can be counted.
    pub count: Option<ExitCount>,
    /// The blocks that may leave early.
    pub early: Vec<Block>,
    /// The comparisons of counters among their conditions, with what each gives in every iteration of a stage.
    pub settled: Vec<(Value, bool)>,
    /// Whether an early exit is the only one.
    is_uncounted: bool,
}

impl Exits {
    /// `must_end` says that a loop with one exit is sure to take it.
    pub fn find(source: &mut Source<'_>, exiting: &[Block], must_end: bool) -> Self {
        let (mut exits, mut counts) = (Self::default(), Vec::new());
        for &block in exiting {
            let count = source.scev.exit_count(block, must_end && exiting.len() == 1);
            if let Some(count) = count.filter(|count| may_hold(source, count)) {
                counts.push(count);
                continue;
            }
            exits.early.push(block);
            for (comparison, outcome, count) in source.scev.counted_parts(block) {
                if may_hold(source, &count) {
                    exits.settled.push((comparison, outcome));
                    counts.push(count);
                }
            }
        }
        exits.is_uncounted = exiting.len() == 1 && counts.is_empty();
        exits.count = counts.into_iter().reduce(ExitCount::or);
        exits
    }

    /// The number of the iteration that takes a counted exit, or else the greatest.
    pub fn last(&self) -> Expr {
        self.count.as_ref().map_or(Expr::int(64, -1), |count| count.last.clone())
    }

    /// Why the loop stays scalar if its early exits cannot be tested ahead.
    pub fn reason(&self) -> Reason {
        if self.is_uncounted { Reason::UnknownTripCount } else { Reason::EarlyExit }
    }

    /// That reason, for each early exit.
    pub fn blockers(&self, source: &Source<'_>) -> Vec<Blocker> {
        let function = source.analyses.function;
        let branches = self.early.iter().filter_map(|&block| function.terminator(block));
        let branches = branches.map(|(_, branch)| branch).filter(|branch| !matches!(branch.kind, InstKind::Opaque(_)));
        // A latch's branch is at the loop's own place, so the test says more.
        let test = |branch: &Inst| function.inst(*branch.operands.first()?)?.location;
        branches.map(|branch| Blocker::new(self.reason(), test(branch).or(branch.location))).collect()
    }
}

fn may_hold(source: &mut Source<'_>, count: &ExitCount) -> bool {
    let assumed = count.assumed.iter().flat_map(|no_wrap| no_wrap.conditions(&count.last)).collect_vec();
    count.conditions.iter().chain(&assumed).all(|condition| source.scev.decide(condition) != Some(false))
}

//! What a stage will probably cost, from a wider or plainer one that has been costed. A clone is made only for the route
//! that looks best, so a guess should rather be too low than too high.

use vplan::cost::{BACKEDGE, StageCost};
use vplan_ir::target::Cycles;
use vplan_recipes::Width;

use super::route::Leg;
use super::stages::{Kind, Stages};

/// What counting and branching take of a round, at most.
const CONTROL: Cycles = Cycles(50);
/// The least that a mask adds to a round.
const MASK: Cycles = Cycles::whole(1);
/// The percentage of a full register's time that a narrower vector takes at least.
const NARROW_PERCENT: u64 = 60;

/// The cost of a stage in a route whose main loop has `vf` lanes. `full_vf` lanes fill a register. `None` if there is
/// nothing to go by.
pub(super) fn cost(stages: &Stages<'_>, leg: &Leg, vf: u32, full_vf: u32) -> Option<StageCost> {
    let known = |width: Width, kind: Kind| {
        let rounds = [leg.max_rounds, 2, 1].into_iter();
        rounds
            .filter_map(|max_rounds| Some((stages.known_cost(&Leg { width, kind, max_rounds, ..*leg })?, max_rounds)))
            .next()
    };
    let single = Width { vf, uf: 1 };
    let (base, (mut cost, rounds)) =
        [leg.width, single].into_iter().find_map(|it| Some((it, known(it, Kind::Whole)?)))?;
    if base.uf < leg.width.uf {
        // What waits for something else does so for all vectors at once. The same goes for the count and for tests.
        stages.template.is_flat.then_some(())?;
        let work = Cycles(cost.busy.0.saturating_sub(CONTROL.0)) * leg.width.uf.into() * 3 / 4;
        (cost.round, cost.size) = (cost.round.max(work + BACKEDGE), cost.size + cost.size / 6 * (leg.width.uf - 1));
    }
    if leg.width.vf < base.vf {
        let percent = match leg.width.vf < full_vf {
            true => NARROW_PERCENT * u64::from(full_vf.min(vf)) / u64::from(vf),
            false => 100 * u64::from(leg.width.vf) / u64::from(vf),
        };
        (cost.round, cost.size) = (cost.round * percent / 100, cost.size * percent as u32 / 100);
    }
    if leg.max_rounds == 1 && rounds > 1 {
        cost.round = Cycles(cost.round.0.saturating_sub(BACKEDGE.0)).max(cost.round / 2);
        cost.overhead = cost.overhead / 2;
    }
    if leg.kind == Kind::Masked {
        let seen = known(single, Kind::Masked).zip(known(single, Kind::Whole));
        let extra = seen.map(|((masked, _), (whole, _))| Cycles(masked.round.0.saturating_sub(whole.round.0)));
        cost.round += extra.map_or(MASK, |extra| extra * leg.width.lanes().into() / (2 * vf).into());
    }
    Some(cost)
}

//! What a stage will probably cost, from a wider or plainer one that has been costed. A clone is made only for the
//! sequence that looks best, so a guess should rather be too low than too high.

use vplan::cost::{BACKEDGE, StageCost};
use vplan_recipes::Width;

use crate::loops::stages::Version;
use crate::loops::tuning::TUNING;
use crate::sequence::{Slot, StageKind};

/// A stage that has been costed.
struct Known {
    width: Width,
    cost: StageCost,
    is_one_round: bool,
}

/// The cost of a stage in a sequence whose main loop has `main_vf` lanes. `full_vf` lanes fill a register. `None` if
/// there is nothing to go by.
pub fn cost(version: &Version<'_>, slot: &Slot, main_vf: u32, full_vf: u32) -> Option<StageCost> {
    let known = |width: Width, kind: StageKind| {
        [slot.max_rounds, 2, 1].into_iter().find_map(|max_rounds| {
            let cost = version.stages.known_cost(&Slot { width, kind, max_rounds, ..*slot })?;
            Some(Known { width, cost, is_one_round: max_rounds == 1 })
        })
    };
    let one_vector = Width { vf: main_vf, uf: 1 };
    let base = known(slot.width, StageKind::Whole).or_else(|| known(one_vector, StageKind::Whole))?;
    let mut cost = base.cost;
    if base.width.uf < slot.width.uf {
        // Most of a nest's time is in its inner loops, of which the cost does not say how busy they are.
        if version.scalar.is_nest() {
            return None;
        }
        // What waits for something else does so for all vectors at once. The same goes for the count and for tests.
        let work = cost.busy.saturating_sub(TUNING.control) * slot.width.uf.into() * TUNING.unrolled_work_percent / 100;
        cost.round = cost.round.max(work + BACKEDGE);
        cost.size += cost.size * TUNING.unrolled_size_percent / 100 * (slot.width.uf - 1);
    }
    if slot.width.vf < base.width.vf {
        let percent = if slot.width.vf < full_vf {
            TUNING.narrow_percent * u64::from(full_vf.min(main_vf)) / u64::from(main_vf)
        } else {
            100 * u64::from(slot.width.vf) / u64::from(main_vf)
        };
        cost.round = cost.round * percent / 100;
        cost.size = cost.size * percent as u32 / 100;
    }
    if slot.max_rounds == 1 && !base.is_one_round {
        cost.round = cost.round.saturating_sub(BACKEDGE).max(cost.round * TUNING.one_round_percent / 100);
        cost.overhead = cost.overhead * TUNING.one_round_percent / 100;
    }
    if slot.kind == StageKind::Masked && !slot.is_scalable() {
        cost.round += match known(one_vector, StageKind::Masked).zip(known(one_vector, StageKind::Whole)) {
            Some((masked, whole)) => {
                masked.cost.round.saturating_sub(whole.cost.round) * slot.width.lanes().into() / (2 * main_vf).into()
            }
            None => TUNING.mask,
        };
    }
    Some(cost)
}

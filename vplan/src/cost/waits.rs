//! How long a round has to wait for the one before it.

use itertools::{Itertools, iproduct};
use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;
use vplan_ir::Op;
use vplan_ir::analysis::{Atom, Expr};
use vplan_ir::target::Cycles;
use vplan_recipes::{Memory, Opcode, Recipe, ValueId};

use crate::{Plan, RecipeId, Stage};

/// From a store to the result of the load that reads it.
const FORWARDED: Cycles = Cycles::whole(7);
/// The same, where the store cannot hand its bytes over and has to reach the cache first: it is masked, or has only
/// some of them.
const STALLED: Cycles = Cycles::whole(18);
/// The shortest round whose load is stalled by a store of the round before, as timed on Zen 3.
pub const STALLED_ROUND: Cycles = Cycles::whole(28);
/// What a store loses by waiting for a mask that comes from a general register, as timed on Zen 4.
const MASKED_STORE: Cycles = Cycles::whole(2);
/// After this many vectors, a store is in the cache.
const VECTORS_IN_FLIGHT: u64 = 8;

pub(super) struct Waits<'a> {
    pub plan: &'a Plan,
    pub stage: Stage,
    pub body: &'a [RecipeId],
    pub timings: &'a SecondaryMap<RecipeId, Timing>,
}

/// A recipe's place in the plan's order, and the time from its operands to its results.
pub(super) struct Timing {
    pub position: usize,
    pub latency: Cycles,
    /// What all its vectors take of its busiest unit.
    pub busy: Cycles,
}

impl Waits<'_> {
    /// The longest way from the results of `from` to any of `to`, within a round.
    fn chain(&self, from: RecipeId, to: &[ValueId]) -> Option<Cycles> {
        let ready = self.ready_after(from);
        to.iter().filter_map(|&value| ready.get(&value).copied()).max()
    }

    /// How long each value that depends on the results of `from` has to wait after them, within a round.
    fn ready_after(&self, from: RecipeId) -> FxHashMap<ValueId, Cycles> {
        let plan = self.plan;
        let mut ready: FxHashMap<ValueId, Cycles> =
            plan[from].results().iter().map(|&result| (result, Cycles::ZERO)).collect();
        for id in self.stage.dependents(plan, from).into_iter().sorted_by_key(|&id| self.timings[id].position) {
            if let Some(start) =
                plan[id].operands().into_iter().filter_map(|operand| ready.get(&operand).copied()).max()
            {
                ready.extend(plan[id].results().iter().map(|&result| (result, start + self.timings[id].latency)));
            }
        }
        ready
    }

    /// Each header phi whose next value depends on it, with the time from the one to the other.
    fn carried_chains(&self) -> impl Iterator<Item = (RecipeId, Cycles)> {
        // One addition is no longer than the shortest round.
        let phis =
            self.plan.phis(self.stage.header).filter(|&id| !matches!(self.plan[id], Recipe::CanonicalIvPhi { .. }));
        phis.filter_map(|phi| Some((phi, self.chain(phi, &[self.awaited(phi)?])?)))
    }

    /// The longest chain of all, among these recipes of a round, on a core that issues in order. There, all vectors of
    /// a recipe come before the first of the next.
    pub fn longest_chain(&self, recipes: impl Iterator<Item = RecipeId>) -> Cycles {
        let mut ready: FxHashMap<ValueId, Cycles> = FxHashMap::default();
        let mut longest = Cycles::ZERO;
        for id in recipes {
            let start = self.plan[id].operands().into_iter().filter_map(|operand| ready.get(&operand).copied()).max();
            let Timing { latency, busy, .. } = self.timings[id];
            let time = if self.stage.width.uf > 1 { latency.max(busy) } else { latency };
            // Nothing waits for a store.
            let end = start.unwrap_or_default() + time * (!self.plan[id].writes()).into();
            ready.extend(self.plan[id].results().iter().map(|&result| (result, end)));
            longest = longest.max(end);
        }
        longest
    }

    /// The longest chain from a header phi to its next value.
    pub fn carried(&self) -> Cycles {
        self.carried_chains().map(|(_, time)| time).max().unwrap_or_default()
    }

    /// The recipes of all chains that are so long.
    pub fn longest_carried(&self) -> Vec<RecipeId> {
        let plan = self.plan;
        let recipes = |(phi, _): (RecipeId, Cycles)| {
            let ready = self.ready_after(phi);
            let latest_operand = |&id: &RecipeId| {
                let is_earlier = |source: &RecipeId| self.timings[*source].position < self.timings[id].position;
                let waits = plan[id]
                    .operands()
                    .into_iter()
                    .filter_map(|operand| Some((*ready.get(&operand)?, plan.definer(operand).filter(is_earlier)?)));
                waits.max_by_key(|&(time, _)| time).map(|(_, source)| source)
            };
            std::iter::successors(self.awaited(phi).and_then(|last| plan.definer(last)), latest_operand).collect_vec()
        };
        self.carried_chains().max_set_by_key(|&(_, time)| time).into_iter().flat_map(recipes).collect()
    }

    /// What the next round waits for of a phi. If scalar code either keeps it or replaces it, as in a search for a minimum,
    /// the back end makes a branch of that choice or one short instruction. Only the new value is then waited for.
    fn awaited(&self, phi: RecipeId) -> Option<ValueId> {
        let own = self.plan[phi].results()[0];
        let next = self.plan[phi].next()?;
        Some(match self.plan.op_of(next).filter(|_| self.stage.width.vf == 1) {
            Some((Op::Select, _, &[_, kept, new])) | Some((Op::Select, _, &[_, new, kept])) if kept == own => new,
            _ => next,
        })
    }

    /// Each store with each load, and what `relate` gives for the two.
    fn pairs<T>(
        &self,
        relate: impl Fn(&Memory, &Memory) -> Option<T>,
    ) -> impl Iterator<Item = (RecipeId, RecipeId, T)> {
        let plan = self.plan;
        let accesses = |writes: bool| {
            let recipes = self.body.iter().copied().filter(|&id| plan[id].writes() == writes);
            recipes.flat_map(|id| plan[id].memories().map(move |memory| (id, memory))).collect_vec()
        };
        iproduct!(accesses(true), accesses(false))
            .filter_map(move |((store, stored), (load, loaded))| Some((store, load, relate(stored, loaded)?)))
    }

    /// Those that meet, with the iterations from the one to the other.
    fn dependences(&self) -> impl Iterator<Item = (RecipeId, RecipeId, u64)> {
        self.pairs(|stored, loaded| loaded.lag_behind(stored))
    }

    /// From a load, by way of a store, to the load that reads that `lag` lanes further on.
    fn round_trip(&self, store: RecipeId, load: RecipeId, lag: u64) -> Cycles {
        let stalls = !lag.is_multiple_of(self.stage.width.vf.into()) || self.plan[store].mask().is_some();
        match self.chain(load, &self.plan[store].operands()) {
            // The back end keeps it in a register.
            Some(work) if lag == 1 && self.stage.width.vf == 1 && self.plan[store].mask().is_none() => work,
            Some(work) => work + if stalls { STALLED } else { FORWARDED },
            None if stalls => STALLED,
            None => Cycles::ZERO,
        }
    }

    /// The longest wait for a load of what a recent iteration stored.
    pub fn forwarding(&self) -> Cycles {
        let vf = u64::from(self.stage.width.vf);
        let lanes = u64::from(self.stage.width.lanes());
        let recent = self.dependences().filter(|&(.., lag)| (1..VECTORS_IN_FLIGHT * lanes).contains(&lag));
        recent
            .map(|(store, load, lag)| self.round_trip(store, load, lag) * lanes / lag.max(vf))
            .max()
            .unwrap_or_default()
    }

    /// The same for an inner loop that loads the row which its last round stored, shifted by some lanes.
    pub fn forwarding_by_rows(&self) -> Cycles {
        let pairs = self.pairs(|stored, loaded| self.shift_from_last_row(stored, loaded));
        let shifted = pairs.filter(|&(.., shift)| shift > 0);
        shifted.map(|(store, load, shift)| self.round_trip(store, load, shift)).max().unwrap_or_default()
    }

    /// The longest chain of an inner loop whose lanes load just what they stored in its last round.
    pub fn carried_by_rows(&self) -> Cycles {
        let pairs = self.pairs(|stored, loaded| self.shift_from_last_row(stored, loaded).filter(|&shift| shift == 0));
        let wait = |(store, load, _): (RecipeId, RecipeId, u64)| match self.plan[store].mask() {
            Some(_) => Some(self.round_trip(store, load, 0)),
            // The back end makes a phi of it.
            None => self.chain(load, &self.plan[store].operands()),
        };
        pairs.filter_map(wait).max().unwrap_or_default()
    }

    /// By how many lanes a load is off from what the last inner round stored, if the two overlap. It is 1 for a
    /// store to `a[i][j]` and a load of `a[i - 1][j - 1]`.
    fn shift_from_last_row(&self, stored: &Memory, loaded: &Memory) -> Option<u64> {
        let this_row = &stored.affine()?.start;
        if !this_row.has_iteration() {
            return None;
        }
        let mut one_round_earlier =
            |atom: &Atom| matches!(atom, Atom::Iteration(_)).then(|| Expr::atom(64, atom.clone()).plus(-1));
        let last_row = this_row.substituted(&mut one_round_earlier);
        let bytes = last_row.distance_from(&loaded.affine()?.start)?;
        let shift = if bytes == 0 { 0 } else { bytes.checked_div(stored.stride()?)?.unsigned_abs() };
        (u64::from(bytes != 0)..self.stage.width.lanes().into()).contains(&shift).then_some(shift)
    }

    /// The stores that a mask keeps from running past the last iteration. Machines with scalable vectors are built for those.
    fn tail_stores(&self) -> Vec<RecipeId> {
        let plan = self.plan;
        let is_tail = !self.stage.is_scalable
            && self.body.iter().any(|&id| matches!(plan[id].as_instruction(), Some((Opcode::ActiveLaneMask(_), _))));
        let is_masked = |id: RecipeId| plan[id].mask().is_some() && !matches!(plan[id], Recipe::Replicate { .. });
        self.body.iter().copied().filter(|&id| is_tail && plan[id].writes() && is_masked(id)).collect()
    }

    /// What those add to each round.
    pub fn under_tail_mask(&self) -> Cycles {
        MASKED_STORE * self.tail_stores().len() as u64 * self.stage.width.uf.into()
    }

    /// What they cost an update in place. The next run is likely to load the bytes past this one's end, and must wait
    /// although the store left them alone.
    pub fn after_tail_mask(&self) -> Cycles {
        let stores = self.tail_stores();
        if !stores.is_empty() && self.dependences().any(|(store, _, lag)| lag == 0 && stores.contains(&store)) {
            STALLED
        } else {
            Cycles::ZERO
        }
    }
}

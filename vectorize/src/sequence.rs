//! The stages that a run of a vectorized loop passes, from its main loop to its last epilogue.

use vplan::Coverage;
use vplan_ir::Intrinsic;
use vplan_ir::analysis::{Atom, Expr};
use vplan_ir::target::VScale;
use vplan_recipes::Width;

use crate::count::Count;
use crate::options::Tail;

/// Which iterations a stage runs, of those that are left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StageKind {
    /// As many as fill its rounds.
    Whole,
    /// All, with the lanes after the last masked off.
    Masked,
    /// All, in one round that ends with the last and so starts with some that have run.
    Overlap,
    /// All, with a length that each round takes anew. Only a scalable stage can.
    Variable,
}

impl StageKind {
    pub fn coverage(self) -> Coverage {
        match self {
            Self::Whole => Coverage::Whole,
            Self::Masked => Coverage::Masked,
            Self::Overlap => Coverage::Overlapping,
            Self::Variable => Coverage::Variable,
        }
    }

    /// Whether a round may have fewer iterations than lanes.
    pub fn is_partial(self) -> bool {
        matches!(self, Self::Masked | Self::Variable)
    }
}

/// A place for one stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub width: Width,
    /// If its vectors are scalable, the machines that get to it.
    pub vscale: Option<VScale>,
    pub kind: StageKind,
    /// Whether it takes a test to know that the stage has work that it can do.
    pub is_guarded: bool,
    /// Whether that test includes the distances between accesses, which a narrower stage may still be within.
    pub is_checked: bool,
    pub max_rounds: u64,
}

impl Slot {
    pub fn is_scalable(&self) -> bool {
        self.vscale.is_some()
    }

    /// The iterations in a round, on a machine with this `vscale`.
    pub fn lanes_at(&self, vscale: u32) -> u32 {
        self.width.lanes() * if self.is_scalable() { vscale } else { 1 }
    }

    /// The same on a likely machine.
    pub fn usual_lanes(&self) -> u32 {
        self.lanes_at(self.vscale.map_or(1, VScale::usual))
    }

    /// The same on any.
    pub fn lanes(&self) -> Expr {
        let lanes = self.width.lanes().into();
        if self.is_scalable() { Expr::atom(64, Atom::VScale).times(lanes) } else { Expr::int(64, lanes) }
    }

    /// How many rounds it runs if it gets the `rest` of `all` iterations.
    pub fn rounds(&self, lanes: u64, rest: u64, all: u64) -> u64 {
        match self.kind {
            StageKind::Whole => rest / lanes,
            StageKind::Masked | StageKind::Variable => rest.div_ceil(lanes),
            StageKind::Overlap => (all >= lanes).into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sequence {
    pub tail: Tail,
    /// With fewer iterations no stage could run or pay, so they go straight to the scalar loop. 0 if there never are.
    pub threshold: u64,
    /// A load that follows a store by fewer iterations would wait for it too long, even in a stage that is narrow enough.
    pub least_distance: u32,
    /// On a machine with a greater `vscale`, a round would have more lanes than the dependences allow. `None` if there is none.
    pub vscale_limit: Option<u32>,
    /// At least one. None is dead.
    pub slots: Vec<Slot>,
    /// What is left for a run that comes through all of them.
    pub rest: Count,
}

impl Sequence {
    pub fn main(&self) -> Width {
        self.slots[0].width
    }

    /// What is known of `vscale`, if any stage is scalable.
    pub fn vscale(&self) -> Option<VScale> {
        self.slots.iter().find_map(|slot| slot.vscale)
    }

    /// The iterations in a round of its narrowest stage, on a likely machine.
    pub fn least_lanes(&self) -> u32 {
        self.slots.iter().map(Slot::usual_lanes).min().unwrap_or(1)
    }

    /// Whether runs that a stage could take are too short to pay for the way to it.
    pub fn is_dear_to_enter(&self) -> bool {
        self.threshold > self.least_lanes().into()
    }

    /// The lanes that the checks before all stages are for.
    pub fn checked_lanes(&self) -> Expr {
        let widest = |is_scalable: bool| {
            let unchecked = self.slots.iter().filter(|slot| !slot.is_checked && slot.is_scalable() == is_scalable);
            unchecked.max_by_key(|slot| slot.width.lanes())
        };
        let fixed = widest(false).map_or(2, |slot| slot.width.lanes()).max(self.least_distance);
        let Some(scalable) = widest(true) else { return Expr::int(64, fixed.into()) };
        let is_always_wider = scalable.vscale.is_some_and(|vscale| scalable.lanes_at(vscale.least) >= fixed);
        if is_always_wider {
            scalable.lanes()
        } else {
            Expr::op(Intrinsic::UMax, scalable.lanes(), Expr::int(64, fixed.into()))
        }
    }

    pub fn epilogue_vfs(&self) -> Vec<u32> {
        self.slots[1..].iter().map(|slot| slot.width.vf).collect()
    }

    pub fn scalable_epilogues(&self) -> Vec<bool> {
        self.slots[1..].iter().map(Slot::is_scalable).collect()
    }
}

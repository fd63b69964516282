//! The stages that a run of a vectorized loop passes, from its main loop to its last epilogue.

use vplan::Coverage;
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
}

impl StageKind {
    pub fn coverage(self) -> Coverage {
        match self {
            Self::Whole => Coverage::Whole,
            Self::Masked => Coverage::Masked,
            Self::Overlap => Coverage::Overlapping,
        }
    }
}

/// A place for one stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub width: Width,
    pub kind: StageKind,
    /// Whether it takes a test to know that the stage has work that it can do.
    pub is_guarded: bool,
    /// Whether that test includes the distances between accesses, which a narrower stage may still be within.
    pub is_checked: bool,
    pub max_rounds: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sequence {
    pub tail: Tail,
    /// With fewer iterations no stage could run or pay, so they go straight to the scalar loop. 0 if there never are.
    pub threshold: u64,
    /// A load that follows a store by fewer iterations would wait for it too long, even in a stage that is narrow enough.
    pub least_distance: u32,
    /// At least one. None is dead.
    pub slots: Vec<Slot>,
    /// What is left for a run that comes through all of them.
    pub rest: Count,
}

impl Sequence {
    pub fn main(&self) -> Width {
        self.slots[0].width
    }

    /// Whether runs that a stage could take are too short to pay for the way to it.
    pub fn is_dear_to_enter(&self) -> bool {
        self.slots.iter().any(|slot| self.threshold > slot.width.lanes().into())
    }

    /// The lanes that the checks before all stages are for.
    pub fn checked_lanes(&self) -> u32 {
        let unchecked = self.slots.iter().filter(|slot| !slot.is_checked).map(|slot| slot.width.lanes());
        unchecked.max().unwrap_or(2).max(self.least_distance)
    }

    pub fn epilogue_vfs(&self) -> Vec<u32> {
        self.slots[1..].iter().map(|slot| slot.width.vf).collect()
    }
}

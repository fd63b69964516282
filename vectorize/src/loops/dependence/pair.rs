//! Two accesses, and how they depend on each other.

use std::sync::Arc;

use vplan::RecipeId;
use vplan_ir::Location;
use vplan_ir::analysis::{Condition, Expr};
use vplan_recipes::Memory;

use super::extent::Extent;
use crate::loops::scalar::{ScalarLoop, Window};
use crate::remark::{Blocker, Reason};

/// A load or a store of the plan.
pub struct Access {
    pub id: RecipeId,
    pub memory: Arc<Memory>,
    pub location: Option<Location>,
    pub writes: bool,
    pub is_masked: bool,
}

impl Access {
    /// The bytes that it touches in the whole loop, and what must hold for their number not to wrap.
    pub fn extent(&self, scalar: &ScalarLoop<'_>) -> Option<(Extent, Vec<Condition>)> {
        let extent = Extent::of(scalar, &self.memory)?;
        // A last iteration that is cut short may not reach the access.
        let is_certain = self.memory.is_readable && scalar.exits.normal.is_some() && !scalar.assumptions.has_spans();
        let conditions = if is_certain { Vec::new() } else { extent.is_measurable(&scalar.last) };
        Some((extent, conditions))
    }
}

/// Two accesses in the order of the body, of which one or both write.
pub struct Pair<'a> {
    pub first: &'a Access,
    pub second: &'a Access,
    pub dependence: Dependence,
}

impl Pair<'_> {
    pub fn memories(&self) -> [&Memory; 2] {
        [&self.first.memory, &self.second.memory]
    }

    /// The window for the two, if they have this distance and this stride.
    pub fn window(&self, distance: &Expr, stride: i64, is_symmetric: bool) -> Window {
        let mut window = Window::new(distance, stride, self.memories().map(|it| it.element.bytes()), is_symmetric);
        window.accesses = self.places();
        window
    }

    /// If a window keeps the two in order, the one that would keep them apart.
    pub fn symmetric_window(&self) -> Option<Window> {
        let Dependence::Window { distance, stride, .. } = &self.dependence else { return None };
        Some(self.window(distance, *stride, true))
    }

    /// Where a store among the two is, and where the other is.
    pub fn places(&self) -> [Option<Location>; 2] {
        let accesses = if self.second.writes { [self.second, self.first] } else { [self.first, self.second] };
        accesses.map(|access| access.location)
    }

    pub fn blame(&self, reason: Reason) -> Blocker {
        let [store, other] = self.places();
        Blocker { other, ..Blocker::new(reason, store) }
    }

    pub fn blame_distance(&self, iterations: u64) -> Blocker {
        let plural = if iterations == 1 { "" } else { "s" };
        self.blame(Reason::Dependence).with_detail(format!("{iterations} iteration{plural} apart"))
    }

    /// Why not even two lanes of the one can run before those of the other, if that is so.
    pub fn blocker(&self) -> Option<Blocker> {
        match self.dependence {
            Dependence::Unknown(reason) => Some(self.blame(reason)),
            Dependence::Known { ahead: 1, .. } => Some(self.blame_distance(1)),
            _ => None,
        }
    }
}

/// When two accesses touch the same byte.
pub enum Dependence {
    Never,
    /// Never, if `restrict`, scopes and tags are to be believed.
    DeclaredApart,
    /// They are a load and a store of different types. The load never sees that store, which may still overwrite what
    /// the load has read. So the load goes first.
    Overwritten,
    /// In one iteration, if `at_once`; and with the first access at least so many iterations ahead of the second, or
    /// behind it. `u64::MAX` is never.
    Known {
        at_once: bool,
        ahead: u64,
        behind: u64,
    },
    /// They have one stride. A check keeps the first from being ahead within a round or, if it is symmetric, behind too.
    Window {
        distance: Expr,
        stride: i64,
        is_symmetric: bool,
    },
    /// If the conditions hold, and within so many lanes: not at all, or else only in the order of the body.
    Checked {
        conditions: Vec<Condition>,
        max_lanes: u64,
        is_apart: bool,
    },
    /// Only where they cross. A span of at most this many iterations ends before that.
    Crossing(Expr),
    /// Never, if a check finds their ranges apart.
    Ranges,
    /// The load has been replaced by what the store wrote.
    Forwarded,
    /// At any time.
    Unknown(Reason),
}

impl Dependence {
    /// They meet only in the order of the body, with no check.
    pub fn in_order() -> Self {
        Self::ordered_if(Vec::new())
    }

    pub fn ordered_if(conditions: Vec<Condition>) -> Self {
        Self::Checked { conditions, max_lanes: u64::MAX, is_apart: false }
    }

    /// Whether they share no byte in this many iterations around each other.
    pub fn is_apart_within(&self, iterations: u64) -> bool {
        match *self {
            Self::Never | Self::DeclaredApart | Self::Crossing(_) | Self::Ranges => true,
            Self::Known { at_once, ahead, behind } => !at_once && ahead.min(behind) >= iterations,
            Self::Window { is_symmetric: is_apart, .. } | Self::Checked { is_apart, .. } => is_apart,
            Self::Overwritten | Self::Forwarded | Self::Unknown(_) => false,
        }
    }

    /// Whether their addresses alone show that they share no byte, with no check.
    pub fn is_impossible(&self) -> bool {
        matches!(self, Self::Never | Self::Known { .. }) && self.never_meets()
    }

    /// Whether they share no byte in the whole loop.
    pub fn never_meets(&self) -> bool {
        !matches!(self, Self::Window { .. } | Self::Crossing(_)) && self.is_apart_within(u64::MAX)
    }
}

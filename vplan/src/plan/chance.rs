//! How often a branch goes its first way, where a profile tells.

use super::Plan;
use crate::RecipeId;

/// A probability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chance(u16);

impl Chance {
    /// From a share of the time, which is cut to the range from 0 to 1.
    pub fn new(share: f64) -> Self {
        Self((share * f64::from(u16::MAX)).round() as u16)
    }

    /// From 0 to 1.
    pub fn share(self) -> f64 {
        f64::from(self.0) / f64::from(u16::MAX)
    }

    /// The weights of the two ways. Neither is 0, since a way that was never taken may yet be.
    pub fn weights(self) -> [u32; 2] {
        [self.0, u16::MAX - self.0].map(|weight| u32::from(weight).max(1))
    }
}

impl Plan {
    /// How often a branch goes to its first successor or, at the end of a loop, leaves that.
    pub fn chance(&self, branch: RecipeId) -> Option<Chance> {
        self.recipes[branch].chance
    }

    /// Sets that. It is for costs and for the host's back end, and changes no result.
    pub fn set_chance(&mut self, branch: RecipeId, chance: Option<Chance>) {
        self.recipes[branch].chance = chance;
    }
}

//! What a target says about vectors whose length only the machine knows.

use std::sync::Arc;

use super::{Feature, Target};

/// What is known about `vscale`: the power of two by which the lanes of every scalable vector are multiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct VScale {
    /// The least that the code has to be right for.
    pub least: u32,
    /// The most that it has to be right for.
    pub most: u32,
    /// That of four machines which stand for those that will run the code, ascending. Costs are their mean.
    pub likely: [u32; 4],
    /// That of vectors of 512 bits, or the nearest that is possible. Few machines have more.
    pub most_in_use: u32,
}

impl VScale {
    /// That of one of the likely machines, for what is not worked out for each.
    pub fn usual(self) -> u32 {
        self.likely[1]
    }

    /// Each that the code has to be right for.
    pub fn possible(self) -> impl Iterator<Item = u32> + Clone {
        (self.least.ilog2()..=self.most.ilog2()).map(|log| 1 << log)
    }

    /// What is left of it between two bounds, or the nearest if nothing is.
    pub fn within(self, least: u32, most: u32) -> Self {
        let least = least.clamp(self.least, self.most).next_power_of_two();
        let most = 1 << most.clamp(least, self.most).ilog2();
        let clamped = |vscale: u32| vscale.clamp(least, most);
        Self { least, most, likely: self.likely.map(clamped), most_in_use: clamped(self.most_in_use) }
    }
}

/// The part that a target has in scalable vectors.
#[derive(Clone, Debug)]
pub(super) enum Scaling {
    /// The machine has none.
    Fixed,
    /// It describes the machine's fixed vectors, and this other one the scalable ones.
    Beside(Arc<Target>),
    /// It describes the scalable ones.
    Scalable(VScale),
}

impl Target {
    /// The same machine as its scalable vectors see it, if it has any. There, lanes and widths of vectors count for each unit of
    /// `vscale`, and one lane still means scalar code.
    ///
    /// ```
    /// use vplan_ir::target::Target;
    ///
    /// let arm = Target::named("armv9-a")?;
    /// let vscale = arm.scalable().and_then(Target::vscale).unwrap();
    /// assert_eq!((vscale.least, vscale.most), (1, 16));
    /// assert!(Target::named("aarch64")?.scalable().is_none());
    /// # Ok::<(), vplan_ir::target::UnknownTarget>(())
    /// ```
    pub fn scalable(&self) -> Option<&Self> {
        match &self.scaling {
            Scaling::Fixed => None,
            Scaling::Beside(scalable) => Some(scalable),
            Scaling::Scalable(_) => Some(self),
        }
    }

    /// The target that prices fixed or scalable vectors. One that lacks the latter prices them as fixed ones.
    pub fn for_vectors(&self, is_scalable: bool) -> &Self {
        self.scalable().filter(|_| is_scalable).unwrap_or(self)
    }

    /// `None` unless [`Self::scalable`] gave this target.
    pub fn vscale(&self) -> Option<VScale> {
        if let Scaling::Scalable(vscale) = self.scaling { Some(vscale) } else { None }
    }

    /// Whether its instructions on scalable vectors each take a length, so that a round can end at any lane without a mask.
    pub fn has_lengths(&self) -> bool {
        self.vscale().is_some() && self.has(Feature::RiscvV)
    }

    /// The same machine, known to have a `vscale` in this range. LLVM's attribute `vscale_range` says that.
    pub fn with_vscale_range(mut self, least: u32, most: u32) -> Self {
        self.scaling = match self.scaling {
            Scaling::Fixed => Scaling::Fixed,
            Scaling::Beside(other) => {
                Scaling::Beside(Arc::unwrap_or_clone(other).with_vscale_range(least, most).into())
            }
            Scaling::Scalable(vscale) => Scaling::Scalable(vscale.within(least, most)),
        };
        self
    }

    /// The same machine, for a back end that takes fixed vectors only.
    pub fn without_scalable_vectors(self) -> Self {
        Self { scaling: Scaling::Fixed, ..self }
    }

    /// This target for a machine's fixed vectors, with the one for its scalable vectors.
    pub(super) fn beside(self, scalable: Self, vscale: VScale) -> Self {
        let scalable = Self { scaling: Scaling::Scalable(vscale), ..scalable };
        Self { scaling: Scaling::Beside(scalable.into()), ..self }
    }
}

//! What a user can ask of the vectorizer.

use std::fmt;

use vplan::transform::Passes;

/// What runs the iterations that do not fill the main loop's vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tail {
    /// The scalar loop.
    Scalar,
    /// Narrower vector stages, then the scalar loop.
    Epilogue,
    /// One vector stage under a mask.
    Masked,
    /// The main loop itself, all of it under a mask.
    Fold,
    /// One last vector that overlaps the one before it.
    Overlap,
}

impl Tail {
    /// Every kind of tail.
    pub const ALL: &[Self] = &[Self::Scalar, Self::Epilogue, Self::Masked, Self::Fold, Self::Overlap];

    /// The name in options and remarks.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Epilogue => "epilogue",
            Self::Masked => "masked",
            Self::Fold => "fold",
            Self::Overlap => "overlap",
        }
    }
}

impl fmt::Display for Tail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Choices that override cost, never legality.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The lanes of the main loop: a power of two from 2 to [`Self::MAX_VF`].
    pub force_vf: Option<u32>,
    /// The vectors in flight in the main loop: 1 to [`Self::MAX_UF`].
    pub force_uf: Option<u32>,
    /// The lanes of the stage after the main loop: a power of two from 2 to [`Self::MAX_VF`].
    pub force_epilogue_vf: Option<u32>,
    /// The kind of tail.
    pub tail: Option<Tail>,
    /// Whether the main loop has scalable vectors, where both the target and the loop can. A forced VF is then for each unit of
    /// `vscale`. Otherwise a forced VF means fixed vectors.
    pub scalable: Option<bool>,
    /// Whether no load may leave its object. Otherwise a search may read on within a
    /// [granule](vplan_ir::target::Target::granule) of the target.
    pub stay_in_objects: bool,
    /// Whether every search may read on to the end of a page, on a target that has a granule. The program must then not
    /// run under Valgrind, or with memory tagging on.
    pub read_whole_pages: bool,
    /// The passes that make each loop's template and its stages. A host may add its own to the table. Those that
    /// `loop-vectorize<...>` names are added to it for that run.
    pub plan_passes: Passes,
    /// Whether to verify plans after each transform. A function is always verified after a pass that changes it.
    pub verify_each: bool,
    /// Whether a refusal may name only the blockers that are quick to find. That saves time, and changes no code.
    pub brief_refusals: bool,
    /// Whether values in plans get their names from the function, and remarks and candidates a
    /// [listing](vplan::dump::Listing) of what their stages cost. That takes time, and changes no code.
    pub explain_costs: bool,
    /// For tests: gives each nest that can have one a schedule by chance, whatever that costs.
    #[doc(hidden)]
    pub schedule_seed: Option<u64>,
}

impl Options {
    /// The most lanes that a stage can have.
    pub const MAX_VF: u32 = 64;
    /// The most vectors that a stage can have in flight.
    pub const MAX_UF: u32 = 16;
}

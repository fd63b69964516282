//! All that is needed to put a loop's vector code into its function.

use vplan::{Chance, Plan, RecipeId};
use vplan_ir::Block;
use vplan_ir::analysis::LoopId;
use vplan_recipes::Recipe;

use super::prologue::Prologue;
use super::short_runs::ShortRuns;
use super::traffic::Traffic;
use crate::loops::stages::Version;
use crate::sequence::Sequence;

/// All the vector code of one loop, with its checks, ready to be [lowered](crate::FunctionLoops::lower).
#[derive(Debug)]
pub struct Chain {
    pub(crate) id: LoopId,
    plan: Plan,
    /// Those of the scalar loop.
    pub(super) blocks: Vec<Block>,
    /// Whether any run gets to the scalar loop.
    pub(crate) resumes: bool,
    /// Whether ordinary runs may be left to the scalar loop: those with other strides than the likely ones, with a short
    /// distance, or with too many iterations to pass its checks.
    pub(super) may_refuse_runs: bool,
    /// By a profile, how often an iteration of the scalar loop is its last once the chain is in front of it.
    pub(super) remainder_ends: Option<Chance>,
    /// If the chain runs spans, the iterations before the first.
    pub(super) peeled: Option<u64>,
    pub(super) prologue: Option<Prologue>,
    pub(super) short_runs: Option<ShortRuns>,
    /// If it stops for an iteration, the scalar loop gets past that within so many.
    pub(super) stopping_distance: u32,
    /// The iterations that make up for entering it in the middle of a run.
    pub(in crate::loops) shortest_stay: u64,
}

impl Chain {
    /// `plan` is the chain of this version, with those of any others in front.
    pub(in crate::loops) fn new(version: &Version<'_>, sequence: &Sequence, plan: Plan) -> Self {
        let scalar = &version.scalar;
        let goes_back =
            |id: RecipeId| matches!(plan[id], Recipe::Leave { to, .. } if to.is_none_or(|to| to == scalar.header()));
        let resumes = plan.recipes_in(None).into_iter().any(goes_back);
        let peeled = version.assumptions.span().map(|span| span.peeled);
        let own_spans = peeled.filter(|_| !scalar.is_fast_path());
        let prologue = own_spans.filter(|_| scalar.is_search()).and_then(|it| Prologue::for_search(scalar, it));
        let skips_short_runs = own_spans.is_some() && !scalar.is_search() && sequence.is_dear_to_enter();
        let short_runs = skips_short_runs.then(|| ShortRuns::of(scalar, sequence.threshold)).flatten();
        // A split range leaves some out of `scalar.blocks`, and the loop's own list has none of its inner loops.
        let the_loop = &scalar.analyses.loops[scalar.id];
        let blocks = if the_loop.is_innermost { &the_loop.blocks } else { &scalar.blocks }.clone();
        let least_lanes = sequence.least_lanes();
        let may_refuse_runs = version.assumptions.constants().next().is_some()
            || sequence.least_distance > least_lanes
            || version.failing_count.is_some();
        // With no effect and no state, a stage goes straight to the iteration that leaves.
        let only_searches =
            version.boundary.state.is_empty() && !version.stages.template.body().any(|(_, it)| it.writes());
        let stopping_distance = if only_searches { 1 } else { least_lanes };
        let profile = scalar.analyses.profile(scalar.id).filter(|_| !may_refuse_runs);
        let remainder_ends = profile.map(|profile| Traffic::new(sequence, profile.trips).remainder_ends());
        Self {
            id: scalar.id,
            remainder_ends,
            plan,
            blocks,
            resumes,
            may_refuse_runs,
            peeled,
            prologue,
            short_runs,
            stopping_distance,
            shortest_stay: 1,
        }
    }

    /// The one plan that holds its stages.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }
}

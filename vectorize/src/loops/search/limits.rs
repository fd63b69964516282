//! Which widths and tails are legal for a version, and a request cut down to those.

use std::ops::RangeInclusive;

use vplan_ir::target::{Target, VScale};
use vplan_recipes::Width;

use super::request::Request;
use crate::count::Count;
use crate::loops::stages::Version;
use crate::options::{Options, Tail};
use crate::remark::{Blocker, Reason};

pub struct Limits {
    pub count: Count,
    /// The most lanes that the dependences allow.
    dependent_lanes: u32,
    /// The dependence that sets that limit.
    dependence: Option<Blocker>,
    /// No run with more iterations than this passes the checks.
    most_passing: u64,
    /// If each round must read one aligned vector, the lanes that it may have.
    aligned_vfs: Option<RangeInclusive<u32>>,
    /// The most lanes that a vector can have.
    most_vf: u32,
    /// What each lane of a width counts for at least.
    least_scale: u32,
    pub can_mask: bool,
    pub can_repeat: bool,
}

impl Limits {
    pub fn of(version: &Version<'_>) -> Self {
        Self {
            count: version.count(),
            dependent_lanes: version.dependences.max_lanes,
            dependence: version.dependences.limit.clone(),
            most_passing: version.failing_count.map_or(u64::MAX, |count| count - 1),
            aligned_vfs: version.assumptions.span().and_then(|span| span.aligned).map(|stream| stream.vfs()),
            most_vf: Options::MAX_VF,
            least_scale: 1,
            can_mask: version.stages.template.can_mask,
            can_repeat: version.to_repeat().is_some(),
        }
    }

    /// The limits for a main loop with the scalable vectors of this target. Its lanes must be legal on all machines that are in use.
    pub fn of_scalable(version: &Version<'_>, target: &Target, vscale: VScale) -> Self {
        let fixed = Self::of(version);
        Self {
            dependent_lanes: fixed.dependent_lanes / vscale.most_in_use,
            most_vf: (target.widest_vector_bits() / 8).min(Options::MAX_VF),
            least_scale: vscale.least,
            can_mask: version.stages.template.can_mask_scalable,
            ..fixed
        }
    }

    /// Whether the dependences leave room for a vector.
    pub fn allow_two_lanes(&self) -> bool {
        self.dependent_lanes >= 2
    }

    /// The most iterations that get to a stage.
    fn most(&self) -> u64 {
        self.count.most.min(self.most_passing)
    }

    /// The most lanes that a round can have.
    pub fn max_lanes(&self, request: &Request) -> u32 {
        // Under a mask, a round need not be full.
        let folds = request.tail.map_or(request.may_fold && !request.insists, |tail| tail == Tail::Fold);
        let filled = if folds { self.most().min(1 << 32).next_power_of_two() } else { self.most() };
        let filled = (filled / u64::from(self.least_scale)).max(if folds { filled.min(2) } else { 0 });
        let readable = self.aligned_vfs.as_ref().map_or(u32::MAX, |vfs| *vfs.end());
        filled.min(self.dependent_lanes.min(readable).into()) as u32
    }

    /// Whether a stage of this width reads nothing that it may not. With one lane, it reads what the scalar loop does.
    pub fn may_read(&self, width: Width) -> bool {
        self.aligned_vfs.as_ref().is_none_or(|vfs| width.uf == 1 && (width.vf == 1 || vfs.contains(&width.vf)))
    }

    /// The nearest request that is legal, with a blocker for each thing that had to change. `None` if no width is.
    pub fn apply(&self, mut request: Request, blockers: &mut Vec<Blocker>) -> Option<Request> {
        if !self.can_mask {
            request.may_fold = false;
            if request.tail.take_if(|tail| matches!(tail, Tail::Masked | Tail::Fold)).is_some() {
                blockers.push(Blocker::new(Reason::NotMaskable, None));
            }
        }
        if let Some(vf) = request.vf.filter(|&vf| vf > self.most_vf) {
            blockers.push(Blocker::new(Reason::UnsupportedWidth, None).with_detail(vf.to_string()));
            request.vf = Some(self.most_vf);
            request.epilogue_vf = request.epilogue_vf.filter(|&lanes| lanes < self.most_vf);
        }
        request = self.with_aligned_vectors(request, blockers);
        request = self.within_lanes(request, blockers)?;
        if request.tail.take_if(|tail| *tail == Tail::Overlap && !self.can_repeat).is_some() {
            blockers.push(Blocker::new(Reason::NotRepeatable, None));
        }
        Some(request)
    }

    fn with_aligned_vectors(&self, asked: Request, blockers: &mut Vec<Blocker>) -> Request {
        let Some(vfs) = &self.aligned_vfs else { return asked };
        let vf = asked.vf.map(|vf| vf.max(*vfs.start()).min(*vfs.end()));
        let epilogue_vf = asked.epilogue_vf.filter(|lanes| vfs.contains(lanes) && *lanes < vf.unwrap_or(*vfs.end()));
        if asked.vf != vf || asked.uf > Some(1) || asked.epilogue_vf != epilogue_vf {
            let detail = "this search reads one aligned vector at a time";
            blockers.push(Blocker::new(Reason::UnsupportedWidth, None).with_detail(detail));
        }
        Request { vf, uf: Some(1), epilogue_vf, ..asked }
    }

    fn within_lanes(&self, asked: Request, blockers: &mut Vec<Blocker>) -> Option<Request> {
        let max_lanes = self.max_lanes(&asked);
        if asked.vf.unwrap_or(2) * asked.uf.unwrap_or(1) <= max_lanes {
            return Some(asked);
        }
        let too_many = || Blocker::new(Reason::UnsupportedWidth, None).with_detail("a round would have too many lanes");
        let dependence = (max_lanes == self.dependent_lanes).then(|| self.dependence.clone().unwrap_or_else(too_many));
        let too_few = || Blocker::new(Reason::TooFewIterations, None).with_detail(format!("at most {}", self.most()));
        blockers.push(dependence.unwrap_or_else(too_few));
        if max_lanes < 2 {
            return None;
        }
        let vf = asked.vf.map(|vf| vf.min(1 << max_lanes.ilog2()));
        let uf = asked.uf.zip(vf).map(|(uf, vf)| uf.min(max_lanes / vf));
        Some(Request { vf, uf, ..asked })
    }
}

#[cfg(test)]
mod tests {
    use vplan_ir::Goal;

    use super::*;

    const FREE: Limits = Limits {
        count: Count::up_to(1000),
        dependent_lanes: 1024,
        dependence: None,
        most_passing: u64::MAX,
        aligned_vfs: None,
        most_vf: Options::MAX_VF,
        least_scale: 1,
        can_mask: true,
        can_repeat: true,
    };

    /// The VF, the UF and the tail.
    type Granted = (u32, u32, Option<Tail>);

    /// The VF, the UF and the tail that are left of those asked for, and the reasons.
    fn outcome(limits: &Limits, vf: u32, uf: u32, tail: Option<Tail>) -> (Option<Granted>, Vec<Reason>) {
        let asked = Request {
            vf: Some(vf),
            uf: Some(uf),
            scalable: None,
            epilogue_vf: None,
            tail,
            may_fold: true,
            insists: true,
            goal: Goal::Speed,
        };
        let mut blockers = Vec::new();
        let legal = limits.apply(asked, &mut blockers).map(|it| (it.vf.unwrap(), it.uf.unwrap(), it.tail));
        (legal, blockers.iter().map(|blocker| blocker.reason).collect())
    }

    #[test]
    fn a_dependence_takes_vectors_away_before_lanes() {
        let limits = Limits { dependent_lanes: 12, dependence: Some(Blocker::new(Reason::Dependence, None)), ..FREE };
        assert_eq!(outcome(&limits, 4, 3, None), (Some((4, 3, None)), vec![]));
        assert_eq!(outcome(&limits, 4, 4, None), (Some((4, 3, None)), vec![Reason::Dependence]));
        assert_eq!(outcome(&limits, 16, 2, None), (Some((8, 1, None)), vec![Reason::Dependence]));
    }

    #[test]
    fn only_a_folded_loop_may_have_more_lanes_than_iterations() {
        let limits = Limits { count: Count::exactly(7), ..FREE };
        assert_eq!(outcome(&limits, 8, 1, Some(Tail::Fold)), (Some((8, 1, Some(Tail::Fold))), vec![]));
        assert_eq!(outcome(&limits, 8, 1, None), (Some((4, 1, None)), vec![Reason::TooFewIterations]));
        assert_eq!(outcome(&Limits { count: Count::exactly(1), ..FREE }, 2, 1, None).0, None);
    }

    #[test]
    fn an_aligned_search_gets_one_vector_and_no_tail_that_starts_elsewhere() {
        let limits = Limits { aligned_vfs: Some(4..=16), can_mask: false, can_repeat: false, ..FREE };
        let reasons = vec![Reason::UnsupportedWidth, Reason::NotRepeatable];
        assert_eq!(outcome(&limits, 64, 2, Some(Tail::Overlap)), (Some((16, 1, None)), reasons));
        let reasons = vec![Reason::NotMaskable, Reason::UnsupportedWidth];
        assert_eq!(outcome(&limits, 2, 1, Some(Tail::Masked)), (Some((4, 1, None)), reasons));
    }
}

//! The stages that a run of the loop passes, and what is known about the iterations that are left at each.

use vplan_recipes::Width;

use super::stages::Kind;
use crate::Tail;

/// What is known about a number of iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Count {
    pub least: u64,
    pub most: u64,
    /// A power of two that divides it.
    pub multiple: u64,
}

impl Count {
    pub fn is_known(self) -> bool {
        self.least == self.most
    }

    /// What is left after all the rounds of `lanes` iterations that fit.
    fn remainder(self, lanes: u64) -> Self {
        let multiple = self.multiple.min(1 << lanes.trailing_zeros());
        match self.least / lanes == self.most / lanes {
            true => Self { least: self.least % lanes, most: self.most % lanes, multiple },
            false => Self { least: 0, most: lanes - multiple, multiple },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Leg {
    pub width: Width,
    pub kind: Kind,
    /// Whether it takes a test to know that the stage has work that it can do.
    pub is_guarded: bool,
    /// Whether that test includes the distances between accesses, which a narrower stage may still be within.
    pub is_checked: bool,
    pub max_rounds: u64,
}

/// What is special about the way from stage to stage.
#[derive(Clone, Copy, Default)]
pub(super) struct Rules {
    /// An overlapping stage needs no check of its own.
    pub may_repeat: bool,
    /// Only the narrowest stage's distances are checked before all.
    pub narrows: bool,
    /// A stage may stop at any round, and leave that round to the next.
    pub has_exit: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    pub tail: Tail,
    /// With fewer iterations no stage could run, so they go straight to the scalar loop. 0 if there never are.
    pub threshold: u64,
    /// At least one. None is dead.
    pub legs: Vec<Leg>,
    /// What is left for a run that comes through all of them.
    pub rest: Count,
}

impl Route {
    /// The route through those of `stages` that can have work. The first must.
    pub(super) fn new(tail: Tail, stages: &[(Width, Kind)], count: Count, rules: Rules) -> Option<Self> {
        let narrowest = stages.iter().map(|(width, _)| width.lanes()).min()?;
        let needs = |&(width, kind): &(Width, Kind)| if kind == Kind::Masked { 1 } else { u64::from(width.lanes()) };
        let fewest = stages.iter().map(needs).min()?;
        let all = Count { least: count.least.max(fewest.next_multiple_of(count.multiple)).min(count.most), ..count };
        let (mut rest, mut legs) = (all, Vec::new());
        for &(width, kind) in stages {
            let (lanes, is_checked) = (u64::from(width.lanes()), rules.narrows && width.lanes() > narrowest);
            let (is_guarded, max_rounds, after) = match kind {
                Kind::Whole if is_checked => (true, rest.most / lanes, Count { least: 0, multiple: 1, ..rest }),
                Kind::Whole if rules.has_exit => {
                    (rest.least < lanes, rest.most / lanes, Count { least: 0, most: lanes - 1, multiple: 1 })
                }
                Kind::Whole => (rest.least < lanes, rest.most / lanes, rest.remainder(lanes)),
                Kind::Masked => (rest.least == 0, rest.most.div_ceil(lanes), Count { least: 0, most: 0, ..rest }),
                Kind::Overlap => {
                    let is_guarded = all.least < lanes || !rules.may_repeat || is_checked;
                    let after = if is_guarded { rest } else { Count { least: 0, most: 0, ..rest } };
                    (is_guarded, u64::from(rest.most > 0 && all.most >= lanes), after)
                }
            };
            if max_rounds > 0 {
                legs.push(Leg { width, kind, is_guarded, is_checked, max_rounds });
                rest = after;
            } else if legs.is_empty() {
                return None;
            }
        }
        Some(Self { tail, threshold: if count.least < fewest { fewest } else { 0 }, legs, rest })
    }

    pub fn main(&self) -> Width {
        self.legs[0].width
    }

    /// The lanes that the checks before all stages are for.
    pub fn checked_lanes(&self) -> u32 {
        self.legs.iter().filter(|leg| !leg.is_checked).map(|leg| leg.width.lanes()).max().unwrap_or(2)
    }

    pub fn epilogue_vfs(&self) -> Vec<u32> {
        self.legs[1..].iter().map(|leg| leg.width.vf).collect()
    }
}

/// The stages of each way to end a main loop of this width with this tail. Only a known count goes down to one lane,
/// since that saves it the scalar loop.
pub(super) fn endings(main: Width, tail: Tail, epilogue_vf: Option<u32>, count: Count) -> Vec<Vec<(Width, Kind)>> {
    let single = |vf: u32, kind: Kind| (Width { vf, uf: 1 }, kind);
    let (first, vf) = ((main, Kind::Whole), epilogue_vf.unwrap_or(main.vf));
    let wide = [first].into_iter().chain((vf < main.lanes()).then(|| single(vf, Kind::Whole))).collect::<Vec<_>>();
    let narrower = |divisor: u32, least: u32| {
        std::iter::successors(Some(vf / divisor), move |vf| Some(vf / divisor)).take_while(move |&vf| vf >= least)
    };
    // Each ending goes one step further than the one before it.
    let deepening = |start: Vec<(Width, Kind)>, steps: Vec<Vec<(Width, Kind)>>| {
        steps.into_iter().fold(vec![start], |mut endings, step| {
            endings.push([&endings[endings.len() - 1][..], &step].concat());
            endings
        })
    };
    match tail {
        Tail::Scalar => vec![vec![first]],
        Tail::Fold => vec![vec![(main, Kind::Masked)]],
        Tail::Masked => vec![[&wide[..], &[single(vf, Kind::Masked)]].concat(), vec![first, single(vf, Kind::Masked)]],
        Tail::Overlap => {
            let steps = narrower(2, 2).map(|vf| vec![single(vf, Kind::Whole), single(vf, Kind::Overlap)]).collect();
            deepening([&wide[..], &[single(vf, Kind::Overlap)]].concat(), steps)
        }
        Tail::Epilogue => {
            let least = if count.is_known() || main.lanes() == 2 { 1 } else { 2 };
            let cascade = |start: &[(Width, Kind)], divisor: u32| {
                deepening(start.to_vec(), narrower(divisor, least).map(|vf| vec![single(vf, Kind::Whole)]).collect())
            };
            let skipping = if epilogue_vf.is_none() && main.uf > 1 { cascade(&[first], 2) } else { Vec::new() };
            [cascade(&wide, 2), cascade(&wide, 4), skipping]
                .concat()
                .into_iter()
                .filter(|stages| stages.len() > 1)
                .collect()
        }
    }
}

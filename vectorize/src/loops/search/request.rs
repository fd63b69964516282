//! What the user asks for, by option or by pragma.

use vplan_ir::{Goal, LoopHints};

use crate::options::{Options, Tail};
use crate::remark::{Blocker, Reason};

#[derive(Clone, Copy)]
pub struct Request {
    pub vf: Option<u32>,
    pub uf: Option<u32>,
    /// Whether the main loop is to be scalable.
    pub scalable: Option<bool>,
    pub epilogue_vf: Option<u32>,
    pub tail: Option<Tail>,
    pub may_fold: bool,
    /// Whether to vectorize at any cost.
    pub insists: bool,
    pub goal: Goal,
}

impl Request {
    /// Options overrule pragmas. What does not exist is replaced by the nearest thing that does, with a blocker.
    pub fn new(options: &Options, hints: &LoopHints, goal: Goal, blockers: &mut Vec<Blocker>) -> Self {
        let mut allow = |asked: Option<u32>, nearest: &dyn Fn(u32) -> u32| {
            let asked = asked.filter(|&number| number > 0)?;
            if nearest(asked) != asked {
                blockers.push(Blocker::new(Reason::UnsupportedWidth, None).with_detail(asked.to_string()));
            }
            Some(nearest(asked))
        };
        let lanes = |number: u32| 1 << number.min(Options::MAX_VF).ilog2();
        let vf = allow(options.force_vf.or(hints.width), &lanes);
        let uf = allow(options.force_uf.or(hints.interleave), &|uf| uf.min(Options::MAX_UF));
        let mut epilogue_vf = allow(options.force_epilogue_vf, &lanes);

        let implied = match (epilogue_vf, hints.fold_tail) {
            (Some(_), _) => Some(Tail::Epilogue),
            (_, Some(true)) => Some(Tail::Fold),
            _ => (vf == Some(1)).then_some(Tail::Scalar),
        };
        let tail = options.tail.or(implied);
        let fits = |lanes: u32| vf.is_none_or(|vf| lanes < vf || (lanes == vf && uf != Some(1)));
        if epilogue_vf.take_if(|lanes| matches!(tail, Some(Tail::Scalar | Tail::Fold)) || !fits(*lanes)).is_some() {
            let detail = "an epilogue must do fewer iterations than the main loop, and needs a tail that has stages";
            blockers.push(Blocker::new(Reason::UnsupportedWidth, None).with_detail(detail));
        }
        let insists = vf.is_some() || hints.vectorize == Some(true);
        let scalable = Self::scalable(options, hints).or(vf.map(|_| false));
        Self { vf, uf, scalable, epilogue_vf, tail, may_fold: hints.fold_tail != Some(false), insists, goal }
    }

    /// Which vectors are asked for in so many words. A width that an option forces takes the place of the whole pragma.
    pub fn scalable(options: &Options, hints: &LoopHints) -> Option<bool> {
        options.scalable.or(hints.scalable.filter(|_| options.force_vf.is_none()))
    }

    /// Whether it says anything about the vector loop, and so wants one.
    pub fn names_a_form(&self) -> bool {
        self.insists || self.uf.is_some() || self.tail.is_some()
    }
}

//! The sequences of stages that can follow a main loop, and what is known about the iterations that are left at each.

use itertools::{Itertools, iproduct};
use vplan_ir::target::VScale;
use vplan_recipes::Width;

use crate::count::Count;
use crate::options::{Options, Tail};
use crate::sequence::{Sequence, Slot, StageKind};

/// A stage, before it is known whether it can have work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outlined {
    pub width: Width,
    pub kind: StageKind,
    pub is_scalable: bool,
}

impl Outlined {
    pub fn fixed(width: Width, kind: StageKind) -> Self {
        Self { width, kind, is_scalable: false }
    }

    fn lanes_at(&self, vscale: u32) -> u32 {
        self.width.lanes() * if self.is_scalable { vscale } else { 1 }
    }
}

/// The stages of a sequence.
pub type Outline = Vec<Outlined>;

/// What is special about the way from stage to stage.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    /// An overlapping stage needs no check of its own.
    pub may_repeat: bool,
    /// Only the narrowest stage's distances are checked before all.
    pub narrows: bool,
    /// The [least distance](Sequence::least_distance) that is checked for.
    pub least_distance: u32,
    /// A stage may stop at any round, and leave that round to the next.
    pub has_exit: bool,
    /// A load may cut any round short.
    pub is_first_faulting: bool,
    /// `None` if the target has no scalable vectors.
    pub scalable: Option<ScalableRules>,
}

#[derive(Clone, Copy)]
pub struct ScalableRules {
    /// That of the target.
    pub vscale: VScale,
    /// The most lanes that the dependences allow.
    pub most_lanes: u32,
}

/// The sequence of those of `stages` that can have work. `None` if the first cannot, or if machines that are in use could not run it.
pub fn lay_out(tail: Tail, stages: &[Outlined], count: Count, rules: Rules) -> Option<Sequence> {
    let widest_scalable = stages.iter().filter(|stage| stage.is_scalable).map(|stage| stage.width.lanes()).max();
    let (vscale, vscale_limit) = match widest_scalable.zip(rules.scalable) {
        Some((lanes, ScalableRules { vscale: any, most_lanes })) => {
            let most = Some(most_lanes / lanes).filter(|&most| most >= any.most_in_use)?;
            let allowed = any.within(any.least, most);
            (Some(allowed), Some(allowed.most).filter(|&most| most < any.most))
        }
        None => (None, None),
    };
    let (least, most) = vscale.map_or((1, 1), |vscale| (vscale.least, vscale.most));
    let narrowest = stages.iter().map(|stage| stage.lanes_at(most)).min()?;
    let needs = |stage: &Outlined| if stage.kind.is_partial() { 1 } else { u64::from(stage.lanes_at(least)) };
    let fewest = stages.iter().map(needs).min()?;
    // Shorter runs do not get past the threshold.
    let entering = Count { least: count.least.max(fewest.next_multiple_of(count.multiple)).min(count.most), ..count };

    // What is left on each machine.
    let mut rests =
        vscale.map_or(vec![(1, entering)], |vscale| vscale.possible().map(|it| (it, entering)).collect_vec());
    let mut slots: Vec<Slot> = Vec::new();
    for stage in stages {
        let is_checked =
            rules.narrows && !stage.kind.is_partial() && stage.lanes_at(most) > narrowest.max(rules.least_distance);
        let vscale = vscale.filter(|_| stage.is_scalable);
        let mut slot =
            Slot { width: stage.width, vscale, kind: stage.kind, is_guarded: false, is_checked, max_rounds: 0 };
        for (vscale, rest) in &mut rests {
            *rest = place(&mut slot, *vscale, entering, *rest, rules);
        }
        if slot.max_rounds > 0 {
            slots.push(slot);
        } else if slots.is_empty() {
            return None;
        }
    }
    let rest = rests.into_iter().map(|(_, rest)| rest).reduce(Count::union)?;
    let threshold = if count.least < fewest { fewest } else { 0 };
    Some(Sequence { tail, threshold, least_distance: rules.least_distance, vscale_limit, slots, rest })
}

/// Makes a slot fit a machine on which it gets the `rest` of `all` iterations. Gives what is left after it there.
fn place(slot: &mut Slot, vscale: u32, all: Count, rest: Count, rules: Rules) -> Count {
    let lanes = u64::from(slot.lanes_at(vscale));
    let is_guarded = match slot.kind {
        StageKind::Whole => slot.is_checked || rest.least < lanes,
        StageKind::Masked | StageKind::Variable => rest.least == 0,
        StageKind::Overlap => slot.is_checked || all.least < lanes || !rules.may_repeat,
    };
    let max_rounds = match slot.kind {
        StageKind::Whole => rest.most / lanes,
        StageKind::Variable if rules.is_first_faulting => rest.most,
        StageKind::Masked | StageKind::Variable => rest.most.div_ceil(lanes),
        StageKind::Overlap => u64::from(rest.most > 0 && all.most >= lanes),
    };
    slot.is_guarded |= is_guarded || max_rounds == 0;
    slot.max_rounds = slot.max_rounds.max(max_rounds);
    match slot.kind {
        _ if max_rounds == 0 => rest,
        // A run that fails the stage's own check leaves it with all that it came with.
        StageKind::Whole if slot.is_checked => Count::up_to(rest.most),
        StageKind::Whole if rules.has_exit => Count::up_to(lanes - 1),
        StageKind::Whole => rest.remainder(lanes),
        StageKind::Overlap if is_guarded => rest,
        StageKind::Masked | StageKind::Variable | StageKind::Overlap => Count::NONE,
    }
}

fn one_vector(vf: u32, kind: StageKind) -> Outlined {
    Outlined::fixed(Width { vf, uf: 1 }, kind)
}

/// The VFs below `vf`, each `divisor` times as narrow as the one before, down to `least`.
fn narrower(vf: u32, divisor: u32, least: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(vf / divisor), move |vf| Some(vf / divisor)).take_while(move |&vf| vf >= least)
}

/// `start`, and then that with one more of `steps` each time.
fn ever_longer(start: Outline, steps: impl Iterator<Item = Outline>) -> Vec<Outline> {
    let mut outlines = vec![start];
    for step in steps {
        let longer = [outlines[outlines.len() - 1].clone(), step].concat();
        outlines.push(longer);
    }
    outlines
}

/// Each way to end a main loop of this width with this tail.
pub fn outlines(main: Width, tail: Tail, epilogue_vf: Option<u32>, count: Count) -> Vec<Outline> {
    let vf = epilogue_vf.unwrap_or(main.vf);
    let main_alone = vec![Outlined::fixed(main, StageKind::Whole)];
    // An unrolled loop leaves whole vectors over.
    let mut whole_vectors = main_alone.clone();
    if vf < main.lanes() {
        whole_vectors.push(one_vector(vf, StageKind::Whole));
    }
    let ending_in = |start: &Outline, kind: StageKind| [start.as_slice(), &[one_vector(vf, kind)]].concat();
    match tail {
        Tail::Scalar => vec![main_alone],
        Tail::Fold => vec![vec![Outlined::fixed(main, StageKind::Masked)]],
        Tail::Masked => vec![ending_in(&whole_vectors, StageKind::Masked), ending_in(&main_alone, StageKind::Masked)],
        Tail::Overlap => {
            // A run that is too short for one pair of stages takes a narrower pair.
            let pair = |vf: u32| vec![one_vector(vf, StageKind::Whole), one_vector(vf, StageKind::Overlap)];
            ever_longer(ending_in(&whole_vectors, StageKind::Overlap), narrower(vf, 2, 2).map(pair))
        }
        Tail::Epilogue => {
            // Only a known count goes down to one lane, since that saves it the scalar loop.
            let least = if count.is_known() || main.lanes() == 2 { 1 } else { 2 };
            let cascade = |start: &Outline, divisor: u32| {
                ever_longer(
                    start.clone(),
                    narrower(vf, divisor, least).map(|vf| vec![one_vector(vf, StageKind::Whole)]),
                )
            };
            let mut all = [cascade(&whole_vectors, 2), cascade(&whole_vectors, 4)].concat();
            if epilogue_vf.is_none() && main.uf > 1 {
                all.extend(cascade(&main_alone, 2));
            }
            all.retain(|stages| stages.len() > 1);
            all
        }
    }
}

/// The same outlines with stages of half and a quarter of the main loop's vectors after it. A stage of a nest with one
/// vector in flight waits for its inner loop's chain as long as one with several does.
pub fn with_halved_stages(main: Width, outlines: &[Outline]) -> Vec<Outline> {
    let halves = [2, 4].map(|by| Outlined::fixed(Width { vf: main.vf, uf: main.uf / by }, StageKind::Whole));
    let useful = halves.iter().filter(|stage| stage.width.uf >= 2).count();
    let inserted = |(count, outline): (usize, &Outline)| [&outline[..1], &halves[..count], &outline[1..]].concat();
    iproduct!(1..=useful, outlines).map(inserted).collect()
}

/// A main loop on a large group of registers, and a masked loop on a smaller one of at least `least` lanes. A round of the
/// large group takes its time however few of its lanes have work.
pub fn with_narrower_tail(main: Width, least: u32) -> impl Iterator<Item = Outline> {
    let ending = move |vf: u32| vec![Outlined::fixed(main, StageKind::Whole), one_vector(vf, StageKind::Masked)];
    narrower(main.vf, 2, least.max(2)).map(ending)
}

/// Makes the stages of an outline scalable that have the main loop's VF, or a mask. The others stay fixed. Unless their VF
/// was asked for, they start with as many lanes as the shortest scalable vector has.
pub fn scale(outline: &mut Outline, vscale: VScale, varies_length: bool, keeps_vfs: bool) {
    let main_vf = outline[0].width.vf;
    for stage in outline {
        stage.is_scalable = stage.width.vf == main_vf || stage.kind.is_partial();
        if varies_length && stage.kind == StageKind::Masked && stage.width.uf == 1 {
            stage.kind = StageKind::Variable;
        }
        if !stage.is_scalable && !keeps_vfs {
            stage.width.vf = (2 * vscale.least * stage.width.vf).min(Options::MAX_VF);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes a run through a sequence as the skeleton does, and checks what each slot claims. Gives what is left.
    fn run(sequence: &Sequence, iterations: u64, vscale: u32) -> u64 {
        let mut rest = iterations;
        for slot in &sequence.slots {
            let lanes = u64::from(slot.lanes_at(vscale));
            let rounds = slot.rounds(lanes, rest, iterations);
            assert!(rounds <= slot.max_rounds && (slot.is_guarded || rounds > 0), "{iterations} in {sequence:?}");
            match slot.kind {
                StageKind::Whole => rest %= lanes,
                _ if rounds > 0 => return 0,
                _ => {}
            }
        }
        assert!((sequence.rest.least..=sequence.rest.most).contains(&rest), "{iterations} in {sequence:?}");
        rest
    }

    #[test]
    fn every_run_keeps_to_what_its_sequence_claims() {
        let counts = [Count::up_to(70), Count::exactly(37), Count { least: 8, most: 64, multiple: 4 }];
        let rules = Rules { may_repeat: true, ..Rules::default() };
        for (count, vf, uf, &tail) in iproduct!(counts, [2, 8], [1, 3, 4], Tail::ALL) {
            for outline in outlines(Width { vf, uf }, tail, None, count) {
                let sequence = lay_out(tail, &outline, count, rules).unwrap();
                let possible = (count.least..=count.most).filter(|iterations| iterations % count.multiple == 0);
                possible
                    .filter(|&iterations| iterations >= sequence.threshold)
                    .for_each(|it| _ = run(&sequence, it, 1));
            }
        }
    }

    fn sve() -> VScale {
        vplan_ir::target::Target::named("armv9-a").unwrap().scalable().unwrap().vscale().unwrap()
    }

    #[test]
    fn every_run_on_every_machine_keeps_to_what_a_scalable_sequence_claims() {
        let counts = [Count::up_to(300), Count::exactly(37), Count { least: 8, most: 64, multiple: 4 }];
        let rules = Rules {
            may_repeat: true,
            scalable: Some(ScalableRules { vscale: sve(), most_lanes: 1024 }),
            ..Rules::default()
        };
        for (count, vf, uf, &tail) in iproduct!(counts, [2, 8], [1, 3], Tail::ALL) {
            for mut outline in outlines(Width { vf, uf }, tail, None, count) {
                scale(&mut outline, sve(), true, false);
                let sequence = lay_out(tail, &outline, count, rules).unwrap();
                let possible = (count.least.max(sequence.threshold)..=count.most).filter(|it| it % count.multiple == 0);
                iproduct!(possible, sve().possible()).for_each(|(it, vscale)| _ = run(&sequence, it, vscale));
            }
        }
    }

    #[test]
    fn a_dependence_limits_vscale_unless_machines_in_use_would_fail_the_check() {
        let limit = |vf| {
            let main = [Outlined { width: Width { vf, uf: 1 }, kind: StageKind::Whole, is_scalable: true }];
            let rules = Rules { scalable: Some(ScalableRules { vscale: sve(), most_lanes: 40 }), ..Rules::default() };
            lay_out(Tail::Scalar, &main, Count::up_to(1000), rules).map(|sequence| sequence.vscale_limit)
        };
        assert_eq!([2, 4, 8, 16].map(limit), [Some(None), Some(Some(8)), Some(Some(4)), None]);
    }

    #[test]
    fn a_known_count_gets_just_the_stages_that_it_needs() {
        let count = Count::exactly(16 + 4 + 1);
        let all = outlines(Width { vf: 8, uf: 2 }, Tail::Epilogue, None, count);
        let sequences = all.iter().filter_map(|outline| lay_out(Tail::Epilogue, outline, count, Rules::default()));
        let complete = sequences.filter(|sequence| run(sequence, 21, 1) == 0).collect::<Vec<_>>();
        assert_eq!(complete[0].epilogue_vfs(), [4, 1]);
        assert!(complete[0].slots.iter().all(|slot| !slot.is_guarded));
    }

    #[test]
    fn a_main_loop_that_no_run_fills_has_no_sequence() {
        let main = [Outlined::fixed(Width { vf: 8, uf: 2 }, StageKind::Whole)];
        assert_eq!(lay_out(Tail::Scalar, &main, Count::up_to(15), Rules::default()), None);
    }
}

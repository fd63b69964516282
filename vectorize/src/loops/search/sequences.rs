//! The sequences of stages that can follow a main loop, and what is known about the iterations that are left at each.

use itertools::iproduct;
use vplan_recipes::Width;

use crate::count::Count;
use crate::options::Tail;
use crate::sequence::{Sequence, Slot, StageKind};

/// The stages of a sequence, before it is known which of them can have work.
pub type Outline = Vec<(Width, StageKind)>;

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
}

/// The sequence of those of `stages` that can have work. `None` if the first cannot.
pub fn lay_out(tail: Tail, stages: &[(Width, StageKind)], count: Count, rules: Rules) -> Option<Sequence> {
    let narrowest = stages.iter().map(|(width, _)| width.lanes()).min()?;
    let needs =
        |&(width, kind): &(Width, StageKind)| if kind == StageKind::Masked { 1 } else { u64::from(width.lanes()) };
    let fewest = stages.iter().map(needs).min()?;
    // Shorter runs do not get past the threshold.
    let entering = Count { least: count.least.max(fewest.next_multiple_of(count.multiple)).min(count.most), ..count };

    let mut rest = entering;
    let mut slots: Vec<Slot> = Vec::new();
    for &(width, kind) in stages {
        let is_checked = rules.narrows && width.lanes() > narrowest.max(rules.least_distance);
        let (slot, after) = place(width, kind, is_checked, entering, rest, rules);
        if slot.max_rounds > 0 {
            slots.push(slot);
            rest = after;
        } else if slots.is_empty() {
            return None;
        }
    }
    let threshold = if count.least < fewest { fewest } else { 0 };
    Some(Sequence { tail, threshold, least_distance: rules.least_distance, slots, rest })
}

/// The slot of a stage that gets the `rest` of `all` iterations, and what is left after it.
fn place(width: Width, kind: StageKind, is_checked: bool, all: Count, rest: Count, rules: Rules) -> (Slot, Count) {
    let lanes = u64::from(width.lanes());
    let is_guarded = match kind {
        StageKind::Whole => is_checked || rest.least < lanes,
        StageKind::Masked => rest.least == 0,
        StageKind::Overlap => is_checked || all.least < lanes || !rules.may_repeat,
    };
    let max_rounds = match kind {
        StageKind::Whole => rest.most / lanes,
        StageKind::Masked => rest.most.div_ceil(lanes),
        StageKind::Overlap => u64::from(rest.most > 0 && all.most >= lanes),
    };
    let after = match kind {
        // A run that fails the stage's own check leaves it with all that it came with.
        StageKind::Whole if is_checked => Count::up_to(rest.most),
        StageKind::Whole if rules.has_exit => Count::up_to(lanes - 1),
        StageKind::Whole => rest.remainder(lanes),
        StageKind::Overlap if is_guarded => rest,
        StageKind::Masked | StageKind::Overlap => Count::NONE,
    };
    (Slot { width, kind, is_guarded, is_checked, max_rounds }, after)
}

fn one_vector(vf: u32, kind: StageKind) -> (Width, StageKind) {
    (Width { vf, uf: 1 }, kind)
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
    let main_alone = vec![(main, StageKind::Whole)];
    // An unrolled loop leaves whole vectors over.
    let mut whole_vectors = main_alone.clone();
    if vf < main.lanes() {
        whole_vectors.push(one_vector(vf, StageKind::Whole));
    }
    let ending_in = |start: &Outline, kind: StageKind| [start.as_slice(), &[one_vector(vf, kind)]].concat();
    match tail {
        Tail::Scalar => vec![main_alone],
        Tail::Fold => vec![vec![(main, StageKind::Masked)]],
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
    let halves = [2, 4].map(|by| (Width { vf: main.vf, uf: main.uf / by }, StageKind::Whole));
    let useful = halves.iter().filter(|(width, _)| width.uf >= 2).count();
    let inserted = |(count, outline): (usize, &Outline)| [&outline[..1], &halves[..count], &outline[1..]].concat();
    iproduct!(1..=useful, outlines).map(inserted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes a run through a sequence as the skeleton does, and checks what each slot claims. Gives what is left.
    fn run(sequence: &Sequence, iterations: u64) -> u64 {
        let mut rest = iterations;
        for slot in &sequence.slots {
            let lanes = u64::from(slot.width.lanes());
            let rounds = match slot.kind {
                StageKind::Whole => rest / lanes,
                StageKind::Masked => rest.div_ceil(lanes),
                StageKind::Overlap => u64::from(iterations >= lanes),
            };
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
                possible.filter(|&iterations| iterations >= sequence.threshold).for_each(|it| _ = run(&sequence, it));
            }
        }
    }

    #[test]
    fn a_known_count_gets_just_the_stages_that_it_needs() {
        let count = Count::exactly(16 + 4 + 1);
        let all = outlines(Width { vf: 8, uf: 2 }, Tail::Epilogue, None, count);
        let sequences = all.iter().filter_map(|outline| lay_out(Tail::Epilogue, outline, count, Rules::default()));
        let complete = sequences.filter(|sequence| run(sequence, 21) == 0).collect::<Vec<_>>();
        assert_eq!(complete[0].epilogue_vfs(), [4, 1]);
        assert!(complete[0].slots.iter().all(|slot| !slot.is_guarded));
    }

    #[test]
    fn a_main_loop_that_no_run_fills_has_no_sequence() {
        let main = [(Width { vf: 8, uf: 2 }, StageKind::Whole)];
        assert_eq!(lay_out(Tail::Scalar, &main, Count::up_to(15), Rules::default()), None);
    }
}

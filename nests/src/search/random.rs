//! Schedules by chance, for tests: any steps that are legal, with tiles so small that a short run meets all their edges.

use itertools::Itertools;
use vplan_ir::target::Target;

use super::fits_stack;
use crate::affine::{Affine, Role};
use crate::steps::{Refusal, Scheduler, may_give_lanes};
use crate::term::Term;
use crate::tree::{Body, Lanes, Loop, StatementId};

/// Jams multiply the statements, so more of either would take long to interpret.
const MAX_STEPS: usize = 7;
const MAX_STATEMENTS: usize = 120;

/// Gives a number below the one that it gets.
pub type Choose<'c> = &'c mut dyn FnMut(usize) -> usize;

pub fn schedule(
    scheduler: &mut Scheduler<'_>,
    mut body: Body,
    given: &[Affine],
    target: &Target,
    choose: Choose<'_>,
) -> Body {
    for _ in 0..=choose(MAX_STEPS) {
        let noted = scheduler.steps.len();
        let mut next = body.clone();
        let outcome = take_step(scheduler, &mut next, given, choose);
        if outcome.is_ok() && next.statements().len() <= MAX_STATEMENTS && fits_stack(&next, 0, scheduler.terms, target)
        {
            body = next;
        } else {
            scheduler.steps.truncate(noted);
        }
    }
    scheduler.allocate_registers(&mut body, &[], given);
    give_lanes(scheduler, &mut body, &[], given, choose);
    body
}

fn pick<T: Clone>(items: &[T], choose: Choose<'_>) -> Result<T, Refusal> {
    items.get(choose(items.len().max(1))).cloned().ok_or(Refusal::Form)
}

fn take_step(
    scheduler: &mut Scheduler<'_>,
    body: &mut Body,
    given: &[Affine],
    choose: Choose<'_>,
) -> Result<(), Refusal> {
    let id = pick(&body.statements().iter().map(|it| it.id).collect_vec(), choose)?;
    let outermost =
        body.nodes.iter().find(|node| node.holds(id)).and_then(|node| node.as_loop()).ok_or(Refusal::Form)?;
    // Most steps need a loop inside.
    let path = outermost.path_to(id);
    let counter =
        pick(&path[..(path.len() - 1).max(1) + usize::from(path.len() > 1 && choose(5) == 0)], choose)?.counter;
    scheduler.rewrite_at(body, (id, counter), given, &mut |scheduler, mut the_loop, given| {
        let mut path = the_loop.path_to(id).iter().map(|it| it.counter).collect_vec();
        let length = 2 + choose(4) as i64;
        match choose(10) {
            0 => scheduler.tile(the_loop, length, pick(&[Role::Tile, Role::Strip], choose)?, given).map(Body::of),
            1 | 2 => {
                (1..path.len()).rev().for_each(|last| path.swap(last, choose(last + 1)));
                scheduler.permute(the_loop, &path, id, given)
            }
            3 => Ok(scheduler.distribute_all(the_loop, given)),
            4 => {
                let inside = the_loop.inside(given);
                scheduler.fuse_all(&mut the_loop.body, &inside);
                Ok(Body::of(the_loop))
            }
            5 | 7 => scheduler.jam(the_loop, length.min(3), choose(4).saturating_sub(1) as i64, given),
            6 => {
                let mut strips = scheduler.tile(the_loop, length, Role::Strip, given)?;
                let inside = strips.inside(given);
                strips.body = strips.body.map_loops(|strip| scheduler.separate_rectangles(strip, &inside));
                Ok(Body::of(strips))
            }
            _ => tile_and_copy(scheduler, the_loop, id, given, choose),
        }
    })
}

/// A copy needs strips, which single steps seldom bring about.
fn tile_and_copy(
    scheduler: &mut Scheduler<'_>,
    the_loop: Loop,
    id: StatementId,
    given: &[Affine],
    choose: Choose<'_>,
) -> Result<Body, Refusal> {
    let path = the_loop.path_to(id).iter().map(|it| it.counter).collect_vec();
    let mut body = Body::of(the_loop);
    for &counter in &path {
        let length = 2 + choose(4) as i64;
        scheduler.rewrite_at(&mut body, (id, counter), given, &mut |it, tiled, given| {
            it.tile(tiled, length, Role::Tile, given).map(Body::of)
        })?;
    }
    let order = path.iter().map(|it| it.with_role(Role::Tile)).chain(path.iter().copied()).collect_vec();
    scheduler.rewrite_around(&mut body, id, |it, outermost| it.permute(outermost, &order, id, given))?;
    let along = pick(&path, choose)?;
    scheduler.rewrite_at(&mut body, (id, path[0]), given, &mut |it, reader, given| {
        Ok(it.copy(reader.clone(), id, along, given).unwrap_or(Body::of(reader)))
    })?;
    Ok(body)
}

fn give_lanes(scheduler: &Scheduler<'_>, body: &mut Body, held: &[Term], given: &[Affine], choose: Choose<'_>) {
    for the_loop in body.loops_mut() {
        if choose(3) > 0 && may_give_lanes(the_loop, held, given, scheduler.terms).is_ok() {
            the_loop.lanes = Some(Lanes { vf: 2 << choose(2), uf: 1 << choose(2), is_exact: true });
            the_loop.registers.carried.clear();
        } else {
            let inside = the_loop.inside(given);
            give_lanes(scheduler, &mut the_loop.body, &[held, &the_loop.registers.kept].concat(), &inside, choose);
        }
    }
}

//! Finds the place of a loop that has none of its own, as no loop of Rust has.
//!
//! Its instructions come from many inlined functions: iterators, closures, accessors. The loop was written in the
//! innermost one that holds them all, and there at its first test for the end. If that function is a library's, such as
//! `fold`, the loop is shown at the user's call of it. If no such call was inlined, it is shown at the user's closure.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::analysis::{Cfg, LoopId, Loops};
use vplan_ir::{Block, Function, InstKind, Location};

use super::{Author, Place, Places, frames, is_rust};

/// The places of a function's loops, by their headers.
pub fn loop_places(module: &dyn Places, function: &Function) -> FxHashMap<Block, Place> {
    let loops = Loops::new(function, &Cfg::new(function));
    let place = |&id: &LoopId| Some((loops[id].header, place_of(module, function, &loops, id)?));
    loops.ids().iter().filter_map(place).collect()
}

fn place_of(module: &dyn Places, function: &Function, loops: &Loops, id: LoopId) -> Option<Place> {
    let the_loop = &loops[id];
    let mut latches = the_loop.latches.iter().filter_map(|&latch| function.terminator(latch));
    if let Some(own) = Place::new(module, latches.find_map(|(branch, _)| function.loop_hints(branch)?.location)) {
        return Some(own);
    }
    // A loop of C with no place is made with `goto`, and starts at its label.
    let first = Place::new(module, function.body(the_loop.header).find_map(|(_, inst)| inst.location));
    if first.as_ref().is_some_and(|first| !is_rust(&first.written)) {
        return first;
    }

    // A phi may have the place of the variable's first value, before the loop.
    let insts = the_loop.blocks.iter().flat_map(|&block| function.body(block));
    let body =
        stacks(module, insts.filter(|(_, inst)| inst.kind != InstKind::Phi).filter_map(|(_, inst)| inst.location));
    let shared_calls = |stack: &Vec<Location>| {
        let pairs = stack[..stack.len() - 1].iter().zip(&body[0][..body[0].len() - 1]);
        pairs.take_while(|(own, other)| own == other).count()
    };
    let depth = body.iter().map(shared_calls).min()?;

    let is_end = |&to: &Block| to == the_loop.header || !loops.contains(id, to);
    let ends = the_loop.blocks.iter().filter_map(|&block| function.terminator(block));
    let tests = ends.filter(|(_, end)| end.kind != InstKind::Jump && end.blocks.iter().any(is_end));
    let tests = stacks(module, tests.filter_map(|(_, end)| end.location));
    let earliest = |frames: &mut dyn Iterator<Item = Location>| {
        let places = frames.unique().filter_map(|frame| Some((module.source_location(frame)?, frame)));
        let places = places.filter(|(place, _)| place.line > 0);
        places.min_by_key(|(place, _)| (Author::of(place), place.line, place.column)).map(|(_, frame)| frame)
    };
    let at_depth = |stacks: &[Vec<Location>]| earliest(&mut stacks.iter().map(|stack| stack[depth]));
    let mut place = Place::new(module, at_depth(&tests).or_else(|| at_depth(&body)).or(Some(body[0][depth])))?;

    let nearer_frame = |stack: &Vec<Location>| {
        let authors = stack[depth..].iter().filter_map(|&it| Some((it, Author::of(&module.source_location(it)?))));
        authors.filter(|&(_, author)| author < place.author()).min_by_key(|&(_, author)| author).map(|(frame, _)| frame)
    };
    if place.author() != Author::User
        && let Some(closure) = Place::new(module, earliest(&mut body.iter().filter_map(nearer_frame)))
    {
        place.shown = closure.shown;
        place.crate_name = closure.crate_name;
    }
    Some(place)
}

/// For each location that has a line, the calls that it was inlined through from the outside in, and then itself.
fn stacks(module: &dyn Places, locations: impl Iterator<Item = Location>) -> Vec<Vec<Location>> {
    let has_line = |&location: &Location| module.source_location(location).is_some_and(|place| place.line > 0);
    let stack = |location| frames(module, location).collect_vec().into_iter().rev().collect();
    locations.unique().filter(has_line).map(stack).collect()
}

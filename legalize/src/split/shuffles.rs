//! Splits a shuffle. Each register of its result is gathered from those pieces of the operands that have its lanes.

use std::collections::VecDeque;

use itertools::Itertools;
use vplan_ir::{Builder, Type, Value};

use super::pieces::{Pieces, runs, shuffle};

/// Where a lane of the result is.
#[derive(Clone, Copy)]
struct Source {
    vector: Value,
    lane: u32,
}

pub(super) fn split(
    ir: &mut Builder<'_>,
    pieces: &mut Pieces,
    value: Value,
    operands: &[Value],
    picks: &[Option<u32>],
) -> Vec<Value> {
    let ty = ir.ty(value);
    if let Some(scalar) = ir.function.splat_source(value) {
        let scalar = pieces.whole(ir, scalar);
        let lengths = pieces.registers(ty).map(|lanes| lanes.len() as u32).dedup_with_count();
        return lengths.flat_map(|(count, length)| vec![ir.splat(scalar, length); count]).collect();
    }
    let length = ir.ty(operands[0]).lanes();
    let each = pieces.lanes_in_each(ir, operands[0]);
    let part = |picks: &[Option<u32>]| {
        let sources = picks
            .iter()
            .map(|pick| pick.map(|pick| Source { vector: operands[(pick / length) as usize], lane: pick % length }));
        let mut sources = sources.collect_vec();
        if let Some(first) = start_of_run(&sources) {
            return pieces.slice(ir, first.vector, first.lane..first.lane + sources.len() as u32);
        }
        for source in sources.iter_mut().flatten() {
            let lanes = runs(length, each).nth((source.lane / each) as usize).expect("the shuffle verifies");
            *source = Source { vector: pieces.slice(ir, source.vector, lanes), lane: source.lane % each };
        }
        gather(ir, Type::vector(ty.element(), sources.len() as u32), sources)
    };
    picks.chunks(each as usize).map(part).collect()
}

/// The first of some sources, if they are neighbouring lanes of one vector from a multiple of their number on.
fn start_of_run(sources: &[Option<Source>]) -> Option<Source> {
    let first = sources[0].filter(|first| first.lane.is_multiple_of(sources.len() as u32))?;
    let follows =
        |(lane, source): (u32, &Option<Source>)| source.is_some_and(|it| it.vector == first.vector && it.lane == lane);
    (first.lane..).zip(sources).all(follows).then_some(first)
}

/// Merges two vectors at a time, in a balanced tree. Each merge puts its lanes where they are in the result.
fn gather(ir: &mut Builder<'_>, ty: Type, mut sources: Vec<Option<Source>>) -> Value {
    let mut inputs: VecDeque<Value> = sources.iter().flatten().map(|source| source.vector).unique().collect();
    loop {
        let Some(left) = inputs.pop_front() else { return ir.poison(ty) };
        let right = inputs.pop_front().unwrap_or_else(|| ir.poison(ir.ty(left)));
        let offset = ir.ty(left).lanes();
        let pick = |source: &Option<Source>| match (*source)? {
            Source { vector, lane } if vector == left => Some(lane),
            Source { vector, lane } if vector == right => Some(offset + lane),
            _ => None,
        };
        let merged = shuffle(ir, left, right, sources.iter().map(pick));
        if inputs.is_empty() {
            return merged;
        }
        for (lane, source) in (0..).zip(&mut sources).filter(|(_, source)| pick(source).is_some()) {
            *source = Some(Source { vector: merged, lane });
        }
        inputs.push_back(merged);
    }
}

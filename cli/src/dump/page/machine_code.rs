//! The assembly of each function, which the views of its loops share.

use itertools::Itertools;
use maud::{Markup, html};
use rustc_hash::FxHashSet;

use crate::dump::assembly::{Assembly, Block};
use crate::dump::trace::LoopTrace;

/// The id of the template with the assembly of the function that the loop with this index is in.
pub fn template_id(loops: &[LoopTrace], index: usize) -> String {
    let is_beside = |other: &LoopTrace| other.report.function == loops[index].report.function;
    format!("function{}", loops.iter().position(is_beside).unwrap_or(index) + 1)
}

/// A template for each function. A block in a vector loop names the loops of the source that it may belong to.
pub fn templates(loops: &[LoopTrace], assembly: &Assembly) -> Markup {
    let by_function = loops.iter().zip(1..).chunk_by(|(trace, _)| &trace.report.function);
    html! {
        @for (symbol, own) in &by_function {
            @let own: Vec<(&LoopTrace, usize)> = own.collect();
            @let blocks: &[Block] = assembly.get(symbol).map_or(&[], Vec::as_slice);
            template id=(template_id(loops, own[0].1 - 1)) {
                @if blocks.is_empty() { p { "llc made no code for this function." } }
                @for block in blocks {
                    pre data-loops=[block.is_in_vector_loop.then(|| owners(block, blocks, &own))] { (block.lines.join("\n")) }
                }
            }
        }
    }
}

/// Those whose main loops have the most lines of source in common with the block's loop. Without debug information, that is all.
fn owners(block: &Block, blocks: &[Block], loops: &[(&LoopTrace, usize)]) -> String {
    let in_loop = blocks.iter().filter(|other| other.header == block.header);
    let lines: FxHashSet<u32> = in_loop.flat_map(|other| other.source_lines.iter().copied()).collect();
    let shared_lines = |trace: &LoopTrace| {
        let locations = trace.main_loop().into_iter().flat_map(|main| &main.body).filter_map(|row| row.location);
        let own = locations.filter_map(|location| trace.places.get(&location)).map(|place| place.written.line);
        own.unique().filter(|line| lines.contains(line)).count()
    };
    let vectorized = loops.iter().filter(|(trace, _)| trace.report.decision.is_some());
    let best = vectorized.max_set_by_key(|(trace, _)| shared_lines(trace));
    best.into_iter().map(|(_, number)| format!("loop{number}")).join(" ")
}

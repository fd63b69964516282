//! The lines that a tree waits for.
//!
//! A loop whose single iterations fit a cache fetches each line that it touches once. So each level is paid for at the outermost
//! such loop. What a loop touches is taken as a few boxes of subscripts.

use smallvec::SmallVec;
use vplan_ir::Access;

use super::{Costing, Point, Priced, PricedBody};
use crate::affine::Affine;
use crate::term::{ArrayId, Storage};
use crate::tree::Pace;

/// The share of a cache that can be filled before lines push each other out.
const USABLE: f64 = 0.8;
/// Rows at an unknown distance may crowd into a few sets, and each takes an entry for its page. So a short piece of one counts
/// as this share of it, up to that share of a page.
const ROW_SHARE: f64 = 0.25;
/// A prefetcher gets going only after so many bytes of a row.
const RUN_UP: f64 = 256.0;
/// The lines of that stretch take this many times as long.
const UNFORESEEN: f64 = 3.0;
/// A line that is written also has to go back.
const WRITE_BACK: f64 = 2.0;

/// Some cells of an array.
struct CellBox {
    array: ArrayId,
    subscripts: SmallVec<[[i64; 2]; 3]>,
    is_written: bool,
}

/// A box as rows of memory.
struct Rows {
    count: f64,
    bytes: f64,
    /// From one to the next.
    distance: f64,
}

impl Costing<'_> {
    /// Notes each cache that one run of a body fits into.
    pub(super) fn note_what_fits(&self, body: &PricedBody<'_>, point: &mut Point) {
        if point.is_cached == [true; 2] || body.loops.is_empty() {
            point.is_cached = [true; 2];
            return;
        }
        let mut boxes: Vec<CellBox> = Vec::new();
        self.add_boxes(body, point, &mut boxes);
        let caches = &self.target.caches;
        let room = |cells: &CellBox| {
            let Rows { count, bytes, distance } = self.rows(cells, point);
            count * (bytes + caches.line_bytes as f64 / 2.0).max(ROW_SHARE * distance.min(Access::PAGE_BYTES as f64))
        };
        let bytes: f64 = boxes.iter().map(room).sum();
        for (is_cached, level) in point.is_cached.iter_mut().zip([caches.first, caches.second]) {
            *is_cached |= bytes <= USABLE * level.bytes as f64;
        }
    }

    /// The time for the lines of a loop, from each cache that its iterations fit into and that nothing further out has paid for.
    pub(super) fn fetching(&self, priced: &Priced<'_>, was_cached: [bool; 2], point: &mut Point) -> f64 {
        if point.is_cached == was_cached {
            return 0.0;
        }
        let caches = &self.target.caches;
        let misses = [caches.first.miss, caches.second.miss.saturating_sub(caches.first.miss)];
        let is_due = |level: &usize| point.is_cached[*level] && !was_cached[*level];
        let each_line: f64 = (0..2).filter(is_due).map(|level| misses[level].as_f64()).sum();

        let mut boxes: Vec<CellBox> = Vec::new();
        self.add_boxes_of_loop(priced, point, &mut boxes);
        let lines = |cells: &CellBox| {
            let Rows { count, bytes, distance } = self.rows(cells, point);
            let is_foreseen = count <= caches.streams as f64 || distance < caches.stride_bytes as f64;
            let touched = bytes + caches.line_bytes as f64 / 2.0;
            let late = if is_foreseen { 0.0 } else { touched.min(RUN_UP) * (UNFORESEEN - 1.0) };
            count * (touched + late) / caches.line_bytes as f64 * if cells.is_written { WRITE_BACK } else { 1.0 }
        };
        each_line * boxes.iter().map(lines).sum::<f64>()
    }

    fn add_boxes_of_loop(&self, priced: &Priced<'_>, point: &mut Point, boxes: &mut Vec<CellBox>) {
        let range = point.range(priced.the_loop);
        if range[0] <= range[1] && !matches!(priced.the_loop.pace, Pace::Leftover(_)) {
            let slot = priced.the_loop.counter.index();
            let before = std::mem::replace(&mut point.counters[slot], range);
            self.add_boxes(&priced.stages[0].1, point, boxes);
            point.counters[slot] = before;
        }
    }

    fn add_boxes(&self, body: &PricedBody<'_>, point: &mut Point, boxes: &mut Vec<CellBox>) {
        for &(cell, is_written) in &body.cells {
            let cell = self.terms.cell(cell);
            let subscripts = cell.subscripts.iter().map(|it| point.interval(it)).collect();
            let new = CellBox { array: cell.array, subscripts, is_written };
            if !boxes.iter_mut().any(|cells| cells.absorbs(&new)) {
                boxes.push(new);
            }
        }
        body.loops.iter().for_each(|inner| self.add_boxes_of_loop(inner, point, boxes));
    }

    fn rows(&self, cells: &CellBox, point: &Point) -> Rows {
        let array = &self.terms[cells.array];
        let size = array.element.bytes() as f64;
        let mut lengths = cells.subscripts.iter().map(|&ends| length(ends));
        let bytes = lengths.next_back().unwrap_or(1.0) * size;
        let count: f64 = lengths.product();
        let known = |stride: &Affine| stride.as_constant().filter(|_| array.table().is_none());
        let stride =
            array.strides.iter().nth_back(1).map(|it| known(it).map_or(point.row as f64 * size, |it| it as f64));
        match stride {
            _ if matches!(array.storage, Storage::Local(_)) => {
                Rows { count: 1.0, bytes: (count * bytes).min(array.buffer_bytes() as f64), distance: 0.0 }
            }
            Some(distance) if distance > bytes => Rows { count, bytes, distance },
            _ => Rows { count: 1.0, bytes: count * bytes, distance: 0.0 },
        }
    }
}

fn length([low, high]: [i64; 2]) -> f64 {
    high as f64 - low as f64 + 1.0
}

impl CellBox {
    /// Grows to take in another box, if that adds no more cells than the other has.
    fn absorbs(&mut self, other: &Self) -> bool {
        let pairs = self.subscripts.iter().zip(&other.subscripts);
        let both: SmallVec<[[i64; 2]; 3]> =
            pairs.map(|(mine, theirs)| [mine[0].min(theirs[0]), mine[1].max(theirs[1])]).collect();
        let cells = |subscripts: &[[i64; 2]]| subscripts.iter().copied().map(length).product::<f64>();
        let is_worth_it =
            self.array == other.array && cells(&both) <= cells(&self.subscripts) + cells(&other.subscripts);
        if is_worth_it {
            self.subscripts = both;
            self.is_written |= other.is_written;
        }
        is_worth_it
    }
}

//! The orders and tiles that are worth trying, by what one statement reuses.
//!
//! Three of its loops have a part to play. The *lanes* go along consecutive cells. The *rows* are jammed, since they share what
//! the lanes load. The *sums* are those in which the target stays the same cell.

use itertools::{Itertools, iproduct};
use vplan_ir::target::Target;

use super::lanes::lanes_of_register;
use super::max_buffer_bytes;
use crate::affine::{Affine, Counter, Role};
use crate::steps::{Refusal, Scheduler, is_reduction};
use crate::term::{Term, Terms};
use crate::tree::{Body, Loop, Statement, StatementId};

/// The rows and the vectors of a tile of registers. All arrangements are tried with the first, and the best with the others.
const REGISTER_TILES: [RegisterTile; 5] = [
    RegisterTile { rows: 4, vectors: 2 },
    RegisterTile { rows: 6, vectors: 2 },
    RegisterTile { rows: 3, vectors: 3 },
    RegisterTile { rows: 8, vectors: 1 },
    RegisterTile { rows: 6, vectors: 4 },
];
/// A tile of rows is a multiple of each number of them that is tried.
const ROW_MULTIPLE: i64 = 24;
/// A stencil seldom looks further ahead in the row before.
const MAX_LAG: i64 = 2;
/// A block of a transpose has rows of this many bytes.
const BLOCK_BYTES: i64 = 128;

#[derive(Clone, Copy)]
struct RegisterTile {
    rows: i64,
    vectors: i64,
}

/// Which arrangements are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Offer {
    All,
    /// Those that leave all loops in their order.
    InPlace,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arrangement {
    tiles: Vec<(Counter, i64)>,
    /// That of the statement's loops, with those over tiles.
    order: Vec<Counter>,
    /// The loop in front of which strips are copied, and the one that they are laid out for.
    copy: Option<[Counter; 2]>,
    jam: Option<Jam>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Jam {
    counter: Counter,
    factor: i64,
    lag: i64,
}

/// A statement with the loops around it.
#[derive(Clone)]
pub struct Reuse<'r> {
    shape: RegisterTile,
    path: Vec<&'r Loop>,
    statement: &'r Statement,
    /// Those of memory that it touches.
    cells: Vec<Term>,
    sums: Vec<Counter>,
    vf: i64,
    terms: &'r Terms,
    target: &'r Target,
}

impl Arrangement {
    /// What it is for, in a few words.
    pub fn goal(&self) -> &'static str {
        match self.jam {
            _ if !self.tiles.is_empty() => "tiles",
            Some(_) => "several rows at a time",
            None => "another order of the loops",
        }
    }

    pub fn apply(
        &self,
        scheduler: &mut Scheduler<'_>,
        the_loop: &Loop,
        id: StatementId,
        given: &[Affine],
    ) -> Result<Body, Refusal> {
        let mut body = Body::of(the_loop.clone());
        for &(counter, length) in &self.tiles {
            scheduler.rewrite_at(&mut body, (id, counter), given, &mut |it, tiled, given| {
                it.tile(tiled, length, Role::Tile, given).map(Body::of)
            })?;
        }
        scheduler.rewrite_around(&mut body, id, |it, outermost| it.permute(outermost, &self.order, id, given))?;
        if let Some([at, along]) = self.copy {
            scheduler
                .rewrite_at(&mut body, (id, at), given, &mut |it, reader, given| it.copy(reader, id, along, given))?;
        }
        if let Some(Jam { counter, factor, lag }) = self.jam {
            scheduler
                .rewrite_at(&mut body, (id, counter), given, &mut |it, rows, given| it.jam(rows, factor, lag, given))?;
        }
        Ok(body)
    }
}

impl<'r> Reuse<'r> {
    pub fn new(the_loop: &'r Loop, id: StatementId, terms: &'r Terms, target: &'r Target) -> Option<Self> {
        let path = the_loop.path_to(id);
        let innermost = *path.last()?;
        let statement = innermost.body.statements().into_iter().find(|it| it.id == id)?;
        let written = terms.cell(statement.target).array;
        // A local is another cell in each iteration of the loops that it is local to.
        let private = path.iter().rposition(|it| it.body.locals.contains(&written)).map_or(0, |last| last + 1);
        let sums =
            path[private..].iter().map(|it| it.counter).filter(|&it| !terms[statement.target].mentions(it)).collect();
        let cells = innermost.body.statements().into_iter().flat_map(|it| it.cells(terms));
        let cells = cells.filter(|&cell| !terms.array_of(cell).is_scalar()).unique().collect();
        let vf = lanes_of_register(innermost, terms, target).into();
        Some(Self { shape: REGISTER_TILES[0], path, statement, cells, sums, vf, terms, target })
    }

    /// Those in which the outermost loop has a part, the most promising first.
    pub fn suggested(&self, offer: Offer) -> Vec<Arrangement> {
        let root = self.path[0].counter;
        let source_order = self.counters().collect_vec();
        let all = [self.register_tiles(), self.streams(), self.blocks(), self.in_place()].concat().into_iter();
        let is_new = |it: &Arrangement| match it.order == source_order {
            true => it.jam.is_some_and(|jam| jam.counter == root),
            false => offer == Offer::All && (it.order[0] != root || it.jam.is_some_and(|jam| jam.counter == root)),
        };
        all.filter(is_new).unique().collect()
    }

    /// One of those with each other shape that the registers hold.
    pub fn variants(self, like: &Arrangement) -> Vec<Arrangement> {
        let kind = |it: &Arrangement| (it.order.clone(), it.copy, it.jam.map(|jam| (jam.counter, jam.lag)));
        let fits = |shape: &&RegisterTile| (shape.rows + 1) * shape.vectors < self.target.vector_registers.into();
        let with_shape = |&shape: &RegisterTile| {
            Self { shape, ..self.clone() }.suggested(Offer::All).into_iter().find(|it| kind(it) == kind(like))
        };
        REGISTER_TILES[1..].iter().filter(fits).filter_map(with_shape).filter(|it| it != like).unique().collect()
    }

    fn counters(&self) -> impl Iterator<Item = Counter> {
        self.path.iter().map(|it| it.counter)
    }

    /// The loops that go along the rows of the target. If it has none, as a scalar has not, any other cell decides.
    fn lanes(&self) -> Vec<Counter> {
        let is_scalar = self.terms.array_of(self.statement.target).is_scalar();
        let writes = self.path[0].body.statements().into_iter().map(|it| it.target).collect_vec();
        let deciding = if is_scalar { [&writes[..], &self.cells].concat() } else { vec![self.statement.target] };
        let goes_along =
            |counter: &Counter| deciding.iter().any(|&cell| self.terms.cell(cell).is_consecutive_in(*counter));
        self.counters().filter(|it| !self.sums.contains(it)).filter(goes_along).collect()
    }

    /// The cells that differ along the lanes, and are the same in all rows.
    fn shared(&self, lanes: Counter, rows: Counter) -> impl Iterator<Item = Term> {
        self.cells.iter().copied().filter(move |&it| self.terms[it].mentions(lanes) && !self.terms[it].mentions(rows))
    }

    fn rows(&self, lanes: Counter) -> impl Iterator<Item = Counter> {
        self.counters().filter(move |&rows| rows != lanes && self.shared(lanes, rows).next().is_some())
    }

    /// The loops that have no part, then those over tiles, then `inner`. A loop that fits in its tile gets none.
    fn arrange(&self, tiles: &[(Counter, i64)], inner: &[Counter], rows: Option<Counter>) -> Arrangement {
        let length_of =
            |counter: Counter| self.path.iter().find(|it| it.counter == counter)?.strip.as_ref().map(|it| it.length);
        let tiles =
            tiles.iter().copied().filter(|&(it, length)| length_of(it).is_none_or(|own| own > length)).collect_vec();
        let others = self.counters().filter(|it| !inner.contains(it));
        let order =
            others.chain(tiles.iter().map(|it| it.0.with_role(Role::Tile))).chain(inner.iter().copied()).collect();
        let factor = |rows: Counter| length_of(rows).map_or(self.shape.rows, |own| own.min(self.shape.rows));
        Arrangement {
            tiles,
            order,
            copy: None,
            jam: rows.map(|counter| Jam { counter, factor: factor(counter), lag: 0 }),
        }
    }

    /// Sums stay in registers, in the innermost loops.
    fn register_tiles(&self) -> Vec<Arrangement> {
        let Some(&depth) = self.sums.last() else { return Vec::new() };
        let caches = &self.target.caches;
        let buffer_bytes = max_buffer_bytes(self.target);
        let width = self.vf * self.shape.vectors;
        let strip_bytes = self.shape.vectors * i64::from(self.target.vector_bits / 8);
        let mut found: Vec<Arrangement> = Vec::new();
        for lanes in self.lanes() {
            for rows in self.rows(lanes).filter(|it| !self.sums.contains(it)) {
                let inner = [&[rows, lanes], &self.sums[..]].concat();
                // Half of the first cache holds the strips that all rows read, and half of the second what the rows have of their own.
                let strips = self.shared(lanes, rows).count() as i64;
                let deep = ((caches.first.bytes / 2).min(buffer_bytes) as i64 / strip_bytes / strips).max(1);
                let row_bytes = deep * strips * strip_bytes / width;
                let high = (caches.second.bytes as i64 / 2 / row_bytes).min(buffer_bytes as i64 / strip_bytes);
                let high = (high / ROW_MULTIPLE).max(1) * ROW_MULTIPLE;
                let [high, deep, wide] = [(rows, high), (depth, deep), (lanes, width)];

                let is_scalar = self.terms.array_of(self.statement.target).is_scalar();
                // A scalar waits in a buffer from one tile of its sum to the next, which bounds how many there may be.
                let tiles = if is_scalar { [high, wide, deep] } else { [high, deep, wide] };
                if self.sums.len() == 1 {
                    found.push(Arrangement { copy: Some([rows, lanes]), ..self.arrange(&tiles, &inner, Some(rows)) });
                }
                found.push(self.arrange(&[wide], &inner, Some(rows)));
                found.push(self.arrange(&[], &inner, Some(rows)));
            }
            found.push(self.arrange(&[], &[&[lanes], &self.sums[..]].concat(), None));
        }
        found
    }

    /// The lanes are innermost, and go along whole rows.
    fn streams(&self) -> Vec<Arrangement> {
        let is_along =
            |counter: &Counter| self.cells.iter().any(|&cell| self.terms.cell(cell).is_consecutive_in(*counter));
        let reduced = self.sums.iter().copied().filter(|it| is_along(it) && is_reduction(self.statement, self.terms));
        let of_lanes = |lanes: Counter| {
            let jammed = self.rows(lanes).map(move |rows| self.arrange(&[], &[rows, lanes], Some(rows)));
            jammed.chain([self.arrange(&[], &[lanes], None)])
        };
        self.lanes().into_iter().chain(reduced).flat_map(of_lanes).collect()
    }

    /// Two loops go along the rows of different arrays, as in a transpose.
    fn blocks(&self) -> Vec<Arrangement> {
        let crosses = |&(lanes, across): &(Counter, Counter)| {
            let mut cells = self.cells.iter().filter(|&&cell| self.terms[cell].mentions(lanes));
            self.sums.is_empty()
                && across != lanes
                && cells.any(|&cell| self.terms.cell(cell).is_consecutive_in(across))
        };
        let side = BLOCK_BYTES / self.terms[self.statement.target].ty.bytes() as i64;
        let pairs = iproduct!(self.lanes(), self.counters().collect_vec()).filter(crosses);
        let orders = pairs.flat_map(|(lanes, across)| [[across, lanes], [lanes, across]]);
        orders.map(|inner| self.arrange(&inner.map(|it| (it, side)), &inner, None)).collect()
    }

    /// The outermost loop is jammed where it stands. That gives chains which do not wait for each other, or several updates
    /// of a cell at once, where dependences keep the loops in their order.
    fn in_place(&self) -> Vec<Arrangement> {
        let [outer, .., innermost] = self.path[..] else { return Vec::new() };
        let is_chained = !innermost.registers.carried.is_empty() || self.sums.contains(&innermost.counter);
        let may_pay = is_chained || self.sums.contains(&outer.counter);
        let lags = if innermost.registers.carried.is_empty() || self.path.len() > 2 { 0..=0 } else { 0..=MAX_LAG };
        let jams = lags.filter(|_| may_pay).map(|lag| Jam { counter: outer.counter, factor: self.shape.rows, lag });
        jams.map(|jam| Arrangement { order: self.counters().collect(), jam: Some(jam), ..Arrangement::default() })
            .collect()
    }
}

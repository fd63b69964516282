//! The code for arrays with a table of rows: the load of a row's pointer, and the check that rows are apart.
//!
//! That check compares each row with each, since the rows of several arrays are often allocated by turns.

use itertools::Itertools;
use vplan_ir::{BinaryOp, CastOp, Flags, IntPredicate, Intrinsic, Op, Scalar, Value};

use super::Emitter;
use super::checks::Range;
use crate::affine::Affine;
use crate::term::ArrayId;

/// Rows are compared only if the nest has so many iterations for each pair of them.
const WORK_FOR_A_PAIR: i64 = 32;
/// More iterations count as this many, so that a product with one more count cannot overflow.
const MOST_WORK: i64 = 1 << 31;

impl Emitter<'_> {
    /// The pointer in this position of a table, where an access is about to use it.
    pub(super) fn row(&mut self, table: ArrayId, position: &Affine) -> Value {
        let position = self.affine(position);
        let depth = self.indices.depths.get(&position).copied().unwrap_or(0);
        if depth + 1 == self.indices.homes.len() {
            return self.load_row(table, position);
        }
        if let Some(&known) = self.indices.rows.get(&(table, position)) {
            return known;
        }
        // Further out, the access may not follow. So the position has to be one that the nest is known to use.
        let region = self.nest.checks.region_of(&self.terms[table]).expect("a table is the program's");
        let [low, high] = self.ends(&region.extents[0]);
        let raised = self.index_op(Intrinsic::SMax, position, low);
        let clamped = self.index_op(Intrinsic::SMin, raised, high);
        let at_hand = std::mem::replace(&mut self.ir.block, self.indices.homes[depth]);
        let row = self.load_row(table, clamped);
        self.ir.block = at_hand;
        self.indices.rows.insert((table, position), row);
        row
    }

    fn load_row(&mut self, table: ArrayId, position: Value) -> Value {
        let stride = self.terms[table].strides[0].constant as u64;
        let address = self.ir.ptr_add(self.origins[&table], position, stride, Flags::empty());
        let row = self.ir.load(Scalar::Ptr, address, self.access(table));
        self.accesses.push(row);
        row
    }

    /// For each pair of regions, whether its rows take little time to compare, beside loops of these counts.
    pub(super) fn have_few_rows(&mut self, pairs: &[[usize; 2]], counts: &[Affine]) -> Vec<Value> {
        let [one, most, share] = [1, MOST_WORK, WORK_FOR_A_PAIR].map(|number| self.number(number));
        let times = |this: &mut Self, so_far: Value, count: Value| {
            let count = this.index_op(Intrinsic::UMin, count, most);
            let product = this.index_op(BinaryOp::Mul, so_far, count);
            this.index_op(Intrinsic::UMin, product, most)
        };
        let counts = counts.iter().map(|count| self.affine(count)).collect_vec();
        let Some(work) = counts.into_iter().reduce(|work, count| times(self, work, count)) else { return Vec::new() };
        let affordable = self.index_op(BinaryOp::UDiv, work, share);
        let test = |pair: &[usize; 2]| {
            let extents = pair.iter().filter_map(|&region| self.nest.checks.rows_of(region, self.terms)).collect_vec();
            let comparisons = extents.into_iter().fold(one, |so_far, extent| {
                let ends = self.ends(extent);
                let rows = self.count_from_to(ends);
                times(self, so_far, rows)
            });
            self.index_op(IntPredicate::Ule, comparisons, affordable)
        };
        pairs.iter().map(test).collect()
    }

    /// Whether no row of one region shares a byte with one of the other. `ranges` has those of all regions.
    pub(super) fn are_rows_apart(&mut self, pair: [usize; 2], ranges: &[Range]) -> Value {
        let [first, second] = pair.map(|region| ranges[region]);
        let [zero, one] = [0, 1].map(|number| self.number(number));
        // Two ranges overlap if the last byte of one lies less than both lengths past the start of the other.
        let to_last = self.index_op(BinaryOp::Sub, second.length, one);
        let reach = self.index_op(BinaryOp::Add, first.length, to_last);
        let extents = pair.map(|region| self.nest.checks.rows_of(region, self.terms));
        let rows = extents.map(|extent| extent.map(|extent| self.ends(extent)));
        let overlaps = self.sum_over_rows(pair[0], first, rows[0], &|this, start| {
            let before = this.ir.op(BinaryOp::Sub, &[start, to_last]);
            this.sum_over_rows(pair[1], second, rows[1], &|this, other| {
                let gap = this.ir.op(BinaryOp::Sub, &[other, before]);
                let overlaps = this.ir.op(IntPredicate::Ult, &[gap, reach]);
                this.ir.resize(overlaps, Scalar::I64, false)
            })
        });
        // Each row overlaps itself.
        let own = rows[0].filter(|_| pair[0] == pair[1]).map_or(zero, |ends| self.count_from_to(ends));
        let are_apart = self.ir.op(IntPredicate::Eq, &[overlaps, own]);
        self.ir.op(Op::Freeze, &[are_apart])
    }

    fn count_from_to(&mut self, [low, high]: [Value; 2]) -> Value {
        let one = self.number(1);
        let span = self.index_op(BinaryOp::Sub, high, low);
        self.index_op(BinaryOp::Add, span, one)
    }

    /// The sum of what `term` makes of the address where each row starts. A region with no table is one row.
    fn sum_over_rows(
        &mut self,
        region: usize,
        range: Range,
        rows: Option<[Value; 2]>,
        term: &dyn Fn(&mut Self, Value) -> Value,
    ) -> Value {
        let table = self.terms[self.nest.checks.regions[region].array].table();
        let Some((table, ends)) = table.zip(rows) else { return term(self, range.start) };
        let zero = self.number(0);
        let count = self.count_from_to(ends);
        let [preheader, header] = self.open_loop();
        let [number, sum] = [(); 2].map(|()| self.ir.phi(Scalar::I64, &[(preheader, zero)]));
        let position = self.ir.op(BinaryOp::Add, &[number, ends[0]]);
        let row = self.load_row(table, position);
        let row = self.ir.cast(CastOp::PtrToInt, row, Scalar::I64);
        let start = self.ir.op(BinaryOp::Add, &[row, range.start]);
        let more = term(self, start);
        let next = self.ir.op(BinaryOp::Add, &[sum, more]);
        let latch = self.ir.block;
        self.ir.add_incoming(sum, latch, next);
        let backedge = self.close_loop(number, count, header);

        let hints = self.ir.function.loop_hints_mut(backedge);
        hints.must_progress = true;
        hints.is_scheduled = latch == header;
        hints.is_vectorized = latch != header;
        self.emitted.checking.extend((latch == header).then_some(header));
        self.ir.phi(Scalar::I64, &[(latch, next)])
    }
}

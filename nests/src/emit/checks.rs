//! The code of the checks. The sizes come first, so that a small run pays for nothing else.

use itertools::Itertools;
use vplan_ir::{BinaryOp, Block, CastOp, IntPredicate, Intrinsic, Op, Scalar, Value};

use super::{Emission, Emitter};
use crate::affine::Affine;
use crate::checks::{Extent, Region};
use crate::constraints::without_redundant;

/// The bytes of a region. In one with a table of rows, they start so far from the pointer to each.
#[derive(Clone, Copy)]
pub(super) struct Range {
    pub start: Value,
    pub length: Value,
}

impl Emitter<'_> {
    /// Goes on in a new block if all hold, and to `otherwise` if not.
    pub(super) fn check(&mut self, emission: &Emission<'_>, otherwise: Block) {
        let checks = &self.nest.checks;
        for parameter in &checks.parameters {
            let value = self.expand(parameter);
            // It may be poison where the source would not use it. Any one value will then do.
            let value = self.ir.op(Op::Freeze, &[value]);
            self.indices.parameters.push(value);
        }
        let sizes = without_redundant(emission.sizes.to_vec(), &[]);
        let tests = self.all_at_least_zero(&sizes);
        self.go_on_if(tests, "nest.check", otherwise);

        let mut tests = self.all_at_least_zero(&without_redundant(checks.given.clone(), &sizes));
        let [limit, span] = [checks.limit, 2 * checks.limit].map(|number| self.number(number));
        for parameter in self.indices.parameters.clone() {
            let raised = self.index_op(BinaryOp::Add, parameter, limit);
            tests.push(self.index_op(IntPredicate::Ult, raised, span));
        }
        for product in &checks.products {
            let value = self.quadratic(product);
            tests.push(self.is_at_least_zero(value));
        }
        let ranges = checks.regions.iter().map(|region| self.measure(region, &mut tests)).collect_vec();
        let with_rows = checks.pairs_with_rows(self.terms);
        let whole = checks.apart.iter().filter(|pair| !with_rows.contains(pair));
        for [from, to] in whole.flat_map(|&[first, second]| [[first, second], [second, first]]) {
            let gap = self.index_op(BinaryOp::Sub, ranges[to].start, ranges[from].start);
            let is_past = self.index_op(IntPredicate::Uge, gap, ranges[from].length);
            tests.push(self.ir.op(Op::Freeze, &[is_past]));
        }
        if !with_rows.is_empty() {
            tests.extend(self.have_few_rows(&with_rows, emission.work));
            // A table may be read only if the nest is sure to read it.
            self.go_on_if(tests, "nest.rows", otherwise);
            tests = with_rows.into_iter().map(|pair| self.are_rows_apart(pair, &ranges)).collect();
        }
        self.go_on_if(tests, "nest.scheduled", otherwise);
    }

    fn go_on_if(&mut self, tests: Vec<Value>, name: &str, otherwise: Block) {
        let next = self.new_block(name);
        match tests.into_iter().reduce(|all, test| self.ir.op(BinaryOp::And, &[all, test])) {
            Some(all) => self.ir.branch(all, next, otherwise),
            None => self.ir.jump(next),
        };
        self.ir.block = next;
        self.indices.homes[0] = next;
    }

    pub(super) fn all_at_least_zero<'c>(&mut self, constraints: impl IntoIterator<Item = &'c Affine>) -> Vec<Value> {
        let test = |constraint: &Affine| {
            let value = self.affine(constraint);
            self.is_at_least_zero(value)
        };
        constraints.into_iter().map(test).collect()
    }

    fn is_at_least_zero(&mut self, value: Value) -> Value {
        let zero = self.number(0);
        self.index_op(IntPredicate::Sge, value, zero)
    }

    pub(super) fn ends(&mut self, extent: &Extent) -> [Value; 2] {
        [(Intrinsic::SMin, &extent.lower), (Intrinsic::SMax, &extent.upper)].map(|(which, bounds)| {
            let bounds = bounds.iter().map(|bound| self.affine(bound)).collect();
            self.extreme(which, bounds)
        })
    }

    /// Finds the origin and the bytes of a region. For one that is written, it adds the tests that its rows are apart.
    fn measure(&mut self, region: &Region, tests: &mut Vec<Value>) -> Range {
        let array = &self.terms[region.array];
        let offset = self.expand(&region.origin);
        let mut start = offset;
        if let Some(base) = region.base {
            let origin = self.advanced(base, offset);
            self.origins.insert(region.array, origin);
            // The origin may lie outside the array, and a short pointer to it may have wrapped.
            let base = self.ir.cast(CastOp::PtrToInt, base, Scalar::I64);
            start = self.index_op(BinaryOp::Add, base, offset);
        } else {
            self.origins.insert(region.array, offset);
        }
        let mut length = self.number(array.element.bytes() as i64);
        for (position, (extent, stride)) in region.extents.iter().rev().zip(array.strides.iter().rev()).enumerate() {
            let stride = self.affine(stride);
            if region.is_written && position > 0 {
                tests.push(self.index_op(IntPredicate::Sge, stride, length));
            }
            let [low, high] = self.ends(extent);
            let steps = self.index_op(BinaryOp::Sub, high, low);
            let [skipped, reach] = [low, steps].map(|count| self.index_op(BinaryOp::Mul, count, stride));
            start = self.index_op(BinaryOp::Add, start, skipped);
            length = self.index_op(BinaryOp::Add, length, reach);
        }
        Range { start, length }
    }
}

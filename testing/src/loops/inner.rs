//! A loop as a statement of another, so that the outer one is the one to vectorize.

use vplan_ir::{BinaryOp, Block, Flags, IntPredicate, Scalar, Value};

use super::maker::Maker;
use super::source::{Data, Source};
use super::statement::{add, subtract};

/// The matrices of a nest, and the counters of its inner loops so far.
#[derive(Clone)]
struct Nest {
    ty: Scalar,
    arrays: Vec<Value>,
    /// The elements in a row. Rows overlap if that is less than the outer loop's trip count.
    pitch: Value,
    counters: Vec<Value>,
    /// What indices are checked against, as Rust does.
    length: Option<Value>,
}

pub(super) fn nest(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let arrays = (0..maker.choices.between(1, 3)).map(|_| maker.array(Data::Any(ty), false)).collect();
    let pitch = match maker.choices.pick(&[64, 64, 300, 5, 17, 0, 0]) {
        0 => maker.argument(Source::OneOf(&[64, 100, 300, 41, 16, 3, 1, -64]), Scalar::I64),
        pitch => maker.number(Scalar::I64, pitch),
    };
    let lengths = Source::OneOf(&[0, 70, 400, 1000, 5000, 100_000, 100_000, 100_000]);
    let length = (maker.depth == 0 && maker.choices.chance(25)).then(|| maker.argument(lengths, Scalar::I64));
    let nest = Nest { ty, arrays, pitch, counters: Vec::new(), length };
    maker.depth += 2;
    let mut result = maker.value(ty);
    for _ in 0..maker.choices.weighted(&[(7, 1), (1, 2)]) {
        result = match maker.choices.chance(15) {
            true => maker.fork_value(result, &mut |maker| repeat(maker, &nest, result)),
            false => repeat(maker, &nest, result),
        };
    }
    maker.pool.push(result);
    maker.consume(result);
    maker.depth -= 2;
}

/// An inner loop that carries a value from `start` on. Gives what that is at the end.
fn repeat(maker: &mut Maker<'_>, nest: &Nest, start: Value) -> Value {
    let [first, end] = range(maker, nest);
    let runs = maker.op(IntPredicate::Slt, &[first, end]);
    maker.if_then(runs, start, |maker| {
        let entry = maker.block;
        let header = maker.new_block("inner");
        let after = maker.new_block("inner.after");
        maker.build().jump(header);
        maker.enter(header);
        let [counter, phi] = [first, start].map(|value| {
            let ty = maker.ty(value);
            maker.build().phi(ty, &[(entry, value)])
        });
        maker.pool.extend([counter, phi]);
        let nest = Nest { counters: [&nest.counters[..], &[counter]].concat(), ..nest.clone() };
        let mut total = phi;
        let mut exits = Vec::<(Block, Value)>::new();
        for _ in 0..maker.choices.pick(&[1, 1, 2, 2, 3]) {
            total = match maker.choices.below(12) {
                0..8 => step(maker, &nest, total),
                8 => maker.fork_value(total, &mut |maker| step(maker, &nest, total)),
                9 if nest.counters.len() == 1 => repeat(maker, &nest, total),
                _ => {
                    let leaves = maker.condition();
                    let rest = maker.new_block("inner.rest");
                    maker.build().branch(leaves, after, rest);
                    exits.push((maker.block, total));
                    maker.enter(rest);
                    step(maker, &nest, total)
                }
            };
        }
        let next = maker.op_number(BinaryOp::Add, counter, 1);
        let latch = maker.block;
        let predicate = maker.choices.pick(&[IntPredicate::Ne, IntPredicate::Slt]);
        let more = maker.op(predicate, &[next, end]);
        maker.build().branch(more, header, after);
        maker.build().add_incoming(counter, latch, next);
        maker.build().add_incoming(phi, latch, total);
        exits.push((latch, total));
        maker.enter(after);
        maker.build().phi(nest.ty, &exits)
    })
}

/// Where an inner loop starts and ends: alike for all outer iterations, along a triangle or a band, or by data.
fn range(maker: &mut Maker<'_>, nest: &Nest) -> [Value; 2] {
    let first = maker.choices.pick(&[0, 0, 1]);
    let index = maker.index();
    let first = maker.number(Scalar::I64, first);
    match maker.choices.below(if nest.counters.is_empty() { 15 } else { 7 }) {
        0..2 => [first, maker.number(Scalar::I64, 4)],
        2..5 => [first, maker.argument(Source::Between(0, 6), Scalar::I64)],
        5..7 => {
            let value = maker.value(Scalar::I64);
            [first, maker.op_number(BinaryOp::And, value, 7)]
        }
        7 | 8 => [first, index],
        9..12 => [index, maker.argument(Source::Between(0, 20), Scalar::I64)],
        12 => [index, maker.op_number(BinaryOp::Add, index, 3)],
        kind => {
            let size = maker.argument(Source::Between(0, 20), Scalar::I64);
            let mirrored = maker.op(BinaryOp::Sub, &[size, index]);
            [
                if kind == 13 { first } else { mirrored },
                if kind == 13 { mirrored } else { maker.choices.pick(&[size, index]) },
            ]
        }
    }
}

/// Folds an element into the value, and perhaps stores the result.
fn step(maker: &mut Maker<'_>, nest: &Nest, total: Value) -> Value {
    let from = element(maker, nest);
    let mut term = maker.load_at(from, nest.ty);
    if maker.choices.chance(30) {
        let other = maker.value(nest.ty);
        term = maker.op(add(nest.ty), &[term, other]);
    }
    let result = maker.op(subtract(nest.ty), &[term, total]);
    if maker.choices.chance(35) {
        let to = if maker.choices.chance(40) { from } else { element(maker, nest) };
        maker.store_at(to, result);
    }
    result
}

/// Most often in the outer iteration's own column, or next to it.
fn element(maker: &mut Maker<'_>, nest: &Nest) -> Value {
    let outer = maker.index();
    let inner = maker.choices.pick(&nest.counters);
    let zero = maker.number(Scalar::I64, 0);
    let subscripts = [
        (10, [inner, outer]),
        (4, [outer, inner]),
        (1, [zero, inner]),
        (1, [zero, outer]),
        (1, [inner, nest.counters[0]]),
    ];
    let [row, column] = maker.choices.weighted(&subscripts).map(|subscript| {
        let offset = maker.choices.weighted(&[(8, 0), (1, -1), (1, 1)]);
        maker.op_number(BinaryOp::Add, subscript, offset)
    });
    let array = maker.choices.pick(&nest.arrays);
    let skipped = maker.op(BinaryOp::Mul, &[row, nest.pitch]);
    if let Some(length) = nest.length {
        let index = maker.op(BinaryOp::Add, &[skipped, column]);
        let predicate =
            maker.choices.pick(&[IntPredicate::Uge, IntPredicate::Uge, IntPredicate::Sgt, IntPredicate::Eq]);
        let is_outside = maker.op(predicate, &[index, length]);
        maker.exit_if(is_outside);
    }
    [skipped, column]
        .iter()
        .fold(array, |base, &index| maker.build().ptr_add(base, index, nest.ty.bytes(), Flags::empty()))
}

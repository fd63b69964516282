//! A nest that walks down the columns of wide matrices, with neighbours further off than any vector reaches.

use vplan_ir::{BinaryOp, Block, Flags, IntPredicate, Scalar, Value};

use super::maker::Maker;
use super::source::{Data, Source};
use super::statement::subtract;

/// The bytes of a long row, and how many times that one with sums has.
const LONG_ROW: i64 = 960;
const WITH_SUMS: i64 = 4;
/// With more columns, a whole triangle or a band would be too long to run.
const FEW_COLUMNS: i64 = 200;

struct Matrices {
    ty: Scalar,
    arrays: Vec<Value>,
    pitch: Value,
    column: Value,
}

impl Matrices {
    /// Most often in the iteration's own row and column.
    fn element(&self, maker: &mut Maker<'_>, array: Value, row: Value) -> Value {
        let [row, column] = [row, self.column].map(|subscript| {
            let offset = maker.choices.weighted(&[(12, 0), (2, -1), (2, 1), (1, 70), (1, -70)]);
            maker.op_number(BinaryOp::Add, subscript, if subscript == row { offset % 3 } else { offset })
        });
        let skipped = maker.op(BinaryOp::Mul, &[row, self.pitch]);
        [skipped, column]
            .iter()
            .fold(array, |base, &it| maker.build().ptr_add(base, it, self.ty.bytes(), Flags::empty()))
    }

    fn load(&self, maker: &mut Maker<'_>, row: Value) -> Value {
        let array = maker.choices.pick(&self.arrays);
        let address = self.element(maker, array, row);
        maker.load_at(address, self.ty)
    }

    /// Before or after the rows, and half of the time to an array that they do not touch.
    fn store(&self, maker: &mut Maker<'_>, row: Value, value: Value) {
        let is_own = maker.choices.chance(50);
        let array = if is_own { maker.array(Data::Any(self.ty), true) } else { maker.choices.pick(&self.arrays) };
        let address = self.element(maker, array, row);
        maker.store_at(address, value);
    }
}

pub(super) fn wide_nest(maker: &mut Maker<'_>) {
    let has_sum = maker.choices.chance(30);
    let ty =
        maker.choices.pick(&[Scalar::I64, Scalar::F64, Scalar::I64, if has_sum { Scalar::F64 } else { Scalar::I32 }]);
    let arrays: Vec<Value> = (0..maker.choices.between(1, 3)).map(|_| maker.array(Data::Any(ty), false)).collect();
    let (times, rows) = if has_sum { (WITH_SUMS, Source::Between(16, 19)) } else { (1, Source::Between(1, 4)) };
    let pitch = match maker.choices.pick(&[0, 0, 300, 256]) {
        0 if has_sum => maker.argument(Source::OneOf(&[1100, 1100, 1024, 500, -1100]), Scalar::I64),
        0 => maker.argument(Source::OneOf(&[300, 300, 256, 200, 140, 130, -300]), Scalar::I64),
        pitch => maker.number(Scalar::I64, pitch * times),
    };
    // A few runs fall short of that.
    let least = (LONG_ROW * times - 40) / ty.bytes() as i64;
    let [columns, rows] = [Source::Between(least, least + 40), rows].map(|it| maker.argument(it, Scalar::I64));
    let [zero, top] = [0, -1].map(|number| maker.number(Scalar::I64, number));
    let column = open(maker, "columns", zero);
    let matrices = Matrices { ty, arrays, pitch, column: column.1 };
    let mut start = matrices.load(maker, top);
    let factor = maker.choices.chance(20).then(|| matrices.load(maker, top));
    if maker.choices.chance(30) {
        let changed = maker.op(subtract(ty), &[factor.unwrap_or(start), start]);
        matrices.store(maker, top, changed);
        start = maker.choices.pick(&[changed, changed, start]);
    }

    let ([first, end], is_guarded) = row_range(maker, [column.1, columns, rows], least < FEW_COLUMNS);
    let walk = |maker: &mut Maker<'_>| {
        let entry = maker.block;
        let row = open(maker, "rows", first);
        let carried = (has_sum || maker.choices.chance(40)).then(|| maker.build().phi(ty, &[(entry, start)]));
        let stores = !has_sum || maker.choices.chance(25);
        let next = walk_row(maker, &matrices, row.1, [carried, factor], stores);
        let latch = maker.block;
        carried.into_iter().for_each(|phi| maker.build().add_incoming(phi, latch, next));
        close(maker, row, end);
        maker.build().phi(ty, &[(latch, next)])
    };
    let runs = maker.op(IntPredicate::Slt, &[first, end]);
    let last = if is_guarded { maker.if_then(runs, start, walk) } else { walk(maker) };
    let terms = [has_sum.then_some(last), maker.choices.chance(25).then(|| matrices.load(maker, top)), factor];
    if let Some(result) = terms.into_iter().flatten().reduce(|total, term| maker.op(subtract(ty), &[total, term])) {
        for _ in 0..maker.choices.pick(&[has_sum.into(), has_sum.into(), 1, 2]) {
            matrices.store(maker, top, result);
        }
    }
    close(maker, column, columns);
}

/// The first row and the one after the last, and whether there may be none. A whole triangle takes long, so most are
/// only a corner.
fn row_range(maker: &mut Maker<'_>, [column, columns, rows]: [Value; 3], is_narrow: bool) -> ([Value; 2], bool) {
    let zero = maker.number(Scalar::I64, 0);
    let rest = maker.op(BinaryOp::Sub, &[columns, column]);
    let corner = maker.op_number(BinaryOp::Add, rows, 20);
    match maker.choices.below(14) {
        0 => ([column, corner], true),
        1 => ([rest, corner], true),
        2 => ([zero, maker.op(BinaryOp::Sub, &[corner, column])], true),
        3 => ([zero, maker.op(BinaryOp::Sub, &[corner, rest])], true),
        4 if is_narrow => ([column, maker.op(BinaryOp::Add, &[column, rows])], false),
        5 if is_narrow => ([rest, maker.op(BinaryOp::Add, &[rest, rows])], false),
        6 if is_narrow => (maker.choices.pick(&[[column, columns], [zero, rest]]), false),
        _ => ([zero, rows], false),
    }
}

/// One or two statements. Gives the result of either.
fn walk_row(maker: &mut Maker<'_>, matrices: &Matrices, row: Value, terms: [Option<Value>; 2], stores: bool) -> Value {
    let mut results: Vec<Value> = Vec::new();
    for _ in 0..maker.choices.pick(&[1, 1, 2]) {
        let loaded = matrices.load(maker, row);
        let terms = results.last().copied().into_iter().chain(terms.into_iter().flatten());
        let result = terms.fold(loaded, |total, term| maker.op(subtract(matrices.ty), &[term, total]));
        results.push(result);
        if !stores {
            continue;
        }
        let array = maker.choices.pick(&matrices.arrays);
        let address = matrices.element(maker, array, row);
        if maker.choices.chance(15) {
            let holds = maker.op(IntPredicate::Ult, &[row, matrices.column]);
            maker.if_then(holds, result, |maker| {
                maker.store_at(address, result);
                result
            });
        } else {
            maker.store_at(address, result);
        }
    }
    maker.choices.pick(&results)
}

/// Starts a loop that counts from `first`. Gives its header and its counter.
fn open(maker: &mut Maker<'_>, name: &str, first: Value) -> (Block, Value) {
    let entry = maker.block;
    let header = maker.new_block(name);
    maker.build().jump(header);
    maker.enter(header);
    (header, maker.build().phi(Scalar::I64, &[(entry, first)]))
}

fn close(maker: &mut Maker<'_>, (header, counter): (Block, Value), end: Value) {
    let next = maker.op_number(BinaryOp::Add, counter, 1);
    let latch = maker.block;
    let after = maker.new_block("after");
    let more = maker.op(IntPredicate::Ne, &[next, end]);
    maker.build().add_incoming(counter, latch, next);
    maker.build().branch(more, header, after);
    maker.enter(after);
}

//! A perfect nest that walks down the columns of wide matrices, so that its loops may change places.

use vplan_ir::{BinaryOp, Block, Flags, IntPredicate, Scalar, Value};

use super::maker::Maker;
use super::source::{Data, Source};
use super::statement::subtract;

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
}

pub(super) fn perfect_nest(maker: &mut Maker<'_>) {
    let ty = maker.choices.pick(&[Scalar::I64, Scalar::F64, Scalar::I64, Scalar::I32]);
    let arrays: Vec<Value> = (0..maker.choices.between(1, 3)).map(|_| maker.array(Data::Any(ty), false)).collect();
    let pitch = match maker.choices.pick(&[0, 0, 300, 256]) {
        0 => maker.argument(Source::OneOf(&[300, 300, 256, 200, 140, 130, -300]), Scalar::I64),
        pitch => maker.number(Scalar::I64, pitch),
    };
    let least = 920 / ty.bytes() as i64;
    let [columns, rows] =
        [Source::Between(least, least + 40), Source::Between(1, 4)].map(|it| maker.argument(it, Scalar::I64));
    let (column, top) = (open(maker, "columns"), maker.number(Scalar::I64, -1));
    let matrices = Matrices { ty, arrays, pitch, column: column.1 };
    let (start, entry) = (matrices.load(maker, top), maker.block);
    let factor = maker.choices.chance(20).then(|| matrices.load(maker, top));

    let row = open(maker, "rows");
    let carried = maker.choices.chance(50).then(|| maker.build().phi(ty, &[(entry, start)]));
    let mut results: Vec<Value> = Vec::new();
    for _ in 0..maker.choices.pick(&[1, 1, 2]) {
        let loaded = matrices.load(maker, row.1);
        let terms = results.last().copied().into_iter().chain(carried).chain(factor);
        let result = terms.fold(loaded, |total, term| maker.op(subtract(ty), &[term, total]));
        let array = maker.choices.pick(&matrices.arrays);
        let address = matrices.element(maker, array, row.1);
        if maker.choices.chance(15) {
            let holds = maker.op(IntPredicate::Ult, &[row.1, column.1]);
            maker.if_then(holds, result, |maker| {
                maker.store_at(address, result);
                result
            });
        } else {
            maker.store_at(address, result);
        }
        results.push(result);
    }
    let (next, latch) = (maker.choices.pick(&results), maker.block);
    carried.into_iter().for_each(|phi| maker.build().add_incoming(phi, latch, next));
    close(maker, row, rows);
    close(maker, column, columns);
}

/// Starts a loop that counts from zero. Gives its header and its counter.
fn open(maker: &mut Maker<'_>, name: &str) -> (Block, Value) {
    let (entry, header, zero) = (maker.block, maker.new_block(name), maker.number(Scalar::I64, 0));
    maker.build().jump(header);
    maker.enter(header);
    (header, maker.build().phi(Scalar::I64, &[(entry, zero)]))
}

fn close(maker: &mut Maker<'_>, (header, counter): (Block, Value), end: Value) {
    let (next, latch, after) = (maker.op_number(BinaryOp::Add, counter, 1), maker.block, maker.new_block("after"));
    let more = maker.op(IntPredicate::Ne, &[next, end]);
    maker.build().add_incoming(counter, latch, next);
    maker.build().branch(more, header, after);
    maker.enter(after);
}

//! Deep, imperfect and triangular nests over a few arrays, in the forms that an optimizer leaves them in.
//!
//! Subscripts are drawn from so few counters that most nests have dependences, and a step that ignores one goes wrong.

mod loops;
mod statements;

use vplan_ir::{Access, BinaryOp, Block, Flags, Function, Inst, InstKind, Scalar, Value};

use super::maker::Maker;
use super::source::{Data, Signature, Source};
use crate::choices::Choices;

/// No nest has more loops, or runs one deeper.
const MAX_LOOPS: usize = 7;
const MAX_DEPTH: usize = 6;
/// No subscript gets as high.
const ROWS: i64 = 20;

#[derive(Clone)]
struct Array {
    pointer: Value,
    /// The elements from one value of each subscript to the next, but for the last.
    rows: Vec<Value>,
    reach: Reach,
}

/// How a nest gets at an array.
#[derive(Clone, Copy)]
enum Reach {
    Directly,
    /// Each access loads the pointer from here.
    Member(Value),
    /// Each access loads the pointer to its row from this table, whose entries have so many bytes.
    Table(Value, u64),
    /// Each access adds the lowest bit of this cell to its index, which the nest may change.
    Shifted(Value),
}

/// An array and its subscripts, each the position of a counter if it has one, and a constant.
#[derive(Clone)]
struct Cell {
    array: usize,
    subscripts: Vec<(Option<usize>, i64)>,
}

struct Nest<'a> {
    maker: Maker<'a>,
    /// The type of all counters and sizes, and whether they are extended with a sign.
    index: (Scalar, bool),
    element: Scalar,
    sizes: Vec<Value>,
    arrays: Vec<Array>,
    /// Those of the loops around, from the outermost on.
    counters: Vec<Value>,
    /// What each variable in scope holds, and whether the loop at hand may assign it.
    variables: Vec<(Value, bool)>,
    /// How deep this nest goes, and how many more loops it may have.
    depth: usize,
    loops_left: usize,
    /// Where a bounds check goes if it fails, and what indices are checked against.
    panic: Option<(Block, Value)>,
    /// In a tame nest, the cell that nearly all writes go to, in an array that is seldom read otherwise. Most steps are legal there.
    result: Option<Cell>,
}

pub(super) fn make_function(choices: Choices<'_>) -> (Function, Signature) {
    let mut maker = Maker::new(choices);
    let index =
        maker.choices.weighted(&[(5, (Scalar::I64, true)), (2, (Scalar::I32, true)), (1, (Scalar::I32, false))]);
    let element = maker.choices.pick(&[Scalar::I32, Scalar::I32, Scalar::F32, Scalar::I64, Scalar::F64, Scalar::I16]);
    let depth = maker.choices.weighted(&[(8, 2), (12, 3), (3, 4), (1, 5), (1, MAX_DEPTH)]);
    let longest = [13, 8, 5, 3, 3][depth - 2];
    let size = |maker: &mut Maker<'_>| {
        let least = maker.choices.pick(&[longest / 2, 2, 0, longest]);
        maker.argument(Source::Between(least, longest), index.0)
    };
    let sizes = (0..=maker.choices.below(3)).map(|_| size(&mut maker)).collect();
    let panic = maker
        .choices
        .chance(10)
        .then(|| (maker.new_block("panic"), maker.argument(Source::OneOf(&[4000, 4000, 4000, 60]), Scalar::I64)));
    let (arrays, counters, variables) = Default::default();
    let mut nest = Nest {
        maker,
        index,
        element,
        sizes,
        arrays,
        counters,
        variables,
        depth,
        loops_left: MAX_LOOPS,
        panic,
        result: None,
    };
    for _ in 0..=nest.maker.choices.weighted(&[(2, 0), (4, 1), (6, 2), (2, 3)]) {
        nest.add_array();
    }

    if nest.maker.choices.chance(55) {
        let first = nest.maker.choices.below(depth);
        let counters = (0..=nest.arrays[0].rows.len()).map(|position| (Some((first + position) % depth), 1));
        nest.result = Some(Cell { array: 0, subscripts: counters.collect() });
        nest.add_array();
    }

    // A variable from outside the nest is used after it.
    if nest.maker.choices.chance(8) {
        nest.accumulate();
    } else {
        nest.add_loop(&Nest::body);
    }
    let Nest { mut maker, .. } = nest;
    maker.build().ret(None);
    if let Some((block, _)) = panic {
        maker.enter(block);
        maker.build().ret(None);
    }
    (maker.function, maker.signature)
}

impl Nest<'_> {
    fn add_array(&mut self) {
        let pointer = self.maker.array(Data::Any(self.element), false);
        // Now and then the rows are so short that they overlap.
        let row = self.maker.choices.pick(&[&[20, 19, 20, 6][..], &[17, 21], &[16], &[32]]);
        let row = self
            .maker
            .argument(if let [only] = row { Source::Between(*only, *only) } else { Source::OneOf(row) }, self.index.0);
        let rows = match self.maker.choices.weighted(&[(20, 2), (6, 1), (1, 3)]) {
            1 => Vec::new(),
            2 => vec![row],
            _ => vec![self.maker.op(BinaryOp::Mul, &[row, row]), row],
        };
        let reach = match self.maker.choices.below(12) {
            0 => self.member(pointer),
            1 | 2 if rows.len() == 1 => self.table(pointer, row),
            3 if self.element.is_int() => self.shifted(pointer, row),
            _ => Reach::Directly,
        };
        self.arrays.push(Array { pointer, rows, reach });
    }

    fn slot(&mut self, bytes: u64) -> Value {
        self.maker.build().push(Inst::new(InstKind::Alloca { bytes, align: 8 }, &[]), Scalar::Ptr)
    }

    fn member(&mut self, pointer: Value) -> Reach {
        let slot = self.slot(8);
        self.maker.build().store(slot, pointer, Access::aligned(8));
        Reach::Member(slot)
    }

    /// Its rows come in any order, and now and then one of them twice. Or they are those of the array before.
    fn table(&mut self, pointer: Value, row: Value) -> Reach {
        let pointer = self.arrays.last().filter(|_| self.maker.choices.chance(15)).map_or(pointer, |it| it.pointer);
        let entry = self.maker.choices.pick(&[8, 24]);
        let table = self.slot(ROWS as u64 * entry);
        let step = self.maker.choices.pick(&[1, 1, 7, ROWS - 1, ROWS / 2]);
        let row = self.maker.build().resize(row, Scalar::I64, self.index.1);
        for position in 0..ROWS {
            let start = self.maker.op_number(BinaryOp::Mul, row, position * step % ROWS);
            let start = self.maker.build().ptr_add(pointer, start, self.element.bytes(), Flags::empty());
            let position = self.maker.number(Scalar::I64, position);
            let address = self.maker.build().ptr_add(table, position, entry, Flags::empty());
            self.maker.build().store(address, start, Access::aligned(8));
        }
        Reach::Table(table, entry)
    }

    fn shifted(&mut self, pointer: Value, row: Value) -> Reach {
        let holder = self.arrays.first().map_or(pointer, |first| first.pointer);
        let index = self.plus(row, 2);
        let index = self.maker.build().resize(index, Scalar::I64, self.index.1);
        Reach::Shifted(self.maker.build().ptr_add(holder, index, self.element.bytes(), Flags::empty()))
    }

    fn index_number(&mut self, number: i64) -> Value {
        self.maker.number(self.index.0, number)
    }

    fn plus(&mut self, value: Value, number: i64) -> Value {
        if number == 0 { value } else { self.maker.op_number(BinaryOp::Add, value, number) }
    }

    fn choose_target(&mut self) -> Cell {
        let is_in_scope = |cell: &Cell| cell.subscripts.iter().all(|(counter, _)| *counter < Some(self.counters.len()));
        self.result.clone().filter(is_in_scope).filter(|_| !self.maker.choices.chance(8)).unwrap_or_else(|| {
            let array = self.maker.choices.below(self.arrays.len());
            self.cell_of(if self.result.is_some() { 0 } else { array })
        })
    }

    fn choose_cell(&mut self) -> Cell {
        let first = usize::from(self.result.is_some() && !self.maker.choices.chance(8));
        let array = first + self.maker.choices.below(self.arrays.len() - first);
        self.cell_of(array)
    }

    /// Most subscripts are different counters, and inner loops come up more than outer ones.
    fn cell_of(&mut self, array: usize) -> Cell {
        let mut free: Vec<usize> = (0..self.counters.len()).rev().collect();
        let choices = &mut self.maker.choices;
        let subscripts = (0..=self.arrays[array].rows.len()).map(|_| {
            let position = choices.below(free.len().max(1));
            let counter = free.get(position).copied().filter(|_| !choices.chance(5));
            if counter.is_some() && !choices.chance(8) {
                free.remove(position);
            }
            (counter, choices.weighted(&[(12, 1), (2, 0), (2, 2)]))
        });
        Cell { array, subscripts: subscripts.collect() }
    }

    fn address(&mut self, cell: &Cell) -> Value {
        let Array { mut pointer, rows, reach } = self.arrays[cell.array].clone();
        let mut index = self.index_number(0);
        for (position, &(counter, constant)) in cell.subscripts.iter().enumerate() {
            let mut subscript = match counter {
                Some(counter) => self.plus(self.counters[counter], constant),
                None => self.index_number(constant),
            };
            if let (Reach::Table(table, entry), 0) = (reach, position) {
                let row = self.maker.build().resize(subscript, Scalar::I64, self.index.1);
                let address = self.maker.build().ptr_add(table, row, entry, Flags::empty());
                pointer = self.maker.build().load(Scalar::Ptr, address, Access::aligned(8));
                continue;
            }
            if let Some(&row) = rows.get(position) {
                subscript = self.maker.op(BinaryOp::Mul, &[subscript, row]);
            }
            index = if position == 0 { subscript } else { self.maker.op(BinaryOp::Add, &[index, subscript]) };
        }
        let mut index = self.maker.build().resize(index, Scalar::I64, self.index.1);
        match reach {
            Reach::Member(slot) => pointer = self.maker.build().load(Scalar::Ptr, slot, Access::aligned(8)),
            Reach::Shifted(holder) => {
                let held = self.maker.build().load(self.element, holder, Access::aligned(self.element.bytes()));
                let held = self.maker.build().resize(held, Scalar::I64, false);
                let one = self.maker.number(Scalar::I64, 1);
                let shift = self.maker.op(BinaryOp::And, &[held, one]);
                index = self.maker.op(BinaryOp::Add, &[index, shift]);
            }
            Reach::Directly | Reach::Table(..) => {}
        }
        self.check_bounds(index);
        self.maker.build().ptr_add(pointer, index, self.element.bytes(), Flags::empty())
    }
}

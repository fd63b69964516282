//! Arrays, their cells, and the values that statements compute from those. Equal ones have one id.

use std::ops::Index;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vplan_ir::{Effects, Flags, InstKind, Scalar, Value};

use crate::affine::{Affine, Counter};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArrayId(pub u32);

/// Cells of one type. Two cells are the same memory only if they have one array and equal subscripts: the checks in front
/// of the nest see to that.
#[derive(Clone, Debug)]
pub struct Array {
    pub element: Scalar,
    /// For each subscript, the bytes from one value of it to the next.
    pub strides: Vec<Affine>,
    pub storage: Storage,
}

#[derive(Clone, Debug)]
pub enum Storage {
    /// The program's own memory: the region in this position.
    Memory(usize),
    /// The same in rows of their own. The first subscript is a position in the table of their pointers, and has no stride.
    Rows { region: usize, table: ArrayId },
    /// A variable of the nest, with so many values of each subscript. One with no subscript is a *scalar*, and lives in a
    /// register. Any other is a *buffer* on the stack.
    Local(Vec<i64>),
}

impl Array {
    pub fn local(element: Scalar, lengths: Vec<i64>) -> Self {
        let stride = |position: usize| lengths[position + 1..].iter().product::<i64>() * element.bytes() as i64;
        let strides = (0..lengths.len()).map(stride).map(Affine::number).collect();
        Self { element, strides, storage: Storage::Local(lengths) }
    }

    pub fn is_scalar(&self) -> bool {
        self.strides.is_empty()
    }

    pub fn table(&self) -> Option<ArrayId> {
        if let Storage::Rows { table, .. } = self.storage { Some(table) } else { None }
    }

    /// Those of a local array's subscripts.
    pub fn lengths(&self) -> &[i64] {
        if let Storage::Local(lengths) = &self.storage { lengths } else { &[] }
    }

    /// What it takes of the stack.
    pub fn buffer_bytes(&self) -> u64 {
        let cells = self.lengths().iter().copied().reduce(i64::saturating_mul).unwrap_or(0);
        (cells as u64).saturating_mul(self.element.bytes())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub array: ArrayId,
    pub subscripts: Vec<Affine>,
}

impl Cell {
    /// Whether the two are different memory for all values of the counters.
    pub fn is_beside(&self, other: &Self) -> bool {
        let differ = |(mine, theirs): (&Affine, &Affine)| mine.distance_from(theirs).is_some_and(|it| it != 0);
        self.array != other.array || self.subscripts.iter().zip(&other.subscripts).any(differ)
    }

    /// Whether a step of this counter leads to a neighbour in memory.
    pub fn is_consecutive_in(&self, counter: Counter) -> bool {
        self.subscripts.split_last().is_some_and(|(last, others)| {
            last.coefficient(counter).abs() == 1 && !others.iter().any(|it| it.mentions(counter))
        })
    }
}

/// A term comes after its operands in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// A value from before the nest.
    Outside(Value),
    /// A constant with these bits.
    Bits(u64),
    /// A form, cut to the term's type.
    Index(Affine),
    /// What a cell holds.
    Read(Cell),
    Compute(Computation, SmallVec<[Term; 3]>),
}

/// An operation, or a call that touches no array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Computation {
    pub kind: InstKind,
    pub flags: Flags,
}

#[derive(Debug)]
pub struct TermData {
    pub shape: Shape,
    pub ty: Scalar,
    /// Each [`Shape::Read`] in it.
    pub reads: Vec<Term>,
    /// Whether it has a call that may set `errno`, so that it must run just as often as in the source.
    pub is_pinned: bool,
    /// A bit for each counter that it mentions.
    counters: u128,
}

impl TermData {
    pub fn mentions(&self, counter: Counter) -> bool {
        self.counters >> counter.index() & 1 == 1
    }

    pub fn operands(&self) -> &[Term] {
        if let Shape::Compute(_, operands) = &self.shape { operands } else { &[] }
    }
}

/// What all schedules of one nest share. Nothing in it ever changes or goes away.
#[derive(Debug, Default)]
pub struct Terms {
    arrays: Vec<Array>,
    data: Vec<TermData>,
    ids: FxHashMap<(Shape, Scalar), Term>,
}

impl Terms {
    pub fn add_array(&mut self, array: Array) -> ArrayId {
        self.arrays.push(array);
        ArrayId(self.arrays.len() as u32 - 1)
    }

    /// The one cell of a new scalar.
    pub fn add_scalar(&mut self, element: Scalar) -> Term {
        let array = self.add_array(Array::local(element, Vec::new()));
        self.read(Cell { array, subscripts: Vec::new() })
    }

    pub fn read(&mut self, cell: Cell) -> Term {
        let element = self[cell.array].element;
        self.term(Shape::Read(cell), element)
    }

    pub fn term(&mut self, shape: Shape, ty: Scalar) -> Term {
        let key = (shape, ty);
        if let Some(&known) = self.ids.get(&key) {
            return known;
        }
        let id = Term(self.data.len() as u32);
        let bits = |forms: &[Affine]| forms.iter().flat_map(Affine::counters).fold(0, |all, it| all | 1 << it.index());
        let mut data = TermData { shape: key.0.clone(), ty, reads: Vec::new(), is_pinned: false, counters: 0 };
        match &key.0 {
            Shape::Outside(_) | Shape::Bits(_) => {}
            Shape::Index(form) => data.counters = bits(std::slice::from_ref(form)),
            Shape::Read(cell) => {
                data.counters = bits(&cell.subscripts);
                data.reads.push(id);
            }
            Shape::Compute(computation, operands) => {
                let operands = || operands.iter().map(|&operand| &self[operand]);
                let writes =
                    matches!(&computation.kind, InstKind::Opaque(call) if call.effects.contains(Effects::WRITES));
                data.counters = operands().fold(0, |all, it| all | it.counters);
                data.reads = operands().flat_map(|it| &it.reads).copied().sorted_unstable().dedup().collect();
                data.is_pinned = writes || operands().any(|it| it.is_pinned);
            }
        }
        self.data.push(data);
        self.ids.insert(key, id);
        id
    }

    /// The cell of a term that is a [`Shape::Read`].
    pub fn cell(&self, read: Term) -> &Cell {
        match &self[read].shape {
            Shape::Read(cell) => cell,
            other => unreachable!("{other:?} is no cell"),
        }
    }

    pub fn array_of(&self, read: Term) -> &Array {
        &self[self.cell(read).array]
    }

    /// The terms and all their parts, each once and after its operands.
    pub fn parts(&self, roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let mut found: Vec<Term> = Vec::new();
        let mut pending: std::collections::BinaryHeap<Term> = roots.into_iter().collect();
        while let Some(term) = pending.pop() {
            if found.last() != Some(&term) {
                found.push(term);
                pending.extend(self[term].operands());
            }
        }
        found.reverse();
        found
    }

    /// `term`, with what `replace` gives for each part that it takes. It is asked about a part before that one's operands.
    pub fn rewritten(&mut self, term: Term, replace: &mut dyn FnMut(&mut Self, Term) -> Option<Term>) -> Term {
        self.rewrite(term, replace, &mut FxHashMap::default())
    }

    fn rewrite(
        &mut self,
        term: Term,
        replace: &mut dyn FnMut(&mut Self, Term) -> Option<Term>,
        done: &mut FxHashMap<Term, Term>,
    ) -> Term {
        if let Some(&known) = done.get(&term) {
            return known;
        }
        let result = replace(self, term).unwrap_or_else(|| {
            let Shape::Compute(computation, operands) = self[term].shape.clone() else { return term };
            let operands = operands.iter().map(|&operand| self.rewrite(operand, replace, done)).collect();
            self.term(Shape::Compute(computation, operands), self[term].ty)
        });
        done.insert(term, result);
        result
    }

    /// `term`, with `value` in the place of a counter.
    pub fn substituted(&mut self, term: Term, counter: Counter, value: &Affine) -> Term {
        self.rewritten(term, &mut |terms, part| match &terms[part].shape {
            _ if !terms[part].mentions(counter) => Some(part),
            Shape::Index(form) => Some(terms.term(Shape::Index(form.substituted(counter, value)), terms[part].ty)),
            Shape::Read(cell) => {
                let subscripts = cell.subscripts.iter().map(|it| it.substituted(counter, value)).collect();
                Some(terms.read(Cell { array: cell.array, subscripts }))
            }
            Shape::Outside(_) | Shape::Bits(_) | Shape::Compute(..) => None,
        })
    }
}

impl Index<Term> for Terms {
    type Output = TermData;
    fn index(&self, term: Term) -> &TermData {
        &self.data[term.0 as usize]
    }
}

impl Index<ArrayId> for Terms {
    type Output = Array;
    fn index(&self, array: ArrayId) -> &Array {
        &self.arrays[array.0 as usize]
    }
}

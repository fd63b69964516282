//! Permutations that a mask chooses at run time. AVX2 has no instruction for them, so their indices come from tables.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::target::{Feature, Processor};
use vplan_ir::{Builder, CastOp, ConstantTable, Flags, Global, Scalar, TargetInst, Type, Value, ValueDef};

use super::target_inst;
use crate::expand::int;
use crate::guards::remade_mask;

/// What `vpermd` moves.
pub(super) const WORDS: Type = Type::vector(Scalar::I32, 8);

/// Where the lanes that are on go.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Permutation {
    /// End to end, from lane 0 up.
    Compress,
    /// The other way round.
    Expand,
    /// The first to the lower half, and the last to the upper half.
    Ends,
    /// Each also to the lanes that are off after it.
    Fill,
}

impl Permutation {
    const ALL: [Self; 4] = [Self::Compress, Self::Expand, Self::Ends, Self::Fill];

    fn name(self) -> &'static str {
        match self {
            Self::Compress => "compress",
            Self::Expand => "expand",
            Self::Ends => "ends",
            Self::Fill => "fill",
        }
    }

    /// The lane that goes to `lane`, of `lanes` in all. `on` has those that are on.
    fn source(self, on: &[u32], lane: u32, lanes: u32) -> Option<u32> {
        match self {
            Self::Compress => on.get(lane as usize).copied(),
            Self::Ends if lane < lanes / 2 => on.get(lane as usize).copied(),
            Self::Ends => on.iter().nth_back((lanes - 1 - lane) as usize).copied(),
            Self::Expand => on.iter().position(|&other| other == lane).map(|rank| rank as u32),
            Self::Fill => on.iter().copied().rfind(|&other| other <= lane),
        }
    }

    /// A fill has whole words, which lets a row, and a splat of its end, be loaded with no shuffle.
    fn entry(self) -> Scalar {
        if self == Self::Fill { Scalar::I32 } else { Scalar::I8 }
    }

    /// For each mask, a row of the eight words that `vpermd` is to pick. It reads three bits of each, so their signs are
    /// free to tell which words are picked at all.
    fn table(self, lanes: u32) -> ConstantTable {
        let words = WORDS.lanes() / lanes;
        let row = |mask: u32| {
            let on = (0..lanes).filter(|lane| mask >> lane & 1 == 1).collect_vec();
            (0..WORDS.lanes()).map(move |word| {
                let source = self.source(&on, word / words, lanes);
                source.map_or(0, |source| i64::from(source * words + word % words) - 8)
            })
        };
        ConstantTable::new(self.entry(), (0..1 << lanes).flat_map(row))
    }
}

/// The tables for 4 and for 8 lanes. Every price of a permutation needs one.
static TABLES: LazyLock<FxHashMap<(Permutation, u32), Arc<ConstantTable>>> = LazyLock::new(|| {
    let all = Permutation::ALL.into_iter().cartesian_product([4, 8]);
    all.map(|(permutation, lanes)| ((permutation, lanes), Arc::new(permutation.table(lanes)))).collect()
});

/// What the permutations of one function share.
pub(super) struct Permuter<'p> {
    pub processor: &'p Processor,
    /// The address for stores that are not wanted, if the function has any.
    pub sink: Option<Value>,
    globals: FxHashMap<(Permutation, u32), Value>,
}

impl<'p> Permuter<'p> {
    pub fn new(processor: &'p Processor, sink: Option<Value>) -> Self {
        Self { processor, sink, globals: FxHashMap::default() }
    }

    /// A mask of 4 or 8 lanes, as the `i64` that chooses a row of a table.
    ///
    /// With AVX-512, LLVM 22 may take the bits straight from the vector that the mask was made of, and drop the mask
    /// though its other half is still to be shifted down. Behind a fence, the bits come from a mask with no other use.
    pub fn row_number(&self, ir: &mut Builder<'_>, mut mask: Value) -> Value {
        if self.processor.may_have(Feature::Avx512F) {
            mask = remade_mask(ir, mask, int(WORDS.bits() / ir.ty(mask).lanes()));
        }
        mask_bits(ir, mask)
    }

    /// The address of a row.
    pub fn row(&mut self, ir: &mut Builder<'_>, permutation: Permutation, lanes: u32, number: Value) -> Value {
        let table = *self.globals.entry((permutation, lanes)).or_insert_with_key(|key| {
            let mut global = Global::new(&format!("vplan.{}.{lanes}", permutation.name()));
            global.is_constant = true;
            global.table = Some(TABLES[key].clone());
            ir.function.add_value(ValueDef::Global(global), Scalar::Ptr.into())
        });
        ir.ptr_add(table, number, u64::from(WORDS.lanes()) * permutation.entry().bytes(), Flags::INBOUNDS)
    }
}

/// A mask as an `i64`.
pub(super) fn mask_bits(ir: &mut Builder<'_>, mask: Value) -> Value {
    let bits = ir.bitcast(mask, int(ir.ty(mask).lanes()));
    ir.resize(bits, Scalar::I64, false)
}

/// Moves the lanes of a vector by an instruction that takes the type `carrier`, and `control` as its other operand.
pub(super) fn moved(ir: &mut Builder<'_>, inst: TargetInst, carrier: Type, vector: Value, control: Value) -> Value {
    let ty = ir.ty(vector);
    let is_narrower = ty.bits() < carrier.bits();
    let lanes =
        if is_narrower { ir.cast(CastOp::ZExt, vector, carrier.element()) } else { recast(ir, vector, carrier) };
    let lanes = target_inst(ir, inst, [lanes, control], carrier);
    if is_narrower { ir.cast(CastOp::Trunc, lanes, ty.element()) } else { recast(ir, lanes, ty) }
}

/// The same bits as a type that they may have already.
pub(super) fn recast(ir: &mut Builder<'_>, value: Value, ty: Type) -> Value {
    if ir.ty(value) == ty { value } else { ir.bitcast(value, ty) }
}

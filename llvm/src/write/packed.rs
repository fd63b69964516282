//! Prints a [packed](Access::is_packed) access as a permutation, and an access to as many lanes as are on.
//!
//! LLVM's own `masked.compressstore` and `masked.expandload` take the vector apart on AVX2, and AVX-512's instructions
//! for them are slow on AMD's cores unless they work on registers.
//!
//! Where a masked store is slow or does not exist, plain stores of a few sizes overlap to cover the lanes. Those that are
//! too large for the count go to a slot on the stack, so that there is no branch.

use itertools::Itertools;
use vplan_ir::target::Feature;
use vplan_ir::{Access, Inst, InstKind, Scalar, Type, Value};

use super::Printer;
use super::calls::{Argument, mangled};

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Compress,
    Expand,
    /// The first lanes that are on go to the lower half, and the last to the upper half.
    Ends,
}

impl Direction {
    fn name(self) -> &'static str {
        match self {
            Self::Compress => "compress",
            Self::Expand => "expand",
            Self::Ends => "ends",
        }
    }
}

/// How the lanes change places.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// By AVX-512's instruction.
    Instruction,
    /// By AVX2's `vpermd`, with its indices from a table.
    Table,
    /// As the back end sees fit.
    Portable,
}

/// The type that the lanes move in: no instruction or table moves fewer than 32 bits.
fn carrier(ty: Type) -> Type {
    ty.with_element(Scalar::Int(ty.element().bits().max(32) as u8))
}

/// For each mask, the eight words that `vpermd` is to pick. It reads three bits of each, so their signs are free to
/// tell which words are picked at all.
fn table(direction: Direction, lanes: u32) -> impl Iterator<Item = i64> {
    (0..1_u32 << lanes).map(move |mask| {
        let (on, words) = ((0..lanes).filter(|lane| mask >> lane & 1 == 1).collect_vec(), 8 / lanes);
        i64::from_le_bytes(std::array::from_fn(|word| {
            let (lane, within) = (word as u32 / words, word as u32 % words);
            let source = match direction {
                Direction::Compress => on.get(lane as usize).copied(),
                Direction::Ends if lane < lanes / 2 => on.get(lane as usize).copied(),
                Direction::Ends => on.iter().nth_back((lanes - 1 - lane) as usize).copied(),
                Direction::Expand => on.iter().position(|&other| other == lane).map(|rank| rank as u32),
            };
            source.map_or(0, |source| 0x80 | (source * words + within) as u8)
        }))
    })
}

impl Printer<'_> {
    fn way(&self, ty: Type) -> Way {
        let processor = self.cx.processor();
        match carrier(ty).bits() {
            _ if ty.element() == Scalar::Ptr => Way::Portable,
            128 | 256 | 512 if processor.has(Feature::Avx512Vl) => Way::Instruction,
            256 if processor.allows(Feature::Avx2) => Way::Table,
            _ => Way::Portable,
        }
    }

    fn stores_in_pieces(&self, ty: Type) -> bool {
        self.way(ty) == Way::Table && (ty.element().bits() < 32 || !self.cx.processor().has_fast_masked_stores())
    }

    /// At the start of the function, makes the slot for stores that are not wanted, if any needs it.
    pub(super) fn make_sink(&mut self) {
        let function = self.cx.function;
        let needs_it = |(_, inst): (Value, &Inst)| {
            matches!(inst.kind, InstKind::MaskedStore(access) if access.is_packed)
                && self.stores_in_pieces(function.ty(inst.operands[1]))
        };
        if function.blocks().flat_map(|block| function.body(block)).any(needs_it) {
            // A piece is placed from its end, which may be the start. If LLVM knew the slot, it would branch round it.
            let slot = self.temporary("sink", format_args!("alloca [32 x i8], align 32"));
            let middle = self.temporary("sink", format_args!("getelementptr i8, ptr {slot}, i64 16"));
            self.sink = self.temporary(
                "sink",
                format_args!("call ptr asm \"\", \"=r,0\"(ptr {middle}) nounwind willreturn memory(none)"),
            );
        }
    }

    fn store_pieces(&mut self, [address, vector, mask]: [Value; 3], access: &Access) {
        let (cx, sink) = (self.cx, self.sink.clone());
        let (ty, address) = (cx.function.ty(vector), self.argument(address).value);
        let (lanes, element, align) = (ty.lanes(), cx.ty(ty.element().into()), access.align.min(ty.element().bytes()));
        let (ends, bits) = (
            self.permuted(Direction::Ends, ty, &self.argument(vector).value, mask),
            self.row_bits(lanes, &self.argument(mask).value),
        );
        let count = self.called("count", Scalar::I64.into(), "llvm.ctpop.i64", &[Argument::new("i64", bits)]);
        // Each piece has a size, and is at the start or at the end. Four lanes have no use for the third.
        let pieces = [(lanes / 2, false), (lanes / 2, true), (2, false), (1, true)].into_iter().unique();
        for (position, (size, is_last)) in pieces.enumerate() {
            put!(self, "{}", if position > 0 { "\n" } else { "" });
            let fits = self.temporary("fits", format_args!("icmp uge i64 {count}, {size}"));
            let mut to = self.temporary("to", format_args!("select i1 {fits}, ptr {address}, ptr {sink}"));
            if is_last {
                to = self.temporary("to", format_args!("getelementptr {element}, ptr {to}, i64 {count}"));
                to = self.temporary("to", format_args!("getelementptr {element}, ptr {to}, i64 -{size}"));
            }
            let picks =
                (0..size).map(|lane| format!("i32 {}", if is_last { lanes - size + lane } else { lane })).join(", ");
            let whole = cx.ty(ty);
            let piece = self.temporary(
                "piece",
                format_args!("shufflevector {whole} {ends}, {whole} poison, <{size} x i32> <{picks}>"),
            );
            put!(self, "  store <{size} x {element}> {piece}, ptr {to}, align {align}");
        }
    }

    pub(super) fn packed_store(&mut self, operands: &[Value], access: &Access) {
        let (cx, [address, vector, mask]) = (self.cx, [operands[0], operands[1], operands[2]]);
        let ty = cx.function.ty(vector);
        if self.stores_in_pieces(ty) {
            return self.store_pieces([address, vector, mask], access);
        }
        let mut arguments = vec![self.argument(vector), self.argument(address), self.argument(mask)];
        let mut callee = format!("llvm.masked.compressstore{}", mangled(ty));
        if self.way(ty) != Way::Portable {
            arguments[0].value = self.permuted(Direction::Compress, ty, &arguments[0].value, mask);
            arguments[2].value = self.first_lanes(ty, mask);
            self.guard_store(ty, &mut arguments);
            callee = format!("llvm.masked.store{}.p0", mangled(ty));
            self.add_alignment(&callee, &mut arguments, 1, access);
        }
        put!(self, "  call ");
        self.callee(Type::VOID, &callee, &arguments);
    }

    pub(super) fn packed_load(&mut self, value: Value, operands: &[Value], access: &Access) {
        let (cx, [address, mask, idle]) = (self.cx, [operands[0], operands[1], operands[2]]);
        let ty = cx.function.ty(value);
        let mut arguments = vec![self.argument(address), self.argument(mask), self.argument(idle)];
        if self.way(ty) == Way::Portable {
            self.start(value);
            put!(self, "call ");
            return self.callee(ty, &format!("llvm.masked.expandload{}", mangled(ty)), &arguments);
        }
        (arguments[1].value, arguments[2].value) = (self.first_lanes(ty, mask), "zeroinitializer".into());
        self.guard_mask(ty, &mut arguments[1]);
        let callee = format!("llvm.masked.load{}.p0", mangled(ty));
        self.add_alignment(&callee, &mut arguments, 0, access);
        let packed = self.called("packed", ty, &callee, &arguments);
        let packed = self.guarded_load(ty, packed);
        let expanded = self.permuted(Direction::Expand, ty, &packed, mask);
        let (mask, idle) = (cx.typed(mask), cx.typed(idle));
        let loaded = self.temporary("loaded", format_args!("select {mask}, {} {expanded}, {idle}", cx.ty(ty)));
        self.frozen_load(value, &loaded);
    }

    /// A mask with as many lanes on as `mask` has, from lane 0 up.
    fn first_lanes(&mut self, ty: Type, mask: Value) -> String {
        let (cx, lanes, wide) = (self.cx, ty.lanes(), self.cx.ty(carrier(ty)));
        if self.way(ty) == Way::Table {
            let indices = self.indices(Direction::Compress, mask);
            let indices = self.temporary("indices", format_args!("bitcast <8 x i32> {indices} to {wide}"));
            return self.temporary("first", format_args!("icmp slt {wide} {indices}, zeroinitializer"));
        }
        let bits = Argument::new("i64", self.mask_bits(lanes, &self.argument(mask).value));
        let count = self.called("count", Scalar::I64.into(), "llvm.ctpop.i64", &[bits]);
        let others = self.temporary("others", format_args!("shl i64 -1, {count}"));
        let first = self.temporary("first", format_args!("xor i64 {others}, -1"));
        let first = self.temporary("first", format_args!("trunc i64 {first} to i{lanes}"));
        self.temporary("first", format_args!("bitcast i{lanes} {first} to {}", cx.ty(cx.function.ty(mask))))
    }

    fn indices(&mut self, direction: Direction, mask: Value) -> String {
        let lanes = self.cx.function.ty(mask).lanes();
        let name = format!("vplan.{}.{lanes}", direction.name());
        self.define_table(&name, Scalar::I64, || table(direction, lanes).collect());
        let bits = self.row_bits(lanes, &self.argument(mask).value);
        let row = self.temporary("row", format_args!("getelementptr inbounds i64, ptr @{name}, i64 {bits}"));
        let bytes = self.temporary("indices", format_args!("load <8 x i8>, ptr {row}, align 8"));
        self.temporary("indices", format_args!("sext <8 x i8> {bytes} to <8 x i32>"))
    }

    fn permuted(&mut self, direction: Direction, ty: Type, vector: &str, mask: Value) -> String {
        if self.way(ty) == Way::Table {
            return self.vpermd(ty, vector, |this| this.indices(direction, mask));
        }
        let (moved, verb) = (carrier(ty), direction.name());
        self.moved_as(ty, vector, moved, |this, lanes| {
            let arguments = [lanes, Argument::new(this.cx.ty(moved), "zeroinitializer"), this.argument(mask)];
            this.called("lanes", moved, &format!("llvm.x86.avx512.mask.{verb}{}", mangled(moved)), &arguments)
        })
    }
}

//! Prints a [fill](vplan_ir::InstKind::Fill) as AVX2's `vpermd` with indices from a table, or else lane by lane.

use itertools::Itertools;
use vplan_ir::target::Feature;
use vplan_ir::{Scalar, Value};

use super::Printer;

/// For each mask, the eight words that `vpermd` is to pick. Their signs tell whether any lane is on so far.
/// Whole words let a row, and a splat of its end, be loaded with no shuffle.
fn table(lanes: u32) -> impl Iterator<Item = i64> {
    let words = 8 / lanes;
    (0..1_u32 << lanes).cartesian_product(0..8).map(move |(mask, word)| {
        let source = (0..=word / words).rfind(|lane| mask >> lane & 1 == 1);
        source.map_or(0, |source| i64::from(source * words + word % words) - 8)
    })
}

impl Printer<'_> {
    pub(super) fn fill(&mut self, value: Value, operands: &[Value], is_total: bool) {
        let (cx, [start, vector, mask]) = (self.cx, [operands[0], operands[1], operands[2]]);
        let ty = cx.function.ty(value);
        let fits = ty.bits() == 256 && matches!(ty.element(), Scalar::I32 | Scalar::I64 | Scalar::F32 | Scalar::F64);
        if !fits || !cx.processor().allows(Feature::Avx2) {
            return self.portable_fill(value, [start, vector, mask], is_total);
        }
        let (own, lanes) = (cx.ty(ty), ty.lanes());
        let (element, name) = (Scalar::Int(ty.element().bits() as u8), format!("vplan.fill.{lanes}"));
        let signs = cx.ty(ty.with_element(element));
        self.define_table(&name, Scalar::I32, || table(lanes).collect());

        // A lane past an exit may be poison, which must not reach an address.
        let frozen = self.temporary("mask", format_args!("freeze {}", cx.typed(mask)));
        let bits = self.row_bits(lanes, &frozen);
        let row = self.temporary("row", format_args!("getelementptr inbounds [8 x i32], ptr @{name}, i64 {bits}"));
        let picks = if is_total {
            let end =
                self.temporary("end", format_args!("getelementptr inbounds {element}, ptr {row}, i64 {}", lanes - 1));
            let end = self.temporary("end", format_args!("load <1 x {element}>, ptr {end}, align 4"));
            let splat = format!("<1 x {element}> {end}, <1 x {element}> poison, <{lanes} x i32> zeroinitializer");
            self.temporary("picks", format_args!("shufflevector {splat}"))
        } else {
            self.temporary("picks", format_args!("load {signs}, ptr {row}, align 32"))
        };
        let moved = self.vpermd(ty, &cx.value(vector).to_string(), |this| {
            this.temporary("words", format_args!("bitcast {signs} {picks} to <8 x i32>"))
        });
        let is_set = self.temporary("set", format_args!("icmp slt {signs} {picks}, zeroinitializer"));
        self.start(value);
        put!(self, "select <{lanes} x i1> {is_set}, {own} {moved}, {}", cx.typed(start));
    }

    /// Each lane that is on, in turn, overwrites all that it reaches.
    fn portable_fill(&mut self, value: Value, [start, vector, mask]: [Value; 3], is_total: bool) {
        let cx = self.cx;
        let (ty, lanes) = (cx.ty(cx.function.ty(value)), cx.function.ty(value).lanes());
        let mut filled = cx.value(start).to_string();
        for source in 0..lanes {
            let picks = (0..lanes).map(|lane| if is_total || lane >= source { source } else { lanes });
            let picks = picks.map(|pick| format!("i32 {pick}")).join(", ");
            let [reached, spread] = [mask, vector].map(|operand| {
                let (typed, ty) = (cx.typed(operand), cx.ty(cx.function.ty(operand)));
                self.temporary(
                    "lane",
                    format_args!("shufflevector {typed}, {ty} zeroinitializer, <{lanes} x i32> <{picks}>"),
                )
            });
            filled =
                self.temporary("filled", format_args!("select <{lanes} x i1> {reached}, {ty} {spread}, {ty} {filled}"));
        }
        self.start(value);
        put!(self, "bitcast {ty} {filled} to {ty}");
    }
}

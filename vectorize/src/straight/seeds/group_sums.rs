//! Sums whose leaves the target adds up in groups, straight from narrow lanes: bytes, their differences, and products.

use itertools::Itertools;
use vplan_ir::target::{Price, Work};
use vplan_ir::{BinaryOp, CastOp, Constant, GroupSum, Inst, InstKind, Intrinsic, Op, Scalar, Type, Value};

use crate::straight::slp::Slp;
use crate::straight::tree::Tree;

/// The bits that the sum of all leaves needs beyond those of one.
const CARRY_BITS: u32 = super::sums::MAX_LEAVES.next_power_of_two().ilog2();

/// The leaves of a sum as the lanes of a [`GroupSum`].
pub(super) struct Grouped {
    pub sum: GroupSum,
    /// For each leaf, two values that fit the operands' lanes.
    operands: Vec<[Value; 2]>,
}

impl Grouped {
    /// Whether the target has it for so many leaves at once.
    pub fn suits(&self, slp: &Slp<'_>, lanes: usize) -> bool {
        let element = Scalar::Int(self.sum.operand_bits());
        let price = slp.subject.target.price(Work::GroupSum(self.sum), element, lanes as u32);
        lanes as u32 >= 2 * self.sum.group() && price != Price::IMPOSSIBLE
    }

    /// What takes the total to a wider type.
    pub fn extension(&self) -> CastOp {
        if self.sum.signed_operands().is_some_and(|signed| signed.contains(&true)) {
            CastOp::SExt
        } else {
            CastOp::ZExt
        }
    }

    /// A vector whose lanes add up to the leaves at these positions, made before `next`.
    pub fn build(&self, tree: &mut Tree<'_, '_>, leaves: &[usize], next: Value) -> Value {
        let groups = leaves.len() as u32 / self.sum.group();
        let signed = self.sum.signed_operands().unwrap_or([false; 2]);
        let operands = [0, 1].map(|side| {
            let request = tree.request(&leaves.iter().map(|&leaf| self.operands[leaf][side]).collect_vec(), next);
            let extension = if signed[side] { CastOp::SExt } else { CastOp::ZExt };
            tree.cursor(next, next).resize(request, self.sum.operand_bits().into(), extension)
        });
        let ty = Type::vector(Scalar::Int(self.sum.result_bits()), groups);
        tree.cursor(next, next).push(Inst::new(InstKind::GroupSum(self.sum), &operands), ty)
    }
}

/// Each group sum that gives exactly the total of these leaves, in their type.
pub(super) fn find(slp: &mut Slp<'_>, leaves: &[Value]) -> Vec<Grouped> {
    let width = slp.editor.ty(leaves[0]).bits();
    if width < 16 || !leaves.iter().all(|&leaf| slp.subject.function.has_value(leaf)) {
        return Vec::new();
    }
    let cores = leaves.iter().map(|&leaf| unextended(slp, leaf)).collect_vec();
    let of_bytes = byte_sum(slp, leaves, &cores);
    let mut found = dot_products(slp, leaves, &cores, of_bytes.is_none() && width >= 32);
    found.splice(..0, of_bytes);
    let is_uniform =
        |it: &Grouped| (0..2).all(|side| it.operands.iter().map(|pair| slp.editor.ty(pair[side])).all_equal());
    found.retain(is_uniform);
    found
}

/// The leaves as absolute differences of bytes. A byte by itself is its distance from zero.
fn byte_sum(slp: &mut Slp<'_>, leaves: &[Value], cores: &[Value]) -> Option<Grouped> {
    let mut of_bytes = |&core: &Value| {
        absolute_difference(slp, core).filter(|pair| pair.iter().all(|&side| fits(slp, side, 8, false)))
    };
    let differences: Option<Vec<[Value; 2]>> = cores.iter().map(&mut of_bytes).collect();
    let operands = differences.or_else(|| {
        leaves.iter().all(|&leaf| fits(slp, leaf, 8, false)).then(|| {
            let zero = slp.editor.constant(Scalar::I8.into(), Constant::Bits(0));
            leaves.iter().map(|&leaf| [leaf, zero]).collect()
        })
    });
    Some(Grouped { sum: GroupSum::AbsDiffBytes, operands: operands? })
}

/// The leaves as products. With `times_one`, a leaf that is none may be taken as its product with 1.
fn dot_products(slp: &mut Slp<'_>, leaves: &[Value], cores: &[Value], times_one: bool) -> Vec<Grouped> {
    let width = slp.editor.ty(leaves[0]).bits();
    // The lanes of a dot product wrap at 32 bits, so a wider total must stay below that.
    if width > 32 && !leaves.iter().all(|&leaf| fits(slp, leaf, 32 - CARRY_BITS, true)) {
        return Vec::new();
    }
    let products: Option<Vec<[Value; 2]>> = cores.iter().map(|&core| factors(slp, core, width)).collect();
    let products = products.or_else(|| {
        (times_one && leaves.iter().all(|&leaf| fits(slp, leaf, 16, true))).then(|| {
            let one = slp.editor.constant(Scalar::I16.into(), Constant::Bits(1));
            leaves.iter().map(|&leaf| [leaf, one]).collect()
        })
    });
    let as_sum = |sum: GroupSum| {
        let signed = sum.signed_operands()?;
        let in_order = |&[a, b]: &[Value; 2]| {
            let mut orders = [[a, b], [b, a]].into_iter();
            orders.find(|pair| (0..2).all(|side| fits(slp, pair[side], sum.operand_bits().into(), signed[side])))
        };
        Some(Grouped { sum, operands: products.as_ref()?.iter().map(in_order).collect::<Option<_>>()? })
    };
    let sums = [GroupSum::DotUnsignedBytes, GroupSum::DotSignedBytes, GroupSum::DotMixedBytes, GroupSum::DotWords];
    sums.into_iter().filter_map(as_sum).collect()
}

/// Whether a value is the same number in so many bits.
fn fits(slp: &mut Slp<'_>, value: Value, bits: u32, signed: bool) -> bool {
    let function = slp.editor.function();
    match function.constant_bits(value) {
        Some(constant) if constant < 1 << (bits - 1).min(function.ty(value).bits() - 1) => true,
        _ => slp.subject.function.has_value(value) && slp.ranges.of(value).needed_bits(signed) <= bits,
    }
}

/// What a leaf is an extension of, if that is the same number read as signed.
fn unextended(slp: &mut Slp<'_>, leaf: Value) -> Value {
    match slp.editor.op(leaf) {
        Some((Op::Cast(CastOp::SExt), &[source])) => source,
        Some((Op::Cast(CastOp::ZExt), &[source])) => {
            let bits = slp.editor.ty(source).bits();
            if bits > 1 && fits(slp, source, bits - 1, false) { source } else { leaf }
        }
        _ => leaf,
    }
}

/// The operands of `abs(a - b)`, in a type where the difference of two bytes does not wrap.
fn absolute_difference(slp: &Slp<'_>, value: Value) -> Option<[Value; 2]> {
    let (Op::Intrinsic(Intrinsic::Abs), &[difference]) = slp.editor.op(value)? else { return None };
    let (Op::Binary(BinaryOp::Sub), &[left, right]) = slp.editor.op(difference)? else { return None };
    (slp.editor.ty(value).bits() > 8).then_some([left, right])
}

/// The factors of a product that a sum of `width` bits takes whole. One of 32 bits holds any product of words.
fn factors(slp: &Slp<'_>, value: Value, width: u32) -> Option<[Value; 2]> {
    let (Op::Binary(BinaryOp::Mul), &[left, right]) = slp.editor.op(value)? else { return None };
    (slp.editor.ty(value).bits() >= width.min(32)).then_some([left, right])
}

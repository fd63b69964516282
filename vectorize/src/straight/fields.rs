//! Finds the narrow integers that a wide one is made of. Rust and C both keep small arrays and structs so.

use itertools::Itertools;
use vplan_ir::{BinaryOp, CastOp, InstKind, Op, Value, low_bits};

use super::editor::Editor;

/// An integer has at most this many bytes.
const MAX_FIELDS: usize = 8;

/// Some whole bytes that are taken out of an integer, with zeros above them.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub whole: Value,
    pub bits: u32,
    /// Counted in fields of its size, from the lowest.
    pub index: u32,
}

pub(super) fn field(editor: &Editor<'_>, value: Value) -> Option<Field> {
    let constant = |value: Value| editor.function().constant_bits(value);
    let width = editor.ty(value).bits();
    let (shifted, kept) = match editor.op(value).filter(|_| !editor.ty(value).is_vector())? {
        (Op::Cast(CastOp::Trunc), &[source]) => (source, width),
        (Op::Binary(BinaryOp::And), &[source, mask]) => {
            let mask = constant(mask).filter(|&mask| mask == low_bits(mask.count_ones()))?;
            (source, mask.count_ones())
        }
        (Op::Binary(BinaryOp::LShr), _) => (value, width),
        _ => return None,
    };
    let (whole, by) = match editor.op(shifted) {
        Some((Op::Binary(BinaryOp::LShr), &[whole, by])) if let Some(by) = constant(by) => (whole, by),
        _ => (shifted, 0),
    };
    let total = editor.ty(whole).bits();
    let by = u32::try_from(by).ok().filter(|&by| by < total)?;
    let bits = kept.min(total - by);
    let is_lane = matches!(bits, 8 | 16 | 32) && bits < total && total.is_multiple_of(bits) && by.is_multiple_of(bits);
    is_lane.then(|| Field { whole, bits, index: by / bits })
}

/// Values of one type whose lowest `bits` bits are put side by side into an integer, the lowest first.
pub(super) struct Join {
    pub fields: Vec<Value>,
    pub bits: u32,
    /// The `or` instructions that do it.
    pub nodes: Vec<Value>,
}

impl Join {
    /// The back end makes such a join one load, and swaps its bytes if need be.
    pub fn is_of_loads(&self, editor: &Editor<'_>) -> bool {
        let is_load =
            |&field: &Value| editor.function().inst(field).is_some_and(|it| matches!(it.kind, InstKind::Load(_)));
        self.fields.iter().all(is_load)
    }
}

pub(super) fn join(editor: &Editor<'_>, root: Value) -> Option<Join> {
    let is_or = |value: Value| matches!(editor.op(value), Some((Op::Binary(BinaryOp::Or), _)));
    if !is_or(root) || editor.ty(root).is_vector() {
        return None;
    }
    let mut pending = vec![root];
    let mut nodes = Vec::new();
    let mut parts = Vec::new();
    while let Some(value) = pending.pop() {
        if parts.len() + pending.len() >= MAX_FIELDS {
            return None;
        }
        if is_or(value) && (value == root || editor.use_count(value) == 1) {
            nodes.push(value);
            pending.extend(&editor.inst(value).operands);
        } else {
            parts.push(part(editor, value)?);
        }
    }
    parts.sort_by_key(|part| part.shift);
    let bits = parts.iter().map(|part| part.bits).all_equal_value().ok().filter(|bits| matches!(bits, 8 | 16 | 32))?;
    let is_dense = (0..).zip(&parts).all(|(index, part)| part.shift == u64::from(index * bits));
    let fits = bits * parts.len() as u32 <= editor.ty(root).bits();
    let is_alike = parts.iter().map(|part| editor.ty(part.value)).all_equal();
    let fields = parts.iter().map(|part| part.value).collect();
    (is_dense && fits && is_alike).then_some(Join { fields, bits, nodes })
}

/// The lowest `bits` bits of `value`, moved up by `shift`.
struct Part {
    value: Value,
    bits: u32,
    shift: u64,
}

fn part(editor: &Editor<'_>, value: Value) -> Option<Part> {
    let constant = |value: Value| editor.function().constant_bits(value);
    let shifted = |value: Value| match editor.op(value) {
        Some((Op::Binary(BinaryOp::Shl), &[low, by])) if let Some(by) = constant(by) => (low, by),
        _ => (value, 0),
    };
    let (low, shift) = shifted(value);
    match editor.op(low) {
        Some((Op::Cast(CastOp::ZExt), &[value])) => Some(Part { value, bits: editor.ty(value).bits(), shift }),
        Some((Op::Binary(BinaryOp::And), &[masked, mask])) if let Some(mask) = constant(mask) => {
            // The mask comes before the shift, or after it.
            let (value, inner_shift) = if mask & 1 == 1 { (masked, 0) } else { shifted(masked) };
            let bits = mask.count_ones();
            let is_field = u64::from(mask.trailing_zeros()) == inner_shift
                && mask.leading_zeros() + bits + mask.trailing_zeros() == u64::BITS;
            is_field.then_some(Part { value, bits, shift: shift.checked_add(inner_shift)? })
        }
        // What the shift pushes out needs no mask.
        _ => Some(Part { value: low, bits: editor.ty(low).bits().checked_sub(shift.try_into().ok()?)?, shift }),
    }
}

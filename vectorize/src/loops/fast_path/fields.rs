//! One field of what the source loop accesses as a whole.

use vplan_ir::{Access, Builder, Flags, Scalar, Value};

/// Its address, and the access to it. That has no tag, since the tag was the whole's.
pub fn of_field(ir: &mut Builder<'_>, address: Value, whole: Access, field: Scalar, position: u32) -> (Value, Access) {
    let index = ir.int(Scalar::I64, position.into());
    let mut access = whole;
    access.align = whole.align.min(field.bytes());
    access.tag = None;
    (ir.ptr_add(address, index, field.bytes(), Flags::empty()), access)
}

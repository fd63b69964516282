//! Like operations whose results are used one by one: in comparisons, conversions, calls, branches and aggregates.
//!
//! Each lane then costs an extract, so only a deep tree or a slow operation pays.

use std::cmp::Reverse;

use itertools::Itertools;
use vplan_ir::{BinaryOp, Block, InstKind, Intrinsic, Op, Scalar, Value};

use super::slices::{Run, is_promising, try_runs};
use crate::SeedKind;
use crate::straight::driver::Driver;
use crate::straight::editor::Editor;
use crate::straight::shapes::{Heights, origins, shape};

/// A value that has been in so many trees that did not pay starts no other.
const MAX_FAILURES: u32 = 2;

pub(super) fn try_all(driver: &mut Driver<'_, '_>, block: Block) {
    let editor = &driver.slp.editor;
    let insts = driver.slp.subject.function.insts(block).iter().copied();
    let keyed = insts.filter(|&value| is_candidate(editor, value)).map(|value| {
        let operand = editor.inst(value).operands.last().map(|&operand| editor.ty(operand));
        ((shape(editor, value, 0), editor.ty(value), operand), value)
    });
    let mut heights = Heights::default();
    let mut groups: Vec<(u32, Vec<Value>)> = Vec::new();
    for alike in keyed.into_group_map().into_values().filter(|alike| alike.len() > 1) {
        groups.extend(alike.into_iter().into_group_map_by(|&value| heights.of(editor, value)));
    }
    groups.retain(|(height, group)| may_pay(editor, *height, group));
    // A tree takes in the groups below it.
    groups.sort_by_key(|(height, group)| (Reverse(*height), editor.rank(group[0])));

    for (_, mut group) in groups {
        group.retain(|&value| driver.slp.editor.is_placed(value));
        if group.len() < 2 || group.iter().any(|&value| driver.failures(value) >= MAX_FAILURES) {
            continue;
        }
        group.sort_by_cached_key(|&value| origins(&mut driver.slp, value));
        if is_slow(&driver.slp.editor, group[0]) || is_promising(&mut driver.slp, &group) {
            let editor = &driver.slp.editor;
            let widest = editor.inst(group[0]).operands.iter().chain(&group[..1]).map(|&it| editor.ty(it).bits()).max();
            let run = Run { bits: vec![widest.unwrap_or(0); group.len()], values: group };
            try_runs(driver, SeedKind::Results, &[run]);
        }
    }
}

fn is_candidate(editor: &Editor<'_>, value: Value) -> bool {
    let ty = editor.ty(value);
    let is_lane = editor.is_placed(value) && !ty.is_vector() && ty.element().is_element();
    let is_hosts = || matches!(editor.inst(value).kind, InstKind::Host(_));
    is_lane && ty.element() != Scalar::Ptr && (editor.op(value).is_some() || is_hosts() || is_slow(editor, value))
}

/// Whether one lane takes about as long as a whole vector, and much longer than an extract.
fn is_slow(editor: &Editor<'_>, value: Value) -> bool {
    match &editor.inst(value).kind {
        InstKind::Op(op) => [BinaryOp::FDiv.into(), Op::Intrinsic(Intrinsic::Sqrt)].contains(op),
        InstKind::Opaque(call) => !call.variants.is_empty(),
        _ => false,
    }
}

/// Floats are in vector registers anyway. Integers have to cross over, and scalar units do several in a cycle.
fn may_pay(editor: &Editor<'_>, height: u32, group: &[Value]) -> bool {
    let first = group[0];
    let has_floats = editor.inst(first).operands.iter().chain([&first]).any(|&it| editor.ty(it).element().is_float());
    match group.len() {
        0 | 1 => false,
        _ if has_floats => true,
        2 | 3 => height >= 5,
        _ => height >= 2,
    }
}

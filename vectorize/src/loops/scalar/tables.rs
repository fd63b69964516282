//! Loads from a table that is small enough to be held in registers.
//!
//! That reads all entries, so they have to lie in a known object, or else in one page that the scalar loop reads too.

use vplan_ir::analysis::{Atom, Condition, Expr};
use vplan_ir::target::{Target, Work};
use vplan_ir::{Access, Block, CastOp, GepStep, Inst, InstKind, IntPredicate, Op, Scalar, Type, Value, ValueDef};
use vplan_recipes::Table;

use super::analyses::Analyses;
use super::assumptions::{Assumptions, Check};
use super::scalar_loop::ScalarLoop;
use super::span::remainder;

const MAX_ENTRIES: i128 = 256;

/// The table that a load reads, if shuffles are the faster way to do that, and what must hold for it to be read whole.
pub fn find(
    scalar: &ScalarLoop<'_>,
    load: Value,
    target: &Target,
    may_read_page: bool,
) -> Option<(Table, Assumptions)> {
    let function = scalar.analyses.function;
    let element = function.ty(load).element();
    let (start, index) = indexed(scalar, function.inst(load)?.operands[0], element)?;
    // Its check would be of no use.
    let is_written = |inst: &Inst| {
        matches!(inst.kind, InstKind::Store(_)) && scalar.scev.base_of(inst.operands[0]) == scalar.scev.base_of(start)
    };
    if scalar.instructions().any(|(_, inst)| is_written(inst)) {
        return None;
    }
    let (least, most) = scalar.scev.bounds(&scalar.scev.of(index)).range(true);
    let (least, most) = checked_bound(scalar, load, index).map_or((least, most), |bound| (0, most.min(bound)));
    let start = scalar.scev.of(start);
    let object = Object::at(scalar, &start);
    let in_object = object.map_or(0, |object| i128::from(object.bytes_left / element.bytes()));
    // An index that leaves its object is undefined behaviour.
    let is_bounded = object.is_some_and(|object| object.ends_there && (least >= 0 || object.starts_there));
    let entries = if is_bounded { in_object.min(most + 1) } else { most + 1 };
    let entries = (1..=MAX_ENTRIES).contains(&entries).then_some(entries as u16)?;
    if (least < 0 && !is_bounded) || !pays(target, element, entries) {
        return None;
    }
    if i128::from(entries) <= in_object && !function.attrs.sanitized {
        return Some((Table::new(entries, false), Assumptions::default()));
    }
    // A table for any byte may well be shorter, as a palette is. A checker of memory would then see the read.
    let is_cut = i128::from(entries) < MAX_ENTRIES;
    // The first iteration of a stage loads one entry, which shows that the page can be read.
    if !(is_cut && may_read_page && scalar.always_runs(load) && scalar.precedes_exits(load)) {
        return None;
    }
    let room = Expr::int(64, (Access::PAGE_BYTES - u64::from(entries) * element.bytes()) as i64);
    let fits = Condition::new(remainder(&start.frozen(), Access::PAGE_BYTES), IntPredicate::Ule, room);
    Some((Table::new(entries, true), Assumptions::checking(&scalar.scev, Check::InPage, [fits]).ok()?))
}

/// The invariant pointer and the index of an address into an array.
fn indexed(scalar: &ScalarLoop<'_>, address: Value, element: Scalar) -> Option<(Value, Value)> {
    let function = scalar.analyses.function;
    let inst = function.inst(address)?;
    let (InstKind::Gep(gep), [start, leading @ .., index]) = (&inst.kind, inst.operands.as_slice()) else {
        return None;
    };
    let is_plain = leading.iter().all(|&it| function.constant_bits(it) == Some(0))
        && gep.steps.last() == Some(&GepStep::Scaled(element.bytes()))
        && gep.steps.iter().all(|step| !matches!(step, GepStep::Field(1..)));
    (is_plain && !scalar.is_inside(*start)).then_some((*start, *index))
}

/// The most that an index can be at a load, by an unsigned comparison on the way there, such as that of a bounds check.
fn checked_bound(scalar: &ScalarLoop<'_>, load: Value, index: Value) -> Option<i128> {
    let Analyses { function, cfg, .. } = scalar.analyses;
    let unextended = function.inst(index).filter(|it| it.op() == Some(CastOp::ZExt.into())).map(|it| it.operands[0]);
    let bound_at = |block: Block| {
        let &[from] = cfg.predecessors(block) else { return None };
        let (_, branch) = function.terminator(from).filter(|(_, branch)| branch.kind == InstKind::Branch)?;
        let test = function.inst(branch.operands[0])?;
        let (Op::ICmp(predicate), &[tested, bound]) = (test.op()?, test.operands.as_slice()) else { return None };
        let bound =
            i128::from(function.constant_bits(bound).filter(|_| tested == index || Some(tested) == unextended)?);
        let most = match if branch.blocks[0] == block { predicate } else { predicate.inverse() } {
            IntPredicate::Ult => bound - 1,
            IntPredicate::Ule => bound,
            _ => return None,
        };
        // Address arithmetic reads an index as signed.
        (most < 1 << (function.ty(index).bits() - 1)).then_some(most)
    };
    let on_way = std::iter::successors(function.block_of(load), |&block| cfg.immediate_dominator(block));
    on_way.take_while(|&block| block != scalar.header()).filter_map(bound_at).min()
}

/// What is known about the object that an address lies in.
#[derive(Clone, Copy)]
struct Object {
    /// How many bytes can be read from the address on.
    bytes_left: u64,
    /// Whether the object is known to have no bytes before the address, and none after those.
    starts_there: bool,
    ends_there: bool,
}

impl Object {
    fn at(scalar: &ScalarLoop<'_>, address: &Expr) -> Option<Self> {
        let function = scalar.analyses.function;
        let [object] = address.values()[..] else { return None };
        let offset = u64::try_from(address.distance_from(&Expr::atom(64, Atom::Value(object)))?).ok()?;
        let is_whole = matches!(function.def(object), ValueDef::Global(global) if global.has_known_size);
        let bytes_left = function.value_attrs(object).readable_bytes.checked_sub(offset)?;
        Some(Self { bytes_left, starts_there: is_whole && offset == 0, ends_there: is_whole })
    }
}

/// Whether a register of indices is looked up faster than scalar code loads and stores as many entries.
fn pays(target: &Target, element: Scalar, entries: u16) -> bool {
    let lanes = (target.vector_bits / 8).max(1);
    let shuffles = vplan_legalize::price::lookup(target, Type::vector(element, lanes), entries.into()).each;
    let loads = target.price(Work::Load, element, 1) * (2 * lanes);
    shuffles.weight() < (loads + target.price_of_loaded_pack(element, lanes)).weight()
}

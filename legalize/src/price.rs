//! The price of work that has no row in a cost table, by the instructions that legalization makes of it.

use slotmap::SecondaryMap;
use vplan_ir::target::{Cycles, Price, Processor, Target, Work};
use vplan_ir::{Access, Builder, Function, Inst, InstKind, Op, Scalar, Type, Value};

use crate::select::{lookup, transpose, unzip, zip};
use crate::{Contract, guard_shifts, legalize};

/// A [packed](Access::is_packed) load of type `ty`. Its latency is from the address.
pub fn packed_load(target: &Target, ty: Type) -> Price {
    let operands = [Scalar::Ptr.into(), ty.with_element(Scalar::BOOL), ty];
    of(target, InstKind::MaskedLoad(packed()), &operands, ty)
}

/// A [packed](Access::is_packed) store of type `ty`.
pub fn packed_store(target: &Target, ty: Type) -> Price {
    let operands = [Scalar::Ptr.into(), ty, ty.with_element(Scalar::BOOL)];
    of(target, InstKind::MaskedStore(packed()), &operands, Type::VOID)
}

/// A [fill](InstKind::Fill) of type `ty`. Its latency is from the start.
pub fn fill(target: &Target, ty: Type, is_total: bool) -> Price {
    of(target, InstKind::Fill { is_total }, &[ty, ty, ty.with_element(Scalar::BOOL)], ty)
}

/// A shift or a rotation of type `ty`, whose lanes have amounts of their own. Its latency is from what is shifted.
pub fn shift(target: &Target, op: Op, ty: Type) -> Price {
    of(target, InstKind::Op(op), &vec![ty; op.arity()], ty)
}

/// A load of records with `factor` fields, and the shuffles that give those in `wanted` as vectors of type `ty`. `None` if
/// they are left to the back end. The last piece is loaded from `shift` elements earlier.
pub fn transposed_load(target: &Target, ty: Type, factor: u32, wanted: &[u32], shift: u32) -> Option<Price> {
    let is_unzipped = |processor: &Processor| shift == 0 && unzip::applies(processor, ty, factor, wanted.len());
    target
        .processor
        .filter(|processor| transpose::applies(processor, ty, factor, wanted.len()) || is_unzipped(processor))?;
    Some(of_code(target, &[Scalar::Ptr.into()], |ir, arguments| {
        let records = ir.load(Type::vector(ty.element(), ty.lanes() * factor), arguments[0], Access::aligned(1));
        let fields = wanted
            .iter()
            .map(|&field| ir.permute(records, transpose::lanes_of_field(field, factor, ty.lanes(), shift)));
        fields.fold(records, |_, last| last)
    }))
}

/// The shuffles that make records of `factor` vectors of type `ty`, and their store. `None` if they are left to the back end.
pub fn zipped_store(target: &Target, ty: Type, factor: u32) -> Option<Price> {
    target.processor.filter(|processor| zip::applies(processor, ty, factor))?;
    let all = Type::vector(ty.element(), ty.lanes() * factor);
    Some(of_code(target, &[all, Scalar::Ptr.into()], |ir, arguments| {
        let places = (0..all.lanes()).map(|place| place % factor * ty.lanes() + place / factor);
        let records = ir.permute(arguments[0], places);
        ir.store(arguments[1], records, Access::aligned(1))
    }))
}

/// What work takes in a loop.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct InLoop {
    /// In each round.
    pub each: Price,
    /// Once, before the loop.
    pub once: Price,
}

/// A [lookup](InstKind::Lookup) that gives type `ty`, in a table in memory that has so many entries.
pub fn lookup(target: &Target, ty: Type, entries: u32) -> InLoop {
    if !target.processor.is_some_and(|processor| lookup::applies(&processor, ty)) {
        return InLoop { each: Price::IMPOSSIBLE, once: Price::FREE };
    }
    let table = Type::vector(ty.element(), entries);
    let operands = [ty.with_element(Scalar::I8), table];
    let mut price = in_loop(target, &operands, |ir, it| ir.push(Inst::new(InstKind::Lookup, &[it[1], it[0]]), ty));
    // The table takes a register for each 128 bits. Those that do not fit beside the loop's own values are loaded again.
    let chunks = table.bits().div_ceil(128);
    let load = target.price(Work::Load, Scalar::I8, 16);
    price.once = (load + target.price(Work::Store, Scalar::I8, 16)) * (2 * chunks);
    let latency = price.each.latency;
    price.each += load * chunks.saturating_sub(target.vector_registers / 2);
    price.each.latency = latency;
    price
}

fn packed() -> Access {
    let mut access = Access::aligned(1);
    access.is_packed = true;
    access
}

fn of(target: &Target, kind: InstKind, operands: &[Type], ty: Type) -> Price {
    of_code(target, operands, |ir, arguments| ir.push(Inst::new(kind, arguments), ty))
}

/// Legalizes what `build` makes of some arguments, and adds up what comes out. The latency is from the first of them to its result.
fn of_code(target: &Target, operands: &[Type], build: impl FnOnce(&mut Builder<'_>, &[Value]) -> Value) -> Price {
    let InLoop { each, once } = in_loop(target, operands, build);
    let mut total = each + once;
    total.latency = each.latency;
    total
}

/// The same, with what does not depend on the first argument done once.
fn in_loop(target: &Target, operands: &[Type], build: impl FnOnce(&mut Builder<'_>, &[Value]) -> Value) -> InLoop {
    let mut function = Function::new("", operands, Type::VOID);
    let arguments = function.arguments().to_vec();
    let block = function.add_block();
    let mut ir = Builder::new(&mut function, block);
    let result = build(&mut ir, &arguments);
    ir.ret(None);
    if target.shifts_through_floats {
        guard_shifts(&mut function, &[block], |_| false);
    }
    if let Some(processor) = target.processor
        && legalize(&mut function, &Contract::llvm(processor), |_| false).is_err()
    {
        return InLoop { each: Price::IMPOSSIBLE, once: Price::FREE };
    }
    let mut total = InLoop { each: Price::FREE, once: Price::FREE };
    let mut ready: SecondaryMap<Value, Cycles> = [(arguments[0], Cycles::ZERO)].into_iter().collect();
    for (value, inst) in function.body(block) {
        let price = target.price_of(&function, value);
        match inst.operands.iter().filter_map(|&operand| ready.get(operand)).max() {
            Some(&start) => {
                ready.insert(value, start + price.latency);
                total.each += price;
            }
            None => total.once += price,
        }
    }
    if total.each.throughput() != Cycles::IMPOSSIBLE {
        total.each.latency = ready.get(result).copied().unwrap_or_default();
    }
    total
}

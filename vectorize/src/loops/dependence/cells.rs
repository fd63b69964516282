//! Checks that the stores of a fast path miss the cells which it keeps in registers.
//!
//! The ranges of the stores are worked out from what the cells hold at the start. That is enough: as long as no store has
//! hit a cell, each goes where it was expected to, and so misses them too.

use itertools::Itertools;
use vplan_ir::InstKind;
use vplan_ir::analysis::{Affine, Expr};
use vplan_recipes::{AccessId, Address, Memory};

use super::extent::Extent;
use crate::loops::scalar::{Assumptions, Cell, Check, MemoryAccess, Refuted, ScalarLoop};
use crate::remark::{Blocker, Reason};

pub fn assumptions(scalar: &ScalarLoop<'_>) -> Result<Assumptions, Blocker> {
    let function = scalar.analyses.function;
    let cells = scalar.analyses.premises.map_or(&[][..], |premises| &premises.cells);
    let is_store =
        |access: &&MemoryAccess| function.inst(access.value).is_some_and(|it| matches!(it.kind, InstKind::Store(_)));
    let mut needed = Assumptions::default();
    // Neighbouring cells share an extent, and so do neighbouring stores.
    let mut of_cells: Vec<Extent> = Vec::new();
    let mut of_stores: Vec<Extent> = Vec::new();
    let mut comparisons: Vec<([usize; 2], Check)> = Vec::new();
    for (cell, store) in cells.iter().cartesian_product(scalar.accesses.iter().filter(is_store)) {
        let memory = memory_of(scalar, cell);
        if cell.stores.contains(&store.value)
            || !scalar.analyses.aliasing.may_conflict(&memory.footprint, &store.memory.footprint)
        {
            continue;
        }
        let location = function.inst(store.value).and_then(|inst| inst.location);
        let blame = |reason: Reason| Blocker { other: cell.location, ..Blocker::new(reason, location) };
        let check = Check::Apart([location, cell.location]);
        let extents = Extent::of(scalar, &memory).zip(Extent::of(scalar, &store.memory));
        let (of_cell, of_store) = extents.ok_or_else(|| blame(Reason::UnknownAlias))?;
        // The count may rest on a cell too, so the store's not faulting shows nothing.
        let mut conditions = of_store.is_measurable(&scalar.last);
        if of_cell.is_beside(&of_store) {
            conditions.push(of_cell.apart_from(&of_store, &scalar.last));
        } else {
            comparisons.push(([of_cell.add_to(&mut of_cells), of_store.add_to(&mut of_stores)], check));
        }
        needed.extend(
            Assumptions::checking(&scalar.scev, check, conditions).map_err(|Refuted| blame(Reason::Dependence))?,
        );
    }
    for ([cell, store], check) in comparisons.into_iter().unique_by(|&(positions, _)| positions) {
        let are_apart = of_cells[cell].apart_from(&of_stores[store], &scalar.last);
        let own = Assumptions::checking(&scalar.scev, check, [are_apart]);
        needed.extend(own.map_err(|Refuted| Blocker::new(Reason::Dependence, None))?);
    }
    Ok(needed)
}

fn memory_of(scalar: &ScalarLoop<'_>, cell: &Cell) -> Memory {
    let mut memory = Memory::new(AccessId(0), cell.element, cell.access);
    memory.address = Address::Affine(Affine { start: scalar.scev.of(cell.address), step: Expr::int(64, 0) });
    memory.footprint = scalar.analyses.aliasing.footprint(cell.address, &cell.access, &scalar.renewed_scopes());
    memory
}

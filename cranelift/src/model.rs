//! A prepared function as the vectorizer gets it: imported, with its invariants in front of its loops, and with its polls and heaps marked.

mod epochs;
pub(crate) mod exits;
pub(crate) mod guards;
mod hoist;

use cranelift_codegen::ir as clif;
use itertools::Itertools;
use vplan_ir::{Access, Function, HostId, Location};

use self::epochs::bound_vector_runs;
use self::guards::{Check, find_ranges};
use self::hoist::{Movable, hoist};
use crate::import::{Imported, Origins, import};
use crate::prepare::{CheckedAccess, Prepared};

pub(crate) fn of(prepared: &Prepared) -> (Function, Origins) {
    let Prepared { function: source, polls, guarded } = prepared;
    let Imported { mut function, mut origins, blocks, values } =
        import(source, guarded.iter().map(|it| it.select).collect());
    let result_of = |inst: clif::Inst| values[source.dfg.first_result(inst)];

    for &CheckedAccess { access, select, .. } in guarded {
        let head = source
            .layout
            .inst_block(access)
            .and_then(|rest| source.layout.prev_block(rest))
            .expect("the access starts a block behind its exit");
        let is_outside = values[source.dfg.inst_args(select)[0]];
        let guard = HostId(select.as_u32());
        exits::mark(&mut function, blocks[head], guard, Location(access.as_u32()), [is_outside, result_of(select)]);
    }

    let polled = polls.iter().flat_map(|poll| &poll.loads).map(|&load| result_of(load)).collect();
    let can_move = |access: &Access| {
        let flags = access.tag.and_then(|tag| clif::MemFlags::with_number(tag.0)).map(|it| source.dfg.mem_flags[it]);
        flags.is_some_and(|it| it.can_move() && it.readonly() && it.notrap())
    };
    let (loops, copies) = hoist(&mut function, &Movable { can_move: &can_move, polled });

    // A test that loads nothing, as that of fuel, is counted exactly.
    let latches = polls.iter().filter(|poll| !poll.loads.is_empty()).map(|poll| blocks[poll.latch]).collect_vec();
    bound_vector_runs(&mut function, &loops, &latches);
    origins.polling = polls.iter().map(|poll| blocks[poll.outer]).collect();

    let check = |it: &CheckedAccess| Check {
        access: it.access,
        address: result_of(it.select),
        base: values[it.base],
        limit: values[it.limit],
        reach: it.reach,
    };
    origins.heaps = find_ranges(&mut function, &loops, &guarded.iter().map(check).collect_vec(), &copies);
    (function, origins)
}

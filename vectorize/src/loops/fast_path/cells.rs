//! Keeps in registers what the loop loads again and again from one place, a *cell*.
//!
//! ```text
//! loop { n = load &v.len; store &v.len, n + 1 }    =>    n = load &v.len; loop { store &v.len, n + 1; n += 1 }
//! ```
//!
//! The compiler could not do that, since some other store of the loop may hit the cell. That none does is a premise, which
//! the vector code checks. The cell's own stores stay, so memory is right wherever the source loop takes over.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use vplan_ir::{Access, Block, Builder, Function, InstKind, Type, Value};

use super::body::{Body, Replacements};
use super::first_exits;
use crate::loops::scalar::Cell;

/// A constant distance from a pointer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    base: Value,
    offset: i64,
}

/// A load or a store at an invariant address.
struct Site {
    value: Value,
    place: Place,
    ty: Type,
    access: Access,
    is_store: bool,
    /// Whether the source loop is sure to get to it in its first iteration.
    is_reached: bool,
    /// Whether a store may come before it in an iteration.
    follows_store: bool,
}

/// Gives whether any load has gone.
pub fn promote(body: &mut Body<'_>) -> bool {
    let sites = sites(body);
    let mut has_changed = false;
    for place in sites.iter().filter(|site| !site.is_store).map(|site| site.place).unique() {
        let own = sites.iter().filter(|site| site.place == place).collect_vec();
        let is_whole =
            sites.iter().all(|other| !overlap(own[0], other) || (other.place, other.ty) == (place, own[0].ty));
        if is_whole && can_load_first(body, own[0]) {
            promote_cell(body, &own);
            has_changed = true;
        }
    }
    has_changed
}

/// Makes sure that the source loop gets to the first cell that [`promote`] has had to leave, if guards can. Gives whether they could.
pub fn reach_next(body: &mut Body<'_>) -> bool {
    let certain = body.certain_blocks();
    let behind_exit = |site: &Site| {
        let address = body.inst(site.value).operands[0];
        let is_doubted = [address, site.value].iter().any(|it| body.unchecked.contains(it));
        let home = body.function.block_of(site.value).filter(|home| certain.contains(home));
        home.filter(|_| !site.is_store && !is_doubted && !can_load_first(body, site))
    };
    let home = sites(body).iter().find_map(behind_exit);
    home.is_some_and(|home| first_exits::guard_up_to(body, home))
}

fn sites(body: &Body<'_>) -> Vec<Site> {
    let certain = body.certain_blocks();
    let mut sites: Vec<Site> = Vec::new();
    let mut may_have_left = body.has_unchecked_guard;
    let mut follows_store = false;
    for &block in &body.blocks {
        for (value, inst) in body.function.body(block) {
            let (InstKind::Load(access) | InstKind::Store(access)) = inst.kind else { continue };
            let address = inst.operands[0];
            let stored = inst.operands.get(1).copied();
            if body.is_invariant(address) {
                sites.push(Site {
                    value,
                    place: place_of(body.function, address),
                    ty: body.function.ty(stored.unwrap_or(value)),
                    access,
                    is_store: stored.is_some(),
                    is_reached: !may_have_left
                        && certain.contains(&block)
                        && [address, value].iter().all(|it| !body.unchecked.contains(it)),
                    follows_store,
                });
            }
            follows_store |= stored.is_some();
        }
        may_have_left |= body.may_leave_at_first(block);
    }
    sites
}

fn place_of(function: &Function, address: Value) -> Place {
    let (base, offset) = function.base_and_offset(address);
    Place { base, offset }
}

fn overlap(first: &Site, second: &Site) -> bool {
    let end = |site: &Site| i128::from(site.place.offset) + i128::from(site.ty.element().bytes());
    first.place.base == second.place.base
        && i128::from(first.place.offset) < end(second)
        && i128::from(second.place.offset) < end(first)
}

/// Whether the entry may load the cell that this is the first access to.
fn can_load_first(body: &Body<'_>, first: &Site) -> bool {
    let address = body.inst(first.value).operands[0];
    first.is_reached || body.function.is_readable(address, first.ty.element().bytes())
}

fn promote_cell(body: &mut Body<'_>, sites: &[&Site]) {
    let first = sites[0];
    let location = body.inst(first.value).location;
    let Place { base, offset } = first.place;
    // The address that the loop has may be poison, and its alignment untrue, if the loop never gets to use it.
    let mut ir = body.at_entry().located(location);
    let distance = ir.int(vplan_ir::Scalar::I64, offset);
    let address = ir.ptr_add(base, distance, 1, vplan_ir::Flags::empty());
    let start = ir.load(first.ty, address, Access::aligned(if first.is_reached { first.access.align } else { 1 }));
    if first.follows_store || !first.is_reached {
        body.unchecked.insert(start);
    }

    // If the premise is false, the source loop reads something else after a store, and may go anywhere from there.
    if let Some(doubted) = sites.iter().find(|site| !site.is_store && site.follows_store) {
        let later = body.values().into_iter().skip_while(|&value| value != doubted.value);
        let accesses = later.filter(|&value| matches!(body.inst(value).kind, InstKind::Load(_) | InstKind::Store(_)));
        body.unchecked.extend(accesses.collect_vec());
    }

    let stores = sites.iter().filter(|site| site.is_store).map(|site| site.value).collect_vec();
    let loads = sites.iter().filter(|site| !site.is_store);
    for load in loads.unique_by(|load| load.access) {
        let location = body.inst(load.value).location;
        let cell = Cell { address, element: first.ty.element(), access: load.access, location, stores: stores.clone() };
        body.premises.cells.push(cell);
    }
    let replacements = forward(body, sites, start);
    body.replace(&replacements);
}

/// What each load of a cell gives. Each block gets a phi for the cell, and most of those are simplified away later.
fn forward(body: &mut Body<'_>, sites: &[&Site], start: Value) -> Replacements {
    let ty = sites[0].ty;
    let preheader = body.preheader();
    let header = body.header();
    let carried = Builder::new(body.function, header).phi(ty, &[(preheader, start)]);
    let mut replacements = Replacements::default();
    let mut at_end: FxHashMap<Block, Value> = FxHashMap::default();
    for block in body.blocks.clone() {
        let mut held = carried;
        if block != header {
            let incoming = body.predecessors(block).into_iter().map(|from| (from, at_end[&from])).collect_vec();
            held = Builder::new(body.function, block).phi(ty, &incoming);
        }
        for site in sites.iter().filter(|site| body.function.block_of(site.value) == Some(block)) {
            match site.is_store {
                true => held = body.inst(site.value).operands[1],
                false => _ = replacements.insert(site.value, held),
            }
        }
        at_end.insert(block, held);
    }
    let latch = body.latch();
    Builder::new(body.function, header).add_incoming(carried, latch, at_end[&latch]);
    replacements
}

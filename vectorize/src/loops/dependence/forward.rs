//! Replaces a load of what a recent iteration stored by a carried value.
//!
//! ```text
//! %x = load %a + i - 1           preheader: %first = load %a + $first - 1
//! store %a + i, %y          =>   loop:      %x = phi %first, %y
//! ```

use itertools::Itertools;
use rustc_hash::FxHashSet;
use vplan::{Plan, RecipeId, Stage, Symbol};
use vplan_ir::{BinaryOp, Flags, Scalar};
use vplan_recipes::{Operation, Recipe, ValueId, ValueType};

use super::pair::{Access, Dependence, Pair};

/// Each iteration in between costs a shuffle.
const MAX_LAG: u64 = 4;

pub fn forward(plan: &mut Plan, stage: Stage, pairs: &mut [Pair<'_>]) {
    for position in 0..pairs.len() {
        let Pair { first, second, ref dependence } = pairs[position];
        let (load, store) = if first.writes { (second, first) } else { (first, second) };
        let is_plain =
            matches!(dependence, Dependence::Known { .. }) && !load.writes && !load.is_masked && !store.is_masked;
        let Some(lag) = is_plain.then(|| lag(load, store, !first.writes)).flatten() else { continue };
        let others = pairs.iter().positions(|pair| pair.first.id == load.id || pair.second.id == load.id);
        let others = others.filter(|&other| other != position).collect_vec();
        let stays_away = |&other: &usize| match pairs[other].dependence {
            Dependence::Window { .. } => lag == 1,
            Dependence::Overwritten => true,
            ref dependence => dependence.is_apart_within(u64::MAX),
        };
        // A longer recurrence has lanes of its own, which carried values would lose.
        if others.iter().all(stays_away) && (lag == 1 || !reaches(plan, load.id, store.id)) {
            for other in others {
                match &mut pairs[other].dependence {
                    Dependence::Window { is_symmetric, .. } => *is_symmetric = true,
                    // No load is left in the loop to be overtaken.
                    dependence @ Dependence::Overwritten => *dependence = Dependence::DeclaredApart,
                    _ => {}
                }
            }
            pairs[position].dependence = Dependence::Forwarded;
            replace(plan, stage, load, store.id, lag);
        }
    }
}

/// How many iterations after the store the load reads just what that wrote, if it can run before the loop.
fn lag(load: &Access, store: &Access, loads_first: bool) -> Option<u64> {
    let loaded = &load.memory;
    let stored = &store.memory;
    match stored.stride()? {
        _ if loaded.element != stored.element || loaded.may_never_run => None,
        0 => (loads_first && loaded.is_same_place(stored)).then_some(1),
        _ => loaded.lag_behind(stored).filter(|lag| stored.has_own_bytes() && (1..=MAX_LAG).contains(lag)),
    }
}

fn reaches(plan: &Plan, from: RecipeId, to: RecipeId) -> bool {
    let mut pending = vec![from];
    let mut seen = FxHashSet::default();
    while let Some(id) = pending.pop() {
        pending.extend(plan[id].results().iter().flat_map(|&it| plan.users(it)).filter(|&&user| seen.insert(user)));
    }
    seen.contains(&to)
}

/// The loads before the loop lie between what its first iteration loads and stores.
fn replace(plan: &mut Plan, stage: Stage, load: &Access, store: RecipeId, lag: u64) {
    let address = plan[load.id].operands()[0];
    let loaded = plan[load.id].results()[0];
    let mut memory = (*load.memory).clone();
    memory.access.align = memory.access.align.min(1 << memory.stride().unwrap_or(1).trailing_zeros().min(32));
    memory.access.is_speculative = false;
    let operation = Operation::Load(memory.into());
    let ty = plan.ty(loaded);
    let mut next: ValueId = plan[store].operands()[1];
    let stream = if let Some(&Recipe::VectorPointer { base, stride, .. }) = plan.recipe_of(address) {
        Some((base, stride))
    } else {
        None
    };
    for behind in (0..lag).rev() {
        let mut builder = plan.at_end(stage.preheader).located(load.location);
        let own = stream.map_or(address, |(base, stride)| {
            let terms = [builder.plan.symbol(Symbol::First, Scalar::I64), builder.count(behind as i64)];
            let index = builder.op(BinaryOp::Add, &terms);
            let offset = builder.op(BinaryOp::Mul, &[index, stride]);
            builder.gep(base, offset, 1)
        });
        let uniform = ValueType::uniform(ty.element);
        let start =
            builder.define(uniform, |result| Recipe::replicated(operation.clone(), Flags::empty(), &[own], result));
        let phi = if behind == 0 { loaded } else { plan.fresh(ty) };
        plan.add_header_phi(stage.header, start, next, phi);
        next = phi;
    }
    plan.remove(load.id);
}

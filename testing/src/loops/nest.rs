//! The skeleton of a function: its loops, the ways into and out of them, and where their results go.

use vplan_ir::{Access, BinaryOp, Block, CastOp, Flags, Function, IntPredicate, Scalar, Value};

use super::counter::{Counter, Test};
use super::maker::{LiveOut, Loop, Maker};
use super::source::{Data, Signature, Source};
use crate::choices::Choices;

/// The most iterations of one loop. Sums of exact data over this many stay exact.
const MAX_TRIPS: i64 = 600;

pub(super) fn make_function(choices: Choices<'_>) -> (Function, Signature) {
    let mut maker = Maker::new(choices);
    let shape = maker.choices.weighted::<fn(&mut Maker<'_>)>(&[
        (48, inner_loop),
        (6, two_loops),
        (6, outer_loop),
        (11, kernel_nest),
        (1, super::rows::wide_nest),
    ]);
    shape(&mut maker);
    maker.build().ret(None);
    (maker.function, maker.signature)
}

/// A nest with any sort of statement in it.
pub(super) fn make_nest(choices: Choices<'_>) -> (Function, Signature) {
    let mut maker = Maker::new(choices);
    if maker.choices.chance(70) {
        kernel_nest(&mut maker)
    } else {
        outer_loop(&mut maker)
    }
    maker.build().ret(None);
    (maker.function, maker.signature)
}

fn two_loops(maker: &mut Maker<'_>) {
    inner_loop(maker);
    inner_loop(maker);
}

/// A loop whose first statement has loops in it. It is short, since those may run as often as it does.
fn kernel_nest(maker: &mut Maker<'_>) {
    counted_loop(maker, 40, super::inner::nest);
}

/// A few rows, with a value that goes from each run of the inner loop to the next.
fn outer_loop(maker: &mut Maker<'_>) {
    let rows = maker.argument(Source::Between(1, 3), Scalar::I64);
    let ty = maker.int_type();
    let zero = maker.number(Scalar::I64, 0);
    let start = maker.number(ty, 1);
    let entry = maker.block;
    let header = maker.new_block("rows");
    maker.build().jump(header);
    maker.enter(header);
    let row = maker.build().phi(Scalar::I64, &[(entry, zero)]);
    let total = maker.build().phi(ty, &[(entry, start)]);
    maker.row = Some(row);
    maker.pool.extend([row, total]);
    if maker.choices.chance(15) {
        two_loops(maker)
    } else {
        inner_loop(maker)
    }

    let next_total = maker.convert(maker.pool[maker.pool.len() - 1], ty);
    let next_row = maker.op_number(BinaryOp::Add, row, 1);
    let more = maker.op(IntPredicate::Ult, &[next_row, rows]);
    let latch = maker.block;
    let after = maker.new_block("done");
    maker.build().add_incoming(row, latch, next_row);
    maker.build().add_incoming(total, latch, next_total);
    maker.build().branch(more, header, after);
    maker.enter(after);
}

fn inner_loop(maker: &mut Maker<'_>) {
    counted_loop(maker, MAX_TRIPS, |maker| maker.statement());
}

fn counted_loop(maker: &mut Maker<'_>, most_trips: i64, first_statement: fn(&mut Maker<'_>)) {
    let counter = Counter::choose(maker, most_trips);
    let header = maker.new_block("loop");
    let after = maker.new_block("after");
    maker.current = Loop { header, after, trips: Some(counter.trips), invariants: maker.pool.len(), ..Loop::default() };
    let bypass = enter_loop(maker, &counter);

    let phi = counter.open(maker);
    if counter.test == Test::Top {
        let body = maker.new_block("body");
        counter.branch(maker, phi, body, after);
        maker.current.exits.push((header, 0));
        maker.enter(body);
    }
    first_statement(maker);
    while maker.choices.chance(45) && maker.current.live_outs.len() < 6 {
        maker.statement();
    }

    let next = counter.step(maker, phi);
    let branch = match counter.test {
        Test::Top => maker.build().jump(header),
        _ if most_trips == MAX_TRIPS && maker.choices.chance(4) => {
            let goes_on = maker.before_sentinel();
            maker.build().branch(goes_on, header, after)
        }
        Test::Current => counter.branch(maker, phi, header, after),
        Test::Next => counter.branch(maker, next, header, after),
    };
    if maker.choices.chance(50) {
        maker.function.loop_hints_mut(branch).must_progress = true;
    }
    let latch = maker.block;
    if counter.test != Test::Top {
        maker.current.exits.push((latch, maker.current.live_outs.len()));
    }
    for (phi, next) in std::mem::take(&mut maker.current.carried) {
        maker.build().add_incoming(phi, latch, next);
    }
    leave_loop(maker, bypass);
}

/// Goes to the header, with or without a preheader. Gives the block that skips the loop, if there is one.
fn enter_loop(maker: &mut Maker<'_>, counter: &Counter) -> Option<Block> {
    let header = maker.current.header;
    let guard = maker.block;
    let has_preheader = !maker.choices.chance(30);
    if counter.is_guarded {
        let target = if has_preheader { maker.new_block("preheader") } else { header };
        counter.branch(maker, counter.start, target, maker.current.after);
        if has_preheader {
            maker.enter(target);
            maker.build().jump(header);
        }
    } else if has_preheader {
        maker.build().jump(header);
    } else {
        let which = maker.argument(Source::Between(0, 1), Scalar::I32);
        let detour = maker.new_block("detour");
        let is_direct = maker.op_number(IntPredicate::Eq, which, 0);
        maker.build().branch(is_direct, header, detour);
        maker.current.entries.push(guard);
        maker.enter(detour);
        maker.build().jump(header);
    }
    maker.current.entries.push(maker.block);
    maker.enter(header);
    counter.is_guarded.then_some(guard)
}

/// Stores the live-outs, and lets later loops use them.
fn leave_loop(maker: &mut Maker<'_>, bypass: Option<Block>) {
    let Loop { after, exits, live_outs, invariants, .. } = std::mem::take(&mut maker.current);
    maker.pool.truncate(invariants);
    maker.enter(after);
    let wants_phis = !maker.choices.chance(30);
    for (position, LiveOut { value, early, skipped }) in live_outs.into_iter().enumerate() {
        let taken = exits.iter().map(|&(from, defined)| (from, if position < defined { value } else { early }));
        let incoming: Vec<(Block, Value)> = taken.chain(bypass.map(|guard| (guard, skipped))).collect();
        let ty = maker.ty(value);
        let result = if wants_phis || incoming.len() > 1 { maker.build().phi(ty, &incoming) } else { incoming[0].1 };
        let result = if ty == Scalar::Ptr {
            let ends = [result, skipped].map(|pointer| maker.build().cast(CastOp::PtrToInt, pointer, Scalar::I64));
            maker.op(BinaryOp::Sub, &ends)
        } else if ty == Scalar::BOOL {
            maker.convert(result, Scalar::I8)
        } else {
            result
        };
        output(maker, result);
        maker.pool.push(result);
    }
}

fn output(maker: &mut Maker<'_>, result: Value) {
    let ty = maker.ty(result);
    let array = maker.array(Data::Any(ty), true);
    maker.function.set_value_name(array, "out");
    let address = maker.row.map_or(array, |row| maker.build().ptr_add(array, row, ty.bytes(), Flags::empty()));
    maker.build().store(address, result, Access::aligned(ty.bytes()));
}

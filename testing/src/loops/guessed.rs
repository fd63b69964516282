//! Statements that only a fast path vectorizes. Its guesses fail wherever the data has them fail: in the first iteration, in
//! the last, or in between.

use vplan_ir::{Access, BinaryOp, Flags, Inst, InstKind, IntPredicate, Intrinsic, Op, Scalar, Type, Value};

use super::maker::Maker;
use super::source::{Data, Source};

type Kind = fn(&mut Maker<'_>);

const KINDS: &[(usize, Kind)] = &[
    (5, cold_path),
    (5, reloaded_start),
    (3, reloaded_bound),
    (2, reloaded_pointer),
    (4, push),
    (3, chunks),
    (3, wrapping_column),
    (5, channels),
    (4, divided_counter),
    (2, cycling_counter),
    (3, key_cursor),
    (2, square_root),
    (2, round_to_integer),
    (2, pixel),
    (1, pair_of_floats),
];

pub(super) fn statement(maker: &mut Maker<'_>) {
    maker.choices.weighted(KINDS)(maker);
}

impl Maker<'_> {
    /// The same integer, by way of a vector, which blocks a loop as a call does.
    fn blocking(&mut self, value: Value) -> Value {
        let mut ir = self.build();
        let vector = ir.splat(value, 4);
        ir.extract(vector, 1)
    }

    /// A byte that other stores may hit.
    fn member(&mut self) -> Value {
        self.array(Data::Any(Scalar::I8), false)
    }

    /// A byte of a member, as an `i64`. It is loaded here or, as compilers arrange it, at the end of the iteration before.
    fn reload(&mut self, member: Value) -> Value {
        let mut byte = self.load_at(member, Scalar::I8);
        if self.choices.chance(30) {
            let start = self.at(self.entry, |this| this.load_at(member, Scalar::I8));
            let phi = self.header_phi(start);
            self.carry(phi, byte);
            byte = phi;
        }
        self.build().resize(byte, Scalar::I64, false)
    }

    /// A header phi that starts with one of these numbers.
    fn counter_from(&mut self, starts: &'static [i64]) -> Value {
        let start = self.argument(Source::OneOf(starts), Scalar::I64);
        self.header_phi(start)
    }

    fn touch_element(&mut self, index: Value) {
        let ty = self.any_type();
        let address = self.element_address(ty, index);
        if self.choices.chance(50) {
            let loaded = self.load_at(address, ty);
            return self.consume(loaded);
        }
        let value = self.value(ty);
        self.store_at(address, value);
    }
}

/// `if (rare) { x = slow(x); skipped += 3; }`, where later iterations are that much further on.
fn cold_path(maker: &mut Maker<'_>) {
    let ty = maker.int_type();
    let usual = maker.value(ty);
    let is_rare = if maker.choices.chance(80) { maker.rare_condition() } else { maker.condition() };
    let is_slow = maker.choices.chance(70);
    let value = maker.if_then(is_rare, usual, |maker| {
        let other = maker.op_number(BinaryOp::Xor, usual, 5);
        if maker.choices.chance(40) {
            maker.store(other);
        }
        maker.blocking(other)
    });
    maker.consume(value);
    if !is_slow {
        let skipped = maker.counter_from(&[0, 2]);
        let next = maker.if_then(is_rare, skipped, |maker| {
            let more = maker.op_number(BinaryOp::Add, skipped, 3);
            maker.blocking(more)
        });
        maker.carry(skipped, next);
        let index = maker.index();
        let further = maker.op(BinaryOp::Add, &[index, skipped]);
        maker.touch_element(further);
    }
}

/// `a[self->start + i]`
fn reloaded_start(maker: &mut Maker<'_>) {
    let member = maker.member();
    let operands = [maker.reload(member), maker.index()];
    let index = maker.op(BinaryOp::Add, &operands);
    maker.touch_element(index);
    let byte = maker.value(Scalar::I8);
    maker.store(byte);
}

/// `if (i >= self->size) break`
fn reloaded_bound(maker: &mut Maker<'_>) {
    let byte = maker.value(Scalar::I8);
    maker.store(byte);
    let member = maker.member();
    let operands = [maker.index(), maker.reload(member)];
    let predicate = maker.choices.pick(&[IntPredicate::Sge, IntPredicate::Eq]);
    let is_done = maker.op(predicate, &operands);
    maker.exit_if(is_done);
}

/// `self->data[i]`, with `self` in the frame.
fn reloaded_pointer(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let array = maker.array(Data::Any(ty), false);
    let slot = maker.at(maker.entry, |maker| {
        let slot = maker.build().push(Inst::new(InstKind::Alloca { bytes: 8, align: 8 }, &[]), Scalar::Ptr);
        maker.store_at(slot, array);
        slot
    });
    let data = maker.load_at(slot, Scalar::Ptr);
    let index = maker.index();
    let address = maker.build().ptr_add(data, index, ty.bytes(), Flags::empty());
    let value = maker.value(ty);
    maker.store_at(address, value);
}

/// `if (v->len == v->room) grow(v); v->data[v->len++] = x`, perhaps under a condition.
fn push(maker: &mut Maker<'_>) {
    let [length, room] = [(); 2].map(|()| maker.member());
    let mut push = |maker: &mut Maker<'_>| {
        let [old, most] = [length, room].map(|member| maker.load_at(member, Scalar::I8));
        let is_full = maker.op(IntPredicate::Eq, &[old, most]);
        maker.if_then(is_full, most, |maker| {
            let more = maker.op_number(BinaryOp::Add, most, 40);
            let more = maker.blocking(more);
            maker.store_at(room, more);
            more
        });
        let ty = maker.any_type();
        let value = maker.value(ty);
        let index = maker.build().resize(old, Scalar::I64, false);
        let address = maker.element_address(ty, index);
        maker.store_at(address, value);
        let new = maker.op_number(BinaryOp::Add, old, 1);
        maker.store_at(length, new);
    };
    if maker.choices.chance(25) { maker.fork(&mut push) } else { push(maker) }
}

/// `size = min(rest, 3); rest -= size; at += size`
fn chunks(maker: &mut Maker<'_>) {
    let rest = maker.counter_from(&[0, 2, 50, 99, 100, 101, 1000]);
    let at = maker.counter_from(&[0, 1]);
    let minimum = maker.choices.pick(&[Intrinsic::UMin, Intrinsic::SMin]);
    let whole = maker.choices.pick(&[1, 2, 3, 4]);
    let size = maker.op_number(minimum, rest, whole);
    for (phi, op) in [(rest, BinaryOp::Sub), (at, BinaryOp::Add)] {
        let next = maker.op(op, &[phi, size]);
        maker.carry(phi, next);
    }
    maker.touch_element(at);
}

/// `if (++x == width) x = 0, y++`
fn wrapping_column(maker: &mut Maker<'_>) {
    let column = maker.counter_from(&[0, 0, 3]);
    let row = maker.counter_from(&[0]);
    let width = maker.argument(Source::OneOf(&[4, 5, 16, 33, 70, 200]), Scalar::I64);
    let further = maker.op_number(BinaryOp::Add, column, 1);
    let predicate = maker.choices.pick(&[IntPredicate::Eq, IntPredicate::Uge]);
    let is_at_end = maker.op(predicate, &[further, width]);
    let zero = maker.number(Scalar::I64, 0);
    let next_column = maker.op(Op::Select, &[is_at_end, zero, further]);
    let down = maker.build().resize(is_at_end, Scalar::I64, false);
    let next_row = maker.op(BinaryOp::Add, &[row, down]);
    maker.carry(column, next_column);
    maker.carry(row, next_row);
    let start = maker.op_number(BinaryOp::Mul, row, 80);
    let index = maker.op(BinaryOp::Add, &[start, column]);
    maker.touch_element(index);
}

/// `for (k = 0; k < channels; k++) sum += out[i * channels + k] = in[i * channels + k] + x`
fn channels(maker: &mut Maker<'_>) {
    let ty = maker.int_type();
    let narrow = maker.choices.pick(&[Scalar::I64, Scalar::I32, Scalar::I8]);
    let count = maker.argument(Source::OneOf(&[1, 2, 3, 3, 4, 4, 5]), narrow);
    let count = maker.at(maker.entry, |maker| maker.build().resize(count, Scalar::I64, false));
    let index = maker.index();
    let first = maker.op(BinaryOp::Mul, &[index, count]);
    let [term, none] = [maker.value(ty), maker.number(ty, 0)];
    let zero = maker.number(Scalar::I64, 0);
    let before = maker.block;
    let [inner, after] = ["channel", "channels.done"].map(|name| maker.new_block(name));
    maker.build().jump(inner);
    maker.enter(inner);
    let channel = maker.build().phi(Scalar::I64, &[(before, zero)]);
    let sum = maker.build().phi(ty, &[(before, none)]);
    let place = maker.op(BinaryOp::Add, &[first, channel]);
    let source = maker.element_address(ty, place);
    let loaded = maker.load_at(source, ty);
    let value = maker.op(BinaryOp::Add, &[loaded, term]);
    if maker.choices.chance(70) {
        let target = maker.element_address(ty, place);
        maker.store_at(target, value);
    }
    let total = maker.op(BinaryOp::Sub, &[value, sum]);
    let next = maker.op_number(BinaryOp::Add, channel, 1);
    let predicate = maker.choices.pick(&[IntPredicate::Ne, IntPredicate::Ult, IntPredicate::Slt]);
    let goes_on = maker.op(predicate, &[next, count]);
    let mut ir = maker.build();
    ir.add_incoming(channel, inner, next);
    ir.add_incoming(sum, inner, total);
    ir.branch(goes_on, inner, after);
    maker.enter(after);
    maker.consume(total);
}

/// `a[(at + i) / 3]` or `a[(at + i) % 3]`, with a sum that may wrap or be negative.
fn divided_counter(maker: &mut Maker<'_>) {
    let ty = maker.choices.pick(&[Scalar::I64, Scalar::I32, Scalar::I8]);
    let index = maker.index();
    let mut counter = maker.build().resize(index, ty, false);
    if maker.choices.chance(60) {
        let start = maker.argument(Source::OneOf(&[0, 1, 2, 7, 100, -1, -20]), ty);
        counter = maker.op(BinaryOp::Add, &[counter, start]);
    }
    let divisor = maker.choices.pick(&[3, 3, 5, 6]);
    for _ in 0..maker.choices.between(1, 2) {
        let op = maker.choices.pick(&[BinaryOp::URem, BinaryOp::SRem, BinaryOp::SDiv, BinaryOp::UDiv]);
        let result = maker.op_number(op, counter, divisor);
        if op == BinaryOp::UDiv && ty != Scalar::I8 {
            maker.consume(result);
            continue;
        }
        let index = maker.build().resize(result, Scalar::I64, true);
        maker.touch_element(index);
    }
}

/// `if (++channel == 3) channel = 0`, from a start that may be outside the cycle.
fn cycling_counter(maker: &mut Maker<'_>) {
    let channel = maker.counter_from(&[0, 0, 1, 2, 9, -2]);
    let length = maker.choices.between(2, 5);
    let further = maker.op_number(BinaryOp::Add, channel, 1);
    let next = if maker.choices.chance(40) {
        maker.op_number(BinaryOp::SRem, further, length)
    } else {
        let is_at_end = maker.op_number(IntPredicate::Eq, further, length);
        let zero = maker.number(Scalar::I64, 0);
        maker.op(Op::Select, &[is_at_end, zero, further])
    };
    maker.carry(channel, next);
    maker.touch_element(channel);
}

/// A float that is seldom negative.
fn mostly_positive(maker: &mut Maker<'_>) -> Value {
    let ty = maker.wide_float_type();
    let float = maker.load(Data::Any(ty));
    let shift = maker.build().float(ty, 3.8);
    maker.op(BinaryOp::FAdd, &[float, shift])
}

/// The facts may make a call of this and of the next, as C's library has them.
fn square_root(maker: &mut Maker<'_>) {
    let float = mostly_positive(maker);
    let root = maker.op(Intrinsic::Sqrt, &[float]);
    maker.store(root);
}

fn round_to_integer(maker: &mut Maker<'_>) {
    let float = mostly_positive(maker);
    let scale = maker.choices.pick(&[1, 1000, 225_000_000]);
    let mut float = maker.op_number(BinaryOp::FMul, float, scale);
    for _ in 0..maker.choices.below(3) {
        let limit = maker.choices.pick(&[-500, 500]);
        let limit = maker.number(maker.ty(float), limit);
        let predicate = maker.choices.pick(vplan_ir::FloatPredicate::ALL);
        let holds = maker.op(predicate, &[float, limit]);
        let [first, second] = maker.choices.pick(&[[float, limit], [limit, float]]);
        float = maker.op(Op::Select, &[holds, first, second]);
    }
    let rounding = maker.choices.pick(&[Intrinsic::Rint, Intrinsic::Round]);
    let whole = maker.op(rounding, &[float]);
    let number = maker.build().push(Inst::new(InstKind::Op(Intrinsic::FpToSiSat.into()), &[whole]), Scalar::I64);
    maker.consume(number);
}

/// Three bytes as one integer, with two of them exchanged.
fn pixel(maker: &mut Maker<'_>) {
    let whole = Scalar::Int(24);
    let index = maker.index();
    let offset = maker.op_number(BinaryOp::Mul, index, 3);
    let [from, to] = [(); 2].map(|()| maker.element_address(Scalar::I8, offset));
    let old = maker.build().load(whole, from, Access::aligned(1));
    let mut new = maker.number(whole, 0);
    for (source, target) in [(0, 16), (8, 8), (maker.choices.pick(&[16, 12]), 0)] {
        let lowest = maker.op_number(BinaryOp::LShr, old, source);
        let byte = maker.build().resize(lowest, Scalar::I8, false);
        let wide = maker.build().resize(byte, whole, false);
        let placed = maker.op_number(BinaryOp::Shl, wide, target);
        new = maker.op(BinaryOp::Or, &[new, placed]);
    }
    maker.build().store(to, new, Access::aligned(1));
}

/// A complex number as a vector, with its parts exchanged and one replaced.
fn pair_of_floats(maker: &mut Maker<'_>) {
    let index = maker.index();
    let offset = maker.op_number(BinaryOp::Mul, index, 2);
    let [from, to] = [(); 2].map(|()| maker.element_address(Scalar::F32, offset));
    let lane = maker.choices.below(2) as u32;
    let mut ir = maker.build();
    let old = ir.load(Type::vector(Scalar::F32, 2), from, Access::aligned(4));
    let part = ir.extract(old, lane);
    let twice = ir.op(BinaryOp::FAdd, &[part, part]);
    let exchanged = ir.permute(old, [1, 0]);
    let new = ir.insert(exchanged, twice, lane);
    ir.store(to, new, Access::aligned(4));
}

/// `if (p == end) p = key; x = *p++`, or the same with the test after the step. The end may be known to lie near the key.
fn key_cursor(maker: &mut Maker<'_>) {
    let ty = maker.any_type();
    let key = maker.array(Data::Any(ty), false);
    let length = if maker.choices.chance(40) {
        let length = maker.choices.between(1, 9);
        maker.number(Scalar::I64, length)
    } else {
        maker.argument(Source::OneOf(&[1, 2, 3, 4, 4, 5, 40]), Scalar::I64)
    };
    let end = maker.at(maker.entry, |maker| maker.build().ptr_add(key, length, ty.bytes(), Flags::empty()));
    let cursor = maker.header_phi(key);
    let wrapped = |maker: &mut Maker<'_>, cursor: Value| {
        let is_at_end = maker.op(IntPredicate::Eq, &[cursor, end]);
        maker.op(Op::Select, &[is_at_end, key, cursor])
    };
    let wraps_first = maker.choices.chance(50);
    let address = if wraps_first { wrapped(maker, cursor) } else { cursor };
    let entry = maker.load_at(address, ty);
    let further = maker.advance(address, 1, ty);
    let next = if wraps_first { further } else { wrapped(maker, further) };
    maker.carry(cursor, next);
    maker.consume(entry);
    if maker.choices.chance(30) {
        // This comes round in the first periods, and not in all.
        let row = maker.counter_from(&[0]);
        let index = maker.index();
        let new_row = maker.op_number(BinaryOp::LShr, index, 4);
        let is_at_end = maker.function.inst(if wraps_first { address } else { next }).map(|reset| reset.operands[0]);
        let next_row = maker.op(Op::Select, &[is_at_end.expect("a select is an instruction"), new_row, row]);
        maker.carry(row, next_row);
        maker.consume(row);
    }
}

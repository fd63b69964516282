//! Loads an element once for all the neighbouring lanes that share it. Of a bitmap, it loads just the bits for the lanes.
//!
//! ```text
//! %scale = gather %scales + (%i >> 2)                    %scale = widen-load shared by 4 %scales + (%first >> 2)
//! %on = trunc ((gather %map + (%i >> 3)) >> (%i & 7))    =>    %on = unpack-bits (load i32 %map + (%first >> 3))
//! ```

use std::sync::Arc;

use itertools::Itertools;
use vplan_ir::{Access, BinaryOp, CastOp, Flags, Op, Scalar};
use vplan_recipes::{Address, BitOrder, Memory, Opcode, Operation, Pattern, Recipe, Shared, ValueId, ValueType, Width};

use crate::{Builder, Form, Plan, RecipeId, Stage, Symbol};

/// A load at a [shared](Address::Shared) address.
struct Load {
    id: RecipeId,
    memory: Arc<Memory>,
    shared: Shared,
    /// The address of the element with the number 0.
    base: ValueId,
    /// What is divided, in the first iteration of the stage.
    start: ValueId,
    result: ValueId,
}

/// Rewrites the loads of a flat stage whose rounds are whole.
pub fn share_elements(plan: &mut Plan, stage: Stage) {
    let lanes = stage.width.lanes();
    for load in stage.body(plan).into_iter().filter_map(|id| Load::of(plan, id)).collect_vec() {
        let period = load.shared.period;
        // Otherwise some round would start in the middle of an element, and go on into the next.
        if !stage.width.vf.is_power_of_two() || !(lanes.is_power_of_two() || lanes.is_multiple_of(period)) {
            continue;
        }
        let first = Stage::iteration(plan, Symbol::First);
        let mut builder = plan.before(load.id);
        let done = builder.op(BinaryOp::Sub, &[stage.index, first]);
        let counter = builder.op(BinaryOp::Add, &[load.start, done]);
        match load.shared.bits.zip(test_of(plan, load.result)) {
            Some((order, test)) => read_bits(plan, stage, &load, counter, order, test),
            None => read_elements(plan, stage, &load, counter),
        }
        plan.set_form(Form::Fixed);
    }
}

impl Load {
    fn of(plan: &Plan, id: RecipeId) -> Option<Self> {
        let Recipe::WidenLoad { ref memory, pattern: Pattern::Scattered, address, mask: None, result } = plan[id]
        else {
            return None;
        };
        let Address::Shared(shared) = &memory.address else { return None };
        let &Recipe::WidenGep { base, index, .. } = plan.recipe_of(address)? else { return None };
        let (Op::Binary(BinaryOp::LShr), _, &[counter, _]) = plan.op_of(index)? else { return None };
        let &Recipe::WidenIntOrFpInduction { start, .. } = plan.recipe_of(counter)? else { return None };
        Some(Self { id, memory: memory.clone(), shared: shared.clone(), base, start, result })
    }
}

/// The mask that is the lowest bit of a shifted word, if nothing else is made of the word.
fn test_of(plan: &Plan, word: ValueId) -> Option<ValueId> {
    let only_use = |value: ValueId, op: Op| {
        let &[user] = plan.users(value) else { return None };
        plan[user].as_op().filter(|&(own, ..)| own == op).map(|_| plan[user].results()[0])
    };
    only_use(only_use(word, BinaryOp::LShr.into())?, CastOp::Trunc.into())
}

fn read_elements(plan: &mut Plan, stage: Stage, load: &Load, counter: ValueId) {
    let &Load { id, base, result, .. } = load;
    let mut builder = plan.before(id);
    let index = shifted(&mut builder, counter, load.shared.period.ilog2());
    let stride = builder.count(load.shared.stride as i64);
    let ty = ValueType::varying(Scalar::Ptr, stage.width);
    let address =
        builder.define(ty, |result| Recipe::VectorPointer { flags: Flags::empty(), base, index, stride, result });
    let pattern = Pattern::Shared(load.shared.period);
    plan.replace(id, Recipe::WidenLoad { memory: load.memory.clone(), pattern, address, mask: None, result });
}

/// The low bytes of a word come first in memory, so a bitmap of wider words is one of bytes too.
fn read_bits(plan: &mut Plan, stage: Stage, load: &Load, counter: ValueId, order: BitOrder, test: ValueId) {
    let Width { vf, uf } = stage.width;
    let bits = narrowest_other_element(plan, stage, load.id);
    let word = Scalar::Int(vf.max(8) as u8);
    let mut memory = (*load.memory).clone();
    memory.element = word;
    memory.access = Access::aligned(1);
    memory.address = Address::Unknown;
    let operation = Operation::Load(memory.into());
    let mut builder = plan.before(load.id);
    let first_byte = shifted(&mut builder, counter, 3);
    let word_of_part = |part: u32| {
        let [lanes, bytes] = [part * vf, part * vf / 8].map(|count| builder.count(count.into()));
        let byte = builder.op(BinaryOp::Add, &[first_byte, bytes]);
        let address = builder.gep(load.base, byte, 1);
        let loading = |result: ValueId| Recipe::replicated(operation.clone(), Flags::empty(), &[address], result);
        let loaded = builder.define(ValueType::uniform(word), loading);
        if vf >= 8 {
            return loaded;
        }
        let own = builder.op(BinaryOp::Add, &[counter, lanes]);
        without_earlier_bits(&mut builder, loaded, own, order)
    };
    let words = (0..uf).map(word_of_part).collect_vec();
    let mask = builder.instruction(Opcode::UnpackBits { order, bits }, Flags::empty(), &words, builder.plan.ty(test));
    plan.replace_uses(test, mask);
}

/// A byte with the bits before that for `counter` shifted out.
fn without_earlier_bits(builder: &mut Builder<'_>, byte: ValueId, counter: ValueId, order: BitOrder) -> ValueId {
    let counter = builder.resize(counter, Scalar::I8, false);
    let seven = builder.plan.int(Scalar::I8, 7);
    let earlier = builder.op(BinaryOp::And, &[counter, seven]);
    builder.op(if order == BitOrder::LowestFirst { BinaryOp::LShr } else { BinaryOp::Shl }, &[byte, earlier])
}

fn shifted(builder: &mut Builder<'_>, counter: ValueId, by: u32) -> ValueId {
    let by = builder.count(by.into());
    builder.op(BinaryOp::LShr, &[counter, by])
}

/// In bits. A mask is cheap to widen.
fn narrowest_other_element(plan: &Plan, stage: Stage, load: RecipeId) -> u8 {
    let others = stage.body(plan).into_iter().filter(|&id| id != load).filter_map(|id| plan[id].memory());
    let arrays = others.filter(|memory| memory.affine().is_some() && memory.packs_densely());
    arrays.map(|memory| memory.element.bits()).min().unwrap_or(8) as u8
}

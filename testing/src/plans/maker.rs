//! The state of a plan that is being generated, and where operands come from.

use vplan::{BlockId, Builder, Plan, Symbol};
use vplan_ir::analysis::Bounds;
use vplan_ir::{BinaryOp, CastOp, Flags, Function, IntPredicate, Location, Op, Scalar, Type, low_bits};
use vplan_recipes::{Recipe, ValueId, ValueType, Width};

use super::access::BUFFER_BYTES;
use super::control::Edge;
use super::{PlanCase, State};
use crate::choices::{Choices, random_stream};

const MAX_STATEMENTS: usize = 24;
/// The buffers have room for this many.
const MAX_LANES: u32 = 24;

pub(super) const INTEGERS: [Scalar; 4] = [Scalar::I32, Scalar::I8, Scalar::I16, Scalar::I64];
pub(super) const FLOATS: [Scalar; 4] = [Scalar::F32, Scalar::F64, Scalar::F16, Scalar::BF16];

/// A value that may be used at the current place.
#[derive(Clone, Copy, Debug)]
pub(super) struct Known {
    pub value: ValueId,
    /// Whether no lane is ever poison.
    pub is_defined: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Uniform,
    Varying,
    Either,
}

pub(super) struct Maker<'a> {
    pub choices: Choices<'a>,
    pub plan: Plan,
    pub host: Function,
    pub state: State,
    pub is_stage: bool,
    /// The basic block that recipes go into.
    pub block: BlockId,
    /// The width of the varying values that are made here.
    pub width: Width,
    pub pool: Vec<Known>,
    /// The results of the phis of a loop that is about to start.
    pub opened: Vec<Known>,
    /// For each loop around this place, the block that all its ways out lead to, with the edges there so far.
    pub exits: Vec<(BlockId, Vec<Edge>)>,
    /// The middles of a buffer that is only read and of one that is written too.
    pub buffers: [ValueId; 2],
    pub statements: usize,
}

impl<'a> Maker<'a> {
    pub fn new(mut choices: Choices<'a>, vscale: Option<u32>) -> Self {
        let name = choices.pick(&["plan", "other"]);
        let mut plan = if vscale.is_some() { Plan::new_scalable(name) } else { Plan::new(name) };
        let mut host = Function::new("host", &[], Type::VOID);
        (plan.vfs, plan.ufs) =
            (choices.pick(&[&[1][..], &[2, 4], &[8]]).into(), choices.pick(&[&[1][..], &[1, 2]]).into());
        host.add_block();
        let mut this = Self {
            is_stage: choices.chance(25),
            block: plan.preheader(),
            width: Width::SCALAR,
            state: State { vscale, ..State::default() },
            buffers: [ValueId::default(); 2],
            pool: Vec::new(),
            opened: Vec::new(),
            exits: Vec::new(),
            statements: MAX_STATEMENTS,
            choices,
            plan,
            host,
        };
        let mut rng = random_stream(this.choices.byte().into(), 0);
        this.buffers = [(); 2].map(|()| {
            let mut bytes = [0; BUFFER_BYTES];
            rng.fill(&mut bytes);
            let start = this.state.memory.allocate(BUFFER_BYTES, 8);
            this.state.memory.initialize(start, &bytes).expect("the object has the size of the buffer");
            this.live_in(Scalar::Ptr, start + BUFFER_BYTES as u64 / 2)
        });
        this.choose_width();
        this
    }

    pub fn finish(mut self) -> PlanCase {
        self.sequence(90);
        self.leave();
        PlanCase { plan: self.plan, host: self.host, is_stage: self.is_stage, state: self.state }
    }

    pub fn choose_width(&mut self) {
        let all = [(2, 1), (1, 1), (1, 2), (2, 3), (4, 1), (4, 2), (8, 1), (8, 2), (8, 3), (16, 1)];
        let fits =
            |width: &Width| self.state.vscale.is_none_or(|vscale| width.vf > 1 && width.lanes() * vscale <= MAX_LANES);
        let widths: Vec<Width> = all.into_iter().map(|(vf, uf)| Width { vf, uf }).filter(fits).collect();
        self.width = self.choices.pick(&widths);
    }

    pub fn is_scalable(&self) -> bool {
        self.state.vscale.is_some()
    }

    /// How many lanes a varying value has in the run.
    pub fn lanes(&self) -> u32 {
        self.width.lanes() * self.state.vscale.unwrap_or(1)
    }

    /// The shape for a recipe that takes its lanes one by one, which a scalable vector does not allow.
    pub fn shape_by_lanes(&mut self, shapes: &[Shape]) -> Shape {
        let shape = self.choices.pick(shapes);
        if self.is_scalable() { Shape::Uniform } else { shape }
    }

    pub fn build(&mut self) -> Builder<'_> {
        let mut builder = self.plan.at_end(self.block);
        builder.location = (!self.statements.is_multiple_of(3)).then_some(Location(self.statements as u32));
        builder
    }

    /// Adds a recipe with a varying result, which is not offered to others.
    pub fn varying(&mut self, element: Scalar, make: impl FnOnce(ValueId) -> Recipe) -> ValueId {
        let ty = ValueType::varying(element, self.width);
        self.build().define(ty, make)
    }

    /// Offers a value to later recipes. It is defined if all of `sources` are, and `flags` make no poison.
    pub fn offer(&mut self, value: ValueId, flags: Flags, sources: &[Known]) -> Known {
        let is_defined = flags == flags.without_poison() && sources.iter().all(|source| source.is_defined);
        self.pool.push(Known { value, is_defined });
        Known { value, is_defined }
    }

    pub fn offer_unsure(&mut self, value: ValueId) {
        self.pool.push(Known { value, is_defined: false });
    }

    pub fn number_type(&mut self) -> Scalar {
        self.choices.pick(&[&INTEGERS[..1], &INTEGERS, &INTEGERS, &FLOATS].concat())
    }

    pub fn flags(&mut self, possible: Flags) -> Flags {
        if self.choices.chance(35) {
            possible.iter().filter(|_| !self.choices.chance(50)).collect()
        } else {
            Flags::empty()
        }
    }

    pub fn live_in(&mut self, ty: Scalar, bits: u64) -> ValueId {
        let argument = self.host.add_argument(ty.into());
        self.state.live_ins.insert(argument, Some(bits));
        let bounds = (ty.is_int() && bits % 2 == 1).then(|| Bounds::from_known_bits(ty.bits(), 0, 1));
        self.plan.live_in(argument, ty, bounds)
    }

    /// A constant, a live-in or a symbol with this value.
    pub fn input(&mut self, ty: Scalar, number: i64) -> ValueId {
        let bits = if ty.is_float() { ty.float_bits(number as f64) } else { number as u64 & low_bits(ty.bits()) };
        match self.choices.below(4) {
            0 | 1 => self.plan.constant(ty, bits),
            2 if self.is_stage => {
                let index = self.state.symbols.len();
                let named = [Symbol::First, Symbol::Step, Symbol::End, Symbol::Fresh].get(index).copied();
                let symbol = named.unwrap_or(Symbol::Resume(index as u32));
                self.state.symbols.push((symbol, Some(bits)));
                self.plan.symbol(symbol, ty)
            }
            _ => self.live_in(ty, bits),
        }
    }

    pub fn input_between(&mut self, ty: Scalar, least: i64, greatest: i64) -> ValueId {
        let number = self.choices.between(least, greatest);
        self.input(ty, number)
    }

    /// A value that may be poison.
    pub fn any(&mut self, ty: Scalar, shape: Shape) -> Known {
        if shape != Shape::Varying && self.choices.chance(2) {
            return Known { value: self.plan.poison(ty), is_defined: false };
        }
        self.find(ty, shape, false)
    }

    pub fn defined(&mut self, ty: Scalar, shape: Shape) -> ValueId {
        self.find(ty, shape, true).value
    }

    fn find(&mut self, ty: Scalar, shape: Shape, must_be_defined: bool) -> Known {
        let varies = shape == Shape::Varying || (shape == Shape::Either && !self.choices.chance(25));
        let wanted = ValueType { element: ty, width: varies.then_some(self.width) };
        let fits = |known: &Known| self.plan.ty(known.value) == wanted && (known.is_defined || !must_be_defined);
        let fitting: Vec<Known> = self.pool.iter().rev().copied().filter(fits).take(4).collect();
        if !fitting.is_empty() && !self.choices.chance(20) {
            return self.choices.pick(&fitting);
        }
        let value = match (ty, varies) {
            (Scalar::BOOL, true) => {
                let byte = self.read_input(Scalar::I8);
                let zero = self.plan.int(Scalar::I8, 0);
                self.build().op(IntPredicate::Slt, &[byte, zero])
            }
            (_, true) => self.read_input(ty),
            (_, false) => self.input_between(ty, -20, 41),
        };
        if varies { self.offer(value, Flags::empty(), &[]) } else { Known { value, is_defined: true } }
    }

    pub fn mask(&mut self, shape: Shape) -> Option<ValueId> {
        self.choices.chance(50).then(|| self.defined(Scalar::BOOL, shape))
    }

    /// An integer from 0 to `mask`.
    pub fn small(&mut self, ty: Scalar, shape: Shape, mask: i64) -> ValueId {
        let operands = [self.defined(ty, shape), self.plan.int(ty, mask)];
        self.build().op(BinaryOp::And, &operands)
    }

    /// An operand that `op` may combine in any order.
    pub fn exact(&mut self, op: Op, ty: Scalar, shape: Shape) -> Known {
        let value = if op == BinaryOp::FMul.into() {
            let signs = [1.0, -1.0].map(|sign| self.plan.constant(ty, ty.float_bits(sign)));
            let condition = self.defined(Scalar::BOOL, shape);
            self.build().op(Op::Select, &[condition, signs[0], signs[1]])
        } else if ty.is_float() {
            // All the lanes of a loop must add up to a number that the type holds.
            let small = self.small(Scalar::I32, shape, if ty.is_half() { 1 } else { 15 });
            self.build().cast(CastOp::SiToFp, small, ty)
        } else {
            return self.any(ty, shape);
        };
        Known { value, is_defined: true }
    }
}

#[cfg(test)]
mod tests {
    use vplan_recipes::Pattern;

    use super::*;
    use crate::choices::random_case;

    /// A load through each of them traps on poison. By chance alone, few would ever reach an address.
    #[test]
    fn values_offered_as_defined_are_never_poison() {
        for index in 0..3000 {
            let bytes = random_case(0, index);
            let mut maker = Maker::new(Choices::new(&bytes), (index % 4 == 0).then_some(2));
            maker.sequence(90);
            for Known { value, .. } in maker.pool.clone().into_iter().filter(|known| known.is_defined) {
                let ty = maker.plan.ty(value);
                let number = match ty.element {
                    Scalar::Int(_) => value,
                    float if float.is_float() => {
                        maker.build().cast(CastOp::Bitcast, value, Scalar::Int(float.bits() as u8))
                    }
                    _ => continue,
                };
                maker.width = ty.width.unwrap_or(maker.width);
                let base = maker.buffers[0];
                let index = maker.build().resize(number, Scalar::I8, false);
                let flags = Flags::empty();
                let address =
                    maker.varying(Scalar::Ptr, |result| Recipe::WidenGep { scale: 1, flags, base, index, result });
                maker.load_at(Scalar::I8, Pattern::Scattered, address, None);
            }
            maker.leave();
            assert_eq!(maker.state.run(&maker.plan).err(), None, "case {index}\n{}", maker.plan);
        }
    }
}

//! The state of a function that is being generated, and the small steps that every kind of loop takes.

use vplan_ir::{Block, Builder, CastOp, Function, Op, Scalar, Type, Value};

use super::access::Stream;
use super::source::{Array, Data, Parameter, Signature, Source, Variable};
use super::straight::Lane;
use crate::choices::Choices;

/// A value that is stored after the loop, as each way out of the loop sees it.
#[derive(Clone, Copy, Debug)]
pub(super) struct LiveOut {
    pub value: Value,
    /// What an exit that comes before the definition takes.
    pub early: Value,
    /// What it is when the loop does not run.
    pub skipped: Value,
}

/// The loop at hand.
#[derive(Debug, Default)]
pub(super) struct Loop {
    pub header: Block,
    /// The blocks outside the loop that go to the header.
    pub entries: Vec<Block>,
    /// Each header phi, with its value for the next iteration.
    pub carried: Vec<(Value, Value)>,
    pub live_outs: Vec<LiveOut>,
    /// Where each exit ends up outside the loop, and how many of the live-outs it comes after.
    pub exits: Vec<(Block, usize)>,
    /// The block after the loop.
    pub after: Block,
    /// An `i64` that changes evenly and stays small, once something has asked for it.
    pub index: Option<Value>,
    /// How often the counter lets it run.
    pub trips: Option<Variable>,
    /// What the counter is tested against, if it rises from near zero.
    pub bound: Option<Value>,
    pub streams: Vec<Stream>,
    /// How many values of [`Maker::pool`] are defined before the loop.
    pub invariants: usize,
}

pub(super) struct Maker<'a> {
    pub choices: Choices<'a>,
    pub function: Function,
    pub signature: Signature,
    pub entry: Block,
    /// The block that instructions go into.
    pub block: Block,
    /// Numbers that may be used here.
    pub pool: Vec<Value>,
    /// The arrays that loops may share.
    pub arrays: Vec<(Value, Data)>,
    /// The counter of the enclosing loop, if there is one.
    pub row: Option<Value>,
    pub current: Loop,
    /// In straight-line code, the lane at hand.
    pub lane: Option<Lane>,
    /// How deep expressions and branches are nested here.
    pub depth: usize,
    no_alias_percent: usize,
    /// Most values have one type, as in real loops.
    usual_type: Scalar,
    /// The floats of this function. The second is at least as wide as the first.
    floats: [Scalar; 2],
}

const INT_TYPES: [Scalar; 4] = [Scalar::I32, Scalar::I8, Scalar::I16, Scalar::I64];

const FLOAT_TYPES: &[(usize, [Scalar; 2])] = &[
    (22, [Scalar::F32, Scalar::F64]),
    (3, [Scalar::F16, Scalar::F32]),
    (3, [Scalar::BF16, Scalar::F32]),
    (1, [Scalar::F16, Scalar::F64]),
    (1, [Scalar::BF16, Scalar::F64]),
    (2, [Scalar::F16, Scalar::BF16]),
];

impl<'a> Maker<'a> {
    pub fn new(mut choices: Choices<'a>) -> Self {
        let mut function = Function::new("kernel", &[], Type::VOID);
        let entry = function.add_block();
        function.set_block_name(entry, "entry");
        let mut signature = Signature::default();
        signature.pointers_in_bounds = !choices.chance(30);
        let floats = choices.weighted(FLOAT_TYPES);
        Self {
            no_alias_percent: choices.pick(&[100, 100, 50, 0, 0]),
            usual_type: choices.pick(&[&INT_TYPES[..], &[Scalar::I32], &floats].concat()),
            floats,
            choices,
            function,
            signature,
            entry,
            block: entry,
            pool: Vec::new(),
            arrays: Vec::new(),
            row: None,
            current: Loop::default(),
            lane: None,
            depth: 0,
        }
    }

    pub fn build(&mut self) -> Builder<'_> {
        Builder::new(&mut self.function, self.block)
    }

    /// Adds instructions to another block.
    pub fn at<T>(&mut self, block: Block, make: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.block, block);
        let made = make(self);
        self.block = outer;
        made
    }

    pub fn new_block(&mut self, name: &str) -> Block {
        let block = self.function.add_block();
        self.function.set_block_name(block, name);
        block
    }

    /// Goes on in `block`, which moves to the end so that the text reads from top to bottom.
    pub fn enter(&mut self, block: Block) {
        self.function.move_block(block, None);
        self.block = block;
    }

    pub fn ty(&self, value: Value) -> Scalar {
        self.function.ty(value).element()
    }

    pub fn any_type(&mut self) -> Scalar {
        match self.choices.below(10) {
            0..6 => self.usual_type,
            6..9 => self.choices.pick(&INT_TYPES),
            _ => self.float_type(),
        }
    }

    pub fn int_type(&mut self) -> Scalar {
        if self.usual_type.is_int() && !self.choices.chance(40) {
            self.usual_type
        } else {
            self.choices.pick(&INT_TYPES)
        }
    }

    pub fn float_type(&mut self) -> Scalar {
        self.choices.pick(&self.floats)
    }

    /// A float in which sums of hundreds of small whole numbers do not round.
    pub fn wide_float_type(&mut self) -> Scalar {
        Some(self.float_type()).filter(|ty| !ty.is_half()).unwrap_or(Scalar::F32)
    }

    /// A constant of any type of number.
    pub fn number(&mut self, ty: Scalar, number: i64) -> Value {
        if ty.is_float() { self.build().float(ty, number as f64) } else { self.build().int(ty, number) }
    }

    pub fn op(&mut self, op: impl Into<Op>, operands: &[Value]) -> Value {
        self.build().op(op, operands)
    }

    /// An operation whose second operand is a constant.
    pub fn op_number(&mut self, op: impl Into<Op>, left: Value, right: i64) -> Value {
        let right = self.number(self.ty(left), right);
        self.op(op, &[left, right])
    }

    /// Converts a number in a way that is never poison.
    pub fn convert(&mut self, value: Value, to: Scalar) -> Value {
        use vplan_ir::{Inst, InstKind, Intrinsic};
        let from = self.ty(value);
        if from == to {
            return value;
        }
        // No cast leads from one 16-bit float to the other. On x86, LLVM rounds a long integer to `bf16` twice.
        if (from.is_half() && to.is_half()) || (from.is_int() && from.bits() > 16 && to == Scalar::BF16) {
            let float = self.convert(value, Scalar::F32);
            return self.convert(float, to);
        }
        let signed = self.choices.chance(50);
        let op: Op = match (from.is_float(), to.is_float()) {
            (false, false) => return self.build().resize(value, to, signed),
            (false, true) => if signed { CastOp::SiToFp } else { CastOp::UiToFp }.into(),
            (true, false) => if signed { Intrinsic::FpToSiSat } else { Intrinsic::FpToUiSat }.into(),
            (true, true) => if to.bits() > from.bits() { CastOp::FpExt } else { CastOp::FpTrunc }.into(),
        };
        self.build().push(Inst::new(InstKind::Op(op), &[value]), to)
    }

    /// A variable as a constant if it is one, and otherwise as a new argument.
    pub fn variable_value(&mut self, variable: Variable, ty: Scalar) -> Value {
        if let Some(constant) = self.signature.constant(variable) {
            return self.number(ty, constant);
        }
        self.signature.parameters.push(Parameter::Number(variable));
        self.function.add_argument(ty.into())
    }

    pub fn argument(&mut self, source: Source, ty: Scalar) -> Value {
        let variable = self.signature.variable(source);
        self.variable_value(variable, ty)
    }

    /// A new pointer argument. A private one overlaps no other.
    pub fn array(&mut self, data: Data, is_private: bool) -> Value {
        let no_alias = is_private || self.choices.chance(self.no_alias_percent);
        let elements = if is_private { 0 } else { self.choices.weighted(&[(16, 0), (1, 1), (1, 16), (2, 64)]) };
        let array = Array { data, no_alias, readable_bytes: elements * data.ty().bytes() };
        self.signature.parameters.push(Parameter::Pointer(array));
        let pointer = self.function.add_argument(Scalar::Ptr.into());
        let attrs = self.function.value_attrs_mut(pointer);
        (attrs.no_alias, attrs.readable_bytes) = (no_alias, array.readable_bytes);
        attrs.align = if elements > 0 { data.ty().bytes() } else { 0 };
        pointer
    }

    /// A header phi. [`Self::carry`] must give it its next value.
    pub fn header_phi(&mut self, start: Value) -> Value {
        let incoming: Vec<(Block, Value)> = self.current.entries.iter().map(|&entry| (entry, start)).collect();
        let ty = self.ty(start);
        self.at(self.current.header, |this| this.build().phi(ty, &incoming))
    }

    pub fn carry(&mut self, phi: Value, next: Value) {
        self.current.carried.push((phi, next));
    }

    /// Uses a value that is carried by `phi` after the loop.
    pub fn keep_carried(&mut self, value: Value, phi: Value, start: Value) {
        self.current.live_outs.push(LiveOut { value, early: phi, skipped: start });
    }
}

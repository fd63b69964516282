//! Appends instructions to a block, and works out their types.

use crate::{
    Access, BinaryOp, Block, CastOp, Constant, Flags, Function, Gep, GepStep, GroupSum, HostOp, Inst, InstKind,
    Location, Op, ReduceOp, Scalar, Type, Value,
};

/// Adds instructions at the end of a block, or before its terminator if it has one. It folds nothing.
///
/// A [`VariableBuilder`](crate::VariableBuilder) also places the phis.
#[derive(Debug)]
#[non_exhaustive]
pub struct Builder<'f> {
    /// The function being built.
    pub function: &'f mut Function,
    /// The block that instructions go into.
    pub block: Block,
    /// The location that they get.
    pub location: Option<Location>,
}

impl<'f> Builder<'f> {
    /// A builder that adds to `block`.
    pub fn new(function: &'f mut Function, block: Block) -> Self {
        Self { function, block, location: None }
    }

    /// The same builder, with another location for what it adds.
    pub fn located(self, location: Option<Location>) -> Self {
        Self { location, ..self }
    }

    /// Adds any instruction.
    pub fn push(&mut self, mut inst: Inst, ty: impl Into<Type>) -> Value {
        inst.location = inst.location.or(self.location);
        let position = match inst.kind {
            InstKind::Phi => self.function.phis(self.block).count(),
            _ => self.function.insts(self.block).len() - usize::from(self.function.terminator(self.block).is_some()),
        };
        self.function.insert(self.block, position, inst, ty.into())
    }

    /// The type of a value.
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    /// An integer constant, the same in every lane. It wraps to the type's width.
    pub fn int(&mut self, ty: impl Into<Type>, number: i64) -> Value {
        self.function.splat_bits(ty, number as u64)
    }

    /// A floating-point constant, the same in every lane.
    pub fn float(&mut self, ty: impl Into<Type>, number: f64) -> Value {
        let ty: Type = ty.into();
        self.function.splat_bits(ty, ty.element().float_bits(number))
    }

    /// Poison.
    pub fn poison(&mut self, ty: impl Into<Type>) -> Value {
        self.function.constant(ty.into(), Constant::Poison)
    }

    /// An operation whose type follows from its operands, which is any but a conversion.
    pub fn op(&mut self, op: impl Into<Op>, operands: &[Value]) -> Value {
        self.op_with(op, Flags::empty(), operands)
    }

    /// The same, with flags.
    pub fn op_with(&mut self, op: impl Into<Op>, flags: Flags, operands: &[Value]) -> Value {
        let op: Op = op.into();
        let ty = operands.last().map_or(Type::VOID, |&last| self.ty(last));
        let ty = if matches!(op, Op::ICmp(_) | Op::FCmp(_)) { ty.with_element(Scalar::BOOL) } else { ty };
        self.push(Inst::new(InstKind::Op(op), operands).with_flags(flags), ty)
    }

    /// A host's own operation. Unless it has a form for the element types of these operands, the function will not verify.
    pub fn host_op(&mut self, op: &HostOp, operands: &[Value]) -> Value {
        let elements: Vec<Scalar> = operands.iter().map(|&operand| self.ty(operand).element()).collect();
        let ty = op.result(&elements).map_or(Type::VOID, |element| self.ty(operands[0]).with_element(element));
        self.push(Inst::new(InstKind::Host(op.clone()), operands), ty)
    }

    /// Converts each lane of `value` to `to`.
    pub fn cast(&mut self, op: CastOp, value: Value, to: Scalar) -> Value {
        self.push(Inst::new(InstKind::Op(op.into()), &[value]), self.ty(value).with_element(to))
    }

    /// Truncates or extends an integer, or leaves it as it is.
    pub fn resize(&mut self, value: Value, to: Scalar, signed: bool) -> Value {
        match to.bits().cmp(&self.ty(value).element().bits()) {
            std::cmp::Ordering::Less => self.cast(CastOp::Trunc, value, to),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.cast(if signed { CastOp::SExt } else { CastOp::ZExt }, value, to),
        }
    }

    /// The same bits as another type.
    pub fn bitcast(&mut self, value: Value, to: impl Into<Type>) -> Value {
        self.push(Inst::new(InstKind::Op(CastOp::Bitcast.into()), &[value]), to)
    }

    /// Flips every bit.
    pub fn not(&mut self, value: Value) -> Value {
        let ones = self.int(self.ty(value), -1);
        self.op(BinaryOp::Xor, &[value, ones])
    }

    /// The address `base + index * scale`.
    pub fn ptr_add(&mut self, base: Value, index: Value, scale: u64, flags: Flags) -> Value {
        let shape = if self.ty(index).is_vector() { self.ty(index) } else { self.ty(base) };
        let kind = InstKind::Gep(Gep::new([GepStep::Scaled(scale)], None));
        self.push(Inst::new(kind, &[base, index]).with_flags(flags), shape.with_element(Scalar::Ptr))
    }

    /// Reads a value of type `ty`.
    pub fn load(&mut self, ty: impl Into<Type>, address: Value, access: Access) -> Value {
        self.push(Inst::new(InstKind::Load(access), &[address]), ty)
    }

    /// Writes `value`.
    pub fn store(&mut self, address: Value, value: Value, access: Access) -> Value {
        self.push(Inst::new(InstKind::Store(access), &[address, value]), Type::VOID)
    }

    /// Reads the lanes that `mask` has on, and takes the others from `idle`.
    pub fn masked_load(&mut self, address: Value, mask: Value, idle: Value, access: Access) -> Value {
        self.push(Inst::new(InstKind::MaskedLoad(access), &[address, mask, idle]), self.ty(idle))
    }

    /// Writes the lanes that `mask` has on.
    pub fn masked_store(&mut self, address: Value, value: Value, mask: Value, access: Access) -> Value {
        self.push(Inst::new(InstKind::MaskedStore(access), &[address, value, mask]), Type::VOID)
    }

    /// One lane of a vector.
    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let index = self.int(Scalar::I64, lane.into());
        self.push(Inst::new(InstKind::Extract, &[vector, index]), self.ty(vector).element())
    }

    /// A vector with one lane replaced.
    pub fn insert(&mut self, vector: Value, element: Value, lane: u32) -> Value {
        let index = self.int(Scalar::I64, lane.into());
        self.push(Inst::new(InstKind::Insert, &[vector, element, index]), self.ty(vector))
    }

    /// Picks lanes of `left` and `right`, laid end to end.
    pub fn shuffle(&mut self, left: Value, right: Value, lanes: impl IntoIterator<Item = u32>) -> Value {
        let lanes: Box<[Option<u32>]> = lanes.into_iter().map(Some).collect();
        let ty = Type::vector(self.ty(left).element(), lanes.len() as u32);
        self.push(Inst::new(InstKind::Shuffle(lanes), &[left, right]), ty)
    }

    /// Picks lanes of one vector.
    pub fn permute(&mut self, vector: Value, lanes: impl IntoIterator<Item = u32>) -> Value {
        let unused = self.poison(self.ty(vector));
        self.shuffle(vector, unused, lanes)
    }

    /// A vector with `scalar` in each of its lanes.
    pub fn splat(&mut self, scalar: Value, lanes: u32) -> Value {
        let ty = Type::vector(self.ty(scalar).element(), lanes);
        if let Some(bits) = self.function.constant_bits(scalar) {
            return self.function.splat_bits(ty, bits);
        }
        let empty = self.poison(ty);
        let first = self.insert(empty, scalar, 0);
        self.permute(first, (0..lanes).map(|_| 0))
    }

    /// Combines the lanes of the last operand; see [`InstKind::Reduce`].
    pub fn reduce(&mut self, op: ReduceOp, flags: Flags, operands: &[Value]) -> Value {
        let element = operands.last().map_or(Scalar::Void, |&vector| self.ty(vector).element());
        self.push(Inst::new(InstKind::Reduce(op), operands).with_flags(flags), element)
    }

    /// Combines two vectors and adds up groups of neighbouring lanes.
    pub fn group_sum(&mut self, sum: GroupSum, left: Value, right: Value) -> Value {
        let ty = self.ty(left).with_lanes(self.ty(left).lanes() / sum.group());
        let ty = ty.with_element(Scalar::Int(sum.result_bits()));
        self.push(Inst::new(InstKind::GroupSum(sum), &[left, right]), ty)
    }

    /// A phi, after those that the block has. More edges can follow through [`Self::add_incoming`].
    pub fn phi(&mut self, ty: impl Into<Type>, incoming: &[(Block, Value)]) -> Value {
        let mut inst = Inst::new(InstKind::Phi, &[]);
        (inst.blocks, inst.operands) = incoming.iter().copied().unzip();
        self.push(inst, ty)
    }

    /// Gives a phi its value for one more edge.
    pub fn add_incoming(&mut self, phi: Value, from: Block, value: Value) {
        if let Some(inst) = self.function.inst_mut(phi) {
            inst.blocks.push(from);
            inst.operands.push(value);
        }
    }

    /// Ends the block by going to `target`.
    pub fn jump(&mut self, target: Block) -> Value {
        self.push(Inst::new(InstKind::Jump, &[]).with_blocks(&[target]), Type::VOID)
    }

    /// Ends the block by going one of two ways.
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) -> Value {
        self.push(Inst::new(InstKind::Branch, &[condition]).with_blocks(&[if_true, if_false]), Type::VOID)
    }

    /// Ends the block by going to the case that equals `value`, or to `default`.
    pub fn switch(&mut self, value: Value, default: Block, cases: &[(i64, Block)]) -> Value {
        let mut inst = Inst::new(InstKind::Switch, &[value]).with_blocks(&[default]);
        for &(case, target) in cases {
            inst.operands.push(self.int(self.ty(value), case));
            inst.blocks.push(target);
        }
        self.push(inst, Type::VOID)
    }

    /// Ends the block by returning.
    pub fn ret(&mut self, result: Option<Value>) -> Value {
        self.push(Inst::new(InstKind::Return, result.as_slice()), Type::VOID)
    }
}

//! A target for an instruction set. It prices work by building it, legalizing it, and adding up what comes out.

use std::sync::{Mutex, PoisonError};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;
use vplan_ir::target::{Cycles, Price, Target, Unit, Work};
use vplan_ir::{
    Access, BinaryOp, Block, Builder, CastOp, Flags, Function, Inst, InstKind, IntPredicate, Intrinsic, Op, ReduceOp,
    Scalar, Type, Value, verify,
};

use super::{InstructionSet, Operation, converts, is_mask};
use crate::expand::int;
use crate::{Contract, legalize};

/// Work on more lanes is priced as copies of this much.
const MOST_LANES: u32 = 256;

impl InstructionSet {
    /// A target whose prices steer the vectorizers to code that suits the set. Work that the set lacks costs what it is
    /// legalized to. What has no other form, such as a masked access, is [impossible](Price::IMPOSSIBLE) and is never made.
    ///
    /// The instructions themselves cost what they would on a plain core that issues four in a cycle. The target remembers each
    /// price that it has worked out, so keep it for other functions.
    pub fn target(&self) -> Target {
        let bits = self.widest();
        self.target_on(&Target::custom("instruction set", bits, move |work, _, lanes| plain_price(work, lanes)))
    }

    /// The same for a host that compiles for `machine`. That gives the price of each instruction, the registers and the caches.
    pub fn target_on(&self, machine: &Target) -> Target {
        let pricer = Pricer { set: self.clone(), contract: self.clone().into(), machine: machine.clone() };
        let known: Mutex<FxHashMap<(Work, Scalar, u32), Price>> = Mutex::default();
        let mut target = Target::custom(machine.name, self.widest(), move |work, element, lanes| {
            let known = || known.lock().unwrap_or_else(PoisonError::into_inner);
            let key = (work, element, lanes);
            if let Some(&price) = known().get(&key) {
                return price;
            }
            let price = pricer.price(work, element, lanes);
            known().insert(key, price);
            price
        });
        target.vector_registers = machine.vector_registers;
        target.integer_registers = machine.integer_registers;
        target.mispredict = machine.mispredict;
        target.caches = machine.caches;
        // Legalization expands those that the set lacks.
        target.expanded_reductions = &[];
        target
    }
}

/// One instruction on at most one register.
fn plain_price(work: Work, lanes: u32) -> Price {
    use BinaryOp::*;
    let instruction = |unit: Unit, busy: f64, latency: u64| {
        let mut price = Price::FREE.with(Unit::Issue, Cycles::from_f64(0.25)).with(unit, Cycles::from_f64(busy));
        price.latency = Cycles::whole(latency);
        price
    };
    let simple = if lanes == 1 { instruction(Unit::Integer, 0.25, 1) } else { instruction(Unit::Vector, 0.34, 1) };
    let op = match work {
        Work::Load => return instruction(Unit::Load, 0.5, 5),
        Work::Store => return instruction(Unit::Store, 1.0, 1),
        Work::MaskedLoad => return instruction(Unit::Load, 1.0, 7),
        Work::MaskedStore => return instruction(Unit::Store, 2.0, 1),
        Work::Reverse | Work::Splice | Work::Broadcast => return instruction(Unit::Shuffle, 0.5, 1),
        Work::Pack | Work::Unpack => return instruction(Unit::Shuffle, 1.0, 2) * lanes,
        Work::Reduce(_) | Work::TestMask => return instruction(Unit::Shuffle, 1.0, 4) * 2,
        Work::GroupSum(_) => return instruction(Unit::Multiply, 0.5, 4),
        Work::Branch => return instruction(Unit::Integer, 0.5, 1),
        Work::ByConstant(op) => op.into(),
        Work::Op(op) | Work::Convert(op, _) => op,
        _ => return Price::IMPOSSIBLE,
    };
    match op {
        Op::Freeze | Op::Cast(CastOp::Bitcast | CastOp::PtrToInt | CastOp::IntToPtr) => Price::FREE,
        Op::Cast(CastOp::Trunc) if lanes == 1 => Price::FREE,
        Op::Binary(FRem) => instruction(Unit::Divide, 20.0, 40),
        Op::Binary(UDiv | SDiv | URem | SRem | FDiv) | Op::Intrinsic(Intrinsic::Sqrt) => {
            instruction(Unit::Divide, 5.0, 15)
        }
        Op::Binary(Mul | FMul) | Op::Intrinsic(Intrinsic::Fma | Intrinsic::FMulAdd) => {
            instruction(Unit::Multiply, 0.5, 4)
        }
        Op::Binary(FAdd | FSub) | Op::FCmp(_) => instruction(Unit::FloatAdd, 0.5, 3),
        Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt) => simple,
        Op::Cast(_) => instruction(Unit::FloatAdd, 0.5, 4),
        _ => simple,
    }
}

struct Pricer {
    set: InstructionSet,
    contract: Contract,
    machine: Target,
}

impl Pricer {
    fn price(&self, work: Work, element: Scalar, lanes: u32) -> Price {
        let ty = Type::vector(as_number(element), if lanes == 1 { 0 } else { lanes });
        match work {
            _ if lanes > MOST_LANES => self.price(work, element, MOST_LANES) * (lanes / MOST_LANES),
            Work::Branch => self.machine.price(work, element, lanes),
            // Spelled out, it is no better than the operations that it would replace.
            Work::GroupSum(sum) if !self.set.lists(Operation::GroupSum(sum), ty) => Price::IMPOSSIBLE,
            Work::Deinterleave(fields) | Work::Interleave(fields) if !(2..=8).contains(&fields) => Price::IMPOSSIBLE,
            Work::Deinterleave(fields) if lanes == 1 => self.price(Work::Load, element, 1) * fields,
            Work::Interleave(fields) if lanes == 1 => self.price(Work::Store, element, 1) * fields,
            Work::Broadcast | Work::Reverse | Work::Splice | Work::Unpack | Work::Pack if lanes == 1 => Price::FREE,
            Work::Reduce(_) | Work::TestMask if lanes == 1 => Price::FREE,
            Work::Convert(Op::Cast(CastOp::Bitcast), _) if element == Scalar::BOOL => {
                self.price(Work::TestMask, element, lanes)
            }
            Work::Op(Op::Cast(_)) | Work::Convert(Op::Cast(CastOp::Bitcast), _) => Price::FREE,
            Work::Convert(Op::Cast(_), to) if as_number(to) == ty.element() => Price::FREE,
            _ => self.legalized(work, ty).unwrap_or(Price::IMPOSSIBLE),
        }
    }

    fn legalized(&self, work: Work, ty: Type) -> Option<Price> {
        let mut function = Function::new("", &[Scalar::Ptr.into()], Type::VOID);
        let body = Probe::build(&mut function, work, ty)?;
        verify(&function).ok()?;
        legalize(&mut function, &self.contract, |_| false).ok()?;

        let mut total = Price::FREE;
        let mut ready: SecondaryMap<Value, Cycles> = SecondaryMap::new();
        for (value, inst) in function.body(body) {
            // Without registers for masks, a mask is its own extension.
            let extends_mask = inst.op() == Some(CastOp::SExt.into()) && is_mask(function.ty(inst.operands[0]));
            let price = if extends_mask { Price::FREE } else { self.machine.price_of(&function, value) };
            let start = inst.operands.iter().filter_map(|&operand| ready.get(operand).copied()).max();
            ready.insert(value, start.unwrap_or_default() + price.latency);
            total += price;
        }
        total.latency = ready.values().copied().max().unwrap_or_default();
        Some(total)
    }
}

/// A pointer or a type of the host's counts as `i64`.
fn as_number(element: Scalar) -> Scalar {
    if element.is_int() || element.is_float() { element } else { Scalar::I64 }
}

/// Builds a function in which one block does some work and nothing else. Its operands and its results are phis of other blocks,
/// which may have any type and cost nothing.
struct Probe<'f> {
    ir: Builder<'f>,
    entry: Block,
    inputs: Block,
}

impl Probe<'_> {
    /// Gives the block that does the work.
    fn build(function: &mut Function, work: Work, ty: Type) -> Option<Block> {
        let [entry, inputs, body, after, exit] = [(); 5].map(|()| function.add_block());
        for (from, to) in [entry, inputs, body, after, exit].into_iter().tuple_windows() {
            Builder::new(function, from).jump(to);
        }
        let results = Probe { ir: Builder::new(function, body), entry, inputs }.work(work, ty)?;
        let mut ir = Builder::new(function, exit);
        for result in results {
            ir.phi(ir.ty(result), &[(after, result)]);
        }
        ir.ret(None);
        Some(body)
    }

    fn input(&mut self, ty: impl Into<Type>) -> Value {
        let ty: Type = ty.into();
        let unknown = self.ir.poison(ty);
        Builder::new(self.ir.function, self.inputs).phi(ty, &[(self.entry, unknown)])
    }

    /// A mask that suits lanes like those of `ty`.
    fn mask(&mut self, ty: Type) -> Value {
        let integers = self.input(ty.with_element(int(ty.element().bits())));
        if ty.element() == Scalar::BOOL {
            return integers;
        }
        Builder::new(self.ir.function, self.inputs).op(IntPredicate::Eq, &[integers, integers])
    }

    fn work(&mut self, work: Work, ty: Type) -> Option<Vec<Value>> {
        let lanes = ty.lanes();
        let address = self.ir.function.arguments()[0];
        let access = Access::aligned(1);
        let whole_bytes = int(ty.element().bits().next_power_of_two().max(8));
        let in_memory = if ty.element().is_regular() { ty } else { ty.with_element(whole_bytes) };
        let first = self.input(ty);
        let second = self.input(ty);
        let result = match work {
            Work::Op(op) => self.operation(op, ty, int(ty.element().bits())),
            Work::Convert(op, to) => self.operation(op, ty, as_number(to)),
            Work::ByConstant(op) => {
                let constant = self.ir.int(ty, if ty.element() == Scalar::BOOL { 0 } else { 7 });
                self.ir.op(op, &[first, constant])
            }
            Work::Load => self.ir.load(in_memory, address, access),
            Work::Store => {
                let stored = self.input(in_memory);
                self.ir.store(address, stored, access);
                return Some(Vec::new());
            }
            Work::MaskedLoad => {
                let mask = self.mask(ty);
                self.ir.masked_load(address, mask, first, access)
            }
            Work::MaskedStore => {
                let mask = self.mask(ty);
                self.ir.masked_store(address, first, mask, access);
                return Some(Vec::new());
            }
            Work::Deinterleave(fields) => {
                let records = self.ir.load(Type::vector(in_memory.element(), lanes * fields), address, access);
                let field = |field: u32| self.ir.permute(records, (0..lanes).map(|lane| lane * fields + field));
                return Some((0..fields).map(field).collect());
            }
            Work::Interleave(fields) => {
                let all = self.input(Type::vector(in_memory.element(), lanes * fields));
                let records = self.ir.permute(all, (0..lanes * fields).map(|at| at % fields * lanes + at / fields));
                self.ir.store(address, records, access);
                return Some(Vec::new());
            }
            Work::Broadcast => {
                let scalar = self.input(ty.element());
                self.ir.splat(scalar, lanes)
            }
            Work::Reverse => self.ir.permute(first, (0..lanes).rev()),
            Work::Splice => self.ir.shuffle(first, second, lanes - 1..2 * lanes - 1),
            Work::Unpack => return Some((0..lanes).map(|lane| self.ir.extract(first, lane)).collect()),
            Work::Pack => (0..lanes).fold(first, |vector, lane| {
                let scalar = self.input(ty.element());
                self.ir.insert(vector, scalar, lane)
            }),
            Work::Reduce(op) if op.rounds() => {
                let start = self.input(ty.element());
                self.ir.reduce(op, Flags::REASSOC, &[start, first])
            }
            Work::Reduce(op) => self.ir.reduce(op, Flags::empty(), &[first]),
            Work::TestMask => {
                let mask = self.mask(ty);
                self.ir.reduce(ReduceOp::Or, Flags::empty(), &[mask])
            }
            Work::GroupSum(sum) if lanes >= sum.group() => self.ir.group_sum(sum, first, second),
            _ => return None,
        };
        Some(vec![result])
    }

    /// `to` is the element of the result, if the operation converts.
    fn operation(&mut self, op: Op, ty: Type, to: Scalar) -> Value {
        // The cost model asks about logic on a mask by the type that was compared, which may be a float.
        let takes_integers = matches!(op, Op::ICmp(_)) || matches!(op, Op::Binary(op) if !op.is_float());
        let ty = if takes_integers { ty.with_element(int(ty.element().bits())) } else { ty };
        let mut operands = (0..op.arity()).map(|_| self.input(ty)).collect_vec();
        let result = ty.with_element(to);
        if op == Op::Select {
            operands[0] = self.mask(ty);
        } else if converts(op) && ty.element() == Scalar::BOOL {
            operands.fill(self.mask(result));
        }
        match op {
            Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr) => self.ir.resize(operands[0], to, false),
            _ if converts(op) => self.ir.push(Inst::new(InstKind::Op(op), &operands), result),
            _ => self.ir.op(op, &operands),
        }
    }
}

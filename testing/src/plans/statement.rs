//! What a plan is made of, and the recipes that only compute.

use vplan::Def;
use vplan_ir::analysis::{Atom, Expr};
use vplan_ir::{BinaryOp, CastOp, Flags, FloatPredicate, GroupSum, IntPredicate, Intrinsic, Op, ReduceOp, Scalar};
use vplan_recipes::{
    BitOrder, Callee, Opcode, Operation, Program, Recipe, Slot, Statement, Step, ValueId, ValueType, Values, Width,
};

use super::maker::{FLOATS, INTEGERS, Known, Maker, Shape};
use super::{access, control, header};
use crate::calls;

type Kind = fn(&mut Maker<'_>);

const STATEMENTS: &[(usize, Kind)] = &[
    (20, widen),
    (5, access::load),
    (5, access::store),
    (6, access::interleave),
    (8, replicate),
    (2, |maker| if maker.is_scalable() { access::first_fault_load(maker) } else { library_call(maker) }),
    (4, blend),
    (5, logic),
    (6, counter),
    (5, across_lanes),
    (5, lane_number),
    (2, bits),
    (4, running),
    (4, |maker| if maker.is_scalable() { access::first_fault_load(maker) } else { serial(maker) }),
    (4, reduce),
    (3, group_sum),
    (3, expand),
    (7, control::replicator),
    (6, control::fork),
    (13, header::repeat),
    (8, control::side_exit),
    (1, control::leave_early),
];

impl Maker<'_> {
    /// Statements, each followed by another with a chance of `percent`.
    pub fn sequence(&mut self, percent: usize) {
        while self.statements > 0 && self.choices.chance(percent) {
            self.statements -= 1;
            let before = self.pool.len();
            self.choices.weighted(STATEMENTS)(self);
            for known in self.pool[before..].iter().rev().take(2).copied().collect::<Vec<Known>>() {
                if !self.choices.chance(40) {
                    self.record(known.value);
                }
            }
        }
    }

    /// A pure operation with its flags, its operands and the type of its result.
    fn operation(&mut self, shape: Shape) -> (Op, Flags, Vec<Known>, Scalar) {
        let ty = self.number_type();
        let fits = |is_float: bool| is_float == ty.is_float();
        let binary: Vec<BinaryOp> = BinaryOp::ALL.iter().copied().filter(|op| fits(op.is_float())).collect();
        let takes = |op: &Intrinsic| fits(op.takes_floats()) && (*op != Intrinsic::BSwap || ty != Scalar::I8);
        let intrinsics: Vec<Intrinsic> = Intrinsic::ALL.iter().copied().filter(takes).collect();
        let (op, result): (Op, Scalar) = match self.choices.below(12) {
            0..4 => (self.choices.pick(&binary).into(), ty),
            4 | 5 if ty.is_float() => (self.choices.pick(FloatPredicate::ALL).into(), Scalar::BOOL),
            4 | 5 => (self.choices.pick(IntPredicate::ALL).into(), Scalar::BOOL),
            6 | 7 => self.cast(ty),
            8 | 9 => match self.choices.pick(&intrinsics) {
                op if op.changes_type() => (op.into(), Scalar::I16),
                op => (op.into(), ty),
            },
            10 => (Op::Select, ty),
            _ => (if ty.is_float() { Op::FNeg } else { Op::Freeze }, ty),
        };
        let mut operands: Vec<Known> = (0..op.arity()).map(|_| self.any(ty, shape)).collect();
        match op {
            Op::Select => operands[0] = self.any(Scalar::BOOL, shape),
            // Lowering may give poison a value, and freezing would then show it.
            Op::Freeze => operands[0] = Known { value: self.defined(ty, shape), is_defined: true },
            Op::Binary(op) if op.is_division() || op.is_shift() => {
                let terms = [self.small(ty, shape, 6), self.plan.int(ty, 1)];
                operands[1] = Known { value: self.build().op(BinaryOp::Add, &terms), is_defined: true };
            }
            Op::Cast(CastOp::FpToSi | CastOp::FpToUi) => operands[0].is_defined = false,
            _ => {}
        }
        let flags = self.flags(match op {
            Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl) | Op::Cast(CastOp::Trunc) => {
                Flags::NSW | Flags::NUW
            }
            Op::Binary(BinaryOp::UDiv | BinaryOp::LShr) => Flags::EXACT,
            Op::Cast(CastOp::ZExt) => Flags::NNEG,
            Op::Binary(_) | Op::Select | Op::Intrinsic(_) if result.is_float() => {
                Flags::NNAN | Flags::NSZ | Flags::ARCP
            }
            _ => Flags::empty(),
        });
        (op, flags, operands, result)
    }

    fn cast(&mut self, from: Scalar) -> (Op, Scalar) {
        use CastOp::*;
        let has_cast = |&to: &Scalar| to != from && !(to.is_half() && from.is_half());
        let to = self.choices.pick(&INTEGERS.into_iter().chain(FLOATS).filter(has_cast).collect::<Vec<_>>());
        let casts = match (from.is_float(), to.is_float(), to.bits() > from.bits()) {
            (false, false, true) => [ZExt, SExt],
            (false, false, false) => [Trunc; 2],
            (false, true, _) => [SiToFp, if to.bits() == from.bits() { Bitcast } else { UiToFp }],
            (true, false, _) => [FpToSi, FpToUi],
            (true, true, widens) => [if widens { FpExt } else { FpTrunc }; 2],
        };
        (self.choices.pick(&casts).into(), to)
    }

    /// The same for any scalar instruction. It may have no result.
    pub fn scalar_operation(&mut self, shape: Shape) -> (Operation, Flags, Vec<Known>, Option<Scalar>) {
        match self.choices.below(8) {
            0..4 => {
                let (op, flags, operands, ty) = self.operation(shape);
                (Operation::Op(op), flags, operands, Some(ty))
            }
            4..7 => {
                let (operation, operands, ty) = self.scalar_access(shape);
                (operation, Flags::empty(), operands, ty)
            }
            _ => {
                let ty = self.number_type();
                (
                    Operation::Opaque(calls::call(&[])),
                    Flags::empty(),
                    vec![self.any(ty, shape), self.any(ty, shape)],
                    Some(ty),
                )
            }
        }
    }

    /// An operation that combines lanes, with a type and flags for it.
    pub fn reduction(&mut self) -> (ReduceOp, Scalar, Flags) {
        let op = self.choices.pick(ReduceOp::ALL);
        match op.name().starts_with('f') {
            true => (op, self.choices.pick(&FLOATS), self.flags(Flags::REASSOC | Flags::NSZ)),
            false => (op, self.choices.pick(&INTEGERS), Flags::empty()),
        }
    }

    /// An operation of the plan's own, which is defined if its operands are.
    pub fn instruction(&mut self, opcode: Opcode, flags: Flags, operands: &[Known], ty: ValueType) -> Known {
        let value = self.build().instruction(opcode, flags, &values(operands), ty);
        self.offer(value, flags, operands)
    }

    /// The start and step of a counter of type `ty`. An integer's may be wider.
    pub fn start_and_step(&mut self, ty: Scalar) -> [ValueId; 2] {
        let source = if ty.is_int() && self.choices.chance(30) { Scalar::I64 } else { ty };
        [self.input_between(source, 1, 90), self.input_between(source, -3, 5)]
    }

    pub fn direction(&mut self, ty: Scalar) -> (Step, Flags) {
        let flags = if ty.is_float() { self.flags(Flags::REASSOC | Flags::CONTRACT) } else { Flags::empty() };
        (self.choices.pick(&[Step::Add, Step::Subtract]), flags)
    }
}

pub(super) fn values(known: &[Known]) -> Values {
    known.iter().map(|known| known.value).collect()
}

fn widen(maker: &mut Maker<'_>) {
    let (op, flags, operands, ty) = maker.operation(Shape::Either);
    let value = maker.varying(ty, |result| Recipe::widened(op, flags, &values(&operands), result));
    maker.offer(value, flags, &operands);
}

fn replicate(maker: &mut Maker<'_>) {
    let shape = maker.shape_by_lanes(&[Shape::Uniform, Shape::Either]);
    let (operation, flags, operands, ty) = maker.scalar_operation(shape);
    let mask = maker.mask(shape);
    let width = (shape == Shape::Either).then_some(maker.width);
    let result = ty.map(|element| maker.plan.fresh(ValueType { element, width }));
    maker.build().push(Recipe::Replicate { operation, flags, operands: values(&operands), mask, result });
    match (result, mask) {
        (Some(result), None) => _ = maker.offer(result, flags, &operands),
        _ => result.into_iter().for_each(|result| maker.offer_unsure(result)),
    }
}

fn library_call(maker: &mut Maker<'_>) {
    let ty = maker.number_type();
    let operands = [maker.any(ty, Shape::Either), maker.any(ty, Shape::Either)];
    let callee = Callee::Library(calls::call(maker.choices.pick(&[&[1][..], &[1, 2], &[4, 1, 8]])));
    let value = maker.varying(ty, |result| Recipe::WidenCall {
        callee,
        flags: Flags::empty(),
        operands: values(&operands),
        result,
    });
    maker.offer(value, Flags::empty(), &operands);
}

fn blend(maker: &mut Maker<'_>) {
    let ty = maker.number_type();
    let count = maker.choices.between(1, 3);
    let choices: Vec<Known> = (0..=count).map(|_| maker.any(ty, Shape::Either)).collect();
    let masks: Vec<Known> = (0..count).map(|_| maker.any(Scalar::BOOL, Shape::Either)).collect();
    let value = maker.varying(ty, |result| Recipe::Blend {
        default: choices[0].value,
        values: values(&choices[1..]),
        masks: values(&masks),
        result,
    });
    maker.offer(value, Flags::empty(), &[choices, masks].concat());
}

fn logic(maker: &mut Maker<'_>) {
    let (opcode, count) = maker.choices.pick(&[(Opcode::Not, 1), (Opcode::LogicalAnd, 2)]);
    let shape = maker.choices.pick(&[Shape::Either, Shape::Either, Shape::Uniform]);
    let masks: Vec<Known> = (0..count).map(|_| maker.any(Scalar::BOOL, shape)).collect();
    let ty = ValueType { element: Scalar::BOOL, width: (shape == Shape::Either).then_some(maker.width) };
    maker.instruction(opcode, Flags::empty(), &masks, ty);
}

fn counter(maker: &mut Maker<'_>) {
    let index = maker.small(Scalar::I64, Shape::Uniform, 15);
    let ty = maker.choices.pick(&INTEGERS);
    let value = match maker.choices.below(4) {
        0 => maker.varying(ty, |result| Recipe::WidenCanonicalIv { index, result }),
        1 => {
            let [base, step] = maker.start_and_step(ty);
            maker.varying(ty, |result| Recipe::ScalarIvSteps { base, step, result })
        }
        2 => {
            let ty = maker.number_type();
            let [start, step] = maker.start_and_step(ty);
            let (direction, flags) = maker.direction(ty);
            maker.build().define(ValueType::uniform(ty), |result| Recipe::DerivedIv {
                direction,
                flags,
                start,
                step,
                index,
                result,
            })
        }
        _ => {
            let end = maker.input_between(Scalar::I64, -1, 30);
            let mask = ValueType::varying(Scalar::BOOL, maker.width);
            maker.build().instruction(Opcode::ActiveLaneMask(ty.bits() as u8), Flags::empty(), &[index, end], mask)
        }
    };
    maker.offer(value, Flags::empty(), &[]);
}

fn across_lanes(maker: &mut Maker<'_>) {
    let opcodes = [Opcode::ExtractLast, Opcode::AnyLane, Opcode::AllLanes, Opcode::ExtractLastActive, Opcode::Splice];
    let opcode = maker.choices.pick(&opcodes);
    let ty = if matches!(opcode, Opcode::AnyLane | Opcode::AllLanes) { Scalar::BOOL } else { maker.number_type() };
    let mut operands = vec![maker.any(ty, Shape::Varying)];
    match opcode {
        Opcode::Splice => operands.push(maker.any(ty, Shape::Either)),
        Opcode::ExtractLastActive => {
            let bounds = [0, 1].map(|count| maker.plan.int(Scalar::I64, count));
            let mask = maker.defined(Scalar::BOOL, Shape::Varying);
            let ty = maker.plan.ty(mask);
            let first = maker.build().instruction(Opcode::ActiveLaneMask(8), Flags::empty(), &bounds, ty);
            operands.push(Known { value: maker.build().op(BinaryOp::Or, &[mask, first]), is_defined: true });
        }
        _ => {}
    }
    let width = (opcode == Opcode::Splice).then_some(maker.width);
    maker.instruction(opcode, Flags::empty(), &operands, ValueType { element: ty, width });
}

/// Finds or counts the lanes of a mask, and may take the lane with that number. Or puts a vector together.
fn lane_number(maker: &mut Maker<'_>) {
    let opcodes = [Opcode::FirstLane, Opcode::LastLane, Opcode::CountLanes, Opcode::Lanes];
    let opcode = maker.choices.pick(&opcodes[..if maker.is_scalable() { 3 } else { 4 }]);
    let ty = maker.number_type();
    if opcode == Opcode::Lanes {
        let few = [(); 3].map(|()| maker.any(ty, Shape::Uniform));
        let lanes: Vec<Known> = few.into_iter().cycle().take(maker.width.lanes() as usize).collect();
        maker.instruction(opcode, Flags::empty(), &lanes, ValueType::varying(ty, maker.width));
        return;
    }
    let mask = Known { value: maker.defined(Scalar::BOOL, Shape::Varying), is_defined: true };
    let number = maker.instruction(opcode, Flags::empty(), &[mask], ValueType::uniform(Scalar::I64));
    let operands = [maker.any(ty, Shape::Varying), Known { is_defined: false, ..number }];
    maker.instruction(Opcode::ExtractLane, Flags::empty(), &operands, ValueType::uniform(ty));
}

/// Makes a word of a mask, and a mask of some bits.
fn bits(maker: &mut Maker<'_>) {
    let Width { vf, uf } = maker.width;
    if vf * uf > 64 || !vf.is_power_of_two() || maker.is_scalable() {
        return lane_number(maker);
    }
    let mask = Known { value: maker.defined(Scalar::BOOL, Shape::Varying), is_defined: true };
    maker.instruction(Opcode::PackBits, Flags::empty(), &[mask], ValueType::uniform(Scalar::I64));
    let words: Vec<Known> = (0..uf).map(|_| maker.any(Scalar::Int(vf.max(8) as u8), Shape::Uniform)).collect();
    let order = if vf >= 8 && maker.choices.chance(50) { BitOrder::HighestFirst } else { BitOrder::LowestFirst };
    let unpack = Opcode::UnpackBits { order, bits: maker.choices.pick(&[8, 16, 32, 64]) };
    maker.instruction(unpack, Flags::empty(), &words, ValueType::varying(Scalar::BOOL, maker.width));
}

fn running(maker: &mut Maker<'_>) {
    let (op, ty, _) = maker.reduction();
    if ty.is_float() && maker.is_scalable() {
        return;
    }
    let mut operands = vec![maker.any(ty, Shape::Uniform), maker.any(ty, Shape::Varying)];
    if ty.is_float() {
        operands.push(Known { value: maker.defined(Scalar::BOOL, Shape::Varying), is_defined: true });
    }
    let opcode = if ty.is_float() { Opcode::Fill } else { Opcode::Scan(op) };
    maker.instruction(opcode, Flags::empty(), &operands, ValueType::varying(ty, maker.width));
}

/// `state = input - state`, which is stored too.
fn serial(maker: &mut Maker<'_>) {
    let ty = maker.number_type();
    let mut program = Program::default();
    let op = if ty.is_float() { BinaryOp::FSub } else { BinaryOp::Sub };
    let store = Operation::Store(maker.memory(ty));
    program.statements = vec![
        Statement::new(Operation::Op(op.into()), Flags::empty(), &[Slot::Input(0), Slot::State(0)], ty),
        Statement::new(store, Flags::empty(), &[Slot::Input(1), Slot::Result(0)], Scalar::Void),
    ];
    program.statements[1].mask = maker.choices.chance(40).then_some(Slot::Input(2));
    (program.next, program.outputs) = (vec![Slot::Result(0)], vec![Slot::Result(0), Slot::State(0)]);
    let starts = values(&[maker.any(ty, Shape::Uniform)]);
    let term = maker.any(ty, Shape::Either).value;
    let inputs = [
        term,
        maker.scattered(maker.buffers[1], ty.bytes(), Shape::Either),
        maker.defined(Scalar::BOOL, Shape::Either),
    ];
    let mask = maker.mask(Shape::Either);
    let varying = ValueType::varying(ty, maker.width);
    let results: Values = (0..2).map(|_| maker.plan.fresh(varying)).collect();
    results.iter().for_each(|&result| maker.offer_unsure(result));
    maker.build().push(Recipe::Serial {
        program: program.into(),
        starts,
        inputs: inputs.into_iter().collect(),
        mask,
        results,
    });
}

fn reduce(maker: &mut Maker<'_>) {
    let (op, ty, flags) = maker.reduction();
    let vector = maker.exact(op.op(), ty, Shape::Varying);
    if maker.choices.chance(40) {
        maker.instruction(Opcode::ReductionResult(op), flags, &[vector], ValueType::uniform(ty));
        return;
    }
    let chain = maker.exact(op.op(), ty, Shape::Uniform);
    let condition = maker.mask(Shape::Either);
    let make = |result| Recipe::Reduction { op, flags, chain: chain.value, vector: vector.value, condition, result };
    let value = maker.build().define(ValueType::uniform(ty), make);
    maker.offer(value, flags, &[chain, vector]);
}

fn group_sum(maker: &mut Maker<'_>) {
    use GroupSum::*;
    let sum =
        maker.choices.pick(&[DotWords, AbsDiffBytes, DotSignedBytes, DotUnsignedBytes, DotMixedBytes, DotBytePairs]);
    let outer = maker.width;
    // A scalable vector has at least two lanes.
    maker.width.vf = outer.vf.max(sum.group() * if maker.is_scalable() { 2 } else { 1 });
    let from = Scalar::Int(sum.operand_bits());
    let to = Scalar::Int(sum.result_bits());
    let mut operands = [maker.any(from, Shape::Varying), maker.any(from, Shape::Either)];
    // A pair's sum that does not fit is poison.
    operands[0].is_defined &= sum != DotBytePairs;
    maker.width = Width { vf: maker.width.vf / sum.group(), uf: outer.uf };
    let groups =
        maker.instruction(Opcode::GroupSum(sum), Flags::empty(), &operands, ValueType::varying(to, maker.width));
    maker.record(groups.value);
    maker.width = outer;
}

fn expand(maker: &mut Maker<'_>) {
    let types = [(); 2].map(|()| maker.choices.pick(&INTEGERS));
    let inputs = types.map(|ty| {
        let bits = maker.choices.byte().into();
        maker.live_in(ty, bits)
    });
    let live_in = |input: ValueId| if let Def::LiveIn(value) = maker.plan.def(input) { value } else { unreachable!() };
    let sources = inputs.map(live_in);
    let bits = types[0].bits();
    let a = Expr::atom(bits, Atom::Value(sources[0]));
    let b = Expr::atom(types[1].bits(), Atom::Value(sources[1]));
    let b = b.plus(maker.choices.between(-2, 2)).resized(bits, maker.choices.chance(50));
    let expr = match maker.choices.below(4) {
        0 => &a - &b.times(3),
        1 => (&a * &b).plus(-7),
        2 => Expr::op(Intrinsic::UMin, a, b.frozen()).times(-1),
        _ => Expr::op(BinaryOp::UDiv, &a + &b, Expr::int(bits, 3)),
    };
    let operands = expr.values().iter().map(|&value| inputs[usize::from(value == sources[1])]).collect();
    let mut builder = maker.plan.at_end(maker.plan.preheader());
    let value = builder.define(ValueType::uniform(types[0]), |result| Recipe::ExpandScev {
        expr: expr.into(),
        operands,
        result,
    });
    maker.offer(value, Flags::empty(), &[]);
}

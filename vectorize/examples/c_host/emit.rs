//! Writes a function of the smallest instruction set as C, with GCC's vector extensions.
//!
//! Integers are unsigned, an address is an integer, and each lane of a mask is all ones or all zeros. Poison is any value.

use vplan_ir::{
    BinaryOp, Block, CastOp, Constant, FloatPredicate, Function, GepStep, Inst, InstKind, IntPredicate, Intrinsic, Op,
    Scalar, Type, Value, ValueDef,
};

/// The width of every vector.
pub const BITS: u32 = 128;

pub const PRELUDE: &str = "#include <stdint.h>
#include <stdio.h>
#define TYPE(name, c) typedef c name; typedef c v##name __attribute__((vector_size(16)));
TYPE(u8, uint8_t) TYPE(u16, uint16_t) TYPE(u32, uint32_t) TYPE(u64, uint64_t)
TYPE(s8, int8_t) TYPE(s16, int16_t) TYPE(s32, int32_t) TYPE(s64, int64_t) TYPE(f32, float) TYPE(f64, double)
#define BITCAST(from, to, x) (((union { from a; to b; }){ x }).b)
";

/// The C type, with this letter for an integer.
fn named(ty: Type, letter: char) -> String {
    let letter = if ty.element().is_float() { 'f' } else { letter };
    match ty.is_vector() {
        _ if ty == Type::VOID => "void".into(),
        true => format!("v{letter}{}", BITS / ty.lanes()),
        false => format!("{letter}{}", ty.bits().max(8)),
    }
}

fn c_type(ty: Type) -> String {
    named(ty, 'u')
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<String>>().join(", ")
}

/// The function must be within the set. It may have no global and nothing opaque, since this host makes neither.
pub fn function(function: &Function) -> String {
    let blocks: Vec<Block> = function.blocks().collect();
    let insts = blocks.iter().flat_map(|&block| function.insts(block));
    let values: Vec<Value> = function.arguments().iter().chain(insts).copied().collect();
    let writer = Writer { function, blocks: &blocks, values: &values };
    let declared = |value: Value| format!("{} {}", c_type(function.ty(value)), writer.value(value));
    let arguments = list(function.arguments().iter().copied().map(declared));
    let mut text = format!("{} {}({arguments}) {{\n", c_type(function.result), function.name);
    for (value, inst) in blocks.iter().flat_map(|&block| function.body(block)) {
        if function.ty(value) != Type::VOID {
            text += &format!("  __attribute__((unused)) {} = {{0}};\n", declared(value));
        }
        if inst.kind == InstKind::Phi {
            text += &format!("  {}_next = {{0}};\n", declared(value));
        }
    }
    for (number, &block) in blocks.iter().enumerate() {
        text += &format!("b{number}: __attribute__((unused));\n");
        text.extend(function.body(block).map(|(value, inst)| format!("  {}\n", writer.statement(block, value, inst))));
    }
    text + "}\n"
}

struct Writer<'a> {
    function: &'a Function,
    blocks: &'a [Block],
    values: &'a [Value],
}

impl Writer<'_> {
    fn value(&self, value: Value) -> String {
        let ty = self.function.ty(value);
        let ValueDef::Constant(constant) = self.function.def(value) else {
            return format!("x{}", self.values.iter().position(|&it| it == value).expect("this host makes no globals"));
        };
        let is_mask = ty.is_vector() && ty.element() == Scalar::BOOL;
        let lane = |lane: u32| {
            let bits = match constant {
                Constant::Bits(bits) => *bits,
                Constant::Lanes(lanes) => lanes[lane as usize].unwrap_or(0),
                _ => 0,
            };
            format!("{:#x}u", if is_mask { bits * vplan_ir::low_bits(BITS / ty.lanes()) } else { bits })
        };
        let integer = c_type(ty.with_element(Scalar::Int(ty.element().bits() as u8)));
        let bits = format!("(({integer}){{{}}})", list((0..ty.lanes()).map(lane)));
        if ty.element().is_float() { format!("BITCAST({integer}, {}, {bits})", c_type(ty)) } else { bits }
    }

    fn signed(&self, value: Value) -> String {
        match self.function.ty(value) {
            ty if ty == Scalar::BOOL.into() => format!("(-{})", self.value(value)),
            ty => format!("(({}){})", named(ty, 's'), self.value(value)),
        }
    }

    /// The phis of the next block all read before any is written.
    fn edge(&self, from: Block, to: Block) -> String {
        let assign = |(phi, inst): (Value, &Inst)| {
            format!("{}_next = {}; ", self.value(phi), self.value(inst.incoming(from).expect("the function verifies")))
        };
        let number = self.blocks.iter().position(|&block| block == to).expect("the function verifies");
        format!("{{ {}goto b{number}; }}", self.function.phis(to).map(assign).collect::<String>())
    }

    fn statement(&self, block: Block, value: Value, inst: &Inst) -> String {
        let ty = self.function.ty(value);
        let x = self.value(value);
        let operand = |index: usize| self.value(inst.operands[index]);
        let edge = |index: usize| self.edge(block, inst.blocks[index]);
        match &inst.kind {
            &InstKind::Op(op) => format!("{x} = ({})({});", c_type(ty), self.operation(op, &inst.operands, ty)),
            InstKind::Phi => format!("{x} = {x}_next;"),
            InstKind::Gep(gep) => {
                let offset = |(step, &index): (&GepStep, &Value)| match step {
                    GepStep::Scaled(bytes) => format!(" + (u64){} * {bytes}u", self.signed(index)),
                    GepStep::Field(bytes) => format!(" + {bytes}u"),
                };
                let offsets: String = gep.steps.iter().zip(&inst.operands[1..]).map(offset).collect();
                format!("{x} = {}{offsets};", operand(0))
            }
            InstKind::Alloca { bytes, align } => {
                format!("{x} = (u64)__builtin_alloca({bytes} + {align}) + {align} - 1; {x} &= -(u64){align};")
            }
            InstKind::Load(_) => format!("__builtin_memcpy(&{x}, (void *){}, sizeof {x});", operand(0)),
            InstKind::Store(_) => {
                let ty = c_type(self.function.ty(inst.operands[1]));
                format!("{{ {ty} it = {}; __builtin_memcpy((void *){}, &it, sizeof it); }}", operand(1), operand(0))
            }
            InstKind::Extract => format!("{x} = {}[{}];", operand(0), operand(1)),
            InstKind::Insert => format!("{x} = {}; {x}[{}] = {};", operand(0), operand(2), operand(1)),
            InstKind::Shuffle(picks) => {
                let picks = list(picks.iter().map(|pick| pick.map_or(-1, i64::from).to_string()));
                format!("{x} = __builtin_shufflevector({}, {}, {picks});", operand(0), operand(1))
            }
            InstKind::Jump => edge(0),
            InstKind::Branch => format!("if ({}) {} else {}", operand(0), edge(0), edge(1)),
            InstKind::Switch => {
                let case = |case: usize| format!("if ({} == {}) {} else ", operand(0), operand(case), edge(case));
                (1..inst.operands.len()).map(case).collect::<String>() + &edge(0)
            }
            InstKind::Return => format!("return {};", list((0..inst.operands.len()).map(operand))),
            InstKind::Unreachable => "__builtin_unreachable();".into(),
            other => unreachable!("this host makes no {other:?}"),
        }
    }

    fn operation(&self, op: Op, operands: &[Value], ty: Type) -> String {
        let plain = |index: usize| self.value(operands[index]);
        let signed = |index: usize| self.signed(operands[index]);
        let from = self.function.ty(operands[0]);
        // C would promote a narrow scalar to `int`, which can overflow.
        let unsigned =
            if from.is_vector() || from.element().is_float() { plain(0) } else { format!("(u64){}", plain(0)) };
        let infix = |sign: &str| format!("{unsigned} {sign} {}", plain(1));
        let signed_infix = |sign: &str| format!("{} {sign} {}", signed(0), signed(1));
        // A shift that goes too far is poison, which must not become undefined behaviour.
        let amount =
            || format!("({}{} & {})", plain(1), if ty.is_vector() { "[0]" } else { "" }, ty.element().bits() - 1);
        let library = |name: &str, arguments: String| {
            format!("__builtin_{name}{}({arguments})", if ty.element() == Scalar::F32 { "f" } else { "" })
        };
        let convert = |value: String, to: String| match ty.is_vector() {
            true => format!("__builtin_convertvector({value}, {to})"),
            false => format!("({to}){value}"),
        };
        match op {
            Op::Binary(BinaryOp::Add | BinaryOp::FAdd) => infix("+"),
            Op::Binary(BinaryOp::Sub | BinaryOp::FSub) => infix("-"),
            Op::Binary(BinaryOp::Mul | BinaryOp::FMul) => infix("*"),
            Op::Binary(BinaryOp::UDiv | BinaryOp::FDiv) => infix("/"),
            Op::Binary(BinaryOp::URem) => infix("%"),
            Op::Binary(BinaryOp::SDiv) => signed_infix("/"),
            Op::Binary(BinaryOp::SRem) => signed_infix("%"),
            Op::Binary(BinaryOp::And) => infix("&"),
            Op::Binary(BinaryOp::Or) => infix("|"),
            Op::Binary(BinaryOp::Xor) => infix("^"),
            Op::Binary(BinaryOp::Shl) => format!("{unsigned} << {}", amount()),
            Op::Binary(BinaryOp::LShr) => format!("{unsigned} >> {}", amount()),
            Op::Binary(BinaryOp::AShr) => format!("{} >> {}", signed(0), amount()),
            Op::Binary(BinaryOp::FRem) => library("fmod", list((0..2).map(plain))),
            Op::ICmp(IntPredicate::Eq) | Op::FCmp(FloatPredicate::Oeq) => infix("=="),
            Op::ICmp(IntPredicate::Ne) => infix("!="),
            Op::ICmp(IntPredicate::Ult) | Op::FCmp(FloatPredicate::Olt) => infix("<"),
            Op::ICmp(IntPredicate::Ule) | Op::FCmp(FloatPredicate::Ole) => infix("<="),
            Op::ICmp(IntPredicate::Slt) => signed_infix("<"),
            Op::ICmp(IntPredicate::Sle) => signed_infix("<="),
            Op::ICmp(greater) => self.operation(greater.swapped().into(), &[operands[1], operands[0]], ty),
            Op::Select if ty.is_vector() => {
                let bits = c_type(from);
                format!("(({bits}){} & {}) | (({bits}){} & ~{1})", plain(1), plain(0), plain(2))
            }
            Op::Select => format!("{} ? {} : {}", plain(0), plain(1), plain(2)),
            Op::Intrinsic(Intrinsic::Sqrt) if ty.is_vector() => {
                let lanes = (0..ty.lanes()).map(|lane| library("sqrt", format!("{}[{lane}]", plain(0))));
                format!("({}){{{}}}", c_type(ty), list(lanes))
            }
            Op::Intrinsic(which @ (Intrinsic::Sqrt | Intrinsic::Fma)) => {
                library(which.name(), list((0..operands.len()).map(plain)))
            }
            Op::Cast(CastOp::Bitcast) => format!("BITCAST({}, {}, {})", c_type(from), c_type(ty), plain(0)),
            Op::Cast(CastOp::Trunc) if ty == Scalar::BOOL.into() => format!("{} & 1", plain(0)),
            Op::Cast(CastOp::SExt) => signed(0),
            Op::Cast(CastOp::SiToFp) => convert(signed(0), c_type(ty)),
            Op::Cast(CastOp::FpToSi) => convert(plain(0), named(ty, 's')),
            Op::Cast(_) | Op::Freeze => plain(0),
            other => unreachable!("the smallest set has no {other}"),
        }
    }
}

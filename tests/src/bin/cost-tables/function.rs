//! Writes the LLVM function that does the work of one cell, and as little else as possible.
//!
//! Operands are arguments and results go to a tail call or to empty inline assembly, so all of them are in registers.
//! A mask cannot be an argument, where it has a layout of its own: it comes from a comparison, whose cost is taken off.

use itertools::Itertools;
use vplan_ir::target::Work;
use vplan_ir::{BinaryOp, GroupSum, Intrinsic, Op, Scalar, Type};

use crate::machines::{Arch, Machine};
use crate::probe::{Probe, comparison};

impl Probe {
    /// The function, under this name.
    pub fn function(self, name: &str, machine: &Machine) -> String {
        let mut writer = Writer { probe: self, machine, parameters: vec![], body: vec![] };
        if self.lanes > 1 || self.has_scalar_form() {
            writer.work();
        }
        let extra = match (self.work, machine.arch) {
            (Work::GroupSum(_), Arch::Aarch64) => "+dotprod,+i8mm",
            (Work::GroupSum(_), Arch::Wasm) => "",
            (Work::GroupSum(GroupSum::DotMixedBytes), _) if machine.has_mask_registers => "+avx512vnni",
            (Work::GroupSum(GroupSum::DotMixedBytes), _) => "+avxvnni",
            // With the short cut for small operands, both ways through a division would be counted.
            (_, Arch::X86) => "-idivq-to-divl",
            (_, Arch::Aarch64 | Arch::Wasm) => "",
        };
        let features = [machine.features, extra].into_iter().filter(|list| !list.is_empty()).join(",");
        let parameters = writer.parameters.join(", ");
        let body = writer.body.join("\n");
        let cpu = machine.cpu;
        let bits = machine.vector_bits;
        format!(
            "define void @{name}({parameters}) nounwind \"target-cpu\"=\"{cpu}\" \"target-features\"=\"{features}\" \
             \"prefer-vector-width\"=\"{bits}\" \"min-legal-vector-width\"=\"{bits}\" {{\n{body}\nret void\n}}\n"
        )
    }
}

fn spell(ty: Type) -> String {
    ty.to_string().replace("f32", "float").replace("f64", "double")
}

/// A value of the function. It prints with its type.
#[derive(Clone)]
struct Value(Type, String);

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", spell(self.0), self.1)
    }
}

struct Writer<'a> {
    probe: Probe,
    machine: &'a Machine,
    parameters: Vec<String>,
    body: Vec<String>,
}

impl Writer<'_> {
    fn work(&mut self) {
        let Probe { work, element, lanes } = self.probe;
        let ty = self.shaped(element);
        let result = match work {
            Work::Op(op @ (Op::ICmp(_) | Op::FCmp(_))) => self.operation(op, element, Scalar::BOOL),
            Work::Op(op) => self.operation(op, element, element),
            Work::Convert(op, result) => self.operation(op, element, result),
            Work::ByConstant(op) => {
                let constant = if op.is_division() {
                    10
                } else if op.is_shift() {
                    5
                } else {
                    87
                };
                let constant = if lanes == 1 { constant.to_string() } else { format!("splat ({element} {constant})") };
                let left = self.operand(element);
                self.define(ty, format!("{op} {left}, {constant}"))
            }
            Work::Broadcast => {
                let scalar = self.parameter(element.into());
                let first = self.define(ty, format!("insertelement {} poison, {scalar}, i32 0", spell(ty)));
                self.shuffle(&first, &first, (0..lanes).map(|_| 0))
            }
            Work::Reverse => {
                let value = self.operand(element);
                self.shuffle(&value, &value, (0..lanes).rev())
            }
            Work::Splice => {
                let old = self.operand(element);
                let new = self.operand(element);
                self.shuffle(&old, &new, lanes - 1..2 * lanes - 1)
            }
            Work::Pack => (0..lanes).fold(Value(ty, "poison".into()), |vector, lane| {
                let source = format!("asm sideeffect \"\", \"={}\"()", self.register_class(element));
                let scalar = self.define(element.into(), format!("call {} {source}", spell(element.into())));
                self.define(ty, format!("insertelement {vector}, {scalar}, i32 {lane}"))
            }),
            Work::Unpack => {
                let vector = self.operand(element);
                for lane in 0..lanes {
                    let scalar = self.define(element.into(), format!("extractelement {vector}, i32 {lane}"));
                    self.consume(scalar);
                }
                return;
            }
            Work::Reduce(op) => {
                let start = op.rounds().then(|| Value(element.into(), "-0.0".into()));
                let operands = start.into_iter().chain([self.operand(element)]).join(", ");
                let flags = if op.rounds() { "reassoc" } else { "" };
                let call = format!("call {flags} {} @llvm.vector.reduce.{op}({operands})", spell(element.into()));
                self.define(element.into(), call)
            }
            Work::TestMask => {
                let mask = self.operand(Scalar::BOOL);
                self.call(Scalar::BOOL.into(), "vector.reduce.or", &[mask])
            }
            Work::GroupSum(sum) => match self.group_sum(sum) {
                Some(result) => result,
                None => return,
            },
            // A branch is no instruction to time by itself. The engine's takes a slot, as an addition does.
            Work::Branch if self.machine.arch == Arch::Wasm => {
                self.operation(BinaryOp::Add.into(), Scalar::I32, Scalar::I32)
            }
            Work::Branch => {
                let branch = if self.machine.arch == Arch::X86 { "jne ." } else { "b.ne ." };
                return self.body.push(format!("call void asm sideeffect \"{branch}\", \"\"()"));
            }
            _ => return self.memory(),
        };
        self.consume(result);
    }

    fn operation(&mut self, op: Op, element: Scalar, result: Scalar) -> Value {
        let is_mask = |index| op == Op::Select && index == 0;
        let types = (0..op.arity()).map(|index| if is_mask(index) { Scalar::BOOL } else { element });
        let mut operands = types.map(|element| self.operand(element)).collect_vec();
        let ty = self.shaped(result);
        match op {
            Op::Cast(_) => self.define(ty, format!("{op} {} to {}", operands[0], spell(ty))),
            Op::Select | Op::FNeg => self.define(ty, format!("{op} {}", operands.iter().format(", "))),
            Op::Intrinsic(intrinsic) => {
                if matches!(intrinsic, Intrinsic::Abs | Intrinsic::Ctlz | Intrinsic::Cttz) {
                    operands.push(Value(Scalar::BOOL.into(), "false".into()));
                }
                self.call(ty, intrinsic.name(), &operands)
            }
            _ => self.define(ty, format!("{op} {}, {}", operands[0], operands[1].1)),
        }
    }

    fn memory(&mut self) {
        let Probe { work, element, lanes } = self.probe;
        let ty = self.shaped(element);
        let align = element.bytes();
        let mut address = self.parameter(Scalar::Ptr.into());
        let mut mask = Value(self.shaped(Scalar::BOOL), "splat (i1 true)".into());
        if matches!(work, Work::Gather | Work::Scatter) {
            let indices = self.operand(Scalar::I32);
            address = self.define(self.shaped(Scalar::Ptr), format!("getelementptr {element}, {address}, {indices}"));
        } else if self.probe.masks() > 0 {
            mask = self.operand(Scalar::BOOL);
        }
        match work {
            Work::Load => {
                let value = self.define(ty, format!("load {}, {address}, align {align}", spell(ty)));
                self.consume(value);
            }
            Work::Store => {
                let value = self.operand(element);
                self.body.push(format!("store {value}, {address}, align {align}"));
            }
            Work::MaskedLoad | Work::Gather => {
                let name = if work == Work::Gather { "masked.gather" } else { "masked.load" };
                let value = self.call(ty, name, &[address, mask, Value(ty, "poison".into())]);
                self.consume(value);
            }
            Work::MaskedStore | Work::Scatter => {
                let name = if work == Work::Scatter { "scatter" } else { "store" };
                let value = self.operand(element);
                self.body.push(format!("call void @llvm.masked.{name}({value}, {address}, {mask})"));
            }
            Work::Deinterleave(fields) => {
                let wide = Type::vector(element, lanes * fields);
                let all = self.define(wide, format!("load {wide}, {address}, align {align}"));
                let field = |field| self.shuffle(&all, &all, (0..lanes).map(|lane| lane * fields + field));
                let values = (0..fields).map(field).join(", ");
                self.body.push(format!("tail call void {}({values})", self.sink()));
            }
            Work::Interleave(fields) => {
                let mut parts = (0..fields).map(|_| self.operand(element)).collect_vec();
                parts.resize(fields.next_power_of_two() as usize, Value(ty, "poison".into()));
                while parts.len() > 2 {
                    let joined = parts.chunks(2).map(|two| self.shuffle(&two[0], &two[1], 0..2 * two[0].0.lanes()));
                    parts = joined.collect();
                }
                let order = (0..lanes * fields).map(|at| at % fields * lanes + at / fields);
                let all = self.shuffle(&parts[0], &parts[1], order);
                self.body.push(format!("store {all}, {address}, align {align}"));
            }
            _ => unreachable!("no probe for {work}"),
        }
    }

    /// The sum by the target's intrinsics, if it has any for this width.
    fn group_sum(&mut self, sum: GroupSum) -> Option<Value> {
        use GroupSum::*;
        let bits = self.shaped(self.probe.element).bits();
        let ty = Type::vector(Scalar::Int(sum.result_bits()), self.probe.lanes / sum.group());
        let operands = [self.operand(self.probe.element), self.operand(self.probe.element)];
        let from_zero = [vec![Value(ty, "zeroinitializer".into())], operands.to_vec()].concat();
        let (set, suffix) = match bits {
            64 if self.machine.arch == Arch::Aarch64 => ("", ""),
            128 => ("sse2", ""),
            256 if self.machine.cpu != "x86-64-v2" => ("avx2", ""),
            512 => ("avx512", ".512"),
            _ => return None,
        };
        Some(match (self.machine.arch, sum) {
            (Arch::X86, AbsDiffBytes) => self.call(ty, &format!("x86.{set}.psad.bw{suffix}"), &operands),
            (Arch::X86, DotWords) if bits == 512 => self.call(ty, "x86.avx512.pmaddw.d.512", &operands),
            (Arch::X86, DotWords) => self.call(ty, &format!("x86.{set}.pmadd.wd"), &operands),
            (Arch::X86, DotMixedBytes) => self.call(ty, &format!("x86.avx512.vpdpbusd.{bits}"), &from_zero),
            (Arch::Wasm, DotWords) => self.call(ty, "wasm.dot", &operands),
            (Arch::Aarch64, DotSignedBytes) => self.call(ty, "aarch64.neon.sdot", &from_zero),
            (Arch::Aarch64, DotUnsignedBytes) => self.call(ty, "aarch64.neon.udot", &from_zero),
            (Arch::Aarch64, DotMixedBytes) => self.call(ty, "aarch64.neon.usdot", &from_zero),
            _ => return None,
        })
    }

    fn shaped(&self, element: Scalar) -> Type {
        if self.probe.lanes == 1 { element.into() } else { Type::vector(element, self.probe.lanes) }
    }

    fn parameter(&mut self, ty: Type) -> Value {
        let value = Value(ty, format!("%p{}", self.parameters.len()));
        self.parameters.push(value.to_string());
        value
    }

    fn operand(&mut self, element: Scalar) -> Value {
        if element != Scalar::BOOL {
            return self.parameter(self.shaped(element));
        }
        let compared = self.probe.compared(self.machine);
        self.operation(comparison(compared), compared, Scalar::BOOL)
    }

    fn define(&mut self, ty: Type, instruction: String) -> Value {
        let name = format!("%v{}", self.body.len());
        self.body.push(format!("{name} = {instruction}"));
        Value(ty, name)
    }

    fn call(&mut self, ty: Type, intrinsic: &str, operands: &[Value]) -> Value {
        self.define(ty, format!("call {} @llvm.{intrinsic}({})", spell(ty), operands.iter().format(", ")))
    }

    fn shuffle(&mut self, left: &Value, right: &Value, lanes: impl Iterator<Item = u32>) -> Value {
        let lanes = lanes.map(|lane| format!("i32 {lane}")).collect_vec();
        let count = lanes.len() as u32;
        let lanes = lanes.join(", ");
        let ty = Type::vector(left.0.element(), count);
        self.define(ty, format!("shufflevector {left}, {right}, <{count} x i32> <{lanes}>"))
    }

    /// A function that takes anything. In WebAssembly one that has a name has a type too.
    fn sink(&self) -> &'static str {
        if self.machine.arch == Arch::Wasm { "inttoptr (i32 1 to ptr)" } else { "@sink" }
    }

    fn register_class(&self, element: Scalar) -> char {
        match self.machine.arch {
            _ if !element.is_float() => 'r',
            Arch::Wasm => 'r',
            Arch::X86 => 'x',
            Arch::Aarch64 => 'w',
        }
    }

    /// Uses `value` in the form that a loop would: a condition by a branch, a mask as a comparison leaves it.
    fn consume(&mut self, value: Value) {
        let element = value.0.element();
        let next = self.body.len();
        let keep = |class| format!("call void asm sideeffect \"\", \"{class}\"({value})");
        let line = match (element == Scalar::BOOL, value.0.is_vector()) {
            (false, false) => keep(self.register_class(element)),
            (false, true) => format!("tail call void {}({value})", self.sink()),
            (true, false) => format!(
                "br {value}, label %yes{next}, label %on{next}\n\
                 yes{next}: call void asm sideeffect \"\", \"\"()\nbr label %on{next}\non{next}:"
            ),
            (true, true) if self.machine.has_mask_registers && value.0.lanes() >= 8 => keep('k'),
            (true, true) if self.machine.has_mask_registers => {
                // Inline assembly takes no shorter mask.
                let poison = Value(value.0, "poison".into());
                let padded = self.shuffle(&value, &poison, (0..8).map(|lane| lane.min(value.0.lanes())));
                return self.consume(padded);
            }
            (true, true) => {
                let ty = self.shaped(Scalar::Int(self.probe.compared(self.machine).bits() as u8));
                let wide = self.define(ty, format!("sext {value} to {ty}"));
                return self.consume(wide);
            }
        };
        self.body.push(line);
    }
}
